//! Adds rows, skipping keys that are there.

use super::Writing;
use crate::plan::{Counter, Statement};
use crate::sql::write::Work;

pub fn writing(work: &Work) -> Writing {
    let statements = vec![Statement::write("Insert the new rows", work.insert_new(), Counter::Inserted)];
    Writing { incoming: work.new_rows(), kept: Some(work.stored_rows()), statements }
}
