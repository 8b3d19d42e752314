//! The lease of a lake's one writer, who renews it every few seconds. Another takes it once that has stopped. No clock
//! decides what commits: see [`LakeWriter::fence`](super::LakeWriter::fence).

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use chrono::Utc;
use duckdb::Connection;
use starwright_core::warehouse::ducklake::attach::Catalog;
use starwright_core::warehouse::ducklake::lease::{self, Holder};

use super::Lake;
use crate::error::{Context, Error, Result};
use crate::warehouse::file::{HolderNote, Waiting};
use crate::warehouse::{Cancel, FileLock, LockTimeout, text_rows};

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A lease is taken over once it has been seen to stay as it is for this long.
const EXPIRES_AFTER: Duration = Duration::from_secs(20);
/// Or at once, if it is older than two machines' clocks would differ.
const SURELY_EXPIRED_MILLISECONDS: i64 = 600_000;
const POLL: Duration = Duration::from_millis(100);
const PLACE: &str = "the lake's lease";

/// Where the lease's row is. In SQLite that is a file of its own, since a write to the catalogue's would fail the
/// transaction that is under way.
enum Store {
    Sqlite(rusqlite::Connection),
    Postgres(Connection),
}

impl Store {
    fn open(lake: &Lake, connection: &Connection, state_folder: &Path) -> Result<Self> {
        let store = if lake.is_on_server() {
            let attached = connection.execute_batch(&Catalog::Postgres.attach_for_lease());
            attached.at(format_args!("the catalogue of {}", lake.name()))?;
            Self::Postgres(connection.try_clone()?)
        } else {
            let file = rusqlite::Connection::open(state_folder.join("lease.sqlite")).at(PLACE)?;
            // It fails while another makes the file, and that one sets it.
            let _ = file.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
            Self::Sqlite(file)
        };
        // Of two that make the table at once, one fails.
        let create = || store.execute(lease::CREATE);
        store.read().map(drop).or_else(|_| create()).or_else(|_| create()).map(|()| store)
    }

    fn execute(&self, sql: &str) -> Result<()> {
        match self {
            Self::Sqlite(file) => file.execute_batch(sql).at(PLACE),
            Self::Postgres(connection) => connection.execute_batch(&lease::execute_in_postgres(sql)).at(PLACE),
        }
    }

    fn read(&self) -> Result<Holder> {
        let row: Vec<Option<String>> = match self {
            Self::Sqlite(file) => {
                file.query_row(lease::READ, [], |row| (0..3).map(|index| row.get(index)).collect()).at(PLACE)?
            }
            Self::Postgres(connection) => {
                text_rows(connection, &lease::query_in_postgres(lease::READ)).at(PLACE)?.concat()
            }
        };
        let [token, name, renewed] = <[_; 3]>::try_from(row).map_err(|_| "it has no row").at(PLACE)?;
        let renewed = renewed.and_then(|it| it.parse().ok()).unwrap_or_default();
        Ok(Holder { token: token.unwrap_or_default(), name: name.unwrap_or_default(), renewed })
    }
}

struct Held {
    store: Store,
    own: Holder,
}

impl Held {
    /// One that fails is made up for by the next, or else found out before the next commit.
    fn renew(&mut self) {
        self.own.renewed = Utc::now().timestamp_millis().max(self.own.renewed + 1);
        let _ = self.store.execute(&self.own.renew());
    }
}

/// A locked file in the state folder. By it, a loader on the same machine sees at once that the holder has died.
struct SignOfLife {
    path: PathBuf,
    _lock: FileLock,
}

impl SignOfLife {
    fn path(state_folder: &Path, token: &str) -> PathBuf {
        state_folder.join(format!("lease-{}", token.replace(|c: char| !c.is_ascii_alphanumeric(), "")))
    }

    fn give(state_folder: &Path, token: &str) -> Result<Self> {
        let path = Self::path(state_folder, token);
        let file = File::create(&path).and_then(|file| file.lock().map(|()| file)).at(path.display())?;
        Ok(Self { path, _lock: FileLock(file) })
    }

    fn has_ended(state_folder: &Path, token: &str) -> bool {
        File::open(Self::path(state_folder, token)).is_ok_and(|file| file.try_lock_shared().is_ok())
    }
}

pub struct WriterLease {
    held: Arc<Mutex<Held>>,
    /// Its last holder didn't give it up, and so may yet wake up in a transaction.
    pub was_taken_over: bool,
    renewing: Option<(Sender<()>, JoinHandle<()>)>,
    note: HolderNote,
    sign: SignOfLife,
}

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(|error| Error::Failed(format!("no random number: {error}")))?;
    Ok(hex::encode(bytes))
}

fn described(work: &str) -> String {
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    format!("{work} (process {} on {machine})", std::process::id())
}

impl WriterLease {
    pub fn take(
        lake: &Lake,
        connection: &Connection,
        (state_folder, token): (&Path, String),
        (lock_timeout, cancel): (LockTimeout, Option<&Cancel>),
    ) -> Result<Self> {
        let (store, sign) = (Store::open(lake, connection, state_folder)?, SignOfLife::give(state_folder, &token)?);
        let mut own = Holder { token, name: described("a change"), renewed: 0 };
        let (mut waiting, mut seen) = (Waiting::new(lock_timeout, cancel, lake.name()), None::<(Holder, Instant)>);
        let mut wait = || loop {
            let holder = store.read()?;
            if holder.token == own.token {
                return Ok(seen.take().map(|(last, _)| last.token).unwrap_or_default());
            }
            let since = seen.take().filter(|(last, _)| *last == holder).map_or_else(Instant::now, |(_, since)| since);
            own.renewed = Utc::now().timestamp_millis();
            let is_free = holder.token.is_empty()
                || since.elapsed() > EXPIRES_AFTER
                || own.renewed - holder.renewed > SURELY_EXPIRED_MILLISECONDS
                || SignOfLife::has_ended(state_folder, &holder.token);
            if is_free {
                store.execute(&holder.replace_with(&own))?;
            } else {
                waiting.goes_on(|| Some(holder.name.clone()))?;
                std::thread::sleep(POLL);
            }
            seen = Some((holder, since));
        };
        let last: Result<String> = wait();
        let last = last.inspect_err(|_| drop(fs::remove_file(&sign.path)))?;
        if !last.is_empty() {
            let _ = fs::remove_file(SignOfLife::path(state_folder, &last));
            // Another user's connections can't be ended, and needn't be unless they are in a commit.
            let _ = lake.is_on_server().then(|| store.execute(&lease::disconnect(&last)));
        }
        let (held, (stop, stopped)) = (Arc::new(Mutex::new(Held { store, own })), mpsc::channel());
        let shared = held.clone();
        let renew = move || {
            while stopped.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).renew();
            }
        };
        let renewing = Some((stop, std::thread::Builder::new().spawn(renew).at(PLACE)?));
        let note = HolderNote::in_folder(state_folder);
        note.write("a change");
        Ok(Self { held, was_taken_over: !last.is_empty(), renewing, note, sign })
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells those who wait what for.
    pub fn announce(&self, work: &str) {
        self.note.write(work);
        let mut held = self.held();
        held.own.name = described(work);
        held.renew();
    }

    /// What to say if another has taken it.
    pub fn loss(&self) -> Result<Option<Error>> {
        let (held, seconds) = (self.held(), EXPIRES_AFTER.as_secs());
        let why =
            format!("another loader has taken over the lake, since this one was silent for over {seconds} seconds");
        Ok((held.store.read()?.token != held.own.token).then_some(Error::Failed(why)))
    }

    /// For a catalogue in PostgreSQL, outside any transaction.
    pub fn execute_on_server(&self, sql: &str) -> Result<()> {
        self.held().store.execute(sql)
    }
}

/// One that was taken over and not yet fenced, or that can't be given up, is left as a dead loader's would be.
impl Drop for WriterLease {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.renewing.take() {
            drop(stop);
            let _ = thread.join();
        }
        let held = self.held();
        if !self.was_taken_over && held.store.execute(&lease::release(&held.own.token)).is_ok() {
            let _ = fs::remove_file(&self.sign.path);
        }
    }
}
