//! The project's functions, on the page of its settings.

use leptos::prelude::*;
use starwright_core::check;
use starwright_core::design::edit::{Edit, FunctionEdit, SettingsEdit};
use starwright_core::diagnostic::Place;
use starwright_core::project::{Function, Object};

use crate::state::{App, Derived};
use crate::ui::{each, edit_button, expression, heading, hint, keyed, names, remove_button, text_field};

pub fn view(app: App) -> AnyView {
    let count = move || app.store.with(|project| project.settings.functions.len());
    let headings = ["Name", "Parameters", "Expression", "Description"];
    view! {
        {heading("Functions")}
        {hint("Any expression or query can call one, as net(gross, 0.2). A change of it is a change of their logic.")}
        <table class="columns functions" aria-label="Functions" hidden=move || count() == 0>
            <thead><tr>{headings.map(|text| view! { <th scope="col">{text}</th> })}<td></td></tr></thead>
            <tbody>{each(move || (0..count()).collect(), move |index| function(app, index))}</tbody>
        </table>
        {edit_button("Add function", move || _ = app.store.apply(Edit::Settings(SettingsEdit::AddFunction)))}
    }
    .into_any()
}

/// By position, so that its fields keep the focus through a rename.
fn function(app: App, index: usize) -> AnyView {
    let store = app.store;
    let entry =
        move || store.with(|it| it.settings.functions.get_index(index).map(|(name, it)| (name.clone(), it.clone())));
    let name = move || entry().map(|(name, _)| name).unwrap_or_default();
    let edit = move |edit| Edit::Settings(SettingsEdit::Function(untrack(name), edit));
    let field = move |label, read: fn(String, Function) -> String, change: fn(String) -> FunctionEdit| {
        let shown = move || entry().map(|(name, it)| read(name, it)).unwrap_or_default();
        text_field(label, shown, move |text| _ = store.apply(edit(change(text))))
    };
    let problems = Derived::new(move || store.with(|project| check::object(project, &Object::Settings)));
    let body = keyed(name, move |name| {
        let place = Place::new(Object::Settings.file()).at("functions").at(name).at("is");
        let text = move || entry().map(|(_, it)| it.is).unwrap_or_default();
        expression(app, "Expression", place, problems, text, move |text| Some(edit(FunctionEdit::Expression(text))))
    });
    view! {
        <tr aria-label=name>
            <td>{field("Name", |name, _| name, FunctionEdit::Rename)}</td>
            <td>{field("Parameters", |_, it| it.of.join(", "), |text| FunctionEdit::Parameters(names(&text)))}</td>
            <td>{body}</td>
            <td>{field("Description", |_, it| it.description, FunctionEdit::Describe)}</td>
            <td>{remove_button("Remove function".to_owned(), move || _ = store.apply(edit(FunctionEdit::Remove)))}</td>
        </tr>
    }
    .into_any()
}
