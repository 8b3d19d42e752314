//! A model's tables on their way out of the warehouse: to a DuckDB file, or to PostgreSQL.

pub mod postgres;

use std::sync::Arc;

use crate::api::Heading;
use crate::project::{Datastore, DatastoreRef, Location, Project, Table};
use crate::sql::{self, Name, Text, aliased, joined};
use crate::warehouse::duckdb::comments::Comments;
use crate::words::did_you_mean;

/// A table with its declared columns.
pub struct ExportedTable {
    pub table: Table,
    pub datastore: Arc<Datastore>,
    /// For each declared column, its name and type in the warehouse.
    pub stored: Vec<Heading>,
}

/// The tables of a model. Where several datastores declare one table, that which is loaded counts.
pub fn tables<'a>(project: &'a Project, model: &'a str) -> Result<Vec<(&'a DatastoreRef, Table)>, String> {
    match project.models.get(model).map(|it| &it.location) {
        Some(Location::Schema(_)) => {}
        Some(_) => return Err(format!("`{model}` is not in the warehouse, so it has no tables to export")),
        None => return Err(format!("there is no model `{model}`{}", did_you_mean(model, project.models.keys()))),
    }
    let is_loaded = |own: &DatastoreRef| project.interfaces.values().any(|it| it.target.as_ref() == Some(own));
    let mut all: Vec<_> =
        project.datastores_of(model).filter_map(|(own, _)| Some((own, project.table(own)?))).collect();
    all.sort_by_cached_key(|(own, table)| (table.identity(), !is_loaded(own)));
    all.dedup_by_key(|(_, table)| table.identity());
    Ok(all)
}

pub fn attach_file(path: &str, alias: &str) -> String {
    format!("ATTACH {} AS {} (TYPE duckdb, READ_ONLY false)", Text(path), Name(alias))
}

/// It writes out the file's log, too.
pub fn detach_file(alias: &str) -> String {
    format!("DETACH {}", Name(alias))
}

impl ExportedTable {
    /// The statement that copies it into an attached file and gives the number of rows, between two others.
    pub fn copy_to_file(&self, alias: &str) -> [String; 3] {
        let schema = format!("{}.{}", Name(alias), Name(&self.table.schema));
        let copy = format!("{schema}.{}", Name(&self.table.name));
        let item = |(name, own): (&String, &Heading)| aliased(&Name(&own.name).to_string(), name);
        let items = joined(self.datastore.columns.keys().zip(&self.stored).map(item), ", ");
        [
            format!("CREATE SCHEMA IF NOT EXISTS {schema}"),
            format!("CREATE TABLE {copy} AS SELECT {items} FROM {}", sql::table(&self.table)),
            Comments::declared(&self.datastore).statements(&copy).join(";\n"),
        ]
    }
}
