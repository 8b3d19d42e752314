//! Translates an expression in Oracle's SQL, as ODI holds it, into one of Starwright's that has the same values.
//!
//! A translation is right, or right under the assumptions that it states, or refused. Text is never empty in it, since
//! Oracle has NULL for that. What DuckDB lacks becomes a function of the project, from `helpers`.

mod choice;
mod convert;
mod date;
mod date_format;
mod functions;
mod group;
mod helpers;
mod number;
mod number_format;
mod pattern;
mod syntax;
mod text;
mod tokens;
mod translator;
mod value;

use std::fmt;

use crate::expr::{Expression, Functions};
use crate::types::DataType;
use translator::Translator;
use value::Value;

pub use tokens::sequence;
pub use value::Type;

/// What the names in an expression stand for.
pub trait Scope {
    /// `CUSTOMER.NAME` has two parts. An error is the reason why the expression isn't translated.
    fn column(&self, parts: &[String]) -> Result<Column, String>;

    /// The name is as it was written, without `#` or `:`, so it may start with a project's.
    fn variable(&self, _name: &str) -> Option<Variable> {
        None
    }

    fn function(&self, _name: &str) -> Option<UserFunction> {
        None
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    /// Any expression of Starwright's.
    pub text: String,
    pub value_type: Type,
    /// Whether it can hold empty text, which Oracle's own columns can't.
    pub may_be_empty: bool,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// In the project, without the `$`.
    pub name: String,
    pub data_type: DataType,
    pub default: Option<String>,
}

#[derive(Clone, Debug)]
pub struct UserFunction {
    /// The name that it should have in the project.
    pub name: String,
    pub parameters: Vec<String>,
    /// Oracle's SQL, with `$(parameter)`.
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Translated {
    pub text: String,
    pub value_type: Type,
    /// Whole sentences.
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Untranslated {
    pub reason: String,
}

impl fmt::Display for Untranslated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// An error is the reason for a refusal.
type Outcome<T = Value> = Result<T, String>;

/// `wanted` is the type of the column that the value goes into, or [`Type::Condition`], or [`Type::Unknown`] for none.
/// The functions that the result calls are added to `functions`, and none that is there is changed.
pub fn translate(
    text: &str,
    wanted: Type,
    scope: &dyn Scope,
    functions: &mut Functions,
) -> Result<Translated, Untranslated> {
    let [with_calls, written_out] = tokens::readings(text, scope).map_err(|reason| Untranslated { reason })?;
    let mut outcome = Err(String::new());
    for tree in [with_calls, written_out].into_iter().flatten() {
        outcome = outcome.or_else(|_| {
            attempt(scope, functions, |translator| {
                let value = translator.value(&tree)?;
                let value = convert::stored(translator, value, wanted)?;
                Expression::parse(&value.text).map_err(|error| format!("once translated, {}", error.message))?;
                Ok(value)
            })
        });
    }
    outcome.map_err(|reason| Untranslated { reason })
}

/// Adds a user function for arguments whose types aren't known. The result's text is its name.
pub fn define(
    function: &UserFunction,
    scope: &dyn Scope,
    functions: &mut Functions,
) -> Result<Translated, Untranslated> {
    let types = vec![Type::Unknown; function.parameters.len()];
    let outcome = tokens::check_calls(&function.body, scope)
        .and_then(|()| attempt(scope, functions, |translator| translator.user_function(function, &types)));
    outcome.map_err(|reason| Untranslated { reason })
}

/// A failure leaves `functions` as they were.
fn attempt(
    scope: &dyn Scope,
    functions: &mut Functions,
    work: impl FnOnce(&mut Translator) -> Outcome,
) -> Outcome<Translated> {
    let known = functions.len();
    let mut translator = Translator::new(scope, functions);
    let outcome = work(&mut translator);
    let assumptions = translator.assumptions;
    if outcome.is_err() {
        functions.truncate(known);
    }
    outcome.map(|value| Translated { text: value.text, value_type: value.value_type, assumptions })
}
