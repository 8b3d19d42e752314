//! Makes and changes the warehouse's tables.

use crate::compile::convert::reversibly;
use crate::compile::expression::term::Term;
use crate::project::{Datastore, Table};
use crate::sql::{self, Name, Text, indented, joined};
use crate::types::DataType;

/// Keys and references are checked by query: DuckDB's own constraints slow a load and block valid updates.
pub fn create(table: &Table, datastore: &Datastore) -> String {
    let columns =
        datastore.columns.iter().map(|(name, column)| format!("{} {}", Name(name), column.data_type.stored()));
    format!(
        "CREATE SCHEMA IF NOT EXISTS {};\nCREATE TABLE {} (\n{}\n)",
        Name(&table.schema),
        sql::table(table),
        indented(&joined(columns, ",\n"))
    )
}

pub fn add_column(table: &Table, column: &str, data_type: &DataType) -> String {
    format!("ALTER TABLE {} ADD COLUMN {} {}", sql::table(table), Name(column), data_type.stored())
}

pub fn rename_column(table: &Table, from: &str, to: &str) -> String {
    format!("ALTER TABLE {} RENAME COLUMN {} TO {}", sql::table(table), Name(from), Name(to))
}

pub fn drop_column(table: &Table, column: &str) -> String {
    format!("ALTER TABLE {} DROP COLUMN {}", sql::table(table), Name(column))
}

/// A value that wouldn't survive becomes NULL, so [`lost_values`] comes first.
pub fn change_type(table: &Table, column: &str, from: &DataType, to: &DataType) -> String {
    let (name, to) = (Name(column).to_string(), to.stored());
    format!(
        "ALTER TABLE {} ALTER COLUMN {name} TYPE {to} USING {}",
        sql::table(table),
        reversibly(&Term::column(column), from, &to)
    )
}

/// A guard against dropping a column, or giving it the type `to`. `change` starts its message.
pub fn lost_values(table: &Table, column: &str, from: &DataType, to: Option<&DataType>, change: &str) -> String {
    let name = Name(column).to_string();
    let survives = to
        .map_or(String::new(), |to| format!(" AND {} IS NULL", reversibly(&Term::column(column), from, &to.stored())));
    format!(
        "SELECT {} || count(*) || ' of its stored values, such as \"' || left(min(CAST({name} AS VARCHAR)), 80) || '\"'\n\
         FROM {}\nWHERE {name} IS NOT NULL{survives}\nHAVING count(*) > 0",
        Text(&format!("{change} would lose ")),
        sql::table(table),
    )
}
