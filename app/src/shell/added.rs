//! What a link's interface still needs once it has been added: its files, and a word on what differs here.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::design::edit::{DatastoreEdit, Edit};
use starwright_core::design::share::{Added, pattern_of};
use starwright_core::project::{DatastoreRef, Location};
use web_sys::{File, HtmlInputElement};

use crate::server;
use crate::state::{App, Dialog, Latest, Page, latest};
use crate::ui::{button, dialog, failure, hint};

/// The sources outside the warehouse that can't be read, each with the reason.
async fn unread(app: App, interface: String) -> Result<Vec<(DatastoreRef, String)>, String> {
    let samples = app.store.samples(interface).await?.into_iter();
    let outside = samples.filter(|it| app.store.peek(|project| project.table(&it.datastore).is_none()));
    Ok(outside.filter_map(|it| Some((it.datastore, it.rows.err()?))).collect())
}

/// Opens the dialog, unless there is nothing to say.
pub async fn follow_up(app: App, added: Added) {
    let unread = unread(app, added.interface.clone()).await.unwrap_or_default();
    if !unread.is_empty() || !added.notes.is_empty() {
        app.dialog.set(Some(Dialog::Added(added, unread.into_iter().map(|(source, _)| source).collect())));
    }
}

pub fn view(app: App, Added { interface, notes }: Added, sources: Vec<DatastoreRef>) -> AnyView {
    let own = interface.clone();
    let unread: Latest<Vec<(DatastoreRef, String)>> = latest(move || {
        app.store.data.track();
        Some(Box::pin(unread(app, own.clone())) as _)
    });
    let intro =
        (!sources.is_empty()).then(|| hint("A link holds no data. These sources need theirs before it can run."));
    let row = move |source: DatastoreRef| {
        let (refusal, is_chosen, own) = (RwSignal::new(None), RwSignal::new(false), source.clone());
        let state = move || {
            let unread = unread.fresh().filter(|_| is_chosen.get())?.ok()?;
            Some(match unread.into_iter().find(|(it, _)| *it == own) {
                Some((_, why)) => failure(why),
                None => view! { <p class="ok">"✓ It can be read now."</p> }.into_any(),
            })
        };
        let (is_file, columns) = app.store.peek(|project| {
            let is_file = project.models.get(&source.model).is_some_and(|it| matches!(it.location, Location::Files(_)));
            (is_file, project.source_columns(&source.to_string()).join(", "))
        });
        let own = source.clone();
        let chosen = move |event: web_sys::Event| {
            let files = super::files::listed(event_target::<HtmlInputElement>(&event).files());
            let source = own.clone();
            spawn_local(async move {
                refusal.try_set(supply(app, source, files).await.err());
                is_chosen.try_set(true);
            });
        };
        let action = match is_file {
            true => view! {
                <label>
                    <span class="button">"Choose files"</span>
                    <input type="file" multiple class="unseen" aria-label=format!("Files of {source}") on:change=chosen />
                </label>
            }
            .into_any(),
            false => view! { <a href=Page::Model(source.model.clone()).href()>"Set its connection"</a> }.into_any(),
        };
        view! {
            <li>
                <div><b>{source.to_string()}</b><p class="soft">{columns}</p></div>
                {action}
                <div role="status">{move || refusal.get().map(failure).or_else(&state)}</div>
            </li>
        }
    };
    let body = view! {
        {notes.into_iter().map(|note| view! { <p class="note">{note}</p> }).collect_view()}
        {intro}
        <ul class="needs">{sources.into_iter().map(row).collect_view()}</ul>
        <div class="buttons">{button("Close", move || app.dialog.set(None))}</div>
    };
    dialog(app, move || format!("Added {interface}"), body.into_any())
}

/// Uploads the files, and has the source read them.
async fn supply(app: App, source: DatastoreRef, files: Vec<File>) -> Result<(), String> {
    let Some(pattern) = pattern_of(&files.iter().map(File::name).collect::<Vec<_>>()) else { return Ok(()) };
    let is_saved = app.store.workspace.with_untracked(|it| it.saved().models.contains_key(&source.model));
    if !is_saved && !app.store.save().await {
        return Err("The project has to be saved first, and could not be.".to_owned());
    }
    for file in &files {
        let outcome = server::upload(&source.model, file, false).await;
        outcome.map_err(|error| format!("{} was not uploaded: {}", file.name(), error.failure.message))?;
    }
    app.store.apply(Edit::Datastore(source, DatastoreEdit::SetResource(pattern)));
    app.store.data.notify();
    Ok(())
}
