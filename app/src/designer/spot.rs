//! A header, row or pill: something to select, carry, or drop on.

use leptos::prelude::*;
use starwright_core::design::canvas::{Dragged, Part, Spot};
use starwright_core::diagnostic::Place;
use web_sys::{Element, FocusEvent, KeyboardEvent};

use super::Designer;
use super::focus::address;
use super::gesture::Aim;
use crate::state::Derived;

pub fn is_by_key(event: &FocusEvent) -> bool {
    event_target::<Element>(event).matches(":focus-visible").unwrap_or(false)
}

pub fn spot(designer: Designer, spot: Spot, class: &'static str, content: AnyView) -> AnyView {
    let Designer { scene, pointer, marks, focus, .. } = designer;
    if focus.wanted.read_untracked().is_some() {
        focus.drawn.notify();
    }
    let (address, is_row) = (address(&spot), spot.column.is_some());
    let (spot, was_tabbed_to) = (StoredValue::new(spot), StoredValue::new(false));
    let is_valid =
        move || pointer.cues.hold.read().as_ref().is_some_and(|it| it.lands_on(&scene.read(), &spot.read_value()));
    let is_over = move || {
        pointer.cues.over.read().as_ref().is_some_and(|over| {
            let is_box = || {
                pointer.cues.hold.read_untracked().as_ref().is_some_and(|it| matches!(it.dragged(), Dragged::Part(_)))
            };
            spot.with_value(|spot| over == spot || (over.part == spot.part && is_box()))
        })
    };
    let is_wrong = Derived::new(move || {
        let problems = designer.analysis.problems.read();
        let has_place = spot.with_value(|spot| spot.column.is_some() == (spot.part == Part::Target));
        has_place && !problems.is_empty() && {
            let place = designer.place(&spot.get_value());
            let is_box = matches!(spot.read_value().part, Part::Source(_));
            let is_there = |own: &Place| *own == place || (is_box && own.is_within(&place));
            problems.iter().any(|found| found.is_error() && is_there(&found.place))
        }
    });
    // Tab passes over spots on its way to the inspector, so it selects nothing until a command needs it to.
    let key = move |event: KeyboardEvent| {
        let Some(spot) = spot.try_get_value() else { return };
        let is_command = matches!(event.key().as_str(), "Delete" | "Backspace" | "F2" | "c" | "x");
        if is_command && was_tabbed_to.get_value() && !marks.chosen.read_untracked().contains(&spot) {
            designer.select(Some(spot.clone()));
        }
        designer.key_at(&event, Some(&spot));
    };
    let focused = move |event: FocusEvent| {
        was_tabbed_to.try_set_value(is_by_key(&event));
        if let Some(spot) = spot.try_get_value().filter(|_| pointer.hold.read_untracked().is_some()) {
            pointer.aim.set(Aim::Focus(spot));
        }
    };
    view! {
        <div
            class=format!("spot {class}")
            role="button"
            tabindex=if is_row { "-1" } else { "0" }
            data-spot=address
            aria-pressed=move || marks.chosen.read().contains(&spot.read_value()).to_string()
            class:valid=is_valid
            class:over=is_over
            on:pointerdown=move |event| spot.try_get_value().into_iter().for_each(|spot| designer.press_spot(&event, spot))
            on:pointerenter=move |_| marks.hovered.set(spot.try_get_value().filter(|_| is_row))
            on:pointerleave=move |_| marks.hovered.set(None)
            on:dblclick=move |_| spot.try_get_value().into_iter().for_each(|spot| designer.open_editor(spot))
            on:keydown=key
            on:focus=focused
        >
            {content}
            {move || is_wrong.get().then(|| view! { <span class="flag" role="img" aria-label="has an error" title="Has an error">"!"</span> })}
        </div>
    }
    .into_any()
}
