//! Keys that work on every page.

use leptos::ev;
use leptos::prelude::*;
use starwright_core::design::edit::Workspace;

use crate::designer::Designer;
use crate::state::typing;

pub fn listen(designer: Designer) {
    let store = designer.app.store;
    window_event_listener(ev::keydown, move |event| {
        // Choosing from an input's list sends a `keydown` that has no key.
        if !wasm_bindgen::JsCast::has_type::<web_sys::KeyboardEvent>(&*event) {
            return;
        }
        let focused = document().active_element();
        let is_in = |selector| focused.as_ref().is_some_and(|field| matches!(field.closest(selector), Ok(Some(_))));
        // A text field's own undo is for text that isn't an edit yet. Expressions have no such text.
        let has_own_undo = match is_in(typing::FIELDS) {
            true => untrack(typing::is_typing),
            false => is_in("input[type=text], input[type=search], .mend, .query"),
        };
        let is_on_canvas = is_in("[data-canvas]") || focused == document().body().map(Into::into);
        let has_text = || window().get_selection().ok().flatten().is_some_and(|text| !text.is_collapsed());
        match (event.ctrl_key() || event.meta_key(), event.key().to_lowercase().as_str()) {
            (true, "k") => designer.is_palette_open.update(|is_open| *is_open = !*is_open),
            (true, "s") => store.start_save(),
            _ if is_in("dialog") => return,
            (true, "z") if !has_own_undo => {
                store.workspace.update(if event.shift_key() { Workspace::redo } else { Workspace::undo })
            }
            (true, "y") if !has_own_undo => store.workspace.update(Workspace::redo),
            (false, "escape") if !event.default_prevented() => {
                return designer.escape(is_in(".inspector"), is_on_canvas);
            }
            _ if is_in("input, textarea, select, [contenteditable]") => return,
            (true, "c") if has_text() && !is_in("[data-canvas]") => return,
            (has_control, key) if designer.command_key(key, has_control, is_on_canvas) => {}
            _ => return,
        }
        event.prevent_default();
    });
    window_event_listener(ev::paste, move |event| designer.pasted(&event));
    window_event_listener(ev::beforeunload, move |event| {
        if store.is_unsaved.get_untracked() || untrack(typing::is_typing) {
            event.prevent_default();
        }
    });
}
