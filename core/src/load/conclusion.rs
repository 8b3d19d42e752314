//! What follows a step's rows: its load state, indexes and statistics.

use super::{Phase, Skip, Statement, Stored, strategy};
use crate::flow::{Flow, Target, Test};
use crate::load::sql::index::Index;
use crate::load::sql::state;
use crate::load::sql::work::Work;

/// Notes that the whole step has committed.
pub fn record(target: &Target, flow: &Flow, run: i64) -> impl Iterator<Item = Statement> {
    let instant =
        state::note_instant(target, flow).map(|sql| Statement::new(Phase::Write, "Remember the instant", sql));
    [Statement::new(Phase::Write, "Record the step", state::record(&target.table, flow, run))]
        .into_iter()
        .chain(instant)
}

/// An index is quicker to build over loaded rows than to keep up while they load, so the last slice builds it.
pub fn pending_indexes(work: &Work, stored: &Stored) -> Vec<Index> {
    let is_due = |index: &Index| work.slice.end.is_none() && !stored.indexes.contains(index);
    Index::of(&work.target.datastore).into_iter().filter(is_due).collect()
}

/// The load state is written in the rows' transaction, and the rest after it.
pub fn conclusion(work: &Work, stored: &Stored, run: i64) -> Vec<Statement> {
    let (table, flow, is_last, mut plan) = (&work.target.table, work.flow, work.slice.end.is_none(), Vec::new());
    plan.extend(record(work.target, flow, run).filter(|_| is_last));
    plan.push(Statement::new(Phase::Write, "Remember how far it got", work.remember_progress(stored.has_rejects)));
    let is_sampled = is_last && flow.takes_shortcuts && work.target.load.analyze && work.course.before.memory.is_none();
    plan.extend(
        is_sampled
            .then(|| Statement::new(Phase::Write, "Keep DuckDB's sample of a large table", state::trust_sample(table))),
    );
    plan.extend(strategy::trimming(work));

    plan.extend(pending_indexes(work, stored).iter().map(|index| {
        Statement::new(Phase::Index, format!("Build the index for {}", index.constraint), index.create(table))
    }));
    let statistics = Statement::new(Phase::Finish, format!("Gather statistics on {table}"), state::analyze(table));
    let skip =
        if work.target.load.analyze { Skip::Because(state::statistics_can_wait(table)) } else { statistics_off() };
    plan.extend(is_last.then(|| statistics.skipping(skip)));
    plan
}

fn statistics_off() -> Skip {
    Skip::Always("`analyze` is off".to_owned())
}

/// They help DuckDB to order a join, so a work table that meets no other table needs none.
pub fn work_statistics(work: &Work, keeps_rows: bool) -> Statement {
    let has_references =
        work.flow.constraints.iter().any(|requirement| matches!(requirement.test, Test::Reference { .. }));
    let statistics = Statement::new(Phase::Stage, "Gather statistics on the work table", work.analyze());
    match work.target.key.is_some() && keeps_rows {
        _ if !work.target.load.analyze => statistics.skipping(statistics_off()),
        _ if has_references => statistics,
        true => statistics
            .skipping(Skip::Because(state::if_empty(&work.target.table, "the target has no rows to join it with"))),
        false => statistics.skipping(Skip::Always("it is joined with no other table".to_owned())),
    }
}
