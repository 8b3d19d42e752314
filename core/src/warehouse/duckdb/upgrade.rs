//! The one migration from format 1. It needs no project, so it covers tables whose interface is broken or gone.
//!
//! | format 1 | format 2 |
//! |---|---|
//! | `targets` | `load_state` |
//! | `rejects`, and a fact's column `_pending` | `carried` |
//! | `changes TABLE` | `tombstones TABLE` |
//! | the columns `_seen`, `_order` and `_sought` | `bookkeeping TABLE` |

use std::collections::BTreeMap;

use super::schema::NEW_TABLES;
use super::session::of_table;
use crate::flow::{MEMBER_NOTES, ORDER, PENDING, SEEN, SOUGHT};
use crate::load::Catalog;
use crate::load::carried::BAD_VALUES;
use crate::load::state::{self, FORMAT};
use crate::load::tables::{BOOKKEEPING, Shape, TOMBSTONES, beside};
use crate::project::{STATE_SCHEMA, Table, WAREHOUSE, fold};
use crate::sql::{Name, Text, joined, names};

const MOVED: [&str; 4] = [SEEN, ORDER, SOUGHT, PENDING];

/// A reject's identity was two JSON lists: its cells, and what went into those that couldn't be computed.
const AFTER_FIRST_LIST: &str = r#"regexp_replace(identity, '^\[(null|,|"([^"\\]|\\.)*")*\]', '')"#;

pub struct Upgrade {
    /// The new tables of the state schema, each with its query over the old ones.
    tables: Vec<(String, String)>,
    /// What takes the old ones away.
    removals: Vec<String>,
}

fn no_rows<T: std::fmt::Display>(columns: impl Iterator<Item = (impl AsRef<str>, T)>) -> String {
    let nulls = columns.map(|(name, data_type)| format!("CAST(NULL AS {data_type}) AS {}", Name(name.as_ref())));
    format!("SELECT {} WHERE false", nulls.collect::<Vec<_>>().join(", "))
}

/// For a connection that only reads format 1: an empty view in place of a table that a target's next step will make.
pub fn stand_in(Shape { table, datastore, .. }: &Shape) -> String {
    let columns = datastore.columns.iter().map(|(name, it)| (name, it.data_type.stored()));
    format!("CREATE VIEW IF NOT EXISTS memory.{STATE_SCHEMA}.{} AS {}", Name(&table.name), no_rows(columns))
}

fn qualified(table: &Table) -> String {
    format!("{WAREHOUSE}.{}.{}", Name(&table.schema), Name(&table.name))
}

impl Upgrade {
    pub fn plan(catalog: &dyn Catalog) -> Result<Self, String> {
        let (targets, rejects) = (qualified(&state::state_table("targets")), qualified(&state::state_table("rejects")));
        let loaded: Vec<String> =
            catalog.rows(&format!("SELECT target FROM {targets}"))?.concat().into_iter().flatten().collect();
        let mut carried = format!(
            "SELECT * REPLACE (CAST(NULL AS VARCHAR) AS identity, map_concat(cells, MAP {{{BAD_VALUES}: {AFTER_FIRST_LIST}}}) AS cells),\n  \
             {} AS source, CAST(NULL AS VARCHAR) AS corrections, CAST(NULL AS INTEGER[]) AS missed\n\
             FROM (SELECT *, {} AS pending FROM {rejects})",
            source_values(),
            parsed(&format!("cells['{PENDING}']"))
        );
        carried = format!("SELECT * EXCLUDE (pending) FROM ({carried})");
        let mut upgrade = Self {
            tables: vec![(
                "load_state".to_owned(),
                format!(
                    "SELECT * RENAME (memory AS fingerprint, holed AS blocks_with_deletes), CAST(NULL AS VARCHAR) AS high_value, \
                     CAST(NULL AS TIMESTAMPTZ) AS earlier_instant, CAST(NULL AS VARCHAR) AS column_names FROM {targets}"
                ),
            )],
            removals: vec![format!("DROP TABLE {targets}"), format!("DROP TABLE {rejects}")],
        };
        for (table, columns) in columns_by_table(catalog)? {
            if let Some(target) = table.name.strip_prefix("changes ").filter(|_| table.schema == STATE_SCHEMA) {
                upgrade.tables.push((format!("{TOMBSTONES} {target}"), format!("SELECT * FROM {}", qualified(&table))));
                upgrade.removals.push(format!("DROP TABLE {}", qualified(&table)));
            }
            let (moved, own): (Vec<&String>, Vec<&String>) =
                columns.iter().partition(|it| MOVED.contains(&it.as_str()));
            if moved.is_empty() || !loaded.iter().any(|name| Text(name).to_string() == state::name(&table)) {
                continue;
            }
            if moved.iter().any(|column| *column == PENDING) {
                carried += &format!("\nUNION ALL BY NAME\n{}", waiting_facts(&table, &own));
            }
            // Only the project knows the table's key. So this starts with every column, and the next step drops the others.
            if moved.iter().any(|column| *column != PENDING) {
                let mut all = names(columns.iter().filter(|column| *column != PENDING));
                all.extend(
                    MEMBER_NOTES.map(|(name, data_type)| format!(", CAST(NULL AS {data_type}) AS {}", Name(name))),
                );
                upgrade
                    .tables
                    .push((beside(&table, BOOKKEEPING).name, format!("SELECT {all} FROM {}", qualified(&table))));
            }
            upgrade.removals.extend(drop_columns(catalog, &table, &moved)?);
        }
        upgrade.tables.push(("carried".to_owned(), carried));
        upgrade.tables.extend(NEW_TABLES.map(|(name, columns)| (name.to_owned(), no_rows(columns.iter().copied()))));
        Ok(upgrade)
    }

    /// They must commit together.
    pub fn statements(self) -> Vec<String> {
        let tables =
            self.tables.iter().map(|(name, query)| format!("CREATE TABLE {STATE_SCHEMA}.{} AS\n{query}", Name(name)));
        tables.chain(self.removals).chain([format!("UPDATE {STATE_SCHEMA}.format SET version = {FORMAT}")]).collect()
    }

    /// For a connection that only reads: views in memory, through which the file looks as if it had been upgraded.
    pub fn views(&self) -> Vec<String> {
        let view = |(name, query): &(String, String)| {
            format!("CREATE VIEW IF NOT EXISTS memory.{STATE_SCHEMA}.{} AS\n{query}", Name(name))
        };
        let path = format!("SET search_path = '{WAREHOUSE}.main,{WAREHOUSE}.{STATE_SCHEMA},memory.{STATE_SCHEMA}'");
        [format!("CREATE SCHEMA IF NOT EXISTS memory.{STATE_SCHEMA}")]
            .into_iter()
            .chain(self.tables.iter().map(view))
            .chain([path])
            .collect()
    }
}

fn columns_by_table(catalog: &dyn Catalog) -> Result<BTreeMap<Table, Vec<String>>, String> {
    let query = format!(
        "SELECT schema_name, table_name, column_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)\n\
         WHERE database_name = {} ORDER BY column_index",
        Text(WAREHOUSE)
    );
    let mut tables: BTreeMap<Table, Vec<String>> = BTreeMap::new();
    for row in catalog.rows(&query)? {
        if let Ok([Some(schema), Some(name), Some(column)]) = <[_; 3]>::try_from(row) {
            tables.entry(Table { schema, name }).or_default().push(column);
        }
    }
    Ok(tables)
}

/// `_pending` was the text of a map with `dataset`, `missed N` for each lookup, and `alias.column` for each source value
/// that the lookups and their mappings used.
fn parsed(pending: &str) -> String {
    format!("TRY_CAST({pending} AS MAP(VARCHAR, VARCHAR))")
}

/// From such a map, called `pending`, in the form of [`trace`](crate::compile::trace).
fn source_values() -> String {
    let aliases = "list_distinct([split_part(k, '.', 1) FOR k IN map_keys(pending) IF contains(k, '.')])";
    let values = "[{'key': e.key[len(alias) + 2:], 'value': e.value} FOR e IN map_entries(pending) IF starts_with(e.key, alias || '.')]";
    let row =
        format!("map_from_entries([{{'key': alias, 'value': map_from_entries({values})}} FOR alias IN {aliases}])");
    format!(
        "CASE WHEN pending IS NOT NULL THEN CAST(to_json([{{'dataset': CAST(pending['dataset'] AS INTEGER), 'rows': [{row}]}}]) AS VARCHAR) END"
    )
}

fn waiting_facts(table: &Table, columns: &[&String]) -> String {
    let cells = columns.iter().map(|column| format!("{}: CAST({} AS VARCHAR)", Text(&fold(column)), Name(column)));
    format!(
        "SELECT {} AS target, -row_number() OVER () AS id, 'missing' AS status, cells, {} AS source,
  [TRY_CAST(e.key[8:] AS INTEGER) FOR e IN map_entries(pending) IF starts_with(e.key, 'missed ') AND NOT contains(e.key, '.') AND e.value IS NOT NULL] AS missed
FROM (SELECT CAST({{{}}} AS MAP(VARCHAR, VARCHAR)) AS cells, {} AS pending FROM {} WHERE {PENDING} IS NOT NULL)",
        state::name(table),
        source_values(),
        joined(cells, ", "),
        parsed(PENDING),
        qualified(table)
    )
}

/// DuckDB drops no column of a table with an index, and a dropped index counts until the commit. Such a table is made anew.
fn drop_columns(catalog: &dyn Catalog, table: &Table, columns: &[&String]) -> Result<Vec<String>, String> {
    let (name, own) = (qualified(table), of_table(table));
    let drops = columns.iter().map(|column| format!("ALTER TABLE {name} DROP COLUMN {column}"));
    let indexes = catalog.rows(&format!("SELECT sql FROM duckdb_indexes() WHERE {own}"))?.concat();
    if indexes.is_empty() {
        return Ok(drops.collect());
    }
    let definition = catalog.value(&format!("SELECT sql FROM duckdb_tables() WHERE {own}"))?;
    let comments = catalog.rows(&format!(
        "SELECT * FROM (\n  SELECT 'TABLE', NULL, comment FROM duckdb_tables() WHERE {own}\n  \
         UNION ALL SELECT 'COLUMN', column_name, comment FROM duckdb_columns() WHERE {own}\n  \
         UNION ALL SELECT 'INDEX', index_name, comment FROM duckdb_indexes() WHERE {own}\n) WHERE comment IS NOT NULL"
    ))?;
    let comment = |row: Vec<Option<String>>| {
        let [Some(kind), part, Some(comment)] = <[_; 3]>::try_from(row).ok()? else { return None };
        let subject = match part {
            None => name.clone(),
            Some(index) if kind == "INDEX" => qualified(&Table { name: index, ..table.clone() }),
            Some(column) if columns.contains(&&column) => return None,
            Some(column) => format!("{name}.{}", Name(&column)),
        };
        Some(format!("COMMENT ON {kind} {subject} IS {}", Text(&comment)))
    };
    let copy = qualified(&state::state_table("copy"));
    let mut all = vec![
        format!("CREATE TABLE {copy} AS SELECT * EXCLUDE ({}) FROM {name}", names(columns)),
        format!("DROP TABLE {name}"),
    ];
    all.extend(definition.into_iter().chain(drops));
    let (on_indexes, on_table): (Vec<_>, Vec<_>) =
        comments.into_iter().partition(|row| row[0].as_deref() == Some("INDEX"));
    all.extend(on_table.into_iter().filter_map(comment));
    all.extend(indexes.into_iter().flatten().chain(on_indexes.into_iter().filter_map(comment)));
    all.extend([format!("INSERT INTO {name} SELECT * FROM {copy}"), format!("DROP TABLE {copy}")]);
    Ok(all)
}
