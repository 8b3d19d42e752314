//! Lets a click choose a row of a grid, and a second one trace it.

use leptos::prelude::*;
use starwright_core::api::Traced;
use web_sys::Element;

use super::{Shared, button, when};
use crate::state::{App, Dialog};

const CHOSEN: &str = "data-chosen";

/// `of` gives what the row at a position stands for.
pub fn traceable(app: App, grid: AnyView, of: impl Fn(usize) -> Option<Traced> + Shared) -> AnyView {
    if app.store.is_link() {
        return grid;
    }
    let chosen = RwSignal::new(None::<usize>);
    let choose = move |event: web_sys::MouseEvent| {
        let row = event_target::<Element>(&event).closest("tbody tr").ok().flatten();
        let Some((body, row)) = row.and_then(|row| Some((row.parent_element()?, row))) else { return };
        let was_chosen = row.has_attribute(CHOSEN);
        if let Ok(Some(before)) = body.query_selector(&format!("[{CHOSEN}]")) {
            let _ = before.remove_attribute(CHOSEN);
        }
        let _ = row.toggle_attribute_with_force(CHOSEN, !was_chosen);
        let position = std::iter::successors(row.previous_element_sibling(), Element::previous_element_sibling).count();
        chosen.set((!was_chosen).then_some(position));
    };
    let subject = move || of(chosen.get()?);
    let opened = subject.clone();
    let offer = move || {
        let opened = opened.clone();
        button("Trace this row", move || app.dialog.set(untrack(&opened).map(Dialog::Trace)))
            .attr("class", "primary")
            .into_any()
    };
    view! { <div class="traceable" on:click=choose>{grid}{when(move || subject().is_some(), offer)}</div> }.into_any()
}
