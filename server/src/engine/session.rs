//! One connection to DuckDB, and what the engine asks of it.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use duckdb::Connection;
use starwright_core::api::Heading;
use starwright_core::flow::{Flow, Target};
use starwright_core::plan::Stored;
use starwright_core::project::Table;
use starwright_core::sql::index::{self, Index};
use starwright_core::sql::read::Observed;
use starwright_core::sql::{self, Answers, Compiled, DataType, Mode, holes, session, state};

use super::cancel::{Cancel, Ending};
use super::instance::Seat;
use super::source::Sources;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The warehouse stays closed.
    None,
    /// A warehouse that doesn't exist yet looks empty.
    Read,
    Write,
}

pub type TextRows = Vec<Vec<Option<String>>>;

pub fn text_rows(connection: &Connection, sql: &str) -> duckdb::Result<TextRows> {
    let mut statement = connection.prepare(sql)?;
    statement.query_map([], |row| (0..row.as_ref().column_count()).map(|index| row.get(index)).collect())?.collect()
}

/// The fields drop in this order, so the warehouse is closed before its lock is given up.
pub struct Session {
    pub connection: Connection,
    pub(super) zone: chrono_tz::Tz,
    /// Whether any run has touched the warehouse.
    pub(super) has_state: bool,
    answers: Answers,
    cancel: Arc<Cancel>,
    ending: Ending,
    pub(super) _watching: Option<Sender<()>>,
    pub(super) seat: Seat,
    pub(super) sources: Sources,
}

impl Session {
    /// Tells those who wait for the warehouse what for.
    pub fn announce(&self, holder: &str) {
        self.seat.instance.lock.iter().for_each(|lock| lock.announce(holder));
    }

    pub(super) fn on(seat: Seat, zone: chrono_tz::Tz, cancel: Arc<Cancel>, sources: Sources) -> Result<Self> {
        let (connection, ending) = (seat.connect()?, Ending::default());
        cancel.enlist(connection.interrupt_handle(), ending.clone());
        Ok(Self {
            connection,
            zone,
            has_state: false,
            answers: Answers::default(),
            cancel,
            ending,
            _watching: None,
            seat,
            sources,
        })
    }

    /// Another connection to the same DuckDB, with its own transactions and temporary tables.
    pub fn fork(&self) -> Result<Self> {
        self.fork_under(self.cancel.clone())
    }

    /// A fork that goes on when the run is cancelled.
    pub fn fork_apart(&self) -> Result<Self> {
        self.fork_under(Arc::default())
    }

    fn fork_under(&self, cancel: Arc<Cancel>) -> Result<Self> {
        Ok(Self { has_state: self.has_state, ..Self::on(self.seat.clone(), self.zone, cancel, self.sources.clone())? })
    }

    /// Fails once the run is cancelled. Long work that DuckDB can't interrupt asks this as it goes.
    pub fn go_on(&self) -> Result<()> {
        self.cancel.check()
    }

    /// Comes before each statement of a plan, and each commit.
    pub(super) fn tempt_fate(&self) -> Result<()> {
        self.cancel.burn()
    }

    /// Gives the number of rows that the statement changed.
    pub fn execute(&self, sql: &str) -> Result<u64> {
        self.go_on()?;
        let _working = self.seat.working();
        // DuckDB gives that number as the result's one value, also for `CREATE TABLE AS`.
        let mut statement = self.connection.prepare(sql)?;
        let mut rows = statement.query([])?;
        Ok(rows.next()?.and_then(|row| row.get(0).ok()).unwrap_or_default())
    }

    /// For a query whose columns are all text.
    pub fn rows(&self, sql: &str) -> Result<TextRows> {
        self.go_on()?;
        Ok(self.raw_rows(sql)?)
    }

    fn raw_rows(&self, sql: &str) -> duckdb::Result<TextRows> {
        let _working = self.seat.working();
        text_rows(&self.connection, sql)
    }

    /// The first column of a query, without its NULLs.
    pub fn list(&self, sql: &str) -> Result<Vec<String>> {
        Ok(self.rows(sql)?.into_iter().filter_map(|row| row.into_iter().next().flatten()).collect())
    }

    pub fn count(&self, sql: &str) -> Result<u64> {
        Ok(self.list(sql)?.first().and_then(|count| count.parse().ok()).unwrap_or_default())
    }

    /// For a query that gives a name and a type in each row.
    pub fn headings(&self, sql: &str) -> Result<Vec<Heading>> {
        let heading = |row: Vec<Option<String>>| {
            Some(Heading { name: row.first()?.clone()?, data_type: DataType::reported(row.get(1)?.as_ref()?) })
        };
        Ok(self.rows(sql)?.into_iter().filter_map(heading).collect())
    }

    /// None if there is no such table or view.
    pub fn columns(&self, table: &Table) -> Result<Vec<Heading>> {
        self.headings(&session::columns(table))
    }

    /// `None` for a warehouse that no run has touched.
    pub(super) fn state_format(&self) -> Result<Option<u64>> {
        let (table, query) = state::format();
        (!self.columns(&table)?.is_empty()).then(|| self.count(&query)).transpose()
    }

    pub fn stored(&self, table: &Table) -> Result<Stored> {
        let flags = self.has_state.then(|| self.rows(&state::observe(table))).transpose()?.unwrap_or_default().concat();
        let [has_state, has_rejects, has_decisions] =
            [0, 1, 2].map(|i| flags.get(i).is_some_and(|flag| flag.as_deref() == Some("true")));
        let indexes =
            self.list(&index::stored(table))?.iter().filter_map(|comment| Index::from_comment(comment)).collect();
        let is_indexed = self.count(&index::count(table))? > 0;
        Ok(Stored {
            columns: self.columns(table)?,
            indexes,
            is_indexed,
            is_large: false,
            has_state,
            has_rejects,
            has_decisions,
        })
    }

    pub fn stored_for(&self, flow: &Flow) -> Result<Stored> {
        let Some(Target { table, .. }) = &flow.target else { return Ok(Stored::default()) };
        Ok(Stored { is_large: self.count(&holes::can_be_too_many(table))? > 0, ..self.stored(table)? })
    }

    /// For a query that reports bad rows: how many there are, and a message for the first few. `None` if there are none.
    pub fn report(&self, sql: &str) -> Result<Option<(u64, Vec<String>)>> {
        Ok(match &self.rows(sql)?.concat()[..] {
            [Some(count), Some(lines)] => {
                count.parse().ok().map(|count| (count, lines.lines().map(str::to_owned).collect()))
            }
            _ => None,
        })
    }

    /// After an error DuckDB's `COMMIT` reports success, so every way out but the good one rolls back.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _working = self.seat.working();
        self.execute(session::BEGIN)?;
        let outcome = work().and_then(|done| self.go_on().map(|()| done));
        let _ending = self.ending.lock();
        let outcome = outcome.and_then(|done| Ok(self.connection.execute_batch(session::COMMIT).map(|()| done)?));
        if outcome.is_err() {
            // It fails only if a failed commit has rolled back already.
            let _ = self.connection.execute_batch(session::ROLLBACK);
        }
        outcome
    }

    /// Compiles a flow, putting its questions to DuckDB until it has none.
    pub fn compile(&mut self, mode: Mode, flow: &Flow, observed: &[Observed]) -> Compiled {
        loop {
            let compiled = sql::compile_in(mode, flow, observed, &self.answers);
            if compiled.questions.is_empty() {
                return compiled;
            }
            for question in compiled.questions {
                let answer = self.raw_rows(question.sql()).map(|rows| rows.concat().into_iter().flatten().collect());
                self.answers.insert(question, answer.map_err(|error| error.to_string()));
            }
        }
    }
}
