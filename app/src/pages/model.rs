//! A model: where its data lives, its datastores, and what is there that has none yet.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::AskResources;
use starwright_core::check;
use starwright_core::design::edit::Edit;
use starwright_core::design::setup;
use starwright_core::project::{Datastore, DatastoreRef, Location, Model, Object, same_name};
use starwright_core::words::counted;

use super::connection::Connection;
use super::{calendar, manage, s3};
use crate::server;
use crate::shell::{New, files, new_form};
use crate::state::{App, Derived, Page, latest};
use crate::ui::{edit_button, failure, heading, hint, keyed, labelled, problem_list, text_field, when};

pub fn view(app: App, name: String) -> AnyView {
    let (key, adding) = (name.clone(), RwSignal::new(None));
    let model = move || app.store.with(|project| project.models.get(&key).cloned());
    let kind = model().map(|model| model.location);
    let (holds_files, is_calendar) =
        (matches!(kind, Some(Location::Files(_))), matches!(kind, Some(Location::Calendar(_))));
    let own = model.clone();
    let in_s3 = Derived::new(move || own().is_some_and(|model| model.is_in_s3()));
    let connection = matches!(kind, Some(Location::Database(_))).then(|| Connection::new(app, name.clone()));
    let field = |label: &'static str, part: fn(&mut Model) -> Option<&mut String>| {
        let (shown, model, name) = (model.clone(), model.clone(), name.clone());
        let commit = move |text| {
            if let Some(mut model) = untrack(&model)
                && let Some(own) = part(&mut model)
            {
                *own = text;
                app.store.apply(Edit::SetModel(name.clone(), model));
            }
        };
        let shown = move || shown().and_then(|mut model| part(&mut model).cloned()).unwrap_or_default();
        labelled(label, text_field(label, shown, commit))
    };
    let description = field("Description", |model| Some(&mut model.description));
    let location = match connection {
        Some(connection) => connection.fields(),
        None if is_calendar => calendar::fields(app, StoredValue::new(name.clone())),
        None if in_s3.get_untracked() => field("Address", place),
        None => field(if holds_files { "Folder" } else { "Schema" }, place),
    };
    let name = StoredValue::new(name);
    let lacks_calendar =
        move || !holds_files && connection.is_none() && app.store.with(|project| setup::calendar_of(project).is_none());
    let others = move || {
        let title = if holds_files { "Other files in the folder" } else { "Other tables in the schema" };
        view! { {heading(title)}{resources(app, name, hint)} }
    };
    let problems =
        move || app.store.with(|p| problem_list(&check::object(p, &Object::Model(name.get_value())), |_| None));
    let datastores = move || {
        let rows: Vec<_> =
            app.store.with(|p| p.datastores_of(&name.get_value()).map(|(r, d)| datastore(r, d)).collect());
        if rows.is_empty() { hint("None yet.") } else { view! { <ul class="list">{rows}</ul> }.into_any() }
    };
    let new = move |open: Option<New>| match open {
        Some(new) => new_form(app, new, adding),
        None => edit_button("New datastore", move || adding.set(Some(New::Datastore(name.get_value())))),
    };
    view! {
        <main class="page">
            <div class="title">
                <h2>{name.get_value()}</h2>
                {when(lacks_calendar, move || edit_button(calendar::ADD, move || calendar::add(app)))}
                {(!is_calendar).then(|| keyed(move || adding.get(), new))}
                {manage::buttons(app, Object::Model(name.get_value()))}
            </div>
            <div class="fields">{location}{when(move || in_s3.get(), move || s3::of_model(app, name))}{description}</div>
            {when(move || in_s3.get(), s3::note)}
            {is_calendar.then(calendar::note)}
            {connection.map(Connection::test)}
            {problems}
            {heading("Datastores")}
            {datastores}
            {(!is_calendar && connection.is_none()).then(others)}
            {connection.map(Connection::tables)}
            {when(move || holds_files && !in_s3.get(), move || files::drop_zone(app))}
        </main>
    }
    .into_any()
}

fn place(model: &mut Model) -> Option<&mut String> {
    match &mut model.location {
        Location::Files(place) | Location::Schema(place) => Some(place),
        Location::Calendar(_) | Location::Database(_) => None,
    }
}

fn datastore(reference: &DatastoreRef, datastore: &Datastore) -> AnyView {
    let columns = datastore.columns.iter().map(|(name, column)| format!("{name} {}", column.data_type.label()));
    view! {
        <li>
            <a href=Page::Datastore(reference.clone()).href()>{reference.name.clone()}</a>
            <span class="soft name">{columns.collect::<Vec<_>>().join(" · ")}</span>
            <small>{counted(datastore.columns.len() as u64, "column")}</small>
        </li>
    }
    .into_any()
}

/// Those without a datastore. `note` shows the words that stand in for them while there are none.
pub(super) fn resources(app: App, name: StoredValue<String>, note: fn(&'static str) -> AnyView) -> AnyView {
    let location = Derived::new(move || {
        app.store.with(|p| p.models.get(&name.get_value()).map(|m| (m.location.clone(), m.s3.clone())))
    });
    let found = latest(move || {
        app.store.data.track();
        location.get()?;
        let ask = app.store.drafted(AskResources { model: name.get_value() });
        server::asking::<Vec<String>>("resources", ask)
    });
    let reverse = move |text, resources: Vec<String>| {
        edit_button(text, move || spawn_local(files::reverse(app, name.get_value(), resources.clone())))
    };
    let is_known = move |resource: &str| {
        let stem = resource.rsplit_once('.').map_or(resource, |(stem, _)| stem);
        let covers = |named: &str| {
            [resource, stem].iter().any(|it| same_name(named, it))
                || (named.contains(['*', '?', '[']) && glob::Pattern::new(named).is_ok_and(|it| it.matches(resource)))
        };
        app.store.with(|p| p.datastores_of(&name.get_value()).any(|(r, d)| covers(d.resource(r))))
    };
    let shown = move || match found.answer.get() {
        None => note("Looking…"),
        Some(Err(error)) => failure(error),
        Some(Ok(mut resources)) => {
            resources.retain(|resource| !is_known(resource));
            if resources.is_empty() {
                return note("None.");
            }
            let row = |resource: &String| {
                let button =
                    reverse("Reverse", vec![resource.clone()]).attr("aria-label", format!("Reverse {resource}"));
                view! { <li><span class="name">{resource.clone()}</span>{button}</li> }
            };
            let rows = resources.iter().map(row).collect_view();
            view! {
                <div class="title">{hint("Reversing detects the columns and types, and makes a datastore.")}{reverse("Reverse all", resources)}</div>
                <ul class="list">{rows}</ul>
            }
            .into_any()
        }
    };
    shown.into_any()
}
