//! Renames what has a file of its own.

use std::sync::Arc;

use super::rewrite::{check_faults, rewritten};
use super::words::qualifiers;
use crate::design::lineage::sites::ExpressionSite;
use crate::project::{Constraint, DatastoreRef, Object, Project, Rule, check_name, same_name};

/// The datastore stays in its model, and goes on reading the same file or table. A hierarchy's closure follows it.
pub fn rename_datastore(project: &mut Project, old: &DatastoreRef, new: &str) -> Result<(), String> {
    let (object, renamed) = (Object::Datastore(old.clone()), DatastoreRef::new(&old.model, new));
    check_faults(project, |faulty| *faulty == object, &[&old.to_string()])?;
    if !is_due(project, &object, &Object::Datastore(renamed.clone()), new)? {
        return Ok(());
    }
    project.check_editable(&object)?;
    let closure = project.provided.contains(&old.closure()).then(|| old.closure());
    if let Some(closure) = &closure {
        check_faults(project, |_| false, &[&closure.to_string()])?;
        let [own, wanted] = [closure.clone(), renamed.closure()].map(Object::Datastore);
        if project.is_taken(&wanted, Some(&own)) {
            return Err(format!("its closure's name is taken: there is already {}", wanted.file()));
        }
    }
    let edit = |site: &ExpressionSite, expression: &_| qualifiers(site, expression, &old.name, new);
    *project = rewritten(project, [object], |_| true, &old.name, edit)?;
    if let Some(datastore) = project.datastores.get_mut(old).map(Arc::make_mut) {
        datastore.resource = Some(datastore.resource(old).to_owned()).filter(|resource| resource != new);
    }
    repoint(project, &|reference| match reference {
        _ if reference == old => Some(renamed.clone()),
        _ => (Some(reference) == closure.as_ref()).then(|| renamed.closure()),
    });
    Ok(())
}

pub fn rename_model(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    let object = Object::Model(old.to_owned());
    let is_moved = |faulty: &Object| *faulty == object || matches!(faulty, Object::Datastore(d) if d.model == old);
    check_faults(project, is_moved, &[old])?;
    if !is_due(project, &object, &Object::Model(new.to_owned()), new)? {
        return Ok(());
    }
    let is_stray =
        |object: &Object| matches!(object, Object::Datastore(d) if d.model != old && same_name(&d.model, new));
    if let Some(stray) = project.objects().chain(project.faults.keys().cloned()).find(is_stray) {
        return Err(format!("that name is taken: there is already {}", stray.file()));
    }
    super::plans::follow_model(project, old, new);
    let model = project.models.remove(old);
    project.models.extend(model.map(|model| (new.to_owned(), model)));
    repoint(project, &|reference| (reference.model == old).then(|| DatastoreRef::new(new, &reference.name)));
    Ok(())
}

/// For a reusable step too.
pub fn rename_interface(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    let object = Object::Interface(old.to_owned());
    let is_step = project.source(old).is_some();
    check_faults(project, |faulty| *faulty == object, is_step.then_some(old).as_slice())?;
    if !is_due(project, &object, &Object::Interface(new.to_owned()), new)? {
        return Ok(());
    }
    super::query::check_step_name(project, old, new)?;
    super::query::rename_tables(project, &|source| (source == old).then(|| new.to_owned()));
    let (interface, layout) = (project.interfaces.remove(old), project.layouts.remove(old));
    project.interfaces.extend(interface.map(|interface| (new.to_owned(), interface)));
    super::plans::follow_interface(project, old, new);
    super::test_files::follow_interface(project, old, new);
    project.layouts.remove(new);
    project.layouts.extend(layout.map(|layout| (new.to_owned(), layout)));
    rename_sources(project, &|source| (source == old).then(|| new.to_owned()));
    Ok(())
}

/// Whether there is anything to do, or why it can't be done.
pub(super) fn is_due(project: &Project, old: &Object, new: &Object, name: &str) -> Result<bool, String> {
    if !project.contains(old) {
        return Err(format!("there is no {}", old.file()));
    }
    check_name(name)?;
    if old != new && project.is_taken(new, Some(old)) {
        return Err(format!("that name is taken: there is already {}", new.file()));
    }
    Ok(old != new)
}

/// Moves datastores, and all that points to them. Objects that don't change stay shared.
fn repoint(project: &mut Project, moved: &dyn Fn(&DatastoreRef) -> Option<DatastoreRef>) {
    super::query::rename_tables(project, &|source| Some(moved(&source.parse().ok()?)?.to_string()));
    let parent = |constraint: &Constraint| match &constraint.rule {
        Rule::Reference { columns, to } => moved(to).map(|to| Rule::Reference { columns: columns.clone(), to }),
        _ => None,
    };
    for (reference, mut datastore) in std::mem::take(&mut project.datastores) {
        if datastore.constraints.values().any(|constraint| parent(constraint).is_some()) {
            for constraint in Arc::make_mut(&mut datastore).constraints.values_mut() {
                constraint.rule = parent(constraint).unwrap_or_else(|| constraint.rule.clone());
            }
        }
        project.datastores.insert(moved(&reference).unwrap_or(reference), datastore);
    }
    for interface in project.interfaces.values_mut() {
        if let Some(target) = interface.target.as_ref().and_then(moved) {
            Arc::make_mut(interface).target = Some(target);
        }
        if let Some(shared) = interface.load.shared.as_ref().and_then(moved) {
            Arc::make_mut(interface).load.shared = Some(shared);
        }
        if interface.datasets.iter().flat_map(|d| d.lookups.values()).any(|it| moved(&it.datastore).is_some()) {
            for lookup in Arc::make_mut(interface).datasets.iter_mut().flat_map(|d| d.lookups.values_mut()) {
                lookup.datastore = moved(&lookup.datastore).unwrap_or_else(|| lookup.datastore.clone());
            }
        }
    }
    for exported in project.plans.values_mut().flat_map(|plan| &mut plan.exports).flat_map(|it| &mut it.datastore) {
        *exported = moved(exported).unwrap_or_else(|| exported.clone());
    }
    super::test_files::follow_datastores(project, moved);
    project.provided = project.provided.iter().map(|it| moved(it).unwrap_or_else(|| it.clone())).collect();
    rename_sources(project, &|source| Some(moved(&source.parse().ok()?)?.to_string()));
    project.provide();
}

fn rename_sources(project: &mut Project, renamed: &dyn Fn(&str) -> Option<String>) {
    for interface in project.interfaces.values_mut() {
        if interface.datasets.iter().flat_map(|d| d.sources.values()).any(|source| renamed(source).is_some()) {
            for source in Arc::make_mut(interface).datasets.iter_mut().flat_map(|d| d.sources.values_mut()) {
                *source = renamed(source).unwrap_or_else(|| std::mem::take(source));
            }
        }
    }
}
