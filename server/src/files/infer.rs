//! Works out a datastore from the whole of a text file.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Timelike;
use starwright_core::check::MAX_COLUMNS;
use starwright_core::project::{Column, Csv, Datastore};
use starwright_core::sql::DataType;

use super::dates::{Dates, time_of_day};
use super::folder::DataFile;
use super::header::{DELIMITERS, HEAD_ROWS, column_names};
use super::numbers::{Numbers, Shape, shape};
use super::records::{Record, Records};
use crate::error::{Error, Result};

/// `known` has the settings that the user has made, which are kept.
pub fn infer(file: &DataFile, known: &Csv) -> Result<Datastore> {
    let (delimiter, head) = delimiter(file, known)?;
    let first = first_row(&head).ok_or_else(|| Error::Failed(format!("{}: the file is empty", file.name)))?;
    if first.fields.len() > MAX_COLUMNS {
        return Err(Error::Failed(format!(
            "{}:{}: a file can't have over {MAX_COLUMNS} columns",
            file.name, first.line
        )));
    }
    let has_header = known.header.unwrap_or_else(|| !looks_like_data(first));
    let mut surveys: Vec<Survey> = first.fields.iter().map(|_| Survey::default()).collect();
    let (mut records, mut record) = (Records::open(file, known, &delimiter)?, Record::default());
    while records.next(&mut record)? {
        let fits = !record.has_stray_quote && record.fields.iter().skip(surveys.len()).all(str::is_empty);
        if fits && record.line >= first.line + u64::from(has_header) {
            surveys.iter_mut().zip(&record.fields).for_each(|(survey, field)| survey.see(field.trim(), record.line));
        }
    }
    while has_header
        && surveys.last().is_some_and(|last| last.count == 0)
        && first.fields[surveys.len() - 1].trim().is_empty()
    {
        surveys.pop();
    }
    let csv = Csv {
        decimal: known.decimal.or_else(|| decimal(&surveys, &delimiter)),
        date_format: known.date_format.clone().or_else(|| date_format(&surveys)),
        header: (!has_header).then_some(false),
        skip: if has_header || first.line == head[0].line { known.skip } else { first.line - 1 },
        delimiter: Some(delimiter).filter(|delimiter| delimiter != ","),
        encoding: known.encoding.clone(),
    };
    let names =
        if has_header { column_names(first) } else { (1..=surveys.len()).map(|n| format!("column_{n}")).collect() };
    let types = surveys.iter().map(|survey| Column::new(survey.data_type(&csv)));
    Ok(Datastore { columns: names.into_iter().zip(types).collect(), csv, ..Datastore::default() })
}

/// The most common number of fields, and how many rows have it.
fn usual_width(head: &[Record]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    head.iter().for_each(|record| *counts.entry(record.fields.len()).or_insert(0) += 1);
    // Title lines may outnumber the rows of a short file.
    let is_table =
        |(width, rows): (usize, usize)| width > 1 && rows > 1 && head.last().is_some_and(|last| last.fields.len() > 1);
    counts.into_iter().max_by_key(|(width, rows)| (is_table((*width, *rows)), *rows, *width)).unwrap_or_default()
}

/// The one that cuts the most rows into the same number of fields.
fn delimiter(file: &DataFile, known: &Csv) -> Result<(String, Vec<Record>)> {
    let mut best: Option<(_, &str, Vec<Record>)> = None;
    for delimiter in known.delimiter.as_deref().map_or(DELIMITERS.to_vec(), |known| vec![known]) {
        let head = Records::open(file, known, delimiter)?.head(HEAD_ROWS)?;
        let (width, rows) = usual_width(&head);
        let has_header = first_row(&head).is_some_and(|first| first.line == head[0].line || !looks_like_data(first));
        let score = (
            width > 1 && has_header,
            head.iter().all(|record| !record.has_stray_quote),
            rows * 100 / head.len().max(1),
            width,
        );
        if best.as_ref().is_none_or(|(best, ..)| score > *best) {
            best = Some((score, delimiter, head));
        }
    }
    Ok(best.map(|(_, delimiter, head)| (delimiter.to_owned(), head)).unwrap_or_default())
}

/// The first row that isn't a title. A title has fewer fields than the table, or is padded with empty ones.
fn first_row(head: &[Record]) -> Option<&Record> {
    let filled = |record: &Record| record.fields.iter().filter(|field| !field.trim().is_empty()).count();
    let reach = |record: &Record| {
        record.fields.iter().enumerate().filter(|(_, f)| !f.trim().is_empty()).last().map_or(0, |(i, _)| i + 1)
    };
    let (width, _) = usual_width(head);
    let widest = head.iter().filter(|record| record.fields.len() == width).map(reach).max()?;
    let is_table = |record: &&Record| {
        let is_full = reach(record) >= widest && filled(record) * 2 >= widest;
        is_full || (record.fields.len() == width && width > 3 && filled(record) > 2 && filled(record) * 2 > widest)
    };
    // A header that is only one name short is no title: its rows are at fault, and a load will say so.
    let is_short = |record: &&Record| {
        record.fields.len() > 2 && filled(record) == record.fields.len() && filled(record) + 1 == widest
    };
    head.iter().find(|record| is_table(record) || is_short(record)).or(head.first())
}

/// A header may have years or dates, as a budget's does, but not in its first field.
fn looks_like_data(record: &Record) -> bool {
    let is_number = |field: &str| shape(field, '.').or(shape(field, ',')).is_some();
    let is_year = |field: &str| field.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year));
    let mut fields = record.fields.iter().map(str::trim);
    fields.next().is_some_and(|first| is_number(first) || Dates::default().see(first, 0).is_some())
        || fields.any(|field| is_number(field) && !is_year(field))
}

/// The mark that all columns of numbers agree on, where a load would need to be told.
fn decimal(surveys: &[Survey], delimiter: &str) -> Option<char> {
    let numbers = || {
        surveys.iter().filter(|survey| survey.under('.').or(survey.under(',')).is_some()).map(|survey| &survey.numbers)
    };
    match (numbers().any(|column| column.by_point > 0), numbers().any(|column| column.by_comma > 0)) {
        (false, true) => Some(','),
        (true, false) if numbers().any(|column| column.decimal(delimiter == ";") != Ok(None)) => Some('.'),
        _ => None,
    }
}

fn date_format(surveys: &[Survey]) -> Option<String> {
    let dates =
        surveys.iter().filter(|survey| survey.is_dates() && survey.under('.').is_none()).map(|survey| &survey.dates);
    let formats: BTreeSet<&str> =
        dates.clone().filter(|d| d.is_proved()).flat_map(|d| d.formats().unwrap_or_default()).collect();
    let only = formats.first().filter(|_| formats.len() == 1)?;
    dates.clone().all(|column| column.is_proved() || column.could_be(only)).then(|| (*only).to_owned())
}

/// What all the values of a column have in common.
#[derive(Default)]
struct Survey {
    count: u64,
    booleans: u64,
    times: u64,
    date_count: u64,
    has_time: bool,
    has_nanoseconds: bool,
    /// Under a point and under a comma: how many values are numbers, and a shape that holds them all.
    shapes: [(u64, Shape); 2],
    numbers: Numbers,
    dates: Dates,
}

impl Survey {
    /// Each kind is tried only for as long as every value has been of it.
    fn see(&mut self, text: &str, line: u64) {
        if text.is_empty() {
            return;
        }
        let before = self.count;
        self.count += 1;
        self.booleans += u64::from(["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)));
        self.times += u64::from(self.times == before && !text.contains(['+', '-', 'Z']) && time_of_day(text).is_some());
        for ((count, all), mark) in self.shapes.iter_mut().zip(['.', ',']).filter(|((count, _), _)| *count == before) {
            let Some(one) = shape(text, mark).filter(|shape| !shape.is_code) else { continue };
            *count += 1;
            (all.whole_digits, all.places) = (all.whole_digits.max(one.whole_digits), all.places.max(one.places));
            all.has_exponent |= one.has_exponent;
        }
        if self.under('.').or(self.under(',')).is_some() {
            self.numbers.see(text, line);
        }
        match (self.date_count == before).then(|| self.dates.see(text, line)).flatten() {
            Some("") => self.date_count += 1,
            Some(time) => {
                let Some(time) = time_of_day(time) else { return };
                (self.date_count, self.has_time) = (self.count, true);
                self.has_nanoseconds |= time.nanosecond() % 1000 != 0;
            }
            None => {}
        }
    }

    fn under(&self, mark: char) -> Option<Shape> {
        let (count, shape) = self.shapes[usize::from(mark == ',')];
        (count == self.count && count > 0).then_some(shape)
    }

    fn is_dates(&self) -> bool {
        self.count > 0 && self.date_count == self.count
    }

    fn data_type(&self, csv: &Csv) -> DataType {
        let number = match (csv.decimal, self.under('.'), self.under(',')) {
            (Some(mark), ..) => self.under(mark),
            // With the mark in doubt, the type must hold either reading.
            (None, Some(a), Some(b)) => {
                Some(Shape { whole_digits: a.whole_digits.max(b.whole_digits), places: a.places.max(b.places), ..a })
            }
            (None, a, b) => a.or(b),
        };
        DataType::reported(&match number {
            Some(shape) => number_type(shape),
            None if self.count == 0 => "VARCHAR".to_owned(),
            None if self.booleans == self.count => "BOOLEAN".to_owned(),
            None if self.times == self.count => "TIME".to_owned(),
            None if !self.is_dates() || self.under('.').is_some() => "VARCHAR".to_owned(),
            None if self.has_nanoseconds => "TIMESTAMP_NS".to_owned(),
            None => if self.has_time { "TIMESTAMP" } else { "DATE" }.to_owned(),
        })
    }
}

/// With room to grow. Money is never floating point, and neither is a number too long for it.
fn number_type(Shape { whole_digits, places, has_exponent, .. }: Shape) -> String {
    let scale = places.max(2);
    match (whole_digits, places) {
        // `12E3` is more often a code than a number.
        (_, 0) if has_exponent => "VARCHAR".to_owned(),
        _ if has_exponent => "DOUBLE".to_owned(),
        (..=8, 0) => "INTEGER".to_owned(),
        (..=18, 0) => "BIGINT".to_owned(),
        (_, 0) => "VARCHAR".to_owned(),
        _ if whole_digits + scale <= 16 && places <= 10 => format!("DECIMAL(18,{scale})"),
        _ if whole_digits + scale <= 38 => format!("DECIMAL(38,{scale})"),
        _ => "VARCHAR".to_owned(),
    }
}
