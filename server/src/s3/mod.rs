//! S3, and stores that speak its protocol: signing in, requests, and local copies of objects. It knows nothing of
//! formats, models or runs.

mod bucket;
mod copies;
mod credentials;
mod httpfs;
mod listing;
mod profile;
mod roles;
mod transfer;
mod wait;

pub use bucket::Bucket;
pub use copies::{Copies, Scratch};
pub use listing::{Listing, Object, fetch_all, first_replaced};
pub use wait::Stop;

/// One that is empty counts as not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The text of the first element of this name.
fn element(xml: &str, name: &str) -> Option<String> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    let (text, _) = rest.split_once(&format!("</{name}>"))?;
    Some(quick_xml::escape::unescape(text).ok()?.trim().to_owned())
}
