//! The Mapping tab: the scene under a viewport, its wires, and what follows the pointer.

use leptos::prelude::*;
use starwright_core::canvas::{Curve, Dragged, Part, Point, Rect, Spot, Viewport, Wire};

use super::gesture::{Gesture, position};
use super::{Designer, cards};
use crate::state::Derived;
use crate::ui::{each, when};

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
    let Designer { scene, viewport, pointer, .. } = designer;
    let canvas = NodeRef::<leptos::html::Div>::new();
    Effect::new(move || {
        designer.site.track();
        canvas.track();
        viewport.set(Viewport::default());
        if frame().is_some_and(|frame| !Viewport::default().shows(scene.read_untracked().bounds(), frame.size)) {
            designer.fit();
        }
    });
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
    let live = move || {
        let (Dragged::Column { alias, column }, at) = (pointer.dragged.get()?, pointer.at.get()?) else { return None };
        let from = scene.with(|scene| Some(scene.rect(scene.pin(&Spot::column(Part::Source(alias), &column))?)))?;
        Some(Curve::between(from, Rect { at, size: Point::default() }).path())
    };
    // The wires of a moving card have a layer of their own, so that the others are not painted again at each move.
    let wires = move |are_moving: bool| {
        let listed = move || {
            let lifted = pointer.cues.lifted.get();
            let is_moving = |wire: &Wire| lifted.is_some_and(|card| card == wire.from.card || card == wire.to.card);
            scene.read().wires.iter().filter(|wire| is_moving(wire) == are_moving).copied().collect()
        };
        each(listed, move |it| wire(designer, it, are_moving))
    };
    let invitation = || {
        view! { <p class="invitation"><b>"Drag a datastore here"</b>"from the tree on the left, to make it a source."</p> }.into_any()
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
            on:wheel=wheel
            on:scroll=scrolled
        >
            {when(move || designer.dataset(|dataset| dataset.sources.is_empty()), invitation)}
            <div class="scene" style:transform=transform>
                <svg class="wires" aria-hidden="true">{wires(false)}</svg>
                <svg class="wires" aria-hidden="true">{wires(true)}</svg>
                {each(move || scene.read().cards.iter().map(|card| card.part.clone()).collect(), move |part| cards::view(designer, part))}
                <svg class="wires live" aria-hidden="true"><path class="hot" d=live /></svg>
            </div>
        </div>
    }
    .into_any()
}

fn wire(designer: Designer, wire: Wire, is_moving: bool) -> AnyView {
    let Designer { scene, selection, pointer, .. } = designer;
    let curve = Derived::new(move || {
        let moving = is_moving.then(|| pointer.moving.get()).flatten();
        scene.read().curve(wire, moving)
    });
    let class = move || {
        let selection = selection.get();
        scene.with(|scene| {
            let is_hot =
                selection.and_then(|spot| scene.pin(&spot)).is_some_and(|pin| pin == wire.to || pin == wire.from);
            let tone = match scene.cards.get(wire.to.card).map(|card| &card.part) {
                Some(Part::Join(_)) => "join",
                Some(Part::Filter(_)) => "filter",
                _ => "",
            };
            format!("{tone} {}", if is_hot { "hot" } else { "" })
        })
    };
    view! { <g class=class><path d=move || curve.get().path() /><path class="ends" d=move || curve.get().ends() /></g> }
        .into_any()
}

/// Says, beside the pointer, what is dragged and what letting go would do.
pub fn ghost(designer: Designer) -> AnyView {
    let pointer = designer.pointer;
    let text = Derived::new(move || {
        let (dragged, over, at) = (pointer.dragged.get()?, pointer.over.get(), pointer.at.get());
        let is_free = at.is_some_and(|at| designer.scene.read().hit(at).is_none());
        let has_columns = designer.scene.read().card(&Part::Target).is_some_and(|target| !target.rows.is_empty());
        Some(match (dragged, over.map(|spot| (spot.part, spot.column))) {
            (Dragged::Datastore(name), Some(_)) => (name, "for the target"),
            (Dragged::Datastore(name), None) => (name, if at.is_some() { "as a source" } else { "" }),
            (Dragged::Part(Part::Source(alias)), Some(_)) => {
                (alias, if has_columns { "map by name" } else { "new table" })
            }
            (Dragged::Part(_), _) => return None,
            (Dragged::Column { column, .. }, Some((Part::Target, to))) => {
                (column, if to.is_some() { "map" } else { "new column" })
            }
            (Dragged::Column { column, .. }, Some(_)) => (column, "join"),
            (Dragged::Column { column, .. }, None) => (column, if is_free { "filter" } else { "" }),
        })
    });
    let transform = move || match pointer.gesture.get() {
        Gesture::Dragging { to, .. } => format!("translate({}px, {}px)", to.x + 14.0, to.y + 12.0),
        _ => String::new(),
    };
    let shown = move || {
        text.get().map(|(name, effect)| view! { <div class="ghost" style:transform=transform>{name}" "<small>{effect}</small></div> })
    };
    shown.into_any()
}
