//! DuckDB as it is in the browser: how it is confined, and what it lacks.

use sqlparser::ast::{BinaryOperator as Op, Expr, TypedString};

use crate::expr::{Clock, Part, Slot, called, each_child};
use crate::flow::{Flow, Lookup, QueryStep, Test};
use crate::sql::ERRORS_AS_JSON;
use crate::types::{DataType, Kind};
use crate::warehouse::duckdb::session::KEEP_TRY;

/// SQL may come from a stranger's link. The order matters: each of the last two forbids what precedes it.
const LOCK: &str = "
    SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false;
    SET allow_community_extensions = false;
    SET allowed_directories = ['samples/'];
    SET enable_external_access = false;
    SET lock_configuration = true;";

/// From here on it reaches no URL, no extension and no file outside `samples/`.
pub fn confine() -> String {
    format!("{KEEP_TRY}; {ERRORS_AS_JSON};{LOCK}")
}

pub fn is_beyond(data_type: &DataType) -> bool {
    data_type.kinds().any(|kind| matches!(kind, Kind::TimestampWithZone | Kind::TimeWithZone | Kind::Json))
}

/// DuckDB names each function and type that is about a time zone or JSON with one of these.
const FAMILIES: [&str; 5] = ["json", "timezone", "timestamptz", "timetz", "to_timestamp"];

/// Any word counts that might be about one. So does a `PIVOT` without its values, which is several statements to DuckDB.
fn query_reaches_beyond(step: &QueryStep) -> bool {
    let is_beyond = |part: &Part| match part {
        Part::Plain(word) => {
            let word = word.to_lowercase();
            ["zone", "->", "->>"].contains(&word.as_str()) || FAMILIES.iter().any(|family| word.contains(family))
        }
        other => *other == Part::Clock(Clock::Zoned),
    };
    step.query.is_data_dependent() || step.select.iter().flat_map(|it| &it.pieces).any(|it| is_beyond(&it.part))
}

/// Whether any part of the expression is about a time zone or JSON.
fn reaches_beyond(expr: &mut Expr) -> bool {
    let is_itself = match &*expr {
        Expr::AtTimeZone { .. } | Expr::BinaryOp { op: Op::Arrow | Op::LongArrow, .. } => true,
        Expr::Cast { data_type, .. } | Expr::TypedString(TypedString { data_type, .. }) => {
            data_type.to_string().parse().is_ok_and(|data_type| is_beyond(&data_type))
        }
        Expr::Function(_) => called(expr).is_some_and(|name| FAMILIES.iter().any(|family| name.contains(family))),
        _ => Slot::of(expr) == Some(Slot::Clock(Clock::Zoned)),
    };
    is_itself || each_child(expr, |child| if reaches_beyond(child) { Err(()) } else { Ok(()) }).is_err()
}

/// DuckDB in the browser has no time zones and no JSON. It would refuse some of this, and take the rest as UTC.
pub fn needs_server(flow: &Flow) -> bool {
    let datastores = flow.reads.iter().map(|read| &read.datastore).chain(flow.target.iter().map(|t| &t.datastore));
    let types = datastores.flat_map(|datastore| datastore.columns.values().map(|column| &column.data_type));
    let expressions = flow.branches().flat_map(|branch| {
        let conditions = branch.joins.iter().filter_map(|join| join.condition.as_ref());
        let conditions = conditions.chain(branch.lookups.iter().flat_map(Lookup::inputs));
        conditions.chain(branch.filters.iter().map(|f| &f.condition)).chain(branch.mappings.iter().map(|m| &m.value))
    });
    let checks =
        flow.constraints.iter().filter_map(|it| if let Test::Check(check) = &it.test { Some(&**check) } else { None });
    let mut expressions = expressions.chain(checks).chain(flow.reads.iter().flat_map(|read| &read.filters));
    types.chain(flow.variables.iter().map(|variable| &variable.data_type)).any(is_beyond)
        || flow.queries().any(query_reaches_beyond)
        || expressions.any(|bound| reaches_beyond(&mut Expr::clone(&bound.expression.tree)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Expression;

    #[test]
    fn zones_and_json_are_told_by_what_is_computed_and_not_by_names() {
        let is_beyond = |text| reaches_beyond(&mut Expr::clone(&Expression::parse(text).unwrap().tree));
        for text in [
            "year(now())",
            "a AT TIME ZONE 'UTC'",
            "s.a ->> 'k'",
            "a::JSON[]",
            "TIMESTAMPTZ '2024-01-01'",
            "to_json(a)",
        ] {
            assert!(is_beyond(text), "{text}");
        }
        for text in ["s.timezone", "'json -> now()'", "list_transform(a, x -> x + 1)", "current_date"] {
            assert!(!is_beyond(text), "{text}");
        }
    }
}
