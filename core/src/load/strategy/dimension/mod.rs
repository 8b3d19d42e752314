//! A merge with surrogate keys, which can keep the history of each member.

pub mod amendments;
mod columns;
mod member;
mod next;
pub mod spans;
mod times;
mod versions;

use member::Member;
pub use times::observed_at;

use super::{Diff, missing, tombstones};
use crate::api::{Outcome, Phase};
use crate::flow::{CHANGED_ON, DELETES, SEEN};
use crate::load::change_set::{
    CHANGES, INSERT, NOTE, OP, ROW, UPDATE, change, count_of, count_only, counted_as, deletion,
};
use crate::load::stage::latest_condition;
use crate::load::work::{self, IS_GOOD, WORK, qualified};
use crate::load::{LoadContext, compare};
use crate::sql::{Name, joined, subquery};

pub const REBUILD_MEMBERS: &str = "Work out the versions of each member that changed";

/// The incoming row that made a version, and those that changed a stored one.
const INSERTED_BY: Name = Name("#sw inserted by");
const UPDATED_BY: Name = Name("#sw updated by");
/// Whether this step ends the version because the source lacks its member, and because a row deletes it.
const IS_CLOSED_NOW: Name = Name("#sw closed now");
const IS_DELETED_NOW: Name = Name("#sw deleted now");

pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let member = Member::new(step);
    if let Some(tables) = next::first_load(&member) {
        return Diff { statements: Vec::new(), tables };
    }
    let general =
        || vec![Phase::Diff.statement("diff.versions", REBUILD_MEMBERS, work::create(CHANGES, &changes(step, stored)))];
    let statements = next::shortcut(&member, stored).unwrap_or_else(general);
    Diff::located(step, statements)
}

/// No key is given twice, though its member is deleted. `None` if the load gives no keys.
pub fn last_key_assignment(step: &LoadContext, has_changes: bool) -> Option<String> {
    if !step.strategy().has_members() {
        return None;
    }
    let key = Member::new(step).given_key?;
    let tables = [step.table()].into_iter().chain(has_changes.then(|| CHANGES.to_owned()));
    Some(format!(
        "last_key = greatest(last_key, {})",
        joined(tables.map(|it| format!("(SELECT max({key}) FROM {it})")), ", ")
    ))
}

/// On a stored row: a deletion takes its member away, where there are no versions and no column to mark it.
fn removed_condition(step: &LoadContext) -> Option<String> {
    let is_last = format!("coalesce(new.{CHANGED_ON} >= list_max(old.{SEEN}), true)");
    let deletions = format!(
        "SELECT 1 FROM {} AS new WHERE {} AND new.{DELETES} AND {is_last}",
        tombstones::TOMBSTONES,
        step.on_key()
    );
    tombstones::removes_rows(step).then(|| format!("EXISTS ({deletions}){}", missing::unless_referred_to(step)))
}

/// The query of the changes, for any rows in any order.
pub fn changes(step: &LoadContext, stored: &str) -> String {
    next::first_changes(&Member::new(step)).unwrap_or_else(|| changes_of(step, stored, None))
}

/// The same for the members whose natural keys a query gives. It then deletes no missing member.
fn changes_of(step: &LoadContext, stored: &str, only: Option<&str>) -> String {
    let member = Member::new(step);
    let goes: Vec<String> = removed_condition(step).into_iter().chain(missing::deleted_condition(step)).collect();
    let remaining =
        format!("SELECT * FROM {stored} AS old WHERE NOT {}", compare::any(goes.iter().map(|it| format!("({it})"))));
    // Where there are versions, closing one is part of working them out.
    let closing = if member.is_versioned { None } else { missing::closing(step) };
    let before = match &closing {
        Some((name, closed, is_closed)) => {
            format!(
                "(SELECT * REPLACE (CASE WHEN {is_closed} THEN {closed} ELSE old.{name} END AS {name}) FROM remaining AS old)"
            )
        }
        None => "remaining".to_owned(),
    };
    let mut ctes = vec![format!(
        "-- The stored rows that this step doesn't delete.\nremaining AS NOT MATERIALIZED {}",
        subquery(&remaining)
    )];
    ctes.extend(versions::ctes(&member, &before, only.unwrap_or(&versions::touched(&member, &before))));

    let same_version = joined(
        [step.on_key()].into_iter().chain(member.given_key.map(|key| format!("old.{key} = new.{key}"))),
        " AND ",
    );
    let (beside, own): (Vec<_>, Vec<_>) =
        step.stored_columns().into_iter().partition(|it| step.target.kept_beside.contains(it));
    let op = format!(
        "CASE WHEN old.{ROW} IS NULL THEN {INSERT}\n  WHEN {} THEN {UPDATE}\n  WHEN {} THEN {NOTE} END",
        compare::any_differs(step, own),
        compare::any_differs(step, beside)
    );
    let is_rebuilt = format!("EXISTS (SELECT 1 FROM versions AS new WHERE {})", step.on_key());
    let mut parts = vec![
        format!(
            "SELECT * FROM (\n{}\nFROM versions AS new LEFT JOIN remaining AS old ON {same_version}\n) WHERE {OP} IS NOT NULL",
            change(qualified("new", step.stored_columns()), &op, &format!("old.{ROW}"), "CAST(NULL AS VARCHAR)")
        ),
        format!(
            "{}\nFROM remaining AS old\nWHERE {is_rebuilt} AND NOT EXISTS (SELECT 1 FROM versions AS new WHERE {same_version})",
            deletion(step, "NULL")
        ),
    ];
    parts.extend(removed_condition(step).map(|is_removed| {
        format!("{}\nFROM {stored} AS old WHERE {is_removed}", deletion(step, &counted_as(Outcome::Deleted)))
    }));
    if only.is_none() && (closing.is_some() || missing::deleted_condition(step).is_some()) {
        parts.extend(missing::changes(step, stored, Some(&is_rebuilt)));
    }
    parts.extend(counts(&member));
    work::with(&ctes, &format!("{}\nORDER BY {}", parts.join("\nUNION ALL\n"), member.order()))
}

/// Each incoming row counts once, however many versions it changes. One that made a version isn't also an update.
fn counts(member: &Member) -> Vec<String> {
    let step = member.step;
    let count = |outcome: Outcome, rows: String| format!("{} FROM {rows}", count_only(step, outcome));
    let updated = format!("SELECT unnest({UPDATED_BY}) AS id FROM versions EXCEPT SELECT {INSERTED_BY} FROM versions");
    let mut parts = vec![
        count(
            Outcome::Inserted,
            format!("(SELECT DISTINCT {INSERTED_BY} FROM versions WHERE {INSERTED_BY} IS NOT NULL)"),
        ),
        count(Outcome::Updated, format!("({updated}) WHERE id IS NOT NULL")),
    ];
    if step.scope.is_reload() {
        parts.push(format!("{} FROM incoming WHERE is_restored", count_of(step, "whole", Outcome::Restored)));
        parts.push(format!("{} FROM amended WHERE is_overwritten", count_of(step, "whole", Outcome::Overwritten)));
    }
    if step.target.load.deletes {
        parts.push(count(Outcome::Deleted, format!("versions WHERE {IS_DELETED_NOW}")));
    }
    if member.closes_versions() {
        parts.push(format!("{} FROM versions WHERE {IS_CLOSED_NOW}", count_of(step, "versions", Outcome::Missing)));
    }
    // Without versions, an earlier change of a member leaves no trace.
    if let Some(is_latest) = latest_condition(step)
        && !member.is_versioned
    {
        parts.push(count(Outcome::Superseded, format!("{WORK} AS new WHERE {IS_GOOD} AND NOT {is_latest}")));
    }
    parts
}
