//! "Add to my project". Names are made free within the link's own project, which is then merged in.

use std::mem::discriminant;
use std::sync::Arc;

use super::SharedInterface;
use crate::design::refactor::{self, mentions};
use crate::project::{Datastore, DatastoreRef, Location, Object, Project, Table, find, fold, unique_name};

impl SharedInterface {
    /// Gives the name of the copy. Nothing that is in the project changes. A target that some interface loads
    /// already is not reused: the copy gets a datastore and a table of its own.
    pub fn add_to(&self, project: &mut Project) -> Result<String, String> {
        let mut part = self.project();
        free_variables(&mut part, project)?;
        for (name, model) in &self.project.models {
            let own = project.models.get(name).filter(|_| !project.faults.contains_key(&Object::Model(name.clone())));
            match own.filter(|own| discriminant(&own.location) == discriminant(&model.location)) {
                Some(own) => drop(part.models.insert(name.clone(), own.clone())),
                None => {
                    let free = free_name(&part, project, name, Object::Model, |_| false);
                    refactor::rename_model(&mut part, name, &free)?;
                }
            }
        }
        let target = part.interfaces.get(&self.interface).and_then(|interface| interface.target.clone());
        if let Some(missing) = target.as_ref().filter(|target| !part.datastores.contains_key(target)) {
            return Err(format!("the link doesn't say what its target `{missing}` is: ask the sender to mend that"));
        }
        for reference in part.datastores.keys().filter(|it| !part.provided.contains(it)).cloned().collect::<Vec<_>>() {
            free_datastore(&mut part, project, &reference, target.as_ref() == Some(&reference))?;
        }
        let mut added = String::new();
        for name in self.project.interfaces.keys() {
            let has_layout = |free: &str| project.is_taken(&Object::Layout(free.to_owned()), None);
            let free = free_name(&part, project, name, Object::Interface, has_layout);
            refactor::rename_interface(&mut part, name, &free)?;
            if *name == self.interface {
                added = free;
            }
        }
        for (name, variable) in part.settings.variables {
            if find(&project.settings.variables, &name).is_none() {
                project.settings.variables.insert(name, variable);
            }
        }
        project.models.extend(part.models);
        for (reference, datastore) in part.datastores.into_iter().filter(|(it, _)| !part.provided.contains(it)) {
            project.datastores.entry(reference).or_insert(datastore);
        }
        project.interfaces.extend(part.interfaces);
        project.layouts.extend(part.layouts);
        project.provide();
        Ok(added)
    }
}

fn free_name(
    part: &Project,
    project: &Project,
    name: &str,
    object: impl Fn(String) -> Object,
    is_barred: impl Fn(&str) -> bool,
) -> String {
    let own = object(name.to_owned());
    unique_name(name, |free| {
        let object = object(free.to_owned());
        project.is_taken(&object, None) || part.is_taken(&object, Some(&own)) || is_barred(free)
    })
}

/// A variable of the project serves only if it has the same type and default.
fn free_variables(part: &mut Project, project: &Project) -> Result<(), String> {
    if !part.settings.variables.is_empty() && project.faults.contains_key(&Object::Settings) {
        return Err("starwright.yaml has errors, so the link's variables can't be added: mend it first".to_owned());
    }
    for (name, variable) in part.settings.variables.clone() {
        let own = find(&project.settings.variables, &name).map(|(_, own)| (&own.data_type, &own.default));
        if own.is_some_and(|own| own != (&variable.data_type, &variable.default)) {
            let is_taken = |free: &str| [project, &*part].iter().any(|p| find(&p.settings.variables, free).is_some());
            let free = unique_name(&name, is_taken);
            refactor::rename_variable(part, &name, &free)?;
        }
    }
    Ok(())
}

fn free_datastore(part: &mut Project, project: &Project, old: &DatastoreRef, is_target: bool) -> Result<(), String> {
    let Some(shape) = part.datastores.get(old) else { return Ok(()) };
    let own = project.datastores.get(old).filter(|_| !project.faults.contains_key(&Object::Datastore(old.clone())));
    let key = |datastore: &Datastore| datastore.load_key().into_iter().map(fold).collect::<Vec<_>>();
    let serves = |own: &Datastore| {
        same_columns(own, shape) && (!is_target || (key(own) == key(shape) && !is_loaded(project, old)))
    };
    if own.is_some_and(|own| serves(own)) {
        return Ok(());
    }
    let others = [project, &*part].into_iter().flat_map(|p| p.datastores.keys().map(move |other| (p, other)));
    let others = others.filter(|(p, other)| std::ptr::eq(*p, project) || *other != old);
    let tables: Vec<Table> = others.filter_map(|(p, other)| Some(p.table(other)?.identity())).collect();
    let is_barred = |free: &str| {
        let has_table = part.models.get(&old.model).is_some_and(|model| match &model.location {
            Location::Schema(schema) => tables.contains(&Table { schema: fold(schema), name: fold(free) }),
            Location::Files(_) | Location::Calendar(_) | Location::Database(_) => false,
        });
        has_table || (is_target && is_loaded(project, &DatastoreRef::new(&old.model, free)))
    };
    let free =
        free_name(part, project, &old.name, |name| Object::Datastore(DatastoreRef::new(&old.model, name)), is_barred);
    refactor::rename_datastore(part, old, &free)?;
    // Only the table of the datastore's own name is known to be free.
    if (is_target || free != old.name)
        && let Some(datastore) = part.datastores.get_mut(&DatastoreRef::new(&old.model, free))
    {
        Arc::make_mut(datastore).resource = None;
    }
    Ok(())
}

fn same_columns(a: &Datastore, b: &Datastore) -> bool {
    let is_in_b = |name: &str, data_type| find(&b.columns, name).is_some_and(|(_, other)| other.data_type == data_type);
    a.columns.len() == b.columns.len() && a.columns.iter().all(|(name, column)| is_in_b(name, column.data_type.clone()))
}

/// Under any datastore's name, or perhaps by an interface whose file can't be read.
fn is_loaded(project: &Project, reference: &DatastoreRef) -> bool {
    let table = |reference: &DatastoreRef| project.table(reference).map(|table| table.identity());
    let wanted = table(reference);
    let mut targets = project.interfaces.values().filter_map(|interface| interface.target.as_ref());
    let unread = project.faults.keys().filter(|object| matches!(object, Object::Interface(_)));
    targets.any(|target| target == reference || (wanted.is_some() && table(target) == wanted))
        || unread
            .filter_map(|object| project.files.get(&object.file()))
            .any(|text| mentions(text, &reference.to_string()))
}
