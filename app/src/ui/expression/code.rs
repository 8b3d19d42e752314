//! SQL to read, in the editor's colours.

use leptos::html::Pre;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::editor;

/// It is plain until the editor has been downloaded.
pub fn code(sql: String) -> AnyView {
    let element = NodeRef::<Pre>::new();
    Effect::new(move || {
        let Some(element) = element.get() else { return };
        element.set_text_content(Some(&sql));
        spawn_local(async move { editor::bundle().await.iter().for_each(|bundle| bundle.highlight(&element)) });
    });
    view! { <pre node_ref=element></pre> }.into_any()
}
