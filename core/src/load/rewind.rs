//! After a run whose clock was ahead: brings every time that it stored back to the present, so that none holds back
//! later changes. Where it may as well be the clock that is behind now, it asks first.

use chrono::{DateTime, FixedOffset, NaiveDate, TimeDelta};

use super::consent;
use super::state::{self, INSTANTS, LOAD_STATE, LoadState};
use super::strategy::dimension::spans;
use super::tables::{self, Bookkeeping};
use crate::api::{Effect, Phase, Statement, Written};
use crate::compile::default_rows::MAX_VALID_TO;
use crate::flow::{CHANGED_ON, Detail, NOTES, SEEN, Target};
use crate::project::{Role, Strategy};
use crate::sql::{self, Name, Text, any, day, joined, time};

const ID: &str = "migrate.rewind";
const NAME: &str = "Bring back the times of a run whose clock was ahead";
/// A stored bound is a local time, which goes back by this much when summer time ends.
const CLOCK_CHANGE: TimeDelta = TimeDelta::hours(2);

/// `clock` is the time now, in the project's zone. There are no statements unless the load state is later than that.
pub fn rewind(target: &Target, before: &LoadState, clock: DateTime<FixedOffset>) -> Vec<Statement> {
    let local = clock.naive_local();
    if before.instant.is_none_or(|instant| instant <= clock) && before.through <= Some(local + CLOCK_CHANGE) {
        return Vec::new();
    }
    // A little earlier, so that a change in the same run comes after it.
    let (table, own, now) = (sql::table(&target.table), state::of(&target.table), time(local));
    let just_now = time(local - TimeDelta::seconds(1));
    let back = |table: &str, column: &str, to: &str| {
        format!("UPDATE {table} SET {0} = {to} WHERE {0} > {now} AND {0} < {MAX_VALID_TO}", Name(column))
    };
    let mut all = vec![
        format!(
            "UPDATE {LOAD_STATE} SET instant = TIMESTAMPTZ {}, through = least(through, {now}), inputs = NULL, resumes_at = NULL, writes = writes + 1,\n  \
             watermark = CASE WHEN watermark <= {now} THEN watermark END\nWHERE {own}",
            Text(&clock.to_rfc3339())
        ),
        format!("DELETE FROM {INSTANTS} WHERE {own} AND instant > {now}"),
    ];
    let times = [Role::ValidFrom, Role::ValidTo].into_iter().filter(|_| target.load.strategy.has_members()).chain([
        Role::Deleted,
        Role::InsertedAt,
        Role::UpdatedAt,
    ]);
    let times =
        times.filter_map(|role| target.datastore.with_role(role)).filter(|(_, it)| it.data_type.kind().is_time());
    let is_later = |column: &str| format!("({0} > {now} AND {0} < {MAX_VALID_TO})", Name(column));
    let mut altered = Vec::from_iter(target.stores_order().then(|| is_later(CHANGED_ON)));
    for (column, _) in times {
        all.push(back(&table, column, &just_now));
        altered.push(is_later(column));
    }
    if let (Strategy::Snapshot, Some(period), Some(grain)) =
        (target.load.strategy, target.period_column(), target.load.grain)
    {
        let is_later = format!("{} > {}", Name(period), day(grain.start(local.date())));
        all.push(format!("DELETE FROM {table} WHERE {is_later}"));
        altered.push(is_later);
    }
    all.extend(target.stores_order().then(|| back(&table, CHANGED_ON, "NULL")));
    let beside = [tables::tombstones(target), tables::filtered(target)].into_iter().flatten();
    all.extend(beside.map(|(table, _)| back(&sql::table(&table), CHANGED_ON, &just_now)));
    if let Some(Bookkeeping { table, .. }) = Bookkeeping::of(target).filter(|it| it.columns.iter().any(|it| it == SEEN))
    {
        all.extend(target.load.is_timed.then(|| spans::cut_back(&target.table, &table, &now)));
        let notes = format!(
            ", {0} = list_append(list_filter(coalesce({0}, []), lambda n: n['t'] <= {now}), {{'t': {just_now}, 'stated': NULL}})",
            Name(NOTES)
        );
        all.push(format!(
            "UPDATE {} SET {SEEN} = list_sort(list_distinct([CASE WHEN t > {now} THEN {just_now} ELSE t END FOR t IN {SEEN}])){}\nWHERE list_max({SEEN}) > {now}",
            sql::table(&table),
            if target.load.is_timed { notes.as_str() } else { "" }
        ));
    }
    let mut all: Vec<_> = all.into_iter().map(|sql| Phase::Migrate.statement(ID, NAME, sql)).collect();
    all[0].writes.extend(tables::shapes(target).into_iter().map(|shape| (shape.table, Written::Everything)));
    all[0].writes.extend([
        (state::state_table("load_state"), Written::Changed(own.clone())),
        (state::state_table("instants"), Written::Deleted(format!("{own} AND instant > {now}"))),
        (state::state_table("shared_times"), Written::Deleted(format!("{own} AND t > {now}"))),
    ]);
    all.extend(target.detail.as_ref().and_then(|detail| thaw(detail, local.date())));
    // One run that was ahead can't account for two runs in the future, or for a version that starts and ends there.
    if before.earlier_instant.is_none_or(|instant| instant <= clock + TimeDelta::days(1)) {
        let validity = target.datastore.validity().filter(|_| target.load.strategy.has_members());
        altered = Vec::from_iter(validity.map(|(from, to)| format!("{} AND {}", is_later(from), is_later(to))));
    }
    let question = (!altered.is_empty()).then(|| consent::about_clock(target, local, &any(altered)));
    question.into_iter().chain(Phase::Migrate.transaction(Effect::Begin, all)).collect()
}

/// Opens the periods after today again, which had no rows to lose when they were frozen.
fn thaw(detail: &Detail, today: NaiveDate) -> Option<Statement> {
    let grains = || detail.aggregates.iter().filter_map(|aggregate| aggregate.grain);
    let cut = day(today.iter_days().skip(1).find(|day| grains().all(|grain| grain.start(*day) == *day))?);
    let tables = detail.aggregates.iter().map(|aggregate| &aggregate.table).chain([&detail.table]);
    let assignments =
        format!("cut = if(cut > {cut}, {cut}, cut), frozen = if(frozen > {cut}, {cut}, frozen), inputs = NULL");
    let rows = format!("target IN ({})", joined(tables.map(state::name), ", "));
    Some(Statement { phase: Phase::Migrate, ..state::update(ID, NAME, &assignments, &rows) })
}
