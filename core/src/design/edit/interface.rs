//! Edits to an interface as a whole.

use std::sync::Arc;

use super::{LoadEdit, Refusal, datastore, gone, load};
use crate::design::propose::side::without_prefix;
use crate::project::{DatastoreRef, Interface, Load, Object, Project, Strategy, object_name, same_name};

#[derive(Clone, Debug, PartialEq)]
pub enum InterfaceEdit {
    Describe(String),
    /// Without one, the interface is a reusable step.
    SetTarget(Option<DatastoreRef>),
    Load(LoadEdit),
    /// Gives the target a column with that role, if it has none.
    AddSurrogateKey,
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
        InterfaceEdit::Load(edit) => load::apply(project, name, edit)?,
        InterfaceEdit::AddSurrogateKey => {
            let target = interface.target.clone().ok_or_else(|| gone("the target"))?;
            datastore::open(project, &target)?.add_surrogate_key(without_prefix(&object_name(&target.name)));
        }
        InterfaceEdit::Distinct(is_distinct) => interface.distinct = is_distinct,
        InterfaceEdit::RenameMapping(from, to) => crate::design::refactor::rename_column(project, name, &from, &to)?,
        InterfaceEdit::Unmap(column) => {
            interface
                .datasets
                .iter_mut()
                .for_each(|dataset| dataset.mappings.retain(|name, _| !same_name(name, &column)));
        }
    }
    Ok(())
}
