//! The wires of the canvas, and the one that follows what is carried.

use leptos::prelude::*;
use starwright_core::design::canvas::{Curve, Dragged, Part, Point, Rect, Spot, Wire};

use super::Designer;
use crate::ui::each;

pub fn resting(designer: Designer) -> AnyView {
    let Designer { scene, pointer, marks, .. } = designer;
    let listed = move || {
        let lifted = pointer.cues.lifted.read();
        scene.read().wires.iter().filter(|wire| !is_moving(wire, &lifted)).copied().collect()
    };
    let one = move |wire: Wire| {
        let curve = move || scene.read().curve(wire, &[], Point::default());
        let class = move || {
            let is_hot = marks.traced.get().is_some_and(|pin| pin == wire.to || pin == wire.from);
            format!("{} {}", tone(designer, wire), if is_hot { "hot" } else { "" })
        };
        view! { <g class=class><path d=move || curve().path() /><path class="ends" d=move || curve().ends() /></g> }
            .into_any()
    };
    view! { <svg class="wires" aria-hidden="true">{each(listed, one)}</svg> }.into_any()
}

fn is_moving(wire: &Wire, lifted: &[usize]) -> bool {
    lifted.contains(&wire.from.card) || lifted.contains(&wire.to.card)
}

fn tone(designer: Designer, wire: Wire) -> &'static str {
    match designer.scene.read().cards.get(wire.to.card).map(|card| &card.part) {
        Some(Part::Source(_)) => "lookup",
        Some(Part::Join(_)) => "join",
        Some(Part::Filter(_)) => "filter",
        _ => "",
    }
}

/// What changes with each move of the pointer. It has a layer of its own, so that nothing else is painted again.
pub fn moving(designer: Designer) -> AnyView {
    let Designer { scene, pointer, .. } = designer;
    let layer = move |own: &'static str| {
        let curves = move || {
            let (lifted, by, scene) = (pointer.cues.lifted.read(), pointer.by.get().unwrap_or_default(), scene.read());
            let wires = scene.wires.iter().filter(|wire| is_moving(wire, &lifted) && tone(designer, **wire) == own);
            wires.map(|wire| scene.curve(*wire, &lifted, by).path()).collect::<String>()
        };
        view! { <path class=own d=curves /> }
    };
    let carried = move || {
        let Dragged::Columns(columns) = pointer.dragged.get()? else { return None };
        let scene = scene.read();
        let rect = |spot: &Spot| scene.pin(spot).map(|pin| scene.rect(pin));
        let to =
            pointer.at.get().map(|at| Rect { at, size: Point::default() }).or_else(|| rect(&pointer.over.get()?))?;
        let rows = columns.into_iter().filter_map(|it| rect(&Spot::column(Part::Source(it.alias), &it.name)));
        Some(rows.map(|from| Curve::between(from, to).path()).collect::<String>())
    };
    view! { <svg class="wires" aria-hidden="true">{["", "join", "filter", "lookup"].map(layer)}<path class="hot live" d=carried /></svg> }
        .into_any()
}
