//! A query as an interface: a drawing where that gives the same rows, and otherwise a SQL step.

use std::sync::Arc;

use super::draw::{Drawing, Why, draw, make_faithful};
use super::query::{Described, describe};
use super::{Binder, Refused, first_error};
use crate::api::Imported;
use crate::expr::{Expression, parse_select, replace};
use crate::flow::{Scope, completed};
use crate::format::without_mark;
use crate::project::{
    Dataset, DatastoreRef, Interface, Load, Location, Object, Project, QUERY_ALIAS, Strategy, check_name, find,
    unique_name,
};
use crate::query::Query;
use crate::words::{did_you_mean, listed};

pub use super::convert::convert;

/// Whether a query would take the place of nothing in it.
pub fn is_empty(interface: &Interface) -> bool {
    interface.datasets.iter().all(|dataset| dataset.sources.is_empty() && dataset.sql.is_none())
}

/// Whether pasted text is meant as one.
pub fn looks_like_query(text: &str) -> bool {
    let mut rest = without_mark(text);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
        let end = [("--", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| rest.starts_with(start));
        let Some((_, after)) = end.and_then(|(_, end)| rest.split_once(end)) else { break };
        rest = after;
    }
    let word = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    ["select", "with", "from", "values", "pivot", "unpivot"].iter().any(|start| start.eq_ignore_ascii_case(word))
}

/// A new interface. With `replaces`, a target with other columns gets the query's.
pub fn import(
    project: &Project,
    text: &str,
    name: &str,
    (target, replaces): (&DatastoreRef, bool),
    binder: &mut dyn Binder,
) -> Result<Imported, Refused> {
    check_name(name)?;
    let (query, mut project) = (Query::new(without_mark(text)), project.clone());
    let mut dropped_steps = own_steps(&project, name, &query);
    project.interfaces.retain(|name, _| !dropped_steps.contains(name));
    let described = describe(&project, &query, binder)?;
    let is_alike = project.datastores.get(target).is_some_and(|old| {
        let is_there = |(name, data_type)| find(&old.columns, name).is_some_and(|(_, it)| it.data_type == data_type);
        old.columns.len() == described.columns.len()
            && described.columns.iter().all(|(name, it)| is_there((name, it.clone())))
    });
    if replaces && !is_alike {
        project.datastores.remove(target);
    }
    let base = Interface { target: Some(target.clone()), ..Interface::default() };
    let imported = fill(project, name, base, &described, binder)?;
    dropped_steps.retain(|step| !imported.interfaces.contains_key(step));
    Ok(Imported { dropped_steps, ..imported })
}

/// The reusable steps that an earlier import made for this interface, and that nothing else reads.
fn own_steps(project: &Project, name: &str, query: &Query) -> Vec<String> {
    let mut own = vec![name.to_owned()];
    loop {
        let is_next = |(step, interface): &(&String, &Arc<Interface>)| {
            let mut readers = project.interfaces.iter().filter(|(_, it)| it.has_input(step)).peekable();
            (interface.target.is_none() && step.starts_with(&format!("{name}_")) && !own.contains(step))
                && (readers.peek().is_some() && readers.all(|(reader, _)| own.contains(reader)))
                && query.tables().iter().all(|table| project.source_named(table).as_ref() != Some(step))
        };
        let Some((step, _)) = project.interfaces.iter().find(is_next) else { return own.split_off(1) };
        own.push(step.clone());
    }
}

/// Into an interface that [is empty](is_empty). Unless it is a reusable step, it gets a target if it has none.
pub fn paste(project: &Project, name: &str, text: &str, binder: &mut dyn Binder) -> Result<Imported, Refused> {
    let old = interface(project, name)?;
    if !is_empty(old) {
        return Err("a query can be pasted only where there is no source yet".to_owned().into());
    }
    let is_step = !project.source_columns(name).is_empty() || project.interfaces.values().any(|it| it.has_input(name));
    let target = match &old.target {
        None if !is_step => {
            let schemas = project.models.iter().filter(|(_, model)| matches!(model.location, Location::Schema(_)));
            let model = schemas.map(|(name, _)| name).min_by_key(|name| *name != "dw");
            let model =
                model.ok_or_else(|| "there is no warehouse schema for its table: add such a model first".to_owned())?;
            let is_taken = |name: &str| project.is_taken(&Object::Datastore(DatastoreRef::new(model, name)), None);
            Some(DatastoreRef::new(model, unique_name(name, is_taken)))
        }
        target => target.clone(),
    };
    let described = describe(project, &Query::new(without_mark(text)), binder)?;
    fill(project.clone(), name, Interface { target, ..old.clone() }, &described, binder)
}

pub(super) fn interface<'a>(project: &'a Project, name: &str) -> Result<&'a Interface, Refused> {
    project.check_editable(&Object::Interface(name.to_owned()))?;
    let unknown = || format!("there is no interface `{name}`{}", did_you_mean(name, project.interfaces.keys()));
    Ok(project.interfaces.get(name).ok_or_else(unknown)?)
}

/// `base` gives all but the logic. A target without columns gets the query's.
fn fill(
    mut project: Project,
    name: &str,
    mut base: Interface,
    described: &Described,
    binder: &mut dyn Binder,
) -> Result<Imported, Refused> {
    let (mut imported, mut loads) = (Imported::default(), String::new());
    if let Some(target) = &base.target {
        if !project.models.get(&target.model).is_some_and(|model| matches!(model.location, Location::Schema(_))) {
            return Err(format!("a target is in a model of a warehouse schema, and `{}` is none", target.model).into());
        }
        base.load = Load { strategy: base.load.strategy.or(Some(Strategy::Replace)), ..base.load };
        let old = project.datastores.get(target).map(Arc::as_ref).cloned().unwrap_or_default();
        if old.columns.is_empty() {
            let table = crate::project::Datastore { columns: described.table().columns, ..old };
            project.datastores.insert(target.clone(), Arc::new(table.clone()));
            imported.datastores.insert(target.clone(), table);
            loads = format!(" It loads the new table `{target}`.");
        } else {
            for (column, given) in &described.columns {
                let (_, own) =
                    find(&old.columns, column).ok_or_else(|| format!("`{target}` has no column `{column}`"))?;
                if own.data_type != *given {
                    let note = format!(
                        "`{target}` keeps its own types: `{column}` is {}, and the query's is {given}.",
                        own.data_type
                    );
                    imported.report.differs("", note);
                }
            }
            loads = format!(" It loads `{target}`.");
        }
    }
    described.notes.iter().for_each(|note| imported.report.differs("", note));
    match drawn(&project, name, &base, described, binder) {
        Ok(drawing) => keep(&mut imported, name, drawing),
        Err(why) => {
            let step = Interface {
                datasets: described.as_step(&project, base.target.is_some()).datasets,
                distinct: false,
                ..base
            };
            project.interfaces.insert(name.to_owned(), Arc::new(step.clone()));
            if let Some(error) = first_error(&project, name, binder) {
                return Err(error.message.into());
            }
            imported.interfaces.insert(name.to_owned(), step);
            imported.report.summary = format!("`{name}` is a SQL step, because {why}.");
        }
    }
    imported.report.summary += &loads;
    Ok(imported)
}

fn drawn(
    project: &Project,
    name: &str,
    base: &Interface,
    described: &Described,
    binder: &mut dyn Binder,
) -> Result<Drawing, Why> {
    if described.query.is_data_dependent() {
        return Err("a drawing has no PIVOT or UNPIVOT".to_owned());
    }
    let columns: Vec<&String> = described.columns.keys().collect();
    let mut drawing = draw(project, name, &parse_select(described.query.text())?, &columns)?;
    let Interface { datasets, distinct, .. } = drawing.interface;
    drawing.interface = Interface { datasets, distinct, ..base.clone() };
    make_faithful(project, name, &mut drawing, &described.columns, binder)?;
    Ok(drawing)
}

fn keep(imported: &mut Imported, name: &str, drawing: Drawing) {
    let steps = match drawing.steps.len() {
        0 => String::new(),
        1 => format!(", with the reusable step {}", listed(drawing.steps.keys())),
        _ => format!(", with the reusable steps {}", listed(drawing.steps.keys())),
    };
    imported.report.summary = format!("`{name}` is drawn{steps}.");
    if drawing.drops_order {
        imported.report.differs("", "Its ORDER BY is gone, since a table has no order.");
    }
    if drawing.casts_quotients {
        imported.report.differs(
            "",
            "Quotients are cast to DOUBLE, as DuckDB computes them. Without the cast they would be exact.",
        );
    }
    imported.interfaces.extend(drawing.steps);
    imported.interfaces.insert(name.to_owned(), drawing.interface);
}

/// An interface with each of its queries as a drawing.
pub fn draw_it(project: &Project, name: &str, binder: &mut dyn Binder) -> Result<Imported, Refused> {
    let (old, mut project) = (interface(project, name)?, project.clone());
    if let Some(error) = first_error(&project, name, binder) {
        return Err(format!("it can't be drawn until this is fixed: {}", error.message).into());
    }
    let cannot = |why: Why| format!("it can't be drawn, because {why}");
    let is_alone = |dataset: &Dataset| {
        (old.datasets.len() == 1 && !old.distinct && old.load.expressions().next().is_none())
            && (dataset.lookups.is_empty() && dataset.filters.is_empty() && dataset.mappings.is_empty())
            && old.load.strategy != Some(Strategy::Aggregate)
    };
    let mut whole = Drawing { interface: completed(&project, old).into_owned(), ..Drawing::default() };
    for (index, dataset) in old.datasets.iter().enumerate() {
        let Some(query) = &dataset.sql else { continue };
        let described = describe(&project, query, binder)?;
        if is_alone(dataset) {
            whole = drawn(&project, name, old, &described, binder).map_err(cannot)?;
            break;
        }
        let own =
            unique_name(&format!("{name}_query"), |name| project.is_taken(&Object::Interface(name.to_owned()), None));
        let mut part = drawn(&project, &own, &Interface::default(), &described, binder).map_err(cannot)?;
        if !merge(&project, &mut whole.interface, index, &part.interface) {
            let dataset = &mut whole.interface.datasets[index];
            (dataset.sql, dataset.sources) = (None, [(QUERY_ALIAS.to_owned(), own.clone())].into());
            part.steps.insert(own, part.interface);
        }
        project.interfaces.extend(part.steps.iter().map(|(name, step)| (name.clone(), Arc::new(step.clone()))));
        whole.steps.extend(part.steps);
        whole.drops_order |= part.drops_order;
        whole.casts_quotients |= part.casts_quotients;
    }
    project.interfaces.extend(whole.steps.iter().map(|(name, step)| (name.clone(), Arc::new(step.clone()))));
    project.interfaces.insert(name.to_owned(), Arc::new(whole.interface.clone()));
    if let Some(error) = first_error(&project, name, binder) {
        return Err(cannot(format!("a drawing of it would have the error: {}", error.message)).into());
    }
    let mut imported = Imported::default();
    keep(&mut imported, name, whole);
    let has_comments = |query: &Query| {
        let ends = [0].into_iter().chain(query.tokens().iter().map(|token| token.range.end));
        let starts = query.tokens().iter().map(|token| token.range.start).chain([query.text().len()]);
        ends.zip(starts).filter_map(|(end, start)| query.text().get(end..start)).any(|gap| gap.contains(['-', '/']))
    };
    if old.datasets.iter().flat_map(|dataset| &dataset.sql).any(has_comments) {
        imported.report.differs("", "Its comments are gone.");
    }
    Ok(imported)
}

/// Puts the drawing of a dataset's query in the query's place, if it makes each row of one joined row. Otherwise, or if
/// other datasets share the settings of the load, it does nothing.
fn merge(project: &Project, interface: &mut Interface, index: usize, drawing: &Interface) -> bool {
    let ([inner], outer) = (&drawing.datasets[..], interface.datasets[index].clone()) else { return false };
    let is_of_row =
        |text: &String| Expression::parse(text).is_ok_and(|it| !it.has_aggregate && !it.has_window && !it.varies);
    let is_shared = interface.datasets.len() > 1 && interface.load.expressions().next().is_some();
    let is_taken = inner.sources.keys().any(|alias| find(&outer.lookups, alias).is_some());
    if drawing.distinct || is_shared || is_taken || !inner.mappings.values().chain(&inner.filters).all(is_of_row) {
        return false;
    }
    let scope = Scope::of_dataset(project, &outer);
    let mut dataset =
        Dataset { sql: None, sources: inner.sources.clone(), joins: inner.joins.clone(), ..outer.clone() };
    for text in texts_beside(&mut dataset, &mut interface.load) {
        *text = with_columns(text, &scope, &mut |alias, column, is_whole| {
            let (_, value) = find(&inner.mappings, column).filter(|_| alias == QUERY_ALIAS)?;
            let is_plain = is_whole || Expression::parse(value).is_ok_and(|it| it.is_column());
            Some(if is_plain { value.clone() } else { format!("({value})") })
        });
    }
    dataset.filters.splice(0..0, inner.filters.iter().cloned());
    interface.datasets[index] = dataset;
    true
}

/// The expressions that work on a dataset's joined rows.
pub(super) fn texts_beside<'a>(dataset: &'a mut Dataset, load: &'a mut Load) -> impl Iterator<Item = &'a mut String> {
    let lookups = dataset.lookups.values_mut().flat_map(|lookup| lookup.texts_mut());
    dataset.mappings.values_mut().chain(&mut dataset.filters).chain(lookups).chain(load.texts_mut())
}

/// `other` is given the alias and name of each column, and whether that is the whole expression. It may give a text for it.
pub(super) fn with_columns(
    text: &str,
    scope: &Scope,
    other: &mut dyn FnMut(&str, &str, bool) -> Option<String>,
) -> String {
    let Ok(expression) = Expression::parse(text) else { return text.to_owned() };
    let replacements = expression.references.iter().filter_map(|reference| {
        let used = scope.resolve(reference, &Default::default()).ok()?;
        let last = reference.parts.iter().rev().nth(used.fields.len())?;
        let new = other(used.alias.as_deref()?, &used.column, expression.is_column() && used.fields.is_empty())?;
        Some((reference.range().start..last.range.end, new))
    });
    replace(text, replacements.collect())
}
