//! A step that has nothing to check writes the rows of its flow straight to the target.

use super::{Counter, Effect, Errand, Phase, Statement, Stored};
use crate::flow::is_bookkeeping;
use crate::project::{Role, Strategy};
use crate::sql::read::Observed;
use crate::sql::work::Work;
use crate::sql::{Mode, index};

/// If this fails before it commits, as on a bad value, the step takes the usual way. `None` if it must anyway.
pub fn straight(work: &Work, observed: &[Observed], stored: &Stored, run: i64) -> Option<Vec<Statement>> {
    let (target, load) = (work.target, &work.target.load);
    let is_plain = matches!(load.strategy, Strategy::Replace | Strategy::Append)
        && (work.mode() == Mode::Strict && work.course.errand == Errand::Run)
        && (target.key.is_none() && work.flow.requirements.is_empty() && !stored.has_rejects)
        && (work.course.before.cut.is_none() && target.datastore.with_role(Role::Deleted).is_none())
        && !target.datastore.columns.keys().any(|column| is_bookkeeping(column));
    if !is_plain {
        return None;
    }
    let replaces = load.strategy == Strategy::Replace;
    let mut plan = super::before_reading(work, observed);
    plan.extend(
        stored.is_indexed.then(|| Statement::new(Phase::Write, "Open the indexes", index::open(&target.table))),
    );
    plan.extend(replaces.then(|| Statement::write("Delete the stored rows", work.delete_all(), Counter::Deleted)));
    plan.push(Statement::write("Insert the rows, with no work table", work.insert_straight(), Counter::Inserted));
    let guard = Statement::new(Phase::Write, "Check that there are rows", work.has_emptied()).with(Effect::Guard);
    plan.extend((replaces && !load.allow_empty).then_some(guard));
    plan.extend(super::conclusion(work, stored, run));
    Some(plan)
}
