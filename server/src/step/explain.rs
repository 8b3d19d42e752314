//! Says what a step would do, without doing it.

use starwright_core::api::{Attempt, Forecast, Statement, Status};
use starwright_core::compile::OnError;
use starwright_core::compile::read::ResolvedSource;
use starwright_core::fix::reworded_text;
use starwright_core::flow::{Flow, Values};
use starwright_core::load::{self, RunMode, depends_on_rows_of, stage, step};

use super::Step;
use super::load::{is_passed_over, migration};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::source::{Extent, FetchRequest};
use crate::warehouse::{Access, Session};
use crate::{check, source};

/// Looks at no more rows than the scope depends on.
fn forecast_in<'a>(engine: &'a Engine, session: &mut Session, flow: &'a Flow) -> Result<(Step<'a>, Forecast)> {
    let resolve = |(index, read)| match depends_on_rows_of(flow, index) {
        true => source::load(session, index, read, &source::files_of(engine, read)?),
        false => Ok(ResolvedSource::Declared),
    };
    let sources = flow.reads.iter().enumerate().map(resolve).collect::<Result<Vec<_>>>()?;
    let mut step = Step::begin(session, (engine, flow), RunMode::Run, engine.history()?.next_id()?)?;
    step.set_scope(session, &sources)?;
    let compiled = (Attempt::Staged, session.compile(OnError::Null, flow, &sources));
    let last = engine.history()?.last_steps()?.remove(&flow.body.name).map(|(_, step)| step);
    let failed = last.filter(|step| step.status == Status::Failed).and_then(|step| step.slicing?.current);
    let forecast = load::forecast(&step.context(&compiled)?, failed.map(|(day, _)| day), session);
    Ok((step, forecast.map_err(Error::Failed)?))
}

fn forecast_alone(engine: &Engine, interface: &str, values: &Values) -> Result<Forecast> {
    let flow = check::checked_alone(engine, interface, values)?;
    let needed = flow.reads.iter().enumerate().filter(|(index, _)| depends_on_rows_of(&flow, *index));
    let files = needed.map(|(_, read)| source::files_of(engine, read)).collect::<Result<Vec<_>>>()?;
    let mut session = engine.open(Access::Read, files.iter().flatten())?;
    let (_, forecast) = forecast_in(engine, &mut session, &flow)?;
    let is_up_to_date =
        source::files_of_flow(engine, &flow).and_then(|files| is_passed_over(&session, (engine, &flow), &files));
    Ok(Forecast { is_up_to_date: is_up_to_date.unwrap_or(false), ..forecast })
}

/// Of each step that a run of this interface has.
pub fn forecast(engine: &Engine, interface: &str, values: &Values) -> Result<Forecast> {
    let own = forecast_alone(engine, interface, values)?;
    let dependent = |name: &str| {
        let sentences = forecast_alone(engine, name, values).map(|forecast| forecast.sentences);
        (name.to_owned(), sentences.map_err(|error| reworded_text(&error.to_string(), &error.fixes())))
    };
    let steps = check::interfaces_selected_by(engine, &[interface.to_owned()])?;
    Ok(Forecast { dependents: steps.into_iter().filter(|name| *name != interface).map(dependent).collect(), ..own })
}

/// What a run of this interface would do now, in words, and the statements of its first attempt. They are shown as for
/// one slice, with no carried row due.
pub fn explain(engine: &Engine, interface: &str, values: &Values) -> Result<(Vec<String>, Vec<Statement>)> {
    let flows = match interface.contains('+') {
        true => check::checked(engine, &[interface.to_owned()], values)?,
        false => vec![check::checked_alone(engine, interface, values)?],
    };
    let files = flows.iter().map(|flow| source::files_of_flow(engine, flow)).collect::<Result<Vec<_>>>()?;
    let mut session = engine.open(Access::Read, files.iter().flatten().flatten())?;
    let (mut sentences, mut all) = (Vec::new(), Vec::new());
    for (flow, files) in flows.iter().zip(&files) {
        let (mut step, forecast) = forecast_in(engine, &mut session, flow)?;
        let is_again = step.target.file_column.is_some() && step.scope.reread.is_some();
        let files = &step.choose_files(&session, files, is_again)?;
        let attempt = step::first_attempt(flow, &step.scope);
        step.widen(attempt);
        let flow = &*step.flow;
        sentences.push(format!("{}: {}", flow.body.name, forecast.sentences.join(" ")));
        all.extend(migration(&session, (engine, flow))?);
        let reads = || flow.reads.iter().zip(files).enumerate();
        let fetched = source::fetch(&session, &FetchRequest::by_load(flow, &step.scope), Extent::Nothing)?;
        all.extend(fetched.iter().map(|fetched| fetched.statement.clone()));
        let sources = reads().map(|(index, (read, files))| match fetched.iter().find(|it| it.index == index) {
            Some(fetched) => Ok(fetched.resolved.clone()),
            None => Ok(source::resolve(&session, read, files)?.or_as_declared(read)),
        });
        let sources = sources.collect::<Result<Vec<_>>>()?;
        all.extend(reads().filter_map(|(index, (read, _))| stage::read_files(index, read, &sources[index])));
        let sources = step.scope.deliveries.applied_to(flow, &sources);
        let compiled = step.compile(&mut session, attempt, &sources);
        let context = step.context(&compiled)?;
        all.extend(step::plan(&context, &sources));
    }
    Ok((sentences, all))
}
