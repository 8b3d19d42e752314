//! What a step does, as data: a list of named statements. The engine executes it and writes no load SQL itself.

mod checks;
mod conclusion;
mod course;
mod forecast;
mod migrate;
mod progress;
mod rebuild;
pub mod sql;
mod statement;
mod straight;
mod strategy;
mod unchanged;

use crate::api::Heading;
use crate::compile;
use crate::compile::OnError;
use crate::compile::read::ResolvedSource;
use crate::flow::Read;
use crate::load::sql::index::Index;
use crate::load::sql::work::Work;
use crate::project::Table;
use checks::before_reading;
use conclusion::{conclusion, pending_indexes, work_statistics};

pub use course::{Course, Errand, Reread, Slice, Survey, is_surveyed};
pub use forecast::forecast;
pub use migrate::{Shape, migrate, shapes};
pub use progress::{Memory, Progress};
pub use rebuild::Rebuild;
pub use statement::{Counter, Effect, Phase, Skip, Statement, Tally, script};
pub use straight::can_go_straight;

/// What the warehouse was seen to hold for a target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    /// Empty if there is no table yet.
    pub columns: Vec<Heading>,
    /// Those that Starwright made, and whether there are any at all.
    pub indexes: Vec<Index>,
    pub is_indexed: bool,
    /// So large that [deleting rows from it](sql::holes) can pass the memory limit.
    pub is_large: bool,
    pub has_state: bool,
    pub has_rejects: bool,
    /// Rejects that the user has corrected or dismissed.
    pub has_decisions: bool,
}

/// For the log, as is [`committing`].
pub fn setting_course() -> Statement {
    Statement::new(Phase::Seed, "Work out what to read", String::new())
}

pub fn committing() -> Statement {
    Statement::new(Phase::Write, "Commit", crate::warehouse::duckdb::session::COMMIT.to_owned())
}

/// Reads text files. It comes before the rest is planned, because how they spell their values is seen on the way.
pub fn read_text(index: usize, read: &Read) -> Statement {
    let sql = compile::read::create_text_table(index, read);
    Statement::new(Phase::Read, format!("Read {}", read.reference), sql).with(Effect::Fill)
}

/// What brings in the rows of files that have been observed, where they aren't read in place.
pub fn read_files(index: usize, read: &Read, observed: &ResolvedSource) -> Option<Statement> {
    match observed {
        ResolvedSource::Text(_) => Some(read_text(index, read)),
        ResolvedSource::Clean(clean) => {
            Some(Statement::new(Phase::Read, format!("Read {}", read.reference), clean.fill(index)))
        }
        _ => None,
    }
}

/// `sql` is in the database's own dialect. The engine puts the rows that it gives in a temporary table.
pub fn read_database(index: usize, read: &Read, system: crate::project::System, sql: String) -> Statement {
    let name = format!("Read {} from {} into {}", read.reference, system.title(), crate::source::fetched_table(index));
    Statement::new(Phase::Read, name, sql)
}

/// Fills the work table with the rows of all slices, and adds the earlier rejects.
///
/// A step is planned from a flow compiled in [`OnError::Direct`] if it [can be](can_go_straight), and then in
/// [`OnError::Fail`]. Both are quick and fail on a bad value. Only then is it planned again in [`OnError::Capture`].
pub fn stage(work: &Work, observed: &[ResolvedSource], stored: &Stored) -> Vec<Statement> {
    if work.mode() == OnError::Direct {
        return [before_reading(work, observed), straight::stage(work, stored)].concat();
    }
    let name =
        if work.mode() == OnError::Fail { "Fill the work table" } else { "Fill the work table, tracing bad values" };
    let fill = Statement::new(Phase::Stage, name, work.create()).counting(Counter::Staged);
    [before_reading(work, observed), vec![fill], checks::earlier_rejects(work, stored)].concat()
}

/// A whole step in one piece.
pub fn step(work: &Work, observed: &[ResolvedSource], stored: &Stored, run: i64) -> Vec<Statement> {
    [stage(work, observed, stored), write(work, stored, run)].concat()
}

/// Gives the first day of each slice. `None` if the step is one piece.
pub fn list_slices(work: &Work) -> Option<Statement> {
    work.list_slices().map(|sql| Statement::new(Phase::Check, "List the slices", sql))
}

/// What `verify` does after [`stage`]: all that a load does before it writes.
pub fn checks_alone(work: &Work, stored: &Stored) -> Vec<Statement> {
    let mut plan = checks::rows(work, &strategy::writing(work, stored), stored, 0);
    plan.retain(|statement| statement.phase < Phase::Judge);
    plan.splice(..0, checks::counts(work, stored));
    let strategy = work.target.load.strategy;
    plan.extend(strategy.has_members().then(|| strategy::versions(work, Phase::Collect)));
    if work.target.key.is_none() || work.course.rebuild.is_some() {
        plan.push(Statement::new(Phase::Collect, "Compare the rows", work.find_differences()));
    }
    plan.sort_by_key(|statement| statement.phase);
    plan
}

/// Checks and writes the rows of one slice, or all: the skeleton of every strategy.
pub fn write(work: &Work, stored: &Stored, run: i64) -> Vec<Statement> {
    if work.mode() == OnError::Direct {
        return straight::write(work, stored, run);
    }
    let (table, writing) = (&work.target.table, strategy::writing(work, stored));
    let (is_first, is_last) = (work.slice.start.is_none(), work.slice.end.is_none());
    let mut plan = Vec::new();
    if !(is_first && is_last) {
        plan.extend(is_first.then(|| Statement::new(Phase::Stage, "Set the rows aside", work.set_rows_aside())));
        plan.push(Statement::new(Phase::Stage, "Take the rows of one slice", work.take_slice()));
    }
    plan.extend(checks::counts(work, stored));
    plan.extend(checks::rows(work, &writing, stored, run));
    plan.extend((is_first && is_last).then(|| work_statistics(work, writing.outcome.kept.is_some())));
    for index in pending_indexes(work, stored).iter().filter(|index| index.is_unique && writing.outcome.kept.is_some())
    {
        plan.push(Statement::guard(
            format!("Check the stored rows for {}", index.constraint),
            work.unindexable(index, &writing.outcome),
        ));
    }
    plan.extend(open_indexes(table, stored, Phase::Write));
    plan.extend(writing.statements);
    let if_any = |save: Statement| if stored.has_rejects { save } else { save.given([Counter::Collected]) };
    plan.push(if_any(Statement::new(Phase::Write, "Save the rejects", work.save_rejects(run, stored.has_rejects))));
    plan.extend(conclusion(work, stored, run));
    plan.push(if_any(Statement::new(Phase::Salvage, "Save the rejects", work.save_rejects_of_failure(run))));
    plan.sort_by_key(|statement| statement.phase);
    plan
}

fn open_indexes(table: &Table, stored: &Stored, phase: Phase) -> Option<Statement> {
    stored.is_indexed.then(|| Statement::new(phase, "Open the indexes", sql::index::open(table)))
}
