//! A drawing as a SQL step.
//!
//! What a query can't say stays beside it: lookups, the settings of the load, and the expressions that need those.

use std::sync::Arc;

use indexmap::IndexMap;

use super::draw::holds;
use super::sql::{interface, texts_beside, with_columns};
use super::{Binder, Refused, first_error};
use crate::api::{ImportReport, Imported};
use crate::compile::{Compiled, Options};
use crate::design::select::own_query;
use crate::expr::{column_text, word_text};
use crate::flow::{Branch, Flow, Input, Level, Scope, Values};
use crate::project::{
    Dataset, Filtered, Interface, JoinKind, Load, Object, Project, QUERY_ALIAS, Strategy, find, same_name, unique_name,
};
use crate::query::Query;

pub fn convert(project: &Project, name: &str, binder: &mut dyn Binder) -> Result<Imported, Refused> {
    let old = interface(project, name)?;
    let cannot = |why: &str| Refused::from(format!("it can't be converted to SQL{why}"));
    if old.datasets.iter().any(|dataset| dataset.sql.is_some()) {
        return Err(cannot(", since it has a query already"));
    }
    if let Some(error) = first_error(project, name, binder) {
        return Err(cannot(&format!(" until this is fixed: {}", error.message)));
    }
    let flow = Flow::analyse(project, name, &Values::default());
    let compiled = binder.compile(Options { notes_departures: true, ..Options::default() }, &flow);
    let has_settings = old.load.expressions().next().is_some() || old.load.strategy == Some(Strategy::Aggregate);
    if has_settings && old.datasets.len() > 1 {
        return Err(cannot(", since its datasets share an expression of the load"));
    }
    if flow.body.branches.iter().any(has_late_condition) {
        return Err(cannot(
            ", since it joins two sources again before an outer join: put that condition into their first join",
        ));
    }
    let is_plain = !has_settings && flow.body.branches.iter().all(|branch| branch.lookups.is_empty());
    let is_as_stored = flow.body.is_row_by_row() || keeps_types(&flow, &compiled);
    let mut new = old.clone();
    if is_plain && is_as_stored {
        let mut whole = Interface { target: None, load: Load::default(), ..old.clone() };
        // Without a target, the first dataset says which columns there are, and in which order.
        let first = std::mem::take(&mut whole.datasets[0].mappings);
        let value = |column: &String| find(&first, column).map_or("NULL".to_owned(), |(_, text)| text.clone());
        whole.datasets[0].mappings = flow.body.columns.iter().map(|column| (column.clone(), value(column))).collect();
        let description = old.datasets[0].description.clone();
        new.datasets = vec![Dataset { sql: query_of(project, name, whole), description, ..Dataset::default() }];
        new.distinct = false;
    } else {
        for (index, branch) in flow.body.branches.iter().enumerate() {
            let inner = split(project, &mut new, index, branch);
            new.datasets[index].sql =
                query_of(project, name, Interface { datasets: vec![inner], ..Interface::default() });
        }
    }
    let mut project = project.clone();
    project.interfaces.insert(name.to_owned(), Arc::new(new.clone()));
    if let Some(error) = first_error(&project, name, binder) {
        return Err(cannot(&format!(", since it would have the error: {}", error.message)));
    }
    let report = report(name, [old, &new], &compiled);
    Ok(Imported { interfaces: [(name.to_owned(), new)].into(), report, ..Imported::default() })
}

/// A condition between sources that are joined already goes into `WHERE`, which comes after every outer join.
fn has_late_condition(branch: &Branch) -> bool {
    let late = branch.joins.iter().skip_while(|join| join.right.is_some());
    late.into_iter().any(|join| match join.kind {
        JoinKind::Right | JoinKind::Full => true,
        kind => kind != JoinKind::Inner && kind != JoinKind::Cross && matches!(join.right, Some(Input::Join(_))),
    })
}

/// Whether rows that are grouped or compared in the target's types are so in their own types too.
fn keeps_types(flow: &Flow, compiled: &Compiled) -> bool {
    let is_compared = flow.body.distinct || flow.body.branches.len() > 1;
    let mappings = flow.body.branches.iter().flat_map(|branch| &branch.mappings);
    mappings.filter(|it| is_compared || it.value.level() == Level::Row).all(|mapping| {
        let declared = flow.target.as_ref().and_then(|target| target.datastore.columns.get(&mapping.column));
        let given = compiled.type_at(&mapping.value.place).filter(|_| !mapping.value.expression.is_null());
        declared.zip(given).is_none_or(|(declared, given)| holds(&declared.data_type, &given.stored()))
    })
}

/// Takes out of a dataset what a query can do, and gives that. What stays names the query's columns.
fn split(project: &Project, interface: &mut Interface, index: usize, branch: &Branch) -> Dataset {
    let old = interface.datasets[index].clone();
    let scope = Scope::of_dataset(project, &old);
    let is_inner = |bound: &crate::flow::Bound| {
        bound.level() == Level::Row && !bound.columns.iter().any(|it| branch.is_lookup(it))
    };
    // Once one expression takes several rows, the others are what those are grouped by, or must see the same rows.
    let is_row_by_row = !branch.is_grouped && interface.load.strategy != Some(Strategy::Aggregate);
    let outer = &mut interface.datasets[index];
    let (sources, joins) = (std::mem::take(&mut outer.sources), std::mem::take(&mut outer.joins));
    let mut inner = Dataset { sources, joins, ..Dataset::default() };
    let is_moved = |position: usize| branch.filters.iter().any(|it| it.index == position && is_inner(&it.condition));
    outer.filters.clear();
    for (position, text) in old.filters.iter().enumerate() {
        (if is_moved(position) { &mut inner.filters } else { &mut outer.filters }).push(text.clone());
    }
    for (column, text) in &old.mappings {
        if is_row_by_row && branch.mappings.iter().any(|it| same_name(&it.column, column) && is_inner(&it.value)) {
            outer.mappings.shift_remove(column);
            inner.mappings.insert(column.clone(), text.clone());
        }
    }
    let target = interface.target.as_ref().and_then(|target| project.datastores.get(target));
    let mut passed = IndexMap::<String, String>::new();
    for text in texts_beside(outer, &mut interface.load) {
        *text = with_columns(text, &scope, &mut |alias, column, _| {
            old.sources.get(alias)?;
            let value = column_text(alias, column);
            let known =
                inner.mappings.iter().chain(&passed).find(|(_, own)| **own == value).map(|(name, _)| name.clone());
            let name = known.unwrap_or_else(|| {
                let is_taken = |name: &str| {
                    let is_declared = target.is_some_and(|target| find(&target.columns, name).is_some());
                    is_declared || find(&old.mappings, name).is_some() || find(&passed, name).is_some()
                };
                let name = unique_name(
                    &if is_taken(column) { format!("{alias}_{column}") } else { column.to_owned() },
                    is_taken,
                );
                passed.insert(name.clone(), value);
                name
            });
            Some(column_text(QUERY_ALIAS, &name))
        });
    }
    inner.mappings.extend(passed);
    inner
}

/// The `SELECT` of a reusable step, which is put in the place of the interface.
fn query_of(project: &Project, name: &str, mut step: Interface) -> Option<Query> {
    let mut project = project.clone();
    // In a query more words are keywords, and a bare name could be taken for an alias of the select list.
    for dataset in &mut step.datasets {
        let old = dataset.clone();
        let scope = Scope::of_dataset(&project, &old);
        let conditions = dataset.joins.iter_mut().map(|join| &mut join.condition);
        for text in dataset.mappings.values_mut().chain(&mut dataset.filters).chain(conditions) {
            *text = with_columns(text, &scope, &mut |alias, column, _| {
                Some(format!("{}.{}", word_text(alias), word_text(column)))
            });
        }
    }
    project.interfaces.insert(name.to_owned(), Arc::new(step));
    own_query(&Flow::analyse(&project, name, &Values::default())).map(|text| Query::new(text + "\n"))
}

fn report(name: &str, [old, new]: [&Interface; 2], compiled: &Compiled) -> ImportReport {
    let mut report = ImportReport { summary: format!("`{name}` is a SQL step now."), ..ImportReport::default() };
    if new.datasets.iter().any(|it| !it.lookups.is_empty() || !it.mappings.is_empty() || !it.filters.is_empty()) {
        report.summary +=
            " Its lookups, and the expressions that need them or the target's types, stay beside the query.";
    }
    let file = Object::Interface(name.to_owned()).file();
    for departure in compiled.departures.iter().filter(|it| it.place.file == file) {
        let (dataset, path) = departure.place.in_dataset();
        let has_stayed = match path {
            [key, column] if key == "mappings" => {
                new.datasets.get(dataset).is_some_and(|it| it.mappings.contains_key(column))
            }
            [key, ..] => key == "lookups" || key == "load",
            [] => false,
        };
        if !has_stayed {
            report.differs("", format!("Values may change: the drawing {}.", departure.difference));
        }
    }
    let drops_rows = old.load.strategy.is_some_and(|it| it.takes("filtered")) && old.load.filtered != Filtered::Keep;
    if drops_rows && old.datasets.iter().any(|dataset| !dataset.filters.is_empty()) {
        report.differs("", "A stored row that stops passing a filter of the query now stays in the target.");
    }
    if old.load.max_rejects != Load::default().max_rejects {
        report.differs("", "A bad value in a source now fails the step, where it made a reject.");
    }
    report
}
