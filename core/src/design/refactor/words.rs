//! Renames an alias or a variable.

use std::sync::Arc;

use super::query;
use super::rewrite::{Replacements, check_faults, rekey, respell, rewritten};
use crate::design::lineage::sites::ExpressionSite;
use crate::expr::{Expression, name_text, replace};
use crate::project::{Object, Project, check_identifier, find, same_name};
use crate::query::Query;

/// The alias's place in the interface's layout is left to the caller.
pub fn rename_alias(
    project: &mut Project,
    interface: &str,
    dataset: usize,
    old: &str,
    new: &str,
) -> Result<(), String> {
    let found = project.interfaces.get(interface).and_then(|found| found.datasets.get(dataset));
    let aliases = || found.iter().flat_map(|found| found.aliases());
    if !aliases().any(|alias| same_name(alias, old)) {
        return Err(format!("`{interface}` has no source with the alias `{old}`"));
    }
    if let Some(rival) = aliases().find(|alias| same_name(alias, new) && !same_name(alias, old)) {
        return Err(format!("there is already a source with the alias `{rival}`"));
    }
    check_identifier(new)
        .or_else(|| new.contains('.').then(|| "an alias can't hold a dot".into()))
        .map_or(Ok(()), Err)?;
    let object = Object::Interface(interface.to_owned());
    check_faults(project, |faulty| *faulty == object, &[])?;
    let is_inside = |site: &ExpressionSite| site.dataset() == Some(dataset);
    let mut changed = rewritten(project, [object], is_inside, old, |site, parsed| qualifiers(site, parsed, old, new))?;
    if let Some(dataset) =
        changed.interfaces.get_mut(interface).and_then(|i| Arc::make_mut(i).datasets.get_mut(dataset))
    {
        rekey(&mut dataset.sources, old, new, "a source with the alias")?;
        rekey(&mut dataset.lookups, old, new, "a lookup with the alias")?;
        respell(dataset.joins.iter_mut().flat_map(|join| [&mut join.left, &mut join.right]), old, new);
    }
    *project = changed;
    Ok(())
}

/// Renames what stands before a column's name.
pub(super) fn qualifiers(site: &ExpressionSite, expression: &Expression, old: &str, new: &str) -> Option<Replacements> {
    let mut replacements = Vec::new();
    for (reference, used) in expression.references.iter().zip(&site.uses) {
        let [first, _, ..] = &reference.parts[..] else { continue };
        if same_name(&first.name, old) {
            replacements.push((first.range.clone(), name_text(new)));
        } else if let Some(used) = used.as_ref().filter(|_| same_name(&first.name, new))
            && reference.parts.len() == used.fields.len() + 1
        {
            // `address.city`, a field of a struct, would become the column `city` of the source `address`.
            let (alias, _) = site.owner(used)?;
            let alias = name_text(if same_name(alias, old) { new } else { alias });
            replacements.push((first.range.start..first.range.start, alias + "."));
        }
    }
    Some(replacements)
}

/// Neither name has its `$`.
pub fn rename_variable(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    check_faults(project, |faulty| *faulty == Object::Settings, &[old])?;
    find(&project.settings.variables, old).ok_or_else(|| format!("there is no variable `${old}`"))?;
    let spelt = format!("${new}");
    if !Expression::parse(&spelt).is_ok_and(|parsed| parsed.variables.iter().any(|word| word.name == new)) {
        return Err("a variable's name has only letters, digits and _".to_owned());
    }
    let edit = |_: &ExpressionSite, expression: &Expression| {
        let uses = expression.variables.iter().filter(|word| same_name(&word.name, old));
        Some(uses.map(|word| (word.range.clone(), spelt.clone())).collect())
    };
    let mut changed = rewritten(project, project.objects(), |site| site.text.contains('$'), old, edit)?;
    query::rewrite(&mut changed, |_, own| query::variables(own, old, &spelt));
    for function in changed.settings.functions.values_mut() {
        function.is = replace(&function.is, query::variables(&Query::new(function.is.as_str()), old, &spelt));
    }
    rekey(&mut changed.settings.variables, old, new, "a variable")?;
    super::plans::follow_variable(&mut changed, old, new);
    super::test_files::follow_variable(&mut changed, old, new);
    *project = changed;
    Ok(())
}
