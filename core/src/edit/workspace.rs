//! The project as it is on disk, as it is being edited, and the steps between.

use super::{Edit, Refusal};
use crate::api::{Draft, FileChange};
use crate::diagnostic::Place;
use crate::project::{Files, Project};

const UNDO_STEPS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Workspace {
    saved: Project,
    project: Project,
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
        let edited = self.project.edited(edit)?;
        if edited != self.project {
            let before = std::mem::replace(&mut self.project, edited);
            if typing.is_none() || typing != self.typing {
                self.undo.push(before);
                self.undo.drain(..self.undo.len().saturating_sub(UNDO_STEPS));
            }
            self.redo.clear();
            self.typing = typing;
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
    }

    pub fn redo(&mut self) {
        let left = self.redo.pop().map(|project| self.switch_to(project));
        self.undo.extend(left);
    }

    fn switch_to(&mut self, project: Project) -> Project {
        self.typing = None;
        let (files, faults) = (self.saved.files.clone(), self.saved.faults.clone());
        std::mem::replace(&mut self.project, Project { files, faults, ..project })
    }

    pub fn changes(&self) -> Result<Vec<FileChange>, Refusal> {
        self.project.changes_since(&self.saved)
    }

    pub fn draft(&self) -> Draft {
        self.changes().unwrap_or_default().into_iter().map(|change| (change.path, change.text)).collect()
    }

    /// Takes these as what is on disk, and leaves the edited project as it is, so a save now goes over them.
    pub fn mark_saved(&mut self, written: &Draft) {
        self.saved = Project::read_drafted((*self.saved.files).clone(), written);
        self.switch_to(self.project.clone());
    }

    /// Takes in the files on disk. One that is edited here keeps its old base, so that saving it is refused.
    pub fn receive(&mut self, files: Files) {
        self.merge(files, &Draft::new());
    }

    /// Gives up the edits to these files for what someone else has put in them.
    pub fn accept(&mut self, theirs: &Draft) {
        let files = Project::read_drafted((*self.saved.files).clone(), theirs).files;
        self.merge((*files).clone(), theirs);
    }

    fn merge(&mut self, mut files: Files, given_up: &Draft) {
        let mut draft = self.draft();
        draft.retain(|path, _| !given_up.contains_key(path));
        for path in draft.keys() {
            match self.saved.files.get(path) {
                Some(base) => files.insert(path.clone(), base.clone()),
                None => files.remove(path),
            };
        }
        if files != *self.saved.files {
            // An earlier step would bring back what the other person replaced.
            *self = Self { saved: Project::read(files.clone()), ..Self::default() };
            self.switch_to(if draft.is_empty() { self.saved.clone() } else { Project::read_drafted(files, &draft) });
        }
    }
}
