//! What picks one of several values.

use sqlparser::ast::{CaseWhen, Expr};

use super::convert::{self, own_type};
use super::translator::Translator;
use super::value::{Known, Type, Value};
use super::{Outcome, helpers};
use crate::sql::joined;

/// The first type that isn't that of NULL.
fn leader(values: &[Value]) -> Type {
    values.iter().map(own_type).find(|it| *it != Type::Null).unwrap_or(Type::Null)
}

/// Converts the values to the type of `leader`, and gives what `build` makes of them.
fn picked(
    translator: &mut Translator,
    values: Vec<Value>,
    leader: Type,
    build: impl FnOnce(&[Value]) -> String,
) -> Outcome {
    let is_number = |it: &Value| it.value_type.is_number() || it.value_type == Type::Null;
    let stays_number = leader.is_text() && values.iter().all(is_number);
    let (values, value_type) = convert::alike(translator, values, if stays_number { Type::Decimal } else { leader })?;
    let known = if stays_number && value_type.is_number() { Known::TextInOracle } else { Known::Nothing };
    Ok(Value { known, ..Value::atom(value_type, build(&values)) })
}

/// A result past the last test is that of `ELSE`.
fn case_text(subject: Option<&str>, tests: &[String], results: &[Value]) -> String {
    let branches = tests.iter().zip(results).map(|(test, result)| format!("WHEN {test} THEN {result}"));
    let otherwise = results.get(tests.len()).map(|result| format!("ELSE {result}"));
    format!("CASE {} END", joined(subject.map(str::to_owned).into_iter().chain(branches).chain(otherwise), " "))
}

pub fn coalesce(translator: &mut Translator, values: Vec<Value>) -> Outcome {
    let leader = leader(&values);
    picked(translator, values, leader, |values| format!("coalesce({})", joined(values, ", ")))
}

pub fn nvl2(translator: &mut Translator, tested: Value, then: Value, otherwise: Value) -> Outcome {
    let test = format!("{} IS NOT NULL", tested.never_empty().side());
    let results = vec![then, otherwise];
    let leader = leader(&results);
    picked(translator, results, leader, |results| case_text(None, &[test], results))
}

pub fn nullif(translator: &mut Translator, value: Value, other: Value) -> Outcome {
    let values = vec![value, other];
    let leader = leader(&values);
    let padded = values.iter().all(|it| it.value_type == Type::Char);
    let (values, _) = convert::alike(translator, values, leader)?;
    if padded && values[1].can_repeat() {
        let other = &values[1];
        let text = |it: &Value| format!("CASE WHEN rtrim({it}, ' ') = rtrim({other}, ' ') THEN NULL ELSE {it} END");
        return Ok(values[0].shared(|it| Value::atom(Type::Char, text(it))));
    }
    Ok(Value::call(values[0].value_type, "nullif", &values))
}

pub fn case(
    translator: &mut Translator,
    operand: Option<&Expr>,
    whens: &[CaseWhen],
    otherwise: Option<&Expr>,
) -> Outcome {
    let tests = translator.values(operand.into_iter().chain(whens.iter().map(|it| &it.condition)))?;
    let tests = match operand {
        Some(_) => convert::comparable(translator, tests)?,
        None => tests.into_iter().map(convert::condition).collect::<Outcome<_>>()?,
    };
    let mut tests: Vec<String> = tests.into_iter().map(|it| it.text).collect();
    let subject = operand.map(|_| tests.remove(0));
    let results = translator.values(whens.iter().map(|it| &it.result).chain(otherwise))?;
    let leader = leader(&results);
    picked(translator, results, leader, |results| case_text(subject.as_deref(), &tests, results))
}

/// NULL matches NULL. The first value to search for and the first result give the types, and NULL there means text.
pub fn decode(translator: &mut Translator, values: &[Value]) -> Outcome {
    let pairs = values[1..].chunks_exact(2);
    let results: Vec<Value> = pairs.clone().map(|pair| &pair[1]).chain(pairs.remainder()).cloned().collect();
    let compared: Vec<Value> = [&values[0]].into_iter().chain(pairs.map(|pair| &pair[0])).cloned().collect();
    let is_number = |it: &Value| it.value_type.is_number() || matches!(it.value_type, Type::Null | Type::Unknown);
    let search_type = match own_type(&compared[1]) {
        Type::Null if leader(&compared[1..]) == Type::Null => leader(&compared),
        Type::Null if compared.iter().all(is_number) => Type::Decimal,
        Type::Null => Type::Text,
        own => own,
    };
    let (compared, _) = convert::alike(translator, compared, search_type)?;
    let (subject, searched) = (&compared[0], &compared[1..]);
    let is_literal = |it: &Value| it.as_text().is_some() || convert::number_literal(&it.text).is_some();
    let test = |it: &Value| match it.value_type {
        Type::Null if it.text == "NULL" => format!("{} IS NULL", subject.side()),
        _ if is_literal(it) => format!("{} = {it}", subject.side()),
        _ => format!("{} IS NOT DISTINCT FROM {}", subject.side(), it.side()),
    };
    let (subject, tests): (_, Vec<String>) = if searched.iter().all(is_literal) {
        (Some(subject.text.clone()), searched.iter().map(Value::to_string).collect())
    } else if subject.can_repeat() || searched.len() == 1 {
        (None, searched.iter().map(test).collect())
    } else {
        let items = joined(searched.iter().cloned().map(convert::exact), ", ");
        let position = format!("list_position([{items}], {})", convert::exact(subject.clone()));
        (Some(position), (1..=searched.len()).map(|it| it.to_string()).collect())
    };
    let result_type = match own_type(&results[0]) {
        Type::Null if leader(&results) == Type::Unknown => Type::Unknown,
        Type::Null => Type::Text,
        own => own,
    };
    picked(translator, results, result_type, |results| case_text(subject.as_deref(), &tests, results))
}

/// `greatest` or `least`. DuckDB's pass over NULL, and Oracle's give it.
pub fn extreme(translator: &mut Translator, name: &str, values: Vec<Value>) -> Outcome {
    let leader = leader(&values);
    let (values, value_type) = convert::alike(translator, values, leader)?;
    if !values.iter().all(Value::can_repeat) {
        let list = Value::atom(Type::Other, format!("[{}]", joined(values.into_iter().map(convert::exact), ", ")));
        let helper = if name == "least" { &helpers::LEAST } else { &helpers::GREATEST };
        return Ok(translator.call(helper, value_type, &[&list]));
    }
    let may_be_null = |it: &&Value| !matches!(it.known, Known::Text(_) | Known::Integer(_) | Known::Clock);
    let tests = joined(values.iter().filter(may_be_null).map(|it| format!("{} IS NOT NULL", it.side())), " AND ");
    let call = Value::call(value_type, name, &values);
    Ok(if tests.is_empty() { call } else { Value::atom(value_type, case_text(None, &[tests], &[call])) })
}
