//! The warehouse's file, and the queue for it. DuckDB lets one process have the file, and loses its own lock when
//! any other handle to the file is closed, so everyone first takes a separate lock file, also within this process.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Context, Error, Result};

const POLL: Duration = Duration::from_millis(20);

/// How long to wait for the warehouse.
#[derive(Clone, Copy)]
pub enum Patience {
    /// Calls the function once, if there is a wait worth a word.
    Endless(fn(&str)),
    For(Duration),
}

pub struct Warehouse {
    path: PathBuf,
}

impl Warehouse {
    pub fn new(path: PathBuf) -> Self {
        // Two projects that reach one file by different links must meet at one lock.
        Self { path: path.canonicalize().unwrap_or(path) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Holds the lock, the run history, and what DuckDB spills to disk.
    pub fn state_folder(&self) -> PathBuf {
        self.path.with_extension("starwright")
    }

    /// The warehouse is the caller's until the file is dropped.
    pub fn lock(&self, patience: Patience) -> Result<File> {
        let path = self.state_folder().join("lock");
        let open = || File::options().append(true).create(true).open(&path);
        let file = fs::create_dir_all(self.state_folder()).and_then(|()| open()).at(path.display())?;
        let (start, busy) = (Instant::now(), format!("another run or query is using {}", self.path.display()));
        loop {
            match (file.try_lock(), patience) {
                (Ok(()), _) => return Ok(file),
                (Err(TryLockError::Error(error)), _) => return Err(error).at(path.display()),
                (_, Patience::For(limit)) if start.elapsed() > limit => return Err(Error::Busy(busy)),
                (_, Patience::Endless(say)) if start.elapsed() > 10 * POLL => {
                    say(&format!("Waiting: {busy}."));
                    return file.lock().map(|()| file).at(path.display());
                }
                _ => std::thread::sleep(POLL),
            }
        }
    }
}
