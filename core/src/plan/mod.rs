//! What a step does, as data: a list of named statements. The engine executes it and writes no load SQL itself.

mod migrate;
mod strategy;

use serde::{Deserialize, Serialize};

use crate::flow::{Flow, Read};
use crate::project::Rule;
use crate::sql::write::{self, Work};
use crate::sql::{self, Compiled};

pub use migrate::migrate;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub phase: Phase,
    pub name: String,
    pub sql: String,
    pub effect: Effect,
}

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Migrate,
    Read,
    Stage,
    Check,
    Write,
}

impl Phase {
    /// Whether the phase's statements must commit together. The others touch only temporary tables.
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Migrate | Self::Write)
    }
}

/// What the engine makes of a statement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    None,
    /// Makes a table, which the engine then fills from the text files of this read.
    Fill(usize),
    /// The rows that it changes are counted.
    Count(Counter),
    /// Gives a row for each problem, and any row fails the step.
    Guard,
    /// A guard that the user can lift by naming this column as one whose values may be discarded.
    Protect(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    Read,
    Superseded,
    /// Rows that were counted as superseded with their repeats, and are loaded after all.
    Restored,
    Inserted,
    Updated,
    Deleted,
}

impl Statement {
    fn new(phase: Phase, name: impl Into<String>, sql: String, effect: Effect) -> Self {
        Self { phase, name: name.into(), sql, effect }
    }

    fn guard(name: impl Into<String>, sql: String) -> Self {
        Self::new(Phase::Check, name, sql, Effect::Guard)
    }

    fn write(name: &str, sql: String, counter: Counter) -> Self {
        Self::new(Phase::Write, name, sql, Effect::Count(counter))
    }
}

/// Reads text files. It comes before the rest is planned, because how they spell their values is seen on the way.
pub fn read_text(index: usize, read: &Read) -> Statement {
    let name = format!("Read {}", read.reference);
    Statement::new(Phase::Read, name, sql::read::create_text_table(index, read), Effect::Fill(index))
}

/// Finds values of the sources that don't convert.
pub fn check_sources(flow: &Flow, compiled: &Compiled) -> Vec<Statement> {
    let check = |(index, read): (usize, &Read)| {
        let sql = compiled.bad_source_values(flow, index)?;
        Some(Statement::new(Phase::Read, format!("Check the values of {}", read.reference), sql, Effect::Guard))
    };
    flow.reads.iter().enumerate().filter_map(check).collect()
}

/// Stage, check, write: the skeleton of every strategy. `None` if the flow has no target or no result.
pub fn step(flow: &Flow, compiled: &Compiled, run: i64) -> Option<Vec<Statement>> {
    let work = Work::new(flow, compiled)?;
    let writing = strategy::writing(&work);
    let mut plan = check_sources(flow, compiled);
    plan.push(Statement::new(Phase::Stage, "Fill the work table", work.create(), Effect::Count(Counter::Read)));
    plan.push(Statement::guard("Check the values", work.bad_values()));
    if !work.key.is_empty() {
        let counted =
            |name: &str, sql: String, counter: Counter| Statement::new(Phase::Check, name, sql, Effect::Count(counter));
        plan.extend([
            Statement::new(Phase::Check, "Find repeated keys", work.find_repeats(), Effect::None),
            Statement::guard("Check that repeated rows agree", work.conflicting_keys()),
            counted("Take out repeated rows", work.remove_repeats(), Counter::Superseded),
            counted("Put back one of each", work.restore_one_of_each(), Counter::Restored),
        ]);
    }
    plan.extend(constraints(&work, &writing));
    plan.extend(writing.statements);
    plan.push(Statement::new(Phase::Write, "Record the step", write::record_step(flow, run), Effect::None));
    Some(plan)
}

/// Rows are checked against each other, and against the target as it will be after the write.
fn constraints(work: &Work, writing: &strategy::Writing) -> Vec<Statement> {
    let (datastore, incoming, kept) = (&work.target.datastore, &writing.incoming, writing.kept.as_deref());
    let keys = datastore.constraints.iter().filter_map(|(name, constraint)| match &constraint.rule {
        Rule::PrimaryKey(columns) | Rule::AlternateKey(columns) => Some((name, datastore.declared(columns))),
        _ => None,
    });
    let keys = keys
        .filter(|(_, key)| *key != work.key)
        .map(|(name, key)| (name.clone(), work.repeated_values(name, &key, incoming, kept)));
    let references = work.target.references.iter().map(|r| (r.name.clone(), work.broken_references(r, incoming, kept)));
    let all = work.failed_checks(incoming).into_iter().chain(keys).chain(references);
    all.map(|(name, sql)| Statement::guard(format!("Check {name}"), sql)).collect()
}

/// Drops what a step leaves in memory, whether it succeeded or not.
pub fn clean_up(flow: &Flow) -> Vec<String> {
    let tables = (0..flow.reads.len()).map(sql::read::text_table).chain(write::WORK_TABLES.map(str::to_owned));
    tables.map(|table| write::drop_temporary(&table)).collect()
}

/// The statements as a script for a person to read.
pub fn script(statements: &[Statement]) -> String {
    let mut parts = Vec::new();
    for phase in statements.chunk_by(|a, b| a.phase == b.phase) {
        let is_atomic = phase[0].phase.is_atomic();
        parts.extend(is_atomic.then(|| format!("{};", sql::session::BEGIN)));
        for Statement { name, sql, effect, .. } in phase {
            let note = match effect {
                Effect::Fill(_) => ": Starwright appends the rows of its files as text",
                Effect::Guard | Effect::Protect(_) => ": any row fails the step",
                Effect::None | Effect::Count(_) => "",
            };
            parts.push(format!("-- {}{note}\n{sql};", name.replace(char::is_control, " ")));
        }
        parts.extend(is_atomic.then(|| format!("{};", sql::session::COMMIT)));
    }
    parts.join("\n\n") + "\n"
}
