//! Oracle's implicit conversions, written out.

use super::translator::Translator;
use super::value::{Known, Level, Type, Value};
use super::{Outcome, date, date_format, helpers};

/// Oracle's numbers have no fixed scale. This one leaves room for the product of two.
const PLACES_OF_TEXT: usize = 12;
const EXACT: &str = "DECIMAL(38,18)";

/// A number that is written in digits, with or without a sign and a point.
pub fn number_literal(text: &str) -> Option<Value> {
    let text = text.trim();
    if let Ok(number) = text.parse() {
        return Some(Value::integer(number));
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let digits = unsigned.replacen('.', "", 1);
    let value_type = if unsigned.contains('.') { Type::Decimal } else { Type::Whole };
    let level = if unsigned == text { Level::Atom } else { Level::Sign };
    let is_number = (1..=38).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit());
    is_number.then(|| Value::new(value_type, level, text))
}

fn assumed(translator: &mut Translator, value: Value, value_type: Type) -> Value {
    translator.assume(format!("The type of `{value}` isn't known, and it is taken to be {}.", value_type.noun()));
    Value { value_type, ..value }
}

fn mismatch(value: &Value, wanted: Type) -> String {
    format!("{} is needed where `{value}` is {}", wanted.noun(), value.value_type.noun())
}

/// The value as Oracle has it, for any use.
pub fn settled(translator: &mut Translator, value: Value) -> Outcome {
    if value.known == Known::TextInOracle { text(translator, value) } else { Ok(value.never_empty()) }
}

/// Text that may be empty, for a function that gives empty text for that.
pub fn loose_text(translator: &mut Translator, value: Value) -> Outcome {
    Ok(match value.value_type {
        Type::Char | Type::Text => value,
        Type::Unknown => assumed(translator, value, Type::Text),
        Type::Null | Type::Integer | Type::Whole => match value.as_integer() {
            Some(number) => Value { value_type: Type::Text, ..Value::literal(&number.to_string()) },
            None => value.cast(Type::Text, "VARCHAR"),
        },
        Type::Decimal | Type::Quotient | Type::Float => {
            match value.value_type {
                Type::Quotient => {
                    translator.assume("A quotient that becomes text has up to 18 places, and in Oracle 40.")
                }
                Type::Float => translator.assume("A floating-point number that becomes text has up to 17 digits."),
                _ => {}
            }
            translator.assume("A number that becomes text has a point before its places (NLS_NUMERIC_CHARACTERS).");
            translator.call(&helpers::NUMBER_TEXT, Type::Text, &[&exact(value)])
        }
        Type::Day | Type::Date => {
            translator.assume("A date that becomes text without a format is written as DD-MON-RR (NLS_DATE_FORMAT).");
            date_format::to_char(translator, &value, "DD-MON-RR")?
        }
        Type::Timestamp => {
            let format = "DD-MON-RR HH.MI.SS.FF6 AM";
            translator.assume(format!("A timestamp that becomes text without a format is written as {format}."));
            date_format::to_char(translator, &value, format)?
        }
        _ => return Err(mismatch(&value, Type::Text)),
    })
}

pub fn text(translator: &mut Translator, value: Value) -> Outcome {
    loose_text(translator, value).map(Value::never_empty)
}

pub fn number(translator: &mut Translator, value: Value) -> Outcome {
    Ok(match value.value_type {
        Type::Unknown => assumed(translator, value, Type::Decimal),
        Type::Null => value.cast(Type::Integer, "INTEGER"),
        Type::Char | Type::Text => match value.as_text() {
            Some(text) => number_literal(text).ok_or_else(|| mismatch(&value, Type::Decimal))?,
            None => {
                translator.assume(format!(
                    "Text that becomes a number has a point (NLS_NUMERIC_CHARACTERS), and up to {PLACES_OF_TEXT} places."
                ));
                value.never_empty().cast(Type::Decimal, &format!("DECIMAL(38,{PLACES_OF_TEXT})"))
            }
        },
        _ if value.known == Known::TextInOracle => Value { known: Known::Nothing, ..value },
        own if own.is_number() => value,
        _ => return Err(mismatch(&value, Type::Decimal)),
    })
}

/// For an argument of a function, where a quotient would be floating point.
pub fn exact(number: Value) -> Value {
    if number.value_type == Type::Quotient { number.cast(Type::Decimal, EXACT) } else { number }
}

/// A position or a count, of which Oracle drops the fraction.
pub fn integer(translator: &mut Translator, value: Value) -> Outcome {
    let value = number(translator, value)?;
    Ok(match value.value_type {
        Type::Integer => value,
        Type::Whole => value.cast(Type::Integer, "BIGINT"),
        _ => Value::call(Type::Decimal, "trunc", [value]).cast(Type::Integer, "BIGINT"),
    })
}

/// For the functions that take no `BIGINT`.
pub fn small_integer(translator: &mut Translator, value: Value) -> Outcome {
    let value = number(translator, value)?;
    Ok(match value.value_type {
        _ if value.as_integer().is_some() => value,
        Type::Integer | Type::Whole => value.cast(Type::Integer, "INTEGER"),
        _ => Value::call(Type::Decimal, "trunc", [value]).cast(Type::Integer, "INTEGER"),
    })
}

/// A date or timestamp of any kind.
pub fn time(translator: &mut Translator, value: Value) -> Outcome {
    Ok(match value.value_type {
        Type::Unknown => assumed(translator, value, Type::Date),
        Type::Null => value.cast(Type::Date, "TIMESTAMP"),
        Type::Char | Type::Text => date_format::without_format(translator, value),
        own if own.is_time() => value,
        _ => return Err(mismatch(&value, Type::Date)),
    })
}

/// A date or timestamp without a zone.
pub fn local_time(translator: &mut Translator, value: Value) -> Outcome {
    let value = time(translator, value)?;
    Ok(match value.value_type {
        Type::ZonedTimestamp if value.known == Known::Clock => date::clock(translator, Type::Timestamp),
        Type::ZonedTimestamp => {
            translator.assume("A timestamp with a zone is in the project's time zone, as DuckDB keeps no other.");
            value.cast(Type::Timestamp, "TIMESTAMP")
        }
        _ => value,
    })
}

/// Oracle's `DATE`, which has whole seconds.
pub fn date(translator: &mut Translator, value: Value) -> Outcome {
    let value = local_time(translator, value)?;
    Ok(match value.value_type {
        Type::Timestamp if value.known == Known::Clock => date::clock(translator, Type::Date),
        Type::Timestamp => Value::atom(Type::Date, format!("date_trunc('second', {value})")),
        _ => value,
    })
}

pub fn condition(value: Value) -> Outcome {
    match value.value_type {
        Type::Condition | Type::Unknown | Type::Null => Ok(value),
        _ => Err(mismatch(&value, Type::Condition)),
    }
}

/// The type that Oracle gives it.
pub fn own_type(value: &Value) -> Type {
    if value.known == Known::TextInOracle { Type::Text } else { value.value_type }
}

/// Converts each to text, a number or a time, whichever `leader` is. Also gives the type that holds them all.
pub fn alike(translator: &mut Translator, values: Vec<Value>, leader: Type) -> Outcome<(Vec<Value>, Type)> {
    let convert = |value: Value| match value.value_type {
        Type::Null | Type::Unknown => Ok(value),
        _ if leader.is_text() => text(translator, value),
        _ if leader.is_number() => number(translator, value),
        _ if leader.is_time() => time(translator, value),
        own if own == leader || matches!(leader, Type::Unknown | Type::Other) => settled(translator, value),
        _ => Err(mismatch(&value, leader)),
    };
    let values: Vec<Value> = values.into_iter().map(convert).collect::<Outcome<_>>()?;
    let widest = values.iter().map(|it| it.value_type).max().unwrap_or(Type::Null);
    Ok((values, if widest == Type::Char { Type::Text } else { widest }))
}

/// The sides of a comparison. Text gives way to any other type.
pub fn comparable(translator: &mut Translator, values: Vec<Value>) -> Outcome<Vec<Value>> {
    let types: Vec<Type> = values.iter().map(own_type).filter(|it| *it != Type::Null).collect();
    let leader = types.iter().find(|it| !it.is_text() && **it != Type::Unknown).or(types.iter().max());
    let (values, _) = alike(translator, values, leader.copied().unwrap_or(Type::Null))?;
    if types.len() < 2 || types.iter().any(|it| *it != Type::Char) {
        return Ok(values);
    }
    let unpadded = |value: Value| match value.as_text() {
        Some(text) if !text.ends_with(' ') => value,
        _ => Value::atom(Type::Text, format!("rtrim({value}, ' ')")),
    };
    Ok(values.into_iter().map(unpadded).collect())
}

/// The value as it goes into a column. What a mapping converts as Oracle does is left to it.
pub fn stored(translator: &mut Translator, value: Value, wanted: Type) -> Outcome {
    match value.value_type {
        _ if wanted == Type::Condition => condition(value),
        Type::Null | Type::Unknown | Type::Other | Type::Condition => Ok(value),
        own if wanted.is_text() && !own.is_whole() => text(translator, value),
        own if wanted.is_number() && !own.is_text() => number(translator, value),
        _ => match wanted {
            Type::Day | Type::Timestamp => local_time(translator, value),
            Type::Date => date(translator, value),
            Type::ZonedTimestamp => time(translator, value),
            _ => settled(translator, value),
        },
    }
}
