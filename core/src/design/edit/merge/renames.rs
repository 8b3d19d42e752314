//! Renames, told from two versions of a project. Making them in the other versions too lets what one editor did under
//! the old name merge with the other's rename.

use std::sync::Arc;

use super::Path;
use crate::design::edit::{DatasetEdit, Edit, Refactoring, Site, edited};
use crate::design::refactor::rename_column;
use crate::format;
use crate::project::{Column, Dataset, DatastoreRef, Object, Project, same_name};

#[derive(Clone, Debug, PartialEq)]
pub enum Rename {
    Object(Object, Object),
    Column(DatastoreRef, String, String),
    Alias(Site, String, String),
}

/// Each finds one kind, once those before it have been made.
pub const FINDERS: [fn(&Project, &Project) -> Vec<Rename>; 4] = [models, objects, columns, aliases];

/// Pairs each of `gone` with the first of `new` that is the same thing.
fn paired<T>(gone: Vec<T>, mut new: Vec<T>, is_same: impl Fn(&T, &T) -> bool) -> Vec<(T, T)> {
    let pair = |old: T| Some(new.remove(new.iter().position(|new| is_same(&old, new))?)).map(|new| (old, new));
    gone.into_iter().filter_map(pair).collect()
}

fn renamed_objects(base: &Project, side: &Project, is_same: impl Fn(&Object, &Object) -> bool) -> Vec<Rename> {
    let only = |a: &Project, b: &Project| {
        a.objects().filter(|it| !b.contains(it) && !b.faults.contains_key(it)).collect::<Vec<_>>()
    };
    paired(only(base, side), only(side, base), is_same).into_iter().map(|(old, new)| Rename::Object(old, new)).collect()
}

fn models(base: &Project, side: &Project) -> Vec<Rename> {
    renamed_objects(base, side, |old, new| match (old, new) {
        (Object::Model(old), Object::Model(new)) => base.models[old].location == side.models[new].location,
        _ => false,
    })
}

fn objects(base: &Project, side: &Project) -> Vec<Rename> {
    renamed_objects(base, side, |old, new| match (old, new) {
        (Object::Datastore(old), Object::Datastore(new)) => {
            old.model == new.model && base.datastores[old].resource(old) == side.datastores[new].resource(new)
        }
        (Object::Interface(old), Object::Interface(new)) => {
            let (old, new) = (&base.interfaces[old], &side.interfaces[new]);
            let same_table = old.target.as_ref().zip(new.target.as_ref()).is_some_and(|(old, new)| {
                old == new || base.table(old).is_some_and(|table| Some(table) == side.table(new))
            });
            same_table
                || (old.datasets == new.datasets
                    && old.datasets.iter().any(|it| !it.sources.is_empty() || it.sql.is_some()))
        }
        (Object::Plan(old), Object::Plan(new)) => base.plans[old] == side.plans[new],
        (Object::Strategy(old), Object::Strategy(new)) => base.strategies[old].changes == side.strategies[new].changes,
        (Object::Test(old), Object::Test(new)) => {
            let (old, new) = (&base.tests[old], &side.tests[new]);
            (&old.base, &old.runs) == (&new.base, &new.runs)
        }
        _ => false,
    })
}

fn columns(base: &Project, side: &Project) -> Vec<Rename> {
    let mut renames = Vec::new();
    for object in format::differing(base, side) {
        let Object::Datastore(reference) = object else { continue };
        let Some((then, now)) = base.datastores.get(&reference).zip(side.datastores.get(&reference)) else { continue };
        let gone = then.columns.iter().filter(|(name, _)| !now.columns.contains_key(*name)).collect();
        let new = now.columns.iter().filter(|(name, _)| !then.columns.contains_key(*name)).collect();
        let is_same = |(old, then): &(&String, &Column), (new, now): &(&String, &Column)| {
            then.names(old).any(|name| now.names(new).any(|other| same_name(name, other)))
        };
        let pairs = paired(gone, new, is_same).into_iter();
        renames.extend(pairs.map(|((old, _), (new, _))| Rename::Column(reference.clone(), old.clone(), new.clone())));
    }
    renames
}

fn aliases(base: &Project, side: &Project) -> Vec<Rename> {
    let mut renames = Vec::new();
    for object in format::differing(base, side) {
        let Object::Interface(name) = object else { continue };
        let Some((then, now)) = base.interfaces.get(&name).zip(side.interfaces.get(&name)) else { continue };
        let datasets = then.datasets.iter().zip(&now.datasets).filter(|_| then.datasets.len() == now.datasets.len());
        for (dataset, (then, now)) in datasets.enumerate() {
            let only = |a: &Dataset, b: &Dataset| {
                a.aliases().filter(|alias| b.input(alias).is_none()).cloned().collect::<Vec<_>>()
            };
            let pairs = paired(only(then, now), only(now, then), |old, new| then.input(old) == now.input(new));
            let site = Site { interface: name.clone(), dataset };
            renames.extend(pairs.into_iter().map(|(old, new)| Rename::Alias(site.clone(), old, new)));
        }
    }
    renames
}

impl Rename {
    /// The project with this rename, if it can be made there. It was found between `base` and `side`.
    pub fn made_in(&self, project: &Project, [base, side]: [&Project; 2]) -> Option<Project> {
        match self {
            Self::Object(old, new) => {
                let name = match new {
                    Object::Datastore(reference) => &reference.name,
                    Object::Model(name)
                    | Object::Interface(name)
                    | Object::Plan(name)
                    | Object::Strategy(name)
                    | Object::Test(name) => name,
                    Object::Settings | Object::Layout(_) => return None,
                };
                edited(project, Edit::Refactor(Refactoring::Rename(old.clone(), name.clone()))).ok()
            }
            Self::Alias(site, old, new) => {
                edited(project, site.edit(DatasetEdit::RenameAlias(old.clone(), new.clone()))).ok()
            }
            Self::Column(reference, old, new) => {
                let earlier_names = |project: &Project, name: &str| {
                    Some(project.datastores.get(reference)?.columns.get(name)?.also_named.clone())
                };
                let mut renamed = project.clone();
                rename_column(&mut renamed, &reference.to_string(), old, new).ok()?;
                if earlier_names(project, old) == earlier_names(base, old) {
                    let datastore = Arc::make_mut(renamed.datastores.get_mut(reference)?);
                    datastore.columns.get_mut(new)?.also_named = earlier_names(side, new)?;
                }
                Some(renamed)
            }
        }
    }

    /// Whether the project has the thing under neither name: it was deleted there, or given a third.
    pub fn is_lost_in(&self, project: &Project) -> bool {
        match self {
            Self::Object(old, new) => !project.contains(old) && !project.contains(new),
            Self::Column(reference, old, new) => project
                .datastores
                .get(reference)
                .is_some_and(|it| !it.columns.contains_key(old) && !it.columns.contains_key(new)),
            Self::Alias(site, old, new) => {
                site.find(project).is_some_and(|it| it.input(old).is_none() && it.input(new).is_none())
            }
        }
    }

    /// Whether this is the path of the thing under its new name.
    pub fn leads_to(&self, path: &Path) -> bool {
        match (self, &path[..]) {
            (Self::Object(_, new), [file]) => *file == new.file(),
            (Self::Column(reference, _, new), [file, key, name]) => {
                *file == Object::Datastore(reference.clone()).file() && key == "columns" && name == new
            }
            (Self::Alias(site, _, new), [file, .., key, alias]) => {
                let is_input = key == "sources" || key == "lookups";
                *file == Object::Interface(site.interface.clone()).file() && is_input && alias == new
            }
            _ => false,
        }
    }

    /// Gives a path the new name. `project` has the rename.
    pub fn follow(&self, path: &mut Path, project: &Project) {
        let Some((file, keys)) = path.split_first_mut() else { return };
        let object = Object::of_file(file).ok();
        let (parents, old, new) = match (self, &object) {
            (Self::Object(old, new), Some(object)) if object == old => return *file = new.file(),
            (Self::Object(Object::Model(old), Object::Model(new)), Some(Object::Datastore(it))) if it.model == *old => {
                return *file = Object::Datastore(DatastoreRef::new(new, &it.name)).file();
            }
            (Self::Column(reference, old, new), Some(Object::Datastore(it))) if it == reference => {
                (&["columns"][..], old, new)
            }
            (Self::Column(reference, old, new), Some(Object::Interface(name)))
                if project.interfaces.get(name).is_some_and(|it| it.target.as_ref() == Some(reference)) =>
            {
                (&["mappings"][..], old, new)
            }
            (Self::Alias(site, old, new), Some(Object::Interface(name))) if *name == site.interface => {
                (&["sources", "lookups"][..], old, new)
            }
            _ => return,
        };
        if let Some(at) =
            (1..keys.len()).find(|at| parents.contains(&keys[at - 1].as_str()) && same_name(&keys[*at], old))
        {
            keys[at].clone_from(new);
        }
    }
}
