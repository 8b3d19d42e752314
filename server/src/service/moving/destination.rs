//! The new warehouse: where it may be, and how it is filled.

use std::path::Path;

use starwright_core::diagnostic::Diagnostic;
use starwright_core::format;
use starwright_core::project::{Object, S3Url, WarehouseSetting};
use starwright_core::warehouse::moving::{self, Extra, Inventory};

use crate::check;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::history::History;
use crate::warehouse::{Access, Session};

/// It reaches no server.
pub fn refuse_place(old: &Engine, new: &Engine, to: &WarehouseSetting) -> Result<()> {
    let refusal = |used: &str| format!("the warehouse can't move there: {used}");
    let refuse = |path: &Path| check::refuse_replacing(old, path, refusal);
    refuse_new_errors(old, new)?;
    refuse(new.warehouse.path())?;
    refuse(&History::file(&new.warehouse.state_folder()))?;
    match to {
        WarehouseSetting::File(name) if name.contains("://") || !check::is_duckdb_file(name.as_ref()) => {
            Err(Error::Usage("the new warehouse is a lake, or a file on disk that ends in .duckdb".to_owned()))
        }
        WarehouseSetting::File(_) => Ok(()),
        WarehouseSetting::Lake(lake) if old.warehouse.lake().and_then(|it| it.server()) == Some(&lake.catalog) => {
            Err(Error::Failed(refusal("a database holds one catalogue, and that one has the old lake's")))
        }
        WarehouseSetting::Lake(lake) => match S3Url::parse(&lake.files) {
            Ok(prefix) => check::refuse_replacing_object(old, &prefix, refusal),
            Err(_) => refuse(&old.root.join(&lake.files)),
        },
    }
}

/// What `check` would find only after the move.
fn refuse_new_errors(old: &Engine, new: &Engine) -> Result<()> {
    let [before, mut after] = [old, new].map(|it| starwright_core::check::structure(&it.project));
    after.retain(|it| it.is_error() && !before.contains(it));
    match after.iter().find(|it| it.place.file == Object::Settings.file()) {
        // That file doesn't have the setting yet.
        Some(Diagnostic { message, .. }) => Err(Error::Usage(format!("the warehouse can't move there: {message}"))),
        None if after.is_empty() => Ok(()),
        None => Err(Error::Invalid(format::locate(&new.project, after))),
    }
}

/// As after a move that was cut short. Any other tables there are left alone.
pub fn has_it_already(new: &Engine, inventory: &Inventory) -> Result<bool> {
    let session = new.open(Access::Read, [])?;
    let tables = moving::tables(&session).map_err(Error::Failed)?;
    if tables.is_empty() {
        return Ok(false);
    }
    if inventory.has_just(&tables) && difference(inventory, &session)?.is_none() {
        return Ok(true);
    }
    Err(Error::Exists(format!("{} has other tables already: delete it, or choose another place", new.warehouse.name())))
}

fn difference(inventory: &Inventory, copy: &Session) -> Result<Option<String>> {
    Ok(inventory.difference(&Inventory::read(copy).map_err(Error::Failed)?))
}

/// It is one transaction, which commits only if the copy equals the old warehouse.
pub fn fill(session: &Session, file: &Path, inventory: &Inventory) -> Result<()> {
    session.execute(&moving::attach_old(&file.to_string_lossy()))?;
    let filled = session.atomically(|| {
        for (table, sql) in inventory.copy() {
            session.execute(&sql).at(table)?;
        }
        let fault = difference(inventory, session)?.map(|it| Error::Failed(format!("in the copy, {it}")));
        fault.map_or_else(|| session.failpoint(), Err)
    });
    filled.at("nothing was moved")?;
    session.execute(&moving::detach_old()).map(drop)
}

/// Gives the names of those that the new warehouse won't take.
pub fn add_extras(new: &Engine, session: &Session, mut extras: Vec<Extra>) -> Result<Vec<String>> {
    let there = moving::extras(session).map_err(Error::Failed)?;
    extras.retain(|extra| there.iter().all(|other| other.name != extra.name));
    // A view waits for those that it names.
    loop {
        let before = extras.len();
        extras.retain(|it| it.statements.is_empty() || session.execute_together(&it.statements).is_err());
        if extras.len() == before {
            break;
        }
    }
    let project = &new.project;
    let mut read = project.datastores.keys().filter_map(|reference| project.table(reference));
    let is_it = |extra: &&Extra, table: &_| extra.view.as_ref().is_some_and(|view| view.identity() == *table);
    if let Some(Extra { name, statements, .. }) =
        read.find_map(|table| extras.iter().find(|it| is_it(it, &table.identity())))
    {
        let warehouse = new.warehouse.name();
        let context =
            format!("the tables are copied, but the project reads {name}. Make that in {warehouse}, and move again");
        session.execute_together(statements).at(context)?;
    }
    // Else the next run would take all this for another program's work, and pass over no step.
    session.external_writes().inspect(|it| it.acknowledge());
    Ok(extras.into_iter().map(|extra| extra.name).collect())
}
