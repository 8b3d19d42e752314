//! Moves a warehouse to another kind. The old one stays as it is, and the project's setting changes last of all. So a
//! move that is cut short can be done again.

mod destination;
mod setting;
mod state;

use std::time::Duration;

use starwright_core::api::{AskMove, Moved};
use starwright_core::project::WarehouseKind;
use starwright_core::warehouse::ducklake::snapshots::MOVE;
use starwright_core::warehouse::moving::{self, Inventory};

use super::backup::refuse_running;
use crate::engine::Engine;
use crate::erase;
use crate::error::{Context, Error, Result};
use crate::store::Store;
use crate::warehouse::{Access, LockTimeout, lake};

/// Long enough for a dead loader's lease to expire. The holder may be this very move, under another name for one lake.
const WAIT_FOR_NEW: LockTimeout = LockTimeout::After(Duration::from_secs(30));

pub fn move_warehouse(store: &Store, old: &Engine, AskMove { to }: &AskMove) -> Result<Moved> {
    let new = Engine::new(store, setting::redirected(&old.without_context, old, to)?, WAIT_FOR_NEW);
    destination::refuse_place(old, &new, to)?;
    if !old.warehouse.may_exist() || old.open(Access::Read, []).is_ok_and(|session| !session.has_state) {
        let name = old.warehouse.name();
        return Err(Error::NotFound(format!("nothing is loaded in {name} yet, so there is nothing to move")));
    }
    // This finishes what an erasure has left, and takes note of other programs' writes.
    let session = erase::open_for_loading(old, &[])?;
    session.announce(MOVE);
    refuse_running(&old.history()?)?;
    state::refuse_another(old, &new)?;
    let inventory = Inventory::read(&session).map_err(Error::Failed)?;
    inventory.obstacle(new.warehouse.kind()).map_or(Ok(()), |why| Err(Error::Failed(why)))?;
    let extras = moving::extras(&session).map_err(Error::Failed)?;
    let is_due = !destination::has_it_already(&new, &inventory)?;

    // Each kind gives its contents as a DuckDB file, and keeps every load out until the end.
    let (file, _lease, _lock) = match old.warehouse.kind() {
        WarehouseKind::DuckDb => (old.warehouse.path().to_owned(), None, Some(session.close_keeping_lock()?)),
        WarehouseKind::DuckLake => {
            // The next writer deletes what a kill leaves there.
            let scratch = tempfile::tempdir_in(old.warehouse.spill_folder()).at("a temporary folder")?;
            let file = scratch.path().join("old.duckdb");
            is_due.then(|| lake::copy_to_file(&session, &file)).transpose()?;
            (file, Some((scratch, session)), None)
        }
    };
    let copy = new.open_for_writing_with(file.parent().unwrap_or(&file))?;
    copy.announce_move();
    is_due.then(|| destination::fill(&copy, &file, &inventory)).transpose()?;
    let left_behind = destination::add_extras(&new, &copy, extras)?;
    copy.failpoint()?;
    state::copy(old, &new)?;
    copy.failpoint()?;
    copy.close()?;
    let published =
        setting::switch(store, old, to).at("the warehouse is copied, but the project still has the old one")?;
    old.warehouse.note_move(&to.to_string())?;
    state::hand_over_caches(old, &new);

    let ((tables, rows), from) = (inventory.size(), old.project.settings.warehouse_in_use());
    Ok(Moved { from, to: to.clone(), tables, rows, left_behind, published })
}
