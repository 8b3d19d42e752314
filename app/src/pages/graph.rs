//! The overview's graph, the path of one column through it, and a fact's star.

use std::collections::BTreeSet;
use std::sync::Arc;

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::diagram::{self, Block};
use starwright_core::design::lineage::{ColumnRef, Lineage};
use starwright_core::project::{DatastoreRef, Object};

use crate::state::{App, Derived, Page};
use crate::ui::{choice, keyed};

#[derive(Clone, Default, PartialEq)]
struct Path {
    objects: BTreeSet<Object>,
    /// The stored columns before it, and those after.
    ends: [BTreeSet<String>; 2],
}

fn object(source: &str) -> Object {
    source.parse().map_or_else(|_| Object::Interface(source.to_owned()), Object::Datastore)
}

fn path(lineage: &Lineage, ColumnRef { source, name }: &ColumnRef) -> Path {
    let (before, after) = (lineage.upstream(source, name), lineage.downstream(source, name));
    let passed = before.iter().chain(&after).flat_map(|hop| [&hop.from.source, &hop.interface, &hop.to.source]);
    let ends = lineage.all_ends(source, name).map(|end| end.iter().map(ToString::to_string).collect());
    Path { objects: passed.chain([source]).map(|name| object(name)).collect(), ends }
}

pub fn view(app: App) -> AnyView {
    let (facts, wanted) = (Derived::new(move || app.store.with(diagram::facts)), RwSignal::new(None::<DatastoreRef>));
    let star = Derived::new(move || wanted.get().filter(|fact| facts.read().contains(fact)));
    let room = RwSignal::new([1000, 400]);
    let drawn = Derived::new(move || {
        Arc::new(app.store.with(|project| match star.get() {
            Some(fact) => diagram::star(project, &fact),
            None => diagram::warehouse(project, &app.runs.last.read(), room.get().map(|side| side - 4)),
        }))
    });
    let star_picker = move |facts: BTreeSet<DatastoreRef>| {
        let stars = facts.iter().map(|fact| (Some(fact.clone()), format!("Star of {fact}")));
        let options = std::iter::once((None, "The whole warehouse".to_owned())).chain(stars).collect();
        (!facts.is_empty())
            .then(|| choice("Diagram to show", options, move || star.get(), move |it| wanted.set(it)))
            .into_any()
    };
    let chosen = Derived::new(move || match app.nav.route.get().selection {
        Some(Spot { part: Part::Source(source), column }) => (source, column),
        _ => Default::default(),
    });
    // Made only once a column is chosen, because it reads every expression of the project.
    let lineage = Derived::new(move || Arc::new(app.store.with(Lineage::new)));
    let traced = Derived::new(move || match chosen.get() {
        (source, Some(name)) => path(&lineage.read(), &ColumnRef { source, name }),
        (source, None) => Path { objects: [object(&source)].into(), ..Path::default() },
    });
    let ends = move || {
        let named = ["Comes from ", "Goes to "].into_iter().zip(traced.get().ends).filter(|(_, end)| !end.is_empty());
        named.map(|(way, end)| view! { <p>{way}<code>{Vec::from_iter(end).join(", ")}</code></p> }).collect_view()
    };
    let href = |block: &Block| Page::of(block.object.as_ref()?).map(|page| page.href());
    // A load's box stands for its table too.
    let is_on_path = move |block: &Block| {
        let table = || match &block.object {
            Some(Object::Interface(name)) => app.store.peek(|it| it.interfaces.get(name)?.target.clone()),
            _ => None,
        };
        block
            .object
            .clone()
            .into_iter()
            .chain(table().map(Object::Datastore))
            .any(|it| traced.read().objects.contains(&it))
    };
    view! {
        <div class="trace">{keyed(move || facts.get(), star_picker)}{pickers(app, chosen)}<div role="status">{ends}</div></div>
        <div class="graph" class:tracing=move || chosen.read().1.is_some()>{crate::ui::diagram(drawn, room, href, is_on_path)}</div>
    }
    .into_any()
}

fn pickers(app: App, chosen: Derived<(String, Option<String>)>) -> AnyView {
    let choose = move |source: String, column| {
        let spot = (!source.is_empty()).then_some(Spot { part: Part::Source(source), column });
        app.nav.change(|route| route.selection = spot);
    };
    let sources = move || {
        app.store.with(|project| {
            let steps = project.interfaces.iter().filter(|(_, it)| it.target.is_none()).map(|(name, _)| name.clone());
            project.datastores.keys().map(ToString::to_string).chain(steps).collect::<Vec<_>>()
        })
    };
    let source_picker = move |sources: Vec<String>| {
        let none = (String::new(), "Trace a column of…".to_owned());
        let options = std::iter::once(none).chain(sources.into_iter().map(|it| (it.clone(), it))).collect();
        let first = move |source: &str| app.store.peek(|p| p.source_columns(source).first().map(|it| it.to_string()));
        choice("Datastore to trace", options, move || chosen.get().0, move |it| choose(it.clone(), first(&it)))
    };
    let columns = move || {
        let source = chosen.get().0;
        app.store.with(|project| project.source_columns(&source).into_iter().map(str::to_owned).collect::<Vec<_>>())
    };
    let column_picker = move |columns: Vec<String>| {
        let options: Vec<_> = columns.into_iter().map(|it| (Some(it.clone()), it)).collect();
        let set = move |column| choose(chosen.get_untracked().0, column);
        (!options.is_empty()).then(|| choice("Column to trace", options, move || chosen.get().1, set)).into_any()
    };
    view! { {keyed(sources, source_picker)}{keyed(columns, column_picker)} }.into_any()
}
