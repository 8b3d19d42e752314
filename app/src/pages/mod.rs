//! Every page but an interface's, which is `designer`.

pub mod broken;
pub mod calendar;
mod connection;
pub mod datastore;
mod graph;
pub mod home;
pub mod manage;
pub mod model;
pub mod runs;
pub mod settings;

use leptos::prelude::*;
use starwright_core::project::Object;

use crate::state::Page;

pub fn unknown() -> AnyView {
    view! {
        <main class="page">
            <h2>"There is nothing at this address"</h2>
            <p class="hint">"It may have been deleted, or never saved. Choose something in the tree, or go to the "<a href="/">"overview"</a>"."</p>
        </main>
    }
    .into_any()
}

/// The page on which the object in a file is edited.
pub fn href_of_file(file: &str) -> Option<String> {
    Page::of(&Object::of_file(file).ok()?).map(|page| page.href())
}
