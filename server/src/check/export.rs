//! Where an export may be written.

use std::path::{Path, PathBuf};

use starwright_core::api::ExportFormat;
use starwright_core::format;
use starwright_core::project::{Export, Location, Model, Project, S3Url, WarehouseSetting};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::folder::{Folder, would_read_object};
use crate::files::{is_same_place, real_path};
use crate::store::{OWN_FOLDER, Store};
use crate::warehouse::Warehouse;

/// For a plan. Links are followed, so that none leads out of the project and its models' folders.
pub fn export_path(engine: &Engine, export: &Export, file: &str) -> Result<PathBuf, String> {
    let path = engine.root.join(file);
    let has_ending = |known: &ExportFormat| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(known.word()));
    if export.model.is_some() && !is_duckdb_file(&path) {
        return Err("the name of a model's file ends in .duckdb".to_owned());
    } else if export.model.is_none() && !ExportFormat::ALL.iter().any(has_ending) {
        return Err("an export's name ends in .csv, .parquet or .xlsx".to_owned());
    }
    if file.contains("://") {
        let used = use_of_object(&engine.without_context, &S3Url::parse(file)?);
        return used.map_or(Ok(file.into()), |used| Err(refusal(file, &used)));
    }
    let real = real_path(&path);
    if !engine.model_folders().chain([engine.root.clone()]).any(|folder| real.starts_with(folder)) {
        return Err(format!("{file} is outside the project and its models' folders"));
    }
    use_of(&engine.root, &engine.without_context, &path).map_or(Ok(real), |used| Err(refusal(file, &used)))
}

pub fn is_duckdb_file(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("duckdb"))
}

/// Just before an export is written to the absolute `path`. The saved project and the published one share their
/// files, so both count, whichever of them exports.
pub fn refuse_overwriting(engine: &Engine, name: &str, path: &Path) -> Result<()> {
    refuse_replacing(engine, path, |used| refusal(name, used))
}

/// The same for any file that a command writes. `refusal` is told what the place is used for.
pub fn refuse_replacing(engine: &Engine, path: &Path, refusal: impl Fn(&str) -> String) -> Result<()> {
    refuse_used(engine, |project| use_of(&engine.root, project, path), refusal)
}

/// The same for an export to S3.
pub fn refuse_overwriting_object(engine: &Engine, object: &S3Url) -> Result<()> {
    refuse_replacing_object(engine, object, |used| refusal(&object.to_string(), used))
}

pub fn refuse_replacing_object(engine: &Engine, object: &S3Url, refusal: impl Fn(&str) -> String) -> Result<()> {
    refuse_used(engine, |project| use_of_object(project, object), refusal)
}

fn refuse_used(
    engine: &Engine,
    used_by: impl Fn(&Project) -> Option<String>,
    refusal: impl Fn(&str) -> String,
) -> Result<()> {
    let store = Store::find(&engine.root)?;
    let saved = store.project()?;
    let published = || {
        let version = store.published().ok()?;
        used_by(&format::read(version.files)).map(|used| format!("in published version {}, {used}", version.number))
    };
    let used = used_by(&engine.without_context).or_else(|| used_by(&saved)).or_else(published);
    used.map_or(Ok(()), |used| Err(Error::Failed(refusal(&used))))
}

fn refusal(name: &str, used: &str) -> String {
    format!("an export can't be written to {name}: {used}")
}

/// What the project needs that place for, in any of its contexts.
fn use_of(root: &Path, project: &Project, path: &Path) -> Option<String> {
    let is = |file: &str| is_same_place(&root.join(file), path);
    let is_in = |folder: &Path| real_path(path).ancestors().any(|above| is_same_place(above, folder));
    if let Some(file) = project.files.keys().find(|file| is(file)) {
        return Some(format!("it is the project's file {file}"));
    }
    if is_in(&root.join(OWN_FOLDER)) {
        return Some(format!("{OWN_FOLDER} is Starwright's own folder"));
    }
    for warehouse in warehouses(project) {
        if warehouse.lake().is_some_and(|lake| is_in(&root.join(&lake.files))) {
            return Some(format!("that folder has the files of {warehouse}"));
        }
        if is(&warehouse.path()) {
            return Some(format!("it is the warehouse {warehouse}"));
        }
        if is_in(&Warehouse::of(root, &warehouse).state_folder()) {
            return Some(format!("that folder has the history of the warehouse {warehouse}"));
        }
    }
    models(project).find_map(|((name, model), context)| {
        let mut datastores = project.datastores.iter().filter(|(reference, _)| reference.model == *name);
        let reader = match &model.location {
            Location::Files(folder) if !S3Url::is_one(folder) => {
                let folder = Folder::new(root, folder);
                datastores.find(|(reference, it)| folder.would_read(it.resource(reference), path))?.0.to_string()
            }
            Location::Database(database) if database.system.is_file() && is(&database.address) => {
                datastores.next().map_or(format!("the model {name}"), |(reference, _)| reference.to_string())
            }
            _ => return None,
        };
        Some(format!("{reader} reads that file{context}"))
    })
}

fn use_of_object(project: &Project, object: &S3Url) -> Option<String> {
    let has_it = |prefix: S3Url| prefix == *object || prefix.path_to(object).is_some();
    if let Some(lake) =
        warehouses(project).find(|it| it.lake().is_some_and(|it| S3Url::parse(&it.files).is_ok_and(has_it)))
    {
        return Some(format!("that prefix has the files of {lake}"));
    }
    models(project).find_map(|((name, model), context)| {
        let (path, mut datastores) = (model.s3_url()?.path_to(object)?, project.datastores_of(name));
        let (reader, _) = datastores.find(|(reference, it)| would_read_object(it.resource(reference), path))?;
        Some(format!("{reader} reads that file{context}"))
    })
}

fn warehouses(Project { settings, .. }: &Project) -> impl Iterator<Item = WarehouseSetting> {
    settings.contexts.keys().map(|context| settings.warehouse_of(context)).chain([settings.warehouse()])
}

/// Also as each context has them, with the words that say so.
fn models(project: &Project) -> impl Iterator<Item = ((&String, &Model), String)> {
    let own = project.models.iter().map(|model| (model, String::new()));
    let overrides =
        project.settings.contexts.iter().flat_map(|(name, context)| {
            context.models.iter().map(move |model| (model, format!(" in the context {name}")))
        });
    own.chain(overrides)
}
