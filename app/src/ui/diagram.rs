//! A diagram to scroll, drag, zoom and export.

use std::collections::HashSet;
use std::sync::Arc;

use leptos::html::Div;
use leptos::prelude::*;
use starwright_core::design::diagram::{Block, Diagram, GridPoint};
use starwright_core::project::object_name;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, PointerEvent, ResizeObserver, WheelEvent};

use super::{Shared, button, download};
use crate::state::Derived;

/// A diagram opens fitted to the width, unless that would make its text smaller than 11 pixels.
pub const LEGIBLE: f64 = 0.92;

/// The width and height that a diagram has to fill, once it is on the page.
pub type Room = RwSignal<GridPoint>;

fn measure(frame: NodeRef<Div>, room: Room) {
    Effect::new(move || {
        let Some(frame) = frame.get() else { return };
        let own = frame.clone();
        let resized = Closure::<dyn Fn()>::new(move || {
            let size = [own.offset_width(), own.offset_height()];
            if room.try_get_untracked().is_some_and(|known| known != size) {
                room.set(size);
            }
        });
        let Ok(observer) = ResizeObserver::new(resized.as_ref().unchecked_ref()) else { return };
        observer.observe(&frame);
        let watching = StoredValue::new_local((observer, resized));
        on_cleanup(move || _ = watching.try_with_value(|(observer, _)| observer.disconnect()));
    });
}

/// `href` makes a box a link. `is_marked` picks boxes out, and with them the wires between.
pub fn diagram(
    drawn: Derived<Arc<Diagram>>,
    room: Room,
    href: impl Fn(&Block) -> Option<String> + Shared,
    is_marked: impl Fn(&Block) -> bool + Shared,
) -> AnyView {
    let (frame, sheet, zoom) = (NodeRef::<Div>::new(), NodeRef::<Div>::new(), RwSignal::new(None::<f64>));
    measure(frame, room);
    Effect::new(move || {
        let Some(sheet) = sheet.get() else { return };
        // It escapes every name, expression and address.
        sheet.set_inner_html(&drawn.get().linked_svg(|block| untrack(|| href(block))));
        let is_marked = is_marked.clone();
        Effect::new(move || mark(&sheet, &drawn.get(), &is_marked));
    });
    let width = move || f64::from(drawn.read().width.max(1));
    let zoom_by = move |by: f64| {
        let Some((frame, sheet)) = frame.get_untracked().zip(sheet.get_untracked()) else { return };
        let before = f64::from(sheet.client_width()) / untrack(width);
        let after = (before * by).clamp(before.min(0.1), 2.5);
        // What is in the middle stays there.
        let kept = |start: i32, seen: i32| (f64::from(start + seen / 2) * after / before) as i32 - seen / 2;
        let to = (kept(frame.scroll_left(), frame.client_width()), kept(frame.scroll_top(), frame.client_height()));
        zoom.set(Some(after));
        request_animation_frame(move || frame.scroll_to_with_x_and_y(to.0.into(), to.1.into()));
    };
    let fit = move || {
        let (Some(frame), drawn) = (frame.get_untracked(), drawn.get_untracked()) else { return };
        let share = |room: i32, needed: i32| f64::from(room - 1) / f64::from(needed.max(1));
        zoom.set(Some(
            share(frame.offset_width(), drawn.width).min(share(frame.offset_height(), drawn.height)).min(1.0),
        ));
    };
    let wheel = move |event: WheelEvent| {
        if event.ctrl_key() || event.meta_key() {
            event.prevent_default();
            zoom_by((-event.delta_y().clamp(-40.0, 40.0) / 200.0).exp());
        }
    };
    let pan = move |event: PointerEvent| {
        if let Some(frame) = frame.get_untracked().filter(|_| event.buttons() == 1 && event.pointer_type() == "mouse") {
            frame.scroll_by_with_x_and_y(-f64::from(event.movement_x()), -f64::from(event.movement_y()));
        }
    };
    let size = move || match zoom.get() {
        Some(zoom) => format!("{:.0}px", width() * zoom),
        None => format!("clamp({:.0}px, 100%, {}px)", width() * LEGIBLE, width()),
    };
    view! {
        <div class="diagram">
            <div class="frame" node_ref=frame tabindex="0" role="group" aria-label="Diagram" on:wheel=wheel on:pointermove=pan>
                <div class="sheet" node_ref=sheet style:width=size></div>
            </div>
            <div class="tools">
                {button("−", move || zoom_by(0.8)).attr("aria-label", "Zoom out")}
                {button("+", move || zoom_by(1.25)).attr("aria-label", "Zoom in")}
                {button("Fit", fit)}
                {button("Export SVG", move || export(&drawn.get_untracked()))}
            </div>
        </div>
    }
    .into_any()
}

/// By class, because drawing a large diagram again would be slow, and would lose the focus.
fn mark(sheet: &Element, drawn: &Diagram, is_marked: impl Fn(&Block) -> bool) {
    let marked: HashSet<usize> = (0..drawn.boxes.len()).filter(|index| is_marked(&drawn.boxes[*index])).collect();
    let set = |selector: &str, is_on: &dyn Fn(usize) -> bool| {
        let all = sheet.query_selector_all(selector).ok();
        let all = all.iter().flat_map(|all| (0..all.length()).filter_map(|index| all.get(index)));
        for (index, node) in all.enumerate() {
            let _ = node.unchecked_into::<Element>().class_list().toggle_with_force("marked", is_on(index));
        }
    };
    let wires: Vec<_> = drawn.edges.iter().filter(|edge| !edge.points.is_empty()).collect();
    set("g[transform]", &|index| marked.contains(&index));
    set("g[fill=none] > path", &|index| {
        wires.get(index).is_some_and(|it| marked.contains(&it.from) && marked.contains(&it.to))
    });
    if let Ok(Some(first)) = sheet.query_selector("g.marked") {
        super::reveal(&first);
    }
}

fn export(drawn: &Diagram) {
    download(&format!("{}.svg", object_name(&drawn.title)), "image/svg+xml", drawn.svg().as_bytes());
}
