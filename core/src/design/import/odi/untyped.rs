//! Gives a target whose model was not exported the types of what is mapped onto it.

use std::sync::Arc;

use super::stamp::Stamped;
use crate::compile::Options;
use crate::design::import::Binder;
use crate::flow::{Flow, Values};
use crate::order::Graph;
use crate::project::{DatastoreRef, Project};
use crate::types::DataType;

/// In the order of loading, so that types pass down a chain. Gives the datastores that it has changed.
pub fn settle_types(project: &mut Project, binder: &mut dyn Binder) -> Vec<DatastoreRef> {
    if project.datastores.values().all(|it| it.untyped.is_empty()) {
        return Vec::new();
    }
    let order: Vec<String> =
        Graph::new(project).select(&[]).unwrap_or_default().into_iter().map(str::to_owned).collect();
    let mut changed = Vec::new();
    for name in order {
        let target = project.interfaces.get(&name).and_then(|it| it.target.clone());
        let Some(target) = target.filter(|it| project.datastores.get(it).is_some_and(|it| !it.untyped.is_empty()))
        else {
            continue;
        };
        let found = types(project, &name, binder);
        let Some(datastore) = project.datastores.get_mut(&target).filter(|_| !found.is_empty()).map(Arc::make_mut)
        else {
            continue;
        };
        let is_untouched = datastore.is_untouched();
        for (column, data_type) in found {
            datastore.untyped.retain(|it| *it != column);
            datastore.columns.entry(column).and_modify(|it| it.data_type = data_type);
        }
        if is_untouched {
            datastore.restamp();
        }
        changed.push(target);
    }
    changed
}

fn types(project: &Project, interface: &str, binder: &mut dyn Binder) -> Vec<(String, DataType)> {
    let flow = Flow::analyse(project, interface, &Values::default());
    let is_known = flow.reads.iter().all(|read| read.columns.iter().all(|it| !read.datastore.untyped.contains(it)));
    let Some(target) = flow.target.as_ref().filter(|_| is_known) else { return Vec::new() };
    let compiled = binder.compile(Options::default(), &flow);
    let is_sound = flow.diagnostics.iter().chain(&compiled.diagnostics).all(|it| !it.is_error());
    let of = |column: &String| {
        let mappings = flow
            .body
            .branches
            .iter()
            .flat_map(|it| &it.mappings)
            .filter(|it| it.column == *column && !it.value.expression.is_null());
        let types: Vec<DataType> =
            mappings.map(|it| compiled.type_at(&it.value.place).map(DataType::stored)).collect::<Option<_>>()?;
        let data_type = match &types[..] {
            // Nothing but NULL goes into it.
            [] if is_sound => DataType::text(),
            [first, rest @ ..] if rest.iter().all(|it| it == first) => first.clone(),
            _ => return None,
        };
        Some((column.clone(), data_type))
    };
    target.datastore.untyped.iter().filter_map(of).collect()
}
