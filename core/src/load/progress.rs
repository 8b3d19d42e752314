//! What the warehouse remembers of a target's loads. Times are in the project's time zone.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::flow::MappingLogic;
use crate::project::Period;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Progress {
    /// `None` until a step has committed.
    pub memory: Option<Memory>,
    /// The least and the largest `changed_on` loaded.
    pub first_change: Option<NaiveDateTime>,
    pub watermark: Option<NaiveDateTime>,
    /// The least `changed_on` of the rows that had to wait.
    pub waiting_from: Option<NaiveDateTime>,
    /// The bound of the last step or slice. A calendar has none.
    pub through: Option<NaiveDateTime>,
    /// Where the next slice starts, if a step ended before its last.
    pub resumes_at: Option<NaiveDateTime>,
    /// The latest time at which a loaded row's lookup looked, and a signature of all that could be found up to then.
    pub latest_at: Option<NaiveDateTime>,
    pub lookups: Option<String>,
    /// How many steps changed the rows, and how many did so in a way that `changed_on` doesn't show.
    pub writes: i64,
    pub corrections: i64,
    /// For an aggregate: its detail's `writes` when it last ran.
    pub seen_writes: Option<i64>,
    /// The day before which the table was trimmed, and that before which an aggregate's detail was.
    pub cut: Option<NaiveDate>,
    pub frozen: Option<NaiveDate>,
    pub has_open_rejects: bool,
    /// The [`Course::inputs`](super::Course::inputs) of the last step, and how many rows it would read if it ran again.
    pub inputs: Option<String>,
    pub rows_again: u64,
}

/// What a step was planned from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub logic: String,
    pub mappings: BTreeMap<String, MappingLogic>,
    pub from: Option<NaiveDateTime>,
    pub grain: Option<Period>,
    /// The `corrections` of each table that is a source.
    pub sources: BTreeMap<String, i64>,
    /// For an aggregate: its detail's periods, and a signature of all else that it reads.
    pub periods: Vec<Signed>,
    pub others: String,
}

/// The rows of an aggregate's detail in one period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    /// The period's first day. `None` for the rows that have no date.
    pub day: Option<NaiveDate>,
    pub signature: String,
    /// What their [dating column](crate::flow::Detail::dating_column) lies between.
    pub range: Option<(String, String)>,
}
