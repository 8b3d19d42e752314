//! Changes rows of a table for all time: in the table and in its undo data alike, so that no undo brings the earlier
//! values back, or takes the change for another program's.

use std::collections::BTreeMap;

use super::log::{LOG, Log};
use super::{ENTRY, Entry, HASH, described, hash_of};
use crate::api::Heading;
use crate::load::Catalog;
use crate::load::work::create;
use crate::project::Table;
use crate::sql::{self, Name, Text, joined};

const REHASHED: &str = "temp.undo_rehashed";

/// An `UPDATE` of a table that is called `old`. Each value must be the same whenever it is computed for a row.
pub struct Rewrite {
    /// Each column with its new value.
    pub values: Vec<(String, String)>,
    pub condition: String,
}

/// Which of a table's rows a rewrite is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    All,
    /// Only the copies in the entries before this one.
    CopiesBefore(i64),
}

/// The statements, which must commit together. `for_columns` is asked for each set of columns that the table has or had.
/// Where it gives `None`, the undo data up to the last copy with those columns goes.
pub fn rewrite(
    table: &Table,
    extent: Extent,
    for_columns: &dyn Fn(&[Heading]) -> Option<Rewrite>,
    catalog: &dyn Catalog,
) -> Result<Vec<String>, String> {
    let has_log = !catalog.columns(&Log::table())?.is_empty();
    let mut entries = if has_log { Log::entries(catalog, 1..=i64::MAX)? } else { Vec::new() };
    entries.retain(|entry| entry.table().identity() == table.identity() && entry.has_copies());
    let end = if let Extent::CopiesBefore(end) = extent { end } else { i64::MAX };
    let is_lost =
        |entry: &&Entry| entry.number < end && entry.copied > 0 && for_columns(&entry.info().columns).is_none();
    let mut statements = Vec::new();
    if let Some(last) = entries.iter().rfind(is_lost) {
        let first_kept = Log::read(catalog)?.entry_after_run_of(last.number);
        statements = Log::forget(catalog, first_kept)?;
        entries.retain(|entry| entry.number >= first_kept);
    }
    let shapes: BTreeMap<Table, &Entry> = entries.iter().map(|entry| (entry.copies(), entry)).collect();
    let now = Entry { columns: described(&catalog.columns(table)?), ..Entry::default() };
    let own = (extent == Extent::All && !now.columns.is_empty()).then(|| (sql::table(table), &now, "true".to_owned()));
    let copies = shapes
        .iter()
        .map(|(copies, entry)| (sql::table(copies), *entry, format!("{HASH} IS NULL AND {ENTRY} < {end}")));

    statements.push(create(REHASHED, "SELECT CAST(NULL AS UBIGINT) AS before, CAST(NULL AS UBIGINT) AS after LIMIT 0"));
    for (rows, shape, is_row) in own.into_iter().chain(copies) {
        let Some(Rewrite { values, condition }) = for_columns(&shape.info().columns) else { continue };
        if values.is_empty() {
            continue;
        }
        let condition = format!("{is_row} AND ({condition})");
        let value = |name: &str| {
            let data_type = shape.columns.iter().find(|(column, _)| column == name).map(|(_, data_type)| data_type);
            match values.iter().find(|(column, _)| column == name).zip(data_type) {
                Some(((_, value), data_type)) => format!("CAST({value} AS {data_type})"),
                None => Name(name).to_string(),
            }
        };
        // A row may have been hashed before the table gained its last columns.
        for width in shapes.values().map(|it| it.columns.len()).filter(|width| *width <= shape.columns.len()) {
            let columns = &shape.columns[..width];
            statements.push(format!(
                "INSERT INTO {REHASHED} SELECT {}, {} FROM {rows} AS old WHERE {condition}",
                hash_of(columns, |name| Name(name).to_string()),
                hash_of(columns, value)
            ));
        }
        let assignments = joined(values.iter().map(|(column, value)| format!("{} = {value}", Name(column))), ", ");
        statements.push(format!("UPDATE {rows} AS old SET {assignments} WHERE {condition}"));
    }
    for copies in shapes.keys() {
        statements.push(format!(
            "UPDATE {} SET {HASH} = new.after FROM (SELECT DISTINCT * FROM {REHASHED}) AS new WHERE {HASH} = new.before",
            sql::table(copies)
        ));
    }
    if has_log {
        let Table { schema, name } = table.identity();
        statements.push(format!(
            "UPDATE {LOG} SET record = json_merge_patch(record, '{{\"digest\": null}}')\n\
             WHERE lower(record ->> 'schema') = {} AND lower(record ->> 'name') = {}",
            Text(&schema),
            Text(&name)
        ));
    }
    Ok(statements)
}
