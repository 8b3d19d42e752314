//! Keeps the latest change of each key, and changes only rows that differ.

use super::{Diff, missing, tombstones};
use crate::api::Outcome;
use crate::flow::{CHANGED_ON, is_bookkeeping};
use crate::load::change_set::{INSERT, OP, ROW, UPDATE, change, counted_as, deletion};
use crate::load::stage::status;
use crate::load::work::{DELETING, IS_GOOD, STATUS, WORK};
use crate::load::{LoadContext, compare};
use crate::project::Role;
use crate::sql::{Name, aliased, joined, subquery};

/// Whether a later change deleted the row's key, where a deletion only marks a row.
const IS_CLOSED: Name = Name("#sw is closed");

pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let parts = [Some(upserts(step, stored)), deletions(step, stored), missing::changes(step, stored, None)];
    Diff::of_query(step, &joined(parts.into_iter().flatten(), "\nUNION ALL\n"))
}

fn upserts(step: &LoadContext, stored: &str) -> String {
    let is_new = format!("old.{ROW} IS NULL");
    let order_columns = if step.target.stores_order() { compare::order_columns(step) } else { Vec::new() };
    let deleted = step.role(Role::Deleted).map(|(name, _)| name.0);
    let (mut items, mut differences, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for column in step.stored_columns() {
        let name = Name(column);
        let differs = format!("old.{0} IS DISTINCT FROM new.{0}", compare::exactly(step, column));
        if step.key.contains(column) {
            items.push(format!("new.{name}"));
        } else if order_columns.contains(column) {
            // A row without a time leaves the stored one.
            let value =
                format!("CASE WHEN {is_new} OR new.{CHANGED_ON} IS NOT NULL THEN new.{name} ELSE old.{name} END");
            items.push(aliased(&value, column));
            notes.push(format!("(new.{CHANGED_ON} IS NOT NULL AND {differs})"));
        } else if deleted == Some(column) && step.target.load.deletes {
            // The deletion itself is what counts.
            items.push(format!("new.{name}"));
            differences.push(format!("(NOT new.{IS_CLOSED} AND {differs})"));
            notes.push(differs);
        } else if step.mapped().contains(column) || deleted == Some(column) {
            items.push(format!("new.{name}"));
            (if is_bookkeeping(column) { &mut notes } else { &mut differences }).push(differs);
        } else {
            items.push(format!("old.{name}"));
        }
    }
    let is_older =
        (status::keeps_the_newer(step) && step.target.stores_order()).then(|| compare::older_than_stored(step));
    let if_older = |then: &str| is_older.as_ref().map(|test| format!(" WHEN {test} THEN {then}")).unwrap_or_default();
    // A later change to the same values is no update, but an older one must not pass it afterwards.
    let is_written = compare::any(differences.iter().cloned().chain(notes.iter().cloned()));
    let op = format!("CASE WHEN {is_new} THEN {INSERT}{}\n  WHEN {is_written} THEN {UPDATE} END", if_older("NULL"));
    let if_updated =
        if notes.is_empty() { "ELSE".to_owned() } else { format!("WHEN {} THEN", compare::any(differences)) };
    let outcome = format!(
        "CASE WHEN {is_new} THEN {}{}\n  {if_updated} {} END",
        counted_as(Outcome::Inserted),
        if_older(&counted_as(Outcome::Superseded)),
        counted_as(Outcome::Updated)
    );
    let is_wanted = joined([format!("{OP} IS NOT NULL")].into_iter().chain(is_older), " OR ");
    format!(
        "{}\nFROM {} AS new\nLEFT JOIN {stored} AS old ON {}\nWHERE {IS_GOOD} AND ({is_wanted})",
        change(items, &op, &format!("old.{ROW}"), &outcome),
        incoming(step),
        step.on_key()
    )
}

/// Where a deletion only marks a row, a change before it still gives the row its values.
fn incoming(step: &LoadContext) -> String {
    let stored = |name: Name| format!("(SELECT max(old.{name}) FROM {} AS old WHERE {})", step.table(), step.on_key());
    let Some((name, closed)) = tombstones::closed(step, &format!("gone.{CHANGED_ON}"), &stored) else {
        return WORK.to_owned();
    };
    let on_key = joined(step.key.iter().map(|column| format!("gone.{0} = new.{0}", Name(column))), " AND ");
    subquery(&format!(
        "SELECT new.* REPLACE (CASE WHEN gone.{CHANGED_ON} IS NULL THEN new.{name} ELSE {closed} END AS {name}),\n  \
         gone.{CHANGED_ON} IS NOT NULL AS {IS_CLOSED}\nFROM {WORK} AS new LEFT JOIN {} AS gone ON {on_key}",
        tombstones::TOMBSTONES
    ))
}

/// `None` without `delete_when`.
fn deletions(step: &LoadContext, stored: &str) -> Option<String> {
    if !step.target.load.deletes {
        return None;
    }
    let deleted = counted_as(Outcome::Deleted);
    let rows = format!("FROM {WORK} AS new JOIN {stored} AS old ON {}\nWHERE {STATUS} = {DELETING}", step.on_key());
    let Some((name, closed)) = tombstones::closed(step, &compare::change_time(step), &|name| format!("old.{name}"))
    else {
        return Some(format!("{}\n{rows}", deletion(step, &deleted)));
    };
    let value = |column: &String| if column == name.0 { closed.clone() } else { format!("old.{}", Name(column)) };
    let has_values = format!("EXISTS (SELECT 1 FROM {WORK} AS new WHERE {IS_GOOD} AND {})", step.on_key());
    let op = format!("CASE WHEN NOT {has_values} THEN {UPDATE} END");
    let items = change(step.stored_columns().into_iter().map(value).collect(), &op, &format!("old.{ROW}"), &deleted);
    Some(format!("{items}\n{rows} AND old.{name} IS DISTINCT FROM {closed}"))
}
