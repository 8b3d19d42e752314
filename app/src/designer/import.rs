//! From SQL to a drawing and back: a paste on an empty canvas, **Draw it** and **Convert to SQL**. The server works each
//! out, and its answer is one edit.

use leptos::prelude::*;
use leptos::task::{spawn_local, tick};
use starwright_core::api::{AskImport, ImportChange, Imported};
use starwright_core::design::edit::Edit;
use starwright_core::design::import::sql::{is_empty, looks_like_query};
use wasm_bindgen::JsCast;

use super::{Designer, canvas};
use crate::server;
use crate::state::{App, Dialog, Tab};
use crate::ui::{button, dialog, failure, hint, labelled, when};

async fn change(app: App, interface: String, change: ImportChange) -> Result<(), String> {
    let now = || app.store.peek(|project| project.interfaces.get(&interface).cloned());
    let (before, ask) = (now(), app.store.drafted(AskImport { interface: interface.clone(), change }));
    let imported: Imported = server::post("import", ask).await?;
    if now() != before {
        return Err("the interface was edited meanwhile, so try again".to_owned());
    }
    let report = &imported.report;
    let told = [&report.summary].into_iter().chain(report.differences.iter().map(|note| &note.text));
    let told = told.cloned().collect::<Vec<_>>().join(" ");
    if app.store.apply(Edit::Import(Box::new(imported))) {
        app.nav.change(|route| (route.tab, route.dataset, route.selection) = (Tab::Mapping, 0, None));
        app.notices.tell(told);
    }
    Ok(())
}

impl Designer {
    /// Whether there is nothing that a query would replace.
    pub(super) fn takes_sql(self) -> bool {
        self.app.store.is_editable() && self.interface(is_empty)
    }

    pub(super) fn rewrite(self, how: ImportChange) {
        let interface = self.site.get_untracked().interface;
        spawn_local(async move {
            match change(self.app, interface, how).await {
                Ok(()) => self.fit_soon().await,
                Err(why) => self.app.notices.refuse(why),
            }
        });
    }

    async fn fit_soon(self) {
        tick().await;
        self.fit();
    }

    pub(super) fn ask_for_sql(self) {
        self.app.dialog.set(Some(Dialog::PasteSql(self.site.get_untracked().interface, String::new(), None)));
    }

    /// On an empty canvas, Ctrl+V is left to the browser, since only its event has the clipboard's text.
    pub fn pasted(self, event: &web_sys::Event) {
        let target = event.target().and_then(|target| target.dyn_into::<web_sys::Element>().ok());
        let is_typed =
            target.is_some_and(|it| matches!(it.closest("input, textarea, [contenteditable], dialog"), Ok(Some(_))));
        if is_typed || canvas::frame().is_none() || !untrack(|| self.takes_sql()) {
            return;
        }
        event.prevent_default();
        let text =
            event.dyn_ref::<web_sys::ClipboardEvent>().and_then(|it| it.clipboard_data()?.get_data("text/plain").ok());
        let Some(sql) = text.filter(|text| looks_like_query(text)) else { return self.paste() };
        let interface = self.site.get_untracked().interface;
        spawn_local(async move {
            match change(self.app, interface.clone(), ImportChange::Paste(sql.clone())).await {
                Ok(()) => self.fit_soon().await,
                Err(why) => self.app.dialog.set(Some(Dialog::PasteSql(interface, sql, Some(why)))),
            }
        });
    }
}

/// For the bar above the canvas.
pub fn buttons(designer: Designer) -> AnyView {
    let has_sql = move || designer.interface(|it| it.datasets.iter().any(|dataset| dataset.sql.is_some()));
    let can_convert =
        move || designer.app.nav.route.read().tab == Tab::Sql && !has_sql() && !designer.interface(is_empty);
    view! {
        {when(has_sql, move || button("Draw it", move || designer.rewrite(ImportChange::Draw)))}
        {when(can_convert, move || button("Convert to SQL", move || designer.rewrite(ImportChange::ConvertToSql)))}
    }
    .into_any()
}

/// For a query that is yet to be pasted, or to be mended.
pub fn paste_dialog(app: App, interface: String, sql: String, refusal: Option<String>) -> AnyView {
    let (text, refusal, is_busy) = (RwSignal::new(sql.clone()), RwSignal::new(refusal), RwSignal::new(false));
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        let (interface, sql) = (interface.clone(), text.get_untracked());
        is_busy.set(true);
        spawn_local(async move {
            match change(app, interface, ImportChange::Paste(sql)).await {
                Ok(()) => app.dialog.set(None),
                Err(why) => _ = refusal.try_set(Some(why)),
            }
            is_busy.try_set(false);
        });
    };
    let field = view! {
        <textarea rows="14" spellcheck="false" on:input=move |event| text.set(event_target_value(&event))>{sql}</textarea>
    };
    let body = view! {
        <form class="paste-sql" on:submit=submit>
            {labelled("Query", field)}
            {hint("One SELECT that names its tables as model.datastore. It becomes a drawing where that gives the same rows, and otherwise a SQL step.")}
            <div role="alert">{move || refusal.get().map(failure)}</div>
            <div class="buttons">
                {button("Cancel", move || app.dialog.set(None))}
                <button class="primary" disabled=move || is_busy.get()>"Import"</button>
            </div>
        </form>
    };
    dialog(app, || "Paste SQL".to_owned(), body.into_any())
}
