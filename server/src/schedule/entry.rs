//! One plan's published schedule, and how far it has been kept. That is noted beside the run history of its warehouse,
//! so it outlasts the server, and two servers on one project don't both start a run.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use starwright_core::api::{Scheduled, Version};
use starwright_core::project::Project;

use super::Times;
use crate::engine::{Engine, Patience};
use crate::error::{Error, Result};
use crate::store::Store;

pub struct Entry {
    pub plan: String,
    pub engine: Engine,
    pub times: Times,
    /// With its zone: a change of either starts afresh.
    schedule: String,
    context: Option<String>,
    version: u32,
    published: DateTime<Utc>,
}

struct Kept {
    /// Every time up to this one has had its run, or has been passed over.
    handled: DateTime<Utc>,
    is_paused: bool,
}

impl Entry {
    /// One for each plan that has a schedule.
    pub fn all(store: &Store, version: &Version) -> Vec<(String, Result<Self>)> {
        let plans = Project::read(version.files.clone()).plans;
        let entries = plans.into_iter().filter_map(|(plan, it)| Some((plan, it.schedule?))).map(|(plan, schedule)| {
            let context = schedule.context.clone().or(store.context().map(str::to_owned));
            let engine = Engine::of_version(&store.in_context(context.clone()), version, Patience::Endless(|_| ()));
            let entry = engine.and_then(|engine| {
                let zone = engine.zone()?;
                let (times, schedule) =
                    (Times::new(&schedule, zone).map_err(Error::Failed)?, format!("{schedule} ({zone})"));
                Ok(Self {
                    plan: plan.clone(),
                    engine,
                    times,
                    schedule,
                    context,
                    version: version.number,
                    published: version.published,
                })
            });
            (plan, entry)
        });
        entries.collect()
    }

    fn kept(&self, db: &Connection) -> Result<Kept> {
        let query = "SELECT iif(schedule = ?, handled, NULL), is_paused FROM schedules WHERE plan = ?";
        let row = db.query_row(query, [&self.schedule, &self.plan], |row| <(Option<i64>, bool)>::try_from(row));
        let (handled, is_paused) = row.optional()?.unwrap_or_default();
        Ok(Kept { handled: handled.and_then(DateTime::from_timestamp_micros).unwrap_or(self.published), is_paused })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Kept) -> T) -> Result<T> {
        let mut db = self.engine.history()?.connect()?;
        let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut kept = self.kept(&db)?;
        let outcome = change(&mut kept);
        let row = params![self.plan, self.schedule, kept.handled.timestamp_micros(), kept.is_paused];
        db.execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", row)?;
        db.commit()?;
        Ok(outcome)
    }

    /// Whether the caller is to start a run. However many times have come, they are all handled by that one.
    pub fn claim(&self, now: DateTime<Utc>) -> Result<bool> {
        self.change(|kept| {
            let is_due = self.times.after(kept.handled).is_some_and(|due| due <= now);
            kept.handled = kept.handled.max(now);
            is_due && !kept.is_paused
        })
    }

    /// The times that come during a pause are not made up for.
    pub fn pause(&self, is_paused: bool, now: DateTime<Utc>) -> Result<()> {
        self.change(|kept| {
            if kept.is_paused != is_paused {
                *kept = Kept { handled: kept.handled.max(now), is_paused };
            }
        })
    }

    pub fn shown(&self, now: DateTime<Utc>) -> Result<Scheduled> {
        let is_paused = self.engine.history()?.read(|db| Ok(self.kept(db)?.is_paused))?;
        Ok(Scheduled {
            plan: self.plan.clone(),
            version: self.version,
            schedule: self.schedule.clone(),
            context: self.context.clone(),
            is_paused,
            next: if is_paused { Vec::new() } else { self.times.coming(now) },
        })
    }
}
