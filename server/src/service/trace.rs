//! Traces a row through the interfaces that load and read its datastore.

use starwright_core::api::{
    AskRejects, Direction, Hop, RowPath, RowTrace, RowValues, Selection, Traced, TracedRows, Verdict,
};
use starwright_core::flow::{Flow, Values};
use starwright_core::inspect::trace::{self, Connection, Stored, Tracer};
use starwright_core::project::{DatastoreRef, same_name};
use starwright_core::words::did_you_mean;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::{Access, Session};
use crate::{check, source};

impl Connection for Session {
    type Error = Error;

    fn rows(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        Session::rows(self, sql)
    }

    fn execute(&self, sql: &str) -> Result<()> {
        Session::execute(self, sql).map(drop)
    }
}

pub fn trace(engine: &Engine, of: &Traced, values: &Values) -> Result<RowTrace> {
    let (interface, hops) = match of {
        Traced::Row { datastore, values: wanted } => return of_row(engine, datastore, wanted, values),
        Traced::Result { interface, values: wanted } => {
            let flow = Flow::analyse(&engine.project, &check::flow_of(engine, interface)?.body.name, values);
            refuse_unknown(interface, wanted, &flow.body.columns)?;
            (interface, tracing(engine, &flow, |tracer| trace::of_results(tracer, std::slice::from_ref(wanted)))?)
        }
        Traced::Reject { interface, id } => {
            let selection = Selection { ids: Some(vec![*id]), ..Selection::default() };
            let ask = AskRejects { interface: interface.clone(), selection, ..AskRejects::default() };
            let reject = super::rejects(engine, &ask)?.rows.pop();
            let reject = reject.ok_or_else(|| Error::NotFound(format!("`{interface}` has no reject {id}")))?;
            let flow = check::analysed_alone(engine, interface, values)?;
            let hops = tracing(engine, &flow, |tracer| trace::of_reject(tracer, &reject));
            let is_given = hops.as_ref().is_ok_and(|hops| !hops.is_empty());
            let hops = or_failure(hops)?;
            (interface, if is_given { hops } else { [hops, trace::kept_sources(&reject)].concat() })
        }
    };
    Ok(RowTrace { rows: None, paths: vec![RowPath { interface: interface.clone(), direction: Direction::From, hops }] })
}

fn refuse_unknown(owner: &str, wanted: &RowValues, columns: &[String]) -> Result<()> {
    match wanted.iter().find(|(name, _)| !columns.iter().any(|column| same_name(column, name))) {
        Some((name, _)) => {
            Err(Error::Usage(format!("`{owner}` has no column `{name}`{}", did_you_mean(name, columns))))
        }
        None if wanted.is_empty() => Err(Error::Usage("give a column's value, to say which row".to_owned())),
        None => Ok(()),
    }
}

fn of_row(engine: &Engine, datastore: &DatastoreRef, wanted: &RowValues, values: &Values) -> Result<RowTrace> {
    let project = &engine.project;
    let Some(declared) = project.datastores.get(datastore) else {
        let near = did_you_mean(&datastore.to_string(), project.datastores.keys().map(ToString::to_string));
        return Err(Error::Usage(format!("there is no datastore `{datastore}`{near}")));
    };
    refuse_unknown(&datastore.to_string(), wanted, &Vec::from_iter(declared.columns.keys().cloned()))?;
    let own = Flow::of_datastore(project, datastore, values);
    let rows: TracedRows = tracing(engine, &own, |tracer| trace::chosen(tracer, wanted))?;
    let chosen: Vec<RowValues> = (0..rows.rows.rows.len()).map(|row| rows.rows.values(row)).collect();

    let mut paths = Vec::new();
    for (name, interface) in project.interfaces.iter().filter(|(_, it)| it.target.is_some() && !chosen.is_empty()) {
        let flow = Flow::analyse(project, name, values);
        let path = |direction, hops| RowPath { interface: name.clone(), direction, hops };
        if interface.target.as_ref() == Some(datastore) {
            let hops = or_failure(tracing(engine, &flow, |tracer| trace::of_results(tracer, &chosen)))?;
            paths.push(path(Direction::From, hops));
        }
        if trace::reads(&flow, datastore) {
            match tracing(engine, &flow, |tracer| trace::of_source(tracer, datastore, wanted)) {
                Ok(all) => paths.extend(all.into_iter().map(|hops| path(Direction::To, hops))),
                Err(error) => paths.push(path(Direction::To, or_failure(Err(error))?)),
            }
        }
    }
    // Where it is stopped is what one looks for.
    let is_stopped = |path: &RowPath| path.hops.iter().any(|hop| hop.verdict == Verdict::Stopped);
    paths.sort_by_key(|path| (path.direction == Direction::To, !is_stopped(path)));
    Ok(RowTrace { rows: Some(rows), paths })
}

/// An interface that can't be computed says why, and leaves the others their paths.
fn or_failure(hops: Result<Vec<Hop>>) -> Result<Vec<Hop>> {
    hops.or_else(|error| match error {
        Error::Busy(_) => Err(error),
        _ => Ok(vec![Hop {
            verdict: Verdict::Warned,
            title: "The flow".to_owned(),
            text: format!("can't be computed: {error}"),
            ..Hop::default()
        }]),
    })
}

pub(super) fn tracing<T>(engine: &Engine, flow: &Flow, work: impl FnOnce(&Tracer<Session>) -> Result<T>) -> Result<T> {
    check::refuse_errors(engine, std::slice::from_ref(flow), false)?;
    let flow = &trace::widened(flow);
    let files = source::files_of_flow(engine, flow)?;
    let access = if flow.target.is_some() { Access::Read } else { source::access_for(flow) };
    let mut session = engine.open(access, files.iter().flatten())?;
    engine.introduce_erased(&session, flow)?;
    let sources = source::load_all(&session, flow, &files)?;
    let columns = flow.target.as_ref().map(|target| session.columns(&target.table)).transpose()?.unwrap_or_default();
    let stored = Stored { columns, has_state: session.has_state };
    let options = trace::options(flow, &stored, &session)?;
    let compiled = session.compile(options, flow, &sources);
    work(&Tracer {
        flow,
        compiled: &compiled,
        stored: &stored,
        connection: &session,
        is_for_viewer: engine.is_for_viewer,
    })
}
