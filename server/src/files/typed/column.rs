//! A used column's values in one piece.

use std::sync::Arc;

use duckdb::arrow::array::{
    ArrayBuilder, ArrayRef, BooleanArray, Date32Array, Decimal64Array, Decimal128Array, Float64Array, Int64Array,
    NullBufferBuilder, StringBuilder, TimestampMicrosecondArray,
};
use duckdb::arrow::datatypes::DataType as Arrow;
use starwright_core::compile::typed::TypedColumn;
use starwright_core::flow::Read;
use starwright_core::types::DataType;

use super::plain::{Mark, Plain};

const NARROW_DIGITS: u8 = 18;
const USUAL_TEXT_BYTES: usize = 8;

pub struct Column<'a> {
    data_type: &'a DataType,
    plain: Option<Plain<'a>>,
    values: Vec<i64>,
    /// The same in full, for a decimal that needs more than 64 bits.
    wide_values: Option<Vec<i128>>,
    nulls: NullBufferBuilder,
    /// Every value, if none can be plain. Else the spellings, up to the last row that has one.
    texts: StringBuilder,
    has_odd_values: bool,
}

pub struct Values {
    pub values: ArrayRef,
    pub spellings: Option<ArrayRef>,
    pub has_odd_values: bool,
}

impl<'a> Column<'a> {
    pub(super) fn all(read: &'a Read, doubts_points: bool, rows: usize) -> Vec<Self> {
        let csv = &read.datastore.csv;
        let mark = match csv.decimal {
            Some(',') => Mark::Comma,
            None if doubts_points => Mark::Doubtful,
            _ => Mark::Point,
        };
        let column = |(_, data_type): (&str, &'a DataType)| {
            let plain = Plain::of(data_type, mark, csv.date_format.as_deref());
            let (values, texts) = if plain.is_some() { (rows, 0) } else { (0, rows) };
            let is_wide = matches!(plain, Some(Plain::Decimal { digits, .. }) if digits > NARROW_DIGITS);
            Self {
                data_type,
                plain,
                values: Vec::with_capacity(values),
                wide_values: is_wide.then(Vec::new),
                nulls: NullBufferBuilder::new(values),
                texts: StringBuilder::with_capacity(texts, texts * USUAL_TEXT_BYTES),
                has_odd_values: false,
            }
        };
        read.typed_columns().map(column).collect()
    }

    pub(super) fn described(&self) -> TypedColumn {
        let data_type = if self.plain.is_some() { self.data_type.clone() } else { DataType::text() };
        TypedColumn { data_type, has_spellings: false, has_odd_values: false }
    }

    pub fn push_null(&mut self) {
        if self.plain.is_none() {
            return self.texts.append_null();
        }
        self.store(0);
        self.nulls.append_null();
    }

    /// For a value that isn't plain.
    #[inline]
    pub fn push_text(&mut self, text: &str) {
        if self.plain.is_none() {
            return self.texts.append_value(text);
        }
        self.has_odd_values = true;
        self.keep_spelling(text);
        self.push_null();
    }

    #[inline]
    pub fn push_if_plain(&mut self, text: &str) -> bool {
        let Some(value) = self.plain.and_then(|plain| plain.read(text)) else { return false };
        if !value.is_canonical {
            self.keep_spelling(text);
        }
        self.store(value.stored);
        self.nulls.append_non_null();
        true
    }

    #[inline]
    fn store(&mut self, value: i128) {
        self.values.push(value as i64);
        if let Some(all) = &mut self.wide_values {
            all.push(value);
        }
    }

    fn keep_spelling(&mut self, text: &str) {
        self.catch_up();
        self.texts.append_value(text);
    }

    fn catch_up(&mut self) {
        if let behind @ 1.. = self.values.len() - self.texts.len() {
            self.texts.append_nulls(behind);
        }
    }

    pub(super) fn finish(mut self) -> Values {
        let Some(plain) = self.plain else {
            return Values { values: Arc::new(self.texts.finish()), spellings: None, has_odd_values: false };
        };
        let spellings = (!self.texts.is_empty()).then(|| {
            self.catch_up();
            Arc::new(self.texts.finish()) as ArrayRef
        });
        let (all, nulls) = (self.values, self.nulls.finish());
        let values: ArrayRef = match (plain, self.wide_values) {
            (Plain::Integer { .. }, _) => Arc::new(Int64Array::new(all.into(), nulls)),
            (Plain::Decimal { digits, scale, .. }, None) => Arc::new(
                Decimal64Array::new(all.into(), nulls).with_data_type(Arrow::Decimal64(digits, scale.cast_signed())),
            ),
            (Plain::Decimal { digits, scale, .. }, Some(all)) => Arc::new(
                Decimal128Array::new(all.into(), nulls).with_data_type(Arrow::Decimal128(digits, scale.cast_signed())),
            ),
            (Plain::Float { .. }, _) => Arc::new(Float64Array::new(
                all.iter().map(|bits| f64::from_bits(bits.cast_unsigned())).collect(),
                nulls,
            )),
            (Plain::Date(_), _) => Arc::new(Date32Array::new(all.iter().map(|days| *days as i32).collect(), nulls)),
            (Plain::Timestamp(_), _) => Arc::new(TimestampMicrosecondArray::new(all.into(), nulls)),
            (Plain::Instant, _) => Arc::new(TimestampMicrosecondArray::new(all.into(), nulls).with_timezone_utc()),
            (Plain::Boolean, _) => Arc::new(BooleanArray::new(all.iter().map(|it| *it == 1).collect(), nulls)),
        };
        Values { values, spellings, has_odd_values: self.has_odd_values }
    }
}
