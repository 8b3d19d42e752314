//! Keeps the latest version of each key, and writes only rows that differ.

use super::changes::{self, superseding};
use super::{Writing, missing, removal, repairs};
use crate::load::sql::index::Index;
use crate::load::sql::rewrite::Rewrite;
use crate::load::sql::work::{Outcome, Work};
use crate::load::{Counter, Phase, Statement, Stored};

pub fn writing(work: &Work, stored: &Stored) -> Writing {
    let missing::Removal { kept, checks: mut preparations, write } = missing::removal(work, None);
    // Most slices of a backfill have new keys only, and then need no other join with the target.
    let moves = super::moves(work);
    let can_count = !work.repairs_a_key() && moves.is_empty();
    let if_stored = |it: Statement| if can_count { it.given([Counter::Matched]) } else { it };
    let count = Statement::new(Phase::Check, "Look for stored keys", work.any_stored()).counting(Counter::Matched);
    preparations.extend(can_count.then_some(count));
    let older = |name: &str, sql: Option<String>| sql.map(|sql| superseding(Phase::Check, name, sql));
    preparations.extend(older("Set aside rows older than the stored ones", work.supersede_by_stored()).map(if_stored));
    preparations.extend(older("Set aside rows older than their key's deletion", work.supersede_by_deletion()));

    // DuckDB checks a unique index in the middle of an update, so two rows couldn't swap their values.
    let is_rewritten =
        Index::of(&work.target.datastore).iter().any(|index| index.is_unique && work.updates_any(&index.columns));
    let is_checked =
        |column: &&String| work.flow.constraints.iter().any(|requirement| requirement.columns.contains(column));
    if work.unmapped().iter().any(|column| is_rewritten || is_checked(column)) {
        let name = "Take unmapped columns from the stored rows";
        preparations.push(if_stored(Statement::new(Phase::Check, name, work.take_unmapped_from_target())));
    }
    preparations.extend(changes::keep_the_latest(work).chain(changes::gather(work)));
    let closing = work.close_deleted_rows();
    preparations.extend(closing.map(|sql| Statement::new(Phase::Collect, "Mark the rows of deleted keys", sql)));

    let mut statements: Vec<_> = repairs(work).chain(moves).chain(write).chain(changes::remember(work)).collect();
    let deleting = work.apply_deletions().map(|sql| Statement::write("Apply the deletions", sql, Counter::Removed));
    let writes = if work.can_rewrite() { rewrite(work, stored) } else { update(work, is_rewritten) };
    statements.extend(deleting.into_iter().map(if_stored));
    statements.extend(writes.into_iter().map(|it| if it.skip.is_some() { it } else { if_stored(it) }));
    statements.extend(can_count.then(|| insert(work, None).unless([Counter::Matched])));
    statements.extend(super::repairs_of_carried(work));

    Writing { outcome: Outcome { written: work.is_latest(), kept: Some(kept) }, preparations, statements }
}

fn insert(work: &Work, condition: Option<String>) -> Statement {
    Statement::write("Insert the new rows", work.insert(condition), Counter::Inserted)
}

fn update(work: &Work, is_rewritten: bool) -> Vec<Statement> {
    let updating = match is_rewritten {
        true => work
            .delete_changed()
            .map(|sql| Statement::write("Delete the changed rows, to insert them anew", sql, Counter::Rewritten)),
        false => work.update_changed().map(|sql| Statement::write("Update the changed rows", sql, Counter::Updated)),
    };
    let noting = work.update_order().map(|sql| Statement::new(Phase::Write, "Note the later time of the others", sql));
    updating.into_iter().chain(noting).chain([insert(work, work.is_not_stored())]).collect()
}

/// An update makes DuckDB store again every block that it touches, where a delete only marks rows.
fn rewrite(work: &Work, stored: &Stored) -> Vec<Statement> {
    let given = |name: &str, sql, counter| Statement::write(name, sql, counter).given([Counter::Differing]);
    let counts = [
        Statement::write("Find the rows that are new or differ", work.find_rewrites(), Counter::Differing),
        given("Count the new ones", work.count_rewrites(Rewrite::New), Counter::Inserted),
        given("Count the changed ones", work.count_rewrites(Rewrite::Changed), Counter::Updated),
    ];
    let insert = Statement::new(Phase::Write, "Insert the rows that are new or differ", work.insert_rewrites());
    let removal = removal::replaced_rows(work, stored, &work.is_rewritten(), Counter::Differing);
    counts.into_iter().chain(removal).chain([insert.given([Counter::Differing])]).collect()
}
