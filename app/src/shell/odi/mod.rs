//! The import from ODI: what some exports would make, before that becomes one edit.

mod exports;
mod report;

use std::sync::Arc;

use futures::FutureExt;
use leptos::prelude::*;
use starwright_core::api::{AskOdiImport, ImportOutcome, Imported};
use starwright_core::design::edit::Edit;
use starwright_core::project::Object;
use web_sys::HtmlInputElement;

pub use exports::{Dropped, folders_in, is_export};

use super::files::listed;
use crate::server;
use crate::state::{App, Dialog, Latest, latest};
use crate::ui::{button, dialog, edit_button, failure, hint, when};

pub const IMPORT: &str = "Import from ODI";
const REPORT: &str = "Report of the import";

pub fn open(app: App) {
    app.dialog.set(Some(Dialog::ImportOdi(Vec::new())));
}

/// For the overview. The report is offered until its import is undone.
pub fn buttons(app: App) -> AnyView {
    let is_in_effect = move || {
        app.import_report.read().as_ref().is_some_and(|report| {
            let objects = report.objects.iter().flat_map(|it| &it.files).filter_map(|it| Object::of_file(it).ok());
            let mut objects = objects.filter(|it| *it != Object::Settings);
            app.store.with(|project| objects.all(|it| project.contains(&it)))
        })
    };
    view! {
        {when(is_in_effect, move || button(REPORT, move || app.dialog.set(Some(Dialog::ImportReport))))}
        {edit_button(IMPORT, move || open(app))}
    }
    .into_any()
}

pub fn view(app: App, dropped: Vec<Dropped>) -> AnyView {
    let (chosen, replace) = (RwSignal::new(dropped), RwSignal::new(false));
    let proposal: Latest<Arc<Imported>> = latest(move || {
        // An answer holds only for the project that it was worked out for.
        app.store.workspace.track();
        let (dropped, replace) = (chosen.get(), replace.get());
        let propose = |dropped| async move {
            let ask = AskOdiImport { files: exports::read(dropped).await?, replace };
            Ok(Arc::new(server::post("import-odi", app.store.drafted(ask)).await?))
        };
        (!dropped.is_empty()).then(|| propose(dropped).boxed_local())
    });
    let ready = move || proposal.fresh().and_then(Result::ok);
    let choose = move |event: web_sys::Event| {
        let field: HtmlInputElement = event_target(&event);
        chosen.set(listed(field.files()).into_iter().map(Dropped::File).collect());
        field.set_value("");
    };
    let outcome = move || match proposal.fresh() {
        _ if proposal.is_busy.get() => hint("Reading the exports…"),
        None => hint(
            "Choose the XML files that ODI 11g or 12c exports, or a zip of them. A smart export is best, since it has the models too. Nothing changes until you have seen the report.",
        ),
        Some(Err(why)) => failure(why),
        Some(Ok(imported)) => {
            let effect = app.store.peek(|project| imported.effect_on(project));
            view! { <p><b>{effect}</b></p>{report::view(app, &imported.report, false)} }.into_any()
        }
    };
    let has_kept = move || {
        replace.get() || ready().is_some_and(|it| it.report.objects.iter().any(|it| it.outcome == ImportOutcome::Kept))
    };
    let replacing = move || {
        view! { <label class="check"><input type="checkbox" bind:checked=replace />"Write over what was edited"</label> }
            .into_any()
    };
    let accept = move |_| {
        let Some(imported) = untrack(ready).map(Arc::unwrap_or_clone) else { return };
        let report = Arc::new(imported.report.clone());
        app.dialog.set(None);
        if app.store.apply(Edit::Import(Box::new(imported))) {
            let show = Arc::new(move || app.dialog.set(Some(Dialog::ImportReport)));
            app.notices.offer("Imported. Save keeps it, and Ctrl+Z takes all of it back.", ("Show the report", show));
            app.import_report.set(Some(report));
        }
    };
    let body = view! {
        <div class="odi-import">
            <div class="outcome" aria-live="polite" aria-busy=move || proposal.is_busy.get().to_string()>{outcome}</div>
            <div class="buttons">
                <label>
                    <span class="button">"Choose exports"</span>
                    <input type="file" multiple class="unseen" aria-label="Choose exports" on:change=choose />
                </label>
                {move || ready().map(|it| report::download_button(&it.report))}
                {when(has_kept, replacing)}
                <span class="gap"></span>
                {button("Cancel", move || app.dialog.set(None))}
                <button type="button" class="primary" disabled=move || ready().is_none_or(|it| it.is_empty()) on:click=accept>"Import"</button>
            </div>
        </div>
    };
    dialog(app, || IMPORT.to_owned(), body.into_any())
}

/// That of the last import, with links to what it made.
pub fn report_view(app: App) -> AnyView {
    let last = app.import_report.get_untracked().unwrap_or_default();
    let body = view! {
        <div class="odi-import">
            <div class="outcome">{report::view(app, &last, true)}</div>
            <div class="buttons">{report::download_button(&last)}{button("Close", move || app.dialog.set(None))}</div>
        </div>
    };
    dialog(app, || REPORT.to_owned(), body.into_any())
}
