//! Moves the warehouse to another kind.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskMove, Failure, Moved};
use starwright_core::project::{Lake, System, WarehouseSetting};

use super::href_of_place;
use crate::server;
use crate::state::{App, Dialog};
use crate::ui::{button, dialog, edit_button, failure, heading, hint, problem_list, when};

const USUAL_FILE: &str = "moved.duckdb";

pub fn opener(app: App) -> AnyView {
    view! {
        <div data-edits>
            {heading("Move")}
            {hint("A move copies the warehouse to a lake, or from one, with its keys, history, load state and rejects.")}
            {edit_button("Move the warehouse…", move || app.dialog.set(Some(Dialog::Move)))}
        </div>
    }
    .into_any()
}

pub fn view(app: App) -> AnyView {
    let context = app.store.context.get_untracked();
    let old =
        app.store.peek(|it| context.as_ref().map_or(it.settings.warehouse(), |name| it.settings.warehouse_of(name)));
    let name = context.as_ref().map_or("lake".to_owned(), |name| format!("lake-{name}"));
    let to = RwSignal::new(old.lake().is_none().then(|| WarehouseSetting::Lake(Lake::usual(System::Sqlite, &name))));
    let (answer, is_busy) = (RwSignal::<Option<Result<Moved, Failure>>>::new(None), RwSignal::new(false));
    let is_done = move || matches!(&*answer.read(), Some(Ok(_)));
    let send = move |_| {
        let ask = AskMove { to: to.get_untracked().unwrap_or(WarehouseSetting::File(USUAL_FILE.to_owned())) };
        is_busy.set(true);
        spawn_local(async move {
            if !app.store.save().await {
                is_busy.try_set(false);
                return;
            }
            let outcome = server::post::<Moved>("move", ask).await.map_err(|error| error.failure);
            app.store.reload();
            app.store.data.notify();
            app.runs.refresh();
            // The dialog may have been closed meanwhile.
            match answer.try_set(Some(outcome)).flatten() {
                Some(Ok(moved)) => app.notices.tell(moved.sentences().join(" ")),
                Some(Err(refusal)) => app.notices.refuse(refusal.message),
                None => is_busy.set(false),
            }
        });
    };
    let fields = super::warehouse::fields(
        [
            "New storage",
            "New file",
            "New catalogue file",
            "Variable with the new catalogue's URL",
            "Folder or S3 prefix of the new files",
        ],
        (|| USUAL_FILE.to_owned(), move || name.clone()),
        move || to.get(),
        move |new| {
            to.set(new);
            answer.set(None);
        },
    );
    let shown = move || match answer.get() {
        _ if is_busy.get() => hint("Copying and comparing. It goes on if you close this."),
        None => hint(format!(
            "Loads wait until the copy equals {old}, which stays as it is. The project, and its published version, then load the new one."
        )),
        Some(Err(it)) => (failure(it.message), problem_list(&it.diagnostics, |it| href_of_place(&it.place))).into_any(),
        Some(Ok(moved)) => view! {
            <p class="state ok">"✓ The warehouse has moved."</p>
            {moved.sentences().into_iter().map(|text| view! { <p>{text}</p> }).collect_view()}
        }
        .into_any(),
    };
    let action = move || {
        view! { <button type="button" class="primary" title="Saves, then moves" disabled=is_busy on:click=send>"Move"</button> }.into_any()
    };
    let body = view! {
        <div class="moving">
            <div class="fields" inert=is_busy hidden=is_done>{fields}</div>
            <div role="status">{shown}</div>
            <div class="buttons">{button("Close", move || app.dialog.set(None))}{when(move || !is_done(), action)}</div>
        </div>
    };
    let title = context.map_or("Move the warehouse".to_owned(), |name| format!("Move the warehouse of {name}"));
    dialog(app, move || title.clone(), body.into_any())
}
