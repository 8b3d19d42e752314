//! Runs a project's tests. Each is the ordinary step, on the rows that it gives and a warehouse in memory.

mod make;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub use make::make_test;
use sources::Sources;
use starwright_core::api::{AskRun, StepRun, TestOutcome, TestRunOutcome};
use starwright_core::check::test_inputs;
use starwright_core::compile::OnError;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::flow::{Flow, Node, Values};
use starwright_core::inspect::{preview, testing};
use starwright_core::load::RunMode;
use starwright_core::project::{Moment, Object, Project, RowLimit, Test, TestRun, fold};
use starwright_core::words::did_you_mean;
use starwright_core::{check as core_check, format};

use crate::check;
use crate::engine::{Engine, clock};
use crate::error::{Context, Error, Result};
use crate::step::{self, Consent, Executor};
use crate::warehouse::Session;

/// Each name is a test, or an interface for all of its tests. None means all.
pub fn tests_named(project: &Project, names: &[String]) -> Result<Vec<String>> {
    let unread = project.faults.keys().filter_map(|it| if let Object::Test(name) = it { Some(name) } else { None });
    let all: BTreeSet<&String> = project.tests.keys().chain(unread).collect();
    let mut chosen = if names.is_empty() { all.clone() } else { BTreeSet::new() };
    for name in names {
        if !all.contains(name) && !project.interfaces.contains_key(name) {
            let near = did_you_mean(name, all.iter().copied().chain(project.interfaces.keys()));
            return Err(Error::Usage(format!("there is no test or interface `{name}`{near}")));
        }
        chosen.extend(all.get(name).copied().into_iter().chain(project.tests_of(name)));
    }
    Ok(chosen.into_iter().cloned().collect())
}

/// Whatever goes wrong is part of the outcome.
pub fn run_test(engine: &Engine, name: &str) -> TestOutcome {
    let (project, object, start) = (&engine.project, Object::Test(name.to_owned()), Instant::now());
    let mut outcome = TestOutcome { name: name.to_owned(), ..TestOutcome::default() };
    let (file, mut errors) = (Place::new(object.file()), core_check::object(project, &object));
    if let Some(test) = project.tests.get(name) {
        outcome.interface.clone_from(&test.interface);
        if errors.is_empty() {
            errors = match play(engine, test, &file, &mut outcome.runs) {
                Ok(()) => Vec::new(),
                Err(Error::Invalid(errors)) => errors,
                Err(other) => vec![Diagnostic { fixes: other.fixes(), ..file.error(other.to_string()) }],
            };
        }
    }
    TestOutcome { errors: format::locate(project, errors), seconds: start.elapsed().as_secs_f64(), ..outcome }
}

/// Adds the outcome of each run, up to one that has a fault.
fn play(engine: &Engine, test: &Test, file: &Place, outcomes: &mut Vec<TestRunOutcome>) -> Result<()> {
    let (name, folder) = (&test.interface, tempfile::tempdir().at("a temporary folder")?);
    let project = Project { tests: BTreeMap::new(), ..engine.project.clone() };
    let mut engine = engine.apart(project, &folder.path().canonicalize().at("a temporary folder")?);
    if let Some(faults) = engine.project.faults.get(&Object::Interface(name.clone())) {
        return Err(Error::Invalid(faults.clone()));
    }
    let runs = values_of_runs(&engine, test)?;
    let flow = checked_flow(&engine, name, &runs[0], file)?;
    if flow.target.is_none() {
        let compiled = engine.open_for_types()?.compile(OnError::Null, &flow, &[]);
        let columns = preview::rows(&compiled, &Node::Result, 0).map(|it| it.columns).unwrap_or_default();
        testing::give_target(&mut engine.project, name, &columns);
    }
    let (session, interface) = (engine.open_in_memory()?, &engine.project.interfaces[name]);
    let mut sources = Sources::new(&engine, &session, interface.target.as_ref());
    for input in test_inputs(&engine.project, interface).into_iter().filter(|it| Some(*it) != interface.target.as_ref())
    {
        sources.give(input, &[], file)?;
    }
    let mut parts = test.parts(file);
    let shared = if test.runs.is_empty() { None } else { parts.next() };
    for (position, ((place, run), values)) in parts.zip(&runs).enumerate() {
        for (place, part) in
            shared.iter().filter(|_| position == 0).map(|(place, it)| (place, *it)).chain([(&place, run)])
        {
            let own = part.given.iter().filter(|(it, _)| std::ptr::eq(part, run) || !run.given.contains_key(*it));
            for (reference, rows) in own {
                sources.give(reference, rows, &place.at("given").at(reference))?;
            }
        }
        let mut flow = match position > 0 && !run.variables.is_empty() {
            true => checked_flow(&engine, name, values, file)?,
            false => Flow::analyse(&engine.project, name, values),
        };
        // A few rows would reach any limit.
        if let Some(target) = flow.target.as_mut().filter(|_| run.rejects.is_some() && run.fails.is_none()) {
            target.load.max_rejects = RowLimit::Unlimited;
        }
        let files = sources.serve(&mut flow);
        let ask =
            AskRun { allow_deletes: Vec::from_iter(run.allow_deletes.then(|| name.clone())), ..AskRun::default() };
        let (consent, mut record) =
            (Consent::new(&ask, name, Vec::new(), Default::default()), StepRun::waiting(name.clone()));
        step::migrate(&session, Executor::new(&mut record), (&engine, &flow))?;
        let executor = Executor::new(&mut record).with_consent(consent);
        let loaded =
            step::load(&mut session.fork()?, executor, (&engine, &flow), &files, (position as i64 + 1, RunMode::Run));
        session.check_stopped()?;
        outcomes.push(compare(&session.fork()?, &flow, run, loaded.err())?);
        if outcomes.last().is_some_and(|outcome| outcome.fault.is_some()) {
            break;
        }
    }
    Ok(())
}

/// There is at least one.
fn values_of_runs(engine: &Engine, test: &Test) -> Result<Vec<Values>> {
    let (now, mut set, mut all) = (clock().with_timezone(&engine.zone()?).naive_local(), BTreeMap::new(), Vec::new());
    let folded = |run: &TestRun| Vec::from_iter(run.variables.iter().map(|(name, it)| (fold(name), it.clone())));
    set.extend(folded(&test.base));
    for (run, instant) in test.played().iter().zip(testing::instants(test, now)) {
        set.extend(folded(run));
        let at = |instant| engine.values_at_any_time(&set, Some(&Moment(instant).to_string()));
        // A time that the test doesn't state may fall into the hour that the clock skips.
        let later = instant + chrono::TimeDelta::hours(1);
        all.push(at(instant).or_else(|error| if run.as_of.is_none() { at(later) } else { Err(error) })?);
    }
    Ok(all)
}

fn checked_flow(engine: &Engine, interface: &str, values: &Values, file: &Place) -> Result<Flow> {
    let flow = Flow::analyse(&engine.project, interface, values);
    let unset = flow.variables.iter().filter(|variable| variable.value.is_none());
    let unset =
        Vec::from_iter(unset.map(|it| file.error(format!("${} has no default, so the test must set it", it.name))));
    if !unset.is_empty() {
        return Err(Error::Invalid(unset));
    }
    check::refuse_errors(engine, std::slice::from_ref(&flow), false).map(|()| flow)
}

fn compare(session: &Session, flow: &Flow, run: &TestRun, failure: Option<Error>) -> Result<TestRunOutcome> {
    let fault = match (failure.map(|error| error.to_string()), &run.fails) {
        (None, None) => None,
        (Some(error), Some(wanted)) if fold(&error).contains(&fold(wanted)) => None,
        (Some(error), Some(wanted)) => {
            Some(format!("the run should fail with “{wanted}”, and failed otherwise: {error}"))
        }
        (Some(error), None) => Some(format!("the run failed: {error}")),
        (None, Some(wanted)) => Some(format!("the run should fail with “{wanted}”, and loaded")),
    };
    let target = flow.target.as_ref().ok_or_else(|| Error::Failed(format!("`{}` loads nothing", flow.body.name)))?;
    Ok(TestRunOutcome {
        fault,
        rows: testing::compare_rows(target, run.expect.as_deref(), session).map_err(Error::Failed)?,
        rejects: testing::compare_rejects((flow, target), run.rejects.as_deref(), session).map_err(Error::Failed)?,
    })
}
