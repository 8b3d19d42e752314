//! The bar above the canvas.

use leptos::prelude::*;
use starwright_core::design::edit::{DatasetEdit, Workspace};

use super::Designer;
use crate::state::{Route, Tab};
use crate::ui::{button, choice, keyed, when};

pub fn bar(designer: Designer) -> AnyView {
    let (nav, workspace) = (designer.app.nav, designer.app.store.workspace);
    let tab = move |tab: Tab| {
        let badge = match tab {
            Tab::Rejects => Some(super::rejects::badge(designer)),
            Tab::Tests => Some(super::tests::badge(designer)),
            _ => None,
        };
        let is_open = move || (nav.route.read().tab == tab).then_some("page");
        view! { <a href=move || Route { tab, ..nav.route.get() }.href() aria-current=is_open>{tab.label()}{badge}</a> }
    };
    let operators =
        move || designer.interface(|it| it.datasets.iter().map(|dataset| dataset.operator).collect::<Vec<_>>());
    let datasets = keyed(operators, move |operators| {
        let options = operators.iter().enumerate().map(|(index, operator)| match index {
            0 => (0, "Dataset 1".to_owned()),
            _ => (index, format!("Dataset {} · {}", index + 1, operator.word().replace('_', " "))),
        });
        let switch = move |dataset| nav.change(|route| (route.dataset, route.selection) = (dataset, None));
        (operators.len() > 1)
            .then(|| choice("Dataset", options.collect(), move || designer.site.read().dataset, switch))
            .into_any()
    });
    let step = move |text, is_possible: fn(&Workspace) -> bool, take: fn(&mut Workspace)| {
        button(text, move || workspace.update(take)).attr("disabled", move || !workspace.with(is_possible))
    };
    let (is_editable, has_server) = (designer.app.store.is_editable(), !designer.app.store.is_link());
    let tools = move || {
        view! {
            {when(move || is_editable && !designer.has_query(), move || button("Auto-map", move || designer.edit(DatasetEdit::MapByName(None))))}
            {button("−", move || designer.zoom(0.8, None)).attr("aria-label", "Zoom out")}
            {button("+", move || designer.zoom(1.25, None)).attr("aria-label", "Zoom in")}
            {is_editable.then(|| button("Tidy", move || designer.tidy()))}
            {button("Fit", move || designer.fit())}
        }
        .into_any()
    };
    view! {
        <div class="bar tabs">
            {Tab::ALL.into_iter().filter(|it| has_server || matches!(it, Tab::Mapping | Tab::Flow | Tab::Sql)).map(tab).collect_view()}
            {datasets}
            <span class="gap"></span>
            {is_editable.then(|| super::import::buttons(designer))}
            {is_editable.then(|| step("Undo", Workspace::can_undo, Workspace::undo))}
            {is_editable.then(|| step("Redo", Workspace::can_redo, Workspace::redo))}
            {when(move || nav.route.read().tab == Tab::Mapping && !designer.shows_query(), tools)}
            {when(move || nav.route.read().tab == Tab::Mapping && designer.has_query(), move || super::query::switch(designer))}
        </div>
    }
    .into_any()
}
