//! The tables that hold a target's keys. A row of the target stays for as long as one of their rows refers to it.

use std::collections::BTreeSet;

use super::{Flow, Scope, Target, completed};
use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::project::{Column, Dataset, DatastoreRef, Project, QUERY_ALIAS, Role, Rule, Strategy, Table, find};
use crate::query::{Cell, Passage, Query};

#[derive(Clone, Debug, PartialEq)]
pub struct Referrer {
    pub table: Table,
    /// For each of the target's columns: the referring column's name, and then its earlier ones.
    pub columns: Vec<(String, Vec<String>)>,
}

pub(super) fn of(project: &Project, flow: &Flow, target: &Target) -> Vec<Referrer> {
    let has_days = flow.reads.iter().any(|read| read.calendar().is_some());
    if !(target.load.strategy.has_members()
        || matches!(target.load.strategy, Strategy::Merge | Strategy::Own)
        || has_days)
    {
        return Vec::new();
    }
    let datastore = &target.datastore;
    let mut all: BTreeSet<(DatastoreRef, Vec<(String, String)>)> = BTreeSet::new();
    for (reference, other) in &project.datastores {
        for (_, constraint) in other.active_constraints() {
            if matches!(&constraint.rule, Rule::Reference { to, .. } if *to == target.reference) {
                let pairs = datastore.referenced_key().into_iter().zip(other.declared(constraint.rule.columns()));
                all.insert((reference.clone(), pairs.map(|(own, its)| (own.to_owned(), its.to_owned())).collect()));
            }
        }
    }
    let surrogate_key = datastore.with_role(Role::SurrogateKey).map(|(name, _)| name);
    for key in surrogate_key.into_iter().chain(<&[String; 1]>::try_from(target.key_columns()).into_iter().flatten()) {
        let copies = copies(project, &target.reference, key, Some(key) == surrogate_key);
        all.extend(copies.into_iter().map(|(reference, column)| (reference, vec![(key.clone(), column)])));
    }
    let referrer = |(reference, pairs): (DatastoreRef, Vec<(String, String)>)| {
        let names = |column: &Column, name: String| [name].into_iter().chain(column.also_named.clone()).collect();
        let columns =
            pairs.into_iter().map(|(own, its)| (own, names(&project.datastores[&reference].columns[&its], its)));
        Some(Referrer { table: project.table(&reference)?, columns: columns.collect() })
    };
    all.into_iter().filter(|(reference, _)| *reference != target.reference).filter_map(referrer).collect()
}

/// The columns of tables that get a key from a lookup, however many steps and tables it then passes through.
fn copies(project: &Project, of: &DatastoreRef, key: &str, is_surrogate: bool) -> Vec<(DatastoreRef, String)> {
    let start = (of.to_string(), key.to_owned());
    let (mut open, mut seen, mut found) = (vec![start.clone()], BTreeSet::from([start.clone()]), Vec::new());
    while let Some(held) = open.pop() {
        // A list of the members themselves doesn't refer to them, or none could ever go.
        let refers = |dataset: &Dataset, alias: &str| {
            let is_joined = is_surrogate && dataset.sources.get_index_of(alias) != Some(0);
            held != start || dataset.lookups.contains_key(alias) || is_joined
        };
        for (name, interface) in project.interfaces.iter().filter(|(_, it)| it.has_input(&held.0)) {
            let interface = completed(project, interface);
            let columns = interface.datasets.iter().flat_map(|it| mapped_from(project, it, &held, &refers));
            for column in columns {
                let next = match &interface.target {
                    None => (name.clone(), column.clone()),
                    Some(target) => {
                        let declared = project.datastores.get(target).and_then(|it| find(&it.columns, column));
                        let Some((column, _)) = declared else { continue };
                        found.push((target.clone(), column.clone()));
                        (target.to_string(), column.clone())
                    }
                };
                open.extend(seen.insert(next.clone()).then_some(next));
            }
        }
    }
    found
}

/// The columns whose mapping passes on this column of an input, as it is or as one of several choices.
fn mapped_from<'a>(
    project: &Project,
    dataset: &'a Dataset,
    (input, column): &(String, String),
    refers: &dyn Fn(&Dataset, &str) -> bool,
) -> Vec<&'a String> {
    let scope = Scope::of_dataset(project, dataset);
    // The columns of a query that are such a copy. Its tables count as sources, in the order of the text.
    let of_query = |query: &Query| {
        let is_it = |(table, position): Cell| {
            project.source_named(&query.tables()[table]).as_ref() == Some(input)
                && project.source_columns(input).get(position) == Some(&column.as_str())
                && refers(dataset, if table == 0 { QUERY_ALIAS } else { "" })
        };
        let rows = project.outline(query).rows;
        let is_copy =
            |name: &str| rows.value_of(name).is_some_and(|it| it.passage < Passage::Computed && it.shown().any(is_it));
        let used =
            dataset.mappings.values().filter_map(|text| Expression::parse(text).ok()).flat_map(|it| it.references);
        let used = used.filter_map(|it| scope.resolve(&it, &Place::default()).ok()).map(|it| it.column);
        Vec::from_iter(used.filter(|name| is_copy(name)))
    };
    let copies = dataset.sql.as_ref().map(of_query).unwrap_or_default();
    let passes_it_on = |text: &String| {
        let Ok(expression) = Expression::parse(text) else { return false };
        let mut used = expression.references.iter().filter_map(|it| scope.resolve(it, &Place::default()).ok());
        let is_it = |alias: &str| dataset.input(alias).as_ref() == Some(input) && refers(dataset, alias);
        expression.only_chooses()
            && used.any(|it| match it.alias.as_deref() {
                Some(QUERY_ALIAS) if dataset.sql.is_some() => copies.contains(&it.column),
                alias => it.column == *column && alias.is_some_and(is_it),
            })
    };
    dataset.mappings.iter().filter(|(_, text)| passes_it_on(text)).map(|(name, _)| name).collect()
}
