//! What the first paint of an interface doesn't need. A release build moves all that only [`Later`] reaches into a
//! second wasm module, which is fetched after that paint, or sooner by whatever needs it.

use std::cell::Cell;

use futures::channel::oneshot;
use futures::future::select;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::compile;
use starwright_core::compile::{Compiled, OnError, TypeCache};
use starwright_core::flow::Flow;
use starwright_core::inspect::preview;
use wasm_split_helpers::SplitLoaderError;

use crate::designer::{self, Designer};
use crate::shell::{self, Shown};
use crate::state::{App, Dialog, Tab};
use crate::ui::{Shared, button, failure, keyed};

/// A tab that is hidden draws no frames.
const FRAME_LIMIT_MS: u32 = 500;

/// Waits until what is on the page now has been drawn.
pub async fn after_paint() {
    let (drawing, frame) = oneshot::channel();
    let _request = gloo::render::request_animation_frame(move |_| _ = drawing.send(()));
    select(frame, TimeoutFuture::new(FRAME_LIMIT_MS)).await;
    TimeoutFuture::new(0).await;
}

/// Calling one of these functions by its name would bring it back into the first module.
#[derive(Clone, Copy)]
pub struct Later {
    pub page: fn(Designer, Shown) -> AnyView,
    pub dialog: fn(App, Dialog) -> AnyView,
    pub palette: fn(Designer) -> AnyView,
    pub tab: fn(Designer, Tab) -> AnyView,
    pub settings: fn(Designer, designer::Subject) -> AnyView,
    pub compile: fn(OnError, &Flow, &TypeCache) -> Compiled,
}

const LATER: Later = Later {
    page: shell::page_view,
    dialog: shell::dialog_view,
    palette: shell::palette::open,
    tab: designer::tab_view,
    settings: designer::settings,
    compile: |mode, flow, answers| compile::compile_in(mode, flow, &preview::samples(flow), answers),
};

#[cfg(not(debug_assertions))]
#[wasm_split_helpers::wasm_split(later, fallible)]
fn fetch() -> Result<Later, SplitLoaderError> {
    Ok(LATER)
}

/// A debug build stays in one piece, which is quicker to make.
#[cfg(debug_assertions)]
async fn fetch() -> Result<Later, SplitLoaderError> {
    Ok(LATER)
}

const UNREACHED: &str = "This part of the designer could not be fetched. If the server was upgraded, reload the page.";

thread_local! {
    static LOADED: Cell<Option<Later>> = const { Cell::new(None) };
    /// Whether the last attempt succeeded, once one has ended.
    static OUTCOME: ArcRwSignal<Option<bool>> = ArcRwSignal::new(None);
}

pub async fn load() -> Result<Later, String> {
    if LOADED.get().is_none() {
        LOADED.set(fetch().await.ok());
        OUTCOME.with(|outcome| outcome.set(Some(LOADED.get().is_some())));
    }
    LOADED.get().ok_or_else(|| UNREACHED.to_owned())
}

/// As [`load`], but the download doesn't compete with what is about to be drawn.
pub async fn load_after_paint() -> Result<Later, String> {
    if LOADED.get().is_none() {
        after_paint().await;
    }
    load().await
}

pub fn start() {
    spawn_local(async { drop(load().await) });
}

/// A view from the second module, which is empty until that has come.
pub fn view(show: impl Fn(Later) -> AnyView + Shared) -> AnyView {
    if let Some(later) = LOADED.get() {
        return show(later);
    }
    start();
    keyed(
        || OUTCOME.with(Get::get),
        move |outcome| match (LOADED.get(), outcome) {
            (Some(later), _) => show(later),
            (None, Some(_)) => {
                view! { <div class="page">{failure(UNREACHED.to_owned())}{button("Try again", start)}</div> }.into_any()
            }
            (None, None) => ().into_any(),
        },
    )
}
