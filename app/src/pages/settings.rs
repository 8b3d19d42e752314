//! The project's own settings, and its variables.

use leptos::prelude::*;
use starwright_core::check;
use starwright_core::design::edit::{Edit, SettingsEdit, VariableEdit};
use starwright_core::diagnostic::Diagnostic;
use starwright_core::project::{Object, Project, Settings, Variable};
use wasm_bindgen::{JsCast, JsValue};

use crate::designer::Designer;
use crate::ui::{
    checkbox, each, edit_button, edit_last_name, heading, hint, labelled, problem_list, remove_button, text_field,
};

/// Whether the browser knows the zone. Its list of names leaves out many that are in use.
fn is_time_zone(name: &str) -> bool {
    let tried = || {
        let intl = js_sys::Reflect::get(&js_sys::global(), &"Intl".into())?;
        let format = js_sys::Reflect::get(&intl, &"DateTimeFormat".into())?;
        let options = js_sys::Object::new();
        js_sys::Reflect::set(&options, &"timeZone".into(), &name.into())?;
        js_sys::Reflect::construct(
            format.unchecked_ref::<js_sys::Function>(),
            &js_sys::Array::of2(&JsValue::UNDEFINED, &options),
        )
    };
    tried().is_ok()
}

/// A function's expression shows its own.
fn problems(project: &Project) -> Vec<Diagnostic> {
    let mut all = check::object(project, &Object::Settings);
    all.retain(|it| !matches!(&it.place.path[..], [key, _, part] if key == "functions" && part == "is"));
    all
}

pub fn view(designer: Designer) -> AnyView {
    let app = designer.app;
    let field = move |label, read: fn(&Settings) -> String, edit: fn(String) -> SettingsEdit| {
        let commit = move |text| match edit(text) {
            SettingsEdit::TimeZone(name) if !name.is_empty() && !is_time_zone(&name) => {
                app.notices.refuse(format!("there is no time zone `{name}`: use a name such as Europe/Paris"));
            }
            edit => drop(app.store.apply(Edit::Settings(edit))),
        };
        text_field(label, move || app.store.with(|project| read(&project.settings)), commit)
    };
    let zone = field("Time zone", |it| it.time_zone.clone().unwrap_or_default(), SettingsEdit::TimeZone);
    let zones = js_sys::Intl::supported_values_of(js_sys::Intl::SupportedValuesKey::TimeZone)
        .iter()
        .map(|name| view! { <option value=name.as_string()></option> })
        .collect_view();
    let warehouse = super::warehouse::fields(
        [
            "Storage",
            "Warehouse",
            "Catalogue file",
            "Variable with the catalogue's URL",
            "Folder or S3 prefix of its files",
        ],
        (|| Settings::default().warehouse().path(), || "lake".to_owned()),
        move || app.store.with(|project| project.settings.warehouse.clone()),
        move |warehouse| _ = app.store.apply(Edit::Settings(SettingsEdit::Warehouse(warehouse))),
    );
    let count_field = move |label, read: fn(&Settings) -> Option<u32>, usual: u32, edit: fn(String) -> SettingsEdit| {
        let shown = move || {
            app.store.with(|project| read(&project.settings)).map(|count| count.to_string()).unwrap_or_default()
        };
        let field = text_field(label, shown, move |text| {
            app.store.apply(Edit::Settings(edit(text)));
        });
        labelled(label, field.attr("placeholder", usual.to_string()))
    };
    let memory = field("Memory limit", |it| it.memory_limit.clone().unwrap_or_default(), SettingsEdit::MemoryLimit);
    let keep_undo = text_field(
        "Keep undo data for",
        move || app.store.with(|project| project.settings.keep_undo.clone().unwrap_or_default()),
        move |text| _ = app.store.apply(Edit::Settings(SettingsEdit::KeepUndo(text))),
    );
    let keep_undo = labelled("Keep undo data for", keep_undo.attr("placeholder", "7 days"));
    let shortcuts = checkbox(
        "Take shortcuts",
        move || app.store.with(|project| project.settings.shortcuts()),
        move |are_on| {
            app.store.apply(Edit::Settings(SettingsEdit::Shortcuts(are_on)));
        },
    );
    let defaults = Settings::default();

    let add = move || {
        app.store.apply(Edit::Settings(SettingsEdit::AddVariable));
        edit_last_name();
    };
    let headings = ["Name", "Type", "Has a default", "Default", "Description"];
    let count = move || app.store.with(|project| project.settings.variables.len());
    view! {
        <main class="page">
            <h2>"Settings"</h2>
            {move || app.store.with(|project| problem_list(&problems(project), |_| None))}
            <div class="fields">
                {labelled("Project name", field("Project name", |it| it.name.clone(), SettingsEdit::Name))}
                {labelled("Project description", field("Project description", |it| it.description.clone(), SettingsEdit::Describe))}
                {labelled("Time zone", zone.attr("list", "zones").attr("placeholder", defaults.time_zone().to_owned()))}
                {warehouse}
                {count_field("Runs kept, of each plan", |it| it.keep_runs, defaults.keep_runs(), SettingsEdit::KeepRuns)}
                {count_field("Steps at the same time", |it| it.parallel_steps, defaults.parallel_steps(), SettingsEdit::ParallelSteps)}
                {keep_undo}
                {labelled("Memory limit", memory.attr("placeholder", "80% of the machine's"))}
            </div>

            <datalist id="zones">{zones}</datalist>
            {hint("The warehouse is one DuckDB file, or a lake that other machines can read while it loads. Paths are relative to the project. Naming another warehouse moves no data there.")}
                        <label class="check">{shortcuts}"Take shortcuts, such as reading nothing for a step that is up to date"</label>
            {heading("Variables")}
            {hint("An expression reads one as $name. For one without a default, the preview has a field, and each run asks.")}
            <table class="columns" hidden=move || count() == 0>
                <thead><tr>{headings.map(|text| view! { <th scope="col">{text}</th> })}<td></td></tr></thead>
                <tbody>{each(move || (0..count()).collect(), move |index| variable(designer, index))}</tbody>
            </table>
            {edit_button("Add variable", add)}
            {super::functions::view(app)}
            {super::contexts::view(designer)}
            {(!app.store.is_link()).then(|| (super::backup::view(app), super::moving::opener(app)))}
        </main>
    }
    .into_any()
}

/// By position, so that its fields keep the focus through a rename.
fn variable(designer: Designer, index: usize) -> AnyView {
    let store = designer.app.store;
    let entry =
        move || store.with(|it| it.settings.variables.get_index(index).map(|(name, it)| (name.clone(), it.clone())));
    let name = move || entry().map(|(name, _)| name).unwrap_or_default();
    let edit = move |edit| Edit::Settings(SettingsEdit::Variable(untrack(name), edit));
    let field = move |label, read: fn(String, Variable) -> String, change: fn(String) -> VariableEdit| {
        text_field(
            label,
            move || entry().map(|(name, it)| read(name, it)).unwrap_or_default(),
            move |text| {
                store.apply(edit(change(text)));
            },
        )
    };
    let has_default = checkbox(
        "Has a default",
        move || entry().is_some_and(|(_, it)| it.default.is_some()),
        move |has| {
            store.apply(edit(VariableEdit::Default(has.then(String::new))));
        },
    );
    let placeholder = move || if entry().is_some_and(|(_, it)| it.default.is_some()) { "empty text" } else { "none" };
    let default = |text: String| VariableEdit::Default(Some(text).filter(|text| !text.is_empty()));
    view! {
        <tr aria-label=name>
            <td>{field("Name", |name, _| name, VariableEdit::Rename)}</td>
            <td>{field("Type", |_, it| it.data_type.to_string(), VariableEdit::Retype).attr("list", "types")}</td>
            <td>{has_default}</td>
            <td>{field("Default", |_, it| it.default.unwrap_or_default(), default).attr("placeholder", placeholder)}</td>
            <td>{field("Description", |_, it| it.description, VariableEdit::Describe)}</td>
            <td>{remove_button("Remove variable".to_owned(), move || designer.remove_with_care(edit(VariableEdit::Remove)))}</td>
        </tr>
    }
    .into_any()
}
