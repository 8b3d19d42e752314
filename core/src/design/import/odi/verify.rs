//! Checks what was made, so that the report tells of each object that won't run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::report::Entry;
use super::stamp::Stamped;
use crate::api::ImportOutcome;
use crate::check;
use crate::compile::Options;
use crate::design::import::Binder;
use crate::diagnostic::Diagnostic;
use crate::expr::UNTRANSLATED_ERROR;
use crate::flow::{Flow, Values};
use crate::order::Graph;
use crate::project::{DatastoreRef, Object, Project, Rule};

/// A reference makes its parent load first. Where the parent is loaded from the child, that can't be.
pub fn break_cycles(project: &mut Project, entries: &mut [Entry]) {
    let graph = Graph::new(project);
    if graph.diagnostics().is_empty() {
        return;
    }
    let loaders: HashMap<&DatastoreRef, &str> =
        project.interfaces.iter().filter_map(|(name, it)| Some((it.target.as_ref()?, name.as_str()))).collect();
    let mut circular = Vec::new();
    for (reference, datastore) in project.datastores.iter().filter(|(_, it)| it.is_untouched()) {
        for (name, constraint) in datastore.active_constraints() {
            if let Rule::Reference { to, .. } = &constraint.rule
                && let Some((child, parent)) = loaders.get(reference).zip(loaders.get(to)).filter(|_| to != reference)
                && graph.upstream(parent).contains(child)
            {
                circular.push((reference.clone(), name.clone()));
            }
        }
    }
    for (reference, name) in circular {
        let Some(datastore) = project.datastores.get_mut(&reference).map(Arc::make_mut) else { continue };
        datastore.constraints[&name].active = false;
        datastore.restamp();
        let file = Object::Datastore(reference).file();
        for entry in entries.iter_mut().filter(|it| it.0.files.contains(&file)) {
            entry.assume(format!(
                "Its reference `{name}` is inactive, since the other table can't be loaded before this one."
            ));
        }
    }
}

pub fn verify(project: &Project, entries: &mut [Entry], binder: &mut dyn Binder) {
    let of_order: HashMap<String, Diagnostic> =
        Graph::new(project).diagnostics().into_iter().map(|it| (it.place.file.clone(), it)).collect();
    for entry in
        entries.iter_mut().filter(|it| matches!(it.0.outcome, ImportOutcome::Imported | ImportOutcome::Assumed))
    {
        let objects: Vec<Object> = entry.0.files.iter().filter_map(|file| Object::of_file(file).ok()).collect();
        let is_step = |object: &Object| matches!(object, Object::Interface(name) if project.interfaces.get(name).is_some_and(|it| it.target.is_none()));
        // A step is checked with the interface that reads it.
        let has_loader = !objects.iter().all(is_step);
        let mut why = objects.iter().filter(|it| !has_loader || !is_step(it)).filter_map(|object| match object {
            Object::Interface(name) => {
                of_order.get(&object.file()).map(fails).or_else(|| interface(project, name, binder))
            }
            Object::Datastore(reference) => datastore(project, reference),
            _ => None,
        });
        if let Some(why) = why.next() {
            entry.note(ImportOutcome::Unfinished, why, "");
        }
    }
}

/// Whether each of these errors is in a file that an import left to be finished, rather than from an edit.
pub fn are_unfinished(project: &Project, errors: &[Diagnostic]) -> bool {
    let marked: HashSet<&String> =
        errors.iter().filter(|it| it.message == UNTRANSLATED_ERROR).map(|it| &it.place.file).collect();
    errors.iter().map(|it| &it.place.file).all(|file| match Object::of_file(file) {
        _ if marked.contains(file) => true,
        Ok(Object::Interface(name)) => project.interfaces.get(&name).is_some_and(|it| it.is_untouched()),
        Ok(Object::Datastore(name)) => {
            project.datastores.get(&name).is_some_and(|it| it.is_untouched() || !it.untyped.is_empty())
        }
        _ => false,
    })
}

fn fails(error: &Diagnostic) -> String {
    format!("The check says: {}.", error.message)
}

fn datastore(project: &Project, reference: &DatastoreRef) -> Option<String> {
    if project.datastores.get(reference).is_some_and(|it| !it.untyped.is_empty()) {
        let step = match project.table(reference) {
            Some(_) => "They follow from its mapping, once the sources are reversed.",
            None => "Point its model at the data and reverse it, or import the model's export.",
        };
        return Some(format!("The export lacks the types of its columns. {step}"));
    }
    check::object(project, &Object::Datastore(reference.clone())).iter().find(|it| it.is_error()).map(fails)
}

fn interface(project: &Project, name: &str, binder: &mut dyn Binder) -> Option<String> {
    let flow = Flow::analyse(project, name, &Values::default());
    let (reads, target) = (
        flow.reads.iter().map(|it| (&it.reference, &it.datastore)),
        flow.target.iter().map(|it| (&it.reference, &it.datastore)),
    );
    let used: Vec<_> = reads.chain(target).collect();
    if used.iter().any(|(_, it)| !it.untyped.is_empty()) {
        return Some(
            "It waits for the types of its datastores. Reverse its sources, and then import again.".to_owned(),
        );
    }
    if let Some((reference, _)) = used.iter().find(|(reference, _)| datastore(project, reference).is_some()) {
        return Some(format!("It needs `{reference}`, which fails the check."));
    }
    let first = |found: &[Diagnostic]| found.iter().find(|it| it.is_error()).map(fails);
    first(&flow.diagnostics).or_else(|| first(&binder.compile(Options::default(), &flow).diagnostics))
}
