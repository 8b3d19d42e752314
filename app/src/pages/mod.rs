//! Every page but an interface's, which is `designer`.

pub mod datastore;
pub mod home;
pub mod model;
pub mod runs;

use leptos::prelude::*;
use starwright_core::check;
use starwright_core::edit::Edit;
use starwright_core::project::Object;

use crate::state::{App, Page};
use crate::ui::{button, hint, problem_list};

/// A form would lose what could not be read, so there is none.
pub fn broken(app: App, object: Object) -> AnyView {
    let file = object.file();
    let problems =
        move || app.store.with(|project| problem_list(&project.locate(check::object(project, &object)), |_| None));
    view! {
        <main class="page">
            <h2>{file}" can't be read"</h2>
            {hint("Mend it in a text editor, and it opens here by itself. The rest of the project still works.")}
            {problems}
        </main>
    }
    .into_any()
}

pub fn unknown() -> AnyView {
    view! {
        <main class="page">
            <h2>"There is nothing at this address"</h2>
            <p class="hint">"It may have been deleted, or never saved. Choose something in the tree, or go to the "<a href="/">"overview"</a>"."</p>
        </main>
    }
    .into_any()
}

pub fn delete_button(app: App, text: &'static str, object: Object) -> AnyView {
    let delete = move || {
        if app.store.apply(Edit::Remove(object.clone())) {
            app.nav.open(Page::Home);
        }
    };
    button(text, delete).attr("class", "danger").into_any()
}

/// The page on which the object in a file is edited.
pub fn href_of_file(file: &str) -> Option<String> {
    match Object::of_file(file).ok()? {
        Object::Model(name) => Some(Page::Model(name).href()),
        Object::Datastore(reference) => Some(Page::Datastore(reference).href()),
        Object::Interface(name) => Some(Page::Interface(name).href()),
        Object::Settings | Object::Layout(_) => None,
    }
}
