//! The designer's files, which a release build carries inside itself.

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "$DESIGNER_FOLDER"]
#[allow_missing = true]
struct Dist;

const PAGE: &str = "index.html";
const SIGN_IN: &str = "sign-in.html";

/// What a browser needs in order to sign in, none of which tells of the project.
pub fn is_public(path: &str) -> bool {
    path.starts_with("/assets/") || path == "/sign-in"
}

/// Any path that isn't an asset's is a page of the designer.
pub async fn serve(uri: Uri, request: HeaderMap) -> Response {
    match uri.path().strip_prefix('/') {
        Some(path) if path.starts_with("assets/") => file(path, &request),
        Some("sign-in") => file(SIGN_IN, &request),
        _ => file(PAGE, &request),
    }
}

/// Stands in for another page, so it is never kept or said to be unchanged.
pub fn sign_in_page(request: &HeaderMap) -> Response {
    let mut request = request.clone();
    request.remove(header::IF_NONE_MATCH);
    let mut page = file(SIGN_IN, &request);
    page.headers_mut().remove(header::CACHE_CONTROL);
    page
}

fn file(path: &str, request: &HeaderMap) -> Response {
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let takes_brotli = accepted.split(',').any(|encoding| encoding.trim() == "br");
    let packed = |suffix: &str, encoding: &'static str| {
        Dist::get(&format!("{path}.{suffix}")).map(|file| (file, Some([(header::CONTENT_ENCODING, encoding)])))
    };
    let compressed = || takes_brotli.then(|| packed("br", "br")).flatten().or_else(|| packed("gz", "gzip"));
    let Some((file, encoding)) =
        Dist::get(path).map(|file| (file, None)).or_else(compressed).filter(|_| !path.contains(".."))
    else {
        let why = if [PAGE, SIGN_IN].contains(&path) {
            "This is a debug build, and its designer is not built yet. Run ./x web."
        } else {
            "Not found."
        };
        return (StatusCode::NOT_FOUND, why).into_response();
    };
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_cached = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let caching = [
        (header::ETAG, tag),
        (header::CACHE_CONTROL, "no-cache".to_owned()),
        (header::VARY, "accept-encoding".to_owned()),
    ];
    if is_cached {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    let content_type = [(header::CONTENT_TYPE, mime_guess::from_path(path).first_or_octet_stream().to_string())];
    (caching, content_type, encoding, file.data).into_response()
}
