//! Points the project at the new warehouse.

use chrono::Utc;
use starwright_core::design::edit::{ContextEdit, Edit, SettingsEdit, edited};
use starwright_core::format;
use starwright_core::project::{Files, Project, WarehouseSetting, find};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::store::Store;

/// With the new warehouse in the context that `old` is in.
pub fn redirected(project: &Project, old: &Engine, to: &WarehouseSetting) -> Result<Project> {
    let set = |project: &Project, context: Option<&String>, to: WarehouseSetting| {
        let edit = match context {
            Some(name) => SettingsEdit::Context(name.clone(), ContextEdit::Warehouse(Some(to))),
            None => SettingsEdit::Warehouse(Some(to)),
        };
        edited(project, Edit::Settings(edit)).map_err(|refusal| Error::Usage(refusal.to_string()))
    };
    let settings = &project.settings;
    let own = old.context.as_ref().map(|name| find(&settings.contexts, name).map_or(name, |(spelt, _)| spelt));
    let mut new = set(project, own, to.clone())?;
    // A context that names no warehouse has one that is named after the project's.
    for name in settings.contexts.keys().filter(|name| Some(*name) != own) {
        if new.settings.warehouse_of(name) != settings.warehouse_of(name) {
            new = set(&new, Some(name), settings.warehouse_of(name))?;
        }
    }
    Ok(new)
}

/// Changes the saved project. If the published one loads the old warehouse, it is first published again with the new,
/// and that version's number is given.
pub fn switch(store: &Store, old: &Engine, to: &WarehouseSetting) -> Result<Option<u32>> {
    let changes = |project: &Project| format::changes(&redirected(project, old, to)?, project).map_err(Error::Failed);
    let (own, mut published) = (changes(&store.project()?)?, None);
    if let Some(last) = store.last_version()?
        && let Ok(engine) = Engine::of_version(store, &last, old.lock_timeout)
        && engine.warehouse.path() == old.warehouse.path()
    {
        let mut files: Files = last.files;
        files.extend(changes(&engine.without_context)?.into_iter().filter_map(|it| Some((it.path, it.text?.into()))));
        published = store.add_version(files, format!("Version {}, moved to {to}", last.number), Utc::now())?;
    }
    store.save(&own).map(|_| published.map(|version| version.number))
}
