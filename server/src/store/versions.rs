//! Published versions: each is the project's files as they were, in one file that never changes.

use std::{fs, io};

use chrono::{DateTime, Utc};
use starwright_core::api::{FileChange, Version};
use starwright_core::project::Files;

use super::Store;
use crate::error::{Context, Error, Result};
use crate::files::lock_folder;

/// Has the versions, and what restoring one replaced.
pub const OWN_FOLDER: &str = ".starwright";
const FOLDER: &str = ".starwright/versions";

fn path_of(number: u32) -> String {
    format!("{FOLDER}/{number}.json")
}

impl Store {
    /// Newest first.
    pub fn version_numbers(&self) -> Result<Vec<u32>> {
        let entries = match fs::read_dir(self.root.join(FOLDER)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).at(FOLDER)?,
        };
        let number = |entry: &fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
        let mut numbers: Vec<u32> = entries.iter().filter_map(number).collect();
        numbers.sort_by(|a, b| b.cmp(a));
        Ok(numbers)
    }

    pub fn version(&self, number: u32) -> Result<Version> {
        let path = self.root.join(path_of(number));
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Error::NotFound(format!("there is no version {number}")))
            }
            bytes => serde_json::from_slice(&bytes.at(path.display())?).at(path.display()),
        }
    }

    /// Newest first, without their files.
    pub fn versions(&self, count: usize) -> Result<Vec<Version>> {
        let listed = |number| Ok(Version { files: Files::new(), ..self.version(number)? });
        self.version_numbers()?.into_iter().take(count).map(listed).collect()
    }

    pub fn last_version(&self) -> Result<Option<Version>> {
        self.version_numbers()?.first().map(|number| self.version(*number)).transpose()
    }

    pub fn published(&self) -> Result<Version> {
        self.last_version()?
            .ok_or_else(|| Error::NotFound("nothing is published yet: `starwright publish` does that".to_owned()))
    }

    /// Copies what these changes would replace, so that restoring a version loses no work. Gives the folder, if any.
    pub fn set_aside(&self, changes: &[FileChange]) -> Result<Option<String>> {
        let folder = format!("{OWN_FOLDER}/replaced/{}", Utc::now().format("%Y-%m-%dT%H-%M-%S%.3f"));
        let replaced: Vec<_> =
            changes.iter().filter_map(|change| Some((&change.path, change.base.as_ref()?))).collect();
        for (path, text) in &replaced {
            let path = self.root.join(&folder).join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).at(&folder)?;
        }
        Ok((!replaced.is_empty()).then_some(folder))
    }

    /// Adds those of a backup. One that has the number of another takes its place, and the folder is given that then has that.
    pub fn restore_versions(&self, versions: &[Version]) -> Result<Option<String>> {
        let _lock = lock_folder(&self.root)?;
        let differing: Vec<_> =
            versions.iter().filter(|it| self.version(it.number).ok().as_ref() != Some(it)).collect();
        let change = |version: &&Version| {
            let path = path_of(version.number);
            FileChange { base: fs::read_to_string(self.root.join(&path)).ok(), path, text: None }
        };
        let set_aside = self.set_aside(&Vec::from_iter(differing.iter().map(change)))?;
        differing.into_iter().try_for_each(|version| self.write_version(version)).map(|()| set_aside)
    }

    fn write_version(&self, version: &Version) -> Result<()> {
        let (file, path) = self.write_beside(&path_of(version.number), &serde_json::to_string(version).at(FOLDER)?)?;
        file.persist(&path).map(drop).at(FOLDER)
    }

    /// `None` if the last version is the same already.
    pub fn add_version(&self, files: Files, note: String, now: DateTime<Utc>) -> Result<Option<Version>> {
        // Held until the end, so that two who publish at once get different numbers.
        let _lock = lock_folder(&self.root)?;
        let last = self.last_version()?;
        if last.as_ref().is_some_and(|last| last.differences(&files).is_empty()) {
            return Ok(None);
        }
        let version = Version { number: last.map_or(0, |last| last.number) + 1, published: now, note, files };
        self.write_version(&version)?;
        Ok(Some(Version { files: Files::new(), ..version }))
    }
}
