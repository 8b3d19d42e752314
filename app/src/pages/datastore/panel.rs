//! The lower panel: a datastore's data in each of the ways that suit it, and its export.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::AskExport;
use starwright_core::project::{DatastoreRef, Location, Project, Role};

use super::{hierarchy, open, sheet, timeline};
use crate::server;
use crate::state::{App, Derived};
use crate::ui::{button, download, each, keyed, stored_rows, when};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Rows,
    Timeline,
    Tree,
    Grid,
}

fn ways(project: &Project, reference: &DatastoreRef) -> Vec<Way> {
    let Some(datastore) = project.datastores.get(reference) else { return vec![Way::Rows] };
    let has_members = project.table(reference).is_some() && !datastore.load_key().is_empty();
    let resource = datastore.resource(reference);
    let is_one_text_file =
        project.models.get(&reference.model).is_some_and(|it| matches!(it.location, Location::Files(_)))
            && !resource.ends_with(".parquet")
            && !resource.contains(['*', '?']);
    let suited = [
        (Way::Rows, true),
        (Way::Timeline, has_members && datastore.validity().is_some()),
        (Way::Tree, has_members && datastore.with_role(Role::Parent).is_some()),
        (Way::Grid, is_one_text_file),
    ];
    suited.into_iter().filter_map(|(way, suits)| suits.then_some(way)).collect()
}

pub fn view(app: App, reference: DatastoreRef) -> AnyView {
    let chosen = RwSignal::new(if sheet::has_edits(&reference) { Way::Grid } else { Way::Rows });
    let own = reference.clone();
    let ways = Derived::new(move || app.store.with(|project| ways(project, &own)));
    let shown = Derived::new(move || Some(chosen.get()).filter(|way| ways.read().contains(way)).unwrap_or(Way::Rows));
    let tab = move |way: Way| {
        let label = match way {
            Way::Rows => "Data",
            Way::Timeline => "Timeline",
            Way::Tree => "Tree",
            Way::Grid => "Edit rows",
        };
        button(label, move || chosen.set(way)).attr("aria-pressed", move || (shown.get() == way).to_string()).into_any()
    };
    let exports = exports(app, reference.clone(), move || ways.read().contains(&Way::Tree));
    let body = move |way| match way {
        Way::Rows => stored_rows(app, move || open(app)),
        Way::Timeline => timeline::view(app, reference.clone()),
        Way::Tree => hierarchy::view(app, reference.clone()),
        Way::Grid => sheet::view(app, reference.clone()),
    };
    let note = move || (shown.get() == Way::Rows).then_some("what it holds now, before its filters");
    view! {
        <section class="panel data" class:tall=move || shown.get() != Way::Rows aria-label="Data">
            <div class="bar">{each(move || ways.get(), tab)}<span class="soft name">{note}</span>{exports}</div>
            {keyed(move || shown.get(), body)}
        </section>
    }
    .into_any()
}

fn exports(app: App, datastore: DatastoreRef, is_hierarchy: impl Fn() -> bool + crate::ui::Shared) -> AnyView {
    let is_busy = RwSignal::new(false);
    let one = move |text: &'static str, ending: &'static str, is_outline: bool| {
        let ask = AskExport { datastore: datastore.clone(), is_parquet: ending == ".parquet", is_outline };
        let export = move || {
            if is_busy.get_untracked() {
                return;
            }
            let (name, ask) = (format!("{}{ending}", ask.datastore.name), app.store.drafted(ask.clone()));
            let media_type = if ask.ask.is_parquet { "application/vnd.apache.parquet" } else { "text/csv" };
            is_busy.set(true);
            spawn_local(async move {
                match server::post_for_bytes("export", ask).await {
                    Ok(bytes) => download(&name, media_type, &bytes),
                    Err(error) => app.notices.refuse(error),
                }
                is_busy.try_set(false);
            });
        };
        button(text, export).attr("aria-label", format!("Export {text}")).into_any()
    };
    let always = [one("CSV", ".csv", false), one("Parquet", ".parquet", false)];
    view! {
        <div class="exports" aria-busy=move || is_busy.get().to_string()>
            <span class="soft">"Export"</span>
            {always}
            {when(is_hierarchy, move || one("Planning outline", "-outline.csv", true))}
        </div>
    }
    .into_any()
}
