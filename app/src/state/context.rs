//! The context that this tab has chosen. Choosing another loads the page afresh, so no row of the last one lingers.

use leptos::prelude::*;

use super::Kept;

const KEY: &str = "starwright.context";

thread_local! {
    static CHOSEN: Option<String> = read();
}

fn read() -> Option<String> {
    let in_address = || web_sys::UrlSearchParams::new_with_str(&location().search().ok()?).ok()?.get("context");
    let chosen = in_address().or_else(|| Kept::ByTab.get(KEY))?;
    // Where storage is forbidden, the choice lasts as long as the page.
    Kept::ByTab.set(KEY, &chosen);
    Some(chosen)
}

/// An empty name is the project itself, and `None` leaves the choice to the server.
pub fn chosen() -> Option<String> {
    CHOSEN.with(Clone::clone)
}

pub fn with_context(address: &str, name: &str) -> String {
    format!("{address}{}context={}", if address.contains('?') { '&' } else { '?' }, js_sys::encode_uri_component(name))
}
