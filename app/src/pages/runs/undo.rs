//! Undoing a run: what that would change, and what an undo has changed.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskUndo, Run, Undo};

use crate::server;
use crate::state::{App, Attempt, latest};
use crate::ui::{button, edit_button, failure, hint};

pub fn changes(undo: &Undo) -> AnyView {
    let tables = undo.tables.iter().map(|it| view! { <li><b>{it.table.clone()}</b><span>{it.describe()}</span></li> });
    let lost = (!undo.lost_inputs.is_empty()).then(|| {
        let inputs = undo.lost_inputs.iter().map(|input| view! { <li>{input.clone()}</li> }).collect_view();
        view! { <p>"The next run can't read these inputs as they were:"</p><ul class="inputs">{inputs}</ul> }
    });
    view! {
        <div class="undone">
            <ul aria-label="Tables">{tables.collect_view()}</ul>
            {undo.tables.is_empty().then(|| view! { <p>{Undo::NO_ROWS}</p> })}
            {lost}
        </div>
    }
    .into_any()
}

/// The preview of going back to before a run, with the button that does so. It closes itself through `is_open`.
pub fn question(app: App, id: i64, is_open: RwSignal<bool>) -> AnyView {
    let preview = latest::<Undo>(move || server::asking("undo/preview", AskUndo { run: Some(id), shown: None }));
    let go_ahead = move |shown: Vec<i64>| {
        app.runs.is_running.set(true);
        spawn_local(async move {
            match server::post::<Run>("undo", AskUndo { run: Some(id), shown: Some(shown) }).await {
                Ok(run) => app.runs.attempt.set(Some(Attempt { interface: None, run: Some(Ok(run)) })),
                Err(error) => app.notices.refuse(error),
            }
            is_open.try_set(false);
            app.runs.is_running.set(false);
            app.store.data.notify();
        });
    };
    let answer = move || match preview.answer.get() {
        None => hint("Working out what would change…"),
        Some(Err(error)) => failure(error),
        Some(Ok(undo)) => view! { <p>{format!("This undoes {}.", undo.title())}</p>{changes(&undo)} }.into_any(),
    };
    let confirm = move || {
        let runs = preview.answer.get()?.ok()?.runs;
        let confirm = edit_button("Undo the run", move || go_ahead(runs.clone()));
        Some(confirm.attr("class", "danger").attr("disabled", move || app.runs.is_running.get()))
    };
    view! {
        <div class="questions" role="group" aria-label="Undo this run">
            {answer}
            <div class="answers">{confirm}{button("Keep it", move || is_open.set(false))}</div>
        </div>
    }
    .into_any()
}
