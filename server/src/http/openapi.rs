//! The OpenAPI document, made from the routes and from their handlers' signatures.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Response, Sse};
use axum::{Extension, Json};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use starwright_core::api::Failure;

use super::reply::Body;
use super::route::{Right, Route};

pub struct Operation<'a> {
    path: &'a str,
    schemas: &'a mut SchemaGenerator,
    json: Value,
    parameters: Vec<Value>,
}

pub fn document(routes: &[Route]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for Route { method, path, summary, needs, describe, .. } in routes {
        let method = method.as_str().to_lowercase();
        let words = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "api"].contains(word));
        let (description, security) = match needs {
            Right::None => ("Needs no token.", json!([])),
            Right::View => ("Only reads.", json!([{"token": []}, {"readOnlyToken": []}])),
            Right::Change => ("The read-only token is refused.", json!([{"token": []}])),
        };
        let json = json!({
            "operationId": words.fold(method.clone(), |id, word| format!("{id}_{word}")),
            "summary": summary,
            "description": description,
            "security": security,
            "responses": {"default": {"description": "A refusal or a failure", "content": content::<Failure>(&mut schemas)}},
        });
        let mut operation = Operation { path, schemas: &mut schemas, json, parameters: Vec::new() };
        describe(&mut operation);
        let context = "The context to work in. An empty name is the project itself; the default is the server's own";
        let context = json!({"name": "context", "in": "query", "description": context, "schema": {"type": "string"}});
        operation.parameters.extend((*needs != Right::None).then_some(context));
        operation.json["parameters"] = operation.parameters.into();
        paths[path][method] = operation.json;
    }
    let bearer = json!({"type": "http", "scheme": "bearer"});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Starwright", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {"token": bearer, "readOnlyToken": bearer},
        },
    })
}

fn content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({"application/json": {"schema": schemas.subschema_for::<T>()}})
}

/// An argument of a handler.
pub trait Input {
    fn describe(_: &mut Operation) {}
}

impl<T> Input for State<T> {}
impl<T> Input for Extension<T> {}
impl Input for HeaderMap {}

impl<T: JsonSchema, const LIMIT: usize> Input for Body<T, LIMIT> {
    fn describe(operation: &mut Operation) {
        operation.json["requestBody"] = json!({"required": true, "content": content::<T>(operation.schemas)});
    }
}

impl Input for axum::body::Body {
    fn describe(operation: &mut Operation) {
        operation.json["requestBody"] = json!({"required": true, "content": {"application/octet-stream": {}}});
    }
}

/// One value, or a tuple in the order of the path.
impl<T: JsonSchema> Input for Path<T> {
    fn describe(operation: &mut Operation) {
        let whole = T::json_schema(operation.schemas).to_value();
        let names = operation.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        for (index, name) in names.enumerate() {
            let schema = whole["prefixItems"].get(index).unwrap_or(&whole);
            operation.parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
        }
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(operation: &mut Operation) {
        let whole = T::json_schema(operation.schemas).to_value();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let required = whole["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
            operation.parameters.push(json!({"name": name, "in": "query", "required": required, "schema": schema}));
        }
    }
}

/// What a handler gives.
pub trait Output {
    fn describe(operation: &mut Operation);
}

impl<T: Output, E> Output for Result<T, E> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

/// With headers.
impl<H, T: Output> Output for (H, T) {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.json["responses"]["200"] = json!({"description": "Done", "content": content::<T>(operation.schemas)});
    }
}

/// A handler gives a bare status only to say that there is no content.
impl Output for StatusCode {
    fn describe(operation: &mut Operation) {
        operation.json["responses"]["204"] = json!({"description": "Done"});
    }
}

impl<S> Output for Sse<S> {
    fn describe(operation: &mut Operation) {
        operation.json["responses"]["200"] = json!({"description": "Events", "content": {"text/event-stream": {}}});
    }
}

macro_rules! files {
    ($($reply:ty),+) => {$(
        impl Output for $reply {
            fn describe(operation: &mut Operation) {
                operation.json["responses"]["200"] = json!({"description": "A file", "content": {"*/*": {}}});
            }
        }
    )+};
}
files!(String, Response);

/// A handler whose arguments and result can be described. A type of `core` that is among them, or inside one, needs
/// `#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]`.
pub trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    ($(($($argument:ident),*))+) => {$(
        impl<F, R, $($argument: Input),*> Signature<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: Future<Output: Output>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    )+};
}
signatures!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));
