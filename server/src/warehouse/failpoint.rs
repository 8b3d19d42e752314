//! Injects a failure into a run, to show that a load survives one anywhere.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result};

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
        match self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
            Ok(1) => Err(Error::Failed("a failure was injected".to_owned())),
            _ => Ok(()),
        }
    }
}
