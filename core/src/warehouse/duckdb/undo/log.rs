//! The list of entries: which runs they belong to, how far back an undo goes, and which are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::{DateTime, TimeDelta, Utc};

use super::{ENTRY, Entry, SHARED};
use crate::load::Catalog;
use crate::load::state::{CARRIED, LOAD_STATE, state_table};
use crate::project::{Lookback, STATE_SCHEMA, Table};
use crate::sql::{self, Text, joined};

/// An entry has a row for each transaction of its step, of which the last counts. The row of entry 0 has the latest
/// run that can't be undone.
pub(super) const LOG: &str = "_starwright.undo_log";
/// This many of the runs that changed anything are kept, however old they are.
pub const LEAST_RUNS: usize = 10;

/// The tables that are there from the start.
pub fn create() -> Vec<String> {
    let columns =
        "entry BIGINT, run BIGINT, started BIGINT, instant BIGINT, is_change BOOLEAN, copies VARCHAR, record VARCHAR";
    let shared = |name: &str| Entry { schema: STATE_SCHEMA.to_owned(), name: name.to_owned(), ..Entry::default() };
    [format!("CREATE TABLE {LOG} ({columns})")]
        .into_iter()
        .chain(SHARED.map(|(name, _)| shared(name).create_copies()))
        .collect()
}

/// Goes with [`state::forget_all_inputs`](crate::load::state::forget_all_inputs), so that no undo brings them back.
pub fn forget_all_inputs() -> String {
    format!("UPDATE {} SET inputs = NULL, seen_writes = NULL", sql::table(&state_table("undo load_state")))
}

/// The run that entries belong to.
#[derive(Clone, Copy, Debug)]
pub struct RunMark {
    /// A warehouse that was copied without its history has the numbers of other runs, so its start counts too.
    pub id: i64,
    pub started: DateTime<Utc>,
    pub instant: DateTime<Utc>,
    /// Otherwise this is work that followed the run, and is undone only along with it.
    pub is_run: bool,
}

impl RunMark {
    /// Gives the number of the last entry, or nothing if there is no undo data.
    pub fn last_entry() -> String {
        format!("SELECT CAST(max(entry) AS VARCHAR) FROM {LOG}")
    }

    /// For a warehouse without undo data.
    pub fn start_log(self) -> String {
        format!("INSERT INTO {LOG} (entry, run) VALUES (0, {})", self.id - i64::from(self.is_run))
    }

    pub fn save<'a>(self, entries: impl Iterator<Item = &'a Entry>) -> String {
        let [started, instant] = [self.started, self.instant].map(|time| time.timestamp_micros());
        let row = |entry: &Entry| {
            let (is_change, record) = (self.is_run && entry.is_change(), serde_json::json!(entry).to_string());
            let copies = if entry.has_copies() { entry.copies().name } else { String::new() };
            format!(
                "({}, {}, {started}, {instant}, {is_change}, {}, {})",
                entry.number,
                self.id,
                Text(&copies),
                Text(&record)
            )
        };
        format!("INSERT INTO {LOG} VALUES {}", joined(entries.map(row), ", "))
    }
}

/// A run's entries. Another run's may lie between them, since a run frees the warehouse before a retry.
struct Span {
    run: i64,
    instant: DateTime<Utc>,
    is_change: bool,
    entries: RangeInclusive<i64>,
}

#[derive(Default)]
pub struct Log {
    /// By their last entry.
    spans: Vec<Span>,
    /// The latest run that can't be undone.
    floor: i64,
}

impl Log {
    pub fn table() -> Table {
        state_table("undo_log")
    }

    pub fn read(catalog: &dyn Catalog) -> Result<Self, String> {
        let values = ["run", "max(instant)", "max(CAST(is_change AS INTEGER))", "min(entry)", "max(entry)"];
        let query = format!(
            "SELECT {} FROM {LOG} GROUP BY run, started ORDER BY max(entry)",
            joined(values.map(|value| format!("CAST({value} AS VARCHAR)")), ", ")
        );
        let mut log = Self::default();
        for row in catalog.rows(&query)? {
            let [run, instant, is_change, first, last] =
                std::array::from_fn(|at| row[at].as_ref().and_then(|it| it.parse().ok()).unwrap_or_default());
            let instant = DateTime::from_timestamp_micros(instant).unwrap_or_default();
            match last {
                0 => log.floor = run,
                _ => log.spans.push(Span { run, instant, is_change: is_change > 0, entries: first..=last }),
            }
        }
        Ok(log)
    }

    /// Gives each target and lineage that a copy of load state names, with the last entry that has such a copy.
    pub(crate) fn earlier_lineages() -> String {
        format!(
            "SELECT target, id, CAST(max({ENTRY}) AS VARCHAR)\n\
             FROM (SELECT target, {ENTRY}, unnest(fingerprint ->> '$.lineages[*]') AS id FROM {}) GROUP BY target, id",
            sql::table(&state_table("undo load_state"))
        )
    }

    /// Gives the highest number of a run that the warehouse knows of.
    pub fn last_run(catalog: &dyn Catalog) -> Result<i64, String> {
        let log = (!catalog.columns(&Self::table())?.is_empty()).then_some(LOG);
        let runs = [LOAD_STATE, CARRIED].into_iter().chain(log).map(|table| format!("SELECT run FROM {table}"));
        let last =
            catalog.value(&format!("SELECT CAST(max(run) AS VARCHAR) FROM ({})", joined(runs, " UNION ALL ")))?;
        Ok(last.and_then(|it| it.parse().ok()).unwrap_or_default())
    }

    /// The first entry of the runs from this position on, and of all that overlap them.
    fn first_entry(&self, position: usize) -> Option<i64> {
        let first = self.spans.get(position..)?.iter().map(|span| *span.entries.start()).min()?;
        let reach = |first: i64, span: &Span| {
            if *span.entries.end() < first { first } else { first.min(*span.entries.start()) }
        };
        Some(self.spans.iter().rev().fold(first, reach))
    }

    /// The first entry after the run that has this one, and after all that overlap it.
    pub(crate) fn entry_after_run_of(&self, entry: i64) -> i64 {
        let mut firsts = (0..self.spans.len()).filter_map(|position| self.first_entry(position));
        firsts.find(|first| *first > entry).unwrap_or(i64::MAX)
    }

    /// The first entry that an undo takes back, and the runs that it takes back. The error says why there are none.
    pub fn reach(&self, run: Option<i64>) -> Result<(i64, Vec<i64>), String> {
        let position = match run {
            None => self.spans.iter().rposition(|span| span.is_change),
            Some(run) if run <= self.floor && self.spans.iter().all(|span| span.run != run) => {
                return Err(format!("run {run} can't be undone: its undo data is no longer kept"));
            }
            Some(run) => (self.spans.iter().rposition(|span| span.run == run && span.is_change))
                .or_else(|| self.spans.iter().position(|span| span.run >= run)),
        };
        let first = position.and_then(|position| self.first_entry(position)).ok_or_else(|| match run {
            Some(run) => format!("there is nothing to undo: no change by run {run} or a later one is in the warehouse"),
            None => "there is nothing to undo: no run that changed anything has undo data".to_owned(),
        })?;
        let undone = self.spans.iter().filter(|span| *span.entries.end() >= first);
        let has_changes = undone.clone().any(|span| span.is_change);
        let runs: BTreeSet<i64> = undone.filter(|span| span.is_change || !has_changes).map(|span| span.run).collect();
        Ok((first, runs.into_iter().collect()))
    }

    /// The entry before which none is kept any longer, if there is any before it. Age goes by the runs' instants, and
    /// one from a clock that was ahead holds nothing back.
    pub fn first_kept(&self, keep: Lookback, [instant, clock]: [DateTime<Utc>; 2]) -> Option<i64> {
        let window = keep.before(instant.naive_utc()).and_utc()..=clock + TimeDelta::days(1);
        let changes = self.spans.iter().enumerate().rev().filter(|(_, span)| span.is_change);
        let by_count = changes.take(LEAST_RUNS).last().map(|(position, _)| position);
        let by_age = self.spans.iter().position(|span| window.contains(&span.instant));
        let first = self.first_entry(by_count.into_iter().chain(by_age).min()?)?;
        self.spans.first().is_some_and(|span| *span.entries.end() < first).then_some(first)
    }

    /// In their order.
    pub fn entries(catalog: &dyn Catalog, numbers: RangeInclusive<i64>) -> Result<Vec<Entry>, String> {
        let (first, last) = numbers.into_inner();
        let query = format!("SELECT record FROM {LOG} WHERE entry BETWEEN {first} AND {last} ORDER BY rowid");
        let mut all = BTreeMap::new();
        for record in catalog.rows(&query)?.concat().into_iter().flatten() {
            let mut entry: Entry = serde_json::from_str(&record).map_err(|error| format!("the undo data: {error}"))?;
            if catalog.kind() == crate::project::WarehouseKind::DuckLake {
                // It may have been moved there from a file.
                entry.definition.own_indexes.clear();
            }
            all.insert(entry.number, Entry { warehouse: catalog.kind(), ..entry });
        }
        Ok(all.into_values().collect())
    }

    /// The statements that remove entries, which must be the first or the last. A table of copies goes with its last.
    pub fn remove(catalog: &dyn Catalog, entries: &[Entry]) -> Result<Vec<String>, String> {
        let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(Vec::new()) };
        let range = format!("BETWEEN {} AND {}", first.number, last.number);
        let tables: BTreeMap<_, _> = entries.iter().filter(|it| it.has_copies()).map(|it| (it.copies(), it)).collect();
        let mut statements = vec![format!("DELETE FROM {LOG} WHERE entry {range}")];
        for (table, entry) in tables {
            let others =
                format!("SELECT 'yes' FROM {LOG} WHERE copies = {} AND entry NOT {range} LIMIT 1", Text(&table.name));
            let (table, is_needed) = (sql::table(&table), entry.is_shared() || catalog.value(&others)?.is_some());
            statements.push(match is_needed {
                true => format!("DELETE FROM {table} WHERE {ENTRY} {range}"),
                false => format!("DROP TABLE {table}"),
            });
        }
        Ok(statements)
    }

    /// The same for the entries before this one, whose runs can then no longer be undone.
    pub fn forget(catalog: &dyn Catalog, first_kept: i64) -> Result<Vec<String>, String> {
        let entries = Self::entries(catalog, 1..=first_kept - 1)?;
        let floor = entries.last().map(|last| format!("UPDATE {LOG} SET run = {} WHERE entry = 0", last.run));
        Ok(Self::remove(catalog, &entries)?.into_iter().chain(floor).collect())
    }

    /// For a run that keeps no undo data. No earlier run can be undone after it.
    pub fn forget_all(catalog: &dyn Catalog) -> Result<Vec<String>, String> {
        Ok([Self::forget(catalog, i64::MAX)?, vec![format!("DELETE FROM {LOG}")]].concat())
    }
}
