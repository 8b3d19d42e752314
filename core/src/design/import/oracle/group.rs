//! Aggregates and analytic functions.

use sqlparser::ast::{
    self, DuplicateTreatment, Expr, Function, FunctionArgumentClause as Clause, FunctionArgumentList, NullTreatment,
    OrderByExpr, OrderBySort, WindowFrameBound as Bound, WindowFrameUnits, WindowType,
};

use super::functions::unknown;
use super::tokens::{KEEP_FIRST, KEEP_LAST};
use super::translator::Translator;
use super::value::{Level, Type, Value};
use super::{Outcome, convert, helpers, number};
use crate::sql::joined;

const AGGREGATES: &str = "COUNT SUM AVG MIN MAX MEDIAN STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP LISTAGG";

pub fn is_aggregate(name: &str) -> bool {
    AGGREGATES.split(' ').any(|it| it == name)
}

/// What rows are ordered by.
struct Key {
    value: Value,
    is_descending: bool,
    has_nulls_first: bool,
}

impl Key {
    fn reversed(self) -> Self {
        Self { is_descending: !self.is_descending, has_nulls_first: !self.has_nulls_first, ..self }
    }
}

/// NULL is the greatest value to Oracle, and always the last to DuckDB.
fn keys(translator: &mut Translator, order: &[OrderByExpr]) -> Outcome<Vec<Key>> {
    let key = |item: &OrderByExpr| {
        let value = translator.value(&item.expr)?;
        let is_descending = matches!(item.options.sort, Some(OrderBySort::Desc));
        let has_nulls_first = item.options.nulls_first.unwrap_or(is_descending);
        Ok(Key { value: convert::settled(translator, value)?, is_descending, has_nulls_first })
    };
    order.iter().map(key).collect()
}

fn order_by(keys: &[Key]) -> String {
    let item = |key: &Key| {
        let direction = if key.is_descending { " DESC" } else { "" };
        format!("{}{direction}{}", key.value, if key.has_nulls_first { " NULLS FIRST" } else { "" })
    };
    format!("ORDER BY {}", joined(keys.iter().map(item), ", "))
}

/// ` OVER (…)`, or nothing.
fn window(translator: &mut Translator, function: &Function) -> Outcome<String> {
    let window = match &function.over {
        None => return Ok(String::new()),
        Some(WindowType::WindowSpec(window)) if window.window_name.is_none() => window,
        Some(_) => return Err("a named window has no translation".to_owned()),
    };
    let mut clauses = Vec::new();
    if !window.partition_by.is_empty() {
        let values = translator.values(&window.partition_by)?;
        clauses.push(format!("PARTITION BY {}", joined(values.into_iter().map(Value::never_empty), ", ")));
    }
    let keys = keys(translator, &window.order_by)?;
    if !keys.is_empty() {
        clauses.push(order_by(&keys));
    }
    if let Some(frame) = &window.window_frame {
        let is_of_days =
            frame.units == WindowFrameUnits::Range && keys.first().is_some_and(|it| it.value.value_type.is_time());
        let start = bound(translator, &frame.start_bound, is_of_days)?;
        let end = bound(translator, frame.end_bound.as_ref().unwrap_or(&Bound::CurrentRow), is_of_days)?;
        clauses.push(format!("{} BETWEEN {start} AND {end}", frame.units));
    }
    Ok(format!(" OVER ({})", clauses.join(" ")))
}

fn bound(translator: &mut Translator, bound: &Bound, is_of_days: bool) -> Outcome<String> {
    let (distance, side) = match bound {
        Bound::Preceding(Some(distance)) => (distance, "PRECEDING"),
        Bound::Following(Some(distance)) => (distance, "FOLLOWING"),
        _ => return Ok(bound.to_string()),
    };
    let mut distance = translator.value(distance)?;
    if !distance.value_type.is_interval() {
        distance = convert::number(translator, distance)?;
        if is_of_days {
            distance = translator.call(&helpers::DAYS, Type::Duration, &[&distance]);
        }
    }
    Ok(format!("{} {side}", distance.at(Level::Atom)))
}

/// `MIN(a) KEEP (DENSE_RANK FIRST ORDER BY b)` is the first `a` in the order of `b` and then of `a`.
fn kept(translator: &mut Translator, name: &str, is_last: bool, order: &[OrderByExpr], values: &[Value]) -> Outcome {
    let ("MIN" | "MAX", [value]) = (name, values) else {
        return Err("`KEEP` has a translation only with `MIN` and `MAX`".to_owned());
    };
    let value = convert::settled(translator, value.clone())?;
    let mut keys: Vec<Key> =
        keys(translator, order)?.into_iter().map(|it| if is_last { it.reversed() } else { it }).collect();
    keys.push(Key { value: value.clone(), is_descending: name == "MAX", has_nulls_first: false });
    Ok(Value::atom(value.value_type, format!("first({value} {})", order_by(&keys))))
}

/// Whether the call has `KEEP` with `LAST` or `FIRST`, if it has either.
fn keeps_last(function: &Function) -> Option<bool> {
    let Expr::Value(value) = &function.within_group.first()?.expr else { return None };
    let ast::Value::Placeholder(mark) = &value.value else { return None };
    [KEEP_FIRST, KEEP_LAST].contains(&mark.as_str()).then(|| mark == KEEP_LAST)
}

pub fn call(
    translator: &mut Translator,
    name: &str,
    function: &Function,
    list: &FunctionArgumentList,
    mut values: Vec<Value>,
) -> Outcome {
    let over = window(translator, function)?;
    if let Some(is_last) = keeps_last(function) {
        let call = kept(translator, name, is_last, &function.within_group[1..], &values)?;
        return Ok(Value::atom(call.value_type, call.text + &over));
    }
    let mut nulls = function.null_treatment;
    for clause in &list.clauses {
        match clause {
            Clause::IgnoreOrRespectNulls(treatment) => nulls = Some(*treatment),
            _ => return Err(format!("`{clause}` has no translation")),
        }
    }
    if function.filter.is_some() || (name != "LISTAGG" && !function.within_group.is_empty()) {
        return Err(format!("`{name}` has no translation with `FILTER` or `WITHIN GROUP`"));
    }
    let distinct = if list.duplicate_treatment == Some(DuplicateTreatment::Distinct) { "DISTINCT " } else { "" };
    let nulls = if nulls == Some(NullTreatment::IgnoreNulls) { " IGNORE NULLS" } else { "" };
    let written = |value_type: Type, name: &str, values: &[Value]| {
        Value::atom(value_type, format!("{}({distinct}{}{nulls}){over}", name.to_lowercase(), joined(values, ", ")))
    };
    let is_of_numbers = !matches!(name, "COUNT" | "MIN" | "MAX" | "LISTAGG") && is_aggregate(name);
    if let Some(first) = values.first_mut() {
        *first = match name {
            "NTILE" => convert::integer(translator, first.clone())?,
            "LISTAGG" => convert::text(translator, first.clone())?,
            _ if is_of_numbers || name == "RATIO_TO_REPORT" => convert::number(translator, first.clone())?,
            _ => convert::settled(translator, first.clone())?,
        };
    }
    let own = values.first().map_or(Type::Null, |it| it.value_type);
    Ok(match (name, values.len()) {
        ("COUNT", 0) => Value::atom(Type::Integer, format!("count(*){over}")),
        ("COUNT", 1) => written(Type::Integer, name, &values),
        ("SUM", 1) => written(own.max(Type::Whole), name, &values),
        ("AVG", 1) => written(own.max(Type::Quotient), name, &values),
        ("MIN" | "MAX", 1) => written(own, name, &values),
        ("MEDIAN", 1) => written(own.max(Type::Decimal), name, &[convert::exact(values.remove(0))]),
        ("STDDEV_POP" | "STDDEV_SAMP" | "VAR_POP" | "VAR_SAMP" | "STDDEV" | "VARIANCE", 1) => {
            number::assume_floating(translator, name);
            let sample = written(Type::Float, name, &values);
            if name.contains('_') {
                return Ok(sample);
            }
            // Of one value Oracle gives 0, as the form for a population does.
            Value::call(Type::Float, "coalesce", [sample, written(Type::Float, "var_pop", &values)])
        }
        ("LISTAGG", 1 | 2) => {
            let separator = match values.get(1).filter(|it| it.value_type != Type::Null) {
                Some(separator) => convert::text(translator, separator.clone())?.text,
                None => "''".to_owned(),
            };
            let keys = keys(translator, &function.within_group)?;
            let keys: Vec<Key> = keys.into_iter().filter(|it| !is_constant(&it.value)).collect();
            let order = if keys.is_empty() { String::new() } else { format!(" {}", order_by(&keys)) };
            Value::atom(Type::Text, format!("string_agg({distinct}{}, {separator}{order}){over}", values[0]))
        }
        _ if over.is_empty() => return Err(unknown(name, values.len())),
        ("ROW_NUMBER" | "RANK" | "DENSE_RANK", 0) | ("NTILE", 1) => written(Type::Integer, name, &values),
        ("PERCENT_RANK" | "CUME_DIST", 0) => {
            number::assume_floating(translator, name);
            written(Type::Float, name, &values)
        }
        ("FIRST_VALUE" | "LAST_VALUE", 1) => written(own, name, &values),
        ("LAG" | "LEAD", 1..=3) | ("NTH_VALUE", 2) => {
            if let Some(offset) = values.get_mut(1) {
                *offset = convert::integer(translator, offset.clone())?;
            }
            let mut value_type = own;
            if let Some(default) = values.get(2).cloned() {
                // DuckDB casts the default to the type of the value, which could round it.
                let (pair, widest) = convert::alike(translator, vec![values[0].clone(), default], own)?;
                let wider = widest.data_type().filter(|_| widest > own.max(Type::Text));
                values[0] = wider.map_or(pair[0].clone(), |to| pair[0].cast(widest, &to.to_string()));
                (values[2], value_type) = (pair[1].clone(), widest);
            }
            written(value_type, name, &values)
        }
        ("RATIO_TO_REPORT", 1) => {
            let total = Value::call(own, "nullif", [written(own, "sum", &values), Value::integer(0)]);
            values[0].operation("/", &total, Level::Product, own.max(Type::Quotient))
        }
        _ => return Err(unknown(name, values.len())),
    })
}

/// DuckDB refuses to order an aggregate's values by one.
fn is_constant(value: &Value) -> bool {
    value.value_type == Type::Null || value.as_text().is_some() || value.as_integer().is_some()
}
