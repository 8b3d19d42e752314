//! An interface carried whole in the fragment of a `/shared#…` link.

mod add;
mod link;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::{Rows, Sample};
use crate::design::lineage::sites::sites;
use crate::design::refactor::{callers, is_called, mentions};
use crate::format;
use crate::project::{Dataset, Datastore, DatastoreRef, Location, Model, Object, Project, Rule, fold, same_name};
use crate::query::{Kind, Query};

pub use add::{Added, pattern_of};
pub use link::{MAX_LINK_BYTES, MAX_UNPACKED_BYTES};
pub use script::{compile, script};

/// Stands in for the sender's folders.
const FOLDER: &str = "data";

/// An interface and what it needs to be drawn, without anything that says where the sender's data is kept.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedInterface {
    interface: String,
    project: Project,
    samples: Vec<Sample>,
}

impl SharedInterface {
    /// Of `samples`, only the rows of datastores that the interface reads are taken. Pass none to share no rows.
    pub fn of(project: &Project, interface: &str, samples: &[Sample]) -> Result<Self, String> {
        let objects = needed(project, interface)?;
        let found = project.interfaces.get(interface).ok_or_else(|| format!("there is no interface `{interface}`"))?;
        let mut part = Project::default();
        part.settings.name = "shared".to_owned();
        part.settings.time_zone.clone_from(&project.settings.time_zone);
        for object in &objects {
            copy(project, object, &objects, &mut part);
        }
        part.provide();
        let used: Vec<_> = objects.iter().flat_map(|object| sites(project, object)).collect();
        let queries: Vec<&Query> =
            part.interfaces.values().flat_map(|it| &it.datasets).flat_map(|it| &it.sql).collect();
        let mut functions = project.settings.functions.clone();
        let mut wanted: Vec<&String> =
            project.settings.functions.keys().filter(|it| !callers(&part, it).is_empty()).collect();
        while let Some((name, _)) = project.settings.functions.iter().find(|(name, _)| {
            !wanted.contains(name) && wanted.iter().any(|own| is_called(&project.settings.functions[*own].is, name))
        }) {
            wanted.push(name);
        }
        functions.retain(|name, _| wanted.contains(&name));
        let bodies: Vec<Query> = functions.values().map(|it| Query::new(it.is.as_str())).collect();
        let words = queries.into_iter().chain(&bodies).flat_map(Query::tokens).filter(|it| it.kind == Kind::Variable);
        let words: BTreeSet<String> = words.map(|it| fold(&it.value)).collect();
        part.settings.functions = functions;
        let is_used = |name: &str| {
            words.contains(&fold(name))
                || used.iter().any(|site| match &site.expression {
                    Some(expression) => expression.variables.iter().any(|word| same_name(&word.name, name)),
                    None => site
                        .text
                        .split('$')
                        .skip(1)
                        .any(|rest| fold(rest).starts_with(&fold(name)) && mentions(rest, name)),
                })
        };
        part.settings.variables.clone_from(&project.settings.variables);
        part.settings.variables.retain(|name, _| is_used(name));

        let (reads, mut kept) = (crate::order::reads(project, found), BTreeMap::new());
        for Sample { datastore, rows, bad_cells, .. } in
            samples.iter().filter(|sample| reads.contains(&sample.datastore))
        {
            // A sample's error and warning stay behind: they name files.
            let Some((rows, shape)) = rows.as_ref().ok().zip(project.datastores.get(datastore)) else { continue };
            if !fits(rows, shape) {
                return Err(format!("the sample rows of `{datastore}` don't fit its columns"));
            }
            let bad_cells = bad_cells.iter().copied().filter(|(row, _)| *row < rows.rows.len()).collect();
            kept.insert(
                datastore,
                Sample { datastore: datastore.clone(), rows: Ok(rows.clone()), warning: None, bad_cells },
            );
        }
        let files = part
            .objects()
            .filter_map(|object| Some((object.file(), format::text_of(&part, &object)?.into())))
            .collect();
        part.files = Arc::new(files);
        Ok(Self { interface: interface.to_owned(), project: part, samples: kept.into_values().collect() })
    }

    pub fn interface(&self) -> &str {
        &self.interface
    }

    /// A project of its own, to draw and compile the interface from.
    pub fn project(&self) -> Project {
        self.project.clone()
    }

    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }
}

/// The interface, its strategy, its reusable steps, what they read or look up, its models, and what its target refers to.
fn needed(project: &Project, interface: &str) -> Result<BTreeSet<Object>, String> {
    let mut frontier = vec![Object::Settings, Object::Interface(interface.to_owned())];
    let mut found = BTreeSet::new();
    while let Some(object) = frontier.pop() {
        let file = object.file();
        if Object::of_file(&file).as_ref() != Ok(&object) {
            return Err("the interface names a source or target that no project can have".to_owned());
        }
        if project.faults.contains_key(&object) {
            return Err(format!("{file} has errors"));
        }
        if !found.insert(object.clone()) {
            continue;
        }
        if let Object::Datastore(reference) = &object {
            frontier.push(Object::Model(reference.model.clone()));
        } else if let Object::Interface(name) = &object
            && let Some(reached) = project.interfaces.get(name)
        {
            if reached.target.is_some() && name != interface {
                found.remove(&object);
                continue;
            }
            let sources = reached.datasets.iter().flat_map(Dataset::inputs).map(|(_, name)| name);
            let named = reached.datasets.iter().flat_map(|it| &it.sql).flat_map(Query::tables);
            let sources = sources.chain(named.filter_map(|table| project.source_named(table)));
            frontier
                .extend(sources.map(|name| name.parse().map_or(Object::Interface(name.clone()), Object::Datastore)));
            frontier.extend(reached.load.own_strategy().map(|name| Object::Strategy(name.to_owned())));
            let target = reached.target.iter().filter_map(|target| project.datastores.get(target));
            let parents = target.flat_map(|target| target.constraints.values()).filter_map(|c| parent(&c.rule));
            frontier.extend(
                reached.target.iter().chain(parents).chain(&reached.load.shared).cloned().map(Object::Datastore),
            );
        }
    }
    Ok(found)
}

fn parent(rule: &Rule) -> Option<&DatastoreRef> {
    match rule {
        Rule::Reference { to, .. } => Some(to),
        _ => None,
    }
}

fn copy(project: &Project, object: &Object, all: &BTreeSet<Object>, part: &mut Project) -> Option<()> {
    match object {
        Object::Model(name) => {
            let location = match &project.models.get(name)?.location {
                Location::Files(_) => Location::Files(FOLDER.to_owned()),
                Location::Database(own) => Location::Database(crate::project::Database::usual(own.system, name)),
                other => other.clone(),
            };
            part.models.insert(name.clone(), Model::new(location));
        }
        // A calendar's come with its model. A closure travels as a plain table, since its hierarchy's load doesn't.
        Object::Datastore(reference) if project.provided.contains(reference) && project.table(reference).is_none() => {}
        Object::Datastore(reference) => {
            let mut shape = Datastore::clone(project.datastores.get(reference)?);
            shape.resource = shape.resource.filter(|_| project.table(reference).is_some());
            shape
                .constraints
                .retain(|_, c| parent(&c.rule).is_none_or(|to| all.contains(&Object::Datastore(to.clone()))));
            part.datastores.insert(reference.clone(), Arc::new(shape));
        }
        Object::Interface(name) => {
            part.interfaces.insert(name.clone(), Arc::clone(project.interfaces.get(name)?));
            part.layouts.insert(name.clone(), Arc::clone(project.layouts.get(name)?));
        }
        Object::Strategy(name) => drop(part.strategies.insert(name.clone(), Arc::clone(project.strategies.get(name)?))),
        // A test's rows may be real ones, which a link has only if they were asked for.
        Object::Settings | Object::Layout(_) | Object::Plan(_) | Object::Test(_) => {}
    }
    Some(())
}

fn fits(rows: &Rows, shape: &Datastore) -> bool {
    let mut seen = BTreeSet::new();
    rows.columns.iter().all(|heading| shape.columns.contains_key(&heading.name) && seen.insert(fold(&heading.name)))
        && rows.rows.iter().all(|row| row.len() == rows.columns.len())
        && rows.total >= rows.rows.len() as u64
}
