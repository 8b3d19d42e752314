//! The columns of a Parquet file that DuckDB would round, read exactly as text.
//!
//! It takes a decimal of over 38 digits as floating point, and cuts the nanoseconds from a time of day, a timestamp with
//! a zone, and the `INT96` that Spark and Impala write.

use std::fs::File;

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType as Physical;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use starwright_core::types::{DataType, Kind, MAX_DIGITS};

use super::folder::DataFile;
use crate::error::{Context, Error, Result};

const BATCH_ROWS: usize = 8192;
const NANOS: i64 = 1_000_000_000;
/// No decimal is wider than this many bytes, or has more places.
const MAX_DECIMAL: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Fine {
    Decimal { scale: usize },
    Timestamp { has_zone: bool },
    Time,
}

impl Fine {
    fn of(column: &ColumnDescriptor) -> Option<Self> {
        match column.logical_type_ref() {
            _ if column.physical_type() == Type::INT96 => Some(Self::Timestamp { has_zone: false }),
            _ if column.converted_type() == ConvertedType::DECIMAL && column.type_precision() > MAX_DIGITS.into() => {
                Some(Self::Decimal { scale: usize::try_from(column.type_scale()).ok()? })
            }
            Some(LogicalType::Timestamp { is_adjusted_to_u_t_c: true, unit: TimeUnit::NANOS }) => {
                Some(Self::Timestamp { has_zone: true })
            }
            Some(LogicalType::Time { unit: TimeUnit::NANOS, .. }) => Some(Self::Time),
            _ => None,
        }
    }
}

enum Value<'a> {
    /// In two's complement, the highest byte first.
    Unscaled(&'a [u8]),
    /// Seconds, and nanoseconds after them.
    Moment(i64, u32),
}

pub struct Parquet<'a> {
    file: &'a DataFile,
    reader: SerializedFileReader<File>,
}

/// A column that DuckDB would round.
pub struct Rounded {
    leaf: usize,
    fine: Fine,
}

impl<'a> Parquet<'a> {
    pub fn open(file: &'a DataFile) -> Result<Self> {
        Ok(Self { file, reader: SerializedFileReader::new(file.open()?).at(&file.name)? })
    }

    /// Whether a column to which DuckDB gives this type needs a look.
    pub fn may_round(given: &DataType) -> bool {
        given.kinds().any(|kind| {
            matches!(kind, Kind::Float | Kind::Time | Kind::TimeWithZone | Kind::Timestamp | Kind::TimestampWithZone)
        })
    }

    /// Looks at the column in this position. One inside a list or struct can't be read apart, and is an error.
    pub fn rounded(&self, position: usize) -> Result<Option<Rounded>> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        for leaf in (0..schema.num_columns()).filter(|leaf| schema.get_column_root_idx(*leaf) == position) {
            let column = schema.column(leaf);
            let Some(fine) = Fine::of(&column) else { continue };
            let (rounded, mut is_rounded) = (Rounded { leaf, fine }, matches!(fine, Fine::Decimal { .. }));
            if !is_rounded {
                for group in 0..self.groups() {
                    self.each(&rounded, group, &mut |value| {
                        is_rounded |= matches!(value, Some(Value::Moment(_, nanos)) if nanos % 1000 != 0)
                    })?;
                }
            }
            if is_rounded && (column.path().parts().len() > 1 || column.max_rep_level() > 0) {
                let cause = "inside a list or struct, nanoseconds and decimals of over 38 digits can't be read exactly";
                return Err(Error::Failed(format!("{}: {}: {cause}", self.file.name, column.path().string())));
            }
            if is_rounded {
                return Ok(Some(rounded));
            }
        }
        Ok(None)
    }

    pub fn groups(&self) -> usize {
        self.reader.num_row_groups()
    }

    /// Those of one row group.
    pub fn texts(&self, column: &Rounded, group: usize) -> Result<Vec<Option<String>>> {
        let mut texts = Vec::new();
        self.each(column, group, &mut |value| texts.push(value.map(|value| text(&value, column.fine))))?;
        Ok(texts)
    }

    /// The type that holds all of the column's values.
    pub fn data_type(&self, column: &Rounded) -> Result<DataType> {
        let Fine::Decimal { scale } = column.fine else {
            return Ok(DataType::reported(if column.fine == (Fine::Timestamp { has_zone: false }) {
                "TIMESTAMP_NS"
            } else {
                "VARCHAR"
            }));
        };
        let (mut whole, mut places) = (0, 0);
        for group in 0..self.groups() {
            for text in self.texts(column, group)?.into_iter().flatten() {
                let (before, after) = text.split_once('.').unwrap_or((&text, ""));
                (whole, places) = (whole.max(before.trim_start_matches('-').len()), places.max(after.len()));
            }
        }
        // The file's own scale, as far as that leaves room.
        let room = usize::from(MAX_DIGITS).saturating_sub(whole);
        let scale = places.max(scale.min(9).min(room));
        Ok(if whole + scale <= MAX_DIGITS.into() {
            DataType::decimal(MAX_DIGITS, scale as u8)
        } else {
            DataType::text()
        })
    }

    fn each(&self, column: &Rounded, group: usize, take: &mut dyn FnMut(Option<Value>)) -> Result<()> {
        let defined = self.reader.metadata().file_metadata().schema_descr().column(column.leaf).max_def_level();
        let reader = self.reader.get_row_group(group).and_then(|group| group.get_column_reader(column.leaf));
        let outcome = match reader.at(&self.file.name)? {
            ColumnReader::Int64ColumnReader(reader) => values(reader, defined, |value| {
                take(value.map(|nanos| Value::Moment(nanos.div_euclid(NANOS), nanos.rem_euclid(NANOS) as u32)))
            }),
            ColumnReader::Int96ColumnReader(reader) => values(reader, defined, |value| {
                let of_day = |data: &[u32]| u64::from(data[1]) << 32 | u64::from(data[0]);
                take(value.map(|it| Value::Moment(it.to_seconds(), (of_day(it.data()) % NANOS as u64) as u32)))
            }),
            ColumnReader::ByteArrayColumnReader(reader) => {
                values(reader, defined, |value| take(value.map(|it| Value::Unscaled(it.data()))))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                values(reader, defined, |value| take(value.map(|it| Value::Unscaled(it.data()))))
            }
            _ => return Err(Error::Failed(format!("{}: a column is not stored as its type says", self.file.name))),
        };
        outcome.at(&self.file.name)
    }
}

/// A value is there if its level is `defined`.
fn values<T: Physical>(
    mut reader: ColumnReaderImpl<T>,
    defined: i16,
    mut take: impl FnMut(Option<&T::T>),
) -> parquet::errors::Result<()> {
    loop {
        let (mut levels, mut repeats, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (_, _, count) = reader.read_records(BATCH_ROWS, Some(&mut levels), Some(&mut repeats), &mut values)?;
        if count == 0 {
            return Ok(());
        }
        let mut values = values.iter();
        (0..count).for_each(|at| {
            take(if levels.get(at).is_none_or(|level| *level == defined) { values.next() } else { None })
        });
    }
}

fn text(value: &Value, fine: Fine) -> String {
    match (value, fine) {
        (Value::Unscaled(bytes), Fine::Decimal { scale }) if bytes.len().max(scale) <= MAX_DECIMAL => {
            decimal(bytes, scale)
        }
        (Value::Unscaled(bytes), _) => format!("a number of {} bytes", bytes.len()),
        (Value::Moment(seconds, nanos), _) => {
            let format = match fine {
                Fine::Time => "%H:%M:%S%.f",
                Fine::Timestamp { has_zone: true } => "%Y-%m-%d %H:%M:%S%.f+00",
                _ => "%Y-%m-%d %H:%M:%S%.f",
            };
            DateTime::from_timestamp(*seconds, *nanos)
                .map_or(format!("second {seconds}"), |it| it.format(format).to_string())
        }
    }
}

/// Without zeros at the end of its fraction.
fn decimal(bytes: &[u8], scale: usize) -> String {
    let is_negative = bytes.first().is_some_and(|byte| *byte >= 0x80);
    // The lowest first.
    let mut digits: Vec<u8> = Vec::new();
    let mut times_and_plus = |factor: u32, mut carry: u32| {
        for digit in &mut digits {
            carry += u32::from(*digit) * factor;
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
        while carry > 0 {
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
    };
    bytes.iter().for_each(|byte| times_and_plus(256, u32::from(if is_negative { !byte } else { *byte })));
    times_and_plus(1, is_negative.into());
    digits.resize(digits.len().max(scale + 1), 0);
    let all: String = digits.iter().rev().map(|digit| char::from(b'0' + digit)).collect();
    let (whole, fraction) = all.split_at(all.len() - scale);
    let (sign, fraction) = (if is_negative { "-" } else { "" }, fraction.trim_end_matches('0'));
    format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." })
}
