//! Renames a column of a datastore or a reusable step.

use std::sync::Arc;

use super::query;
use super::rewrite::{Replacements, check_faults, rekey, respell, rewritten};
use crate::design::lineage::sites::ExpressionSite;
use crate::expr::{Expression, column_text, name_text};
use crate::format;
use crate::project::{Column, Datastore, DatastoreRef, Object, Project, check_identifier, find, fold, same_name};

/// `source` is `model.datastore`, or the name of a reusable step.
///
/// A datastore's column keeps its old name in `also_named`, unless that was itself an unsaved rename. What is saved
/// is told from [`Project::files`].
pub fn rename_column(project: &mut Project, source: &str, old: &str, new: &str) -> Result<(), String> {
    let reference = source.parse::<DatastoreRef>().ok();
    let owner = reference.clone().map_or(Object::Interface(source.to_owned()), Object::Datastore);
    check_faults(project, |faulty| *faulty == owner, &[source, old])?;
    let columns = project.source_columns(source);
    let old = columns
        .iter()
        .find(|name| **name == old)
        .or_else(|| columns.iter().find(|name| same_name(name, old)))
        .ok_or_else(|| format!("`{source}` has no column `{old}`"))?
        .to_string();
    if old == new {
        return Ok(());
    }
    check_identifier(new).map_or(Ok(()), Err)?;

    project.check_editable(&owner)?;

    let readers =
        project.interfaces.iter().filter(|(_, i)| i.has_input(source)).map(|(name, _)| Object::Interface(name.clone()));
    let objects = readers.chain(reference.clone().map(Object::Datastore));
    let sees = |site: &ExpressionSite| site.sources.iter().any(|(_, name)| name == source);
    let edit =
        |site: &ExpressionSite, expression: &Expression| references(project, site, expression, source, &old, new);
    let mut changed = rewritten(project, objects, sees, &old, edit)?;

    if let Some(reference) = &reference
        && let Some(datastore) = changed.datastores.get_mut(reference)
    {
        let datastore = Arc::make_mut(datastore);
        declare(datastore, &old, new)?;
        match project.table(reference) {
            Some(_) => keep_earlier_name(&mut datastore.columns[new], was_saved(project, reference, &old), &old, new),
            None => keep_header(datastore, saved(project, reference).as_deref(), &old, new)?,
        }
    }
    for (name, interface) in &project.interfaces {
        if name == source || (reference.is_some() && interface.target == reference) {
            query::rename_result(project, &mut changed, name, [&old, new])?;
        }
    }
    for (name, interface) in &mut changed.interfaces {
        if name == source || (reference.is_some() && interface.target == reference) {
            for dataset in &mut Arc::make_mut(interface).datasets {
                rekey(&mut dataset.mappings, &old, new, &format!("in `{name}` a mapping of"))?;
            }
        }
        if interface.has_input(source) {
            let lookups = Arc::make_mut(interface).datasets.iter_mut().flat_map(|it| it.lookups.values_mut());
            for lookup in lookups.filter(|lookup| Some(&lookup.datastore) == reference.as_ref()) {
                rekey(&mut lookup.matches, &old, new, &format!("in `{name}` a match on"))?;
                respell(lookup.range.iter_mut().flat_map(|range| [&mut range.from, &mut range.to]), &old, new);
            }
        }
    }
    super::test_files::follow_column(&mut changed, source, &old, new)?;
    if let Some(reference) = &reference {
        super::strategies::follow_column(&mut changed, reference, &old, new)?;
    }
    changed.provide();
    query::follow_column(project, &mut changed, source, [&old, new])?;
    *project = changed;
    Ok(())
}

fn references(
    project: &Project,
    site: &ExpressionSite,
    expression: &Expression,
    source: &str,
    old: &str,
    new: &str,
) -> Option<Replacements> {
    let has_new = |other: &str| other != source && project.source_columns(other).iter().any(|c| same_name(c, new));
    let mut replacements = Vec::new();
    for (reference, used) in expression.references.iter().zip(&site.uses) {
        let first = reference.parts.first()?;
        let Some(used) = used else {
            let is_elsewhere = |(alias, other): &(&str, String)| same_name(alias, &first.name) && other != source;
            let is_elsewhere = reference.parts.len() > 1 && site.sources.iter().any(is_elsewhere);
            if !is_elsewhere && reference.parts.iter().take(2).any(|word| same_name(&word.name, old)) {
                return None;
            }
            continue;
        };
        let (alias, owner) = site.owner(used)?;
        let is_bare = reference.parts.len() == used.fields.len() + 1;
        if owner == source && used.column == old {
            let is_misread =
                |(alias, other): &(&str, String)| has_new(other) || (!used.fields.is_empty() && same_name(alias, new));
            let needs_alias = is_bare && site.sources.iter().any(is_misread);
            let word = reference.parts.get(usize::from(!is_bare))?;
            replacements.push((word.range.clone(), if needs_alias { column_text(alias, new) } else { name_text(new) }));
        } else if is_bare && same_name(&used.column, new) {
            replacements.push((first.range.start..first.range.start, name_text(alias) + "."));
        }
    }
    Some(replacements)
}

/// After an unsaved rename of the datastore or its model, its file is one that is left over with the same resource.
fn saved(project: &Project, reference: &DatastoreRef) -> Option<Arc<Datastore>> {
    let is_candidate = |path: &str| {
        matches!(Object::of_file(path), Ok(Object::Datastore(other))
            if other == *reference || !project.datastores.contains_key(&other))
    };
    let files = project.files.iter().filter(|(path, _)| is_candidate(path));
    let candidates = format::read(files.map(|(path, text)| (path.clone(), Arc::clone(text))).collect()).datastores;
    let resource = project.datastores.get(reference)?.resource(reference);
    let alike = candidates.iter().filter(|(other, datastore)| datastore.resource(other) == resource);
    let moved = alike.min_by_key(|(other, _)| other.model != reference.model).map(|(_, datastore)| datastore);
    candidates.get(reference).or(moved).cloned()
}

/// Whether a file has had a column of this name, so that a table may have it too.
pub fn was_saved(project: &Project, reference: &DatastoreRef, name: &str) -> bool {
    project.former_columns.contains(&fold(name))
        || saved(project, reference).is_some_and(|saved| saved.column_names().any(|it| same_name(it, name)))
}

fn answers_to((own, column): (&String, &Column), name: &str) -> bool {
    column.names(own).any(|known| same_name(known, name))
}

fn declare(datastore: &mut Datastore, old: &str, new: &str) -> Result<(), String> {
    rekey(&mut datastore.columns, old, new, "a column")?;
    respell(datastore.named_by_settings(), old, new);
    for constraint in datastore.constraints.values_mut() {
        constraint.rule.columns_mut().into_iter().for_each(|columns| respell(columns, old, new));
    }
    Ok(())
}

/// A table's column keeps its first name, by which it is known, even when it returns to it.
fn keep_earlier_name(column: &mut Column, was_saved: bool, old: &str, new: &str) {
    let names = &mut column.also_named;
    if same_name(old, new) {
        return;
    }
    if !was_saved && !names.is_empty() {
        names.pop_if(|last| same_name(last, new));
    } else if !names.iter().any(|name| same_name(name, old)) {
        names.push(old.to_owned());
    }
}

fn keep_header(datastore: &mut Datastore, saved: Option<&Datastore>, old: &str, new: &str) -> Result<(), String> {
    let rival = |name: &str| datastore.columns.iter().find(|entry| entry.0 != new && answers_to(*entry, name));
    if let Some((rival, _)) = rival(new) {
        return Err(format!("`{new}` is another name of the column `{rival}`: take it out of its `also_named` first"));
    }
    let is_old_free = rival(old).is_none();
    let Some(column) = datastore.columns.get_mut(new).filter(|_| !same_name(old, new)) else { return Ok(()) };

    let mut names = std::iter::once(old).chain(column.also_named.iter().rev().map(String::as_str));
    let as_saved = names.find_map(|name| find(&saved?.columns, name));
    let namesake = saved.and_then(|saved| find(&saved.columns, new));
    if as_saved.zip(namesake).is_some_and(|(own, namesake)| own.0 != namesake.0) {
        return Err(format!("the saved datastore has another column `{new}`, whose values this one would take over"));
    }
    let is_passing = !column.also_named.is_empty() && !as_saved.is_some_and(|saved| answers_to(saved, old));
    column.also_named.retain(|name| !same_name(name, new) && !same_name(name, old));
    column.also_named.extend((is_old_free && !is_passing).then(|| old.to_owned()));
    Ok(())
}
