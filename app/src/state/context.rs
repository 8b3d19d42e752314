//! The context that this tab has chosen. Choosing another loads the page afresh, so no row of the last one lingers.

use std::cell::RefCell;

use leptos::prelude::*;

use starwright_core::project::{Settings, WarehouseSetting};

use super::{Kept, Page};

const KEY: &str = "starwright.context";

thread_local! {
    static CHOSEN: Option<String> = read();
    /// The one that the server answers in, if that isn't the project itself.
    static IN_USE: RefCell<Option<String>> = const { RefCell::new(None) };
}

fn read() -> Option<String> {
    let in_address = web_sys::UrlSearchParams::new_with_str(&location().search().ok()?).ok()?.get("context");
    // Each context numbers its own runs, so a run's address alone says which is meant.
    if in_address.is_none() && matches!(Page::parse(&location().pathname().ok()?), Some(Page::Run(_))) {
        Kept::ByTab.take(KEY);
    }
    let chosen = in_address.or_else(|| Kept::ByTab.get(KEY))?;
    // Where storage is forbidden, the choice lasts as long as the page.
    Kept::ByTab.set(KEY, &chosen);
    Some(chosen)
}

pub(super) fn note_in_use(name: Option<String>) {
    IN_USE.set(name);
}

/// The address, with this tab's context unless that is the project itself on a server that has no other.
pub(super) fn carried_by(address: String) -> String {
    chosen().or_else(|| IN_USE.with_borrow(Clone::clone)).map_or(address.clone(), |name| with_context(&address, &name))
}

/// The warehouse that this tab's requests go to.
pub fn warehouse(settings: &Settings) -> WarehouseSetting {
    let name = chosen().or_else(|| IN_USE.with_borrow(Clone::clone)).unwrap_or_default();
    settings.context(&name).map_or_else(|_| settings.warehouse(), |(name, _)| settings.warehouse_of(name))
}

/// An empty name is the project itself, and `None` leaves the choice to the server.
pub fn chosen() -> Option<String> {
    CHOSEN.with(Clone::clone)
}

pub fn with_context(address: &str, name: &str) -> String {
    format!("{address}{}context={}", if address.contains('?') { '&' } else { '?' }, js_sys::encode_uri_component(name))
}
