//! Whether this page is a `/shared#…` link.

use leptos::prelude::*;

pub const PATH: &str = "/shared";

/// On a host that serves only files, there is no project to add a link to.
pub fn is_static_copy() -> bool {
    document().document_element().is_some_and(|root| root.has_attribute("data-static"))
}

pub fn is_open() -> bool {
    let path = location().pathname().unwrap_or_default();
    path.trim_end_matches("index.html").trim_end_matches('/') == PATH || is_static_copy()
}

/// With its `#`.
pub fn fragment() -> Option<String> {
    is_open().then(|| location().hash().unwrap_or_default())
}
