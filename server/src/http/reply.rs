//! Every failure reaches the client as a [`Failure`].

use axum::Json;
use axum::body::HttpBody;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use starwright_core::api::Failure;

use super::MAX_BODY_BYTES;
use crate::error::Error;

pub fn failure(status: StatusCode, message: impl Into<String>) -> Response {
    (status, Json(Failure { message: message.into(), ..Failure::default() })).into_response()
}

pub fn too_large(limit: usize) -> Response {
    let limit = if limit < 1 << 20 { format!("{} kB", limit >> 10) } else { format!("{} MB", limit >> 20) };
    Error::TooLarge(format!("this request's body can't be over {limit}")).into_response()
}

/// Axum's own refusals, as of a wrong method or parameter, are plain text or empty.
pub async fn as_failure(response: Response) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let message = if text.is_empty() { parts.status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    (parts.headers, failure(parts.status, message)).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut failure = Failure { message: self.to_string(), fixes: self.fixes(), ..Failure::default() };
        let status = match self {
            Self::Usage(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Exists(_) => StatusCode::CONFLICT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Busy(_) => StatusCode::LOCKED,
            Self::BadData(_) | Self::NeedsSetting { .. } | Self::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Invalid(diagnostics) => {
                (failure.message, failure.diagnostics) = ("The project has errors:".to_owned(), diagnostics);
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::Conflict(conflicts) => {
                failure.conflicts = conflicts;
                StatusCode::CONFLICT
            }
        };
        (status, Json(failure)).into_response()
    }
}

/// A JSON body.
pub struct Body<T, const LIMIT: usize = MAX_BODY_BYTES>(pub T);

impl<T: DeserializeOwned, S: Send + Sync, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Response;

    async fn from_request(mut request: Request, state: &S) -> Result<Self, Response> {
        if request.body().size_hint().lower() > LIMIT as u64 {
            return Err(too_large(LIMIT));
        }
        axum::extract::DefaultBodyLimit::max(LIMIT).apply(&mut request);
        let refuse = |rejection: JsonRejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(LIMIT),
            status => failure(status, rejection.body_text()),
        };
        Json::from_request(request, state).await.map(|Json(body)| Self(body)).map_err(refuse)
    }
}
