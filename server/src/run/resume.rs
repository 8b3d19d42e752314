//! Going on without repeating what committed, in a retry or in a resumed run. Only the warehouse knows what did: a
//! process can die between a commit and noting it in the history.

use starwright_core::api::{AskRun, Run, Status, StepRun};
use starwright_core::flow::Flow;
use starwright_core::load::state;

use super::dependencies::Dependencies;
use super::prepared::{Event, OnEvent, PreparedRun};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::history::Baseline;
use crate::warehouse::Session;

struct Commit {
    run: i64,
    mark: String,
}

fn last_commit(session: &Session, flow: &Flow) -> Result<Option<Commit>> {
    let Some(target) = &flow.target else { return Ok(None) };
    Ok(match &session.rows(&state::last_commit(&target.table))?.concat()[..] {
        [Some(run), Some(mark)] => run.parse().ok().map(|run| Commit { run, mark: mark.clone() }),
        _ => None,
    })
}

/// Fills in what a resumed run takes from the one that it continues, and gives that one too.
pub(super) fn continuing(engine: &Engine, asked: Run) -> Result<(Run, Option<Run>)> {
    let Some(id) = asked.ask.resume else { return Ok((asked, None)) };
    let (earlier, ask) = (engine.history()?.run(id)?, &asked.ask);
    if !ask.select.is_empty() || (ask.plan.is_some() && ask.plan != earlier.ask.plan) {
        return Err(Error::Usage(format!("a resumed run has the selection of run {id}, and no other")));
    }
    if !earlier.can_resume() {
        let state = match earlier.status {
            _ if earlier.ask.rehearse => "was a rehearsal",
            _ if earlier.undo.is_some() => "was an undo",
            Status::Waiting | Status::Running => "is still going",
            _ => "succeeded",
        };
        return Err(Error::Usage(format!("run {id} {state}, so there is nothing to resume")));
    }
    // Consent is not inherited, since what it covered may have changed.
    let AskRun { select, mut set, plan, reload, .. } = earlier.ask.clone();
    set.extend(ask.set.clone());
    let joint = AskRun { select, set, plan, reload, published: engine.version.is_some(), ..ask.clone() };
    Ok((Run { ask: joint, as_of: asked.as_of.clone().or(earlier.as_of.clone()), ..asked }, Some(earlier)))
}

/// Notes each target's last commit, and in a resumed run marks the steps that have committed since it first began.
pub(super) fn record_baseline(
    session: &Session,
    prepared: &mut PreparedRun,
    dependencies: &[Dependencies],
    on_event: OnEvent,
) -> Result<()> {
    let PreparedRun { flows, earlier, recorder, .. } = prepared;
    let earlier = earlier.take();
    for (position, flow) in flows.iter().enumerate() {
        let (Some(target), commit) = (&flow.target, last_commit(session, flow)?) else { continue };
        let mark = commit.as_ref().map(|commit| commit.mark.clone());
        let is_new = *recorder.baseline.entry(target.table.identity().to_string()).or_insert(mark.clone()) != mark;
        let Some((earlier, Commit { run, .. })) = earlier.as_ref().zip(commit).filter(|_| is_new) else { continue };
        let own = earlier.steps.iter().find(|step| step.interface == flow.body.name && step.status.has_loaded());
        // Another run may have loaded it meanwhile, which counts unless what it needs has loaded later, or has yet to.
        let is_current = |&needed: &usize| recorder.run.steps[needed].committed_in.is_some_and(|needed| needed <= run);
        if own.is_some() || run == earlier.id || dependencies[position].needs.iter().all(is_current) {
            let step = recorder.step(position);
            (step.status, step.committed_in) = (own.map_or(Status::Succeeded, |own| own.status), Some(run));
            on_event(Event::Over(step));
        }
    }
    recorder.save_baseline()
}

/// Whether a step that has stopped did so only after it committed, as while it built an index. The run's number alone
/// doesn't tell, since a warehouse that was copied without its history has the numbers of other runs.
pub(super) fn has_committed(session: &Session, flow: &Flow, run: i64, baseline: &Baseline) -> Result<bool> {
    let before = flow.target.as_ref().and_then(|target| baseline.get(&target.table.identity().to_string())?.as_ref());
    Ok(last_commit(&session.fork_uncancellable()?, flow)?
        .is_some_and(|commit| commit.run == run && Some(&commit.mark) != before))
}

/// One that failed after it had committed stays failed.
pub(super) fn is_worth_retrying(step: &StepRun) -> bool {
    step.status == Status::Failed && step.committed_in.is_none()
}

/// Has the steps that failed, and those that were skipped for them, wait again.
pub(super) fn retry(steps: &mut [StepRun]) {
    for step in steps.iter_mut().filter(|step| is_worth_retrying(step) || step.status == Status::Skipped) {
        let mut retried_after = std::mem::take(&mut step.retried_after);
        retried_after.extend(step.error.take().filter(|_| step.status == Status::Failed));
        *step = StepRun {
            retried_after,
            warnings: std::mem::take(&mut step.warnings),
            ..StepRun::waiting(std::mem::take(&mut step.interface))
        };
    }
}
