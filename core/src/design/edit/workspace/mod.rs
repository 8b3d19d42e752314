//! The project as it is on disk, as it is being edited, and the steps between.

mod choices;
mod disk;
mod history;
mod saves;
mod texts;

use std::collections::BTreeMap;

pub use disk::Unsaved;
pub use saves::{Overwritten, Saves};

use self::choices::Choices;
use self::history::{History, Step};
use self::texts::EarlierTexts;
use super::merge::{Conflict, Groups, Side, related};
use super::{Edit, Refusal};
use crate::api::{Draft, FileChange};
use crate::diagnostic::Place;
use crate::format;
use crate::project::{Files, Object, Project};

/// What the user is to be told.
#[derive(Clone, Debug)]
pub enum News {
    /// Why an undo or a redo did nothing.
    Refused(Refusal),
    Overwritten(Overwritten),
}

#[derive(Clone, Debug, Default)]
pub struct Workspace {
    disk: Project,
    /// What the edits were made to. It is `disk`, but for the files that wait for a conflict to be settled.
    saved: Project,
    project: Project,
    /// New text for files that have faults, and so can't be edited as objects.
    mended: BTreeMap<String, String>,
    conflicts: Vec<Conflict>,
    history: History,
    /// The field whose keystrokes the last undo step holds.
    typing: Option<Place>,
    groups: Groups,
    choices: Choices,
    texts: EarlierTexts,
    saves: Saves,
    news: Vec<News>,
}

impl Workspace {
    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn saved(&self) -> &Project {
        &self.saved
    }

    pub fn disk(&self) -> &Files {
        &self.disk.files
    }

    /// One undo step, unless it changes nothing, or goes on `typing` in the field that the last edit typed in.
    pub fn apply(&mut self, edit: Edit, typing: Option<Place>) -> Result<(), Refusal> {
        let edited = self.choices.edited(&self.project, edit)?;
        // A new object has nothing to do with a deleted one of its name.
        let is_new = |object: Object| edited.contains(&object) && !self.project.contains(&object);
        self.texts.forget(|path| Object::of_file(path).is_ok_and(is_new));
        self.step_to(edited, typing);
        Ok(())
    }

    fn step_to(&mut self, after: Project, typing: Option<Place>) {
        if format::differing(&self.project, &after).next().is_none() {
            return;
        }
        let going_on = self.history.undo.pop_if(|_| typing.is_some() && typing == self.typing);
        let before = going_on.map_or_else(|| self.project.clone(), |step| step.before);
        self.history.push(Step { before, after: after.clone() });
        if typing.is_none() {
            self.groups.note(&self.project, &after);
        }
        self.switch_to(after);
        self.typing = typing;
        self.catch_up();
    }

    fn switch_to(&mut self, project: Project) {
        self.typing = None;
        let (files, faults) = (self.saved.files.clone(), self.saved.faults.clone());
        self.project = Project { files, faults, former_columns: self.project.former_columns.clone(), ..project };
    }

    pub fn can_undo(&self) -> bool {
        !self.history.undo.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.history.redo.is_empty()
    }

    pub fn undo(&mut self) {
        self.travel(true);
    }

    pub fn redo(&mut self) {
        self.travel(false);
    }

    fn travel(&mut self, is_undo: bool) {
        self.typing = None;
        match self.history.travel(is_undo, &self.project) {
            Ok(Some(project)) => {
                self.groups.note(&self.project, &project);
                self.switch_to(project);
                self.catch_up();
            }
            Ok(None) => {}
            Err(refusal) => self.news.push(News::Refused(refusal)),
        }
    }

    /// Gives up every edit. Undo brings them back.
    pub fn discard(&mut self) {
        self.settle(Side::Mine);
        self.mended.clear();
        self.step_to(self.saved.clone(), None);
        self.catch_up();
    }

    /// Makes the changes again, as one edit.
    pub fn put_back(&mut self, overwritten: &Overwritten) {
        self.step_to(overwritten.step.reversal(&self.project).won_by(Side::Mine), None);
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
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
        for change in &mut changes {
            change.text = self.texts.text(&self.project, change).or(change.text.take());
        }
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
        overlaid(&self.disk.files, &self.draft())
    }
}

/// The texts of these files and of their targets or interfaces, from which a later page can tell a column's rename.
fn texts_around<'a>(paths: impl Iterator<Item = &'a String>, project: &Project) -> Draft {
    let objects = paths.filter_map(|path| Object::of_file(path).ok()).collect();
    let paths = related(&objects, project).into_iter().map(|object| object.file());
    paths.map(|path| (path.clone(), project.files.get(&path).map(ToString::to_string))).collect()
}

fn overlaid(files: &Files, draft: &Draft) -> Files {
    let kept = files.iter().filter(|(path, _)| !draft.contains_key(*path));
    let written = draft.iter().filter_map(|(path, text)| Some((path.clone(), text.as_deref()?.into())));
    kept.map(|(path, text)| (path.clone(), text.clone())).chain(written).collect()
}
