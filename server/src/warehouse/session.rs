//! One connection to DuckDB, and what the engine asks of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use chrono::{DateTime, Utc};
use duckdb::{Config, Connection};
use starwright_core::api::Heading;
use starwright_core::compile;
use starwright_core::compile::read::ResolvedSource;
use starwright_core::compile::{Compiled, Options, TypeCache, TypeQuery};
use starwright_core::flow::Flow;
use starwright_core::load::state::LoadState;
use starwright_core::project::Table;
use starwright_core::sql::ERRORS_AS_JSON;
use starwright_core::warehouse::duckdb::session;
use starwright_core::warehouse::ducklake::snapshots::{MOVE, RunNote};

use super::cancel::{Cancel, CommitLock};
use super::external_writes::ExternalWrites;
use super::file::WarehouseLock;
use super::instance::Lease;
use super::lake::LakeWriter;
use super::watchdog::Watchdog;
use crate::error::{Error, Result};

/// Each deepens the plan that DuckDB makes of them.
const QUERIES_AT_ONCE: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The warehouse stays closed.
    None,
    /// A warehouse that doesn't exist yet looks empty.
    Read,
    Write,
}

pub type TextRows = Vec<Vec<Option<String>>>;

/// In memory. It loads no extension by itself, and gives its errors as data.
pub fn new_duckdb(config: Config) -> Result<Connection> {
    starwright_zones::check_duckdb().map_err(Error::Failed)?;
    let connection = Connection::open_in_memory_with_flags(config.enable_autoload_extension(false)?)?;
    connection.execute_batch(ERRORS_AS_JSON)?;
    Ok(connection)
}

pub fn text_rows(connection: &Connection, sql: &str) -> duckdb::Result<TextRows> {
    let mut statement = connection.prepare(sql)?;
    statement.query_map([], |row| (0..row.as_ref().column_count()).map(|index| row.get(index)).collect())?.collect()
}

/// What a session, or a connection to a source database, knows of the project, and what stops its work.
#[derive(Clone)]
pub struct SessionContext {
    /// The project's folder.
    pub root: PathBuf,
    pub warehouse: PathBuf,
    pub zone: starwright_zones::Zone,
    /// Then nothing may show what no datastore declares.
    pub is_for_viewer: bool,
    pub cancel: Arc<Cancel>,
    /// Only over work that doesn't write.
    pub watchdog: Option<Watchdog>,
}

impl SessionContext {
    /// Fails once the run is cancelled, or a read is stopped.
    pub fn check_stopped(&self) -> Result<()> {
        self.watchdog.iter().try_for_each(Watchdog::check)?;
        self.cancel.check()
    }
}

/// The fields drop in this order, so the warehouse is closed before its lock is given up.
pub struct Session {
    pub connection: Connection,
    pub context: SessionContext,
    /// Whether any run has touched the warehouse.
    pub(crate) has_state: bool,
    types: TypeCache,
    /// What was read since this session last changed anything.
    pub(crate) load_states: RefCell<BTreeMap<Table, LoadState>>,
    commit_lock: CommitLock,
    is_in_transaction: Cell<bool>,
    /// Which part of the announced work it does, for the messages of a lake's snapshots.
    pub(crate) part: Option<String>,
    /// Keeps the watchdog watching.
    _watching: Option<Sender<()>>,
    pub(crate) lease: Lease,
}

impl Session {
    /// Tells those who wait for the warehouse what for.
    pub fn announce(&self, holder: &str) {
        self.lease.instance.attachment.iter().for_each(|it| it.lock.announce(holder));
        self.lake_writer().iter().for_each(|it| it.announce(holder, None));
    }

    /// The same for a run, which a lake's snapshots then name.
    pub fn announce_run(&self, run: i64, started: DateTime<Utc>, instant: DateTime<Utc>) {
        let [started, instant] = [started, instant].map(|time| time.timestamp_micros());
        match self.lake_writer() {
            Some(writer) => writer.announce(&format!("run {run}"), Some(RunNote { run, started, instant })),
            None => self.announce(&format!("run {run}")),
        }
    }

    /// To a lake it is as a run before all others, so that one which then commits nothing has left a snapshot.
    pub fn announce_move(&self) {
        let now = Utc::now().timestamp_micros();
        match self.lake_writer() {
            Some(writer) => writer.announce(MOVE, Some(RunNote { run: 0, started: now, instant: now })),
            None => self.announce(MOVE),
        }
    }

    /// For a writer of a DuckDB file.
    pub(crate) fn external_writes(&self) -> Option<&ExternalWrites> {
        self.lease.instance.attachment.as_ref()?.external_writes.as_ref()
    }

    pub(crate) fn for_part(self, part: &str) -> Self {
        Self { part: Some(part.to_owned()), ..self }
    }

    pub(crate) fn lake_writer(&self) -> Option<&LakeWriter> {
        self.lease.instance.lake.as_ref()?.writer.as_ref()
    }

    /// Whether it writes to a copy of the warehouse, because another program is reading that. What it commits then counts
    /// only once it is [closed](Self::close).
    pub fn is_on_copy(&self) -> bool {
        self.lease.instance.attachment.as_ref().is_some_and(|it| it.copy.is_some())
    }

    /// Ends a session that has written, after its forks. If it fails, nothing that the session committed is kept.
    pub fn close(self) -> Result<()> {
        if self.is_on_copy() { self.close_keeping_lock().map(drop) } else { Ok(()) }
    }

    /// As [`Self::close`], for work that goes on with the closed file, such as a [`Replacement`](super::Replacement).
    pub fn close_keeping_lock(self) -> Result<Arc<WarehouseLock>> {
        let lease = self.lease.clone();
        drop(self);
        lease.close()?.ok_or_else(|| Error::Failed("the warehouse was not open".to_owned()))
    }

    pub fn on(lease: Lease, context: SessionContext) -> Result<Self> {
        let (connection, commit_lock) = (lease.connect()?, CommitLock::default());
        context.cancel.register(connection.interrupt_handle(), commit_lock.clone());
        Ok(Self {
            _watching: context.watchdog.as_ref().map(|watchdog| watchdog.over(&connection)).transpose()?,
            connection,
            context,
            has_state: false,
            types: TypeCache::default(),
            load_states: RefCell::default(),
            commit_lock,
            is_in_transaction: Cell::new(false),
            part: None,
            lease,
        })
    }

    /// Another connection to the same DuckDB, with its own transactions and temporary tables.
    pub fn fork(&self) -> Result<Self> {
        self.fork_under(self.context.cancel.clone())
    }

    /// A fork that goes on when the run is cancelled.
    pub fn fork_uncancellable(&self) -> Result<Self> {
        self.fork_under(Arc::default())
    }

    fn fork_under(&self, cancel: Arc<Cancel>) -> Result<Self> {
        let context = SessionContext { cancel, ..self.context.clone() };
        Ok(Self { has_state: self.has_state, ..Self::on(self.lease.clone(), context)? })
    }

    /// Fails once the run is cancelled, or a read is stopped. Long work that DuckDB can't interrupt asks this as it goes.
    pub fn check_stopped(&self) -> Result<()> {
        self.context.check_stopped()
    }

    /// Comes before each statement of a plan, and each commit.
    pub(crate) fn failpoint(&self) -> Result<()> {
        self.context.cancel.failpoint.hit()
    }

    /// Gives the number of rows that the statement changed.
    pub fn execute(&self, sql: &str) -> Result<u64> {
        self.check_stopped()?;
        self.load_states.borrow_mut().clear();
        let _working = self.lease.working();
        // DuckDB gives that number as the result's one value, also for `CREATE TABLE AS`.
        let mut statement = self.connection.prepare(sql)?;
        let mut rows = statement.query([])?;
        Ok(rows.next()?.and_then(|row| row.get(0).ok()).unwrap_or_default())
    }

    /// For a query whose columns are all text.
    pub fn rows(&self, sql: &str) -> Result<TextRows> {
        self.check_stopped()?;
        Ok(self.raw_rows(sql)?)
    }

    fn raw_rows(&self, sql: &str) -> duckdb::Result<TextRows> {
        let _working = self.lease.working();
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
        self.rows(sql).map(session::headings)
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

    /// After an error DuckDB's `COMMIT` reports success, so every way out but the good one rolls back. Within another
    /// transaction, the work is part of that. A lake must be written in no other way.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_in_transaction.get() {
            return work();
        }
        let lake = self.lake_writer();
        let _turn = lake.map(|lake| lake.take_turn(&self.connection)).transpose()?;
        let _working = self.lease.working();
        self.execute(session::BEGIN)?;
        self.is_in_transaction.set(true);
        let named = lake.map_or(Ok(0), |lake| self.execute(&lake.message(self.part.as_deref())));
        let outcome = named.and_then(|_| work()).and_then(|done| self.check_stopped().map(|()| done));
        self.is_in_transaction.set(false);
        let _committing = self.commit_lock.lock();
        let commit = || match lake {
            Some(lake) => lake.commit(&self.connection, self.part.as_deref()),
            None => Ok(self.connection.execute_batch(session::COMMIT)?),
        };
        outcome.and_then(|done| commit().map(|()| done)).map_err(|failure| {
            // It fails only if a failed commit has rolled back already.
            let _ = self.connection.execute_batch(session::ROLLBACK);
            match lake {
                Some(lake) => lake.explain(failure),
                None => failure,
            }
        })
    }

    /// In one transaction.
    pub fn execute_together(&self, statements: &[String]) -> Result<()> {
        self.atomically(|| statements.iter().try_for_each(|sql| self.execute(sql).map(drop)))
    }

    /// Compiles a flow, putting its queries to DuckDB until it has none.
    pub fn compile(&mut self, options: impl Into<Options> + Copy, flow: &Flow, sources: &[ResolvedSource]) -> Compiled {
        loop {
            let compiled = compile::compile_in(options, flow, sources, &self.types);
            if compiled.queries.is_empty() {
                return compiled;
            }
            compiled.queries.chunks(QUERIES_AT_ONCE).for_each(|queries| self.answer(queries));
        }
    }

    fn answer(&mut self, queries: &[TypeQuery]) {
        let answers: Vec<_> = match TypeQuery::together(queries).map(|sql| self.raw_rows(&sql)) {
            Some(Ok(rows)) => rows.into_iter().map(|row| Ok(vec![row])).collect(),
            _ => queries.iter().map(|query| self.raw_rows(&query.sql())).collect(),
        };
        for (query, rows) in queries.iter().zip(answers) {
            let answer = rows.map(|rows| rows.concat().into_iter().flatten().collect());
            self.types.insert(query.clone(), answer.map_err(|error| error.to_string()));
        }
    }
}
