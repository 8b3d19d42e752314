//! One connection to a source database. It is made in a DuckDB of its own, which runs no user's SQL: the DuckDB that
//! has the warehouse gets only rows, and never an extension, an attachment or a secret.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use duckdb::arrow::array::RecordBatch;
use duckdb::{Config, Connection};
use starwright_core::project::{Database, System};
use starwright_core::source::{self, Link, Product, SourceTable};
use starwright_core::sql::{Cause, SqlError};
use starwright_core::warehouse::duckdb::session;

use super::relay::Relay;
use super::sqlite::SqliteFile;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::warehouse::{POLL, SessionContext, TextRows, Warehouse, new_duckdb, text_rows};
use crate::{extension, trino};

/// How long a server may take to accept a connection, and to be silent before it is asked for another.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(15);
const BATCHES_AHEAD: usize = 16;

pub struct SourceConnection {
    pub link: Link,
    system: System,
    secret: Secret,
    context: SessionContext,
    has_begun: bool,
    open: Arc<Mutex<Attached>>,
    _relay: Option<Relay>,
}

struct Attached {
    connection: Connection,
    closing: [String; 2],
    /// Held where the file is a warehouse, and given up after it is closed.
    _lock: Option<File>,
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.closing.iter().for_each(|sql| drop(self.connection.execute_batch(sql)));
    }
}

/// Checking an extension's signature takes a fifth of a second, so each is loaded once.
fn duckdb_for(system: System) -> Result<Connection> {
    static LOADED: LazyLock<Mutex<HashMap<System, Connection>>> = LazyLock::new(Mutex::default);
    let Some(name) = source::extension(system) else {
        let is_relayed = system != System::Duckdb;
        let connection = new_duckdb(if is_relayed { Config::default().threads(1)? } else { Config::default() })?;
        connection.execute_batch(session::KEEP_TRY)?;
        return Ok(connection);
    };
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(connection) = loaded.get(&system) {
        return Ok(connection.try_clone()?);
    }
    // Each query then runs on the thread that asks. With workers, that thread would spin while one of them reads.
    let connection = new_duckdb(Config::default().threads(1)?)?;
    extension::load(&connection, &name)?;
    Ok(loaded.entry(system).or_insert(connection).try_clone()?)
}

/// Loads extensions while a run is checked and opens the warehouse. What fails here fails again where it is needed.
#[derive(Default)]
pub struct Preloading(Option<JoinHandle<()>>);

impl Preloading {
    pub fn start(systems: HashSet<System>) -> Self {
        if systems.is_empty() {
            return Self::default();
        }
        Self(Some(std::thread::spawn(move || systems.into_iter().for_each(|system| drop(duckdb_for(system))))))
    }
}

/// The process must not end while a library is half loaded.
impl Drop for Preloading {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

/// Fails if the variable or the file isn't there. It reaches no server.
pub fn secret(context: &SessionContext, database: &Database) -> Result<Secret> {
    if !database.system.is_file() {
        return Secret::from_environment(database).map_err(Error::Failed);
    }
    let path = context.root.join(&database.address).canonicalize().ok().filter(|path| path.is_file());
    let path = path.ok_or_else(|| Error::NotFound(format!("there is no file {}", database.address)))?;
    // Closing a second handle to it would drop DuckDB's lock.
    if context.warehouse.canonicalize().is_ok_and(|warehouse| warehouse == path) {
        return Err(Error::Failed(format!("{} is the warehouse: read it through a `schema` model", database.address)));
    }
    Ok(Secret::of_file(path.to_string_lossy().into_owned()))
}

pub fn connect(context: &SessionContext, database: &Database, reads_several: bool) -> Result<SourceConnection> {
    let source = SourceConnection::new(database.system, secret(context, database)?, context.clone(), reads_several)?;
    set_up(source, context, database)
}

/// For a delivery to PostgreSQL.
pub fn connect_for_writing(context: &SessionContext, database: &Database) -> Result<SourceConnection> {
    let mut source = SourceConnection::new(database.system, secret(context, database)?, context.clone(), true)?;
    source.link.writes = true;
    set_up(source, context, database)
}

fn set_up(mut source: SourceConnection, context: &SessionContext, database: &Database) -> Result<SourceConnection> {
    source.link.catalog.clone_from(&database.catalog);
    if !source.attach()? {
        return Err(Error::Failed(format!("the server has not answered in {} seconds", SILENCE_TIMEOUT.as_secs())));
    }
    source.execute(source::set_time_zone(context.zone.name()))?;
    if database.system == System::Duckdb {
        // A view can name any file.
        source.execute(session::confine(&Default::default(), &Default::default()))?;
    }
    if database.system == System::Odbc
        && let Some((product, _)) =
            Product::MARKS.iter().find(|(_, sql)| source.execute(source.link.query(sql)).is_ok())
    {
        source.link.recognise(*product);
    }
    if source.secret.needs_cipher
        && source.rows(source.link.mysql_cipher())?.concat().iter().flatten().all(String::is_empty)
    {
        return Err(Error::Failed("the server offers no TLS, and ssl_mode is required".to_owned()));
    }
    Ok(source)
}

impl SourceConnection {
    fn new(system: System, secret: Secret, context: SessionContext, reads_several: bool) -> Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        // A DuckDB file has a DuckDB to itself, and its views may call it by the name that it has when it is opened.
        let own_name = (system == System::Duckdb).then(|| session::own_name(&secret.address)).flatten();
        let alias = own_name.unwrap_or_else(|| format!("source_{}", MADE.fetch_add(1, Ordering::Relaxed)));
        let link = Link::new(system, alias, reads_several);
        let lock = (system == System::Duckdb)
            .then(|| Warehouse::new(secret.address.clone().into()).share())
            .transpose()?
            .flatten();
        let connection = duckdb_for(system)?;
        let relay = match secret.trino.clone() {
            Some(address) => {
                let client = trino::Client::new(address, context.zone.name()).map_err(Error::Failed)?;
                Some(Relay::open(&connection, &link, client)?)
            }
            None if system == System::Sqlite => {
                Some(Relay::open(&connection, &link, SqliteFile::open(&secret.address)?)?)
            }
            None => None,
        };
        let open = Arc::new(Mutex::new(Attached { connection, closing: link.close(), _lock: lock }));
        Ok(Self { link, system, secret, context, has_begun: false, open, _relay: relay })
    }

    /// Gives whether the server answered in time.
    fn attach(&self) -> Result<bool> {
        let sql = self.link.attach(&self.secret.address);
        self.watch(
            move |connection, _: &dyn Fn(()) -> bool| connection.execute_batch(&sql),
            Ok,
            || self.system.is_file(),
        )
    }

    /// Does the work on a thread, and passes on what it sends. A driver may wait for ever, so after each long silence
    /// `goes_on` is asked, and false is given if it says no.
    fn watch<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &dyn Fn(T) -> bool) -> duckdb::Result<()> + Send + 'static,
        mut take: impl FnMut(T) -> Result<()>,
        goes_on: impl Fn() -> bool,
    ) -> Result<bool> {
        let (open, (sender, receiver)) = (Arc::clone(&self.open), sync_channel(BATCHES_AHEAD));
        let worker = std::thread::spawn(move || {
            let open = open.lock().unwrap_or_else(PoisonError::into_inner);
            work(&open.connection, &|item| sender.send(item).is_ok())
        });
        let mut heard = Instant::now();
        loop {
            // DuckDB can't interrupt the wait for a source.
            self.context.check_stopped()?;
            match receiver.recv_timeout(POLL) {
                Ok(item) => take(item)?,
                Err(RecvTimeoutError::Timeout) if heard.elapsed() < SILENCE_TIMEOUT => continue,
                Err(RecvTimeoutError::Timeout) if goes_on() => {}
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => break,
            }
            heard = Instant::now();
        }
        let outcome = worker.join().map_err(|_| Error::Failed("the driver failed".to_owned()))?;
        outcome.map(|()| true).map_err(|error| {
            let mut error = SqlError::parse(&error.to_string());
            error.message = self.secret.hide_in(&error.message);
            let message = shortened_for_display(&error.to_string());
            if error.cause == Cause::BadData { Error::BadData(message) } else { Error::Failed(message) }
        })
    }

    /// A slow query is waited for as long as its server still takes or refuses connections.
    fn while_reachable<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &dyn Fn(T) -> bool) -> duckdb::Result<()> + Send + 'static,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let another = || Self::new(self.system, self.secret.clone(), self.context.clone(), false)?.attach();
        match self.watch(work, take, || self.system.is_file() || another().unwrap_or(true))? {
            true => Ok(()),
            false => Err(Error::Failed("the server has stopped answering".to_owned())),
        }
    }

    pub fn execute(&self, sql: String) -> Result<()> {
        self.while_reachable(move |connection, _: &dyn Fn(()) -> bool| connection.execute_batch(&sql), Ok)
    }

    /// From here on, every query sees one state of the database.
    pub fn begin(&mut self, tables: &[SourceTable]) -> Result<()> {
        self.has_begun = true;
        self.link.begin(tables).into_iter().try_for_each(|sql| self.execute(sql))
    }

    /// For a transaction that writes.
    pub fn begin_with(&mut self, sql: String) -> Result<()> {
        self.has_begun = true;
        self.execute(sql)
    }

    /// Adds rows to a temporary table.
    pub fn append(&self, table: &'static str, batches: Vec<RecordBatch>) -> Result<()> {
        let work = move |connection: &Connection, _: &dyn Fn(()) -> bool| {
            let mut appender = connection.appender_to_catalog_and_db(table, "temp", "main")?;
            batches.into_iter().try_for_each(|batch| appender.append_record_batch(batch))?;
            appender.flush()
        };
        self.while_reachable(work, Ok)
    }

    /// Fails with [`Error::Busy`] if the transaction has come too early for a table, so that another must be tried.
    pub fn check_snapshot(&self) -> Result<()> {
        let rows = self.link.replaced_tables().map(|sql| self.rows(sql)).transpose()?.unwrap_or_default();
        match rows.concat().into_iter().flatten().next() {
            Some(table) => Err(Error::Busy(format!("{table} is truncated or replaced whenever it is read"))),
            None => Ok(()),
        }
    }

    /// For a query whose columns are all text.
    pub fn rows(&self, sql: String) -> Result<TextRows> {
        let mut all = Vec::new();
        // Outside a transaction, an extension frees its connection between preparing a query and running it.
        let (before, after) =
            if self.has_begun { (None, None) } else { (Some(session::BEGIN), Some(session::ROLLBACK)) };
        let work = move |connection: &Connection, send: &dyn Fn(TextRows) -> bool| {
            before.map(|sql| connection.execute_batch(sql)).transpose()?;
            let outcome = text_rows(connection, &sql).map(send).map(drop);
            outcome.and(after.map_or(Ok(()), |sql| connection.execute_batch(sql)))
        };
        self.while_reachable(work, |rows| {
            all = rows;
            Ok(())
        })?;
        Ok(all)
    }

    pub fn stream(&self, sql: String, take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let work = move |connection: &Connection, send: &dyn Fn(RecordBatch) -> bool| {
            let mut statement = connection.prepare(&sql)?;
            // Its iterator would panic on an error.
            drop(statement.stream_arrow([])?);
            while statement.step()?.is_some_and(|rows| send(rows.into())) {}
            Ok(())
        };
        self.while_reachable(work, take)
    }
}

/// The extensions give only a sentence, with the whole query before the cause. MySQL's has no cause for a connection that is cut.
fn shortened_for_display(message: &str) -> String {
    let is_about_query = message.starts_with("Failed to") && message.contains("uery \"");
    let cause =
        message.split_once("\": ERROR: ").or_else(|| message.split_once("\": ").filter(|_| message.contains("MySQL")));
    match cause.or_else(|| message.rsplit_once("\": ")) {
        _ if is_about_query && message.ends_with("\":") => "the connection was lost while rows were read".to_owned(),
        Some((_, cause)) if is_about_query => cause.to_owned(),
        _ => message.to_owned(),
    }
}
