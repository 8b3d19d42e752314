//! A user's own query, which reads the warehouse and nothing else.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use starwright_core::api::{Queried, Rows};
use starwright_core::inspect::query::{self, DeclaredOnly};
use starwright_core::project::{WAREHOUSE, find};
use starwright_core::warehouse::duckdb::session::ROLLBACK;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::warehouse::{Access, Session, Watchdog};

#[derive(Clone, Copy)]
pub struct QueryLimits {
    pub rows: u64,
    pub megabytes: u64,
    pub time: Duration,
}

impl QueryLimits {
    /// The command line's.
    pub const USUAL: Self = Self { rows: 1_000_000, megabytes: 1024, time: Duration::from_secs(300) };
}

pub fn whole_query(engine: &Engine, sql: &str, limits: QueryLimits) -> Result<Rows> {
    first_rows(engine, sql, limits).and_then(|found| whole(found, limits)).map(Rows::from)
}

pub fn first_rows(engine: &Engine, sql: &str, limits: QueryLimits) -> Result<Queried> {
    if sql.len() > query::MAX_BYTES {
        return Err(Error::TooLarge(format!("a query can't be longer than {} kB", query::MAX_BYTES >> 10)));
    }
    let (session, watchdog) = (engine.open(Access::Read, [])?, Watchdog::new(limits.time));
    let (_watching, _working) = (watchdog.over(&session.connection)?, session.lease.working());
    let outcome = watchdog.outcome(match engine.is_for_viewer && session.lease.instance.has_warehouse() {
        true => read_declared(engine, &session, sql, limits),
        false => read(&session, WAREHOUSE, sql, limits),
    });
    // Closing the connection ends its transaction, which an index that is to be built waits for.
    drop(session);
    outcome
}

/// Refuses rows that are only the first of more.
pub fn whole(found: Queried, limits: QueryLimits) -> Result<Queried> {
    if found.has_more {
        return Err(Error::TooLarge(format!("a query can't give over {} rows: add a LIMIT or a filter", limits.rows)));
    }
    Ok(found)
}

/// The warehouse also has carried rows, and whatever other programs have put there.
fn read_declared(engine: &Engine, session: &Session, sql: &str, limits: QueryLimits) -> Result<Queried> {
    static MADE: AtomicU64 = AtomicU64::new(0);
    if DeclaredOnly::is_passed_by(&session.rows(&query::names(sql))?) {
        return Err(Error::Failed(
            "the read-only token reads only declared tables, each named by its schema and its name".to_owned(),
        ));
    }
    let (mut tables, words) = (Vec::new(), sql.to_lowercase().replace('"', ""));
    for (reference, datastore) in &engine.project.datastores {
        let table =
            engine.project.table(reference).filter(|it| words.contains(&it.name.to_lowercase().replace('"', "")));
        let Some(table) = table else { continue };
        let stored = session.columns(&table)?.into_iter().map(|column| column.name);
        let columns: Vec<_> = stored.filter(|name| find(&datastore.columns, name).is_some()).collect();
        tables.extend((!columns.is_empty()).then_some((table, columns)));
    }
    let declared = DeclaredOnly(format!("declared_{}", MADE.fetch_add(1, Ordering::Relaxed)));
    let opened = session.connection.execute_batch(&declared.open(&tables)).map_err(Error::from);
    let outcome = opened.and_then(|()| read(session, &declared.0, sql, limits));
    // There may be no transaction. The catalogue would last as long as a load that shares this DuckDB.
    let _ = session.connection.execute_batch(ROLLBACK);
    let closed = session.connection.execute_batch(&declared.close());
    outcome.and_then(|found| Ok(closed.map(|()| found)?))
}

fn read(session: &Session, catalogue: &str, sql: &str, limits: QueryLimits) -> Result<Queried> {
    let start = Instant::now();
    session.execute(query::BEGIN_READING)?;
    let refusal = match query::malformed(&session.rows(&query::parse(sql))?.concat()) {
        None => query::refusal(&session.rows(&query::names(sql))?, &session.rows(&query::tables(catalogue))?),
        malformed => malformed,
    };
    if let Some(refusal) = refusal {
        return Err(Error::Failed(refusal));
    }
    let columns = session.headings(&query::columns(sql))?;
    let mut rows = session.rows(&query::as_text(sql, limits.rows.saturating_add(1), limits.megabytes))?;
    let has_more = rows.len() as u64 > limits.rows;
    rows.truncate(rows.len() - usize::from(has_more));
    Ok(Queried { columns, rows, has_more, seconds: start.elapsed().as_secs_f64() })
}
