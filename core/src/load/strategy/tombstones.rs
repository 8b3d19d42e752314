//! The deletions of a change feed, which a [table beside the target](tables::tombstones) remembers.

use crate::api::{Phase, Statement};
use crate::flow::{CHANGED_ON, DELETES};
use crate::load::change_set::{TableChange, replacement};
use crate::load::work::{self, DELETING, IS_GOOD, STATUS, SUPERSEDED, WORK, good_or};
use crate::load::{LoadContext, compare, tables};
use crate::project::{Role, Strategy};
use crate::sql::{self, Name, aliased, joined, names};
use crate::types::Kind;

/// That table as it will be, for the keys of the work table.
pub const TOMBSTONES: &str = "temp.tombstones";
const IS_NEW: Name = Name("#sw is new");

pub fn stored(step: &LoadContext) -> Option<String> {
    tables::tombstones(step.target).map(|(table, _)| sql::table(&table))
}

/// Whether a deletion takes its key's rows away, and doesn't mark or end them.
pub fn removes_rows(step: &LoadContext) -> bool {
    let is_versioned = step.strategy().has_members() && step.target.datastore.validity().is_some();
    step.target.load.deletes && step.role(Role::Deleted).is_none() && !is_versioned
}

/// On `old`: a good row or a deletion has its key.
fn is_given(step: &LoadContext) -> String {
    format!("EXISTS (SELECT 1 FROM {WORK} AS new WHERE {} AND {})", good_or(&[DELETING]), step.on_key())
}

/// A deletion stands unless a change of values follows it at the same time or, in a merge, at any time.
pub fn gather(step: &LoadContext) -> Vec<Statement> {
    let Some(stored) = stored(step) else { return Vec::new() };
    let (keys, sequence) = (names(step.key), compare::sequence_columns(step));
    let [columns, descending] = ["", " DESC"].map(|way| joined(sequence.iter().map(|it| format!(", {it}{way}")), ""));
    let is_relevant = match step.strategy() {
        Strategy::Merge if step.scope.overrides() => "false".to_owned(),
        Strategy::Snapshot => "true".to_owned(),
        _ => is_given(step),
    };
    let rivals = if step.strategy() == Strategy::Merge { keys.clone() } else { format!("{keys}, {CHANGED_ON}") };
    let is_last = |among: &str| {
        format!("row_number() OVER (PARTITION BY {among} ORDER BY {CHANGED_ON} DESC{descending}, {IS_NEW} DESC) = 1")
    };
    let keeps_values = step.strategy().has_members() && !sequence.is_empty();
    let query = format!(
        "SELECT {keys}, {CHANGED_ON}, {DELETES}{columns}
FROM (
  SELECT {keys}, {CHANGED_ON}, {DELETES}{columns}, false AS {IS_NEW} FROM {stored} AS old WHERE {is_relevant}
  UNION ALL
  SELECT {keys}, {}, {STATUS} IS NOT NULL{columns}, true FROM {WORK} AS new WHERE {}
)
QUALIFY CASE WHEN {DELETES} THEN {} ELSE {} END",
        aliased(&compare::change_time(step), CHANGED_ON),
        good_or(&[DELETING]),
        is_last(&rivals),
        if keeps_values { is_last(&format!("{rivals}, {DELETES}")) } else { "false".to_owned() },
    );
    let name = "Put the deletions in order with earlier ones";
    let gather = Phase::Check.statement("check.tombstones", name, work::create(TOMBSTONES, &query));
    [gather].into_iter().chain(supersede_members(step)).collect()
}

/// In a dimension, a good row is replaced by one at the same time with a later `sequence`, and where deletions remove
/// members, by any later deletion.
fn supersede_members(step: &LoadContext) -> Option<Statement> {
    let time = compare::change_time(step);
    let mut tests = Vec::new();
    if step.target.load.sequence > 0 {
        tests.push(format!(
            "(NOT old.{DELETES} AND old.{CHANGED_ON} = {time} AND {})",
            compare::older_than_stored(step)
        ));
    }
    if removes_rows(step) {
        tests.push(format!("(old.{DELETES} AND old.{CHANGED_ON} >= {time})"));
    }
    if tests.is_empty() || !step.strategy().has_members() {
        return None;
    }
    let is_replaced =
        format!("EXISTS (SELECT 1 FROM {TOMBSTONES} AS old WHERE {} AND {})", step.on_key(), compare::any(tests));
    let status = format!("CASE WHEN {IS_GOOD} AND {is_replaced} THEN {SUPERSEDED} ELSE {STATUS} END");
    let sql = work::create(WORK, &format!("SELECT * REPLACE ({status} AS {STATUS})\nFROM {WORK} AS new"));
    Some(Phase::Check.statement("check.supersede_members", "Set aside the changes that later ones replace", sql))
}

pub fn change(step: &LoadContext) -> Option<TableChange> {
    let (table, datastore) = tables::tombstones(step.target)?;
    let of_given_keys = |rows: &str| format!("(SELECT * FROM {rows} AS old WHERE {})", is_given(step));
    let rows = [of_given_keys(&sql::table(&table)), of_given_keys(TOMBSTONES)];
    let columns = datastore.columns.into_keys().collect();
    Some(replacement(("tombstones", "the tombstones"), &table, columns, [&rows[0], &rows[1]]))
}

/// The column with the role `deleted`, and what it holds for a key that was deleted at this time. `stored` is what it
/// holds now, which stays where every run would give another time. `None` unless deletions mark rows.
pub fn closed<'a>(step: &LoadContext<'a>, time: &str, stored: &dyn Fn(Name) -> String) -> Option<(Name<'a>, String)> {
    let (name, data_type) = step.role(Role::Deleted)?;
    let at = format!("CAST({time} AS {data_type})");
    let value = match data_type.kind() {
        Kind::Boolean => "true".to_owned(),
        _ => format!("CASE WHEN {time} = {} THEN coalesce({}, {at}) ELSE {at} END", step.instant(), stored(name)),
    };
    step.target.load.deletes.then_some((name, value))
}
