//! Makes stored rows equal those of the work table where no key pairs them up: an aggregate's, or a log's in a reload.

use crate::load::sql::multiset::Tallied;
use crate::load::sql::work::Work;
use crate::load::{Counter, Phase, Statement, Stored};

/// Gives what comes before the write, and the write.
pub fn make_equal(work: &Work, stored: &Stored) -> (Vec<Statement>, Vec<Statement>) {
    let if_stored = |statement: Statement| statement.given([Counter::Matched]);
    let preparations = vec![
        Statement::new(Phase::Collect, "Look for stored rows", work.any_in_scope()).counting(Counter::Matched),
        if_stored(Statement::new(Phase::Collect, "Compare the rows with them", work.find_differences())),
    ];
    let count = |name: &str, what: Tallied, counter| Statement::write(name, work.count_differences(what), counter);
    let consent = work.needs_consent().then(|| Statement::guard("Check what would be dropped", work.would_drop_rows()));
    let changes = consent.into_iter().chain([
        count("Count the new rows", Tallied::New, Counter::Inserted),
        count("Count the changed rows", Tallied::Changed, Counter::Updated),
        count("Count the rows that are gone", Tallied::Gone, Counter::Deleted),
    ]);
    let removal = super::removal::replaced_rows(work, stored, &work.is_in_differing_group(), Counter::Matched);
    let differing =
        if_stored(Statement::new(Phase::Write, "Insert the rows that differ", work.insert_differing_groups()));
    let all = Statement::write("Insert the rows", work.insert(None), Counter::Inserted);
    (preparations, changes.map(if_stored).chain(removal).chain([differing, all.unless([Counter::Matched])]).collect())
}
