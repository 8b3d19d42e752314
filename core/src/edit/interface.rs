//! Edits to an interface as a whole.

use std::sync::Arc;

use super::{Refusal, gone};
use crate::project::{DatastoreRef, Interface, Load, Missing, Object, Project, Strategy, same_name};

#[derive(Clone, Debug, PartialEq)]
pub enum InterfaceEdit {
    Describe(String),
    /// Without one, the interface is a reusable step.
    SetTarget(Option<DatastoreRef>),
    SetStrategy(Strategy),
    /// Closing gives the target a column for it, if it has none.
    SetMissing(Missing),
    /// The limit as the user wrote it.
    MaxRejects(String),
    Analyze(bool),
    AllowEmpty(bool),
    Distinct(bool),
    /// Takes a column's mapping out of every dataset.
    Unmap(String),
    /// Renames a column of a reusable step, and wherever it is read.
    RenameMapping(String, String),
}

pub(super) fn open<'a>(project: &'a mut Project, name: &str) -> Result<&'a mut Interface, Refusal> {
    project.check_editable(&Object::Interface(name.to_owned()))?;
    project.interfaces.get_mut(name).map(Arc::make_mut).ok_or_else(|| gone("the interface"))
}

pub(super) fn apply(project: &mut Project, name: &str, edit: InterfaceEdit) -> Result<(), Refusal> {
    if let InterfaceEdit::SetTarget(Some(target)) = &edit {
        project.table(target).ok_or_else(|| format!("`{target}` is not a table of the warehouse"))?;
        let mut others = project.interfaces.iter().filter(|(other, _)| *other != name);
        if let Some((other, _)) = others.find(|(_, other)| other.target.as_ref() == Some(target)) {
            return Err(format!("`{other}` loads `{target}` already, and a target has one interface"));
        }
    }
    let interface = open(project, name)?;
    match edit {
        InterfaceEdit::Describe(text) => interface.description = text,
        InterfaceEdit::SetTarget(None) => (interface.target, interface.load) = (None, Load::default()),
        InterfaceEdit::SetTarget(target) => {
            interface.target = target;
            interface.load.strategy.get_or_insert(Strategy::Replace);
        }
        InterfaceEdit::SetStrategy(Strategy::Merge) => interface.load.strategy = Some(Strategy::Merge),
        InterfaceEdit::SetStrategy(strategy) => {
            (interface.load.strategy, interface.load.missing) = (Some(strategy), Missing::Keep)
        }
        InterfaceEdit::SetMissing(missing) => {
            interface.load.missing = missing;
            if let Some(target) = interface.target.clone().filter(|_| missing == Missing::Close) {
                super::datastore::add_deleted_column(project, &target)?;
            }
        }
        InterfaceEdit::MaxRejects(text) => interface.load.max_rejects = text.parse()?,
        InterfaceEdit::Analyze(is_wanted) => interface.load.analyze = is_wanted,
        InterfaceEdit::AllowEmpty(is_allowed) => interface.load.allow_empty = is_allowed,
        InterfaceEdit::Distinct(is_distinct) => interface.distinct = is_distinct,
        InterfaceEdit::RenameMapping(from, to) => crate::refactor::rename_column(project, name, &from, &to)?,
        InterfaceEdit::Unmap(column) => {
            interface
                .datasets
                .iter_mut()
                .for_each(|dataset| dataset.mappings.retain(|name, _| !same_name(name, &column)));
        }
    }
    Ok(())
}
