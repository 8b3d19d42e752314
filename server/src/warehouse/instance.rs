//! One DuckDB, and the sessions that share it. A process can open the warehouse only once, so readers join whoever
//! has it open: they don't queue behind each other, and during a load they see what has committed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use duckdb::Connection;
use tempfile::TempDir;

use super::external_writes::ExternalWrites;
use super::file::WarehouseLock;
use super::lake::OpenLake;
use super::replacement::Replacement;
use crate::error::{Error, Result};

const POLL: Duration = Duration::from_millis(5);

/// Those that have a warehouse open, by its path.
static OPEN: Mutex<Vec<(PathBuf, Weak<Instance>)>> = Mutex::new(Vec::new());

/// All that is set before an instance is confined, and so can't be added for a session that joins it.
#[derive(Default)]
pub struct AccessScope {
    pub time_zone: String,
    pub files: BTreeSet<String>,
    /// Each ends in a separator.
    pub folders: BTreeSet<String>,
    /// Then it has a warehouse of its own, and no file attached.
    pub is_warehouse_in_memory: bool,
    /// Then DuckDB keeps what it has read of files, as the system does for those on disk.
    pub has_remote_files: bool,
}

impl AccessScope {
    pub fn of_folder(folder: &std::path::Path) -> Self {
        Self { folders: [folder.join("").to_string_lossy().into_owned()].into(), ..Self::default() }
    }

    fn covers(&self, needed: &Self) -> bool {
        let has = |file: &String| self.files.contains(file) || self.folders.iter().any(|it| file.starts_with(it));
        self.time_zone == needed.time_zone && needed.files.iter().all(has) && needed.folders.is_subset(&self.folders)
    }
}

/// The fields drop in this order, so the warehouse is closed before its lock is given up.
pub struct Instance {
    /// Only for making others.
    connection: Mutex<Connection>,
    pub scope: AccessScope,
    /// Each statement or transaction that is under way.
    work: Mutex<Vec<Weak<()>>>,
    /// Alive while a session may write.
    writer: Weak<()>,
    _spill: Option<TempDir>,
    /// Both are `None` if the warehouse stays closed.
    pub attachment: Option<Attachment>,
    pub lake: Option<OpenLake>,
}

impl Instance {
    pub fn has_warehouse(&self) -> bool {
        self.attachment.is_some() || self.lake.is_some()
    }
}

/// What goes with having the warehouse open. It is dropped once DuckDB has closed the file, in the order of its fields.
pub struct Attachment {
    /// What DuckDB has open in place of the warehouse, because another program is reading that.
    pub copy: Option<Replacement>,
    /// Only where it may write.
    pub external_writes: Option<ExternalWrites>,
    pub lock: Arc<WarehouseLock>,
}

impl Attachment {
    fn put_copy_in_place(&mut self) -> Result<()> {
        let Some(copy) = self.copy.take().filter(|copy| !copy.is_unchanged()) else { return Ok(()) };
        copy.put_in_place().inspect_err(|_| self.external_writes.iter().for_each(ExternalWrites::disown))
    }
}

/// What has committed is kept however the work ends. Only [`Lease::close`] reports a failure.
impl Drop for Attachment {
    fn drop(&mut self) {
        let _ = self.put_copy_in_place();
    }
}

/// A session's share of an instance.
#[derive(Clone)]
pub struct Lease {
    _writer: Option<Arc<()>>,
    pub instance: Arc<Instance>,
}

/// None of these is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lease {
    pub fn first(
        connection: Connection,
        scope: AccessScope,
        spill: Option<TempDir>,
        attachment: Option<Attachment>,
    ) -> Self {
        let writing = attachment.as_ref().is_some_and(|it| it.external_writes.is_some()).then(Arc::default);
        let (writer, work) = (writing.as_ref().map(Arc::downgrade).unwrap_or_default(), Mutex::default());
        let instance =
            Instance { connection: Mutex::new(connection), scope, work, writer, _spill: spill, attachment, lake: None };
        Self { _writer: writing, instance: Arc::new(instance) }
    }

    /// Nobody joins one on a lake, where readers don't wait.
    pub fn on_lake(connection: Connection, scope: AccessScope, spill: TempDir, lake: Option<OpenLake>) -> Self {
        let (connection, (work, writer), _spill) = (Mutex::new(connection), Default::default(), Some(spill));
        let instance = Instance { connection, scope, work, writer, _spill, attachment: None, lake };
        Self { _writer: None, instance: Arc::new(instance) }
    }

    /// Lets readers of this warehouse join.
    pub fn register(&self, warehouse: PathBuf) {
        let mut open = locked(&OPEN);
        open.retain(|(_, instance)| instance.strong_count() > 0);
        open.push((warehouse, Arc::downgrade(&self.instance)));
    }

    /// A reader joins a load at any time, and other readers only if that keeps nobody waiting.
    pub fn join(warehouse: &std::path::Path, needed: &AccessScope, is_next: bool) -> Option<Self> {
        let found = locked(&OPEN).iter().filter(|(path, _)| path == warehouse).find_map(|(_, it)| it.upgrade());
        let instance = found.filter(|it| (is_next || it.writer.strong_count() > 0) && it.scope.covers(needed))?;
        Some(Self { _writer: None, instance })
    }

    /// Closes the warehouse once the readers that have joined are done, and puts its copy in place. The lock is still held.
    pub(super) fn close(self) -> Result<Option<Arc<WarehouseLock>>> {
        let Self { _writer: writer, mut instance } = self;
        if instance.attachment.is_none() {
            return Ok(None);
        } else if writer.is_some_and(|writer| Arc::strong_count(&writer) > 1) {
            return Err(Error::Failed("the warehouse can't be closed while another session may write".to_owned()));
        }
        locked(&OPEN).retain(|(_, other)| other.as_ptr() != Arc::as_ptr(&instance));
        let Instance { connection, attachment, .. } = loop {
            match Arc::try_unwrap(instance) {
                Ok(alone) => break alone,
                Err(shared) => instance = shared,
            }
            std::thread::sleep(POLL);
        };
        drop(connection);
        attachment.map(|mut it| it.put_copy_in_place().map(|()| it.lock.clone())).transpose()
    }

    pub fn connect(&self) -> Result<Connection> {
        let connection = locked(&self.instance.connection).try_clone()?;
        if self.instance.has_warehouse() || self.instance.scope.is_warehouse_in_memory {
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
    pub fn wait_for_older_work(&self) {
        let earlier = locked(&self.instance.work).clone();
        while earlier.iter().any(|mark| mark.strong_count() > 0) {
            std::thread::sleep(POLL);
        }
    }
}
