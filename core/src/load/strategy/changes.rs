//! What strategies share in putting the changes of a key in order, and in remembering deletions.

use crate::load::sql::work::Work;
use crate::load::{Counter, Phase, Statement};

pub fn superseding(phase: Phase, name: &str, sql: String) -> Statement {
    Statement::new(phase, name, sql).counting(Counter::Outdated)
}

/// For a target with one row for each key. It follows the checks, so that a bad change hides no good one before it.
pub fn keep_the_latest(work: &Work) -> impl Iterator<Item = Statement> {
    let good = work.supersede_earlier().map(|sql| {
        superseding(Phase::Collect, "Set aside all but the latest change of each key", sql).given([Counter::Repeated])
    });
    bad_ones(work).into_iter().chain(good)
}

pub fn bad_ones(work: &Work) -> Option<Statement> {
    work.supersede_rejects().map(|sql| superseding(Phase::Collect, "Set aside bad rows that a newer one replaces", sql))
}

pub fn gather(work: &Work) -> Option<Statement> {
    work.gather_changes().map(|sql| Statement::new(Phase::Collect, "Put the changes in order with earlier ones", sql))
}

pub fn remember(work: &Work) -> Option<Statement> {
    work.write_ledger().map(|sql| Statement::new(Phase::Write, "Remember them for changes that arrive late", sql))
}
