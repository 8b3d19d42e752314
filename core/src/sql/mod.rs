//! The only ways in which a name or a value enters SQL.

mod error;

use std::fmt::{self, Display, Formatter};

use chrono::{NaiveDate, NaiveDateTime};

pub use crate::project::HIDDEN;
use crate::project::{Table, WAREHOUSE, fold};

pub(crate) use crate::types::Name;
use crate::types::{DataType, Kind};
pub use error::{Cause, ERRORS_AS_JSON, SqlError};

/// A string literal.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a>(pub &'a str);

impl Text<'_> {
    /// A NUL would end the statement, and a line break would be indented along with the SQL around it. Text with
    /// either is computed, so DuckDB doesn't give it the type of what it is compared with.
    pub fn is_literal(self) -> bool {
        !self.0.contains(['\0', '\n'])
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let literal = self.0.replace('\'', "''");
        if self.is_literal() {
            write!(f, "'{literal}'")
        } else {
            write!(f, "concat('{}')", literal.replace('\0', "', chr(0), '").replace('\n', "', chr(10), '"))
        }
    }
}

/// A string literal where DuckDB takes no expression. The statement that has it must not be indented.
pub(crate) struct Literal<'a>(pub &'a str);

impl Display for Literal<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0.replace('\'', "''").replace('\0', "\u{fffd}"))
    }
}

pub(crate) fn day(day: NaiveDate) -> String {
    format!("DATE '{day}'")
}

pub(crate) fn time(time: NaiveDateTime) -> String {
    format!("TIMESTAMP '{time}'")
}

const WORK_TABLES: [&str; 22] = [
    "undeclared",
    "corrections",
    "applied",
    "remapped",
    "amendments",
    "filtered",
    "unordered",
    "work",
    "staged",
    "repeated",
    "due",
    "collected",
    "repairs",
    "moves",
    "changes",
    "tombstones",
    "news",
    "members",
    "tree",
    "reached",
    "defaults",
    "twins",
];

/// Whether a step may make a temporary table of this name.
fn is_work_table(name: &str) -> bool {
    let name = fold(name);
    WORK_TABLES.contains(&name.as_str()) || name.starts_with("text_") || name.starts_with("undo_")
}

pub(crate) fn table(table: &Table) -> String {
    // Temporary tables are in a schema `main` too, which DuckDB looks at first.
    let is_hidden = table.schema.eq_ignore_ascii_case("main") && is_work_table(&table.name);
    let catalogue = if is_hidden { format!("{WAREHOUSE}.") } else { String::new() };
    format!("{catalogue}{}.{}", Name(&table.schema), Name(&table.name))
}

pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub(crate) fn any(conditions: impl IntoIterator<Item = String>) -> String {
    let conditions = joined(conditions, "\n    OR ");
    if conditions.is_empty() { "false".to_owned() } else { format!("({conditions})") }
}

pub(crate) fn all(conditions: impl IntoIterator<Item = String>) -> String {
    let conditions = joined(conditions, " AND ");
    if conditions.is_empty() { "true".to_owned() } else { conditions }
}

/// The arguments that stand for a value in DuckDB's `hash`. That is the same for 0 and -1 in 128 bits, for an empty list
/// and NULL, and for 30 days and a month. Changes to the last bytes of two 8-byte words can also cancel out, so long text
/// counts again, one byte on.
pub(crate) fn hashable(value: &str, data_type: &DataType) -> String {
    let text = |text: &str| format!("{text}, CASE WHEN strlen({text}) >= 16 THEN '.' || {text} END");
    let bytes = |bytes: &str| format!("{bytes}, '.'::BLOB || {bytes}");
    match data_type.kind() {
        _ if data_type.holds_intervals() => text(&format!("CAST({value} AS VARCHAR)")),
        Kind::Text { .. } | Kind::Json => text(value),
        Kind::Blob => bytes(value),
        // The nearest float tells its two halves apart.
        Kind::Integer { digits: 21.. } | Kind::Decimal { digits: 19.., .. } => {
            format!("{value}, CAST({value} AS DOUBLE)")
        }
        Kind::Uuid | Kind::Nested | Kind::Other => bytes(&format!("create_sort_key({value}, 'ASC NULLS LAST')")),
        _ => value.to_owned(),
    }
}

pub(crate) fn names<S: AsRef<str>>(columns: impl IntoIterator<Item = S>) -> String {
    joined(columns.into_iter().map(|column| Name(column.as_ref()).to_string()), ", ")
}

/// `SELECT` with a line for each item, unless they are few.
pub(crate) fn select(items: &[String]) -> String {
    if items.iter().map(|item| item.len() + 2).sum::<usize>() <= 80 && !items.iter().any(|item| item.contains('\n')) {
        format!("SELECT {}", items.join(", "))
    } else {
        format!("SELECT\n{}", indented(&items.join(",\n")))
    }
}

/// `value AS name`, or only the name where they are the same.
pub(crate) fn aliased(value: &str, name: &str) -> String {
    let name = Name(name).to_string();
    if value == name { name } else { format!("{value} AS {name}") }
}

/// No literal holds a line break, and `check` refuses one in a name, so indenting changes no meaning.
pub(crate) fn indented(sql: &str) -> String {
    format!("  {}", sql.replace('\n', "\n  "))
}

pub(crate) fn subquery(sql: &str) -> String {
    format!("(\n{}\n)", indented(sql))
}
