//! Keeps other sites out. The server listens on loopback only, but any page in the user's browser can send it a
//! request, or point a name of its own at 127.0.0.1.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::reply::failure;

const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data: blob:; worker-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; \
    frame-ancestors 'none'";

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match refusal(request.headers(), request.uri().path().starts_with("/api/")) {
        Some(why) => failure(StatusCode::FORBIDDEN, why),
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

fn refusal(headers: &HeaderMap, is_api: bool) -> Option<&'static str> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(host) = text("host").filter(|host| is_loopback(host)) else {
        return Some("this server answers only to localhost");
    };
    // A link from another site may open a page, but that site gets nothing from the API.
    let is_foreign = text("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
        || (is_api && text("sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site)));
    is_foreign.then_some("this server takes requests only from its own pages")
}

/// Any port will do, so that a tunnel works.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost")
                || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
    })
}
