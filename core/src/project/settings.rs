//! `starwright.yaml`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Context, Lookback, WarehouseSetting, is_default};
use crate::types::DataType;

/// The newest version of the project format that this build reads, and the one that it writes.
pub const FORMAT: u32 = 1;

const MIB: f64 = 1024.0 * 1024.0;
const LEAST_MEMORY: f64 = 100e6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub format: u32,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warehouse: Option<WarehouseSetting>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_runs: Option<u32>,
    /// How long a run can be undone, such as `7 days`, or `off`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_undo: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallel_steps: Option<u32>,
    /// What DuckDB may hold in memory before it spills to disk, such as `1 GB`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory_limit: Option<String>,
    /// `false` turns the shortcuts off, which gives the same rows more slowly.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shortcuts: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: IndexMap<String, Variable>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub functions: IndexMap<String, Function>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub contexts: IndexMap<String, Context>,
    /// The context that is [in place](super::Project::in_context).
    #[serde(skip)]
    pub context_in_use: Option<String>,
}

impl Settings {
    pub fn warehouse(&self) -> WarehouseSetting {
        self.warehouse.clone().unwrap_or_default()
    }

    /// Of each plan, and of the runs without one.
    pub fn keep_runs(&self) -> u32 {
        self.keep_runs.unwrap_or(500)
    }

    /// `None` if no undo data is kept.
    pub fn keep_undo(&self) -> Result<Option<Lookback>, String> {
        match self.keep_undo.as_deref().unwrap_or("7 days").trim() {
            off if ["off", "false"].iter().any(|word| off.eq_ignore_ascii_case(word)) => Ok(None),
            text => (Lookback::parse(text).ok().filter(|span| span.count().is_none_or(|count| count == 0)).map(Some))
                .ok_or_else(|| format!("`{text}` is not a span of time such as 7 days, or `off`")),
        }
    }

    pub fn parallel_steps(&self) -> u32 {
        self.parallel_steps.unwrap_or(4)
    }

    /// In bytes.
    pub fn memory_limit(&self) -> Result<Option<u64>, String> {
        let units = [("mb", 1e6), ("gb", 1e9), ("tb", 1e12), ("mib", MIB), ("gib", MIB * 1024.0), ("tib", MIB * MIB)];
        let bytes = |text: &String| {
            let lower = text.to_lowercase();
            let size =
                |(unit, bytes): &(&str, f64)| Some(lower.strip_suffix(unit)?.trim().parse::<f64>().ok()? * bytes);
            match units.iter().find_map(size).filter(|bytes| *bytes < 1e18) {
                Some(bytes) if bytes >= LEAST_MEMORY => Ok(bytes as u64),
                Some(_) => Err(format!("a load needs at least {} MB", LEAST_MEMORY / 1e6)),
                None => Err(format!("`{text}` is not a size such as 512 MB or 4 GB")),
            }
        };
        self.memory_limit.as_ref().map(bytes).transpose()
    }

    pub fn shortcuts(&self) -> bool {
        self.shortcuts.unwrap_or(true)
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
            keep_runs: None,
            keep_undo: None,
            parallel_steps: None,
            memory_limit: None,
            shortcuts: None,
            variables: IndexMap::new(),
            functions: IndexMap::new(),
            contexts: IndexMap::new(),
            context_in_use: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

/// An expression with a name, which any other expression or query can call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// The names of its parameters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of: Vec<String>,
    /// An expression over those.
    pub is: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}
