//! Opening and confining a connection, and asking the catalogue.

use super::quote::{Text, WAREHOUSE, joined};
use super::read::{literal_pattern, read_parquet};
use crate::project::Table;

pub const BEGIN: &str = "BEGIN";
pub const COMMIT: &str = "COMMIT";
pub const ROLLBACK: &str = "ROLLBACK";

pub fn attach(path: &str, read_only: bool) -> String {
    format!("ATTACH {} AS {WAREHOUSE} (TYPE duckdb, READ_ONLY {read_only}); USE {WAREHOUSE}", Text(path))
}

/// The calendar is set because DuckDB otherwise takes it from the machine's language.
pub fn settings(time_zone: &str, spill_folder: &str) -> String {
    format!(
        "SET TimeZone = {}; SET Calendar = 'gregorian'; SET temp_directory = {}",
        Text(time_zone),
        Text(spill_folder)
    )
}

/// From here on the connection reaches these files and no others, and its settings can't change.
pub fn confine(files: &[String]) -> String {
    let paths = files.iter().flat_map(|path| [literal_pattern(path), path.clone()]);
    format!(
        "SET allowed_paths = [{}]; SET enable_external_access = false; SET lock_configuration = true",
        joined(paths.map(|path| Text(&path).to_string()), ", ")
    )
}

fn in_schema(schema: &str) -> String {
    format!("database_name = {} AND lower(schema_name) = lower({})", Text(WAREHOUSE), Text(schema))
}

/// Gives name, type and `required` for each column of a table or view, and nothing if there is none.
pub fn columns(table: &Table) -> String {
    format!(
        "SELECT column_name, data_type, CAST(NOT is_nullable AS VARCHAR) FROM duckdb_columns()\n\
         WHERE {} AND lower(table_name) = lower({}) ORDER BY column_index",
        in_schema(&table.schema),
        Text(&table.name)
    )
}

/// Gives the columns of a table's primary key.
pub fn primary_key(table: &Table) -> String {
    format!(
        "SELECT unnest(constraint_column_names) FROM duckdb_constraints()\n\
         WHERE {} AND lower(table_name) = lower({}) AND constraint_type = 'PRIMARY KEY'",
        in_schema(&table.schema),
        Text(&table.name)
    )
}

/// Gives the names of a schema's tables and views.
pub fn tables(schema: &str) -> String {
    let filter = in_schema(schema);
    format!(
        "SELECT table_name FROM duckdb_tables() WHERE {filter}\n\
         UNION SELECT view_name FROM duckdb_views() WHERE {filter} AND NOT internal ORDER BY 1"
    )
}

/// Gives the name and type of each column.
pub fn parquet_columns(path: &str) -> String {
    format!("SELECT column_name, column_type FROM (DESCRIBE FROM {})", read_parquet([path]))
}

/// Gives DuckDB's own syntax tree of a user's query as JSON, or an error in it for anything but `SELECT`.
pub fn parse_query(query: &str) -> String {
    format!("SELECT CAST(json_serialize_sql({}) AS VARCHAR)", Text(query))
}

/// Gives the name and type of each column of a user's query.
pub fn query_columns(query: &str) -> String {
    format!("SELECT column_name, column_type FROM (DESCRIBE FROM query({}))", Text(query))
}

/// A user's query with every value as text.
pub fn query_as_text(query: &str) -> String {
    format!("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM query({})", Text(query))
}
