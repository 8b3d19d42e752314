//! Where a datastore's data is, and how its files are written.

use leptos::prelude::*;
use starwright_core::api::Detected;
use starwright_core::design::edit::DatastoreEdit;
use starwright_core::project::{DatastoreRef, Object};

use super::{Form, reading};
use crate::pages::manage;
use crate::shell::files;
use crate::state::Latest;
use crate::ui::{edit_button, hint, labelled, text_field};

pub fn view(
    form: Form,
    reference: DatastoreRef,
    detected: Latest<Detected>,
    pending: AnyView,
    lineage: AnyView,
) -> AnyView {
    let app = form.app;
    let system = app.store.peek(|project| project.database(&reference.model).map(|database| database.system));
    let is_table = system.is_some() || app.store.peek(|project| project.table(&reference).is_some());
    let label = if is_table { "Table or view" } else { "File or pattern" };
    let resource = text_field(
        label,
        move || form.with(|it| it.resource.clone().unwrap_or_default()),
        move |name| {
            form.apply(DatastoreEdit::SetResource(name));
        },
    );
    let description = text_field(
        "Description",
        move || form.with(|it| it.description.clone()),
        move |text| {
            form.apply(DatastoreEdit::Describe(text));
        },
    );
    let own = reference.clone();
    let reverse = move || files::reverse_again(app, &own);
    let own = reference.clone();
    let named = move || form.with(|datastore| datastore.resource(&own).to_owned());
    let [again, changes] = match system {
        Some(_) => crate::pages::connection::reverse_again(app, reference.model.clone(), named),
        None => [edit_button("Reverse again", reverse), ().into_any()],
    };
    let home = if is_table { "A table of the warehouse" } else { "Read from files" };
    view! {
        <aside class="inspector" aria-label="Settings">
            <h2>{reference.name.clone()}</h2>
            {hint(system.map_or(home.to_owned(), |system| format!("Read from {}", system.title())))}
            {labelled(label, resource.attr("placeholder", reference.name.clone()))}
            {labelled("Description", description)}
            {(reading::is_file(app, &reference) && app.store.is_editable()).then(|| reading::settings(form, detected))}
            <div class="buttons">
                {again}
                {manage::buttons(app, Object::Datastore(reference.clone()))}
            </div>
            {changes}
            {pending}
            {lineage}
        </aside>
    }
    .into_any()
}
