//! Renames one of the project's functions, and finds its calls.

use std::sync::Arc;

use super::query;
use super::rewrite::{check_faults, rekey};
use crate::design::lineage::sites::{sites, texts_mut};
use crate::expr::{is_function_name, replace};
use crate::project::{Object, Project, find};
use crate::query::Query;

/// An expression is read as a query is, so that the calls are found in one that is half typed too.
fn with_calls_renamed(text: &str, old: &str, new: &str) -> String {
    const START: &str = "SELECT ";
    let whole = format!("{START}{text}");
    replace(&whole, query::calls(&Query::new(whole.as_str()), old, new)).split_off(START.len())
}

/// Whether an expression calls a function of this name.
pub fn is_called(text: &str, name: &str) -> bool {
    with_calls_renamed(text, name, "") != text
}

/// The objects with a call of this name, whether or not the project has such a function.
pub fn callers(project: &Project, name: &str) -> Vec<Object> {
    let calls = |object: &Object| match object {
        Object::Settings => project.settings.functions.iter().any(|(own, it)| own != name && is_called(&it.is, name)),
        Object::Strategy(own) => {
            project.strategies.get(own).is_some_and(|it| !query::calls(&Query::new(&it.changes), name, "").is_empty())
        }
        _ => {
            let interface = if let Object::Interface(own) = object { project.interfaces.get(own) } else { None };
            let mut queries = interface.iter().flat_map(|it| &it.datasets).flat_map(|it| &it.sql);
            queries.any(|it| !query::calls(it, name, "").is_empty())
                || sites(project, object).iter().any(|site| is_called(site.text, name))
        }
    };
    project.objects().filter(calls).collect()
}

pub fn rename_function(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    check_faults(project, |faulty| *faulty == Object::Settings, &[old])?;
    find(&project.settings.functions, old).ok_or_else(|| format!("there is no function `{old}`"))?;
    if !is_function_name(new) {
        return Err("a function's name has only letters, digits and _, and is no word of SQL's own".to_owned());
    }
    let mut changed = project.clone();
    rekey(&mut changed.settings.functions, old, new, "a function")?;
    let own = project.settings.functions.values().any(|it| is_called(&it.is, new)).then_some(Object::Settings);
    if let Some(caller) = callers(project, new).pop().or(own).filter(|_| !old.eq_ignore_ascii_case(new)) {
        return Err(format!("{} calls DuckDB's `{new}`, which this would replace: choose another name", caller.file()));
    }
    for object in callers(project, old) {
        texts_mut(&mut changed, &object).into_iter().for_each(|text| *text = with_calls_renamed(text, old, new));
        if let Object::Strategy(name) = &object
            && let Some(strategy) = changed.strategies.get_mut(name).map(Arc::make_mut)
        {
            project.check_editable(&object)?;
            strategy.changes = replace(&strategy.changes, query::calls(&Query::new(&strategy.changes), old, new));
        }
    }
    changed.settings.functions.values_mut().for_each(|it| it.is = with_calls_renamed(&it.is, old, new));
    query::rewrite(&mut changed, |_, own| query::calls(own, old, new));
    *project = changed;
    Ok(())
}
