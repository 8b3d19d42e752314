//! The one editor of expressions. Every keystroke is an edit, so Save and the preview always have its text.

use leptos::html::Textarea;
use leptos::prelude::*;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::edit::Edit;
use starwright_core::expr;

use super::{Shared, problems::problem};
use crate::state::{App, Derived};

/// Edits the expression at `place`, and shows those of `problems` that are there.
pub fn expression(
    app: App,
    label: &'static str,
    place: Place,
    problems: Derived<Vec<Diagnostic>>,
    text: impl Fn() -> String + Shared,
    edit: impl Fn(String) -> Option<Edit> + Shared,
) -> AnyView {
    let (field, place) = (NodeRef::<Textarea>::new(), StoredValue::new(place));
    Effect::new(move || {
        if let Some(field) = field.get().filter(|_| app.focus.get() == Some(place.get_value())) {
            app.focus.set(None);
            let _ = field.focus().and_then(|()| field.set_selection_range(u32::MAX, u32::MAX));
        }
    });
    let own = Derived::new(move || {
        place.with_value(|place| {
            problems.read().iter().filter(|found| found.place == *place).cloned().collect::<Vec<_>>()
        })
    });
    let set = move |text: String, typing| {
        if let Some(edit) = edit(text) {
            app.store.apply_typing(edit, typing);
        }
    };
    let (shown, typed) = (text.clone(), set.clone());
    let with_fix = move |found: Diagnostic| {
        let (text, set) = (text.clone(), set.clone());
        let fix = found.range.clone().zip(found.fix.clone()).map(|fix| {
            let label = format!("Use {}", fix.1);
            let mend = move |_| set(expr::replace(&untrack(&text), vec![fix.clone()]), None);
            view! { <button type="button" class="link" on:click=mend>{label}</button> }
        });
        view! { {problem(&found)} {fix} }
    };
    view! {
        <div class="expression">
            <textarea
                node_ref=field
                aria-label=label
                aria-invalid=move || own.read().iter().any(Diagnostic::is_error).to_string()
                spellcheck="false"
                prop:value=shown
                on:input=move |event| typed(event_target_value(&event), place.try_get_value())
            ></textarea>
            {move || own.get().into_iter().map(with_fix.clone()).collect_view()}
        </div>
    }
    .into_any()
}
