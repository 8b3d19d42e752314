//! One connection to DuckDB, confined to the files that its work needs.

use std::fs::File;

use duckdb::{Config, Connection};
use starwright_core::api::Heading;
use starwright_core::flow::Flow;
use starwright_core::plan::Stored;
use starwright_core::project::Table;
use starwright_core::sql::index::{self, Index};
use starwright_core::sql::read::Observed;
use starwright_core::sql::{self, Answers, Compiled, DataType, Mode, session, state};
use tempfile::TempDir;

use super::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::{DataFile, Format};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The warehouse stays closed.
    None,
    /// A warehouse that doesn't exist yet looks empty.
    Read,
    Write,
}

pub type TextRows = Vec<Vec<Option<String>>>;

/// The fields drop in this order, so the warehouse is closed before its lock is given up.
pub struct Session {
    pub connection: Connection,
    answers: Answers,
    _spill: TempDir,
    _lock: Option<File>,
}

impl Engine {
    /// Attachments, then settings, then the lock on both: once confined, DuckDB refuses the first two.
    pub(super) fn open<'a>(&self, access: Access, files: impl IntoIterator<Item = &'a DataFile>) -> Result<Session> {
        let zone = self.zone()?;
        let path = self.warehouse.path();
        let is_attached = access == Access::Write || (access == Access::Read && path.exists());
        let lock = is_attached.then(|| self.warehouse.lock(self.patience)).transpose()?;
        let scratch = if is_attached { self.warehouse.state_folder() } else { std::env::temp_dir() };
        let spill = tempfile::Builder::new().prefix("spill-").tempdir_in(&scratch).at(scratch.display())?;
        let connection = Connection::open_in_memory_with_flags(Config::default().enable_autoload_extension(false)?)?;
        if is_attached {
            let attach = session::attach(&path.to_string_lossy(), access == Access::Read);
            connection.execute_batch(&attach).map_err(Error::from).at("the warehouse can't be opened")?;
        }
        connection.execute_batch(&session::settings(zone.name(), &spill.path().to_string_lossy()))?;
        let parquet = files.into_iter().filter(|file| file.format == Format::Parquet);
        connection.execute_batch(&session::confine(&parquet.map(|file| file.path.clone()).collect::<Vec<_>>()))?;
        let session = Session { connection, answers: Answers::default(), _spill: spill, _lock: lock };
        match session.state_format()? {
            Some(format) if format > state::FORMAT => {
                Err(Error::Failed(format!("{} was loaded by a newer Starwright: install that", path.display())))
            }
            _ => Ok(session),
        }
    }
}

impl Session {
    /// Gives the number of rows that the statement changed.
    pub fn execute(&self, sql: &str) -> Result<u64> {
        // DuckDB gives that number as the result's one value, also for `CREATE TABLE AS`.
        let mut statement = self.connection.prepare(sql)?;
        let mut rows = statement.query([])?;
        Ok(rows.next()?.and_then(|row| row.get(0).ok()).unwrap_or_default())
    }

    /// For a query whose columns are all text.
    pub fn rows(&self, sql: &str) -> Result<TextRows> {
        Ok(self.raw_rows(sql)?)
    }

    fn raw_rows(&self, sql: &str) -> duckdb::Result<TextRows> {
        let mut statement = self.connection.prepare(sql)?;
        statement.query_map([], |row| (0..row.as_ref().column_count()).map(|index| row.get(index)).collect())?.collect()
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
    pub fn state_format(&self) -> Result<Option<u64>> {
        let (table, query) = state::format();
        (!self.columns(&table)?.is_empty()).then(|| self.count(&query)).transpose()
    }

    pub fn stored(&self, table: &Table) -> Result<Stored> {
        let flags =
            self.state_format()?.map(|_| self.rows(&state::observe(table))).transpose()?.unwrap_or_default().concat();
        let [has_state, has_rejects, has_decisions] =
            [0, 1, 2].map(|i| flags.get(i).is_some_and(|flag| flag.as_deref() == Some("true")));
        let indexes =
            self.list(&index::stored(table))?.iter().filter_map(|comment| Index::from_comment(comment)).collect();
        let is_indexed = self.count(&index::count(table))? > 0;
        Ok(Stored { columns: self.columns(table)?, indexes, is_indexed, has_state, has_rejects, has_decisions })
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
        self.execute(session::BEGIN)?;
        let outcome = work().and_then(|done| self.execute(session::COMMIT).map(|_| done));
        if outcome.is_err() {
            // It fails only if a failed commit has rolled back already.
            let _ = self.execute(session::ROLLBACK);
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
