//! Renames within a query. Only the words concerned change, so its comments and layout stay.

use std::sync::Arc;

use super::rewrite::{Replacements, mentions};
use crate::expr::{column_text, replace, table_text, word_text};
use crate::flow::completed;
use crate::project::{Dataset, Object, Project, QUERY_ALIAS, find, same_name};
use crate::query::{Cell, Kind, Outline, Query, TableName, Token};

fn edited(query: &Query, replacements: Replacements) -> Query {
    Query::new(replace(query.text(), replacements))
}

/// Each query of the project, with the name of its interface and the position of its dataset.
fn queries(project: &Project) -> impl Iterator<Item = (&String, usize, &Query)> {
    let all =
        project.interfaces.iter().flat_map(|(name, it)| it.datasets.iter().enumerate().map(move |own| (name, own)));
    all.filter_map(|(name, (index, dataset))| Some((name, index, dataset.sql.as_ref()?)))
}

fn dataset<'a>(project: &'a mut Project, name: &str, index: usize) -> Option<&'a mut Dataset> {
    Arc::make_mut(project.interfaces.get_mut(name)?).datasets.get_mut(index)
}

/// Makes these replacements in each query.
pub(super) fn rewrite(project: &mut Project, edit: impl Fn(&Project, &Query) -> Replacements) {
    let all = queries(project).map(|(name, index, query)| (name.clone(), index, query.clone(), edit(project, query)));
    for (name, index, query, replacements) in Vec::from_iter(all.filter(|(.., it)| !it.is_empty())) {
        dataset(project, &name, index)
            .into_iter()
            .zip([replacements])
            .for_each(|(it, own)| it.sql = Some(edited(&query, own)));
    }
}

/// The bytes that stand for a table before its columns, each with whether they name its model too.
fn qualifiers<'a>(query: &'a Query, table: &'a TableName) -> impl Iterator<Item = (std::ops::Range<usize>, bool)> + 'a {
    let (tokens, own) =
        (query.tokens(), query.syntax().qualifiers.iter().filter(|(_, (_, it))| *it == table.tokens.start));
    own.map(|(start, (end, _))| (tokens[*start].range.start..tokens[end - 1].range.end, end - start > 1))
}

/// It must come before the project's own objects are renamed.
pub(super) fn rename_tables(project: &mut Project, renamed: &dyn Fn(&str) -> Option<String>) {
    rewrite(project, |project, query| {
        let mut all = Replacements::new();
        for table in query.tables() {
            let Some(new) = project.source_named(table).and_then(|name| renamed(&name)) else { continue };
            let (old, own) = (table.qualifier(), new.split_once('.').map_or(new.as_str(), |(_, name)| name));
            // The old name stays as an alias where the new one has another meaning, or the old one stands for a whole row.
            let is_taken = || query.tokens().iter().any(|it| it.is_name() && it.spells(own));
            let keeps_name =
                table.alias.is_none() && !same_name(old, own) && (is_taken() || project.outline(query).has_wildcards);
            let alias = if keeps_name { format!(" AS {}", word_text(old)) } else { String::new() };
            all.push((table.range.clone(), table_text(&new) + &alias));
            all.extend(qualifiers(query, table).filter_map(|(range, is_whole)| match (keeps_name, is_whole) {
                (true, true) => Some((range, word_text(old))),
                (false, true) => Some((range, table_text(&new))),
                (_, false) => (!keeps_name && !same_name(old, own)).then(|| (range, word_text(own))),
            }));
        }
        all
    });
}

/// Refuses a name for a reusable step that a query which reads the step defines for itself.
pub(super) fn check_step_name(project: &Project, old: &str, new: &str) -> Result<(), String> {
    for (name, _, query) in queries(project) {
        let own = query.tables().iter().filter(|table| project.source_named(table).is_some_and(|it| it == old));
        let renamed = edited(query, own.map(|table| (table.range.clone(), word_text(new))).collect());
        if renamed.tables().len() != query.tables().len() {
            return Err(format!("the query of `{name}` has its own `{new}`: choose another name"));
        }
    }
    Ok(())
}

pub(super) fn variables(query: &Query, old: &str, spelt: &str) -> Replacements {
    let own = query.tokens().iter().filter(|token| token.kind == Kind::Variable && same_name(&token.value, old));
    own.map(|token| (token.range.clone(), spelt.to_owned())).collect()
}

pub(super) fn calls(query: &Query, old: &str, new: &str) -> Replacements {
    let own = query.syntax().calls.iter().map(|at| &query.tokens()[*at]).filter(|token| same_name(&token.value, old));
    own.map(|token| (token.range.clone(), new.to_owned())).collect()
}

/// Whether each word names the same column in both, and each column of the result has the same inputs.
fn is_alike(before: &Outline, after: &Outline) -> bool {
    let uses = |it: &Outline| Vec::from_iter(it.uses.values().map(|used| (used.cell, used.is_shared)));
    let mut columns = before.rows.columns.iter().zip(&after.rows.columns);
    uses(before) == uses(after)
        && before.rows.columns.len() == after.rows.columns.len()
        && columns.all(|(old, new)| old.value == new.value && old.name == new.name)
}

fn unclear(interface: &str, old: &str) -> String {
    format!(
        "the query in {} has an error and may use `{old}`: fix it first",
        Object::Interface(interface.to_owned()).file()
    )
}

/// In `changed`, a column of `source` has the name `new`. Has the queries that read it follow, and give what they gave.
pub(super) fn follow_column(
    project: &Project,
    changed: &mut Project,
    source: &str,
    [old, new]: [&str; 2],
) -> Result<(), String> {
    let position = project.source_columns(source).iter().position(|it| *it == old);
    // A step comes before those that read it, so that they see its columns as they will stay.
    let mut all: Vec<_> = queries(project).filter(|(name, ..)| project.interfaces[*name].has_input(source)).collect();
    all.sort_by_cached_key(|(name, ..)| steps_below(project, name));
    for (name, index, query) in all {
        let is_own = |table: &TableName| project.source_named(table).is_some_and(|it| it == source);
        let is_it = |(table, column): Cell| is_own(&query.tables()[table]) && Some(column) == position;
        if !query.faults().is_empty() {
            if mentions(query.text(), old) {
                return Err(unclear(name, old));
            }
            continue;
        }
        let (before, tokens) = (project.outline(query), query.tokens());
        let uses: Vec<_> = before.uses.iter().filter(|(_, used)| is_it(used.cell)).collect();
        let in_place = |drops_alias: bool| {
            let word = |(at, used): &(&usize, &crate::query::Use)| match &tokens[**at..] {
                [own, ..] if used.is_item && !same_name(old, new) => {
                    (own.range.clone(), format!("{} AS {}", word_text(new), &query.text()[own.range.clone()]))
                }
                [own, word, alias, ..]
                    if drops_alias && word.is("as") && alias.value == new && starts_item(&tokens[..**at]) =>
                {
                    (own.range.start..alias.range.end, word_text(new))
                }
                rest => (rest[0].range.clone(), word_text(new)),
            };
            edited(query, uses.iter().map(word).collect())
        };
        let is_wrapped = |table: &TableName| match &tokens[..table.tokens.start] {
            [.., rename, _, own, _, _, _, _] => rename.is("rename") && own.spells(old),
            _ => false,
        };
        let is_seen = !before.has_wildcards || query.tables().iter().filter(|it| is_own(it)).all(is_wrapped);
        let is_plain = is_seen && uses.iter().all(|(_, used)| !used.is_shared);
        let is_sound = |new: &Query| new.faults().is_empty() && is_alike(&before, &changed.outline(new));
        let is_due = query.tables().iter().any(is_own) && !same_name(old, new);
        let direct = [true, false].into_iter().filter(|_| is_plain).map(in_place).find(is_sound);
        let wrapped = || {
            let wrap = |table: &TableName| {
                let (own, name) = (&query.text()[table.range.clone()], word_text(table.qualifier()));
                let alias = if table.alias.is_none() { format!(" AS {name}") } else { String::new() };
                let text = format!("(SELECT * RENAME ({} AS {}) FROM {own}){alias}", word_text(new), word_text(old));
                let whole =
                    qualifiers(query, table).filter(|(_, is_whole)| *is_whole).map(|(range, _)| (range, name.clone()));
                Vec::from_iter(whole.chain([(table.range.clone(), text)]))
            };
            edited(query, query.tables().iter().filter(|it| is_own(it)).flat_map(wrap).collect())
        };
        let text = direct.or_else(|| is_due.then(wrapped)).filter(|text| text != query);
        if let Some(text) = text {
            dataset(changed, name, index).into_iter().zip([text]).for_each(|(it, text)| it.sql = Some(text));
        }
    }
    Ok(())
}

/// How many reusable steps an interface reads, however indirectly.
fn steps_below(project: &Project, name: &str) -> usize {
    let (mut open, mut seen) = (vec![name.to_owned()], std::collections::BTreeSet::new());
    while let Some(name) = open.pop() {
        let datasets = project.interfaces.get(&name).into_iter().flat_map(|it| &it.datasets);
        open.extend(
            datasets.flat_map(|it| project.sources_of(it)).filter(|it| !it.contains('.') && seen.insert(it.clone())),
        );
    }
    seen.len()
}

/// Whether a column's name that follows these tokens starts an item of a `SELECT` list, after any alias of its table.
fn starts_item(before: &[Token]) -> bool {
    match before {
        [rest @ .., _, dot] if dot.is(".") => starts_item(rest),
        [.., last] => last.is_among("select distinct ,"),
        [] => false,
    }
}

/// Has the queries of an interface give the column `new` of its result in place of `old`. `changed` has it still as `old`.
pub(super) fn rename_result(
    project: &Project,
    changed: &mut Project,
    name: &str,
    [old, new]: [&str; 2],
) -> Result<(), String> {
    let Some(interface) = project.interfaces.get(name).filter(|_| !same_name(old, new)) else { return Ok(()) };
    let whole = completed(project, interface);
    for (index, own) in interface.datasets.iter().enumerate() {
        let goes_by_name = find(&own.mappings, old).is_none() && find(&whole.datasets[index].mappings, old).is_some();
        let Some(query) = own.sql.as_ref().filter(|_| goes_by_name) else { continue };
        if !query.faults().is_empty() {
            return Err(unclear(name, old));
        }
        let before = project.outline(query);
        let texts = own.lookups.values().flat_map(|it| it.texts()).map(|(_, text)| text).chain(&own.filters);
        let mut texts = texts.chain(own.mappings.values()).chain(interface.load.expressions().map(|(.., text)| text));
        let is_free = before.rows.find(new).is_none() && !texts.any(|text| mentions(text, old));
        let item = before.rows.find(old).and_then(|it| it.item.clone());
        let item = item.filter(|(item, _)| is_free && !before.has_wildcards && !before.referred.contains(&item.start));
        let renamed = item.map(|(item, alias)| {
            let own = Vec::from_iter(query.tokens().iter().filter(|it| item.contains(&it.range.start)));
            match (alias, &own[..]) {
                (Some(_), [.., value, word, _])
                    if word.is("as")
                        && value.value == new
                        && own.iter().rev().skip(3).step_by(2).all(|it| it.is(".")) =>
                {
                    edited(query, vec![(value.range.end..item.end, String::new())])
                }
                (Some(alias), _) => edited(query, vec![(alias, word_text(new))]),
                (None, _) => edited(query, vec![(item.end..item.end, format!(" AS {}", word_text(new)))]),
            }
        });
        let is_sound = |it: &Query| {
            let after = project.outline(it);
            let mut names = before.rows.columns.iter().zip(&after.rows.columns);
            let uses = |it: &Outline| Vec::from_iter(it.uses.values().map(|used| used.cell));
            uses(&before) == uses(&after)
                && names.all(|(a, b)| {
                    a.value == b.value && b.name == a.name.map(|it| if same_name(it, old) { new } else { it })
                })
        };
        let renamed = renamed.filter(is_sound);
        let Some(dataset) = dataset(changed, name, index) else { continue };
        match (renamed, query.tokens().first().zip(query.tokens().last())) {
            (Some(renamed), _) => dataset.sql = Some(renamed),
            (None, _) if interface.target.is_some() => {
                drop(dataset.mappings.insert(old.to_owned(), column_text(QUERY_ALIAS, old)))
            }
            (None, Some((first, last))) if is_free => {
                let start = format!("SELECT * RENAME ({} AS {}) FROM (\n", word_text(old), word_text(new));
                let [first, last] = [first.range.start, last.range.end].map(|at| at..at);
                dataset.sql = Some(edited(query, vec![(first, start), (last, "\n)".to_owned())]));
            }
            (None, _) => {
                return Err(format!("`{name}` uses its query's `{old}`, or has a `{new}`: rename it in the query"));
            }
        }
    }
    Ok(())
}
