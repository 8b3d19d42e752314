//! The columns that a load keeps for itself, and the settings that fill some of them as if they were mappings.

use std::sync::Arc;

use super::analyse::Analyser;
use super::{Body, Branch, Level, Mapping, Scope, Target};
use crate::diagnostic::{Diagnostic, Place, Severity};
use crate::expr::Expression;
use crate::project::{Column, Dataset, Datastore, HIDDEN, Interface, Role, SetOperator, Strategy, find};
use crate::types::DataType;

/// When the row changed.
pub const CHANGED_ON: &str = "_changed_on";
/// Whether the row deletes its key.
pub const DELETES: &str = "_deletes";
/// The times at which the source showed this version, which is how a late change finds its place.
pub const SEEN: &str = "_seen";
/// For those of [`SEEN`] that need one: the time `t`, and the time that the source `stated`. That is NULL where Starwright
/// supplied `t` for a row without a time, and equal to `t` for a change that arrived after a later one.
pub const NOTES: &str = "#sw notes";
/// Which of the mappings that the target has had loaded this version. NULL for the first.
pub const GENERATION: &str = "#sw generation";
/// The runs of shared times at which the source showed this version. [`SEEN`] has only the ends of each.
pub const SPANS: &str = "#sw spans";
/// Those three with their types.
pub const MEMBER_NOTES: [(&str, &str); 3] = [
    (NOTES, "STRUCT(t TIMESTAMP, stated TIMESTAMP)[]"),
    (GENERATION, "INTEGER"),
    (SPANS, "STRUCT(series INTEGER, earliest TIMESTAMP, latest TIMESTAMP)[]"),
];
/// The value of `watermark`, as text.
pub const WATERMARK: &str = "#sw watermark";
/// A member's place among its siblings, in the order of the input.
pub const ORDER: &str = "_order";
/// Only a warehouse of format 1 has it.
pub const PENDING: &str = "_pending";
/// For a fact with a looked-up column in its key: what those lookups looked for.
pub const SOUGHT: &str = "_sought";
/// With a number: one value of `sequence`, as bytes that sort as the values do.
const SEQUENCE: &str = "_sequence_";
/// With a number: the time at which a lookup looked.
const AT: &str = "_at_";

pub fn sequence_column(position: usize) -> String {
    format!("{SEQUENCE}{}", position + 1)
}

fn is_numbered(column: &str, stem: &str) -> bool {
    let parts = column.split_at_checked(stem.len());
    parts.is_some_and(|(start, number)| start.eq_ignore_ascii_case(stem) && number.parse::<u32>().is_ok())
}

pub fn is_sequence(column: &str) -> bool {
    is_numbered(column, SEQUENCE)
}

pub fn is_lookup_time(column: &str) -> bool {
    is_numbered(column, AT)
}

pub fn is_bookkeeping(column: &str) -> bool {
    is_internal(column) || [CHANGED_ON, DELETES, SEEN, ORDER].iter().any(|own| own.eq_ignore_ascii_case(column))
}

/// Whether its values would mean nothing to a user.
pub fn is_internal(column: &str) -> bool {
    [SOUGHT, PENDING].iter().any(|own| own.eq_ignore_ascii_case(column))
        || column.starts_with(HIDDEN)
        || is_sequence(column)
        || is_lookup_time(column)
}

impl Target {
    /// The target's table: the declared columns, and those of the load's own that travel with each row.
    pub fn stored(&self) -> Datastore {
        let mut stored = Datastore::clone(&self.datastore);
        stored.columns.retain(|name, _| !self.unstored.contains(name) && !self.kept_beside.contains(name));
        stored
    }

    /// Without the load's own.
    pub fn declared(&self) -> impl Iterator<Item = (&String, &Column)> {
        self.datastore.columns.iter().filter(|(name, _)| !is_bookkeeping(name))
    }

    pub(super) fn add_column(&mut self, name: &str, data_type: &str, is_stored: bool) {
        Arc::make_mut(&mut self.datastore).columns.insert(name.to_owned(), Column::new(DataType::reported(data_type)));
        self.unstored.extend((!is_stored).then(|| name.to_owned()));
    }

    pub(super) fn keep_beside(&mut self, name: &str, data_type: &str) {
        self.add_column(name, data_type, true);
        self.kept_beside.push(name.to_owned());
    }

    pub fn key_columns(&self) -> &[String] {
        self.key.as_ref().map_or(&[], |key| &key.columns)
    }

    /// The load key and, where a key has a row in each, the period.
    pub fn row_key(&self) -> Vec<String> {
        let period = self.period_column().filter(|period| !self.key_columns().contains(period));
        self.key_columns().iter().chain(period).cloned().collect()
    }

    pub fn keeps_input_order(&self) -> bool {
        self.datastore.columns.contains_key(ORDER)
    }

    /// What says when a key changed, and whether it was deleted then.
    pub fn change_columns(&self) -> impl Iterator<Item = (String, Column)> {
        let sequence = (0..self.load.sequence).map(|position| (sequence_column(position), "BLOB"));
        let all = [(CHANGED_ON.to_owned(), "TIMESTAMP"), (DELETES.to_owned(), "BOOLEAN")].into_iter().chain(sequence);
        all.map(|(name, data_type)| (name, Column::new(DataType::reported(data_type))))
    }

    /// Whether each stored row says when it changed, so that an older version can't overwrite it.
    pub fn stores_order(&self) -> bool {
        self.load.strategy == Strategy::Snapshot || (self.load.strategy == Strategy::Merge && self.load.is_timed)
    }

    /// Without `changed_on`, a run that finds no change of a member stores nothing. So the instants of such runs are
    /// kept, and a run as of an earlier time takes it that the next of them saw again what was stored.
    pub fn keeps_instants(&self) -> bool {
        self.datastore.columns.contains_key(SEEN) && !self.load.is_timed
    }

    /// Adds the columns that put the changes of a key in order.
    pub(super) fn add_change_columns(&mut self) {
        let is_stored = self.stores_order();
        if self.load.is_timed || is_stored {
            self.add_column(CHANGED_ON, "TIMESTAMP", is_stored);
        }
        (0..self.load.sequence).for_each(|position| self.add_column(&sequence_column(position), "BLOB", is_stored));
        if self.load.deletes {
            self.add_column(DELETES, "BOOLEAN", false);
        }
        if self.load.watermark.is_some() {
            self.add_column(WATERMARK, "VARCHAR", false);
        }
    }

    /// Adds a last value to `sequence`, and gives its column.
    pub(super) fn extend_sequence(&mut self) -> String {
        let column = sequence_column(self.load.sequence);
        self.add_column(&column, "BLOB", self.stores_order());
        self.load.sequence += 1;
        column
    }

    pub fn period_column(&self) -> Option<&String> {
        self.datastore.with_role(Role::Period).map(|(name, _)| name).filter(|_| self.load.strategy.has_periods())
    }
}

/// An expression under `load`, which every dataset computes for a column of the result.
pub(super) struct Shared<'a> {
    pub column: String,
    place: Place,
    text: &'a str,
    /// The column that the first dataset maps to the same expression.
    twin: Option<&'a String>,
}

pub(super) fn shared<'a>(place: &Place, interface: &'a Interface, target: &Target) -> Vec<Shared<'a>> {
    let bare = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    let one = |(key, position, text): (&str, Option<usize>, &'a String)| {
        let column = match key {
            "changed_on" => CHANGED_ON.to_owned(),
            "delete_when" => DELETES.to_owned(),
            "watermark" => WATERMARK.to_owned(),
            "date" => target.period_column().filter(|_| target.load.strategy == Strategy::Aggregate)?.clone(),
            _ => sequence_column(position?),
        };
        let twin = interface.datasets.first()?.mappings.iter().find(|(_, mapped)| bare(mapped) == bare(text));
        let place = position.into_iter().fold(place.at(key), |place, position| place.at(position));
        Some(Shared { column, place, text, twin: twin.map(|(column, _)| column) })
    };
    let mut all: Vec<_> = interface.load.expressions().filter_map(one).collect();
    let watermark = all.iter().find(|it| it.column == WATERMARK).filter(|_| orders_by_watermark(interface, target));
    all.extend(watermark.map(|it| Shared { column: sequence_column(0), place: it.place.clone(), ..*it }));
    all
}

/// Where nothing else orders the changes of a key, the watermark does.
pub(super) fn orders_by_watermark(Interface { load, .. }: &Interface, target: &Target) -> bool {
    load.watermark.is_some() && load.changed_on.is_none() && load.sequence.is_empty() && target.key.is_some()
}

/// Whether a dataset of `combine` computes a setting as it is written: it has all the columns that it names.
pub fn computes(scope: &Scope, text: &str) -> bool {
    let resolves = |expression: Expression| {
        expression.references.iter().all(|reference| scope.resolve(reference, &Place::default()).is_ok())
    };
    Expression::parse(text).is_ok_and(resolves)
}

impl Analyser<'_> {
    /// What a dataset computes for a setting. `None` means NULL.
    pub(super) fn shared_text<'t>(
        &mut self,
        shared: &Shared<'t>,
        (position, dataset, scope): (usize, &'t Dataset, &Scope),
    ) -> Option<(Place, &'t str)> {
        if position == 0 || computes(scope, shared.text) {
            return Some((shared.place.clone(), shared.text));
        }
        let twin = shared.twin.and_then(|column| find(&dataset.mappings, column));
        if twin.is_none() {
            let lack = format!("dataset {} lacks a column of `{}`, so it is NULL there", position + 1, shared.text);
            let lack = shared.place.error(lack).hint("map the same expression to a column, or use the same aliases");
            let severity = if is_bookkeeping(&shared.column) { Severity::Warning } else { Severity::Error };
            self.report(Diagnostic { severity, ..lack });
        }
        twin.map(|(_, text)| (shared.place.clone(), text.as_str()))
    }

    /// The name of an inbox's file orders the changes of a key that nothing else does.
    pub(super) fn order_by_file(&mut self, body: &mut Body) {
        let has_inbox = self.flow.has_inbox();
        let Some(target) = self.flow.target.as_mut().filter(|it| has_inbox && it.key.is_some()) else { return };
        target.file_column = Some(target.extend_sequence());
        target.load.is_incremental = true;
        body.columns.extend(target.file_column.clone());
    }

    /// Adds the columns that note what a row's lookups looked for, which takes that it is one row of a dataset.
    pub(super) fn track_lookups(&mut self, body: &mut Body) {
        let Some(target) = self.flow.target.as_mut() else { return };
        let keeps_rows =
            !body.distinct && body.branches.iter().skip(1).all(|branch| branch.operator == SetOperator::UnionAll);
        let is_fact = matches!(target.load.strategy, Strategy::Append | Strategy::Merge | Strategy::Snapshot);
        let (mut times, mut has_found_key) = (0, false);
        for branch in body.branches.iter_mut().filter(|branch| keeps_rows && !branch.is_grouped) {
            let has_dimension =
                branch.lookups.iter().any(|lookup| self.flow.reads[lookup.read].datastore.is_dimension());
            let is_by_row = branch.looked_up().all(|mapping| mapping.value.level() == Level::Row);
            let finds_key = branch.looked_up().any(|it| target.key.iter().any(|key| key.columns.contains(&it.column)));
            // A snapshot's rows can move to another key only with all their periods, which takes the source's row.
            let can_update = is_fact && !(finds_key && target.load.strategy == Strategy::Snapshot);
            branch.is_row_by_row = can_update && has_dimension && is_by_row && branch.looked_up().next().is_some();
            has_found_key |= finds_key;
            if target.load.is_incremental {
                times = times.max(branch.map_lookup_times());
            }
        }
        for column in (1..=times).map(|number| format!("{AT}{number}")) {
            target.add_column(&column, "TIMESTAMP", false);
            body.columns.push(column);
        }
        if has_found_key && is_fact {
            target.keep_beside(SOUGHT, "VARCHAR");
            body.columns.push(SOUGHT.to_owned());
        }
    }
}

impl Branch {
    /// Gives the number of columns that this takes.
    fn map_lookup_times(&mut self) -> usize {
        let mut times: Vec<_> = self.lookups.iter().filter_map(|lookup| lookup.at.clone()).collect();
        times.dedup_by(|a, b| a.text == b.text);
        let mapping = |(index, value)| Mapping { column: format!("{AT}{}", index + 1), value };
        self.mappings.extend(times.iter().cloned().enumerate().map(mapping));
        times.len()
    }
}
