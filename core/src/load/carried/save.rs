//! What a step changes among the target's carried rows.

use super::collect::{COLLECT, COLLECTED};
use super::correction::{applied_condition, with_fates};
use super::{COLUMNS, keeps_rejects, own_rows, repair};
use crate::api::{Phase, RowKey, Statement};
use crate::load::LoadContext;
use crate::load::change_set::{ChangeSet, DELETE, OP, Rows, StateChange, TableChange, UPDATE};
use crate::load::state::{self, state_table};
use crate::sql::{joined, names, subquery};

/// `parts` give some of the columns of a carried row, with its id, and an operation.
fn change(step: &LoadContext, parts: &[String]) -> TableChange {
    let all_columns =
        joined(COLUMNS.iter().skip(1).map(|(name, data_type)| format!("CAST(NULL AS {data_type}) AS {name}")), ", ");
    let query = format!(
        "SELECT {} AS target, * FROM (\nSELECT {all_columns} WHERE false\nUNION ALL BY NAME\n{}\n)",
        state::name(&step.target.table),
        parts.join("\nUNION ALL BY NAME\n")
    );
    let rows = Rows::Keyed { key: RowKey::required(&["target", "id"]), query };
    TableChange::new(("carried", "the carried rows"), &state_table("carried"), COLUMNS.map(|(name, _)| name), rows)
}

/// Saves the collected rows that meet `is_saved`, and forgets the earlier ones that meet `is_forgotten`.
fn rejects(step: &LoadContext, is_saved: &str, [is_kept, saved_in]: [&str; 2], is_forgotten: &str) -> Vec<String> {
    let may_repeat = step.scope.before.carried.decided;
    let once = if may_repeat { "\nQUALIFY row_number() OVER (PARTITION BY id ORDER BY position) = 1" } else { "" };
    let unsaved = format!("id NOT IN (SELECT id FROM {COLLECTED} WHERE {is_saved})");
    vec![
        format!(
            "SELECT * EXCLUDE (is_kept, is_retried, is_rejected, position), {is_kept} AS is_kept, {saved_in} AS saved_in, {UPDATE} AS {OP}\n\
             FROM {COLLECTED} WHERE {is_saved}{once}"
        ),
        format!(
            "SELECT id, {DELETE} AS {OP} FROM {}\nWHERE ({is_forgotten}) AND {unsaved} AND NOT {}",
            own_rows(step, "status <> 'missing'"),
            applied_condition(step)
        ),
    ]
}

/// The last slice forgets the rejects that no slice met. A decision is remembered while the source still gives the bad
/// row, which an incremental read can't tell.
pub fn changes(step: &LoadContext) -> Option<TableChange> {
    if !step.is_traced() {
        return None;
    }
    let is_partial = step.scope.is_partial() || step.scope.rebuild.as_ref().is_some_and(|it| it.periods.is_some());
    let mut is_gone = match step.slice {
        slice if !slice.is_last() => "false".to_owned(),
        slice if !slice.is_first() => format!("saved_in IS DISTINCT FROM {}", step.run),
        _ => "true".to_owned(),
    };
    let mut is_saved = "(status <> 'loaded' OR NOT is_retried)";
    if is_partial {
        is_gone += " AND status NOT IN ('dismissed', 'loaded', 'dropped', 'superseded')";
        is_saved = "(status <> 'loaded' OR NOT is_retried OR correction IS NOT NULL OR corrections IS NOT NULL)";
    }
    let is_kept = if keeps_rejects(step.target) { "status <> 'loaded'" } else { "false" };
    let is_forgotten =
        if is_gone == "true" { is_gone } else { format!("id IN (SELECT id FROM {COLLECTED}) OR ({is_gone})") };
    let mut parts = rejects(step, is_saved, [is_kept, &step.run.to_string()], &is_forgotten);
    if step.scope.before.carried.corrected && step.slice.is_last() {
        let is_unsaved = format!(
            "{} AND id NOT IN (SELECT id FROM {COLLECTED} WHERE {is_saved}) AND (saved_in IS DISTINCT FROM {} OR {})",
            applied_condition(step),
            step.run,
            step.slice.is_first()
        );
        parts.push(format!("SELECT *, {UPDATE} AS {OP} FROM ({})", with_fates(step, &own_rows(step, &is_unsaved))));
    }
    let mut change = change(step, &[parts, repair::changes(step)].concat());
    // With no earlier row to meet, an insert takes half as long.
    if let Rows::Keyed { query, .. } = &change.rows
        && step.flow.takes_shortcuts
        && step.slice.is_first()
        && !step.scope.before.carried.any()
    {
        let query = format!("SELECT {} FROM {}", names(&change.columns), subquery(query));
        change.rows = Rows::Inserted { query, counted: None };
    }
    Some(change)
}

/// No id of a reject is given twice.
pub fn last_id_assignment(step: &LoadContext) -> Option<String> {
    step.is_traced().then(|| format!("last_reject = greatest(last_reject, (SELECT max(id) FROM {COLLECTED}))"))
}

/// The source will be read again, so these rejects are listed but not kept, and those that earlier steps kept stay.
pub fn save_after_failure(step: &LoadContext) -> Vec<Statement> {
    let Some(last_id) = last_id_assignment(step) else { return Vec::new() };
    let is_stale = format!(
        "status = 'open' AND NOT is_kept AND correction IS NULL AND corrections IS NULL AND saved_in IS DISTINCT FROM {}",
        step.run
    );
    let changes = ChangeSet {
        tables: vec![change(step, &rejects(step, "status = 'open'", ["is_kept", "NULL"], &is_stale))],
        state: StateChange { assignments: vec![last_id], ..StateChange::default() },
    };
    let on_failure = |statement: Statement| Statement { phase: Phase::OnFailure, ..statement }.only_if(COLLECT);
    step.warehouse.apply_state(&changes).into_iter().map(on_failure).collect()
}
