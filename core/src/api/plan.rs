//! What a step does, as data: a list of statements, and what the engine makes of each.

use serde::{Deserialize, Serialize};

use super::QuestionKind;
use crate::fix::Control;
use crate::project::{Table, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Statement {
    /// Such as `write.insert`. It stays the same when the name is reworded.
    pub id: String,
    pub name: String,
    pub phase: Phase,
    /// Empty for one that is there only to tell the log why something is left out.
    pub sql: String,
    pub effect: Effect,
    pub skip: Option<Skip>,
    /// What it does to stored tables, so that the engine can keep what an undo needs.
    #[serde(skip)]
    pub writes: Vec<(Table, Written)>,
    /// For a guard: the setting that its message names as the way past it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Control>,
}

/// The aliases are in the run history of format 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[serde(alias = "unindex", alias = "reindex", alias = "seed")]
    Migrate,
    Read,
    Stage,
    #[serde(alias = "collect", alias = "judge")]
    Check,
    /// Rejecting one row can make another break a key, so this is repeated until it rejects none.
    Settle,
    Diff,
    Write,
    #[serde(alias = "index")]
    Finish,
    /// Runs only if the step fails after its rejects have been collected.
    #[serde(alias = "salvage")]
    OnFailure,
}

/// A way to stage a step's rows. Each is slower than the one before it, and copes with more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    /// The rows go from the flow into the target, with no work table. Each must be good, and have a key of its own.
    Direct,
    /// They go into the work table. None may need to be carried.
    Staged,
    /// Each brings its source values along, so that it can be carried. No value may be bad.
    Traced,
    /// A bad value is captured beside its row.
    Capturing,
}

words!(
    /// What a row is counted as.
    Outcome {
        #[default]
        Read = "read",
        /// A carried row that the source didn't give again.
        Retried = "retried",
        /// Left out, because it changed before what the step reads.
        Skipped = "skipped",
        Superseded = "superseded",
        Waiting = "waiting",
        Expired = "expired",
        Dismissed = "dismissed",
        Rejected = "rejected",
        /// A reject that counts against `max_rejects`.
        NewReject = "new reject",
        Inserted = "inserted",
        Updated = "updated",
        /// A stored row that a row of a change feed deletes.
        Deleted = "deleted",
        /// A stored row that is deleted or closed because the flow no longer gives it.
        Missing = "missing",
        /// A stored row whose member has arrived, and which the source didn't give again.
        Repaired = "repaired",
        /// A row that changes a snapshot, where one can change several of the table's rows.
        Effective = "effective",
        /// A row of a change feed that deletes its key, and one that ends a key in a snapshot.
        Deleting = "deleting",
        Ended = "ended",
        /// In a reload: a member whose source has gone back to an earlier row, and a version that is corrected in place.
        Restored = "restored",
        Overwritten = "overwritten",
        Trimmed = "trimmed",
        /// A row that a lookup keyed to the member "Missing".
        Unmatched = "unmatched",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Gives a number, or changes that many rows.
    None,
    /// Makes a table, which the engine then fills from text files.
    Fill,
    /// The rows that it changes are counted as this.
    Count(Outcome),
    /// Gives an [`Outcome`], a reject's constraint and a number of rows in each of its own.
    Counts,
    /// A row means that the step must start again, in this way.
    Probe(Attempt),
    /// Finds carried rows. If there are any, one more statement is planned, which runs the flow over them.
    Due,
    /// Gives a message if the step must fail.
    Guard,
    /// Gives a message if the step is to end with a warning.
    Warn,
    /// Gives a message and a digest if stored data would be lost. The step then fails, unless the user has agreed to
    /// the [question](super::Question) with this subject.
    Ask(QuestionKind, String),
    /// Gives what [`Effect::Counts`] does. A row without an outcome has a message and a digest, as for [`Effect::Ask`].
    CountsAndAsks(QuestionKind, String),
    Begin,
    /// Begins once the transactions of other steps that are under way have ended.
    BeginAfterOthers,
    Commit,
}

/// Which rows of a table a statement writes. A condition is on the table's rows, as `old`.
#[derive(Clone, Debug, PartialEq)]
pub enum Written {
    Inserted,
    Deleted(String),
    /// The same two, where a subquery has those rows in all of the table's columns.
    Added(String),
    Removed(String),
    /// It only inserts this query's rows into these columns, so a statement that also counts them may take its place.
    Selected {
        columns: Vec<String>,
        query: String,
    },
    /// Those that meet the condition, before and after.
    Changed(String),
    /// Those that have the key of one of a query's rows. It writes nothing else.
    Matching {
        key: RowKey,
        query: String,
    },
    /// It may make the table, or change any of its rows and columns.
    Everything,
    /// It changes no value: it renames columns or adds some, or builds or drops an index.
    Definition,
}

/// The columns by which a query's rows are matched with a table's.
#[derive(Clone, Debug, PartialEq)]
pub struct RowKey {
    pub columns: Vec<String>,
    /// Then NULL equals NULL, and a search can't pass over the stored rows whose keys are out of range.
    pub is_nullable: bool,
}

impl RowKey {
    pub fn required(columns: &[impl AsRef<str>]) -> Self {
        Self { columns: columns.iter().map(|column| column.as_ref().to_owned()).collect(), is_nullable: false }
    }

    pub fn nullable(columns: Vec<String>) -> Self {
        Self { columns, is_nullable: true }
    }
}

/// When a statement is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The latest statement with this id found no rows.
    IfNone(String),
    /// It found some.
    IfAny(String),
    /// The query gives the reason, which the log shows, or nothing.
    Because(String),
    Always(String),
}

impl Phase {
    /// A statement of this phase.
    pub fn statement(self, id: &str, name: impl Into<String>, sql: String) -> Statement {
        Statement {
            id: id.to_owned(),
            name: name.into(),
            phase: self,
            sql,
            effect: Effect::None,
            skip: None,
            writes: Vec::new(),
            fix: None,
        }
    }

    /// The statements in one transaction. None for none.
    pub fn transaction(self, begin: Effect, statements: Vec<Statement>) -> Vec<Statement> {
        if statements.is_empty() {
            return statements;
        }
        let begin = self.statement("begin", "Begin", "BEGIN".to_owned()).with(begin);
        let commit = self.statement("commit", "Commit", "COMMIT".to_owned()).with(Effect::Commit);
        [vec![begin], statements, vec![commit]].concat()
    }
}

impl Statement {
    #[must_use]
    pub fn with(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    #[must_use]
    pub fn writing(mut self, table: &Table, rows: Written) -> Self {
        self.writes.push((table.clone(), rows));
        self
    }

    #[must_use]
    pub fn mended_by(self, control: Control) -> Self {
        Self { fix: Some(control), ..self }
    }

    #[must_use]
    pub fn skipping(self, skip: Skip) -> Self {
        Self { skip: Some(skip), ..self }
    }

    /// It runs only if the statement with this id found any rows.
    #[must_use]
    pub fn only_if(self, id: &str) -> Self {
        self.skipping(Skip::IfNone(id.to_owned()))
    }

    #[must_use]
    pub fn unless(self, id: &str) -> Self {
        self.skipping(Skip::IfAny(id.to_owned()))
    }

    /// Whether it computes the flow's values, so that one of them can make it fail.
    pub fn runs_flow(&self) -> bool {
        matches!(
            self.id.as_str(),
            "stage.probe"
                | "stage.unfiltered"
                | "stage.unjoined"
                | "stage.bands"
                | "stage.fill"
                | "stage.direct"
                | "write.direct.insert"
        )
    }

    fn notes(&self) -> Vec<&str> {
        let effect = match (&self.effect, self.phase) {
            (Effect::Fill, _) if self.id == "read.typed" => Some("Starwright appends the rows of its files"),
            (Effect::Fill, _) => Some("Starwright appends the rows of its files as text"),
            (Effect::Probe(_), _) => Some("if there is one, the step starts again in a slower way that handles it"),
            (Effect::Due, _) => {
                Some("if there are any, the flow is run over their source values, and they join the work table")
            }
            (Effect::Guard, _) => Some("any row fails the step"),
            (Effect::Ask(..), _) => Some("any row fails the step, unless you have agreed to it"),
            (Effect::CountsAndAsks(..), _) => Some("too many fail the step, unless you have agreed to it"),
            (_, Phase::Settle) => Some("repeated until no row is rejected"),
            (_, Phase::OnFailure) => return vec!["only if the step fails with rejects"],
            _ => None,
        };
        effect.into_iter().chain(self.skip.as_ref().map(|_| "only if needed")).collect()
    }
}

/// The statements as a script for a person to read.
pub fn script(statements: &[Statement]) -> String {
    let part = |statement: &Statement| {
        let name = statement.name.replace(char::is_control, " ");
        let notes = statement.notes().join("; ");
        match (&statement.effect, &statement.skip) {
            (Effect::Begin | Effect::BeginAfterOthers | Effect::Commit, _) => format!("{};", statement.sql),
            (_, Some(Skip::Always(reason))) => format!("-- {name} is left out: {reason}"),
            _ if notes.is_empty() => format!("-- {name}\n{};", statement.sql),
            _ => format!("-- {name}: {notes}\n{};", statement.sql),
        }
    };
    statements
        .iter()
        .filter(|it| !it.sql.is_empty() || matches!(it.skip, Some(Skip::Always(_))))
        .map(part)
        .collect::<Vec<_>>()
        .join("\n\n")
        + "\n"
}
