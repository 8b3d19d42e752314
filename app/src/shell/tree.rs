//! Every object of the project, to open or to drag.

use std::collections::BTreeSet;

use leptos::prelude::*;
use starwright_core::project::{DatastoreRef, Location, Object, fold};

use super::{New, new_form};
use crate::designer::Designer;
use crate::state::{App, Derived, Page};
use crate::ui::{each, hint, last_status, when};

/// A project with more datastores than this starts with its models folded.
const UNFOLDED_UP_TO: usize = 60;

#[derive(Clone, Copy)]
struct Tree {
    designer: Designer,
    app: App,
    /// Broken files too, in order.
    objects: Derived<BTreeSet<Object>>,
    filter: RwSignal<String>,
    folded: RwSignal<BTreeSet<String>>,
    adding: RwSignal<Option<New>>,
}

pub fn view(designer: Designer) -> AnyView {
    let app = designer.app;
    let objects = Derived::new(move || {
        app.store.with(|p| {
            let provided = p.provided.iter().cloned().map(Object::Datastore);
            p.objects().chain(provided).chain(p.faults.keys().cloned()).collect()
        })
    });
    let folded = app.store.peek(|p| p.models.keys().filter(|_| p.datastores.len() > UNFOLDED_UP_TO).cloned().collect());
    let tree = Tree {
        designer,
        app,
        objects,
        filter: RwSignal::default(),
        folded: RwSignal::new(folded),
        adding: RwSignal::new(None),
    };
    let models = move || {
        let names = tree.listed(|object| match object {
            Object::Model(name) => Some((name.clone(), name.clone())),
            Object::Datastore(reference) => Some((reference.to_string(), reference.model.clone())),
            _ => None,
        });
        BTreeSet::from_iter(names).into_iter().collect()
    };
    let steps = Derived::new(move || {
        app.store
            .with(|p| BTreeSet::from_iter(p.interfaces.keys().filter(|it| !p.source_columns(it).is_empty()).cloned()))
    });
    let interfaces = move |are_steps: bool| {
        let steps = steps.read();
        tree.listed(|object| match object {
            Object::Interface(name) if steps.contains(name) == are_steps => Some((name.clone(), name.clone())),
            _ => None,
        })
    };
    let plans = move || {
        tree.listed(|object| if let Object::Plan(name) = object { Some((name.clone(), name.clone())) } else { None })
    };
    let strategies = move || {
        tree.listed(|it| if let Object::Strategy(name) = it { Some((name.clone(), name.clone())) } else { None })
    };
    let strategy =
        move |name: String| tree.link(&name, Page::Strategy(name.clone()), Object::Strategy(name.clone()), None);
    view! {
        <nav class="tree" aria-label="Project" on:keydown=|event| { walk(&event); }>
            <div class="find">
                <input type="search" aria-label="Find by name" placeholder="Find by name…" bind:value=tree.filter />
                <button type="button" title="Every command and object" on:click=move |_| designer.is_palette_open.set(true)>"Ctrl K"</button>
            </div>
            <div class="objects">
            <div class="item"><h2 class="eyebrow">"Models"</h2>{tree.add_button(New::Model)}</div>
            {tree.form(New::Model)}
            {each(models, move |name| tree.model(name))}
            <div class="item"><h2 class="eyebrow">"Interfaces"</h2>{tree.add_button(New::Interface)}</div>
            {tree.form(New::Interface)}
            {each(move || interfaces(false), move |name| tree.interface(name))}
            {when(move || interfaces(false).is_empty(), || hint("None here."))}
            <div class="item"><h2 class="eyebrow">"Reusable steps"</h2>{tree.add_button(New::Step)}</div>
            {tree.form(New::Step)}
            {each(move || interfaces(true), move |name| tree.step(name))}
            <div class="item"><h2 class="eyebrow">"Plans"</h2>{tree.add_button(New::Plan)}</div>
            {tree.form(New::Plan)}
            {each(plans, move |name| tree.plan(name))}
            <div class="item"><h2 class="eyebrow">"Strategies"</h2>{tree.add_button(New::Strategy)}</div>
            {tree.form(New::Strategy)}
            {each(strategies, strategy)}
            </div>
            <div class="operate">
                <h2 class="eyebrow">"Operate"</h2>
                <a class="item" href="/runs" aria-current=tree.is_open(Page::Runs)>"Runs"</a>
                <a class="item" href="/trends" aria-current=tree.is_open(Page::Trends)>"Trends"</a>
                <a class="item" href="/query" aria-current=tree.is_open(Page::Query)>"Query"</a>
                <a class="item" href="/publish" aria-current=tree.is_open(Page::Versions)>"Publish"</a>
                <a class="item" href="/settings" aria-current=tree.is_open(Page::Settings)>"Settings and variables"</a>
            </div>
        </nav>
    }
    .into_any()
}

/// Up and down go from link to link.
fn walk(event: &web_sys::KeyboardEvent) -> Option<()> {
    let is_down = event.key() == "ArrowDown";
    let from: web_sys::Element = event_target(event);
    if !(is_down || event.key() == "ArrowUp") || from.closest("form").ok()?.is_some() {
        return None;
    }
    let stops = document().query_selector_all(".tree :is(a, [type=search])").ok()?;
    let now = (0..stops.length()).find(|index| from.is_same_node(stops.item(*index).as_ref()))?;
    let next = stops.item(if is_down { now + 1 } else { now.checked_sub(1)? })?;
    event.prevent_default();
    wasm_bindgen::JsCast::dyn_into::<web_sys::HtmlElement>(next).ok()?.focus().ok()
}

impl Tree {
    /// `pick` gives the text to search in, and the item.
    fn listed<T>(self, pick: impl Fn(&Object) -> Option<(String, T)>) -> Vec<T> {
        let wanted = fold(self.filter.read().trim());
        self.objects
            .read()
            .iter()
            .filter_map(pick)
            .filter(|(text, _)| fold(text).contains(&wanted))
            .map(|(_, it)| it)
            .collect()
    }

    fn is_open(self, page: Page) -> impl Fn() -> Option<&'static str> + Send {
        move || (*self.app.nav.page.read() == page).then_some("page")
    }

    fn add_button(self, new: New) -> AnyView {
        let label = match &new {
            New::Datastore(model) => format!("Add a datastore to {model}"),
            other => format!("Add {}", other.noun()),
        };
        let toggle =
            move |_| self.adding.update(|open| *open = Some(new.clone()).filter(|new| Some(new) != open.as_ref()));
        view! { <button type="button" class="icon" data-edits title=label.clone() aria-label=label on:click=toggle>"+"</button> }
            .into_any()
    }

    fn form(self, new: New) -> AnyView {
        let shown = new.clone();
        when(move || self.adding.read().as_ref() == Some(&shown), move || new_form(self.app, new.clone(), self.adding))
    }

    fn broken_mark(self, object: Object) -> AnyView {
        let is_broken = move || self.app.store.with(|project| project.faults.contains_key(&object));
        when(is_broken, || view! { <span class="state error">"✕ broken"</span> }.into_any())
    }

    fn model(self, name: String) -> AnyView {
        let (page, model) = (Page::Model(name.clone()), StoredValue::new(name.clone()));
        let is_unfolded = move || !self.folded.read().contains(&*model.read_value()) || !self.filter.read().is_empty();
        let toggle = move |_| {
            self.folded.update(|folded| {
                if !folded.remove(&*model.read_value()) {
                    folded.insert(model.get_value());
                }
            });
        };
        let kind = move || {
            self.app.store.with(|project| match project.models.get(&*model.read_value())?.location {
                Location::Files(_) => Some("files"),
                Location::Schema(_) => Some("warehouse"),
                Location::Calendar(_) => Some("calendar"),
                Location::Database(ref database) => Some(database.system.title()),
            })
        };
        let datastores = move || {
            self.listed(|object| match object {
                Object::Datastore(it) if it.model == *model.read_value() && is_unfolded() => {
                    Some((it.to_string(), it.clone()))
                }
                _ => None,
            })
        };
        view! {
            <div class="item model">
                <button type="button" class="icon" aria-label=format!("Datastores of {name}") aria-expanded=move || is_unfolded().to_string() on:click=toggle>
                    {move || if is_unfolded() { "▾" } else { "▸" }}
                </button>
                <a href=page.href() aria-current=self.is_open(page.clone())>{name.clone()}</a>
                {self.broken_mark(Object::Model(name.clone()))}
                <small>{kind}</small>
                {when(move || kind() != Some("calendar"), move || self.add_button(New::Datastore(model.get_value())))}
            </div>
            {self.form(New::Datastore(name))}
            {each(datastores, move |reference| self.datastore(reference))}
        }
        .into_any()
    }

    /// A link that can also be carried to the canvas: by a drag, by its grip, or with Space.
    fn source(self, name: &str, source: String, page: Page, object: Object) -> AnyView {
        let (designer, carried) = (self.designer, source.clone());
        let key = move |event: web_sys::KeyboardEvent| {
            if event.key() == " " && designer.carry_datastore(carried.clone()) {
                event.prevent_default();
            }
        };
        let stay = |event: web_sys::MouseEvent| {
            event.prevent_default();
            event.stop_propagation();
        };
        let press = move |event| designer.press_datastore(&event, source.clone());
        view! {
            <a class="item source" href=page.href() draggable="false" aria-current=self.is_open(page.clone()) on:pointerdown=press on:keydown=key>
                <span class="name">{name.to_owned()}</span>
                {self.broken_mark(object)}
                <span class="grip" aria-hidden="true" title="Pick up (Space)" on:click=stay></span>
            </a>
        }
        .into_any()
    }

    fn datastore(self, it: DatastoreRef) -> AnyView {
        let link = self.source(&it.name, it.to_string(), Page::Datastore(it.clone()), Object::Datastore(it.clone()));
        link.attr("data-datastore", it.to_string()).into_any()
    }

    fn step(self, name: String) -> AnyView {
        self.source(&name, name.clone(), Page::Interface(name.clone()), Object::Interface(name.clone()))
    }

    /// A link that can't be carried, with what `more` says of its object.
    fn link(self, name: &str, page: Page, object: Object, more: Option<AnyView>) -> AnyView {
        view! {
            <a class="item" href=page.href() draggable="false" aria-current=self.is_open(page.clone())>
                <span class="name">{name.to_owned()}</span>
                {self.broken_mark(object)}
                {more}
            </a>
        }
        .into_any()
    }

    fn plan(self, name: String) -> AnyView {
        self.link(&name, Page::Plan(name.clone()), Object::Plan(name.clone()), None)
    }

    fn interface(self, name: String) -> AnyView {
        self.link(
            &name,
            Page::Interface(name.clone()),
            Object::Interface(name.clone()),
            Some(last_status(self.app, name.clone())),
        )
    }
}
