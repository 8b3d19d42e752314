//! The flow that loaded a dimension's versions, made again after the interface has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::analyse::analysed;
use super::{Flow, Origin, Read, Target, Values, completed};
use crate::diagnostic::Diagnostic;
use crate::expr::Functions;
use crate::project::{Column, Datastore, Interface, Load, Project, Strategy, same_name};
use crate::types::DataType;

#[derive(Serialize, Deserialize)]
struct Design {
    /// The interface comes last, after its steps.
    interfaces: IndexMap<String, Interface>,
    columns: IndexMap<String, DataType>,
    variables: BTreeMap<String, String>,
    /// Those of each datastore that it read.
    filters: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "Functions::is_empty")]
    functions: Functions,
}

pub(super) fn design(project: &Project, flow: &Flow, target: &Target) -> String {
    let names = flow.steps.iter().chain([&flow.body]).map(|body| &body.name);
    let bare = |name: &String| {
        let mut interface = Interface::clone(project.interfaces.get(name)?);
        if interface.target.is_some() {
            // Written out, a query's mappings can follow a rename of the target's columns.
            let whole = completed(project, &interface).into_owned();
            interface.datasets.iter_mut().zip(whole.datasets).for_each(|(own, whole)| own.mappings = whole.mappings);
        }
        let load = Load { changed_on: interface.load.changed_on.clone(), ..Load::default() };
        Some((name.clone(), Interface { description: String::new(), load, ..interface }))
    };
    let columns = target.declared().map(|(name, column)| (name.clone(), column.data_type.clone())).collect();
    let variables = flow.variables.iter().filter_map(|it| Some((it.name.clone(), it.value.clone()?))).collect();
    let filters = flow.reads.iter().map(|read| (read.reference.to_string(), read.datastore.filters.clone())).collect();
    let mut functions = project.settings.functions.clone();
    functions.retain(|name, _| flow.functions.contains(name));
    functions.values_mut().for_each(|function| function.description.clear());
    serde_json::to_string(&Design {
        interfaces: names.filter_map(bare).collect(),
        columns,
        variables,
        filters,
        functions,
    })
    .unwrap_or_default()
}

/// An earlier design with its target's columns as `follow` names them now, and without those that it gives no name.
pub fn renamed_design(design: &str, follow: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    fn rekey<T>(map: &mut IndexMap<String, T>, follow: &dyn Fn(&str) -> Option<String>) {
        *map = std::mem::take(map).into_iter().filter_map(|(name, it)| Some((follow(&name)?, it))).collect();
    }
    let mut design: Design = serde_json::from_str(design).ok()?;
    rekey(&mut design.columns, follow);
    design.interfaces.last_mut()?.1.datasets.iter_mut().for_each(|dataset| rekey(&mut dataset.mappings, follow));
    serde_json::to_string(&design).ok()
}

/// The flow of an earlier [design](Target::design), over the project's datastores as they are now. It gives at least
/// the `wanted` columns, under the names and in the types that they had. Its first reads are those of `now`,
/// and it has others only where those lack a column. `None` if the project no longer allows it.
pub fn earlier_flow(project: &Project, now: &Flow, design: &str, wanted: &[&String]) -> Option<Flow> {
    let Design { mut interfaces, columns, variables, filters, functions } = serde_json::from_str(design).ok()?;
    let ((name, mut interface), reference) = (interfaces.pop()?, now.target.as_ref()?.reference.clone());
    let mut project = project.clone();
    project.settings.functions.extend(functions);
    for (reference, datastore) in &mut project.datastores {
        if let Some(filters) = filters.get(&reference.to_string()) {
            Arc::make_mut(datastore).filters.clone_from(filters);
        }
    }
    project.interfaces.extend(interfaces.into_iter().map(|(name, step)| (name, Arc::new(step))));
    let columns = columns.into_iter().map(|(name, data_type)| (name, Column::new(data_type))).collect();
    project.datastores.insert(reference.clone(), Arc::new(Datastore { columns, ..Datastore::default() }));
    (interface.target, interface.load.strategy) = (Some(reference), Some(Strategy::Replace));

    let values = Values { variables, instant: now.instant, ..Values::default() };
    let mut analyse = |interface: &Interface| {
        project.interfaces.insert(name.clone(), Arc::new(interface.clone()));
        let flow = analysed(&project, &name, &values, false);
        // A query's columns may have served settings or columns that this flow lacks.
        let is_spare = |it: &Diagnostic| flow.queries().any(|query| query.select.is_some() && query.place == it.place);
        let is_sound = !flow.diagnostics.iter().any(|it| it.is_error() && !is_spare(it));
        (is_sound && flow.variables.iter().all(|it| it.value.is_some())).then_some(flow)
    };
    let flow = analyse(&interface).or_else(|| {
        // Another column may have lost its source since.
        for dataset in &mut interface.datasets {
            dataset.mappings.retain(|column, _| wanted.iter().any(|it| same_name(it, column)));
        }
        analyse(&interface)
    })?;
    Some(sharing_reads(flow, now))
}

fn sharing_reads(mut flow: Flow, now: &Flow) -> Flow {
    let mut reads = now.reads.clone();
    let mut position = |read: Read| {
        let has_it = |own: &Read| {
            (&own.reference, &own.datastore.filters) == (&read.reference, &read.datastore.filters)
                && read.columns.iter().all(|it| own.columns.contains(it) && !own.spare.contains(it))
        };
        reads.iter().position(has_it).unwrap_or_else(|| {
            reads.push(read.clone());
            reads.len() - 1
        })
    };
    let positions: Vec<usize> = std::mem::take(&mut flow.reads).into_iter().map(&mut position).collect();
    for branch in flow.steps.iter_mut().chain([&mut flow.body]).flat_map(|body| &mut body.branches) {
        branch.lookups.iter_mut().for_each(|lookup| lookup.read = positions[lookup.read]);
        for source in &mut branch.sources {
            if let Origin::Read(read) = &mut source.origin {
                *read = positions[*read];
            }
        }
    }
    // A datastore's filter names a variable by its position in the flow that read it.
    let own = flow.variables.len();
    for filter in reads.iter_mut().take(now.reads.len()).flat_map(|read| &mut read.filters) {
        filter.variables.iter_mut().for_each(|variable| *variable += own);
    }
    reads.iter_mut().for_each(|read| read.constraints.clear());
    flow.variables.extend(now.variables.iter().cloned());
    Flow { reads, erased: now.erased.clone(), ..flow }
}
