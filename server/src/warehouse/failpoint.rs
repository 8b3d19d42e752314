//! Injects a failure into a run, to show that a load survives one anywhere.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Once};

use signal_hook::consts::{SIGKILL, SIGSTOP};

use crate::error::{Error, Result};

/// With `STARWRIGHT_FAILPOINT=N`, the process gets `kill -9` at the Nth failpoint that any of its sessions reaches.
static KILL: LazyLock<Failpoint> = LazyLock::new(|| {
    let number = std::env::var("STARWRIGHT_FAILPOINT").ok().and_then(|number| number.parse().ok());
    Failpoint(AtomicU64::new(number.unwrap_or_default()))
});

/// With `STARWRIGHT_STALL=INTERFACE`, the process stops, as by `kill -STOP`, just before that step first commits to a lake.
pub(super) fn stall_if_asked(step: &str) {
    static STALL: Once = Once::new();
    if std::env::var("STARWRIGHT_STALL").is_ok_and(|asked| asked == step) {
        STALL.call_once(|| drop(signal_hook::low_level::raise(SIGSTOP)));
    }
}

/// Counts down at each statement, and fails the one that brings it to zero.
#[derive(Default)]
pub struct Failpoint(AtomicU64);

impl Failpoint {
    pub fn fail_after(&self, statements: u64) {
        self.0.store(statements + 1, Ordering::Relaxed);
    }

    pub fn has_fired(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }

    pub fn hit(&self) -> Result<()> {
        if KILL.count_down() {
            signal_hook::low_level::raise(SIGKILL).map_err(|error| Error::Failed(error.to_string()))?;
        }
        if self.count_down() { Err(Error::Failed("a failure was injected".to_owned())) } else { Ok(()) }
    }

    /// Whether this is the one.
    fn count_down(&self) -> bool {
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) == Ok(1)
    }
}
