//! One plan's published schedule.

use chrono::{DateTime, TimeDelta, Utc};
use starwright_core::api::{AskRun, Run, Scheduled, Version};
use starwright_core::format;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::history::{Recorder, ScheduleState};
use crate::store::Store;
use crate::times::Times;
use crate::warehouse::LockTimeout;

/// A clock that goes back by more than this is taken to have been wrong, as cron takes it.
const MAX_STEP_BACK: TimeDelta = TimeDelta::hours(3);

/// A plan's run as the scheduler asks for it.
pub fn scheduled_run(engine: &Engine, plan: &str) -> Run {
    let ask = AskRun { plan: Some(plan.to_owned()), published: true, ..AskRun::default() };
    Run { ask, is_scheduled: true, context: engine.context.clone(), version: engine.version, ..Run::default() }
}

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

    /// After the clock has gone back a little, the times that it shows again have had their runs. After it has gone
    /// back far, waiting for it would silence the schedule, so that goes on from now.
    fn handled(&self, state: &ScheduleState, now: DateTime<Utc>) -> DateTime<Utc> {
        let (handled, next) = (state.handled.unwrap_or(self.published), self.times.after(now));
        let gap = next.and_then(|next| Some(self.times.after(next)? - next)).unwrap_or(MAX_STEP_BACK);
        if handled - now > (gap * 3).min(MAX_STEP_BACK).max(gap / 2) { now } else { handled }
    }

    /// Begins a run if one is due. However many times have come, they are all handled by that one.
    pub fn claim(&self, now: DateTime<Utc>) -> Result<Option<Recorder>> {
        let run = Run { scheduled_at: Some(now), ..scheduled_run(&self.engine, &self.plan) };
        self.engine.history()?.begin_if_due(run, &self.schedule, &|own| self.engine.next_run(own), |state, last_run| {
            // A clock that was wrongly behind comes forward again past times that have had their run.
            let handled = self.handled(state, now).max(last_run.filter(|last| *last <= now).unwrap_or_default());
            state.handled = Some(handled.max(now));
            !state.is_paused && self.times.after(handled).is_some_and(|due| due <= now)
        })
    }

    pub fn is_paused(&self) -> Result<bool> {
        Ok(self.engine.history()?.schedule(&self.plan, &self.schedule)?.is_paused)
    }

    /// The times that come during a pause are not made up for.
    pub fn pause(&self, is_paused: bool, now: DateTime<Utc>) -> Result<()> {
        self.engine.history()?.update_schedule(&self.plan, &self.schedule, |state| {
            if state.is_paused != is_paused {
                *state = ScheduleState { handled: Some(self.handled(state, now).max(now)), is_paused };
            }
        })
    }

    pub fn shown(&self, now: DateTime<Utc>) -> Result<Scheduled> {
        let is_paused = self.is_paused()?;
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
