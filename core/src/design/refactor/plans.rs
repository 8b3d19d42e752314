//! Keeps plans and contexts in step with a rename, and renames them.

use super::objects::is_due;
use super::rewrite::{check_faults, mentions};
use crate::project::{Object, Project, check_name, find, same_name};

pub fn rename_plan(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    let object = Object::Plan(old.to_owned());
    project.check_editable(&object)?;
    if is_due(project, &object, &Object::Plan(new.to_owned()), new)? {
        let plan = project.plans.remove(old);
        project.plans.extend(plan.map(|plan| (new.to_owned(), plan)));
    }
    Ok(())
}

/// It keeps its warehouse, which may have been called after it, unless it has never been saved and so has none.
pub fn rename_context(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    check_faults(project, |_| false, &["context", old])?;
    check_name(new)?;
    let (settings, warehouse) = (&mut project.settings.clone(), project.settings.warehouse_of(old));
    if find(&settings.contexts, new).is_some_and(|(taken, _)| taken != old) {
        return Err(format!("the name `{new}` is taken"));
    }
    let (index, _, mut context) = settings.contexts.shift_remove_full(old).ok_or("the context is no longer there")?;
    let is_saved = project.files.get(&Object::Settings.file()).is_some_and(|text| mentions(text, old));
    context.warehouse = context.warehouse.or(is_saved.then_some(warehouse));
    settings.contexts.shift_insert(index, new.to_owned(), context);
    project.settings.clone_from(settings);
    let named = project.plans.values_mut().filter_map(|plan| plan.schedule.as_mut()?.context.as_mut());
    named.filter(|name| same_name(name, old)).for_each(|name| new.clone_into(name));
    Ok(())
}

pub(super) fn follow_interface(project: &mut Project, old: &str, new: &str) {
    for selector in project.plans.values_mut().flat_map(|plan| &mut plan.run) {
        if selector.trim_matches('+') == old {
            *selector = selector.replacen(old, new, 1);
        }
    }
}

pub(super) fn follow_model(project: &mut Project, old: &str, new: &str) {
    let exports = project.plans.values_mut().flat_map(|plan| &mut plan.exports);
    let named = exports.flat_map(|export| export.model.iter_mut().chain(&mut export.to));
    named.filter(|name| *name == old).for_each(|name| new.clone_into(name));
    for context in project.settings.contexts.values_mut() {
        let renamed = |(name, model): (String, _)| (if name == old { new.to_owned() } else { name }, model);
        context.models = std::mem::take(&mut context.models).into_iter().map(renamed).collect();
    }
}

pub(super) fn follow_variable(project: &mut Project, old: &str, new: &str) {
    for context in project.settings.contexts.values_mut() {
        let renamed = |(name, value): (String, _)| (if same_name(&name, old) { new.to_owned() } else { name }, value);
        context.variables = std::mem::take(&mut context.variables).into_iter().map(renamed).collect();
    }
}
