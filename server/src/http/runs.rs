//! Starting runs, and their history.

use axum::Json;
use axum::extract::{Path, State};
use starwright_core::api::{AskRun, Draft, LastSteps, Run};

use super::reply::Body;
use super::route::{GET, POST, Route};
use super::{blocking, with_engine};
use crate::engine::{Engine, Patience};
use crate::error::Result;
use crate::store::Store;

const LISTED: u32 = 100;

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(GET, "/api/runs", list, "The latest runs"),
        Route::changes(POST, "/api/runs", start, "Start a run"),
        Route::reads(GET, "/api/runs/{id}", one, "One run, with its statements"),
        Route::reads(GET, "/api/last-steps", last_steps, "Each interface's latest step"),
    ]
}

/// Replies once the selection has passed its check. The run goes on whatever becomes of the request.
pub async fn start(State(store): State<Store>, Body(ask): Body<AskRun>) -> Result<Json<Run>> {
    let start = move || {
        let engine = Engine::new(&store, store.project()?, Patience::Endless(|_| ()));
        let prepared = engine.prepare(&ask, None)?;
        let run = prepared.run().clone();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = engine.execute(prepared, &mut |_| ()) {
                eprintln!("Run {} could not be recorded: {error}", run.id);
            }
        });
        Ok(Json(run))
    };
    blocking(start).await
}

pub async fn list(State(store): State<Store>) -> Result<Json<Vec<Run>>> {
    with_engine(store, Draft::new(), |engine| engine.history()?.latest(LISTED)).await
}

pub async fn one(State(store): State<Store>, Path(id): Path<i64>) -> Result<Json<Run>> {
    with_engine(store, Draft::new(), move |engine| engine.history()?.run(id)).await
}

pub async fn last_steps(State(store): State<Store>) -> Result<Json<LastSteps>> {
    with_engine(store, Draft::new(), |engine| engine.history()?.last_steps()).await
}
