//! What the server and the designer say to each other. `server/src/http` declares the routes.

mod access;
mod browse;
mod files;
mod operate;
mod quality;
mod query;
mod source;
mod time;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use access::*;
pub use browse::*;
pub use files::*;
pub use operate::*;
pub use quality::*;
pub use query::*;
pub use source::*;
pub use time::*;

use crate::diagnostic::{Diagnostic, Place};
use crate::flow::Node;
use crate::project::{Datastore, DatastoreRef, Files};

/// The body of every reply whose status is not a success.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Failure {
    pub message: String,
    /// What a check found, where that is the cause.
    pub diagnostics: Vec<Diagnostic>,
    /// After a refused save: what each file that someone else changed now holds, or `None` if it is gone.
    pub conflicts: Draft,
}

/// `GET /api/project`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Snapshot {
    /// Tells projects apart that are served at one address at different times.
    pub id: String,
    pub files: Files,
    /// Files that could not be read as text.
    pub unreadable: Vec<Diagnostic>,
    /// The context that the request was answered in.
    pub context: Option<String>,
    pub visitor: Visitor,
}

/// Unsaved files: the new text by path, or `None` for one that is deleted.
pub type Draft = BTreeMap<String, Option<String>>;

/// `PUT /api/files` takes a list of these, and saves all or none. A stale `base` gives status 409.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileChange {
    pub path: String,
    /// The text that the change was made to, or `None` for a new file.
    pub base: Option<String>,
    /// `None` deletes the file.
    pub text: Option<String>,
}

/// A question about the project as it would be with `draft` saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Drafted{T}"))]
pub struct Drafted<T> {
    #[serde(default)]
    pub draft: Draft,
    #[serde(flatten)]
    pub ask: T,
}

/// Values as DuckDB casts them to text, which reads back to the same value. `None` is NULL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rows {
    pub columns: Vec<Heading>,
    pub rows: Vec<Vec<Option<String>>>,
    /// How many rows there are in all, of which `rows` may be only some.
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Heading {
    pub name: String,
    pub data_type: crate::sql::DataType,
}

/// `POST /api/resources` gives the names of a model's files, or tables and views.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskResources {
    pub model: String,
}

/// `POST /api/reverse` gives a [`Reversed`] for each resource, and writes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskReverse {
    pub model: String,
    pub resources: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reversed {
    pub resource: String,
    /// The datastore that already reads this resource, else a free name.
    pub reference: DatastoreRef,
    /// With what the user has set on the existing datastore kept.
    #[cfg_attr(feature = "schema", schemars(with = "Result<serde_json::Value, String>"))]
    pub datastore: Result<Datastore, String>,
    /// How a database's table differs from the datastore that it had.
    #[serde(default)]
    pub changes: Vec<String>,
}

/// The query of `PUT /api/upload`, whose body is a data file for a saved model. Without `replace`, a name that a
/// file with other content has gives status 409.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Upload {
    pub model: String,
    pub name: String,
    #[serde(default)]
    pub replace: bool,
}

/// `POST /api/rows` gives a datastore's first [`Rows`]: none for a table that no load has made yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskRows {
    pub datastore: DatastoreRef,
    pub limit: usize,
}

/// `POST /api/samples` gives a [`Sample`] of each datastore that the interface reads, keeping join partners.
/// `POST /api/sql` gives the [`Statement`](crate::plan::Statement)s that a run would execute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskInterface {
    pub interface: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sample {
    pub datastore: DatastoreRef,
    /// Every column that could be read, before the datastore's filters.
    pub rows: Result<Rows, String>,
    /// Names a value that doesn't convert. `rows` has those as they came.
    pub warning: Option<String>,
}

/// `POST /api/types` takes [`AskInterface`], and binds its expressions without reading any data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Types {
    pub types: Vec<(crate::diagnostic::Place, crate::sql::DataType)>,
    pub diagnostics: Vec<Diagnostic>,
}

/// `POST /api/preview` gives the first [`Rows`] of a node, computed on all of the real data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskPreview {
    pub interface: String,
    pub node: Node,
    pub limit: usize,
}

/// `POST /api/check-expression` binds and runs one join, filter or mapping on the real data, and gives [`Checked`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskExpression {
    pub interface: String,
    /// A join, a filter, or the mapping of a dataset.
    pub node: Node,
    /// The target column, for a mapping.
    pub column: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Checked {
    pub data_type: crate::sql::DataType,
    /// The rows that the node gives.
    pub rows: u64,
}

/// `POST /api/runs` checks the selection of the saved project, starts it, and gives the new [`Run`].
/// `GET /api/runs/ID` follows it. `GET /api/runs` gives the latest runs, newest first, without their statements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct AskRun {
    /// Selectors; none means everything.
    pub select: Vec<String>,
    /// Values of variables.
    pub set: BTreeMap<String, String>,
    /// Columns, as `model.datastore.column`, whose stored values a change to their table may lose in this run.
    pub discard: Vec<String>,
    /// Runs this plan's selection, with its retries, exports and webhook.
    pub plan: Option<String>,
    /// Continues this run, with its selection and values, and leaves out the steps that have committed.
    pub resume: Option<i64>,
    /// Runs on a copy of the warehouse, which is then thrown away.
    pub rehearse: bool,
    /// Runs the last published version, in place of the saved project.
    pub published: bool,
    /// Reads the sources of the one interface in `select` from the start, and makes its target agree with them.
    pub reload: bool,
    /// Lets a reload drop the rows that its flow no longer gives.
    pub drop_rows: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Waiting,
    Running,
    Succeeded,
    /// It succeeded, with rejects within the limit.
    Warned,
    Failed,
    /// Something that the step depends on failed.
    Skipped,
    /// The process ended before the run did.
    Interrupted,
    Cancelled,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Warned => "warned",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Interrupted => "interrupted",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn has_loaded(self) -> bool {
        matches!(self, Self::Succeeded | Self::Warned)
    }

    pub fn is_over(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Run {
    pub id: i64,
    pub status: Status,
    pub started: DateTime<Utc>,
    pub seconds: f64,
    /// A failure that belongs to no step.
    pub error: Option<String>,
    pub steps: Vec<StepRun>,
    /// What was asked for. A resumed run has the selection and values of the one that it continues.
    #[serde(default)]
    pub ask: AskRun,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The published version that it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    #[serde(default)]
    pub is_scheduled: bool,
    /// Why nothing is happening.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deliveries: Vec<Delivery>,
}

impl Run {
    /// What sets it apart from a plain run, in words.
    pub fn notes(&self) -> Vec<String> {
        let notes = [
            self.ask.rehearse.then(|| "rehearsal".to_owned()),
            self.is_scheduled.then(|| "scheduled".to_owned()),
            self.ask.plan.as_ref().map(|plan| format!("plan {plan}")),
            self.version.map(|version| format!("version {version}")),
            self.context.as_ref().map(|context| format!("context {context}")),
            self.ask.resume.map(|id| format!("resuming {id}")),
        ];
        notes.into_iter().flatten().collect()
    }

    pub fn can_resume(&self) -> bool {
        self.status.is_over() && !self.status.has_loaded() && !self.ask.rehearse
    }
}

/// `GET /api/last-steps` gives each interface's latest, as a map from its name to the run's id and the step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StepRun {
    pub interface: String,
    pub status: Status,
    #[serde(flatten)]
    pub counts: Counts,
    pub seconds: f64,
    pub error: Option<String>,
    /// Where the step failed because it would lose stored values: what [`AskRun::discard`] must hold to go ahead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub would_discard: Vec<String>,
    /// The rejects of each constraint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rejected_by: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statements: Vec<Executed>,
    /// The seconds from the run's start to that of the step's last try.
    #[serde(default)]
    pub offset: f64,
    /// The name of the statement that is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doing: Option<String>,
    /// For a step with several slices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slicing: Option<Slicing>,
    /// The error of each earlier try.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retried_after: Vec<String>,
    /// Where to mend the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_fault: Option<Place>,
    /// The earlier run in which the step committed, if it was left out for that. Or this run, if it failed only afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub committed_in: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rehearsed: Option<Rehearsed>,
}

impl StepRun {
    pub fn waiting(interface: String) -> Self {
        Self { interface, ..Self::default() }
    }
}

pub type LastSteps = BTreeMap<String, (i64, StepRun)>;

/// Each row that the flow gives is `read`, and is then counted once more, under what became of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Counts {
    pub read: u64,
    pub inserted: u64,
    pub updated: u64,
    /// Stored rows that were removed.
    pub deleted: u64,
    pub unchanged: u64,
    /// Repeats of an identical row, and changes of a key that a later one replaces.
    pub superseded: u64,
    pub rejected: u64,
    /// Rows that the user has dismissed as rejects, and that the source gave again.
    pub dismissed: u64,
    /// Those of `read` that the source didn't give: earlier rejects, and facts that were repaired.
    pub retried: u64,
    pub waiting: u64,
    /// Rows that belong to periods which were trimmed.
    pub expired: u64,
    /// Rows that an aggregate removed from its detail.
    pub trimmed: u64,
    pub slices: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Executed {
    pub name: String,
    pub sql: String,
    /// Why it was left out, in which case it has no SQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
    /// The rows that it wrote or found, where it counts any.
    pub rows: Option<u64>,
    pub seconds: f64,
}

/// `9 read, 3 inserted, 6 unchanged`.
impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let others = [
            (self.inserted, "inserted"),
            (self.updated, "updated"),
            (self.deleted, "deleted"),
            (self.unchanged, "unchanged"),
            (self.superseded, "superseded"),
            (self.rejected, "rejected"),
            (self.dismissed, "dismissed"),
            (self.waiting, "waiting"),
            (self.expired, "expired"),
            (self.trimmed, "trimmed from the detail"),
        ];
        write!(f, "{} read", self.read)?;
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}
