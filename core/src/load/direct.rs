//! A step whose rows meet no stored ones. Its change set is all of the flow's rows, inserted, and needs no work table.

use std::collections::BTreeSet;

use super::change_set::{ChangeSet, EVERY_ROW, Rows, TableChange};
use super::stage::{self, constraints, dense, slices, span, status};
use super::work::{self, STAGED};
use super::{IncrementalScope, LoadContext, RunMode, consent, deliveries, progress, tables};
use crate::api::{Attempt, Effect, Outcome, Phase, Skip, Statement};
use crate::compile::constraint::repeats;
use crate::compile::dataset::builder::clause;
use crate::compile::dataset::settings::period_of;
use crate::flow::{CHANGED_ON, Flow, Node, ResolvedConstraint, Test};
use crate::project::{RowLimit, Strategy};
use crate::sql::{Name, indented, joined, names, select, subquery};

pub fn is_possible(flow: &Flow, scope: &IncrementalScope) -> bool {
    let Some(target) = &flow.target else { return false };
    let load = &target.load;
    let reads_all = scope.mode == RunMode::Run && scope.since.is_none();
    let remembers =
        scope.before.cut.is_some() || tables::tombstones(target).is_some() || !target.kept_beside.is_empty();
    let meets_stored_rows =
        target.key.is_some() || flow.constraints.iter().any(ResolvedConstraint::depends_on_other_rows);
    // Without a key, the work table is what sees that two rows differ only in when they changed.
    let may_merge_rows = load.is_timed && target.key.is_none() && (flow.body.distinct || flow.body.branches.len() > 1);
    match load.strategy {
        _ if consent::replaces_other_rows(flow, scope) || scope.shortens_calendar() => false,
        _ if scope.before.frozen.is_some() => false,
        _ if load.watermark.is_some() || target.file_column.is_some() => false,
        _ if deliveries::doubtful_files(flow, scope).is_some() => false,
        _ if !flow.takes_shortcuts || !reads_all || remembers || may_merge_rows => false,
        Strategy::Dimension | Strategy::Hierarchy | Strategy::Snapshot | Strategy::Own => false,
        Strategy::Replace => scope.is_target_empty || matches!(load.max_deletes, None | Some(RowLimit::Unlimited)),
        Strategy::Append if !meets_stored_rows => true,
        Strategy::Append | Strategy::Merge | Strategy::Aggregate => scope.is_target_empty,
    }
}

/// Whether the rows are set aside first, to be cut into slices or to keep times that the target doesn't.
pub fn sets_rows_aside(step: &LoadContext) -> bool {
    step.target.load.is_timed && (slices::period(step.flow, step.scope).is_some() || !step.target.stores_order())
}

/// What stands for the work table: the rows that were set aside, or else the target once they are in it.
pub fn all_rows(step: &LoadContext) -> String {
    if sets_rows_aside(step) { STAGED.to_owned() } else { step.table() }
}

pub fn stage(step: &LoadContext) -> Vec<Statement> {
    if !sets_rows_aside(step) {
        return Vec::new();
    }
    let period = slices::period(step.flow, step.scope);
    let order = period.map(|period| format!("\nORDER BY {}", period_of(CHANGED_ON, period))).unwrap_or_default();
    let rows = good_rows(step, step.target.datastore.columns.keys().collect(), &order);
    let staging =
        Phase::Stage.statement("stage.direct", "Set the rows aside, with no work table", work::create(STAGED, &rows));
    [vec![staging], checks(step, Phase::Check)].concat()
}

pub fn write(step: &LoadContext) -> Vec<Statement> {
    let (query, mut after) = match sets_rows_aside(step) {
        true => (
            format!("SELECT {} FROM {STAGED} WHERE {}", names(step.stored_columns()), slices::condition(step)),
            Vec::new(),
        ),
        false => (good_rows(step, step.stored_columns(), ""), checks(step, Phase::Write)),
    };
    let mut tables = Vec::new();
    if step.strategy() == Strategy::Replace && !step.starts_empty() {
        let everything = Rows::Deleted { condition: EVERY_ROW.to_owned(), counted: Some(Outcome::Missing) };
        tables.push(TableChange::of_target(step, everything));
        if !step.target.load.allow_empty {
            let sql = format!("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM {})", step.table());
            let probe = Phase::Write.statement("write.check_rows", "Look for an empty result", sql);
            after.push(probe.with(Effect::Probe(Attempt::Staged)));
        }
    }
    let insert = TableChange::of_target(step, Rows::Inserted { query, counted: Some(Outcome::Inserted) });
    tables.push(TableChange { id: "direct", subject: "the rows, with no work table".to_owned(), ..insert });
    tables.extend(super::strategy::filtered::change(step));
    tables.extend(deliveries::changes(step));
    after.extend(progress::note_lookup_times(step));
    let mut changes = ChangeSet { tables, state: progress::new_state(step, false) };
    super::strategy::aggregate::add_trimming(step, &mut changes);
    step.warehouse.apply(step, Vec::new(), &changes, after)
}

/// The flow's rows in these columns. It fails at the first that is bad by itself, or must wait.
fn good_rows(step: &LoadContext, columns: Vec<&String>, order: &str) -> String {
    let result = &step.compiled.nodes[&Node::Result];
    let own = step.flow.constraints.iter().filter(|constraint| !constraint.depends_on_other_rows());
    let tests = own.map(|constraint| format!("({})", constraints::violation(step, constraint).condition));
    let is_bad = joined(tests.chain(status::waits(step)), "\n  OR ");
    let mut rows = format!("{}\nFROM {}", select(&stage::target_columns(step.flow)), step.compiled.ctes.name(result));
    let conditions: Vec<_> = span::condition(step).into_iter().chain(deliveries::unloaded_condition(step)).collect();
    rows += &clause("WHERE", &conditions);
    let mut items: Vec<String> = columns.into_iter().map(|column| Name(column).to_string()).collect();
    if let Some(first) = items.first_mut()
        && !is_bad.is_empty()
    {
        *first = format!("CASE WHEN {is_bad}\n  THEN error('a row is bad, or must wait') ELSE {first} END AS {first}");
    }
    step.compiled.ctes.with(&[result], &format!("{}\nFROM (\n{}\n) AS new{order}", select(&items), indented(&rows)))
}

/// Of the rows against each other.
fn checks(step: &LoadContext, phase: Phase) -> Vec<Statement> {
    let rows = all_rows(step);
    let probe = |name: String, sql| phase.statement("check.direct", name, sql).with(Effect::Probe(Attempt::Staged));
    let (unique, others): (Vec<_>, Vec<_>) =
        step.flow.constraints.iter().filter(|it| it.depends_on_other_rows()).partition(|it| it.test == Test::Unique);
    let declared = step.target.key.iter().chain(unique).map(|it| it.columns.clone());
    let keys: BTreeSet<_> = declared.chain(step.warehouse.new_keys().into_iter().map(|it| it.columns)).collect();
    let repeat = |key: Vec<String>| {
        let sql = format!("SELECT 1 FROM {} LIMIT 1", subquery(&repeats(&key, &rows)));
        let probe = probe(format!("Look for a repeat of {}", key.join(", ")), sql);
        Statement { skip: dense::proof(step, &key, &rows).map(Skip::Because), ..probe }
    };
    let violation = |constraint: &ResolvedConstraint| {
        let condition = step.compiled.violation(constraint, &|_| rows.clone()).condition;
        probe(
            format!("Look for a violation of {}", constraint.name),
            format!("SELECT 1 FROM {rows} AS new\nWHERE {condition}\nLIMIT 1"),
        )
    };
    keys.into_iter().map(repeat).chain(others.into_iter().map(violation)).collect()
}
