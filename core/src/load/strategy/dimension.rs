//! A merge with surrogate keys, which can keep the history of each member. A hierarchy is a dimension too.

use super::{Writing, changes, missing};
use crate::load::sql::next_versions::NextVersions;
use crate::load::sql::work::Work;
use crate::load::{Counter, Phase, Statement};
use crate::project::Missing;

/// `is_spared` is a condition on a missing member that must not be deleted.
pub fn writing(work: &Work, is_spared: Option<String>) -> Writing {
    let removal = missing::removal(work, is_spared);
    let count = |name: &str, sql: String, counter: Counter| Statement::write(name, sql, counter);
    let (mut preparations, is_versioned) = (removal.checks, work.target.datastore.validity().is_some());
    preparations.extend(changes::bad_ones(work).filter(|_| !is_versioned).into_iter().chain(changes::gather(work)));
    let replaced = work.supersede_by_changes();
    preparations.extend(
        replaced.map(|sql| changes::superseding(Phase::Collect, "Set aside those that later ones replace", sql)),
    );
    let mut statements = Vec::from_iter(
        work.remove_deleted_members().map(|sql| count("Remove the deleted members", sql, Counter::Removed)),
    );
    // Where the rows turn out to be first versions, nothing else is worked out.
    let (may_be_first, unusual) = (work.may_have_first_versions(), [Counter::Matched, Counter::Repeated]);
    let unless_first = |it: Statement| if may_be_first { it.given(unusual) } else { it };
    if may_be_first {
        preparations.push(
            Statement::new(Phase::Check, "Look for stored members", work.any_member()).counting(Counter::Matched),
        );
        statements.push(
            count("Insert each member's first version", work.insert_first_versions(), Counter::Inserted)
                .unless(unusual),
        );
    }
    statements.extend(match work.next_versions() {
        Some(next) => next_versions(work, next),
        None => vec![unless_first(versions(work, Phase::Write))],
    });
    statements.push(unless_first(count("Count the new ones", work.count_new_versions(), Counter::Inserted)));
    statements.push(unless_first(count("Count the changed ones", work.count_changed_versions(), Counter::Updated)));
    let ends_members = work.target.load.deletes;
    statements
        .extend(ends_members.then(|| count("Count the deleted ones", work.count_removed_versions(), Counter::Removed)));
    statements.extend(changes::remember(work));
    let outdated = |sql| count("Count the changes that later ones replace", sql, Counter::Outdated);
    statements.extend(work.count_outdated().map(|sql| outdated(sql).given([Counter::Repeated])));
    statements.push(unless_first(Statement::new(Phase::Write, "Write the rows that differ", work.write_versions())));
    statements.extend(work.remember_last_key().map(|sql| Statement::new(Phase::Write, "Remember the last key", sql)));

    // Closing a version is part of working them out.
    if work.missing() == Missing::Close && is_versioned {
        statements.push(unless_first(count("Count the closed ones", work.count_closed_versions(), Counter::Deleted)));
    } else {
        statements.extend(removal.write);
    }
    let outcome = work.current_members(&removal.kept);
    Writing { outcome, preparations, statements }
}

pub fn versions(work: &Work, phase: Phase) -> Statement {
    Statement::new(phase, "Work out the rows of each member that changed", work.build_versions())
}

fn next_versions(work: &Work, next: NextVersions) -> Vec<Statement> {
    let (unusual, write) =
        ([Counter::Repeated, Counter::Unusual], |name: &str, sql| Statement::new(Phase::Write, name, sql));
    vec![
        write("Find the rows that say something new", next.find).unless(unusual),
        Statement::write("Look for one that is late", next.count_unusual, Counter::Unusual).unless(unusual),
        write("Work out their members' next rows", next.build).unless(unusual),
        versions(work, Phase::Write).given(unusual),
    ]
}
