//! Erasing a person: the dialog lists what that would touch, and only then offers to do it.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskErase, ErasedTable, Erasure, UnreachedTable};
use starwright_core::project::{DatastoreRef, Project};
use starwright_core::words::{counted, grouped};

use super::Form;
use crate::server;
use crate::state::{App, Dialog};
use crate::ui::{button, dialog, edit_button, failure, heading, hint, keyed, when};

/// The columns that name a member, of which there are none unless it is a table.
fn key_of(project: &Project, reference: &DatastoreRef) -> Vec<String> {
    let datastore = project.table(reference).and(project.datastores.get(reference));
    datastore.into_iter().flat_map(|it| it.member_key()).map(str::to_owned).collect()
}

pub fn opener(form: Form) -> AnyView {
    let (app, reference) = (form.app, move || (form.reference)(form.app));
    let is_offered = move || {
        let has_key = reference().is_some_and(|it| app.store.with(|project| !key_of(project, &it).is_empty()));
        has_key && form.with(|datastore| datastore.columns.values().any(|it| it.personal))
    };
    when(is_offered, move || {
        edit_button("Erase a person…", move || app.dialog.set(untrack(reference).map(Dialog::Erase)))
    })
}

pub fn view(app: App, datastore: DatastoreRef) -> AnyView {
    let (title, columns) = (format!("Erase a person from {datastore}"), app.store.peek(|it| key_of(it, &datastore)));
    let key = columns.iter().map(|column| (column.clone(), String::new())).collect();
    let ask = RwSignal::new(AskErase { datastore, key, yes: false });
    let (answer, is_busy) = (RwSignal::<Option<Result<Erasure, String>>>::new(None), RwSignal::new(false));
    // The answer goes at any edit of the key, so that only the member that was listed can be erased.
    let is_listed = move || matches!(&*answer.read(), Some(Ok(it)) if !it.is_done);
    let is_done = move || matches!(&*answer.read(), Some(Ok(it)) if it.is_done);
    let send = move |yes: bool| {
        let ask = AskErase { yes, ..ask.get_untracked() };
        is_busy.set(true);
        spawn_local(async move {
            let outcome = match app.store.save().await {
                true => server::post("erase", ask).await.map_err(String::from),
                false => Err("The project could not be saved, and an erasure goes by the saved one.".to_owned()),
            };
            if yes {
                app.store.data.notify();
                app.runs.refresh();
            }
            answer.try_set(Some(outcome));
            is_busy.try_set(false);
        });
    };
    let field = move |column: String| {
        let own = column.clone();
        let typed = move |event| {
            ask.write().key.insert(own.clone(), event_target_value(&event));
            answer.set(None);
        };
        view! {
            <label class="field">
                <span>{column}</span>
                <input type="text" required spellcheck="false" autocomplete="off" readonly=move || is_busy.get() || is_done() on:input=typed />
            </label>
        }
    };
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        if !is_busy.get_untracked() && !untrack(is_done) {
            send(false);
        }
    };
    let shown = move || match answer.get() {
        _ if is_busy.get() => hint("Working…"),
        None => hint("The person's values go from every version, and from all that lineage and a key lead to."),
        Some(Err(error)) => failure(error),
        Some(Ok(erasure)) => listing(erasure),
    };
    let action = move |(is_listed, is_done)| {
        match (is_listed, is_done) {
        (_, true) => ().into_any(),
        (true, _) => view! { <button type="button" class="destructive" disabled=is_busy on:click=move |_| send(true)>"Erase for good"</button> }.into_any(),
        _ => view! { <button type="submit" class="primary" disabled=is_busy>"Show what it would touch"</button> }.into_any(),
    }
    };
    let body = view! {
        <form class="erasure" on:submit=submit>
            <div class="fields">{columns.into_iter().map(field).collect_view()}</div>
            <div role="status">{shown}</div>
            <div class="buttons">{button("Close", move || app.dialog.set(None))}{keyed(move || (is_listed(), is_done()), action)}</div>
        </form>
    };
    dialog(app, move || title.clone(), body.into_any())
}

fn listing(Erasure { is_done, tables, carried_rows, unreached, out_of_reach }: Erasure) -> AnyView {
    let row = |ErasedTable { datastore, rows, blanked, replaced }: ErasedTable| {
        let replaced = replaced.into_iter().map(|column| format!("{column} (takes a token)"));
        let columns = Vec::from_iter(blanked.into_iter().chain(replaced)).join(", ");
        view! { <tr><th scope="row">{datastore.to_string()}</th><td>{grouped(rows)}</td><td>{columns}</td></tr> }
    };
    let table = (!tables.is_empty()).then(|| {
        view! {
            <table class="columns">
                <thead><tr><th scope="col">"Table"</th><th scope="col">"Rows"</th><th scope="col">"Columns"</th></tr></thead>
                <tbody>{tables.into_iter().map(row).collect_view()}</tbody>
            </table>
        }
    });
    let verdict = match (is_done, unreached.is_empty()) {
        (false, _) => view! { <p><b>"This would be erased, and no undo brings it back."</b></p> }.into_any(),
        (true, true) => view! { <p class="state ok">"✓ The person is erased."</p> }.into_any(),
        (true, false) => {
            view! { <p class="warning">"▲ The person is erased, apart from what was not reached."</p> }.into_any()
        }
    };
    let kept = |UnreachedTable { datastore, columns, reason }: UnreachedTable| {
        view! { <p class="warning">{format!("▲ Not reached in {datastore} ({}): {reason}.", columns.join(", "))}</p> }
    };
    let others = format!(
        "Also {} among the rejects and other carried rows, and the values in undo data, the run history and the file's free blocks.",
        counted(carried_rows, "row")
    );
    view! {
        {verdict}
        {table}
        {hint(others)}
        {unreached.into_iter().map(kept).collect_view()}
        {heading("Out of reach")}
        <ul>{out_of_reach.into_iter().map(|place| view! { <li>{place}</li> }).collect_view()}</ul>
    }
    .into_any()
}
