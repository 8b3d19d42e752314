//! The history of runs, and one run's steps.

use std::time::Duration;

use futures::FutureExt;
use leptos::prelude::*;
use serde::de::DeserializeOwned;
use starwright_core::api::{Executed, Run, StepRun};

use super::href_of_file;
use crate::server;
use crate::state::{App, Attempt, Page, latest};
use crate::ui::{Shared, counted, failure, hint, problem_list, status, step_summary};

/// Shows what a route gives, and asks again for as long as it `is_going`.
fn followed<T: Shared + DeserializeOwned>(
    app: App,
    route: String,
    is_going: fn(&T) -> bool,
    view: fn(App, T) -> AnyView,
) -> AnyView {
    let again = Trigger::new();
    let found = latest(move || {
        again.track();
        app.store.data.track();
        let route = route.clone();
        Some(async move { Ok(server::get::<T>(&route).await?) }.boxed_local())
    });
    Effect::new(move || {
        if matches!(&*found.answer.read(), Some(Ok(answer)) if is_going(answer)) {
            set_timeout(move || again.notify(), Duration::from_millis(400));
        }
    });
    (move || {
        found.answer.get().map_or_else(|| hint("Reading…"), |answer| answer.map_or_else(failure, |it| view(app, it)))
    })
    .into_any()
}

fn started(run: &Run) -> String {
    let date = js_sys::Date::new(&(run.started.timestamp_millis() as f64).into());
    let language = window().navigator().language().unwrap_or_else(|| "en".to_owned());
    // A tag such as `en-US@posix` would throw.
    let language = language.split('@').next().unwrap_or("en");
    format!("{} · {:.1} s", date.to_locale_string(language, &wasm_bindgen::JsValue::UNDEFINED), run.seconds)
}

pub fn list(app: App) -> AnyView {
    let refused = move || match app.runs.attempt.get()? {
        Attempt { interface: None, run: Some(Err(refusal)) } => Some(
            view! { {failure(refusal.message)}{problem_list(&refusal.diagnostics, |d| href_of_file(&d.place.file))} },
        ),
        _ => None,
    };
    let runs = followed(
        app,
        "runs".to_owned(),
        |runs: &Vec<Run>| runs.iter().any(|run| !run.status.is_over()),
        |_, runs| {
            let row = |run: &Run| {
                let names: Vec<_> = run.steps.iter().map(|step| step.interface.as_str()).collect();
                view! {
                    <li>
                        <a href=Page::Run(run.id).href()>{format!("Run {}", run.id)}</a>
                        {status(run.status)}
                        <span class="name">{names.join(", ")}</span>
                        <small>{started(run)}</small>
                    </li>
                }
            };
            if runs.is_empty() {
                return hint("Nothing has been loaded yet. Run, at the top right, loads every interface.");
            }
            view! { <ul class="list">{runs.iter().map(row).collect_view()}</ul> }.into_any()
        },
    );
    view! { <main class="page"><h2>"Runs"</h2>{refused}{runs}</main> }.into_any()
}

pub fn one(app: App, id: i64) -> AnyView {
    let run = followed(
        app,
        format!("runs/{id}"),
        |run: &Run| !run.status.is_over(),
        |app, run| {
            view! {
                <p>{status(run.status)}<span class="soft">" · "{started(&run)}</span></p>
                {run.error.map(failure)}
                {run.steps.iter().map(|it| step(app, it)).collect_view()}
            }
            .into_any()
        },
    );
    view! { <main class="page"><h2>{format!("Run {id}")}</h2>{run}</main> }.into_any()
}

fn step(app: App, step: &StepRun) -> AnyView {
    let statement = |Executed { name, sql, left_out, rows, seconds }: Executed| {
        if let Some(reason) = left_out {
            return hint(format!("{name} was left out: {reason}."));
        }
        let rows = rows.map(|rows| format!("{} · ", counted(rows, "row"))).unwrap_or_default();
        view! { <details><summary>{name}<small>{format!("{rows}{:.0} ms", seconds * 1000.0)}</small></summary><pre>{sql}</pre></details> }.into_any()
    };
    view! {
        <section class="step">
            <div class="summary">
                <a href=Page::Interface(step.interface.clone()).href()>{step.interface.clone()}</a>
                {status(step.status)}
                {step_summary(app, step)}
            </div>
            {step.statements.iter().cloned().map(statement).collect_view()}
        </section>
    }
    .into_any()
}
