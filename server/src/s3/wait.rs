//! A request can't be interrupted, so it is made on a thread that can be left behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::error::{Context, Result};

const POLL: Duration = Duration::from_millis(50);

/// Fails once the work is no longer wanted.
pub type Stop<'a> = &'a dyn Fn() -> Result<()>;

/// `work` is given a flag that is set when nobody waits for it any more.
pub(super) fn stoppable<T: Send + 'static>(
    stop: Stop,
    work: impl FnOnce(&AtomicBool) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (is_abandoned, (sender, outcome)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let flag = is_abandoned.clone();
    std::thread::Builder::new().spawn(move || drop(sender.send(work(&flag)))).at("a request to S3")?;
    loop {
        match outcome.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => stop().inspect_err(|_| is_abandoned.store(true, Ordering::Relaxed))?,
            outcome => return outcome.at("a request to S3")?,
        }
    }
}
