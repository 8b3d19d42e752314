//! The questions that a step asks before it loses or confuses stored data, and what it does once the user has agreed.

mod redesign;

use chrono::NaiveDateTime;

pub use redesign::{Redesign, redesign};

use super::change_set::{CHANGES, DELETE, OP, OUTCOME, counted_as};
use super::scope::design;
use super::strategy::{filtered, missing};
use super::work::{IS_GOOD, WORK};
use super::{IncrementalScope, LoadContext, compare};
use crate::api::{Effect, Outcome, Phase, QuestionKind, Statement};
use crate::compile::value_error;
use crate::flow::{Flow, Target, is_bookkeeping};
use crate::project::{DatastoreRef, Moment, Strategy, fold};
use crate::sql::{self, Name, Text, all, any, day, joined, names};

/// Over the rows that would be lost: a text that differs when they do.
pub(crate) fn digest(values: &str) -> String {
    format!("left(md5(concat(count(*), ' ', sum(hash({values})))), 16)")
}

/// `3 rows`, over those rows.
const ROWS: &str = "format('{:,}', count(*)) || if(count(*) = 1, ' row', ' rows')";

/// A question's message: these texts, with the number of rows between them.
fn message([before, after]: [&str; 2]) -> String {
    format!("{} || {ROWS} || {}", Text(before), Text(after))
}

/// It is asked if there are any `rows`, which follows `FROM`.
fn question(phase: Phase, (reference, word): (&DatastoreRef, &str), [message, digest, rows]: [&str; 3]) -> Statement {
    let sql = format!("SELECT {message}, {digest}\nFROM {rows}\nHAVING count(*) > 0");
    let kind = if word == "reload" { QuestionKind::Reload } else { QuestionKind::Design };
    let (name, subject) = ("Check what would be lost", format!("{reference}:{word}"));
    phase.statement(&format!("ask.{word}"), name, sql).with(Effect::Ask(kind, subject))
}

/// The columns that name a row in a message.
fn naming<'a>(step: &LoadContext<'a>) -> Vec<&'a str> {
    let columns = if step.key.is_empty() { step.mapped() } else { step.key };
    columns.iter().map(String::as_str).filter(|column| !is_bookkeeping(column)).collect()
}

/// Whether a strategy that drops what the flow doesn't give takes over the rows of one that kept them.
pub(super) fn replaces_other_rows(flow: &Flow, scope: &IncrementalScope) -> bool {
    // One with members has been asked already.
    let kept = |earlier: Strategy| !earlier.is_rebuilt() && !earlier.has_members();
    flow.target.as_ref().is_some_and(|it| it.load.strategy.is_rebuilt())
        && design::earlier_strategy(flow, &scope.before).is_some_and(kept)
}

pub(super) fn before_replacing(step: &LoadContext) -> Option<Statement> {
    if !replaces_other_rows(step.flow, step.scope) {
        return None;
    }
    let (reference, naming) = (&step.target.reference, naming(step));
    let is_given = format!("SELECT 1 FROM {WORK} AS new WHERE {IS_GOOD} AND {}", compare::all_equal(step, &naming));
    let words =
        [format!("`{}` would drop ", step.strategy().word()), format!(" of {reference} that its flow no longer gives")];
    let message =
        format!("{} || ', such as ' || min({})", message([&words[0], &words[1]]), value_error::values(naming.clone()));
    let rows = format!("{} AS old WHERE NOT EXISTS ({is_given})", step.table());
    Some(question(Phase::Check, (reference, "strategy"), [&message, &digest(&names(naming)), &rows]))
}

/// A calendar is shortened under facts that use its days. A dimension or a merge simply keeps those days.
pub(super) fn before_losing_days(step: &LoadContext) -> Option<Statement> {
    if !step.scope.shortens_calendar() {
        return None;
    }
    let (reference, naming) = (&step.target.reference, naming(step));
    let is_of_days = |column: &&String| {
        step.flow.ancestry(column).lookups.iter().any(|it| step.flow.reads[it.read].calendar().is_some())
    };
    let days: Vec<&String> = step.flow.looked_up_columns().filter(is_of_days).collect();
    let same = compare::all_equal(step, naming.iter().filter(|column| days.iter().all(|it| it != *column)));
    let is_given = |test: &str| format!("EXISTS (SELECT 1 FROM {WORK} AS new WHERE {same} AND {test})");
    let (rest, is_lost) = match step.strategy() {
        Strategy::Append => return None,
        Strategy::Replace if days.is_empty() => (
            "would go, though facts refer to them",
            format!("NOT {} AND NOT (true{})", is_given("true"), missing::unless_referred_to(step)),
        ),
        _ => (
            "would lose their day",
            is_given(&any(days.iter().map(|it| format!("(old.{0} IS NOT NULL AND new.{0} IS NULL)", Name(it))))),
        ),
    };
    let message = message(["the calendar is shorter, so ", &format!(" of {reference} {rest}")]);
    let rows = format!("{} AS old WHERE {is_lost}", step.table());
    Some(question(Phase::Check, (reference, "calendar"), [&message, &digest(&names(naming)), &rows]))
}

/// `rows` is a condition on the stored rows that have times after the clock.
pub(super) fn about_clock(target: &Target, clock: NaiveDateTime, rows: &str) -> Statement {
    let start = format!("the clock says {}, which is before the times in ", Moment(clock).label());
    let rest = format!(
        " of {}. If the clock is behind, set it right. If it was ahead before, their times can be \
         brought back to now, and later periods deleted",
        target.reference
    );
    let rows = format!("{} WHERE {rows}", sql::table(&target.table));
    question(Phase::Migrate, (&target.reference, "clock"), [&message([&start, &rest]), &digest("0"), &rows])
}

/// Under another `date`, rows that an aggregate holds may belong to periods that are frozen.
pub(super) fn before_redating(step: &LoadContext) -> Option<Statement> {
    let (detail, period) = (step.target.detail.as_ref()?, fold(step.target.period_column()?));
    let (frozen, date) = (step.scope.before.frozen?, step.compiled.detail_date.as_ref()?);
    let (then, now) = (step.scope.before.fingerprint.as_ref()?, &step.scope.fingerprint);
    let is_redated = then.grain == now.grain && step.scope.changed_columns.iter().any(|it| fold(it) == period);
    let tests = [format!("{date} < {}", day(frozen))].into_iter().chain(step.compiled.detail_total.clone());
    let rows = format!("{} WHERE {}", sql::table(&detail.table), all(tests));
    let rest =
        format!(" of {} would belong to the frozen periods before {frozen}, and so be in no total", detail.table);
    let parts = [&message(["with this `date`, ", &rest]), &digest(date), &rows];
    is_redated.then(|| question(Phase::Check, (&step.target.reference, "frozen"), parts.map(String::as_str)))
}

/// They read the change set.
pub(super) fn before_writing(step: &LoadContext) -> Vec<Statement> {
    let (reference, naming) = (&step.target.reference, naming(step));
    let example = format!("', such as ' || min({})", value_error::values(naming.clone()));
    let digest = digest(&names(step.stored_columns().into_iter().filter(|column| !is_bookkeeping(column))));
    let is_missing = format!("{OUTCOME} = {}", counted_as(Outcome::Missing));
    if step.scope.is_reload() && step.scope.rebuild.is_none() {
        let [restored, overwritten] =
            [Outcome::Restored, Outcome::Overwritten].map(|it| format!("{OUTCOME} = {}", counted_as(it)));
        let kinds = match step.strategy().has_members() {
            false => vec![(
                format!("{is_missing} AND {OP} = {DELETE}"),
                "drop ",
                format!(" of {reference} that its flow no longer gives"),
            )],
            true => vec![
                (restored, "make ", format!(" of {reference} current again, to which the source has gone back")),
                (
                    overwritten,
                    "correct ",
                    format!(" of {reference} in place for a changed mapping, where a run would keep the stored values"),
                ),
            ],
        };
        let parts = kinds.iter().map(|(test, verb, rest)| {
            format!("(SELECT {} || {example} FROM {CHANGES} WHERE {test} HAVING count(*) > 0)", message([verb, rest]))
        });
        let message = format!("'a reload would ' || concat_ws(', and ', {})", joined(parts, ", "));
        let rows = format!("{CHANGES} WHERE {}", any(kinds.into_iter().map(|(test, ..)| format!("({test})"))));
        return vec![question(Phase::Diff, (reference, "reload"), [&message, &digest, &rows])];
    }
    let is_asked = step.scope.mode == super::RunMode::Run;
    let ask = |is_unasked: String| {
        let rest = format!(" of {reference} would go, because their source rows no longer pass a filter");
        let message = format!(
            "{} || {example} || '. Earlier versions kept such rows, as `filtered: keep` does'",
            message(["", &rest])
        );
        question(
            Phase::Diff,
            (reference, "filtered"),
            [&message, &digest, &format!("{CHANGES} WHERE {is_missing} AND {is_unasked}")],
        )
    };
    filtered::unasked_condition(step).filter(|_| is_asked).map(ask).into_iter().collect()
}
