//! The warehouse at a glance, or the way to start one.

use crate::server;
use chrono::NaiveDate;
use futures::FutureExt;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::{Flow, Values};
use starwright_core::project::{Period, Project};
use starwright_core::{check, format};

use super::{broken, graph, href_of_file, model};
use crate::shell::{New, files, new_form, odi};
use crate::state::{App, Page, latest};
use crate::ui::{each, edit_button, heading, hint, keyed, problem_list, when};

/// A few at a time, so that a large project's page is usable meanwhile.
async fn interface_errors(project: Project) -> Result<Vec<Diagnostic>, String> {
    let mut found = Vec::new();
    for names in Vec::from_iter(project.interfaces.keys()).chunks(20) {
        TimeoutFuture::new(0).await;
        found.extend(names.iter().flat_map(|name| Flow::analyse(&project, name, &Values::default()).diagnostics));
    }
    found.retain(Diagnostic::is_error);
    Ok(found)
}

/// Shows nothing in any other project.
fn example(app: App) -> AnyView {
    let last_day = latest(move || {
        app.store.data.track();
        Some(async { Ok(server::get::<Option<NaiveDate>>("example").await?) }.boxed_local())
    });
    let advance = move || {
        spawn_local(async move {
            match server::post::<NaiveDate>("example/advance", ()).await {
                Ok(_) => app.store.data.notify(),
                Err(error) => app.notices.refuse(String::from(error)),
            }
        });
    };
    let day = move || last_day.answer.get()?.ok()?;
    let words = move || day().map(|day| format!("The shop's files end on {}.", Period::Day.label(day)));
    let row = move || {
        view! { <p class="sentence example"><span role="status">{words}</span>{edit_button("Advance a day", advance)}</p> }
            .into_any()
    };
    when(move || day().is_some(), row)
}

pub fn view(app: App) -> AnyView {
    let adding = RwSignal::new(None);
    let of_interfaces = latest(move || Some(interface_errors(app.store.with(Project::clone)).boxed_local()));
    let problems = move || {
        let mut found = of_interfaces.fresh().and_then(Result::ok).unwrap_or_default();
        found.extend(app.store.with(check::structure));
        let mut found = app.store.with(|project| format::locate(project, found));
        found.extend(app.store.unreadable.get());
        (!found.is_empty())
            .then(|| view! { {heading("Problems")}<div class="faults">{problem_list(&found, |d| href_of_file(&d.place.file))}</div> })
    };
    let next_step = move || {
        app.store.with(|project| match (project.datastores.is_empty(), project.interfaces.is_empty()) {
            (true, true) => "Start with some data: drop files here, or add a database under Models.".to_owned(),
            (false, true) => {
                "Next, open a source and make a dimension or a fact of it, or draw a new interface.".to_owned()
            }
            _ if project.settings.description.is_empty() => {
                "Each interface loads one table. Run loads them all, from left to right.".to_owned()
            }
            _ => project.settings.description.clone(),
        })
    };
    let new = move |open: Option<New>| match open {
        Some(new) => new_form(app, new, adding),
        None => edit_button("New interface", move || adding.set(Some(New::Interface))),
    };
    let without_page = move || {
        let faulty = app.store.with(|project| project.faults.keys().cloned().collect::<Vec<_>>());
        faulty.into_iter().filter(|object| Page::of(object).is_none()).collect()
    };
    let has_objects = move || app.store.with(|p| !p.datastores.is_empty() || !p.interfaces.is_empty());
    let folder = move || app.store.with(|p| files::model_for(p, &Page::Home).filter(|_| p.datastores.is_empty()));
    let waiting = move |folder: Option<String>| {
        folder.map(|name| model::resources(app, StoredValue::new(name), |_| ().into_any())).into_any()
    };
    view! {
        <main class="page home">
            <div class="title"><h2>{move || app.store.with(|p| p.settings.name.clone())}</h2>{odi::buttons(app)}{keyed(move || adding.get(), new)}</div>
            {move || hint(next_step())}
            {example(app)}
            {problems}
            {each(without_page, move |object| broken::editor(app, object))}
            {when(has_objects, move || graph::view(app))}
            {keyed(folder, waiting)}
            {files::drop_zone(app)}
        </main>
    }
    .into_any()
}
