//! Arithmetic, and Oracle's functions of numbers.

use sqlparser::ast::BinaryOperator as Op;

use super::translator::Translator;
use super::value::{Level, Type, Value};
use super::{Outcome, convert, helpers};

pub fn arithmetic(translator: &mut Translator, left: Value, op: &Op, right: Value) -> Outcome {
    let (left, right) = (convert::number(translator, left)?, convert::number(translator, right)?);
    let widest = left.value_type.max(right.value_type);
    let (level, value_type) = match op {
        Op::Divide => (Level::Product, widest.max(Type::Quotient)),
        Op::Multiply => (Level::Product, widest),
        _ => (Level::Sum, widest),
    };
    Ok(left.operation(&op.to_string(), &right, level, value_type))
}

pub fn negated(translator: &mut Translator, value: Value) -> Outcome {
    let value = if value.value_type.is_interval() { value } else { convert::number(translator, value)? };
    Ok(match value.as_integer().and_then(i32::checked_neg) {
        Some(number) => Value::integer(number),
        None => Value::new(value.value_type, Level::Sign, format!("-{}", value.at(Level::Atom))),
    })
}

/// `ceil` or `floor`.
pub fn to_whole(translator: &mut Translator, name: &str, value: Value) -> Outcome {
    let value = convert::number(translator, value)?;
    Ok(if value.value_type.is_whole() { value } else { rounding(name, value, None) })
}

/// `round` or `trunc`.
pub fn rounded(translator: &mut Translator, name: &str, value: Value, places: Option<Value>) -> Outcome {
    let value = convert::number(translator, value)?;
    let places = match places {
        None => None,
        Some(places) => {
            let places = convert::number(translator, places)?;
            let reason = || format!("the places to round to must be a literal to be translated, and are `{places}`");
            Some(places.as_integer().ok_or_else(reason)?)
        }
    };
    Ok(rounding(name, value, places))
}

fn rounding(name: &str, value: Value, places: Option<i32>) -> Value {
    // A flow makes a quotient exact only where it is rounded to 18 places or fewer.
    let value = if places.is_some_and(|it| !(0..=18).contains(&it)) { convert::exact(value) } else { value };
    let value_type = if value.value_type == Type::Quotient { Type::Decimal } else { value.value_type };
    Value::call(value_type, name, [value].into_iter().chain(places.map(Value::integer)))
}

/// `abs` or `sign`.
pub fn of_sign(translator: &mut Translator, name: &str, value: Value) -> Outcome {
    let value = convert::number(translator, value)?;
    Ok(match name {
        "abs" => Value::call(value.value_type, name, [value]),
        // DuckDB's is a TINYINT, which overflows in the least sum.
        _ => Value::call(Type::Integer, name, [convert::exact(value)]).cast(Type::Integer, "INTEGER"),
    })
}

pub fn modulo(translator: &mut Translator, left: Value, right: Value) -> Outcome {
    let left = convert::exact(convert::number(translator, left)?);
    let right = convert::exact(convert::number(translator, right)?);
    let value_type = left.value_type.max(right.value_type);
    Ok(match right.as_integer() {
        // It gets brackets among products, for the reader.
        Some(1..) => Value::new(value_type, Level::Sum, format!("{} % {right}", left.at(Level::Atom))),
        _ => translator.call(&helpers::MOD, value_type, &[&left, &right]),
    })
}

pub fn floating(translator: &mut Translator, name: &str, values: &[Value]) -> Outcome {
    let values = values.iter().map(|it| convert::number(translator, it.clone())).collect::<Outcome<Vec<_>>>()?;
    if let ("POWER", [base, exponent]) = (name, &values[..])
        && let Some(power) = base
            .as_integer()
            .zip(exponent.as_integer())
            .and_then(|(base, exponent)| i64::from(base).checked_pow(exponent.try_into().ok()?))
        && let Some(literal) = convert::number_literal(&power.to_string())
    {
        return Ok(literal);
    }
    assume_floating(translator, name);
    Ok(Value::call(Type::Float, &name.to_lowercase(), values))
}

pub fn assume_floating(translator: &mut Translator, name: &str) {
    translator.assume(format!("{name} is computed in floating point, so about 15 digits agree with Oracle's."));
}
