//! A model's tables as one DuckDB file.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use starwright_core::export::{self, ExportedTable};
use starwright_core::flow::Flow;
use starwright_core::project::Object;
use starwright_core::words::{listed, plural};

use crate::check;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::match_columns;
use crate::warehouse::{Session, Warehouse};

/// A model's tables that have been loaded.
pub(super) struct Model {
    pub tables: Vec<ExportedTable>,
    absent: Vec<String>,
}

impl Model {
    /// Opens a session that reaches `folder` too, unless the model has errors.
    pub fn open(engine: &Engine, name: &str, folder: &Path) -> Result<(Session, Self)> {
        let project = &engine.project;
        engine.location(name)?;
        let declared = export::tables(project, name).map_err(Error::Usage)?;
        let is_own = |object: &Object| matches!(object, Object::Datastore(it) if it.model == name);
        let uses = project.objects().chain(project.faults.keys().cloned()).filter(is_own).collect();
        check::refuse_errors(engine, &[Flow { uses, ..Flow::default() }], false)?;
        let (session, mut model) = (engine.open_with_folder(folder)?, Self { tables: Vec::new(), absent: Vec::new() });
        for (reference, table) in declared {
            let (found, datastore) = (session.columns(&table)?, project.datastores[reference].clone());
            if found.is_empty() {
                model.absent.push(reference.to_string());
                continue;
            }
            let names: Vec<String> = found.iter().map(|it| it.name.clone()).collect();
            let positions = match_columns(&datastore, &names).at(format_args!("{reference} must be loaded first"))?;
            let stored = positions.into_iter().map(|at| found[at].clone()).collect();
            model.tables.push(ExportedTable { table, datastore, stored });
        }
        if model.tables.is_empty() {
            return Err(Error::Failed(format!("no table of `{name}` is loaded yet")));
        }
        Ok((session, model))
    }

    /// The end of a sentence about what was written.
    pub fn left_out(&self) -> String {
        if self.absent.is_empty() { String::new() } else { format!(" (not loaded yet: {})", listed(&self.absent)) }
    }
}

/// The file appears whole or not at all, and a program that has the old one open goes on reading that. Says what it holds.
pub fn model_to_path(engine: &Engine, model: &str, path: &Path, name: &str) -> Result<String> {
    if !check::is_duckdb_file(path) {
        return Err(Error::Usage(format!("{name}: the name of a model's file must end in .duckdb")));
    }
    let place = Warehouse::new(path.to_owned());
    if place.state_folder().join("lock").exists() {
        return Err(Error::Failed(format!("an export can't be written to {name}: it is another project's warehouse")));
    }
    let folder = place.path().parent().unwrap_or(place.path());
    let scratch = fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder)).at(name)?;
    let new = Warehouse::new(scratch.path().join("export.duckdb"));
    let outcome = write(engine, model, &new)?;
    place.replace_with(&new).map(|()| outcome)
}

fn write(engine: &Engine, model: &str, file: &Warehouse) -> Result<String> {
    /// Sessions that share a DuckDB share what it has attached.
    static MADE: AtomicU64 = AtomicU64::new(0);
    let alias = format!("#sw export {}", MADE.fetch_add(1, Ordering::Relaxed));
    let (session, model) = Model::open(engine, model, file.path().parent().unwrap_or(file.path()))?;
    session.execute(&export::attach_file(&file.path().to_string_lossy(), &alias))?;
    let copy = |table: &ExportedTable| {
        let [before, copy, after] = table.copy_to_file(&alias);
        let rows = session.execute(&before).and_then(|_| session.execute(&copy)).at(&table.table)?;
        Ok(session.connection.execute_batch(&after).map(|()| rows)?)
    };
    let rows = session.atomically(|| model.tables.iter().map(copy).sum::<Result<u64>>());
    let detached = session.connection.execute_batch(&export::detach_file(&alias));
    let rows = rows?;
    detached?;
    Ok(format!("{} in {}{}", plural(rows, "row"), plural(model.tables.len(), "table"), model.left_out()))
}
