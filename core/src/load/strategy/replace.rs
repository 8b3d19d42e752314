//! Swaps the whole content.

use super::{Diff, insert_all};
use crate::api::Outcome;
use crate::load::change_set::{EVERY_ROW, Rows, TableChange};
use crate::load::work::{IS_GOOD, STATUS, WAITING, WORK};
use crate::load::{LoadContext, compare};

pub fn diff(step: &LoadContext) -> Diff {
    let has_row = |test: &str| format!("EXISTS (SELECT 1 FROM {WORK} AS new WHERE {test} AND {})", step.on_key());
    // A row stays while all the changes of its key wait.
    let condition = match compare::is_ordered(step) {
        true => format!("NOT {} OR {}", has_row(&format!("{STATUS} = {WAITING}")), has_row(IS_GOOD)),
        false => EVERY_ROW.to_owned(),
    };
    let stored = TableChange::of_target(step, Rows::Deleted { condition, counted: Some(Outcome::Missing) });
    Diff { statements: Vec::new(), tables: vec![stored, insert_all(step)] }
}
