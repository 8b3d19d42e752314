//! Makes a new project: an empty one, or one with given files.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use starwright_core::api::FileChange;
use starwright_core::format;
use starwright_core::project::{Files, Location, Model, Object};
use starwright_zones::Zone;

use super::Store;

use crate::error::{Context, Error, Result};

pub const DATA_FOLDER: &str = "data";

/// Warehouses, with their logs and state folders, the published versions, and files of secrets.
const IGNORED: [&str; 7] =
    ["*.duckdb", "*.duckdb.wal", "*.duckdb.tmp/", "lake*.sqlite*", "*.starwright/", "*.env", ".env.*"];

pub fn init(folder: &Path) -> Result<Store> {
    init_with(folder, |root| Ok(empty(root)))
}

/// `files` is given the project's root, once that is known to hold no project.
pub fn init_with(folder: &Path, files: impl FnOnce(&Path) -> Result<Vec<FileChange>>) -> Result<Store> {
    if folder.join(Object::Settings.file()).exists() {
        return Err(Error::Exists(format!("{} is a project already", folder.display())));
    }
    let data = folder.join(DATA_FOLDER);
    fs::create_dir_all(&data).at(data.display())?;
    let store = Store::at(folder.canonicalize().at(folder.display())?);
    store.save(&files(&store.root)?).map_err(|error| match error {
        Error::Conflict(files) => {
            Error::Exists(format!("{} exists already", files.into_keys().collect::<Vec<_>>().join(", ")))
        }
        other => other,
    })?;
    let ignore = store.root.join(".gitignore");
    add_ignored(&ignore).at(ignore.display())?;
    Ok(store)
}

/// The folder may be a repository already, whose own lines stay.
fn add_ignored(path: &Path) -> std::io::Result<()> {
    let (mut file, mut bytes) = (fs::File::options().read(true).append(true).create(true).open(path)?, Vec::new());
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let missing = IGNORED.into_iter().filter(|pattern| text.lines().all(|line| line != *pattern));
    let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    file.write_all(missing.fold(start.to_owned(), |lines, pattern| lines + pattern + "\n").as_bytes())
}

fn empty(root: &Path) -> Vec<FileChange> {
    let mut project = format::read(Files::new());
    project.settings.name = root.file_name().map_or(project.settings.name, |name| name.to_string_lossy().into_owned());
    let zone =
        std::env::var("TZ").into_iter().chain(iana_time_zone::get_timezone()).find(|zone| Zone::named(zone).is_some());
    project.settings.time_zone = Some(zone.unwrap_or_else(|| project.settings.time_zone().to_owned()));
    project.models.insert("files".to_owned(), Model::new(Location::Files(DATA_FOLDER.to_owned())));
    project.models.insert("dw".to_owned(), Model::new(Location::Schema("dw".to_owned())));
    project
        .objects()
        .map(|object| FileChange { path: object.file(), base: None, text: format::text_of(&project, &object) })
        .collect()
}
