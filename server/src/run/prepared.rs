//! A run between its check and its end, and what it tells its caller meanwhile.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};

use starwright_core::api::{Run, Statement, StepRun};
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::Flow;
use starwright_core::project::Plan;

use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::history::Recorder;
use crate::source::Preloading;
use crate::warehouse::{Cancel, POLL};

/// A run that has passed its check and is in the history, but hasn't started.
pub struct PreparedRun {
    pub(super) flows: Vec<Flow>,
    /// For each flow, the errors that an import left in it. They fail its step.
    pub(super) unfinished: Vec<Vec<Diagnostic>>,
    /// The default for a run without one.
    pub(super) plan: Plan,
    /// The run that this one continues.
    pub(super) earlier: Option<Run>,
    pub(super) recorder: Recorder,
    pub(super) cancel: Arc<Cancel>,
    pub(super) _preloading: Preloading,
}

impl PreparedRun {
    pub fn run(&self) -> &Run {
        &self.recorder.run
    }

    /// Setting it cancels the run.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.cancel.is_asked.clone()
    }

    /// To show that a load survives a failure anywhere: fails the statement or commit that follows this many others.
    /// The function says whether the run got that far.
    pub fn fail_after(&self, statements: u64) -> impl Fn() -> bool + use<> {
        let cancel = self.cancel.clone();
        cancel.failpoint.fail_after(statements);
        move || cancel.failpoint.has_fired()
    }

    pub(super) fn wait_for(&mut self, reason: String, on_event: OnEvent) {
        if self.run().waiting_for.as_ref() != Some(&reason) {
            on_event(Event::Waiting(&reason));
            self.recorder.run.waiting_for = Some(reason);
            self.recorder.save_now();
        }
    }
}

pub enum Event<'a> {
    /// A statement of this interface starts.
    Statement(&'a str, &'a Statement),
    /// Steps are running, and this is how far they are.
    Going(&'a Run),
    Over(&'a StepRun),
    /// Nothing happens for now, for this reason.
    Waiting(&'a str),
}

pub type OnEvent<'a> = &'a mut dyn FnMut(Event);

/// Deep expressions need as much stack as the main thread has.
pub fn thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(8 << 20)
}

/// Does work that may have to wait for the warehouse. Meanwhile the run says what for, and can be cancelled.
pub(super) fn awaiting_warehouse<T: Send>(
    engine: &Engine,
    prepared: &mut PreparedRun,
    on_event: OnEvent,
    work: impl FnOnce(&Engine) -> Result<T> + Send,
) -> Result<T> {
    let engine = Engine { cancel: Some(prepared.cancel.clone()), ..engine.clone() };
    std::thread::scope(|scope| {
        let (sender, outcome) = mpsc::channel();
        thread().spawn_scoped(scope, move || drop(sender.send(work(&engine)))).at("the run's thread")?;
        loop {
            match outcome.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {
                    prepared.cancel.take_wait().into_iter().for_each(|why| prepared.wait_for(why, on_event))
                }
                outcome => {
                    (prepared.recorder.run.waiting_for, _) = (None, prepared.cancel.take_wait());
                    return outcome.at("the run's thread")?;
                }
            }
        }
    })
}
