//! Which translation a call has.

use sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::translator::Translator;
use super::value::{Level, Type, Value};
use super::{Outcome, choice, convert, date, date_format, group, helpers, number, number_format, pattern, text};
use crate::expr::functions::is_aggregate;
use crate::words::plural;

/// DuckDB's scalar and window functions that a translation may call.
const CALLED: &str = "abs acos ascii asin atan atan2 ceil chr concat contains cos cume_dist date_diff date_trunc day \
    dayofweek dayofyear dense_rank epoch_us exp first_value floor greatest hour if instr isodow lag last_day last_value \
    lead least len length list_aggregate list_filter list_position list_sort list_transform ln log lower lpad ltrim \
    microsecond minute month now nth_value ntile percent_rank power quarter range rank regexp_extract \
    regexp_extract_all regexp_matches regexp_replace replace round row_number rpad rtrim second sign sin sqrt strftime \
    strlen strptime substr tan to_days to_microseconds to_months to_seconds to_years translate trunc try_strptime \
    upper week year";

/// Whether a function of the project with this name would change what a translation means.
pub fn is_taken(name: &str) -> bool {
    is_aggregate(name) || CALLED.split_whitespace().any(|it| it.eq_ignore_ascii_case(name))
}

pub fn call(translator: &mut Translator, function: &Function) -> Outcome {
    let written = function.name.to_string();
    let name = written.to_uppercase();
    let list = match &function.args {
        FunctionArguments::List(list) => list,
        _ => return translator.name(&[sqlparser::ast::Ident::new(name)]),
    };
    let mut arguments: Vec<&Expr> = Vec::new();
    for argument in &list.args {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => arguments.push(expr),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "COUNT" => {}
            _ => return Err(format!("`{name}` has an argument that isn't a value")),
        }
    }
    if let Some(outcome) = translator.user_call(&written, &arguments) {
        return outcome;
    }
    let values = translator.values(arguments)?;
    let has_clauses = function.over.is_some() || !function.within_group.is_empty() || function.filter.is_some();
    if has_clauses || list.duplicate_treatment.is_some() || !list.clauses.is_empty() || group::is_aggregate(&name) {
        return group::call(translator, &name, function, list, values);
    }
    scalar(translator, &name, &values)
}

pub fn unknown(name: &str, arguments: usize) -> String {
    format!("`{name}` with {} has no translation", plural(arguments, "argument"))
}

/// A format, a pattern or a unit, which must be known to be translated.
pub fn constant<'a>(value: &'a Value, what: &str) -> Outcome<&'a str> {
    value.as_text().ok_or_else(|| format!("{what} must be a literal to be translated, and is `{value}`"))
}

fn scalar(translator: &mut Translator, name: &str, values: &[Value]) -> Outcome {
    let lower = name.to_lowercase();
    let at = |index: usize| values[index].clone();
    let optional = |index: usize| values.get(index).cloned();
    match (name, values.len()) {
        ("NVL", 2) | ("COALESCE", 2..) => choice::coalesce(translator, values.to_vec()),
        ("NVL2", 3) => choice::nvl2(translator, at(0), at(1), at(2)),
        ("NULLIF", 2) => choice::nullif(translator, at(0), at(1)),
        ("DECODE", 3..) => choice::decode(translator, values),
        ("GREATEST" | "LEAST", 1..) => choice::extreme(translator, &lower, values.to_vec()),
        ("LNNVL", 1) => {
            let text = format!("{} IS NOT TRUE", convert::condition(at(0))?.side());
            Ok(Value::new(Type::Condition, Level::Comparison, text))
        }

        ("CONCAT", 2) => text::concatenation(translator, values.to_vec()),
        ("UPPER" | "LOWER" | "INITCAP", 1) => text::with_case(translator, name, at(0)),
        ("LENGTH" | "LENGTHB" | "ASCII", 1) => text::measure(translator, name, at(0)),
        ("CHR", 1) => text::chr(translator, at(0)),
        ("INSTR", 2..=4) => text::instr(translator, at(0), at(1), optional(2), optional(3)),
        ("LTRIM" | "RTRIM", 1 | 2) => text::trim(translator, &lower, at(0), optional(1)),
        ("LPAD" | "RPAD", 2 | 3) => text::pad(translator, &lower, at(0), at(1), optional(2)),
        ("REPLACE", 2 | 3) => text::replace(translator, at(0), at(1), optional(2)),
        ("TRANSLATE", 3) => text::translate(translator, at(0), at(1), at(2)),
        ("REGEXP_LIKE", 2 | 3) => pattern::like(translator, values),
        ("REGEXP_REPLACE", 2..=6) => pattern::replace(translator, values),
        ("REGEXP_SUBSTR", 2..=6) => pattern::substr(translator, values),
        ("REGEXP_COUNT", 2..=4) => pattern::count(translator, values),
        ("REGEXP_INSTR", 2) => pattern::instr(translator, values),

        ("ROUND" | "TRUNC", 1 | 2) => {
            let has_unit =
                values.get(1).and_then(Value::as_text).is_some_and(|it| convert::number_literal(it).is_none());
            if values[0].value_type.is_time() || has_unit {
                date::rounded(translator, name == "ROUND", at(0), values.get(1))
            } else {
                number::rounded(translator, &lower, at(0), optional(1))
            }
        }
        ("ABS" | "SIGN", 1) => number::of_sign(translator, &lower, at(0)),
        ("MOD", 2) => number::modulo(translator, at(0), at(1)),
        ("BITAND", 2) => {
            let (left, right) = (convert::integer(translator, at(0))?, convert::integer(translator, at(1))?);
            Ok(Value::atom(Type::Integer, format!("({} & {})", left.at(Level::Atom), right.at(Level::Atom))))
        }
        ("SQRT" | "EXP" | "LN" | "SIN" | "COS" | "TAN" | "ASIN" | "ACOS" | "ATAN", 1)
        | ("POWER" | "LOG" | "ATAN2", 2) => number::floating(translator, name, values),

        ("ADD_MONTHS", 2) => {
            let (date, months) = (convert::date(translator, at(0))?, convert::small_integer(translator, at(1))?);
            Ok(translator.call(&helpers::ADD_MONTHS, Type::Date, &[&date, &months]))
        }
        ("MONTHS_BETWEEN", 2) => {
            let (later, earlier) = (convert::date(translator, at(0))?, convert::date(translator, at(1))?);
            Ok(translator.call(&helpers::MONTHS_BETWEEN, Type::Quotient, &[&later, &earlier]))
        }
        ("LAST_DAY", 1) => date::last_day(translator, at(0)),
        ("NEXT_DAY", 2) => date::next_day(translator, at(0), constant(&values[1], "a weekday")?),
        ("NUMTODSINTERVAL" | "NUMTOYMINTERVAL", 2) => {
            date::interval(translator, at(0), constant(&values[1], "a unit")?)
        }
        // Oracle lacks these, and they mean the same in each database that has them.
        ("YEAR" | "MONTH" | "DAY", 1) => date::extract(translator, name, at(0)),

        ("TO_CHAR" | "TO_NCHAR" | "TO_CLOB", 1) => {
            Ok(Value { value_type: Type::Text, ..convert::loose_text(translator, at(0))? })
        }
        ("TO_NUMBER", 1) => convert::number(translator, at(0)),
        ("TO_DATE" | "TO_TIMESTAMP", 1) => date_format::to_date_by_default(translator, name == "TO_TIMESTAMP", at(0)),
        ("TO_CHAR" | "TO_NUMBER" | "TO_DATE" | "TO_TIMESTAMP", 2 | 3) => {
            let settings = values.get(2).map(|it| constant(it, "an NLS parameter")).transpose()?;
            formatted(translator, name, at(0), constant(&values[1], "a format")?, settings)
        }
        _ => Err(unknown(name, values.len())),
    }
}

fn formatted(translator: &mut Translator, name: &str, value: Value, format: &str, settings: Option<&str>) -> Outcome {
    let is_number = match (name, value.value_type) {
        ("TO_CHAR", own) if own.is_number() || own.is_time() => own.is_number(),
        ("TO_CHAR", _) => format.contains(['9', '0']) && !format.to_uppercase().contains("FF9"),
        _ => name == "TO_NUMBER",
    };
    if is_number {
        let format = number_format::Format::new(translator, format, settings)?;
        return if name == "TO_CHAR" { format.write(translator, value) } else { format.read(translator, value) };
    }
    date_format::check_language(settings)?;
    if name == "TO_CHAR" {
        let value = convert::local_time(translator, value)?;
        return date_format::to_char(translator, &value, format);
    }
    date_format::to_date(translator, name == "TO_TIMESTAMP", value, format)
}
