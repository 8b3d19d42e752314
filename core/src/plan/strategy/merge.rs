//! Keeps the latest version of each key, and writes only rows that differ.

use super::changes::{self, superseding};
use super::{Writing, missing, repairs};
use crate::plan::{Counter, Phase, Skip, Statement};
use crate::sql::index::Index;
use crate::sql::work::{Outcome, Work};

pub fn writing(work: &Work) -> Writing {
    let missing::Removal { kept, checks: mut preparations, write } = missing::removal(work, None);
    // Most slices of a backfill have new keys only, and then need no other join with the target.
    let moves = super::moves(work);
    let can_count = !work.repairs_a_key() && moves.is_empty();
    let if_stored = |it: Statement| if can_count { it.skipping(Skip::Without(Counter::Matched)) } else { it };
    let count = Statement::new(Phase::Check, "Look for stored keys", work.any_stored()).counting(Counter::Matched);
    preparations.extend(can_count.then_some(count));
    let older = |name: &str, sql: Option<String>| sql.map(|sql| superseding(Phase::Check, name, sql));
    preparations.extend(older("Set aside rows older than the stored ones", work.supersede_by_stored()).map(if_stored));
    preparations.extend(older("Set aside rows older than their key's deletion", work.supersede_by_deletion()));

    // DuckDB checks a unique index in the middle of an update, so two rows couldn't swap their values.
    let is_rewritten =
        Index::of(&work.target.datastore).iter().any(|index| index.is_unique && work.updates_any(&index.columns));
    let is_checked =
        |column: &&String| work.flow.requirements.iter().any(|requirement| requirement.columns.contains(column));
    if work.unmapped().iter().any(|column| is_rewritten || is_checked(column)) {
        let name = "Take unmapped columns from the stored rows";
        preparations.push(if_stored(Statement::new(Phase::Check, name, work.take_unmapped_from_target())));
    }
    preparations.extend(changes::keep_the_latest(work).chain(changes::gather(work)));
    let closing = work.close_deleted_rows();
    preparations.extend(closing.map(|sql| Statement::new(Phase::Collect, "Mark the rows of deleted keys", sql)));

    let mut statements: Vec<_> = repairs(work).chain(moves).chain(write).chain(changes::remember(work)).collect();
    let deleting = work.apply_deletions().map(|sql| Statement::write("Apply the deletions", sql, Counter::Removed));
    let updating = match is_rewritten {
        true => work
            .delete_changed()
            .map(|sql| Statement::write("Delete the changed rows, to insert them anew", sql, Counter::Rewritten)),
        false => work.update_changed().map(|sql| Statement::write("Update the changed rows", sql, Counter::Updated)),
    };
    let noting = work.update_order().map(|sql| Statement::new(Phase::Write, "Note the later time of the others", sql));
    let insert = |condition| Statement::write("Insert the new rows", work.insert(condition), Counter::Inserted);
    let writes = deleting.into_iter().chain(updating).chain(noting).chain([insert(work.is_not_stored())]);
    statements.extend(writes.map(if_stored));
    statements.extend(can_count.then(|| insert(None).skipping(Skip::Unless(Counter::Matched))));
    statements.extend(super::repairs_of_carried(work));

    Writing { outcome: Outcome { written: work.is_latest(), kept: Some(kept) }, preparations, statements }
}
