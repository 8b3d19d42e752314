//! Which of a flow's rows a step takes, and how it cuts them into slices.

use chrono::{NaiveDate, NaiveDateTime};

use crate::compile::dataset::settings::period_of;
use crate::compile::{ERRORS, OnError, value_error};
use crate::flow::{Branch, CHANGED_ON, Input, Origin, ResolvedConstraint, Test};
use crate::load::sql::state::{self, REJECTS};
use crate::load::sql::work::{CARRIED, DISMISSED, MARK, REJECT, WAITING, WORK, Work};
use crate::load::{Errand, Slice};
use crate::project::{JoinKind, Missing, Strategy};
use crate::sql::{Name, Text, day, joined, names, time};

/// All the rows of a step that has several slices.
pub(crate) const STAGED: &str = "temp.staged";
/// The keys of all the flow's rows, where the work table has only some.
const PRESENT: &str = "temp.present";

/// On a row of the work table: it may belong to any group, so it must fail the step wherever it is.
pub(crate) fn is_untold() -> String {
    format!("coalesce({}[1].kind = {}, false)", Name(ERRORS), Text(value_error::UNKNOWN_GROUP))
}

impl Work<'_> {
    /// On a row of the flow or, for an aggregate, a stored one: it is among those that this step reads.
    pub(crate) fn is_in_span(&self) -> Option<String> {
        let (Some(rebuild), Some(period)) = (&self.course.rebuild, self.target.period_column()) else {
            let lower = time(self.course.since.max(self.target.load.earliest())?);
            return Some(format!("({CHANGED_ON} >= {lower} OR {CHANGED_ON} IS NULL)"));
        };
        let (period, first) = (Name(period), self.target.load.earliest().max(rebuild.frozen.map(Into::into)));
        let Some(periods) = &rebuild.periods else {
            return first.map(|first| format!("({period} >= {} OR {period} IS NULL)", time(first)));
        };
        let days = periods.iter().flatten().filter(|it| Some(NaiveDateTime::from(**it)) >= first);
        let days: Vec<String> = days.map(|it| day(*it)).collect();
        // DuckDB applies a comparison as it scans, and a list only afterwards.
        let tests =
            days.first().map(|first| format!("{period} >= {first} AND {period} IN ({})", days.join(", "))).into_iter();
        let tests: Vec<_> = tests.chain(periods.contains(&None).then(|| format!("{period} IS NULL"))).collect();
        Some(if tests.is_empty() { "false".to_owned() } else { format!("({})", tests.join(" OR ")) })
    }

    /// On a row of an aggregate's detail: it may belong to a period that is rebuilt. `None` if any row may count.
    pub(crate) fn is_due_detail(&self) -> Option<(usize, String)> {
        let detail = self.target.detail.as_ref().filter(|it| it.is_by_period && self.flow.takes_shortcuts)?;
        let (periods, (column, _)) = (self.course.rebuild.as_ref()?.periods.as_ref()?, detail.dating_column()?);
        // An outer join to the detail gives rows for what it lacks in any period.
        let adds_no_rows = |branch: &Branch| {
            let is_other = |side| matches!(side, Some(Input::Source(it)) if branch.sources[it].origin != Origin::Read(detail.read));
            branch
                .joins
                .iter()
                .all(|it| it.kind == JoinKind::Inner || (it.kind == JoinKind::Left && is_other(it.right)))
        };
        let due = self.course.memory.periods.iter().filter(|it| periods.contains(&it.day));
        let ranges: Vec<_> = due.map(|it| it.range.as_ref()).collect::<Option<_>>()?;
        let (column, data_type) = (Name(column), &detail.datastore.columns.get(column)?.data_type);
        let typed = |value: &String| format!("CAST({} AS {data_type})", Text(value));
        let tests =
            ranges.iter().map(|(least, largest)| format!("{column} BETWEEN {} AND {}", typed(least), typed(largest)));
        let least = joined(ranges.iter().map(|(least, _)| format!(", {}", typed(least))), "");
        let condition = format!(
            "{column} >= least(NULL{least})\n  AND ({})",
            joined(tests.chain(["false".to_owned()]), "\n    OR ")
        );
        (self.mode() == OnError::Fail && self.flow.body.branches.iter().all(adds_no_rows))
            .then_some((detail.read, condition))
    }

    /// What the whole step does with stored keys that the source lacks.
    pub(crate) fn missing_in_step(&self) -> Missing {
        let load = &self.target.load;
        let is_fact = matches!(load.strategy, Strategy::Append | Strategy::Merge | Strategy::Snapshot);
        if self.course.is_reload() && is_fact && load.missing == Missing::Keep { Missing::Delete } else { load.missing }
    }

    /// That is seen to by the last slice.
    pub fn missing(&self) -> Missing {
        if self.slice.end.is_some() { Missing::Keep } else { self.missing_in_step() }
    }

    /// Whether a reject is tried again once the source no longer has its row. It isn't where the source says which
    /// rows exist.
    pub fn carries_rejects(&self) -> bool {
        let load = &self.target.load;
        load.missing == Missing::Keep && !matches!(load.strategy, Strategy::Replace | Strategy::Aggregate)
    }

    /// Whether it must know every key of the source, though it loads only some rows at a time.
    pub fn needs_all_keys(&self) -> bool {
        let compares = self.missing_in_step() != Missing::Keep || self.course.errand == Errand::Verify;
        let is_partial = self.is_in_span().is_some() || self.is_sliced();
        compares && is_partial && !self.key.is_empty() && self.course.rebuild.is_none()
    }

    /// The table with a key and a mark for every row of the source.
    pub(crate) fn all_keys(&self) -> &'static str {
        if self.needs_all_keys() { PRESENT } else { WORK }
    }

    /// The table with the rows of every slice.
    pub(crate) fn all_rows(&self) -> &'static str {
        if self.slice == Slice::default() { WORK } else { STAGED }
    }

    /// The condition with which the work table is filled.
    pub(crate) fn filling(&self) -> Option<String> {
        let span = self.is_in_span().filter(|_| !self.needs_all_keys())?;
        Some(if self.mode() == OnError::Capture { format!("{span} OR {}", is_untold()) } else { span })
    }

    pub fn note_all_keys(&self) -> String {
        format!("CREATE OR REPLACE TEMP TABLE present AS SELECT {}, {MARK} FROM {WORK}", names(self.key))
    }

    /// Where the source says which rows exist, an open reject is tried again from there, however old it is.
    pub fn keep_earlier_rejects(&self) -> Option<String> {
        self.course.since?;
        Some(format!(
            "UPDATE {WORK} AS new SET {CARRIED} = true\nWHERE NOT {} AND {REJECT} IS NULL\n  \
             AND {} IN (SELECT identity FROM {REJECTS} WHERE {} AND status = 'open')",
            self.is_in_span()?,
            self.identity(),
            state::of(&self.target.table)
        ))
    }

    /// A key that was missing may return with the time that it had, so a row stays if its key isn't stored and open.
    pub fn narrow(&self) -> Option<String> {
        let is_early =
            self.target.load.earliest().map_or("false".to_owned(), |from| format!("{CHANGED_ON} < {}", time(from)));
        let is_held = self.current_members(&format!("{} AND {}", self.on_key(), self.is_open())).kept?;
        Some(format!(
            "DELETE FROM {WORK} AS new\nWHERE NOT {} AND NOT {}\n  AND ({is_early} OR (NOT {CARRIED} AND {REJECT} IS NULL \
             AND EXISTS (FROM {} AS old WHERE {is_held})))",
            self.is_in_span()?,
            is_untold(),
            self.table()
        ))
    }

    /// A reload is one transaction, since it takes the rows as they come, whatever is stored. So is a step in which a
    /// row may need one of a later slice: its parent, or one that gives up a unique value.
    pub fn is_sliced(&self) -> bool {
        let is_backfill = self.course.before.memory.is_none() || self.course.before.resumes_at.is_some();
        let needs_later_rows =
            |it: &ResolvedConstraint| it.depends_on_other_rows() && (it.test != Test::Unique || !is_backfill);
        self.target.load.slice.is_some()
            && !self.flow.constraints.iter().any(needs_later_rows)
            && self.course.errand == Errand::Run
            && !self.course.reorders()
    }

    /// Gives the first day of each period that has rows which no earlier step has loaded, in order.
    pub fn list_slices(&self) -> Option<String> {
        let (load, before) = (&self.target.load, &self.course.before);
        let mut tests =
            vec![format!("NOT {CARRIED} AND isfinite({CHANGED_ON}) AND {CHANGED_ON} <= {}", time(self.course.bound))];
        tests.extend(load.from.map(|from| format!("{CHANGED_ON} >= {}", time(from))));
        if let Some(watermark) = before.watermark.filter(|_| !self.key.is_empty()) {
            let earlier = before.memory.as_ref().and_then(|memory| memory.from);
            let earlier = earlier.map(|from| format!(" OR {CHANGED_ON} < {}", time(from))).unwrap_or_default();
            tests.push(format!("({CHANGED_ON} > {}{earlier})", time(watermark)));
        }
        let first_day = period_of(CHANGED_ON, load.slice.filter(|_| self.is_sliced())?);
        Some(format!(
            "SELECT CAST(day AS VARCHAR)\nFROM (SELECT DISTINCT {first_day} AS day FROM {WORK} WHERE {})\nORDER BY day",
            tests.join(" AND ")
        ))
    }

    /// In order of time, so that taking a slice passes over the rest.
    pub fn set_rows_aside(&self) -> String {
        format!("CREATE OR REPLACE TEMP TABLE staged AS FROM {WORK} ORDER BY {CHANGED_ON}")
    }

    pub fn take_slice(&self) -> String {
        format!("CREATE OR REPLACE TEMP TABLE work AS FROM {STAGED} WHERE {}", self.is_in_slice())
    }

    pub(crate) fn is_in_slice(&self) -> String {
        if self.slice == Slice::default() {
            return "true".to_owned();
        }
        let start = self.slice.start.map(|start| format!("{CHANGED_ON} >= {}", time(start)));
        let end = self.slice.end.map(|end| format!("{CHANGED_ON} < {}", time(end)));
        let mut condition = joined(start.into_iter().chain(end), " AND ");
        if self.slice.end.is_none() {
            condition += &format!(" OR {CHANGED_ON} IS NULL");
        }
        if self.slice.start.is_none() && self.mode() == OnError::Capture {
            condition += &format!(" OR {}", is_untold());
        }
        condition
    }

    /// Gives the number of rows that the source gave, or else of those that come from earlier rejects.
    pub fn count_rows(&self, are_carried: bool) -> String {
        format!("SELECT count(*) FROM {WORK} WHERE {CARRIED} = {are_carried}")
    }

    /// The time through which the target is loaded once this slice has committed.
    pub(crate) fn through(&self) -> NaiveDateTime {
        let last = self.slice.end.map(|end| end - chrono::TimeDelta::microseconds(1));
        last.map_or(self.course.bound, |last| last.min(self.course.bound))
    }

    /// A row after the bound isn't judged yet. `None` if none can be.
    pub fn mark_waiting(&self) -> Option<String> {
        let bound = self.course.bound;
        let is_later = self.target.load.is_timed.then(|| format!("{CHANGED_ON} > {}", time(bound)));
        let tests: Vec<String> = is_later.into_iter().chain(self.lacks_its_period(NaiveDate::from(bound))).collect();
        (!tests.is_empty() && self.slice.end.is_none()).then(|| {
            format!(
                "UPDATE {WORK} AS new SET {MARK} = {WAITING}\nWHERE ({}) AND {MARK} IS DISTINCT FROM {DISMISSED} AND NOT {}",
                tests.join(" OR "),
                is_untold()
            )
        })
    }
}
