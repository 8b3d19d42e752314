//! Data files from the desktop: upload, reverse, and show what was detected.

use std::sync::Arc;

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskReverse, Reversed};
use starwright_core::design::edit::Edit;
use starwright_core::project::{Datastore, DatastoreRef, Location, Project};
use starwright_core::words::counted;
use wasm_bindgen::JsCast;
use web_sys::{DragEvent, File, FileList, HtmlInputElement};

use super::odi::{Dropped, folders_in, is_export};
use crate::server;
use crate::state::{App, Dialog, Page};
use crate::ui::when;

/// The open model if it holds files on disk, else the usual one.
pub fn model_for(project: &Project, page: &Page) -> Option<String> {
    let open = match page {
        Page::Model(model) | Page::Datastore(DatastoreRef { model, .. }) => model,
        _ => "files",
    };
    let folders =
        project.models.iter().filter(|(_, model)| matches!(model.location, Location::Files(_)) && !model.is_in_s3());
    folders.map(|(name, _)| name).min_by_key(|name| *name != open).cloned()
}

pub fn listed(list: Option<FileList>) -> Vec<File> {
    list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index))).collect()
}

/// Folders and ODI's exports are for an import, and then so is the whole drop.
fn add(app: App, files: Vec<File>, mut exports: Vec<Dropped>) {
    let is_folder = |file: &File| exports.iter().any(|it| it.name() == file.name());
    let loose: Vec<File> = files.iter().filter(|it| is_export(&it.name()) && !is_folder(it)).cloned().collect();
    exports.extend(loose.into_iter().map(Dropped::File));
    match app.store.peek(|project| model_for(project, &app.nav.page.get())) {
        _ if files.is_empty() => {}
        _ if !app.store.is_editable() => app.notices.tell(crate::state::access::READ_ONLY),
        _ if !exports.is_empty() => app.dialog.set(Some(Dialog::ImportOdi(exports))),
        Some(model) => spawn_local(upload(app, model, files, false)),
        None => app.notices.refuse("Add a model of files first, to hold them."),
    }
}

async fn upload(app: App, model: String, files: Vec<File>, replace: bool) {
    let is_saved =
        app.store.workspace.with_untracked(|w| w.saved().models.get(&model) == w.project().models.get(&model));
    if !is_saved && !app.store.save().await {
        return;
    }
    let progress = format!("Reading {}…", counted(files.len() as u64, "file"));
    app.notices.tell(&progress);
    let (mut names, mut refused) = (Vec::new(), Vec::new());
    for file in files {
        match server::upload(&model, &file, replace).await {
            Ok(()) => names.push(file.name()),
            Err(error) => refused.push((file, error)),
        }
    }
    if !names.is_empty() {
        reverse(app, model.clone(), names).await;
    }
    app.notices.dismiss(&progress);
    for (file, error) in refused {
        if error.status == Some(server::CONFLICT) && !replace {
            let text = format!("`{model}` has a different {} already.", file.name());
            let (model, file) = (model.clone(), StoredValue::new_local(file));
            let again = move || spawn_local(upload(app, model.clone(), vec![file.get_value()], true));
            app.notices.ask(text, vec![("Replace it", Arc::new(again))]);
        } else {
            app.notices.refuse(format!("{} was not uploaded: {}", file.name(), error.failure.message));
        }
    }
}

/// Makes datastores of files or tables, as one undo step. They are saved at once unless other edits are waiting.
pub async fn reverse(app: App, model: String, resources: Vec<String>) {
    let ask = app.store.drafted(AskReverse { model: model.clone(), resources });
    let found: Vec<Reversed> = match server::post("reverse", ask).await {
        Ok(found) => found,
        Err(error) => return app.notices.refuse(error),
    };
    let (mut edits, mut made, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for Reversed { resource, reference, datastore, needed_setting, .. } in found {
        match datastore {
            Ok(datastore) => {
                edits.push(Edit::SetDatastore(reference.clone(), datastore));
                made.push(reference);
            }
            Err(error) => {
                // A file that only lacks a setting needs a datastore to make it on.
                if needed_setting.is_some() && !app.store.peek(|project| project.datastores.contains_key(&reference)) {
                    let empty = Datastore { resource: Some(resource.clone()), ..Datastore::default() };
                    edits.push(Edit::SetDatastore(reference.clone(), empty));
                    made.push(reference);
                }
                failures.push(format!("{resource} can't be read: {error}"));
            }
        }
    }
    let was_saved = !app.store.is_unsaved.get_untracked();
    if !made.is_empty() && app.store.apply(Edit::Many(edits)) {
        if was_saved {
            app.store.save().await;
        }
        app.store.data.notify();
        match (app.nav.page.get_untracked(), &made[..]) {
            (Page::Interface(_), _) => {
                app.notices.tell(format!("Added to `{model}` in the tree, ready to drag onto the canvas."))
            }
            (Page::Datastore(open), _) if made.contains(&open) => {}
            (_, [only]) => app.nav.open(Page::Datastore(only.clone())),
            _ => app.nav.open(Page::Model(model)),
        }
    }
    // Opening a page clears the notices, and these are meant for the new one.
    leptos::task::tick().await;
    failures.into_iter().for_each(|failure| app.notices.refuse(failure));
}

pub fn reverse_again(app: App, datastore: &DatastoreRef) {
    let resource = app.store.peek(|project| Some(project.datastores.get(datastore)?.resource(datastore).to_owned()));
    spawn_local(reverse(app, datastore.model.clone(), resource.into_iter().collect()));
}

pub fn drop_zone(app: App) -> AnyView {
    let chosen = move |event: web_sys::Event| {
        let field: HtmlInputElement = event_target(&event);
        add(app, listed(field.files()), Vec::new());
        field.set_value("");
    };
    view! {
        <label class="drop-zone">
            <b>"Drop CSV, Excel, JSON or Parquet files anywhere on the page"</b>
            <span class="soft">"Each becomes a datastore, with its columns and types detected. An export from ODI is imported."</span>
            <span class="button">"Choose files"</span>
            <input type="file" multiple class="unseen" aria-label="Choose files" on:change=chosen />
        </label>
    }
    .into_any()
}

/// Makes the whole page take files.
pub fn overlay(app: App) -> AnyView {
    let is_over = RwSignal::new(false);
    let carried = |event: &DragEvent| {
        let transfer = event.dyn_ref::<DragEvent>()?.data_transfer()?;
        transfer.types().includes(&"Files".into(), 0).then(|| event.prevent_default()).map(|()| transfer)
    };
    window_event_listener(ev::dragover, move |event| is_over.set(carried(&event).is_some()));
    window_event_listener(ev::dragleave, move |event| {
        if event.related_target().is_none() {
            is_over.set(false);
        }
    });
    window_event_listener(ev::drop, move |event| {
        is_over.set(false);
        if let Some(transfer) = carried(&event) {
            add(app, listed(transfer.files()), folders_in(&transfer));
        }
    });
    when(
        move || is_over.get(),
        || view! { <div class="drop-overlay">"Drop to add datastores, or to import from ODI"</div> }.into_any(),
    )
}
