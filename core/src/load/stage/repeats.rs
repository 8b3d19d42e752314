//! Rows of the work table that share a key.

use super::span;
use crate::api::{Phase, Statement};
use crate::compile::constraint::repeats;
use crate::compile::{ERRORS, value_error};
use crate::flow::{CHANGED_ON, Node, SOUGHT, is_lookup_time};
use crate::load::strategy::tombstones;
use crate::load::work::{
    self, BAD_VALUE, CARRIED_ID, CONFLICT, CORRECTED, DELETING, DISMISSED, EXPIRED, IS_GOOD, IS_REJECTED, SKIPPED,
    STATUS, SUPERSEDED, WAITING, WORK, cte, good_or, none_of,
};
use crate::load::{LoadContext, carried, compare};
use crate::project::Strategy;
use crate::sql::{Name, joined, names, time};

pub const FIND_REPEATS: &str = "check.find_repeats";
/// The keys that more than one row has.
const REPEATED: &str = "temp.repeated";
const IS_COPY: Name = Name("#sw is copy");

/// On `new`.
fn is_repeated(step: &LoadContext) -> String {
    format!("EXISTS (SELECT 1 FROM {REPEATED} AS old WHERE {})", step.on_key())
}

/// Identical rows count once. Where a key still has several at one time, nothing says which to load, so all are rejected.
pub fn resolve(step: &LoadContext) -> Vec<Statement> {
    if step.key.is_empty() {
        return Vec::new();
    }
    let find = repeats(step.key, &format!("(SELECT * FROM {WORK} WHERE {})", none_of(&[SKIPPED, CORRECTED])));
    let mut values = names(step.mapped().iter().filter(|column| !is_lookup_time(column) && *column != SOUGHT));
    let mut order = String::new();
    if step.is_traced() {
        // Bad rows may differ in nothing but the values that couldn't be read.
        values += &format!(", CASE WHEN {} IS NOT NULL THEN {} END", Name(ERRORS), carried::identity(step));
    }
    if step.is_traced() || step.target.keeps_input_order() {
        let origins = step.compiled.nodes[&Node::Result].origin_names();
        let first = step.is_traced().then(|| CARRIED_ID.to_string()).into_iter().chain(value_error::named(&origins));
        order.extend(first.reduce(|a, b| format!("{a}, {b}")).map(|columns| format!(" ORDER BY {columns}")));
    }
    let takes_part = none_of(&[SKIPPED, CORRECTED, DISMISSED, WAITING]);
    let copies = format!(
        "SELECT *, row_number() OVER (PARTITION BY {values}{order}) > 1 AS {IS_COPY}\nFROM {WORK} AS new WHERE {takes_part} AND {}",
        is_repeated(step)
    );
    let change = names([step.key, &compare::order_columns(step)].concat());
    let query = format!(
        "SELECT * EXCLUDE ({IS_COPY}) REPLACE (CASE
  WHEN {IS_COPY} THEN {SUPERSEDED}
  WHEN {} AND count_if(NOT {IS_COPY}) OVER (PARTITION BY {change}) > 1 THEN {CONFLICT}
  ELSE {STATUS} END AS {STATUS})
FROM copies
UNION ALL SELECT * FROM {WORK} AS new WHERE NOT ({takes_part} AND {})",
        none_of(&[SUPERSEDED, BAD_VALUE]),
        is_repeated(step)
    );
    let resolve = work::create(WORK, &work::with(&[cte("The rows of those keys.", "copies", &copies)], &query));
    vec![
        Phase::Check.statement(FIND_REPEATS, "Find repeated keys", work::create(REPEATED, &find)),
        Phase::Check
            .statement("check.resolve_repeats", "Keep one of identical rows, and reject those that conflict", resolve)
            .only_if(FIND_REPEATS),
    ]
}

/// On a row of the work table: it is good, or a deletion that takes its key's row away.
pub fn deciding_condition(step: &LoadContext) -> String {
    if tombstones::removes_rows(step) { good_or(&[DELETING]) } else { IS_GOOD.to_owned() }
}

/// On a good row of the work table: it is its key's latest change. `None` if a key can have only one.
pub fn latest_condition(step: &LoadContext) -> Option<String> {
    let (keys, order) = (names(step.key), compare::order(step));
    let latest = format!(
        "SELECT {keys}, max({order}) AS \"#sw latest\" FROM {WORK} AS new WHERE {} GROUP BY {keys}",
        deciding_condition(step)
    );
    let condition =
        format!("EXISTS (SELECT 1 FROM ({latest}) AS old\n  WHERE {} AND old.\"#sw latest\" = {order})", step.on_key());
    compare::is_ordered(step).then_some(condition)
}

/// Where a key has one stored row, only its latest change counts. This follows the checks, so that a bad change hides
/// no good one before it. A bad change gives way to a newer one in any slice, so that slicing changes no outcome.
pub fn supersede_earlier(step: &LoadContext) -> Option<Statement> {
    let has_members = step.strategy().has_members();
    let keeps_history =
        step.strategy() == Strategy::Snapshot || (has_members && step.target.datastore.validity().is_some());
    if !compare::is_ordered(step) || keeps_history || (has_members && !step.is_traced()) {
        return None;
    }
    let (keys, order) = (names(step.key), compare::order(step));
    let mut tests = Vec::new();
    if step.is_traced() {
        let is_due =
            step.target.load.is_timed.then(|| format!("coalesce({CHANGED_ON} <= {}, true)", time(step.scope.bound)));
        let newer = compare::all([step.on_key(), none_of(&[SKIPPED, CORRECTED])].into_iter().chain(is_due));
        let rows = format!(
            "(SELECT {keys}, {STATUS}, {}, {order} AS \"#sw order\" FROM {} AS new)",
            names(compare::order_columns(step)),
            step.all_rows()
        );
        let is_bad = joined([IS_REJECTED.to_owned()].into_iter().chain(span::fatal_condition(step)), " AND NOT ");
        tests.push(format!(
            "({is_bad} AND EXISTS (SELECT 1 FROM {rows} AS old WHERE {newer} AND old.\"#sw order\" > {order}))"
        ));
    }
    // A member's earlier changes still give the columns that keep their first value.
    if !has_members {
        let latest = |among: String| format!("max(CASE WHEN {among} THEN {order} END) OVER (PARTITION BY {keys})");
        let values = latest(format!("{} OR {STATUS} = {EXPIRED}", deciding_condition(step)));
        tests.push(format!("({IS_GOOD} AND {order} < {values})"));
        tests.push(format!("({STATUS} = {DELETING} AND {order} < {})", latest(good_or(&[DELETING, EXPIRED]))));
    }
    let query = format!(
        "SELECT * REPLACE (CASE WHEN {} THEN {SUPERSEDED} ELSE {STATUS} END AS {STATUS})\nFROM {WORK} AS new WHERE {repeated}\n\
         UNION ALL SELECT * FROM {WORK} AS new WHERE NOT {repeated}",
        compare::any(tests),
        repeated = is_repeated(step)
    );
    let name = "Set aside the changes that later ones replace";
    Some(Phase::Check.statement("check.supersede", name, work::create(WORK, &query)).only_if(FIND_REPEATS))
}
