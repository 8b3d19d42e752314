//! The load of one interface: read, stage, and then check and write each slice.

mod compare;
mod course;
pub mod error_location;
mod execute;
mod stored;

pub use compare::compare;
pub use course::{explain, forecast};
pub use stored::stored;

use std::time::Instant;

use starwright_core::api::{Counts, Slicing, StepRun};
use starwright_core::compile::read::ResolvedSource;
use starwright_core::compile::{Compiled, OnError};
use starwright_core::flow::Flow;
use starwright_core::load::sql::work::Work;
use starwright_core::load::sql::{state, straight};
use starwright_core::load::{self as plan, Counter, Course, Errand, Phase, Statement, Stored, Tally};

use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::source::{self, Extent, FetchRequest, database, is_text};
use crate::warehouse::Session;

const LOGGED_SLICES: usize = 2;

pub struct Step<'a> {
    flow: &'a Flow,
    pub(super) record: &'a mut StepRun,
    pub(super) tally: Tally,
    /// The phase that is running, or that failed.
    pub(super) phase: Phase,
    watch: Option<Observer<'a>>,
}

/// Is shown the step's record whenever that has news, with the statement that starts if there is one.
pub type Observer<'a> = &'a mut dyn FnMut(&mut StepRun, Option<&Statement>);

/// What brings a flow's target to its declared shape.
pub fn migration(session: &Session, flow: &Flow, discard: &[String]) -> Result<Vec<Statement>> {
    let migrate = |shape: plan::Shape| Ok(plan::migrate(&shape, &stored::stored(session, &shape.table)?, discard));
    flow.target.iter().flat_map(plan::shapes).map(migrate).collect::<Result<Vec<_>>>().map(|all| all.concat())
}

pub fn work<'a>(flow: &'a Flow, compiled: &'a Compiled, course: &'a Course) -> Result<Work<'a>> {
    if !compiled.diagnostics.is_empty() {
        return Err(Error::Invalid(compiled.diagnostics.clone()));
    }
    Work::new(flow, compiled, course).ok_or_else(|| Error::Usage(format!("`{}` has nothing to load", flow.body.name)))
}

fn zero(session: &Session, counters: impl Iterator<Item = Counter>) -> Result<()> {
    session.execute(&counters.map(|counter| state::set_count(counter, 0)).collect::<Vec<_>>().join(";")).map(drop)
}

impl<'a> Step<'a> {
    pub fn new(flow: &'a Flow, record: &'a mut StepRun) -> Self {
        Self { flow, record, tally: Tally::default(), phase: Phase::Unindex, watch: None }
    }

    pub fn watched(self, watch: Observer<'a>) -> Self {
        Self { watch: Some(watch), ..self }
    }

    pub(super) fn report(&mut self, starting: Option<&Statement>) {
        self.watch.iter_mut().for_each(|watch| watch(self.record, starting));
    }

    pub fn migrate(mut self, session: &Session, discard: &[String]) -> Result<()> {
        self.execute_all(session, &migration(session, self.flow, discard)?)
    }

    /// `files` has those of each of the flow's reads. The step's temporary tables last as long as the session.
    pub fn load(mut self, session: &mut Session, files: &[Vec<DataFile>], run: i64, errand: Errand) -> Result<()> {
        let (stored, mut begun) =
            (stored::stored_for(session, self.flow)?, course::begin_course(session, self.flow, errand)?);
        begun.inputs = course::inputs(session, &begun, self.flow, files)?;
        if let Some(plan) = begun.pass_over(self.flow, &stored, run) {
            self.execute_all(session, &plan)?;
            let rows = begun.before.rows_again;
            self.record.counts = Counts { read: rows, unchanged: rows, slices: 1, ..Counts::default() };
            self.record.is_passed_over = true;
            return Ok(());
        }
        let (observed, course) = self.read(session, files, begun)?;
        if self.write_straight(session, &observed, &course, &stored, run)? {
            return Ok(());
        }
        let compiled = self.stage(session, &observed, &course, &stored)?;
        self.write_slices(session, work(self.flow, &compiled, &course)?, stored, run)
    }

    /// The course comes before the databases are read, so that they can leave out what was loaded, unless it depends
    /// on their rows.
    pub(super) fn read(
        &mut self,
        session: &mut Session,
        files: &[Vec<DataFile>],
        begun: Course,
    ) -> Result<(Vec<ResolvedSource>, Course)> {
        let (flow, mut all) = (self.flow, Vec::new());
        for (index, (read, files)) in flow.reads.iter().zip(files).enumerate() {
            let observed = if database(read).is_some() {
                ResolvedSource::Declared
            } else if is_text(files) {
                source::read_files(session, index, read, files, &mut |statement, work| self.logged(statement, work))?
            } else {
                source::observe(session, read, files)?
            };
            if let (ResolvedSource::Declared, Some(table)) = (&observed, read.table()) {
                return Err(Error::Failed(format!("the warehouse has no table {table}: load that first")));
            }
            all.push(observed);
        }
        let mut reads = flow.reads.iter().enumerate();
        let must_wait = reads.any(|(index, read)| database(read).is_some() && plan::is_surveyed(flow, index));
        let early = (!must_wait).then(|| self.set_course(session, begun.clone(), &all)).transpose()?;
        let unset = Course { errand: begun.errand, ..Course::default() };
        for fetched in
            source::fetch(session, &FetchRequest::by_load(flow, early.as_ref().unwrap_or(&unset)), Extent::All)?
        {
            self.record.statements.push(fetched.executed());
            all[fetched.index] = fetched.observed;
        }
        let course = early.map_or_else(|| self.set_course(session, begun, &all), Ok)?;
        Ok((all, course))
    }

    fn set_course(&mut self, session: &mut Session, begun: Course, observed: &[ResolvedSource]) -> Result<Course> {
        let flow = self.flow;
        self.logged(&plan::setting_course(), || Ok((course::set_course(session, begun, flow, observed)?, None)))
    }

    /// Gives whether the rows are loaded. What went wrong otherwise, the usual way will find again and explain.
    fn write_straight(
        &mut self,
        session: &mut Session,
        observed: &[ResolvedSource],
        course: &Course,
        stored: &Stored,
        run: i64,
    ) -> Result<bool> {
        let Some(compiled) = course::compile_straight(session, self.flow, observed, course, stored)? else {
            return Ok(false);
        };
        let work = work(self.flow, &compiled, course)?;
        zero(session, state::SHARED_COUNTS.into_iter())?;
        let staged = self.execute_all(session, &plan::stage(&work, observed, stored));
        match staged.and_then(|()| self.write_slices(session, work, stored.clone(), run)) {
            Err(_) if self.record.counts.slices == 0 => {
                (self.record.counts, self.record.slicing) = Default::default();
                session.execute(&straight::drop_stand_in()).map(|_| false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// Fills the work table the quick way or, if that fails, so that bad values are traced.
    pub(super) fn stage(
        &mut self,
        session: &mut Session,
        observed: &[ResolvedSource],
        course: &Course,
        stored: &Stored,
    ) -> Result<Compiled> {
        let mut attempt = |step: &mut Self, mode: OnError| {
            let compiled = session.compile(mode, step.flow, observed);
            step.tally = Tally::default();
            zero(session, state::SHARED_COUNTS.into_iter())?;
            step.execute_all(session, &plan::stage(&work(step.flow, &compiled, course)?, observed, stored))?;
            Ok(compiled)
        };
        match attempt(self, OnError::Fail) {
            Err(_) if self.phase == Phase::Stage => attempt(self, OnError::Capture),
            outcome => outcome,
        }
    }

    fn write_slices(&mut self, session: &Session, mut work: Work, mut stored: Stored, run: i64) -> Result<()> {
        let list = |it: Statement| self.logged(&it, || session.list(&it.sql).map(|days| (days, None)));
        let days = plan::list_slices(&work).map(list).transpose()?.unwrap_or_default();
        let days: Vec<_> = days.iter().filter_map(|day| day.parse().ok()).collect();
        let (slices, start) = (work.course.slices(work.target, &days), Instant::now());
        let slicing = |done: usize| {
            let current = days.get(done).zip(work.target.load.slice).map(|(day, period)| (*day, period.label(*day)));
            let pace = (done > 0).then(|| start.elapsed().as_secs_f64() / done as f64);
            let seconds_left = pace.map(|pace| pace * (slices.len() - done) as f64).filter(|_| done < slices.len());
            Slicing { done: done as u64, total: slices.len() as u64, current, seconds_left }
        };
        for (done, slice) in slices.iter().enumerate() {
            (work.slice, self.record.slicing) = (*slice, (!days.is_empty()).then(|| slicing(done)));
            let logged = self.record.statements.len();
            let outcome = self.write(session, &work, &stored, run);
            let has_committed = outcome.is_ok() || self.phase > Phase::Write;
            self.record.counts += self.tally.counts(has_committed);
            for (constraint, count) in &self.tally.rejected_by {
                *self.record.rejected_by.entry(constraint.clone()).or_default() += count;
            }
            match (outcome, self.record.slicing.as_ref().and_then(|it| it.current.as_ref())) {
                (Ok(()), _) => {}
                (failure, _) if has_committed => return failure.at("the rows are loaded, but then"),
                (failure, Some((_, label))) if slices.len() > 1 => return failure.at(format_args!("in {label}")),
                (failure, _) => return failure,
            }
            if slice.end.is_some() {
                self.abridge(logged, done);
                stored.has_rejects |= self.tally.get(Counter::Collected) > 0;
                self.tally.next_slice();
                zero(session, state::SHARED_COUNTS.into_iter().filter(|counter| counter.is_of_slice()))?;
            }
        }
        self.record.slicing = (slices.len() > 1).then(|| slicing(slices.len()));
        Ok(())
    }

    /// Slices repeat the same statements, so of a long backfill the log keeps the text of the first few and the last.
    fn abridge(&mut self, logged: usize, slice: usize) {
        self.record.statements[logged..]
            .iter_mut()
            .filter(|_| slice >= LOGGED_SLICES)
            .for_each(|it| it.sql = String::new());
    }

    fn write(&mut self, session: &Session, work: &Work, stored: &Stored, run: i64) -> Result<()> {
        let (salvage, plan): (Vec<_>, Vec<_>) =
            plan::write(work, stored, run).into_iter().partition(|statement| statement.phase == Phase::Salvage);
        let (outcome, reached) = (self.execute_all(session, &plan), self.phase);
        if let (Err(failure), Phase::Judge | Phase::Write) = (&outcome, reached) {
            let saved = self.execute_all(session, &salvage);
            self.phase = reached;
            saved.at(format_args!("{failure}\nand its rejects could not be saved"))?;
        }
        outcome
    }
}
