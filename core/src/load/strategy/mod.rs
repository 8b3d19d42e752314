//! How checked rows reach the target. Each strategy is one file.

mod aggregate;
mod append;
mod changes;
mod dimension;
mod hierarchy;
mod merge;
mod missing;
mod removal;
mod replace;
mod rows;
mod snapshot;

pub use aggregate::trimming;
pub use dimension::versions;

use super::{Counter, Phase, Skip, Statement, Stored};
use crate::load::sql::repair::Pending;
use crate::load::sql::work::{Outcome, Work};
use crate::project::Strategy;

pub struct Writing {
    /// Constraints are checked against this.
    pub outcome: Outcome,
    /// What must happen before the constraints are checked.
    pub preparations: Vec<Statement>,
    pub statements: Vec<Statement>,
}

/// They come before the write, so that it finds the repaired rows under their new keys.
fn repairs(work: &Work) -> impl Iterator<Item = Statement> {
    work.repairs(Pending::Others)
        .into_iter()
        .map(|sql| Statement::write("Look up again the rows keyed to -99", sql, Counter::Repaired))
        .map(|statement| statement.skipping(Skip::Because(work.has_no_pending_rows())))
}

/// For a strategy that may not write a row again though the source gives it.
fn repairs_of_given(work: &Work) -> impl Iterator<Item = Statement> {
    let repair = |sql| Statement::write("Look up again those that the source gave", sql, Counter::Updated);
    work.repairs(Pending::Given).into_iter().map(repair)
}

/// A row that was kept from an earlier run has what its lookups found then.
fn repairs_of_carried(work: &Work) -> impl Iterator<Item = Statement> {
    let repair = |sql| Statement::new(Phase::Write, "Look up again those from earlier runs", sql);
    work.repairs(Pending::Given).into_iter().map(move |sql| repair(sql).given([Counter::Carried]))
}

/// Like repairs, they come before the write.
fn moves(work: &Work) -> Vec<Statement> {
    let rows = work.follow_moved_keys().into_iter().flat_map(|[update, delete]| {
        [
            Statement::write("Move stored rows to the keys that their lookups now find", update, Counter::Updated),
            Statement::write("Delete those whose new key is taken", delete, Counter::Deleted),
        ]
    });
    let groups = work.delete_moved_groups().filter(|_| work.target.load.strategy == Strategy::Merge);
    rows.chain(
        groups.map(|sql| Statement::write("Delete the groups that have moved to other keys", sql, Counter::Deleted)),
    )
    .collect()
}

pub fn writing(work: &Work, stored: &Stored) -> Writing {
    match work.target.load.strategy {
        // A reload puts right what an append would skip.
        Strategy::Append if work.course.is_reload() && work.target.key.is_some() => merge::writing(work, stored),
        Strategy::Replace => replace::writing(work),
        Strategy::Append => append::writing(work, stored),
        Strategy::Merge => merge::writing(work, stored),
        Strategy::Dimension => dimension::writing(work, None),
        Strategy::Hierarchy => hierarchy::writing(work),
        Strategy::Snapshot => snapshot::writing(work),
        Strategy::Aggregate => aggregate::writing(work, stored),
    }
}
