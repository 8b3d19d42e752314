//! A test's rows as SQL: files and tables that stand in for an interface's sources.

use crate::api::Heading;
use crate::compile::convert::{Manner, convert};
use crate::compile::default_rows::{self, MISSING, NOT_ASSIGNED};
use crate::compile::expression::term::Term;
use crate::load::state::{self, LOAD_STATE};
use crate::project::{Column, Datastore, HIDDEN, Role, Table, TestRow, find};
use crate::sql::{self, Name, Text, aliased, joined, names, select, subquery};
use crate::types::DataType;

const POSITION: Name = Name("#sw position");

pub fn headings(datastore: &Datastore) -> Vec<Heading> {
    let heading =
        |(name, column): (&String, &Column)| Heading { name: name.clone(), data_type: column.data_type.stored() };
    datastore.columns.iter().map(heading).collect()
}

/// A query of the rows in order, with an item for each column, which is text there.
fn query(columns: &[Heading], rows: &[TestRow], item: impl Fn(&Heading) -> String) -> String {
    let row = |(position, row): (usize, &TestRow)| {
        let cell = |column: &Heading| match find(row, &column.name).and_then(|(_, value)| value.0.as_deref()) {
            Some(text) => format!(", {}", Text(text)),
            None => ", NULL::VARCHAR".to_owned(),
        };
        format!("({position}{})", joined(columns.iter().map(cell), ""))
    };
    // `VALUES` needs a row.
    let blank = TestRow::new();
    let values = joined([&blank].into_iter().chain(rows).enumerate().map(row), ",\n");
    let items: Vec<String> = columns.iter().map(|column| aliased(&item(column), &column.name)).collect();
    let all = names([POSITION.0].into_iter().chain(columns.iter().map(|column| column.name.as_str())));
    format!(
        "{}\nFROM (VALUES {values}) AS {}({all})\nWHERE {POSITION} > 0 ORDER BY {POSITION}",
        select(&items),
        Name(HIDDEN)
    )
}

fn as_written(column: &Heading) -> String {
    Name(&column.name).to_string()
}

fn typed(column: &Heading) -> Term {
    convert(&Term::column(&column.name), &DataType::text(), &column.data_type.stored(), Manner::Exact).0
}

/// Gives each row with its values as DuckDB writes them, or NULL for text that isn't exactly a value of its column's type.
pub fn respelt(columns: &[Heading], rows: &[TestRow]) -> String {
    query(columns, rows, |column| typed(column).cast(&DataType::text()).to_string())
}

/// Its values are text, so a load converts them, and rejects those that don't convert.
pub fn write_file(path: &str, datastore: &Datastore, rows: &[TestRow]) -> String {
    format!("COPY (\n{}\n) TO {} (FORMAT parquet)", query(&headings(datastore), rows, as_written), Text(path))
}

fn create(table: &Table, rows: &str) -> Vec<String> {
    vec![
        format!("CREATE SCHEMA IF NOT EXISTS {}", Name(&table.schema)),
        format!("CREATE OR REPLACE TABLE {} AS\n{rows}", sql::table(table)),
    ]
}

/// The same as a table, in place of a database's.
pub fn write_text_table(table: &Table, datastore: &Datastore, rows: &[TestRow]) -> Vec<String> {
    create(table, &query(&headings(datastore), rows, as_written))
}

/// A table of the warehouse, in its declared types.
pub fn write_table(table: &Table, datastore: &Datastore, rows: &[TestRow]) -> Vec<String> {
    create(table, &query(&headings(datastore), rows, |column| typed(column).to_string()))
}

/// Leaves a table's load state as if a step had written it.
pub fn mark_loaded(table: &Table, is_new: bool) -> Vec<String> {
    let own = state::of(table);
    let written = format!("UPDATE {LOAD_STATE} SET fingerprint = '{{}}', writes = writes + 1 WHERE {own}");
    is_new.then(|| state::start(table)).into_iter().chain([written]).collect()
}

/// Those that weren't given. `None` if it has no surrogate key.
pub fn add_default_rows(table: &Table, datastore: &Datastore) -> Option<String> {
    let key = Name(datastore.with_role(Role::SurrogateKey)?.0);
    let row = |which| {
        let item = |(name, column): (&String, _)| aliased(&default_rows::value(datastore, name, column, which), name);
        select(&Vec::from_iter(datastore.columns.iter().map(item)))
    };
    let (table, rows) = (sql::table(table), subquery(&[NOT_ASSIGNED, MISSING].map(row).join("\nUNION ALL\n")));
    Some(format!("INSERT INTO {table}\nSELECT * FROM {rows} ANTI JOIN {table} USING ({key})"))
}
