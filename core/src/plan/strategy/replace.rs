//! Swaps the whole content.

use super::Writing;
use crate::plan::{Counter, Statement};
use crate::sql::write::Work;

pub fn writing(work: &Work) -> Writing {
    let mut statements = Vec::new();
    if !work.target.allow_empty {
        statements.push(Statement::guard("Check that there are rows", work.would_empty()));
    }
    statements.push(Statement::write("Delete the stored rows", work.delete_all(), Counter::Deleted));
    statements.push(Statement::write("Insert the rows", work.insert_all(), Counter::Inserted));
    Writing { incoming: work.rows(false), kept: None, statements }
}
