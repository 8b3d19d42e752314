//! The lower panel: a datastore's data in each of the ways that suit it, and its export.

use leptos::prelude::*;
use starwright_core::api::{Detected, ExportFormat, Exported, Traced};
use starwright_core::project::{DatastoreRef, FileFormat, Location, Project, Role};

use super::{Form, hierarchy, open, reading, sheet, timeline};

use crate::state::{App, Derived, Dialog, Latest};
use crate::ui::{Wanted, button, download_button, downloads, each, keyed, stored_rows, when};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Rows,
    Saved,
    Timeline,
    Tree,
    Grid,
}

fn ways(project: &Project, reference: &DatastoreRef, has_lines: bool) -> Vec<Way> {
    let Some(datastore) = project.datastores.get(reference) else { return vec![Way::Rows] };
    let has_members = project.table(reference).is_some() && !datastore.load_key().is_empty();
    let resource = datastore.resource(reference);
    let is_one_text_file = project
        .models
        .get(&reference.model)
        .is_some_and(|it| matches!(it.location, Location::Files(_)) && !it.is_in_s3())
        && matches!(FileFormat::of(resource), None | Some((_, FileFormat::Text, false)))
        && datastore.widths().is_none()
        && !resource.contains(['*', '?']);
    let suited = [
        (Way::Rows, true),
        (Way::Saved, has_lines),
        (Way::Timeline, has_members && datastore.validity().is_some()),
        (Way::Tree, has_members && datastore.load_key().len() == 1 && datastore.with_role(Role::Parent).is_some()),
        // It has the file's undeclared columns too.
        (Way::Grid, is_one_text_file && !crate::state::access::is_read_only()),
    ];
    suited.into_iter().filter_map(|(way, suits)| suits.then_some(way)).collect()
}

pub fn view(form: Form, reference: DatastoreRef, detected: Latest<Detected>) -> AnyView {
    let app = form.app;
    let chosen = RwSignal::new(sheet::has_edits(&reference).then_some(Way::Grid));
    let own = reference.clone();
    let has_columns =
        move || app.store.with(|project| project.datastores.get(&own).is_some_and(|it| !it.columns.is_empty()));
    let has_lines = move || reading::found(detected, |it| !it.lines.is_empty());
    let own = reference.clone();
    let ways = Derived::new(move || app.store.with(|project| ways(project, &own, has_lines())));
    let shown = Derived::new(move || {
        chosen
            .get()
            .or((!has_columns()).then_some(Way::Saved))
            .filter(|way| ways.read().contains(way))
            .unwrap_or(Way::Rows)
    });
    let tab = move |way: Way| {
        let label = match way {
            Way::Rows => "Data",
            Way::Saved => "As saved",
            Way::Timeline => "Timeline",
            Way::Tree => "Tree",
            Way::Grid => "Edit rows",
        };
        button(label, move || chosen.set(Some(way)))
            .attr("aria-pressed", move || (shown.get() == way).to_string())
            .into_any()
    };
    let exports = exports(app, reference.clone(), move || ways.read().contains(&Way::Tree));
    let any_row = Dialog::Trace(Traced::Row { datastore: reference.clone(), values: Vec::new() });
    let trace = button("Trace a row", move || app.dialog.set(Some(any_row.clone()))).attr("class", "link");
    let body = move |way| match way {
        Way::Rows => stored_rows(app, move || open(app)),
        Way::Saved => reading::as_saved(form, detected),
        Way::Timeline => timeline::view(app, reference.clone()),
        Way::Tree => hierarchy::view(app, reference.clone()),
        Way::Grid => sheet::view(app, reference.clone()),
    };
    let is_tall = move || match shown.get() {
        Way::Rows => false,
        Way::Saved => reading::is_fixed(form),
        Way::Timeline | Way::Tree | Way::Grid => true,
    };
    let note =
        move || (shown.get() == Way::Rows && form.with(|it| !it.filters.is_empty())).then_some("before its filters");
    view! {
        <section class="panel data" class:tall=is_tall aria-label="Data">
            <div class="bar">{each(move || ways.get(), tab)}<span class="soft name">{note}</span>{trace}{exports}</div>
            {keyed(move || shown.get(), body)}
        </section>
    }
    .into_any()
}

fn exports(app: App, datastore: DatastoreRef, is_hierarchy: impl Fn() -> bool + crate::ui::Shared) -> AnyView {
    let of = move |suffix: &str, of: fn(DatastoreRef) -> Exported| {
        let (name, datastore) = (format!("{}{suffix}", datastore.name), datastore.clone());
        move || Some((name.clone(), Wanted::Export(of(datastore.clone()))))
    };
    let (rows, outline) = (of("", Exported::Datastore), of("-outline", Exported::Outline));
    let outline =
        when(is_hierarchy, move || download_button(app, "Planning outline", ExportFormat::Csv, outline.clone()));
    downloads(app, rows.clone(), vec![download_button(app, "Parquet", ExportFormat::Parquet, rows), outline])
}
