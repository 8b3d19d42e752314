//! The warehouse's file, and the queue for it. DuckDB lets one process have the file, and loses its own lock when
//! any other handle to the file is closed, so everyone first takes a separate lock file, also within this process.

use std::convert::Infallible;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::Utc;
use starwright_core::project::{WarehouseKind, WarehouseSetting};
use starwright_core::sql::{Cause, SqlError};

use super::cancel::Cancel;
use super::lake::Lake;
use super::replacement;
use crate::error::{Context, Error, Result};

const POLL: Duration = Duration::from_millis(10);
const REPORT_WAIT_AFTER: Duration = Duration::from_millis(200);
const NOTE: &str = "holder";
const MOVED: &str = "moved";

/// How long to wait for the warehouse.
#[derive(Clone, Copy)]
pub enum LockTimeout {
    /// Tells the function what it waits for, and again when that changes.
    Never(fn(&str)),
    After(Duration),
}

#[derive(Clone)]
pub struct Warehouse {
    /// For a lake: see [`WarehouseSetting::path`].
    path: PathBuf,
    lake: Option<Lake>,
    /// The note of its last move, when the project named it.
    known_move: Option<String>,
}

pub enum Acquired<T> {
    Own(WarehouseLock),
    Shared(T),
}

/// Closing a file frees its lock only once no child process that is just starting has a copy of it.
pub struct FileLock(pub(crate) File);

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The warehouse is its holder's until this is dropped.
pub struct WarehouseLock {
    note: HolderNote,
    _file: FileLock,
}

impl WarehouseLock {
    pub fn announce(&self, holder: &str) {
        self.note.write(holder);
    }
}

/// Tells those who wait what for, until it is dropped.
pub(super) struct HolderNote(PathBuf);

impl HolderNote {
    pub fn in_folder(state_folder: &Path) -> Self {
        Self(state_folder.join(NOTE))
    }

    /// On a full disk they are told less.
    pub fn write(&self, holder: &str) {
        let _ = fs::write(&self.0, format!("{holder} (process {})", std::process::id()));
    }
}

impl Drop for HolderNote {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A wait for the warehouse. A run is told what it waits for through its `cancel`, which also ends the wait.
pub(super) struct Waiting<'a> {
    lock_timeout: LockTimeout,
    cancel: Option<&'a Cancel>,
    warehouse: String,
    start: Instant,
    said: Option<Option<String>>,
}

impl<'a> Waiting<'a> {
    pub fn new(lock_timeout: LockTimeout, cancel: Option<&'a Cancel>, warehouse: String) -> Self {
        Self { lock_timeout, cancel, warehouse, start: Instant::now(), said: None }
    }

    /// Fails once it is over.
    pub fn goes_on(&mut self, holder: impl Fn() -> Option<String>) -> Result<()> {
        self.cancel.map_or(Ok(()), Cancel::check)?;
        let busy = |holder: Option<String>| {
            format!("{} is using {}", holder.as_deref().unwrap_or("another run or query"), self.warehouse)
        };
        match self.lock_timeout {
            LockTimeout::After(limit) if self.start.elapsed() > limit => {
                return Err(Error::Busy(format!("{}: try again when that is done", busy(holder()))));
            }
            LockTimeout::Never(say) if self.start.elapsed() > REPORT_WAIT_AFTER => {
                let holder = holder();
                if self.said.as_ref().is_none_or(|said| holder.is_some() && holder != *said) {
                    match self.cancel {
                        Some(cancel) => cancel.note_wait(busy(holder.clone())),
                        None => say(&format!("Waiting: {}.", busy(holder.clone()))),
                    }
                    self.said = Some(holder);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Who has the warehouse with this state folder, as in `run 12 (process 4242)`.
pub fn holder(state_folder: &Path) -> Option<String> {
    fs::read_to_string(state_folder.join(NOTE)).ok().filter(|note| !note.is_empty())
}

impl Warehouse {
    pub fn new(path: PathBuf) -> Self {
        // Two projects that reach one file by different links must meet at one lock, also before there is a file.
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let path = path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path);
        let own = Self { path, lake: None, known_move: None };
        Self { known_move: own.last_move(), ..own }
    }

    pub fn of(root: &Path, setting: &WarehouseSetting) -> Self {
        let own = Self::new(root.join(setting.path()));
        Self { lake: setting.lake().map(|lake| Lake::new(root, lake, &own.path)), ..own }
    }

    pub fn kind(&self) -> WarehouseKind {
        if self.lake.is_some() { WarehouseKind::DuckLake } else { WarehouseKind::DuckDb }
    }

    fn last_move(&self) -> Option<String> {
        fs::read_to_string(self.state_folder().join(MOVED)).ok()
    }

    pub fn note_move(&self, to: &str) -> Result<()> {
        let path = self.state_folder().join(MOVED);
        fs::write(&path, format!("{to}\n{}\n", Utc::now())).at(path.display())
    }

    /// For a writer that has waited for a move. What it wrote here would be missing from the new warehouse.
    pub fn refuse_moved(&self) -> Result<()> {
        let Some(note) = self.last_move().filter(|note| Some(note) != self.known_move.as_ref()) else { return Ok(()) };
        let to = note.lines().next().unwrap_or_default();
        Err(Error::Failed(format!("the warehouse has moved to {to} meanwhile: start again")))
    }

    pub fn lake(&self) -> Option<&Lake> {
        self.lake.as_ref()
    }

    /// One that other machines may load, each with a state folder of its own.
    pub fn shared_lake(&self) -> Option<&Lake> {
        self.lake().filter(|lake| lake.is_on_server())
    }

    /// For messages.
    pub fn name(&self) -> String {
        self.lake().map_or_else(|| self.path.display().to_string(), Lake::name)
    }

    /// `false` if it is certain, without asking a server, that nothing has been loaded.
    pub fn may_exist(&self) -> bool {
        self.path.exists() || self.shared_lake().is_some()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// DuckDB's log of what has committed since its last checkpoint.
    pub fn log(&self) -> PathBuf {
        self.path.with_added_extension("wal")
    }

    /// Holds the lock, the run history, and what DuckDB spills to disk.
    pub fn state_folder(&self) -> PathBuf {
        self.path.with_extension("starwright")
    }

    /// Each writer begins by emptying it.
    pub fn spill_folder(&self) -> PathBuf {
        self.state_folder().join("spill")
    }

    /// Whether someone has said that they have it.
    pub fn is_held(&self) -> bool {
        holder(&self.state_folder()).is_some()
    }

    /// For reading it as a source, which many may do at once. `None` if it is just a DuckDB file.
    pub fn share(&self) -> Result<Option<File>> {
        let Ok(file) = File::open(self.state_folder().join("lock")) else { return Ok(None) };
        file.try_lock_shared()
            .map_err(|_| Error::Busy("it is a warehouse that another run or query is using".to_owned()))?;
        Ok(Some(file))
    }

    /// Waits until the lock is free, or `share` gives a way in beside its holder. `share` is told whether the caller
    /// is next in line, so that a stream of readers need not keep a run waiting for ever.
    pub fn acquire<T>(
        &self,
        lock_timeout: LockTimeout,
        cancel: Option<&Cancel>,
        share: impl Fn(bool) -> Option<T>,
    ) -> Result<Acquired<T>> {
        let folder = self.state_folder();
        fs::create_dir_all(&folder).at(folder.display())?;
        let open = |name| File::options().append(true).create(true).open(folder.join(name)).at(folder.display());
        let take = |file: &File| match file.try_lock() {
            Err(TryLockError::Error(error)) => Err(error).at(folder.display()),
            outcome => Ok(outcome.is_ok()),
        };
        let (next, file) = (open("next")?, open("lock")?);
        let (mut waiting, mut is_next) = (Waiting::new(lock_timeout, cancel, self.name()), false);
        loop {
            cancel.map_or(Ok(()), Cancel::check)?;
            is_next = is_next || take(&next)?;
            if let Some(shared) = share(is_next) {
                return Ok(Acquired::Shared(shared));
            } else if is_next && take(&file)? {
                let lock = WarehouseLock { note: HolderNote::in_folder(&folder), _file: FileLock(file) };
                return replacement::recover(self).map(|()| Acquired::Own(lock)).at(self.path.display());
            }
            waiting.goes_on(|| holder(&folder))?;
            std::thread::sleep(POLL);
        }
    }

    /// Waits until nobody else in any Starwright has the warehouse.
    pub fn lock(&self, holder: &str, lock_timeout: LockTimeout, cancel: Option<&Cancel>) -> Result<WarehouseLock> {
        let Acquired::Own(lock) = self.acquire(lock_timeout, cancel, |_| None::<Infallible>)?;
        lock.announce(holder);
        Ok(lock)
    }

    /// Why DuckDB didn't open the file.
    pub fn refusal(&self, error: &duckdb::Error) -> Error {
        let error = SqlError::parse(&error.to_string());
        match error.cause {
            Cause::System { errno } if io::Error::from_raw_os_error(errno).kind() == ErrorKind::WouldBlock => {
                let (path, program) = (self.path.display(), program_for_display(&error.message).unwrap_or_default());
                Error::Busy(format!("{path} is open in another program{program}: close it there, and try again"))
            }
            _ => Error::Failed(format!("the warehouse can't be opened: {error}")),
        }
    }
}

/// DuckDB names the program that has the file only in its sentence.
fn program_for_display(message: &str) -> Option<String> {
    let (_, rest) = message.split_once("Conflicting lock is held in ")?;
    Some(format!(", {}", rest.split_inclusive(')').next()?))
}
