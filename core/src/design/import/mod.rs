//! Brings in what was written for another tool. Each kind of import gives an [`Imported`], which [`add`] puts into the project.

mod convert;
pub mod dbt;
mod draw;
pub mod odi;
pub mod oracle;
mod query;
pub mod sql;

use std::collections::HashSet;
use std::sync::Arc;

use crate::api::Imported;
use crate::check;
use crate::compile::{Compiled, Options};
use crate::diagnostic::Diagnostic;
use crate::flow::{Flow, Values};
use crate::project::{Object, Project, check_name, fold};

/// What an import asks of DuckDB.
pub trait Binder {
    /// With its type queries answered.
    fn compile(&mut self, options: Options, flow: &Flow) -> Compiled;
    /// The name and type of each column that a reusable step's query gives for the real data.
    fn columns_on_data(&mut self, project: &Project, step: &str) -> Result<Vec<(String, String)>, String>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refused {
    pub message: String,
    /// The line and column of the query that it is about.
    pub at: Option<[usize; 2]>,
}

impl From<String> for Refused {
    fn from(message: String) -> Self {
        Self { message, at: None }
    }
}

impl Refused {
    fn within(text: &str, error: &Diagnostic) -> Self {
        let before = error.range.as_ref().and_then(|range| text.get(..range.start));
        let at =
            before.map(|it| [it.split('\n').count(), it.rsplit('\n').next().unwrap_or_default().chars().count() + 1]);
        let hint = error.hint.as_ref().map(|hint| format!(": {hint}")).unwrap_or_default();
        Self { message: format!("{}{hint}", error.message), at }
    }
}

/// The files that have something else now, and that adding these objects would change or delete.
pub fn overwritten(project: &Project, imported: &Imported) -> Vec<String> {
    let models = imported.models.iter().filter(|(name, new)| project.models.get(*name) != Some(new));
    let datastores =
        imported.datastores.iter().filter(|(name, new)| project.datastores.get(name).map(Arc::as_ref) != Some(new));
    let interfaces =
        imported.interfaces.iter().filter(|(name, new)| project.interfaces.get(*name).map(Arc::as_ref) != Some(new));
    let changed = (models.map(|(name, _)| Object::Model(name.clone())))
        .chain(datastores.map(|(name, _)| Object::Datastore(name.clone())))
        .chain(interfaces.map(|(name, _)| name).chain(&imported.dropped_steps).cloned().map(Object::Interface));
    changed
        .filter(|object| project.contains(object) || project.faults.contains_key(object))
        .map(|it| it.file())
        .collect()
}

/// It replaces what is [`overwritten`]. Unless it is unfinished, it is refused if it would give the project an error.
/// Drop the project then.
pub fn add(project: &mut Project, imported: Imported) -> Result<(), String> {
    let Imported { models, datastores, interfaces, plans, strategies, dropped_steps, is_unfinished, .. } = imported;
    let known = if is_unfinished { Vec::new() } else { check::structure(project) };
    let objects = (models.keys().map(|name| (name, Object::Model(name.clone()))))
        .chain(datastores.keys().map(|it| (&it.name, Object::Datastore(it.clone()))))
        .chain(interfaces.keys().map(|name| (name, Object::Interface(name.clone()))))
        .chain(plans.keys().map(|name| (name, Object::Plan(name.clone()))))
        .chain(strategies.keys().map(|name| (name, Object::Strategy(name.clone()))));
    let provided = project.provided.iter().cloned().map(Object::Datastore);
    let present = project.objects().chain(project.faults.keys().cloned()).chain(provided);
    let mut files: HashSet<String> = present.map(|it| fold(&it.file())).collect();
    for (name, object) in objects {
        check_name(name)?;
        project.check_editable(&object)?;
        if !project.contains(&object) && !files.insert(fold(&object.file())) {
            return Err(format!("the name `{name}` is taken"));
        }
    }
    project.settings.variables.extend(imported.variables);
    project.settings.functions.extend(imported.functions);
    project.settings.contexts.extend(imported.contexts);
    project.plans.extend(plans);
    project.strategies.extend(strategies.into_iter().map(|(name, strategy)| (name, Arc::new(strategy))));
    for name in &dropped_steps {
        project.interfaces.remove(name);
        project.layouts.remove(name);
    }
    project.models.extend(models);
    project.datastores.extend(datastores.into_iter().map(|(name, datastore)| (name, Arc::new(datastore))));
    for (name, interface) in interfaces {
        // Its boxes are others now.
        if project.interfaces.get(&name).is_some_and(|old| old.datasets != interface.datasets) {
            project.layouts.remove(&name);
        }
        project.interfaces.insert(name, Arc::new(interface));
    }
    project.provide();
    if is_unfinished {
        return Ok(());
    }
    let mut found = check::structure(project).into_iter();
    found.find(|it| it.is_error() && !known.contains(it)).map_or(Ok(()), |error| Err(error.message))
}

/// The first error of an interface, or of its target.
fn first_error(project: &Project, name: &str, binder: &mut dyn Binder) -> Option<Diagnostic> {
    let flow = Flow::analyse(project, name, &Values::default());
    let target = flow.target.iter().flat_map(|it| check::object(project, &Object::Datastore(it.reference.clone())));
    let error = target.chain(flow.diagnostics.iter().cloned()).find(Diagnostic::is_error);
    error.or_else(|| binder.compile(Options::default(), &flow).diagnostics.into_iter().find(Diagnostic::is_error))
}
