//! A lookup: one row of another datastore for each row of a dataset.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{DatastoreRef, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
}
