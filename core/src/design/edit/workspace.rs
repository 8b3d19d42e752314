//! The project as it is on disk, as it is being edited, and the steps between.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::history::carry_over;
use super::{Edit, Refusal};
use crate::api::{Draft, FileChange};
use crate::design::edit::edited;
use crate::diagnostic::Place;
use crate::format;
use crate::project::{Files, Object, Project};

const UNDO_STEPS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Workspace {
    disk: Arc<Files>,
    /// What the edits were made to. It is `disk`, but for files that were changed both here and there.
    saved: Project,
    project: Project,
    /// New text for files that have faults, and so can't be edited as objects.
    mended: BTreeMap<String, String>,
    undo: Vec<Project>,
    redo: Vec<Project>,
    /// The field whose keystrokes the last undo step holds.
    typing: Option<Place>,
}

impl Workspace {
    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn saved(&self) -> &Project {
        &self.saved
    }

    /// One undo step, unless it changes nothing, or goes on `typing` in the field that the last edit typed in.
    pub fn apply(&mut self, edit: Edit, typing: Option<Place>) -> Result<(), Refusal> {
        let edited = edited(&self.project, edit)?;
        if edited != self.project {
            let before = std::mem::replace(&mut self.project, edited);
            if typing.is_none() || typing != self.typing {
                self.undo.push(before);
                self.undo.drain(..self.undo.len().saturating_sub(UNDO_STEPS));
            }
            self.redo.clear();
            self.typing = typing;
            self.catch_up();
        }
        Ok(())
    }

    pub fn can_undo(&self) -> bool {
        !self.undo.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.redo.is_empty()
    }

    pub fn undo(&mut self) {
        let left = self.undo.pop().map(|project| self.switch_to(project));
        self.redo.extend(left);
        self.catch_up();
    }

    pub fn redo(&mut self) {
        let left = self.redo.pop().map(|project| self.switch_to(project));
        self.undo.extend(left);
        self.catch_up();
    }

    fn switch_to(&mut self, project: Project) -> Project {
        self.typing = None;
        let (files, faults) = (self.saved.files.clone(), self.saved.faults.clone());
        std::mem::replace(&mut self.project, Project { files, faults, ..project })
    }

    /// The text that is being typed for a file with faults.
    pub fn mended(&self, path: &str) -> Option<&str> {
        self.mended.get(path).map(String::as_str)
    }

    pub fn mend(&mut self, path: String, text: String) {
        self.mended.insert(path, text);
        self.catch_up();
    }

    pub fn changes(&self) -> Result<Vec<FileChange>, Refusal> {
        let mut changes = format::changes(&self.project, &self.saved)?;
        changes.retain(|change| !self.mended.contains_key(&change.path));
        changes.extend(self.mended.iter().map(|(path, text)| FileChange {
            path: path.clone(),
            base: self.saved.files.get(path).map(ToString::to_string),
            text: Some(text.clone()),
        }));
        Ok(changes)
    }

    pub fn draft(&self) -> Draft {
        self.changes().unwrap_or_default().into_iter().map(|change| (change.path, change.text)).collect()
    }

    /// As they would be after a save.
    pub fn files(&self) -> Files {
        overlaid(&self.disk, &self.draft())
    }

    pub fn disk(&self) -> &Files {
        &self.disk
    }

    /// What is on disk now, for each file that was changed both here and there.
    pub fn conflicts(&self) -> Draft {
        if Arc::ptr_eq(&self.disk, &self.saved.files) {
            return Draft::new();
        }
        let paths = self.disk.keys().chain(self.saved.files.keys());
        let differing = paths.filter(|path| self.disk.get(*path) != self.saved.files.get(*path));
        differing.map(|path| (path.clone(), self.disk.get(path).map(ToString::to_string))).collect()
    }

    /// Takes note of a save. Edits that were made while it was on its way stay, and so do the undo steps.
    pub fn mark_saved(&mut self, written: &Draft) {
        let (texts, objects): (Draft, Draft) =
            written.clone().into_iter().partition(|(path, _)| self.mended.contains_key(path));
        self.disk = Arc::new(overlaid(&self.disk, written));
        self.saved = format::read(overlaid(&self.saved.files, &objects));
        self.switch_to(self.project.clone());
        if !texts.is_empty() {
            self.rebase(overlaid(&self.saved.files, &texts), self.draft());
        }
        self.catch_up();
    }

    /// Takes in the files on disk. One that is edited here keeps its old base, so that saving it is refused.
    pub fn receive(&mut self, files: Files) {
        self.disk = Arc::new(files);
        self.catch_up();
    }

    /// As [`receive`](Self::receive), for only some files.
    pub fn notice(&mut self, theirs: &Draft) {
        self.receive(overlaid(&self.disk, theirs));
    }

    /// Gives up the edits to these files for what someone else has put in them.
    pub fn accept(&mut self, theirs: &Draft) {
        let mut draft = self.draft();
        draft.retain(|path, _| !theirs.contains_key(path));
        self.mended.retain(|path, _| !theirs.contains_key(path));
        self.disk = Arc::new(overlaid(&self.disk, theirs));
        self.rebase(overlaid(&self.saved.files, theirs), draft);
        self.catch_up();
    }

    /// Gives up every edit. Undo brings them back, unless the disk has changed under them.
    pub fn discard(&mut self) {
        self.mended.clear();
        let edited = self.switch_to(self.saved.clone());
        self.undo.push(edited);
        self.redo.clear();
        self.catch_up();
    }

    /// Takes up the [`changes`](Self::changes) of an earlier page. Each keeps the base that it had then.
    pub fn restore(&mut self, mut changes: Vec<FileChange>) {
        changes.retain(|change| Object::of_file(&change.path).is_ok());
        let bases = changes.iter().map(|change| (change.path.clone(), change.base.clone())).collect();
        let files = overlaid(&self.disk, &bases);
        let is_faulty = |path: &str, text: &Option<String>| {
            !format::read_drafted(Files::new(), &[(path.to_owned(), text.clone())].into()).faults.is_empty()
        };
        let typed = changes.iter().filter(|it| is_faulty(&it.path, &it.base) || is_faulty(&it.path, &it.text));
        self.mended = typed.filter_map(|change| Some((change.path.clone(), change.text.clone()?))).collect();
        self.rebase(files, changes.into_iter().map(|change| (change.path, change.text)).collect());
        self.undo.extend((self.project != self.saved).then(|| self.saved.clone()));
        self.catch_up();
    }

    /// Every file that has no edit here is as it is on disk. An undo can take a file's last edit away, too.
    fn catch_up(&mut self) {
        self.mended.retain(|path, text| self.saved.files.get(path).is_none_or(|base| **base != **text));
        if Arc::ptr_eq(&self.disk, &self.saved.files) {
            return;
        }
        let mut changes = self.changes().unwrap_or_default();
        changes.retain(|change| self.disk.get(&change.path).map(|text| &**text) != change.text.as_deref());
        self.mended.retain(|path, _| changes.iter().any(|change| change.path == *path));
        let bases = changes.iter().map(|change| (change.path.clone(), change.base.clone())).collect();
        let files = overlaid(&self.disk, &bases);
        if files != *self.saved.files {
            self.rebase(files, changes.into_iter().map(|change| (change.path, change.text)).collect());
        }
        if self.disk == self.saved.files {
            self.disk = self.saved.files.clone();
        }
    }

    fn rebase(&mut self, files: Files, mut draft: Draft) {
        draft.retain(|path, _| !self.mended.contains_key(path));

        self.saved = format::read(files.clone());
        let old =
            self.switch_to(if draft.is_empty() { self.saved.clone() } else { format::read_drafted(files, &draft) });
        carry_over(&mut self.undo, &old, &self.project);
        carry_over(&mut self.redo, &old, &self.project);
    }
}

fn overlaid(files: &Files, draft: &Draft) -> Files {
    let kept = files.iter().filter(|(path, _)| !draft.contains_key(*path));
    let written = draft.iter().filter_map(|(path, text)| Some((path.clone(), text.as_deref()?.into())));
    kept.map(|(path, text)| (path.clone(), text.clone())).chain(written).collect()
}
