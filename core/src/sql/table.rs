//! Makes and changes the warehouse's tables.

use super::convert::reversibly;
use super::quote::{self, Name, Text, indented, joined};
use super::{DataType, STATE_SCHEMA};
use crate::project::{Datastore, Table};

/// The version of what the state schema holds.
pub const STATE_FORMAT: u64 = 1;

pub fn create_state() -> Vec<String> {
    vec![
        format!("CREATE SCHEMA {STATE_SCHEMA}"),
        format!("CREATE TABLE {STATE_SCHEMA}.format AS SELECT {STATE_FORMAT} AS version"),
        format!("CREATE TABLE {STATE_SCHEMA}.steps (interface VARCHAR, run BIGINT, instant TIMESTAMPTZ)"),
    ]
}

pub fn state_format() -> (Table, String) {
    let table = Table { schema: STATE_SCHEMA.to_owned(), name: "format".to_owned() };
    let query = format!("SELECT CAST(max(version) AS VARCHAR) FROM {}", quote::table(&table));
    (table, query)
}

pub fn create_schema(table: &Table) -> String {
    format!("CREATE SCHEMA IF NOT EXISTS {}", Name(&table.schema))
}

/// Keys and references are checked by query: DuckDB's own constraints slow a load and block valid updates.
pub fn create(table: &Table, datastore: &Datastore) -> String {
    let columns =
        datastore.columns.iter().map(|(name, column)| format!("{} {}", Name(name), column.data_type.stored()));
    format!("CREATE TABLE {} (\n{}\n)", quote::table(table), indented(&joined(columns, ",\n")))
}

pub fn add_column(table: &Table, column: &str, data_type: &DataType) -> String {
    format!("ALTER TABLE {} ADD COLUMN {} {}", quote::table(table), Name(column), data_type.stored())
}

pub fn rename_column(table: &Table, from: &str, to: &str) -> String {
    format!("ALTER TABLE {} RENAME COLUMN {} TO {}", quote::table(table), Name(from), Name(to))
}

pub fn drop_column(table: &Table, column: &str) -> String {
    format!("ALTER TABLE {} DROP COLUMN {}", quote::table(table), Name(column))
}

/// A value that wouldn't survive becomes NULL, so [`lost_values`] comes first.
pub fn change_type(table: &Table, column: &str, from: &DataType, to: &DataType) -> String {
    let (name, to) = (Name(column).to_string(), to.stored());
    format!("ALTER TABLE {} ALTER COLUMN {name} TYPE {to} USING {}", quote::table(table), reversibly(&name, from, &to))
}

/// A guard against dropping a column, or giving it the type `to`. `change` and `remedy` frame its message.
pub fn lost_values(
    table: &Table,
    column: &str,
    from: &DataType,
    to: Option<&DataType>,
    change: &str,
    remedy: &str,
) -> String {
    let name = Name(column).to_string();
    let survives = to.map_or(String::new(), |to| format!(" AND {} IS NULL", reversibly(&name, from, &to.stored())));
    format!(
        "SELECT {} || count(*) || ' of its stored values, such as \"' || left(min(CAST({name} AS VARCHAR)), 80) || {} AS problem, 1 AS problems\n\
         FROM {}\nWHERE {name} IS NOT NULL{survives}\nHAVING count(*) > 0",
        Text(&format!("{change} would lose ")),
        Text(&format!("\": {remedy}")),
        quote::table(table),
    )
}
