//! Reads a file for a load: the used columns of each row as text, and how the file spells their values.

use std::borrow::Cow;

use starwright_core::compile::Notation;
use starwright_core::compile::read::TextFile;
use starwright_core::fix::Control;
use starwright_core::flow::Read;
use starwright_core::project::{Csv, Datastore, Filling};
use starwright_core::types::{DataType, Kind};

use super::dates::Dates;
use super::folder::DataFile;
use super::header::{Layout, locate};
use super::margins::each_row;
use super::numbers::{Numbers, as_shown, holds_doubtful_point, is_number, outer_signed};
use super::quoting::joins_rows;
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
    /// `None` where the file lacks it.
    position: Option<usize>,
    null_if: &'a [String],
    numbers: Numbers,
    dates: Dates,
    /// Whether a number that is no text has a fraction, which is then after a point.
    has_own_fraction: bool,
    /// In a column of text: whether there is a value like `1.200` that was text, and one that was a number.
    has_doubtful_point: [bool; 2],
}

/// What a field holds for a column of this kind. An empty one is NULL.
#[inline]
pub fn cell_text<'r>(
    (field, cell): (&'r str, Cell),
    kind: Kind,
    null_if: &[String],
    csv: &Csv,
) -> Option<Cow<'r, str>> {
    if null_if.iter().any(|word| word == field.trim()) {
        return None;
    }
    let is_text = matches!(kind, Kind::Text { .. });
    let text = if is_text { field } else { field.trim() };
    let value = match cell {
        Cell::JsonString if is_text => return Some(text.into()),
        Cell::JsonString if kind == Kind::Json => serde_json::Value::from(field).to_string().into(),
        Cell::Float if kind != Kind::Float => as_shown(text),
        _ => Cow::Borrowed(text),
    };
    match (cell, kind) {
        (Cell::Number | Cell::Float, Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float)
            if csv.decimal == Some(',') =>
        {
            Some(value.replace('.', ",").into())
        }
        _ => Some(value).filter(|value| !value.is_empty()),
    }
}

impl TextColumn<'_> {
    fn see(&mut self, text: &str, cell: Cell, line: u64, csv: &Csv) {
        if self.data_type.is_number() && csv.decimal.is_none() {
            match cell {
                Cell::Number | Cell::Float => self.has_own_fraction |= text.contains('.'),
                _ => self.numbers.see(text, line),
            }
        } else if self.is_date() && csv.date_format.is_none() && !Dates::is_plain_iso(text) {
            self.dates.see(text, line);
        } else if self.data_type.is_number() {
            self.numbers.has_outer_signs |= outer_signed(text).is_some();
        } else if self.data_type.is_text() && !self.is_spare && text.contains('.') {
            self.has_doubtful_point[usize::from(matches!(cell, Cell::Number | Cell::Float))] |=
                holds_doubtful_point(text);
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
        position: own.columns.get_index_of(name).and_then(|index| layout.positions[index]),
        null_if: read.datastore.columns.get(name).map_or(&[][..], |column| &column.null_if),
        has_doubtful_point: [false; 2],
        numbers: Numbers::default(),
        dates: Dates::default(),
        has_own_fraction: false,
    };
    let mut columns: Vec<TextColumn> = read.typed_columns().map(column).collect();
    let once = [(0, String::new())];
    let unpivoted = if own.unpivot.is_some() { &layout.others[..] } else { &once };
    let mut has_malformed_rows = false;
    let unclosed =
        "a quoted value isn't closed properly: a quote inside one must be doubled, unless csv.quoting says otherwise";
    if table.head.iter().any(|record| record.line == layout.header_line && record.has_stray_quote) {
        return Err(Error::Failed(format!("{}: {unclosed}", table.place(layout.header_line))));
    }
    each_row(&table, csv, layout.header_line, |record: &Record| {
        let (line, fail) = (record.line, |fault: &str| Error::Failed(format!("{}: {fault}", table.place(record.line))));
        // Such a record may have swallowed any number of rows, so it can't be set aside as one.
        if record.has_stray_quote {
            return Err(fail(unclosed));
        }
        if csv.quoting.is_none() && joins_rows(record, &layout.delimiter) {
            return Err(fail("quotes join lines here that could each be a row: set csv.quoting to none or doubled"));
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
                let position =
                    if column.filling == Filling::UnpivotedValue { Some(*position) } else { column.position };
                let (text, cell) = match column.filling {
                    Filling::Own | Filling::UnpivotedValue => position.map_or(("", Cell::Text), |at| record.get(at)),
                    Filling::FileName => (file.short_name.as_str(), Cell::Text),
                    Filling::UnpivotedName => (heading.as_str(), Cell::Text),
                };
                if cell == Cell::Uncomputed && !column.is_spare {
                    let fault = "this formula has no saved result: open the workbook in a spreadsheet, and save it";
                    return Err(fail(&format!("{}: {fault}", column.name)));
                }
                let value = cell_text((text, cell), column.data_type.kind(), column.null_if, csv);
                if value.is_some()
                    && column.data_type.is_number()
                    && position.is_some_and(|at| record.merged.contains(&at))
                {
                    let fault = "is merged down several rows, so it could be one amount or one for each: unmerge the cells, \
                        or declare the column VARCHAR if it is a label";
                    return Err(fail(&format!("{}: {text} {fault}", column.name)));
                }
                // Any other type refuses such a value itself.
                if cell == Cell::Error && value.is_some() && column.data_type.is_text() && !column.is_spare {
                    let row = record.fields.iter().collect::<Vec<_>>().join(", ");
                    malformed = Some(format!("{}: the cell holds the error {text}: {row}", column.name));
                }
                value.iter().for_each(|text| column.see(text, cell, line, csv));
                values.push(value);
            }
            has_malformed_rows |= malformed.is_some();
            take(Row { line, malformed: malformed.as_deref(), values: &values })?;
        }
        Ok(())
    })?;
    let is_open = |column: &TextColumn| column.numbers.open_point().is_some() || column.has_doubtful_point[0];
    let is_needed = csv.decimal.is_none() && columns.iter().any(is_open);
    let beside = if is_needed { Beside::of(&table, &own, &layout)? } else { Beside::Nothing };
    let notations =
        columns.iter().map(|column| notation(&table, read, &layout, column, beside)).collect::<Result<_>>()?;
    Ok(TextFile { label: table.label, notations, has_malformed_rows })
}

/// What all of a file's columns, used or not, say of a `1.200` that its own column leaves open.
#[derive(Clone, Copy, PartialEq)]
enum Beside {
    Nothing,
    /// Declared columns of numbers have a decimal comma, and none has a point.
    Commas,
    /// Some column may have a decimal comma.
    Doubt,
}

impl Beside {
    fn of(table: &Table, own: &Datastore, layout: &Layout) -> Result<Self> {
        let mut fields: Vec<(Numbers, i64)> = Vec::new();
        each_row(table, &own.csv, layout.header_line, |record| {
            fields.resize_with(fields.len().max(record.fields.len()), Default::default);
            for (at, text) in
                record.filled().filter(|(at, _)| matches!(record.get(*at).1, Cell::Text | Cell::JsonString))
            {
                let (numbers, lead) = &mut fields[at];
                numbers.see(text, record.line);
                *lead += if is_number(text) { 1 } else { -1 };
            }
            Ok(())
        })?;
        let declared = own.columns.values().zip(&layout.positions).filter(|(column, _)| column.data_type.is_number());
        let declared: Vec<&Numbers> = declared.filter_map(|(_, at)| Some(&fields.get((*at)?)?.0)).collect();
        let has_comma = declared.iter().any(|it| it.by_comma > 0);
        Ok(if has_comma && declared.iter().all(|it| it.by_point == 0) {
            Self::Commas
        } else if has_comma || fields.iter().any(|(numbers, lead)| numbers.by_comma > 0 && *lead >= 0) {
            Self::Doubt
        } else {
            Self::Nothing
        })
    }
}

fn notation(table: &Table, read: &Read, layout: &Layout, column: &TextColumn, beside: Beside) -> Result<Notation> {
    let (csv, name, datastore) = (&read.datastore.csv, column.name, &read.reference);
    let ambiguity = |(value, line): &(String, u64), meanings: &str, control, setting: &str| {
        let place = table.place(*line);
        Error::mended_by(
            control,
            format!("{place}: {name}: \"{value}\" could {meanings}: on {datastore}, set {setting}"),
        )
    };
    let (mut notation, delimiter) = (Notation::default(), layout.delimiter.trim_end_matches(' '));
    if column.data_type.is_number() {
        let (is_integer, set) =
            (matches!(column.data_type.kind(), Kind::Integer { .. }), "csv.decimal to \".\" or \",\"");
        let is_plausible = beside != Beside::Nothing || delimiter == ";" || (is_integer && delimiter != ",");
        let seen = match beside == Beside::Commas && column.numbers.open_point().is_some() {
            true => Ok(Some(',')),
            false => column.numbers.decimal(is_plausible),
        };
        let seen = seen.map_err(|value| ambiguity(value, "be thousands or a fraction", Control::Decimal, set))?;
        if seen == Some(',') && column.has_own_fraction {
            let fault = "has numbers, and text with a decimal comma";
            return Err(Error::mended_by(
                Control::Decimal,
                format!("{}: {name} {fault}: on {datastore}, set {set}", table.file.name),
            ));
        }
        (notation.decimal, notation.has_outer_signs) = (csv.decimal.or(seen), column.numbers.has_outer_signs);
    } else if column.data_type.is_text() {
        let [of_text, of_number] = column.has_doubtful_point;
        notation.is_in_doubt = match csv.decimal {
            Some(mark) => mark == ',' && of_number,
            None => of_text && (beside != Beside::Nothing || delimiter == ";"),
        };
    } else if column.is_date() {
        let seen = column.dates.formats();
        let seen = seen.map_err(|value| {
            ambiguity(
                value,
                "have the day or the month first",
                Control::DateFormat,
                "csv.date_format, such as \"%d/%m/%Y\"",
            )
        })?;
        notation.dates = csv.date_format.iter().cloned().chain(seen.into_iter().map(str::to_owned)).collect();
    }
    Ok(notation)
}
