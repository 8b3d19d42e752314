//! What a step will do in plain words, and the state of each of its periods.

use chrono::{NaiveDate, NaiveDateTime};

use super::strategy::aggregate;
use super::{Catalog, LoadContext, Rebuild, Reread};
use crate::api::{Forecast, PeriodState, Standing};
use crate::project::{Missing, Moment, Period, Strategy};
use crate::words::{counted, series};

const MAX_PERIODS: usize = 400;
const MAX_NAMED: usize = 4;

/// `failed` is the first day of the slice in which the last step failed.
pub fn forecast(step: &LoadContext, failed: Option<NaiveDate>, catalog: &dyn Catalog) -> Result<Forecast, String> {
    let (scope, load) = (step.scope, &step.target.load);
    let mut sentences = Vec::from_iter(scope.reread.as_ref().and_then(why));
    match &scope.rebuild {
        Some(rebuild) => sentences.extend(rebuilding(rebuild, load.grain.unwrap_or_default(), load.from)),
        None => sentences.extend(reading(step)),
    }
    sentences.extend(trimming(step, catalog));
    let expiring = scope.before.cut.filter(|_| step.target.expiry.is_some());
    sentences.extend(expiring.map(|cut| format!("Leaves out rows before {}, which were trimmed.", start_label(cut))));
    let mut periods = periods(step, failed);
    let earlier = periods.len().saturating_sub(MAX_PERIODS);
    periods.drain(..earlier);
    Ok(Forecast { sentences, periods, earlier: earlier as u64, ..Forecast::default() })
}

/// From the queries that the plan has for it. They fail where a table has yet to be made.
fn trimming(step: &LoadContext, catalog: &dyn Catalog) -> Option<String> {
    let ((cut, count, reasons), detail) = aggregate::trimmed_count(step).zip(step.target.detail.as_ref())?;
    let mut reasons = catalog.rows(&reasons).unwrap_or_default().concat().into_iter().flatten();
    let is_awaited = |reason: &String| detail.aggregates.iter().any(|it| *reason == aggregate::awaiting(&it.interface));
    if let Some(reason) = reasons.find(|reason| !is_awaited(reason)) {
        return Some(format!("Removes no detail, because {reason}."));
    }
    let rows = catalog.value(&count).ok().flatten().and_then(|count| count.parse().ok());
    Some(format!(
        "Removes detail before {}{}{}.",
        start_label(cut),
        if detail.aggregates.len() > 1 { ", once every aggregate holds it" } else { "" },
        rows.map(|rows| format!(": {}", counted(rows, "row"))).unwrap_or_default()
    ))
}

/// The longest period that starts on this day.
fn start_label(day: NaiveDate) -> String {
    [Period::Year, Period::Month].into_iter().find(|period| period.start(day) == day).unwrap_or(Period::Day).label(day)
}

fn why(reread: &Reread) -> Option<String> {
    Some(match reread {
        Reread::Asked => return None,
        Reread::Logic => "The logic has changed.".to_owned(),
        Reread::EarlierStart => "The start has moved back.".to_owned(),
        Reread::Corrected(source) => format!("Rows of {source} were corrected."),
        Reread::Correction => "A corrected reject needs the other rows of its sources.".to_owned(),
        Reread::Lookups => "What its lookups find has changed behind loaded rows.".to_owned(),
    })
}

fn reading(step: &LoadContext) -> Vec<String> {
    let (scope, load, label) = (step.scope, &step.target.load, |time: NaiveDateTime| Moment(time).label());
    let is_snapshot = load.strategy == Strategy::Snapshot;
    let mut sentences = vec![match scope.since.max(load.earliest()) {
        Some(since) => format!("Reads rows changed since {}.", label(since)),
        None if step.flow.has_inbox() && scope.reread.is_none() => "Reads the files that haven't loaded.".to_owned(),
        None if step.flow.records_files() && step.key.is_empty() => {
            "Reads the rows that are new in its files.".to_owned()
        }
        None => "Reads every row.".to_owned(),
    }];
    if let Some(least) = &scope.least_value {
        sentences = vec![format!("Reads rows whose watermark is {least} or more.")];
    }
    if let Some(slice) = load.slice {
        let (next, last) = (scope.before.watermark.or(load.from), slice.start(scope.bound.date()));
        sentences.extend(match next.map(|next| slice.start(next.date())) {
            Some(next) if next >= last => None,
            Some(next) => Some(format!("Commits each {} alone, from {} on.", slice.word(), slice.label(next))),
            None => Some(format!("Commits each {} alone, oldest first.", slice.word())),
        });
    }
    if let Some(grain) = load.grain.filter(|_| is_snapshot) {
        let (last, open) = (scope.before.through.or(load.from), scope.bound.date());
        sentences.push(match last.map(|last| grain.start(last.date())).filter(|first| *first < grain.start(open)) {
            Some(first) => format!("Fills {} through {}.", grain.label(first), grain.label(open)),
            None if last.is_some() => format!("Refreshes {}.", grain.label(open)),
            None => format!("Fills every {} through {}.", grain.word(), grain.label(open)),
        });
    }
    sentences.extend(
        scope.waits_for.as_ref().map(|dimension| {
            format!("Rows changed after {} wait until {dimension} is loaded again.", label(scope.bound))
        }),
    );
    sentences.extend(match (load.strategy, load.missing) {
        (Strategy::Replace, _) => Some("Replaces what is stored.".to_owned()),
        (Strategy::Own, _) => {
            step.target.own.as_ref().map(|own| format!("Makes the changes that the strategy {} gives.", own.name))
        }
        (_, Missing::Delete) => Some("Deletes the rows that the source no longer has.".to_owned()),
        (_, Missing::Close) => Some("Closes the rows that the source no longer has.".to_owned()),
        (_, Missing::Keep) => None,
    });
    sentences
}

fn rebuilding(rebuild: &Rebuild, grain: Period, from: Option<NaiveDateTime>) -> Vec<String> {
    let first = rebuild.frozen.max(from.map(|from| grain.start(from.date())));
    let Some(periods) = &rebuild.periods else {
        let from = first.map(|day| format!(" from {} on", grain.label(day))).unwrap_or_default();
        return vec![format!("Builds every {}{from}.", grain.word())];
    };
    let mut labels: Vec<String> =
        periods.iter().flatten().filter(|day| Some(**day) >= first).map(|day| grain.label(*day)).collect();
    // "April and May 2024".
    for index in 1..labels.len() {
        let year = labels[index].rsplit_once(' ').map(|(_, year)| format!(" {year}")).filter(|_| grain != Period::Week);
        if let Some(bare) = year.and_then(|year| labels[index - 1].strip_suffix(&year).map(str::to_owned)) {
            labels[index - 1] = bare;
        }
    }
    vec![match &labels[..] {
        [] => return Vec::new(),
        [first, .., last] if labels.len() > MAX_NAMED => {
            format!("Rebuilds {} {}s between {first} and {last}.", labels.len(), grain.word())
        }
        few => format!("Rebuilds {}.", series(few)),
    }]
}

fn periods(step: &LoadContext, failed: Option<NaiveDate>) -> Vec<PeriodState> {
    let (scope, load, today) = (step.scope, &step.target.load, step.flow.instant.date_naive());
    let Some(period) = load.slice.or(load.grain) else { return Vec::new() };
    let (before, rebuild) = (&scope.before, scope.rebuild.as_ref());
    let frozen = rebuild.and_then(|rebuild| rebuild.frozen);
    let summed = scope.fingerprint.periods.iter().filter_map(|it| it.day);
    let known = load.from.or(before.first_change).map(|time| time.date()).into_iter().chain(summed).chain(failed);
    let first = known.chain(before.first_change.map(|time| time.date()).filter(|_| rebuild.is_some())).min();
    // An aggregate leaves out the periods before its `from`, though its detail has them.
    let first = first.max(load.from.filter(|_| rebuild.is_some() && frozen.is_none()).map(|from| from.date()));
    let state = |start: NaiveDate| {
        let is_due = match rebuild {
            Some(rebuild) => rebuild.periods.as_ref().is_none_or(|periods| periods.contains(&Some(start))),
            None => {
                let starts_later = before
                    .fingerprint
                    .as_ref()
                    .and_then(|it| it.from)
                    .is_some_and(|from| from >= period.end(start).into());
                starts_later || before.through.is_none_or(|through| through < start.into())
            }
        };
        match is_due {
            _ if Some(start) < frozen => Standing::Frozen,
            _ if failed == Some(start) => Standing::Failed,
            true => Standing::Waiting,
            false => Standing::Loaded,
        }
    };
    let starts = period.between(first.unwrap_or(today), today);
    starts.map(|start| PeriodState { start, label: period.label(start), state: state(start) }).collect()
}
