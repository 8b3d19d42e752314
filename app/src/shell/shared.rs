//! The page of a `/shared#…` link, and the way from it into the project.

use std::sync::Arc;

use leptos::ev;
use leptos::prelude::*;
use starwright_core::design::edit::{Edit, Refactoring};
use starwright_core::design::share::SharedInterface;

use super::{notices, theme};
use crate::designer::{self, Designer};
use crate::state::{App, Kept, Page, link};
use crate::ui::{edit_button, failure, hint};

/// In session storage, which another site can't write as it could an address: the link that the user chose to add.
const TO_ADD: &str = "starwright.add";

pub fn view(fragment: &str) -> AnyView {
    window_event_listener(ev::hashchange, |_| drop(location().reload()));
    let (title, add, body) = match SharedInterface::decode(fragment) {
        Ok(shared) => {
            let (title, has_samples) = (shared.interface().to_owned(), !shared.samples().is_empty());
            let app = App::of_link(shared);
            let add = (!link::is_static_copy())
                .then(|| edit_button("Add to my project", move || hand_over(app)).attr("class", "primary"));
            (title, add, view! { {designer::shared::view(Designer::start(app), has_samples)}{notices(app)} }.into_any())
        }
        Err(error) => {
            let why = match fragment.len() {
                0 => hint("This page opens links that were made with Share. The part after # is missing here."),
                _ => failure(error),
            };
            (
                "no interface".to_owned(),
                None,
                view! { <main class="page"><h2>"This link can't be opened"</h2>{why}</main> }.into_any(),
            )
        }
    };
    document().set_title(&format!("{title} · shared · Starwright"));
    view! {
        <div class="shell shared">
            <header class="top">
                <b class="brand"><span aria-hidden="true">"✦ "</span>"Starwright"</b>
                <div class="crumbs">"shared / "<h1>{title}</h1></div>
                <span class="gap"></span>
                {link::is_static_copy().then(|| view! { <a href="../">"Explore the example"</a> })}
                {theme::switch()}
                {add}
            </header>
            {body}
        </div>
    }
    .into_any()
}

fn hand_over(app: App) {
    let is_kept = link::fragment().is_some_and(|fragment| Kept::ByTab.set(TO_ADD, &fragment));
    if !is_kept || location().assign("/").is_err() {
        app.notices.refuse("The browser doesn't let this page store anything, so the link can't be added.");
    }
}

/// Once the project is open, makes the copy that [`hand_over`] asked for.
pub fn add_if_asked(app: App) {
    Effect::new(move |_| {
        (app.store.loaded.get() == Some(Ok(()))).then_some(())?;
        let fragment = Kept::ByTab.take(TO_ADD)?;
        let named = |shared: SharedInterface| Ok((shared.add_to(&mut app.store.peek(Clone::clone))?, shared));
        let (added, shared) =
            SharedInterface::decode(&fragment).and_then(named).map_err(|why| app.notices.ask(why, Vec::new())).ok()?;
        app.store.apply(Edit::Refactor(Refactoring::Add(Arc::new(shared)))).then(|| {
            app.nav.moved_to(Page::Interface(added.interface.clone()));
            leptos::task::spawn_local(super::added::follow_up(app, added));
        })
    });
}
