//! What a lookup finds for the rows, on its card and in the inspector.

use leptos::prelude::*;
use starwright_core::flow::Node;
use starwright_core::words::grouped;

use super::Designer;
use super::counts::Counted;
use super::measures::{extent, percent};
use crate::state::Derived;
use crate::ui::hint;

/// Each with its class, and what it gives in a dimension.
const KINDS: [[&str; 3]; 5] = [
    ["matched", "matched", ""],
    ["not assigned", "unassigned", "key 0"],
    ["missing", "missing", "key -99"],
    ["bad value", REJECT, REJECT],
    ["several matches", REJECT, REJECT],
];
const REJECT: &str = "reject";

#[derive(Clone, Copy, PartialEq)]
pub struct Outcomes {
    /// In the order of [`KINDS`].
    rows: [u64; KINDS.len()],
    is_of_sample: bool,
    is_dimension: bool,
    /// Whether an interface loads the datastore, and has given it no rows so far.
    is_unloaded: bool,
}

impl Outcomes {
    fn total(self) -> u64 {
        self.rows.iter().sum()
    }
}

/// The error is what is known instead.
fn of(designer: Designer, alias: String) -> Derived<Option<Result<Outcomes, Counted>>> {
    Derived::new(move || {
        let (dataset, flow) = (designer.site.read().dataset, designer.analysis.flow.get());
        let lookup = flow.body.branches.get(dataset)?.lookups.iter().find(|it| it.alias == alias)?;
        let (counts, is_of_sample) =
            match designer.analysis.counts.of(&Node::Lookup { dataset, alias: alias.clone() })? {
                Counted::All(counts) => (counts, false),
                Counted::Sample(counts) => (counts, true),
                other => return Some(Err(other)),
            };
        let (&among, rows) = counts.split_last()?;
        let is_dimension = flow.reads.get(lookup.read)?.datastore.is_dimension();
        Some(Ok(Outcomes {
            rows: rows.try_into().ok()?,
            is_of_sample,
            is_dimension,
            is_unloaded: lookup.has_loader && among == 0,
        }))
    })
}

/// The line below a lookup's header.
pub fn on_card(designer: Designer, alias: String) -> AnyView {
    let outcomes = of(designer, alias.clone());
    let shown = move || {
        let found = match outcomes.get()? {
            Ok(found) => found,
            Err(unknown) => return Some(view! { <p title=unknown.excuse().1>{unknown.excuse().0}</p> }.into_any()),
        };
        if found.is_unloaded || found.total() == 0 {
            return Some(view! { <p>{if found.is_unloaded { "not loaded yet" } else { "no rows" }}</p> }.into_any());
        }
        let kinds = || KINDS.into_iter().zip(found.rows).filter(|(_, rows)| *rows > 0);
        let words = kinds().map(|([word, ..], rows)| format!("{} {word}", percent(rows, found.total())));
        let bars = kinds().map(|([_, class, _], rows)| view! { <i class=class style:flex-grow=rows.to_string()></i> });
        let words =
            format!("{}{}", if found.is_of_sample { "sample: " } else { "" }, words.collect::<Vec<_>>().join(" · "));
        Some(view! { <p title=words.clone()>{words.clone()}</p><div>{bars.collect_view()}</div> }.into_any())
    };
    let is_busy = move || designer.analysis.counts.is_busy().get().to_string();
    view! { <div class="outcomes" data-outcomes=alias aria-busy=is_busy>{shown}</div> }.into_any()
}

pub fn table(designer: Designer, alias: String) -> AnyView {
    let outcomes = of(designer, alias);
    let shown = move || {
        let found = match outcomes.get()? {
            Ok(found) => found,
            Err(unknown) => return Some(hint(unknown.excuse().1)),
        };
        let line = |([word, _, key], rows): ([&'static str; 3], u64)| {
            let gives = if found.is_dimension || ["", REJECT].contains(&key) { key } else { "NULL" };
            view! {
                <tr><th scope="row">{word}" "<span class="soft">{gives}</span></th><td>{grouped(rows)}</td><td>{percent(rows, found.total())}</td></tr>
            }
        };
        let body = match found.is_unloaded {
            true => hint("It is not loaded yet, so the preview finds nothing in it. Run its interface first."),
            false => {
                let kinds =
                    KINDS.into_iter().zip(found.rows).filter(|([_, class, _], rows)| *class != REJECT || *rows > 0);
                view! { <table><tbody>{kinds.map(line).collect_view()}</tbody></table> }.into_any()
            }
        };
        Some(view! { {extent(found.is_of_sample)}{body} }.into_any())
    };
    view! { <div class="tally" aria-busy=move || designer.analysis.counts.is_busy().get().to_string()>{shown}</div> }
        .into_any()
}
