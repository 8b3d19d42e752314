//! CodeMirror, which is downloaded after the first paint and then takes a text area's place.

use std::cell::RefCell;

use js_sys::Promise;
use serde::Serialize;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::fix::reworded_text;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::HtmlTextAreaElement;

use super::words::{self, Word};
use crate::later::after_paint;

#[wasm_bindgen]
extern "C" {
    fn import(url: &str) -> Promise;

    /// The exports of `public/scripts/editor.ts`.
    #[derive(Clone)]
    pub type Bundle;
    #[wasm_bindgen(method)]
    fn upgrade(
        this: &Bundle,
        field: &HtmlTextAreaElement,
        typed: &JsValue,
        names: &JsValue,
        functions: &JsValue,
    ) -> View;
    #[wasm_bindgen(method)]
    pub fn highlight(this: &Bundle, code: &web_sys::Element);

    type View;
    #[wasm_bindgen(method)]
    fn show(this: &View, text: &str, underlines: &str);
    #[wasm_bindgen(method)]
    fn focus(this: &View, to_end: bool);
    #[wasm_bindgen(method)]
    fn destroy(this: &View);
}

thread_local! {
    static BUNDLE: RefCell<Option<Bundle>> = const { RefCell::new(None) };
}

/// `None` if it can't be downloaded, and then the text area stays.
pub async fn bundle() -> Option<Bundle> {
    if BUNDLE.with_borrow(Option::is_none) {
        after_paint().await;
        BUNDLE.set(JsFuture::from(import("./editor.js")).await.ok().map(JsCast::unchecked_into));
    }
    BUNDLE.with_borrow(Clone::clone)
}

pub struct Editor(View);

#[derive(Serialize)]
struct Underline {
    from: usize,
    to: usize,
    message: String,
    is_error: bool,
}

fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_else(|_| "[]".to_owned())
}

impl Editor {
    pub fn replace(
        bundle: &Bundle,
        field: &HtmlTextAreaElement,
        typed: impl Fn(String) + 'static,
        names: impl Fn() -> Vec<Word> + 'static,
    ) -> Self {
        // JavaScript owns these, because CodeMirror's timers may call one after the editor has gone.
        let typed = Closure::<dyn Fn(String)>::new(typed).into_js_value();
        let names = Closure::<dyn Fn() -> String>::new(move || json(names())).into_js_value();
        let functions = || future_to_promise(async { Ok(json(words::functions().await).into()) });
        Self(bundle.upgrade(field, &typed, &names, &Closure::<dyn Fn() -> Promise>::new(functions).into_js_value()))
    }

    pub fn show(&self, text: &str, problems: &[Diagnostic]) {
        let units = |end: usize| text.char_indices().take_while(|(at, _)| *at < end).map(|(_, c)| c.len_utf16()).sum();
        let underlines = problems.iter().map(|found| {
            let range = found.range.clone().unwrap_or(0..text.len());
            // Where something is missing there is nothing to underline, so what comes before it stands in.
            let before = || text.get(..range.end).and_then(|it| it.trim_end().char_indices().next_back());
            let start = if range.is_empty() { before().map_or(0, |(at, _)| at) } else { range.start };
            Underline {
                from: units(start),
                to: units(range.end),
                message: reworded_text(&found.message, &found.fixes),
                is_error: found.is_error(),
            }
        });
        self.0.show(text, &json(underlines.collect::<Vec<_>>()));
    }

    pub fn focus(&self, to_end: bool) {
        self.0.focus(to_end);
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.0.destroy();
    }
}
