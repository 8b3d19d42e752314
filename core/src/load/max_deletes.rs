//! The guard against a source that is short by mistake: a step asks before it deletes or closes too many of its keys.

use super::change_set::{CHANGES, OUTCOME, counted_as};
use super::consent::digest;
use super::strategy::missing;
use super::work::{IS_GOOD, WORK};
use super::{LoadContext, compare};
use crate::api::{Effect, Outcome, Phase, QuestionKind, Statement};
use crate::compile::value_error;
use crate::flow::is_bookkeeping;
use crate::project::{Missing, Role, RowLimit, Strategy};
use crate::sql::{Name, Text, all, names};

/// Without the setting, a step may delete this share of the keys, and any number below the next.
const USUAL_SHARE: f64 = 50.0;
const USUAL_LEAST: u64 = 10;
const SHOWN: usize = 3;

/// The limit in words, and the condition that `going` of `current` exceeds it. `None` if there is no limit.
fn limit(step: &LoadContext, [going, current]: [&str; 2]) -> Option<(String, String)> {
    let load = &step.target.load;
    let over = |share: f64| format!("{going} * 100 > {current} * {share}");
    match load.max_deletes {
        _ if step.starts_empty() => None,
        None if load.allow_empty || load.strategy.is_rebuilt() => None,
        None => Some(("half".to_owned(), format!("{going} >= {USUAL_LEAST} AND {}", over(USUAL_SHARE)))),
        Some(RowLimit::Unlimited) => None,
        Some(RowLimit::Count(count)) => Some((count.to_string(), format!("{going} > {count}"))),
        Some(RowLimit::Percent(share)) => Some((format!("{share}%"), over(share))),
    }
}

fn subject(step: &LoadContext) -> String {
    format!("{}:deletes", step.target.reference)
}

/// The columns that tell rows apart.
fn naming<'a>(step: &LoadContext<'a>) -> Vec<&'a str> {
    let columns = if step.key.is_empty() { step.mapped() } else { step.key };
    columns.iter().map(String::as_str).filter(|column| !is_bookkeeping(column)).collect()
}

/// Over rows that go: the first few.
fn examples(step: &LoadContext) -> String {
    let values = value_error::values(naming(step));
    format!("array_to_string(arg_min({values}, row({}), {SHOWN}), '; ')", names(naming(step)))
}

/// What follows `FROM` to give a row for each key that isn't closed. In a snapshot, those are of the last period.
fn current_rows(step: &LoadContext) -> String {
    let period = step.target.period_column().filter(|_| step.strategy() == Strategy::Snapshot);
    let is_last = period.map(|period| format!("old.{0} = (SELECT max({0}) FROM {1})", Name(period), step.table()));
    let conditions = [step.current_condition(), step.undeleted_condition()].into_iter().chain(is_last);
    format!("{} AS old WHERE {}", step.table(), all(conditions))
}

/// Has the statement that counts the changes ask too. A reload that drops rows has a question of its own.
pub fn while_counting(step: &LoadContext, count: Statement) -> Statement {
    let drops =
        step.removal() == Missing::Delete || (step.strategy() == Strategy::Own && step.role(Role::Deleted).is_none());
    let is_asked = step.scope.is_reload() && drops && !step.strategy().has_members();
    let may_delete = step.removal() != Missing::Keep || matches!(step.strategy(), Strategy::Aggregate | Strategy::Own);
    let current = format!("(SELECT count(*) FROM {})", current_rows(step));
    let Some((limit, is_too_many)) = limit(step, ["count(*)", &current]).filter(|_| may_delete && !is_asked) else {
        return count;
    };
    let verb = if step.removal() == Missing::Close { "close" } else { "delete" };
    let (keys, once) = (names(naming(step)), if step.key.is_empty() { "" } else { "DISTINCT " });
    // A key that a snapshot no longer carries forward changes no stored row.
    let going = match step.strategy() {
        Strategy::Snapshot => format!("{} AND {}", current_rows(step), missing::missing_condition(step)),
        _ => format!("{CHANGES} WHERE {OUTCOME} = {}", counted_as(Outcome::Missing)),
    };
    let question = format!(
        "SELECT NULL, 'this would {verb} ' || format('{{:,}} of the {{:,}}', count(*), {current}) || {} || {} || {}, {}\n\
         FROM (SELECT {once}{keys} FROM {going})\nHAVING {is_too_many}",
        Text(&format!(" keys of {}, such as ", step.target.reference)),
        examples(step),
        Text(&format!(", and max_deletes allows {limit}")),
        digest(&keys)
    );
    Statement {
        name: "Count the changes, and check the deletions against max_deletes".to_owned(),
        sql: format!("{}\nUNION ALL\n{question}", count.sql),
        effect: Effect::CountsAndAsks(QuestionKind::Deletes, subject(step)),
        ..count
    }
}

/// A `replace` deletes every row, so its limit is on how far the table shrinks.
pub fn before_replacing(step: &LoadContext) -> Option<Statement> {
    let before = format!("(SELECT count(*) FROM {})", step.table());
    let after = format!("(SELECT count(*) FROM {WORK} WHERE {IS_GOOD})");
    let (limit, is_too_many) =
        limit(step, [&format!("({before} - {after})"), &before]).filter(|_| step.strategy() == Strategy::Replace)?;
    let sql = format!(
        "SELECT {} || format('{{:,}} rows to {{:,}}', {before}, {after}) || coalesce(', without ' || {}, '') || {}, {}\n\
         FROM {} AS old WHERE NOT EXISTS (SELECT 1 FROM {WORK} AS new WHERE {IS_GOOD} AND {})\nHAVING {is_too_many}",
        Text(&format!("{} would shrink from ", step.target.reference)),
        examples(step),
        Text(&format!(", and max_deletes allows {limit}")),
        digest(&names(naming(step))),
        step.table(),
        compare::all_equal(step, naming(step))
    );
    let question = Phase::Check.statement("ask.deletes", "Check how far the table shrinks against max_deletes", sql);
    Some(question.with(Effect::Ask(QuestionKind::Deletes, subject(step))))
}
