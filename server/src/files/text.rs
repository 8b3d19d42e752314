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
    record: &'a Record,
    columns: &'a [Column<'a>],
}

impl Row<'_> {
    /// One for each used column. An empty field is NULL.
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        self.columns.iter().map(|column| column.value(self.record))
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
    let (mut records, mut record, mut width) = (Records::open(file, csv, &layout.delimiter)?, Record::default(), None);
    while records.next(&mut record)? {
        if let Some(fault) = malformed(&record, &layout, &mut width) {
            return Err(Error::Failed(format!("{}:{}: {fault}", file.name, record.line)));
        }
        if record.line <= layout.header_line {
            continue;
        }
        for column in &mut columns {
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
        take(Row { line: record.line, record: &record, columns: &columns })?;
    }
    let notations = columns.iter().map(|column| notation(file, read, &layout, column)).collect::<Result<_>>()?;
    Ok(TextFile { name: file.name.clone(), notations })
}

/// Rows may have more or fewer empty fields at the end than the header, if all of them do, as `width` records. One
/// row with an extra field is more likely a delimiter inside a value.
fn malformed(record: &Record, layout: &Layout, width: &mut Option<usize>) -> Option<String> {
    let count = record.fields.len();
    if record.line < layout.header_line {
        return None;
    }
    if record.has_stray_quote {
        return Some("a quoted value isn't closed properly: a quote inside one must be doubled".to_owned());
    }
    if record.line == layout.header_line {
        return None;
    }
    let is_padded =
        count >= layout.named_width && record.fields.iter().skip(layout.width).all(|field| field.trim().is_empty());
    let expected = *width.get_or_insert(if is_padded { count } else { layout.width });
    (count != expected || !is_padded).then(|| {
        format!(
            "this row has {count} fields where {} are expected",
            if count == expected { layout.width } else { expected }
        )
    })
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
