//! DuckDB does one thing at a time. A query that nobody waits for any more never starts, or else is cancelled.

use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use futures::channel::oneshot;
use futures::future::{Either, select};
use futures::lock::Mutex;
use leptos::task::spawn_local;
use starwright_core::project::DatastoreRef;
use starwright_core::sql::SqlError;

use super::duckdb::{self, Db, TextRows};
use super::samples::Table;
use crate::later::after_paint;

struct Engine {
    db: Db,
    loaded: BTreeMap<DatastoreRef, Weak<Table>>,
}

thread_local! {
    static ENGINE: Rc<Mutex<Option<Engine>>> = Rc::default();
}

/// Starts DuckDB ahead of its first use, when the server may be gone. A failure shows at that use.
pub fn warm() {
    spawn_local(async { drop(crate::later::load_after_paint().await) });
    spawn_local(async { drop(ready(&mut *ENGINE.with(Clone::clone).lock().await, &[]).await) });
}

async fn ready<'a>(slot: &'a mut Option<Engine>, tables: &[Arc<Table>]) -> Result<&'a Db, String> {
    let engine = match slot.take().filter(|engine| !engine.db.is_stopped()) {
        Some(engine) => engine,
        None => {
            after_paint().await;
            Engine { db: duckdb::open().await?, loaded: BTreeMap::new() }
        }
    };
    let Engine { db, loaded } = slot.insert(engine);
    for table in tables {
        if !loaded.get(&table.datastore).is_some_and(|known| known.ptr_eq(&Arc::downgrade(table))) {
            db.load(&table.load).await.map_err(|error| SqlError::parse(&error).to_string())?;
            loaded.insert(table.datastore.clone(), Arc::downgrade(table));
        }
    }
    Ok(db)
}

/// Runs `sql` on exactly these samples. The inner error is DuckDB's answer, and the outer one means that it gave none.
pub(super) async fn attempt(sql: &str, tables: &[Arc<Table>]) -> Result<Result<TextRows, String>, String> {
    let (sql, tables, (mut asker, answer)) = (sql.to_owned(), tables.to_vec(), oneshot::channel());
    // A task of its own keeps the turn until the worker is really free, whatever becomes of the asker.
    spawn_local(async move {
        let engine = ENGINE.with(Clone::clone);
        let mut turn = engine.lock().await;
        if asker.is_canceled() {
            return;
        }
        let outcome = match ready(&mut turn, &tables).await {
            Ok(_) if asker.is_canceled() => return,
            Ok(db) => match select(pin!(db.query(&sql, !tables.is_empty())), asker.cancellation()).await {
                Either::Left((Err(error), _)) if db.is_stopped() => Err(error),
                Either::Left((rows, _)) => Ok(rows),
                Either::Right((_, running)) => return db.cancel(running).await,
            },
            Err(error) => Err(error),
        };
        drop(asker.send(outcome));
    });
    answer.await.map_err(|cancelled| cancelled.to_string())?
}

pub async fn query(sql: &str, tables: &[Arc<Table>]) -> Result<TextRows, String> {
    attempt(sql, tables).await?.map_err(|error| SqlError::parse(&error).to_string())
}
