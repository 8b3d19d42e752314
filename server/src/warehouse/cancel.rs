//! Stopping a run: its statements in flight are interrupted, and no further one starts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use duckdb::InterruptHandle;

use super::failpoint::Failpoint;
use crate::error::{Error, Result};

pub const POLL: Duration = Duration::from_millis(50);

/// Is held while a connection commits or rolls back, which must not be cut short.
pub(crate) type CommitLock = Arc<Mutex<()>>;

#[derive(Default)]
pub struct Cancel {
    /// A signal handler may set it.
    pub is_asked: Arc<AtomicBool>,
    connections: Mutex<Vec<(Arc<InterruptHandle>, CommitLock)>>,
    /// What the run has begun to wait for, until it has taken note.
    wait: Mutex<Option<String>>,
    pub failpoint: Failpoint,
}

impl Cancel {
    pub(crate) fn is_asked(&self) -> bool {
        self.is_asked.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_asked() { Err(Error::Failed("it was cancelled".to_owned())) } else { Ok(()) }
    }

    pub(crate) fn register(&self, connection: Arc<InterruptHandle>, commit_lock: CommitLock) {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner).push((connection, commit_lock));
    }

    pub(crate) fn note_wait(&self, reason: String) {
        *self.wait.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason);
    }

    pub(crate) fn take_wait(&self) -> Option<String> {
        self.wait.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Does the work, and stops it once this is asked for, here or `elsewhere`.
    pub(crate) fn during<T>(&self, elsewhere: impl Fn() -> bool + Send, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    // DuckDB forgets an interrupt that comes just before a statement, so it is sent again and again.
                    if self.is_asked() || elsewhere() {
                        self.interrupt();
                    }
                }
            });
            work()
        })
    }

    fn interrupt(&self) {
        self.is_asked.store(true, Ordering::Relaxed);
        for (connection, commit_lock) in self.connections.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if let Ok(_not_committing) = commit_lock.try_lock() {
                connection.interrupt();
            }
        }
    }
}
