//! The designer and its API. Each handler is a thin caller of `store` or `engine`.

mod assets;
mod browse;
mod data;
mod guard;
mod project;
mod quality;
mod reply;
mod runs;
mod upload;

use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{any, get, post, put};
use starwright_core::api::Draft;

use crate::engine::{Engine, Patience};
use crate::error::{Context, Error, Result};
use crate::store::Store;

const MAX_BODY_BYTES: usize = 32 << 20;
/// A page is better told that a load has the warehouse than left waiting for all of it.
const PATIENCE: Patience = Patience::For(Duration::from_secs(10));

pub fn app(store: Store) -> Router {
    Router::new()
        .route("/api/project", get(project::snapshot))
        .route("/api/files", put(project::save))
        .route("/api/events", get(project::events))
        .route("/api/upload", put(upload::upload))
        .route("/api/resources", post(data::resources))
        .route("/api/reverse", post(data::reverse))
        .route("/api/rows", post(data::rows))
        .route("/api/samples", post(data::samples))
        .route("/api/types", post(data::types))
        .route("/api/preview", post(data::preview))
        .route("/api/check-expression", post(data::check_expression))
        .route("/api/sql", post(data::sql))
        .route("/api/export", post(data::export))
        .route("/api/members", post(browse::members))
        .route("/api/versions", post(browse::versions))
        .route("/api/branches", post(browse::branches))
        .route("/api/sheet", post(browse::sheet).put(browse::save_sheet))
        .route("/api/rejects", post(quality::rejects))
        .route("/api/rejects.csv", post(quality::download))
        .route("/api/rejects/decide", post(quality::decide))
        .route("/api/verify", post(quality::verify))
        .route("/api/table", post(quality::table))
        .route("/api/runs", get(runs::list).post(runs::start))
        .route("/api/runs/{id}", get(runs::one))
        .route("/api/last-steps", get(runs::last_steps))
        .route("/api/{*unknown}", any(async || Error::NotFound("there is no such route".to_owned())))
        .fallback(get(assets::serve))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::from_fn(guard::guard))
        .with_state(store)
}

/// Serves until the process is ended.
pub fn serve(store: Store, listener: std::net::TcpListener) -> Result<()> {
    listener.set_nonblocking(true).at("the server")?;
    // Deep expressions need more stack than tokio's default in a debug build.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build().at("the server")?;
    runtime
        .block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app(store)).await })
        .at("the server")
}

/// DuckDB and the disk block, so their work is kept off the threads that answer requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.at("the server")?
}

async fn with_engine<T: Send + 'static>(
    store: Store,
    draft: Draft,
    work: impl FnOnce(Engine) -> Result<T> + Send + 'static,
) -> Result<axum::Json<T>> {
    blocking(move || work(Engine::new(&store, store.drafted(&draft)?, PATIENCE))).await.map(axum::Json)
}
