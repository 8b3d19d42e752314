//! How the edits meet the disk: saves, changes by others, conflicts, and the edits of an earlier page.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::history::Step;
use super::{News, Saves, Workspace, overlaid, texts_around};
use crate::api::{Draft, FileChange};
use crate::design::edit::merge::{Conflict, Groups, Merge, Side, related};
use crate::format;
use crate::project::{Files, Object, Project, fold};

/// All that a later page needs to go on with the edits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unsaved {
    pub changes: Vec<FileChange>,
    /// Other files as they were when the edits were made.
    pub bases: Draft,
    pub groups: Groups,
}

fn text_in(project: &Project, path: &str) -> Option<String> {
    project.files.get(path).map(ToString::to_string)
}

impl Workspace {
    /// Takes in the files on disk, and merges what has changed there with the edits.
    pub fn receive(&mut self, files: Files) {
        let before = std::mem::replace(&mut self.disk, format::read(files));
        self.texts.forget(|path| before.files.get(path) != self.disk.files.get(path));
        self.compare_saves(&before);
        self.catch_up();
    }

    fn compare_saves(&mut self, before: &Project) {
        let files = overlaid(&before.files, &self.saves.seen);
        let seen = if files == *before.files { before.clone() } else { format::read(files) };
        self.news.extend(self.saves.overwritten(&seen, &self.disk).map(News::Overwritten));
    }

    /// Takes note of a save. Edits that were made while it was on its way stay, and so do the undo steps.
    pub fn mark_saved(&mut self, written: &Draft) {
        let disk = format::read(overlaid(&self.disk.files, written));
        let before = std::mem::replace(&mut self.disk, disk);
        self.saves.note(&before, &self.disk);
        for path in written.keys() {
            before.files.get(path).inspect(|text| self.texts.note(path, text));
            if let Ok(Object::Datastore(reference)) = Object::of_file(path) {
                let names = before.datastores.get(&reference).into_iter().flat_map(|it| it.columns.keys());
                Arc::make_mut(&mut self.project.former_columns).extend(names.map(|name| fold(name)));
            }
        }
        let mut project = self.project.clone();
        for object in self.mended.keys().filter_map(|path| Object::of_file(path).ok()) {
            project.adopt(&self.disk, &object);
        }
        project.provide();
        self.saved = self.disk.clone();
        self.switch_to(project);
        self.catch_up();
    }

    /// What an edit on this object's page is made to, for [`Self::backdate`].
    pub fn bases_of(&self, object: &Object) -> Draft {
        texts_around([object.file()].iter(), &self.saved)
    }

    /// Takes the edits as made to these earlier texts, as one was that the user began before the disk changed. Where
    /// that change is to the same thing, they now conflict.
    pub fn backdate(&mut self, bases: &Draft) {
        self.saved = format::read(overlaid(&self.saved.files, bases));
        self.switch_to(self.project.clone());
        self.catch_up();
    }

    /// What was changed both here and on disk. Nothing can be saved until that is [settled](Self::settle).
    pub fn conflicts(&self) -> &[Conflict] {
        &self.conflicts
    }

    fn merge(&self) -> Merge {
        Merge::new(&self.saved, &self.project, &self.disk)
    }

    /// The other side's changes that go too if this one wins, because they belong with a conflicting one.
    pub fn casualties(&self, winner: Side) -> Vec<String> {
        let merge = self.merge();
        let (_, lost) = merge.settled(winner, &self.groups);
        lost.iter().filter(|it| !it.is_of_layout()).map(|it| it.subject()).collect()
    }

    /// Gives every conflict to one side. All other changes of both stay, and Undo brings back what this gave up of mine.
    pub fn settle(&mut self, winner: Side) {
        if self.conflicts.is_empty() {
            return;
        }
        let merge = self.merge();
        let objects: Vec<Object> = merge.conflicts().map(|it| it.object.clone()).collect();
        let [mut mine, mut settled] = [Side::Mine, winner].map(|side| merge.settled(side, &self.groups).0);
        let mut draft = self.draft();
        for object in &objects {
            let path = object.file();
            self.saved
                .files
                .get(&path)
                .filter(|_| !self.disk.contains(object))
                .inspect(|it| self.texts.note(&path, it));
            // A file with faults can be replaced only as text.
            if self.disk.faults.contains_key(object)
                && let Some(text) = draft.remove(&path).flatten()
            {
                [&mut mine, &mut settled].into_iter().for_each(|project| project.adopt(&self.disk, object));
                self.mended.insert(path, text);
            }
        }
        if winner == Side::Theirs {
            self.mended.retain(|path, _| self.saved.files.get(path) == self.disk.files.get(path));
        }
        self.history.rebase(&objects, &self.saved, &self.disk);
        self.saved = self.disk.clone();
        self.switch_to(mine);
        self.step_to(settled, None);
        self.catch_up();
    }

    /// `changes` are the workspace's own.
    pub fn unsaved(&self, changes: Vec<FileChange>) -> Unsaved {
        let mut bases = texts_around(changes.iter().map(|it| &it.path).chain(self.held()), &self.saved);
        bases.retain(|path, _| changes.iter().all(|change| change.path != *path));
        Unsaved { changes, bases, groups: self.groups.clone() }
    }

    /// The files whose change on disk hasn't been taken in.
    fn held(&self) -> impl Iterator<Item = &String> {
        let paths = self.disk.files.keys().chain(self.saved.files.keys()).filter(|_| !self.conflicts.is_empty());
        paths.filter(|path| self.disk.files.get(*path) != self.saved.files.get(*path))
    }

    pub fn saves(&self) -> &Saves {
        &self.saves
    }

    /// Takes up the edits of an earlier page, merged with what has changed on disk since, and watches over its saves.
    pub fn restore(&mut self, Unsaved { mut changes, mut bases, groups }: Unsaved, saves: Saves) {
        (self.groups, self.saves) = (groups, saves);
        self.compare_saves(&self.disk.clone());
        changes.retain(|change| Object::of_file(&change.path).is_ok());
        if changes.is_empty() {
            return;
        }
        let is_faulty = |path: &str, text: &Option<String>| {
            !format::read_drafted(Files::new(), &[(path.to_owned(), text.clone())].into()).faults.is_empty()
        };
        let mut draft = Draft::new();
        for FileChange { path, base, text } in changes {
            match &text {
                Some(typed) if is_faulty(&path, &base) || is_faulty(&path, &text) => {
                    self.mended.insert(path.clone(), typed.clone());
                }
                _ => {
                    let is_current = base == text_in(&self.disk, &path);
                    text.iter().filter(|_| is_current).for_each(|text| self.texts.note(&path, text));
                    draft.insert(path.clone(), text);
                }
            }
            bases.insert(path, base);
        }
        let files = overlaid(&self.disk.files, &bases);
        self.saved = format::read(files.clone());
        self.switch_to(format::read_drafted(files, &draft));
        if !draft.is_empty() {
            self.history.push(Step { before: self.saved.clone(), after: self.project.clone() });
        }
        self.catch_up();
    }

    /// Merges the disk into the edits as far as no conflict is in the way. An edit or an undo can end a conflict, too.
    pub(super) fn catch_up(&mut self) {
        let is_in = |project: &Project, path: &str, text: &str| project.files.get(path).is_some_and(|it| **it == *text);
        self.mended.retain(|path, text| !is_in(&self.saved, path, text) && !is_in(&self.disk, path, text));
        self.conflicts.clear();
        if !Arc::ptr_eq(&self.saved.files, &self.disk.files) {
            self.take_in_disk();
        }
        if self.groups != Groups::default() && format::differing(&self.saved, &self.project).next().is_none() {
            self.groups = Groups::default();
        }
    }

    fn take_in_disk(&mut self) {
        let mut edited: BTreeSet<Object> = format::differing(&self.saved, &self.project).collect();
        let merge = (!edited.is_empty()).then(|| self.merge());
        self.conflicts.extend(
            merge
                .iter()
                .flat_map(Merge::conflicts)
                .map(|difference| {
                    if !self.disk.faults.contains_key(&difference.object) {
                        return difference.conflict();
                    }
                    let path = difference.object.file();
                    let (mine, theirs) = (self.draft().remove(&path).flatten(), text_in(&self.disk, &path));
                    Conflict { subject: format!("`{path}`, which has errors on disk"), mine, theirs }
                })
                .collect::<Vec<_>>(),
        );
        for (path, text) in self.mended.iter().filter(|(it, _)| self.saved.files.get(*it) != self.disk.files.get(*it)) {
            let (mine, theirs) = (Some(text.clone()), text_in(&self.disk, path));
            self.conflicts.push(Conflict { subject: format!("the text of `{path}`"), mine, theirs });
            edited.extend(Object::of_file(path));
        }
        if self.conflicts.is_empty() {
            let merged = merge.as_ref().map_or_else(|| self.disk.clone(), |merge| merge.won_by(Side::Mine));
            merge.iter().flat_map(|it| &it.renames).for_each(|rename| self.groups.follow(rename, &merged));
            self.saved = self.disk.clone();
            return self.switch_to(merged);
        }
        // A rename reaches anywhere, so nothing is taken in beside one.
        if merge.is_some_and(|merge| merge.has_renames()) {
            return;
        }
        let held = related(&edited, &self.saved).into_iter().map(|object| object.file());
        let files = overlaid(&self.disk.files, &held.map(|path| (path.clone(), text_in(&self.saved, &path))).collect());
        if files != *self.saved.files {
            self.saved = format::read(files);
            let mut project = self.saved.clone();
            edited.iter().for_each(|object| project.adopt(&self.project, object));
            project.provide();
            self.switch_to(project);
        }
    }
}
