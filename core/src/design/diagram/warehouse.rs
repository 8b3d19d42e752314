//! The home page's graph: datastores, and the interfaces between them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Block, BlockKind, Diagram, Sketch};
use crate::api::LastSteps;
use crate::project::{DatastoreRef, Interface, Location, Object, Project};
use crate::words::counted;

pub fn warehouse(project: &Project, last: &LastSteps) -> Diagram {
    let (mut sketch, mut by_name) = (Sketch::default(), BTreeMap::new());
    for (reference, datastore) in &project.datastores {
        let home = project.models.get(&reference.model).map(|model| match model.location {
            Location::Files(_) => "file",
            Location::Schema(_) => "table",
            Location::Calendar(_) => "calendar",
            Location::Database(ref database) => database.system.title(),
        });
        let home = home.map(|home| format!("{home} · "));
        let line = format!("{}{}", home.unwrap_or_default(), counted(datastore.columns.len() as u64, "column"));
        let block = Block::new(BlockKind::Source, reference.to_string(), [line]);
        let object = Some(Object::Datastore(reference.clone()));
        by_name.insert(reference.to_string(), sketch.add(Block { object, ..block }, None));
    }
    for (name, interface) in &project.interfaces {
        let object = Some(Object::Interface(name.clone()));
        by_name.insert(name.clone(), sketch.add(Block { object, ..loader(name, interface, last) }, None));
    }
    let mut lookups = BTreeSet::new();
    for (index, interface) in (project.datastores.len()..).zip(project.interfaces.values()) {
        let sources = interface.datasets.iter().flat_map(|dataset| dataset.sources.values());
        let inputs: BTreeSet<_> = sources.filter_map(|source| by_name.get(source)).collect();
        let looked_up = interface.datasets.iter().flat_map(|dataset| dataset.lookups.values());
        let looked_up: BTreeSet<_> = looked_up.filter_map(|it| by_name.get(&it.datastore.to_string())).collect();
        lookups.extend(looked_up.difference(&inputs).map(|input| (**input, index)));
        sketch.edges.extend(inputs.union(&looked_up).filter(|input| ***input != index).map(|input| (**input, index)));
        let target = interface.target.as_ref().and_then(|target| by_name.get(&target.to_string()));
        sketch.edges.extend(target.map(|target| (index, *target)));
        let closure = interface.target.as_ref().map(DatastoreRef::closure).filter(|it| project.provided.contains(it));
        sketch.edges.extend(closure.and_then(|it| by_name.get(&it.to_string())).map(|closure| (index, *closure)));
    }
    let mut diagram = sketch.lay_out(format!("Datastores and interfaces of {}", project.settings.name));
    diagram.edges.iter_mut().for_each(|edge| edge.is_lookup = lookups.contains(&(edge.from, edge.to)));
    diagram
}

fn loader(name: &str, interface: &Interface, last: &LastSteps) -> Block {
    if interface.target.is_none() {
        return Block::new(BlockKind::Step, name, ["reusable step".to_owned()]);
    }
    let step = last.get(name).map(|(_, step)| step);
    let outcome = match step {
        Some(step) => step.status.has_loaded().then(|| counted(step.counts.read, "row")),
        None => Some("never run".to_owned()),
    };
    let strategy = interface.load.strategy.map_or("no strategy", |strategy| strategy.word());
    let line = outcome.map_or(strategy.to_owned(), |outcome| format!("{strategy} · {outcome}"));
    let (status, error) = (step.map(|step| step.status), step.and_then(|step| step.error.clone()));
    Block { status, error, ..Block::new(BlockKind::Interface, name, [line]) }
}
