//! The usual change of a dimension: one row for a member, later than all that is stored of it. It is the first version,
//! ends the open one or overwrites, so no history need be put in order. The result is that of [`versions`](super::versions).

use super::{Member, versions};
use crate::api::{Outcome, Phase, Statement};
use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::flow::{CHANGED_ON, GENERATION, NOTES, SEEN};
use crate::load::change_set::{BOOKKEEPING, CHANGES, INSERT, NOTE, ROW, Rows, TableChange, UPDATE, change, counted_as};
use crate::load::strategy::missing;
use crate::load::tables::{self, Bookkeeping};
use crate::load::work::{self, IS_GOOD, WORK, qualified};
use crate::load::{RunMode, carried, compare};
use crate::project::{Missing, Role};
use crate::sql::{Name, aliased, joined, names, select, subquery};

pub const COUNT_UNUSUAL: &str = "diff.count_unusual";
/// Each row that says something new, with what a next version takes from the open one.
const NEWS: &str = "temp.news";
const TIME: Name = Name("#sw time");
/// The surrogate key of the member's open version.
const OWNER: Name = Name("#sw owner");
const STARTS: Name = Name("#sw starts");
const OVERWRITES: Name = Name("#sw overwrites");
const IS_NEXT: Name = Name("#sw is next");

/// `None` unless nothing but its own row changes a member. The statements won't do if [`COUNT_UNUSUAL`] finds any rows.
pub fn shortcut(member: &Member, stored: &str) -> Option<Vec<Statement>> {
    let step = member.step;
    if !step.flow.takes_shortcuts || step.target.load.deletes || step.has_repeated_keys || step.starts_empty() {
        return None;
    }
    let is_adopted = step.scope.before.fingerprint.is_none();
    if is_adopted || step.target.load.missing == Missing::Close || step.role(Role::Deleted).is_some() {
        return None;
    }
    let key = member.given_key?;
    let changes = work::create(CHANGES, &changes(member, stored, key));
    Some(vec![
        Phase::Diff.statement(
            "diff.news",
            "Find the rows that say something new",
            work::create(NEWS, &news(member, stored, key)),
        ),
        Phase::Diff.statement(COUNT_UNUSUAL, "Count those that are late", count_unusual(member)),
        Phase::Diff
            .statement("diff.next_versions", "Work out their members' next versions", changes)
            .unless(COUNT_UNUSUAL),
    ])
}

/// A first load in which each row is its member's only version, so that the rows need no copy. `None` for any other.
pub fn first_load(member: &Member) -> Option<Vec<TableChange>> {
    let step = member.step;
    let is_plain =
        !step.has_repeated_keys && tables::tombstones(step.target).is_none() && step.scope.mode != RunMode::Verify;
    if !(step.flow.takes_shortcuts && step.starts_empty() && is_plain) {
        return None;
    }
    let time = compare::change_time(step);
    let versions = format!("{}\nFROM {WORK} AS new WHERE {IS_GOOD}", select(&version(member, MIN_VALID_FROM, &time)));
    let query = format!("SELECT {} FROM {}", names(step.target.stored().columns.keys()), subquery(&versions));
    let insert = TableChange::of_target(step, Rows::Inserted { query, counted: Some(Outcome::Inserted) });
    let mut changes =
        vec![TableChange { id: "first_versions", subject: "each member's first version".to_owned(), ..insert }];
    if let Some(Bookkeeping { table, key, columns, .. }) = Bookkeeping::of(step.target) {
        let query = format!(
            "SELECT {}, {} FROM {WORK} AS new JOIN {} AS old ON {} WHERE {IS_GOOD}",
            qualified("old", &key).join(", "),
            joined(columns.iter().filter_map(|column| bookkeeping(member, column, &time)), ", "),
            step.table(),
            step.on_key()
        );
        let rows = [
            Rows::Deleted { condition: crate::load::change_set::EVERY_ROW.to_owned(), counted: None },
            Rows::Inserted { query, counted: None },
        ];
        changes.extend(rows.map(|rows| TableChange::new(BOOKKEEPING, &table, key.iter().chain(&columns), rows)));
    }
    Some(changes)
}

/// What is kept beside a new version, for the row `new` that was seen at `time`. `None` for any other column.
fn bookkeeping(member: &Member, column: &str, time: &str) -> Option<String> {
    match column {
        SEEN => Some(format!("[{time}]")),
        NOTES => Some(format!("CASE WHEN new.{CHANGED_ON} IS NULL THEN [{{'t': {time}, 'stated': NULL}}] END")),
        GENERATION => Some(member.generation()),
        _ => None,
    }
}

/// The stored columns of a version that starts at `since`, for the row `new` that was seen at `time`.
fn version(member: &Member, since: &str, time: &str) -> Vec<String> {
    let step = member.step;
    let value = |column: &String| {
        let name = Name(column);
        if let Some(value) = bookkeeping(member, column, time) {
            return aliased(&format!("CAST({value} AS {})", step.data_type(column)), column);
        }
        let value = match step.target.datastore.columns[column].role {
            _ if step.mapped().contains(column) => return format!("new.{name}"),
            Some(Role::SurrogateKey) => {
                format!(
                    "{} + row_number() OVER (ORDER BY {})",
                    member.last_key(name),
                    qualified("new", step.key).join(", ")
                )
            }
            Some(Role::ValidFrom) => since.to_owned(),
            Some(Role::ValidTo) => MAX_VALID_TO.to_owned(),
            Some(Role::Current) => "true".to_owned(),
            _ => return format!("new.{name}"),
        };
        aliased(&format!("CAST({value} AS {})", step.data_type(column)), column)
    };
    step.stored_columns().into_iter().map(value).collect()
}

fn news(member: &Member, stored: &str, key: Name) -> String {
    let step = member.step;
    let value = |column: &String| match Name(column) {
        name if member.history.contains(&column) || member.overwritten.contains(&column) => format!("new.{name}"),
        name => aliased(&format!("CASE WHEN old.{key} IS NULL THEN new.{name} ELSE old.{name} END"), column),
    };
    let time = compare::change_time(step);
    let last = format!("greatest(list_max({}), {})", member.seen(), member.validity()[0]);
    let is_dated = step.target.load.is_timed.then(|| format!("new.{CHANGED_ON} IS NOT NULL"));
    let is_plain = is_dated
        .into_iter()
        .chain((!step.scope.remappings.is_empty()).then(|| format!("NOT {}", member.outdated_condition())));
    let items = step.stored_columns().into_iter().map(value).chain([
        format!("{time} AS {TIME}, old.{key} AS {OWNER}"),
        format!("old.{key} IS NULL OR {} AS {STARTS}", compare::any_differs(step, &member.history)),
        format!("{} AS {OVERWRITES}", compare::any_differs(step, &member.overwritten)),
        format!(
            "{} > {} AND (old.{key} IS NULL OR {}) AS {IS_NEXT}",
            member.slot(&time),
            member.slot(&last),
            compare::all(is_plain)
        ),
    ]);
    let items = items.chain(step.target.load.is_timed.then(|| format!("new.{CHANGED_ON}")));
    format!("{}\n{}", select(&items.collect::<Vec<_>>()), member.news(stored))
}

/// Gives a number above 0 if any member needs more than a next version.
fn count_unusual(member: &Member) -> String {
    let (table, on_key) = (member.step.table(), member.step.on_key());
    format!(
        "SELECT (SELECT count(*) FROM {NEWS} WHERE {IS_NEXT} IS NOT TRUE)
  + (SELECT count(*) FROM {table} AS old WHERE EXISTS (SELECT 1 FROM {NEWS} AS new WHERE {OWNER} IS NULL AND {on_key}))
  + (SELECT count(*) FROM {table} AS old WHERE {})
  + count({}){}",
        joined(
            [member.unfilled_condition()]
                .into_iter()
                .chain(member.closes_versions().then(|| format!("({})", versions::leaving_condition(member)))),
            " OR "
        ),
        member.next_instant(),
        carried::later_rows(member.step).map(|rows| format!("\n  + (SELECT count(*) FROM {rows})")).unwrap_or_default()
    )
}

fn changes(member: &Member, stored: &str, key: Name) -> String {
    let step = member.step;
    let time = format!("new.{TIME}");
    let (slot, is_open) = (member.slot(&time), format!("old.{key} = new.{OWNER}"));
    let seen = match member.keeps_all_times() {
        true => format!("list_append({}, {time})", member.seen()),
        false => format!("[list_min({}), {time}]", member.seen()),
    };
    let value = |column: &String| {
        let name = Name(column);
        let ended = |value: &str| {
            format!(
                "CASE WHEN {is_open} AND {STARTS} THEN CAST({value} AS {}) ELSE old.{name} END",
                step.data_type(column)
            )
        };
        let value = match step.target.datastore.columns[column].role {
            _ if column == SEEN => format!("CASE WHEN {is_open} AND NOT {STARTS} THEN {seen} ELSE old.{name} END"),
            Some(Role::ValidTo) => ended(&slot),
            Some(Role::Current) => ended("false"),
            _ if member.overwritten.contains(&column) => return format!("new.{name}"),
            _ => return format!("old.{name}"),
        };
        aliased(&value, column)
    };
    let differs = compare::any_differs(step, &member.overwritten);
    let op = format!("CASE WHEN ({is_open} AND {STARTS}) OR {differs} THEN {UPDATE} ELSE {NOTE} END");
    let outcome =
        format!("CASE WHEN {is_open} AND {OVERWRITES} AND NOT {STARTS} THEN {} END", counted_as(Outcome::Updated));
    let since = format!("CASE WHEN {OWNER} IS NULL THEN {MIN_VALID_FROM} ELSE {slot} END");
    let mut parts = vec![
        format!(
            "{}\nFROM {stored} AS old JOIN {NEWS} AS new ON {}\nWHERE {is_open} OR {differs}",
            change(step.stored_columns().into_iter().map(value).collect(), &op, &format!("old.{ROW}"), &outcome),
            step.on_key()
        ),
        format!(
            "{}\nFROM {NEWS} AS new WHERE {STARTS}",
            change(version(member, &since, &time), INSERT, "NULL", &counted_as(Outcome::Inserted))
        ),
    ];
    parts.extend(missing::changes(step, stored, None));
    parts.join("\nUNION ALL\n")
}
