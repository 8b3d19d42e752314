//! Asking for a run, and how it went.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Delivery, Executed, Freshness, MissingMembers, Rehearsed, Slicing, Undo};
use crate::diagnostic::Place;
use crate::fix::Fix;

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
    /// The subjects of other [questions](Question) to which the answer is yes. `SUBJECT=DIGEST`, here and in `discard`,
    /// agrees only to what was shown with that digest.
    pub accept: Vec<String>,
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
    /// Lets a reload drop the rows that its flow no longer gives, and overwrite a dimension's.
    pub drop_rows: bool,
    /// The interfaces that may delete more than their `max_deletes` allows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_deletes: Vec<String>,
    /// A step asks before it deletes rows under a setting that is new or has changed, as the designer has it do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub confirm_deletions: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Waiting,
    Running,
    Succeeded,
    /// It succeeded, with rejects within the limit or a warning.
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
    /// The settings that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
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
    /// When the scheduler started it. It stands for each due time up to then that had no run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduled_at: Option<DateTime<Utc>>,
    /// Why nothing is happening.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deliveries: Vec<Delivery>,
    /// For an undo, which has no steps: what it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
    /// The undo that has taken it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<i64>,
    /// Another program was reading the warehouse, so the run loaded a copy and put that in its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loaded_a_copy: bool,
}

impl Run {
    pub const LOADED_A_COPY: &str = "Another program was reading the warehouse, so this run loaded a copy and put that in \
        its place. That program sees the new rows once it opens the file again.";

    /// What sets it apart from a plain run, in words.
    pub fn notes(&self) -> Vec<String> {
        let notes = [
            self.ask.rehearse.then(|| "rehearsal".to_owned()),
            self.is_scheduled.then(|| "scheduled".to_owned()),
            self.ask.plan.as_ref().map(|plan| format!("plan {plan}")),
            self.version.map(|version| format!("version {version}")),
            self.context.as_ref().map(|context| format!("context {context}")),
            self.ask.resume.map(|id| format!("resuming {id}")),
            self.undone_by.map(|id| format!("undone by {id}")),
        ];
        notes.into_iter().flatten().collect()
    }

    /// Its page in the designer. Each context numbers its own runs.
    pub fn address(&self) -> String {
        let escaped = |byte: u8| match byte.is_ascii_alphanumeric() || byte == b'_' {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let context: String = self.context.iter().flat_map(|name| name.bytes()).map(escaped).collect();
        format!("/runs/{}?context={context}", self.id)
    }

    /// As the read-only token sees it.
    pub fn without_undeclared(mut self) -> Self {
        self.steps = self.steps.into_iter().map(StepRun::without_undeclared).collect();
        for export in self.deliveries.iter_mut().filter(|it| it.has_failed && it.name != Delivery::WEBHOOK) {
            export.outcome = "it could not be written: the full token shows why".to_owned();
        }
        self
    }

    /// Whether nothing but open questions has stopped it.
    pub fn is_asking(&self) -> bool {
        let mut failed = self.steps.iter().filter(|step| step.status == Status::Failed).peekable();
        self.status == Status::Failed
            && self.error.is_none()
            && failed.peek().is_some()
            && failed.all(StepRun::is_asking)
    }

    /// The run that goes on from this one with a yes to each of its questions, and repeats no step that has loaded.
    pub fn going_ahead(&self) -> AskRun {
        let answers = self.steps.iter().flat_map(|step| &step.questions).map(Question::answer);
        let accept = self.ask.accept.iter().cloned().chain(answers).collect();
        match self.can_resume() && self.steps.iter().any(|step| step.status.has_loaded()) {
            true => AskRun { resume: Some(self.id), accept, ..AskRun::default() },
            false => AskRun { accept, ..self.ask.clone() },
        }
    }

    pub fn can_resume(&self) -> bool {
        self.status.is_over() && !self.status.has_loaded() && !self.ask.rehearse && self.undo.is_none()
    }

    /// Whether it may have changed the warehouse, and that still stands.
    pub fn can_undo(&self) -> bool {
        self.status.is_over() && !self.ask.rehearse && self.undo.is_none() && self.undone_by.is_none()
    }

    /// The rows that it deleted, closed or trimmed.
    pub fn deleted(&self) -> u64 {
        self.steps.iter().map(|step| step.counts.deleted + step.counts.trimmed).sum()
    }

    /// What it loads, in short.
    pub fn subject(&self) -> String {
        match (&self.undo, &self.steps[..]) {
            (Some(undo), _) => format!("undo of {}", undo.title()),
            (None, [only]) => only.interface.clone(),
            (None, steps) => crate::words::plural(steps.len(), "step"),
        }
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
    /// The settings that the error or a warning names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
    /// The settings that can delete rows, and that are no longer new once the step has loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleting_settings: Vec<String>,
    /// The error in counts, constraints, files and lines, with no value of a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Where its first open rejects come from, each like `data/orders.csv:7 [positive_amount]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected_at: Vec<String>,
    /// Where the step failed because it would lose stored values: what [`AskRun::discard`] must hold to go ahead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub would_discard: Vec<String>,
    /// What the step asked before it would lose stored data, whether or not that had been agreed to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The rejects of each constraint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rejected_by: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<MissingMembers>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freshness: Vec<Freshness>,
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
    /// Where to fix the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_fault: Option<Place>,
    /// The earlier run in which the step committed, if it was left out for that. Or this run, if it failed only afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub committed_in: Option<i64>,
    /// Nothing that goes into it had changed, so it read nothing. Its counts are of the rows that it would have read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_passed_over: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rehearsed: Option<Rehearsed>,
}

impl StepRun {
    pub fn waiting(interface: String) -> Self {
        Self { interface, ..Self::default() }
    }

    /// Without all that says it has written anything.
    #[must_use]
    pub fn uncommitted(&self) -> Self {
        let counts = Counts { read: self.counts.read, ..Counts::default() };
        Self { counts, missing: Vec::new(), slicing: None, committed_in: None, is_passed_over: false, ..self.clone() }
    }

    pub fn stale_sources(&self) -> impl Iterator<Item = &String> {
        self.freshness.iter().filter(|it| it.is_stale).map(|it| &it.source)
    }

    /// Whether it has stopped at a question.
    pub fn is_asking(&self) -> bool {
        self.status == Status::Failed && self.questions.iter().any(|question| !question.is_accepted)
    }

    /// An error may quote any part of a source. That of a skipped step only names another step.
    pub fn error_without_values(&self) -> Option<String> {
        let own = self.error.clone()?;
        Some(if self.status == Status::Skipped { own } else { self.summary.clone().unwrap_or("it failed".to_owned()) })
    }

    /// As the read-only token sees it.
    pub fn without_undeclared(mut self) -> Self {
        self.error = self.error_without_values();
        for question in &mut self.questions {
            (question.message, question.digest) = (format!("it asks about {}", question.subject), String::new());
        }
        // They may be of a column that is no longer declared.
        self.missing.iter_mut().for_each(|missing| missing.values.clear());
        self.retried_after.fill("it failed".to_owned());
        self.rehearsed.iter_mut().for_each(|rehearsed| rehearsed.rejects.clone_from(&self.rejected_at));
        self
    }
}

/// A loss of stored data that needs the user's consent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Question {
    pub kind: QuestionKind,
    /// A column, such as `dw.customer.town`, or else a table and a word, such as `dw.customer:key`.
    pub subject: String,
    /// What would be lost, and how much.
    pub message: String,
    /// It differs when other data would be lost.
    pub digest: String,
    pub is_accepted: bool,
}

impl Question {
    /// What [`AskRun::accept`] must hold to agree to just this.
    pub fn answer(&self) -> String {
        format!("{}={}", self.subject, self.digest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// A change to a table would lose a column's values.
    Column,
    /// Another change of the design would lose or confuse rows.
    Design,
    Reload,
    /// The step would delete more than `max_deletes` allows.
    Deletes,
    /// A setting that is new would delete rows. See [`AskRun::confirm_deletions`].
    NewSetting,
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
    /// Repeats of an identical row, changes of a key that a later one replaces, and deletions of what is gone already.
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

impl Counts {
    /// What became of the rows, each count with its word. The first three are those that every load has.
    pub fn outcomes(&self) -> [(u64, &'static str); 10] {
        [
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
        ]
    }
}

/// `9 read, 3 inserted, 6 unchanged`.
impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} read", self.read)?;
        self.outcomes()
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}
