//! Every failure reaches the client as a [`Failure`].

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use starwright_core::api::Failure;

use crate::error::Error;

pub fn failure(status: StatusCode, message: impl Into<String>) -> Response {
    (status, Json(Failure { message: message.into(), ..Failure::default() })).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut failure = Failure { message: self.to_string(), ..Failure::default() };
        let status = match self {
            Self::Usage(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Exists(_) => StatusCode::CONFLICT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Busy(_) => StatusCode::LOCKED,
            Self::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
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
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let refuse = |rejection: JsonRejection| failure(rejection.status(), rejection.body_text());
        Json::from_request(request, state).await.map(|Json(body)| Self(body)).map_err(refuse)
    }
}
