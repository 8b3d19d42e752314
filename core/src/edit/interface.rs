//! Edits to an interface as a whole.

use std::sync::Arc;

use super::{Refusal, datastore, gone};
use crate::project::{
    DatastoreRef, Interface, Load, Missing, Object, Project, Role, SiblingOrder, Strategy, object_name, same_name,
};
use crate::propose::side::without_prefix;

#[derive(Clone, Debug, PartialEq)]
pub enum InterfaceEdit {
    Describe(String),
    /// Without one, the interface is a reusable step.
    SetTarget(Option<DatastoreRef>),
    /// Drops the settings that the strategy has no use for.
    SetStrategy(Strategy),
    /// Closing gives the target a column for it, unless it has one, or versions that can end.
    SetMissing(Missing),
    /// Gives the target a column with that role, if it has none.
    AddSurrogateKey,
    /// Empty text means the run's instant.
    ChangedOn(String),
    OrderSiblings(SiblingOrder),
    RefreshDependents(bool),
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

fn set_strategy(load: &mut Load, strategy: Strategy) {
    load.strategy = Some(strategy);
    if matches!(strategy, Strategy::Replace | Strategy::Append) {
        load.missing = Missing::Keep;
    }
    if !strategy.has_members() {
        load.changed_on = None;
    }
    if strategy != Strategy::Hierarchy {
        load.order = SiblingOrder::default();
    }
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
        InterfaceEdit::SetStrategy(strategy) => set_strategy(&mut interface.load, strategy),
        InterfaceEdit::SetMissing(missing) => {
            interface.load.missing = missing;
            let is_dimension = interface.load.strategy == Some(Strategy::Dimension);
            if let Some(target) = interface.target.clone().filter(|_| missing == Missing::Close) {
                let target = datastore::open(project, &target)?;
                if !is_dimension || target.validity().is_none() {
                    target.add_filled(Role::Deleted, "is_deleted", "BOOLEAN".parse()?);
                }
            }
        }
        InterfaceEdit::AddSurrogateKey => {
            let target = interface.target.clone().ok_or_else(|| gone("the target"))?;
            datastore::open(project, &target)?.add_surrogate_key(without_prefix(&object_name(&target.name)));
        }
        InterfaceEdit::ChangedOn(text) => interface.load.changed_on = Some(text).filter(|text| !text.trim().is_empty()),
        InterfaceEdit::OrderSiblings(order) => interface.load.order = order,
        InterfaceEdit::RefreshDependents(is_wanted) => interface.load.refresh_dependents = is_wanted,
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
