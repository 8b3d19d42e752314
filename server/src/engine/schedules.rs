//! How far each plan's schedule has been kept. That is noted in the run history, so it outlasts the server, and two
//! servers on one project don't both start a run.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::History;
use crate::error::Result;

#[derive(Default)]
pub struct Kept {
    /// Every time up to this one has had its run, or has been passed over. `None` for a schedule that is new.
    pub handled: Option<DateTime<Utc>>,
    pub is_paused: bool,
}

fn kept(db: &Connection, plan: &str, schedule: &str) -> Result<Kept> {
    let query = "SELECT iif(schedule = ?, handled, NULL), is_paused FROM schedules WHERE plan = ?";
    let row = db.query_row(query, [schedule, plan], |row| <(Option<i64>, bool)>::try_from(row));
    let (handled, is_paused) = row.optional()?.unwrap_or_default();
    Ok(Kept { handled: handled.and_then(DateTime::from_timestamp_micros), is_paused })
}

impl History {
    pub fn kept(&self, plan: &str, schedule: &str) -> Result<Kept> {
        self.read(|db| kept(db, plan, schedule))
    }

    /// No other process comes between the reading and the writing.
    pub fn keep<T>(&self, plan: &str, schedule: &str, change: impl FnOnce(&mut Kept) -> T) -> Result<T> {
        let mut db = self.connect()?;
        let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut kept = kept(&db, plan, schedule)?;
        let outcome = change(&mut kept);
        let row = params![plan, schedule, kept.handled.map(|time| time.timestamp_micros()), kept.is_paused];
        db.execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", row)?;
        db.commit()?;
        Ok(outcome)
    }
}
