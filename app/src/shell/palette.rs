//! Ctrl+K: every command and object, by name.

use std::sync::Arc;

use leptos::prelude::*;
use starwright_core::api::Traced;
use starwright_core::design::make::{self, TableKind};
use starwright_core::design::setup;
use starwright_core::project::{DatastoreRef, Object, fold};
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent};

use super::odi;
use crate::designer::Designer;
use crate::pages::calendar;
use crate::state::{self, App, Derived, Page, access};
use crate::ui::{modal, when};

const SHOWN: usize = 40;
/// The note of a command that makes a table.
const NEW: &str = "new";
/// Whatever the bars offer just now is a command, so a new button there needs no entry here.
const CONTROLS: &str = ".top button:enabled, .tabs :is(a, button:enabled), .tree button[aria-label^='Add ']";

#[derive(Clone)]
pub struct Command {
    text: String,
    /// Its keys, or what kind of thing it is.
    note: &'static str,
    run: Arc<dyn Fn() + Send + Sync>,
}

impl Command {
    pub fn new(text: impl Into<String>, note: &'static str, run: impl Fn() + Send + Sync + 'static) -> Self {
        Self { text: text.into(), note, run: Arc::new(run) }
    }
}

fn controls() -> Vec<(String, HtmlElement)> {
    let Ok(found) = document().query_selector_all(CONTROLS) else { return Vec::new() };
    let named = |index| {
        let control: HtmlElement = found.item(index)?.dyn_into().ok()?;
        Some((control.get_attribute("aria-label").or_else(|| control.text_content())?, control))
    };
    let is_offered =
        |(_, control): &(String, HtmlElement)| !(access::is_read_only() && control.has_attribute("data-edits"));
    (0..found.length()).filter_map(named).filter(is_offered).collect()
}

fn commands(designer: Designer) -> Vec<Command> {
    let press = |(text, control): (String, HtmlElement)| {
        let note = if control.tag_name() == "A" { "tab" } else { "" };
        Command::new(text.clone(), note, move || {
            controls().into_iter().filter(|(own, _)| *own == text).take(1).for_each(|(_, control)| control.click());
        })
    };
    let own = controls().into_iter().map(press).chain(designer.commands());
    own.chain(pages(designer.app))
        .chain(tracers(designer.app))
        .chain(makers(designer.app).into_iter().filter(|_| !access::is_read_only()))
        .collect()
}

fn tracers(app: App) -> Vec<Command> {
    let command = |datastore: &DatastoreRef| {
        let dialog = state::Dialog::Trace(Traced::Row { datastore: datastore.clone(), values: Vec::new() });
        Command::new(format!("Trace a row of {datastore}"), NEW, move || app.dialog.set(Some(dialog.clone())))
    };
    app.store.peek(|project| project.datastores.keys().map(command).collect())
}

fn makers(app: App) -> Vec<Command> {
    let open = app.nav.page.get_untracked();
    let for_source = |source: &DatastoreRef| {
        let name = if open == Page::Datastore(source.clone()) { "this source".to_owned() } else { source.to_string() };
        TableKind::ALL.map(|shape| {
            let dialog = state::Dialog::Make(source.clone(), shape);
            Command::new(format!("Make a {} from {name}", shape.noun()), NEW, move || {
                app.dialog.set(Some(dialog.clone()))
            })
        })
    };
    app.store.peek(|project| {
        let sources = project.datastores.keys().filter(|it| make::is_source(project, it));
        let calendar = Command::new(calendar::ADD, NEW, move || calendar::add(app));
        let import = Command::new(odi::IMPORT, NEW, move || odi::open(app));
        sources
            .flat_map(for_source)
            .chain(setup::calendar_of(project).is_none().then_some(calendar))
            .chain([import])
            .collect()
    })
}

fn pages(app: App) -> Vec<Command> {
    let page = |object| match object {
        Object::Settings => Some(("Settings and variables".to_owned(), "page", Page::Settings)),
        Object::Model(name) => Some((name.clone(), "model", Page::Model(name))),
        Object::Datastore(it) => Some((it.to_string(), "datastore", Page::Datastore(it))),
        Object::Interface(name) => Some((name.clone(), "interface", Page::Interface(name))),
        Object::Plan(name) => Some((name.clone(), "plan", Page::Plan(name))),
        Object::Test(name) => Some((name.clone(), "test", Page::Test(name))),
        Object::Strategy(name) => Some((name.clone(), "strategy", Page::Strategy(name))),
        Object::Layout(_) => None,
    };
    let mut pages = vec![("Overview".to_owned(), "page", Page::Home), ("Runs".to_owned(), "page", Page::Runs)];
    pages.extend([("Trends".to_owned(), "page", Page::Trends), ("Publish".to_owned(), "page", Page::Versions)]);
    pages.push(("Query".to_owned(), "page", Page::Query));
    app.store.peek(|project| {
        pages.extend(project.objects().chain(project.provided.iter().cloned().map(Object::Datastore)).filter_map(page));
        pages.extend(project.settings.variables.keys().map(|name| (format!("${name}"), "variable", Page::Settings)));
    });
    pages.into_iter().map(|(text, note, page)| Command::new(text, note, move || app.nav.open(page.clone()))).collect()
}

/// The positions of the commands that hold every word, with the closest first, and the many columns and makers last.
fn matching(commands: &[Command], query: &str) -> Vec<usize> {
    let query = fold(query.trim());
    let rank = |(index, command): (usize, &Command)| {
        let text = fold(&command.text);
        let is_match = query.split_whitespace().all(|word| text.contains(word) || command.note.contains(word));
        is_match.then(|| {
            (
                command.note == NEW,
                command.note == "column",
                !text.starts_with(&query),
                if query.is_empty() { 0 } else { text.len() },
                index,
            )
        })
    };
    let mut found: Vec<_> = commands.iter().enumerate().filter_map(rank).collect();
    found.sort_unstable();
    found.into_iter().take(SHOWN).map(|(.., index)| index).collect()
}

pub fn view(designer: Designer) -> AnyView {
    when(move || designer.is_palette_open.get(), move || crate::later::view(move |later| (later.palette)(designer)))
}

pub fn open(designer: Designer) -> AnyView {
    let ((dialog, shut), commands) = (modal(), StoredValue::new(commands(designer)));
    let (query, active) = (RwSignal::new(String::new()), RwSignal::new(0));
    let found = Derived::new(move || matching(&commands.read_value(), &query.read()));

    // Closing gives the focus back, which must come before a command takes it elsewhere.
    let close = move || {
        shut();
        designer.is_palette_open.set(false);
    };
    let run = move |position: usize| {
        let chosen = found.read_untracked().get(position).and_then(|index| commands.read_value().get(*index).cloned());
        if let Some(command) = chosen {
            close();
            (command.run)();
        }
    };
    let key = move |event: KeyboardEvent| {
        let (count, now) = (found.read_untracked().len().max(1), active.get_untracked());
        let next = match event.key().as_str() {
            "ArrowDown" => (now + 1) % count,
            "ArrowUp" => (now + count - 1) % count,
            "Enter" | "Escape" if !event.is_composing() => {
                event.prevent_default();
                return if event.key() == "Enter" { run(now) } else { close() };
            }
            _ => return,
        };
        event.prevent_default();
        active.set(next);
        if let Some(option) = document().get_element_by_id(&format!("command-{next}")) {
            option.scroll_into_view_with_bool(false);
        }
    };
    let option = move |(position, index): (usize, usize)| {
        let Command { text, note, .. } = commands.read_value().get(index)?.clone();
        Some(view! {
            <li role="option" id=format!("command-{position}") aria-selected=move || (active.get() == position).to_string() on:click=move |_| run(position)>
                <span class="name">{text}</span>" "<small>{note}</small>
            </li>
        })
    };
    let is_empty = move || found.read().is_empty();
    view! {
        <dialog class="dialog palette" node_ref=dialog aria-label="Commands" on:cancel=move |_: web_sys::Event| close() on:click=move |event| if event.target() == event.current_target() { close() }>
            <input
                type="text"
                role="combobox"
                aria-label="Find a command or an object"
                aria-controls="commands"
                aria-expanded=move || (!is_empty()).to_string()
                aria-activedescendant=move || (!is_empty()).then(|| format!("command-{}", active.get()))
                placeholder="Find a command or an object…"
                spellcheck="false"
                autocomplete="off"
                on:input=move |event| {
                    query.set(event_target_value(&event));
                    active.set(0);
                }
                on:keydown=key
            />
            <ul id="commands" role="listbox" aria-label="Matches" hidden=is_empty>
                {move || found.get().into_iter().enumerate().map(option).collect_view()}
            </ul>
            <p class="hint" aria-live="polite">{move || is_empty().then_some("Nothing has that name.")}</p>
        </dialog>
    }
    .into_any()
}
