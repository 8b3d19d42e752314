//! Stops reading that takes too long, or that nobody waits for any more, since it keeps a run from the warehouse.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use duckdb::Connection;

use super::cancel::POLL;
use crate::error::{Context, Error, Result};

#[derive(Clone)]
pub struct Watchdog {
    limit: Duration,
    is_abandoned: Arc<AtomicBool>,
    is_overdue: Arc<AtomicBool>,
}

/// Dropping it stops the work.
pub struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Watchdog {
    pub fn new(limit: Duration) -> Self {
        Self { limit, is_abandoned: Arc::default(), is_overdue: Arc::default() }
    }

    pub fn stop_on_drop(&self) -> StopOnDrop {
        StopOnDrop(self.is_abandoned.clone())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.has_stopped() { Err(Error::Failed("the read was stopped".to_owned())) } else { Ok(()) }
    }

    fn has_stopped(&self) -> bool {
        self.is_overdue.load(Relaxed) || self.is_abandoned.load(Relaxed)
    }

    /// Watches from now until what it gives is dropped.
    pub(crate) fn over(&self, connection: &Connection) -> Result<Sender<()>> {
        let (watchdog, handle, start) = (self.clone(), connection.interrupt_handle(), Instant::now());
        let (watching, ended) = mpsc::channel();
        let keep_watch = move || {
            // DuckDB forgets an interrupt when its next statement starts, so it is repeated.
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                watchdog.is_overdue.fetch_or(start.elapsed() > watchdog.limit, Relaxed);
                if watchdog.has_stopped() {
                    handle.interrupt();
                }
            }
        };
        std::thread::Builder::new().spawn(keep_watch).map(|_| watching).at("the time limit")
    }

    /// Work that was stopped may have got past an interrupted statement, so nothing that it gives counts.
    pub fn outcome<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.is_overdue.load(Relaxed) {
            return Err(Error::Failed(format!("this was stopped at its time limit of {} s", self.limit.as_secs_f64())));
        }
        outcome
    }
}
