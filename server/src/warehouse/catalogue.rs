//! The warehouse's tables, and its load state.

use starwright_core::api::Heading;
use starwright_core::flow::ORDER;
use starwright_core::load::state::{self, LoadState};
use starwright_core::load::{Catalog, tables};
use starwright_core::project::{DatastoreRef, Project, SharedMembers, Table, WarehouseKind};
use starwright_core::warehouse::duckdb::{TableInfo, schema, session};

use super::session::{Session, TextRows};
use crate::error::{Error, Result};

impl Catalog for Session {
    fn kind(&self) -> WarehouseKind {
        if self.lease.instance.lake.is_some() { WarehouseKind::DuckLake } else { WarehouseKind::DuckDb }
    }

    fn load_state(&self, table: &Table) -> Result<LoadState, String> {
        if let Some(known) = self.load_states.borrow().get(table) {
            return Ok(known.clone());
        }
        let json = if self.has_state { self.value(&state::read(table))? } else { None };
        let parsed = json.map(|json| serde_json::from_str(&json)).transpose();
        let found: LoadState =
            parsed.map_err(|error| format!("the load state of {table}: {error}"))?.unwrap_or_default();
        self.load_states.borrow_mut().insert(table.clone(), found.clone());
        Ok(found)
    }

    fn columns(&self, table: &Table) -> Result<Vec<Heading>, String> {
        Session::columns(self, table).map_err(|error| error.to_string())
    }

    fn rows(&self, query: &str) -> Result<TextRows, String> {
        Session::rows(self, query).map_err(|error| error.to_string())
    }
}

impl Session {
    pub fn table_info(&self, table: &Table) -> Result<TableInfo> {
        TableInfo::read(self, table).map_err(Error::Failed)
    }

    pub(crate) fn has_table(&self, table: &Table) -> Result<bool> {
        session::has_table(self, table).map_err(Error::Failed)
    }

    /// None if there is no such table or view.
    pub fn columns(&self, table: &Table) -> Result<Vec<Heading>> {
        session::stored_columns(self, table, self.has_table(table)?).map_err(Error::Failed)
    }

    /// A hierarchy's, once they and its closure are loaded.
    pub fn shared_members(&self, project: &Project, hierarchy: &DatastoreRef) -> Result<Option<SharedMembers>> {
        let Some((shared, table)) = project.shared_members(hierarchy).zip(project.table(hierarchy)) else {
            return Ok(None);
        };
        let is_loaded = !self.columns(&shared.table)?.is_empty() && !self.columns(&table.closure())?.is_empty();
        Ok(is_loaded.then_some(shared))
    }

    /// Whether a hierarchy keeps its members in the order of its input.
    pub fn is_ordered(&self, table: &Table) -> Result<bool> {
        Ok(self.columns(&tables::beside(table, tables::BOOKKEEPING))?.iter().any(|column| column.name == ORDER))
    }

    /// `None` for a warehouse that no run has touched.
    pub(crate) fn state_format(&self) -> Result<Option<u64>> {
        self.has_table(&state::state_table("format"))?.then(|| self.count(schema::READ_FORMAT)).transpose()
    }
}
