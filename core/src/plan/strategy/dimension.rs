//! A merge with surrogate keys, which can keep the history of each member. A hierarchy is a dimension too.

use super::{Writing, missing};
use crate::plan::{Counter, Phase, Statement};
use crate::project::Missing;
use crate::sql::work::Work;

/// `is_spared` is a condition on a missing member that must not be deleted.
pub fn writing(work: &Work, is_spared: Option<String>) -> Writing {
    let removal = missing::removal(work, is_spared);
    let count = |name: &str, sql: String, counter: Counter| Statement::write(name, sql, counter);
    let mut statements = vec![
        Statement::new(Phase::Write, "Work out the rows of each member that changed", work.build_versions()),
        count("Count the new ones", work.count_new_versions(), Counter::Inserted),
        count("Count the changed ones", work.count_changed_versions(), Counter::Updated),
    ];
    statements.extend(
        work.count_outdated().map(|sql| count("Count the changes that later ones replace", sql, Counter::Outdated)),
    );
    statements.push(Statement::new(Phase::Write, "Write the rows that differ", work.write_versions()));
    statements.extend(work.remember_last_key().map(|sql| Statement::new(Phase::Write, "Remember the last key", sql)));
    statements.push(Statement::new(Phase::Write, "Remember the mapped columns", work.remember_columns()));
    statements.extend(work.remember_instant().map(|sql| Statement::new(Phase::Write, "Remember the instant", sql)));
    // Closing a version is part of working them out.
    if work.target.load.missing == Missing::Close && work.target.datastore.validity().is_some() {
        statements.push(count("Count the closed ones", work.count_closed_versions(), Counter::Deleted));
    } else {
        statements.extend(removal.write);
    }
    let outcome = work.current_members(&removal.kept);
    Writing { outcome, carries_rejects: removal.carries_rejects, preparations: removal.checks, statements }
}
