//! Executes a plan's statements, and keeps their log and counts.

use std::time::Instant;

use starwright_core::api::Executed;
use starwright_core::load::sql::state;
use starwright_core::load::{self as plan, Counter, Effect, Phase, Skip, Statement};

use super::Step;
use crate::error::{Error, Result};
use crate::warehouse::Session;

impl Step<'_> {
    pub(super) fn execute_all(&mut self, session: &Session, statements: &[Statement]) -> Result<()> {
        for statements in statements.chunk_by(|a, b| a.phase == b.phase) {
            let phase = statements[0].phase;
            self.phase = phase;
            if matches!(phase, Phase::Reindex | Phase::Index) {
                session.lease.wait_for_older_work();
            }
            let mut work = || loop {
                let marked = self.tally.get(Counter::Marked);
                statements.iter().try_for_each(|statement| self.execute(session, statement))?;
                if phase != Phase::Settle || self.tally.get(Counter::Marked) == marked {
                    return Ok(());
                }
            };
            if phase.is_atomic() {
                let written =
                    session.atomically(|| work().and_then(|()| session.failpoint()).map(|()| Instant::now()))?;
                let commit =
                    (phase == Phase::Write).then(|| Executed::of(&plan::committing(), written.elapsed().as_secs_f64()));
                self.record.statements.extend(commit);
            } else {
                work()?;
            }
        }
        Ok(())
    }

    fn execute(&mut self, session: &Session, statement: &Statement) -> Result<()> {
        let has_any = |counters: &[Counter]| counters.iter().any(|it| self.tally.get(*it) > 0);
        let left_out = match &statement.skip {
            Some(Skip::WithoutAny(counters)) if !has_any(counters) => return Ok(()),
            Some(Skip::UnlessAny(counters)) if has_any(counters) => return Ok(()),
            Some(Skip::With(counter, reason)) => (self.tally.get(*counter) > 0).then(|| reason.clone()),
            Some(Skip::Because(query)) => session.list(query)?.pop(),
            Some(Skip::Always(reason)) => Some(reason.clone()),
            Some(Skip::WithoutAny(_) | Skip::UnlessAny(_)) | None => None,
        };
        if left_out.is_some() {
            self.record.statements.push(Executed { sql: String::new(), left_out, ..Executed::of(statement, 0.0) });
            return Ok(());
        }
        session.failpoint()?;
        let sql = &statement.sql;
        match &statement.effect {
            Effect::None | Effect::Fill => self.logged(statement, || session.execute(sql).map(|_| ((), None))),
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
                let Effect::Protect(column) = &statement.effect else { return Err(Error::Failed(problem)) };
                self.record.would_discard.push(column.clone());
                Err(Error::Failed(format!("{problem}: undo the change, or run once with --discard {column}")))
            }
        }
    }

    pub(super) fn logged<T>(
        &mut self,
        statement: &Statement,
        work: impl FnOnce() -> Result<(T, Option<u64>)>,
    ) -> Result<T> {
        self.report(Some(statement));
        let start = Instant::now();
        let outcome = work();
        let (rows, seconds) = (outcome.as_ref().ok().and_then(|(_, rows)| *rows), start.elapsed().as_secs_f64());
        let name = if outcome.is_ok() { statement.name.clone() } else { format!("{} (failed)", statement.name) };
        self.record.statements.push(Executed { name, rows, ..Executed::of(statement, seconds) });
        outcome.map(|(value, _)| value)
    }
}
