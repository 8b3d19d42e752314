//! Rejects, `verify`, and how a table differs from its datastore.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Heading;
use crate::fix::Fix;
use crate::project::{DatastoreRef, words};

words!(RejectStatus {
    #[default]
    Open = "open",
    /// The next run tries the user's values.
    Corrected = "corrected",
    /// The correction is in the target, and applies again for as long as the source gives the bad row.
    Loaded = "loaded",
    /// It applies too, but the flow leaves the corrected row out, as by a join or a filter.
    Dropped = "dropped",
    /// It applies too, and the corrected row has become part of another that didn't load.
    Superseded = "superseded",
    Dismissed = "dismissed",
});

/// Some of a target's rejects. What is left out doesn't narrow it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Selection {
    pub status: Option<RejectStatus>,
    pub constraint: Option<String>,
    /// Exactly these are at fault.
    pub columns: Option<Vec<String>>,
    pub ids: Option<Vec<i64>>,
    /// The first and the last id.
    pub between: Option<[i64; 2]>,
}

/// `POST /api/rejects` gives [`Rejects`]. `/api/rejects.csv` and `/api/rejects.xlsx` give the same rows as a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct AskRejects {
    pub interface: String,
    pub selection: Selection,
    pub offset: u64,
    /// `None` for all.
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rejects {
    /// Of all of the target's rejects, whatever the selection: the open ones first, and then the largest.
    pub groups: Vec<RejectGroup>,
    /// The mapped columns of the target.
    pub columns: Vec<Heading>,
    pub rows: Vec<Reject>,
}

/// The rejects that have one cause and one status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RejectGroup {
    pub status: RejectStatus,
    pub constraint: String,
    /// The columns at fault.
    pub columns: Vec<String>,
    /// Those of them that show a value. The others couldn't be computed.
    pub columns_with_values: Vec<String>,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reject {
    pub id: i64,
    pub status: RejectStatus,
    /// A constraint's name, or `type`, `length`, `required`, `expression`, `fields`, `not kept` or `unknown group`.
    pub constraint: String,
    pub reason: String,
    /// File and line, where there is one.
    pub origin: Option<String>,
    /// The run that first rejected the row.
    pub run: i64,
    pub bad_columns: Vec<String>,
    /// One for each column. A value that couldn't be computed is `None`, and its column is among the bad ones.
    pub as_read: Vec<Option<String>>,
    /// The same with the user's correction, if there is one.
    pub values: Vec<Option<String>>,
    /// The rows of the sources that it was made of: at most 50, and those with a bad value first. There are none where
    /// only its own values can be corrected.
    pub sources: Vec<SourceRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SourceRow {
    pub alias: String,
    /// Such as `data/orders.csv:7`, or `o row 2` for a table.
    pub line: String,
    /// Those that the flow uses.
    pub values: Vec<SourceValue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SourceValue {
    pub column: String,
    /// As the source wrote it, and with the user's correction.
    pub as_read: Option<String>,
    pub value: Option<String>,
    /// It is no value of its column's type.
    pub is_bad: bool,
    /// A column at fault is computed from it, or the broken constraint is on it.
    pub is_suspect: bool,
}

/// `POST /api/rejects/decide` gives the number of rejects that it changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskDecision {
    pub interface: String,
    pub selection: Selection,
    pub decision: Decision,
    /// For a correction of a group: the [line](SourceRow::line) that it is for, or its number.
    #[serde(default)]
    pub line: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// For one reject: new values of its sources, written as their files write them. A name is a source's column, with
    /// its alias or without, or a column of the target that is a copy of one.
    Correct(BTreeMap<String, Option<String>>),
    Dismiss,
    /// Takes back either of the others.
    Reopen,
}

/// `POST /api/verify` gives a [`Verified`], and `POST /api/table` a [`TableState`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskDatastore {
    pub datastore: DatastoreRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Verified {
    pub datastore: DatastoreRef,
    /// `None` for a table that no load has made yet.
    pub rows: Option<u64>,
    pub findings: Vec<Finding>,
    /// Against a fresh read, where an interface loads it: each kind of difference that there is, or why that failed.
    pub differences: Option<Result<Vec<super::Difference>, String>>,
    /// The settings that such a failure names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
}

/// The outcome of one constraint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Finding {
    pub constraint: String,
    pub requires: String,
    /// How many rows break it, and the first few.
    pub broken: u64,
    pub examples: Vec<String>,
}

/// What the next load will do to a table before and after it writes rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TableState {
    pub exists: bool,
    /// Such as "Add the column town".
    pub changes: Vec<String>,
    /// The changes that would lose values: what [`AskRun::discard`](super::AskRun::discard) needs, and the message.
    pub losses: Vec<(String, String)>,
    /// By constraint.
    pub indexes: Vec<(String, IndexState)>,
}

words!(IndexState {
    #[default]
    Built = "built",
    Pending = "pending",
    /// It is no longer declared, and the next load drops it.
    Obsolete = "obsolete",
});
