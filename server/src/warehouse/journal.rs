//! Keeps the [undo data](undo) of what a step's statements write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, Utc};
use starwright_core::api::{Phase, Statement, Written};
use starwright_core::flow::Flow;
use starwright_core::load::Catalog;
use starwright_core::load::change_set::EVERY_ROW;
use starwright_core::project::{Lookback, Role, Table};
use starwright_core::warehouse::duckdb::session::describe;
use starwright_core::warehouse::duckdb::undo::{Definition, Entry, Kind, Log, RunMark, Tally, described};

use super::Session;
use super::tally::Tallies;
use crate::error::{Error, Result};
use crate::files::folder::DataFile;

struct Recording {
    mark: RunMark,
    keep: Lookback,
    last_entry: AtomicI64,
    tallies: Tallies,
}

/// What the steps of a pass share. It is empty if no undo data is kept.
pub struct RunJournal(Option<Arc<Recording>>);

impl RunJournal {
    pub fn begin(session: &Session, mark: RunMark, keep: Option<Lookback>) -> Result<Self> {
        let last_entry: Option<i64> = session.list(&RunMark::last_entry())?.pop().and_then(|last| last.parse().ok());
        match (keep, last_entry) {
            (None, Some(_)) => session.execute_together(&Log::forget_all(session).map_err(Error::Failed)?)?,
            (Some(_), None) => session.execute_together(&[mark.start_log()])?,
            _ => {}
        }
        let Some(keep) = keep else { return Ok(Self(None)) };
        let (last_entry, tallies) = (last_entry.unwrap_or(0).into(), Tallies::register(session)?);
        Ok(Self(Some(Arc::new(Recording { mark, keep, last_entry, tallies }))))
    }

    pub fn of_step(&self, flow: &Flow) -> Journal {
        let key = flow.target.as_ref().map(|target| {
            let own = target.datastore.with_role(Role::SurrogateKey).filter(|_| target.load.strategy.has_members());
            let declared = if target.key.is_some() { target.row_key() } else { Vec::new() };
            (target.table.clone(), own.map_or(declared, |(name, _)| vec![name.clone()]))
        });
        Journal { run: self.0.clone(), key, ..Journal::default() }
    }

    /// Removes the undo data that is no longer to be kept.
    pub fn prune(&self, session: &Session, clock: DateTime<Utc>) -> Result<()> {
        let Some(run) = &self.0 else { return Ok(()) };
        match Log::read(session).map_err(Error::Failed)?.first_kept(run.keep, [run.mark.instant, clock]) {
            Some(first) => session.execute_together(&Log::forget(session, first).map_err(Error::Failed)?),
            None => Ok(()),
        }
    }
}

/// One step's. The default keeps nothing.
#[derive(Clone, Default)]
pub struct Journal {
    run: Option<Arc<Recording>>,
    /// The target, and what tells its rows apart.
    key: Option<(Table, Vec<String>)>,
    inputs: Vec<(String, String)>,
    entries: Vec<Entry>,
    /// The following are by position in `entries`.
    unsaved: BTreeSet<usize>,
    /// The condition on rows that have been inserted. They are hashed last, since a later statement may complete them.
    inserted: BTreeMap<usize, String>,
    /// For a table whose every row was counted as it was inserted: its columns then, and its digest.
    tallied: BTreeMap<usize, (Vec<(String, String)>, Tally)>,
}

impl Journal {
    pub fn note_inputs<'a>(&mut self, files: impl Iterator<Item = &'a DataFile>) {
        let input = |file: &DataFile| (file.name.clone(), file.version().unwrap_or_default());
        self.inputs = files.map(input).collect();
    }

    /// Gives the number of rows that the statement changed. One that writes must be in a transaction.
    pub fn execute(&mut self, session: &Session, statement: &Statement) -> Result<u64> {
        let mut changed = Vec::new();
        for (table, rows) in statement.writes.iter().filter(|_| self.run.is_some()).collect::<Vec<_>>() {
            let condition = match rows {
                Written::Deleted(condition) | Written::Changed(condition) => Some(condition.clone()),
                Written::Matching { key, query } => {
                    let [keys, condition] = Entry::with_keys(key, query);
                    if session.execute(&keys)? == 0 {
                        return Ok(0);
                    }
                    Some(condition)
                }
                _ => None,
            };
            let position = self.entry_for(session, table, rows)?;
            if self.entries[position].kind != Kind::Rows {
                let before = if *rows == Written::Definition { None } else { self.tallied.remove(&position) };
                match self.insert_tallied(session, position, rows, before.map(|(_, tally)| tally))? {
                    Some(count) => return Ok(count),
                    None => continue,
                }
            }
            self.hash_inserted(session, position)?;
            self.unsaved.insert(position);
            let entry = &mut self.entries[position];
            entry.is_of_failure =
                statement.phase == Phase::OnFailure && (entry.is_of_failure || entry.copied + entry.written == 0);
            match (rows, condition) {
                (Written::Removed(rows), _) => entry.copied += session.execute(&entry.copy_all(rows))?,
                (Written::Added(rows), _) => entry.written += session.execute(&entry.note_all(rows))?,
                (_, Some(condition)) => {
                    entry.copied += session.execute(&entry.copy(&condition))?;
                    changed.extend((!matches!(rows, Written::Deleted(_))).then_some((position, condition)));
                }
                _ => self.inserted.extend(session.list(&entry.later_rows())?.pop().map(|rows| (position, rows))),
            }
        }
        let rows = session.execute(&statement.sql)?;
        for (position, condition) in changed {
            let entry = &mut self.entries[position];
            entry.written += session.execute(&entry.note(&condition))?;
        }
        Ok(rows)
    }

    /// Gives the number of rows, or `None` if the statement is still to be executed. `before` is of the rows so far.
    fn insert_tallied(
        &mut self,
        session: &Session,
        position: usize,
        rows: &Written,
        before: Option<Tally>,
    ) -> Result<Option<u64>> {
        let (Some(run), Written::Selected { columns: given, query }) = (&self.run, rows) else { return Ok(None) };
        let entry = &self.entries[position];
        if before.is_none() && !session.rows(&entry.any_row())?.is_empty() {
            return Ok(None);
        }
        let columns = described(&session.headings(&describe(&entry.table()))?);
        let Some(sql) = entry.insert_tallied(&columns, given, query) else { return Ok(None) };
        let count = session.execute(&sql);
        let (mut tally, count) = (run.tallies.take(entry.number), count?);
        if tally.rows == count {
            tally += before.unwrap_or_default();
            self.tallied.insert(position, (columns, tally));
        }
        Ok(Some(count))
    }

    /// The table's latest entry, or a new one if that doesn't cover such a write.
    fn entry_for(&mut self, session: &Session, table: &Table, rows: &Written) -> Result<usize> {
        let kind = match rows {
            Written::Everything => Kind::Whole,
            Written::Definition => Kind::Definition,
            _ => Kind::Rows,
        };
        if let Some(latest) = self.entries.iter().rposition(|entry| entry.table().identity() == table.identity()) {
            if [kind, Kind::Whole].contains(&self.entries[latest].kind) {
                return Ok(latest);
            }
            self.hash_inserted(session, latest)?;
        }
        let (number, run) =
            self.run.as_ref().map_or((0, 0), |run| (run.last_entry.fetch_add(1, Ordering::Relaxed) + 1, run.mark.id));
        let Table { schema, name } = table.clone();
        let mut entry =
            Entry { number, run, kind, schema, name, inputs: std::mem::take(&mut self.inputs), ..Entry::default() };
        entry.warehouse = session.kind();
        let columns = if kind == Kind::Whole { session.columns(table)? } else { session.headings(&describe(table))? };
        entry.columns = described(&columns);
        if kind == Kind::Rows && !entry.is_shared() && session.rows(&entry.any_row())?.is_empty() {
            entry.kind = Kind::Whole;
        }
        if entry.kind != Kind::Rows && !columns.is_empty() {
            entry.definition = Definition::read(session, table).map_err(Error::Failed)?;
        }
        entry.key = self.key.iter().filter(|(own, _)| own == table).flat_map(|(_, key)| key.clone()).collect();
        if let Some(sql) = entry.prepare() {
            session.execute(&sql)?;
            if kind == Kind::Whole {
                entry.copied = session.execute(&entry.copy(EVERY_ROW))?;
            }
        }
        self.entries.push(entry);
        self.unsaved.insert(self.entries.len() - 1);
        Ok(self.entries.len() - 1)
    }

    fn hash_inserted(&mut self, session: &Session, position: usize) -> Result<()> {
        let (Some(condition), entry) = (self.inserted.remove(&position), &mut self.entries[position]) else {
            return Ok(());
        };
        entry.written += session.execute(&entry.note(&condition))?;
        Ok(())
    }

    /// Comes last in each transaction.
    pub fn save(&mut self, session: &Session) -> Result<()> {
        let unsaved = std::mem::take(&mut self.unsaved);
        unsaved.iter().try_for_each(|position| self.hash_inserted(session, *position))?;
        match &self.run {
            Some(run) if !unsaved.is_empty() => {
                session.execute(&run.mark.save(unsaved.iter().map(|at| &self.entries[*at]))).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// [`Self::finish`] within the step's last transaction. It keeps nothing from then on.
    pub fn finish_early(&mut self, session: &Session) -> Result<()> {
        self.save(session).and_then(|()| self.finish(session)).map(|()| self.run = None)
    }

    /// Notes how the step has left each table that it copied whole, and lets the copy go if that is as it was.
    pub fn finish(&mut self, session: &Session) -> Result<()> {
        let Some(run) = &self.run else { return Ok(()) };
        let mut statements = Vec::new();
        let mut has_change = self.entries.iter().any(|entry| entry.kind != Kind::Whole && entry.is_change());
        for (position, entry) in self.entries.iter_mut().enumerate().filter(|(_, entry)| entry.kind == Kind::Whole) {
            let columns = described(&session.headings(&describe(&entry.table()))?);
            let digest = match self.tallied.get(&position) {
                Some((then, tally)) if *then == columns => tally.to_string(),
                _ => session.list(&entry.digest_of_table(&columns))?.concat(),
            };
            let is_unchanged = entry.has_as_many_as(&digest)
                && columns == entry.columns
                && session.list(&entry.digest_of_copies())?.concat() == digest
                && Definition::read(session, &entry.table()).map_err(Error::Failed)?.own_indexes
                    == entry.definition.own_indexes;
            has_change |= !is_unchanged;
            if is_unchanged {
                statements.extend(entry.discard());
            } else if !entry.is_internal() {
                entry.digest = Some(digest);
                statements.push(run.mark.save([&*entry].into_iter()));
            }
        }
        for entry in self.entries.iter_mut().filter(|_| !has_change) {
            let Some(query) = entry.any_watermark_moved() else { continue };
            entry.moves_watermark = !session.rows(&query)?.is_empty();
            statements.extend(entry.moves_watermark.then(|| run.mark.save([&*entry].into_iter())));
        }
        if statements.is_empty() { Ok(()) } else { session.execute_together(&statements) }
    }
}
