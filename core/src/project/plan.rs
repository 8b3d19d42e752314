//! `plans/NAME.yaml`: what to load, when, and what to do afterwards.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{DatastoreRef, is_default, words};

pub const MAX_RETRIES: u32 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Selectors; none means everything.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<Schedule>,
    /// How often what failed is tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_after: Option<Interval>,
    #[serde(skip_serializing_if = "is_default")]
    pub exports: Vec<Export>,
    #[serde(skip_serializing_if = "is_default")]
    pub webhook: Option<Webhook>,
}

impl Plan {
    /// The seconds before a retry, which counts from 1. Unless they are set, they double up to about a minute.
    pub fn wait_before(&self, retry: u32) -> u64 {
        self.retry_after.map_or(1 << retry.saturating_sub(1).min(6), Interval::seconds)
    }
}

/// It has one of `every` and `cron`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    #[serde(skip_serializing_if = "is_default")]
    pub every: Option<Interval>,
    #[serde(skip_serializing_if = "is_default")]
    pub cron: Option<String>,
    /// Without one, the server's own.
    #[serde(skip_serializing_if = "is_default")]
    pub context: Option<String>,
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.every {
            Some(every) => write!(f, "every {every}"),
            None => write!(f, "cron {}", self.cron.as_deref().unwrap_or_default()),
        }
    }
}

/// A `datastore` and a `file`, a `model` and a `file`, or a `model` and `to`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    #[serde(skip_serializing_if = "is_default")]
    pub datastore: Option<DatastoreRef>,
    /// One in the warehouse, for all of its tables.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// Relative to the project, or `s3://bucket/key`.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The `postgres` model that the tables are delivered to.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub outline: bool,
    /// In CSV, text with which a spreadsheet could run something gets no apostrophe.
    #[serde(skip_serializing_if = "is_default")]
    pub exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExportKind<'a> {
    Datastore { datastore: &'a DatastoreRef, file: &'a str },
    Model { model: &'a str, file: &'a str },
    Delivery { model: &'a str, to: &'a str },
}

impl Export {
    pub fn kind(&self) -> Result<ExportKind<'_>, &'static str> {
        match (&self.datastore, self.model.as_deref(), self.file.as_deref(), self.to.as_deref()) {
            (Some(datastore), None, Some(file), None) => Ok(ExportKind::Datastore { datastore, file }),
            (None, Some(_), ..) if self.outline || self.exact => Err("`outline` and `exact` are for a datastore"),
            (None, Some(model), Some(file), None) => Ok(ExportKind::Model { model, file }),
            (None, Some(model), None, Some(to)) => Ok(ExportKind::Delivery { model, to }),
            _ => Err("an export has a `datastore` and a `file`, a `model` and a `file`, or a `model` and `to`"),
        }
    }

    /// What must never be saved.
    pub fn check(&self) -> Result<(), &'static str> {
        self.file.as_deref().map_or(Ok(()), super::S3Url::check)
    }

    /// Its file, or the model that it is delivered to.
    pub fn destination(&self) -> &str {
        self.file.as_deref().or(self.to.as_deref()).unwrap_or_default()
    }
}

/// It has one of `url` and `url_from`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// The environment variable that holds the URL.
    #[serde(skip_serializing_if = "is_default")]
    pub url_from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub when: When,
}

words!(When {
    #[default]
    Always = "always",
    Success = "success",
    Failure = "failure",
    /// A run that warned or failed.
    Warning = "warning",
});

const UNITS: [(&str, u64); 5] = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400), ("week", 604_800)];
const LONGEST_SECONDS: u64 = 366 * 86_400;

/// `5 minutes`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Interval {
    count: u32,
    /// A position in `UNITS`.
    unit: usize,
}

impl Interval {
    pub const DAY: Self = Self { count: 1, unit: 3 };

    pub fn seconds(self) -> u64 {
        u64::from(self.count) * UNITS[self.unit].1
    }
}

impl FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (count, word) = text.trim().split_once(' ').unwrap_or(("1", text));
        let word = word.trim().to_ascii_lowercase();
        let unit = UNITS.iter().position(|(unit, _)| *unit == word.strip_suffix('s').unwrap_or(&word));
        let interval = count.parse().ok().zip(unit).map(|(count, unit)| Self { count, unit });
        interval.filter(|it| (1..=LONGEST_SECONDS).contains(&it.seconds())).ok_or_else(|| {
            format!(
                "`{text}` is not a length such as `5 minutes`: use seconds, minutes, hours, days or weeks, up to a year"
            )
        })
    }
}

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Interval> for String {
    fn from(interval: Interval) -> String {
        interval.to_string()
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::words::plural(self.count, UNITS[self.unit].0))
    }
}
