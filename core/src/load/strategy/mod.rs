//! A strategy is a diff: from the work table and the stored rows it gives the changes, and writes nothing.

pub mod aggregate;
pub mod append;
pub mod dimension;
pub mod filtered;
pub mod hierarchy;
pub mod merge;
pub mod missing;
pub mod moved;
pub mod multiset;
mod own;
mod replace;
pub mod shared;
pub mod snapshot;
pub mod tombstones;

use super::change_set::{self, CHANGES, Rows, TableChange};
use super::stage::constraints::Afterwards;
use super::stage::{FILL, latest_condition};
use super::work::{self, CORRECTED, DISMISSED, IS_GOOD, WORK, none_of};
use super::{LoadContext, RunMode, tables};
use crate::api::{Effect, Outcome, Phase, Statement};
use crate::fix::Control;
use crate::project::{Missing, Strategy};
use crate::sql::{Text, names};

pub struct Diff {
    /// They leave the target's changes in [`CHANGES`]. There are none where `tables` says it all.
    pub statements: Vec<Statement>,
    /// The target comes first.
    pub tables: Vec<TableChange>,
}

impl Diff {
    /// From the statements that make [`CHANGES`].
    fn located(step: &LoadContext, statements: Vec<Statement>) -> Self {
        let target = TableChange::of_target(step, Rows::Located { replaced: None });
        Self { statements, tables: [target].into_iter().chain(tombstones::change(step)).collect() }
    }

    /// Says whether each change comes [with its stored row](change_set::with_stored_row).
    pub fn with_stored_rows(mut self, step: &LoadContext, has_them: bool) -> Self {
        if let Some(Rows::Located { replaced }) = self.tables.first_mut().map(|target| &mut target.rows) {
            *replaced = (has_them && step.flow.takes_shortcuts).then(|| change_set::replaced_rows(step));
        }
        self
    }

    /// From the query of [`CHANGES`].
    fn of_query(step: &LoadContext, query: &str) -> Self {
        let name = "Compare the rows with the stored ones";
        Self::located(step, vec![Phase::Diff.statement("diff.changes", name, work::create(CHANGES, query))])
    }
}

/// Every good row, inserted.
fn insert_all(step: &LoadContext) -> TableChange {
    let query = format!("SELECT {} FROM {WORK} WHERE {IS_GOOD}", names(step.stored_columns()));
    TableChange::of_target(step, Rows::Inserted { query, counted: Some(Outcome::Inserted) })
}

/// A reload puts right what an append would skip, and `verify` shows each row that differs.
fn effective(step: &LoadContext) -> Strategy {
    match (step.strategy(), step.scope.mode) {
        (Strategy::Append, RunMode::Reload | RunMode::Verify) | (Strategy::Replace, RunMode::Verify) => Strategy::Merge,
        (strategy, _) => strategy,
    }
}

/// `stored` is a subquery of the [stored rows](super::change_set::stored_rows).
pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let has_only_rows = tables::tombstones(step.target).is_none() && step.target.kept_beside.is_empty();
    let is_first_load = step.starts_empty() && has_only_rows && step.scope.mode != RunMode::Verify;
    match effective(step) {
        Strategy::Append | Strategy::Merge | Strategy::Aggregate if is_first_load => {
            Diff { statements: Vec::new(), tables: vec![insert_all(step)] }
        }
        Strategy::Replace => replace::diff(step),
        Strategy::Append => append::diff(step, stored),
        Strategy::Merge if !step.key.is_empty() => merge::diff(step, stored),
        Strategy::Merge | Strategy::Aggregate => multiset::diff(step, stored),
        Strategy::Dimension => dimension::diff(step, stored),
        Strategy::Hierarchy => hierarchy::diff(step, stored),
        Strategy::Snapshot => snapshot::diff(step, stored),
        Strategy::Own => own::diff(step, stored),
    }
}

/// What constraints between rows are checked against.
pub fn afterwards(step: &LoadContext) -> Afterwards {
    let written = latest_condition(step);
    match step.strategy() {
        Strategy::Append if !step.scope.is_reload() => append::afterwards(step),
        Strategy::Replace | Strategy::Snapshot => Afterwards { written, kept: None },
        Strategy::Append if step.key.is_empty() => Afterwards::default(),
        Strategy::Aggregate => {
            Afterwards { written: None, kept: Some(format!("{} IS NOT TRUE", multiset::scope_condition(step))) }
        }
        Strategy::Append | Strategy::Merge | Strategy::Dimension | Strategy::Hierarchy | Strategy::Own => Afterwards {
            written,
            kept: Some(format!("{} AND {}", missing::kept_condition(step), step.current_condition())),
        },
    }
}

/// What a strategy works out from the checked rows, before any is counted.
pub fn prepare(step: &LoadContext) -> Vec<Statement> {
    let others = [
        missing::explain_unread_keys(step),
        hierarchy::number_siblings(step),
        merge::first_values(step),
        moved::keep_versions(step),
    ];
    tombstones::gather(step).into_iter().chain(others.into_iter().flatten()).collect()
}

/// A guard against emptying the target because a file or a table was empty. `None` where the step can't do that.
pub fn check_for_rows(step: &LoadContext) -> Option<Statement> {
    let has_open_rows = format!(
        "EXISTS (SELECT 1 FROM {} AS old WHERE {} AND {})",
        step.table(),
        step.undeleted_condition(),
        step.current_condition()
    );
    // Outside `replace`, a rejected row is enough to show that the source wasn't empty.
    let (which, counted, would_empty) = match step.strategy() {
        _ if step.target.load.allow_empty || step.scope.is_target_empty || step.scope.deliveries.has_others => {
            return None;
        }
        Strategy::Replace => (" good", IS_GOOD.to_owned(), has_open_rows),
        Strategy::Aggregate => {
            let would_empty =
                format!("(SELECT bool_and({} IS TRUE) FROM {})", multiset::scope_condition(step), step.table());
            ("", "true".to_owned(), would_empty)
        }
        _ if step.missing() == Missing::Keep => return None,
        _ => ("", none_of(&[DISMISSED, CORRECTED]), has_open_rows),
    };
    let message = format!(
        "the flow gives no{which} rows, which would empty {}: set allow_empty if that is meant",
        step.target.reference
    );
    let sql = format!(
        "SELECT {}\nWHERE NOT EXISTS (SELECT 1 FROM {} WHERE {counted}) AND {would_empty}",
        Text(&message),
        step.all_rows()
    );
    let guard = Phase::Check.statement("check.rows", "Check that there are rows", sql).with(Effect::Guard);
    let guard = guard.mended_by(Control::AllowEmpty);
    Some(if step.strategy() == Strategy::Aggregate { guard.unless(FILL) } else { guard })
}
