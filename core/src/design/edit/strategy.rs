//! Edits to a strategy of the project's own.

use std::sync::Arc;

use super::{Refusal, gone};
use crate::design::refactor::rename_option;
use crate::project::{Object, OptionKind, OptionValue, OwnStrategy, Project, StrategyOption, same_name, unique_name};

#[derive(Clone, Debug, PartialEq)]
pub enum StrategyEdit {
    Description(String),
    Changes(String),
    AddOption,
    Option(String, OptionEdit),
}

/// Text is as the user wrote it.
#[derive(Clone, Debug, PartialEq)]
pub enum OptionEdit {
    Rename(String),
    Kind(String),
    Default(String),
    Description(String),
    /// The interfaces that set it no longer do.
    Remove,
}

/// `None` for empty text. Columns have commas between them.
pub(super) fn option_value(kind: &OptionKind, text: &str) -> Option<OptionValue> {
    let names = || text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect();
    let value =
        if *kind == OptionKind::Columns { OptionValue::List(names()) } else { OptionValue::One(text.to_owned()) };
    (!text.is_empty()).then_some(value)
}

fn open<'a>(project: &'a mut Project, name: &str) -> Result<&'a mut OwnStrategy, Refusal> {
    project.check_editable(&Object::Strategy(name.to_owned()))?;
    project.strategies.get_mut(name).map(Arc::make_mut).ok_or_else(|| gone("the strategy"))
}

pub(super) fn apply(project: &mut Project, name: &str, edit: StrategyEdit) -> Result<(), Refusal> {
    let strategy = open(project, name)?;
    match edit {
        StrategyEdit::Description(text) => strategy.description = text,
        StrategyEdit::Changes(text) => strategy.changes = text,
        StrategyEdit::AddOption => {
            let free = unique_name("option", |name| strategy.options.keys().any(|own| same_name(own, name)));
            strategy
                .options
                .insert(free, StrategyOption { kind: OptionKind::Column, default: None, description: String::new() });
        }
        StrategyEdit::Option(key, edit) => {
            let option = strategy.options.get_mut(&key).ok_or_else(|| gone("the option"))?;
            match edit {
                OptionEdit::Rename(new) => rename_option(project, name, &key, &new)?,
                OptionEdit::Kind(text) => option.kind = text.try_into()?,
                OptionEdit::Default(text) => option.default = option_value(&option.kind, &text),
                OptionEdit::Description(text) => option.description = text,
                OptionEdit::Remove => {
                    strategy.options.shift_remove(&key);
                    for interface in project.interfaces.values_mut().filter(|it| it.load.own_strategy() == Some(name)) {
                        Arc::make_mut(interface).load.options.retain(|own, _| !same_name(own, &key));
                    }
                }
            }
        }
    }
    Ok(())
}
