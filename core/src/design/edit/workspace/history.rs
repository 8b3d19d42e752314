//! Undo and redo. A step is taken back by merging, so it leaves alone whatever has changed since.

use crate::design::edit::Refusal;
use crate::design::edit::merge::{Groups, Merge, Side};
use crate::format;
use crate::project::{Object, Project};

const UNDO_STEPS: usize = 200;

#[derive(Clone, Debug)]
pub struct Step {
    pub before: Project,
    pub after: Project,
}

impl Step {
    /// Its `Mine` is the way back, and its `Theirs` what has happened since.
    pub fn reversal(&self, project: &Project) -> Merge {
        Merge::new(&self.after, &self.before, project)
    }

    fn objects(&self) -> impl Iterator<Item = Object> {
        format::differing(&self.before, &self.after)
    }
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub undo: Vec<Step>,
    pub redo: Vec<Step>,
}

impl History {
    pub fn push(&mut self, step: Step) {
        self.undo.push(step);
        self.undo.drain(..self.undo.len().saturating_sub(UNDO_STEPS));
        self.redo.clear();
    }

    /// The project without the last step that still makes a difference, or with the next one. A step is given up if
    /// someone else has changed the same thing since.
    pub fn travel(&mut self, is_undo: bool, project: &Project) -> Result<Option<Project>, Refusal> {
        let (from, to, verb) = if is_undo {
            (&mut self.undo, &mut self.redo, "undone")
        } else {
            (&mut self.redo, &mut self.undo, "redone")
        };
        while let Some(step) = from.pop() {
            let is_broken = |it: &Object| project.faults.contains_key(it) && !step.after.faults.contains_key(it);
            let broken = step.objects().find(is_broken);
            if let Some(object) = broken {
                from.push(step);
                return Err(format!("That edit can't be {verb} while {} has errors.", object.file()));
            }
            let reversal = step.reversal(project);
            if let Some(conflict) = reversal.conflicts().next() {
                return Err(format!("That edit can't be {verb}: someone has changed {} since.", conflict.subject()));
            }
            let after = reversal.won_by(Side::Mine);
            if format::differing(project, &after).next().is_some() {
                to.push(Step { before: project.clone(), after: after.clone() });
                return Ok(Some(after));
            }
        }
        Ok(None)
    }

    /// Makes the edits that conflict with `theirs` edits of that, so that undoing them leads to it and not to `base`.
    pub fn rebase(&mut self, objects: &[Object], base: &Project, theirs: &Project) {
        for step in self.undo.iter_mut().rev().filter(|step| step.objects().any(|it| objects.contains(&it))) {
            let [before, after] = [&step.before, &step.after].map(|mine| Merge::new(base, mine, theirs));
            let [own_before, own_after] = [&before, &after].map(|it| it.settled(Side::Mine, &Groups::default()).0);
            *step = Step { before: own_before, after: own_after };
            if before.conflicts().next().is_none() {
                break;
            }
        }
    }
}
