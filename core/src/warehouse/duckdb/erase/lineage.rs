//! The table `lineage` has each [`Lineage`] that a step has had. The load state says which of them a table's rows have.

use crate::flow::erasure::{Lineage, Past, Provenance};
use crate::load::Catalog;
use crate::load::state::{self, state_table};
use crate::project::Table;
use crate::sql::{self, Text};
use crate::warehouse::duckdb::undo::Log;

pub fn table() -> Table {
    state_table("lineage")
}

pub fn create() -> String {
    format!("CREATE TABLE {} (id VARCHAR, record VARCHAR)", sql::table(&table()))
}

/// It needn't commit with the rows, since a lineage that no load state names says nothing of any table.
pub fn save(id: &str, record: &str) -> String {
    let (table, id) = (sql::table(&table()), Text(id));
    format!("INSERT INTO {table} SELECT {id}, {} WHERE {id} NOT IN (SELECT id FROM {table})", Text(record))
}

pub fn read(catalog: &dyn Catalog) -> Result<Past, String> {
    let mut past = Past::default();
    if catalog.columns(&table())?.is_empty() {
        return Ok(past);
    }
    for row in catalog.rows(&format!("SELECT id, record FROM {}", sql::table(&table())))? {
        let Ok([Some(id), Some(record)]) = <[_; 2]>::try_from(row) else { continue };
        let lineage: Lineage = serde_json::from_str(&record).map_err(|error| format!("the stored lineage: {error}"))?;
        past.tables.extend(lineage.table().map(|table| (table, Provenance::default())));
        past.lineages.insert(id, lineage);
    }
    let (log, earlier) = (Log::read(catalog)?, catalog.rows(&Log::earlier_lineages())?);
    for (table, provenance) in &mut past.tables {
        provenance.stored = catalog.load_state(table)?.fingerprint.unwrap_or_default().lineages;
        let name = state::name(table);
        for row in &earlier {
            let [Some(target), Some(id), Some(entry)] = &row[..] else { continue };
            if Text(target).to_string() == name && !provenance.stored.contains(id) {
                let end = log.entry_after_run_of(entry.parse().unwrap_or_default());
                provenance.undo_end = provenance.undo_end.max(end);
                provenance.in_undo.insert(id.clone());
            }
        }
    }
    Ok(past)
}
