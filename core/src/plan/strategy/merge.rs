//! Keeps the latest version of each key, and writes only rows that differ.

use super::Writing;
use crate::plan::{Counter, Phase, Skip, Statement};
use crate::project::Missing;
use crate::sql::index::Index;
use crate::sql::state;
use crate::sql::work::{Outcome, Work};

pub fn writing(work: &Work) -> Writing {
    let (load, mut preparations, mut statements) = (&work.target.load, Vec::new(), Vec::new());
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

    let removal = match load.missing {
        Missing::Keep => None,
        Missing::Delete => Some(("Delete the missing rows", work.delete_missing())),
        Missing::Close => work.close_missing().map(|sql| ("Close the missing rows", sql)),
    };
    if let Some((name, sql)) = removal {
        let count = Statement::new(Phase::Check, "Count the rejects whose key can't be read", work.count_unread_keys());
        preparations.push(count.counting(Counter::UnreadKeys));
        statements
            .extend((!load.allow_empty).then(|| Statement::guard("Check that there are rows", work.would_empty(true))));
        let reason = "a reject's key can't be read, so no stored row is known to be missing".to_owned();
        statements
            .push(Statement::write(name, sql, Counter::Deleted).skipping(Skip::With(Counter::UnreadKeys, reason)));
    }
    statements.extend(match is_rewritten {
        true => work
            .delete_changed()
            .map(|sql| Statement::write("Delete the changed rows, to insert them anew", sql, Counter::Rewritten)),
        false => work.update_changed().map(|sql| Statement::write("Update the changed rows", sql, Counter::Updated)),
    });
    statements.push(Statement::write("Insert the new rows", work.insert(work.is_not_stored()), Counter::Inserted));

    let kept = match load.missing {
        Missing::Delete => work.survives_deletion(&state::has_counted(Counter::UnreadKeys)),
        Missing::Keep | Missing::Close => work.is_not_rewritten(),
    };
    // Where the source says which keys exist, a reject that it no longer has is missing too.
    Writing {
        outcome: Outcome { written: None, kept: Some(kept) },
        carries_rejects: load.missing == Missing::Keep,
        preparations,
        statements,
    }
}
