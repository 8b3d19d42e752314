//! Edits to the project's functions.

use super::{Refusal, gone};
use crate::design::refactor;
use crate::project::{Function, Project, find, unique_name};

#[derive(Clone, Debug, PartialEq)]
pub enum FunctionEdit {
    Rename(String),
    Parameters(Vec<String>),
    Expression(String),
    Describe(String),
    Remove,
}

/// Adds one under a free name, for the user to change.
pub(super) fn add(project: &mut Project) {
    let functions = &mut project.settings.functions;
    let name = unique_name("new_function", |name| find(functions, name).is_some());
    functions.insert(name, Function { of: vec!["x".to_owned()], is: "x".to_owned(), description: String::new() });
}

pub(super) fn apply(project: &mut Project, name: &str, edit: FunctionEdit) -> Result<(), Refusal> {
    let function = project.settings.functions.get_mut(name).ok_or_else(|| gone("the function"))?;
    match edit {
        FunctionEdit::Rename(new) => refactor::rename_function(project, name, &new)?,
        FunctionEdit::Parameters(names) => function.of = names,
        FunctionEdit::Expression(text) => function.is = text,
        FunctionEdit::Describe(text) => function.description = text,
        FunctionEdit::Remove => {
            // Only DuckDB could tell afterwards that a call has lost its function, or has found another.
            if let Some(caller) = refactor::callers(project, name).first() {
                return Err(format!("{} calls `{name}`: take the call out first", caller.file()));
            }
            project.settings.functions.shift_remove(name);
        }
    }
    Ok(())
}
