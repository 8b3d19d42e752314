//! The switch between light and dark. `boot.ts` applies what it remembers.

use leptos::prelude::*;

use crate::state::Kept;

fn is_dark() -> bool {
    match document().document_element().and_then(|root| root.get_attribute("data-theme")) {
        Some(theme) => theme == "dark",
        None => matches!(window().match_media("(prefers-color-scheme: dark)"), Ok(Some(query)) if query.matches()),
    }
}

pub fn switch() -> AnyView {
    let dark = RwSignal::new(is_dark());
    let toggle = move |_| {
        let theme = if is_dark() { "light" } else { "dark" };
        let _ = document().document_element().map(|root| root.set_attribute("data-theme", theme));
        // Where storage is forbidden, the choice lasts as long as the page.
        Kept::Always.set("starwright.theme", theme);
        dark.set(is_dark());
    };
    view! {
        <button type="button" class="icon" title="Light or dark" aria-label="Dark theme" aria-pressed=move || dark.get().to_string() on:click=toggle>
            "◐"
        </button>
    }
    .into_any()
}
