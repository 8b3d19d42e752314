//! Every error at once: those that `core` finds alone, and those that take DuckDB or the disk.

mod export;
mod plan;
mod select;

pub use export::{
    export_path, is_duckdb_file, refuse_overwriting, refuse_overwriting_object, refuse_replacing,
    refuse_replacing_object,
};
pub use plan::{outlook, plan_of};
pub use select::{analysed, analysed_alone, checked, checked_alone, flow_of, interfaces_selected_by, is_open_ended};

use std::collections::BTreeSet;

use starwright_core::compile::OnError;
use starwright_core::design::import::odi::are_unfinished;
use starwright_core::diagnostic::{Diagnostic, Place, Severity};
use starwright_core::fix::Control;
use starwright_core::flow::Flow;
use starwright_core::project::Object;
use starwright_core::{check, format};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::encoding;
use crate::secret::Secret;
use crate::source;
use crate::warehouse::Access;
use crate::warehouse::lake::Lake;

/// Changes nothing, and leaves the warehouse closed.
pub fn all(engine: &Engine) -> Result<Vec<Diagnostic>> {
    let (project, mut found) = (&engine.project, structure(engine));
    found.extend(project.plans.keys().flat_map(|name| plan::plan_faults(engine, name)));
    let values = engine.current_values().unwrap_or_default();
    let mut flows: Vec<Flow> = project.interfaces.keys().map(|name| Flow::analyse(project, name, &values)).collect();
    // A file may yet arrive before the run, so that it is missing now is only a warning.
    let mut seen = BTreeSet::new();
    for read in
        flows.iter().flat_map(|flow| &flow.reads).filter(|read| !source::is_in_s3(read) && seen.insert(&read.reference))
    {
        if let Err(Error::Invalid(missing)) = source::files_of(engine, read) {
            found.extend(missing.into_iter().map(|missing| Diagnostic { severity: Severity::Warning, ..missing }));
        }
    }
    for (name, database) in project.models.keys().filter_map(|name| Some((name, project.database(name)?))) {
        let place = Place::new(Object::Model(name.clone()).file()).at(database.system.word());
        let absent =
            engine.session_context(Access::None).ok().and_then(|context| source::secret(&context, database).err());
        found.extend(absent.map(|absent| place.warning(absent.to_string())));
    }
    for name in project.models.keys() {
        let place = Place::new(Object::Model(name.clone()).file()).at("files");
        found.extend(source::bucket(engine, name).err().map(|absent| place.warning(absent.to_string())));
    }
    if let Some(Err(absent)) = engine.warehouse.lake().and_then(Lake::server).map(Secret::from_environment) {
        let settings = Place::new(Object::Settings.file());
        let place = engine.context.as_ref().map_or(settings.clone(), |name| settings.at("contexts").at(name));
        found.push(place.at("warehouse").warning(absent));
    }
    let filtered = project.datastores.iter().filter(|(_, datastore)| !datastore.filters.is_empty());
    flows.extend(filtered.map(|(reference, _)| Flow::of_datastore(project, reference, &values)));
    found.extend(bind(engine, &flows)?);
    Ok(format::locate(project, found))
}

fn structure(engine: &Engine) -> Vec<Diagnostic> {
    let mut found = check::structure(&engine.project);
    for (reference, datastore) in &engine.project.datastores {
        let place = Place::new(Object::Datastore(reference.clone()).file()).at("csv").at("encoding");
        found.extend(encoding(&datastore.csv).err().map(|unknown| place.error(unknown)));
    }
    found
}

fn bind(engine: &Engine, flows: &[Flow]) -> Result<Vec<Diagnostic>> {
    let mut found: Vec<Diagnostic> = flows.iter().flat_map(|flow| flow.diagnostics.clone()).collect();
    match engine.open_for_types() {
        Ok(mut session) => {
            found.extend(flows.iter().flat_map(|flow| session.compile(OnError::Null, flow, &[]).diagnostics))
        }
        Err(Error::Invalid(settings)) => found.extend(settings),
        Err(other) => return Err(other),
    }
    Ok(found)
}

/// Like [`refuse_errors`], but what an import left unfinished stops only the flows that use it. Gives each flow's errors.
pub fn unfinished(engine: &Engine, flows: &[Flow], is_open_ended: bool) -> Result<Vec<Vec<Diagnostic>>> {
    let errors = match refuse_errors(engine, flows, is_open_ended) {
        Err(Error::Invalid(errors)) if are_unfinished(&engine.project, &errors) => errors,
        outcome => return outcome.map(|()| vec![Vec::new(); flows.len()]),
    };
    let of_flow = |flow: &Flow| {
        let used: BTreeSet<String> = flow.uses.iter().map(Object::file).collect();
        errors.iter().filter(|it| used.contains(&it.place.file)).cloned().collect()
    };
    let each: Vec<Vec<Diagnostic>> = flows.iter().map(of_flow).collect();
    if each.iter().any(Vec::is_empty) { Ok(each) } else { Err(Error::Invalid(errors)) }
}

/// Fails if anything that these flows use has an error. With `is_open_ended`, the selection depends on all
/// interfaces, so one that can't be read is an error too.
pub fn refuse_errors(engine: &Engine, flows: &[Flow], is_open_ended: bool) -> Result<()> {
    let project = &engine.project;
    let used: BTreeSet<String> = flows.iter().flat_map(|flow| &flow.uses).map(Object::file).collect();
    let is_unread = |file: &str| match Object::of_file(file) {
        Ok(object) => matches!(object, Object::Interface(_)) && project.faults.contains_key(&object),
        Err(_) => file.starts_with("interfaces/"),
    };
    let mut found = structure(engine);
    found.retain(|diagnostic| {
        used.contains(&diagnostic.place.file) || (is_open_ended && is_unread(&diagnostic.place.file))
    });
    found.extend(bind(engine, flows)?);
    for variable in flows.iter().flat_map(|flow| &flow.variables).filter(|variable| variable.value.is_none()) {
        let (name, place) = (&variable.name, Place::new(Object::Settings.file()).at("variables").at(&variable.name));
        found.push(
            place
                .error(format!("${name} has no value"))
                .hint(format!("give it a default, or run with --set {name}=VALUE"))
                .naming(&[Control::VariableValue]),
        );
    }
    found.retain(|it| it.is_error() && !(it.was_accepted && engine.version.is_some()));
    if found.is_empty() { Ok(()) } else { Err(Error::Invalid(format::locate(project, found))) }
}
