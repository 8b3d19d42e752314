//! Rebuilds some periods of a summary, and then trims its detail.

use super::{Writing, rows};
use crate::load::sql::work::{Outcome, Work};
use crate::load::{Counter, Phase, Skip, Statement, Stored};

pub fn writing(work: &Work, stored: &Stored) -> Writing {
    let (preparations, mut statements) = rows::make_equal(work, stored);
    if !work.target.load.allow_empty {
        statements
            .push(Statement::guard("Check that there are rows", work.would_empty_periods()).unless([Counter::Staged]));
    }
    Writing { outcome: Outcome { written: None, kept: Some(work.is_out_of_scope()) }, preparations, statements }
}

/// It follows the step's own record, by which this aggregate too holds the rows.
pub fn trimming(work: &Work) -> Vec<Statement> {
    let Some(trim) = work.trim() else { return Vec::new() };
    let keys = trim.keep_keys.map(|sql| Statement::new(Phase::Write, "Keep the keys of the rows to be trimmed", sql));
    let statements = keys.into_iter().chain([
        Statement::write(&format!("Trim the detail before {}", trim.cut), trim.delete, Counter::Trimmed),
        Statement::new(Phase::Write, "Freeze those periods", trim.freeze),
    ]);
    statements.map(|statement| statement.skipping(Skip::Because(trim.must_wait.clone()))).collect()
}
