//! Merges two versions of a project with the one that both were made from, by what they mean and not by their lines.

mod renames;
mod settle;
mod tree;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use renames::Rename;
pub use settle::{Groups, related};
use tree::{ITEM, Node, Versions};
pub use words::Conflict;

use crate::format;
use crate::project::{Object, Project, fold};

/// A file, and the keys that lead to something in it.
pub type Path = Vec<String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    Mine,
    Theirs,
}

/// A smallest part in which the versions differ.
#[derive(Clone, Debug)]
pub struct Difference {
    pub object: Object,
    pub path: Path,
    pub versions: Versions<Value>,
    pub is_conflict: bool,
}

impl Difference {
    pub fn version(&self, side: Side) -> Option<&Value> {
        self.versions[side as usize].as_ref()
    }

    pub fn is_changed_by(&self, side: Side) -> bool {
        self.version(side) != self.version(Side::Base)
    }

    /// The side that changed it, or `winner` if both did.
    pub fn side(&self, winner: Side) -> Side {
        match self.is_changed_by(Side::Mine) {
            _ if self.is_conflict => winner,
            true => Side::Mine,
            false => Side::Theirs,
        }
    }

    /// Its path without the positions in lists, which differ from one merge to the next.
    pub fn lasting_path(&self) -> Path {
        self.path.iter().map(|key| if key.starts_with(ITEM) { ITEM } else { key }.to_owned()).collect()
    }

    pub fn is_item(&self) -> bool {
        self.path.last().is_some_and(|key| key.starts_with(ITEM))
    }

    pub fn is_of_layout(&self) -> bool {
        matches!(self.object, Object::Layout(_))
    }
}

/// An object in which the versions differ.
struct File {
    object: Object,
    versions: Versions<Value>,
    /// Whether its parts can't be mixed.
    is_whole: bool,
}

impl File {
    fn new(object: Object, sides: &[Project; 3]) -> Self {
        let value = |project| {
            let mut value = format::value(project, &object)?;
            // A column that has only a type is written as that type.
            let columns = value.get_mut("columns").and_then(Value::as_object_mut).into_iter().flatten();
            for (_, column) in columns.filter(|(_, column)| column.is_string()) {
                *column = serde_json::json!({"type": column.take()});
            }
            Some(value)
        };
        Self { versions: sides.each_ref().map(value), is_whole: false, object }
    }

    fn merged(&self, choose: tree::Choose) -> Option<Value> {
        let (mut path, versions) = (vec![self.object.file()], self.versions.each_ref().map(Option::as_ref));
        match self.object {
            _ if self.is_whole => versions[choose(&path, versions) as usize].cloned(),
            Object::Layout(_) => tree::merge(&mut path, Node::Named, versions, choose),
            _ => tree::merge(&mut path, Node::Entry, versions, choose),
        }
    }

    fn differences(&self, is_contested: &dyn Fn(&Path) -> bool) -> Vec<Difference> {
        let mut found = Vec::new();
        self.merged(&mut |path, versions @ [base, mine, theirs]| {
            let both_changed = (mine != base && (theirs != base || self.is_whole)) || is_contested(path);
            // Where a box stands is not worth a question.
            let is_conflict = both_changed && mine != theirs && !matches!(self.object, Object::Layout(_));
            let (object, versions) = (self.object.clone(), versions.map(Option::<&Value>::cloned));
            found.push(Difference { object, path: path.clone(), versions, is_conflict });
            Side::Theirs
        });
        found
    }

    /// A project that has the object as chosen. `None` if that mix isn't a valid one.
    fn chosen(&self, sides: &BTreeMap<&Path, Side>) -> Option<Project> {
        let merged = self.merged(&mut |path, _| sides.get(path).copied().unwrap_or(Side::Theirs));
        merged.map_or(Some(Project::default()), |value| format::of_value(&self.object, &value))
    }
}

/// The file and column of each mapping that one side has added for a column that the other has removed.
fn orphans([base, mine, theirs]: &[Project; 3]) -> BTreeSet<(String, String)> {
    let mut found = BTreeSet::new();
    for (mapper, remover) in [(mine, theirs), (theirs, mine)] {
        for object in format::differing(base, mapper) {
            let Object::Interface(name) = &object else { continue };
            let Some(target) = mapper.interfaces.get(name).and_then(|it| it.target.as_ref()) else { continue };
            let mapped = |project: &Project| -> BTreeSet<String> {
                let datasets = project.interfaces.get(name).into_iter().flat_map(|it| &it.datasets);
                datasets.flat_map(|it| it.mappings.keys()).map(|it| fold(it)).collect()
            };
            let declared = |project: &Project| -> Option<BTreeSet<String>> {
                Some(project.datastores.get(target)?.columns.keys().map(|it| fold(it)).collect())
            };
            let Some((then, now)) = declared(base).zip(declared(remover)) else { continue };
            let columns = &(&mapped(mapper) - &mapped(base)) & &(&then - &now);
            found.extend(columns.into_iter().map(|column| (object.file(), column)));
        }
    }
    found
}

pub struct Merge {
    /// The base, mine and theirs, each with the renames of both sides.
    sides: [Project; 3],
    files: Vec<(File, Vec<Difference>)>,
    pub renames: Vec<Rename>,
    /// The renames of things that the other side no longer has, each with the side that made it.
    contested: Vec<(Side, Rename)>,
}

impl Merge {
    pub fn new(base: &Project, mine: &Project, theirs: &Project) -> Self {
        let mut sides = [base.clone(), mine.clone(), theirs.clone()];
        let (mut renames, mut contested) = (Vec::new(), Vec::new());
        for find in renames::FINDERS {
            for (side, other) in [(Side::Theirs, Side::Mine), (Side::Mine, Side::Theirs)] {
                for rename in find(&sides[0], &sides[side as usize]) {
                    let made = |project| rename.made_in(project, [&sides[0], &sides[side as usize]]);
                    if rename.is_lost_in(&sides[other as usize]) {
                        contested.push((side, rename));
                    } else if let Some(both) = made(&sides[0]).zip(made(&sides[other as usize])) {
                        (sides[0], sides[other as usize]) = both;
                        renames.push(rename);
                    }
                }
            }
        }
        let orphans = orphans(&sides);
        let merge = Self::of(sides, &|path| {
            let is_orphan = matches!(&path[..], [file, .., key, name] if key == "mappings" && orphans.contains(&(file.clone(), fold(name))));
            is_orphan || contested.iter().any(|(_, rename)| rename.leads_to(path))
        });
        Self { renames, contested, ..merge }
    }

    /// What differs between two versions, as changes of mine. A rename shows as all that it rewrites.
    pub fn changes(before: &Project, after: &Project) -> Vec<Difference> {
        let merge = Self::of([before.clone(), after.clone(), before.clone()], &|_| false);
        merge.files.into_iter().flat_map(|(_, differences)| differences).collect()
    }

    fn of(sides: [Project; 3], is_contested: &dyn Fn(&Path) -> bool) -> Self {
        let [base, mine, theirs] = &sides;
        let objects: BTreeSet<Object> = format::differing(base, mine).chain(format::differing(base, theirs)).collect();
        let compare = |object: Object| {
            let is_broken = theirs.faults.contains_key(&object) && !base.faults.contains_key(&object);
            let mut file = File { is_whole: is_broken, ..File::new(object, &sides) };
            let mut differences = file.differences(is_contested);
            let is_mixed = [Side::Mine, Side::Theirs].map(|side| differences.iter().any(|it| it.is_changed_by(side)));
            let is_valid = |winner| file.chosen(&differences.iter().map(|it| (&it.path, it.side(winner))).collect());
            if is_mixed == [true, true] && is_valid(Side::Mine).and(is_valid(Side::Theirs)).is_none() {
                file.is_whole = true;
                differences = file.differences(is_contested);
            }
            (file, differences)
        };
        Self { files: objects.into_iter().map(compare).collect(), sides, renames: Vec::new(), contested: Vec::new() }
    }

    pub fn has_renames(&self) -> bool {
        !self.renames.is_empty() || !self.contested.is_empty()
    }

    pub fn differences(&self) -> impl Iterator<Item = &Difference> {
        self.files.iter().flat_map(|(_, differences)| differences)
    }

    pub fn conflicts(&self) -> impl Iterator<Item = &Difference> {
        self.differences().filter(|it| it.is_conflict)
    }

    /// With the changes of both sides, and those of `winner` where they conflict.
    pub fn won_by(&self, winner: Side) -> Project {
        self.project(|difference| difference.side(winner))
    }

    pub fn project(&self, choose: impl Fn(&Difference) -> Side) -> Project {
        let mut project = self.sides[Side::Theirs as usize].clone();
        for (file, differences) in &self.files {
            let sides: BTreeMap<&Path, Side> = differences.iter().map(|it| (&it.path, choose(it))).collect();
            let is_all = |side: &Side| differences.iter().all(|it| it.version(sides[&it.path]) == it.version(*side));
            let whole = [Side::Theirs, Side::Mine].into_iter().find(is_all);
            let mixed = if whole.is_none() { file.chosen(&sides) } else { None };
            let fallback = whole.or_else(|| differences.iter().find(|it| it.is_conflict).map(&choose));
            project.adopt(mixed.as_ref().unwrap_or(&self.sides[fallback.unwrap_or(Side::Mine) as usize]), &file.object);
        }
        project.provide();
        project
    }
}
