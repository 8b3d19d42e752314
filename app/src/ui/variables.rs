//! Fields for the variables that have no default.

use leptos::prelude::*;
use starwright_core::api::AskRun;
use starwright_core::project::find;

use super::{Shared, button, dialog, each, hint};
use crate::state::{App, variables};

fn field(app: App, name: String) -> AnyView {
    let declared = app.store.peek(|project| find(&project.settings.variables, &name).map(|(_, it)| it.clone()));
    let (data_type, description) = declared.map(|it| (it.data_type.to_string(), it.description)).unwrap_or_default();
    let (label, name) = (format!("${name}"), StoredValue::new(name));
    let give = move |event| {
        let text = Some(event_target_value(&event)).filter(|text| !text.is_empty());
        variables::give(app.store, name.get_value(), text);
    };
    view! {
        <label class="variable" title=description>
            <code>{label.clone()}</code>
            <input
                type="text"
                aria-label=format!("Value of {label}")
                name=name.get_value()
                placeholder=data_type
                spellcheck="false"
                autocomplete="off"
                prop:value=move || variables::given(&name.read_value()).unwrap_or_default()
                on:change=give
            />
        </label>
    }
    .into_any()
}

/// For a preview.
pub fn variable_fields(app: App, names: impl Fn() -> Vec<String> + Shared) -> AnyView {
    let listed = names.clone();
    view! { <div class="variables" hidden=move || names().is_empty()>{each(listed, move |name| field(app, name))}</div> }.into_any()
}

/// Asks for the values that a run lacks, and starts it. A field that is left empty gives empty text.
pub fn values_dialog(app: App, interface: Option<String>, ask: AskRun) -> AnyView {
    let (names, action) = (variables::lacking(app.store, &ask), if ask.rehearse { "Rehearse" } else { "Run" });
    let fields = names.iter().map(|name| field(app, name.clone())).collect_view();
    let start = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        crate::state::commit_field();
        let mut ask = ask.clone();
        ask.set.extend(names.iter().map(|name| (name.clone(), untrack(|| variables::given(name)).unwrap_or_default())));
        app.dialog.set(None);
        app.runs.begin(interface.clone(), ask);
    };
    let body = view! {
        <form on:submit=start>
            {hint("These variables have no default. What you give holds for this run and the previews, and isn't saved.")}
            <div class="variables">{fields}</div>
            <div class="buttons">
                <button type="submit" class="primary">{action}" with these values"</button>
                {button("Cancel", move || app.dialog.set(None))}
            </div>
        </form>
    };
    dialog(app, || "Values for this run".to_owned(), body.into_any())
}
