//! One statement of a plan, and what the engine makes of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::Counts;
use crate::warehouse::duckdb::session::{BEGIN, COMMIT};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Statement {
    pub phase: Phase,
    pub name: String,
    pub sql: String,
    pub effect: Effect,
    pub skip: Option<Skip>,
}

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// An index blocks a change to its table until dropping it has committed.
    Unindex,
    Migrate,
    Reindex,
    Seed,
    Read,
    /// If this fails, the step is planned again for bad rows.
    Stage,
    Check,
    /// Rejecting one row can make another break a key, so this is repeated until it rejects none.
    Settle,
    Collect,
    Judge,
    Write,
    Index,
    Finish,
    /// Runs only when `Judge` or `Write` has failed.
    Salvage,
}

impl Phase {
    /// Whether the phase's statements must commit together.
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Migrate | Self::Reindex | Self::Seed | Self::Write | Self::Index | Self::Salvage)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    None,
    /// Makes a table, which the engine then fills from text files.
    Fill,
    /// A row means that the step can't go this way, which ends the phase as a failure would.
    Probe,
    /// Gives a number, or changes that many rows.
    Count(Counter),
    /// Gives each constraint that has rejects, and their number.
    Breakdown,
    /// Gives a message if the step must fail.
    Guard,
    /// A guard that the user can lift by naming this column as one whose values may be discarded.
    Protect(String),
}

/// When a statement is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// It would have nothing to do.
    WithoutAny(Vec<Counter>),
    /// Another statement has done its work.
    UnlessAny(Vec<Counter>),
    /// For the reason given, which the log shows.
    With(Counter, String),
    /// The query gives the reason, which the log shows, or nothing.
    Because(String),
    Always(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    /// The rows that the flow gave, those of them that were then left out, and the earlier rejects that were added.
    Staged,
    Narrowed,
    Carried,
    /// Rejects that count against the limit.
    Refused,
    /// From here on, each slice counts for itself.
    Read,
    Retried,
    /// Stored facts that were looked up again without their source.
    Repaired,
    Dismissed,
    Waiting,
    Expired,
    /// Above 0 if any row has a stored one to be compared with.
    Matched,
    /// Above 0 if a dimension's change isn't just the next of its member.
    Unusual,
    /// Rows that a merge must write.
    Differing,
    /// Blocks of the target that lose rows, and 1 if it is copied without them.
    Holed,
    Copied,
    /// Rows that changed the table, where one can change several of its rows.
    Effective,
    /// Changes of a key that a later one replaces.
    Outdated,
    /// Rows whose key is repeated, and those of them that differ.
    Repeated,
    Distinct,
    /// Rows that a check rejected.
    Marked,
    /// Rows that are, or were, rejects.
    Collected,
    UnreadKeys,
    Inserted,
    Updated,
    /// Updated by a delete, so that they are counted as inserted too.
    Rewritten,
    Deleted,
    /// Deleted because a row said so.
    Removed,
    /// Rows of an aggregate's detail.
    Trimmed,
}

impl Counter {
    pub fn is_of_slice(self) -> bool {
        self >= Self::Read
    }
}

/// What a step has counted.
#[derive(Debug, Default)]
pub struct Tally {
    counted: BTreeMap<Counter, u64>,
    pub rejected_by: BTreeMap<String, u64>,
}

impl Tally {
    pub fn get(&self, counter: Counter) -> u64 {
        self.counted.get(&counter).copied().unwrap_or_default()
    }

    /// Gives the counter's new value.
    pub fn add(&mut self, counter: Counter, rows: u64) -> u64 {
        *self.counted.entry(counter).and_modify(|count| *count += rows).or_insert(rows)
    }

    pub fn next_slice(&mut self) {
        self.counted.retain(|counter, _| !counter.is_of_slice());
        self.rejected_by.clear();
    }

    /// A step that didn't commit wrote nothing, whatever its statements had changed.
    pub fn counts(&self, has_committed: bool) -> Counts {
        let repaired = if has_committed { self.get(Counter::Repaired) } else { 0 };
        let (retried, dismissed, waiting) =
            (self.get(Counter::Retried) + repaired, self.get(Counter::Dismissed), self.get(Counter::Waiting));
        // A straight load stages nothing, and inserts each row.
        let given = [Counter::Read, Counter::Staged, Counter::Inserted]
            .iter()
            .find_map(|it| self.counted.get(it))
            .map_or(0, |it| *it);
        let (read, rejected) = (given + retried, self.rejected_by.values().sum());
        let seen = Counts { read, retried, rejected, ..Counts::default() };
        if !has_committed {
            return seen;
        }
        let rewritten = self.get(Counter::Rewritten);
        let (inserted, updated) =
            (self.get(Counter::Inserted).saturating_sub(rewritten), self.get(Counter::Updated) + rewritten + repaired);
        let superseded = self.get(Counter::Repeated) - self.get(Counter::Distinct) + self.get(Counter::Outdated);
        let (removed, expired) = (self.get(Counter::Removed), self.get(Counter::Expired));
        let written = self.counted.get(&Counter::Effective).copied().unwrap_or(inserted + updated + removed);
        let unchanged = read.saturating_sub(written + superseded + rejected + dismissed + waiting + expired);
        Counts {
            inserted,
            updated,
            deleted: self.get(Counter::Deleted) + removed,
            expired,
            trimmed: self.get(Counter::Trimmed),
            unchanged,
            superseded,
            dismissed,
            waiting,
            slices: 1,
            ..seen
        }
    }
}

impl Statement {
    pub(super) fn new(phase: Phase, name: impl Into<String>, sql: String) -> Self {
        Self { phase, name: name.into(), sql, effect: Effect::None, skip: None }
    }

    pub(super) fn with(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub(super) fn counting(self, counter: Counter) -> Self {
        self.with(Effect::Count(counter))
    }

    pub(super) fn skipping(self, skip: Skip) -> Self {
        Self { skip: Some(skip), ..self }
    }

    /// It runs only if one of these has counted any.
    pub(super) fn given<const N: usize>(self, counters: [Counter; N]) -> Self {
        self.skipping(Skip::WithoutAny(counters.into()))
    }

    pub(super) fn unless<const N: usize>(self, counters: [Counter; N]) -> Self {
        self.skipping(Skip::UnlessAny(counters.into()))
    }

    pub(super) fn guard(name: impl Into<String>, sql: String) -> Self {
        Self::new(Phase::Judge, name, sql).with(Effect::Guard)
    }

    pub(super) fn write(name: &str, sql: String, counter: Counter) -> Self {
        Self::new(Phase::Write, name, sql).counting(counter)
    }

    fn notes(&self) -> impl Iterator<Item = &str> {
        let effect = match (&self.effect, self.phase) {
            (Effect::Fill, _) => Some("Starwright appends the rows of its files as text"),
            (Effect::Probe, _) => Some("if there is one, the step starts again in a way that traces bad rows"),
            (Effect::Guard | Effect::Protect(_), _) => Some("any row fails the step"),
            (_, Phase::Settle) => Some("repeated until it rejects no row"),
            (_, Phase::Salvage) => Some("only if the step fails"),
            _ => None,
        };
        effect.into_iter().chain(self.skip.as_ref().map(|_| "only if needed"))
    }
}

/// The statements as a script for a person to read.
pub fn script(statements: &[Statement]) -> String {
    let mut parts = Vec::new();
    for phase in statements.chunk_by(|a, b| a.phase == b.phase) {
        let is_atomic = phase[0].phase.is_atomic();
        parts.extend(is_atomic.then(|| format!("{BEGIN};")));
        for statement in phase {
            let name = statement.name.replace(char::is_control, " ");
            parts.push(match (&statement.skip, statement.notes().collect::<Vec<_>>().join("; ")) {
                (Some(Skip::Always(reason)), _) => format!("-- {name} is left out: {reason}"),
                (_, notes) if notes.is_empty() => format!("-- {name}\n{};", statement.sql),
                (_, notes) => format!("-- {name}: {notes}\n{};", statement.sql),
            });
        }
        parts.extend(is_atomic.then(|| format!("{COMMIT};")));
    }
    parts.join("\n\n") + "\n"
}
