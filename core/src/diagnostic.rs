//! What is wrong, where, and what to do about it.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::fix::{Control, Fix};
use crate::words::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Stops a run.
    Error,
    Warning,
}

/// A value in a project file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Place {
    pub file: String,
    /// The keys and list positions that lead to the value, such as `joins`, `0`, `condition`.
    pub path: Vec<String>,
}

impl Place {
    /// In an interface's file: the dataset, and the path within it.
    pub fn in_dataset(&self) -> (usize, &[String]) {
        match &self.path[..] {
            [key, index, rest @ ..] if key == "combine" => (index.parse().map_or(0, |it: usize| it + 1), rest),
            path => (0, path),
        }
    }

    pub fn new(file: impl Into<String>) -> Self {
        Self { file: file.into(), path: Vec::new() }
    }

    #[must_use]
    pub fn at(&self, key: impl ToString) -> Self {
        let mut inner = self.clone();
        inner.path.push(key.to_string());
        inner
    }

    pub fn is_within(&self, outer: &Place) -> bool {
        self.file == outer.file && self.path.starts_with(&outer.path)
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        let (place, message) = (self.clone(), message.into());
        Diagnostic {
            severity: Severity::Error,
            place,
            line: None,
            column: None,
            lead: None,
            message,
            hint: None,
            range: None,
            fix: None,
            fixes: Vec::new(),
            unknown_function: None,
            was_accepted: false,
        }
    }

    pub fn warning(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.error(message) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diagnostic {
    pub severity: Severity,
    pub place: Place,
    /// Filled in from the file's text by [`locate`](crate::format::locate).
    pub line: Option<usize>,
    /// In a query: the character of that line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// In a query: its text through the first character at fault, from which the line and column follow.
    #[serde(skip)]
    pub lead: Option<Box<str>>,
    pub message: String,
    pub hint: Option<String>,
    /// The bytes at fault, where the value is an expression.
    pub range: Option<Range<usize>>,
    /// Text that would mend the fault in place of `range`.
    pub fix: Option<String>,
    /// The settings that the message and the hint name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
    /// A function that the expression calls, and that DuckDB doesn't have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown_function: Option<String>,
    /// 0.1.0 accepted this, so in a version that it published the error is only a warning.
    #[serde(skip)]
    pub was_accepted: bool,
}

impl Diagnostic {
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Says that where the message or the hint has the key of one of these, it means that setting and no column.
    #[must_use]
    pub fn naming(mut self, controls: &[Control]) -> Self {
        let is_named = |control: &&Control| self.hint.iter().chain([&self.message]).any(|it| control.is_named_in(it));
        let fixes =
            controls.iter().filter(is_named).map(|&control| Fix { control, file: Some(self.place.file.clone()) });
        self.fixes = fixes.collect();
        self
    }

    /// Points to the candidate that `wrong` was probably meant to be, if one is close.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(self, wrong: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match nearest(wrong, candidates) {
            Some(near) => self.hint(format!("did you mean `{}`?", near.as_ref())),
            None => self,
        }
    }

    #[must_use]
    pub fn once_accepted(self) -> Self {
        Self { was_accepted: true, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.place.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(column) = self.column {
            write!(f, ":{column}")?;
        }
        write!(f, ": {}: {}", if self.is_error() { "error" } else { "warning" }, self.message)?;
        match &self.hint {
            Some(hint) => write!(f, "\n  hint: {hint}"),
            None => Ok(()),
        }
    }
}
