//! Stopping a run: its statements in flight are interrupted, and no further one starts.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use duckdb::InterruptHandle;

use crate::error::{Error, Result};

pub(super) const POLL: Duration = Duration::from_millis(50);

/// Is held while a connection commits or rolls back, which must not be cut short.
pub(super) type Ending = Arc<Mutex<()>>;

#[derive(Default)]
pub struct Cancel {
    /// A signal handler may set it.
    pub is_asked: Arc<AtomicBool>,
    connections: Mutex<Vec<(Arc<InterruptHandle>, Ending)>>,
    /// What the run has begun to wait for, until it has taken note.
    wait: Mutex<Option<String>>,
    /// Counts down at each statement, and fails the one that brings it to zero.
    fuse: AtomicU64,
}

impl Cancel {
    pub(super) fn is_asked(&self) -> bool {
        self.is_asked.load(Ordering::Relaxed)
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.is_asked() { Err(Error::Failed("it was cancelled".to_owned())) } else { Ok(()) }
    }

    pub(super) fn fail_after(&self, statements: u64) {
        self.fuse.store(statements + 1, Ordering::Relaxed);
    }

    pub(super) fn has_burnt(&self) -> bool {
        self.fuse.load(Ordering::Relaxed) == 0
    }

    pub(super) fn burn(&self) -> Result<()> {
        match self.fuse.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
            Ok(1) => Err(Error::Failed("a failure was injected".to_owned())),
            _ => Ok(()),
        }
    }

    pub(super) fn enlist(&self, connection: Arc<InterruptHandle>, ending: Ending) {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner).push((connection, ending));
    }

    pub(super) fn note_wait(&self, reason: String) {
        *self.wait.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason);
    }

    pub(super) fn take_wait(&self) -> Option<String> {
        self.wait.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Does the work, and stops it once this is asked for, here or `elsewhere`.
    pub(super) fn during<T>(&self, elsewhere: impl Fn() -> bool + Send, work: impl FnOnce() -> T) -> T {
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
        for (connection, ending) in self.connections.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if let Ok(_not_ending) = ending.try_lock() {
                connection.interrupt();
            }
        }
    }
}
