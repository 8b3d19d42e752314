//! A row for each key and period, with the latest version as of the period's end.

use super::{Writing, changes, missing};
use crate::load::sql::work::{Outcome, Work};
use crate::load::{Counter, Errand, Phase, Statement};

pub fn writing(work: &Work) -> Writing {
    let removal = missing::removal(work, None);
    // The periods are worked out from the stored rows, so after any of those have been repaired or have moved.
    let mending = super::repairs(work).chain(super::repairs_of_given(work)).chain(super::moves(work));
    let mending: Vec<_> = mending.filter(|_| work.course.errand != Errand::Verify).collect();
    let phase = if mending.is_empty() { Phase::Collect } else { Phase::Write };
    let collect = |name: &str, sql: String| Statement::new(phase, name, sql);
    let mut preparations = removal.checks;
    preparations.extend(changes::gather(work).into_iter().chain(mending));
    preparations.extend([
        collect("Set aside the rows that their period holds already", work.mark_held_by_period()),
        collect("Work out the rows of each period", work.build_periods()),
        collect("Count the changes that later ones replace", work.count_shadowed()).counting(Counter::Outdated),
        collect("Count the rows that change a period", work.count_effective()).counting(Counter::Effective),
    ]);
    let mut statements = Vec::from_iter(removal.write);
    statements.extend(changes::remember(work));
    statements
        .extend(work.end_deleted_keys().map(|sql| Statement::write("End the deleted keys", sql, Counter::Deleted)));
    statements.extend([
        Statement::write("Update the changed rows", work.update_periods(), Counter::Updated),
        Statement::new(Phase::Write, "Note the later time of the unchanged rows", work.note_periods()),
        Statement::write("Insert the new rows, and those carried forward", work.insert_periods(), Counter::Inserted),
    ]);
    statements.extend(super::repairs_of_carried(work));
    Writing { outcome: Outcome { written: work.is_latest(), kept: None }, preparations, statements }
}
