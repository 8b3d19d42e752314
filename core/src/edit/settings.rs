//! Edits to `starwright.yaml`.

use super::{Refusal, gone};
use crate::project::{Object, Project, Variable, find, unique_name};
use crate::refactor;
use crate::sql::DataType;

/// Empty text stands for a setting's default.
#[derive(Clone, Debug, PartialEq)]
pub enum SettingsEdit {
    Name(String),
    Describe(String),
    TimeZone(String),
    Warehouse(String),
    /// Adds one under a free name, for the user to change.
    AddVariable,
    Variable(String, VariableEdit),
}

#[derive(Clone, Debug, PartialEq)]
pub enum VariableEdit {
    Rename(String),
    /// The type as the user wrote it.
    Retype(String),
    Default(Option<String>),
    Describe(String),
    Remove,
}

pub(super) fn apply(project: &mut Project, edit: SettingsEdit) -> Result<(), Refusal> {
    project.check_editable(&Object::Settings)?;
    let settings = &mut project.settings;
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    match edit {
        SettingsEdit::Name(name) => settings.name = given(name).ok_or("a project needs a name")?,
        SettingsEdit::Describe(text) => settings.description = text,
        SettingsEdit::TimeZone(name) => settings.time_zone = given(name),
        SettingsEdit::Warehouse(path) => settings.warehouse = given(path),
        SettingsEdit::AddVariable => {
            let name = unique_name("new_variable", |name| find(&settings.variables, name).is_some());
            let variable = Variable { data_type: DataType::text(), default: None, description: String::new() };
            settings.variables.insert(name, variable);
        }
        SettingsEdit::Variable(name, edit) => {
            let variable = settings.variables.get_mut(&name).ok_or_else(|| gone("the variable"))?;
            match edit {
                VariableEdit::Rename(new) => refactor::rename_variable(project, &name, new.trim_start_matches('$'))?,
                VariableEdit::Retype(text) => variable.data_type = text.parse()?,
                VariableEdit::Default(value) => variable.default = value,
                VariableEdit::Describe(text) => variable.description = text,
                VariableEdit::Remove => drop(settings.variables.shift_remove(&name)),
            }
        }
    }
    Ok(())
}
