//! Which of a flow's rows a step takes.

use chrono::NaiveDateTime;

use crate::api::Attempt;
use crate::compile::{ERRORS, value_error};
use crate::flow::{Branch, CHANGED_ON, Input, Origin};
use crate::load::state::PeriodSignature;
use crate::load::{LoadContext, RunMode};
use crate::project::{JoinKind, Missing};
use crate::sql::{Name, Text, day, joined, time};

/// On a row of the work table: it may belong to any group, so it must fail the step wherever it is.
pub fn fatal_condition(step: &LoadContext) -> Option<String> {
    let kind = Text(value_error::UNKNOWN_GROUP);
    (step.attempt == Attempt::Capturing)
        .then(|| format!("({0} IS NOT NULL AND coalesce({0}[1].kind = {kind}, false))", Name(ERRORS)))
}

/// On a row of the flow or, for an aggregate, a stored one: it is among those that this step reads. `None` if all are.
pub fn condition(step: &LoadContext) -> Option<String> {
    let earliest = step.target.load.earliest();
    let (Some(rebuild), Some(period)) = (&step.scope.rebuild, step.target.period_column()) else {
        let lower = step.scope.since.max(earliest).map(time);
        let by_time = lower.map(|lower| format!("({CHANGED_ON} >= {lower} OR {CHANGED_ON} IS NULL)"));
        return by_time.into_iter().chain(super::watermark::condition(step)).reduce(|a, b| format!("({a} AND {b})"));
    };
    let period = Name(period);
    let first = earliest.max(rebuild.frozen.map(Into::into));
    let Some(periods) = &rebuild.periods else {
        return first.map(|first| format!("({period} >= {} OR {period} IS NULL)", time(first)));
    };
    let days = periods.iter().flatten().filter(|it| Some(NaiveDateTime::from(**it)) >= first);
    let days: Vec<String> = days.map(|it| day(*it)).collect();
    // DuckDB applies a comparison as it scans, and a list only afterwards.
    let dated = days.first().map(|first| format!("{period} >= {first} AND {period} IN ({})", days.join(", ")));
    let undated = periods.contains(&None).then(|| format!("{period} IS NULL"));
    Some(crate::load::compare::any(dated.into_iter().chain(undated)))
}

/// Whether the step must know every key of the source, though it loads only some of its rows.
pub fn needs_all_keys(step: &LoadContext) -> bool {
    let compares = step.scope.missing(step.target) != Missing::Keep || step.scope.mode == RunMode::Verify;
    compares && !step.key.is_empty() && step.scope.rebuild.is_none()
}

/// On a row of the flow: it goes into the work table.
pub fn staging_condition(step: &LoadContext) -> Option<String> {
    if needs_all_keys(step) {
        return None;
    }
    Some(joined([condition(step)?].into_iter().chain(fatal_condition(step)), " OR "))
}

/// An aggregate's read of its detail, and a condition on a row of that: it may belong to a period that is rebuilt.
/// `None` if any row may count.
pub fn due_detail(step: &LoadContext) -> Option<(usize, String)> {
    let detail = step.target.detail.as_ref()?;
    let periods = step.scope.rebuild.as_ref()?.periods.as_ref()?;
    let (column, _) = detail.dating_column()?;
    // An outer join to the detail gives rows for what it lacks in any period.
    let adds_no_rows = |branch: &Branch| {
        let is_other =
            |side| matches!(side, Some(Input::Source(it)) if branch.sources[it].origin != Origin::Read(detail.read));
        branch.joins.iter().all(|it| it.kind == JoinKind::Inner || (it.kind == JoinKind::Left && is_other(it.right)))
    };
    let is_separable = detail.is_by_period && step.flow.body.branches.iter().all(adds_no_rows);
    if !is_separable || !step.flow.takes_shortcuts || step.attempt == Attempt::Capturing {
        return None;
    }
    let due = step.scope.fingerprint.periods.iter().filter(|it| periods.contains(&it.day));
    let ranges: Vec<_> = due.map(|it: &PeriodSignature| it.range.as_ref()).collect::<Option<_>>()?;
    let data_type = &detail.datastore.columns.get(column)?.data_type;
    let typed = |value: &String| format!("CAST({} AS {data_type})", Text(value));
    let column = Name(column);
    let tests =
        ranges.iter().map(|(least, largest)| format!("{column} BETWEEN {} AND {}", typed(least), typed(largest)));
    let least = joined(ranges.iter().map(|(least, _)| format!(", {}", typed(least))), "");
    Some((detail.read, format!("{column} >= least(NULL{least})\n  AND {}", crate::load::compare::any(tests))))
}
