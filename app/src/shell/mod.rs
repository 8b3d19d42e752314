//! What surrounds every page, and which page the URL means.

pub mod files;
mod header;
mod keys;
mod new;
mod tree;

use leptos::prelude::*;
use starwright_core::project::Object;

pub use new::{New, new_form};

use crate::designer::{self, Designer};
use crate::pages;
use crate::state::{App, Notice, Page};
use crate::ui::{button, each, failure, hint, keyed, remove_button, type_list};

pub fn view() -> AnyView {
    let app = App::start();
    let designer = Designer::start(app);
    keys::listen(designer);
    let body = move |loaded| match loaded {
        None => hint("Opening the project…"),
        Some(Err(error)) => {
            view! { <main class="page">{failure(error)}{button("Try again", move || app.store.reload())}</main> }
                .into_any()
        }
        Some(Ok(())) => {
            view! { <div class="shell">{header::view(app)}{tree::view(designer)}{page(designer)}</div> }.into_any()
        }
    };
    view! { {keyed(move || app.store.loaded.get(), body)} {designer::ghost(designer)} {files::overlay(app)} {notices(app)} {type_list()} }
        .into_any()
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Shown {
    Page(Page),
    Broken(Object),
}

fn page(designer: Designer) -> AnyView {
    let app = designer.app;
    let shown = move || {
        let page = app.nav.page.get();
        let object = match page.clone() {
            Page::Model(name) => Object::Model(name),
            Page::Datastore(reference) => Object::Datastore(reference),
            Page::Interface(name) => Object::Interface(name),
            _ => return Shown::Page(page),
        };
        app.store.with(|project| match project.faults.contains_key(&object) {
            true => Shown::Broken(object),
            false => Shown::Page(if project.contains(&object) { page } else { Page::Unknown }),
        })
    };
    keyed(shown, move |shown| match shown {
        Shown::Broken(object) => pages::broken(app, object),
        Shown::Page(Page::Home) => pages::home::view(app),
        Shown::Page(Page::Model(name)) => pages::model::view(app, name),
        Shown::Page(Page::Datastore(reference)) => pages::datastore::view(app, reference),
        Shown::Page(Page::Interface(_)) => designer::view(designer),
        Shown::Page(Page::Runs) => pages::runs::list(app),
        Shown::Page(Page::Run(id)) => pages::runs::one(app, id),
        Shown::Page(Page::Unknown) => pages::unknown(),
    })
}

fn notices(app: App) -> AnyView {
    let notices = app.notices;
    Effect::new(move || {
        app.nav.page.track();
        notices.clear();
    });
    let notice = move |text: String| {
        let Some(Notice { is_error, choices, .. }) = notices.0.read().iter().find(|n| n.text == text).cloned() else {
            return ().into_any();
        };
        let (shown, dismiss) = (text.clone(), move || notices.dismiss(&text));
        let choices = choices.into_iter().map(|(label, act)| {
            let dismiss = dismiss.clone();
            button(label, move || {
                dismiss();
                act();
            })
        });
        let choices = choices.collect_view();
        let text = if is_error { failure(shown) } else { view! { <p>{shown}</p> }.into_any() };
        view! { <div class="notice">{text}{choices}{remove_button("Dismiss".to_owned(), dismiss)}</div> }.into_any()
    };
    let texts = move || notices.0.read().iter().map(|notice| notice.text.clone()).collect();
    view! { <div class="notices" role="status">{each(texts, notice)}</div> }.into_any()
}
