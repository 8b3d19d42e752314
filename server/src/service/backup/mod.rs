//! A backup is a zip file with the warehouse, its history, the lasting files of its state folder, and the published versions.

mod restore;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
pub(super) use restore::refuse_running;
pub use restore::{Restored, describe_restore, restore};
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::temporary_beside;
use crate::history::History;
use crate::s3::Copies;
use crate::store::Store;
use crate::warehouse::Warehouse;
use crate::{check, export};

const FORMAT: u32 = 1;
const MANIFEST: &str = "starwright-backup.json";
/// Its log and its state folder are beside it, under their usual names.
const WAREHOUSE: &str = "warehouse.duckdb";
const VERSIONS: &str = "versions";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub project: String,
    pub context: Option<String>,
    pub made: DateTime<Utc>,
    /// The numbers of the published versions, newest first.
    pub versions: Vec<u32>,
}

/// Whatever else is in a state folder lasts. The rest serves work that is under way, or is made again when it is missed.
fn is_passing(name: &str) -> bool {
    let starts = ["run-", "plan-", "replacement", "lease", ".tmp", History::FILE];
    ["lock", "next", "holder", "moved", "seal", "spill", export::DELIVERED, Copies::FOLDER].contains(&name)
        || starts.iter().any(|it| name.starts_with(it))
}

/// With their paths within the state folder.
pub(super) fn lasting_files(warehouse: &Warehouse) -> Result<Vec<PathBuf>> {
    let (root, mut found, mut folders) = (warehouse.state_folder(), Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder)).at(root.display())? {
            let path = folder.join(entry.at(root.display())?.file_name());
            match root.join(&path).is_dir() {
                _ if is_passing(&path.to_string_lossy()) => {}
                true => folders.push(path),
                false => found.push(path),
            }
        }
    }
    Ok(found)
}

/// The file appears whole or not at all, and only its owner can read it.
pub fn backup(store: &Store, engine: &Engine, path: &Path) -> Result<Manifest> {
    let (name, place) = (path.display(), std::path::absolute(path).at(path.display())?);
    check::refuse_replacing(engine, &place, |used| format!("a backup can't be written to {name}: {used}"))?;
    let file = temporary_beside(&place).at(&name)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o600)).at(&name)?;
    let manifest = write_backup(store, engine, file.as_file())?;
    file.as_file().sync_all().at(&name)?;
    file.persist(&place).at(&name).map(|_| manifest)
}

/// It waits for a run to end, and the next waits for it. Programs that read the warehouse are not in its way.
/// A lake is copied into a DuckDB file as of one snapshot, and nothing waits.
pub fn write_backup(store: &Store, engine: &Engine, file: &File) -> Result<Manifest> {
    let (warehouse, history, inside) = (&engine.warehouse, engine.history()?, Path::new(WAREHOUSE));
    let absent = || {
        let name = if warehouse.lake().is_some() { "lake".to_owned() } else { warehouse.name() };
        Error::NotFound(format!("there is no {name} yet, so there is nothing to back up"))
    };
    if !warehouse.may_exist() {
        return Err(absent());
    }
    let _lock = engine.lock_warehouse("a backup")?;
    let scratch = tempfile::tempdir_in(warehouse.state_folder()).at("a temporary folder")?;
    let copy = warehouse.lake().map(|_| Warehouse::new(scratch.path().join(WAREHOUSE)));
    copy.iter().try_for_each(|copy| engine.copy_lake_to(copy.path()))?;
    let source = copy.as_ref().unwrap_or(warehouse);
    let held = source.hold_against_writers()?.ok_or_else(absent)?;
    let (project, context) = (engine.project.settings.name.clone(), engine.context.clone());
    let manifest = Manifest { format: FORMAT, project, context, made: Utc::now(), versions: store.version_numbers()? };

    let mut archive = Archive(ZipWriter::new(BufWriter::new(file)));
    archive.add(MANIFEST.as_ref(), 0o644, &serde_json::to_vec(&manifest).at(MANIFEST)?[..])?;
    archive.add(inside, held.metadata().at(WAREHOUSE)?.permissions().mode(), &held)?;
    if source.log().exists() {
        archive.add_file(&inside.with_added_extension("wal"), &source.log())?;
    }
    let state = inside.with_extension("starwright");
    history.copy_to(&scratch.path().join(History::FILE))?;
    archive.add_file(&state.join(History::FILE), &scratch.path().join(History::FILE))?;
    for path in lasting_files(warehouse)? {
        archive.add_file(&state.join(&path), &warehouse.state_folder().join(&path))?;
    }
    for number in &manifest.versions {
        let version = serde_json::to_vec(&store.version(*number)?).at(VERSIONS)?;
        archive.add(&version_path(*number), 0o644, &version[..])?;
    }
    archive.0.finish().at("the backup")?.flush().at("the backup").map(|()| manifest)
}

fn version_path(number: u32) -> PathBuf {
    Path::new(VERSIONS).join(format!("{number}.json"))
}

struct Archive<'a>(ZipWriter<BufWriter<&'a File>>);

impl Archive<'_> {
    /// DuckDB's file is compressed already.
    fn add(&mut self, name: &Path, mode: u32, mut bytes: impl Read) -> Result<()> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file_from_path(name, options.unix_permissions(mode)).at("the backup")?;
        io::copy(&mut bytes, &mut self.0).map(drop).at("the backup")
    }

    fn add_file(&mut self, name: &Path, path: &Path) -> Result<()> {
        let file = File::open(path).at(path.display())?;
        self.add(name, file.metadata().at(path.display())?.permissions().mode(), file)
    }
}
