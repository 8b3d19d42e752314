//! Takes runs back. An undo is one transaction, and is listed among the runs.

use std::collections::BTreeMap;

use starwright_core::api::{AskUndo, Effect, Run, Statement, Status, Undo};
use starwright_core::warehouse::duckdb::undo::revert::Reverting;
use starwright_core::warehouse::duckdb::undo::{Entry, Log, RunMark, preview};

use super::PreparedRun;
use crate::engine::{Engine, clock};
use crate::error::{Error, Result};
use crate::source::Versions;
use crate::warehouse::{Access, RunJournal, Session};

pub(super) fn journal(engine: &Engine, session: &Session, prepared: &PreparedRun) -> Result<RunJournal> {
    let (Run { id, started, ask, .. }, first) = (prepared.run(), prepared.flows.first());
    let instant = first.map_or_else(clock, |flow| flow.instant.to_utc());
    let keep = if ask.rehearse { None } else { engine.project.settings.keep_undo().map_err(Error::Failed)? };
    RunJournal::begin(session, RunMark { id: *id, started: *started, instant, is_run: true }, keep)
}

pub(super) fn journal_between_runs(engine: &Engine, session: &Session) -> Result<RunJournal> {
    let mark = RunMark { id: engine.history()?.next_id()? - 1, started: clock(), instant: clock(), is_run: false };
    RunJournal::begin(session, mark, engine.project.settings.keep_undo().map_err(Error::Failed)?)
}

pub fn preview_undo(engine: &Engine, run: Option<i64>) -> Result<Undo> {
    plan(engine, &engine.open(Access::Read, [])?, run).map(|(undo, _)| undo)
}

/// Gives the undo's own run, which has failed if another program has changed the rows.
pub fn undo(engine: &Engine, AskUndo { run, shown }: &AskUndo) -> Result<Run> {
    // A warehouse with nothing to undo isn't opened for writing, which would make or upgrade it.
    preview_undo(engine, *run)?;
    let (session, history) = (engine.open_for_loading([])?, engine.history()?);
    let (undo, entries) = plan(engine, &session, *run)?;
    if shown.as_ref().is_some_and(|shown| *shown != undo.runs) {
        return Err(Error::Failed(format!("that would now undo {}, which is not what was shown", undo.title())));
    }
    let own =
        Run { status: Status::Running, context: engine.context.clone(), undo: Some(undo.clone()), ..Run::default() };
    let mut recorder =
        history.begin(own, &|own| engine.run_after(own, || Log::last_run(&session).unwrap_or_default()))?;
    session.announce_run(recorder.run.id, recorder.run.started, clock());
    let outcome = session.atomically(|| take_back(&session, &entries));
    match outcome.and(session.close()) {
        Ok(()) => {
            history.mark_undone(&undo.runs, recorder.run.id)?;
            recorder.run.status = Status::Succeeded;
        }
        Err(error) => {
            (recorder.run.status, recorder.run.error) = (Status::Failed, Some(error.to_string()));
            recorder.run.undo = Some(Undo { runs: undo.runs, ..Undo::default() });
        }
    }
    recorder.run.seconds = recorder.elapsed();
    recorder.finish(engine.project.settings.keep_runs())
}

fn plan(engine: &Engine, session: &Session, run: Option<i64>) -> Result<(Undo, Vec<Entry>)> {
    match run.map(|run| engine.history()?.run(run)) {
        Some(Ok(Run { id, ask, .. })) if ask.rehearse => {
            return Err(Error::Usage(format!("run {id} was a rehearsal, which kept nothing")));
        }
        // It may be another machine's.
        Some(Err(Error::NotFound(_))) if engine.warehouse.shared_lake().is_some() => {}
        Some(Err(error)) => return Err(error),
        _ => {}
    }
    if !session.has_table(&Log::table())? {
        return Err(Error::Failed("there is nothing to undo: the warehouse has no undo data".to_owned()));
    }
    let (first, runs) = Log::read(session).and_then(|log| log.reach(run)).map_err(Error::Failed)?;
    let entries = Log::entries(session, first..=i64::MAX).map_err(Error::Failed)?;
    let tables = preview::tables(&entries, session).map_err(Error::Failed)?;
    Ok((Undo { lost_inputs: lost_inputs(engine, &entries, &runs), runs, tables }, entries))
}

fn lost_inputs(engine: &Engine, entries: &[Entry], runs: &[i64]) -> Vec<String> {
    let (mut lost, mut versions) = (BTreeMap::new(), Versions::default());
    for Entry { run, inputs, .. } in entries.iter().filter(|entry| runs.contains(&entry.run)) {
        for (name, then) in inputs {
            let sentence = match versions.of(engine, name) {
                Ok(Some(now)) if now == *then => continue,
                Ok(Some(_)) => format!("{name} has changed since run {run} read it"),
                Ok(None) => format!("{name}, which run {run} read, is gone"),
                Err(why) => format!("{name}, which run {run} read, {why}"),
            };
            lost.entry(name).or_insert(sentence);
        }
    }
    lost.into_values().collect()
}

fn take_back(session: &Session, entries: &[Entry]) -> Result<()> {
    let execute = |statements: Vec<Statement>| {
        statements.iter().try_for_each(|statement| {
            session.failpoint()?;
            match statement.effect {
                Effect::Guard => session.list(&statement.sql)?.pop().map_or(Ok(()), |why| Err(Error::Failed(why))),
                _ => session.execute(&statement.sql).map(drop),
            }
        })
    };
    let mut reverting = Reverting::default();
    execute(Reverting::begin())?;
    for entry in entries.iter().rev() {
        execute(reverting.entry(entry, session).map_err(Error::Failed)?)?;
    }
    execute(reverting.end())?;
    Log::remove(session, entries).map_err(Error::Failed)?.iter().try_for_each(|sql| session.execute(sql).map(drop))?;
    session.failpoint()
}
