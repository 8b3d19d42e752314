//! Questions about the data behind a project, unsaved changes included.

use axum::Json;
use axum::extract::State;
use starwright_core::api::{
    AskExport, AskExpression, AskInterface, AskPreview, AskResources, AskReverse, AskRows, Checked, Drafted, Reversed,
    Rows, Sample, Types,
};
use starwright_core::plan::Statement;

use super::reply::Body;
use super::route::{POST, Route};
use super::with_engine;
use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::store::Store;

type Ask<T> = Body<Drafted<T>>;

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(POST, "/api/resources", resources, "A model's files, tables and views"),
        Route::reads(POST, "/api/reverse", reverse, "Propose datastores for a model's resources"),
        Route::reads(POST, "/api/rows", rows, "A datastore's first rows"),
        Route::reads(POST, "/api/samples", samples, "A sample of each of an interface's sources"),
        Route::reads(POST, "/api/types", types, "The types of an interface's expressions"),
        Route::reads(POST, "/api/preview", preview, "A node's first rows, from all of the data"),
        Route::reads(POST, "/api/check-expression", check_expression, "Try an expression on all of the data"),
        Route::reads(POST, "/api/sql", sql, "The statements that a run would execute"),
        Route::reads(POST, "/api/export", export, "A datastore's rows as a file"),
    ]
}

pub async fn resources(State(store): State<Store>, Body(body): Ask<AskResources>) -> Result<Json<Vec<String>>> {
    with_engine(store, body.draft, move |engine| engine.resources(&body.ask.model)).await
}

pub async fn reverse(State(store): State<Store>, Body(body): Ask<AskReverse>) -> Result<Json<Vec<Reversed>>> {
    with_engine(store, body.draft, move |engine| engine.reverse(&body.ask.model, &body.ask.resources)).await
}

pub async fn rows(State(store): State<Store>, Body(body): Ask<AskRows>) -> Result<Json<Rows>> {
    with_engine(store, body.draft, move |engine| engine.rows(&body.ask)).await
}

pub async fn samples(State(store): State<Store>, Body(body): Ask<AskInterface>) -> Result<Json<Vec<Sample>>> {
    with_engine(store, body.draft, move |engine| engine.samples(&body.ask.interface)).await
}

pub async fn types(State(store): State<Store>, Body(body): Ask<AskInterface>) -> Result<Json<Types>> {
    with_engine(store, body.draft, move |engine| engine.types(&body.ask.interface)).await
}

pub async fn preview(State(store): State<Store>, Body(body): Ask<AskPreview>) -> Result<Json<Rows>> {
    with_engine(store, body.draft, move |engine| engine.preview(&body.ask)).await
}

pub async fn check_expression(State(store): State<Store>, Body(body): Ask<AskExpression>) -> Result<Json<Checked>> {
    with_engine(store, body.draft, move |engine| engine.check_expression(&body.ask)).await
}

pub async fn export(State(store): State<Store>, Body(Drafted { draft, ask }): Ask<AskExport>) -> Result<Vec<u8>> {
    let export = move |engine: Engine| {
        let folder = tempfile::tempdir().at("a temporary folder")?;
        let path = folder.path().join(if ask.is_parquet { "rows.parquet" } else { "rows.csv" });
        engine.export(&ask.datastore, &path, ask.is_outline)?;
        std::fs::read(&path).at("the export")
    };
    with_engine(store, draft, export).await.map(|Json(bytes)| bytes)
}

pub async fn sql(State(store): State<Store>, Body(body): Ask<AskInterface>) -> Result<Json<Vec<Statement>>> {
    with_engine(store, body.draft, move |engine| engine.explain(&body.ask.interface, &engine.current_values()?)).await
}
