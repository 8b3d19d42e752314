//! Keeps the latest version of each key, and writes only rows that differ.

use super::{Writing, missing, repairs};
use crate::plan::{Counter, Phase, Statement};
use crate::sql::index::Index;

use crate::sql::work::{Outcome, Work};

pub fn writing(work: &Work) -> Writing {
    let missing::Removal { kept, carries_rejects, checks: mut preparations, write } = missing::removal(work, None);
    // DuckDB checks a unique index in the middle of an update, so two rows couldn't swap their values.
    let is_rewritten =
        Index::of(&work.target.datastore).iter().any(|index| index.is_unique && work.updates_any(&index.columns));
    let unmapped = work.unmapped();
    let is_checked =
        |column: &&String| work.flow.requirements.iter().any(|requirement| requirement.columns.contains(column));
    if unmapped.iter().any(|column| is_rewritten || is_checked(column)) {
        preparations.push(Statement::new(
            Phase::Check,
            "Take unmapped columns from the stored rows",
            work.take_unmapped_from_target(),
        ));
    }

    let mut statements: Vec<_> = repairs(work).chain(write).collect();
    statements.extend(match is_rewritten {
        true => work
            .delete_changed()
            .map(|sql| Statement::write("Delete the changed rows, to insert them anew", sql, Counter::Rewritten)),
        false => work.update_changed().map(|sql| Statement::write("Update the changed rows", sql, Counter::Updated)),
    });
    statements.push(Statement::write("Insert the new rows", work.insert(work.is_not_stored()), Counter::Inserted));

    Writing { outcome: Outcome { written: None, kept: Some(kept) }, carries_rejects, preparations, statements }
}
