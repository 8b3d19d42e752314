//! Trimming an aggregate's detail, and keeping the detail's own loads on the right side of the cut.

use chrono::NaiveDate;

use crate::load::sql::ledger::{beside, key_columns};
use crate::load::sql::span::is_untold;
use crate::load::sql::state::{self, REJECTS, TARGETS};
use crate::load::sql::work::{CROSSING, EXPIRED, FAULTY, MARK, WORK, Work};
use crate::project::{Datastore, Role, Strategy, Table};
use crate::sql::{self, Text, day, joined, names, time};

/// The keys of a table's trimmed rows. `None` where it has no key, or the period is part of what tells rows apart.
pub fn shape(table: &Table, datastore: &Datastore) -> Option<(Table, Datastore)> {
    let key = datastore.load_key();
    (!key.is_empty() && datastore.with_role(Role::Period).is_none())
        .then(|| (beside(table, "trimmed"), key_columns(datastore, &key)))
}

pub struct Trim {
    pub cut: NaiveDate,
    /// Gives why the detail can't be trimmed yet, or nothing.
    pub must_wait: String,
    /// Gives the number of rows before the cut, as text.
    pub count: String,
    pub keep_keys: Option<String>,
    pub delete: String,
    pub freeze: String,
}

impl Work<'_> {
    /// `None` unless this is an aggregate whose detail's cut is due to move.
    pub fn trim(&self) -> Option<Trim> {
        let (detail, cut) = (self.target.detail.as_ref()?, self.course.rebuild.as_ref()?.cut?);
        let rows =
            format!("FROM {} WHERE {} < {}", sql::table(&detail.table), self.compiled.detail_date.as_ref()?, day(cut));
        let aggregates = detail
            .aggregates
            .iter()
            .map(|it| format!("({}, {}, {})", Text(&it.interface), state::name(&it.table), Text(&it.logic)));
        let mut must_wait = format!(
            "SELECT interface || ' doesn''t hold all of its rows yet'\nFROM (VALUES {}) AS own(interface, name, logic)\n\
             WHERE NOT EXISTS (FROM {TARGETS} WHERE target = name AND json_extract_string(memory, 'logic') = logic AND seen_writes = (SELECT writes FROM {TARGETS} WHERE {}))\n  \
             OR EXISTS (FROM {REJECTS} WHERE target = name AND status IN ('open', 'corrected'))",
            joined(aggregates, ", "),
            state::of(&detail.table)
        );
        if let Some(first) = detail.aggregates.iter().map(|it| it.from).min().flatten() {
            let (reason, date) =
                (Text("no aggregate holds the rows before its `from`"), self.compiled.detail_date.as_ref()?);
            must_wait += &format!("\nUNION ALL SELECT {reason} WHERE EXISTS ({rows} AND {date} < {})", time(first));
        }
        let keep_keys = shape(&detail.table, &detail.datastore).map(|(keys, datastore)| {
            format!("INSERT INTO {} BY NAME SELECT {} {rows}", sql::table(&keys), names(datastore.columns.keys()))
        });
        let freeze = format!(
            "UPDATE {TARGETS} SET cut = {cut} WHERE {};\nUPDATE {TARGETS} SET frozen = {cut} WHERE target IN ({})",
            state::of(&detail.table),
            joined(detail.aggregates.iter().map(|it| state::name(&it.table)), ", "),
            cut = day(cut)
        );
        let count = format!("SELECT CAST(count(*) AS VARCHAR) {rows}");
        Some(Trim { cut, must_wait, count, keep_keys, delete: format!("DELETE {rows}"), freeze })
    }

    /// On a row of the work table. `None` unless the target has been trimmed.
    fn is_before_cut(&self) -> Option<String> {
        let cut = self.course.before.cut.filter(|_| self.target.load.strategy != Strategy::Snapshot)?;
        Some(format!("coalesce(try({}) < {}, false)", self.compiled.own_date.as_ref()?, day(cut)))
    }

    /// A frozen period has counted a trimmed row for good, and can't take in one that is still stored.
    pub fn mark_crossings(&self) -> Option<String> {
        let (keys, _) = shape(&self.target.table, &self.target.datastore).filter(|_| !self.key.is_empty())?;
        let is_in = |table: String| format!("EXISTS (FROM {table} AS old WHERE {})", self.on_key());
        Some(format!(
            "UPDATE {WORK} AS new SET {MARK} = {CROSSING}\nWHERE {MARK} IS NULL AND if({}, {}, {})",
            self.is_before_cut()?,
            is_in(self.table()),
            is_in(sql::table(&keys))
        ))
    }

    pub fn mark_expired(&self) -> Option<String> {
        Some(format!(
            "UPDATE {WORK} AS new SET {MARK} = {EXPIRED}\nWHERE coalesce({MARK}, {FAULTY}) = {FAULTY} AND NOT {} AND {}",
            is_untold(),
            self.is_before_cut()?
        ))
    }

    /// Why a row with the mark [`CROSSING`] is rejected.
    pub(crate) fn crossing(&self) -> Option<String> {
        let cut = self.course.before.cut?;
        let [into, out_of] = ["into", "out of"]
            .map(|way| format!("it would move {way} the periods before {cut}, which are trimmed and frozen"));
        Some(format!("if({}, {}, {})", self.is_before_cut()?, Text(&into), Text(&out_of)))
    }
}
