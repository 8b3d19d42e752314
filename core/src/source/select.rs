//! The query that reads a source's table, and the temporary table that its rows are brought into.

use super::condition::Writer;
use super::pushdown::Test;
use super::types::Reading;
use super::watermark::Changed;
use super::{Dialect, Link, Pushdown, SourceColumn, SourceTable};
use crate::api::Heading;
use crate::compile::convert::{Manner, convert};
use crate::compile::expression::term::Term;
use crate::compile::read::{MALFORMED, text_table};
use crate::flow::Read;
use crate::project::{Column, Table};
use crate::sql::{HIDDEN, Name, Text, joined, select};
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
    /// Without this, values come the quick way, and one that can't, such as a `NaN`, fails the query as bad data.
    pub expects_unfit: bool,
}

impl Link {
    /// Without the clause of [`Link::limit`].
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
        let top = limit.filter(|_| self.dialect == Dialect::SqlServer).map(|rows| format!("TOP {rows} "));
        let top = top.unwrap_or_default();
        let words = std::iter::once("WHERE").chain(std::iter::repeat("AND"));
        let conditions = words.zip(conditions).map(|(word, condition)| format!("{word} {condition}"));
        [format!("SELECT {top}{items}"), format!("FROM {table}")].into_iter().chain(conditions).collect()
    }

    /// The types that each column may be declared as, the best first.
    pub fn types(&self, column: &SourceColumn) -> Vec<DataType> {
        self.dialect.reading(column, None).types
    }

    /// Gives, for each of these columns, the first of its [`Link::types`] that holds its first values.
    pub fn survey(&self, table: &SourceTable, columns: &[&SourceColumn]) -> String {
        let readings: Vec<_> = columns.iter().map(|column| self.dialect.reading(column, None)).collect();
        let choice = |(index, column): (usize, &&SourceColumn)| {
            let value = Term::call("nullif", [&Term::column(&format!("c{index}")), &Term::text("")]);
            let fits = |own: &DataType| {
                let converted = match own.kind() {
                    // As SQLite's `quote` writes one.
                    Kind::Blob => value.only_if(&Term::call("starts_with", [&value, &Term::text("X'")])),
                    _ => convert(&value, &DataType::text(), own, Manner::Exact).0,
                };
                let seen = if column.type_name.is_empty() { format!("count({value}) > 0 AND ") } else { String::new() };
                format!("WHEN {seen}count({value}) = count({converted}) THEN '{own}'")
            };
            format!("CASE {} ELSE 'VARCHAR' END", joined(readings[index].types.iter().map(fits), " "))
        };
        let items: Vec<_> =
            readings.iter().zip(columns).map(|(it, column)| (it.sql.clone(), column.name.as_str())).collect();
        let mut lines = self.select(&self.table(table), &items, &[], Some(SURVEYED_ROWS));
        lines.extend(self.limit(Some(SURVEYED_ROWS)));
        let rows = format!("SELECT {} FROM ({})", self.text("COLUMNS(*)"), self.query(&lines.join(" ")));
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
        let part = |one: String| self.lines(&table, &[&self.conditions[..], &[one]].concat());
        let mut lines = match &self.changed {
            Some(changed) => {
                changed.alternatives(name).into_iter().map(part).collect::<Vec<_>>().join(&"UNION ALL".to_owned())
            }
            None => self.lines(&table, &self.conditions),
        };
        lines.extend(self.link.limit(self.limit));
        lines
    }

    fn lines(&self, table: &str, conditions: &[String]) -> Vec<String> {
        let unfit = self.unfit_items();
        let items = self.readings().map(|(column, reading)| (reading.sql, column.name.as_str()));
        let items = items.chain(unfit.iter().map(|(sql, name)| (sql.clone(), name.as_str())));
        self.link.select(table, &items.collect::<Vec<_>>(), conditions, self.limit)
    }

    fn readings(&self) -> impl Iterator<Item = (&SourceColumn, Reading)> {
        let columns = self.columns.iter().zip(self.read.typed_columns());
        columns.map(|(column, (_, declared))| (column, self.link.dialect.reading(column, Some(declared))))
    }

    /// What is selected after the columns: whether the row has an unfit value, or else the text of each that is.
    fn unfit_items(&self) -> Vec<(String, String)> {
        let tests = self.readings().filter_map(|(column, it)| Some((self.link.dialect.name(&column.name), it.unfit?)));
        if self.expects_unfit {
            let text = |(at, (name, test))| (format!("CASE WHEN {test} THEN {name}::text END"), format!("unfit_{at}"));
            return tests.enumerate().map(text).collect();
        }
        let any = joined(tests.map(|(_, test)| test), " OR ");
        Vec::from_iter((!any.is_empty()).then(|| (format!("({any})"), "is_unfit".to_owned())))
    }

    /// What the source is sent.
    pub fn shown(&self) -> String {
        self.all_lines(&|table| self.link.own_table(table)).join("\n")
    }

    /// The columns that hold text as SQLite gives it: in bytes, which need not be UTF-8.
    fn encoded(&self) -> Vec<usize> {
        let types = self.read.typed_columns().map(|(_, declared)| declared.kind()).enumerate();
        types.filter(|(_, kind)| self.link.dialect == Dialect::Sqlite && *kind != Kind::Blob).map(|it| it.0).collect()
    }

    /// Why a row is no row, or NULL.
    fn malformed(&self) -> Option<String> {
        let case = |index: usize| {
            let (column, shown) = (format!("{}: \"", self.read.columns[index]), format!("CAST(c{index} AS VARCHAR)"));
            let reason = format!("{} || left({shown}, 80) || '\" is not UTF-8 text'", Text(&column));
            format!("WHEN c{index} IS NOT NULL AND try(decode(c{index})) IS NULL THEN {reason}")
        };
        let is_used = |index: &usize| !self.read.spare.contains(&self.read.columns[*index]);
        let cases = joined(self.encoded().into_iter().filter(is_used).map(case), " ");
        (self.expects_unfit && !cases.is_empty()).then(|| format!("CASE {cases} END"))
    }

    /// Of the columns that arrive.
    pub fn names(&self) -> Vec<String> {
        self.read.columns.iter().cloned().chain(self.malformed().map(|_| MALFORMED.to_owned())).collect()
    }

    fn rows(&self, lines: &[String], value: impl Fn(usize, String) -> String) -> String {
        let (width, encoded) = (self.columns.len(), self.encoded());
        let mut texts = width..;
        let arriving = |(index, (_, reading)): (usize, (_, Reading))| {
            let own = format!("c{index}");
            match (reading.unpack, self.expects_unfit) {
                (Some(unpack), _) => unpack(&own, &reading.types[0]),
                (_, false) if encoded.contains(&index) => format!("decode({own})"),
                (_, true) if encoded.contains(&index) => self.link.text(&own),
                (_, true) if reading.unfit.is_some() => {
                    format!("coalesce(c{}, {})", texts.next().unwrap_or_default(), self.link.text(&own))
                }
                _ => own,
            }
        };
        let values = self.readings().enumerate().map(arriving).chain(self.malformed());
        let values = values.enumerate().map(|(index, own)| value(index, own));
        let values: Vec<String> = if self.columns.is_empty() { vec!["true".to_owned()] } else { values.collect() };
        let more = self.unfit_items().len();
        let rows = format!("{} FROM {}", select(&values), numbered(&self.link.query(&lines.join(" ")), width + more));
        match more > 0 && !self.expects_unfit {
            true => {
                format!("{rows} WHERE CASE WHEN c{width} THEN error('a value is unfit for its type') ELSE true END")
            }
            false => rows,
        }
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
