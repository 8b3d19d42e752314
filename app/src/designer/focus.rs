//! Moves the focus onto the canvas, even to a spot that an edit is only about to draw.

use leptos::prelude::*;
use starwright_core::design::canvas::Spot;
use wasm_bindgen::JsCast;
use web_sys::{FocusOptions, HtmlElement};

use super::{Designer, canvas};

#[derive(Clone, Copy)]
pub struct Focus {
    /// A selector. It stands until the page has been drawn, since what it finds now may be about to be replaced.
    pub wanted: RwSignal<Option<String>>,
    pub drawn: Trigger,
    /// Whether the canvas is being worked by keyboard.
    pub is_by_key: RwSignal<bool>,
}

/// The value of a spot's `data-spot`, which needs no escaping in a selector.
pub fn address(spot: &Spot) -> String {
    let text = format!("{}/{}", spot.part, spot.column.as_deref().unwrap_or_default());
    text.replace('%', "%25").replace('"', "%22").replace('\\', "%5C")
}

impl Focus {
    pub fn start() -> Self {
        let focus = Self { wanted: RwSignal::new(None), drawn: Trigger::new(), is_by_key: RwSignal::new(false) };
        Effect::new(move || {
            focus.drawn.track();
            let found = focus.wanted.get().and_then(|selector| document().query_selector(&selector).ok()?);
            if let Some(element) = found.and_then(|element| element.dyn_into::<HtmlElement>().ok()) {
                let options = FocusOptions::new();
                options.set_prevent_scroll(true);
                // It fails only for an element that can't have the focus.
                let _ = element.focus_with_options(&options);
            }
        });
        focus
    }

    pub fn seek(self, selector: String) {
        self.wanted.set(Some(selector));
        set_timeout(move || self.wanted.set(None), std::time::Duration::ZERO);
    }
}

impl Designer {
    /// Without a spot, the canvas itself.
    pub(super) fn focus(self, spot: Option<Spot>) {
        self.focus.seek(spot.map_or("[data-canvas]".to_owned(), |spot| format!("[data-spot=\"{}\"]", address(&spot))));
    }

    pub(super) fn reveal(self, spot: &Spot) {
        let rect = untrack(|| self.scene.with(|scene| scene.pin(spot).map(|pin| scene.rect(pin))));
        if let Some((rect, frame)) = rect.zip(canvas::frame()) {
            self.viewport.update(|view| *view = view.revealing(rect, frame.size));
        }
    }

    pub(super) fn go_to(self, spot: Spot) {
        self.select(Some(spot.clone()));
        self.uncover(&spot);
        self.reveal(&spot);
        self.focus(Some(spot));
    }
}
