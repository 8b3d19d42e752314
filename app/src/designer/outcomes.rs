//! What a lookup finds for the sample's rows, on its card and in the inspector.

use std::collections::HashMap;

use leptos::prelude::*;
use starwright_core::flow::Node;
use starwright_core::words::grouped;

use super::Designer;
use super::measures::percent;
use crate::preview::Sampled;
use crate::state::Derived;
use crate::ui::{heading, hint};

/// Each with its class, and what it gives in a dimension.
const KINDS: [[&str; 3]; 3] =
    [["matched", "matched", ""], ["not assigned", "unassigned", "key 0"], ["missing", "missing", "key -99"]];

#[derive(Clone, Copy, PartialEq)]
pub struct Outcomes {
    /// In the order of [`KINDS`].
    rows: [u64; 3],
    is_dimension: bool,
    /// Whether an interface loads the datastore, and has given it no rows so far.
    is_unloaded: bool,
}

impl Outcomes {
    fn total(self) -> u64 {
        self.rows.iter().sum()
    }
}

/// A lookup with errors matches nothing, which is not worth a count.
pub async fn count(sampled: Sampled, dataset: usize) -> Result<HashMap<String, Outcomes>, String> {
    let (flow, mut found) = (&sampled.typed.flow, HashMap::new());
    let Some(branch) = flow.body.branches.get(dataset) else { return Ok(found) };
    for lookup in branch.lookups.iter().filter(|lookup| lookup.inputs().next().is_some()) {
        let node = Node::Lookup { dataset, alias: lookup.alias.clone() };
        let place = node.place(&flow.body.name);
        if sampled.typed.compiled.diagnostics.iter().any(|found| found.is_error() && found.place.is_within(&place)) {
            continue;
        }
        let Some((rows, read)) = sampled.outcomes(&node).await.zip(flow.reads.get(lookup.read)) else { continue };
        let is_unloaded = lookup.has_loader && sampled.samples.is_empty(&read.reference);
        found.insert(lookup.alias.clone(), Outcomes { rows, is_dimension: read.datastore.is_dimension(), is_unloaded });
    }
    Ok(found)
}

fn of(designer: Designer, alias: String) -> Derived<Option<Outcomes>> {
    Derived::new(move || designer.analysis.outcomes.answer.read().as_ref()?.as_ref().ok()?.get(&alias).copied())
}

/// The line below a lookup's header.
pub fn on_card(designer: Designer, alias: String) -> AnyView {
    let outcomes = of(designer, alias.clone());
    let shown = move || {
        let found = outcomes.get()?;
        if found.is_unloaded || found.total() == 0 {
            return Some(view! { <p>{if found.is_unloaded { "not loaded yet" } else { "no rows" }}</p> }.into_any());
        }
        let kinds = || KINDS.into_iter().zip(found.rows).filter(|(_, rows)| *rows > 0);
        let words = kinds().map(|([word, ..], rows)| format!("{} {word}", percent(rows, found.total())));
        let bars = kinds().map(|([_, class, _], rows)| view! { <i class=class style:flex-grow=rows.to_string()></i> });
        let words = words.collect::<Vec<_>>().join(" · ");
        Some(view! { <p title=words.clone()>{words.clone()}</p><div>{bars.collect_view()}</div> }.into_any())
    };
    let is_busy = move || designer.analysis.outcomes.is_busy.get().to_string();
    view! { <div class="outcomes" data-outcomes=alias aria-busy=is_busy>{shown}</div> }.into_any()
}

pub fn table(designer: Designer, alias: String) -> AnyView {
    let outcomes = of(designer, alias);
    let shown = move || {
        let found = outcomes.get()?;
        let line = |([word, _, key], rows): ([&'static str; 3], u64)| {
            let gives = if found.is_dimension || key.is_empty() { key } else { "NULL" };
            view! {
                <tr><th scope="row">{word}" "<span class="soft">{gives}</span></th><td>{grouped(rows)}</td><td>{percent(rows, found.total())}</td></tr>
            }
        };
        let body = match found.is_unloaded {
            true => hint("It is not loaded yet, so the preview finds nothing in it. Run its interface first."),
            false => {
                view! { <table><tbody>{KINDS.into_iter().zip(found.rows).map(line).collect_view()}</tbody></table> }
                    .into_any()
            }
        };
        Some(view! { {heading("On the sample")}{body} })
    };
    view! { <div class="tally" aria-busy=move || designer.analysis.outcomes.is_busy.get().to_string()>{shown}</div> }
        .into_any()
}
