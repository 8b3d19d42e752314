//! A lake's snapshots: what Starwright notes in each, which one a run left, and which are no longer kept.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::attach::{LOOKING, metadata};
use crate::project::{Lookback, WAREHOUSE};
use crate::sql::Text;
use crate::warehouse::duckdb::undo::LEAST_RUNS;

const AUTHOR: &str = "starwright";
/// The messages of the snapshots that later work looks for.
pub const ERASURE: &str = "an erasure";
pub const MOVE: &str = "a move";
pub const NOTED_WRITES: &str = "note that another program has written";
/// Without undo data, only so that a reader outlasts the run under which it began.
const RUNS_FOR_READERS: usize = 2;

/// The run that made a snapshot. Times are in microseconds. Each machine numbers its own runs, so their starts count too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunNote {
    pub run: i64,
    pub started: i64,
    pub instant: i64,
}

/// For the transaction under way.
pub fn set_message(message: &str, run: Option<RunNote>) -> String {
    let note = run.map(|run| format!(", extra_info => {}", Text(&serde_json::json!(run).to_string())));
    let (lake, message) = (Text(WAREHOUSE), Text(message));
    format!("CALL ducklake_set_commit_message({lake}, '{AUTHOR}', {message}{})", note.unwrap_or_default())
}

#[derive(Debug)]
pub struct Snapshot {
    pub id: i64,
    /// When it committed, in microseconds.
    pub time: i64,
    /// `None` if another program made it.
    message: Option<String>,
    run: Option<RunNote>,
}

/// The oldest first. They expire in that order.
pub struct Snapshots(Vec<Snapshot>);

impl Snapshots {
    /// For [`Self::from_rows`], of a lake that is attached.
    pub fn query() -> String {
        Self::query_in(&metadata())
    }

    /// The same, of the catalogue by itself.
    pub fn query_of_catalog() -> String {
        Self::query_in(&LOOKING.to_string())
    }

    fn query_in(catalog: &str) -> String {
        format!(
            "SELECT CAST(snapshot_id AS VARCHAR), CAST(epoch_us(CAST(snapshot_time AS TIMESTAMPTZ)) AS VARCHAR),\n  \
             CASE WHEN author = '{AUTHOR}' THEN commit_message END, CASE WHEN author = '{AUTHOR}' THEN commit_extra_info END\n\
             FROM {catalog}.ducklake_snapshot LEFT JOIN {catalog}.ducklake_snapshot_changes USING (snapshot_id) ORDER BY snapshot_id"
        )
    }

    pub fn latest_in_catalog() -> String {
        format!("SELECT CAST(max(snapshot_id) AS VARCHAR) FROM {LOOKING}.ducklake_snapshot")
    }

    pub fn from_rows(rows: Vec<Vec<Option<String>>>) -> Self {
        let snapshot = |row: Vec<Option<String>>| {
            let [id, time, message, note] = <[_; 4]>::try_from(row).ok()?;
            let run = note.and_then(|note| serde_json::from_str(&note).ok());
            Some(Snapshot { id: id?.parse().ok()?, time: time?.parse().ok()?, message, run })
        };
        Self(rows.into_iter().filter_map(snapshot).collect())
    }

    /// Whether another program has written since that was last noted. The first snapshot is the empty lake.
    pub fn have_external_writes(&self) -> bool {
        let mut since = self.0.iter().rev().take_while(|it| it.message.as_deref() != Some(NOTED_WRITES));
        since.any(|it| it.message.is_none() && it.id > 0)
    }

    /// The one that a run left. `started` is known if the run is in this machine's history. The error says why there is none.
    pub fn left_by(&self, run: i64, started: Option<i64>) -> Result<i64, String> {
        // A run that committed nothing left the lake as the one before it had.
        let is_meant = |note: RunNote| started.map_or(note.run == run, |started| note.started == started);
        let is_earlier = |note: RunNote| started.is_some_and(|started| note.started < started);
        let last = |test: &dyn Fn(RunNote) -> bool| self.0.iter().rfind(|it| it.run.is_some_and(test));
        if let Some(found) = last(&is_meant).or_else(|| last(&is_earlier)) {
            return Ok(found.id);
        }
        let is_later = self.0.iter().filter_map(|it| it.run).map(|it| it.run).max().is_none_or(|last| run > last);
        Err(match self.0.first() {
            _ if started.is_none() && is_later => format!("there is no run {run}"),
            Some(first) if first.message.as_deref() == Some(ERASURE) => {
                format!(
                    "the warehouse can't be read as run {run} left it: an erasure has removed all earlier snapshots"
                )
            }
            Some(first) if first.id > 0 => {
                format!("the warehouse can't be read as run {run} left it: that snapshot has expired")
            }
            _ if self.0.iter().any(|it| it.message.as_deref() == Some(MOVE)) => {
                format!("the warehouse can't be read as run {run} left it: it was moved to this lake after that")
            }
            _ => format!("nothing had been loaded by the end of run {run}"),
        })
    }

    /// Those that are no longer kept, and the first that is. Like undo data, they go by their runs' instants, and one from
    /// a clock that was ahead holds nothing back.
    pub fn expired(
        &self,
        keep: Option<Lookback>,
        [instant, clock]: [DateTime<Utc>; 2],
    ) -> (&[Snapshot], Option<&Snapshot>) {
        // Each run with the position of its last snapshot, the latest first.
        let mut runs: Vec<_> = self.0.iter().enumerate().rev().filter_map(|(at, it)| Some((at, it.run?))).collect();
        runs.dedup_by_key(|(_, note)| note.started);
        let least = if keep.is_some() { LEAST_RUNS } else { RUNS_FOR_READERS };
        let by_count = runs.get(least - 1).map_or(0, |(position, _)| *position);
        let window = keep.map(|keep| {
            keep.before(instant.naive_utc()).and_utc().timestamp_micros()
                ..=(clock + TimeDelta::days(1)).timestamp_micros()
        });
        let by_age = runs.iter().rfind(|(_, note)| window.as_ref().is_some_and(|it| it.contains(&note.instant)));
        let (expired, kept) = self.0.split_at(by_age.map_or(by_count, |(position, _)| by_count.min(*position)));
        (expired, kept.first())
    }

    /// Whether the latest run is the first of its day by the clock, in UTC.
    pub fn is_first_run_of_day(&self) -> bool {
        let mut starts: Vec<i64> = self.0.iter().filter_map(|it| Some(it.run?.started)).collect();
        starts.dedup();
        let day = |time: &i64| DateTime::from_timestamp_micros(*time).map(|it| it.date_naive());
        starts.last_chunk().is_some_and(|[before, last]| day(before) != day(last))
    }

    pub fn all_but_last(&self) -> &[Snapshot] {
        self.0.split_last().map_or(&[], |(_, earlier)| earlier)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Settings;

    const DAY: i64 = 86_400_000_000;

    /// Run N is on day N, and has the snapshots 2N - 1 and 2N.
    fn daily(runs: std::ops::RangeInclusive<i64>) -> Snapshots {
        let of_run = |run: i64| {
            let note = RunNote { run, started: run * 10, instant: run * DAY };
            [2 * run - 1, 2 * run].map(|id| Snapshot { id, time: 0, message: Some("a step".into()), run: Some(note) })
        };
        Snapshots(runs.flat_map(of_run).collect())
    }

    #[test]
    fn the_last_ten_runs_are_kept_and_all_within_the_span() {
        let first_kept = |runs: i64, keep: &str| {
            let keep = Settings { keep_undo: Some(keep.to_owned()), ..Settings::default() }.keep_undo().unwrap();
            daily(1..=runs).expired(keep, [DateTime::from_timestamp_micros(runs * DAY).unwrap(); 2]).1.unwrap().id
        };
        assert_eq!(first_kept(9, "1 day"), 1);
        assert_eq!(first_kept(30, "1 day"), 2 * 21);
        assert_eq!(first_kept(30, "20 days"), 2 * 10);
        assert_eq!(first_kept(30, "off"), 2 * 29);
    }

    #[test]
    fn a_run_left_its_last_snapshot_or_else_the_one_before_it() {
        let snapshots = daily(3..=5);
        assert_eq!(snapshots.left_by(4, Some(40)), Ok(8));
        assert_eq!(snapshots.left_by(4, None), Ok(8));
        assert_eq!(snapshots.left_by(9, Some(45)), Ok(8));
        assert!(snapshots.left_by(2, Some(20)).unwrap_err().contains("expired"));
        assert_eq!(snapshots.left_by(6, None), Err("there is no run 6".to_owned()));
    }
}
