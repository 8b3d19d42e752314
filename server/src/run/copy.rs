//! A pass that loads a copy of the warehouse, because another program is reading that. Its steps count as committed
//! only once the copy is in place.

use starwright_core::api::{Status, StepRun};

use super::prepared::{Event, OnEvent, PreparedRun};
use crate::error::Result;
use crate::warehouse::Session;

pub(super) fn begin(session: &Session, PreparedRun { recorder, .. }: &mut PreparedRun) {
    if session.is_on_copy() {
        let waiting = recorder.run.steps.iter().enumerate().filter(|(_, step)| step.status == Status::Waiting);
        recorder.provisional = waiting.map(|(position, _)| position).collect();
    }
}

/// Closes the session. If that fails, so does each step that had loaded.
pub(super) fn finish(
    session: Session,
    PreparedRun { recorder, .. }: &mut PreparedRun,
    on_event: OnEvent,
) -> Result<()> {
    let is_on_copy = session.is_on_copy();
    let outcome = session.close();
    recorder.run.loaded_a_copy |= is_on_copy && outcome.is_ok();
    let run = recorder.run.id;
    for position in std::mem::take(&mut recorder.provisional) {
        let step = recorder.step(position);
        // One that an earlier run loaded was in the warehouse before it was copied.
        if outcome.is_ok() || step.committed_in.is_some_and(|by| by != run) {
            continue;
        }
        *step = step.uncommitted();
        if step.status.has_loaded() {
            let why = Some("it loaded a copy of the warehouse, which could not be put in place".to_owned());
            *step = StepRun { status: Status::Failed, error: why.clone(), summary: why, ..std::mem::take(step) };
            on_event(Event::Over(step));
        }
    }
    if is_on_copy {
        recorder.save_now();
    }
    outcome
}
