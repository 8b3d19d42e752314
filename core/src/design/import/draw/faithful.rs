//! What takes types to tell: whether a drawing computes the values that DuckDB computes for its query.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Drawing, Why};
use crate::compile::expression::arithmetic::common_decimal;
use crate::compile::expression::departure::Departure;
use crate::compile::{Compiled, Options};
use crate::design::import::Binder;
use crate::flow::{Body, Flow, Values};
use crate::project::{Interface, Object, Project, find};
use crate::types::{DataType, Kind};

/// `project` has the drawing's target, and `columns` are the query's.
pub(in crate::design::import) fn make_faithful(
    project: &Project,
    name: &str,
    drawing: &mut Drawing,
    columns: &IndexMap<String, DataType>,
    binder: &mut dyn Binder,
) -> Result<(), Why> {
    let (mut flow, mut compiled) = bound(project, name, drawing, binder);
    let mut is_cast = false;
    for Departure { place, floating, .. } in &compiled.departures {
        let (dataset, path) = place.in_dataset();
        let dataset = own(name, drawing, &place.file).and_then(|interface| interface.datasets.get_mut(dataset));
        let text = dataset.and_then(|dataset| match path {
            [key, column] if key == "mappings" => dataset.mappings.get_mut(column),
            [key, index] if key == "filters" => dataset.filters.get_mut(index.parse::<usize>().ok()?),
            [key, index, _] if key == "joins" => {
                Some(&mut dataset.joins.get_mut(index.parse::<usize>().ok()?)?.condition)
            }
            _ => None,
        });
        if let Some((text, floating)) = text.zip(floating.as_ref()) {
            text.clone_from(floating);
            is_cast = true;
        }
    }
    if is_cast {
        (flow, compiled) = bound(project, name, drawing, binder);
    }
    if let Some(error) = flow.diagnostics.iter().chain(&compiled.diagnostics).find(|it| it.is_error()) {
        return Err(format!("a drawing of it would have the error: {}", error.message));
    }
    if let Some(departure) = compiled.departures.iter().find(|it| own(name, drawing, &it.place.file).is_some()) {
        return Err(format!("a drawing {}", departure.difference));
    }
    for body in flow.steps.iter().filter(|step| drawing.steps.contains_key(&step.name)).chain([&flow.body]) {
        if let Some(column) = body.columns.iter().find(|column| !are_alike(&types(body, column, &compiled))) {
            return Err(format!(
                "the sides of a set operation give `{column}` types that a drawing joins in another way"
            ));
        }
    }
    for (column, wanted) in columns {
        let given = types(&flow.body, column, &compiled);
        let is_kept = match &given[..] {
            [only] => is_same(only, wanted),
            _ => are_alike(&[&given[..], std::slice::from_ref(wanted)].concat()),
        };
        if !is_kept {
            return Err(format!("a drawing would give `{column}` another type than {wanted}"));
        }
        let declared = flow.target.as_ref().and_then(|target| find(&target.datastore.columns, column));
        if declared.is_some_and(|(_, it)| !holds(&it.data_type, wanted)) && !flow.body.is_row_by_row() {
            return Err(format!("a drawing would compare `{column}` in the target's type, and the query as {wanted}"));
        }
    }
    drawing.casts_quotients = is_cast;
    Ok(())
}

fn bound(project: &Project, name: &str, drawing: &Drawing, binder: &mut dyn Binder) -> (Flow, Compiled) {
    let mut project = project.clone();
    project.interfaces.extend(drawing.steps.iter().map(|(name, step)| (name.clone(), Arc::new(step.clone()))));
    project.interfaces.insert(name.to_owned(), Arc::new(drawing.interface.clone()));
    let flow = Flow::analyse(&project, name, &Values::default());
    let compiled = binder.compile(Options { notes_departures: true, ..Options::default() }, &flow);
    (flow, compiled)
}

/// The part of the drawing that has this file. What else it reads means the same to a query.
fn own<'a>(name: &str, drawing: &'a mut Drawing, file: &str) -> Option<&'a mut Interface> {
    let Ok(Object::Interface(owner)) = Object::of_file(file) else { return None };
    if owner == name { Some(&mut drawing.interface) } else { drawing.steps.get_mut(&owner) }
}

/// In each dataset where the column isn't plainly NULL.
fn types(body: &Body, column: &str, compiled: &Compiled) -> Vec<DataType> {
    let mappings = body.branches.iter().flat_map(|branch| &branch.mappings);
    let own = mappings.filter(|it| crate::project::same_name(&it.column, column) && !it.value.expression.is_null());
    own.filter_map(|mapping| compiled.type_at(&mapping.value.place)).map(DataType::stored).collect()
}

/// But for the digits before the point.
fn is_same(a: &DataType, b: &DataType) -> bool {
    a == b || a.exact().zip(b.exact()).is_some_and(|((_, a), (_, b))| a == b)
}

/// Whether values that differ stay different in this type.
pub(in crate::design::import) fn holds(to: &DataType, from: &DataType) -> bool {
    to.stored() == *from || to.exact().zip(from.exact()).is_some_and(|((_, to), (_, from))| to >= from)
}

/// Whether their values are the same in the common type, by whichever way they get there.
fn are_alike(types: &[DataType]) -> bool {
    let is_number = |it: &DataType| it.exact().is_some() || it.to_string() == "DOUBLE";
    let is_moment = |it: &DataType| it.kind() == Kind::Date || it.to_string() == "TIMESTAMP";
    types.windows(2).all(|pair| is_same(&pair[0], &pair[1]))
        || (types.iter().all(is_number) && common_decimal(types).is_none())
        || types.iter().all(is_moment)
}
