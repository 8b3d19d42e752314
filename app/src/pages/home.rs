//! The warehouse at a glance, or the way to start one.

use std::collections::BTreeSet;

use leptos::prelude::*;
use starwright_core::check;
use starwright_core::order::Graph;
use starwright_core::project::{Interface, Project};

use super::href_of_file;
use crate::shell::{New, files, new_form};
use crate::state::{App, Page};
use crate::ui::{button, heading, hint, keyed, last_status, problem_list};

pub fn view(app: App) -> AnyView {
    let adding = RwSignal::new(None);
    let problems = move || {
        let mut found = app.store.with(|project| project.locate(check::structure(project)));
        found.extend(app.store.unreadable.get());
        (!found.is_empty())
            .then(|| view! { {heading("Problems")}{problem_list(&found, |d| href_of_file(&d.place.file))} })
    };
    let next_step = move || {
        app.store.with(|project| match (project.datastores.is_empty(), project.interfaces.is_empty()) {
            (true, true) => {
                "Start with some data: drop a file below. Then make an interface to load it into the warehouse."
                    .to_owned()
            }
            (false, true) => "Next, make an interface: it joins, filters and maps sources onto one table.".to_owned(),
            _ if project.settings.description.is_empty() => {
                "Each interface loads one table. Run loads them all, in this order.".to_owned()
            }
            _ => project.settings.description.clone(),
        })
    };
    let new = move |open: Option<New>| match open {
        Some(new) => new_form(app, new, adding),
        None => button("New interface", move || adding.set(Some(New::Interface))),
    };
    view! {
        <main class="page">
            <div class="title"><h2>{move || app.store.with(|p| p.settings.name.clone())}</h2>{keyed(move || adding.get(), new)}</div>
            {move || hint(next_step())}
            {problems}
            {move || app.store.with(|project| loads(app, project))}
            {files::drop_zone(app)}
        </main>
    }
    .into_any()
}

fn loads(app: App, project: &Project) -> Option<AnyView> {
    let order = Graph::new(project).select(&[]).unwrap_or_default();
    let mut interfaces: Vec<_> = project.interfaces.iter().collect();
    interfaces.sort_by_cached_key(|(name, _)| order.iter().position(|known| known == name));
    let rows: Vec<_> = interfaces.into_iter().map(|(name, interface)| load(app, name, interface)).collect();
    (!rows.is_empty()).then(|| view! { {heading("Interfaces")}<ul class="loads">{rows}</ul> }.into_any())
}

fn load(app: App, name: &str, interface: &Interface) -> AnyView {
    let chip = |name: String| {
        let page = name.parse().map_or_else(|_| Page::Interface(name.clone()), Page::Datastore);
        view! { <a class="chip" href=page.href()>{name}</a> }.into_any()
    };
    let sources: BTreeSet<_> =
        interface.datasets.iter().flat_map(|dataset| dataset.sources.values().cloned()).collect();
    view! {
        <li>
            <div class="chips">{sources.into_iter().map(chip).collect_view()}</div>
            <span class="soft" aria-hidden="true">"→"</span>
            <a class="chip interface" href=Page::Interface(name.to_owned()).href()><b>{name.to_owned()}</b>{last_status(app, name.to_owned())}</a>
            <span class="soft" aria-hidden="true">"→"</span>
            <div>{interface.target.as_ref().map_or_else(|| hint("no target"), |target| chip(target.to_string()))}</div>
        </li>
    }
    .into_any()
}
