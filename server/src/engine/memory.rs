//! A warehouse in memory, for a test.

use std::path::Path;

use duckdb::Config;
use starwright_core::project::{Project, WAREHOUSE};
use starwright_core::warehouse::duckdb::erase::lineage;
use starwright_core::warehouse::duckdb::{schema, session};

use super::Engine;
use crate::error::Result;
use crate::warehouse::{Access, AccessScope, Lease, Session, Warehouse, new_duckdb};

impl Engine {
    /// An engine whose every path is in this empty folder, so that it finds no source, warehouse, history or erasure.
    pub(crate) fn apart(&self, project: Project, folder: &Path) -> Self {
        let warehouse = Warehouse::new(folder.join("warehouse.duckdb"));
        Self { project, root: folder.to_owned(), warehouse, version: None, given: Default::default(), ..self.clone() }
    }

    /// On an empty warehouse that lasts as long as the session and its forks. It reaches the engine's folder alone.
    pub(crate) fn open_in_memory(&self) -> Result<Session> {
        let scope = AccessScope {
            time_zone: self.zone()?.name().to_owned(),
            folders: [self.root.join("").to_string_lossy().into_owned()].into(),
            is_warehouse_in_memory: true,
            ..AccessScope::default()
        };
        let connection = new_duckdb(Config::default().threads(1)?)?;
        connection.execute_batch(&session::attach_memory(WAREHOUSE))?;
        self.confine(&connection, &scope, &self.root.join("spill"))?;
        let mut session =
            Session::on(Lease::first(connection, scope, None, None), self.session_context(Access::None)?)?;
        session.execute_together(&schema::create())?;
        session.execute(&lineage::create())?;
        session.has_state = true;
        Ok(session)
    }
}
