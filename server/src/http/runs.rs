//! Starting runs, and their history.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use starwright_core::api::{AskRun, AskUndo, Draft, LastSteps, Run, Trends, Undo};

use super::reply::Body;
use super::route::{GET, POST, Route};
use super::{blocking, with_engine};
use crate::engine::Engine;
use crate::error::Result;
use crate::run;
use crate::store::Store;
use crate::warehouse::LockTimeout;

const LISTED: u32 = 100;
const CHARTED: u32 = 30;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct OfPlan {
    /// Lists only this plan's runs.
    plan: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(GET, "/api/runs", list, "The latest runs"),
        Route::changes(POST, "/api/runs", start, "Start, resume or rehearse a run"),
        Route::changes(POST, "/api/runs/{id}/cancel", cancel, "Stop a run, and roll back its steps in progress"),
        Route::changes(POST, "/api/undo/preview", preview_undo, "What an undo would change"),
        Route::changes(POST, "/api/undo", undo, "Undo the latest run that changed anything, or all from a run on"),
        Route::reads(GET, "/api/trends", trends, "Each interface's rows and time over past runs"),
        Route::reads(GET, "/api/runs/{id}", one, "One run, with its statements"),
        Route::reads(GET, "/api/last-steps", last_steps, "Each interface's latest step"),
    ]
}

/// Replies once the selection has passed its check. The run goes on whatever becomes of the request.
pub async fn start(State(store): State<Store>, Body(ask): Body<AskRun>) -> Result<Json<Run>> {
    let start = move || {
        let engine = Engine::for_run(&store, &ask, LockTimeout::Never(|_| ()))?;
        let prepared = run::prepare(&engine, &ask, None)?;
        let run = prepared.run().clone();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = run::execute(&engine, prepared, &mut |_| ()) {
                eprintln!("Run {} could not be recorded: {error}", run.id);
            }
        });
        Ok(Json(run))
    };
    blocking(start).await
}

pub async fn list(State(store): State<Store>, Query(OfPlan { plan }): Query<OfPlan>) -> Result<Json<Vec<Run>>> {
    with_engine(store, Draft::new(), move |engine| engine.history()?.latest(LISTED, plan.as_deref())).await
}

pub async fn cancel(State(store): State<Store>, Path(id): Path<i64>) -> Result<StatusCode> {
    with_engine(store, Draft::new(), move |engine| engine.history()?.cancel(id)).await.map(|_| StatusCode::NO_CONTENT)
}

pub async fn preview_undo(State(store): State<Store>, Body(ask): Body<AskUndo>) -> Result<Json<Undo>> {
    with_engine(store, Draft::new(), move |engine| run::preview_undo(&engine, ask.run)).await
}

pub async fn undo(State(store): State<Store>, Body(ask): Body<AskUndo>) -> Result<Json<Run>> {
    with_engine(store, Draft::new(), move |engine| run::undo(&engine, &ask)).await
}

pub async fn trends(State(store): State<Store>) -> Result<Json<Trends>> {
    with_engine(store, Draft::new(), |engine| engine.history()?.trends(CHARTED)).await
}

pub async fn one(State(store): State<Store>, Path(id): Path<i64>) -> Result<Json<Run>> {
    with_engine(store, Draft::new(), move |engine| engine.history()?.run(id)).await
}

pub async fn last_steps(State(store): State<Store>) -> Result<Json<LastSteps>> {
    with_engine(store, Draft::new(), |engine| engine.history()?.last_steps()).await
}
