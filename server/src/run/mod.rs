//! A run: check the selection, load it in one pass and a further one for each retry, then deliver.

mod copy;
mod deliver;
mod dependencies;
mod pass;
mod prepared;
mod rehearse;
mod resume;
mod undo;
mod webhook;

pub use prepared::{Event, OnEvent, PreparedRun, thread};
pub use undo::{preview_undo, undo};

use std::sync::Arc;
use std::time::{Duration, Instant};

use starwright_core::api::{AskRun, Run, Status, StepRun};
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::Flow;
use starwright_core::project::{Plan, Strategy, same_name};

use crate::check::{self, is_open_ended};
use crate::engine::Engine;
use crate::erase;
use crate::error::{Error, Result};
use crate::history::Recorder;
use crate::source::{Preloading, database};
use crate::step::{self, Executor};
use crate::warehouse::{FileLock, POLL};

pub fn prepare(engine: &Engine, ask: &AskRun, as_of: Option<&str>) -> Result<PreparedRun> {
    let asked = Run { ask: ask.clone(), as_of: as_of.map(str::to_owned), ..Run::default() };
    let checked = checked(engine, asked)?;
    let recorder = engine.history()?.begin(checked.run.clone(), &|own| engine.next_run(own))?;
    Ok(checked.recorded_by(recorder))
}

/// A run that has passed its check.
struct Checked {
    run: Run,
    flows: Vec<Flow>,
    unfinished: Vec<Vec<Diagnostic>>,
    plan: Plan,
    earlier: Option<Run>,
    preloading: Preloading,
}

impl Checked {
    fn recorded_by(self, mut recorder: Recorder) -> PreparedRun {
        let Self { run, flows, unfinished, plan, earlier, preloading } = self;
        recorder.run = Run { id: recorder.run.id, started: recorder.run.started, ..run };
        PreparedRun { flows, unfinished, plan, earlier, recorder, cancel: Arc::default(), _preloading: preloading }
    }
}

fn checked(engine: &Engine, asked: Run) -> Result<Checked> {
    let (asked, earlier) = resume::continuing(engine, asked)?;
    let plan = check::plan_of(engine, &asked.ask)?;
    let selectors = if asked.ask.plan.is_some() { &plan.run } else { &asked.ask.select };
    let values = if asked.ask.rehearse { Engine::values_at_any_time } else { Engine::values };
    let values = values(engine, &asked.ask.set, asked.as_of.as_deref())?;
    let flows = match &selectors[..] {
        _ if !asked.ask.reload => check::analysed(engine, selectors, &values)?,
        [name] if asked.ask.plan.is_none() && !name.contains('+') => {
            vec![check::analysed_alone(engine, name, &values)?]
        }
        _ => return Err(Error::Usage("a reload is of one interface, and no other".to_owned())),
    };
    if let Some(name) =
        asked.ask.allow_deletes.iter().find(|name| !flows.iter().any(|it| same_name(&it.body.name, name)))
    {
        return Err(Error::Usage(format!("deletions are allowed for `{name}`, which is no interface of this run")));
    }
    let reads = flows.iter().flat_map(|flow| &flow.reads);
    let preloading = Preloading::start(reads.filter_map(|read| Some(database(read)?.system)).collect());
    let unfinished = check::unfinished(engine, &flows, is_open_ended(selectors))?;
    if !asked.ask.rehearse {
        engine.refuse_breaking_published(&flows)?;
    }
    let step = |flow: &Flow| {
        let ignored = flow.diagnostics.iter().filter(|it| it.was_accepted);
        let fixes = ignored.clone().flat_map(|it| it.fixes.clone()).collect();
        let warnings = ignored.map(|it| format!("{}: {}", it.place.file, it.message)).collect();
        StepRun { warnings, fixes, ..StepRun::waiting(flow.body.name.clone()) }
    };
    let steps = flows.iter().map(step).collect();
    let run = Run { steps, context: engine.context.clone(), version: engine.version, ..asked };
    Ok(Checked { run, flows, unfinished, plan, earlier, preloading })
}

/// For a run that the scheduler has put in the history already. Nobody is watching, so one that fails its check, or
/// that the scheduler has a `refusal` for, is a failed run too, and calls its webhook.
pub fn run_on_schedule(engine: &Engine, recorder: Recorder, refusal: Option<String>) -> Result<Run> {
    let run = recorder.run.clone();
    match refusal.map_or_else(|| checked(engine, run.clone()), |why| Err(Error::Failed(why))) {
        Ok(checked) => {
            let mut prepared = checked.recorded_by(recorder);
            prepared.recorder.save_whole();
            execute(engine, prepared, &mut |_| ())
        }
        Err(refusal) => {
            let plan =
                run.ask.plan.as_ref().and_then(|plan| engine.project.plans.get(plan)).cloned().unwrap_or_default();
            let empty = Checked {
                run,
                flows: Vec::new(),
                unfinished: Vec::new(),
                plan,
                earlier: None,
                preloading: Preloading::default(),
            };
            conclude(engine, empty.recorded_by(recorder), Err(refusal))
        }
    }
}

pub fn execute(engine: &Engine, mut prepared: PreparedRun, on_event: OnEvent) -> Result<Run> {
    let (cancel, history, id) = (prepared.cancel.clone(), engine.history()?, prepared.run().id);
    let outcome = cancel.during(
        || history.is_cancelled(id),
        || match prepared.run().ask.rehearse {
            true => rehearse::rehearse(engine, &mut prepared, on_event),
            false => load_and_export(engine, &mut prepared, on_event),
        },
    );
    conclude(engine, prepared, outcome)
}

fn load_and_export(engine: &Engine, prepared: &mut PreparedRun, on_event: OnEvent) -> Result<()> {
    let plan = prepared.run().ask.plan.clone();
    let _lock = plan.map(|plan| wait_for_plan_lock(engine, &plan, prepared, on_event)).transpose()?;
    let mut outcome = pass::pass(engine, prepared, on_event);
    for retry in 1..=prepared.plan.retries {
        let steps = &prepared.run().steps;
        if prepared.cancel.is_asked() || (outcome.is_ok() && !steps.iter().any(resume::is_worth_retrying)) {
            break;
        }
        let (seconds, start) = (prepared.plan.wait_before(retry), Instant::now());
        prepared.wait_for(format!("retry {retry} of {} starts after {seconds} s", prepared.plan.retries), on_event);
        while start.elapsed() < Duration::from_secs(seconds) {
            prepared.cancel.check()?;
            std::thread::sleep(POLL);
        }
        resume::retry(&mut prepared.recorder.run.steps);
        outcome = pass::pass(engine, prepared, on_event);
    }
    outcome?;
    if prepared.run().steps.iter().all(|step| step.status.has_loaded()) {
        deliver::write_exports(engine, prepared, on_event)?;
    }
    Ok(())
}

fn conclude(
    engine: &Engine,
    PreparedRun { mut recorder, plan, cancel, .. }: PreparedRun,
    outcome: Result<()>,
) -> Result<Run> {
    recorder.run.seconds = recorder.elapsed();
    let run = &mut recorder.run;
    let has_failed = outcome.is_err() || !run.steps.iter().all(|step| step.status.has_loaded());
    run.status = match has_failed {
        true if cancel.is_asked() => Status::Cancelled,
        true => Status::Failed,
        false if run.steps.iter().any(|step| step.status == Status::Warned) => Status::Warned,
        false => Status::Succeeded,
    };
    run.fixes = outcome.as_ref().err().map(Error::fixes).unwrap_or_default();
    (run.error, run.waiting_for) = (outcome.err().filter(|_| !cancel.is_asked()).map(|error| error.to_string()), None);
    let unfinished = if cancel.is_asked() { Status::Cancelled } else { Status::Skipped };
    run.steps.iter_mut().filter(|step| !step.status.is_over()).for_each(|step| step.status = unfinished);
    let called = plan.webhook.filter(|_| !run.ask.rehearse).and_then(|webhook| webhook::call(engine, &webhook, run));
    run.deliveries.extend(called);
    recorder.finish(engine.project.settings.keep_runs())
}

/// No other run of the plan starts until this is dropped.
fn wait_for_plan_lock(engine: &Engine, plan: &str, prepared: &mut PreparedRun, on_event: OnEvent) -> Result<FileLock> {
    loop {
        prepared.cancel.check()?;
        match engine.history()?.lock_plan(plan) {
            Err(Error::Busy(why)) => prepared.wait_for(why, on_event),
            outcome => return outcome,
        }
        std::thread::sleep(POLL);
    }
}

/// Gives every dimension its table and default rows. Gives why that couldn't be done, for each that has errors.
pub fn prepare_dimensions(engine: &Engine) -> Result<Vec<String>> {
    let values = engine.current_values()?;
    let names = engine
        .project
        .interfaces
        .iter()
        .filter(|(_, interface)| interface.load.strategy.is_some_and(Strategy::has_members));
    let flows: Vec<Flow> = names.map(|(name, _)| Flow::analyse(&engine.project, name, &values)).collect();
    let checks: Vec<_> =
        flows.iter().map(|flow| check::refuse_errors(engine, std::slice::from_ref(flow), false)).collect();
    let session = erase::open_for_loading(engine, &[])?;
    let journal = undo::journal_between_runs(engine, &session)?;
    let prepare = |(flow, checked): (&Flow, Result<()>)| {
        let mut record = StepRun::default();
        let executor = Executor::new(&mut record).with_journal(journal.of_step(flow));
        let outcome = checked.and_then(|()| step::migrate(&session, executor, (engine, flow)));
        outcome.err().map(|error| format!("`{}` has no default rows yet:\n{error}", flow.body.name))
    };
    let faults = flows.iter().zip(checks).filter_map(prepare).collect();
    session.close().map(|()| faults)
}
