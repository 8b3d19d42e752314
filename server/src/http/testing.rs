//! A project's tests, unsaved changes included.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use starwright_core::api::{AskInterface, AskTests, Drafted, TestOutcome};
use starwright_core::project::Test;

use super::reply::Body;
use super::route::{POST, Route};
use super::{with_engine, with_engine_for};
use crate::error::Result;
use crate::service;
use crate::store::Store;

/// The designer runs tests unasked, after each edit.
const MAX_TESTING_TIME: Duration = Duration::from_secs(60);

pub fn routes() -> Vec<Route> {
    vec![
        Route::reads(POST, "/api/tests", tests, "Run tests in memory"),
        Route::changes(POST, "/api/tests/make", make, "Propose a test, from an interface's first rows"),
    ]
}

pub async fn tests(State(store): State<Store>, Body(body): Body<Drafted<AskTests>>) -> Result<Json<Vec<TestOutcome>>> {
    with_engine_for(MAX_TESTING_TIME, store, body.draft, move |engine| {
        let run = |name: &String| {
            engine.watchdog.iter().try_for_each(|watchdog| watchdog.check())?;
            Ok(service::run_test(&engine, name))
        };
        service::tests_named(&engine.project, &body.ask.names)?.iter().map(run).collect()
    })
    .await
}

pub async fn make(State(store): State<Store>, Body(body): Body<Drafted<AskInterface>>) -> Result<Json<ProposedTest>> {
    with_engine(store, body.draft, move |engine| {
        let mut test = json!(service::make_test(&engine, &body.ask.interface)?);
        for (_, rows) in test.as_object_mut().into_iter().flatten().filter(|(_, it)| it.is_array() || it.is_object()) {
            write_as_text(rows);
        }
        Ok(ProposedTest(test))
    })
    .await
}

/// A test whose values are text, as all values of rows are here. Its file has numbers and booleans without quotes.
#[derive(Serialize, JsonSchema)]
pub struct ProposedTest(#[schemars(with = "Test")] Value);

fn write_as_text(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(write_as_text),
        Value::Object(fields) => fields.values_mut().for_each(write_as_text),
        Value::Number(_) | Value::Bool(_) => *value = Value::String(value.to_string()),
        Value::String(_) | Value::Null => {}
    }
}
