//! A user's own query, which reads the warehouse and nothing else.

use std::time::{Duration, Instant};

use starwright_core::api::{Queried, Rows};
use starwright_core::inspect::query;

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
    let outcome = watchdog.outcome(read(&session, sql, limits));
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

fn read(session: &Session, sql: &str, limits: QueryLimits) -> Result<Queried> {
    let start = Instant::now();
    session.execute(query::BEGIN_READING)?;
    let refusal = match query::malformed(&session.rows(&query::parse(sql))?.concat()) {
        None => query::refusal(&session.rows(&query::names(sql))?, &session.rows(&query::tables())?),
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
