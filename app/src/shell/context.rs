//! The choice of context, in the header.

use leptos::prelude::*;

use crate::state::context::with_context;
use crate::state::{App, Derived, Page, Route};
use crate::ui::{choice, keyed};

pub fn view(app: App) -> AnyView {
    let (store, declined) = (app.store, RwSignal::new(0));
    // A context can be used once it is saved. The one in use is listed even if it is gone.
    let names = Derived::new(move || {
        let mut names: Vec<String> = store.workspace.read().saved().settings.contexts.keys().cloned().collect();
        names.extend(store.context.get().filter(|name| !names.contains(name)));
        names
    });
    let switch = move |name: String| {
        let route = app.nav.route.get_untracked();
        let route =
            if matches!(route.page, Page::Run(_)) { Route { page: Page::Runs, ..Route::default() } } else { route };
        // If the user chooses to stay, the list must show the context that is still in use.
        let _ = location().assign(&with_context(&route.href(), &name));
        declined.update(|count| *count += 1);
    };
    let list = move |(names, _): (Vec<String>, u32)| {
        if names.is_empty() {
            return ().into_any();
        }
        let options =
            [(String::new(), "default".to_owned())].into_iter().chain(names.into_iter().map(|it| (it.clone(), it)));
        let list = choice("Context", options.collect(), move || store.context.get().unwrap_or_default(), switch);
        view! { <label class="context"><span>"Context"</span>{list}</label> }.into_any()
    };
    keyed(move || (names.get(), declined.get()), list)
}
