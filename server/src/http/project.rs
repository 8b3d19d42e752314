//! The project's files.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Extension, Json};
use chrono::NaiveDate;
use futures_util::{Stream, StreamExt, stream};
use starwright_core::api::{FileChange, Snapshot, Visitor};

use super::blocking;
use super::reply::Body;
use super::route::{GET, POST, PUT, Route};
use super::watcher::{Stamps, Watcher};
use crate::error::Result;
use crate::store::Store;

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(GET, "/api/project", snapshot, "The project's files"),
        Route::changes(PUT, "/api/files", save, "Save files, all or none; 409 if one has changed since it was read"),
        Route::reads(GET, "/api/example", last_day, "The last day of the example's data, or null in another project"),
        Route::changes(POST, "/api/example/advance", advance, "Move the example's data on by a day"),
        Route::reads(GET, "/api/events", events, "A stream that says when a project file or the data has changed"),
    ]
}

pub async fn snapshot(State(store): State<Store>, Extension(visitor): Extension<Visitor>) -> Result<Json<Snapshot>> {
    blocking(move || store.snapshot()).await.map(|snapshot| Json(Snapshot { visitor, ..snapshot }))
}

pub async fn save(
    State(store): State<Store>,
    visitor: Extension<Visitor>,
    Body(changes): Body<Vec<FileChange>>,
) -> Result<Json<Snapshot>> {
    let saving = store.clone();
    blocking(move || saving.save(&changes)).await?;
    snapshot(State(store), visitor).await
}

pub async fn last_day(State(store): State<Store>) -> Result<Json<Option<NaiveDate>>> {
    blocking(move || Ok(crate::example::last_day(&store))).await.map(Json)
}

pub async fn advance(State(store): State<Store>) -> Result<Json<NaiveDate>> {
    blocking(move || crate::example::advance(&store)).await.map(Json)
}

/// Says `changed` whenever a project file has. The events `files` and `loads` carry a stamp of the data files and of
/// the warehouse, at first and whenever it changes, so that a page can also tell what it has missed.
pub async fn events(
    State(store): State<Store>,
    Extension(watcher): Extension<Arc<Watcher>>,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let mut changes = watcher.subscribe(store).await;
    let first = changes.current();
    let mut known = Stamps { project: first.project, ..Stamps::default() };
    let later = stream::unfold(changes, async |mut changes| changes.next().await.map(|stamps| (stamps, changes)));
    let events = stream::iter([first]).chain(later).flat_map(move |now| {
        let before = std::mem::replace(&mut known, now);
        let stamped = |name: &str, before: Option<u64>, now: Option<u64>| {
            now.filter(|_| before != now).map(|stamp| Event::default().event(name).data(stamp.to_string()))
        };
        let project = (before.project != now.project).then(|| Event::default().data("changed"));
        let all = [project, stamped("files", before.files, now.files), stamped("loads", before.loads, now.loads)];
        stream::iter(all.into_iter().flatten().map(Ok))
    });
    let greeting = stream::iter([Ok(Event::default().retry(Duration::from_secs(1)))]);
    Sse::new(greeting.chain(events)).keep_alive(KeepAlive::default())
}
