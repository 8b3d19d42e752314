//! A run: check the selection, load it in one pass and a further one for each retry, then deliver.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use starwright_core::api::{AskRun, Run, Status, StepRun};
use starwright_core::flow::Flow;
use starwright_core::load::Statement;
use starwright_core::project::{Plan, Strategy};

use super::Engine;
use super::cancel::{Cancel, POLL};
use super::pass::thread;
use super::recorder::Recorder;
use super::select::is_open_ended;
use super::source::{Preloading, database};
use super::step::Step;
use super::warehouse::Locked;
use crate::error::{Context, Error, Result};

/// A run that has passed its check and is in the history, but hasn't started.
pub struct Prepared {
    pub(super) flows: Vec<Flow>,
    /// The default for a run without one.
    pub(super) plan: Plan,
    /// The run that this one continues.
    pub(super) earlier: Option<Run>,
    pub(super) recorder: Recorder,
    pub(super) cancel: Arc<Cancel>,
    _preloading: Preloading,
}

impl Prepared {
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
        cancel.fail_after(statements);
        move || cancel.has_burnt()
    }

    fn wait_for(&mut self, reason: String, progress: Progress) {
        if self.run().waiting_for.as_ref() != Some(&reason) {
            progress(Event::Waiting(&reason));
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

pub type Progress<'a> = &'a mut dyn FnMut(Event);

impl Engine {
    pub fn prepare(&self, ask: &AskRun, as_of: Option<&str>) -> Result<Prepared> {
        self.prepare_as(Run { ask: ask.clone(), as_of: as_of.map(str::to_owned), ..Run::default() })
    }

    fn prepare_as(&self, asked: Run) -> Result<Prepared> {
        let (asked, earlier) = self.continuing(asked)?;
        let plan = self.plan_of(&asked.ask)?;
        let selectors = if asked.ask.plan.is_some() { &plan.run } else { &asked.ask.select };
        let values = self.values(&asked.ask.set, asked.as_of.as_deref())?;
        let flows = match &selectors[..] {
            _ if !asked.ask.reload => self.analysed(selectors, &values)?,
            [name] if asked.ask.plan.is_none() && !name.contains('+') => vec![self.analysed_alone(name, &values)?],
            _ => return Err(Error::Usage("a reload is of one interface, and no other".to_owned())),
        };
        let reads = flows.iter().flat_map(|flow| &flow.reads);
        let preloading = Preloading::start(reads.filter_map(|read| Some(database(read)?.system)).collect());
        self.refuse_errors(&flows, is_open_ended(selectors))?;
        Ok(Prepared { _preloading: preloading, ..self.begin(asked, flows, plan, earlier)? })
    }

    fn begin(&self, asked: Run, flows: Vec<Flow>, plan: Plan, earlier: Option<Run>) -> Result<Prepared> {
        let steps = flows.iter().map(|flow| StepRun::waiting(flow.body.name.clone())).collect();
        let recorder =
            self.history()?.begin(Run { steps, context: self.context.clone(), version: self.version, ..asked })?;
        Ok(Prepared { flows, plan, earlier, recorder, cancel: Arc::default(), _preloading: Preloading::default() })
    }

    /// Nobody is watching, so a plan that fails its check is a failed run too, and calls its webhook.
    pub fn run_on_schedule(&self, plan: &str) -> Result<Run> {
        let ask = AskRun { plan: Some(plan.to_owned()), published: true, ..AskRun::default() };
        let asked = Run { ask, is_scheduled: true, ..Run::default() };
        match self.prepare_as(asked.clone()) {
            Ok(prepared) => self.execute(prepared, &mut |_| ()),
            Err(refusal) => {
                let plan = self.project.plans.get(plan).cloned().unwrap_or_default();
                self.conclude(self.begin(asked, Vec::new(), plan, None)?, Err(refusal))
            }
        }
    }

    pub fn execute(&self, mut prepared: Prepared, progress: Progress) -> Result<Run> {
        let (cancel, history, id) = (prepared.cancel.clone(), self.history()?, prepared.run().id);
        let outcome = cancel.during(
            || history.is_cancelled(id),
            || match prepared.run().ask.rehearse {
                true => self.rehearse(&mut prepared, progress),
                false => self.load_and_export(&mut prepared, progress),
            },
        );
        self.conclude(prepared, outcome)
    }

    fn load_and_export(&self, prepared: &mut Prepared, progress: Progress) -> Result<()> {
        let plan = prepared.run().ask.plan.clone();
        let _turn = plan.map(|plan| self.turn_of(&plan, prepared, progress)).transpose()?;
        let mut outcome = self.pass(prepared, progress);
        for retry in 1..=prepared.plan.retries {
            let steps = &prepared.run().steps;
            if prepared.cancel.is_asked() || (outcome.is_ok() && !steps.iter().any(super::resume::is_worth_retrying)) {
                break;
            }
            let (seconds, start) = (prepared.plan.wait_before(retry), Instant::now());
            prepared.wait_for(format!("retry {retry} of {} starts after {seconds} s", prepared.plan.retries), progress);
            while start.elapsed() < Duration::from_secs(seconds) {
                prepared.cancel.check()?;
                std::thread::sleep(POLL);
            }
            super::resume::retry(&mut prepared.recorder.run.steps);
            outcome = self.pass(prepared, progress);
        }
        outcome?;
        if prepared.run().steps.iter().all(|step| step.status.has_loaded()) {
            self.write_exports(prepared, progress)?;
        }
        Ok(())
    }

    fn conclude(&self, Prepared { mut recorder, plan, cancel, .. }: Prepared, outcome: Result<()>) -> Result<Run> {
        recorder.run.seconds = recorder.elapsed();
        let run = &mut recorder.run;
        let has_failed = outcome.is_err() || !run.steps.iter().all(|step| step.status.has_loaded());
        run.status = match has_failed {
            true if cancel.is_asked() => Status::Cancelled,
            true => Status::Failed,
            false if run.steps.iter().any(|step| step.status == Status::Warned) => Status::Warned,
            false => Status::Succeeded,
        };
        (run.error, run.waiting_for) =
            (outcome.err().filter(|_| !cancel.is_asked()).map(|error| error.to_string()), None);
        let unfinished = if cancel.is_asked() { Status::Cancelled } else { Status::Skipped };
        run.steps.iter_mut().filter(|step| !step.status.is_over()).for_each(|step| step.status = unfinished);
        let called = plan.webhook.filter(|_| !run.ask.rehearse).and_then(|webhook| self.call(&webhook, run));
        run.deliveries.extend(called);
        recorder.finish(self.project.settings.keep_runs())
    }

    /// Does work that may have to wait for the warehouse. Meanwhile the run says what for, and can be cancelled.
    pub(super) fn patiently<T: Send>(
        &self,
        prepared: &mut Prepared,
        progress: Progress,
        work: impl FnOnce(&Engine) -> Result<T> + Send,
    ) -> Result<T> {
        let engine = Engine { cancel: Some(prepared.cancel.clone()), ..self.clone() };
        std::thread::scope(|scope| {
            let (sender, outcome) = mpsc::channel();
            thread().spawn_scoped(scope, move || drop(sender.send(work(&engine)))).at("the run's thread")?;
            loop {
                match outcome.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) => {
                        prepared.cancel.take_wait().into_iter().for_each(|why| prepared.wait_for(why, progress))
                    }
                    outcome => {
                        (prepared.recorder.run.waiting_for, _) = (None, prepared.cancel.take_wait());
                        return outcome.at("the run's thread")?;
                    }
                }
            }
        })
    }

    /// No other run of the plan starts until this is dropped.
    fn turn_of(&self, plan: &str, prepared: &mut Prepared, progress: Progress) -> Result<Locked> {
        loop {
            prepared.cancel.check()?;
            match self.history()?.take_turn(plan) {
                Err(Error::Busy(why)) => prepared.wait_for(why, progress),
                outcome => return outcome,
            }
            std::thread::sleep(POLL);
        }
    }

    /// Gives every dimension its table and default rows. Gives why that couldn't be done, for each that has errors.
    pub fn prepare_dimensions(&self) -> Result<Vec<String>> {
        let values = self.current_values()?;
        let names = self
            .project
            .interfaces
            .iter()
            .filter(|(_, interface)| interface.load.strategy.is_some_and(Strategy::has_members));
        let flows: Vec<Flow> = names.map(|(name, _)| Flow::analyse(&self.project, name, &values)).collect();
        let checks: Vec<_> = flows.iter().map(|flow| self.refuse_errors(std::slice::from_ref(flow), false)).collect();
        let session = self.open_for_loading([])?;
        let prepare = |(flow, checked): (&Flow, Result<()>)| {
            let outcome = checked
                .and_then(|()| Step::new(flow, &mut StepRun::waiting(flow.body.name.clone())).migrate(&session, &[]));
            outcome.err().map(|error| format!("`{}` has no default rows yet:\n{error}", flow.body.name))
        };
        Ok(flows.iter().zip(checks).filter_map(prepare).collect())
    }
}
