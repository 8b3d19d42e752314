//! A file with faults. A form would lose what could not be read, so it is mended as text.

use leptos::prelude::*;
use starwright_core::format;
use starwright_core::project::Object;

use crate::state::{App, Derived};
use crate::ui::{hint, problem_list};

pub fn view(app: App, object: Object) -> AnyView {
    view! {
        <main class="page">
            <h2>{object.file()}" can't be read"</h2>
            {hint("Fix it here and save, or use any text editor. The rest of the project still works.")}
            {editor(app, object)}
        </main>
    }
    .into_any()
}

pub fn editor(app: App, object: Object) -> AnyView {
    let (workspace, path) = (app.store.workspace, object.file());
    let (own, label) = (path.clone(), format!("Text of {path}"));
    let text = Derived::new(move || {
        let workspace = workspace.read();
        let on_disk = || workspace.saved().files.get(&own).map(|text| &**text);
        workspace.mended(&own).or_else(on_disk).unwrap_or_default().to_owned()
    });
    let faults = Derived::new(move || {
        let alone = format::read([(object.file(), text.get().into())].into());
        format::locate(&alone, alone.faults.values().flatten().cloned().collect())
    });
    let count = move || text.read().split('\n').count();
    let numbers = move || {
        let wrong: Vec<_> = faults.read().iter().filter_map(|fault| fault.line).collect();
        (1..=count())
            .map(|line| view! { <span class:error=wrong.contains(&line)>{format!("{line}\n")}</span> })
            .collect_view()
    };
    let verdict = move || match faults.get() {
        found if found.is_empty() => view! { <p class="ok">"✓ It can be read now. Save to open it."</p> }.into_any(),
        found => problem_list(&found, |_| None),
    };
    let typed = move |event| {
        // A text area has only line feeds, and a file that had others would differ in every line.
        let has_returns = workspace.read_untracked().saved().files.get(&path).is_some_and(|text| text.contains("\r\n"));
        let text = event_target_value(&event);
        workspace.write().mend(path.clone(), if has_returns { text.replace('\n', "\r\n") } else { text });
    };
    view! {
        <div class="mend">
            <pre class="lines" aria-hidden="true">{numbers}</pre>
            <textarea aria-label=label spellcheck="false" readonly=crate::state::access::is_read_only() rows=move || count() + 1 prop:value=move || text.get() on:input=typed></textarea>
        </div>
        <div role="status">{verdict}</div>
    }
    .into_any()
}
