//! The statements of an erasure: which members the connection knows, and how stored rows lose their values.

pub mod carried;
pub mod lineage;
pub mod lines;
pub mod members;
mod missed;
pub mod tables;

use super::session;
use crate::load::Catalog;
use crate::load::state::state_table;
use crate::project::{STATE_SCHEMA, Table, WAREHOUSE};
use crate::sql::{self, Text, joined};

const COPY: &str = "_copy";

/// It has the id of each erasure that the file has been through, and nothing about the member.
pub fn applied_table() -> Table {
    state_table("erasures")
}

pub fn applied(catalog: &dyn Catalog) -> Result<Vec<String>, String> {
    if !session::has_table(catalog, &applied_table())? {
        return Ok(Vec::new());
    }
    Ok(catalog.rows(&applied_ids())?.into_iter().flatten().flatten().collect())
}

/// It fails in a file that has been through none.
pub fn applied_ids() -> String {
    format!("SELECT id FROM {WAREHOUSE}.{}", sql::table(&applied_table()))
}

/// An erasure counts as applied only in a file that has been [written anew](copy_to).
pub fn begin(ids: &[String]) -> [String; 2] {
    let table = sql::table(&applied_table());
    let ids = joined(ids.iter().map(|id| Text(id)), ", ");
    [format!("CREATE TABLE IF NOT EXISTS {table} (id VARCHAR)"), format!("DELETE FROM {table} WHERE id IN ({ids})")]
}

/// Copies the warehouse's rows into a new file, which has none of the old one's free blocks or statistics.
pub fn copy_to(path: &str, ids: &[String]) -> String {
    format!(
        "ATTACH {} AS {COPY} (TYPE duckdb); COPY FROM DATABASE {WAREHOUSE} TO {COPY}; {}; CHECKPOINT {COPY}; DETACH {COPY}",
        Text(path),
        note_applied(COPY, ids)
    )
}

pub fn note_applied(catalogue: &str, ids: &[String]) -> String {
    let rows = joined(ids.iter().map(|id| format!("({})", Text(id))), ", ");
    format!("INSERT INTO {catalogue}.{} VALUES {rows}", sql::table(&applied_table()))
}

/// The tables of undo data that have copies of a table's rows.
fn copies_of(table: &Table, catalog: &dyn Catalog) -> Result<Vec<Table>, String> {
    let start = format!("undo {} ", table.identity());
    let is_copy = |name: &String| match table.schema == STATE_SCHEMA {
        true => *name == format!("undo {}", table.name),
        false => name.strip_prefix(&start).is_some_and(|shape| !shape.contains(' ')),
    };
    let names = catalog.rows(&session::tables(STATE_SCHEMA))?.into_iter().flatten().flatten();
    Ok(names.filter(is_copy).map(|name| state_table(&name)).collect())
}
