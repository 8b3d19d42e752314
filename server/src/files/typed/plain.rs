//! Spellings that have one meaning, and that no conversion would round or refuse.

use chrono::{NaiveDate, NaiveTime};
use starwright_core::compile::Notation;
use starwright_core::types::{DataType, Kind};

use super::pattern::Pattern;

/// The most digits that always fit 64 bits.
const MAX_RUN: usize = 19;
const SECOND_PLACES: usize = 6;
const MICROSECONDS: i64 = 1_000_000;
const DAY_SECONDS: i64 = 86_400;
const POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// What is known of a file's decimal mark.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
    /// A point, except that `1.234` may be thousands.
    Doubtful,
}

#[derive(Clone, Copy)]
pub enum Plain<'a> {
    Integer {
        least: i64,
        most: i64,
    },
    Decimal {
        digits: u8,
        scale: u8,
        mark: Mark,
    },
    Float {
        is_double: bool,
        mark: Mark,
    },
    /// In ISO's form, or else in a declared one.
    Date(Option<Pattern<'a>>),
    Timestamp(Option<Pattern<'a>>),
    /// A timestamp with its offset.
    Instant,
    Boolean,
}

/// As DuckDB stores it: a decimal without its mark, a float's bits, and days or microseconds from 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    pub stored: i128,
    /// Whether DuckDB is known to write it as it was written.
    pub is_canonical: bool,
}

impl<'a> Plain<'a> {
    /// `None` if the type has no such spelling.
    pub fn of(data_type: &DataType, mark: Mark, date_format: Option<&'a str>) -> Option<Self> {
        let name = data_type.to_string();
        Some(match data_type.kind() {
            Kind::Integer { digits } => {
                let (least, most) = match (digits, data_type.is_unsigned()) {
                    (3, false) => (i8::MIN.into(), i8::MAX.into()),
                    (5, false) => (i16::MIN.into(), i16::MAX.into()),
                    (10, false) => (i32::MIN.into(), i32::MAX.into()),
                    (_, false) => (i64::MIN, i64::MAX),
                    (3, true) => (0, u8::MAX.into()),
                    (5, true) => (0, u16::MAX.into()),
                    (10, true) => (0, u32::MAX.into()),
                    (_, true) => (0, i64::MAX),
                };
                Self::Integer { least, most }
            }
            Kind::Decimal { digits, scale } if digits > scale => Self::Decimal { digits, scale, mark },
            Kind::Float if mark != Mark::Comma => Self::Float { is_double: name == "DOUBLE", mark },
            Kind::Boolean => Self::Boolean,
            // ISO's form then means another day.
            _ if date_format.is_some_and(Notation::contradicts_iso) => return None,
            Kind::Date => Self::Date(date_format.and_then(Pattern::of)),
            Kind::Timestamp if name == "TIMESTAMP" => Self::Timestamp(date_format.and_then(Pattern::of)),
            Kind::TimestampWithZone => Self::Instant,
            _ => return None,
        })
    }

    #[inline]
    pub fn read(self, text: &str) -> Option<Value> {
        let bytes = text.as_bytes();
        let (stored, is_canonical) = match self {
            Self::Integer { least, most } => {
                let (stored, is_canonical) = exact(bytes, 0, Mark::Point)?;
                let is_within = (least.into()..=most.into()).contains(&stored) && (least < 0 || bytes[0] != b'-');
                is_within.then_some((stored, is_canonical))?
            }
            Self::Decimal { digits, scale, mark } => exact(bytes, scale.into(), mark)
                .filter(|(stored, _)| stored.abs() < POWERS_OF_TEN[usize::from(digits)])?,
            Self::Float { is_double, mark } => (float(text, is_double, mark)?.to_bits().into(), false),
            Self::Date(pattern) => match iso_date(bytes) {
                Some(date) => (date.to_epoch_days().into(), true),
                None => ((pattern?.read(bytes).filter(|it| it % DAY_SECONDS == 0)? / DAY_SECONDS).into(), false),
            },
            Self::Timestamp(pattern) => match timestamp(bytes) {
                Some((time, is_canonical, [])) => (time.into(), is_canonical),
                _ => ((pattern?.read(bytes)? * MICROSECONDS).into(), false),
            },
            Self::Instant => {
                let (time, _, rest) = timestamp(bytes)?;
                ((time - offset_seconds(rest)? * MICROSECONDS).into(), false)
            }
            Self::Boolean => match text {
                "true" | "false" => ((text == "true").into(), true),
                "TRUE" | "True" | "1" => (1, false),
                "FALSE" | "False" | "0" => (0, false),
                _ => return None,
            },
        };
        Some(Value { stored, is_canonical })
    }
}

/// The number that the text starts with, how many digits that has, and what follows it.
#[inline]
fn run(text: &[u8]) -> Option<(u64, usize, &[u8])> {
    let (mut number, mut length) = (0u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(length) {
        (number, length) = (number.wrapping_mul(10).wrapping_add((digit & 0xF).into()), length + 1);
    }
    (1..=MAX_RUN).contains(&length).then(|| (number, length, &text[length..]))
}

#[inline]
fn exact(text: &[u8], scale: usize, mark: Mark) -> Option<(i128, bool)> {
    let (is_negative, unsigned) = text.strip_prefix(b"-").map_or((false, text), |rest| (true, rest));
    let (whole, length, rest) = run(unsigned)?;
    let (fraction, places) = match (rest, mark) {
        ([], _) => (0, 0),
        ([b',', rest @ ..], Mark::Comma) | ([b'.', rest @ ..], Mark::Point | Mark::Doubtful) => {
            let (fraction, places, rest) = run(rest)?;
            (rest.is_empty() && places <= scale && (places, mark) != (3, Mark::Doubtful))
                .then_some((fraction, places))?
        }
        _ => return None,
    };
    let size = match scale {
        0 => whole.into(),
        _ if length + scale >= POWERS_OF_TEN.len() => return None,
        _ => {
            i128::from(whole).wrapping_mul(POWERS_OF_TEN[scale])
                + i128::from(fraction).wrapping_mul(POWERS_OF_TEN[scale - places])
        }
    };
    let has_idle_start = (length > 1 && unsigned[0] == b'0') || (is_negative && size == 0);
    let is_canonical = !has_idle_start && places == scale && (scale == 0 || mark != Mark::Comma);
    Some((if is_negative { -size } else { size }, is_canonical))
}

fn float(text: &str, is_double: bool, mark: Mark) -> Option<f64> {
    let digits = |text: &[u8]| Some(text.iter().take_while(|byte| byte.is_ascii_digit()).count()).filter(|it| *it > 0);
    let mut rest = text.strip_prefix('-').unwrap_or(text).as_bytes();
    rest = &rest[digits(rest)?..];
    if let [b'.', fraction @ ..] = rest {
        rest = &fraction[digits(fraction).filter(|places| (*places, mark) != (3, Mark::Doubtful))?..];
    }
    // The parser sees to the rest of an exponent.
    matches!(rest, [] | [b'e' | b'E', ..]).then_some(())?;
    let (value, is_normal) = match is_double {
        true => text.parse().map(|it: f64| (it, it.is_normal())).ok()?,
        false => text.parse().map(|it: f32| (it.into(), it.is_normal())).ok()?,
    };
    (is_normal || text.bytes().all(|byte| b"-0.".contains(&byte))).then_some(value)
}

fn pair(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| u32::from(tens & 0xF) * 10 + u32::from(ones & 0xF))
}

pub fn iso_date(text: &[u8]) -> Option<NaiveDate> {
    let &[a @ b'1'..=b'9', b, c, d, b'-', m, n, b'-', e, f] = text else { return None };
    let year = (pair(a, b)? * 100 + pair(c, d)?).cast_signed();
    NaiveDate::from_ymd_opt(year, pair(m, n)?, pair(e, f)?)
}

/// Such as `14:30:59`.
pub fn iso_time(text: &[u8]) -> Option<NaiveTime> {
    let &[h, i, b':', m, n, b':', s, t] = text else { return None };
    NaiveTime::from_hms_opt(pair(h, i)?, pair(m, n)?, pair(s, t)?)
}

/// With whether it is canonical, and what follows it.
fn timestamp(text: &[u8]) -> Option<(i64, bool, &[u8])> {
    let (date, &[between @ (b' ' | b'T'), ref rest @ ..]) = text.split_at_checked(10)? else { return None };
    let (time, rest) = rest.split_at_checked(8)?;
    let (fraction, places, rest) = rest.strip_prefix(b".").map_or(Some((0, 0, rest)), run)?;
    let scale = POWERS_OF_TEN[SECOND_PLACES.checked_sub(places)?] as i64;
    let seconds = iso_date(date)?.and_time(iso_time(time)?).and_utc().timestamp();
    let time = seconds * MICROSECONDS + fraction.cast_signed() * scale;
    Some((time, between == b' ' && (places == 0 || fraction % 10 > 0), rest))
}

fn offset_seconds(text: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *text {
        [b'Z'] => return Some(0),
        [sign @ (b'+' | b'-'), h, i] => (sign, pair(h, i)?, 0),
        [sign @ (b'+' | b'-'), h, i, b':', m, n] => (sign, pair(h, i)?, pair(m, n)?),
        _ => return None,
    };
    let seconds = i64::from(hours * 3600 + minutes * 60);
    (hours < 16 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
}
