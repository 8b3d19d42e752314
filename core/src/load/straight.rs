//! A step whose rows meet no stored ones writes them straight to the target, with no work table.

use std::collections::BTreeSet;

use super::{Counter, Course, Effect, Errand, Phase, Skip, Slice, Statement, Stored, Survey};
use crate::flow::{Flow, ResolvedConstraint, Test};
use crate::load::sql::work::Work;
use crate::load::sql::{ledger, state};
use crate::project::Strategy;

pub fn can_go_straight(flow: &Flow, course: &Course, stored: &Stored, survey: &dyn Survey) -> Result<bool, String> {
    let Some(target) = flow.target.as_ref().filter(|_| flow.takes_shortcuts) else { return Ok(false) };
    let load = &target.load;
    let reads_all = course.errand == Errand::Run && course.since.is_none();
    let has_a_past = stored.has_rejects || course.before.cut.is_some() || ledger::shape(target).is_some();
    let is_repairable = flow.body.branches.iter().any(|branch| branch.is_repairable);
    let meets_stored_rows =
        target.key.is_some() || is_repairable || flow.constraints.iter().any(ResolvedConstraint::depends_on_other_rows);
    // Without a key, the work table is what sees that two rows differ only in when they changed.
    let may_merge_rows = load.is_timed && target.key.is_none() && (flow.body.distinct || flow.body.branches.len() > 1);
    Ok(match load.strategy {
        _ if !reads_all || has_a_past || load.deletes || may_merge_rows => false,
        Strategy::Dimension | Strategy::Hierarchy | Strategy::Snapshot => false,
        Strategy::Replace => true,
        Strategy::Append if !meets_stored_rows => true,
        Strategy::Append | Strategy::Merge | Strategy::Aggregate => {
            stored.columns.is_empty() || survey.value(&state::if_empty(&target.table, "empty"))?.is_some()
        }
    })
}

/// If this or the first [`write`] fails, as on a bad row, the step takes the usual way.
pub fn stage(work: &Work, stored: &Stored) -> Vec<Statement> {
    if !work.stages_sound_rows() {
        return Vec::new();
    }
    let staging = Statement::new(Phase::Stage, "Set the rows aside, with no work table", work.stage_sound_rows());
    [vec![staging, stand_in(work, Phase::Stage)], checks(work, stored, Phase::Stage)].concat()
}

pub fn write(work: &Work, stored: &Stored, run: i64) -> Vec<Statement> {
    let (load, is_staged) = (&work.target.load, work.stages_sound_rows());
    let replaces = load.strategy == Strategy::Replace;
    let mut plan = Vec::from_iter((work.slice != Slice::default()).then(|| stand_in(work, Phase::Stage)));
    plan.extend(super::open_indexes(&work.target.table, stored, Phase::Write));
    plan.extend(replaces.then(|| Statement::write("Delete the stored rows", work.delete_all(), Counter::Deleted)));
    plan.push(match is_staged {
        true => Statement::write("Insert the rows", work.insert(None), Counter::Inserted),
        false => Statement::write("Insert the rows, with no work table", work.insert_straight(), Counter::Inserted),
    });
    let guard = Statement::new(Phase::Write, "Check that there are rows", work.has_emptied()).with(Effect::Guard);
    plan.extend((replaces && !load.allow_empty).then_some(guard));
    if !is_staged {
        plan.push(stand_in(work, Phase::Write));
        plan.extend(checks(work, stored, Phase::Write).into_iter().chain(lookup_times(work)));
    }
    plan.extend(super::conclusion(work, stored, run));
    plan
}

fn stand_in(work: &Work, phase: Phase) -> Statement {
    Statement::new(phase, "Take those rows for the work table", work.stand_in_for_work())
}

fn lookup_times(work: &Work) -> impl Iterator<Item = Statement> {
    let write = |name: &'static str| move |sql| Statement::new(Phase::Write, name, sql);
    let bound = work.bound_lookup_times().map(write("Note the latest time at which a lookup can have looked"));
    let exact = work.note_lookup_times().map(write("Note the latest time at which a lookup looked"));
    let is_close = bound.is_some().then(|| Skip::Because(work.is_bound_close()));
    bound.into_iter().chain(exact.map(|exact| Statement { skip: is_close, ..exact }))
}

/// Of the rows against each other.
fn checks(work: &Work, stored: &Stored, phase: Phase) -> Vec<Statement> {
    let probe = |name: String, sql| Statement::new(phase, name, sql).with(Effect::Probe);
    let (unique, others): (Vec<_>, Vec<_>) =
        work.flow.constraints.iter().filter(|it| it.depends_on_other_rows()).partition(|it| it.test == Test::Unique);
    let indexes = super::pending_indexes(work, stored);
    let keys = work.target.key.iter().chain(unique).map(|it| &it.columns);
    let keys: BTreeSet<_> = keys.chain(indexes.iter().filter(|it| it.is_unique).map(|it| &it.columns)).collect();
    let repeats =
        keys.into_iter().map(|key| probe(format!("Look for a repeat of {}", key.join(", ")), work.any_repeat(key)));
    repeats
        .chain(others.iter().map(|it| probe(format!("Look for a breach of {}", it.name), work.any_breach(it))))
        .collect()
}
