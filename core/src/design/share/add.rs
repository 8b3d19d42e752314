//! "Add to my project". Names are made free within the link's own project, which is then merged in.

use std::mem::discriminant;
use std::sync::Arc;

use super::SharedInterface;
use crate::design::refactor::{self, mentions};
use crate::project::{
    Column, Datastore, DatastoreRef, Function, Location, Object, Project, Rule, Table, find, fold, unique_name,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Added {
    /// The name of the copy.
    pub interface: String,
    /// Where the project differs from the sender's, as sentences.
    pub notes: Vec<String>,
}

impl SharedInterface {
    /// Nothing that is in the project changes. A target that some interface loads
    /// already is not reused: the copy gets a datastore and a table of its own.
    pub fn add_to(&self, project: &mut Project) -> Result<Added, String> {
        let (mut part, mut notes) = (self.project(), Vec::new());
        let (theirs, ours) = (part.settings.time_zone(), project.settings.time_zone());
        if theirs != ours {
            notes.push(format!("The sender's times are in {theirs}, and here they will be in {ours}."));
        }
        free_variables(&mut part, project)?;
        free_functions(&mut part, project)?;
        let own = project.settings.functions.keys().filter(|name| find(&part.settings.functions, name).is_none());
        for name in own.filter(|name| !refactor::callers(&part, name).is_empty()) {
            notes.push(format!("The link calls DuckDB's `{name}`, and here that is your own function."));
        }
        for (name, model) in &self.project.models {
            let own = project.models.get(name).filter(|_| !project.faults.contains_key(&Object::Model(name.clone())));
            match own.filter(|own| discriminant(&own.location) == discriminant(&model.location)) {
                Some(own) => {
                    if matches!(own.location, Location::Calendar(_)) && own.location != model.location {
                        notes.push(format!("It will use your calendar `{name}`, which differs from the sender's."));
                    }
                    part.models.insert(name.clone(), own.clone());
                }
                None => {
                    let free = free_name(&part, project, name, Object::Model, |_| false);
                    refactor::rename_model(&mut part, name, &free)?;
                }
            }
        }
        let target = part.interfaces.get(&self.interface).and_then(|interface| interface.target.clone());
        if let Some(missing) = target.as_ref().filter(|target| !part.datastores.contains_key(target)) {
            return Err(format!("the link doesn't say what its target `{missing}` is: ask the sender to fix that"));
        }
        for reference in part.datastores.keys().filter(|it| !part.provided.contains(it)).cloned().collect::<Vec<_>>() {
            notes.extend(free_datastore(&mut part, project, &reference, target.as_ref() == Some(&reference))?);
        }
        for (name, strategy) in self.project.strategies.iter() {
            let is_sound = !project.faults.contains_key(&Object::Strategy(name.clone()));
            let own = project.strategies.get(name).filter(|_| is_sound);
            if own.is_some_and(|own| (&own.changes, &own.options) == (&strategy.changes, &strategy.options)) {
                part.strategies.remove(name);
            } else {
                let free = free_name(&part, project, name, Object::Strategy, |_| false);
                refactor::rename_strategy(&mut part, name, &free)?;
            }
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
        for (name, function) in part.settings.functions {
            if find(&project.settings.functions, &name).is_none() {
                project.settings.functions.insert(name, function);
            }
        }
        project.models.extend(part.models);
        for (reference, datastore) in part.datastores.into_iter().filter(|(it, _)| !part.provided.contains(it)) {
            project.datastores.entry(reference).or_insert(datastore);
        }
        project.interfaces.extend(part.interfaces);
        project.layouts.extend(part.layouts);
        project.strategies.extend(part.strategies);
        project.provide();
        Ok(Added { interface: added, notes })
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
        return Err("starwright.yaml has errors, so the link's variables can't be added: fix it first".to_owned());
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

/// A function of the project serves only if it has the same parameters and expression. Renaming one changes those that
/// call it, so they are compared again.
fn free_functions(part: &mut Project, project: &Project) -> Result<(), String> {
    if !part.settings.functions.is_empty() && project.faults.contains_key(&Object::Settings) {
        return Err("starwright.yaml has errors, so the link's functions can't be added: fix it first".to_owned());
    }
    let is_called = |name: &str| !refactor::callers(project, name).is_empty();
    let clashes = |(name, function): &(&String, &Function)| match find(&project.settings.functions, name) {
        Some((_, own)) => (&own.of, &own.is) != (&function.of, &function.is),
        None => is_called(name),
    };
    while let Some(name) = part.settings.functions.iter().find(clashes).map(|(name, _)| name.clone()) {
        let is_taken = |free: &str| [project, &*part].iter().any(|p| find(&p.settings.functions, free).is_some());
        let free = unique_name(&name, |free| is_taken(free) || is_called(free));
        refactor::rename_function(part, &name, &free)?;
    }
    Ok(())
}

/// Gives a note if the datastore had to be copied only for its rules.
fn free_datastore(
    part: &mut Project,
    project: &Project,
    old: &DatastoreRef,
    is_target: bool,
) -> Result<Option<String>, String> {
    let Some(shape) = part.datastores.get(old) else { return Ok(None) };
    let own = project.datastores.get(old).filter(|_| !project.faults.contains_key(&Object::Datastore(old.clone())));
    let key = |datastore: &Datastore| datastore.load_key().into_iter().map(fold).collect::<Vec<_>>();
    let own = own.filter(|own| same_columns(own, shape));
    let serves = |own: &Datastore| {
        same_rules(own, shape, is_target) && (!is_target || (key(own) == key(shape) && !is_loaded(project, old)))
    };
    if own.is_some_and(|own| serves(own)) {
        return Ok(None);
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
    let new = DatastoreRef::new(&old.model, &free);
    let Some(copy) = part.datastores.get_mut(&new).map(Arc::make_mut) else { return Ok(None) };
    if let Some(own) = own.filter(|_| !is_target) {
        let link = std::mem::replace(copy, Datastore::clone(own));
        (copy.filters, copy.constraints) = (link.filters, link.constraints);
        copy.resource = Some(own.resource(old).to_owned());
        for (name, column) in &mut copy.columns {
            column.required = find(&link.columns, name).is_some_and(|(_, it)| it.required);
        }
        return Ok(Some(format!(
            "The link's `{old}` has other filters or constraints than yours. So it was added as `{new}`, which reads the same data."
        )));
    }
    // Only the table of the datastore's own name is known to be free.
    if is_target || free != old.name {
        copy.resource = None;
    }
    Ok(None)
}

fn same_columns(a: &Datastore, b: &Datastore) -> bool {
    let meaning = |it: &Column| (it.data_type.clone(), it.role, it.level);
    let is_in_b = |name: &str, own| find(&b.columns, name).is_some_and(|(_, other)| meaning(other) == meaning(own));
    a.columns.len() == b.columns.len() && a.columns.iter().all(|(name, column)| is_in_b(name, column))
}

/// Whether a flow gets the same rows from both, or as its target, has to give both the same.
fn same_rules(a: &Datastore, b: &Datastore, is_target: bool) -> bool {
    let rules = |datastore: &Datastore| -> Vec<Rule> {
        let checked =
            datastore.active_constraints().filter(|(_, it)| it.on_load && (is_target || it.rule.is_of_one_row()));
        checked.map(|(_, it)| it.rule.clone()).collect()
    };
    let ([own, other], needs) = ([a, b].map(rules), |it: &Column| (it.required, is_target.then_some(it.on_change)));
    (is_target || a.filters == b.filters)
        && own.iter().all(|rule| other.contains(rule))
        && other.iter().all(|rule| own.contains(rule))
        && a.columns.iter().all(|(name, own)| find(&b.columns, name).is_some_and(|(_, it)| needs(it) == needs(own)))
}

/// The one name, or a pattern for all of them.
pub fn pattern_of(files: &[String]) -> Option<String> {
    let (first, others) = files.split_first()?;
    if others.is_empty() {
        return Some(first.clone());
    }
    // A part that they share only by chance, as the first digits of a date, would leave out later files.
    let start = first.split(|c: char| c.is_ascii_digit()).next()?;
    let mut starts = (0..=start.len()).rev().filter_map(|end| start.get(..end));
    let start = starts.find(|start| others.iter().all(|name| name.starts_with(start)))?;
    let ending = first.rfind('.').map(|dot| &first[dot..]).filter(|it| others.iter().all(|name| name.ends_with(it)));
    Some(format!("{start}*{}", ending.unwrap_or_default()))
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
