//! Files that are read once. A target has a record of each that it has loaded, which commits with the rows.

pub(super) mod order;
mod record;
pub mod unjoined;

use std::collections::BTreeMap;

pub use record::{Arrival, Deliveries, Extent, Record, records};

use super::change_set::{DELETE, OP, Rows, TableChange, UPDATE};
use super::state::{self, state_table};
use super::work::{IS_GIVEN, IS_GOOD, WORK};
use super::{IncrementalScope, LoadContext, RunMode, compare};
use crate::api::{Effect, Phase, RowKey, Statement};
use crate::compile::read::origin;
use crate::flow::{CHANGED_ON, Flow, Node, is_bookkeeping};
use crate::sql::{Name, Text, all, any, joined, time};

/// The columns of [`DELIVERIES`](state::DELIVERIES). `record` is a [`Record`] as JSON.
pub const COLUMNS: [(&str, &str); 4] =
    [("target", "VARCHAR"), ("file", "VARCHAR"), ("part", "VARCHAR"), ("record", "VARCHAR")];

/// On a row of the flow: no slice has loaded it. [`Deliveries::applied_to`] has left out the rest that have loaded.
pub(super) fn unloaded_condition(step: &LoadContext) -> Option<String> {
    let (load, mut loaded) = (&step.target.load, Vec::new());
    for (column, read) in &step.compiled.nodes[&Node::Result].origins {
        for (file, arrival) in step.scope.deliveries.arrivals.get(read).into_iter().flatten().enumerate() {
            for extent in arrival.record.extents.iter().filter(|it| load.is_timed && !it.is_whole(load.earliest())) {
                let lines = format!("{} BETWEEN {} AND {}", Name(column), origin(file, 0), origin(file, extent.line));
                let from = extent.from.map(|from| format!("coalesce({CHANGED_ON} >= {}, true)", time(from)));
                let before = extent.before.map(|before| format!("{CHANGED_ON} < {}", time(before)));
                loaded.push(format!("({})", all([lines].into_iter().chain(from).chain(before))));
            }
        }
    }
    loaded.extend(unjoined::waiting_condition(step));
    (!loaded.is_empty()).then(|| format!("{} IS NOT TRUE", any(loaded)))
}

/// With a key, a slice can be read again. So only the last one notes the files.
pub(super) fn changes(step: &LoadContext) -> Vec<TableChange> {
    let (deliveries, target) = (&step.scope.deliveries, state::name(&step.target.table));
    let loaded = deliveries.all().filter(|_| step.slice.is_last() || step.key.is_empty()).map(|arrival| {
        let new = Extent { line: arrival.last_line, from: step.target.load.earliest(), before: step.slice.end };
        let mut record = Record { run: step.run, instant: step.scope.now, ..arrival.record.clone() };
        record.extents.retain(|it| !new.is_whole(it.from));
        record.extents.push(new);
        (record, UPDATE)
    });
    let others =
        deliveries.refreshed.iter().map(|it| (it, UPDATE)).chain(deliveries.forgotten.iter().map(|it| (it, DELETE)));
    let mut rows = BTreeMap::new();
    for (record, op) in loaded.chain(others.map(|(record, op)| (record.clone(), op))) {
        let (name, part, json) = (Text(&record.name), Text(&record.part), serde_json::json!(record).to_string());
        let row = format!("({target}, {name}, {part}, {}, {op})", Text(&json));
        rows.entry((record.name, record.part)).or_insert(row);
    }
    let columns = COLUMNS.map(|(name, _)| name);
    let query = format!("FROM (VALUES\n  {}\n) AS _({}, {OP})", joined(rows.values(), ",\n  "), columns.join(", "));
    let keyed = Rows::Keyed { key: RowKey::required(&columns[..3]), query };
    let own = TableChange::new(("deliveries", "the record of files"), &state_table("deliveries"), columns, keyed);
    (!rows.is_empty()).then_some(own).into_iter().chain(order::change(step)).chain(unjoined::changes(step)).collect()
}

/// The files that an `append` without a key takes whole, though it may have had their rows. `None` if there are none.
pub(super) fn doubtful_files<'a>(flow: &Flow, scope: &'a IncrementalScope) -> Option<Vec<&'a String>> {
    let is_first = scope.deliveries.latest.is_none() && !scope.is_target_empty;
    let doubtful = scope.deliveries.all().filter(|it| is_first || it.earlier.is_some());
    let names: Vec<_> = doubtful.map(|it| &it.record.name).collect();
    let is_keyless = flow.target.as_ref().is_some_and(|it| it.key.is_none());
    (is_keyless && scope.mode == RunMode::Run && !names.is_empty()).then_some(names)
}

/// Gives a warning if the target has rows that such a file is about to add.
pub(super) fn find_seen_rows(step: &LoadContext) -> Option<Statement> {
    const NAMED: usize = 3;
    let files = doubtful_files(step.flow, step.scope)?;
    let more = if files.len() > NAMED { format!(" and {} more", files.len() - NAMED) } else { String::new() };
    let start =
        format!("all rows of {}{more} were added as a new delivery, though ", joined(files.iter().take(NAMED), ", "));
    let same = compare::all_equal(step, step.mapped().iter().filter(|column| !is_bookkeeping(column)));
    let is_given = if step.is_traced() { format!(" AND {IS_GIVEN}") } else { String::new() };
    let sql = format!(
        "SELECT {} || {} || ' had ' || format('{{:,}}', count(*)) || ' of them already'\nFROM {WORK} AS new\n\
         WHERE {IS_GOOD}{is_given} AND EXISTS (SELECT 1 FROM {} AS old WHERE {same})\nHAVING count(*) > 0",
        Text(&start),
        Text(&step.target.reference.to_string()),
        step.table()
    );
    let statement = Phase::Check.statement("check.seen", "Look for rows that were loaded before", sql);
    Some(statement.with(Effect::Warn))
}

/// The labels of the files of which the step reads only a part.
pub(super) fn partly_read<'a>(step: &'a LoadContext) -> impl Iterator<Item = &'a String> {
    step.scope.deliveries.arrivals.iter().flat_map(|(read, arrivals)| {
        let is_whole = |file: usize| arrivals.get(file).is_some_and(|it| it.record.extents.is_empty());
        let labels = step.compiled.reads[*read].origin_labels.iter().enumerate();
        labels.filter(move |(file, _)| !is_whole(*file)).map(|(_, label)| label)
    })
}
