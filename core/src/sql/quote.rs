//! The only ways in which a name or a value enters SQL.

use std::fmt::{self, Display, Formatter};

use chrono::{NaiveDate, NaiveDateTime};

use crate::project::Table;

/// Words that DuckDB doesn't take as a bare name everywhere. A test holds the list against its catalogue.
pub const KEYWORDS: &str = "all analyse analyze and anti any array as asc asof asymmetric at authorization between \
    bigint binary bit boolean both by case cast char character check coalesce collate collation column columns \
    concurrently constraint create cross dec decimal default deferrable desc describe distinct do else end except \
    exists extract false fetch float for foreign freeze from full generated glob group grouping grouping_id having \
    ilike in initially inner inout int integer intersect interval into is isnull join lambda lateral leading left like \
    limit map national natural nchar none not notnull null nullif numeric offset on only or order out outer overlaps \
    overlay pivot pivot_longer pivot_wider placing position positional precision primary qualify real references \
    returning right row select semi setof show similar smallint some struct substring summarize symmetric table \
    tablesample then time timestamp to trailing treat trim true try_cast union unique unpack unpivot using values \
    varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest \
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

/// The name of a column, table or CTE.
#[derive(Clone, Copy)]
pub(super) struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_plain = self.0.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
            && self.0.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
            && !KEYWORDS.split(' ').any(|word| word == self.0);
        if is_plain {
            f.write_str(self.0)
        } else {
            write!(f, "\"{}\"", self.0.replace('"', "\"\"").replace('\0', "\u{fffd}"))
        }
    }
}

/// A string literal.
#[derive(Clone, Copy)]
pub(super) struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let literal = self.0.replace('\'', "''");
        // A NUL would end the statement, and a line break would be indented along with the SQL around it.
        if literal.contains(['\0', '\n']) {
            write!(f, "concat('{}')", literal.replace('\0', "', chr(0), '").replace('\n', "', chr(10), '"))
        } else {
            write!(f, "'{literal}'")
        }
    }
}

pub(super) fn day(day: NaiveDate) -> String {
    format!("DATE '{day}'")
}

pub(super) fn time(time: NaiveDateTime) -> String {
    format!("TIMESTAMP '{time}'")
}

/// The catalogue under which the warehouse is attached, whatever its file is called.
pub(super) const WAREHOUSE: &str = "_warehouse";

pub(super) fn table(table: &Table) -> String {
    // Temporary tables are in a schema `main` too, which DuckDB looks at first.
    let is_hidden = table.schema.eq_ignore_ascii_case("main") && super::work::is_temporary(&table.name);
    let catalogue = if is_hidden { format!("{WAREHOUSE}.") } else { String::new() };
    format!("{catalogue}{}.{}", Name(&table.schema), Name(&table.name))
}

pub(super) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub(super) fn names<S: AsRef<str>>(columns: impl IntoIterator<Item = S>) -> String {
    joined(columns.into_iter().map(|column| Name(column.as_ref()).to_string()), ", ")
}

/// `SELECT` with a line for each item, unless they are few.
pub(super) fn select(items: &[String]) -> String {
    if items.iter().map(|item| item.len() + 2).sum::<usize>() <= 80 && !items.iter().any(|item| item.contains('\n')) {
        format!("SELECT {}", items.join(", "))
    } else {
        format!("SELECT\n{}", indented(&items.join(",\n")))
    }
}

/// `value AS name`, or only the name where they are the same.
pub(super) fn aliased(value: &str, name: &str) -> String {
    let name = Name(name).to_string();
    if value == name { name } else { format!("{value} AS {name}") }
}

/// No literal holds a line break, and `check` refuses one in a name, so indenting changes no meaning.
pub(super) fn indented(sql: &str) -> String {
    format!("  {}", sql.replace('\n', "\n  "))
}

pub(super) fn subquery(sql: &str) -> String {
    format!("(\n{}\n)", indented(sql))
}
