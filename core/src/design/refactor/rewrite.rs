//! What all renames share: changing words of expressions, and refusing where a use can't be seen.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexMap;

use crate::design::lineage::sites::{ExpressionSite, sites, texts_mut};
use crate::expr::{self, Expression};
use crate::project::{Object, Project, fold, same_name};

pub type Replacements = Vec<(Range<usize>, String)>;

/// Whether text that can't be parsed may hold a name, however that is quoted or escaped.
pub fn mentions(text: &str, name: &str) -> bool {
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).map(fold).collect()
    };
    words(name).is_subset(&words(text))
}

/// Refuses if a file with faults is one that `is_changed`, or holds all of `names`.
pub fn check_faults(project: &Project, is_changed: impl Fn(&Object) -> bool, names: &[&str]) -> Result<(), String> {
    let may_use = |object: &Object| {
        let text = project.files.get(&object.file());
        !names.is_empty() && text.is_none_or(|text| names.iter().all(|name| mentions(text, name)))
    };
    let faulty = project.faults.keys().filter(|object| {
        matches!(object, Object::Datastore(_) | Object::Interface(_) | Object::Plan(_) | Object::Test(_))
    });
    match project.faults.keys().find(|object| is_changed(object)).or_else(|| faulty.clone().find(|o| may_use(o))) {
        Some(object) => Err(format!("{} has errors and may use this name: fix it first", object.file())),
        None => Ok(()),
    }
}

/// `project` with the expressions of `objects` edited. `edit` gives `None` where it can't tell what a name means.
pub fn rewritten(
    project: &Project,
    objects: impl IntoIterator<Item = Object>,
    is_concerned: impl Fn(&ExpressionSite) -> bool,
    old: &str,
    edit: impl Fn(&ExpressionSite, &Expression) -> Option<Replacements>,
) -> Result<Project, String> {
    let mut changed = project.clone();
    for object in objects {
        let sites = sites(project, &object);
        let mut texts = Vec::new();
        for site in &sites {
            let refusal = |why: &str| format!("`{}` in {} {why}", site.text, object.file());
            let unclear = || refusal(&format!("has an error and may use `{old}`: fix it first"));
            texts.push(match &site.expression {
                _ if !is_concerned(site) || site.text.trim().is_empty() => None,
                None if mentions(site.text, old) => return Err(unclear()),
                None => None,
                Some(expression) => {
                    let text = expr::replace(site.text, edit(site, expression).ok_or_else(unclear)?);
                    // The tree has slots in place of names. It differs if, say, a lambda's parameter hides one.
                    if text != site.text && !Expression::parse(&text).is_ok_and(|new| new.has_shape_of(expression)) {
                        return Err(refusal("would mean something else with that name: choose another"));
                    }
                    Some(text).filter(|text| text != site.text)
                }
            });
        }
        let mut pairs: Vec<_> = sites.iter().zip(texts).collect();
        let is_twin = |a: &ExpressionSite, b: &ExpressionSite| a.setting.is_some() && a.setting == b.setting;
        if let Some([(site, _), _]) = pairs.array_windows().find(|[a, b]| is_twin(a.0, b.0) && a.1 != b.1) {
            return Err(format!(
                "`{}` under `load` in {} serves every dataset, and the name would change in only some: take it out first",
                site.text,
                object.file()
            ));
        }
        pairs.dedup_by(|a, b| is_twin(a.0, b.0));
        let texts: Vec<_> = pairs.into_iter().map(|(_, text)| text).collect();
        if texts.iter().any(Option::is_some) {
            for (slot, text) in texts_mut(&mut changed, &object).into_iter().zip(texts) {
                *slot = text.unwrap_or_else(|| std::mem::take(slot));
            }
        }
    }
    Ok(changed)
}

/// Renames a key where it stands, if the map has it.
pub fn rekey<T>(map: &mut IndexMap<String, T>, old: &str, new: &str, what: &str) -> Result<(), String> {
    let position = map.get_index_of(old).or_else(|| map.keys().position(|key| same_name(key, old)));
    let Some(position) = position else { return Ok(()) };
    if let Some((_, rival)) = map.keys().enumerate().find(|(at, key)| *at != position && same_name(key, new)) {
        return Err(format!("there is already {what} `{rival}`"));
    }
    if let Some((_, value)) = map.shift_remove_index(position) {
        map.shift_insert(position, new.to_owned(), value);
    }
    Ok(())
}

pub fn respell<'a>(names: impl IntoIterator<Item = &'a mut String>, old: &str, new: &str) {
    names.into_iter().filter(|name| same_name(name, old)).for_each(|name| new.clone_into(name));
}
