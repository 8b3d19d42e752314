//! One DuckDB, and the sessions that share it. A process can open the warehouse only once, so readers join whoever
//! has it open: they don't queue behind each other, and during a load they see what has committed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use duckdb::Connection;
use tempfile::TempDir;

use super::seal::Seal;
use super::warehouse::Lock;
use crate::error::Result;

const POLL: Duration = Duration::from_millis(5);

/// Those that have a warehouse open, by its path.
static OPEN: Mutex<Vec<(PathBuf, Weak<Instance>)>> = Mutex::new(Vec::new());

/// All that is set before an instance is confined, and so can't be added for a session that joins it.
#[derive(Default)]
pub struct Reach {
    pub time_zone: String,
    pub files: BTreeSet<String>,
    /// Each ends in a separator.
    pub folders: BTreeSet<String>,
}

impl Reach {
    fn covers(&self, needed: &Self) -> bool {
        let has = |file: &String| self.files.contains(file) || self.folders.iter().any(|it| file.starts_with(it));
        self.time_zone == needed.time_zone && needed.files.iter().all(has) && needed.folders.is_subset(&self.folders)
    }
}

/// The fields drop in this order, so the warehouse is closed before its lock is given up.
pub struct Instance {
    /// Only for making others.
    connection: Mutex<Connection>,
    pub reach: Reach,
    /// Each statement or transaction that is under way.
    work: Mutex<Vec<Weak<()>>>,
    /// Alive while a session may write.
    writer: Weak<()>,
    _spill: Option<TempDir>,
    /// Only where it may write.
    pub seal: Option<Seal>,
    pub lock: Option<Lock>,
}

/// A session's share of an instance.
#[derive(Clone)]
pub struct Seat {
    _writer: Option<Arc<()>>,
    pub instance: Arc<Instance>,
}

/// None of these is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Seat {
    pub fn first(
        connection: Connection,
        reach: Reach,
        spill: Option<TempDir>,
        lock: Option<Lock>,
        seal: Option<Seal>,
    ) -> Self {
        let seated = seal.is_some().then(Arc::default);
        let (writer, work) = (seated.as_ref().map(Arc::downgrade).unwrap_or_default(), Mutex::default());
        let instance = Instance { connection: Mutex::new(connection), reach, work, writer, _spill: spill, seal, lock };
        Self { _writer: seated, instance: Arc::new(instance) }
    }

    /// Lets readers of this warehouse join.
    pub fn invite(&self, warehouse: PathBuf) {
        let mut open = locked(&OPEN);
        open.retain(|(_, instance)| instance.strong_count() > 0);
        open.push((warehouse, Arc::downgrade(&self.instance)));
    }

    /// A reader joins a load at any time, and other readers only if that keeps nobody waiting.
    pub fn join(warehouse: &std::path::Path, needed: &Reach, is_next: bool) -> Option<Self> {
        let found = locked(&OPEN).iter().filter(|(path, _)| path == warehouse).find_map(|(_, it)| it.upgrade());
        let instance = found.filter(|it| (is_next || it.writer.strong_count() > 0) && it.reach.covers(needed))?;
        Some(Self { _writer: None, instance })
    }

    pub fn connect(&self) -> Result<Connection> {
        let connection = locked(&self.instance.connection).try_clone()?;
        if self.instance.lock.is_some() {
            connection.execute_batch(&starwright_core::warehouse::duckdb::session::use_warehouse())?;
        }
        Ok(connection)
    }

    /// To be held for as long as a statement or a transaction lasts.
    pub fn working(&self) -> Arc<()> {
        let (mark, mut work) = (Arc::default(), locked(&self.instance.work));
        work.retain(|mark| mark.strong_count() > 0);
        work.push(Arc::downgrade(&mark));
        mark
    }

    /// Waits for the end of all that is under way, and holds up nothing that starts later. DuckDB keeps old rows for
    /// an older transaction, and can't build an index until they are gone. The caller must be in no transaction.
    pub fn outlast_others(&self) {
        let earlier = locked(&self.instance.work).clone();
        while earlier.iter().any(|mark| mark.strong_count() > 0) {
            std::thread::sleep(POLL);
        }
    }
}
