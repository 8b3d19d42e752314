//! The one editor of expressions. Every keystroke is an edit, so Save and the preview always have its text.

mod code;
mod editor;
mod query;
mod words;

use std::rc::Rc;

use leptos::html::Textarea;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::design::edit::Edit;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::expr;
use starwright_core::inspect::functions;

use super::Shared;
use super::problems::problem;
use crate::state::{App, Derived};
pub use code::code;
use editor::Editor;
pub use query::query_editor;

/// Fetches the editor ahead of its first use, when the server may be gone.
pub fn warm_editor() {
    spawn_local(async { drop(editor::bundle().await) });
}

/// Edits the expression at `place`, and shows those of `problems` that are there.
pub fn expression(
    app: App,
    label: &'static str,
    place: Place,
    problems: Derived<Vec<Diagnostic>>,
    text: impl Fn() -> String + Shared,
    edit: impl Fn(String) -> Option<Edit> + Shared,
) -> AnyView {
    let (field, place, text) = (NodeRef::<Textarea>::new(), StoredValue::new(place), Derived::new(text));
    let own = Derived::new(move || {
        let (place, problems) = (place.read_value(), problems.read());
        let own = problems.iter().filter(|found| found.place == *place);
        own.map(|found| functions::pinpointed(found.clone(), &text.read())).collect::<Vec<_>>()
    });
    let set = move |text: String, typing| {
        if let Some(edit) = untrack(|| edit(text)) {
            app.store.apply_typing(edit, typing);
        }
    };
    let typed = {
        let set = set.clone();
        move |text| place.try_get_value().into_iter().zip([text]).for_each(|(place, text)| set(text, Some(place)))
    };

    let (editor, is_composing) = (RwSignal::new_local(None::<Rc<Editor>>), RwSignal::new(false));
    let bundle = RwSignal::new_local(None);
    spawn_local(async move { drop(bundle.try_set(editor::bundle().await)) });
    let in_editor = typed.clone();
    Effect::new(move || {
        // Replacing the text area would cut short a character that an input method is still composing.
        let is_due = !is_composing.get() && editor.read_untracked().is_none();
        if let Some((field, bundle)) = field.get().zip(bundle.get()).filter(|_| is_due) {
            let place = place.get_value();
            let names = move || app.store.peek(|project| words::names(project, &place));
            editor.set(Some(Rc::new(Editor::replace(&bundle, &field, in_editor.clone(), names))));
        }
    });
    Effect::new(move || {
        let (text, own) = (text.get(), own.get());
        editor.get().inspect(|editor| editor.show(&text, &own));
    });
    let focus = move |to_end| match (editor.try_get_untracked().flatten(), field.try_get_untracked().flatten()) {
        (Some(editor), _) => editor.focus(to_end),
        (None, Some(field)) => drop(field.focus().and_then(|()| field.set_selection_range(u32::MAX, u32::MAX))),
        (None, None) => {}
    };
    Effect::new(move || {
        if field.get().is_some() && app.focus.get() == Some(place.get_value()) {
            app.focus.set(None);
            focus(true);
        }
    });

    let with_fix = move |found: Diagnostic| {
        let set = set.clone();
        let fix = found.range.clone().zip(found.fix.clone()).map(|(range, with)| {
            let label = format!("Use {with}");
            let mended = expr::replace(&text.read(), vec![(range, with)]);
            let mend = move |_| {
                set(mended.clone(), None);
                // The button is about to go, and would take the focus with it.
                focus(false);
            };
            view! { <button type="button" data-edits class="link" on:click=mend>{label}</button> }
        });
        view! { {problem(&found)} {fix} }
    };
    view! {
        <div class="expression">
            <div>
                <textarea
                    node_ref=field
                    aria-label=label
                    aria-invalid=move || own.read().iter().any(Diagnostic::is_error).to_string()
                    spellcheck="false"
                    readonly=crate::state::access::is_read_only()
                    prop:value=move || text.get()
                    on:input=move |event| typed(event_target_value(&event))
                    on:compositionstart=move |_| _ = is_composing.try_set(true)
                    on:compositionend=move |_| _ = is_composing.try_set(false)
                ></textarea>
            </div>
            {move || own.get().into_iter().map(with_fix.clone()).collect_view()}
        </div>
    }
    .into_any()
}
