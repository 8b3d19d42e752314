//! How far each plan's schedule has been kept. That is noted in the run history, so it outlasts the server, and two
//! servers on one project don't both start a run.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use starwright_core::api::{Run, Status};

use super::{History, Recorder};
use crate::error::Result;

#[derive(Default)]
pub struct ScheduleState {
    /// Every time up to this one has had its run, or has been passed over. `None` for a schedule that is new.
    pub handled: Option<DateTime<Utc>>,
    pub is_paused: bool,
}

fn state(db: &Connection, plan: &str, schedule: &str) -> Result<ScheduleState> {
    let query = "SELECT iif(schedule = ?, handled, NULL), is_paused FROM schedules WHERE plan = ?";
    let row = db.query_row(query, [schedule, plan], |row| <(Option<i64>, bool)>::try_from(row));
    let (handled, is_paused) = row.optional()?.unwrap_or_default();
    Ok(ScheduleState { handled: handled.and_then(DateTime::from_timestamp_micros), is_paused })
}

fn update<T>(db: &Connection, plan: &str, schedule: &str, change: impl FnOnce(&mut ScheduleState) -> T) -> Result<T> {
    let mut state = state(db, plan, schedule)?;
    let outcome = change(&mut state);
    let row = params![plan, schedule, state.handled.map(|time| time.timestamp_micros()), state.is_paused];
    db.execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", row)?;
    Ok(outcome)
}

/// Each plan's newest scheduled run, if that has saved no end and no other resumes it.
fn unfinished(db: &Connection) -> Result<Vec<i64>> {
    let mut query = db.prepare(
        "SELECT id FROM runs AS own
         WHERE id IN (SELECT max(id) FROM runs WHERE plan IS NOT NULL AND run ->> 'is_scheduled' GROUP BY plan)
           AND run ->> 'status' IN ('waiting', 'running')
           AND NOT EXISTS (SELECT 1 FROM runs WHERE id > own.id AND NOT is_rehearsal AND run ->> '$.ask.resume' = own.id)",
    )?;
    Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

impl History {
    pub fn schedule(&self, plan: &str, schedule: &str) -> Result<ScheduleState> {
        self.read(|db| state(db, plan, schedule))
    }

    /// No other process comes between the reading and the writing.
    pub fn update_schedule<T>(
        &self,
        plan: &str,
        schedule: &str,
        change: impl FnOnce(&mut ScheduleState) -> T,
    ) -> Result<T> {
        let mut db = self.connect()?;
        let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = update(&db, plan, schedule, change)?;
        db.commit()?;
        Ok(outcome)
    }

    /// Begins the run if `is_due` says so. No crash comes between a time's being handled and its run's being recorded.
    /// `is_due` is also told when the plan's last scheduled run was.
    pub fn begin_if_due(
        &self,
        run: Run,
        schedule: &str,
        next_run: super::NextRun,
        is_due: impl FnOnce(&mut ScheduleState, Option<DateTime<Utc>>) -> bool,
    ) -> Result<Option<Recorder>> {
        let plan = run.ask.plan.clone().unwrap_or_default();
        self.begin_if(run, next_run, |db| {
            let query =
                "SELECT run ->> 'scheduled_at' AS at FROM runs WHERE plan = ? AND at IS NOT NULL ORDER BY id DESC";
            let last: Option<String> = db.query_row(query, [&plan], |row| row.get(0)).optional()?;
            update(db, &plan, schedule, |state| is_due(state, last.and_then(|it| it.parse().ok())))
        })
    }

    /// The scheduled runs that ended with their process, and that nothing has been done about.
    pub fn cut_off(&self) -> Result<Vec<Run>> {
        self.read(|db| {
            let runs = unfinished(db)?.into_iter().filter_map(|id| self.load(db, id, false).transpose());
            Ok(runs.collect::<Result<Vec<_>>>()?.into_iter().filter(|run| run.status == Status::Interrupted).collect())
        })
    }

    /// Begins a run that resumes one of those, unless another server has.
    pub fn begin_resuming(&self, run: Run, next_run: super::NextRun) -> Result<Option<Recorder>> {
        let earlier = run.ask.resume;
        self.begin_if(run, next_run, |db| Ok(unfinished(db)?.into_iter().any(|id| Some(id) == earlier)))
    }

    /// For a plan that is renamed.
    pub fn copy_schedule(&self, old: &str, new: &str) -> Result<()> {
        self.read(|db| {
            db.execute("DELETE FROM schedules WHERE plan = ?", [new])?;
            db.execute(
                "INSERT INTO schedules SELECT ?, schedule, handled, is_paused FROM schedules WHERE plan = ?",
                [new, old],
            )?;
            Ok(())
        })
    }
}
