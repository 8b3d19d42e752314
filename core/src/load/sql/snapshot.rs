//! A periodic snapshot. Each stored row says which change it holds, so a change that arrives late fills the periods
//! from its own up to that of a later one, in whatever order they came.

use chrono::NaiveDate;

use crate::compile::dataset::settings::period_of;
use crate::flow::{CHANGED_ON, DELETES, PENDING, is_bookkeeping};
use crate::load::sql::ledger::CHANGES;
use crate::load::sql::versions::VERSIONS;
use crate::load::sql::work::{HELD, MARK, REMOVING, SUPERSEDED, WORK, Work};
use crate::project::{Period, Strategy};
use crate::sql::{Name, aliased, day, joined, names};

/// What a row of [`VERSIONS`] does to the table: `insert`, `update`, or `note` if only its time is later.
pub(crate) const EFFECT: &str = "\"#sw effect\"";
/// The row of the work table that it comes from, or NULL if it is carried from a stored one.
const ROW: &str = "\"#sw row\"";

impl Work<'_> {
    fn grain(&self) -> Period {
        self.target.load.grain.unwrap_or_default()
    }

    fn period(&self) -> Name<'_> {
        Name(self.target.period_column().map_or("", String::as_str))
    }

    /// Periods that were trimmed don't come back.
    fn first_period(&self) -> Option<NaiveDate> {
        let cut = self.course.before.cut.filter(|_| self.target.expiry.is_some());
        let untrimmed = cut.and_then(|cut| cut.pred_opt()).map(|last| self.grain().end(last));
        self.target.load.from.map(|from| self.grain().start(from.date())).max(untrimmed)
    }

    /// The first period that shows a change at this time.
    fn period_at(&self, time: &str) -> String {
        let own = period_of(time, self.grain());
        self.first_period().map_or(own.clone(), |first| format!("greatest({own}, {})", day(first)))
    }

    /// On a row of the work table: its period is after that of the bound. `None` for any other strategy.
    pub(crate) fn lacks_its_period(&self, bound: NaiveDate) -> Option<String> {
        (self.target.load.strategy == Strategy::Snapshot)
            .then(|| format!("{} > {}", self.period_at(&self.time()), day(bound)))
    }

    /// The mapped columns outside the key, and what a repair would look for.
    fn measures(&self) -> Vec<&String> {
        let is_measure =
            |column: &&String| *column == PENDING || !(is_bookkeeping(column) || self.key.contains(column));
        self.mapped().iter().filter(is_measure).collect()
    }

    /// The stored rows, unless they are of another grain and about to go.
    fn snapshots(&self) -> String {
        if self.course.regrains() { format!("(FROM {} LIMIT 0)", self.table()) } else { self.table() }
    }

    /// This keeps a run that reads every change from working out every period.
    pub fn mark_held_by_period(&self) -> String {
        let (order, stored) = (self.order("new"), self.stored_order("old"));
        format!(
            "UPDATE {WORK} AS new SET {MARK} = if({order} < {stored}, {SUPERSEDED}, {HELD})\nFROM {} AS old\n\
             WHERE {MARK} IS NULL AND {} AND old.{} = {}\n  \
             AND {} AND ({order} < {stored} OR (({order} = {stored} OR new.{CHANGED_ON} IS NULL) AND NOT ({})))",
            self.snapshots(),
            self.on_key(),
            self.period(),
            self.period_at(&self.time()),
            !self.course.overrides(),
            self.any_differs(&self.measures()),
        )
    }

    /// The events of a key are its incoming rows, its deletions, and the stored rows at either end of the table, which
    /// carry into new periods. Each lasts until the period of the next.
    pub fn build_periods(&self) -> String {
        let (keys, period, table, sequence) = (names(self.key), self.period(), self.snapshots(), self.sequence());
        let step = match self.grain() {
            Period::Quarter => "INTERVAL 3 MONTH".to_owned(),
            other => format!("INTERVAL 1 {}", other.word().to_uppercase()),
        };
        let carried = || self.stored_columns().filter(|column| *column != period.0);
        let incoming = carried().map(|column| match column.as_str() {
            CHANGED_ON => aliased(&self.time(), CHANGED_ON),
            _ => Name(column).to_string(),
        });
        let deletions = match self.target.load.deletes {
            true => format!("\n  UNION ALL BY NAME SELECT * EXCLUDE ({DELETES}), 1 AS \"#sw rank\" FROM {CHANGES}"),
            false => String::new(),
        };
        let overrides = self.course.overrides();
        let unless_given = match overrides {
            true => format!("\n    AND NOT EXISTS (FROM {WORK} AS new WHERE {MARK} IS NULL AND {})", self.on_key()),
            false => String::new(),
        };
        let order = joined(sequence.iter().map(|column| format!(", coalesce({column}, ''::BLOB)")), "");
        let end = day(self.grain().end(self.through().date()));
        let first = self.first_period().map_or("NULL".to_owned(), day);
        let start = self.period_at(&format!("coalesce({CHANGED_ON}, \"#sw first\")"));
        format!(
            "CREATE OR REPLACE TEMP TABLE versions AS
WITH edges AS (
  SELECT CAST(min({period}) AS DATE) AS \"#sw first\", CAST(max({period}) AS DATE) AS \"#sw last\",
    CAST(CAST(max({period}) AS DATE) + {step} AS DATE) AS \"#sw next\"
  FROM {table}
),
events AS (
  SELECT {incoming}, 2 AS \"#sw rank\", row_number() OVER () AS {ROW} FROM {WORK} AS new WHERE {MARK} IS NULL
  UNION ALL BY NAME SELECT DISTINCT {carried}, 0 AS \"#sw rank\" FROM {table} AS old, edges
  WHERE (({period} = \"#sw last\" AND \"#sw next\" < {end}) OR ({period} = \"#sw first\" AND \"#sw first\" > {first})){unless_given}{deletions}
),
spans AS (
  SELECT *, {start} AS \"#sw start\",
    coalesce(lead({start}) OVER (PARTITION BY {keys} ORDER BY {CHANGED_ON} NULLS FIRST{order}, \"#sw rank\"), greatest({end}, \"#sw next\")) AS \"#sw end\"
  FROM events, edges
),
filled AS (
  SELECT {carried}, {ROW}, CAST(unnest(CASE \"#sw rank\"
    WHEN 2 THEN range(\"#sw start\", \"#sw end\", {step})
    WHEN 0 THEN range(greatest(\"#sw start\", coalesce({first}, \"#sw first\")), least(\"#sw end\", \"#sw first\"), {step})
      || range(greatest(\"#sw start\", \"#sw next\"), \"#sw end\", {step})
  END) AS DATE) AS {period}
  FROM spans
)
SELECT new.*, CASE WHEN old.{period} IS NULL THEN 'insert' WHEN {differs} THEN 'update' ELSE 'note' END AS {EFFECT}
FROM filled AS new LEFT JOIN {table} AS old ON {on_key} AND old.{period} = new.{period}
WHERE old.{period} IS NULL OR {stored} <= {own} OR {overrides}",
            incoming = joined(incoming, ", "),
            carried = names(carried()),
            differs = self.any_differs(&self.measures()),
            on_key = self.on_key(),
            stored = self.stored_order("old"),
            own = self.stored_order("new"),
        )
    }

    /// Gives the number of rows that no period shows, because a later change came before its end.
    pub fn count_shadowed(&self) -> String {
        format!(
            "SELECT count(*) - (SELECT count(DISTINCT {ROW}) FROM {VERSIONS}) FROM {WORK} WHERE {MARK} IS NULL OR {MARK} = {SUPERSEDED}"
        )
    }

    /// On a deletion, `new`, and a stored row, `old`.
    pub(crate) fn ends(&self) -> String {
        let (period, own) = (self.period(), self.period_at(&self.time()));
        format!(
            "{MARK} = {REMOVING} AND {} AND old.{period} >= {own} AND {} <= {}",
            self.on_key(),
            self.stored_order("old"),
            self.order("new")
        )
    }

    pub fn count_effective(&self) -> String {
        let deletions = match self.target.load.deletes {
            true => format!(
                " + (SELECT count(*) FROM {WORK} AS new WHERE EXISTS (FROM {} AS old WHERE {}))",
                self.table(),
                self.ends()
            ),
            false => String::new(),
        };
        format!("SELECT count(DISTINCT {ROW}){deletions} FROM {VERSIONS} WHERE {EFFECT} <> 'note'")
    }

    /// A row that a later change is about to update stays.
    pub fn end_deleted_keys(&self) -> Option<String> {
        self.target.load.deletes.then(|| {
            format!(
                "DELETE FROM {} AS old\nWHERE EXISTS (FROM {WORK} AS new WHERE {})\n  AND NOT EXISTS (FROM {VERSIONS} AS new WHERE {})",
                self.table(),
                self.ends(),
                self.on_key_and_period()
            )
        })
    }

    pub(crate) fn on_key_and_period(&self) -> String {
        format!("{} AND old.{1} = new.{1}", self.on_key(), self.period())
    }

    /// Those whose values differ.
    pub fn update_periods(&self) -> String {
        self.set_in_periods(self.measures(), "'update'")
    }

    /// Those that only hold a later change.
    pub fn note_periods(&self) -> String {
        self.set_in_periods(
            Vec::new(),
            &format!("'note' AND {} <> {}", self.stored_order("old"), self.stored_order("new")),
        )
    }

    fn set_in_periods(&self, measures: Vec<&String>, effect: &str) -> String {
        let own = self.stored_columns().filter(|column| is_bookkeeping(column) && *column != PENDING);
        let columns = measures.into_iter().chain(own);
        format!(
            "UPDATE {} AS old\nSET {}\nFROM {VERSIONS} AS new\nWHERE {} AND {EFFECT} = {effect}",
            self.table(),
            joined(columns.map(|column| format!("{0} = new.{0}", Name(column))), ", "),
            self.on_key_and_period()
        )
    }

    /// A key that a reload drops isn't carried forward.
    pub fn insert_periods(&self) -> String {
        let (table, columns) = (self.table(), names(self.stored_columns()));
        let is_kept = match self.course.is_reload() {
            true => format!(" AND ({ROW} IS NOT NULL OR EXISTS (FROM {table} AS old WHERE {}))", self.on_key()),
            false => String::new(),
        };
        format!(
            "INSERT INTO {table} ({columns})\nSELECT {columns} FROM {VERSIONS} AS new WHERE {EFFECT} = 'insert'{is_kept}\nORDER BY {}",
            self.period()
        )
    }
}
