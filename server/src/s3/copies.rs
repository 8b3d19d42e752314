//! The folder that has local copies of objects. Any of it can be deleted at any time, and is then fetched again.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::error::{Context, Result};

const SCRATCH: &str = "scratch-";
const UNUSED_FOR: Duration = Duration::from_secs(35 * 86_400);

#[derive(Clone)]
pub struct Copies {
    folder: PathBuf,
}

impl Copies {
    /// Its name in a warehouse's state folder.
    pub const FOLDER: &str = "s3";

    pub fn in_state_folder(state_folder: &Path) -> Self {
        Self { folder: state_folder.join(Self::FOLDER) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Also those that are being read.
    pub fn delete_all(&self) -> Result<()> {
        match fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.at(self.folder.display()),
        }
    }

    /// Deletes what a killed process has left, and the copies that nothing has read for long.
    pub fn sweep(&self) {
        let Ok(_alone) = locked(&self.folder) else { return };
        for folder in entries(&self.folder) {
            if !folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SCRATCH)) {
                let is_old = |file: &PathBuf| age(file).is_some_and(|age| age > UNUSED_FOR);
                entries(&folder).filter(is_old).for_each(|file| drop(fs::remove_file(file)));
            } else if File::open(&folder).is_ok_and(|it| it.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(&folder);
            }
        }
    }

    pub fn scratch(&self) -> Result<Scratch> {
        let name = format!("{SCRATCH}{:x}", getrandom::u64().map_err(|it| it.to_string()).at("a temporary name")?);
        Ok(Scratch { path: self.folder.join(name), held: Mutex::default() })
    }
}

/// A folder that lasts as long as this does. It is made when it is first needed.
pub struct Scratch {
    path: PathBuf,
    /// Its lock tells a sweep that it is in use.
    held: Mutex<Option<File>>,
}

impl Scratch {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub fn made(&self) -> Result<&Path> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        if held.is_none() {
            let parent = self.path.parent().unwrap_or(&self.path);
            let make = || {
                parent.parent().map(fs::create_dir_all).transpose()?;
                let _no_sweep = make_private(parent).and_then(|()| locked(parent))?;
                make_private(&self.path).and_then(|()| locked(&self.path))
            };
            *held = Some(make().at(parent.display())?);
        }
        Ok(&self.path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Other users of the machine may have no right to the objects.
pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn locked(folder: &Path) -> io::Result<File> {
    File::open(folder).and_then(|file| file.lock().map(|()| file))
}

fn age(file: &Path) -> Option<Duration> {
    file.metadata().ok()?.modified().ok()?.elapsed().ok()
}
