//! The project's contexts, on the settings page.

use leptos::prelude::*;
use starwright_core::design::edit::{ContextEdit, Edit, SettingsEdit};
use starwright_core::project::{Context, Location, Model, find, unique_name};

use crate::designer::Designer;
use crate::ui::{Shared, each, edit_button, heading, hint, remove_button, text_field, when};

pub fn view(designer: Designer) -> AnyView {
    let store = designer.app.store;
    let add = move || {
        let name = store.peek(|it| unique_name("new_context", |name| find(&it.settings.contexts, name).is_some()));
        store.apply(Edit::Settings(SettingsEdit::AddContext(name)));
    };
    view! {
        {heading("Contexts")}
        {hint("A context, such as test or prod, has its own warehouse, load state and history. An empty field keeps the project's value. Once saved, a context can be chosen in the header.")}
        {each(move || (0..store.with(|it| it.settings.contexts.len())).collect(), move |index| context(designer, index))}
        {edit_button("Add context", add)}
    }
    .into_any()
}

/// What says where a model's data is, with what that is called.
fn places(model: &mut Model) -> Vec<(&'static str, &mut String)> {
    match &mut model.location {
        Location::Files(folder) => vec![("Folder", folder)],
        Location::Schema(schema) => vec![("Schema", schema)],
        Location::Database(it) => match it.system.is_file() {
            true => vec![("File", &mut it.address)],
            false => vec![("Environment variable", &mut it.address), ("Schema", &mut it.schema)],
        },
        Location::Calendar(_) => Vec::new(),
    }
}

fn place(model: Option<Model>, position: usize) -> Option<String> {
    places(&mut model?).get(position).map(|(_, text)| String::clone(text))
}

fn field(
    label: String,
    blank: impl Fn() -> String + Shared,
    value: impl Fn() -> Option<String> + Shared,
    commit: impl Fn(String) + Shared,
) -> AnyView {
    let field = text_field(label.clone(), move || value().unwrap_or_default(), commit).attr("placeholder", blank);
    view! { <label class="field"><span>{label}</span>{field}</label> }.into_any()
}

/// By position, so that its fields keep the focus through a rename.
fn context(designer: Designer, index: usize) -> AnyView {
    let store = designer.app.store;
    let entry =
        move || store.with(|it| it.settings.contexts.get_index(index).map(|(name, it)| (name.clone(), it.clone())));
    let (name, own) = (move || entry().unwrap_or_default().0, move || -> Context { entry().unwrap_or_default().1 });
    let edit = move |edit| Edit::Settings(SettingsEdit::Context(untrack(name), edit));
    let apply = move |change| {
        store.apply(edit(change));
    };
    let variable = move |variable: String| {
        let (label, key) = (format!("${variable}"), StoredValue::new(variable));
        let usual =
            move || store.with(|it| it.settings.variables.get(&key.get_value())?.default.clone()).unwrap_or_default();
        let value = move || find(&own().variables, &key.get_value()).map(|(_, value)| value.clone());
        field(label, usual, value, move |text| {
            apply(ContextEdit::Variable(key.get_value(), Some(text).filter(|it| !it.is_empty())))
        })
    };
    let models = move || {
        let mut models = store.with(|project| project.models.clone());
        models.extend(own().models);
        let fields = |(name, mut model): (String, Model)| {
            places(&mut model)
                .into_iter()
                .enumerate()
                .map(|(position, (noun, _))| (name.clone(), position, noun))
                .collect::<Vec<_>>()
        };
        models.into_iter().flat_map(fields).collect()
    };
    let model = move |(model, position, noun): (String, usize, &'static str)| {
        let (label, key) = (format!("{noun} of {model}"), StoredValue::new(model));
        let usual = move || store.with(|project| project.models.get(&key.get_value()).cloned());
        let overridden = move || own().models.get(&key.get_value()).cloned();
        let in_use = move || overridden().or_else(usual);
        let change = move |change: &dyn Fn(&mut Model, &Model)| {
            let Some(usual) = untrack(usual) else { return };
            let mut model = untrack(overridden).unwrap_or(Model { description: String::new(), ..usual.clone() });
            change(&mut model, &usual);
            apply(ContextEdit::Model(
                key.get_value(),
                Some(model).filter(|model| model.location != usual.location || model.s3 != usual.s3),
            ));
        };
        let commit = move |text: String| {
            change(&|model, usual| {
                let text = if text.is_empty() { place(Some(usual.clone()), position) } else { Some(text.clone()) };
                places(model).into_iter().nth(position).zip(text).into_iter().for_each(|((_, own), text)| *own = text);
            });
        };
        let access = move || {
            super::s3::fields(
                &format!(" of {}", key.get_value()),
                move || in_use().map(|model| model.s3).unwrap_or_default(),
                move |s3| change(&|model, _| model.s3.clone_from(&s3)),
            )
        };
        let place = field(
            label,
            move || place(usual(), position).unwrap_or_default(),
            move || place(overridden(), position),
            commit,
        );
        (place, when(move || in_use().is_some_and(|model| model.is_in_s3()), access)).into_any()
    };
    let warehouse = super::warehouse::fields(
        [
            "Its storage",
            "Its warehouse",
            "Its catalogue file",
            "Variable with its catalogue's URL",
            "Folder or S3 prefix of its lake",
        ],
        (
            move || store.with(|project| project.settings.warehouse_of(&name()).path()),
            move || format!("lake-{}", name()),
        ),
        move || own().warehouse,
        move |warehouse| apply(ContextEdit::Warehouse(warehouse)),
    );
    view! {
        <section class="context-form" aria-label=move || format!("The context {}", name())>
            <div class="fields">
                {field("Context name".to_owned(), String::new, move || Some(name()), move |text| apply(ContextEdit::Rename(text)))}
                {warehouse}
                {each(move || store.with(|it| it.settings.variables.keys().cloned().collect()), variable)}
                {each(models, model)}
            </div>
            {remove_button("Remove context".to_owned(), move || designer.remove_with_care(edit(ContextEdit::Remove)))}
        </section>
    }
    .into_any()
}
