//! Adds rows, skipping keys that are there.

use super::{Writing, changes, missing, rows};
use crate::load::sql::work::{Outcome, Work};
use crate::load::{Counter, Statement, Stored};

pub fn writing(work: &Work, stored: &Stored) -> Writing {
    if work.course.is_reload() {
        let (preparations, mut statements) = rows::make_equal(work, stored);
        statements.extend(missing::emptiness(work));
        return Writing { outcome: Outcome::default(), preparations, statements };
    }
    let update = |name: &str, sql: Option<String>| sql.map(|sql| Statement::write(name, sql, Counter::Updated));
    let statements = (super::repairs(work).chain(super::repairs_of_given(work)).chain(super::moves(work)))
        .chain(update("Give stored rows what their lookups and changed mappings now give", work.rekey()))
        .chain([Statement::write("Insert the new rows", work.insert(work.is_not_stored()), Counter::Inserted)])
        .chain(super::repairs_of_carried(work));
    let outcome = Outcome { written: work.is_appended(), kept: Some(work.all_stored()) };
    Writing { outcome, preparations: changes::keep_the_latest(work).collect(), statements: statements.collect() }
}
