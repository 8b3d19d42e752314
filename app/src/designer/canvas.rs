//! The Mapping tab: the scene under a viewport.

use leptos::prelude::*;
use starwright_core::design::canvas::{Point, Rect, Viewport};

use super::gesture::{Gesture, position};
use super::{Designer, cards, hints, proposals, rename, spot, wires};
use crate::state::Derived;
use crate::ui::{each, edit_button, when};

/// Below this zoom, the types give their room to the names.
const SMALL: f64 = 0.8;

/// Where the canvas is in the window, if it is shown. This is the only thing that is measured.
pub fn frame() -> Option<Rect> {
    let found = document().query_selector("[data-canvas]").ok()??.get_bounding_client_rect();
    Some(Rect { at: Point::new(found.x(), found.y()), size: Point::new(found.width(), found.height()) })
}

impl Designer {
    pub(super) fn fit(self) {
        if let Some(frame) = frame() {
            self.viewport.set(Viewport::fit(self.scene.read_untracked().bounds(), frame.size));
        }
    }

    pub(super) fn zoom(self, by: f64, around: Option<Point>) {
        if let Some(frame) = frame() {
            self.viewport.update(|view| *view = view.zoomed(by, around.unwrap_or(frame.centre()) - frame.at));
        }
    }
}

pub fn view(designer: Designer) -> AnyView {
    let Designer { scene, viewport, pointer, marks, .. } = designer;
    let canvas = NodeRef::<leptos::html::Div>::new();
    Effect::new(move || {
        designer.site.track();
        canvas.track();
        viewport.set(Viewport::default());
        if frame().is_some_and(|frame| !Viewport::default().shows(scene.read_untracked().bounds(), frame.size)) {
            designer.fit();
        }
    });
    on_cleanup(move || pointer.put_down());
    let wheel = move |event: web_sys::WheelEvent| {
        event.prevent_default();
        if event.ctrl_key() || event.meta_key() {
            designer.zoom((-event.delta_y().clamp(-40.0, 40.0) / 200.0).exp(), Some(position(&event)));
        } else {
            viewport.update(|view| view.offset = view.offset - Point::new(event.delta_x(), event.delta_y()));
        }
    };
    // Focusing a row that is out of view scrolls the element, and hit-testing knows only the viewport.
    let scrolled = move |event: web_sys::Event| {
        let element: web_sys::Element = event_target(&event);
        let by = Point::new(element.scroll_left().into(), element.scroll_top().into());
        viewport.update(|view| view.offset = view.offset - by);
        element.scroll_to_with_x_and_y(0.0, 0.0);
    };
    let transform = move || {
        let Viewport { offset, zoom } = viewport.get();
        format!("translate({:.0}px, {:.0}px) scale({zoom})", offset.x, offset.y)
    };
    let zoom = Derived::new(move || viewport.read().zoom);
    let lasso = move || {
        let Gesture::Boxing { grip, to } = *pointer.gesture.read() else { return None };
        let view = viewport.get();
        let Rect { at, size } = Rect::spanning(grip.scaled(view.zoom) + view.offset, to - pointer.frame.get_value().at);
        let style = format!("{}px {}px", at.x, at.y);
        Some(
            view! { <div class="lasso" style:translate=style style:width=format!("{}px", size.x) style:height=format!("{}px", size.y)></div> },
        )
    };
    let key = move |event: web_sys::KeyboardEvent| {
        if event.target() == event.current_target() {
            designer.key_at(&event, None);
        }
    };
    let by_key = move |event: web_sys::FocusEvent| designer.focus.is_by_key.set(spot::is_by_key(&event));
    let is_tracing = move || marks.traced.get().is_some_and(|pin| pin.row.is_some());
    let invitation = move || {
        let write = edit_button("Write SQL instead", move || designer.write_sql());
        view! { <p class="invitation"><b>"Drag a datastore here"</b>"from the tree on the left, to make it a source. Or paste a SELECT."<span on:pointerdown=|event| event.stop_propagation()>{write}</span></p> }.into_any()
    };
    view! {
        <div
            class="canvas"
            data-canvas
            node_ref=canvas
            role="group"
            aria-label="Mapping canvas"
            tabindex="0"
            class:dragging=move || pointer.dragged.read().is_some()
            on:pointerdown=move |event| designer.press_canvas(&event)
            class:tracing=is_tracing
            on:keydown=key
            on:focusin=by_key
            on:pointerup=move |_| designer.focus.is_by_key.set(false)
            on:wheel=wheel
            on:scroll=scrolled
        >
            {when(move || designer.dataset(|dataset| dataset.sources.is_empty() && dataset.sql.is_none()), invitation)}
            <div class="scene" class:small=move || { zoom.get() < SMALL } style:--zoom=move || zoom.get().to_string() style:transform=transform>
                {wires::resting(designer)}
                {each(move || scene.read().cards.iter().map(|card| card.part.clone()).collect(), move |part| cards::view(designer, part))}
                {proposals::view(designer)}
                {wires::moving(designer)}
                {rename::field(designer)}
            </div>
            {lasso}
            {hints::bar(designer)}
        </div>
    }
    .into_any()
}
