//! Saving: all files or none, and never over someone else's change.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use starwright_core::api::{Draft, FileChange};
use starwright_core::format::MAX_FILE_BYTES;
use starwright_core::project::{Object, same_name};
use tempfile::NamedTempFile;

use super::Store;
use crate::error::{Context, Error, Result};
use crate::files::{lock_folder, temporary_beside};

impl Store {
    pub fn save(&self, changes: &[FileChange]) -> Result<()> {
        for FileChange { path, text, .. } in changes {
            let object = Object::of_file(path).map_err(|why| Error::Usage(format!("{path}: {why}")))?;
            if object == Object::Settings && text.is_none() {
                return Err(Error::Usage(format!("{path} can't be deleted")));
            }
            if text.as_ref().is_some_and(|text| text.len() > MAX_FILE_BYTES) {
                return Err(Error::TooLarge(format!(
                    "{path}: a project file can't be over {} MB",
                    MAX_FILE_BYTES >> 20
                )));
            }
        }
        // Held until the end, so that no other thread or process saves between the comparison and the write.
        let _lock = lock_folder(&self.root)?;

        self.refuse_newer()?;
        let (mut conflicts, mut due) = (Draft::new(), Vec::new());
        for change in changes {
            let stored = self.text(&change.path).map_err(|fault| Error::Invalid(vec![*fault]))?;
            let is_its_deletion = |other: &FileChange| other.text.is_none() && same_name(&other.path, &change.path);
            if change.base.is_none() && stored.is_some() && changes.iter().any(is_its_deletion) {
                let why = "this disk ignores letter case, so save it under another name first";
                return Err(Error::Usage(format!("{}: {why}", change.path)));
            } else if stored == change.text {
                continue;
            } else if stored == change.base {
                due.push(change);
            } else {
                conflicts.insert(change.path.clone(), stored);
            }
        }
        if !conflicts.is_empty() {
            return Err(Error::Conflict(conflicts));
        }
        // Every file is written out before any takes its place, so a full disk changes nothing.
        let written = due.iter().filter_map(|change| Some(self.write_beside(&change.path, change.text.as_ref()?)));
        for (file, place) in written.collect::<Result<Vec<_>>>()? {
            file.persist(&place).at(place.display())?;
        }
        for FileChange { path, .. } in due.into_iter().filter(|change| change.text.is_none()) {
            fs::remove_file(self.root.join(path)).at(path)?;
        }
        Ok(())
    }

    pub(super) fn write_beside(&self, path: &str, text: &str) -> Result<(NamedTempFile, PathBuf)> {
        let place = self.root.join(path);
        // A symbolic link stays one, and the file behind it is replaced.
        let place = place.canonicalize().unwrap_or(place);
        let mut file = temporary_beside(&place).at(path)?;
        file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).at(path)?;
        Ok((file, place))
    }
}
