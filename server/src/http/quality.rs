//! Rejects, `verify`, and the state of a table.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use starwright_core::api::{AskDatastore, AskDecision, AskRejects, Draft, Drafted, Rejects, TableState, Verified};

use super::reply::Body;
use super::route::{POST, Route};
use super::with_engine;
use crate::engine::rejects_as_rows;
use crate::error::Result;
use crate::files::spreadsheet_csv;
use crate::store::Store;

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(POST, "/api/rejects", rejects, "An interface's rejects"),
        Route::reads(POST, "/api/rejects.csv", download, "An interface's rejects as a file"),
        Route::changes(POST, "/api/rejects/decide", decide, "Correct, dismiss or reopen rejects"),
        Route::reads(POST, "/api/verify", verify, "Check a datastore's stored rows"),
        Route::reads(POST, "/api/table", table, "What the next load will change in a table"),
    ]
}

pub async fn rejects(State(store): State<Store>, Body(ask): Body<AskRejects>) -> Result<Json<Rejects>> {
    with_engine(store, Draft::new(), move |engine| engine.rejects(&ask)).await
}

pub async fn download(State(store): State<Store>, Body(ask): Body<AskRejects>) -> Result<Response> {
    let Json(text) =
        with_engine(store, Draft::new(), move |engine| spreadsheet_csv(rejects_as_rows(engine.rejects(&ask)?, true)))
            .await?;
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], text).into_response())
}

pub async fn decide(State(store): State<Store>, Body(ask): Body<AskDecision>) -> Result<Json<u64>> {
    with_engine(store, Draft::new(), move |engine| engine.decide(&ask)).await
}

pub async fn verify(State(store): State<Store>, Body(body): Body<Drafted<AskDatastore>>) -> Result<Json<Verified>> {
    with_engine(store, body.draft, move |engine| engine.verify(&body.ask.datastore, &engine.current_values()?)).await
}

pub async fn table(State(store): State<Store>, Body(body): Body<Drafted<AskDatastore>>) -> Result<Json<TableState>> {
    with_engine(store, body.draft, move |engine| engine.table_state(&body.ask.datastore)).await
}
