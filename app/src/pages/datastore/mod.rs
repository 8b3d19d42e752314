//! A datastore: its columns and rules in the middle, its settings at the side, its rows below.

mod columns;
mod constraints;
mod deliveries;
pub mod erase;
mod filters;
mod fresh;
mod hierarchy;
mod lineage;
mod panel;
mod profiles;
mod provided;
mod reading;
mod roles;
mod search;
mod settings;
mod sheet;
mod stored;
mod timeline;
mod widths;

use leptos::prelude::*;
use starwright_core::check;
use starwright_core::design::edit::{DatastoreEdit, Edit};
use starwright_core::project::{Datastore, DatastoreRef, Object};

pub use columns::ColumnForm;
pub use roles::change_label;
pub use stored::changes;

use crate::state::{App, Derived, Page};
use crate::ui::{heading, problem_list};

/// The datastore that a form is about.
#[derive(Clone, Copy)]
pub struct Form {
    pub app: App,
    /// Reads only the page's lasting state, so it works in an event that comes after the form has gone.
    pub reference: fn(App) -> Option<DatastoreRef>,
}

impl Form {
    fn with<T: Default>(self, read: impl FnOnce(&Datastore) -> T) -> T {
        let reference = (self.reference)(self.app);
        self.app
            .store
            .with(|project| reference.and_then(|it| project.datastores.get(&it)).map(|it| read(it)).unwrap_or_default())
    }

    fn edit(self, edit: DatastoreEdit) -> Option<Edit> {
        Some(Edit::Datastore((self.reference)(self.app)?, edit))
    }

    fn apply(self, edit: DatastoreEdit) -> bool {
        self.edit(edit).is_some_and(|edit| self.app.store.apply(edit))
    }
}

fn open(app: App) -> Option<DatastoreRef> {
    match app.nav.page.get() {
        Page::Datastore(reference) => Some(reference),
        _ => None,
    }
}

pub fn view(app: App, reference: DatastoreRef) -> AnyView {
    let (form, object) = (Form { app, reference: open }, Object::Datastore(reference.clone()));
    if app.store.peek(|project| project.provided.contains(&reference)) {
        return provided::view(form, reference);
    }
    let (file, table) = (object.file(), form.table_state());
    let (chosen, detected) = (RwSignal::new(0), reading::detected(app, reference.clone()));
    let problems = Derived::new(move || app.store.with(|project| check::object(project, &object)));
    let elsewhere = move || {
        let mut found = problems.get();
        // Each filter and constraint shows its own.
        found
            .retain(|found| !matches!(&found.place.path[..], [key, _, ..] if key == "filters" || key == "constraints"));
        problem_list(&found, |_| None)
    };
    view! {
        <main class="work">
            <div class="page">
                <div class="title"><h2>{reference.to_string()}</h2>{crate::shell::make::buttons(app, reference.clone())}</div>
                {elsewhere}
                {heading("Columns")}
                {columns::table(form, chosen)}
                {deliveries::view(form)}
                {heading("Constraints")}
                {constraints::view(form, file.clone(), problems, table)}
                {stored::verify(form)}
                {heading("Filters")}
                {filters::view(form, file, problems)}
                {fresh::view(form)}
                {profiles::view(app)}
            </div>
            {panel::view(form, reference.clone(), detected)}
        </main>
        {settings::view(form, reference.clone(), detected, changes(table), lineage::view(form, chosen))}
    }
    .into_any()
}
