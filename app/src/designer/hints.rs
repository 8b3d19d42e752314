//! Says what is being carried, and what can be done next.

use leptos::prelude::*;
use starwright_core::design::canvas::{Dragged, Part, Spot};

use super::Designer;
use super::gesture::{Gesture, Hold};
use crate::state::{Derived, Tab};
use crate::ui::{edit_button, heading, keyed, when};

fn name(dragged: &Dragged) -> Option<String> {
    match dragged {
        Dragged::Datastore(name) | Dragged::Part(Part::Source(name)) => Some(name.clone()),
        Dragged::Columns(columns) => Some(match &columns[..] {
            [column] => column.name.clone(),
            _ => format!("{} columns", columns.len()),
        }),
        Dragged::Part(_) | Dragged::Group(_) => None,
    }
}

/// What letting go over a spot, or over none, would make.
fn effect(designer: Designer, dragged: &Dragged, over: Option<&Spot>) -> &'static str {
    let is_vacant = || designer.scene.read().card(&Part::Target).is_some_and(|target| target.title.is_empty());
    match (dragged, over.map(|spot| (&spot.part, spot.column.is_some()))) {
        (Dragged::Datastore(_), Some((_, true))) => "a lookup",
        (Dragged::Datastore(_), Some(_)) => "the target",
        (Dragged::Datastore(_), None) => "a source",
        (Dragged::Columns(columns), None) if columns.len() == 1 => "a filter",
        (_, None) => "",
        (_, Some(_)) if over.is_some_and(|spot| spot.part == Part::Target) && is_vacant() => "a new table",
        (Dragged::Columns(_), Some((Part::Target, true))) => "a mapping",
        (Dragged::Columns(columns), Some((Part::Target, false))) if columns.len() > 1 => "new columns",
        (Dragged::Columns(_), Some((Part::Target, false))) => "a new column",
        (Dragged::Columns(columns), Some((part, _))) => {
            let scene = designer.scene.read();
            let is_from_lookup = columns.iter().any(|it| scene.is_lookup(&Part::Source(it.alias.clone())));
            if is_from_lookup || scene.is_lookup(part) { "a match" } else { "a join" }
        }
        (_, Some(_)) => "mappings by name",
    }
}

/// Beside the pointer.
pub fn ghost(designer: Designer) -> AnyView {
    let pointer = designer.pointer;
    let text = Derived::new(move || {
        let (dragged, over, at) = (pointer.dragged.get()?, pointer.over.get(), pointer.at.get());
        pointer.tip.get().filter(|_| pointer.by.read().is_none())?;
        let is_free = |at| !matches!(dragged, Dragged::Columns(_)) || designer.scene.read().hit(at).is_none();
        let lands = over.is_some() || at.is_some_and(is_free);
        Some((name(&dragged)?, if lands { effect(designer, &dragged, over.as_ref()) } else { "" }))
    });
    let place = move || pointer.tip.get().map(|to| format!("translate({}px, {}px)", to.x + 14.0, to.y + 12.0));
    let text = text.quiet();
    let shown = move || {
        text.get().map(|(name, effect)| view! { <div class="ghost" style:transform=move || place().unwrap_or_default()>{name}" "<small>{effect}</small></div> })
    };
    shown.into_any()
}

fn while_holding(designer: Designer, hold: &Hold) -> String {
    let name = name(hold.dragged()).unwrap_or_default();
    let over = designer.pointer.cues.over.get();
    let next = match (hold, designer.focus.is_by_key.get()) {
        (Hold::Light(_), _) => return format!("Click a highlighted row to map or join {name}."),
        (Hold::Firm(dragged), true) => match (dragged, effect(designer, dragged, over.as_ref())) {
            (Dragged::Columns(_), _) if over.is_none() => {
                "Arrows lead to where it can go, and F makes a filter".to_owned()
            }
            (_, "") => "Arrows lead to the target".to_owned(),
            (_, effect) => format!("Enter makes {effect}, and arrows lead elsewhere"),
        },
        (Hold::Firm(Dragged::Datastore(_)), false) => {
            "Click the canvas, the empty target, or a column to look it up".to_owned()
        }
        (Hold::Firm(Dragged::Columns(_)), false) => "Click a highlighted row, or the canvas for a filter".to_owned(),
        (Hold::Firm(_), false) => "Click the target to map by name, or the canvas to move it".to_owned(),
    };
    format!("Holding {name}. {next}. Esc cancels.")
}

fn keys(designer: Designer) -> String {
    let count = designer.marks.chosen.read().len();
    let keys = match designer.selection.get().map(|spot| (spot.part, spot.column.is_some())) {
        None => "Arrows go from box to box. Ctrl+K finds every command.",
        Some((Part::Source(_), true)) => "Space picks it up, F filters on it, and Shift+↓ selects more.",
        Some((Part::Source(_), false)) if !designer.proposals.list.read().is_empty() => {
            "J accepts the first proposed join. ↓ goes to the columns, and Space picks it up."
        }
        Some((Part::Source(_), false)) => "↓ goes to the columns. Space picks it up, and F2 renames it.",
        Some((Part::Target, true)) => "Enter edits the mapping, and Esc comes back. F2 renames.",
        Some(_) => "Enter edits it, and Esc comes back. Delete removes it.",
    };
    if count > 1 { format!("{count} selected. {keys}") } else { keys.to_owned() }
}

/// At the foot of the canvas.
pub fn bar(designer: Designer) -> AnyView {
    let pointer = designer.pointer;
    let is_dragging = Derived::new(move || matches!(*pointer.gesture.read(), Gesture::Dragging { .. })).quiet();
    let text = move || match (pointer.hold.get(), designer.marks.said.get()) {
        _ if is_dragging.get() => String::new(),
        (Some(hold), _) => while_holding(designer, &hold),
        (None, said) if said.is_empty() && designer.focus.is_by_key.get() => keys(designer),
        (None, said) => said,
    };
    let column = move || {
        let held = pointer.hold.get().map(|hold| hold.dragged().clone());
        held.filter(|held| matches!(held, Dragged::Columns(columns) if columns.len() == 1))
    };
    let filter =
        move || edit_button("Filter on it", move || untrack(column).iter().for_each(|it| designer.land_anywhere(it)));
    view! {
        <div class="next" on:pointerdown=|event| event.stop_propagation()>
            <p aria-live="polite" data-hint>{text}</p>
            {when(move || column().is_some() && !designer.focus.is_by_key.get(), filter)}
        </div>
    }
    .into_any()
}

/// A heading, and some things to do with what comes of each.
fn guide(tab: Tab, has_query: bool) -> (&'static str, &'static [(&'static str, &'static str)]) {
    match tab {
        Tab::Mapping if has_query => (
            "What to drag",
            &[
                ("A dimension", "onto a column is a lookup"),
                ("A column", "onto the canvas is a filter"),
                ("A column", "onto the target is a mapping"),
            ],
        ),
        Tab::Mapping => (
            "What to drag",
            &[
                ("A datastore", "onto the canvas is a source"),
                ("A dimension", "onto a column is a lookup"),
                ("A column", "onto a column is a join"),
                ("A column", "onto the canvas is a filter"),
                ("A column", "onto the target is a mapping"),
                ("A source", "onto the target maps by name"),
            ],
        ),
        Tab::Flow => (
            "Reading the flow",
            &[
                ("A click on a box", "shows its rows below, and its settings here"),
                ("The counts", "are those of the last run"),
                ("Ctrl and the wheel", "zoom"),
            ],
        ),
        Tab::Sql => (
            "Reading the SQL",
            &[
                ("The SELECT", "is the flow in your own expressions, and follows each edit"),
                ("The load's statements", "are what the next run executes"),
            ],
        ),
        Tab::Load => (
            "Choosing the load",
            &[
                ("The strategy", "says what becomes of the rows that are stored"),
                ("Rehearse", "is a dry run on a copy of the warehouse"),
            ],
        ),
        Tab::Tests => (
            "Writing a test",
            &[
                ("An empty cell", "is NULL going in, and isn't checked coming out"),
                ("NULL and ''", "stand for no value and for empty text"),
                ("Another run", "loads the same table again, to show its history"),
            ],
        ),
        Tab::Rejects => (
            "Dealing with a reject",
            &[
                ("Correct", "has the next run load the row with your values"),
                ("Dismiss", "leaves it out for as long as the source gives it unchanged"),
                ("Trace", "shows the source rows that made it"),
            ],
        ),
    }
}

/// In the inspector, while nothing is selected.
pub fn for_tab(designer: Designer) -> AnyView {
    keyed(
        move || (designer.app.nav.route.read().tab, designer.has_query()),
        |(tab, has_query)| {
            let (title, lines) = guide(tab, has_query);
            let line = |(what, effect): &(&'static str, &'static str)| view! { <p>{*what}" "<span class="soft">{*effect}</span></p> };
            view! { {heading(title)}{lines.iter().map(line).collect_view()} }.into_any()
        },
    )
}

/// Says where the columns are, unless they are in view.
pub fn for_target(designer: Designer) -> &'static str {
    match designer.app.nav.route.read().tab {
        Tab::Mapping => "Select a column to type its mapping, or to change its name, type or key.",
        _ => "Its columns and their mappings are on the Mapping tab.",
    }
}
