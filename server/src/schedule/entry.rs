//! One plan's published schedule.

use chrono::{DateTime, Utc};
use starwright_core::api::{Scheduled, Version};
use starwright_core::format;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::history::ScheduleState;
use crate::store::Store;
use crate::times::Times;
use crate::warehouse::LockTimeout;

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

impl Entry {
    /// One for each plan that has a schedule.
    pub fn all(store: &Store, version: &Version) -> Vec<(String, Result<Self>)> {
        let plans = format::read(version.files.clone()).plans;
        let entries = plans.into_iter().filter_map(|(plan, it)| Some((plan, it.schedule?))).map(|(plan, schedule)| {
            let context = schedule.context.clone().or(store.context().map(str::to_owned));
            let engine = Engine::of_version(&store.in_context(context.clone()), version, LockTimeout::Never(|_| ()));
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

    fn handled(&self, state: &ScheduleState) -> DateTime<Utc> {
        state.handled.unwrap_or(self.published)
    }

    /// Whether the caller is to start a run. However many times have come, they are all handled by that one.
    pub fn claim(&self, now: DateTime<Utc>) -> Result<bool> {
        self.engine.history()?.update_schedule(&self.plan, &self.schedule, |state| {
            let is_due = self.times.after(self.handled(state)).is_some_and(|due| due <= now);
            state.handled = Some(self.handled(state).max(now));
            is_due && !state.is_paused
        })
    }

    /// The times that come during a pause are not made up for.
    pub fn pause(&self, is_paused: bool, now: DateTime<Utc>) -> Result<()> {
        self.engine.history()?.update_schedule(&self.plan, &self.schedule, |state| {
            if state.is_paused != is_paused {
                *state = ScheduleState { handled: Some(self.handled(state).max(now)), is_paused };
            }
        })
    }

    pub fn shown(&self, now: DateTime<Utc>) -> Result<Scheduled> {
        let is_paused = self.engine.history()?.schedule(&self.plan, &self.schedule)?.is_paused;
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
