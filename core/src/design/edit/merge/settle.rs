//! Settles conflicts so that the edits of the side that gives way go whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Difference, Merge, Path, Rename, Side};
use crate::design::refactor::errors;
use crate::project::{Object, Project, same_name};

/// For each unsaved edit that changed several things, their [paths](Difference::lasting_path).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Groups(BTreeSet<BTreeSet<Path>>);

impl Groups {
    pub fn note(&mut self, before: &Project, after: &Project) {
        let paths: BTreeSet<Path> = Merge::changes(before, after).iter().map(Difference::lasting_path).collect();
        self.0.extend((paths.len() > 1).then_some(paths));
    }

    /// Takes out of `open` the changes that were made together with one that goes, or with one of those.
    fn take_along<'a>(&self, mut going: Vec<&'a Difference>, open: &mut Vec<&'a Difference>) -> Vec<&'a Difference> {
        let holds = |group: &BTreeSet<Path>, difference: &Difference| {
            let path = difference.lasting_path();
            group.range(path.clone()..).next().is_some_and(|next| next.starts_with(&path))
        };
        let mut taken = Vec::new();
        while let Some(gone) = going.pop() {
            for group in self.0.iter().filter(|group| !gone.is_of_layout() && holds(group, gone)) {
                let along: Vec<&Difference> = open.extract_if(.., |it| holds(group, it)).collect();
                going.extend(&along);
                taken.extend(along);
            }
        }
        taken
    }

    pub fn follow(&mut self, rename: &Rename, project: &Project) {
        let followed = |mut path: Path| {
            rename.follow(&mut path, project);
            path
        };
        self.0 = std::mem::take(&mut self.0).into_iter().map(|it| it.into_iter().map(followed).collect()).collect();
    }
}

/// These objects, with the target of each interface and the interface of each target.
pub fn related(objects: &BTreeSet<Object>, project: &Project) -> BTreeSet<Object> {
    let loads = project.interfaces.iter().filter_map(|(name, interface)| {
        Some([Object::Interface(name.clone()), Object::Datastore(interface.target.clone()?)])
    });
    loads.filter(|pair| pair.iter().any(|it| objects.contains(it))).flatten().chain(objects.iter().cloned()).collect()
}

impl Merge {
    /// The project in which `winner` wins the conflicts, and the other side's changes that have to go with those.
    pub fn settled(&self, winner: Side, groups: &Groups) -> (Project, Vec<&Difference>) {
        if self.conflicts().next().is_none() {
            return (self.won_by(winner), Vec::new());
        }
        let loser = if winner == Side::Mine { Side::Theirs } else { Side::Mine };
        let is_open = |it: &&Difference| !it.is_conflict && it.is_changed_by(loser) && !it.is_changed_by(winner);
        let mut open: Vec<&Difference> = self.differences().filter(is_open).collect();
        let mut groups = if loser == Side::Mine { groups.clone() } else { Groups::default() };
        groups.0.extend(self.differences().filter_map(|it| self.column_edit(it, loser)));
        for (_, rename) in self.contested.iter().filter(|(side, _)| *side == loser) {
            let base = &self.sides[Side::Base as usize];
            rename.made_in(base, [base, &self.sides[loser as usize]]).inspect(|renamed| groups.note(base, renamed));
        }
        let mut lost = groups.take_along(self.conflicts().collect(), &mut open);
        let without = |lost: &[&Difference]| {
            let paths: BTreeSet<&Path> = lost.iter().map(|it| &it.path).collect();
            self.project(|it| if paths.contains(&it.path) { winner } else { it.side(winner) })
        };

        // Nothing records which changes on disk were one edit. What is left of one shows as an error that neither side has.
        let faults = |project: &Project| -> BTreeSet<(String, String)> {
            errors(project).into_iter().map(|it| (it.place.file, it.message)).collect()
        };
        let known = &faults(&self.sides[winner as usize]) | &faults(&self.won_by(loser));
        let objects = self.conflicts().map(|it| it.object.clone()).collect();
        let near = &related(&objects, &self.sides[winner as usize]) | &related(&objects, &self.sides[loser as usize]);
        loop {
            let project = without(&lost);
            let new = &faults(&project) - &known;
            let mends = |it: &&Difference| {
                !new.is_empty()
                    && near.contains(&it.object)
                    && !new.is_subset(&faults(&without(&[&lost, &[*it][..]].concat())))
            };
            match open.iter().position(mends) {
                Some(at) => {
                    let cause = open.remove(at);
                    lost.push(cause);
                    lost.extend(groups.take_along(vec![cause], &mut open));
                }
                None => return (project, lost),
            }
        }
    }

    /// If `side` has added or removed a column here: that, with the column's mappings and constraints.
    fn column_edit(&self, difference: &Difference, side: Side) -> Option<BTreeSet<Path>> {
        let (Object::Datastore(reference), [_, key, name]) = (&difference.object, &difference.path[..]) else {
            return None;
        };
        let holder = match [Side::Base, side].map(|side| difference.version(side).is_some()) {
            [true, false] if key == "columns" => &self.sides[Side::Base as usize],
            [false, true] if key == "columns" => &self.sides[side as usize],
            _ => return None,
        };
        let belongs = |other: &&Difference| match (&other.object, &other.path[..]) {
            (Object::Interface(loader), [.., key, mapped]) if key == "mappings" && same_name(mapped, name) => {
                holder.interfaces.get(loader).is_some_and(|it| it.target.as_ref() == Some(reference))
            }
            (Object::Datastore(own), [_, key, constraint]) if key == "constraints" && own == reference => {
                let constraint = holder.datastores.get(own).and_then(|it| it.constraints.get(constraint));
                constraint.is_some_and(|it| it.rule.columns().iter().any(|it| same_name(it, name)))
            }
            _ => false,
        };
        Some(self.differences().filter(belongs).chain([difference]).map(Difference::lasting_path).collect())
    }
}
