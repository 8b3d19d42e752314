//! Questions about the data behind a project, unsaved changes included.

use std::fs::File;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use starwright_core::api::{
    AskCounts, AskDetected, AskExport, AskExpression, AskImport, AskInterface, AskOdiImport, AskPreview, AskResources,
    AskReverse, AskRows, Checked, Connected, Detected, Drafted, Imported, MarkedRows, NodeCounts, Reversed, Sample,
    Statement, Types,
};
use tokio_util::io::ReaderStream;

use super::reply::Body;
use super::route::{POST, Route};
use super::{with_engine, with_engine_for};
use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::store::Store;
use crate::{export, service, step};

/// Counts are made unasked, and meanwhile a run may have to wait for the warehouse.
const MAX_COUNTING_TIME: Duration = Duration::from_secs(20);

/// Exports are large, and come as Base64.
const MAX_ODI_BYTES: usize = 256 << 20;

type Ask<T> = Body<Drafted<T>>;

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(POST, "/api/resources", resources, "A model's files, tables and views"),
        Route::reads(POST, "/api/connection", connection, "Test a model's database, and list its tables and views"),
        Route::reads(POST, "/api/rows", rows, "A datastore's first rows"),
        Route::reads(POST, "/api/samples", samples, "A sample of each of an interface's sources"),
        Route::reads(POST, "/api/types", types, "The types of an interface's expressions"),
        Route::reads(POST, "/api/preview", preview, "A node's first rows, from all of the data"),
        Route::reads(
            POST,
            "/api/counts",
            counts,
            "The rows of a dataset's joins, filters and lookups, on all of the data",
        ),
        Route::reads(POST, "/api/check-expression", check_expression, "Try an expression on all of the data"),
        Route::reads(POST, "/api/sql", sql, "The statements that a run would execute"),
        Route::reads(POST, "/api/export", export, "Rows as a CSV, Excel or Parquet file"),
        Route::changes(POST, "/api/import", import, "Propose an interface for a query, or one in SQL for a drawing"),
        Route::changes(POST, "/api/import-odi", import_odi, "Propose the objects for some exports from ODI"),
        // These two show the columns that no datastore declares too.
        Route::changes(POST, "/api/reverse", reverse, "Propose datastores for a model's resources"),
        Route::changes(POST, "/api/detected", detected, "How a datastore's file is read, and its first lines"),
    ]
}

pub async fn resources(State(store): State<Store>, Body(body): Ask<AskResources>) -> Result<Json<Vec<String>>> {
    with_engine(store, body.draft, move |engine| service::resources(&engine, &body.ask.model)).await
}

pub async fn import(State(store): State<Store>, Body(body): Ask<AskImport>) -> Result<Json<Imported>> {
    with_engine(store, body.draft, move |engine| service::import(&engine, &body.ask)).await
}

pub async fn import_odi(
    State(store): State<Store>,
    Body(Drafted { draft, ask }): Body<Drafted<AskOdiImport>, MAX_ODI_BYTES>,
) -> Result<Json<Imported>> {
    let import = move |engine| service::import_odi(&engine, &service::odi_export_in(&ask.files)?, ask.replace);
    with_engine(store, draft, import).await
}

pub async fn connection(State(store): State<Store>, Body(body): Ask<AskResources>) -> Result<Json<Connected>> {
    with_engine(store, body.draft, move |engine| service::connection(&engine, &body.ask.model)).await
}

pub async fn reverse(State(store): State<Store>, Body(body): Ask<AskReverse>) -> Result<Json<Vec<Reversed>>> {
    with_engine(store, body.draft, move |engine| service::reverse(&engine, &body.ask.model, &body.ask.resources)).await
}

pub async fn rows(State(store): State<Store>, Body(body): Ask<AskRows>) -> Result<Json<MarkedRows>> {
    with_engine(store, body.draft, move |engine| service::rows(&engine, &body.ask)).await
}

pub async fn samples(State(store): State<Store>, Body(body): Ask<AskInterface>) -> Result<Json<Vec<Sample>>> {
    with_engine(store, body.draft, move |engine| service::samples(&engine, &body.ask.interface)).await
}

pub async fn types(State(store): State<Store>, Body(body): Ask<AskInterface>) -> Result<Json<Types>> {
    with_engine(store, body.draft, move |engine| service::types(&engine, &body.ask.interface)).await
}

pub async fn preview(State(store): State<Store>, Body(body): Ask<AskPreview>) -> Result<Json<MarkedRows>> {
    with_engine(store, body.draft, move |engine| service::preview(&engine, &body.ask)).await
}

pub async fn counts(State(store): State<Store>, Body(body): Ask<AskCounts>) -> Result<Json<Option<NodeCounts>>> {
    with_engine_for(MAX_COUNTING_TIME, store, body.draft, move |engine| service::counts(&engine, &body.ask)).await
}

pub async fn check_expression(State(store): State<Store>, Body(body): Ask<AskExpression>) -> Result<Json<Checked>> {
    with_engine(store, body.draft, move |engine| service::check_expression(&engine, &body.ask)).await
}

pub async fn export(State(store): State<Store>, Body(Drafted { draft, ask }): Ask<AskExport>) -> Result<Response> {
    with_engine(store, draft, move |engine| exported(&engine, ask)).await.map(|Json(file)| download(file))
}

/// It has no name, so it is gone once it is closed.
pub fn exported(engine: &Engine, AskExport { of, format }: AskExport) -> Result<File> {
    let mut file = export::temporary_file(engine)?;
    export::to_file(engine, of, format, &mut file)?;
    File::open(file.path()).at("the export")
}

pub fn download(file: File) -> Response {
    let bytes = axum::body::Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 << 10));
    ([(CONTENT_TYPE, "application/octet-stream")], bytes).into_response()
}

pub async fn detected(State(store): State<Store>, Body(body): Ask<AskDetected>) -> Result<Json<Detected>> {
    with_engine(store, body.draft, move |engine| service::detected(&engine, &body.ask)).await
}

pub async fn sql(State(store): State<Store>, Body(body): Ask<AskInterface>) -> Result<Json<Vec<Statement>>> {
    with_engine(store, body.draft, move |engine| {
        Ok(step::explain(&engine, &body.ask.interface, &engine.current_values()?)?.1)
    })
    .await
}
