//! Asks a source database what it has. Each query gives text, and has a function that reads its rows.

use super::{Dialect, Link};
use crate::sql::Text;

type TextRow = Vec<Option<String>>;

#[derive(Clone, Debug, PartialEq)]
pub struct SourceTable {
    pub schema: String,
    pub name: String,
    pub is_view: bool,
    pub comment: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceColumn {
    pub name: String,
    /// As the source spells it.
    pub type_name: String,
    pub is_required: bool,
    pub comment: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub columns: Vec<String>,
    pub kind: KeyKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyKind {
    Primary,
    Unique,
    /// `columns` is empty where the reference only says that it is to the primary key.
    Foreign {
        schema: String,
        table: String,
        columns: Vec<String>,
    },
}

fn cells<const N: usize>(row: &TextRow) -> [String; N] {
    std::array::from_fn(|index| row.get(index).cloned().flatten().unwrap_or_default())
}

impl SourceTable {
    pub fn from_row(row: &TextRow) -> Self {
        let [schema, name, kind, comment] = cells(row);
        Self { schema, name, is_view: kind.to_lowercase().contains("view"), comment }
    }
}

impl SourceColumn {
    pub fn from_row(row: &TextRow) -> Self {
        let [name, type_name, nullable, comment, size, scale] = cells(row);
        let size = [size, scale].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",");
        let type_name = if size.is_empty() { type_name } else { format!("{type_name}({size})") };
        Self { name, type_name, is_required: nullable.starts_with('N'), comment }
    }
}

impl Key {
    /// There is a row for each column of each key.
    pub fn from_rows(rows: &[TextRow]) -> Vec<Self> {
        let rows: Vec<[String; 6]> = rows.iter().map(cells).collect();
        let key = |rows: &[[String; 6]]| {
            let all = |cell: usize| rows.iter().map(|row| row[cell].clone()).filter(|it| !it.is_empty()).collect();
            let [_, kind, _, schema, table, _] = rows[0].clone();
            let kind = match kind.to_lowercase().chars().next() {
                Some('p') => KeyKind::Primary,
                Some('u') => KeyKind::Unique,
                _ => KeyKind::Foreign { schema, table, columns: all(5) },
            };
            Self { columns: all(2), kind }
        };
        let mut keys: Vec<Self> = rows.chunk_by(|a, b| a[..2] == b[..2]).map(key).collect();
        keys.sort_by_key(|key| (key.kind != KeyKind::Primary, key.kind != KeyKind::Unique));
        keys
    }
}

/// MySQL's catalogue has text in collations that would arrive as bytes.
fn mysql_texts(items: &[&str]) -> String {
    let items = items.iter().enumerate().map(|(index, item)| format!("CONVERT({item} USING utf8mb4) AS c{index}"));
    format!("SELECT {}", items.collect::<Vec<_>>().join(", "))
}

impl Link {
    /// Gives the schema that the connection starts in, and the product's version.
    pub fn about(&self) -> String {
        self.texts(&match self.dialect {
            Dialect::Postgres => {
                "SELECT current_schema()::text AS a, split_part(current_setting('server_version'), ' ', 1) AS b".into()
            }
            Dialect::Mysql => mysql_texts(&["database()", "version()"]),
            Dialect::Sqlite => "SELECT 'main' AS a, sqlite_version() AS b".into(),
            Dialect::Duckdb => "SELECT 'main'".into(),
            Dialect::Trino => "SELECT current_schema, version()".into(),
            Dialect::Standard => "SELECT CAST(CURRENT_SCHEMA AS VARCHAR(255)) AS a".into(),
            Dialect::SqlServer => "SELECT SCHEMA_NAME() AS a".into(),
            Dialect::Oracle => "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') AS a FROM dual".into(),
        })
    }

    /// Tables and views. A DuckDB file gives those of all its schemas.
    pub fn tables(&self, schema: &str) -> String {
        let (schema, alias) = (self.dialect.text(schema), Text(&self.alias));
        self.texts(&match self.dialect {
            Dialect::Postgres => format!(
                "SELECT n.nspname::text, c.relname::text, CASE WHEN c.relkind IN ('v', 'm') THEN 'view' END AS kind, \
                 obj_description(c.oid, 'pg_class') \
                 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                 WHERE n.nspname = {schema} AND c.relkind IN ('r', 'p', 'f', 'v', 'm')"
            ),
            Dialect::Mysql => format!(
                "{} FROM information_schema.tables WHERE table_schema = {schema} AND table_type <> 'SEQUENCE'",
                mysql_texts(&["table_schema", "table_name", "table_type", "if(table_type = 'VIEW', '', table_comment)"])
            ),
            Dialect::Sqlite => "SELECT 'main' AS a, name, type FROM sqlite_master \
                 WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
                .into(),
            Dialect::Duckdb => format!(
                "SELECT schema_name, table_name, 'table', comment FROM duckdb_tables() WHERE database_name = {alias} \
                 UNION ALL SELECT schema_name, view_name, 'view', comment FROM duckdb_views() \
                 WHERE database_name = {alias} AND NOT internal"
            ),
            Dialect::Standard | Dialect::SqlServer => format!(
                "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = {schema}"
            ),
            // For their comments, it would open each table.
            Dialect::Trino => format!(
                "SELECT table_schema, table_name, table_type FROM {}.information_schema.tables \
                 WHERE table_schema = lower({schema})",
                self.dialect.name(&self.catalog)
            ),
            Dialect::Oracle => {
                format!("SELECT owner, table_name, table_type, comments FROM all_tab_comments WHERE owner = {schema}")
            }
        })
    }

    pub fn columns(&self, table: &SourceTable) -> String {
        let [schema, name, whole] = [&table.schema, &table.name, &self.table(table)].map(|it| self.dialect.text(it));
        self.texts(&match self.dialect {
            Dialect::Postgres => format!(
                "SELECT a.attname::text, CASE WHEN t.typtype = 'd' THEN format_type(t.typbasetype, t.typtypmod) \
                 ELSE format_type(t.oid, a.atttypmod) || repeat('[]', a.attndims - 1) END AS type, \
                 CASE WHEN a.attnotnull THEN 'NO' END AS nullable, col_description(a.attrelid, a.attnum) \
                 FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid \
                 WHERE a.attrelid = {whole}::regclass AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"
            ),
            Dialect::Mysql => format!(
                "{} FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {name} \
                 ORDER BY ordinal_position",
                mysql_texts(&["column_name", "column_type", "is_nullable", "column_comment"])
            ),
            // A view calls a column without a type a BLOB.
            Dialect::Sqlite => format!(
                "SELECT name, {}, CASE WHEN `notnull` THEN 'NO' END AS nullable FROM pragma_table_xinfo({name}) \
                 WHERE hidden <> 1 ORDER BY cid",
                if table.is_view { "nullif(type, 'BLOB')" } else { "type" }
            ),
            Dialect::Duckdb => format!(
                "SELECT column_name, data_type, if(is_nullable, 'YES', 'NO'), comment FROM duckdb_columns() \
                 WHERE database_name = {} AND schema_name = {schema} AND table_name = {name} ORDER BY column_index",
                Text(&self.alias)
            ),
            Dialect::Standard | Dialect::SqlServer => format!(
                "SELECT COLUMN_NAME, DATA_TYPE, IS_NULLABLE, '' AS remarks, \
                 CAST(COALESCE(CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION) AS VARCHAR(20)) AS size, \
                 CAST(NUMERIC_SCALE AS VARCHAR(20)) AS places FROM INFORMATION_SCHEMA.COLUMNS \
                 WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {name} ORDER BY ORDINAL_POSITION"
            ),
            Dialect::Trino => format!(
                "SELECT column_name, data_type, is_nullable, comment FROM {}.information_schema.columns \
                 WHERE table_schema = {schema} AND table_name = {name} ORDER BY ordinal_position",
                self.dialect.name(&self.catalog)
            ),
            Dialect::Oracle => format!(
                "SELECT c.column_name, c.data_type, c.nullable, m.comments, \
                 TO_CHAR(COALESCE(NULLIF(c.char_length, 0), c.data_precision)) AS digits, \
                 CASE WHEN c.data_precision IS NOT NULL THEN TO_CHAR(c.data_scale) END AS places \
                 FROM all_tab_columns c LEFT JOIN all_col_comments m \
                 ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name \
                 WHERE c.owner = {schema} AND c.table_name = {name} ORDER BY c.column_id"
            ),
        })
    }

    pub fn keys(&self, table: &SourceTable) -> String {
        let [schema, name, whole] = [&table.schema, &table.name, &self.table(table)].map(|it| self.dialect.text(it));
        self.texts(&match self.dialect {
            Dialect::Postgres => format!(
                "SELECT c.conname::text, c.contype::text, a.attname::text, n.nspname::text, p.relname::text, \
                 b.attname::text AS other FROM pg_constraint c \
                 CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY AS k(own, other, place) \
                 JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.own \
                 LEFT JOIN pg_class p ON p.oid = c.confrelid LEFT JOIN pg_namespace n ON n.oid = p.relnamespace \
                 LEFT JOIN pg_attribute b ON b.attrelid = c.confrelid AND b.attnum = k.other \
                 WHERE c.conrelid = {whole}::regclass AND c.contype IN ('p', 'u', 'f') AND p.relispartition IS NOT TRUE \
                 ORDER BY 1, k.place"
            ),
            // MariaDB hides `table_constraints` from a user who may only read. It adds `row_end` to each key of a
            // versioned table, and that is the same for all of its present rows.
            Dialect::Mysql => format!(
                "{} FROM information_schema.key_column_usage WHERE table_schema = {schema} AND table_name = {name} \
                 AND NOT (column_name = 'row_end' AND EXISTS (SELECT 1 FROM information_schema.tables \
                 WHERE table_schema = {schema} AND table_name = {name} AND table_type = 'SYSTEM VERSIONED')) \
                 ORDER BY 1, 2, ordinal_position",
                mysql_texts(&[
                    "constraint_name",
                    "if(constraint_name = 'PRIMARY', 'p', if(referenced_table_name IS NULL, 'u', 'f'))",
                    "column_name",
                    "referenced_table_schema",
                    "referenced_table_name",
                    "referenced_column_name"
                ]),
            ),
            Dialect::Sqlite => format!(
                "SELECT '' AS a, 'p' AS b, name, '' AS d, '' AS e, '' AS f, pk FROM pragma_table_info({name}) WHERE pk \
                 UNION ALL SELECT '', 'u' || i.seq, c.name, '', '', '', c.seqno \
                 FROM pragma_index_list({name}) i, pragma_index_info(i.name) c \
                 WHERE i.`unique` AND NOT i.partial AND i.origin <> 'pk' \
                 AND NOT EXISTS (SELECT 1 FROM pragma_index_info(i.name) WHERE name IS NULL) \
                 UNION ALL SELECT '', 'f' || id, `from`, 'main', `table`, `to`, seq FROM pragma_foreign_key_list({name}) \
                 ORDER BY 2, 7"
            ),
            Dialect::Duckdb => format!(
                "SELECT '', constraint_type || constraint_index, unnest(constraint_column_names), schema_name, \
                 referenced_table, unnest(referenced_column_names) FROM duckdb_constraints() \
                 WHERE database_name = {} AND schema_name = {schema} AND table_name = {name} \
                 AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')",
                Text(&self.alias)
            ),
            Dialect::Standard | Dialect::SqlServer => format!(
                "SELECT c.CONSTRAINT_NAME, c.CONSTRAINT_TYPE, k.COLUMN_NAME, p.TABLE_SCHEMA, p.TABLE_NAME, \
                 p.COLUMN_NAME AS other FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS c \
                 JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE k ON k.TABLE_SCHEMA = c.TABLE_SCHEMA \
                 AND k.TABLE_NAME = c.TABLE_NAME AND k.CONSTRAINT_NAME = c.CONSTRAINT_NAME \
                 LEFT JOIN INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS r \
                 ON r.CONSTRAINT_SCHEMA = c.CONSTRAINT_SCHEMA AND r.CONSTRAINT_NAME = c.CONSTRAINT_NAME \
                 LEFT JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE p ON p.CONSTRAINT_SCHEMA = r.UNIQUE_CONSTRAINT_SCHEMA \
                 AND p.CONSTRAINT_NAME = r.UNIQUE_CONSTRAINT_NAME AND p.ORDINAL_POSITION = k.{} \
                 WHERE c.TABLE_SCHEMA = {schema} AND c.TABLE_NAME = {name} ORDER BY 1, k.ORDINAL_POSITION",
                if self.dialect == Dialect::Standard { "POSITION_IN_UNIQUE_CONSTRAINT" } else { "ORDINAL_POSITION" }
            ),
            // It knows of none.
            Dialect::Trino => return "SELECT '' LIMIT 0".to_owned(),
            Dialect::Oracle => format!(
                "SELECT c.constraint_name, c.constraint_type, k.column_name, p.owner, p.table_name, p.column_name AS other \
                 FROM all_constraints c JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name \
                 LEFT JOIN all_cons_columns p \
                 ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name AND p.position = k.position \
                 WHERE c.owner = {schema} AND c.table_name = {name} AND c.constraint_type IN ('P', 'U', 'R') \
                 ORDER BY 1, k.position"
            ),
        })
    }
}
