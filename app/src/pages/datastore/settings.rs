//! Where a datastore's data is, and how its files are written.

use leptos::prelude::*;
use starwright_core::api::Detected;
use starwright_core::edit::DatastoreEdit;
use starwright_core::project::{DatastoreRef, Object};

use super::{Form, reading};
use crate::pages::manage;
use crate::shell::files;
use crate::state::Latest;
use crate::ui::{button, hint, labelled, text_field};

pub fn view(
    form: Form,
    reference: DatastoreRef,
    detected: Latest<Detected>,
    pending: AnyView,
    lineage: AnyView,
) -> AnyView {
    let app = form.app;
    let is_table = app.store.peek(|project| project.table(&reference).is_some());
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
    view! {
        <aside class="inspector" aria-label="Settings">
            <h2>{reference.name.clone()}</h2>
            {hint(if is_table { "A table of the warehouse" } else { "Read from files" })}
            {labelled(label, resource.attr("placeholder", reference.name.clone()))}
            {labelled("Description", description)}
            {reading::is_file(app, &reference).then(|| reading::settings(form, detected))}
            <div class="buttons">
                {button("Reverse again", reverse)}
                {manage::buttons(app, Object::Datastore(reference.clone()))}
            </div>
            {pending}
            {lineage}
        </aside>
    }
    .into_any()
}
