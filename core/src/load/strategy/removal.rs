//! Takes out the stored rows that others replace.

use crate::load::sql::work::Work;
use crate::load::{Counter, Phase, Statement, Stored};

/// `goes` is the condition on such a row. There can be some only if `due` has counted any.
pub fn replaced_rows(work: &Work, stored: &Stored, goes: &str, due: Counter) -> Vec<Statement> {
    let delete = |sql| Statement::new(Phase::Write, "Delete the stored rows that are replaced", sql);
    if !stored.is_large {
        return vec![delete(work.delete_where(goes)).given([due])];
    }
    vec![
        Statement::write("Count the blocks that lose rows", work.count_holed_blocks(goes), Counter::Holed).given([due]),
        Statement::write("Hold them against the memory limit", work.add_holed_blocks(), Counter::Copied)
            .given([Counter::Holed]),
        Statement::new(Phase::Write, "Copy the table without those rows", work.copy_without(goes))
            .given([Counter::Copied]),
        delete(work.delete_unless_copied(goes)).given([Counter::Holed]),
    ]
}
