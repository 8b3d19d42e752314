//! A datastore's rows in its declared types, from whatever holds them.

use super::convert::{Conversion, Manner, converted};
use super::print::{Field, stand_in};
use super::quote::{self, Name, Text, aliased, indented, joined, select};
use super::{DataType, Notation, ORIGIN, preview};
use crate::api::Heading;
use crate::flow::Read;
use crate::project::Table;

const LINE_BITS: u32 = 40;

/// What a datastore was seen to be, just before a step. Each list of columns follows [`Read::columns`].
#[derive(Clone, Debug, PartialEq)]
pub enum Observed {
    /// Nothing was looked at: no rows, in the declared types.
    Declared,
    /// The table that [`preview::load`] made in the browser.
    Sample,
    Table(Table, Vec<Heading>),
    /// The engine has put the rows of these files in [`text_table`].
    Text(Vec<TextFile>),
    Parquet(Vec<ParquetFile>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextFile {
    /// As a message names it.
    pub name: String,
    pub notations: Vec<Notation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ParquetFile {
    pub name: String,
    pub path: String,
    /// What the file calls each column, and its type there.
    pub columns: Vec<Heading>,
}

impl Observed {
    /// Takes a table that doesn't exist yet as it will be once it has been loaded.
    #[must_use]
    pub fn or_as_declared(self, read: &Read) -> Self {
        let heading =
            |(name, declared): (&str, &DataType)| Heading { name: name.to_owned(), data_type: declared.stored() };
        match (&self, read.table()) {
            (Self::Declared, Some(table)) => Self::Table(table, read.typed_columns().map(heading).collect()),
            _ => self,
        }
    }

    /// What comes before the number in each file's origins, such as `data/orders.csv:`.
    pub(super) fn origin_labels(&self) -> Vec<String> {
        match self {
            Self::Text(files) => files.iter().map(|file| format!("{}:", file.name)).collect(),
            Self::Parquet(files) => files.iter().map(|file| format!("{} row ", file.name)).collect(),
            Self::Declared | Self::Sample | Self::Table(..) => Vec::new(),
        }
    }
}

/// A file's position in its read and a line of it, as one number.
pub fn origin(file: usize, line: u64) -> i64 {
    (((file as u64) << LINE_BITS) + line).cast_signed()
}

/// `data/orders.csv:7`, from an origin.
pub(super) fn origin_text(column: &str, labels: &[String]) -> String {
    match labels {
        [only] => format!("{} || {}", Text(only), Name(column)),
        _ => {
            let labels = joined(labels.iter().map(|label| Text(label)), ", ");
            format!("[{labels}][({0} >> {LINE_BITS}) + 1] || ({0} % {1})", Name(column), origin(1, 0))
        }
    }
}

/// The name of the temporary table for a read of text files.
pub fn text_table(read: usize) -> String {
    format!("text_{}", read + 1)
}

/// It has the origin, and then each column that is used, as text.
pub fn create_text_table(index: usize, read: &Read) -> String {
    let columns = read.columns.iter().map(|column| format!("{} VARCHAR", Name(column)));
    let columns = joined([format!("{} BIGINT", Name(ORIGIN))].into_iter().chain(columns), ", ");
    format!("CREATE OR REPLACE TEMP TABLE {} ({columns})", text_table(index))
}

/// DuckDB takes every path as a pattern.
pub(super) fn literal_pattern(path: &str) -> String {
    path.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.into() }).collect()
}

pub(super) fn read_parquet<'a>(paths: impl IntoIterator<Item = &'a str>) -> String {
    let paths = joined(paths.into_iter().map(|path| Text(&literal_pattern(path)).to_string()), ", ");
    format!("read_parquet([{paths}], hive_partitioning = false)")
}

pub(super) fn query(index: usize, read: &Read, observed: &Observed, fields: &[Field]) -> String {
    let origins = if observed.origin_labels().is_empty() { Vec::new() } else { vec![ORIGIN.to_owned()] };
    let convert = |input: &str, found: Vec<(&DataType, Manner)>| {
        let conversions = read.typed_columns().zip(found).map(|((column, to), (from, manner))| {
            let needs_value = read.datastore.columns.get(column).is_some_and(|column| column.required);
            Conversion { column, from, to, manner, needs_value }
        });
        converted(&conversions.collect::<Vec<_>>(), input, &origins)
    };
    let stored = |found: &[Heading], place: Option<String>, from: String| {
        let is_renamed = found.iter().map(|found| &found.name).ne(&read.columns);
        let items =
            found.iter().zip(&read.columns).map(|(found, column)| aliased(&Name(&found.name).to_string(), column));
        let items: Vec<_> = items.chain(place.as_ref().map(|place| aliased(place, ORIGIN))).collect();
        let renamed = format!("(\n{}\n)", indented(&format!("{}\nFROM {from}", select(&items))));
        let input = if is_renamed || place.is_some() { &renamed } else { &from };
        convert(input, found.iter().map(|found| (&found.data_type, Manner::Exact)).collect())
    };
    let (text, temporary) = (DataType::text(), format!("temp.{}", text_table(index)));
    let mut first = 0;
    // Files in a row that are alike share one query.
    let mut positions = |count: usize| {
        first += count;
        (origin(first - count, 0), origin(first, 0))
    };
    let parts: Vec<String> = match observed {
        Observed::Declared => return format!("{} WHERE false", stand_in(fields)),
        Observed::Sample => return format!("FROM {}", preview::sample_table(&read.reference)),
        Observed::Table(table, columns) => vec![stored(columns, None, quote::table(table))],
        Observed::Text(files) => {
            let part = |alike: &[TextFile]| {
                let (start, end) = positions(alike.len());
                let some = format!("(FROM {temporary} WHERE {0} >= {start} AND {0} < {end})", Name(ORIGIN));
                let found = alike[0].notations.iter().map(|notation| (&text, Manner::File(notation)));
                convert(if alike.len() == files.len() { &temporary } else { &some }, found.collect())
            };
            files.chunk_by(|a, b| a.notations == b.notations).map(part).collect()
        }
        Observed::Parquet(files) => {
            let part = |alike: &[ParquetFile]| {
                let first_row = positions(alike.len()).0 + 1;
                let place = format!("{first_row} + (CAST(file_index AS BIGINT) << {LINE_BITS}) + file_row_number");
                stored(&alike[0].columns, Some(place), read_parquet(alike.iter().map(|file| file.path.as_str())))
            };
            files.chunk_by(|a, b| a.columns == b.columns).map(part).collect()
        }
    };
    parts.join("\nUNION ALL\n")
}

/// Whether a row of this read can have a problem.
pub(super) fn can_fail(read: &Read, observed: &Observed) -> bool {
    let differs = |found: &[Heading]| read.typed_columns().zip(found).any(|((_, to), found)| *to != found.data_type);
    let is_required = read.columns.iter().any(|name| read.datastore.columns.get(name).is_some_and(|c| c.required));
    match observed {
        Observed::Declared | Observed::Sample => false,
        _ if is_required => true,
        Observed::Table(_, columns) => differs(columns),
        Observed::Text(_) => read.typed_columns().any(|(_, declared)| *declared != DataType::text()),
        Observed::Parquet(files) => files.iter().any(|file| differs(&file.columns)),
    }
}
