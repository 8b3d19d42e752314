//! Reads a file for a load: the used columns of each row as text, and how the file spells their values.

use std::borrow::Cow;

use starwright_core::compile::Notation;
use starwright_core::compile::read::TextFile;
use starwright_core::flow::Read;
use starwright_core::project::{Csv, Filling};
use starwright_core::types::{DataType, Kind};

use super::dates::Dates;
use super::folder::DataFile;
use super::header::{Layout, locate};
use super::numbers::{Numbers, as_shown};
use super::table::{Cell, Record, Table};
use crate::error::{Error, Result};

pub struct Row<'a> {
    pub line: u64,
    /// What is wrong with the line, if it is no row.
    malformed: Option<&'a str>,
    values: &'a [Option<Cow<'a, str>>],
}

impl Row<'_> {
    /// What is wrong with the line, and then each used column.
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        let columns = self.values.iter().map(|value| value.as_deref().filter(|_| self.malformed.is_none()));
        std::iter::once(self.malformed).chain(columns)
    }
}

struct TextColumn<'a> {
    name: &'a str,
    data_type: &'a DataType,
    filling: Filling,
    is_spare: bool,
    position: usize,
    numbers: Numbers,
    dates: Dates,
    /// Whether a number that is no text has a fraction, which is then after a point.
    has_own_fraction: bool,
}

impl TextColumn<'_> {
    /// An empty field is NULL.
    fn value<'r>(&self, (field, cell): (&'r str, Cell), csv: &Csv) -> Option<Cow<'r, str>> {
        let text = if self.data_type.is_text() { field } else { field.trim() };
        let value = match cell {
            Cell::JsonString if self.data_type.is_text() => return Some(text.into()),
            Cell::JsonString if self.data_type.kind() == Kind::Json => {
                serde_json::Value::from(field).to_string().into()
            }
            Cell::Float if self.data_type.kind() != Kind::Float => as_shown(text),
            _ => Cow::Borrowed(text),
        };
        match cell {
            Cell::Number | Cell::Float if csv.decimal == Some(',') && self.data_type.is_number() => {
                Some(value.replace('.', ",").into())
            }
            _ => Some(value).filter(|value| !value.is_empty()),
        }
    }

    fn see(&mut self, text: &str, cell: Cell, line: u64, csv: &Csv) {
        if self.data_type.is_number() && csv.decimal.is_none() {
            match cell {
                Cell::Number | Cell::Float => self.has_own_fraction |= text.contains('.'),
                _ => self.numbers.see(text, line),
            }
        } else if self.is_date() && csv.date_format.is_none() && !Dates::is_plain_iso(text) {
            self.dates.see(text, line);
        }
    }

    fn is_date(&self) -> bool {
        matches!(self.data_type.kind(), Kind::Date | Kind::Timestamp | Kind::TimestampWithZone)
    }
}

pub fn read_text(file: &DataFile, read: &Read, mut take: impl FnMut(Row) -> Result<()>) -> Result<TextFile> {
    let (csv, own) = (&read.datastore.csv, read.datastore.as_in_source());
    let (table, layout) = locate(file, &own)?;
    let column = |(name, data_type)| TextColumn {
        name,
        data_type,
        filling: read.datastore.filling(name),
        is_spare: read.spare.iter().any(|spare| spare == name),
        position: own.columns.get_index_of(name).map_or(0, |index| layout.positions[index]),
        numbers: Numbers::default(),
        dates: Dates::default(),
        has_own_fraction: false,
    };
    let mut columns: Vec<TextColumn> = read.typed_columns().map(column).collect();
    let once = [(0, String::new())];
    let unpivoted = if own.unpivot.is_some() { &layout.others[..] } else { &once };
    let mut has_malformed_rows = false;
    table.each(|record: &Record| {
        let (line, fail) = (record.line, |fault: &str| Error::Failed(format!("{}: {fault}", table.place(record.line))));
        // Such a record may have swallowed any number of rows, so it can't be set aside as one.
        if record.has_stray_quote && line >= layout.header_line {
            return Err(fail("a quoted value isn't closed properly: a quote inside one must be doubled"));
        }
        if line <= layout.header_line {
            return Ok(());
        }
        let mut values = Vec::with_capacity(columns.len());
        if let Some(misfit) = layout.misfit(record) {
            has_malformed_rows = true;
            values.resize(columns.len(), None);
            return take(Row { line, malformed: Some(&misfit), values: &values });
        }
        for (position, heading) in unpivoted {
            let mut malformed = None;
            values.clear();
            for column in &mut columns {
                let (text, cell) = match column.filling {
                    Filling::Own => record.get(column.position),
                    Filling::FileName => (file.short_name.as_str(), Cell::Text),
                    Filling::UnpivotedName => (heading.as_str(), Cell::Text),
                    Filling::UnpivotedValue => record.get(*position),
                };
                if cell == Cell::Uncomputed && !column.is_spare {
                    let fault = "this formula has no saved result: open the workbook in a spreadsheet, and save it";
                    return Err(fail(&format!("{}: {fault}", column.name)));
                }
                // Any other type refuses such a value itself.
                if cell == Cell::Error && column.data_type.is_text() && !column.is_spare {
                    let row = record.fields.iter().collect::<Vec<_>>().join(", ");
                    malformed = Some(format!("{}: the cell holds the error {text}: {row}", column.name));
                }
                let value = column.value((text, cell), csv);
                value.iter().for_each(|text| column.see(text, cell, line, csv));
                values.push(value);
            }
            has_malformed_rows |= malformed.is_some();
            take(Row { line, malformed: malformed.as_deref(), values: &values })?;
        }
        Ok(())
    })?;
    let notations = columns.iter().map(|column| notation(&table, read, &layout, column)).collect::<Result<_>>()?;
    Ok(TextFile { label: table.label, notations, has_malformed_rows })
}

fn notation(table: &Table, read: &Read, layout: &Layout, column: &TextColumn) -> Result<Notation> {
    let (csv, name, datastore) = (&read.datastore.csv, column.name, &read.reference);
    let ambiguity = |(value, line): &(String, u64), meanings: &str, setting: &str| {
        let place = table.place(*line);
        Error::Failed(format!("{place}: {name}: \"{value}\" could {meanings}: on {datastore}, set {setting}"))
    };
    let mut notation = Notation::default();
    if column.data_type.is_number() {
        let (is_integer, set) =
            (matches!(column.data_type.kind(), Kind::Integer { .. }), "csv.decimal to \".\" or \",\"");
        let delimiter = layout.delimiter.trim_end_matches(' ');
        let seen = column.numbers.decimal(delimiter == ";" || (is_integer && delimiter != ","));
        let seen = seen.map_err(|value| ambiguity(value, "be thousands or a fraction", set))?;
        if seen == Some(',') && column.has_own_fraction {
            let fault = "has numbers, and text with a decimal comma";
            return Err(Error::Failed(format!("{}: {name} {fault}: on {datastore}, set {set}", table.file.name)));
        }
        notation.decimal = csv.decimal.or(seen);
    } else if column.is_date() {
        let seen = column.dates.formats();
        let seen = seen.map_err(|value| {
            ambiguity(value, "have the day or the month first", "csv.date_format, such as \"%d/%m/%Y\"")
        })?;
        notation.dates = csv.date_format.iter().cloned().chain(seen.into_iter().map(str::to_owned)).collect();
    }
    Ok(notation)
}
