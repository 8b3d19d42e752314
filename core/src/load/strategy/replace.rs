//! Swaps the whole content.

use super::{Writing, changes};
use crate::load::sql::work::{Outcome, Work};
use crate::load::{Counter, Statement};

pub fn writing(work: &Work) -> Writing {
    let mut statements = Vec::new();
    if !work.target.load.allow_empty {
        statements.push(Statement::guard("Check that there are rows", work.would_empty(false)));
    }
    statements.push(Statement::write("Delete the stored rows", work.delete_all(), Counter::Deleted));
    statements.push(Statement::write("Insert the rows", work.insert(None), Counter::Inserted));
    let outcome = Outcome { written: work.is_latest(), kept: None };
    Writing { outcome, preparations: changes::keep_the_latest(work).collect(), statements }
}
