//! The boxes and pills of the canvas.

use std::collections::HashSet;

use leptos::prelude::*;
use starwright_core::canvas::{Card, Dragged, Part, Row, Spot};

use super::Designer;
use crate::state::Derived;
use crate::ui::{each, keyed};

pub fn view(designer: Designer, part: Part) -> AnyView {
    let Designer { scene, selection, pointer, .. } = designer;
    let own = part.clone();
    let card = Derived::new(move || {
        scene.with(|scene| scene.pin(&own.clone().into()).map(|pin| (pin.card, scene.cards[pin.card].clone())))
    });
    let rect = Derived::new(move || {
        let is_lifted = card.read().as_ref().map(|(index, _)| *index) == pointer.cues.lifted.get();
        let moving = is_lifted.then(|| pointer.moving.get()).flatten();
        card.with(|card| {
            let (index, card) = card.as_ref()?;
            Some(card.rect.moved(moving.filter(|(moved, _)| moved == index).map(|(_, by)| by).unwrap_or_default()))
        })
        .unwrap_or_default()
    });
    let text =
        move |pick: fn(&Card) -> &String| card.read().as_ref().map(|(_, card)| pick(card).clone()).unwrap_or_default();
    let (title, note) = (move || text(|card| &card.title), move || text(|card| &card.note));
    // The rows that a wire joins to the selection.
    let linked = Derived::new(move || {
        let (selected, own) = (selection.get(), card.read().as_ref().map(|(index, _)| *index));
        scene.with(|scene| {
            let pin = selected.and_then(|spot| scene.pin(&spot));
            let ends = scene.wires.iter().flat_map(|wire| [(wire.from, wire.to), (wire.to, wire.from)]);
            let ends = ends.filter(|(near, far)| Some(*near) == pin && Some(far.card) == own);
            ends.filter_map(|(_, far)| Some(scene.cards[far.card].rows.get(far.row?)?.name.clone()))
                .collect::<HashSet<_>>()
        })
    });
    let rows = move |part: Part| {
        let rows = move || card.read().iter().flat_map(|(_, card)| card.rows.clone()).collect();
        each(rows, move |it| row(designer, &part, it, linked))
    };
    let head = move |class| move |content: AnyView, part: &Part| spot(designer, part.clone().into(), class, content);
    let heading = move || view! { <b>{title}</b><span class="name">{note}</span> }.into_any();
    let (class, content) = match &part {
        Part::Source(alias) => {
            let head = head("head")(heading(), &part).attr("data-source", alias.clone());
            ("card", view! { {head}{rows(part.clone())} }.into_any())
        }
        Part::Target => (
            "card target",
            keyed(
                move || title().is_empty(),
                move |is_empty| {
                    if is_empty {
                        let words = view! { <b>"Target"</b><span>"Drop a table of the warehouse here, or a source or column to make a new one."</span> };
                        return head("vacancy")(words.into_any(), &Part::Target).attr("data-target", "").into_any();
                    }
                    view! { {head("head")(heading(), &Part::Target).attr("data-target", "")}{rows(Part::Target)}{last_row(designer)} }.into_any()
                },
            ),
        ),
        Part::Join(_) | Part::Filter(_) => {
            let (class, glyph) =
                if matches!(part, Part::Join(_)) { ("pill join", "⋈") } else { ("pill filter", "▽") };
            let words = view! { <span aria-hidden="true">{glyph}</span><span class="name" title=title>{title}</span>{super::measures::in_pill(designer, &part)} };
            (class, head("")(words.into_any(), &part))
        }
    };
    view! {
        <div
            class=class
            style:transform=move || format!("translate({:.0}px, {:.0}px)", rect.get().at.x, rect.get().at.y)
            style:width=move || format!("{}px", rect.get().size.x)
            style:height=move || format!("{}px", rect.get().size.y)
        >
            {content}
        </div>
    }
    .into_any()
}

/// Something to select, drag, or drop on.
fn spot(designer: Designer, spot: Spot, class: &'static str, content: AnyView) -> AnyView {
    let Designer { scene, selection, pointer, .. } = designer;
    let dragged = match spot.clone() {
        Spot { part: Part::Source(alias), column: Some(column) } => Dragged::Column { alias, column },
        Spot { part, .. } => Dragged::Part(part),
    };
    let spot = StoredValue::new(spot);
    let is = move |other: &Option<Spot>| spot.with_value(|spot| other.as_ref() == Some(spot));
    let is_valid =
        move || pointer.cues.dragged.get().is_some_and(|dragged| scene.read().accepts(&dragged, &spot.read_value()));
    let is_over = move || match (pointer.cues.dragged.get(), pointer.cues.over.get()) {
        (Some(Dragged::Part(_)), Some(over)) => over.part == spot.read_value().part,
        (_, over) => is(&over),
    };
    let is_wrong = Derived::new(move || {
        let problems = designer.analysis.problems.read();
        let has_place = spot.with_value(|spot| spot.column.is_some() == (spot.part == Part::Target));
        has_place && !problems.is_empty() && {
            let place = designer.place(&spot.get_value());
            problems.iter().any(|found| found.is_error() && found.place == place)
        }
    });
    view! {
        <div
            class=format!("spot {class}")
            role="button"
            tabindex="0"
            aria-pressed=move || is(&selection.get()).to_string()
            class:valid=is_valid
            class:over=is_over
            on:pointerdown=move |event| designer.press(&event, dragged.clone(), spot.try_get_value())
            on:dblclick=move |_| spot.try_get_value().into_iter().for_each(|spot| designer.open_editor(spot))
            on:keydown=move |event| {
                if let Some(spot) = spot.try_get_value().filter(|_| event.key() == "Enter") {
                    event.prevent_default();
                    designer.open_editor(spot);
                }
            }
        >
            {content}
            {move || is_wrong.get().then(|| view! { <span class="flag" role="img" aria-label="has an error" title="Has an error">"!"</span> })}
        </div>
    }
    .into_any()
}

fn row(designer: Designer, part: &Part, row: Row, linked: Derived<HashSet<String>>) -> AnyView {
    let Row { name, data_type, is_key, mapping } = row;
    let mapping = (*part == Part::Target).then(|| match mapping.filter(|text| !text.is_empty()) {
        Some(text) => view! { <code class="name" title=text.clone()>{text.clone()}</code> }.into_any(),
        None => view! { <span class="name soft">"drop a column, or type"</span> }.into_any(),
    });
    let content = view! {
        <i title=is_key.then_some("Key")>{is_key.then_some("◆")}</i>
        <span class="column" title=name.clone()>{name.clone()}</span>
        {mapping}
        <small>{data_type}</small>
    };
    let (hook, value) = match part {
        Part::Source(alias) => ("data-column", format!("{alias}.{name}")),
        _ => ("data-target-column", name.clone()),
    };
    let shown = spot(designer, Spot::column(part.clone(), &name), "row", content.into_any()).attr(hook, value);
    view! { <div class:linked=move || linked.read().contains(&name)>{shown}</div> }.into_any()
}

fn last_row(designer: Designer) -> AnyView {
    let pointer = designer.pointer;
    let is_valid = move || matches!(*pointer.cues.dragged.read(), Some(Dragged::Column { .. }));
    view! {
        <button
            type="button"
            class="spot row last"
            class:valid=is_valid
            class:over=move || is_valid() && pointer.cues.over.get() == Some(Part::Target.into())
            on:pointerdown=|event| event.stop_propagation()
            on:click=move |_| designer.perform(|board| board.blank_column().map(Some))
        >
            "+ New column: drop one here, or click"
        </button>
    }
    .into_any()
}
