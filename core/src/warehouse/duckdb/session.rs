//! Opening and confining a connection, and asking the catalogue.

use std::collections::BTreeSet;

use crate::api::Heading;
use crate::compile::read::{literal_pattern, read_parquet};
use crate::load::Catalog;
use crate::project::{STATE_SCHEMA, Table, WAREHOUSE, WarehouseKind};
use crate::sql::{Name, Text, joined};
use crate::types::DataType;

pub const BEGIN: &str = "BEGIN";
pub const COMMIT: &str = "COMMIT";
pub const ROLLBACK: &str = "ROLLBACK";
pub const CLOSE_UNTOUCHED: &str = "PRAGMA disable_checkpoint_on_shutdown";

/// DuckDB would otherwise compute a part that two expressions share once, outside the `try` that guards them.
pub const KEEP_TRY: &str = "SET disabled_optimizers = 'common_subexpressions'";

pub fn attach(path: &str, read_only: bool) -> String {
    format!("ATTACH {} AS {WAREHOUSE} (TYPE duckdb, READ_ONLY {read_only})", Text(path))
}

/// The name that DuckDB gives a file's catalogue when it opens the file by itself. `None` if that is taken here.
pub fn own_name(path: &str) -> Option<String> {
    let stem = std::path::Path::new(path).file_name()?.to_str()?.split('.').find(|part| !part.is_empty())?;
    match stem.to_lowercase().as_str() {
        "memory" | WAREHOUSE => None,
        "main" | "temp" | "system" => Some(format!("{stem}_db")),
        _ => Some(stem.to_owned()),
    }
}

/// Gives the statements that let the warehouse's views reach its tables under its [`own_name`], as dbt writes them.
/// Each makes a view in a catalogue of that name. There are none if no view needs them, or if the name is also a
/// schema's: that would be ambiguous, which is why the warehouse isn't attached under it.
pub fn own_name_statements(name: &str) -> String {
    let (warehouse, catalogue, name) = (Text(WAREHOUSE), Text(&Name(name).to_string()).to_string(), Text(name));
    let [schema, table] = ["schema_name", "table_name"].map(|it| format!(r#"'."' || replace({it}, '"', '""') || '"'"#));
    format!(
        r#"WITH views AS MATERIALIZED (FROM duckdb_views() WHERE database_name = {warehouse} AND NOT internal),
        tables AS (
          SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = {warehouse}
          UNION ALL SELECT schema_name, view_name FROM views)
        SELECT printf('CREATE SCHEMA IF NOT EXISTS %s; CREATE VIEW %s AS FROM {WAREHOUSE}%s',
          {catalogue} || {schema}, {catalogue} || {schema} || {table}, {schema} || {table})
        FROM tables
        WHERE EXISTS (FROM views WHERE contains(lower(replace(sql, '"', '')), lower({name}) || '.'))
          AND NOT EXISTS (FROM duckdb_schemas() WHERE lower(schema_name) = lower({name}))"#
    )
}

pub fn attach_memory(name: &str) -> String {
    format!("ATTACH ':memory:' AS {}", Name(name))
}

/// For each connection.
pub fn use_warehouse() -> String {
    format!("USE {WAREHOUSE}")
}

/// The calendar is set because DuckDB otherwise takes it from the machine's language. A checkpoint visits every
/// table, so most runs are left with only the one at their end. The system caches files already.
pub fn settings(time_zone: &str, spill_folder: &str) -> String {
    format!(
        "{KEEP_TRY}; SET GLOBAL TimeZone = {}; SET GLOBAL Calendar = 'gregorian'; SET temp_directory = {}; \
         SET checkpoint_threshold = '128MB'; SET enable_external_file_cache = false",
        Text(time_zone),
        Text(spill_folder)
    )
}

pub const CACHE_FILES: &str = "SET enable_external_file_cache = true";

pub fn limit_memory(bytes: u64) -> String {
    format!("SET memory_limit = '{bytes} bytes'")
}

/// From here on every connection reaches these files and folders and no others, and the settings can't change.
pub fn confine(files: &BTreeSet<String>, folders: &BTreeSet<String>) -> String {
    let list = |paths: &BTreeSet<String>| {
        let spellings = paths.iter().flat_map(|path| [literal_pattern(path), path.clone()]);
        joined(spellings.map(|path| Text(&path).to_string()), ", ")
    };
    format!(
        "SET allowed_paths = [{}]; SET allowed_directories = [{}]; SET enable_external_access = false; \
         SET lock_configuration = true",
        list(files),
        list(folders)
    )
}

fn in_schema(schema: &str) -> String {
    format!("database_name = {} AND lower(schema_name) = lower({})", Text(WAREHOUSE), Text(schema))
}

pub(crate) fn of_table(table: &Table) -> String {
    format!("database_name = {} AND {}", Text(WAREHOUSE), named(table))
}

fn named(Table { schema, name }: &Table) -> String {
    format!("lower(schema_name) = lower({}) AND lower(table_name) = lower({})", Text(schema), Text(name))
}

/// Whether the table has indexes, whoever made them, and whether it is large. `None` if there is no such table.
pub fn entry(catalog: &dyn Catalog, table: &Table) -> Result<Option<[bool; 2]>, String> {
    let (is_large, own) = (super::compaction::has_many_blocks(), of_table(table));
    let query = match catalog.kind() {
        WarehouseKind::DuckDb => format!(
            "SELECT CAST(index_count > 0 AS VARCHAR), CAST({is_large} AS VARCHAR) FROM duckdb_tables() WHERE {own}"
        ),
        // There, `duckdb_tables` asks the lake's catalogue about each table in turn.
        WarehouseKind::DuckLake => format!(
            "SELECT 'false', 'false' FROM duckdb_columns() WHERE {own}\n  \
             AND NOT EXISTS (FROM (SELECT *, view_name AS table_name FROM duckdb_views()) WHERE {own}) LIMIT 1"
        ),
    };
    Ok(catalog.rows(&query)?.pop().map(|row| [0, 1].map(|position| row[position].as_deref() == Some("true"))))
}

pub fn has_table(catalog: &dyn Catalog, table: &Table) -> Result<bool, String> {
    entry(catalog, table).map(|found| found.is_some())
}

/// As [`columns`], and quicker, but it fails if there is no such table.
pub fn describe(table: &Table) -> String {
    format!("SELECT column_name, column_type FROM (DESCRIBE {WAREHOUSE}.{}.{})", Name(&table.schema), Name(&table.name))
}

/// Gives the name and type of each column of a table or view, and nothing if there is none.
pub fn columns(table: &Table) -> String {
    // A reader of an older format sees the state schema through views in memory.
    let own = if table.schema == STATE_SCHEMA { named(table) } else { of_table(table) };
    format!("SELECT column_name, data_type FROM duckdb_columns() WHERE {own} ORDER BY column_index")
}

pub fn required_columns(table: &Table) -> String {
    format!("SELECT column_name FROM duckdb_columns() WHERE {} AND NOT is_nullable", of_table(table))
}

pub fn primary_key(table: &Table) -> String {
    let filter = format!("{} AND constraint_type = 'PRIMARY KEY'", of_table(table));
    format!("SELECT unnest(constraint_column_names) FROM duckdb_constraints() WHERE {filter}")
}

/// Gives the schema and the name of each table outside the state schema.
pub fn user_tables() -> String {
    format!(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = {} AND schema_name <> {} ORDER BY ALL",
        Text(WAREHOUSE),
        Text(STATE_SCHEMA)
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

/// Where the example's script writes its files, and as of which day.
pub fn set_example(folder: &str, last_day: &str) -> String {
    format!("SET VARIABLE last_day = {}; SET VARIABLE folder = {}", Text(last_day), Text(folder))
}

/// None if there is no such table or view. `is_table` says whether it has an [`entry`].
pub fn stored_columns(catalog: &dyn Catalog, table: &Table, is_table: bool) -> Result<Vec<Heading>, String> {
    catalog.rows(&if is_table { describe(table) } else { columns(table) }).map(headings)
}

/// From rows with a name and a type each.
pub fn headings(rows: Vec<Vec<Option<String>>>) -> Vec<Heading> {
    let heading = |row: Vec<Option<String>>| {
        Some(Heading { name: row.first()?.clone()?, data_type: DataType::reported(row.get(1)?.as_ref()?) })
    };
    rows.into_iter().filter_map(heading).collect()
}
