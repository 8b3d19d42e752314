//! Form controls. Each shows what the project holds, so a refused edit puts the old value back.

use leptos::html::Input;
use leptos::prelude::*;
use starwright_core::types::DataType;
use wasm_bindgen::JsCast;
use web_sys::HtmlInputElement;

use super::Shared;
use crate::state::access::is_read_only;
use crate::state::{App, typing};

/// Commits on Enter, and when the focus leaves. Add `.attr(…)` for a placeholder or a list.
pub fn text_field(
    label: impl Into<String>,
    value: impl Fn() -> String + Shared,
    commit: impl Fn(String) + Shared,
) -> AnyView {
    let (input, first) = (NodeRef::<Input>::new(), untrack(&value));
    let show = |field: &HtmlInputElement, text: &str| {
        field.set_default_value(text);
        if !typing::is_in(field) && field.value() != text {
            field.set_value(text);
        }
    };
    let shown = value.clone();
    Effect::new(move || {
        if let Some(field) = input.get() {
            show(&field, &shown());
        }
    });
    Effect::new(move || input.get().iter().for_each(typing::arrive));
    on_cleanup(move || input.try_get_untracked().flatten().iter().for_each(typing::leave));
    let app = use_context::<App>();
    let bases = move || {
        let (app, object) = (app?, app?.nav.page.get_untracked().object()?);
        Some(app.store.workspace.read_untracked().bases_of(&object))
    };
    let finish = move |event: &web_sys::Event| {
        let field: HtmlInputElement = event_target(event);
        let earlier = typing::overtaken(&field);
        if let Some(text) = typing::finish(&field) {
            commit(text.trim().to_owned());
            if let Some((app, bases)) = app.zip(earlier) {
                app.store.workspace.write().backdate(&bases);
            }
            show(&field, &untrack(&value));
        }
    };
    // Text that was put back into a field causes no `change`.
    let (on_blur, on_enter) = (finish.clone(), finish.clone());
    view! {
        <input
            type="text"
            data-field
            node_ref=input
            aria-label=label.into()
            spellcheck="false"
            autocomplete="off"
            readonly=is_read_only()
            value=first
            on:pointerenter=|event| reveal_rest(&event_target(&event))
            on:input=move |event| typing::note(&event_target(&event), || bases().unwrap_or_default())
            on:change=move |event| finish(&event)
            on:blur=move |event| on_blur(&event)
            on:keydown=move |event| {
                // Choosing from a list sends a `keydown` that has no key.
                if event.has_type::<web_sys::KeyboardEvent>() && event.key() == "Enter" && !event.is_composing() {
                    on_enter(&event);
                }
            }
        />
    }
    .into_any()
}

/// A text that is longer than its field is shown whole under the pointer.
fn reveal_rest(field: &HtmlInputElement) {
    if field.scroll_width() > field.client_width() {
        field.set_title(&field.value());
    } else if field.title() == field.value() {
        field.set_title("");
    }
}

pub fn checkbox(
    label: impl Into<String>,
    value: impl Fn() -> bool + Shared,
    commit: impl Fn(bool) + Shared,
) -> AnyView {
    let shown = value.clone();
    let on_change = move |event: web_sys::Event| {
        let field: HtmlInputElement = event_target(&event);
        commit(field.checked());
        field.set_checked(untrack(&value));
    };
    view! { <input type="checkbox" disabled=is_read_only() aria-label=label.into() prop:checked=shown on:change=on_change /> }.into_any()
}

pub fn choice<T: Shared + PartialEq>(
    label: &'static str,
    options: Vec<(T, String)>,
    value: impl Fn() -> T + Shared,
    commit: impl Fn(T) + Shared,
) -> AnyView {
    let option = |(own, text): (T, String)| {
        let value = value.clone();
        view! { <option prop:selected=move || value() == own>{text}</option> }
    };
    let listed = options.iter().cloned().map(option).collect_view();
    let on_change = move |event: web_sys::Event| {
        let field: web_sys::HtmlSelectElement = event_target(&event);
        if let Some((chosen, _)) = usize::try_from(field.selected_index()).ok().and_then(|index| options.get(index)) {
            commit(chosen.clone());
        }
        // A choice of what to look at has taken effect, and an edit has been refused.
        if let Some(index) = options.iter().position(|(own, _)| is_read_only() && *own == untrack(&value)) {
            field.set_selected_index(index as i32);
        }
    };
    view! { <select aria-label=label on:change=on_change>{listed}</select> }.into_any()
}

pub fn labelled(text: &'static str, control: impl IntoView + 'static) -> AnyView {
    view! { <label class="field"><span>{text}</span>{control}</label> }.into_any()
}

pub fn button(text: &'static str, act: impl Fn() + Shared) -> AnyView {
    view! { <button type="button" on:click=move |_| act()>{text}</button> }.into_any()
}

/// One that changes or runs something, and so isn't shown with the read-only token. `data-edits` does that to anything.
pub fn edit_button(text: &'static str, act: impl Fn() + Shared) -> AnyView {
    view! { <button type="button" data-edits on:click=move |_| act()>{text}</button> }.into_any()
}

pub fn remove_button(label: String, act: impl Fn() + Shared) -> AnyView {
    if is_read_only() { ().into_any() } else { close_button(label, act) }
}

pub fn close_button(label: String, act: impl Fn() + Shared) -> AnyView {
    view! { <button type="button" class="icon" title=label.clone() aria-label=label on:click=move |_| act()>"×"</button> }.into_any()
}

/// The names in a field that separates them with commas.
pub fn names(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// What a field with `list="types"` offers.
pub fn type_list() -> AnyView {
    let options = DataType::COMMON.iter().map(|name| view! { <option value=*name></option> }).collect_view();
    view! { <datalist id="types">{options}</datalist> }.into_any()
}

/// Selects the name in the row that has just been added to the page's table.
pub fn edit_last_name() {
    request_animation_frame(|| {
        if let Ok(Some(field)) = document().query_selector(".columns tbody tr:last-child input") {
            let field: web_sys::HtmlInputElement = field.unchecked_into();
            let _ = field.focus().map(|()| field.select());
        }
    });
}

/// Up and down, for the item at a position among a count. `swap` gets the later of the two that change places.
pub fn move_buttons(noun: &str, place: impl Fn() -> (usize, usize) + Shared, swap: impl Fn(usize) + Shared) -> AnyView {
    let one = |(way, glyph, step): (&str, &'static str, usize)| {
        let (label, place, swap) = (format!("Move {noun} {way}"), place.clone(), swap.clone());
        let later = move || Some(place().0 + step).filter(|later| (1..place().1).contains(later));
        let pressed = later.clone();
        view! {
            <button type="button" class="icon" data-edits title=label.clone() aria-label=label disabled=move || later().is_none() on:click=move |_| untrack(&pressed).into_iter().for_each(&swap)>
                {glyph}
            </button>
        }
    };
    [("up", "↑", 0), ("down", "↓", 1)].map(one).into_any()
}
