//! Trying a choice costs nothing. One such as a strategy drops settings and adds columns, and the next choice in the
//! same place first takes all of that back.

use std::collections::BTreeMap;

use super::history::Step;
use crate::design::edit::merge::Side;
use crate::design::edit::{ColumnEdit, DatasetEdit, DatastoreEdit, Edit, InterfaceEdit, LoadEdit, Refusal, edited};
use crate::design::refactor::errors;
use crate::project::Project;

/// The choices that were made in each place, each with what it last did. The latest is last.
#[derive(Clone, Debug, Default)]
pub struct Choices(BTreeMap<String, Vec<(Edit, Step)>>);

fn place(edit: &Edit) -> Option<String> {
    Some(match edit {
        Edit::Interface(name, InterfaceEdit::SetTarget(_)) => format!("target {name}"),
        Edit::Interface(name, InterfaceEdit::Load(LoadEdit::Strategy(_) | LoadEdit::OwnStrategy(_))) => {
            format!("strategy {name}")
        }
        Edit::Interface(name, InterfaceEdit::Load(LoadEdit::Missing(_))) => format!("missing {name}"),
        Edit::Dataset(site, DatasetEdit::SetJoinKind(join, _)) => format!("join {join} {site:?}"),
        Edit::Datastore(it, DatastoreEdit::Column(name, ColumnEdit::Role(_))) => format!("role {it}/{name}"),
        Edit::Datastore(it, DatastoreEdit::Column(name, ColumnEdit::OnChange(_))) => format!("change {it}/{name}"),
        _ => return None,
    })
}

impl Choices {
    /// The project after any edit.
    pub fn edited(&mut self, project: &Project, edit: Edit) -> Result<Project, Refusal> {
        let Some(place) = place(&edit) else { return edited(project, edit) };
        let plain = Step { before: project.clone(), after: edited(project, edit.clone())? };
        if plain.after == *project {
            return Ok(plain.after);
        }
        let made = self.0.entry(place).or_default();
        let is_in_force = |choice: &Edit| edited(project, choice.clone()).is_ok_and(|again| again == *project);
        let afresh = made.iter().rev().find(|(choice, _)| is_in_force(choice)).and_then(|(_, step)| {
            let before = step.reversal(project).won_by(Side::Theirs);
            let after = edited(&before, edit.clone()).ok()?;
            // Something may have come to need a column that the last choice added.
            let count = |project| errors(project).len();
            let is_sound = after == plain.after || count(&after) <= count(&plain.after).max(count(&step.before));
            is_sound.then_some(Step { before, after })
        });
        let step = afresh.unwrap_or(plain);
        let after = step.after.clone();
        made.retain(|(choice, _)| *choice != edit);
        made.push((edit, step));
        Ok(after)
    }
}
