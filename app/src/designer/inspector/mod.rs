//! The selection's settings.

mod checked;
mod column;
mod combine;
mod join;
pub(super) mod lineage;
mod lookup;
mod order;

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::edit::{DatasetEdit, InterfaceEdit, Site};
use starwright_core::project::Object;

use super::{Designer, hints, measures};
use crate::later;
use crate::pages::manage;
use crate::state::{Page, Tab};
use crate::ui::{button, choice, edit_button, hint, keyed, labelled, problem_list, text_field, when};

pub fn view(designer: Designer) -> AnyView {
    let subject = move || {
        let selection = designer.selection.get();
        (
            selection.as_ref().map(|_| designer.site.read().dataset),
            selection.as_ref().and_then(|spot| designer.column_index(spot)),
            selection.as_ref().is_some_and(|spot| designer.scene.read().is_lookup(&spot.part)),
            selection,
        )
    };
    let body = keyed(subject, move |(_, index, is_lookup, selection): (_, _, _, Option<Spot>)| {
        let Some(spot) = selection else {
            designer.focus.drawn.notify();
            return interface(designer);
        };
        later::view(move |later| (later.settings)(designer, Subject { spot: spot.clone(), index, is_lookup }))
    });
    view! { <aside class="inspector" aria-label="Inspector">{body}{lineage::view(designer)}</aside> }.into_any()
}

pub struct Subject {
    spot: Spot,
    /// Of a column of the target.
    index: Option<usize>,
    is_lookup: bool,
}

pub fn settings(designer: Designer, Subject { spot, index, is_lookup }: Subject) -> AnyView {
    designer.focus.drawn.notify();
    match spot {
        Spot { part: Part::Source(alias), .. } if is_lookup => lookup::view(designer, alias),
        Spot { part: Part::Source(_), .. } if untrack(|| designer.has_query()) => query(designer),
        Spot { part: Part::Source(alias), .. } => source(designer, alias),
        Spot { part: Part::Join(index), .. } => join::view(designer, index),
        Spot { part: Part::Filter(index), .. } => filter(designer, index),
        Spot { part: Part::Target, column: Some(name) } => column::view(designer, name, index),
        Spot { part: Part::Target, column: None } => target(designer),
    }
}

fn remove(designer: Designer, text: &'static str) -> AnyView {
    // It names one box or pill, though a column of that, or more beside it, may be what is selected.
    let remove = move || {
        designer.select(designer.selection.get_untracked().map(|spot| spot.part.into()));
        designer.remove_selected();
    };
    button(text, remove).attr("class", "danger").into_any()
}

fn problems_of(designer: Designer, part: Part) -> AnyView {
    let place = designer.place(&part.into());
    let found = move || designer.analysis.problems.get().into_iter().filter(|it| it.place == place).collect::<Vec<_>>();
    (move || problem_list(&found(), |_| None)).into_any()
}

fn interface(designer: Designer) -> AnyView {
    let name = designer.site.get().interface;
    let description = text_field(
        "Description",
        move || designer.interface(|it| it.description.clone()),
        move |text| {
            designer.edit_interface(InterfaceEdit::Describe(text));
        },
    );
    view! {
        <h2>{name.clone()}</h2>
        {move || hint(designer.interface(|it| it.target.as_ref().map_or("Has no target".to_owned(), |target| format!("Loads {target}"))))}
        {labelled("Description", description)}
        {when(move || designer.has_query(), move || super::query::columns(designer))}
        {combine::view(designer)}
        {when(move || !designer.shows_query() || designer.app.nav.route.read().tab != Tab::Mapping, move || hints::for_tab(designer))}
        <div class="buttons">{manage::buttons(designer.app, Object::Interface(name.clone()))}</div>
    }
    .into_any()
}

fn alias_field(designer: Designer, alias: String) -> AnyView {
    let spot = Spot::from(Part::Source(alias.clone()));
    let rename = move |new: String| {
        designer.rename(&spot, &new);
    };
    labelled("Alias", text_field("Alias", move || alias.clone(), rename))
}

fn source(designer: Designer, alias: String) -> AnyView {
    let name = designer.dataset(|dataset| dataset.sources.get(&alias).cloned()).unwrap_or_default();
    let (own, is_stored) = (StoredValue::new(alias.clone()), name.contains('.'));
    let can_be_looked_up = move || is_stored && designer.dataset(|dataset| dataset.sources.len() > 1);
    let page = name.parse().map_or_else(|_| Page::Interface(name.clone()), Page::Datastore);
    view! {
        <h2>{alias.clone()}</h2>
        <p class="hint">"Reads "<a href=page.href()>{name}</a></p>
        {alias_field(designer, alias.clone())}
        {problems_of(designer, Part::Source(alias.clone()))}
        {measures::profile(designer)}
        <div class="buttons">
            {edit_button("Map by name", move || designer.edit(DatasetEdit::MapByName(Some(alias.clone()))))}
            {when(can_be_looked_up, move || edit_button("Turn into a lookup", move || designer.make_lookup(&own.get_value())))}
            {remove(designer, "Remove source")}
        </div>
    }
    .into_any()
}

fn query(designer: Designer) -> AnyView {
    let open = move || {
        designer.app.nav.change(|route| route.tab = Tab::Mapping);
        designer.open_query();
    };
    view! {
        <h2>"Query"</h2>
        {hint("Its columns go to the target by name. Lookups, filters and mappings see its row as sql.")}
        {measures::profile(designer)}
        <div class="buttons">{button("Open the query", open)}</div>
    }
    .into_any()
}

fn filter(designer: Designer, index: usize) -> AnyView {
    let text = move || designer.dataset(|dataset| dataset.filters.get(index).cloned()).unwrap_or_default();
    view! {
        <h2>"Filter"</h2>
        {hint("Keeps the rows for which this is true")}
        {checked::editor(designer, "Condition", Part::Filter(index).into(), text, move |text| DatasetEdit::SetFilter(index, text))}
        {measures::tally(designer, Part::Filter(index))}
        <div class="buttons">{remove(designer, "Remove filter")}</div>
    }
    .into_any()
}

fn target(designer: Designer) -> AnyView {
    keyed(
        move || designer.interface(|it| it.target.clone()),
        move |target| match target {
            Some(target) => view! {
                <h2>{target.name.clone()}</h2>
                <p class="hint">"Loads "<a href=Page::Datastore(target.clone()).href()>{target.to_string()}</a></p>
                {problems_of(designer, Part::Target)}
                {move || hint(hints::for_target(designer))}
                <div class="buttons">{remove(designer, "Remove target")}</div>
            }
            .into_any(),
            None => {
                let tables = designer.app.store.with(|project| {
                    let tables = project.datastores.keys().filter(|it| project.table(it).is_some());
                    std::iter::once((None, "None".to_owned()))
                        .chain(tables.map(|it| (Some(it.clone()), it.to_string())))
                        .collect()
                });
                let make_step = move || {
                    edit_button("Make it a reusable step", move || {
                        designer.app.store.apply(Site { dataset: 0, ..designer.site.get_untracked() }.make_step());
                    })
                };
                let set = move |table| designer.edit_interface(InterfaceEdit::SetTarget(table));
                view! {
                <h2>"No target"</h2>
                {hint("An interface with mappings and no target is a reusable step, which others can have as a source.")}
                {labelled("Target", choice("Target", tables, move || designer.interface(|it| it.target.clone()), set))}
                {when(move || designer.interface(|it| it.datasets.iter().all(|it| it.mappings.is_empty())), make_step)}
            }
            .into_any()
            }
        },
    )
}
