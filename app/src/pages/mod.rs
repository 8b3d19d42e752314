//! Every page but an interface's, which is `designer`.

mod backup;
pub mod broken;
pub mod calendar;
mod connection;
mod contexts;
pub mod datastore;
mod functions;
mod graph;
pub mod home;
pub mod manage;
pub mod model;
pub mod moving;
pub mod plan;
pub mod query;
pub mod runs;
mod s3;
pub mod settings;
pub mod strategy;
pub mod test;
pub mod versions;
mod warehouse;

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::diagnostic::Place;
use starwright_core::project::Object;

use crate::state::{Page, Route, Tab};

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

/// In an interface, this also selects the node.
pub fn href_of_place(place: &Place) -> Option<String> {
    let Ok(Object::Interface(name)) = Object::of_file(&place.file) else { return href_of_file(&place.file) };
    let (dataset, path) = place.in_dataset();
    let key = path.first().map_or("", String::as_str);
    let selection = match (key, path.get(1)) {
        ("sources" | "lookups", Some(alias)) => Some(Part::Source(alias.clone()).into()),
        ("joins", Some(index)) => Some(Part::Join(index.parse().ok()?).into()),
        ("filters", Some(index)) => Some(Part::Filter(index.parse().ok()?).into()),
        ("mappings" | "target", column) => Some(Spot { part: Part::Target, column: column.cloned() }),
        _ => None,
    };
    let tab = if key == "load" { Tab::Load } else { Tab::Mapping };
    Some(Route { page: Page::Interface(name), tab, dataset, selection }.href())
}
