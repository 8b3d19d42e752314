//! Putting a file in its place whole, and in turn.

use std::fs::{self, File};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Context, Result};

/// Keeps other threads and processes that lock this folder waiting, until it is dropped.
pub fn lock_folder(folder: &Path) -> Result<File> {
    File::open(folder).and_then(|file| file.lock().map(|()| file)).at(folder.display())
}

/// A hidden file in the same folder, from which a rename is atomic, with the permissions that `place` has or would get.
pub fn temporary_beside(place: &Path) -> std::io::Result<NamedTempFile> {
    let folder = place.parent().unwrap_or(place);
    fs::create_dir_all(folder)?;
    let file = tempfile::Builder::new()
        .make_in(folder, |path| fs::File::options().read(true).write(true).create_new(true).open(path))?;
    if let Ok(existing) = fs::metadata(place) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}
