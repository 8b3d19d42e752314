//! Where the user is, whether that is saved, and the main buttons.

use leptos::prelude::*;

use super::{context, theme};
use crate::state::{App, Attempt, Derived, Dialog, Page, commit_field, typing};
use crate::ui::{button, edit_button, when};

fn trail(page: Page) -> (Vec<(String, Option<Page>)>, String) {
    let plain = |text: &str| (text.to_owned(), None);
    match page {
        Page::Home => (Vec::new(), "overview".to_owned()),
        Page::Model(name) => (vec![plain("models")], name),
        Page::Datastore(it) => (vec![plain("models"), (it.model.clone(), Some(Page::Model(it.model)))], it.name),
        Page::Interface(name) => (vec![plain("interfaces")], name),
        Page::Query => (Vec::new(), "query".to_owned()),
        Page::Settings => (Vec::new(), "settings".to_owned()),
        Page::Runs => (Vec::new(), "runs".to_owned()),
        Page::Run(id) => (vec![("runs".to_owned(), Some(Page::Runs))], id.to_string()),
        Page::Plan(name) => (vec![plain("plans")], name),
        Page::Strategy(name) => (vec![plain("strategies")], name),
        Page::Test(name) => (vec![plain("tests")], name),
        Page::Trends => (Vec::new(), "trends".to_owned()),
        Page::Versions => (Vec::new(), "publish".to_owned()),
        Page::Unknown => (Vec::new(), "not found".to_owned()),
    }
}

pub fn view(app: App) -> AnyView {
    let project = Derived::new(move || app.store.with(|project| project.settings.name.clone()));
    Effect::new(move || {
        let context = app.store.context.get().map(|name| format!("[{name}] ")).unwrap_or_default();
        document().set_title(&format!("{context}{} · {} · Starwright", trail(app.nav.page.get()).1, project.get()))
    });
    let crumbs = move || {
        let (above, here) = trail(app.nav.page.get());
        let above = std::iter::once((project.get(), Some(Page::Home))).chain(above);
        let above = above.map(|(text, page)| view! { <a href=page.map(|page| page.href())>{text}</a>" / " });
        view! { {above.collect_view()}<h1>{here}</h1> }
    };
    let interface = move || match app.nav.page.get() {
        Page::Interface(name) => Some(name),
        _ => None,
    };
    // A run of everything has no canvas to report under, so it opens its own page, once.
    let whole = Derived::new(move || match app.runs.attempt.get()? {
        Attempt { interface: None, run } => Some(run?.map(|run| run.id).ok()),
        _ => None,
    });
    Effect::new(move || {
        if let Some(id) = whole.get() {
            app.nav.open(id.map_or(Page::Runs, Page::Run));
        }
    });
    let share = move || {
        commit_field();
        app.dialog.set(untrack(interface).map(Dialog::Share));
    };
    // A run's own page has the button already.
    let going = Derived::new(move || {
        let run = app.runs.attempt.get()?.run?.ok().filter(|run| !run.status.is_over())?;
        (app.nav.page.get() != Page::Run(run.id)).then_some(run.id)
    });
    let is_shareable = move || interface().is_some();
    view! {
        <header class="top" class:in-context=move || app.store.context.read().is_some()>
            <a class="brand" href="/"><span aria-hidden="true">"✦ "</span>"Starwright"</a>
            <div class="crumbs">{crumbs}</div>
            {app.store.is_editable().then(|| save_state(app))}
            <span class="gap"></span>
            {move || going.get().map(|id| edit_button("Cancel run", move || app.runs.cancel(id)))}
            {context::view(app)}
            {super::access::view(app)}
            {theme::switch()}
            {when(is_shareable, move || button("Share", share))}
            <button type="button" data-edits title="Ctrl+S" on:click=move |_| app.store.start_save()>"Save"</button>
            {super::starters::view(app)}
        </header>
    }
    .into_any()
}

fn save_state(app: App) -> AnyView {
    let store = app.store;
    let is_unsaved = move || store.is_unsaved.get() || typing::is_typing();
    let has_conflict = Derived::new(move || !store.workspace.read().conflicts().is_empty());
    let review = move || {
        let text = move || if has_conflict.get() { "▲ Also changed on disk: compare" } else { "Review changes" };
        let open = move |_| app.dialog.set(Some(Dialog::Changes));
        view! { <button type="button" class="link" class:warning=move || has_conflict.get() on:click=open>{text}</button> }
            .into_any()
    };
    let offline = move || {
        store.is_offline.get().then(|| {
            view! { <span class="offline"><span aria-hidden="true">"▲ "</span>"Connection lost. Edits are kept here; reconnecting…"</span> }
        })
    };
    view! {
        <span role="status" class=move || if is_unsaved() { "state warning" } else { "state ok" }>
            <span aria-hidden="true">{move || if is_unsaved() { "● " } else { "✓ " }}</span>
            <span>{move || if is_unsaved() { "Unsaved" } else { "Saved" }}</span>
        </span>
        {when(move || store.is_unsaved.get(), review)}
        <span role="status">{offline}</span>
    }
    .into_any()
}
