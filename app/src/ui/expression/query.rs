//! The same editor for a whole query, which is no part of the project and so has its own undo.

use std::rc::Rc;

use leptos::html::Textarea;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::editor::{self, Editor};
use super::words;
use crate::state::App;

pub fn query_editor(app: App, text: RwSignal<String>) -> AnyView {
    let (field, editor) = (NodeRef::<Textarea>::new(), RwSignal::new_local(None::<Rc<Editor>>));
    let typed = move |typed| drop(text.try_set(typed));
    let names = move || app.store.peek(|project| words::of_query(project, &text.try_get().unwrap_or_default()));
    field.on_load(move |field| {
        let _ = field.focus();
        spawn_local(async move {
            if let Some(bundle) = editor::bundle().await.filter(|_| !editor.is_disposed()) {
                editor.set(Some(Rc::new(Editor::replace(&bundle, &field, typed, names))));
            }
        });
    });
    Effect::new(move || {
        let text = text.get();
        editor.get().inspect(|editor| editor.show(&text, &[]));
    });
    view! {
        <div class="expression">
            <div>
                <textarea
                    node_ref=field
                    aria-label="Query"
                    data-own-undo
                    spellcheck="false"
                    prop:value=move || text.get()
                    on:input=move |event| typed(event_target_value(&event))
                ></textarea>
            </div>
        </div>
    }
    .into_any()
}
