//! From the work table as it was filled to one whose every row is good, or a reject.

use super::strategy::Writing;
use super::{Counter, Effect, Phase, Skip, Statement, Stored};
use crate::sql::Mode;
use crate::sql::work::Work;

fn check(name: impl Into<String>, sql: String) -> Statement {
    Statement::new(Phase::Check, name, sql)
}

pub fn earlier_rejects(work: &Work, stored: &Stored, are_carried: bool) -> Vec<Statement> {
    let mut plan = Vec::new();
    if stored.has_decisions {
        plan.extend([
            check("Find the rows that were corrected or dismissed", work.recognise_decided()),
            check("Add their corrections", work.insert_corrected()),
            check("Take out the rows that those replace", work.remove_corrected()),
            check("Count the dismissed rows", work.count_dismissed()).counting(Counter::Dismissed),
        ]);
    }
    if stored.has_rejects && are_carried {
        plan.push(check("Add the open rejects", work.insert_carried()).counting(Counter::Retried));
        let complete = work.complete_carried().map(|sql| check("Keep what they have no value for", sql));
        plan.extend(complete.map(|statement| statement.skipping(Skip::Without(Counter::Retried))));
    }
    plan
}

/// Rows are checked against each other, and against the target as it will be after the write.
pub fn rows(work: &Work, writing: &Writing, run: i64) -> Vec<Statement> {
    let mut plan = Vec::from_iter(
        work.mark_waiting()
            .map(|sql| check("Hold back changes that are yet to happen", sql).counting(Counter::Waiting)),
    );
    if work.target.key.is_some() {
        let if_any = || Skip::Without(Counter::Repeated);
        plan.extend([
            check("Find repeated keys", work.find_repeats()).counting(Counter::Repeated),
            check("Take out the rows with those keys", work.remove_repeats()).skipping(if_any()),
            check("Put back one of each, and reject those that differ", work.restore_distinct())
                .counting(Counter::Distinct)
                .skipping(if_any()),
        ]);
    }
    plan.extend(writing.preparations.iter().cloned());
    for (position, requirement) in work.flow.requirements.iter().enumerate() {
        let phase = if requirement.depends_on_other_rows() { Phase::Settle } else { Phase::Check };
        let name = format!("Check {}: {}", requirement.name, requirement.describe());
        plan.push(Statement::new(phase, name, work.mark(position, &writing.outcome)).counting(Counter::Marked));
    }
    let if_any = || Skip::Without(Counter::Collected);
    plan.push(Statement::new(Phase::Collect, "Collect the rejects", work.collect(run)).counting(Counter::Collected));
    plan.push(
        Statement::new(Phase::Collect, "Count them", work.count_by_constraint())
            .with(Effect::Breakdown)
            .skipping(if_any()),
    );
    let untold = (work.mode() == Mode::Careful)
        .then(|| Statement::guard("Check that each bad row's group is known", work.untold_groups()));
    let limit = work.over_the_limit().map(|sql| Statement::guard("Check them against max_rejects", sql));
    plan.extend(untold.into_iter().chain(limit).map(|guard| guard.skipping(if_any())));
    plan
}
