//! A file that takes the warehouse's place in one step. A program that has the old one open goes on reading that.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{FlockOperation, XattrFlags};

use super::cancel::Cancel;
use super::external_writes::HEADERS;
use super::file::{Warehouse, WarehouseLock};
use crate::error::{Context, Error, Result};

/// In the state folder: where the new file is made, and its name once it is certain to be put in place.
const FOLDER: &str = "replacement";
const READY: &str = "replacement.ready";
/// A copy can be cancelled after each part of this size.
const PART_BYTES: u64 = 64 << 20;
const ACCESS_LIST: &str = "system.posix_acl_access";

/// Dropping it leaves the warehouse as it was.
pub struct Replacement {
    warehouse: Warehouse,
    new: Warehouse,
    /// Under a shared lock, which keeps other programs from writing to it. The lock goes when this process closes any
    /// handle to the file, so nothing else may open it meanwhile. `None` if there is no warehouse yet.
    old: Option<File>,
}

impl Replacement {
    /// There is no new file yet. This process must not have the warehouse open.
    pub fn begin(warehouse: &Warehouse, _held: &WarehouseLock) -> Result<Self> {
        let old = warehouse.hold_against_writers()?;
        let folder = warehouse.state_folder().join(FOLDER);
        fs::create_dir(&folder).at(folder.display())?;
        let new = Warehouse::new(folder.join(warehouse.path().file_name().unwrap_or_default()));
        Ok(Self { warehouse: warehouse.clone(), new, old })
    }

    /// Where the new file is to be made.
    pub fn new_file(&self) -> &Warehouse {
        &self.new
    }

    /// Makes the new file a copy of the old.
    pub fn copy_old(&self, cancel: Option<&Cancel>) -> Result<()> {
        let Some(old) = &self.old else { return Ok(()) };
        let copy = |mut from: &File, path: &Path| -> Result<()> {
            let mut to = File::create_new(path).at(path.display())?;
            keep_access(old, &to).at(path.display())?;
            from.rewind().at(path.display())?;
            while io::copy(&mut from.take(PART_BYTES), &mut to).at(path.display())? > 0 {
                cancel.map_or(Ok(()), Cancel::check)?;
            }
            Ok(())
        };
        copy(old, self.new.path())?;
        let log = if_there(File::open(self.warehouse.log())).at(self.warehouse.log().display())?;
        log.map_or(Ok(()), |log| copy(&log, &self.new.log()))
    }

    /// Whether the new file is a copy to which nothing has been written. It must be closed.
    pub(super) fn is_unchanged(&self) -> bool {
        let headers = |file: &File| {
            let mut bytes = vec![0; HEADERS as usize];
            file.read_exact_at(&mut bytes, 0).ok().map(|()| bytes)
        };
        let new = File::open(self.new.path()).ok().and_then(|new| headers(&new));
        !self.new.log().exists() && new.is_some() && new == self.old.as_ref().and_then(headers)
    }

    /// The new file must be closed. It gets the mode and owner of the old.
    pub fn put_in_place(&self) -> Result<()> {
        let place = self.warehouse.path();
        self.new.check_written_out(place)?;
        let swap = || {
            let new = File::open(self.new.path())?;
            self.old.iter().try_for_each(|old| keep_access(old, &new))?;
            new.sync_all()?;
            if !self.warehouse.log().exists() {
                return fs::rename(self.new.path(), place).and_then(|()| sync_folder_of(place));
            }
            // The old file needs its log, and the new one must not meet it. So this takes two steps, and whoever has
            // the lock next finishes them.
            let ready = self.warehouse.state_folder().join(READY);
            fs::rename(self.new.path(), &ready).and_then(|()| sync_folder_of(&ready))?;
            finish(&self.warehouse)
        };
        swap().at(format_args!("a new {} could not be put in its place", place.display()))
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // Whoever has the lock next tries again.
        let _ = fs::remove_dir_all(self.warehouse.state_folder().join(FOLDER));
    }
}

/// Deals with what a killed process has left. It is called under the lock.
pub(super) fn recover(warehouse: &Warehouse) -> io::Result<()> {
    if warehouse.state_folder().join(READY).exists() {
        finish(warehouse)?;
    }
    if_there(fs::remove_dir_all(warehouse.state_folder().join(FOLDER))).map(drop)
}

fn finish(warehouse: &Warehouse) -> io::Result<()> {
    if_there(fs::remove_file(warehouse.log()))?;
    fs::rename(warehouse.state_folder().join(READY), warehouse.path())?;
    sync_folder_of(warehouse.path())
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn sync_folder_of(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// Only root can give a file away, so for another user the group alone must stay.
fn keep_access(old: &File, new: &File) -> io::Result<()> {
    let found = old.metadata()?;
    fchown(new, Some(found.uid()), Some(found.gid())).or_else(|_| fchown(new, None, Some(found.gid())))?;
    new.set_permissions(found.permissions())?;
    let mut list = vec![0; 4096];
    if let Ok(length) = rustix::fs::fgetxattr(old, ACCESS_LIST, &mut list[..]) {
        rustix::fs::fsetxattr(new, ACCESS_LIST, &list[..length], XattrFlags::empty())?;
    }
    Ok(())
}

impl Warehouse {
    /// For a DuckDB file that is no warehouse, and whose contents are all made anew. The new one must be closed.
    pub fn replace_with(&self, new: &Self) -> Result<()> {
        let (old, place) = (self.hold_against_writers()?, self.path());
        new.check_written_out(place)?;
        let swap = || {
            let file = File::open(new.path())?;
            old.iter().try_for_each(|old| keep_access(old, &file))?;
            file.sync_all()?;
            if_there(fs::remove_file(self.log()))?;
            fs::rename(new.path(), place)
        };
        swap().at(place.display())
    }

    /// DuckDB says nothing if it can't empty its log into a file that it closes.
    fn check_written_out(&self, place: &Path) -> Result<()> {
        match self.log().exists() {
            true => {
                Err(Error::Failed(format!("a new {} could not be written out: is the disk full?", place.display())))
            }
            false => Ok(()),
        }
    }

    /// The file under the lock that DuckDB takes for reading. `None` if there is none.
    pub fn hold_against_writers(&self) -> Result<Option<File>> {
        let path = self.path().display();
        let Some(file) = if_there(File::open(self.path())).at(&path)? else { return Ok(None) };
        match rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockShared) {
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::ACCESS) => Err(Error::Busy(format!(
                "{path} is open for writing in another program: close it there, and try again"
            ))),
            outcome => outcome.map(|()| Some(file)).at(&path),
        }
    }
}
