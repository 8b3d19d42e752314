//! Executes the plan of one interface, and keeps its log and counts.

use std::time::Instant;

use starwright_core::api::{Executed, StepRun};
use starwright_core::flow::Flow;
use starwright_core::plan::{self, Counter, Effect, Phase, Skip, Statement, Stored, Tally};
use starwright_core::sql::read::Observed;
use starwright_core::sql::{Mode, state};

use super::observe::is_text;
use super::session::Session;
use super::source::{Extent, Wanted};
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;

pub struct Step<'a> {
    flow: &'a Flow,
    record: &'a mut StepRun,
    tally: Tally,
    /// The phase that is running, or that failed.
    phase: Phase,
    watch: Option<Watcher<'a>>,
}

/// Is shown the step's record whenever that has news, with the statement that starts if there is one.
pub type Watcher<'a> = &'a mut dyn FnMut(&mut StepRun, Option<&Statement>);

/// What brings a flow's target to its declared shape.
pub fn migration(session: &Session, flow: &Flow, discard: &[String]) -> Result<Vec<Statement>> {
    let migrate = |shape: plan::Shape| Ok(plan::migrate(&shape, &session.stored(&shape.table)?, discard));
    flow.target.iter().flat_map(plan::shapes).map(migrate).collect::<Result<Vec<_>>>().map(|all| all.concat())
}

fn stored(session: &Session, flow: &Flow) -> Result<Stored> {
    flow.target.as_ref().map_or_else(|| Ok(Stored::default()), |target| session.stored(&target.table))
}

/// The statements of a step, once its sources have been observed.
pub fn statements(
    session: &mut Session,
    mode: Mode,
    flow: &Flow,
    observed: &[Observed],
    run: i64,
) -> Result<Vec<Statement>> {
    let compiled = session.compile(mode, flow, observed);
    if !compiled.diagnostics.is_empty() {
        return Err(Error::Invalid(compiled.diagnostics));
    }
    let plan = plan::step(flow, observed, &compiled, &stored(session, flow)?, run);
    plan.ok_or_else(|| Error::Usage(format!("`{}` has nothing to load", flow.body.name)))
}

impl<'a> Step<'a> {
    pub fn new(flow: &'a Flow, record: &'a mut StepRun) -> Self {
        Self { flow, record, tally: Tally::default(), phase: Phase::Unindex, watch: None }
    }

    pub fn watched(self, watch: Watcher<'a>) -> Self {
        Self { watch: Some(watch), ..self }
    }

    fn report(&mut self, starting: Option<&Statement>) {
        self.watch.iter_mut().for_each(|watch| watch(self.record, starting));
    }

    pub fn migrate(mut self, session: &Session, discard: &[String]) -> Result<()> {
        self.execute_all(session, &migration(session, self.flow, discard)?)
    }

    /// `files` has those of each of the flow's reads.
    pub fn load(mut self, session: &mut Session, files: &[Vec<DataFile>], run: i64) -> Result<()> {
        let outcome =
            self.read(session, files).and_then(|observed| match self.attempt(session, Mode::Strict, &observed, run) {
                Err(_) if self.phase == Phase::Stage => self.attempt(session, Mode::Careful, &observed, run),
                outcome => outcome,
            });
        let has_committed = self.phase > Phase::Write;
        (self.record.counts, self.record.rejected_by) = (self.tally.counts(has_committed), self.tally.rejected_by);
        for sql in plan::clean_up(self.flow) {
            // This only frees memory, and must not make a step that has committed look failed.
            let _ = session.execute(&sql);
        }
        if has_committed { outcome.at("the rows are loaded, but then") } else { outcome }
    }

    fn read(&mut self, session: &Session, files: &[Vec<DataFile>]) -> Result<Vec<Observed>> {
        let (mut all, fetched) = (Vec::new(), session.fetch(&Wanted::by_load(self.flow), Extent::All)?);
        for (index, (read, files)) in self.flow.reads.iter().zip(files).enumerate() {
            let observed = if let Some(fetched) = fetched.iter().find(|fetched| fetched.index == index) {
                self.record.statements.push(fetched.executed());
                fetched.observed.clone()
            } else if is_text(files) {
                session.read_files(index, read, files, &mut |statement, work| self.logged(statement, work))?
            } else {
                session.observe(read, files)?
            };
            if let (Observed::Declared, Some(table)) = (&observed, read.table()) {
                return Err(Error::Failed(format!(
                    "the warehouse has no table {table} for {}: load that first",
                    read.reference
                )));
            }
            all.push(observed);
        }
        Ok(all)
    }

    fn attempt(&mut self, session: &mut Session, mode: Mode, observed: &[Observed], run: i64) -> Result<()> {
        let (salvage, plan): (Vec<_>, Vec<_>) = statements(session, mode, self.flow, observed, run)?
            .into_iter()
            .partition(|statement| statement.phase == Phase::Salvage);
        self.tally = Tally::default();
        state::SHARED_COUNTS
            .iter()
            .try_for_each(|counter| session.execute(&state::set_count(*counter, 0)).map(drop))?;
        let (outcome, reached) = (self.execute_all(session, &plan), self.phase);
        if let (Err(failure), Phase::Judge | Phase::Write) = (&outcome, reached) {
            let saved = self.execute_all(session, &salvage);
            self.phase = reached;
            saved.at(format_args!("{failure}\nand its rejects could not be saved"))?;
        }
        outcome
    }

    fn execute_all(&mut self, session: &Session, statements: &[Statement]) -> Result<()> {
        for statements in statements.chunk_by(|a, b| a.phase == b.phase) {
            let phase = statements[0].phase;
            self.phase = phase;
            if matches!(phase, Phase::Reindex | Phase::Index) {
                session.seat.outlast_others();
            }
            let mut work = || loop {
                let marked = self.tally.get(Counter::Marked);
                statements.iter().try_for_each(|statement| self.execute(session, statement))?;
                if phase != Phase::Settle || self.tally.get(Counter::Marked) == marked {
                    return Ok(());
                }
            };
            if phase.is_atomic() { session.atomically(work) } else { work() }?;
        }
        Ok(())
    }

    fn execute(&mut self, session: &Session, statement: &Statement) -> Result<()> {
        let left_out = match &statement.skip {
            Some(Skip::Without(counter)) if self.tally.get(*counter) == 0 => return Ok(()),
            Some(Skip::With(counter, reason)) => (self.tally.get(*counter) > 0).then(|| reason.clone()),
            Some(Skip::Because(query)) => session.list(query)?.pop(),
            Some(Skip::Always(reason)) => Some(reason.clone()),
            Some(Skip::Without(_)) | None => None,
        };
        if left_out.is_some() {
            self.record.statements.push(Executed {
                name: statement.name.clone(),
                sql: String::new(),
                left_out,
                rows: None,
                seconds: 0.0,
            });
            return Ok(());
        }
        let sql = &statement.sql;
        match &statement.effect {
            Effect::None | Effect::Fill(_) => self.logged(statement, || session.execute(sql).map(|_| ((), None))),
            Effect::Probe => match self.logged(statement, || session.execute(sql).map(|found| (found, Some(found))))? {
                0 => Ok(()),
                _ => Err(Error::Failed("a source has bad values".to_owned())),
            },
            Effect::Count(counter) => {
                let rows = self.logged(statement, || session.execute(sql).map(|rows| (rows, Some(rows))))?;
                let total = self.tally.add(*counter, rows);
                if state::SHARED_COUNTS.contains(counter) && rows > 0 {
                    session.execute(&state::set_count(*counter, total))?;
                }
                Ok(())
            }
            Effect::Breakdown => {
                let rows = self.logged(statement, || session.rows(sql).map(|rows| (rows, None)))?;
                let entry =
                    |row: Vec<Option<String>>| Some((row.first()?.clone()?, row.get(1)?.as_ref()?.parse().ok()?));
                self.tally.rejected_by = rows.into_iter().filter_map(entry).collect();
                Ok(())
            }
            Effect::Guard | Effect::Protect(_) => {
                let Some(problem) =
                    self.logged(statement, || session.list(sql).map(|mut found| (found.pop(), None)))?
                else {
                    return Ok(());
                };
                if let Effect::Protect(column) = &statement.effect {
                    self.record.would_discard.push(column.clone());
                }
                Err(Error::Failed(problem))
            }
        }
    }

    fn logged<T>(&mut self, statement: &Statement, work: impl FnOnce() -> Result<(T, Option<u64>)>) -> Result<T> {
        self.report(Some(statement));
        let start = Instant::now();
        let outcome = work();
        let (rows, seconds) = (outcome.as_ref().ok().and_then(|(_, rows)| *rows), start.elapsed().as_secs_f64());
        let name = if outcome.is_ok() { statement.name.clone() } else { format!("{} (failed)", statement.name) };
        self.record.statements.push(Executed { name, sql: statement.sql.clone(), left_out: None, rows, seconds });
        outcome.map(|(value, _)| value)
    }
}
