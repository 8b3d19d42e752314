//! What is checked: the sources, and then the work table, until its every row is good or a reject.

use std::collections::BTreeSet;

use super::strategy::Writing;
use super::{Counter, Effect, Errand, Phase, Slice, Statement, Stored};
use crate::compile;
use crate::compile::OnError;
use crate::compile::read::ResolvedSource;
use crate::flow::{Parent, Read, Test};
use crate::load::sql::state;
use crate::load::sql::work::Work;

fn check(name: impl Into<String>, sql: String) -> Statement {
    Statement::new(Phase::Check, name, sql)
}

/// What must hold of the sources before the flow is run.
pub fn before_reading(work: &Work, observed: &[ResolvedSource]) -> Vec<Statement> {
    let (flow, compiled, mode) = (work.flow, work.compiled, work.mode());
    let loaded: BTreeSet<usize> = flow.lookups().filter(|lookup| lookup.has_loader).map(|lookup| lookup.read).collect();
    let unloaded = loaded.into_iter().filter_map(|read| {
        let (name, table) = (flow.reads[read].reference.to_string(), flow.reads[read].table()?);
        Some(
            Statement::new(
                Phase::Read,
                format!("Check that {name} has been loaded"),
                state::never_loaded(&table, &name),
            )
            .with(Effect::Guard),
        )
    });
    let absent = flow.constraints.iter().filter_map(|requirement| {
        let Test::Reference { to, parent: Parent::Table(table), .. } = &requirement.test else { return None };
        let sql = state::absent(table, &to.to_string());
        Some(Statement::new(Phase::Read, format!("Check that {to} is there"), sql).with(Effect::Guard))
    });
    let named = |queries: &[(String, String)], effect: Effect| {
        queries
            .iter()
            .map(|(name, sql)| Statement::new(Phase::Stage, name, sql.clone()).with(effect.clone()))
            .collect::<Vec<_>>()
    };
    let second_matches = if mode != OnError::Capture { named(&compiled.probes, Effect::Probe) } else { Vec::new() };
    let probe = |(index, (read, observed)): (usize, (&Read, &ResolvedSource))| {
        let sql = compile::read::any_bad_row(index, read, observed).filter(|_| mode != OnError::Capture)?;
        Some(
            Statement::new(Phase::Stage, format!("Look for a bad value in {}", read.reference), sql)
                .with(Effect::Probe),
        )
    };
    let bad_values = flow.reads.iter().zip(observed).enumerate().filter_map(probe);
    unloaded
        .chain(absent)
        .chain(bad_values)
        .chain(second_matches)
        .chain(named(&compiled.guards, Effect::Guard))
        .collect()
}

/// For the rows of all slices.
pub fn earlier_rejects(work: &Work, stored: &Stored) -> Vec<Statement> {
    let mut plan = Vec::new();
    if stored.has_decisions {
        plan.extend([
            check("Find the rows that were corrected or dismissed", work.recognise_decided()),
            check("Add their corrections", work.insert_corrected()),
            check("Take out the rows that those replace", work.remove_corrected()),
        ]);
    }
    if work.needs_all_keys() {
        plan.push(check("Note every key of the source", work.note_all_keys()));
        let rejects = work.keep_earlier_rejects().filter(|_| stored.has_rejects);
        plan.extend(rejects.map(|sql| check("Keep the rows that are open rejects", sql)));
        plan.extend(work.narrow().map(|sql| check("Leave out the earlier rows", sql).counting(Counter::Narrowed)));
    }
    if stored.has_rejects
        && work.carries_rejects()
        && (work.course.errand == Errand::Run || (work.course.is_reload() && work.target.load.strategy.has_members()))
    {
        plan.push(check("Add the open rejects", work.insert_carried()).counting(Counter::Carried));
        let complete = work.complete_carried().map(|sql| check("Keep what they have no value for", sql));
        plan.extend(complete.map(|statement| statement.given([Counter::Carried])));
    }
    plan
}

/// What the work table holds, where filling it didn't tell.
pub fn counts(work: &Work, stored: &Stored) -> Vec<Statement> {
    let is_part = work.slice != Slice::default() || work.needs_all_keys();
    let counts = [
        (is_part, "Count the rows", work.count_rows(false), Counter::Read),
        (stored.has_rejects, "Count the earlier rejects", work.count_rows(true), Counter::Retried),
        (stored.has_decisions, "Count the dismissed rows", work.count_dismissed(), Counter::Dismissed),
    ];
    counts
        .into_iter()
        .filter(|(is_needed, ..)| *is_needed)
        .map(|(_, name, sql, counter)| check(name, sql).counting(counter))
        .collect()
}

/// Rows are checked against each other, and against the target as it will be after the write.
pub fn rows(work: &Work, writing: &Writing, stored: &Stored, run: i64) -> Vec<Statement> {
    let mut plan = Vec::from_iter(
        work.mark_waiting().map(|sql| check("Hold back the changes after the bound", sql).counting(Counter::Waiting)),
    );
    if work.target.key.is_some() {
        let any = [Counter::Repeated];
        plan.extend([
            check("Find repeated keys", work.find_repeats()).counting(Counter::Repeated),
            check("Take out the rows with those keys", work.remove_repeats()).given(any),
            check("Put back one of each, and reject those that differ", work.restore_distinct())
                .counting(Counter::Distinct)
                .given(any),
        ]);
    }
    plan.extend(work.mark_deletions().map(|sql| check("Find the deletions", sql)));
    plan.extend(
        work.mark_crossings().map(|sql| check("Reject rows that move across the cut", sql).counting(Counter::Marked)),
    );
    plan.extend(
        work.mark_expired().map(|sql| check("Leave out the rows before the cut", sql).counting(Counter::Expired)),
    );
    plan.extend(writing.preparations.iter().cloned());
    for (position, requirement) in work.flow.constraints.iter().enumerate() {
        let phase = if requirement.depends_on_other_rows() { Phase::Settle } else { Phase::Check };
        let name = format!("Check {}: {}", requirement.name, requirement.describe());
        plan.push(Statement::new(phase, name, work.mark(position, &writing.outcome)).counting(Counter::Marked));
    }
    let any = [Counter::Collected];
    let collect = Statement::new(Phase::Collect, "Collect the rejects", work.collect(run, stored.has_rejects))
        .counting(Counter::Collected);
    plan.push(match work.mode() == OnError::Fail && !stored.has_rejects {
        true => collect.given([Counter::Marked, Counter::Repeated, Counter::Waiting]),
        false => collect,
    });
    plan.push(
        Statement::new(Phase::Collect, "Count them", work.count_by_constraint()).with(Effect::Breakdown).given(any),
    );
    let fresh = Statement::new(Phase::Collect, "Count those that the source gave", work.count_fresh_rejects());
    plan.push(fresh.counting(Counter::Refused).given(any));
    let untold = (work.mode() == OnError::Capture)
        .then(|| Statement::guard("Check that each bad row's group is known", work.untold_groups()));
    let limit = work.over_the_limit().map(|sql| Statement::guard("Check them against max_rejects", sql));
    plan.extend(untold.into_iter().chain(limit).map(|guard| guard.given(any)));
    plan
}
