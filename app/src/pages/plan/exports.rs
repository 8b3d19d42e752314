//! A plan's exports: a datastore to a file, or a model to a DuckDB file or to PostgreSQL.

use leptos::prelude::*;
use starwright_core::project::{DatastoreRef, Export, Location, Project, System};

use super::Form;
use crate::ui::{checkbox, choice, each, edit_button, hint, keyed, remove_button, text_field, when};

/// The datastore or the model that is exported.
type Subject = (Option<DatastoreRef>, Option<String>);

pub fn view(form: Form) -> AnyView {
    let (app, count) = (form.app, form.part(|plan| plan.exports.len()));
    let add = move || {
        let loaded = app.store.peek(|project| {
            let target = project.interfaces.values().find_map(|it| it.target.clone());
            target.or_else(|| project.datastores.keys().next().cloned())
        });
        form.try_change(|plan| {
            let export =
                Export { datastore: Some(loaded.ok_or("there is no datastore to export yet")?), ..Export::default() };
            plan.exports.push(Export { file: Some(usual_file(&export)), ..export });
            Ok(())
        });
    };
    let has_model = form.part(|plan| plan.exports.iter().any(|it| it.model.is_some()));
    let of_models = || {
        hint(
            "A model's tables make one DuckDB file. To deliver their changes to PostgreSQL, add a model for that database, and choose it here.",
        )
    };
    view! {
        <table class="columns exports" hidden=move || count() == 0>
            <thead><tr>{["Export", "To", "As an outline", "Exact"].map(|text| view! { <th scope="col">{text}</th> })}<td></td></tr></thead>
            <tbody>{each(move || (0..count()).collect(), move |index| export(form, index))}</tbody>
        </table>
        {hint("Each is written whole, once the run has succeeded. The file is in the project, or at s3://bucket/key, and its extension chooses the format. Unless it is exact, CSV has an apostrophe before text that a spreadsheet could run.")}
        {when(has_model, of_models)}
        {edit_button("Add export", add)}
    }
    .into_any()
}

fn usual_file(export: &Export) -> String {
    match &export.datastore {
        Some(datastore) => format!("out/{}.csv", datastore.name),
        None => format!("out/{}.duckdb", export.model.as_deref().unwrap_or_default()),
    }
}

fn models(project: &Project, is_wanted: fn(&Location) -> bool) -> impl Iterator<Item = String> {
    project.models.iter().filter(move |(_, model)| is_wanted(&model.location)).map(|(name, _)| name.clone())
}

/// A file that the user has named stays, as long as its format can.
fn with_subject(old: &Export, (datastore, model): Subject) -> Export {
    let is_same_kind = old.model.is_some() == model.is_some();
    let new = Export { datastore, model, ..if is_same_kind { old.clone() } else { Export::default() } };
    let is_named = is_same_kind && old.file != Some(usual_file(old));
    if is_named { new } else { Export { file: Some(usual_file(&new)), ..new } }
}

fn export(form: Form, index: usize) -> AnyView {
    let own = move || form.plan.read().exports.get(index).cloned().unwrap_or_default();
    let change = move |change: &dyn Fn(&mut Export)| {
        form.change(|plan| plan.exports.get_mut(index).into_iter().for_each(change))
    };

    let current = move || (own().datastore, own().model);
    let subjects = move || {
        let mut all: Vec<Subject> = form.app.store.with(|project| {
            let whole = models(project, |it| matches!(it, Location::Schema(_))).map(|name| (None, Some(name)));
            whole.chain(project.datastores.keys().map(|it| (Some(it.clone()), None))).collect()
        });
        all.extend(Some(current()).filter(|own| !all.contains(own)));
        all
    };
    let subject = move |all: Vec<Subject>| {
        let label = |subject: &Subject| match subject {
            (Some(datastore), _) => datastore.to_string(),
            (_, model) => model.as_ref().map(|model| format!("All of {model}")).unwrap_or_default(),
        };
        let options = all.iter().map(|it| (it.clone(), label(it))).collect();
        choice("What to export", options, current, move |it| {
            change(&|export| *export = with_subject(export, it.clone()))
        })
    };

    let databases = move || {
        let is_postgres = |it: &Location| matches!(it, Location::Database(it) if it.system == System::Postgres);
        let mut all: Vec<String> = form.app.store.with(|project| models(project, is_postgres).collect());
        all.retain(|_| own().model.is_some());
        all.extend(own().to.filter(|own| !all.contains(own)));
        all
    };
    let destination = move |all: Vec<String>| {
        let databases = all.iter().map(|name| (Some(name.clone()), format!("{name}, in PostgreSQL")));
        let options = [(None, "A file".to_owned())].into_iter().chain(databases).collect();
        let chosen = move |to: Option<String>| {
            change(&|it| (it.file, it.to) = (to.is_none().then(|| usual_file(it)), to.clone()))
        };
        (!all.is_empty()).then(|| choice("Where to", options, move || own().to, chosen)).into_any()
    };
    let file = move || {
        text_field(
            "File",
            move || own().file.unwrap_or_default(),
            move |text| change(&|it| it.file = Some(text.clone())),
        )
    };
    let outline = move || checkbox("As an outline", move || own().outline, move |is| change(&|it| it.outline = is));
    let exact = move || checkbox("Exact", move || own().exact, move |is| change(&|it| it.exact = is));
    let has_options = move || own().model.is_none() || own().outline || own().exact;
    let remove =
        remove_button("Remove export".to_owned(), move || form.change(|plan| drop(plan.exports.remove(index))));
    view! {
        <tr>
            <td>{keyed(subjects, subject)}</td>
            <td><div class="destination">{keyed(databases, destination)}{when(move || own().to.is_none(), file)}</div></td>
            <td>{when(has_options, outline)}</td>
            <td>{when(has_options, exact)}</td>
            <td>{remove}</td>
        </tr>
    }
    .into_any()
}
