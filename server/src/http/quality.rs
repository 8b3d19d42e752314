//! Rejects, `verify`, and the state of a table.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use starwright_core::api::{
    AskDatastore, AskDecision, AskErase, AskExport, AskInterface, AskRejects, AskTrace, Draft, Drafted, Erasure,
    ExportFormat, Exported, Forecast, Question, Rejects, RowTrace, Rows, TableState, Verified,
};

use super::reply::Body;
use super::route::{POST, Route};
use super::with_engine;
use crate::engine::Engine;
use crate::error::Result;
use crate::service::rejects_as_rows;
use crate::store::Store;
use crate::{service, step};

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(POST, "/api/rejects", rejects, "An interface's rejects"),
        Route::reads(POST, "/api/rejects.csv", download, "An interface's rejects as a file"),
        Route::reads(POST, "/api/rejects.xlsx", workbook, "Rejects as an Excel workbook"),
        Route::changes(POST, "/api/rejects/decide", decide, "Correct, dismiss or reopen rejects"),
        Route::reads(
            POST,
            "/api/verify",
            verify,
            "Check a datastore's stored rows, and compare them with their sources",
        ),
        Route::reads(POST, "/api/trace", trace, "Where a row came from, and where it went"),
        Route::changes(POST, "/api/erase", erase, "Erase a member's personal values, or list what that would touch"),
        Route::reads(POST, "/api/reload", reload, "What a reload of an interface would ask, or null"),
        Route::reads(POST, "/api/forecast", forecast, "What the next run of an interface will do"),
        Route::reads(POST, "/api/deliveries", files, "A datastore's files, and which each interface has loaded"),
        Route::reads(POST, "/api/table", table, "What the next load will change in a table"),
    ]
}

pub async fn rejects(State(store): State<Store>, Body(ask): Body<AskRejects>) -> Result<Json<Rejects>> {
    with_engine(store, Draft::new(), move |engine| service::rejects(&engine, &ask)).await
}

pub async fn download(State(store): State<Store>, Body(ask): Body<AskRejects>) -> Result<Response> {
    let Json(text) = with_engine(store, Draft::new(), move |engine| {
        Ok(rejects_as_rows(service::rejects(&engine, &ask)?, true).spreadsheet_csv())
    })
    .await?;
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], text).into_response())
}

pub async fn workbook(State(store): State<Store>, Body(ask): Body<AskRejects>) -> Result<Response> {
    let workbook = move |engine: Engine| {
        let of = Exported::Rows(rejects_as_rows(service::rejects(&engine, &ask)?, true));
        super::data::exported(&engine, AskExport { of, format: ExportFormat::Excel })
    };
    with_engine(store, Draft::new(), workbook).await.map(|Json(file)| super::data::download(file))
}

pub async fn decide(State(store): State<Store>, Body(ask): Body<AskDecision>) -> Result<Json<u64>> {
    with_engine(store, Draft::new(), move |engine| service::decide(&engine, &ask)).await
}

pub async fn erase(State(store): State<Store>, Body(ask): Body<AskErase>) -> Result<Json<Erasure>> {
    with_engine(store, Draft::new(), move |engine| crate::erase::erase(&engine, &ask)).await
}

pub async fn verify(State(store): State<Store>, Body(body): Body<Drafted<AskDatastore>>) -> Result<Json<Verified>> {
    with_engine(store, body.draft, move |engine| {
        service::verify(&engine, &body.ask.datastore, &engine.current_values()?)
    })
    .await
}

pub async fn trace(State(store): State<Store>, Body(body): Body<Drafted<AskTrace>>) -> Result<Json<RowTrace>> {
    with_engine(store, body.draft, move |engine| service::trace(&engine, &body.ask.of, &engine.current_values()?)).await
}

pub async fn table(State(store): State<Store>, Body(body): Body<Drafted<AskDatastore>>) -> Result<Json<TableState>> {
    with_engine(store, body.draft, move |engine| service::table_state(&engine, &body.ask.datastore)).await
}

pub async fn files(State(store): State<Store>, Body(body): Body<Drafted<AskDatastore>>) -> Result<Json<Rows>> {
    with_engine(store, body.draft, move |engine| service::deliveries(&engine, &body.ask.datastore)).await
}

pub async fn forecast(State(store): State<Store>, Body(body): Body<Drafted<AskInterface>>) -> Result<Json<Forecast>> {
    with_engine(store, body.draft, move |engine| {
        step::forecast(&engine, &body.ask.interface, &engine.current_values()?)
    })
    .await
}

pub async fn reload(
    State(store): State<Store>,
    Body(body): Body<Drafted<AskInterface>>,
) -> Result<Json<Option<Question>>> {
    with_engine(store, body.draft, move |engine| {
        step::question_of_reload(&engine, &body.ask.interface, &engine.current_values()?)
    })
    .await
}
