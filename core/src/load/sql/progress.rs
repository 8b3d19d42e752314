//! Reads and writes a target's [`Progress`](crate::load::Progress).

use chrono::NaiveDateTime;

use crate::compile::OnError;
use crate::compile::default_rows::MIN_VALID_FROM;
use crate::flow::{CHANGED_ON, Flow, Target, is_lookup_time};
use crate::load::Counter;
use crate::load::sql::state::{self, REJECTS, TARGETS};
use crate::load::sql::work::{CARRIED, DISMISSED, MARK, WAITING, WORK, Work};
use crate::project::{Location, Table};
use crate::sql::{Name, Text, day, joined, time};

pub(crate) const COLUMNS: &str = "memory VARCHAR, first_change TIMESTAMP, watermark TIMESTAMP, waiting_from TIMESTAMP, \
    through TIMESTAMP, resumes_at TIMESTAMP, latest_at TIMESTAMP, lookups VARCHAR, writes BIGINT DEFAULT 0, \
    corrections BIGINT DEFAULT 0, seen_writes BIGINT, cut DATE, frozen DATE, inputs VARCHAR, rows_again BIGINT DEFAULT 0";

const TIMES: [&str; 6] = ["first_change", "watermark", "waiting_from", "through", "resumes_at", "latest_at"];

/// Gives it as JSON, or nothing if the table has no state.
pub fn read(table: &Table) -> String {
    let times = TIMES.map(|column| format!("'{column}': strftime({column}, '%Y-%m-%dT%H:%M:%S.%f')"));
    let others = ["lookups", "writes", "corrections", "seen_writes", "cut", "frozen", "inputs", "rows_again"]
        .map(|it| format!("'{it}': {it}"));
    format!(
        "SELECT CAST(to_json({{'memory': CAST(memory AS JSON), {}, {}, 'has_open_rejects': \
         EXISTS (FROM {REJECTS} WHERE {own} AND status IN ('open', 'corrected'))}}) AS VARCHAR) FROM {TARGETS} WHERE {own}",
        times.join(", "),
        others.join(", "),
        own = state::of(table)
    )
}

/// For a table that was dropped by hand: nothing that its state says was loaded is there.
pub fn forget(table: &Table) -> String {
    let columns = ["memory", "seen_writes"].into_iter().chain(TIMES).map(|column| format!("{column} = NULL"));
    format!(
        "UPDATE {TARGETS} SET {}, writes = writes + 1, corrections = corrections + 1 WHERE {}",
        joined(columns, ", "),
        state::of(table)
    )
}

/// For a table whose columns have changed: its next step loads, even if that change is undone first.
pub fn unsettle(table: &Table) -> String {
    format!("UPDATE {TARGETS} SET inputs = NULL WHERE {}", state::of(table))
}

/// For a warehouse that another program has written to: any table may differ from what its last step left.
pub fn distrust() -> String {
    format!("UPDATE {TARGETS} SET inputs = NULL, seen_writes = NULL")
}

/// A calendar is loaded for all time.
fn through(flow: &Flow, bound: NaiveDateTime) -> String {
    let is_calendar = flow.reads.iter().all(|read| matches!(read.location, Location::Calendar(_)));
    format!("through = {}", if is_calendar { "NULL".to_owned() } else { time(bound) })
}

/// For a step that is passed over.
pub fn move_on(target: &Target, flow: &Flow, bound: NaiveDateTime) -> String {
    format!("UPDATE {TARGETS} SET {} WHERE {}", through(flow, bound), state::of(&target.table))
}

/// Only times that `chrono` reads back.
pub(crate) fn within_reason(value: &str) -> String {
    format!("{value} BETWEEN TIMESTAMP '0001-01-01' AND TIMESTAMP '9999-12-31'")
}

impl Work<'_> {
    /// Whether this slice has rows that earlier steps loaded.
    pub(crate) fn revisits(&self) -> bool {
        self.slice.start.is_none() || self.slice.start <= self.course.before.watermark
    }

    /// Until the last such slice commits, the next step must find again what made this one read them.
    fn is_last_to_revisit(&self) -> bool {
        self.revisits() && (self.slice.end.is_none() || self.slice.end > self.course.before.watermark)
    }

    pub fn remember_progress(&self, had_rejects: bool) -> String {
        let (course, load) = (self.course, &self.target.load);
        let writes = [Counter::Inserted, Counter::Updated, Counter::Rewritten, Counter::Deleted, Counter::Removed];
        let (wrote, repaired) =
            (format!("{} > 0", joined(writes.map(state::count), " + ")), state::has_counted(Counter::Repaired));
        let is_late = match had_rejects && course.reread.is_none() {
            true => format!("EXISTS (FROM {WORK} WHERE {CARRIED} AND {MARK} IS NULL)"),
            false => course.reread.is_some().to_string(),
        };
        let is_correction = format!("{repaired} OR ({wrote} AND {is_late})");
        let inputs = course.inputs.as_ref().filter(|_| self.slice.end.is_none());
        let mut values = vec![
            format!("stale_rows = stale_rows + {}", joined(writes[1..].iter().map(|it| state::count(*it)), " + ")),
            format!("writes = writes + CAST({wrote} OR {repaired} OR {} AS INTEGER)", load.strategy.has_members()),
            format!("corrections = corrections + CAST({is_correction} AS INTEGER)"),
            through(self.flow, self.through()),
            format!("inputs = {}", inputs.map_or("NULL".to_owned(), |inputs| Text(inputs).to_string())),
            format!("resumes_at = {}", self.slice.end.map_or("NULL".to_owned(), time)),
        ];
        let mut times = String::new();
        if load.is_timed {
            let is_loaded = format!("NOT {CARRIED} AND coalesce({MARK} < {DISMISSED} AND {MARK} <> {WAITING}, true)");
            let (loaded, waiting) = match self.mode() {
                OnError::Direct => (CHANGED_ON.to_owned(), "NULL::TIMESTAMP".to_owned()),
                _ => (
                    format!("CASE WHEN {is_loaded} THEN {CHANGED_ON} END"),
                    format!("min(CASE WHEN {MARK} = {WAITING} THEN {CHANGED_ON} END)"),
                ),
            };
            times = format!(
                "\nFROM (\n  SELECT min({loaded}) AS earliest, max({loaded}) AS latest,\n    \
                 {waiting} AS waiting\n  FROM {WORK} WHERE {}\n)",
                within_reason(CHANGED_ON)
            );
            let [first, last] = if course.reorders() { ["NULL"; 2] } else { ["first_change", "watermark"] };
            values.push(format!("first_change = least({first}, earliest)"));
            values.push(format!("watermark = greatest({last}, latest)"));
            values.extend(self.slice.end.is_none().then(|| "waiting_from = waiting".to_owned()));
        }
        if let Some(rebuild) = &course.rebuild {
            let first = course.memory.periods.iter().filter_map(|it| it.day).min();
            values.push(format!("seen_writes = {}", rebuild.writes));
            values.extend(first.map(|first| format!("first_change = least(first_change, {})", time(first.into()))));
        }
        let own = state::of(&self.target.table);
        let mut signature = None;
        if self.is_last_to_revisit() {
            values.push(format!("memory = {}", Text(&serde_json::json!(course.memory).to_string())));
            let has_times = self.mode() != OnError::Direct || self.stages_sound_rows();
            let times = self.mapped().iter().filter(|column| has_times && is_lookup_time(column));
            let times = times.map(|column| {
                format!(", (SELECT max({column}) FROM {} WHERE {})", self.all_rows(), within_reason(column))
            });
            values.push(format!("latest_at = greatest(latest_at{})", joined(times, "")));
            let latest_at = format!("(SELECT coalesce(latest_at, {MIN_VALID_FROM}) FROM {TARGETS} WHERE {own})");
            signature = self.compiled.lookup_signature_until(self.flow, &latest_at);
        }
        let signature = signature.map(|query| format!(";\nUPDATE {TARGETS} SET lookups = ({query}) WHERE {own}"));
        let again = inputs.map(|_| format!(";\nUPDATE {TARGETS} SET rows_again = {} WHERE {own}", self.rows_again()));
        format!(
            "UPDATE {TARGETS}\nSET {}{times}\nWHERE {own}{}",
            values.join(",\n  "),
            joined(signature.into_iter().chain(again), "")
        )
    }

    /// Over the load state as this step leaves it.
    fn rows_again(&self) -> String {
        let load = &self.target.load;
        if let Some((period, grain)) =
            self.target.period_column().zip(load.grain).filter(|_| self.course.rebuild.is_some())
        {
            let (first, today) =
                (grain.start(load.refreshed_from(self.flow.instant.date_naive())), self.flow.instant.date_naive());
            return format!(
                "(SELECT count(*) FROM {WORK} WHERE {} BETWEEN {} AND {})",
                Name(period),
                day(first),
                day(today)
            );
        }
        match load.lookback {
            Some(lookback) => {
                let since = format!(
                    "(SELECT try(watermark - INTERVAL {}) FROM {TARGETS} WHERE {})",
                    Text(&lookback.to_string()),
                    state::of(&self.target.table)
                );
                format!("(SELECT count(*) FROM {} WHERE ({CHANGED_ON} < {since}) IS NOT TRUE)", self.all_rows())
            }
            None if self.mode() == OnError::Direct => format!("(SELECT count(*) FROM {})", self.all_rows()),
            None => format!("{} - {}", state::count(Counter::Staged), state::count(Counter::Narrowed)),
        }
    }
}
