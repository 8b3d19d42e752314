//! The load of one interface: it reads the sources, and has the load compiler plan the rest.

mod compare;
mod consent;
mod deliveries;
pub mod error_location;
mod execute;
mod explain;
mod freshness;
pub mod ledger;
mod load;
mod read;
pub mod summary;

pub use compare::{compare, question_of_reload};
pub use consent::Consent;
pub use execute::Executor;
pub use explain::{explain, forecast};
pub use freshness::check_freshness;
pub use load::{load, migrate, update_comments};
use std::borrow::Cow;

use chrono::TimeDelta;
use starwright_core::api::{Attempt, Heading};
use starwright_core::compile::read::ResolvedSource;
use starwright_core::compile::{Compiled, OnError, Options, Search};
use starwright_core::flow::{Flow, Target};
use starwright_core::load::{IncrementalScope, LoadContext, RunMode, Warehouse, amendments, stage, step};
use starwright_core::warehouse;

use crate::engine::{Engine, clock};
use crate::error::{Error, Result};
use crate::files::folder::DataFile;
use crate::source;
use crate::warehouse::Session;

/// What a step is planned from, besides its sources.
struct Step<'a> {
    /// A traced attempt has one of its own, which reads more columns.
    flow: Cow<'a, Flow>,
    engine: &'a Engine,
    target: &'a Target,
    /// What is stored of that.
    columns: Vec<Heading>,
    warehouse: Box<dyn Warehouse + 'a>,
    scope: IncrementalScope,
    run: i64,
    /// For [`Options::searched`], once that has been looked into.
    searched: Option<u64>,
}

fn nothing_to_load(flow: &Flow) -> Error {
    Error::Usage(format!("`{}` has nothing to load", flow.body.name))
}

fn target_of(flow: &Flow) -> Result<&Target> {
    flow.target.as_ref().ok_or_else(|| nothing_to_load(flow))
}

/// The reads that are worth searching in order. `None` if a bad value keeps that from being told in this attempt.
fn searched(session: &Session, searches: &[Search]) -> Result<Option<u64>> {
    let holds = |query: &String| session.rows(query).map(|rows| !rows.is_empty());
    let bits = |test: &dyn Fn(&Search) -> Result<bool>| {
        searches.iter().try_fold(0, |bits, search| Ok(bits | if test(search)? { Search::bit(search.read) } else { 0 }))
    };
    let reads = bits(&|search| holds(&search.any_crowded)).and_then(|crowded: u64| {
        Ok(crowded & !bits(&|search| Ok(crowded & Search::bit(search.read) != 0 && holds(&search.any_overlap)?))?)
    });
    match reads {
        Err(Error::BadData(_)) => Ok(None),
        reads => reads.map(Some),
    }
}

impl<'a> Step<'a> {
    fn begin(session: &Session, (engine, flow): (&'a Engine, &'a Flow), mode: RunMode, run: i64) -> Result<Self> {
        engine.introduce_erased(session, flow)?;
        let target = target_of(flow)?;
        let info = session.table_info(&target.table)?;
        let (columns, warehouse) = (info.columns.clone(), warehouse::adapter(target, info));
        let scope = IncrementalScope::begin(flow, mode, &session.context.zone, session).map_err(Error::Failed)?;
        let scope = IncrementalScope { follows_clock: flow.instant > clock() - TimeDelta::days(1), ..scope };
        Ok(Self { flow: Cow::Borrowed(flow), engine, target, columns, warehouse, scope, run, searched: None })
    }

    /// Takes the flow that this attempt needs. Gives whether that reads more than the last one did.
    fn widen(&mut self, attempt: Attempt) -> bool {
        let Cow::Borrowed(flow) = self.flow else { return false };
        let wider = (attempt >= Attempt::Traced).then(|| step::traced_flow(flow)).flatten();
        wider.map(|wider| self.flow = Cow::Owned(wider)).is_some()
    }

    /// Completes the scope, from those sources that it depends on.
    fn set_scope(&mut self, session: &mut Session, sources: &[ResolvedSource]) -> Result<()> {
        let compiled = session.compile(OnError::Null, &self.flow, sources);
        let stored = &self.columns;
        self.scope.complete(&self.flow, &compiled, stored, &session.context.zone, session).map_err(Error::Failed)
    }

    /// The flow for this attempt or, where that is the direct one and can't express it, for a staged one.
    fn compile(&self, session: &mut Session, attempt: Attempt, sources: &[ResolvedSource]) -> (Attempt, Compiled) {
        let options =
            Options { searched: self.searched.unwrap_or(0), ..step::options(&self.flow, &self.scope, attempt) };
        let compiled = session.compile(options, &self.flow, sources);
        if attempt == Attempt::Direct && !compiled.diagnostics.is_empty() {
            return self.compile(session, step::possible_from(&self.flow, &self.scope, Attempt::Staged), sources);
        }
        (attempt, compiled)
    }

    fn context<'s>(&'s self, (attempt, compiled): &'s (Attempt, Compiled)) -> Result<LoadContext<'s>> {
        if !compiled.diagnostics.is_empty() {
            return Err(Error::Invalid(compiled.diagnostics.clone()));
        }
        LoadContext::new(&self.flow, &self.scope, (*attempt, compiled), &*self.warehouse, self.run)
            .ok_or_else(|| nothing_to_load(&self.flow))
    }

    fn evaluate_earlier_mappings(
        &self,
        session: &mut Session,
        executor: &mut Executor,
        context: &LoadContext,
        sources: &[ResolvedSource],
    ) -> Result<()> {
        if !amendments::are_due(context) {
            return Ok(());
        }
        for generation in session.list(amendments::GENERATIONS)?.iter().filter_map(|number| number.parse().ok()) {
            let Some(flow) = amendments::flow_of(context, &self.engine.project, generation) else { continue };
            let others = flow.reads.iter().enumerate().skip(sources.len());
            let others =
                others.map(|(index, read)| source::load(session, index, read, &source::files_of(self.engine, read)?));
            // The source that those mappings had may be gone, or have other columns by now.
            let Ok(others) = others.collect::<Result<Vec<_>>>() else {
                session.check_stopped()?;
                continue;
            };
            if others.contains(&ResolvedSource::Declared) {
                continue;
            }
            let compiled = session.compile(OnError::Capture, &flow, &[sources, &others].concat());
            executor.execute(session, amendments::evaluate(context, generation, &flow, &compiled).as_slice())?;
        }
        Ok(())
    }

    /// Reads and stages the rows and goes on with `rest`, in the quickest way that copes with the data. Any other
    /// failure is final.
    fn attempt<T>(
        &mut self,
        session: &mut Session,
        executor: &mut Executor,
        files: &[Vec<DataFile>],
        rest: impl Fn(&Session, &mut Executor, LoadContext) -> Result<T>,
    ) -> Result<T> {
        let (files, mut read) = self.read(session, executor, files)?;
        executor.journal.note_inputs(files.iter().flatten());
        let mut attempt = step::first_attempt(&self.flow, &self.scope);
        loop {
            if self.widen(attempt) {
                self.read_spare_columns(session, executor, &files, &mut read)?;
            }
            let sources = self.scope.deliveries.applied_to(&self.flow, &read);
            let mut compiled = self.compile(session, attempt, &sources);
            if self.searched.is_none() && self.flow.takes_shortcuts && compiled.1.diagnostics.is_empty() {
                self.searched = searched(session, &compiled.1.searches)?;
                if self.searched.is_some_and(|reads| reads != 0) {
                    compiled = self.compile(session, attempt, &sources);
                }
            }
            let context = self.context(&compiled)?;
            executor.start_attempt(step::after_bad_data(&self.flow, compiled.0));
            let outcome = (executor.execute(session, &step::stage(&context, &sources)))
                .and_then(|()| executor.execute(session, &step::complete(&context, executor.are_due)))
                .and_then(|()| self.evaluate_earlier_mappings(session, executor, &context, &sources))
                .and_then(|()| {
                    let has_repeated_keys = executor.has_found(stage::FIND_REPEATS);
                    rest(session, executor, LoadContext { has_repeated_keys, ..context })
                });
            match executor.restart() {
                Some(next) if outcome.is_err() => attempt = step::possible_from(&self.flow, &self.scope, next),
                _ => return outcome,
            }
        }
    }
}
