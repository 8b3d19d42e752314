//! `starwright.yaml`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::sql::DataType;

/// The newest version of the project format that this build reads, and the one that it writes.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub format: u32,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warehouse: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: IndexMap<String, Variable>,
}

impl Settings {
    pub fn warehouse(&self) -> &str {
        self.warehouse.as_deref().unwrap_or("warehouse.duckdb")
    }

    pub fn time_zone(&self) -> &str {
        self.time_zone.as_deref().unwrap_or("UTC")
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: FORMAT,
            name: "project".to_owned(),
            description: String::new(),
            warehouse: None,
            time_zone: None,
            variables: IndexMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// Without one, a run that uses the variable must be given its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}
