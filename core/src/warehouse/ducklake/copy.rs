//! Copies of a lake's tables: in their own place, and in a DuckDB file.

use super::attach::metadata;
use crate::load::{Catalog, state};
use crate::project::{STATE_SCHEMA, Table, WAREHOUSE};
use crate::sql::{self, Text};
use crate::warehouse::duckdb::comments::Comments;
use crate::warehouse::duckdb::{session, undo};

const COPY: &str = "_copy";

/// Puts a table with the rows of `SELECT items`, and these comments, in the place of this one.
pub(crate) fn rebuild(table: &Table, items: &str, comments: &Comments) -> String {
    let (name, order) = (sql::table(table), in_order(table));
    let comments: String = comments.statements(&name).iter().map(|sql| format!(";\n{sql}")).collect();
    format!("CREATE OR REPLACE TABLE {name} AS\nSELECT {items} FROM {name}{order}{comments}")
}

/// Gives a table's name, the statement that would make it again, and its comment as that has committed.
pub(crate) fn definition(table: &Table) -> String {
    let (metadata, Table { schema, name }) = (metadata(), table.identity());
    let comment = format!(
        "SELECT any_value(g.value) FROM {metadata}.ducklake_tag AS g JOIN {metadata}.ducklake_table AS t ON t.table_id = g.object_id\n  \
         JOIN {metadata}.ducklake_schema AS s USING (schema_id)\n  \
         WHERE g.key = 'comment' AND coalesce(g.end_snapshot, t.end_snapshot, s.end_snapshot) IS NULL\n    \
         AND lower(schema_name) = {} AND lower(table_name) = {}",
        Text(&schema),
        Text(&name)
    );
    let comment = if table.schema == STATE_SCHEMA { "NULL" } else { &comment };
    let column = r#"concat('"', replace(column_name, '"', '""'), '" ', data_type, if(is_nullable, '', ' NOT NULL'))"#;
    format!(
        "SELECT table_name, {} || string_agg({column}, ', ' ORDER BY column_index) || ')', ({comment})\n\
         FROM duckdb_columns() WHERE {} GROUP BY table_name",
        Text(&format!("CREATE TABLE {} (", sql::table(table))),
        session::of_table(table)
    )
}

pub(crate) fn in_order(table: &Table) -> &'static str {
    if undo::ordered_tables().contains(table) { " ORDER BY rowid" } else { "" }
}

/// Writes these tables and those of the state schema anew. Their old files, with every row that they ever lost, and their
/// old statistics then belong to earlier snapshots alone.
pub fn write_anew(catalog: &dyn Catalog, tables: &[Table]) -> Result<Vec<String>, String> {
    let names = catalog.rows(&session::tables(STATE_SCHEMA))?.into_iter().flatten().flatten();
    let own = names.map(|name| Ok(rebuild(&state::state_table(&name), "*", &Comments::default())));
    own.chain(tables.iter().map(|table| Ok(rebuild(table, "*", &Comments::stored(catalog, table)?)))).collect()
}

/// Copies all of the lake into a new DuckDB file.
pub fn to_file(catalog: &dyn Catalog, path: &str) -> Result<Vec<String>, String> {
    let mut statements = vec![
        format!("ATTACH {} AS {COPY} (TYPE duckdb)", Text(path)),
        format!("COPY FROM DATABASE {WAREHOUSE} TO {COPY}"),
    ];
    let has_undo = !catalog.columns(&undo::Log::table())?.is_empty();
    for table in undo::ordered_tables().iter().filter(|_| has_undo) {
        let (name, order) = (sql::table(table), in_order(table));
        statements.push(format!("CREATE OR REPLACE TABLE {COPY}.{name} AS SELECT * FROM {WAREHOUSE}.{name}{order}"));
    }
    Ok([statements, vec![format!("CHECKPOINT {COPY}"), format!("DETACH {COPY}")]].concat())
}
