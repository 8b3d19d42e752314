//! The usual change of a dimension: one row for a member, later than all that is stored of it. It is the first version,
//! ends the open one or overwrites, so no history need be put in order. The result is that of [`versions`](super::versions).

use super::{Member, changes_of, versions};
use crate::api::{Outcome, Phase, Statement};
use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::flow::{CHANGED_ON, GENERATION, NOTES, SEEN, SPANS};
use crate::load::change_set::{
    BOOKKEEPING, CHANGES, INSERT, NOTE, OP, ROW, Rows, TableChange, UPDATE, change, counted_as,
};
use crate::load::strategy::missing;
use crate::load::tables::{self, Bookkeeping};
use crate::load::work::{self, IS_GOOD, WORK, qualified};
use crate::load::{LoadContext, RunMode, carried, compare};
use crate::project::Role;
use crate::sql::{Name, aliased, joined, names, select, subquery};

const FIND_UNUSUAL: &str = "diff.find_unusual";
const UNUSUAL: &str = "temp.unusual";
/// Each row that says something new, with what a next version takes from the open one.
const NEWS: &str = "temp.news";
const TIME: Name = Name("#sw time");
/// The surrogate key of the member's open version.
const OWNER: Name = Name("#sw owner");
const STARTS: Name = Name("#sw starts");
const OVERWRITES: Name = Name("#sw overwrites");
const IS_NEXT: Name = Name("#sw is next");

/// `None` where no member can take the usual way. Those that need more than a next version take the general one.
pub fn shortcut(member: &Member, stored: &str) -> Option<Vec<Statement>> {
    let step = member.step;
    if !step.flow.takes_shortcuts || step.target.load.deletes || step.has_repeated_keys || step.starts_empty() {
        return None;
    }
    let is_adopted = step.scope.before.fingerprint.is_none();
    if is_adopted || (!member.is_versioned && step.role(Role::Deleted).is_some()) {
        return None;
    }
    let key = member.given_key?;
    let statement =
        |id: &str, name: &str, table: &str, query: String| Phase::Diff.statement(id, name, work::create(table, &query));
    Some(vec![
        statement("diff.news", "Find the rows that say something new", NEWS, news(member, stored, key)),
        statement(FIND_UNUSUAL, "Find the members that are late, leave or return", UNUSUAL, unusual(member)),
        statement("diff.next_versions", "Work out the others' next versions", CHANGES, changes(member, stored, key)),
        statement(
            "diff.versions",
            "Work out all versions of those members",
            CHANGES,
            with_unusual(member, stored, key),
        )
        .only_if(FIND_UNUSUAL),
    ])
}

/// Whether this is a first load in which each row is its member's only version.
fn is_plain_first_load(step: &LoadContext) -> bool {
    let is_plain =
        !step.has_repeated_keys && tables::tombstones(step.target).is_none() && step.scope.mode != RunMode::Verify;
    step.flow.takes_shortcuts && step.starts_empty() && is_plain
}

/// The changes of a plain first load, as a query. `None` for any other load.
pub fn first_changes(member: &Member) -> Option<String> {
    let step = member.step;
    let version = version(member, MIN_VALID_FROM, &compare::change_time(step));
    let items = change(version, INSERT, "CAST(NULL AS BIGINT)", &counted_as(Outcome::Inserted));
    is_plain_first_load(step)
        .then(|| format!("{items}\nFROM {WORK} AS new WHERE {IS_GOOD}\nORDER BY {}", member.order()))
}

/// The same as changes of the tables, for which the rows need no copy.
pub fn first_load(member: &Member) -> Option<Vec<TableChange>> {
    let step = member.step;
    if !is_plain_first_load(step) {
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
        SPANS => Some("NULL".to_owned()),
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
        .chain([step.undeleted_condition()])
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

/// The natural keys of the members that need more than a next version.
fn unusual(member: &Member) -> String {
    let step = member.step;
    let (table, keys, on_key) = (step.table(), names(step.key), step.on_key());
    let is_leaving = member.closes_versions().then(|| format!("({})", versions::leaving_condition(member)));
    let parts = [
        format!("SELECT {keys} FROM {NEWS} WHERE {IS_NEXT} IS NOT TRUE OR {} IS NOT NULL", member.next_instant()),
        format!(
            "SELECT {keys} FROM {table} AS old WHERE EXISTS (SELECT 1 FROM {NEWS} AS new WHERE {OWNER} IS NULL AND {on_key})"
        ),
        format!(
            "SELECT {keys} FROM {table} AS old WHERE {}",
            joined([member.unfilled_condition()].into_iter().chain(is_leaving), " OR ")
        ),
    ];
    let repaired = carried::later_rows(step).map(|rows| format!("SELECT {keys} FROM {rows}"));
    joined(parts.into_iter().chain(repaired), "\nUNION ")
}

/// All changes. Both ways have given new surrogate keys, so those are given again, in order of natural key.
fn with_unusual(member: &Member, stored: &str, key: Name) -> String {
    let step = member.step;
    let (last, general) = (member.last_key(key), changes_of(step, stored, Some(&format!("FROM {UNUSUAL}"))));
    let (is_new, keys) = (format!("{OP} = {INSERT} AND {key} > {last}"), names(step.key));
    format!(
        "SELECT * REPLACE (\n  CAST(if({is_new}, {last} + row_number() OVER (PARTITION BY {is_new} ORDER BY {keys}, {key}), {key}) AS {}) AS {key}\n)\n\
         FROM (FROM {CHANGES} UNION ALL {})\nORDER BY {key}",
        step.data_type(key.0),
        subquery(&general)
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
    let usual = format!(
        "(SELECT * FROM {NEWS} AS new WHERE NOT EXISTS (SELECT 1 FROM {UNUSUAL} AS old WHERE {}))",
        step.on_key()
    );
    let mut parts = vec![
        format!(
            "{}\nFROM {stored} AS old JOIN {usual} AS new ON {}\nWHERE {is_open} OR {differs}",
            change(step.stored_columns().into_iter().map(value).collect(), &op, &format!("old.{ROW}"), &outcome),
            step.on_key()
        ),
        format!(
            "{}\nFROM {usual} AS new WHERE {STARTS}",
            change(version(member, &since, &time), INSERT, "NULL", &counted_as(Outcome::Inserted))
        ),
    ];
    parts.extend(missing::deleted_condition(step).and_then(|_| missing::changes(step, stored, None)));
    parts.join("\nUNION ALL\n")
}
