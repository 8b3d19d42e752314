//! What the next run of an interface will do, its slices, and how its target compares with its sources.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Counts, Rows};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Forecast {
    /// Such as "Rebuilds April and May 2024."
    pub sentences: Vec<String>,
    /// The slices, or the periods of a snapshot or aggregate, oldest first.
    pub periods: Vec<PeriodState>,
    /// How many older ones aren't listed.
    pub earlier: u64,
    /// Nothing that goes into the step has changed, so it is up to date.
    #[serde(default)]
    pub is_up_to_date: bool,
    /// The steps that it refreshes, in order, each with its sentences as the warehouse is now or why it has none.
    #[serde(default)]
    pub dependents: Vec<(String, Result<Vec<String>, String>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PeriodState {
    pub start: NaiveDate,
    pub label: String,
    pub state: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Loaded,
    Waiting,
    Failed,
    Frozen,
}

impl Standing {
    pub const ALL: [Self; 4] = [Self::Frozen, Self::Loaded, Self::Failed, Self::Waiting];

    pub fn word(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Frozen => "frozen",
        }
    }
}

/// How far a step with several slices has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Slicing {
    pub done: u64,
    pub total: u64,
    /// The slice that is being loaded, or that failed: its first day and its name.
    pub current: Option<(NaiveDate, String)>,
    /// From the pace so far.
    pub seconds_left: Option<f64>,
}

/// `slice 3 of 36, March 2024, about 2 min left`.
impl std::fmt::Display for Slicing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some((_, label)) = &self.current else { return write!(f, "{} slices", self.total) };
        write!(f, "slice {} of {}, {label}", self.done + 1, self.total)?;
        match self.seconds_left.map(|seconds| seconds.ceil() as u64) {
            Some(seconds @ ..90) => write!(f, ", about {seconds} s left"),
            Some(seconds) => write!(f, ", about {} min left", seconds.div_ceil(60)),
            None => Ok(()),
        }
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        let Self {
            read,
            inserted,
            updated,
            deleted,
            unchanged,
            superseded,
            rejected,
            dismissed,
            retried,
            waiting,
            expired,
            trimmed,
            slices,
        } = other;
        self.read += read;
        self.inserted += inserted;
        self.updated += updated;
        self.deleted += deleted;
        self.unchanged += unchanged;
        self.superseded += superseded;
        self.rejected += rejected;
        self.dismissed += dismissed;
        self.retried += retried;
        self.waiting += waiting;
        self.expired += expired;
        self.trimmed += trimmed;
        self.slices += slices;
    }
}

/// How rows of a target and of its flow can differ. The first three are faults, and the others are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Discrepancy {
    Absent,
    Extra,
    Different,
    Kept,
    Unrevised,
    Early,
    Waiting,
    Expired,
    Rejected,
    Frozen,
}

impl Discrepancy {
    pub fn is_fault(self) -> bool {
        self <= Self::Different
    }

    /// What follows a number of rows.
    pub fn words(self) -> &'static str {
        match self {
            Self::Absent => "absent from the target",
            Self::Extra => "extra in the target",
            Self::Different => "different",
            Self::Kept => "kept, though the source lacks them",
            Self::Unrevised => "changed in the source since they were appended",
            Self::Early => "left out, from before `from`",
            Self::Waiting => "waiting",
            Self::Expired => "expired",
            Self::Rejected => "rejected or dismissed",
            Self::Frozen => "frozen, or from before `from`",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Difference {
    pub kind: Discrepancy,
    /// The first few. The first column says whether a row is `stored` or the `source`'s.
    pub rows: Rows,
}
