//! What was saved from this page, so that its user can be told when a change on disk replaces some of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::history::Step;
use crate::api::Draft;
use crate::design::edit::merge::{Difference, Merge, Path, Side};
use crate::project::Project;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Saved {
    path: Path,
    /// For an item of a list, which its path doesn't tell from the others: the JSON of what it was, and became.
    item: Option<[Option<String>; 2]>,
}

impl Saved {
    fn is_replaced_by(&self, change: &Difference) -> bool {
        let (path, old) = (change.lasting_path(), change.version(Side::Base));
        let json = |side| change.version(side).map(ToString::to_string);
        match &self.item {
            Some([was, None]) => path == self.path && old.is_none() && json(Side::Theirs) == *was,
            Some([_, now]) if path == self.path => json(Side::Base) == *now,
            // An addition to something that was saved replaces nothing.
            _ => path == self.path || (old.is_some() && (path.starts_with(&self.path) || self.path.starts_with(&path))),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saves {
    changes: BTreeSet<Saved>,
    /// Their files and those around them, as they were last seen on disk.
    pub(super) seen: Draft,
}

/// Saved changes that someone has replaced.
#[derive(Clone, Debug)]
pub struct Overwritten {
    pub subjects: Vec<String>,
    pub(super) step: Box<Step>,
}

impl Saves {
    pub(super) fn note(&mut self, before: &Project, after: &Project) {
        for change in Merge::changes(before, after).iter().filter(|it| !it.is_of_layout()) {
            let item = change
                .is_item()
                .then(|| [Side::Base, Side::Mine].map(|side| change.version(side).map(ToString::to_string)));
            self.changes.insert(Saved { path: change.lasting_path(), item });
        }
        self.see(after);
    }

    /// Takes in a change on disk that wasn't made here.
    pub(super) fn overwritten(&mut self, before: &Project, after: &Project) -> Option<Overwritten> {
        if self.changes.is_empty() {
            return None;
        }
        // A file with faults is compared once it can be read again.
        let unreadable = after.faults.keys().map(|object| object.file());
        let seen: Draft = unreadable.filter_map(|path| self.seen.remove_entry(&path)).collect();
        let merge = Merge::new(before, before, after);
        for rename in &merge.renames {
            for mut saved in std::mem::take(&mut self.changes) {
                rename.follow(&mut saved.path, after);
                self.changes.insert(saved);
            }
        }
        let is_lost = |it: &&Difference| {
            !after.faults.contains_key(&it.object) && self.changes.iter().any(|saved| saved.is_replaced_by(it))
        };
        let lost: Vec<&Difference> = merge.differences().filter(is_lost).collect();
        // What is part of a larger saved change leaves the rest of that to be watched.
        let is_gone = |saved: &Saved, it: &Difference| saved.is_replaced_by(it) && it.path.len() <= saved.path.len();
        self.changes.retain(|saved| !lost.iter().any(|it| is_gone(saved, it)));
        self.see(after);
        self.seen.extend(seen);
        let paths: BTreeSet<&Path> = lost.iter().map(|it| &it.path).collect();
        (!lost.is_empty()).then(|| {
            let before = merge.project(|it| if paths.contains(&it.path) { Side::Base } else { Side::Theirs });
            let subjects = lost.iter().map(|it| it.subject()).collect();
            Overwritten { subjects, step: Box::new(Step { before, after: after.clone() }) }
        })
    }

    fn see(&mut self, disk: &Project) {
        self.seen = super::texts_around(self.changes.iter().filter_map(|it| it.path.first()), disk);
    }
}
