//! The operator: the history of runs, one run's steps, and each interface over time.

mod missing;
mod run;
mod step;
mod trends;
mod undo;

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::FutureExt;
use leptos::prelude::*;
use serde::de::DeserializeOwned;
use starwright_core::api::Run;
use starwright_core::words::{counted, grouped};

pub use run::view as one;
pub use trends::view as trends;

use super::href_of_place;
use crate::server;
use crate::state::{App, Attempt, Derived, Latest, Page, latest};
use crate::ui::{Shared, each, failure, hint, refusal, run_status, when};

const GOING: Option<Duration> = Some(Duration::from_millis(400));
/// The scheduler or a terminal may start a run at any time.
pub const IDLE: Option<Duration> = Some(Duration::from_secs(2));

/// What a route gives, asked for again after each `pause`.
pub fn followed<T: Shared + DeserializeOwned>(app: App, route: String, pause: fn(&T) -> Option<Duration>) -> Latest<T> {
    let again = Trigger::new();
    let found = latest(move || {
        again.track();
        app.store.data.track();
        let route = route.clone();
        Some(async move { Ok(server::get::<T>(&route).await?) }.boxed_local())
    });
    Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
        timer.flatten().iter().for_each(TimeoutHandle::clear);
        let pause = found.answer.read().as_ref()?.as_ref().map_or(IDLE, pause)?;
        set_timeout_with_handle(move || again.notify(), pause).ok()
    });
    found
}

/// Stands in for an answer that hasn't come, or is a failure.
pub fn unanswered<T: Shared>(found: Latest<T>) -> AnyView {
    let trouble = Derived::new(move || found.answer.read().as_ref().map(|answer| answer.as_ref().err().cloned()));
    (move || trouble.get().map_or_else(|| Some(hint("Reading…")), |error| error.map(failure))).into_any()
}

pub fn local_time(time: DateTime<Utc>) -> String {
    let date = js_sys::Date::new(&(time.timestamp_millis() as f64).into());
    let language = window().navigator().language().unwrap_or_else(|| "en".to_owned());
    // A tag such as `en-US@posix` would throw.
    date.to_locale_string(language.split('@').next().unwrap_or("en"), &wasm_bindgen::JsValue::UNDEFINED).into()
}

fn duration(seconds: f64) -> String {
    let (whole, milliseconds) = (seconds as u64, (seconds * 1000.0) as u64);
    match whole {
        0 => format!("{milliseconds} ms"),
        1..60 => format!("{whole}.{} s", milliseconds / 100 % 10),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

/// A share as a length for a style.
fn percent(part: f64, whole: f64) -> String {
    let tenths = (1000.0 * part / whole).clamp(0.0, 1000.0) as u32;
    format!("{}.{}%", tenths / 10, tenths % 10)
}

pub fn tags(notes: Vec<String>) -> AnyView {
    notes.into_iter().map(|note| view! { <span class="tag">{note}</span> }).collect_view().into_any()
}

pub fn list(app: App) -> AnyView {
    let refused = move || match app.runs.attempt.get()? {
        Attempt { interface: None, run: Some(Err(found)) } => Some(refusal(&found, |it| href_of_place(&it.place))),
        _ => None,
    };
    view! { <main class="page"><h2>"Runs"</h2>{refused}{history(app, None)}</main> }.into_any()
}

/// The latest runs, or those of one plan, kept up to date.
pub fn history(app: App, plan: Option<&str>) -> AnyView {
    let route = plan.map_or("runs".to_owned(), |plan| format!("runs?plan={}", js_sys::encode_uri_component(plan)));
    let found =
        followed(app, route, |runs: &Vec<Run>| if runs.iter().all(|run| run.status.is_over()) { IDLE } else { GOING });
    let runs = Derived::new(move || found.answer.get().and_then(Result::ok));
    let ended = Derived::new(move || runs.read().iter().flatten().find(|run| run.status.is_over()).map(|run| run.id));
    Effect::new(move |_| ended.get().map(|_| app.runs.refresh()));
    let is_of_plan = plan.is_some();
    let row = move |id: i64| {
        let run =
            Derived::new(move || runs.read().iter().flatten().find(|run| run.id == id).cloned().unwrap_or_default());
        let rest = move || {
            let mut run = run.get();
            let names = match &run.steps[..] {
                _ if is_of_plan => String::new(),
                _ if run.undo.is_some() => run.subject(),
                steps if steps.len() > 3 => counted(steps.len() as u64, "step"),
                steps => steps.iter().map(|step| step.interface.as_str()).collect::<Vec<_>>().join(", "),
            };
            (run.context, run.ask.plan) = (None, run.ask.plan.filter(|_| !is_of_plan));
            let time = format!("{} · {}", local_time(run.started), duration(run.seconds));
            let deleted = (run.deleted() > 0).then(|| format!("{} deleted · ", grouped(run.deleted())));
            view! { {run_status(&run)}<span class="name">{tags(run.notes())}{names}</span><small>{deleted}{time}</small> }
        };
        view! { <li><a href=Page::Run(id).href()>{format!("Run {id}")}</a>{rest}</li> }.into_any()
    };
    let ids = move || runs.read().iter().flatten().map(|run| run.id).collect::<Vec<_>>();
    let none = if is_of_plan {
        "It has not run yet."
    } else {
        "Nothing has been loaded yet. Run all, at the top right, loads every interface."
    };
    view! {
        {unanswered(found)}
        {when(move || runs.read().as_ref().is_some_and(Vec::is_empty), move || hint(none))}
        <ul class="list runs" hidden=move || ids().is_empty()>{each(ids, row)}</ul>
    }
    .into_any()
}
