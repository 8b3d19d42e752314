//! A later file of an inbox corrects an earlier one, in whichever order they come. Among the rows of one step, the
//! file's name is the last value of `sequence`. For later steps, a table beside the target has each key's file.

use crate::api::RowKey;
use crate::compile::constraint::all_given;
use crate::flow::CHANGED_ON;
use crate::load::change_set::{OP, Rows, TableChange, UPDATE};
use crate::load::strategy::filtered;
use crate::load::tables::{self, FILE};
use crate::load::work::{DELETING, WORK, good_or};
use crate::load::{LoadContext, RunMode, compare};
use crate::sql::{self, Name, Text, any, joined, names};

fn is_recorded(step: &LoadContext, test: &str) -> Option<String> {
    let (table, _) = tables::files(step.target)?;
    Some(format!("EXISTS (SELECT 1 FROM {} AS {test})", sql::table(&table)))
}

/// As a list: the files that the step reads.
fn read_files(step: &LoadContext) -> String {
    let names = step.scope.deliveries.all().map(|it| Text(&it.record.short_name));
    format!("CAST([{}] AS VARCHAR[])", joined(names, ", "))
}

/// On `new`: its key was last given by a later file. A reload also leaves alone what a file gave that is gone.
pub fn overtaken_condition(step: &LoadContext) -> Option<String> {
    let (deliveries, own) = (&step.scope.deliveries, Name(step.target.file_column.as_ref()?));
    let latest = deliveries.latest.as_ref()?;
    let is_in_order = deliveries.all().all(|it| it.record.short_name >= *latest)
        && deliveries.unjoined.values().all(Vec::is_empty)
        && !step.scope.before.carried.unloaded;
    let is_undated = if step.target.load.is_timed { format!(" AND new.{CHANGED_ON} IS NULL") } else { String::new() };
    let tests = [
        (!is_in_order).then(|| format!("(encode(old.{FILE}) > new.{own}{is_undated})")),
        (step.scope.mode != RunMode::Run && deliveries.has_others).then(|| {
            let is_newer =
                if step.target.load.is_timed { "true".to_owned() } else { format!("encode(old.{FILE}) > new.{own}") };
            format!(
                "(NOT list_contains({}, old.{FILE}) AND {is_newer} AND new.{own} <= encode({}))",
                read_files(step),
                Text(latest)
            )
        }),
    ];
    let tests: Vec<String> = tests.into_iter().flatten().collect();
    is_recorded(step, &format!("old WHERE {} AND {}", step.on_key(), any(tests.clone()))).filter(|_| !tests.is_empty())
}

/// On a stored row: one of the files that the step reads gave it. `None` if they gave all.
pub fn own_condition(step: &LoadContext) -> Option<String> {
    let test = format!("new WHERE {} AND list_contains({}, new.{FILE})", step.on_key(), read_files(step));
    is_recorded(step, &test).filter(|_| step.scope.deliveries.has_others)
}

/// It follows the target's change, so a row that lost to the stored one is older than that still.
pub(super) fn change(step: &LoadContext) -> Option<TableChange> {
    let (table, datastore) = tables::files(step.target)?;
    let (keys, own) = (names(step.key), Name(step.target.file_column.as_ref()?));
    let mut rows = format!("SELECT {keys}, {own} FROM {WORK} AS new WHERE {}", good_or(&[DELETING]));
    if step.target.stores_order() && step.target.period_column().is_none() {
        let lost = format!(
            "SELECT 1 FROM {} AS old WHERE {} AND {}",
            step.table(),
            step.on_key(),
            compare::older_than_stored(step)
        );
        rows += &format!(" AND NOT EXISTS ({lost})");
    }
    rows.extend(filtered::rows_that_left(step).map(|left| format!("\nUNION ALL SELECT {keys}, {own} FROM {left}")));
    let query = format!(
        "SELECT {keys}, decode(max({own})) AS {FILE}, {UPDATE} AS {OP} FROM (\n{rows}\n)\nWHERE {own} IS NOT NULL AND {} GROUP BY {keys}",
        all_given(step.key)
    );
    let rows = Rows::Keyed { key: RowKey::required(step.key), query };
    Some(TableChange::new(("files", "each key's file"), &table, datastore.columns.keys(), rows))
}
