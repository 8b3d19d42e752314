//! Sets a step's course from the warehouse, and says what it will be without taking it.

use starwright_core::api::{Forecast, Status};
use starwright_core::compile::read::ResolvedSource;
use starwright_core::compile::{Compiled, OnError};
use starwright_core::flow::{Flow, Values};
use starwright_core::load::sql::progress;
use starwright_core::load::{self as plan, Course, Errand, Progress, Statement, Stored, Survey};
use starwright_core::project::Table;

use super::stored;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::files::mark::{digest, mark};
use crate::source::{Extent, FetchRequest};
use crate::warehouse::{Access, Session, TextRows};
use crate::{check, source};

impl Survey for Session {
    fn progress(&self, table: &Table) -> Result<Progress, String> {
        if let Some(known) = self.progress.borrow().get(table) {
            return Ok(known.clone());
        }
        let progress = read_progress(self, table).map_err(|error| error.to_string())?;
        self.progress.borrow_mut().insert(table.clone(), progress.clone());
        Ok(progress)
    }

    fn rows(&self, query: &str) -> Result<TextRows, String> {
        Session::rows(self, query).map_err(|error| error.to_string())
    }
}

fn read_progress(session: &Session, table: &Table) -> Result<Progress> {
    let json = session.has_state.then(|| session.list(&progress::read(table))).transpose()?;
    json.and_then(|mut rows| rows.pop()).map_or(Ok(Progress::default()), |json| {
        serde_json::from_str(&json).at(format_args!("the load state of {table}"))
    })
}

pub fn begin_course(session: &Session, flow: &Flow, errand: Errand) -> Result<Course> {
    Course::begin(flow, errand, session).map_err(Error::Failed)
}

pub fn set_course(session: &mut Session, begun: Course, flow: &Flow, observed: &[ResolvedSource]) -> Result<Course> {
    let compiled = session.compile(OnError::Null, flow, observed);
    begun.set(flow, &compiled, &session.context.zone, session).map_err(Error::Failed)
}

/// `None` unless the step can write its rows straight to the target.
pub fn compile_straight(
    session: &mut Session,
    flow: &Flow,
    observed: &[ResolvedSource],
    course: &Course,
    stored: &Stored,
) -> Result<Option<Compiled>> {
    let can_go = plan::can_go_straight(flow, course, stored, session).map_err(Error::Failed)?;
    Ok(can_go.then(|| session.compile(OnError::Direct, flow, observed)).filter(|it| it.diagnostics.is_empty()))
}

/// The value of [`Course::inputs`]. Another version of Starwright may load otherwise, so that is part of it.
pub fn inputs(session: &Session, begun: &Course, flow: &Flow, files: &[Vec<DataFile>]) -> Result<Option<String>> {
    let with_the_rest = |circumstances: String| {
        let marks: Vec<String> = files.iter().map(|files| mark(files)).collect::<Option<_>>()?;
        let flow = Flow { instant: Default::default(), ..flow.clone() };
        Some(digest(format!(
            "{} {} {circumstances} {marks:?} {flow:?}",
            env!("CARGO_PKG_VERSION"),
            session.context.zone
        )))
    };
    Ok(begun.circumstances(flow, session).map_err(Error::Failed)?.and_then(with_the_rest))
}

/// Looks at no more rows than a course depends on.
fn forecast_in(engine: &Engine, session: &mut Session, flow: &Flow) -> Result<(Course, Forecast)> {
    let observe = |(index, read)| match plan::is_surveyed(flow, index) {
        true => source::load(session, index, read, &source::files_of(engine, read)?),
        false => Ok(ResolvedSource::Declared),
    };
    let observed = flow.reads.iter().enumerate().map(observe).collect::<Result<Vec<_>>>()?;
    let course = set_course(session, begin_course(session, flow, Errand::Run)?, flow, &observed)?;
    let compiled = session.compile(OnError::Null, flow, &observed);
    let last = engine.history()?.last_steps()?.remove(&flow.body.name).map(|(_, step)| step);
    let failed = last.filter(|step| step.status == Status::Failed).and_then(|step| step.slicing?.current);
    let forecast = plan::forecast(&super::work(flow, &compiled, &course)?, failed.map(|(day, _)| day), session);
    Ok((course, forecast.map_err(Error::Failed)?))
}

pub fn forecast(engine: &Engine, interface: &str, values: &Values) -> Result<Forecast> {
    let flow = check::checked_alone(engine, interface, values)?;
    let surveyed = flow.reads.iter().enumerate().filter(|(index, _)| plan::is_surveyed(&flow, *index));
    let files = surveyed.map(|(_, read)| source::files_of(engine, read)).collect::<Result<Vec<_>>>()?;
    forecast_in(engine, &mut engine.open(Access::Read, files.iter().flatten())?, &flow).map(|(_, forecast)| forecast)
}

/// What a run of this interface would do now, in words, and the statements that it would execute. Those of a step
/// with slices are shown as for one piece.
pub fn explain(engine: &Engine, interface: &str, values: &Values) -> Result<(Vec<String>, Vec<Statement>)> {
    let flows = match interface.contains('+') {
        true => check::checked(engine, &[interface.to_owned()], values)?,
        false => vec![check::checked_alone(engine, interface, values)?],
    };
    let files = flows.iter().map(|flow| source::files_of_flow(engine, flow)).collect::<Result<Vec<_>>>()?;
    let mut session = engine.open(Access::Read, files.iter().flatten().flatten())?;
    let (mut sentences, mut all, run) = (Vec::new(), Vec::new(), engine.history()?.next_id()?);
    for (flow, files) in flows.iter().zip(&files) {
        let (course, forecast) = forecast_in(engine, &mut session, flow)?;
        sentences.push(format!("{}: {}", flow.body.name, forecast.sentences.join(" ")));
        all.extend(super::migration(&session, flow, &[])?);
        let reads = || flow.reads.iter().zip(files).enumerate();
        let fetched = source::fetch(&session, &FetchRequest::by_load(flow, &course), Extent::Nothing)?;
        all.extend(fetched.iter().map(|fetched| fetched.statement.clone()));
        let observed = reads().map(|(index, (read, files))| match fetched.iter().find(|it| it.index == index) {
            Some(fetched) => Ok(fetched.observed.clone()),
            None => Ok(source::observe(&session, read, files)?.or_as_declared(read)),
        });
        let observed = observed.collect::<Result<Vec<_>>>()?;
        all.extend(reads().filter_map(|(index, (read, _))| plan::read_files(index, read, &observed[index])));
        let stored = stored::stored_for(&session, flow)?;
        let straight = compile_straight(&mut session, flow, &observed, &course, &stored)?;
        let compiled = straight.unwrap_or_else(|| session.compile(OnError::Fail, flow, &observed));
        let work = super::work(flow, &compiled, &course)?;
        all.extend(plan::step(&work, &observed, &stored, run));
    }
    Ok((sentences, all))
}
