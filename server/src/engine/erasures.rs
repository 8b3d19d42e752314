//! What an engine's flows and sessions must know of erasures, and the new file that completes one.

use std::collections::BTreeSet;
use std::sync::Arc;

use duckdb::Config;
use starwright_core::flow::Flow;
use starwright_core::flow::erasure::{Design, Reach, sources_of};
use starwright_core::warehouse::duckdb::erase::{self, members};
use starwright_core::warehouse::duckdb::session;

use super::Engine;
use crate::error::{Context, Error, Result};
use crate::warehouse::{AccessScope, Erased, Replacement, Session, WarehouseLock, new_duckdb, text_rows};

/// Tells a connection the members of a subject, for the rows of these datastores and steps.
pub fn introduce(
    (engine, session): (&Engine, &Session),
    (reach, erased): (&Reach, &Erased),
    sources: &[String],
    has_undo: bool,
) -> Result<()> {
    session.execute(&members::set_secret(&erased.subject, &erased.secret))?;
    session.execute(&members::set_natural_keys(&erased.subject, &erased.members))?;
    let surrogate_keys = members::set_surrogate_keys((&engine.project, reach), sources, has_undo, session);
    surrogate_keys.map_err(Error::Failed)?.iter().try_for_each(|sql| session.execute(sql).map(drop))
}

/// The ids of those that the warehouse's file has been through.
pub fn applied_erasures(session: &Session) -> Result<BTreeSet<String>> {
    erase::applied(session).map(BTreeSet::from_iter).map_err(Error::Failed)
}

impl Engine {
    /// Where each subject's values are in this project.
    pub(crate) fn reaches(&self) -> Result<Vec<Arc<Reach>>> {
        let all = self.warehouse.erasures_for_loads()?;
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let design = Design::new(&self.project);
        Ok(all.into_iter().map(|erased| Arc::new(design.reach(erased.subject))).collect())
    }

    /// Until this is done, the flow's SQL finds no erased member on that connection.
    pub(crate) fn introduce_erased(&self, session: &Session, flow: &Flow) -> Result<()> {
        let all = if flow.erased.is_empty() { Vec::new() } else { self.warehouse.erasures_for_loads()? };
        for reach in &flow.erased {
            let erased = all.iter().find(|it| it.subject.id == reach.subject.id).ok_or_else(|| self.lost_erasures())?;
            introduce((self, session), (reach, erased), &sources_of(flow), false)?;
        }
        Ok(())
    }

    /// A file from before an erasure shows its rows to nobody until a load has erased the member again.
    pub(super) fn refuse_unerased(&self, session: &Session) -> Result<()> {
        let recorded = self.warehouse.erased_ids()?;
        if recorded.is_empty() || recorded.is_subset(&applied_erasures(session)?) {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "{} lacks an erasure, so it may have a person's values: the next run erases them, and it can't be read until then",
            self.warehouse.name()
        )))
    }

    pub(crate) fn lost_erasures(&self) -> Error {
        let remedy = match self.warehouse.shared_lake() {
            Some(_) => "copy that folder's files from the machine that erased them",
            None => "put that folder back, or restore a backup that was made after the last erasure",
        };
        Error::Failed(format!(
            "people were erased from {}, and their record is missing from {}, so a load would bring their values back: {remedy}",
            self.warehouse.name(),
            self.warehouse.erasures_folder().display()
        ))
    }

    /// The same as [`applied_erasures`] for a warehouse whose lock is held. One that is absent or damaged knows of none.
    pub(crate) fn erasures_of_closed_file(&self) -> Result<BTreeSet<String>> {
        let connection = new_duckdb(Config::default())?;
        let attached = connection.execute_batch(&session::attach(&self.warehouse.path().to_string_lossy(), true));
        let rows = attached.and_then(|()| text_rows(&connection, &erase::applied_ids())).unwrap_or_default();
        Ok(rows.into_iter().flatten().flatten().collect())
    }

    /// Puts a file with the same rows in the warehouse's place, and notes these erasures in it. The warehouse is closed.
    pub(crate) fn write_anew(&self, lock: &WarehouseLock, ids: &[String]) -> Result<()> {
        let (replacement, folder) = (Replacement::begin(&self.warehouse, lock)?, self.warehouse.state_folder());
        let connection = new_duckdb(Config::default())?;
        let attach = session::attach(&self.warehouse.path().to_string_lossy(), true);
        connection.execute_batch(&attach).map_err(|error| self.warehouse.refusal(&error))?;
        let scope = AccessScope { time_zone: self.zone()?.name().to_owned(), ..AccessScope::of_folder(&folder) };
        self.confine(&connection, &scope, &self.warehouse.spill_folder())?;
        let copy = erase::copy_to(&replacement.new_file().path().to_string_lossy(), ids);
        connection.execute_batch(&copy).at("a new file for the warehouse")?;
        // Closing the old file would drop the lock that keeps other programs from writing to it.
        replacement.put_in_place()
    }
}
