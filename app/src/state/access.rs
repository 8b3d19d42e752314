//! What this browser may do. It is known before any page is drawn, and a change of it loads the page afresh.

use std::cell::Cell;

use leptos::prelude::*;
use starwright_core::api::Visitor;
use wasm_bindgen::JsCast;
use web_sys::HtmlInputElement;

pub const READ_ONLY: &str = "You signed in with the read-only token, which can't change or run anything.";

thread_local! {
    static VISITOR: Cell<Option<Visitor>> = const { Cell::new(None) };
}

pub(super) fn admit(visitor: Visitor) {
    if VISITOR.replace(Some(visitor)).is_some_and(|before| before != visitor) {
        start_afresh();
    } else if let Some(root) = document().document_element().filter(|_| visitor.is_read_only) {
        // The styles then hide whatever has `data-edits`.
        let _ = root.set_attribute("data-read-only", "");
        // A radio button would go on showing a choice that was refused.
        window_event_listener(leptos::ev::click, |event| {
            if event
                .target()
                .and_then(|it| it.dyn_into::<HtmlInputElement>().ok())
                .is_some_and(|it| it.type_() == "radio")
            {
                event.prevent_default();
            }
        });
    }
}

pub fn is_read_only() -> bool {
    VISITOR.get().is_some_and(|visitor| visitor.is_read_only)
}

pub fn has_token() -> bool {
    VISITOR.get().is_some_and(|visitor| visitor.has_token)
}

/// To a browser that isn't signed in, the server gives the sign-in page at any address.
pub fn start_afresh() {
    let _ = location().reload();
}
