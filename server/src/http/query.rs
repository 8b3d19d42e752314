//! A user's own query.

use std::time::Duration;

use axum::Json;
use axum::extract::State;

use starwright_core::api::{AskQuery, Draft, Queried};

use super::reply::Body;
use super::route::{POST, Route};
use super::with_engine;
use crate::error::{Error, Result};
use crate::service::{self, QueryLimits, whole};
use crate::store::Store;

pub fn routes() -> Vec<Route> {
    vec![Route::reads(POST, "/api/query", query, "Read the warehouse with one SELECT")]
}

async fn query(State(store): State<Store>, Body(ask): Body<AskQuery>) -> Result<Json<Queried>> {
    let (rows, seconds) = (ask.first.unwrap_or(AskQuery::MAX_ROWS), ask.seconds.unwrap_or(AskQuery::MAX_SECONDS));
    let time = Duration::try_from_secs_f64(seconds).ok();
    let time = time.filter(|_| rows <= AskQuery::MAX_ROWS && seconds <= AskQuery::MAX_SECONDS).ok_or_else(|| {
        Error::Usage(format!("a query gets at most {} rows and {} seconds", AskQuery::MAX_ROWS, AskQuery::MAX_SECONDS))
    })?;
    let limits = QueryLimits { rows, megabytes: AskQuery::MAX_MEGABYTES, time };
    with_engine(store, Draft::new(), move |engine| {
        let found = service::first_rows(&engine.at_run(ask.at)?, &ask.sql, limits)?;
        if ask.first.is_some() { Ok(found) } else { whole(found, limits) }
    })
    .await
}
