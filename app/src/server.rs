//! The server's routes, as `core::api` describes them.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use gloo::net::http::{Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use starwright_core::api::{Failure, FileChange, Snapshot};
use starwright_core::fix::{Home, reworded_text};
use starwright_core::project::Object;

use crate::state::{context, variables};

pub const SIGNED_OUT: u16 = 401;
pub const CONFLICT: u16 = 409;

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// `None` if there was no reply.
    pub status: Option<u16>,
    pub failure: Failure,
}

impl Error {
    fn new(status: Option<u16>, message: String) -> Self {
        Self { status, failure: Failure { message, ..Failure::default() } }
    }
}

/// In the designer's words. It names the datastore that has a setting, so that a link can lead there.
impl From<Error> for String {
    fn from(Error { failure: Failure { message, diagnostics, fixes, .. }, .. }: Error) -> String {
        let file = fixes.iter().find(|fix| fix.control.home() == Home::Source).and_then(|fix| fix.file.as_deref());
        let message = match file.map(Object::of_file) {
            Some(Ok(Object::Datastore(it))) if diagnostics.is_empty() => format!("{it} can't be read: {message}"),
            _ => message,
        };
        let found = diagnostics.iter().map(|it| reworded_text(&it.to_string(), &it.fixes));
        std::iter::once(reworded_text(&message, &fixes)).chain(found).collect::<Vec<_>>().join("\n")
    }
}

/// Every request is made in the context that this tab has chosen, and with the values that it has given to variables.
pub fn address(route: &str) -> String {
    let address = variables::carried_by(format!("/api/{route}"));
    context::chosen().map_or(address.clone(), |name| context::with_context(&address, &name))
}

async fn send(request: Result<Request, gloo::net::Error>) -> Result<Response, Error> {
    if crate::state::link::is_open() {
        return Err(Error::new(None, "This needs a server, and a shared link has none.".to_owned()));
    }
    let unreachable =
        |_| Error::new(None, "The server can't be reached. Is `starwright serve` still running?".to_owned());
    let response = request.map_err(|error| Error::new(None, error.to_string()))?.send().await.map_err(unreachable)?;
    if response.ok() {
        return Ok(response);
    }
    let status = Some(response.status());
    Err(match response.json().await {
        Ok(failure) => Error { status, failure },
        Err(_) => Error::new(status, format!("The server replied with status {}.", response.status())),
    })
}

async fn json<T: DeserializeOwned>(request: Result<Request, gloo::net::Error>) -> Result<T, Error> {
    let reply = send(request).await?.json().await;
    reply.map_err(|error| Error::new(None, format!("The server's reply can't be read: {error}")))
}

pub async fn get<T: DeserializeOwned>(route: &str) -> Result<T, Error> {
    json(Request::get(&address(route)).build()).await
}

/// For [`latest`](crate::state::latest).
pub fn asking<T: DeserializeOwned + 'static>(
    route: &'static str,
    body: impl Serialize + 'static,
) -> Option<LocalBoxFuture<'static, Result<T, String>>> {
    Some(async move { Ok(post(route, body).await?) }.boxed_local())
}

/// Ends a request that nobody waits for any more, at which the server stops its work.
struct Wanted(Option<web_sys::AbortController>);

impl Drop for Wanted {
    fn drop(&mut self) {
        self.0.iter().for_each(web_sys::AbortController::abort);
    }
}

pub async fn delete(route: &str) -> Result<(), Error> {
    send(Request::delete(&format!("/api/{route}")).build()).await.map(drop)
}

pub async fn post<T: DeserializeOwned>(route: &str, body: impl Serialize) -> Result<T, Error> {
    let wanted = Wanted(web_sys::AbortController::new().ok());
    let signal = wanted.0.as_ref().map(web_sys::AbortController::signal);
    json(Request::post(&address(route)).abort_signal(signal.as_ref()).json(&body)).await
}

pub async fn put<T: DeserializeOwned>(route: &str, body: impl Serialize) -> Result<T, Error> {
    json(Request::put(&address(route)).json(&body)).await
}

pub async fn post_for_bytes(route: &str, body: impl Serialize) -> Result<Vec<u8>, Error> {
    let reply = send(Request::post(&address(route)).json(&body)).await?.binary().await;
    reply.map_err(|error| Error::new(None, format!("The server's reply can't be read: {error}")))
}

pub async fn save(changes: &[FileChange]) -> Result<Snapshot, Error> {
    json(Request::put(&address("files")).json(changes)).await
}

pub async fn upload(model: &str, file: &web_sys::File, replace: bool) -> Result<(), Error> {
    let query = [("model", model.to_owned()), ("name", file.name()), ("replace", replace.to_string())];
    send(Request::put(&address("upload")).query(query).body(file)).await.map(drop)
}
