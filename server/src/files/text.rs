//! Reads a text file for a load: the used columns of each row, and how the file spells their values.

use starwright_core::flow::Read;
use starwright_core::sql::read::TextFile;
use starwright_core::sql::{DataType, Kind, Notation};

use super::dates::Dates;
use super::folder::DataFile;
use super::header::{Layout, layout};
use super::numbers::Numbers;
use super::records::{Record, Records};
use crate::error::{Error, Result};

pub struct Row<'a> {
    pub line: u64,
    malformed: Option<String>,
    record: &'a Record,
    columns: &'a [Column<'a>],
}

impl Row<'_> {
    /// What is wrong with the line if it is no row, and then each used column. An empty field is NULL.
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        let columns = self.columns.iter().map(|column| column.value(self.record).filter(|_| self.malformed.is_none()));
        std::iter::once(self.malformed.as_deref()).chain(columns)
    }
}

struct Column<'a> {
    name: &'a str,
    data_type: &'a DataType,
    position: usize,
    numbers: Numbers,
    dates: Dates,
}

impl Column<'_> {
    fn value<'r>(&self, record: &'r Record) -> Option<&'r str> {
        let field = record.fields.get(self.position)?;
        Some(if self.data_type.is_text() { field } else { field.trim() }).filter(|value| !value.is_empty())
    }

    fn is_date(&self) -> bool {
        matches!(self.data_type.kind(), Kind::Date | Kind::Timestamp | Kind::TimestampWithZone)
    }
}

pub fn read_text(file: &DataFile, read: &Read, mut take: impl FnMut(Row) -> Result<()>) -> Result<TextFile> {
    let (csv, layout) = (&read.datastore.csv, layout(file, &read.datastore)?);
    let column = |(name, data_type)| {
        let position = layout.positions[read.datastore.columns.get_index_of(name)?];
        Some(Column { name, data_type, position, numbers: Numbers::default(), dates: Dates::default() })
    };
    let mut columns: Vec<Column> = read.typed_columns().filter_map(column).collect();
    let (mut records, mut record) = (Records::open(file, csv, &layout.delimiter)?, Record::default());
    let mut has_malformed_rows = false;
    while records.next(&mut record)? {
        // Such a record may have swallowed any number of rows, so it can't be set aside as one.
        if record.has_stray_quote && record.line >= layout.header_line {
            let fault = "a quoted value isn't closed properly: a quote inside one must be doubled";
            return Err(Error::Failed(format!("{}:{}: {fault}", file.name, record.line)));
        }
        if record.line <= layout.header_line {
            continue;
        }
        let malformed = layout.misfit(&record);
        has_malformed_rows |= malformed.is_some();
        for column in columns.iter_mut().filter(|_| malformed.is_none()) {
            match column.value(&record) {
                Some(text) if column.data_type.is_number() && csv.decimal.is_none() => {
                    column.numbers.see(text, record.line)
                }
                Some(text) if column.is_date() && csv.date_format.is_none() && !Dates::is_plain_iso(text) => {
                    column.dates.see(text, record.line);
                }
                _ => {}
            }
        }
        take(Row { line: record.line, malformed, record: &record, columns: &columns })?;
    }
    let notations = columns.iter().map(|column| notation(file, read, &layout, column)).collect::<Result<_>>()?;
    Ok(TextFile { name: file.name.clone(), notations, has_malformed_rows })
}

fn notation(file: &DataFile, read: &Read, layout: &Layout, column: &Column) -> Result<Notation> {
    let csv = &read.datastore.csv;
    let doubt = |(value, line): &(String, u64), meanings: &str, setting: &str| {
        let (name, datastore) = (column.name, &read.reference);
        Error::Failed(format!(
            "{}:{line}: {name}: \"{value}\" could {meanings}: on {datastore}, set {setting}",
            file.name
        ))
    };
    let mut notation = Notation::default();
    if column.data_type.is_number() {
        let is_integer = matches!(column.data_type.kind(), Kind::Integer { .. });
        let seen = column.numbers.decimal(layout.delimiter == ";" || (is_integer && layout.delimiter != ","));
        let seen = seen.map_err(|value| doubt(value, "be thousands or a fraction", "csv.decimal to \".\" or \",\""))?;
        notation.decimal = csv.decimal.or(seen);
    } else if column.is_date() {
        let seen = column.dates.formats();
        let seen = seen.map_err(|value| {
            doubt(value, "have the day or the month first", "csv.date_format, such as \"%d/%m/%Y\"")
        })?;
        notation.dates = csv.date_format.iter().cloned().chain(seen.into_iter().map(str::to_owned)).collect();
    }
    Ok(notation)
}
