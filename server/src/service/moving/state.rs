//! What a move takes along of the state folder.

use std::fs::{self, File};

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::export::DELIVERED;
use crate::files::temporary_beside;
use crate::s3::Copies;
use crate::service::backup::lasting_files;

/// The new state folder may have only what the old one has too, as after a move that was cut short.
pub fn refuse_another(old: &Engine, new: &Engine) -> Result<()> {
    let (history, latest) = (old.history()?, new.history()?.latest(1, None)?);
    let has_own_runs = latest.iter().any(|run| !history.run(run.id).is_ok_and(|it| it.started == run.started));
    if has_own_runs || !new.warehouse.erased_ids()?.is_subset(&old.warehouse.erased_ids()?) {
        let folder = new.warehouse.state_folder();
        let why = format!("{} has another warehouse's history: delete that, or choose another name", folder.display());
        return Err(Error::Exists(why));
    }
    Ok(())
}

pub fn copy(old: &Engine, new: &Engine) -> Result<()> {
    for file in lasting_files(&old.warehouse)? {
        let [from, to] = [old, new].map(|it| it.warehouse.state_folder().join(&file));
        let copy = || -> std::io::Result<File> {
            let whole = temporary_beside(&to)?;
            fs::copy(&from, whole.path()).and_then(|_| whole.as_file().sync_all())?;
            Ok(whole.persist(&to)?)
        };
        copy().at(to.display())?;
    }
    let history = new.history()?;
    history.delete().and_then(|()| history.restore(&old.history()?))
}

/// Without them, the next run only fetches and delivers more.
pub fn hand_over_caches(old: &Engine, new: &Engine) {
    for name in [Copies::FOLDER, DELIVERED] {
        let [from, to] = [old, new].map(|it| it.warehouse.state_folder().join(name));
        let _ = fs::rename(from, to);
    }
}
