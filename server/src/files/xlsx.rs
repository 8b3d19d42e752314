//! Rows as an Excel workbook. Text is always a text cell, so none is ever taken for a formula.

use std::io::{Seek, Write};

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use starwright_core::api::Heading;
use starwright_core::types::Kind;

use crate::error::{Context, Error, Result};

const MAX_ROWS: u64 = 1_048_575;
const MAX_DIGITS: usize = 15;
const DAY_MS: f64 = 86_400_000.0;

pub struct Xlsx<'a> {
    book: Workbook,
    columns: &'a [Heading],
    /// For each column, without and with fractions of a second.
    formats: Vec<[Format; 2]>,
    rows: u32,
}

impl<'a> Xlsx<'a> {
    /// Refuses at once more rows than a sheet holds.
    pub fn new(name: &str, columns: &'a [Heading], rows: u64) -> Result<Self> {
        if rows > MAX_ROWS {
            let limit = format!("a sheet holds {MAX_ROWS} rows, and there are {rows}: use CSV or Parquet");
            return Err(Error::TooLarge(limit));
        }
        let mut book = Workbook::new();
        let (sheet, bold) = (book.add_worksheet_with_constant_memory().at("the workbook")?, Format::new().set_bold());
        let name: String = name.chars().filter(|c| c.is_alphanumeric() || " _-".contains(*c)).take(31).collect();
        // A name that Excel refuses, such as an empty one, leaves the usual.
        let _ = sheet.set_name(name);
        sheet.set_freeze_panes(1, 0).at("the workbook")?;
        for (index, column) in (0..=u16::MAX).zip(columns) {
            let is_wide = column.data_type.is_text() || column.data_type.kind() == Kind::Timestamp;
            let width = (column.name.chars().count() + 2).clamp(if is_wide { 23 } else { 13 }, 50);
            sheet.set_column_width(index, width as f64).at(&column.name)?;
            sheet.write_string_with_format(0, index, &column.name, &bold).at(&column.name)?;
        }
        let formats = |column: &Heading| {
            let codes = match column.data_type.kind() {
                Kind::Date => ["yyyy-mm-dd"; 2].map(String::from),
                Kind::Time => ["hh:mm:ss", "hh:mm:ss.000"].map(String::from),
                Kind::Timestamp => ["yyyy-mm-dd hh:mm:ss", "yyyy-mm-dd hh:mm:ss.000"].map(String::from),
                Kind::Decimal { scale: scale @ 1..=15, .. } => {
                    [(); 2].map(|()| format!("0.{}", "0".repeat(scale.into())))
                }
                Kind::Integer { .. } => ["0"; 2].map(String::from),
                _ => ["General"; 2].map(String::from),
            };
            codes.map(|code| Format::new().set_num_format(code))
        };
        Ok(Self { book, columns, formats: columns.iter().map(formats).collect(), rows: 0 })
    }

    /// Takes values as DuckDB casts them to text. One that a cell can't hold exactly is written as that text.
    pub fn push(&mut self, row: &[Option<String>]) -> Result<()> {
        self.rows += 1;
        let (sheet, line) = (self.book.worksheet_from_index(0).at("the workbook")?, self.rows);
        for (index, ((column, formats), text)) in (0..=u16::MAX).zip(self.columns.iter().zip(&self.formats).zip(row)) {
            let Some(text) = text else { continue };
            let kind = column.data_type.kind();
            let written = match number(text, kind) {
                Some(n) => sheet.write_number_with_format(line, index, n, &formats[usize::from(text.contains('.'))]),
                None if kind == Kind::Boolean && text.parse::<bool>().is_ok() => {
                    sheet.write_boolean(line, index, text == "true")
                }
                None => sheet.write_string(line, index, text),
            };
            written.map_err(|error| {
                Error::Failed(match error {
                    XlsxError::MaxStringLengthExceeded => {
                        format!("row {line}: {}: a cell holds 32,767 characters: use CSV or Parquet", column.name)
                    }
                    other => format!("row {line}: {}: {other}", column.name),
                })
            })?;
        }
        Ok(())
    }

    pub fn finish(mut self, to: impl Write + Seek + Send) -> Result<()> {
        self.book.save_to_writer(to).at("the workbook")
    }
}

/// What a cell holds for a number, date or time.
fn number(text: &str, kind: Kind) -> Option<f64> {
    let of_day = |time: NaiveTime| {
        let ms = f64::from(time.num_seconds_from_midnight()) * 1000.0 + f64::from(time.nanosecond() / 1_000_000);
        time.nanosecond().is_multiple_of(1_000_000).then_some(ms / DAY_MS)
    };
    // Spreadsheets disagree about the days before March 1900.
    let day = |date: NaiveDate| {
        let days = (date - NaiveDate::from_ymd_opt(1899, 12, 30)?).num_days();
        (61..=2_958_465).contains(&days).then_some(days as f64)
    };
    match kind {
        Kind::Integer { .. } | Kind::Decimal { .. } => {
            let digits = if text.contains('.') { text.trim_end_matches('0') } else { text }.replace(['-', '.'], "");
            text.parse().ok().filter(|n: &f64| n.is_finite() && digits.trim_start_matches('0').len() <= MAX_DIGITS)
        }
        Kind::Float => text.parse().ok().filter(|n: &f64| n.is_finite()),
        Kind::Date => day(text.parse().ok()?),
        Kind::Time => of_day(text.parse().ok()?),
        Kind::Timestamp => {
            let moment = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok()?;
            Some(day(moment.date())? + of_day(moment.time())?)
        }
        _ => None,
    }
}
