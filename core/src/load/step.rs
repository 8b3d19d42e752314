//! The plan of a step, which is the same for every strategy: stage the rows, and then for each slice check them, work
//! out the change set and have the warehouse apply it.

use super::change_set::{self, CHANGES, ChangeSet, Revision, StateChange};
use super::stage::{self, constraints, slices};
use super::strategy::{self, Diff, aggregate, dimension, filtered, merge, moved};
use super::{
    IncrementalScope, LoadContext, RunMode, Warehouse, amendments, audit, carried, consent, counts, deliveries, direct,
    handover, max_deletes, progress, work,
};
use crate::api::{Attempt, Phase, Skip, Statement};
use crate::compile::read::ResolvedSource;
use crate::compile::{OnError, Options};
use crate::flow::{Flow, ResolvedConstraint};

/// The quickest way that can work. A step that meets bad data starts again in a [later](Attempt) one.
pub fn first_attempt(flow: &Flow, scope: &IncrementalScope) -> Attempt {
    if is_traced_at_once(flow, scope) {
        possible_from(flow, scope, Attempt::Traced)
    } else if direct::is_possible(flow, scope) {
        Attempt::Direct
    } else {
        possible_from(flow, scope, Attempt::Staged)
    }
}

/// Whether the step is known to need its rows' source values.
pub fn is_traced_at_once(flow: &Flow, scope: &IncrementalScope) -> bool {
    scope.before.carried.any() || flow.may_leave_rows_unjoined()
}

/// The first way from `wanted` on that suits the step.
pub fn possible_from(flow: &Flow, scope: &IncrementalScope, wanted: Attempt) -> Attempt {
    let checks_each_slice =
        slices::period(flow, scope).is_some() && flow.constraints.iter().any(ResolvedConstraint::depends_on_other_rows);
    match wanted {
        // Once a slice has committed there is no starting again, and a later one may yet have a reject.
        Attempt::Staged if checks_each_slice => possible_from(flow, scope, Attempt::Traced),
        // A row keeps the values of its window functions, which only this way computes apart. A
        // correction takes the place of a value that has been captured.
        Attempt::Traced if flow.has_windows() || scope.before.carried.corrected => Attempt::Capturing,
        _ => wanted,
    }
}

/// The way that is tried when a value makes a statement fail. A missing member is such a value until rows are traced.
pub fn after_bad_data(flow: &Flow, attempt: Attempt) -> Option<Attempt> {
    match attempt {
        Attempt::Direct => Some(Attempt::Traced),
        Attempt::Staged if flow.has_default_members() => Some(Attempt::Traced),
        Attempt::Staged | Attempt::Traced => Some(Attempt::Capturing),
        Attempt::Capturing => None,
    }
}

/// The flow that a traced attempt reads its sources for, where that is another. An aggregate keeps no source values.
pub fn traced_flow(flow: &Flow) -> Option<Flow> {
    flow.target.as_ref().is_some_and(|target| target.detail.is_none()).then(|| flow.traced())
}

/// How the flow is compiled for an attempt.
pub fn options(flow: &Flow, scope: &IncrementalScope, attempt: Attempt) -> Options {
    let is_traced = attempt >= Attempt::Traced;
    Options {
        on_error: if attempt == Attempt::Capturing { OnError::Capture } else { OnError::Fail },
        is_direct: attempt == Attempt::Direct,
        is_traced,
        retries: is_traced && scope.before.carried.unloaded,
        repairs: is_traced && scope.before.carried.missing && flow.can_miss_members(),
        pins: !scope.is_target_empty
            && (scope.mode != RunMode::Run || flow.target.as_ref().is_some_and(|it| it.key.is_some())),
        unfilters: !flow.state_filters().is_empty(),
        corrects: is_traced && scope.before.carried.corrected,
        is_marked: false,
        spreads_bad_values: scope.before.carried.unidentified,
        notes_departures: false,
        searched: 0,
    }
}

/// What a step does in place of loading, if all that goes into it is as it was when it last loaded.
pub fn pass_over(flow: &Flow, scope: &IncrementalScope, warehouse: &dyn Warehouse, run: i64) -> Option<Vec<Statement>> {
    if !scope.is_unchanged() || !warehouse.is_up_to_date() {
        return None;
    }
    let reason = "its sources and its logic are as they were when it last loaded".to_owned();
    let read =
        Phase::Read.statement("read.passed_over", "Read the sources", String::new()).skipping(Skip::Always(reason));
    let assignments = vec![progress::completion(flow, run), progress::through(flow, scope.bound)];
    let changes = ChangeSet {
        tables: progress::instant_change(flow, scope.now).into_iter().collect(),
        state: StateChange { assignments, ..StateChange::default() },
    };
    Some([vec![read], warehouse.apply_state(&changes)].concat())
}

/// Stages the rows of all slices.
pub fn stage(step: &LoadContext, sources: &[ResolvedSource]) -> Vec<Statement> {
    let rows = if step.attempt == Attempt::Direct { direct::stage(step) } else { stage::fill(step, sources) };
    let unjoined = Vec::from_iter(deliveries::unjoined::find(step));
    [carried::list_corrections(step), stage::check_sources(step, sources), filtered::find(step), unjoined, rows]
        .concat()
}

/// What follows [`stage`]. `are_due` says whether that has [found](Effect::Due) carried rows to run through the flow.
pub fn complete(step: &LoadContext, are_due: bool) -> Vec<Statement> {
    let retry = are_due.then(|| carried::retry(step)).flatten();
    let checks = (step.attempt != Attempt::Direct).then(|| stage::check_keys(step));
    retry.into_iter().chain(checks.into_iter().flatten()).chain(amendments::find(step)).collect()
}

/// A whole step in one slice, where no carried row is due.
pub fn plan(step: &LoadContext, sources: &[ResolvedSource]) -> Vec<Statement> {
    [stage(step, sources), complete(step, false), write(step)].concat()
}

/// Checks and writes the rows of one slice, or all.
pub fn write(step: &LoadContext) -> Vec<Statement> {
    if step.attempt == Attempt::Direct {
        return direct::write(step);
    }
    let mut plan = [slices::take(step), check(step)].concat();
    plan.extend(carried::check_rejects(step));
    plan.extend(strategy::check_for_rows(step));
    plan.extend(max_deletes::before_replacing(step));
    plan.extend(deliveries::find_seen_rows(step));
    plan.extend(consent::before_replacing(step).into_iter().chain(consent::before_losing_days(step)));
    plan.extend(consent::before_redating(step));
    plan.extend(constraints::check_new_keys(step, &strategy::afterwards(step)));
    plan.extend(step.warehouse.prepare(step));

    let Diff { mut statements, mut tables } = diff(step);
    let has_changes = !statements.is_empty();
    if has_changes {
        statements.extend(consent::before_writing(step));
        statements.push(max_deletes::while_counting(step, counts::count_changes()));
        statements.extend(audit::stamp_changes(step));
        if let Some((folding, shared_times)) = dimension::spans::fold(step) {
            statements.extend(folding);
            tables.push(shared_times);
        }
        tables.extend(change_set::bookkeeping_change(step));
    }
    tables.extend(carried::changes(step));
    tables.extend(filtered::change(step));
    tables.extend(deliveries::changes(step));
    if step.slice.is_last() {
        tables.extend(progress::instant_change(step.flow, step.scope.now));
    }
    let mut changes = ChangeSet { tables, state: progress::new_state(step, has_changes) };
    aggregate::add_trimming(step, &mut changes);
    plan.extend(step.warehouse.apply(step, statements, &changes, Vec::new()));
    plan.extend(handover::hand_over(step, &changes));
    plan.extend(carried::save_after_failure(step));
    plan
}

/// What `verify`, and the preview of a reload, do after [`complete`]: all that a load does before it writes.
pub fn compare(step: &LoadContext) -> Vec<Statement> {
    [check(step), diff(step).statements, consent::before_writing(step)].concat()
}

/// The checks between rows, after which each has its last status.
fn check(step: &LoadContext) -> Vec<Statement> {
    let afterwards = strategy::afterwards(step);
    let mut plan = strategy::hierarchy::walk(step, &afterwards);
    plan.extend(constraints::check(step, &afterwards));
    plan.extend(stage::supersede_earlier(step));
    plan.extend(strategy::prepare(step));
    plan.extend(carried::collect(step));
    plan.push(counts::count_staged(step, carried::count_rejects(step)));
    plan
}

/// Repairs and moves come first, so that the strategy finds those rows under their new keys.
fn diff(step: &LoadContext) -> Diff {
    let mut stored = change_set::stored_rows(step);
    let (mut statements, mut revisions) = (Vec::new(), Vec::new());
    if step.scope.mode != RunMode::Verify && !step.starts_empty() {
        for revise in [merge::forget_order, carried::repair, moved::follow_lookups] {
            let Some((statement, revision)): Option<(Statement, Revision)> = revise(step, &stored) else { continue };
            stored = revision.applied_to(step, &stored);
            statements.push(statement);
            revisions.push(revision);
        }
    }
    let mut diff = strategy::diff(step, &stored);
    if !revisions.is_empty() {
        diff = diff.with_stored_rows(step, false);
    }
    statements.extend(diff.statements);
    statements.extend(revisions.iter().rev().map(|revision| {
        let sql = work::create(CHANGES, &revision.followed_by_changes(step));
        Phase::Diff.statement("diff.combine", "Add the rows whose lookups find something else", sql)
    }));
    Diff { statements, tables: diff.tables }
}
