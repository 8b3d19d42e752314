//! Brings a backup back. It is unpacked and opened beside the warehouse, and nothing changes until all of that has worked.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use starwright_core::api::{Status, Version};
use zip::ZipArchive;

use super::{FORMAT, MANIFEST, Manifest, WAREHOUSE, lasting_files, version_path};
use crate::engine::Engine;
use crate::erase;
use crate::error::{Context, Error, Result};
use crate::history::History;
use crate::store::Store;
use crate::warehouse::{Access, Replacement, Warehouse};

/// A run that has freed the warehouse, as between two tries, is among the latest.
const LATEST_RUNS: u32 = 100;

type Archive = ZipArchive<BufReader<File>>;

pub struct Restored {
    pub manifest: Manifest,
    /// The last published version, if the backup is from before it.
    pub later_version: Option<u32>,
    /// The folder with the versions that had the numbers of others in the backup.
    pub set_aside: Option<String>,
}

/// Changes the restored warehouse while nothing but `restored` has it, before it takes the place of `present`'s. Each has
/// its own state folder and history. The lock of `present` is held, so its warehouse can't be opened. `erased` has the
/// erasures that it has been through.
fn before_swap(present: &Engine, erased: &BTreeSet<String>, restored: &Engine) -> Result<()> {
    // This takes in its log, upgrades its format, and refuses a file that is damaged or too new.
    restored.open(Access::Write, [])?.close_keeping_lock()?;
    present.warehouse.pass_erasures_to(&restored.warehouse)?;
    let recorded = restored.warehouse.erased_ids()?;
    if !erased.is_subset(&recorded) {
        return Err(present.lost_erasures());
    }
    if !recorded.is_empty() {
        erase::open_for_loading(restored, &[])?.close_keeping_lock()?;
    }
    Ok(())
}

fn refuse_lake(engine: &Engine) -> Result<()> {
    let why = "a backup is restored as a DuckDB file, and this warehouse is a lake: restore it in a context whose \
        warehouse is a file, and move that to a new lake";
    engine.warehouse.lake().map_or(Ok(()), |_| Err(Error::Failed(why.to_owned())))
}

/// A history that is damaged passes, since that is what a restore is for.
pub(in crate::service) fn refuse_running(history: &History) -> Result<()> {
    let going = history.latest(LATEST_RUNS, None).into_iter().flatten().find(|run| run.status == Status::Running);
    going.map_or(Ok(()), |run| {
        Err(Error::Busy(format!("run {} is still going: cancel it, or wait for its end", run.id)))
    })
}

/// Says what a backup is of, and changes nothing.
pub fn describe_restore(engine: &Engine, path: &Path) -> Result<Manifest> {
    refuse_lake(engine)?;
    open(path).map(|(_, manifest)| manifest)
}

/// After a failure or a kill, it can be done again.
pub fn restore(store: &Store, engine: &Engine, path: &Path) -> Result<Restored> {
    refuse_lake(engine)?;
    let ((mut archive, manifest), history) = (open(path)?, engine.history()?);
    let lock = engine.lock_warehouse("a restore")?;
    refuse_running(&history)?;
    let erased = engine.erasures_of_closed_file()?;
    let replacement = Replacement::begin(&engine.warehouse, &lock)?;
    let restored = Engine { warehouse: replacement.new_file().clone(), ..engine.clone() };
    let version = |number: &u32| -> Result<Version> {
        let name = version_path(*number).to_string_lossy().into_owned();
        serde_json::from_reader(BufReader::new(archive.by_name(&name).at(&name)?)).at(&name)
    };
    let versions = manifest.versions.iter().map(version).collect::<Result<Vec<_>>>().at(path.display())?;
    unpack(&mut archive, &restored.warehouse).at(path.display())?;
    before_swap(engine, &erased, &restored).at(path.display())?;
    let restored_history = restored.history()?;
    restored_history.latest(1, None).at(path.display())?;

    // The state folder's own are later than the backup's, so those stay.
    for file in lasting_files(&restored.warehouse)? {
        let [from, to] = [&restored, engine].map(|it| it.warehouse.state_folder().join(&file));
        if !to.exists() {
            to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, &to)).at(to.display())?;
        }
    }
    let set_aside = store.restore_versions(&versions)?;
    replacement.put_in_place()?;
    history.restore(&restored_history).at("the warehouse is restored, but not its history")?;
    let later_version = store.version_numbers()?.first().copied().filter(|last| manifest.versions.first() < Some(last));
    Ok(Restored { manifest, later_version, set_aside })
}

fn open(path: &Path) -> Result<(Archive, Manifest)> {
    let name = path.display();
    let no_backup = || Error::Failed(format!("{name} is not a whole backup of Starwright's"));
    let mut archive = ZipArchive::new(BufReader::new(File::open(path).at(&name)?)).map_err(|_| no_backup())?;
    let manifest: Manifest =
        archive.by_name(MANIFEST).ok().and_then(|entry| serde_json::from_reader(entry).ok()).ok_or_else(no_backup)?;
    if manifest.format > FORMAT {
        return Err(Error::Failed(format!("{name} was made by a newer Starwright: install that")));
    }
    archive.index_for_name(WAREHOUSE).ok_or_else(no_backup)?;
    Ok((archive, manifest))
}

/// Reading an entry to its end checks its checksum.
fn unpack(archive: &mut Archive, into: &Warehouse) -> Result<()> {
    let inside = Path::new(WAREHOUSE);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).at("an entry")?;
        let Some(name) = entry.enclosed_name().filter(|_| entry.is_file()) else { continue };
        let place = match name.strip_prefix(inside.with_extension("starwright")) {
            Ok(within) => into.state_folder().join(within),
            _ if name == inside => into.path().to_owned(),
            _ if name == inside.with_added_extension("wal") => into.log(),
            _ => continue,
        };
        let mode = entry.unix_mode().map_or(0o600, |mode| mode & 0o666);
        let mut write = || {
            place.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::options().write(true).create_new(true).mode(mode).open(&place)?;
            io::copy(&mut entry, &mut file).and_then(|_| file.sync_all())
        };
        write().at(name.display())?;
    }
    Ok(())
}
