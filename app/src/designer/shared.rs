//! An interface that came in a link: the designer's own canvas and tabs, with nothing that edits or needs a server.

use std::sync::Arc;

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::share;
use starwright_core::flow::Flow;
use starwright_core::project::find;

use super::{Designer, canvas, inspector, measures, open_tab, panel, tabs};
use crate::preview;
use crate::state::Tab;
use crate::ui::{heading, hint, keyed, problem_list};

pub fn view(designer: Designer, has_samples: bool) -> AnyView {
    let tab = move |tab| match tab {
        Tab::Flow | Tab::Sql => open_tab(designer, tab),
        _ => canvas::view(designer),
    };
    let description = designer.interface(|it| it.description.clone());
    let selected = move || {
        let (title, text) = written(designer, designer.selection.get()?)?;
        Some(view! { <h2 class="eyebrow">{title}</h2><pre>{text}</pre> })
    };
    let problems = move || {
        let found = designer.analysis.problems.get();
        (!has_samples && !found.is_empty()).then(|| view! { {heading("Problems")}{problem_list(&found, |_| None)} })
    };
    view! {
        <main class="work">
            {tabs::bar(designer)}
            {keyed(move || designer.app.nav.route.read().tab, tab)}
            {has_samples.then(|| panel::view(designer))}
        </main>
        <aside class="inspector" aria-label="Inspector" tabindex="0">
            <h2>{designer.site.get().interface}</h2>
            {hint("All of this is in the link. Opening it has stored nothing and loaded nothing.")}
            <p>{description}</p>
            {(!has_samples).then(|| hint("The sender left sample rows out, so there are none to preview."))}
            {selected}
            {has_samples.then(|| measures::profile(designer))}
            {inspector::lineage::view(designer)}
            {problems}
        </aside>
    }
    .into_any()
}

/// What the sender wrote for a part, which its box may cut short.
fn written(designer: Designer, Spot { part, column }: Spot) -> Option<(&'static str, String)> {
    designer.dataset(|dataset| match part {
        Part::Source(alias) => match dataset.lookups.get(&alias) {
            Some(lookup) => {
                let lines: Vec<_> = [lookup.datastore.to_string()].into_iter().chain(lookup.terms()).collect();
                Some(("Lookup", lines.join("\n")))
            }
            None => Some(("Source", dataset.sources.get(&alias)?.clone())),
        },
        Part::Join(index) => Some(("Join condition", dataset.joins.get(index)?.condition.clone())),
        Part::Filter(index) => Some(("Filter", dataset.filters.get(index)?.clone())),
        Part::Target => Some(("Expression", find(&dataset.mappings, &column?)?.1.clone())),
    })
}

/// What the SQL tab shows.
pub(super) async fn script(flow: Arc<Flow>) -> Result<String, String> {
    let compiled = preview::with_types(|cache| share::compile(&flow, cache)).await?;
    share::script(&flow, &compiled)
}
