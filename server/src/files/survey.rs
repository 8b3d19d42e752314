//! The type and notation that suit all the values of a column.

use std::collections::BTreeSet;

use chrono::Timelike;
use starwright_core::project::Csv;
use starwright_core::types::DataType;

use super::dates::{Dates, time_of_day};
use super::numbers::{Numbers, Shape, as_shown, shape};
use super::table::Cell;

/// The mark that all columns of numbers agree on, where a load would need to be told.
pub fn decimal(surveys: &[Survey], delimiter: &str) -> Option<char> {
    let numbers = || {
        surveys.iter().filter(|survey| survey.under('.').or(survey.under(',')).is_some()).map(|survey| &survey.numbers)
    };
    match (numbers().any(|column| column.by_point > 0), numbers().any(|column| column.by_comma > 0)) {
        (false, true) => Some(','),
        (true, false) if numbers().any(|column| column.decimal(delimiter == ";") != Ok(None)) => Some('.'),
        _ => None,
    }
}

pub fn date_format(surveys: &[Survey]) -> Option<String> {
    let dates =
        surveys.iter().filter(|survey| survey.is_dates() && survey.under('.').is_none()).map(|survey| &survey.dates);
    let formats: BTreeSet<&str> =
        dates.clone().filter(|d| d.is_proved()).flat_map(|d| d.formats().unwrap_or_default()).collect();
    let only = formats.first().filter(|_| formats.len() == 1)?;
    dates.clone().all(|column| column.is_proved() || column.could_be(only)).then(|| (*only).to_owned())
}

/// What all the values of a column have in common.
#[derive(Default)]
pub struct Survey {
    pub count: u64,
    nested: u64,
    /// Whether a number that is no text has more places than anyone types.
    is_computed: bool,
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
    pub fn see(&mut self, (text, cell): (&str, Cell), line: u64) {
        let text = &*if cell == Cell::Float { as_shown(text) } else { text.trim().into() };
        if text.is_empty() || matches!(cell, Cell::Error | Cell::Uncomputed) {
            return;
        }
        let is_number = matches!(cell, Cell::Number | Cell::Float);
        self.nested += u64::from(cell == Cell::Nested);
        let before = self.count;
        self.count += 1;
        self.booleans += u64::from(["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)));
        self.times += u64::from(self.times == before && !text.contains(['+', '-', 'Z']) && time_of_day(text).is_some());
        for ((count, all), mark) in self.shapes.iter_mut().zip(['.', ',']).filter(|((count, _), _)| *count == before) {
            let Some(one) = shape(text, if is_number { '.' } else { mark }).filter(|shape| !shape.is_code) else {
                continue;
            };
            self.is_computed |= is_number && (one.places > 10 || one.has_exponent);
            *count += 1;
            (all.whole_digits, all.places) = (all.whole_digits.max(one.whole_digits), all.places.max(one.places));
            all.has_exponent |= one.has_exponent;
        }
        if !is_number && self.under('.').or(self.under(',')).is_some() {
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

    pub fn data_type(&self, csv: &Csv) -> DataType {
        let number = match (csv.decimal, self.under('.'), self.under(',')) {
            (Some(mark), ..) => self.under(mark),
            // With the mark in doubt, the type must hold either reading.
            (None, Some(a), Some(b)) => {
                Some(Shape { whole_digits: a.whole_digits.max(b.whole_digits), places: a.places.max(b.places), ..a })
            }
            (None, a, b) => a.or(b),
        };
        DataType::reported(&match number {
            Some(_) if self.is_computed => "DOUBLE".to_owned(),
            Some(shape) => number_type(shape),
            None if self.count == 0 => "VARCHAR".to_owned(),
            None if self.nested == self.count => "JSON".to_owned(),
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
