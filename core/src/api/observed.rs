//! What a step has noticed about its sources and lookups.

use chrono::{DateTime, NaiveDateTime, NaiveTime, Utc};
use serde::{Deserialize, Serialize};

/// Of a source that has `fresh`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Freshness {
    /// As `model.datastore`.
    pub source: String,
    pub column: String,
    /// The column's latest value, in the project's time zone. `None` if it has none.
    pub newest: Option<NaiveDateTime>,
    /// If that value was dated ahead when an inbox gave it: when that was, which its age counts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrived: Option<NaiveDateTime>,
    pub is_stale: bool,
    /// When that was looked for, and a digest of the files that it holds for.
    pub checked: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Freshness {
    /// Midnight is shown as a date.
    pub fn newest_text(&self) -> Option<String> {
        self.newest.map(|time| if time.time() == NaiveTime::MIN { time.date().to_string() } else { time.to_string() })
    }
}

/// The rows that a lookup keyed to -99, the member "Missing".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MissingMembers {
    /// Its alias, and its dimension.
    pub lookup: String,
    pub datastore: String,
    pub rows: u64,
    /// The values that it looked for most often, each with its number of rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<(String, u64)>,
}

impl MissingMembers {
    /// The rows whose values are not listed.
    pub fn unlisted(&self) -> u64 {
        self.rows.saturating_sub(self.values.iter().map(|(_, rows)| rows).sum())
    }
}
