//! Adds rows, skipping keys that are there.

use super::Writing;
use crate::plan::{Counter, Statement};
use crate::sql::work::{Outcome, Work};

pub fn writing(work: &Work) -> Writing {
    let rekey =
        work.rekey().map(|sql| Statement::write("Give stored rows what their lookups now find", sql, Counter::Updated));
    let insert = Statement::write("Insert the new rows", work.insert(work.is_not_stored()), Counter::Inserted);
    let given = work.repairs(true).into_iter();
    let given = given.map(|sql| Statement::write("Look up again those that the source gave", sql, Counter::Updated));
    let statements = super::repairs(work).chain(given).chain(rekey).chain([insert]).collect();
    let outcome = Outcome { written: work.is_not_stored(), kept: Some(work.all_stored()) };
    Writing { outcome, carries_rejects: true, preparations: Vec::new(), statements }
}
