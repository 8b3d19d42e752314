//! The query that reads a source's table, and the temporary table that its rows are brought into.

use super::condition::Writer;
use super::pushdown::Test;
use super::types::{Holds, Reading};
use super::watermark::Changed;
use super::{Dialect, Link, Pushdown, SourceColumn, SourceTable};
use crate::api::Heading;
use crate::compile::convert::{Manner, convert};
use crate::compile::expression::term::Term;
use crate::compile::read::text_table;
use crate::flow::Read;
use crate::project::{Column, Table};
use crate::sql::{HIDDEN, Name, joined, select};
use crate::types::{DataType, Kind};

/// How many rows `reverse` looks at where a column's type doesn't say what it holds.
const SURVEYED_ROWS: usize = 100_000;

pub fn fetched_table(read: usize) -> Table {
    Table { schema: "temp".to_owned(), name: text_table(read) }
}

pub struct SourceQuery<'a> {
    pub link: &'a Link,
    pub table: &'a SourceTable,
    pub read: &'a Read,
    /// One for each of the read's columns.
    pub columns: Vec<SourceColumn>,
    pub conditions: Vec<String>,
    /// For an incremental read.
    pub changed: Option<Changed>,
    pub limit: Option<usize>,
    /// Without this, decimals come the quick way, and a `NaN` among them fails the query as bad data.
    pub expects_nan: bool,
}

impl Link {
    fn select(
        &self,
        table: &str,
        items: &[(String, &str)],
        conditions: &[String],
        limit: Option<usize>,
    ) -> Vec<String> {
        let item = |(sql, name): &(String, &str)| {
            let name = self.dialect.name(name);
            if *sql == name { name } else { format!("{sql} AS {name}") }
        };
        let items = if items.is_empty() { "1 AS one".to_owned() } else { joined(items.iter().map(item), ", ") };
        let (top, last) = match (limit, self.dialect) {
            (None, _) => (String::new(), None),
            (Some(rows), Dialect::SqlServer) => (format!("TOP {rows} "), None),
            (Some(rows), Dialect::Standard | Dialect::Oracle) => {
                (String::new(), Some(format!("FETCH FIRST {rows} ROWS ONLY")))
            }
            (Some(rows), _) => (String::new(), Some(format!("LIMIT {rows}"))),
        };
        let words = std::iter::once("WHERE").chain(std::iter::repeat("AND"));
        let conditions = words.zip(conditions).map(|(word, condition)| format!("{word} {condition}"));
        [format!("SELECT {top}{items}"), format!("FROM {table}")].into_iter().chain(conditions).chain(last).collect()
    }

    /// The types that each column may be declared as, the best first.
    pub fn types(&self, column: &SourceColumn) -> Vec<DataType> {
        self.dialect.reading(column, None, true).types
    }

    /// Gives, for each of these columns, the first of its [`Link::types`] that holds its first values.
    pub fn survey(&self, table: &SourceTable, columns: &[&SourceColumn]) -> String {
        let readings: Vec<_> = columns.iter().map(|column| self.dialect.reading(column, None, true)).collect();
        let choice = |(index, column): (usize, &&SourceColumn)| {
            let value =
                Term::call("nullif", [&Term::column(&format!("c{index}")).cast(&DataType::text()), &Term::text("")]);
            let fits = |own: &DataType| {
                let converted = convert(&value, &DataType::text(), own, Manner::Exact).0;
                let seen = if column.type_name.is_empty() { format!("count({value}) > 0 AND ") } else { String::new() };
                format!("WHEN {seen}count({value}) = count({converted}) THEN '{own}'")
            };
            format!("CASE {} ELSE 'VARCHAR' END", joined(readings[index].types.iter().map(fits), " "))
        };
        let items: Vec<_> =
            readings.iter().zip(columns).map(|(it, column)| (it.sql.clone(), column.name.as_str())).collect();
        let rows = self.query(&self.select(&self.table(table), &items, &[], Some(SURVEYED_ROWS)).join(" "));
        format!(
            "SELECT {} FROM {}",
            joined(columns.iter().enumerate().map(choice), ", "),
            numbered(&rows, columns.len())
        )
    }
}

fn numbered(query: &str, columns: usize) -> String {
    format!("({query}) AS fetched({})", joined((0..columns.max(1)).map(|index| format!("c{index}")), ", "))
}

impl SourceQuery<'_> {
    /// A used column by its declared name, and the source's.
    pub(super) fn found(&self, name: &str) -> Option<(&Column, &SourceColumn)> {
        let position = self.read.columns.iter().position(|own| own == name)?;
        self.read.datastore.columns.get(name).zip(self.columns.get(position))
    }

    pub(super) fn condition(&self, test: &Test, ask: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        Writer { dialect: self.link.dialect, column: &|name| self.found(name), ask }.condition(test)
    }

    /// `ask` gives the one value of a query in DuckDB.
    pub fn push(&mut self, pushdown: &Pushdown, ask: &dyn Fn(&str) -> Option<String>) {
        self.conditions = pushdown.tests().filter_map(|test| self.condition(test, ask)).collect();
    }

    /// With each table named by `name`.
    fn all_lines(&self, name: &dyn Fn(&SourceTable) -> String) -> Vec<String> {
        let table = name(self.table);
        let Some(changed) = &self.changed else { return self.lines(&table, &self.conditions) };
        let part = |one: String| self.lines(&table, &[&self.conditions[..], &[one]].concat());
        changed.alternatives(name).into_iter().map(part).collect::<Vec<_>>().join(&"UNION ALL".to_owned())
    }

    fn lines(&self, table: &str, conditions: &[String]) -> Vec<String> {
        let items = self.readings().map(|(column, reading)| (reading.sql, column.name.as_str()));
        let items = items.chain(self.nan_test().map(|test| (test, "has_nan")));
        self.link.select(table, &items.collect::<Vec<_>>(), conditions, self.limit)
    }

    fn readings(&self) -> impl Iterator<Item = (&SourceColumn, Reading)> {
        let columns = self.columns.iter().zip(self.read.typed_columns());
        columns.map(|(column, (_, declared))| {
            (column, self.link.dialect.reading(column, Some(declared), self.expects_nan))
        })
    }

    /// One more column, which tells that a `NaN` was lost on the quick way.
    fn nan_test(&self) -> Option<String> {
        let decimals = self.readings().filter(|(_, reading)| reading.holds == Holds::ValuesOrNan);
        let tests: Vec<_> =
            decimals.map(|(column, _)| format!("{} = 'NaN'", self.link.dialect.name(&column.name))).collect();
        (!self.expects_nan && !tests.is_empty()).then(|| format!("({})", tests.join(" OR ")))
    }

    /// What the source is sent.
    pub fn shown(&self) -> String {
        self.all_lines(&|table| self.link.dialect.table(table)).join("\n")
    }

    fn rows(&self, lines: &[String], value: impl Fn(usize, String) -> String) -> String {
        let is_hexadecimal =
            |declared: &DataType| self.link.dialect == Dialect::Sqlite && declared.kind() == Kind::Blob;
        let values = self.read.typed_columns().enumerate().map(|(index, (_, declared))| {
            value(index, if is_hexadecimal(declared) { format!("unhex(c{index})") } else { format!("c{index}") })
        });
        let values: Vec<String> = if self.columns.is_empty() { vec!["true".to_owned()] } else { values.collect() };
        let query = self.link.query(&lines.join(" "));
        let (values, width) = (select(&values), self.columns.len());
        if self.nan_test().is_none() {
            return format!("{values} FROM {}", numbered(&query, width));
        }
        let rows = numbered(&query, width + 1);
        format!("{values} FROM {rows} WHERE CASE WHEN c{width} THEN error('a decimal is NaN') ELSE true END")
    }

    /// Gives the type in which each column arrives, and reads no row.
    pub fn describe(&self) -> String {
        format!(
            "SELECT column_type FROM (DESCRIBE {})",
            self.rows(&self.lines(&self.link.table(self.table), &["1 = 0".to_owned()]), |_, value| value)
        )
    }

    /// The rows travel as Arrow, and what that would change goes as text.
    pub fn fetch(&self, arriving: &[Heading]) -> String {
        self.rows(&self.all_lines(&|table| self.link.table(table)), |index, value| {
            let own = &arriving[index].data_type;
            let is_safe = match own.kind() {
                Kind::Integer { digits } => digits < 38,
                Kind::Boolean | Kind::Decimal { .. } | Kind::Float | Kind::Time | Kind::Blob => true,
                kind => kind.is_time(),
            };
            if is_safe { value } else { format!("CAST({value} AS VARCHAR)") }
        })
    }

    pub fn create(index: usize, arriving: &[Heading]) -> String {
        let columns = joined(arriving.iter().map(|it| format!("{} {}", Name(&it.name), it.data_type)), ", ");
        let columns = if columns.is_empty() { format!("{} BOOLEAN", Name(HIDDEN)) } else { columns };
        format!("CREATE OR REPLACE TEMP TABLE {} ({columns})", Name(&fetched_table(index).name))
    }
}
