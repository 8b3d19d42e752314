//! Edits that reach across the project.

use std::sync::Arc;

use super::Refusal;
use crate::design::refactor::{
    drop_tested_column, rename_datastore, rename_interface, rename_model, rename_plan, rename_strategy, rename_test,
};
use crate::design::share::SharedInterface;
use crate::project::{Datastore, DatastoreRef, Object, Project, find, same_name};
use crate::words::listed;

/// The deletes go ahead whatever they break: show [`breakage`](crate::design::refactor::breakage) and the
/// [`side_effects`](Self::side_effects) first.
#[derive(Clone, Debug, PartialEq)]
pub enum Refactoring {
    Rename(Object, String),
    /// A model takes its datastores with it, and an interface its tests.
    Delete(Object),
    DeleteColumn(DatastoreRef, String),
    /// To this position.
    MoveColumn(DatastoreRef, String, usize),
    /// Copies in a link's interface, and what it needs.
    Add(Arc<SharedInterface>),
}

impl Refactoring {
    pub(crate) fn apply(self, project: &mut Project) -> Result<(), Refusal> {
        match self {
            Self::Rename(Object::Model(old), new) => rename_model(project, &old, &new),
            Self::Rename(Object::Datastore(old), new) => rename_datastore(project, &old, &new),
            Self::Rename(Object::Interface(old), new) => rename_interface(project, &old, &new),
            Self::Rename(Object::Plan(old), new) => rename_plan(project, &old, &new),
            Self::Rename(Object::Strategy(old), new) => rename_strategy(project, &old, &new),
            Self::Rename(Object::Test(old), new) => rename_test(project, &old, &new),
            Self::Rename(other, _) => Err(format!("{} can't be renamed", other.file())),
            Self::Delete(object) => delete(project, &object),
            Self::DeleteColumn(reference, name) => delete_column(project, &reference, &name),
            Self::MoveColumn(reference, name, to) => {
                let (datastore, from) = column(project, &reference, &name)?;
                if datastore.csv.header == Some(false) {
                    return Err(format!(
                        "`{reference}` has no header, so moving a column would give it another's values"
                    ));
                }
                datastore.columns.move_index(from, to.min(datastore.columns.len() - 1));
                Ok(())
            }
            Self::Add(shared) => shared.add_to(project).map(drop),
        }
    }

    /// What else a delete takes away or changes without causing an error, as sentences.
    pub fn side_effects(&self, project: &Project) -> Vec<String> {
        let mut effects = Vec::new();
        match self {
            Self::Delete(Object::Model(name)) => {
                let names: Vec<_> = project.datastores_of(name).map(|(it, _)| &it.name).collect();
                effects.extend((!names.is_empty()).then(|| format!("Its datastores go too: {}.", listed(names))));
            }
            Self::Delete(Object::Interface(name)) => {
                let target = project.interfaces.get(name).and_then(|it| it.target.as_ref());
                effects.extend(target.map(|target| format!("Nothing will load `{target}` any more.")));
                let tests: Vec<_> = project.tests_of(name).collect();
                effects.extend((!tests.is_empty()).then(|| format!("Its tests go too: {}.", listed(tests))));
            }
            Self::DeleteColumn(reference, name) => {
                for (loader, interface) in &project.interfaces {
                    let maps = interface.datasets.iter().any(|dataset| find(&dataset.mappings, name).is_some());
                    let loses = maps && interface.target.as_ref() == Some(reference);
                    effects.extend(loses.then(|| format!("`{loader}` loses its mapping of it.")));
                    let has_query = interface.datasets.iter().any(|dataset| dataset.sql.is_some());
                    let is_read =
                        has_query && super::uses::reads_column(project, interface, &reference.to_string(), name);
                    effects.extend(is_read.then(|| format!("The query of `{loader}` reads it.")));
                }
                let Some(datastore) = project.datastores.get(reference) else { return effects };
                let lost = datastore.constraints.iter().filter(|(_, it)| names(it.rule.columns(), name));
                effects.extend(lost.map(|(constraint, _)| format!("The constraint `{constraint}` goes too.")));
                let key = datastore.load_key();
                effects.extend(key.contains(&name.as_str()).then(|| "The load key changes.".to_owned()));
                if datastore.csv.header == Some(false) {
                    effects
                        .push("The files have no header, so each later column would read the one before.".to_owned());
                }
            }
            _ => {}
        }
        effects
    }
}

fn names(columns: &[String], name: &str) -> bool {
    columns.iter().any(|column| same_name(column, name))
}

fn column<'a>(
    project: &'a mut Project,
    reference: &DatastoreRef,
    name: &str,
) -> Result<(&'a mut Datastore, usize), Refusal> {
    project.check_editable(&Object::Datastore(reference.clone()))?;
    let found = project.datastores.get_mut(reference).and_then(|it| Some((it.columns.get_index_of(name)?, it)));
    let (index, datastore) = found.ok_or_else(|| format!("`{reference}` has no column `{name}`"))?;
    Ok((Arc::make_mut(datastore), index))
}

fn delete(project: &mut Project, object: &Object) -> Result<(), Refusal> {
    match object {
        Object::Model(name) => {
            let mut faulty = project.faults.keys();
            if let Some(own) = faulty.find(|it| matches!(it, Object::Datastore(it) if it.model == *name)) {
                return project.check_editable(own);
            }
            project.models.remove(name);
            project.settings.contexts.values_mut().for_each(|context| drop(context.models.shift_remove(name)));
            project.datastores.retain(|reference, _| reference.model != *name);
        }
        Object::Datastore(reference) if project.provided.contains(reference) => return project.check_editable(object),
        Object::Datastore(reference) => drop(project.datastores.remove(reference)),
        Object::Interface(name) => {
            project.interfaces.remove(name);
            project.layouts.remove(name);
            project.tests.retain(|_, test| test.interface != *name);
        }
        Object::Plan(name) => drop(project.plans.remove(name)),
        Object::Strategy(name) => drop(project.strategies.remove(name)),
        Object::Test(name) => drop(project.tests.remove(name)),
        Object::Settings | Object::Layout(_) => return Err(format!("{} can't be deleted here", object.file())),
    }
    Ok(())
}

fn delete_column(project: &mut Project, reference: &DatastoreRef, name: &str) -> Result<(), Refusal> {
    let (datastore, _) = column(project, reference, name)?;
    datastore.remove_column(name);
    datastore.constraints.retain(|_, constraint| !names(constraint.rule.columns(), name));
    drop_tested_column(project, reference, name);
    let loaders = project.interfaces.iter().filter(|(_, it)| it.target.as_ref() == Some(reference));
    for loader in loaders.map(|(loader, _)| loader.clone()).collect::<Vec<_>>() {
        project.check_editable(&Object::Interface(loader.clone()))?;
        let datasets = project.interfaces.get_mut(&loader).into_iter().flat_map(|it| &mut Arc::make_mut(it).datasets);
        datasets.for_each(|dataset| dataset.mappings.retain(|mapped, _| !same_name(mapped, name)));
    }
    Ok(())
}
