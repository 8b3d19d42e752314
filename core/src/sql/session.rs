//! Opening and confining a connection, and asking the catalogue.

use super::quote::{Text, WAREHOUSE, joined};
use super::read::{literal_pattern, read_parquet};
use crate::project::Table;

pub const BEGIN: &str = "BEGIN";
pub const COMMIT: &str = "COMMIT";
pub const ROLLBACK: &str = "ROLLBACK";

/// DuckDB would otherwise compute a part that two expressions share once, outside the `try` that guards them.
pub const KEEP_TRY: &str = "SET disabled_optimizers = 'common_subexpressions'";

pub fn attach(path: &str, read_only: bool) -> String {
    format!("ATTACH {} AS {WAREHOUSE} (TYPE duckdb, READ_ONLY {read_only}); USE {WAREHOUSE}", Text(path))
}

/// The calendar is set because DuckDB otherwise takes it from the machine's language.
pub fn settings(time_zone: &str, spill_folder: &str) -> String {
    format!(
        "{KEEP_TRY}; SET TimeZone = {}; SET Calendar = 'gregorian'; SET temp_directory = {}",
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

pub(super) fn of_table(table: &Table) -> String {
    format!("{} AND lower(table_name) = lower({})", in_schema(&table.schema), Text(&table.name))
}

/// Gives the name and type of each column of a table or view, and nothing if there is none.
pub fn columns(table: &Table) -> String {
    format!("SELECT column_name, data_type FROM duckdb_columns() WHERE {} ORDER BY column_index", of_table(table))
}

pub fn required_columns(table: &Table) -> String {
    format!("SELECT column_name FROM duckdb_columns() WHERE {} AND NOT is_nullable", of_table(table))
}

pub fn primary_key(table: &Table) -> String {
    let filter = format!("{} AND constraint_type = 'PRIMARY KEY'", of_table(table));
    format!("SELECT unnest(constraint_column_names) FROM duckdb_constraints() WHERE {filter}")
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

/// Table functions that make rows or describe the warehouse. The others can reach files and servers.
pub const QUERY_FUNCTIONS: &str = "generate_series range repeat unnest json_each json_tree pragma_table_info \
    duckdb_columns duckdb_constraints duckdb_functions duckdb_indexes duckdb_keywords duckdb_schemas duckdb_tables \
    duckdb_types duckdb_views";

/// Has DuckDB's own parser read a user's query. Gives its error, which it has for anything but `SELECT`, the number of
/// statements, and the table functions that it calls, with spaces between.
pub fn parse_query(query: &str) -> String {
    format!(
        "SELECT tree ->> 'error_message', CAST(json_array_length(tree -> 'statements') AS VARCHAR),\n  \
         array_to_string(json_extract_string(tree, '$..function.function_name'), ' ')\n\
         FROM (SELECT json_serialize_sql(CAST({} AS VARCHAR)) AS tree)",
        Text(query)
    )
}

/// Gives the name and type of each column of a user's query.
pub fn query_columns(query: &str) -> String {
    format!("SELECT column_name, column_type FROM (DESCRIBE FROM query({}))", Text(query))
}

/// A user's query with every value as text.
pub fn query_as_text(query: &str) -> String {
    format!("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM query({})", Text(query))
}

/// Where the example's script writes its files.
pub fn set_example_folder(folder: &str) -> String {
    format!("SET VARIABLE folder = {}", Text(folder))
}
