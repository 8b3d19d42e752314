//! What taking entries back would do to the users' tables.

use std::collections::BTreeMap;

use super::{ENTRY, Entry, HASH, Kind, described};
use crate::api::TableUndo;
use crate::load::Catalog;
use crate::project::Table;
use crate::sql::{self, joined};

/// `entries` are in their order. A table that would end as it is isn't listed.
pub fn tables(entries: &[Entry], catalog: &dyn Catalog) -> Result<Vec<TableUndo>, String> {
    let mut by_table: BTreeMap<Table, Vec<&Entry>> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| !entry.is_internal()) {
        by_table.entry(entry.table().identity()).or_default().push(entry);
    }
    let mut all = by_table.values().map(|entries| table(entries, catalog)).collect::<Result<Vec<_>, _>>()?;
    all.retain(|it| it.removed + it.restored > 0 || it.is_dropped || it.has_other_columns);
    Ok(all)
}

fn table(entries: &[&Entry], catalog: &dyn Catalog) -> Result<TableUndo, String> {
    let (first, number) =
        (entries[0], |text: &Option<String>| text.as_ref().and_then(|it| it.parse::<u64>().ok()).unwrap_or(0));
    let columns = described(&catalog.columns(&first.table())?);
    let mut undo = TableUndo {
        table: first.table().to_string(),
        is_dropped: first.columns.is_empty(),
        has_other_columns: !first.columns.is_empty() && first.columns != columns,
        ..TableUndo::default()
    };
    if let Some(whole) = entries.iter().position(|entry| entry.kind == Kind::Whole) {
        let count = format!("SELECT CAST(count(*) AS VARCHAR) FROM {}", sql::table(&first.table()));
        undo.removed = if columns.is_empty() { 0 } else { number(&catalog.value(&count)?) };
        let earlier = entries[..=whole].iter().rev();
        undo.restored = earlier.fold(0, |rows, entry| (rows + entry.copied).saturating_sub(entry.written));
        return Ok(undo);
    }
    let mut by_shape: BTreeMap<Table, Vec<&Entry>> = BTreeMap::new();
    entries.iter().filter(|it| it.has_copies()).for_each(|it| by_shape.entry(it.copies()).or_default().push(it));
    for (copies, entries) in by_shape {
        // A row that one run wrote and another changed is neither taken out nor put back.
        let query = format!(
            "SELECT CAST(sum(greatest(-surplus, 0)) AS VARCHAR), CAST(sum(greatest(surplus, 0)) AS VARCHAR) FROM (\n  \
             SELECT sum(if({HASH} IS NULL, 1, -1)) AS surplus FROM {} WHERE {ENTRY} IN ({}) GROUP BY coalesce({HASH}, {})\n)",
            sql::table(&copies),
            joined(entries.iter().map(|entry| entry.number), ", "),
            entries[0].hash()
        );
        if let [removed, restored] = &catalog.rows(&query)?.concat()[..] {
            undo.removed += number(removed);
            undo.restored += number(restored);
        }
    }
    Ok(undo)
}
