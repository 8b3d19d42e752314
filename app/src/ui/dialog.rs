//! The frame of a modal dialog. The browser keeps the focus inside it, and closes it on Esc.

use leptos::html;
use leptos::prelude::*;

use crate::state::App;

/// For a `<dialog>` that opens as soon as it is on the page, and what closes it.
pub fn modal() -> (NodeRef<html::Dialog>, impl Fn() + Copy + Send + Sync) {
    let element = NodeRef::<html::Dialog>::new();
    Effect::new(move || drop(element.get().map(|element| element.show_modal())));
    (element, move || element.try_get_untracked().flatten().iter().for_each(|element| element.close()))
}

pub fn dialog(app: App, title: impl Fn() -> String + Send + Sync + 'static, body: AnyView) -> AnyView {
    let (element, close) = modal();
    // A browser gives the focus back only from a dialog that is closed, and not from one that is removed.
    on_cleanup(close);
    // The event of a dialog that has been removed comes late, and must not close the next one.
    let closed = move |event: web_sys::Event| {
        if event_target::<web_sys::Node>(&event).is_connected() {
            app.dialog.set(None);
        }
    };
    view! {
        <dialog node_ref=element class="dialog" aria-labelledby="dialog-title" on:close=closed>
            <h2 id="dialog-title">{title}</h2>
            {body}
        </dialog>
    }
    .into_any()
}
