//! What became of each object, with what needs the most attention first.

use leptos::prelude::*;
use starwright_core::api::{ImportOutcome, ImportReport, ImportedObject, ObjectNote};
use starwright_core::project::Object;

use crate::pages::href_of_file;
use crate::state::App;
use crate::ui::{button, download, hint};

pub fn download_button(report: &ImportReport) -> AnyView {
    let text = report.to_string();
    button("Download the report", move || download(ImportReport::FILE, "text/plain", text.as_bytes()))
}

/// With `is_applied`, its files are the project's, and each is a link.
pub fn view(app: App, report: &ImportReport, is_applied: bool) -> AnyView {
    let file = |file: &String| {
        let is_there = Object::of_file(file).is_ok_and(|it| app.store.peek(|project| project.contains(&it)));
        match href_of_file(file).filter(|_| is_applied && is_there) {
            Some(href) => view! { <a href=href on:click=move |_| app.dialog.set(None)>{file.clone()}</a> }.into_any(),
            None => view! { <span class="soft">{file.clone()}</span> }.into_any(),
        }
    };
    let object = |ImportedObject { kind, name, files, .. }: &ImportedObject| {
        let files = files.iter().map(file).collect_view();
        view! { <p class="object"><span class="soft">{kind.clone()}</span><b>{name.clone()}</b>{files}</p> }.into_any()
    };
    let note = |ObjectNote { text, original }: &ObjectNote| {
        let original = (!original.is_empty()).then(|| view! { <pre>{original.clone()}</pre> });
        view! { <li>{text.clone()}{original}</li> }.into_any()
    };
    let section = |outcome: ImportOutcome| {
        let groups = report.groups(outcome);
        let count: usize = groups.values().map(Vec::len).sum();
        let groups = groups.into_iter().map(|(notes, objects)| {
            let notes = (!notes.is_empty()).then(|| view! { <ul>{notes.iter().map(note).collect_view()}</ul> });
            view! { <div class="group">{objects.into_iter().map(object).collect_view()}{notes}</div> }.into_any()
        });
        let (heading, is_open) = (format!("{} ({count})", outcome.heading()), outcome <= ImportOutcome::Unfinished);
        (count > 0)
            .then(|| view! { <details open=is_open><summary>{heading}</summary>{groups.collect_view()}</details> })
    };
    view! {
        <p>{report.summary.clone()}</p>
        {report.left_out.iter().map(|it| hint(it.text.clone())).collect_view()}
        <div class="objects">{ImportOutcome::ALL.into_iter().map(section).collect_view()}</div>
    }
    .into_any()
}
