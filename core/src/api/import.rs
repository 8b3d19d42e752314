//! What an import makes, and what it has to say of that.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::project::{Datastore, DatastoreRef, Interface, Model};

/// Objects that are not in the project yet, or not in this form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Imported {
    pub models: BTreeMap<String, Model>,
    pub datastores: BTreeMap<DatastoreRef, Datastore>,
    pub interfaces: BTreeMap<String, Interface>,
    /// Reusable steps that only what is replaced had a use for.
    pub dropped_steps: Vec<String>,
    pub report: ImportReport,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ImportReport {
    /// What was made, in a sentence.
    pub summary: String,
    /// What came over, and doesn't work quite as it did.
    pub differences: Vec<ImportNote>,
    pub left_out: Vec<ImportNote>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ImportNote {
    /// What it is about, by the name that it had. It is empty for a note on the whole.
    pub subject: String,
    /// Whole sentences.
    pub text: String,
}

impl ImportReport {
    pub fn differs(&mut self, subject: &str, text: impl Into<String>) {
        self.differences.push(ImportNote { subject: subject.to_owned(), text: text.into() });
    }

    pub fn leaves_out(&mut self, subject: &str, text: impl Into<String>) {
        self.left_out.push(ImportNote { subject: subject.to_owned(), text: text.into() });
    }
}

/// Each text comes once, with all that it is about under it.
impl fmt::Display for ImportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.summary)?;
        for (heading, notes) in [("What differs", &self.differences), ("What didn't come over", &self.left_out)] {
            let mut subjects = IndexMap::<&str, Vec<&str>>::new();
            notes.iter().for_each(|note| subjects.entry(&note.text).or_default().push(&note.subject));
            if !notes.is_empty() {
                writeln!(f, "\n{heading}:")?;
            }
            for (text, subjects) in subjects {
                writeln!(f, "- {}", text.replace('\n', "\n  "))?;
                subjects.iter().filter(|it| !it.is_empty()).try_for_each(|subject| writeln!(f, "    {subject}"))?;
            }
        }
        Ok(())
    }
}

/// `POST /api/import` gives the [`Imported`], and saves nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskImport {
    pub interface: String,
    pub change: ImportChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ImportChange {
    /// Fills an interface that has no source yet. Its target is made too.
    Paste(String),
    /// Turns its SQL into a drawing.
    Draw,
    /// Turns its drawing into SQL.
    ConvertToSql,
}
