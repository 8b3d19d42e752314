//! Turns a source into a lookup.

use indexmap::IndexMap;

use super::uses::uses_any;
use super::{Refusal, gone};
use crate::design::propose;
use crate::diagnostic::Place;
use crate::expr::{self, Expression, name_text};
use crate::flow::Scope;
use crate::project::{Dataset, Join, JoinKind, Lookup, Project, same_name};

pub(super) fn from_source(project: &Project, old: &Dataset, alias: &str) -> Result<Dataset, Refusal> {
    let source = old.sources.get(alias).ok_or_else(|| gone("the source"))?;
    let datastore = source.parse().map_err(|_| "only a datastore can be looked up, not a reusable step")?;
    if old.sources.len() == 1 {
        return Err(format!("`{alias}` is the only source: add the one whose rows look it up first"));
    }
    let (scope, mut new) = (Scope::of_dataset(project, old), old.clone());
    let is_own = |join: &Join| same_name(&join.left, alias) || same_name(&join.right, alias);
    new.sources.shift_remove(alias);
    new.joins.retain(|join| !is_own(join));
    if new.joins.iter().any(|join| uses_any(&scope, &join.condition, |used| used == alias)) {
        return Err(format!("another join uses `{alias}`, and lookups come after joins: take it out there first"));
    }
    let lookup = match old.joins.iter().filter(|join| is_own(join)).collect::<Vec<_>>()[..] {
        [] => propose::lookup(project, &new, &datastore, propose::Clue::None),
        [join] => {
            let unfit = || format!("the join of `{alias}` is more than a match of its columns: remove the join first");
            let matches = equalities(&scope, join, alias).ok_or_else(unfit)?;
            Lookup { matches, ..Lookup::new(datastore) }
        }
        _ => return Err(format!("`{alias}` has several joins, and a lookup has one match: remove the others first")),
    };
    let of_lookups = new.lookups.values_mut().flat_map(Lookup::texts_mut);
    for text in new.filters.iter_mut().chain(new.mappings.values_mut()).chain(of_lookups) {
        *text = qualified(&scope, text, alias);
    }
    // The other lookups could use its columns, and still can.
    new.lookups.shift_insert(0, alias.to_owned(), lookup);
    Ok(new)
}

/// A lookup's columns always take its alias.
fn qualified(scope: &Scope, text: &str, alias: &str) -> String {
    let references = Expression::parse(text).map(|parsed| parsed.references).unwrap_or_default();
    let prefixes = references.iter().filter_map(|reference| {
        let (used, start) = (scope.resolve(reference, &Place::default()).ok()?, reference.range().start);
        let is_bare = reference.parts.len() == used.fields.len() + 1;
        (is_bare && used.alias? == alias).then(|| (start..start, name_text(alias) + "."))
    });
    expr::replace(text, prefixes.collect())
}

/// `None` unless the condition only sets columns of `alias` equal to plain values of other sources.
fn equalities(scope: &Scope, join: &Join, alias: &str) -> Option<IndexMap<String, String>> {
    let lower = join.condition.to_ascii_lowercase().replace(['\n', '\t'], " ");
    let is_logic = |word: &str| ["or", "not", "is", "in", "between", "like", "case"].contains(&word);
    let has_logic = lower.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_logic);
    if has_logic || lower.contains(['<', '>', '!']) || matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
        return None;
    }
    let own = |text: &str| {
        let parsed = Expression::parse(text).ok().filter(Expression::is_column)?;
        let used = scope.resolve(parsed.references.first()?, &Place::default()).ok()?;
        (used.fields.is_empty() && used.alias? == alias).then_some(used.column)
    };
    let (mut matches, mut start) = (IndexMap::new(), 0);
    for term in lower.split(" and ") {
        let (a, b) = join.condition.get(start..start + term.len())?.split_once('=')?;
        start += term.len() + " and ".len();
        let (column, value) = own(a).map(|column| (column, b)).or_else(|| Some((own(b)?, a)))?;
        let is_plain = Expression::parse(value).is_ok() && !value.contains('=');
        if !is_plain || uses_any(scope, value, |used| used == alias) {
            return None;
        }
        if matches.insert(column, value.trim().to_owned()).is_some() {
            return None;
        }
    }
    Some(matches)
}
