//! The home page's graph: the sources, and each load with its table as one box.

use std::collections::{BTreeMap, BTreeSet};

use super::{Block, BlockKind, Diagram, GridPoint, Sketch};
use crate::api::{Freshness, LastSteps, Status};
use crate::project::{DatastoreRef, Interface, Object, Project};
use crate::words::grouped;

/// It fills `room` as far as it can.
pub fn warehouse(project: &Project, last: &LastSteps, room: GridPoint) -> Diagram {
    let (mut sketch, mut by_name) = (Sketch::default(), BTreeMap::new());
    let mut loaders: BTreeMap<&DatastoreRef, usize> = BTreeMap::new();
    project.interfaces.values().filter_map(|it| it.target.as_ref()).for_each(|it| *loaders.entry(it).or_default() += 1);
    for reference in project.datastores.keys().filter(|it| loaders.get(it) != Some(&1)) {
        let block = Block::new(BlockKind::Source, reference.to_string(), None);
        let object = Some(Object::Datastore(reference.clone()));
        by_name.insert(reference.to_string(), sketch.add(Block { object, ..block }, None));
    }
    let first = sketch.boxes.len();
    for (name, interface) in &project.interfaces {
        let table =
            interface.target.as_ref().filter(|it| loaders.get(it) == Some(&1) && project.datastores.contains_key(it));
        let object = Some(Object::Interface(name.clone()));
        let index = sketch.add(Block { object, ..loader(name, interface, table, last) }, None);
        by_name.extend(table.map(ToString::to_string).into_iter().chain([name.clone()]).map(|name| (name, index)));
    }
    for (source, line) in stale_sources(project, last) {
        if let Some(block) = by_name.get(&source).map(|index| &mut sketch.boxes[*index]) {
            block.lines.push(line);
            block.status = block.status.or(Some(Status::Warned));
        }
    }
    let mut lookups = BTreeSet::new();
    for (index, interface) in (first..).zip(project.interfaces.values()) {
        let sources = interface.datasets.iter().flat_map(|dataset| project.sources_of(dataset));
        let sources = sources.chain(interface.load.shared.iter().map(ToString::to_string));
        let inputs: BTreeSet<_> = sources.filter_map(|source| by_name.get(&source)).collect();
        let looked_up = interface.datasets.iter().flat_map(|dataset| dataset.lookups.values());
        let looked_up: BTreeSet<_> = looked_up.filter_map(|it| by_name.get(&it.datastore.to_string())).collect();
        lookups.extend(looked_up.difference(&inputs).map(|input| (**input, index)));
        sketch.edges.extend(inputs.union(&looked_up).filter(|input| ***input != index).map(|input| (**input, index)));
        let closure = interface.target.as_ref().map(DatastoreRef::closure).filter(|it| project.provided.contains(it));
        let outputs = interface.target.iter().chain(&closure).filter_map(|it| by_name.get(&it.to_string()));
        sketch.edges.extend(outputs.filter(|output| **output != index).map(|output| (index, *output)));
    }
    let mut diagram = sketch.lay_out(format!("Datastores and interfaces of {}", project.settings.name), Some(room));
    diagram.edges.iter_mut().for_each(|edge| edge.is_lookup = lookups.contains(&(edge.from, edge.to)));
    diagram
}

/// The sources that were stale when they were last read, each with a line that says so.
fn stale_sources(project: &Project, last: &LastSteps) -> BTreeMap<String, String> {
    let steps = last.iter().filter(|(name, _)| project.interfaces.contains_key(*name));
    let mut all: Vec<&Freshness> = steps.flat_map(|(_, (_, step))| &step.freshness).collect();
    all.sort_by_key(|it| it.checked);
    let latest: BTreeMap<_, _> = all.into_iter().map(|it| (&it.source, it)).collect();
    let line = |it: &Freshness| it.newest.map_or("stale: no rows".to_owned(), |time| format!("stale: {}", time.date()));
    let is_checked = |it: &Freshness| {
        it.source
            .parse()
            .is_ok_and(|own: DatastoreRef| project.datastores.get(&own).is_some_and(|it| it.fresh.is_some()))
    };
    latest.into_values().filter(|it| it.is_stale && is_checked(it)).map(|it| (it.source.clone(), line(it))).collect()
}

/// `table` is its target, unless that has a box of its own.
fn loader(name: &str, interface: &Interface, table: Option<&DatastoreRef>, last: &LastSteps) -> Block {
    if interface.target.is_none() {
        return Block::new(BlockKind::Step, name, ["reusable step".to_owned()]);
    }
    let step = last.get(name).map(|(_, step)| step);
    let outcome = match step {
        Some(step) => step.status.has_loaded().then(|| format!("{} read", grouped(step.counts.read))),
        None => Some("never run".to_owned()),
    };
    let strategy = interface.load.strategy_name().unwrap_or("no strategy");
    let line = outcome.map_or(strategy.to_owned(), |outcome| format!("{strategy} · {outcome}"));
    let by = table.filter(|table| table.name != name).map(|_| format!("by {name}"));
    let title = table.map_or(name.to_owned(), ToString::to_string);
    let (status, error) = (step.map(|step| step.status), step.and_then(|step| step.error.clone()));
    Block { status, error, ..Block::new(BlockKind::Interface, title, by.into_iter().chain([line])) }
}
