//! A small CSV file, edited in a grid. Its rows are data and no part of the project, so they are saved on their own.

mod cells;

use std::cell::RefCell;
use std::collections::BTreeMap;

use gloo::events::{EventListener, EventListenerOptions};
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskDatastore, SaveSheet, Sheet};
use starwright_core::design::browse::Grid;
use starwright_core::project::DatastoreRef;
use starwright_core::words::counted;
use wasm_bindgen::JsCast;

use super::search::{asked, shape};
use crate::server;
use crate::state::{App, Derived};
use crate::ui::{edit_button, failure, hint, keyed, when};

thread_local! {
    /// Each grid that has been opened, so that its edits outlast its page. The browser asks before it drops them.
    static GRIDS: RefCell<BTreeMap<DatastoreRef, ArcRwSignal<Grid>>> = {
        let warn = |event: &web_sys::Event| {
            if GRIDS.with_borrow(|grids| grids.values().any(|grid| grid.read_untracked().is_edited())) {
                event.prevent_default();
            }
        };
        EventListener::new_with_options(&window(), "beforeunload", EventListenerOptions::enable_prevent_default(), warn).forget();
        RefCell::default()
    };
}

fn grid_of(reference: &DatastoreRef) -> ArcRwSignal<Grid> {
    GRIDS.with_borrow_mut(|grids| grids.entry(reference.clone()).or_default().clone())
}

pub fn has_edits(reference: &DatastoreRef) -> bool {
    GRIDS.with_borrow(|grids| grids.get(reference).is_some_and(|grid| grid.read_untracked().is_edited()))
}

async fn save(app: App, datastore: DatastoreRef) {
    // The file is found and laid out by the saved datastore.
    if !app.store.save().await {
        return;
    }
    let grid = grid_of(&datastore);
    let ask = SaveSheet { sheet: grid.read_untracked().sheet(), datastore };
    match server::put::<Sheet>("sheet", ask).await {
        Ok(sheet) => {
            grid.write().mark_saved(sheet);
            app.notices.clear();
            app.store.data.notify();
        }
        Err(error) if error.status == Some(server::CONFLICT) => app.notices.refuse(format!(
            "{}. Revert shows the file as it is now, and Undo then brings your rows back to save over it.",
            error.failure.message
        )),
        Err(error) => app.notices.refuse(error),
    }
}

async fn revert(app: App, datastore: DatastoreRef) {
    let grid = grid_of(&datastore);
    match server::post("sheet", app.store.drafted(AskDatastore { datastore })).await {
        Ok(sheet) => {
            grid.write().revert(sheet);
            app.notices.clear();
            app.store.data.notify();
        }
        Err(error) => app.notices.refuse(error),
    }
}

pub fn view(app: App, reference: DatastoreRef) -> AnyView {
    let (grid, shape) = (RwSignal::from(grid_of(&reference)), shape(app, reference.clone()));
    let (datastore, is_saving) = (StoredValue::new(reference.clone()), RwSignal::new(false));
    let read = asked::<_, Sheet>(app, shape, "sheet", move || {
        shape.get().filter(|it| !it.columns.is_empty()).map(|_| AskDatastore { datastore: datastore.get_value() })
    });
    Effect::new(move || {
        if let Some(Ok((_, sheet))) = read.answer.get() {
            grid.write().receive(sheet);
        }
    });
    let is_edited = Derived::new(move || grid.read().is_edited());
    let is_shown = Derived::new(move || is_edited.get() || matches!(*read.answer.read(), Some(Ok(_))));
    let is_due = move || is_shown.get() && (is_edited.get() || grid.read().saved().version.is_none());
    let start_save = move || {
        if untrack(is_due) && !is_saving.get_untracked() {
            is_saving.set(true);
            let datastore = datastore.get_value();
            spawn_local(async move {
                save(app, datastore).await;
                is_saving.try_set(false);
            });
        }
    };
    let keys = window_event_listener(ev::keydown, move |event| {
        let is_key = JsCast::has_type::<web_sys::KeyboardEvent>(&*event);
        if is_key && (event.ctrl_key() || event.meta_key()) && event.key().eq_ignore_ascii_case("s") {
            start_save();
        }
    });
    on_cleanup(move || {
        keys.remove();
        if has_edits(&reference) {
            let text = format!("The edited rows of {reference} are not saved yet. They wait under Edit rows.");
            // Opening a page clears the notices, and this is meant for the new one.
            request_animation_frame(move || app.notices.tell(text));
        }
    });
    let state = move || {
        let grid = grid.read();
        let Sheet { file, version, rows, .. } = grid.saved();
        match (is_edited.get(), version) {
            (true, _) => format!("{file} · unsaved rows"),
            (false, None) => format!("Saving makes {file}"),
            (false, Some(_)) => format!("{file} · {}", counted(rows.len() as u64, "row")),
        }
    };
    let message = move || match read.answer.get() {
        Some(Ok(_)) => None,
        Some(Err(error)) => Some(failure(error)),
        None => Some(hint(if read.is_busy.get() {
            "Reading…"
        } else {
            "Add the columns above, then type or paste the rows here."
        })),
    };
    let editor = move || {
        let height = move || grid.read_untracked().rows().len();
        view! {
            <div class="tools">
                {edit_button("Add row", move || cells::insert_row(app, grid, (height(), 0))).attr("id", cells::WAY_OUT)}
                {edit_button("Undo", move || grid.write().undo()).attr("disabled", move || !grid.read().can_undo())}
                {edit_button("Revert", move || spawn_local(revert(app, datastore.get_value()))).attr("title", "Show the file as it is now")}
                <span class="name" class:soft=move || !is_edited.get() class:warning=move || is_edited.get() role="status">{state}</span>
                {edit_button("Save rows", start_save).attr("class", "primary").attr("disabled", move || !is_due() || is_saving.get())}
            </div>
            {keyed(move || grid.read().saved().columns.clone(), move |columns| cells::view(app, grid, shape, columns))}
        }
        .into_any()
    };
    view! { <div class="answer editing">{message}{when(move || is_shown.get(), editor)}</div> }.into_any()
}
