//! A lookup: one row of another datastore for each row of a dataset.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{DatastoreRef, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub datastore: DatastoreRef,
    /// By column of the datastore, the expression that it must equal.
    #[serde(rename = "match", default, skip_serializing_if = "is_default")]
    pub matches: IndexMap<String, String>,
    /// The version in force at this time. Without it, the current one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub range: Option<Range>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}

/// Matches `value`, an expression, to the band `[from, to)` that two columns give. NULL there is an open end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub value: String,
    pub from: String,
    pub to: String,
}

impl Lookup {
    pub fn new(datastore: DatastoreRef) -> Self {
        Self { datastore, matches: IndexMap::new(), at: None, range: None, description: String::new() }
    }

    /// Each expression, with the keys that lead to it from the lookup.
    pub fn texts(&self) -> impl Iterator<Item = (Vec<&str>, &String)> {
        let matches = self.matches.iter().map(|(column, text)| (vec!["match", column.as_str()], text));
        let range = self.range.iter().map(|range| (vec!["range", "value"], &range.value));
        matches.chain(self.at.iter().map(|text| (vec!["at"], text))).chain(range)
    }

    /// In the order of [`texts`](Self::texts).
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.matches.values_mut().chain(&mut self.at).chain(self.range.iter_mut().map(|range| &mut range.value))
    }

    /// How it matches, a line for each term.
    pub fn terms(&self) -> impl Iterator<Item = String> {
        let range = self.range.iter().map(|Range { value, from, to }| format!("{value} in [{from}, {to})"));
        let matches = self.matches.iter().map(|(column, text)| format!("{column} = {text}"));
        matches.chain(range).chain(self.at.iter().map(|text| format!("as of {text}")))
    }

    /// The datastore's columns that it names outside any expression.
    pub fn compared(&self) -> impl Iterator<Item = &String> {
        self.matches.keys().chain(self.range.iter().flat_map(|range| [&range.from, &range.to]))
    }
}
