//! Executes the plan of one interface, and keeps its log and counts.

use std::time::Instant;

use starwright_core::api::{Counts, Executed, StepRun};
use starwright_core::flow::Flow;
use starwright_core::plan::{self, Counter, Effect, Statement};
use starwright_core::sql::read::Observed;

use super::observe::is_text;
use super::session::Session;
use crate::error::{Error, Result};
use crate::files::folder::DataFile;

pub struct Step<'a> {
    pub flow: &'a Flow,
    /// For each of the flow's reads.
    pub files: &'a [Vec<DataFile>],
    pub record: &'a mut StepRun,
}

/// What brings a flow's target to its declared shape.
pub fn migration(session: &Session, flow: &Flow, discard: &[String]) -> Result<Vec<Statement>> {
    let Some(target) = &flow.target else { return Ok(Vec::new()) };
    Ok(plan::migrate(target, &session.columns(&target.table)?, discard))
}

/// The statements of a step, once its sources have been observed.
pub fn statements(session: &mut Session, flow: &Flow, observed: &[Observed], run: i64) -> Result<Vec<Statement>> {
    let compiled = session.compile(flow, observed);
    if !compiled.diagnostics.is_empty() {
        return Err(Error::Invalid(compiled.diagnostics));
    }
    plan::step(flow, &compiled, run).ok_or_else(|| Error::Usage(format!("`{}` has nothing to load", flow.body.name)))
}

impl Step<'_> {
    pub fn migrate(&mut self, session: &Session, discard: &[String]) -> Result<()> {
        self.execute_all(session, &migration(session, self.flow, discard)?)
    }

    pub fn load(&mut self, session: &mut Session, run: i64) -> Result<()> {
        let outcome = self.read(session).and_then(|observed| statements(session, self.flow, &observed, run));
        let outcome = outcome.and_then(|statements| self.execute_all(session, &statements));
        let Counts { read, inserted, updated, superseded, .. } = self.record.counts;
        self.record.counts = match outcome {
            Ok(()) => Counts {
                unchanged: read.saturating_sub(inserted + updated + superseded),
                slices: 1,
                ..self.record.counts
            },
            Err(_) => Counts { read, ..Counts::default() },
        };
        for sql in plan::clean_up(self.flow) {
            // This only frees memory, and must not make a step that has committed look failed.
            let _ = session.execute(&sql);
        }
        outcome
    }

    fn read(&mut self, session: &Session) -> Result<Vec<Observed>> {
        let mut all = Vec::new();
        for (index, (read, files)) in self.flow.reads.iter().zip(self.files).enumerate() {
            let observed = if is_text(files) {
                self.logged(&plan::read_text(index, read), |statement| {
                    session.execute(&statement.sql)?;
                    session.fill(index, read, files).map(|(observed, rows)| (observed, Some(rows)))
                })?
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

    fn execute_all(&mut self, session: &Session, statements: &[Statement]) -> Result<()> {
        for phase in statements.chunk_by(|a, b| a.phase == b.phase) {
            let mut work = || phase.iter().try_for_each(|statement| self.execute(session, statement));
            if phase[0].phase.is_atomic() { session.atomically(work) } else { work() }?;
        }
        Ok(())
    }

    fn execute(&mut self, session: &Session, statement: &Statement) -> Result<()> {
        match &statement.effect {
            Effect::None | Effect::Fill(_) => self.logged(statement, |s| session.execute(&s.sql).map(|_| ((), None))),
            Effect::Count(counter) => {
                let rows = self.logged(statement, |s| session.execute(&s.sql).map(|rows| (rows, Some(rows))))?;
                count(&mut self.record.counts, *counter, rows);
                Ok(())
            }
            Effect::Guard | Effect::Protect(_) => {
                let Some(problems) = self.logged(statement, |s| session.problems(&s.sql).map(|found| (found, None)))?
                else {
                    return Ok(());
                };
                if let Effect::Protect(column) = &statement.effect {
                    self.record.would_discard.push(column.clone());
                }
                Err(Error::Failed(problems))
            }
        }
    }

    fn logged<T>(
        &mut self,
        statement: &Statement,
        work: impl FnOnce(&Statement) -> Result<(T, Option<u64>)>,
    ) -> Result<T> {
        let start = Instant::now();
        let outcome = work(statement);
        let (rows, seconds) = (outcome.as_ref().ok().and_then(|(_, rows)| *rows), start.elapsed().as_secs_f64());
        self.record.statements.push(Executed {
            name: statement.name.clone(),
            sql: statement.sql.clone(),
            rows,
            seconds,
        });
        outcome.map(|(value, _)| value)
    }
}

fn count(counts: &mut Counts, counter: Counter, rows: u64) {
    match counter {
        Counter::Read => counts.read += rows,
        Counter::Superseded => counts.superseded += rows,
        Counter::Restored => counts.superseded = counts.superseded.saturating_sub(rows),
        Counter::Inserted => counts.inserted += rows,
        Counter::Updated => counts.updated += rows,
        Counter::Deleted => counts.deleted += rows,
    }
}
