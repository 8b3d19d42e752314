//! A rehearsal is an ordinary run on a copy of the warehouse in a DuckDB file, which also notes what each step changes.

use std::fs;
use std::path::Path;

use crate::warehouse::new_duckdb;
use duckdb::Config;
use starwright_core::api::{Heading, Rehearsed, Rows};
use starwright_core::flow::Target;
use starwright_core::inspect::rehearsal;
use starwright_core::load::carried::rejects;
use starwright_core::warehouse::duckdb::session;

use super::pass::pass;
use super::prepared::{OnEvent, PreparedRun, awaiting_warehouse};
use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::warehouse::{Session, Warehouse};

pub(super) fn rehearse(engine: &Engine, prepared: &mut PreparedRun, on_event: OnEvent) -> Result<()> {
    let folder = engine.history()?.path_of(prepared.run().id, "rehearsal");
    fs::create_dir_all(&folder).at(folder.display())?;
    let own_name = engine.warehouse.path().file_name().filter(|_| engine.warehouse.lake().is_none());
    let copy = folder.join(own_name.unwrap_or("lake.duckdb".as_ref()));
    let outcome = awaiting_warehouse(engine, prepared, on_event, |engine| copy_warehouse(engine, &copy))
        .and_then(|()| pass(&Engine { warehouse: Warehouse::new(copy), ..engine.clone() }, prepared, on_event));
    outcome.and(fs::remove_dir_all(&folder).at(folder.display()))
}

/// Closing the file after copying it drops DuckDB's lock, so that is the last thing done under the lock.
fn copy_warehouse(engine: &Engine, copy: &Path) -> Result<()> {
    if engine.warehouse.lake().is_some() {
        return engine
            .copy_lake_to(copy)
            .and_then(|()| engine.warehouse.pass_erasures_to(&Warehouse::new(copy.to_owned())));
    }
    let _lock = engine.lock_warehouse("a rehearsal that is copying it")?;
    let path = engine.warehouse.path();
    engine.warehouse.pass_erasures_to(&Warehouse::new(copy.to_owned()))?;
    if !path.exists() {
        return Ok(());
    }
    // It keeps other programs from writing meanwhile.
    let reader = new_duckdb(Config::default())?;
    let attached = reader.execute_batch(&session::attach(&path.to_string_lossy(), true));
    attached.map_err(|error| engine.warehouse.refusal(&error))?;
    if engine.warehouse.log().exists() {
        fs::copy(engine.warehouse.log(), Warehouse::new(copy.to_owned()).log()).at("a copy of the warehouse")?;
    }
    fs::copy(path, copy).map(drop).at("a copy of the warehouse")
}

/// Gives the number of rows.
pub(super) fn before(session: &Session, target: &Target) -> Result<u64> {
    session.execute(&rehearsal::keep_before(target))
}

pub(super) fn after(session: &Session, target: &Target, rows_before: u64) -> Result<Rehearsed> {
    let heading = |(name, column): (&String, &starwright_core::project::Column)| Heading {
        name: name.clone(),
        data_type: column.data_type.clone(),
    };
    let [before, after] = rehearsal::differences(target).map(|query| -> Result<Rows> {
        let rows = session.rows(&query)?;
        let total = rows.first().and_then(|row| row.first()?.as_ref()?.parse().ok()).unwrap_or_default();
        let rows = rows.into_iter().map(|row| row.into_iter().skip(1).collect()).collect();
        Ok(Rows { columns: target.declared().map(heading).collect(), rows, total })
    });
    let rows_after = session.count(&rehearsal::count_after(target))?;
    let rejects = session.list(&rejects::first_reasons(&target.table))?;
    Ok(Rehearsed {
        rejects,
        target: target.reference.to_string(),
        rows_before,
        rows_after,
        before: before?,
        after: after?,
    })
}
