//! Published versions, schedules and backups.

use std::fs::File;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use chrono::Utc;
use starwright_core::api::{
    AskMove, AskPause, AskPlan, AskPublish, Draft, Drafted, Moved, Outlook, Scheduled, Version,
};

use super::data::download;
use super::reply::Body;
use super::route::{GET, POST, PUT, Route};
use super::{blocking, with_engine};
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::store::Store;
use crate::warehouse::LockTimeout;
use crate::{check, export, schedule, service};

const WAIT_TO_MOVE: std::time::Duration = std::time::Duration::from_secs(10);
const LISTED: usize = 100;

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(GET, "/api/published", versions, "The published versions, newest first, without their files"),
        Route::changes(POST, "/api/published", publish, "Publish the saved project; null if nothing differs"),
        Route::reads(GET, "/api/published/{number}", version, "One version, with its files"),
        Route::reads(GET, "/api/schedules", schedules, "The published schedules, with their next times"),
        Route::changes(PUT, "/api/schedules", pause, "Pause a schedule, or unpause it"),
        Route::reads(POST, "/api/outlook", outlook, "A plan's errors and next times, as it stands"),
        Route::changes(
            POST,
            "/api/backup",
            backup,
            "A backup of the warehouse, its history and the published versions",
        ),
        Route::changes(POST, "/api/move", move_warehouse, "Copy the warehouse to another kind, and use that"),
    ]
}

async fn versions(State(store): State<Store>) -> Result<Json<Vec<Version>>> {
    blocking(move || store.versions(LISTED)).await.map(Json)
}

async fn version(State(store): State<Store>, Path(number): Path<u32>) -> Result<Json<Version>> {
    blocking(move || store.version(number)).await.map(Json)
}

async fn publish(State(store): State<Store>, Body(ask): Body<AskPublish>) -> Result<Json<Option<Version>>> {
    blocking(move || schedule::publish(&store, &ask, Utc::now())).await.map(Json)
}

async fn schedules(State(store): State<Store>) -> Result<Json<Vec<Scheduled>>> {
    blocking(move || schedule::list(&store.in_own_context(), Utc::now())).await.map(Json)
}

async fn pause(State(store): State<Store>, Body(ask): Body<AskPause>) -> Result<Json<Scheduled>> {
    blocking(move || schedule::pause(&store.in_own_context(), &ask, Utc::now())).await.map(Json)
}

async fn outlook(State(store): State<Store>, Body(body): Body<Drafted<AskPlan>>) -> Result<Json<Outlook>> {
    with_engine(store, body.draft, move |engine| check::outlook(&engine, &body.ask.plan)).await
}

async fn move_warehouse(State(store): State<Store>, Body(ask): Body<AskMove>) -> Result<Json<Moved>> {
    // It is no read, so it has no time limit, and goes on if the browser leaves.
    let engine = |store: &Store| Ok::<_, Error>(Engine::new(store, store.project()?, LockTimeout::After(WAIT_TO_MOVE)));
    blocking(move || service::move_warehouse(&store, &engine(&store)?, &ask)).await.map(Json)
}

/// The file has no name, so it is gone once it is closed.
async fn backup(State(store): State<Store>) -> Result<Response> {
    let file = with_engine(store.clone(), Draft::new(), move |engine| {
        let file = export::temporary_file(&engine)?;
        let read = File::open(file.path()).at("the backup")?;
        service::write_backup(&store, &engine, &file.into_file()).map(|_| read)
    });
    file.await.map(|Json(file)| download(file))
}
