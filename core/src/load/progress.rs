//! The load state that a step leaves.

use chrono::NaiveDateTime;

use super::change_set::{CHANGES, OUTCOME, Rows, StateChange, TableChange, counted_as};
use super::scope::signature;
use super::stage::{slices, span, watermark};
use super::state::{self, LOAD_STATE};
use super::strategy::dimension;
use super::work::{
    DELETING, EXPIRED, IS_GOOD, IS_RETRIED, SKIPPED, STATUS, SUPERSEDED, WAITING, WORK, good_or, none_of,
};
use super::{LoadContext, carried, direct};
use crate::api::{Attempt, Outcome, Phase, Skip, Statement};
use crate::compile::ctes::Relation;
use crate::compile::default_rows::MIN_VALID_FROM;
use crate::compile::field::field_name;
use crate::flow::{CHANGED_ON, Flow, Mapping, Node, is_lookup_time};
use crate::project::Location;
use crate::sql::{Name, Text, day, joined, select, subquery, time};

/// Only times that `chrono` reads back.
fn within_reason(value: &str) -> String {
    format!("{value} BETWEEN TIMESTAMP '0001-01-01' AND TIMESTAMP '9999-12-31'")
}

/// Notes that the whole step committed, and in which run, so that a retry or a resumed run leaves it out.
pub fn completion(flow: &Flow, run: i64) -> String {
    format!("run = {run}, earlier_instant = instant, instant = TIMESTAMPTZ {}", Text(&flow.instant.to_rfc3339()))
}

/// A calendar is loaded for all time.
pub fn through(flow: &Flow, bound: NaiveDateTime) -> String {
    let is_calendar = flow.reads.iter().all(|read| matches!(read.location, Location::Calendar(_)));
    format!("through = {}", if is_calendar { "NULL".to_owned() } else { time(bound) })
}

/// `None` unless the target [keeps instants](crate::flow::Target::keeps_instants).
pub fn instant_change(flow: &Flow, now: NaiveDateTime) -> Option<TableChange> {
    let target = flow.target.as_ref()?;
    let query = format!("SELECT {}, {}", state::name(&target.table), time(now));
    let rows = Rows::Inserted { query, counted: None };
    let change = TableChange::new(
        ("instant", "the run's instant"),
        &state::state_table("instants"),
        ["target", "instant"],
        rows,
    );
    target.keeps_instants().then_some(change)
}

/// `has_changes` says whether the target's changes are in [`CHANGES`].
pub fn new_state(step: &LoadContext, has_changes: bool) -> StateChange {
    let (scope, is_last) = (step.scope, step.slice.is_last());
    let inputs = if is_last { scope.inputs.as_deref() } else { None };
    let mut assignments = Vec::from_iter(is_last.then(|| completion(step.flow, step.run)));
    assignments.extend([
        through(step.flow, step.through()),
        format!("resumes_at = {}", step.slice.end.map_or("NULL".to_owned(), time)),
        format!("inputs = {}", inputs.map_or("NULL".to_owned(), |inputs| Text(inputs).to_string())),
    ]);
    assignments.extend(write_counters(step, has_changes));
    assignments.extend(dimension::last_key_assignment(step, has_changes));
    assignments.extend(carried::last_id_assignment(step));
    assignments.extend(watermark::assignment(step));
    if let Some(rebuild) = &scope.rebuild {
        let first = scope.fingerprint.periods.iter().filter_map(|it| it.day).min();
        assignments.push(format!("seen_writes = {}", rebuild.writes));
        assignments.extend(first.map(|first| format!("first_change = least(first_change, {})", time(first.into()))));
    }
    // Until the last slice with rows that were loaded before commits, the next step must find again why they are read.
    let is_settled = scope.revisits(step.slice) && (is_last || step.slice.end > scope.before.watermark);
    let fingerprint = if is_settled { Some(scope.fingerprint.clone()) } else { scope.unsettled_fingerprint() };
    assignments.extend(fingerprint.map(|it| format!("fingerprint = {}", Text(&serde_json::json!(it).to_string()))));
    let mut computed = Vec::from_iter(inputs.map(|_| ("rows_again", rows_again(step))));
    let mut times = Vec::new();
    let load = &step.target.load;
    if load.is_timed {
        times.extend(change_times(step));
    }
    if is_settled && (load.is_timed || load.is_incremental) {
        times.push(("latest_at", latest_lookup_time(step)));
        let latest_at = format!("(SELECT coalesce(latest_at, {MIN_VALID_FROM}) FROM {TIMES})");
        computed
            .extend(signature::of_lookups(step.flow, step.compiled, &latest_at).map(|it| ("lookups", subquery(&it))));
    }
    if times.is_empty() {
        assignments.extend(computed.iter().map(|(column, value)| format!("{column} = {value}")));
        return StateChange { assignments, ..StateChange::default() };
    }
    assignments.extend(times.iter().chain(&computed).map(|(column, _)| format!("{column} = next.{column}")));
    let item = |(column, value): &(&str, String)| format!("{value} AS {column}");
    let times: Vec<String> = times.iter().map(item).collect();
    let items: Vec<String> = ["*".to_owned()].into_iter().chain(computed.iter().map(item)).collect();
    let times = format!(
        "{}\nFROM {LOAD_STATE}{} WHERE {}",
        select(&times),
        if load.is_timed { format!(", {}", loaded_times(step)) } else { String::new() },
        state::of(&step.target.table)
    );
    let next = format!("WITH {TIMES} AS {}\n{}\nFROM {TIMES}", subquery(&times), select(&items));
    StateChange { assignments, next: Some(next), others: None }
}

/// The new watermark and its like, from which other values follow.
const TIMES: Name = Name("#sw times");

/// A correction is a write that `changed_on` doesn't show: after a full read, a repair, or a reject that loads late.
fn write_counters(step: &LoadContext, has_changes: bool) -> Vec<String> {
    let counted = match has_changes {
        true => format!("EXISTS (SELECT 1 FROM {CHANGES} WHERE {OUTCOME} <> {})", counted_as(Outcome::Superseded)),
        false => "true".to_owned(),
    };
    let wrote = if step.strategy().has_members() { "true".to_owned() } else { counted.clone() };
    let mut corrections = Vec::new();
    if step.scope.reread.is_some() {
        corrections.push(counted);
    } else if step.scope.before.carried.unloaded {
        corrections.push(format!("({counted} AND EXISTS (SELECT 1 FROM {WORK} WHERE {IS_RETRIED} AND {IS_GOOD}))"));
    }
    corrections.extend(carried::repaired_condition(step));
    let is_correction = corrections.into_iter().reduce(|a, b| format!("{a} OR {b}"));
    let corrections = is_correction.map(|test| format!("corrections = corrections + CAST({test} AS INTEGER)"));
    [format!("writes = writes + CAST({wrote} AS INTEGER)")].into_iter().chain(corrections).collect()
}

/// As a subquery: the earliest and the latest change that this slice loads, and the earliest that waits.
fn loaded_times(step: &LoadContext) -> String {
    let (rows, loaded, waiting) = if step.attempt == Attempt::Direct {
        let own = if direct::sets_rows_aside(step) { slices::condition(step) } else { "true".to_owned() };
        (
            format!("(SELECT * FROM {} WHERE {own})", direct::all_rows(step)),
            CHANGED_ON.to_owned(),
            "CAST(NULL AS TIMESTAMP)".to_owned(),
        )
    } else {
        let is_fresh = if step.is_traced() { format!(" AND NOT {IS_RETRIED}") } else { String::new() };
        let loaded = format!("CASE WHEN {}{is_fresh} THEN {CHANGED_ON} END", good_or(&[DELETING, SUPERSEDED, EXPIRED]));
        (WORK.to_owned(), loaded, format!("min(CASE WHEN {STATUS} = {WAITING} THEN {CHANGED_ON} END)"))
    };
    subquery(&format!(
        "SELECT min({loaded}) AS earliest, max({loaded}) AS latest,\n  {waiting} AS waiting\nFROM {rows} WHERE {}",
        within_reason(CHANGED_ON)
    ))
}

fn change_times(step: &LoadContext) -> Vec<(&'static str, String)> {
    let [first, last] = if step.scope.reorders() { ["NULL"; 2] } else { ["first_change", "watermark"] };
    let mut times =
        vec![("first_change", format!("least({first}, earliest)")), ("watermark", format!("greatest({last}, latest)"))];
    times.extend(step.slice.is_last().then(|| ("waiting_from", "waiting".to_owned())));
    times
}

fn all_rows(step: &LoadContext) -> String {
    match step.attempt {
        Attempt::Direct => direct::all_rows(step),
        _ => format!("(SELECT * FROM {} WHERE {})", step.all_rows(), none_of(&[SKIPPED, super::work::CORRECTED])),
    }
}

fn lookup_time_columns<'a>(step: &LoadContext<'a>) -> impl Iterator<Item = &'a String> {
    step.mapped().iter().filter(|column| is_lookup_time(column))
}

/// Rows that went directly into the target left no times, so [`note_lookup_times`] has found them.
fn latest_lookup_time(step: &LoadContext) -> String {
    if step.attempt == Attempt::Direct && !direct::sets_rows_aside(step) {
        return "latest_at".to_owned();
    }
    let latest = |column| format!(", (SELECT max({column}) FROM {} WHERE {})", all_rows(step), within_reason(column));
    format!("greatest(latest_at{})", joined(lookup_time_columns(step).map(|column| latest(column)), ""))
}

/// How many rows the step would read if it ran again at once.
fn rows_again(step: &LoadContext) -> String {
    let load = &step.target.load;
    if step.flow.records_files() || load.watermark.is_some() {
        return "0".to_owned();
    }
    let condition = match (step.target.period_column().zip(load.grain), load.lookback) {
        (Some((period, grain)), _) if step.scope.rebuild.is_some() => {
            let today = step.flow.instant.date_naive();
            format!(
                " WHERE {} BETWEEN {} AND {}",
                Name(period),
                day(grain.start(load.refreshed_from(today))),
                day(today)
            )
        }
        (_, Some(lookback)) => {
            let since = format!("(SELECT try(watermark - INTERVAL {}) FROM {TIMES})", Text(&lookback.to_string()));
            format!(" WHERE ({CHANGED_ON} < {since}) IS NOT TRUE")
        }
        _ => String::new(),
    };
    format!("(SELECT count(*) FROM {}{condition})", all_rows(step))
}

/// For rows that go directly into the target: notes the latest time at which a lookup looked. Where each such time is a
/// column of a source, that column's largest is a bound that takes no second run of the flow. It is kept if it is close.
pub fn note_lookup_times(step: &LoadContext) -> Vec<Statement> {
    if direct::sets_rows_aside(step) || lookup_time_columns(step).next().is_none() {
        return Vec::new();
    }
    let own = state::of(&step.target.table);
    let latest = |time: &str, rows: &Relation, span: Option<String>| {
        let tests = joined(span.into_iter().chain([within_reason(time)]), " AND ");
        let query = format!("SELECT max({time}) FROM {} WHERE {tests}", step.compiled.ctes.name(rows));
        format!(", {}", subquery(&step.compiled.ctes.with(&[rows], &query)))
    };
    let note = |id: &str, name: &str, searches: Vec<String>| {
        let earlier = step.scope.before.latest_at.map_or("NULL".to_owned(), time);
        let sql = format!("UPDATE {LOAD_STATE}\nSET latest_at = greatest({earlier}{})\nWHERE {own}", searches.concat());
        state::writing(Phase::Write.statement(id, name, sql), &step.target.table)
    };
    let result = &step.compiled.nodes[&Node::Result];
    let searches = lookup_time_columns(step).map(|column| latest(column, result, span::condition(step)));
    let exact = note("write.lookup_time", "Note the latest time at which a lookup looked", searches.collect());

    let in_source = |(dataset, Mapping { value, .. }): (usize, &Mapping)| {
        let used = value.columns.first().filter(|used| value.expression.is_column() && used.fields.is_empty())?;
        step.compiled.type_at(&value.place).filter(|data_type| data_type.kind().is_time())?;
        let source = step.compiled.nodes.get(&Node::Source { dataset, alias: used.alias.clone()? })?;
        Some(latest(&format!("TRY_CAST({} AS TIMESTAMP)", Name(&field_name(used))), source, None))
    };
    let branches = step.flow.body.branches.iter().enumerate();
    let mappings = branches.flat_map(|(dataset, branch)| branch.mappings.iter().map(move |mapping| (dataset, mapping)));
    let Some(searches) = mappings.filter(|(_, it)| is_lookup_time(&it.column)).map(in_source).collect() else {
        return vec![exact];
    };
    let is_close = format!(
        "SELECT 'no source has a time after the last change' FROM {LOAD_STATE}\nWHERE {own} AND latest_at <= (SELECT max({CHANGED_ON}) FROM {})",
        step.table()
    );
    let bound = note("write.lookup_bound", "Note the latest time at which a lookup can have looked", searches);
    vec![bound, exact.skipping(Skip::Because(is_close))]
}
