//! A message in the designer's words, where each control that it names is a link to that control.

use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::fix::{Control, Fix, Home, Part, reworded};
use starwright_core::project::{DatastoreRef, Location, Object, Project};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use crate::state::{App, Page, Route, Tab};

/// A page's fields may wait for the server.
const SEEK_PAUSE_MS: u32 = 100;
const SEEK_TRIES: u32 = 100;

/// `about` is the file of the object that the message concerns, where that isn't the open page's.
pub fn worded(text: &str, fixes: &[Fix], about: Option<&str>) -> AnyView {
    let app = use_context::<App>().filter(|app| !app.store.is_link());
    let part = |part| match part {
        Part::Text(text) => text.into_any(),
        Part::Control(control) => {
            let file = fixes.iter().find(|fix| fix.control == control).and_then(|fix| fix.file.as_deref()).or(about);
            let href = app.and_then(|app| {
                let object = file.and_then(|file| Object::of_file(file).ok());
                let object = object.or_else(|| app.nav.page.get_untracked().object());
                app.store.peek(|project| route(project, control, object, text)).map(|route| route.href())
            });
            match href {
                Some(href) => {
                    view! { <a class="fix" href=href on:click=move |_| seek(control)>{control.label()}</a> }.into_any()
                }
                None => control.label().into_any(),
            }
        }
    };
    reworded(text, fixes).into_iter().map(part).collect_view().into_any()
}

fn route(project: &Project, control: Control, object: Option<Object>, text: &str) -> Option<Route> {
    let mut tab = Tab::Mapping;
    let page = match (control.home(), object) {
        (Home::Settings, _) => Page::Settings,
        (Home::Publish, _) => Page::Versions,
        (Home::Plan, Some(Object::Plan(name))) => Page::Plan(name),
        (Home::Canvas, Some(Object::Interface(name))) => Page::Interface(name),
        (Home::Load, Some(object)) => {
            tab = Tab::Load;
            Page::Interface(loader(project, object)?)
        }
        (Home::Source | Home::Target, Some(Object::Datastore(reference))) => Page::Datastore(reference),
        (Home::Target, Some(Object::Interface(name))) => {
            Page::Datastore(project.interfaces.get(&name)?.target.clone()?)
        }
        (Home::Source, object) => Page::Datastore(source(project, object, text)?),
        _ => return None,
    };
    Some(Route { page, tab, ..Route::default() })
}

fn loader(project: &Project, object: Object) -> Option<String> {
    match object {
        Object::Interface(name) => Some(name),
        Object::Datastore(reference) => {
            let mut all = project.interfaces.iter();
            all.find(|(_, it)| it.target.as_ref() == Some(&reference)).map(|(name, _)| name.clone())
        }
        _ => None,
    }
}

/// For a message that has no fix to say so: the datastore of files that it names, or else the interface's only one.
fn source(project: &Project, object: Option<Object>, text: &str) -> Option<DatastoreRef> {
    let is_file =
        |it: &DatastoreRef| matches!(project.models.get(&it.model).map(|it| &it.location), Some(Location::Files(_)));
    let files = || project.datastores.iter().filter(|(reference, _)| is_file(reference));
    let names = files().flat_map(|(own, it)| [(own, own.to_string()), (own, format!("/{}", it.resource(own)))]);
    if let Some((named, _)) = names.filter(|(_, name)| text.contains(name)).max_by_key(|(_, name)| name.len()) {
        return Some(named.clone());
    }
    let Some(Object::Interface(name)) = object else { return None };
    let sources = project.interfaces.get(&name)?.datasets.iter().flat_map(|it| it.sources.values());
    let read: Vec<DatastoreRef> = sources.filter_map(|it| it.parse().ok()).filter(is_file).collect();
    <[_; 1]>::try_from(read).ok().map(|[only]| only)
}

/// Gives the control the focus, as soon as its page has drawn it.
fn seek(control: Control) {
    let selector = format!(".shell [aria-label=\"{}\"]", control.field());
    spawn_local(async move {
        let mut page = None;
        for _ in 0..SEEK_TRIES {
            TimeoutFuture::new(SEEK_PAUSE_MS).await;
            let now = location().pathname().ok();
            if *page.get_or_insert_with(|| now.clone()) != now {
                return;
            }
            if let Ok(Some(found)) = document().query_selector(&selector) {
                return focus(found);
            }
        }
    });
}

/// Of a group of choices, the one that is made.
fn focus(found: Element) {
    let field = found.query_selector("input:checked").ok().flatten().unwrap_or(found);
    let options = web_sys::ScrollIntoViewOptions::new();
    options.set_block(web_sys::ScrollLogicalPosition::Center);
    field.scroll_into_view_with_scroll_into_view_options(&options);
    // It fails only for an element that can't have the focus.
    let _ = field.unchecked_into::<HtmlElement>().focus();
}
