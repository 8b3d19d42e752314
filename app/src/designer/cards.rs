//! The boxes and pills of the canvas.

use std::collections::HashSet;

use leptos::prelude::*;
use starwright_core::design::canvas::{Card, Landing, Part, Row, Spot};

use super::spot::spot;
use super::{Designer, folds};
use crate::state::{Derived, Page};
use crate::ui::{each, keyed, when};

pub fn view(designer: Designer, part: Part) -> AnyView {
    let Designer { scene, marks, pointer, .. } = designer;
    let own = part.clone();
    let card = Derived::new(move || {
        scene.with(|scene| scene.pin(&own.clone().into()).map(|pin| (pin.card, scene.cards[pin.card].clone())))
    });
    let index = Derived::new(move || card.read().as_ref().map(|(index, _)| *index));
    let rect = move || card.read().as_ref().map(|(_, card)| card.rect).unwrap_or_default();
    let transform = move || {
        let is_lifted = index.get().is_some_and(|index| pointer.cues.lifted.read().contains(&index));
        let at = rect().at + is_lifted.then(|| pointer.by.get()).flatten().unwrap_or_default();
        format!("translate({:.0}px, {:.0}px)", at.x, at.y)
    };
    let text =
        move |pick: fn(&Card) -> &String| card.read().as_ref().map(|(_, card)| pick(card).clone()).unwrap_or_default();
    let (title, note) = (move || text(|card| &card.title), move || text(|card| &card.note));
    let longest = move || {
        let card = card.read();
        let names = card.iter().flat_map(|(_, card)| card.rows.iter().map(|row| &row.name).chain(&card.hidden));
        names.map(|name| name.chars().count()).max().unwrap_or(0).to_string()
    };
    let is_lookup = move || card.read().as_ref().is_some_and(|(_, card)| card.is_lookup);
    // The rows that a wire joins to what is traced. The header's name is empty.
    let linked = Derived::new(move || {
        let (own, scene) = (index.get(), scene.read());
        let pins = marks.traced.get().into_iter().flat_map(|pin| scene.trace(pin)).filter(|pin| Some(pin.card) == own);
        pins.filter_map(|pin| Some(scene.spot(pin)?.column.unwrap_or_default())).collect::<HashSet<_>>()
    })
    .quiet();
    let rows = move |part: Part| {
        let rows = move || card.read().iter().flat_map(|(_, card)| card.rows.clone()).collect();
        each(rows, move |it| row(designer, &part, it, linked))
    };
    let search = move |part: Part| {
        let has_search = move || card.read().as_ref().is_some_and(|(_, card)| card.has_search);
        when(has_search, move || folds::search(designer, part.clone()))
    };
    let head = move |class| move |content: AnyView, part: &Part| spot(designer, part.clone().into(), class, content);
    let heading = move || view! { <b>{title}</b><span class="name" title=note>{note}</span> }.into_any();
    let (class, content) = match &part {
        Part::Source(alias) => {
            let own = Spot::from(part.clone());
            let open = move || {
                let href = Page::Interface(designer.step_behind(&own)?).href();
                Some(
                    view! { <a class="open" href=href title="Open this step" aria-label="Open this step" on:pointerdown=|event| event.stop_propagation()>"↗"</a> },
                )
            };
            let head = head("head")(view! { {heading()}{grip()} }.into_any(), &part).attr("data-source", alias.clone());
            let (fold, own) =
                (Derived::new(move || card.read().as_ref().and_then(|(_, card)| card.fold)), part.clone());
            let fold = when(move || fold.get().is_some(), move || folds::toggle(designer, own.clone(), fold));
            let alias = alias.clone();
            let outcomes = when(is_lookup, move || super::outcomes::on_card(designer, alias.clone()));
            ("card", view! { {head}{open}{outcomes}{search(part.clone())}{rows(part.clone())}{fold} }.into_any())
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
                    view! { {head("head")(heading(), &Part::Target).attr("data-target", "")}{search(Part::Target)}{rows(Part::Target)}{last_row(designer)} }.into_any()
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
            class:lookup=is_lookup
            class:linked=move || linked.read().contains("")
            style:--longest=longest
            style:transform=transform
            style:width=move || format!("{}px", rect().size.x)
            style:height=move || format!("{}px", rect().size.y)
        >
            {content}
        </div>
    }
    .into_any()
}

fn row(designer: Designer, part: &Part, row: Row, linked: ReadSignal<HashSet<String>>) -> AnyView {
    let Row { name, data_type, is_key, is_filled, mapping } = row;
    let mapping = (*part == Part::Target).then(|| match mapping.filter(|text| !text.is_empty()) {
        Some(text) => view! { <code class="name" title=text.clone()>{text.clone()}</code> }.into_any(),
        None if is_filled => view! { <span class="name soft">"filled by the load"</span> }.into_any(),
        None => view! { <span class="name soft">"drop a column, or type"</span> }.into_any(),
    });
    let content = view! {
        <i title=is_key.then_some("Key")>{is_key.then_some("◆")}</i>
        <span class="column" title=name.clone()>{name.clone()}</span>
        {mapping}
        <small>{data_type}</small>
        {(*part != Part::Target).then(grip)}
    };
    let (hook, value) = match part {
        Part::Source(alias) => ("data-column", format!("{alias}.{name}")),
        _ => ("data-target-column", name.clone()),
    };
    let shown = spot(designer, Spot::column(part.clone(), &name), "row", content.into_any()).attr(hook, value);
    view! { <div class:linked=move || linked.read().contains(&name)>{shown}</div> }.into_any()
}

/// Takes up a column or box with a click, where a click elsewhere on it only selects.
fn grip() -> AnyView {
    view! { <span class="grip" aria-hidden="true" title="Pick up (Space)"></span> }.into_any()
}

fn last_row(designer: Designer) -> AnyView {
    let cues = designer.pointer.cues;
    let held = move || cues.hold.get().map(|hold| hold.dragged().clone());
    let is_valid = move || held().is_some_and(|it| designer.scene.read().accepts(&it, &Part::Target.into()));
    let click = move |_| match untrack(|| held().filter(|_| is_valid())) {
        Some(held) => designer.land(&held, &Landing::On(Part::Target.into())),
        None => designer.add_column(),
    };
    view! {
        <button
            type="button"
            class="spot row last"
            data-edits
            class:valid=is_valid
            class:over=move || cues.over.get() == Some(Part::Target.into())
            on:pointerdown=|event| event.stop_propagation()
            on:click=click
        >
            "+ New column"<span class="more">": drop one here, or click"</span>
        </button>
    }
    .into_any()
}
