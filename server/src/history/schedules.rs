//! How far each plan's schedule has been kept. That is noted in the run history, so it outlasts the server, and two
//! servers on one project don't both start a run.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::History;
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
        let mut state = state(&db, plan, schedule)?;
        let outcome = change(&mut state);
        let row = params![plan, schedule, state.handled.map(|time| time.timestamp_micros()), state.is_paused];
        db.execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", row)?;
        db.commit()?;
        Ok(outcome)
    }
}
