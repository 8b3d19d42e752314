//! What surrounds every page, and which page the URL means.

mod access;
mod added;
mod changes;
mod conflicts;
mod context;
pub mod files;
mod header;
mod keys;
pub mod make;
mod new;
pub mod odi;
pub mod palette;
mod share;
mod shared;
mod starters;
mod theme;
mod trace;
mod tree;

use leptos::prelude::*;
use starwright_core::project::Object;

pub use changes::compared;
pub use new::{New, new_form};
pub use palette::Command;

use crate::designer::{self, Designer};
use crate::state::{App, Derived, Dialog, Notice, Page, link};
use crate::ui::{button, close_button, each, failure, hint, keyed, type_list};
use crate::{later, pages};

pub fn view() -> AnyView {
    if let Some(fragment) = link::fragment() {
        return shared::view(&fragment);
    }
    let app = App::start();
    pages::manage::follow_renames(app);
    shared::add_if_asked(app);
    let designer = Designer::start(app);
    keys::listen(designer);
    if !matches!(app.nav.page.get_untracked(), Page::Interface(_)) {
        later::start();
    }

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
    view! { {keyed(move || app.store.loaded.get(), body)} {designer::overlays(designer)} {palette::view(designer)} {files::overlay(app)} {dialogs(app)} {notices(app)} {type_list()} }
        .into_any()
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shown {
    Page(Page),
    Broken(Object),
}

fn page(designer: Designer) -> AnyView {
    let app = designer.app;
    let shown = move || {
        let page = app.nav.page.get();
        let Some(object) = page.object() else { return Shown::Page(page) };
        let is_typed_in = app.store.workspace.read().mended(&object.file()).is_some();
        app.store.with(|project| match is_typed_in || project.faults.contains_key(&object) {
            true => Shown::Broken(object),
            false => Shown::Page(if project.contains(&object) { page } else { Page::Unknown }),
        })
    };
    keyed(shown, move |shown| match shown {
        Shown::Page(Page::Interface(_)) => designer::view(designer),
        _ => later::view(move |later| (later.page)(designer, shown.clone())),
    })
}

pub fn page_view(designer: Designer, shown: Shown) -> AnyView {
    let app = designer.app;
    match shown {
        Shown::Broken(object) => pages::broken::view(app, object),
        Shown::Page(Page::Home) => pages::home::view(app),
        Shown::Page(Page::Model(name)) => pages::model::view(app, name),
        Shown::Page(Page::Datastore(reference)) => pages::datastore::view(app, reference),
        Shown::Page(Page::Interface(_)) => designer::view(designer),
        Shown::Page(Page::Query) => pages::query::view(app),
        Shown::Page(Page::Settings) => pages::settings::view(designer),
        Shown::Page(Page::Runs) => pages::runs::list(app),
        Shown::Page(Page::Run(id)) => pages::runs::one(app, id),
        Shown::Page(Page::Plan(name)) => pages::plan::view(app, name),
        Shown::Page(Page::Strategy(name)) => pages::strategy::view(app, name),
        Shown::Page(Page::Test(name)) => pages::test::view(app, name),
        Shown::Page(Page::Trends) => pages::runs::trends(app),
        Shown::Page(Page::Versions) => pages::versions::view(app),
        Shown::Page(Page::Unknown) => pages::unknown(),
    }
}

fn dialogs(app: App) -> AnyView {
    let open = Derived::new(move || app.dialog.get());
    Effect::new(move || {
        app.nav.page.track();
        app.dialog.set(None);
    });
    let shown = move |dialog: Dialog| later::view(move |later| (later.dialog)(app, dialog.clone()));
    (move || open.get().map(|dialog| untrack(|| shown(dialog)))).into_any()
}

pub fn dialog_view(app: App, dialog: Dialog) -> AnyView {
    match dialog {
        Dialog::Share(interface) => share::view(app, interface),
        Dialog::Rename(object) => pages::manage::rename_dialog(app, object),
        Dialog::Delete(deletion) => pages::manage::delete_dialog(app, deletion),
        Dialog::Make(source, shape) => make::view(app, source, shape),
        Dialog::Values(interface, ask) => crate::ui::values_dialog(app, interface, ask),
        Dialog::Trace(of) => trace::view(app, of),
        Dialog::Added(added, sources) => added::view(app, added, sources),
        Dialog::Erase(datastore) => pages::datastore::erase::view(app, datastore),
        Dialog::PasteSql(interface, sql, refusal) => crate::designer::paste_dialog(app, interface, sql, refusal),
        Dialog::ImportOdi(dropped) => odi::view(app, dropped),
        Dialog::ImportReport => odi::report_view(app),
        Dialog::Move => pages::moving::view(app),
        Dialog::Changes => changes::view(app),
    }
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
        view! { <div class="notice">{text}{choices}{close_button("Dismiss".to_owned(), dismiss)}</div> }.into_any()
    };
    let texts = move || notices.0.read().iter().map(|notice| notice.text.clone()).collect();
    view! { <div class="notices" role="status">{each(texts, notice)}</div> }.into_any()
}
