//! Edits to `starwright.yaml`.

use super::{FunctionEdit, Refusal, functions, gone};
use crate::design::refactor;
use crate::project::{
    Context, Model, Object, Project, S3Url, Variable, WarehouseSetting, find, same_name, unique_name,
};
use crate::types::DataType;

/// Empty text stands for a setting's default.
#[derive(Clone, Debug, PartialEq)]
pub enum SettingsEdit {
    Name(String),
    Describe(String),
    TimeZone(String),
    Warehouse(Option<WarehouseSetting>),
    /// Adds one under a free name, for the user to change.
    AddVariable,
    Variable(String, VariableEdit),
    AddFunction,
    Function(String, FunctionEdit),
    KeepRuns(String),
    KeepUndo(String),
    ParallelSteps(String),
    MemoryLimit(String),
    Shortcuts(bool),
    AddContext(String),
    Context(String, ContextEdit),
}

/// `None` takes an override away.
#[derive(Clone, Debug, PartialEq)]
pub enum ContextEdit {
    Rename(String),
    Warehouse(Option<WarehouseSetting>),
    Variable(String, Option<String>),
    Model(String, Option<Model>),
    Remove,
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

/// A secret that is typed into the wrong field must not reach the file.
fn admitted(warehouse: Option<WarehouseSetting>) -> Result<Option<WarehouseSetting>, Refusal> {
    if let Some(WarehouseSetting::Lake(lake)) = &warehouse {
        lake.catalog.check()?;
        S3Url::is_one(&lake.files).then(|| S3Url::parse(&lake.files)).transpose()?;
    }
    Ok(warehouse)
}

pub(super) fn apply(project: &mut Project, edit: SettingsEdit) -> Result<(), Refusal> {
    project.check_editable(&Object::Settings)?;
    let settings = &mut project.settings;
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let count = |text: String| {
        given(text).map(|text| text.trim().parse().map_err(|_| format!("`{text}` is not a count"))).transpose()
    };
    match edit {
        SettingsEdit::KeepRuns(text) => settings.keep_runs = count(text)?,
        SettingsEdit::ParallelSteps(text) => settings.parallel_steps = count(text)?,
        SettingsEdit::KeepUndo(text) => settings.keep_undo = given(text),
        SettingsEdit::MemoryLimit(text) => settings.memory_limit = given(text),
        SettingsEdit::Shortcuts(are_on) => settings.shortcuts = (!are_on).then_some(false),
        SettingsEdit::AddContext(name) => {
            crate::project::check_name(&name)?;
            super::check_member(&name, settings.contexts.keys())?;
            settings.contexts.insert(name, Context::default());
        }
        SettingsEdit::Context(name, edit) => {
            let context = settings.contexts.get_mut(&name).ok_or_else(|| gone("the context"))?;
            match edit {
                ContextEdit::Rename(new) => refactor::rename_context(project, &name, &new)?,
                ContextEdit::Warehouse(warehouse) => context.warehouse = admitted(warehouse)?,
                ContextEdit::Variable(name, value) => {
                    let name = find(&context.variables, &name).map_or(name.clone(), |(spelt, _)| spelt.clone());
                    drop(match value {
                        Some(value) => context.variables.insert(name, value),
                        None => context.variables.shift_remove(&name),
                    });
                }
                ContextEdit::Model(name, Some(model)) => {
                    model.check()?;
                    context.models.insert(name, model);
                }
                ContextEdit::Model(name, None) => drop(context.models.shift_remove(&name)),
                ContextEdit::Remove => drop(settings.contexts.shift_remove(&name)),
            }
        }
        SettingsEdit::Name(name) => settings.name = given(name).ok_or("a project needs a name")?,
        SettingsEdit::Describe(text) => settings.description = text,
        SettingsEdit::TimeZone(name) => settings.time_zone = given(name),
        SettingsEdit::Warehouse(warehouse) => settings.warehouse = admitted(warehouse)?,
        SettingsEdit::AddFunction => functions::add(project),
        SettingsEdit::Function(name, edit) => functions::apply(project, &name, edit)?,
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
                VariableEdit::Remove => {
                    settings.variables.shift_remove(&name);
                    settings.contexts.values_mut().for_each(|it| it.variables.retain(|own, _| !same_name(own, &name)));
                }
            }
        }
    }
    Ok(())
}
