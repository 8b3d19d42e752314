//! Dates, timestamps and intervals: their literals, arithmetic and functions.

use chrono::{NaiveDate, NaiveDateTime};
use sqlparser::ast::Interval;

use super::functions::constant;
use super::translator::Translator;
use super::value::{Known, Level, Type, Value};
use super::{Outcome, convert, helpers};

const SECONDS_IN_DAY: i32 = 86_400;
const WEEKDAYS: [&str; 7] = ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"];
/// Each unit of a duration in seconds, and how many of it make the next.
const UNITS: [(&str, i32, Option<i32>); 4] =
    [("DAY", SECONDS_IN_DAY, None), ("HOUR", 3_600, Some(24)), ("MINUTE", 60, Some(60)), ("SECOND", 1, Some(60))];

pub fn clock(translator: &mut Translator, value_type: Type) -> Value {
    let text = match value_type {
        Type::Day => "current_date",
        Type::Date => "date_trunc('second', localtimestamp)",
        Type::Timestamp => "localtimestamp",
        _ => "now()",
    };
    if value_type != Type::ZonedTimestamp {
        translator.assume("The project's time zone is that of Oracle's clock.");
    }
    Value { known: Known::Clock, ..Value::atom(value_type, text) }
}

pub fn assume_sunday_first(translator: &mut Translator) {
    translator.assume("A week starts on Sunday, as in America (NLS_TERRITORY).");
}

pub fn of_day(day: NaiveDate) -> Value {
    Value::atom(Type::Day, format!("DATE '{day}'"))
}

pub fn of_time(time: NaiveDateTime, value_type: Type) -> Value {
    Value::atom(value_type, format!("TIMESTAMP '{time}'"))
}

/// `DATE '…'` or `TIMESTAMP '…'`.
pub fn literal(type_name: &str, value: &Value) -> Outcome {
    let text = value.as_text().map(str::trim);
    let literal = match (type_name, text) {
        ("DATE", None) => Some(value.clone().never_empty().cast(Type::Day, "DATE")),
        ("TIMESTAMP", None) => Some(value.clone().never_empty().cast(Type::Timestamp, "TIMESTAMP")),
        ("DATE", Some(text)) => text.parse().ok().map(of_day),
        ("TIMESTAMP", Some(text)) => {
            NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok().map(|it| of_time(it, Type::Timestamp))
        }
        _ => None,
    };
    literal.ok_or_else(|| format!("`{type_name} {value}` has no translation"))
}

pub fn interval_literal(translator: &mut Translator, written: &Interval, value: Value) -> Outcome {
    match (&written.leading_field, &written.last_field) {
        (Some(unit), None) => interval(translator, value, &unit.to_string()),
        _ => Err(format!("`{written}` has no translation: only an interval of one unit has")),
    }
}

pub fn interval(translator: &mut Translator, count: Value, unit: &str) -> Outcome {
    let (count, unit) = (convert::number(translator, count)?, unit.trim().to_uppercase());
    let times = |factor: i32| match factor {
        1 => count.clone(),
        _ => count.operation("*", &Value::integer(factor), Level::Product, Type::Decimal),
    };
    let seconds = UNITS.iter().find(|(name, ..)| *name == unit).map(|(_, seconds, _)| *seconds);
    let value_type = match (seconds, unit.as_str()) {
        (Some(_), _) => Type::Duration,
        (None, "YEAR" | "MONTH") => Type::Months,
        _ => return Err(format!("`{unit}` is no unit of an interval")),
    };
    Ok(match (count.as_integer(), seconds) {
        (Some(count @ 0..), _) => Value::atom(value_type, format!("INTERVAL {count} {unit}")),
        (_, Some(seconds)) => {
            let microseconds = format!("CAST({} AS DECIMAL(38,12)) * {seconds}000000", count.text);
            Value::atom(value_type, format!("to_microseconds(CAST({microseconds} AS BIGINT))"))
        }
        (_, None) => {
            let months = times(if unit == "YEAR" { 12 } else { 1 }).cast(Type::Integer, "INTEGER");
            Value::call(value_type, "to_months", [months])
        }
    })
}

/// A sum or difference with a time or an interval on one side.
pub fn arithmetic(translator: &mut Translator, left: Value, is_minus: bool, right: Value) -> Outcome {
    let sign = if is_minus { "-" } else { "+" };
    match (left.value_type, right.value_type) {
        (first, second) if first.is_interval() && first == second => {
            Ok(left.operation(sign, &right, Level::Sum, first))
        }
        (first, second) if !is_minus && second.is_time() && !first.is_time() => {
            arithmetic(translator, right, false, left)
        }
        (_, second) if second.is_interval() => {
            let left = convert::time(translator, left)?;
            // DuckDB's days follow the clocks' change, and Oracle's have 24 hours.
            let right = match (left.value_type, second) {
                (Type::ZonedTimestamp, Type::Duration) => {
                    Value::atom(second, format!("to_microseconds(epoch_us({right}))"))
                }
                _ => right,
            };
            Ok(left.operation(sign, &right, Level::Sum, left.value_type.max(Type::Date)))
        }
        (_, second) if is_minus && second.is_time() => difference(translator, left, right),
        _ => {
            let (date, days) = (convert::date(translator, left)?, convert::number(translator, right)?);
            let step = match days.as_integer() {
                Some(_) if date.value_type == Type::Day => {
                    return Ok(date.operation(sign, &days, Level::Sum, Type::Day));
                }
                Some(days @ 0..) => Value::atom(Type::Duration, format!("INTERVAL {days} DAY")),
                _ if days.value_type.is_whole() => {
                    Value::call(Type::Duration, "to_days", [convert::small_integer(translator, days)?])
                }
                _ => translator.call(&helpers::DAYS, Type::Duration, &[&days]),
            };
            Ok(date.operation(sign, &step, Level::Sum, Type::Date))
        }
    }
}

/// Of two dates it is a number of days, and with a timestamp an interval.
fn difference(translator: &mut Translator, left: Value, right: Value) -> Outcome {
    let (left, right) = (convert::time(translator, left)?, convert::time(translator, right)?);
    Ok(match left.value_type.max(right.value_type) {
        Type::Day => left.operation("-", &right, Level::Sum, Type::Integer),
        Type::Date => Value::new(
            Type::Quotient,
            Level::Product,
            format!("date_diff('second', {right}, {left}) / {SECONDS_IN_DAY}"),
        ),
        _ => Value::atom(Type::Duration, format!("to_microseconds(date_diff('microsecond', {right}, {left}))")),
    })
}

pub fn extract(translator: &mut Translator, field: &str, value: Value) -> Outcome {
    let unit = UNITS.iter().find(|(name, ..)| *name == field);
    let untranslated = || Err(format!("`EXTRACT({field} FROM …)` has no translation for {}", value.value_type.noun()));
    match (value.value_type, field, unit) {
        (Type::Duration, "SECOND", _) => {
            Ok(Value::new(Type::Decimal, Level::Product, format!("(epoch_us({value}) % 60000000) * 0.000001")))
        }
        (Type::Duration, _, Some((_, seconds, count))) => {
            let rest = count.map(|count| format!(" % {count}")).unwrap_or_default();
            Ok(Value::atom(Type::Integer, format!("(epoch_us({value}) // {seconds}000000{rest})")))
        }
        (Type::Duration | Type::Months, ..) => untranslated(),
        (_, "YEAR" | "MONTH", _) | (_, _, Some(_)) => {
            // Oracle takes the parts of a timestamp with a zone in UTC.
            let value = match value.value_type {
                Type::ZonedTimestamp => {
                    Value::atom(Type::Timestamp, format!("{} AT TIME ZONE 'UTC'", value.at(Level::Atom)))
                }
                _ => convert::time(translator, value)?,
            };
            Ok(match field {
                "SECOND" => Value::new(Type::Decimal, Level::Product, format!("microsecond({value}) * 0.000001")),
                _ => Value::call(Type::Integer, &field.to_lowercase(), [value]),
            })
        }
        _ => untranslated(),
    }
}

/// `ROUND` or `TRUNC`.
pub fn rounded(translator: &mut Translator, is_nearest: bool, value: Value, unit: Option<&Value>) -> Outcome {
    let written = unit.map_or(Ok("DD"), |it| constant(it, "the unit of a date"))?.trim().to_uppercase();
    let is_clock = value.known == Known::Clock;
    let value = convert::local_time(translator, value)?;
    let moved = |by: &str| if is_nearest { format!("{} {by}", value.at(Level::Sum)) } else { value.text.clone() };
    let start = |part: &str, of: String| Value::atom(Type::Date, format!("date_trunc('{part}', {of})"));
    let day = |value: Value| value.cast(Type::Day, "DATE");
    Ok(match (written.as_str(), is_nearest) {
        ("DD" | "DDD" | "J", _) if value.value_type == Type::Day => value,
        ("DD" | "DDD" | "J", false) if is_clock => clock(translator, Type::Day),
        ("DD" | "DDD" | "J", _) => day(Value::atom(Type::Date, moved("+ INTERVAL 12 HOUR"))),
        ("HH" | "HH12" | "HH24", _) => start("hour", moved("+ INTERVAL 30 MINUTE")),
        ("MI", _) => start("minute", moved("+ INTERVAL 30 SECOND")),
        // A month is rounded up from its 16th day, a quarter from that of its second month, and a year from July.
        ("MM" | "MON" | "MONTH" | "RM", _) => day(start("month", moved("- INTERVAL 15 DAY + INTERVAL 1 MONTH"))),
        ("Q", _) => day(start("quarter", moved("- INTERVAL 15 DAY + INTERVAL 2 MONTH"))),
        ("SYYYY" | "YYYY" | "YEAR" | "SYEAR" | "YYY" | "YY" | "Y" | "RRRR" | "RR", _) => {
            day(start("year", moved("+ INTERVAL 6 MONTH")))
        }
        ("IW", _) => day(start("week", moved("+ INTERVAL 84 HOUR"))),
        ("IYYY" | "IYY" | "IY" | "I", false) => day(start("isoyear", value.text.clone())),
        ("DAY" | "DY" | "D", _) => {
            let shifted = format!("{} + INTERVAL {} HOUR", value.at(Level::Sum), if is_nearest { 108 } else { 24 });
            assume_sunday_first(translator);
            day(start("week", shifted)).operation("-", &Value::integer(1), Level::Sum, Type::Day)
        }
        ("WW" | "W", false) => value.shared(|it| {
            let number = if written == "W" { "day" } else { "dayofyear" };
            Value::new(Type::Day, Level::Sum, format!("CAST({it} AS DATE) - CAST(({number}({it}) - 1) % 7 AS INTEGER)"))
        }),
        _ => return Err(format!("rounding a date to `{written}` has no translation")),
    })
}

pub fn last_day(translator: &mut Translator, value: Value) -> Outcome {
    let value = convert::date(translator, value)?;
    Ok(match value.value_type {
        Type::Day => Value::call(Type::Day, "last_day", [value]),
        _ => translator.call(&helpers::LAST_DAY, Type::Date, &[&value]),
    })
}

/// Oracle ignores what follows a weekday's abbreviation.
pub fn next_day(translator: &mut Translator, value: Value, weekday: &str) -> Outcome {
    let name = weekday.trim().to_uppercase();
    let number = (1..).zip(WEEKDAYS).find(|(_, own)| name.starts_with(&own[..3])).map(|(number, _)| number);
    let number = number.ok_or_else(|| format!("`{weekday}` is no English weekday"))?;
    let value = convert::date(translator, value)?;
    Ok(translator.call(&helpers::NEXT_DAY, Type::Date, &[&value, &Value::integer(number)]))
}
