//! A step whose rows meet no stored ones writes them straight to the target, with no work table.

use std::collections::BTreeSet;

use super::{Counter, Course, Effect, Errand, Phase, Skip, Statement, Stored, Survey};
use crate::flow::{Flow, Requirement, Test};
use crate::project::Strategy;
use crate::sql::read::Observed;
use crate::sql::work::Work;
use crate::sql::{ledger, state};

pub fn can_go_straight(flow: &Flow, course: &Course, stored: &Stored, survey: &dyn Survey) -> Result<bool, String> {
    let Some(target) = flow.target.as_ref().filter(|_| flow.takes_shortcuts) else { return Ok(false) };
    let load = &target.load;
    let is_one_piece = course.errand == Errand::Run && course.since.is_none() && load.slice.is_none();
    // The times of its changes are read back from the target.
    let has_its_times = !load.is_timed || target.stores_order();
    let has_a_past = stored.has_rejects || course.before.cut.is_some() || ledger::shape(target).is_some();
    let is_repairable = flow.body.branches.iter().any(|branch| branch.is_repairable);
    let meets_stored_rows =
        target.key.is_some() || is_repairable || flow.requirements.iter().any(Requirement::depends_on_other_rows);
    Ok(match load.strategy {
        _ if !is_one_piece || !has_its_times || has_a_past => false,
        Strategy::Dimension | Strategy::Hierarchy | Strategy::Snapshot => false,
        Strategy::Replace => true,
        Strategy::Append if !meets_stored_rows => true,
        Strategy::Append | Strategy::Merge | Strategy::Aggregate => {
            stored.columns.is_empty() || survey.value(&state::if_empty(&target.table, "empty"))?.is_some()
        }
    })
}

/// For a flow compiled in [`Mode::Straight`](crate::sql::Mode::Straight). If this fails before it commits, as on a bad
/// row, the step takes the usual way.
pub fn straight(work: &Work, observed: &[Observed], stored: &Stored, run: i64) -> Vec<Statement> {
    let (target, load) = (work.target, &work.target.load);
    let (replaces, write) =
        (load.strategy == Strategy::Replace, |name: &str, sql| Statement::new(Phase::Write, name, sql));
    let mut plan = super::before_reading(work, observed);
    plan.extend(super::open_indexes(&target.table, stored, Phase::Write));
    plan.extend(replaces.then(|| Statement::write("Delete the stored rows", work.delete_all(), Counter::Deleted)));
    plan.push(Statement::write("Insert the rows, with no work table", work.insert_straight(), Counter::Inserted));
    let guard = write("Check that there are rows", work.has_emptied()).with(Effect::Guard);
    plan.extend((replaces && !load.allow_empty).then_some(guard));
    plan.push(write("Take them for the work table", work.stand_in_for_work()));
    plan.extend(checks(work, stored));
    let bound =
        work.bound_lookup_times().map(|sql| write("Note the latest time at which a lookup can have looked", sql));
    let exact = work.note_lookup_times().map(|sql| write("Note the latest time at which a lookup looked", sql));
    let is_close = bound.is_some().then(|| Skip::Because(work.is_bound_close()));
    plan.extend(bound.into_iter().chain(exact.map(|exact| Statement { skip: is_close, ..exact })));
    plan.extend(super::conclusion(work, stored, run));
    plan.push(write("Let go of them", work.drop_stand_in()));
    plan.sort_by_key(|statement| statement.phase);
    plan
}

/// Of the rows against each other.
fn checks(work: &Work, stored: &Stored) -> Vec<Statement> {
    let probe = |name: String, sql| Statement::new(Phase::Write, name, sql).with(Effect::Probe);
    let (unique, others): (Vec<_>, Vec<_>) =
        work.flow.requirements.iter().filter(|it| it.depends_on_other_rows()).partition(|it| it.test == Test::Unique);
    let indexes = super::pending_indexes(work, stored);
    let keys = work.target.key.iter().chain(unique).map(|it| &it.columns);
    let keys: BTreeSet<_> = keys.chain(indexes.iter().filter(|it| it.is_unique).map(|it| &it.columns)).collect();
    let repeats =
        keys.into_iter().map(|key| probe(format!("Look for a repeat of {}", key.join(", ")), work.any_repeat(key)));
    repeats
        .chain(others.iter().map(|it| probe(format!("Look for a breach of {}", it.name), work.any_breach(it))))
        .collect()
}
