//! Text that is being typed in a field, and isn't an edit yet. It outlasts a change on disk, which may rebuild the field
//! or give its row to another column, and a reload.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use starwright_core::api::Draft;
use wasm_bindgen::JsCast;
use web_sys::HtmlInputElement;

use super::Kept;

/// In session storage, which a reload keeps.
const TYPED: &str = "starwright.typed";
/// Marks the fields that this module looks after. A field's `defaultValue` is what the project holds.
pub const FIELDS: &str = "input[data-field]";

/// What tells a field from all others.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Key {
    address: String,
    /// The name of the row or panel that it is in.
    within: String,
    label: String,
    /// Among the fields that are alike in all of that.
    position: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Typed {
    key: Key,
    text: String,
    /// What the field held when the typing began, and the page's files as they were then.
    was: String,
    bases: Draft,
    #[serde(skip)]
    field: Option<HtmlInputElement>,
}

thread_local! {
    static NOW: std::cell::RefCell<Option<Typed>> =
        std::cell::RefCell::new(Kept::ByTab.get(TYPED).and_then(|text| serde_json::from_str(&text).ok()));
    static IS_TYPING: ArcRwSignal<bool> = ArcRwSignal::new(false);
    /// While the page follows a change on disk, a field may lose the focus without the user leaving it.
    static IS_PAUSED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

fn keyed_fields() -> Vec<(Key, HtmlInputElement)> {
    let address = location().href().unwrap_or_default();
    let nodes = document().query_selector_all(FIELDS).into_iter();
    let fields = nodes.flat_map(|list| (0..list.length()).filter_map(move |at| list.get(at)?.dyn_into().ok()));
    let mut counts = std::collections::HashMap::new();
    let keyed = fields.map(|field: HtmlInputElement| {
        let around = field.parent_element().and_then(|parent| parent.closest("[aria-label]").ok()?);
        let within = around.and_then(|it| it.get_attribute("aria-label")).unwrap_or_default();
        let label = field.get_attribute("aria-label").unwrap_or_default();
        let position = *counts.entry((within.clone(), label.clone())).and_modify(|it| *it += 1).or_default();
        (Key { address: address.clone(), within, label, position }, field)
    });
    keyed.collect()
}

fn set(typed: Option<Typed>) {
    match typed.as_ref().and_then(|typed| serde_json::to_string(typed).ok()) {
        Some(text) => _ = Kept::ByTab.set(TYPED, &text),
        None => _ = Kept::ByTab.take(TYPED),
    }
    let is_typing = typed.as_ref().is_some_and(|it| it.field.is_some());
    NOW.set(typed);
    IS_TYPING.with(|signal| signal.maybe_update(|was| std::mem::replace(was, is_typing) != is_typing));
}

pub fn is_typing() -> bool {
    IS_TYPING.with(Get::get)
}

pub fn is_in(field: &HtmlInputElement) -> bool {
    NOW.with_borrow(|typed| typed.as_ref().is_some_and(|it| it.field.as_ref() == Some(field)))
}

/// The name of the row or panel on this page that has typed text, or is to get it back.
pub fn waiting_within() -> Option<String> {
    let address = location().href().ok()?;
    NOW.with_borrow(|typed| typed.as_ref().filter(|it| it.key.address == address).map(|it| it.key.within.clone()))
}

pub fn note(field: &HtmlInputElement, bases: impl FnOnce() -> Draft) {
    let begun = || {
        let (key, field) = keyed_fields().into_iter().find(|(_, it)| it == field)?;
        Some(Typed { key, text: String::new(), was: field.default_value(), bases: bases(), field: Some(field) })
    };
    let typed = NOW.with_borrow(Clone::clone).filter(|_| is_in(field)).or_else(begun);
    set(typed.filter(|_| field.value() != field.default_value()).map(|it| Typed { text: field.value(), ..it }));
}

/// The files as they were when the typing began, if what the field stands for has changed since.
pub fn overtaken(field: &HtmlInputElement) -> Option<Draft> {
    let is_overtaken = |typed: &&Typed| is_in(field) && typed.was != field.default_value();
    NOW.with_borrow(|typed| typed.as_ref().filter(is_overtaken).map(|it| it.bases.clone()))
}

/// The field's text, if it is to become an edit now.
pub fn finish(field: &HtmlInputElement) -> Option<String> {
    if is_in(field) {
        let is_in_place = || {
            let key = NOW.with_borrow(|typed| typed.as_ref().map(|it| it.key.clone()));
            let is_rebuilt = document().active_element().is_none_or(|it| it.tag_name() == "BODY");
            !is_rebuilt && keyed_fields().into_iter().any(|(own, it)| it == *field && Some(own) == key)
        };
        if IS_PAUSED.get() && !is_in_place() {
            return None;
        }
        set(None);
    }
    Some(field.value()).filter(|text| *text != field.default_value())
}

/// To be called before a change on disk is taken in. [`resume`] must follow.
pub fn pause() {
    IS_PAUSED.set(true);
}

/// Gives the text back if its field has gone from under the user.
pub fn resume() -> Option<String> {
    IS_PAUSED.set(false);
    let is_there = put_back();
    let typed = NOW.with_borrow(Clone::clone)?;
    let field = typed.field?;
    if is_there {
        // The user may have left it during the pause.
        if document().active_element().as_ref() != Some(field.as_ref()) {
            let _ = web_sys::Event::new("change").and_then(|event| field.dispatch_event(&event));
        }
        return None;
    }
    field.set_value(&field.default_value());
    set(None);
    Some(typed.text)
}

/// Puts the text into the field that it was typed for. Whether that is on the page.
fn put_back() -> bool {
    let Some(typed) = NOW.with_borrow(Clone::clone) else { return false };
    let Some((_, field)) = keyed_fields().into_iter().find(|(key, _)| *key == typed.key) else { return false };
    if typed.field.as_ref() != Some(&field) {
        typed.field.iter().for_each(|other| other.set_value(&other.default_value()));
        field.set_value(&typed.text);
        // It fails only for an element that can't have the focus.
        let _ = field.focus();
        set(Some(Typed { field: Some(field), ..typed }));
    }
    true
}

/// For a field that has just come onto the page, and may be the one that the text is waiting for.
pub fn arrive(field: &HtmlInputElement) {
    let is_waiting = |typed: &Typed| {
        field.get_attribute("aria-label").as_ref() == Some(&typed.key.label)
            && typed.field.as_ref().is_none_or(|it| !it.is_connected())
    };
    if NOW.with_borrow(|typed| typed.as_ref().is_some_and(is_waiting)) {
        put_back();
    }
}

/// For a field that goes, as when the browser goes back a page. Its text waits for it to return.
pub fn leave(field: &HtmlInputElement) {
    if is_in(field) && !IS_PAUSED.get() {
        set(NOW.take().map(|typed| Typed { field: None, ..typed }));
    }
}
