//! One pass over a run's waiting steps. Their tables are migrated one by one. Then each step starts, on a thread and a
//! connection of its own, as soon as all that it needs has loaded.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use chrono::{DateTime, Utc};
use starwright_core::api::{Run, Statement, Status, StepRun};
use starwright_core::flow::Flow;
use starwright_core::flow::erasure::with_erasures;
use starwright_core::load::deletions::DeletingSettings;
use starwright_core::load::{RunMode, tables};
use starwright_core::order::Graph;

use super::dependencies::Dependencies;
use super::prepared::{Event, OnEvent, PreparedRun, awaiting_warehouse, thread};
use super::{copy, dependencies, rehearse, resume, undo};
use crate::engine::{Engine, clock};
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::history::{Baseline, History, Recorder, without_statements};
use crate::step::{self, Consent, Executor, error_location, summary};
use crate::warehouse::{Cancel, POLL, RunJournal, Session, lake};
use crate::{erase, source};

/// From a step's thread.
enum StepMessage {
    /// The record, with only the statements that are new, and the statement that starts.
    Going(StepRun, Option<Statement>),
    Over(StepRun),
}

/// The files of each of a step's reads, or why it can't load.
type Ready = Result<Vec<Vec<DataFile>>>;

pub(super) fn pass(engine: &Engine, prepared: &mut PreparedRun, on_event: OnEvent) -> Result<()> {
    engine.copies.sweep();
    let on_disk = |read| if source::is_in_s3(read) { Ok(Vec::new()) } else { source::files_of(engine, read) };
    let steps = prepared.flows.iter().zip(&prepared.unfinished);
    let files: Vec<Ready> = steps
        .map(|(flow, errors)| match errors.is_empty() {
            true => flow.reads.iter().map(on_disk).collect(),
            false => Err(Error::Invalid(errors.clone())),
        })
        .collect();
    let open =
        |engine: &Engine| erase::open_for_loading(engine, &Vec::from_iter(files.iter().flatten().flatten().flatten()));
    let session = awaiting_warehouse(engine, prepared, on_event, open)?;
    let instant = prepared.flows.first().map_or_else(clock, |flow| flow.instant.to_utc());
    session.announce_run(prepared.run().id, prepared.run().started, instant);
    erase::follow_keys(engine, &prepared.flows)?;
    // A member may have been erased while the run waited.
    let erased = engine.reaches()?;
    prepared.flows = std::mem::take(&mut prepared.flows).into_iter().map(|flow| with_erasures(flow, &erased)).collect();
    copy::begin(&session, prepared);
    let outcome = undo::journal(engine, &session, prepared).and_then(|journal| {
        load_steps((engine, &session, &journal), files, prepared, on_event)?;
        if prepared.cancel.is_asked() { Ok(()) } else { journal.prune(&session, clock()) }
    });
    let outcome = outcome.and_then(|()| step::update_comments(&session, &prepared.flows).at("the tables' comments"));
    let outcome = outcome.and_then(|()| keep_up(engine, &session, prepared, instant));
    copy::finish(session, prepared, on_event).and(outcome)
}

fn keep_up(engine: &Engine, session: &Session, prepared: &PreparedRun, instant: DateTime<Utc>) -> Result<()> {
    if prepared.cancel.is_asked() || engine.warehouse.lake().is_none() {
        return Ok(());
    }
    let shapes = prepared.flows.iter().flat_map(|flow| &flow.target).flat_map(tables::shapes);
    let (tables, keep) = (Vec::from_iter(shapes.map(|it| it.table)), engine.project.settings.keep_undo());
    lake::keep_up(session, &tables, keep.map_err(Error::Failed)?, [instant, clock()]).at("the lake's upkeep")
}

fn load_steps(
    (engine, session, journal): (&Engine, &Session, &RunJournal),
    files: Vec<Ready>,
    prepared: &mut PreparedRun,
    on_event: OnEvent,
) -> Result<()> {
    let dependencies = dependencies::of(&Graph::new(&engine.project), &prepared.flows);
    prepared.recorder.run.status = Status::Running;
    resume::record_baseline(session, prepared, &dependencies, on_event)?;

    let PreparedRun { flows, recorder, cancel, .. } = prepared;
    let (run, is_rehearsal) = (recorder.run.id, recorder.run.ask.rehearse);
    let mode = if recorder.run.ask.reload { RunMode::Reload } else { RunMode::Run };
    let consents = flows.iter().map(|flow| consent(engine, &recorder.run, flow, flows)).collect::<Result<Vec<_>>>()?;
    let mut waiting: BTreeMap<usize, Ready> = BTreeMap::new();
    for (position, (flow, files)) in flows.iter().zip(files).enumerate() {
        if recorder.run.steps[position].status == Status::Waiting {
            let mut watch = |_: &mut StepRun, starting: Option<&Statement>| {
                starting.into_iter().for_each(|statement| on_event(Event::Statement(&flow.body.name, statement)));
            };
            let executor = Executor::new(recorder.step(position))
                .observed(&mut watch)
                .with_consent(consents[position].clone())
                .with_journal(journal.of_step(flow));
            waiting.insert(
                position,
                files.and_then(|files| step::migrate(session, executor, (engine, flow)).map(|()| files)),
            );
        }
    }

    let (baseline, history) = (&recorder.baseline.clone(), &recorder.history.clone());
    let most = engine.project.settings.parallel_steps().max(1) as usize;
    std::thread::scope(|scope| {
        let ((sender, reports), mut running) = (mpsc::channel(), 0);
        loop {
            let may_start = running < most && !cancel.is_asked();
            if let Some((position, ready)) =
                may_start.then(|| next(&mut waiting, &dependencies, recorder, on_event)).flatten()
            {
                let offset = recorder.elapsed();
                let record = recorder.step(position);
                (record.status, record.offset) = (Status::Running, offset);
                let (record, fork) = (record.clone(), session.fork());
                let worker = Worker {
                    engine,
                    flow: &flows[position],
                    consent: &consents[position],
                    position,
                    run,
                    baseline,
                    history,
                    journal,
                    mode,
                    is_rehearsal,
                    cancel,
                    sender: sender.clone(),
                };
                thread().spawn_scoped(scope, move || worker.work(record, fork, ready)).at("a step's thread")?;
                running += 1;
                continue;
            }
            if running == 0 {
                return Ok(());
            }
            loop {
                recorder.save_if_due();
                on_event(Event::Going(&recorder.run));
                match reports.recv_timeout(POLL) {
                    Ok((position, StepMessage::Going(news, starting))) => {
                        starting.iter().for_each(|statement| on_event(Event::Statement(&news.interface, statement)));
                        let record = recorder.step(position);
                        let mut statements = std::mem::take(&mut record.statements);
                        statements.extend_from_slice(&news.statements);
                        *record = StepRun { statements, ..news };
                    }
                    Ok((position, StepMessage::Over(record))) => {
                        on_event(Event::Over(&record));
                        *recorder.step(position) = record;
                        running -= 1;
                        break;
                    }
                    Err(_) => {}
                }
            }
        }
    })
}

fn consent(engine: &Engine, Run { id, ask, .. }: &Run, flow: &Flow, all: &[Flow]) -> Result<Consent> {
    let agrees = !ask.rehearse
        && (ask.drop_rows || !ask.discard.is_empty() || !ask.accept.is_empty() || !ask.allow_deletes.is_empty());
    let shown = if agrees { engine.history()?.open_questions(&flow.body.name, *id)? } else { Vec::new() };
    let interface = |flow: &Flow| engine.project.interfaces.get(&flow.body.name).filter(|_| !ask.rehearse);
    let is_read =
        |other: &Flow| other.target.iter().any(|it| flow.reads.iter().any(|read| read.reference == it.reference));
    let is_refreshed = (ask.plan.is_some() || !ask.select.is_empty())
        && !ask.select.contains(&flow.body.name)
        && all.iter().any(|other| interface(other).is_some_and(|it| it.load.refresh_dependents) && is_read(other));
    let mut settings = interface(flow).map(|it| DeletingSettings::of(flow, it, is_refreshed)).unwrap_or_default();
    if !settings.is_empty() {
        settings.earlier = engine.history()?.deleting_settings(&flow.body.name)?;
    }
    Ok(Consent::new(ask, &flow.body.name, shown, settings))
}

/// Takes the first step that can start, and on the way skips those behind a failure.
fn next(
    waiting: &mut BTreeMap<usize, Ready>,
    dependencies: &[Dependencies],
    recorder: &mut Recorder,
    on_event: OnEvent,
) -> Option<(usize, Ready)> {
    for position in waiting.keys().copied().collect::<Vec<_>>() {
        let (Dependencies { needs, conflicts }, steps) = (&dependencies[position], &recorder.run.steps);
        if let Some(cause) = needs.iter().map(|&needed| &steps[needed]).find(|step| step.status == Status::Failed) {
            let error = Some(format!("{} failed", cause.interface));
            let record = recorder.step(position);
            (record.status, record.error) = (Status::Skipped, error);
            on_event(Event::Over(record));
            waiting.remove(&position);
        } else if needs.iter().chain(conflicts).all(|&earlier| steps[earlier].status.is_over()) {
            return waiting.remove_entry(&position);
        }
    }
    None
}

struct Worker<'a> {
    engine: &'a Engine,
    flow: &'a Flow,
    consent: &'a Consent,
    position: usize,
    run: i64,
    baseline: &'a Baseline,
    /// The project's, also in a rehearsal.
    history: &'a History,
    journal: &'a RunJournal,
    mode: RunMode,
    is_rehearsal: bool,
    cancel: &'a Cancel,
    sender: Sender<(usize, StepMessage)>,
}

impl Worker<'_> {
    fn work(self, mut record: StepRun, mut session: Result<Session>, ready: Ready) {
        let start = Instant::now();
        let ready = ready.and_then(|files| self.with_objects(files, &session));
        let files = ready.as_ref().cloned().unwrap_or_default();
        let outcome = match &mut session {
            Ok(session) => catch_unwind(AssertUnwindSafe(|| self.load(&mut record, session, &ready?)))
                .unwrap_or_else(|_| Err(Error::Failed("a fault in Starwright itself stopped the step".to_owned()))),
            Err(error) => Err(Error::Failed(error.to_string())),
        };
        (record.seconds, record.doing) = (start.elapsed().as_secs_f64(), None);
        let has_committed =
            || session.as_ref().map_or(Ok(false), |it| resume::has_committed(it, self.flow, self.run, self.baseline));
        record.rejected_at = session.iter().flat_map(|it| summary::rejected_at(it, self.flow, &record)).collect();
        let loaded =
            if record.counts.rejected > 0 || !record.warnings.is_empty() { Status::Warned } else { Status::Succeeded };
        (record.status, record.error) = match outcome {
            Ok(()) => {
                record.deleting_settings = self.consent.settings.after_load(record.counts.trimmed > 0);
                (loaded, None)
            }
            // What a step does after its commit, the next run makes up for.
            Err(_) if self.cancel.is_asked() => {
                (if has_committed().unwrap_or(false) { loaded } else { Status::Cancelled }, None)
            }
            Err(error) => {
                record.at_fault = error_location::place(session.as_ref().ok(), self.flow, &record, &error, self.run);
                record.fixes.extend(error.fixes());
                record.summary = Some(summary::of_failure(&record, &error, &files));
                // If the warehouse can't say, a retry might load the rows twice.
                record.committed_in = has_committed().unwrap_or(true).then_some(self.run);
                (Status::Failed, Some(summary::without_erased(&record, &error, self.flow, &files)))
            }
        };
        drop(session);
        self.send(StepMessage::Over(record));
    }

    /// Objects are listed only now, since one that is replaced from here on fails the step.
    fn with_objects(&self, mut files: Vec<Vec<DataFile>>, session: &Result<Session>) -> Ready {
        for (read, files) in self.flow.reads.iter().zip(&mut files).filter(|(read, _)| source::is_in_s3(read)) {
            let cancel = session.as_ref().ok().map(|session| session.context.cancel.clone());
            *files = source::files_of(&Engine { cancel, ..self.engine.clone() }, read)?;
        }
        Ok(files)
    }

    fn load(&self, record: &mut StepRun, session: &mut Session, files: &[Vec<DataFile>]) -> Result<()> {
        let target = self.flow.target.as_ref().filter(|_| self.is_rehearsal);
        let before = target.map(|target| rehearse::before(session, target)).transpose()?;
        let mut sent = record.statements.len();
        let mut watch = |record: &mut StepRun, starting: Option<&Statement>| {
            let slice =
                record.slicing.as_ref().filter(|it| it.total > 1).map(|it| format!("{it}: ")).unwrap_or_default();
            record.doing = starting.map(|statement| format!("{slice}{}", statement.name));
            let statements = record.statements.get(sent..).unwrap_or_default().to_vec();
            sent = record.statements.len();
            self.send(StepMessage::Going(StepRun { statements, ..without_statements(record) }, starting.cloned()));
        };
        let executor = Executor::new(record)
            .observed(&mut watch)
            .with_consent(self.consent.clone())
            .with_journal(self.journal.of_step(self.flow));
        step::load(session, executor, (self.engine, self.flow), files, (self.run, self.mode))?;
        step::check_freshness(session, record, (self.engine, self.flow), files, self.history);
        record.rehearsed =
            target.zip(before).map(|(target, rows)| rehearse::after(session, target, rows)).transpose()?;
        Ok(())
    }

    fn send(&self, report: StepMessage) {
        // Nobody listens only if the pass has failed already.
        let _ = self.sender.send((self.position, report));
    }
}
