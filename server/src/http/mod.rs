//! The designer and its API. Each handler is a thin caller of the layers below.

mod assets;
mod browse;
mod connection;
mod data;
mod gate;
mod guard;
mod openapi;
mod operate;
mod owner;
mod project;
mod quality;
mod query;
mod reply;
mod route;
mod runs;
mod service;
mod sessions;
mod testing;
mod upload;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Query, Request};
use axum::routing::{any, get};
use axum::{Extension, Router};
use starwright_core::api::Draft;
use tower::ServiceExt;

pub use gate::{Gate, PublicUrl, Token};
pub use owner::can_tell_owner;

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::store::Store;
use crate::warehouse::{LockTimeout, Watchdog};

const MAX_BODY_BYTES: usize = 32 << 20;
/// A page is better told that a load has the warehouse than left waiting for all of it.
const LOCK_TIMEOUT: LockTimeout = LockTimeout::After(Duration::from_secs(10));

/// For a preview, a sample or a download. A query has a shorter limit of its own.
const MAX_READING_TIME: Duration = Duration::from_secs(300);

fn routes() -> Vec<route::Route> {
    let mut routes = service::routes();
    routes.extend(project::routes());
    routes.extend(upload::routes());
    routes.extend(data::routes());
    routes.extend(browse::routes());
    routes.extend(quality::routes());
    routes.extend(testing::routes());
    routes.extend(query::routes());
    routes.extend(runs::routes());
    routes.extend(operate::routes());
    routes
}

pub fn app(store: Store, gate: Gate) -> Router {
    let (routes, gate) = (routes(), Arc::new(gate));
    let guard = guard::Guard::new(gate.clone(), &routes);
    let router = routes
        .into_iter()
        .fold(Router::new(), |router, route| router.route(route.path, route.handler))
        .route("/api/{*unknown}", any(async || Error::NotFound("there is no such route".to_owned())))
        .fallback(get(assets::serve))
        .layer(Extension(Arc::<watcher::Watcher>::default()))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::from_fn_with_state(guard, guard::guard));
    for_each_caller(router, store, gate)
}

#[derive(serde::Deserialize)]
struct Chosen {
    context: Option<String>,
    /// A JSON object, with values for the variables that have no default.
    set: Option<String>,
}

/// Any route takes `?context=NAME`, where an empty name is the project itself. Without it, the server's own serves.
/// The handler is given a store in that context, and with the caller's view of the data, so none can overlook either.
fn for_each_caller(routes: Router<Store>, store: Store, gate: Arc<Gate>) -> Router {
    let usual: Router = routes.clone().with_state(store.clone());
    Router::new().fallback(move |Query(Chosen { context, set }): Query<Chosen>, mut request: Request| {
        let caller = gate.caller(&request, &sessions::Sessions::of(&store));
        request.extensions_mut().insert(caller);
        if context.is_none() && set.is_none() && !caller.visitor.is_read_only {
            return usual.oneshot(request);
        }
        let chosen = context.map(|name| store.in_context(Some(name).filter(|name| !name.is_empty())));
        let mut store = chosen.unwrap_or(store);
        store.values = set.and_then(|set| serde_json::from_str(&set).ok()).unwrap_or_default();
        routes.with_state::<()>(if caller.visitor.is_read_only { store.for_viewer() } else { store }).oneshot(request)
    })
}

/// Serves until the process is ended.
pub fn serve(store: Store, gate: Gate, listener: std::net::TcpListener) -> Result<()> {
    listener.set_nonblocking(true).at("the server")?;
    // Deep expressions need more stack than tokio's default in a debug build.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build().at("the server")?;
    let trusts_owner = gate.trusts_owner;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener).at("the server")?;
        connection::accept(listener, app(store, gate), trusts_owner, connection::STALL_TIMEOUT).await
    })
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
    with_engine_for(MAX_READING_TIME, store, draft, work).await
}

async fn with_engine_for<T: Send + 'static>(
    limit: Duration,
    store: Store,
    draft: Draft,
    work: impl FnOnce(Engine) -> Result<T> + Send + 'static,
) -> Result<axum::Json<T>> {
    let watchdog = Watchdog::new(limit);
    // This future is dropped when its client goes away.
    let _guard = watchdog.stop_on_drop();
    let watched = move || {
        let mut engine = Engine::new(&store, store.drafted(&draft)?, LOCK_TIMEOUT);
        engine.watchdog = Some(watchdog.clone());
        watchdog.outcome(work(engine))
    };
    blocking(watched).await.map(axum::Json)
}
