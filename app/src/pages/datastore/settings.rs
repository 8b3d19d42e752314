//! Where a datastore's data is, and how its files are written.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::edit::DatastoreEdit;
use starwright_core::project::{Csv, DatastoreRef, Object};

use super::Form;
use crate::pages::manage;
use crate::shell::files;
use crate::ui::{button, checkbox, choice, heading, hint, labelled, text_field, when};

pub fn view(form: Form, reference: DatastoreRef, pending: AnyView, lineage: AnyView) -> AnyView {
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
    let reverse = move || {
        let resource = form.with(|datastore| datastore.resource(&own).to_owned());
        spawn_local(files::reverse(app, own.model.clone(), vec![resource]));
    };
    let is_csv =
        move || !is_table && !form.with(|it| it.resource.as_ref().is_some_and(|name| name.ends_with(".parquet")));
    view! {
        <aside class="inspector" aria-label="Settings">
            <h2>{reference.name.clone()}</h2>
            {hint(if is_table { "A table of the warehouse" } else { "Read from files" })}
            {labelled(label, resource.attr("placeholder", reference.name.clone()))}
            {labelled("Description", description)}
            {when(is_csv, move || csv(form))}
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

fn csv(form: Form) -> AnyView {
    let csv = move || form.with(|datastore| datastore.csv.clone());
    let set = move |csv: Csv| {
        form.apply(DatastoreEdit::SetCsv(csv));
    };
    // A tab can't be typed into a field, or seen in one.
    let text = |label: &'static str, example: &'static str, part: fn(&mut Csv) -> &mut Option<String>| {
        let shown = move || part(&mut csv()).as_deref().unwrap_or_default().replace('\t', "\\t");
        let commit = move |text: String| {
            let mut csv = csv();
            *part(&mut csv) = Some(text.replace("\\t", "\t")).filter(|text| !text.is_empty());
            set(csv);
        };
        labelled(label, text_field(label, shown, commit).attr("placeholder", example))
    };
    let marks = [(None, "detect"), (Some('.'), "1.5"), (Some(','), "1,5")].map(|(mark, text)| (mark, text.to_owned()));
    let skip = move |text: String| match text.parse() {
        Ok(skip) => set(Csv { skip, ..csv() }),
        Err(_) => form.app.notices.refuse(format!("`{text}` is not a number of lines")),
    };
    let header = checkbox(
        "The first line names the columns",
        move || csv().header != Some(false),
        move |has: bool| {
            set(Csv { header: (!has).then_some(false), ..csv() });
        },
    );
    view! {
        {heading("CSV")}
        <div class="fields">
            {text("Delimiter", "detect", |csv| &mut csv.delimiter)}
            {labelled("Decimal mark", choice("Decimal mark", marks.into(), move || csv().decimal, move |decimal| set(Csv { decimal, ..csv() })))}
            {text("Date format", "detect", |csv| &mut csv.date_format)}
            {text("Encoding", "utf-8", |csv| &mut csv.encoding)}
            {labelled("Lines to skip", text_field("Lines to skip", move || csv().skip.to_string(), skip))}
        </div>
        <label class="check">{header}"The first line names the columns"</label>
    }
    .into_any()
}
