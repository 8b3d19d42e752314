//! Keeps the latest version of each key, and writes only rows that differ.

use super::Writing;
use crate::plan::{Counter, Statement};
use crate::sql::write::Work;

pub fn writing(work: &Work) -> Writing {
    let update = work.update_changed().map(|sql| Statement::write("Update the changed rows", sql, Counter::Updated));
    let insert = Statement::write("Insert the new rows", work.insert_new(), Counter::Inserted);
    let statements = update.into_iter().chain([insert]).collect();
    Writing { incoming: work.rows(true), kept: Some(work.stored_rows_with_other_keys()), statements }
}
