//! Literals, operators and the other forms that aren't calls.

use sqlparser::ast::{
    self, BinaryOperator as Op, CastKind, CeilFloorKind, DateTimeField, Expr, InTarget, UnaryOperator,
};

use super::translator::Translator;
use super::value::{Level, Type, Value};
use super::{Outcome, choice, convert, date, functions, number, text};
use crate::sql::joined;

pub fn value(translator: &mut Translator, expr: &Expr) -> Outcome {
    match expr {
        Expr::Nested(inner) => translator.value(inner),
        Expr::Identifier(name) => translator.name(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(parts) => translator.name(parts),
        Expr::Value(value) => literal(translator, &value.value),
        Expr::Function(function) => functions::call(translator, function),
        Expr::BinaryOp { op: Op::StringConcat, .. } => concatenation(translator, expr),
        Expr::BinaryOp { left, op, right } => {
            let sides = [translator.value(left)?, translator.value(right)?];
            binary(translator, op, sides)
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            choice::case(translator, operand.as_deref(), conditions, else_result.as_deref())
        }
        _ => rarer(translator, expr),
    }
}

fn rarer(translator: &mut Translator, expr: &Expr) -> Outcome {
    match expr {
        Expr::UnaryOp { op, expr: inner } => {
            let value = translator.value(inner)?;
            match op {
                UnaryOperator::Plus => convert::number(translator, value),
                UnaryOperator::Minus => number::negated(translator, value),
                UnaryOperator::Not => {
                    let value = convert::condition(value)?;
                    Ok(Value::new(Type::Condition, Level::Not, format!("NOT {}", value.at(Level::Atom))))
                }
                _ => Err(foreign(op)),
            }
        }
        Expr::TypedString(typed) => {
            let value = literal(translator, &typed.value.value)?;
            date::literal(&typed.data_type.to_string(), &value)
        }
        Expr::Interval(interval) => {
            let value = translator.value(&interval.value)?;
            date::interval_literal(translator, interval, value)
        }
        Expr::Cast { kind: CastKind::Cast, expr, data_type, format: None } => {
            let value = translator.value(expr)?;
            cast(translator, value, &data_type.to_string().to_uppercase())
        }
        Expr::Extract { field, expr, .. } => {
            let value = translator.value(expr)?;
            date::extract(translator, &field.to_string(), value)
        }
        Expr::Ceil { expr: inner, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) }
        | Expr::Floor { expr: inner, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
            let value = translator.value(inner)?;
            number::to_whole(translator, if matches!(expr, Expr::Ceil { .. }) { "ceil" } else { "floor" }, value)
        }
        Expr::Substring { expr, substring_from: Some(start), substring_for, shorthand: true, .. } => {
            let (value, start) = (translator.value(expr)?, translator.value(start)?);
            let size = substring_for.as_deref().map(|it| translator.value(it)).transpose()?;
            text::substr(translator, value, start, size)
        }
        Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
            let name = match trim_where {
                Some(ast::TrimWhereField::Leading) => "ltrim",
                Some(ast::TrimWhereField::Trailing) => "rtrim",
                _ => "trim",
            };
            let value = translator.value(expr)?;
            let characters = trim_what.as_deref().map(|it| translator.value(it)).transpose()?;
            text::trim(translator, name, value, characters)
        }
        _ => predicate(translator, expr).map(|text| Value::new(Type::Condition, Level::Comparison, text)),
    }
}

fn foreign(what: &dyn std::fmt::Display) -> String {
    format!("`{what}` has no translation")
}

fn literal(translator: &mut Translator, value: &ast::Value) -> Outcome {
    use ast::Value::*;
    match value {
        Null => Ok(Value::null()),
        Number(digits, _) => Ok(convert::number_literal(digits).unwrap_or_else(|| Value::atom(Type::Float, digits))),
        SingleQuotedString(text) | NationalStringLiteral(text) => translator.quoted(text),
        QuoteDelimitedStringLiteral(text) | NationalQuoteDelimitedStringLiteral(text) => translator.quoted(&text.value),
        Placeholder(mark) => translator.placeholder(mark),
        _ => Err(foreign(value)),
    }
}

/// A chain of `||` may be longer than anything can be nested.
fn concatenation(translator: &mut Translator, mut expr: &Expr) -> Outcome {
    let mut parts = Vec::new();
    while let Expr::BinaryOp { left, op: Op::StringConcat, right } = expr {
        parts.push(&**right);
        expr = left;
    }
    parts.push(expr);
    let parts = translator.values(parts.into_iter().rev())?;
    text::concatenation(translator, parts)
}

fn binary(translator: &mut Translator, op: &Op, [left, right]: [Value; 2]) -> Outcome {
    match op {
        Op::And | Op::Or => {
            let (left, right) = (convert::condition(left)?, convert::condition(right)?);
            // An `AND` within an `OR` keeps its brackets, for the reader.
            let level = if *op == Op::And { Level::And } else { Level::Or };
            let side = |it: &Value| if it.level == level { it.text.clone() } else { it.at(Level::Not) };
            Ok(Value::new(Type::Condition, level, format!("{} {op} {}", side(&left), side(&right))))
        }
        Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => {
            let sides = convert::comparable(translator, vec![left, right])?;
            Ok(Value::new(
                Type::Condition,
                Level::Comparison,
                joined(sides.iter().map(Value::side), &format!(" {op} ")),
            ))
        }
        Op::Plus | Op::Minus
            if [&left, &right].iter().any(|it| it.value_type.is_time() || it.value_type.is_interval()) =>
        {
            date::arithmetic(translator, left, *op == Op::Minus, right)
        }
        Op::Plus | Op::Minus | Op::Multiply | Op::Divide => number::arithmetic(translator, left, op, right),
        _ => Err(foreign(op)),
    }
}

fn predicate(translator: &mut Translator, expr: &Expr) -> Outcome<String> {
    let not = |negated: &bool| if *negated { "NOT " } else { "" };
    match expr {
        Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
            let value = translator.value(inner)?.never_empty();
            Ok(format!("{} IS {}NULL", value.side(), not(&matches!(expr, Expr::IsNotNull(_)))))
        }
        Expr::Between { expr, negated, low, high } => {
            let sides = translator.values([&**expr, low, high])?;
            let sides = convert::comparable(translator, sides)?;
            Ok(format!("{} {}BETWEEN {} AND {}", sides[0].side(), not(negated), sides[1].side(), sides[2].side()))
        }
        Expr::In { expr, target: InTarget::List(items), negated, .. } => {
            let sides = translator.values([&**expr].into_iter().chain(items))?;
            let sides = convert::comparable(translator, sides)?;
            Ok(format!("{} {}IN ({})", sides[0].side(), not(negated), joined(&sides[1..], ", ")))
        }
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            let sides = translator.values([&**expr, pattern].into_iter().chain(escape_char.as_deref()))?;
            let sides = sides.into_iter().map(|it| convert::text(translator, it)).collect::<Outcome<Vec<_>>>()?;
            let escape = sides.get(2).map(|it| format!(" ESCAPE {}", it.side())).unwrap_or_default();
            Ok(format!("{} {}LIKE {}{escape}", sides[0].side(), not(negated), sides[1].side()))
        }
        Expr::Tuple(_) => Err("a list of values in brackets has no translation".to_owned()),
        Expr::AnyOp { .. } | Expr::AllOp { .. } => Err("`ANY` and `ALL` have no translation".to_owned()),
        Expr::AtTimeZone { .. } => Err("`AT TIME ZONE` gives a value with its own zone, which DuckDB lacks".to_owned()),
        _ => Err("it has a form that Oracle lacks, or that has no translation".to_owned()),
    }
}

fn cast(translator: &mut Translator, value: Value, to: &str) -> Outcome {
    let (name, sizes) = to.split_once('(').unwrap_or((to, ""));
    let sizes: Vec<i32> = sizes.split([',', ' ', ')']).filter_map(|it| it.parse().ok()).collect();
    match (name.trim(), &sizes[..]) {
        _ if to.contains("ZONE") => Err(foreign(&to)),
        ("NUMBER" | "FLOAT", []) => convert::number(translator, value),
        ("INTEGER" | "INT" | "SMALLINT" | "DECIMAL" | "NUMERIC", []) => cast(translator, value, "NUMBER(38)"),
        ("NUMBER" | "DECIMAL" | "NUMERIC", [digits @ 1..=38, scale @ ..]) => {
            let scale = scale.first().copied().unwrap_or(0);
            if !(0..=*digits).contains(&scale) {
                return Err(foreign(&to));
            }
            let value_type = if scale == 0 { Type::Whole } else { Type::Decimal };
            Ok(convert::number(translator, value)?.cast(value_type, &format!("DECIMAL({digits},{scale})")))
        }
        ("BINARY_DOUBLE", []) => Ok(convert::number(translator, value)?.cast(Type::Float, "DOUBLE")),
        (name @ ("VARCHAR2" | "VARCHAR" | "NVARCHAR2" | "CHAR" | "NCHAR"), [] | [(1..)]) => {
            let size = Value::integer(sizes.first().copied().unwrap_or(1));
            if value.value_type.is_text() && !name.starts_with('N') && !to.ends_with(" CHAR)") {
                translator.assume("A cast to a length of text counts characters, where Oracle may count bytes.");
            }
            if name.contains("VAR") {
                return text::substr(translator, value, Value::integer(1), Some(size));
            }
            Ok(Value { value_type: Type::Char, ..text::pad(translator, "rpad", value, size, None)? })
        }
        ("DATE", []) => convert::date(translator, value),
        ("TIMESTAMP", [] | [6..=9]) => Ok(convert::local_time(translator, value)?.cast(Type::Timestamp, "TIMESTAMP")),
        _ => Err(foreign(&format!("CAST(… AS {to})"))),
    }
}
