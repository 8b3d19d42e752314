//! Where a column comes from and goes to.

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::lineage::{ColumnRef, Lineage};

use super::{Shared, heading, hint};
use crate::state::{App, Derived, Page, Route};

fn href(page: Page, column: &ColumnRef) -> String {
    let selection = Some(Spot::column(Part::Source(column.source.clone()), &column.name));
    Route { page, selection, ..Route::default() }.href()
}

pub fn lineage(app: App, column: impl Fn() -> Option<ColumnRef> + Shared) -> AnyView {
    let found = Derived::new(move || {
        let column = column()?;
        let lineage = app.store.with(|project| Lineage::around(project, &column.source));
        let ends = [Lineage::comes_from, Lineage::goes_to]
            .map(|ask| ask(&lineage, &column.source, &column.name).into_iter().cloned().collect::<Vec<_>>());
        Some((column, ends))
    });
    let has_pages = !app.store.is_link();
    let list = move |title, columns: Vec<ColumnRef>, none: &str| {
        let item = |column: ColumnRef| {
            let page = column.source.parse().ok().filter(|_| has_pages).map(Page::Datastore);
            view! { <li><a href=page.map(|page| href(page, &column))>{column.to_string()}</a></li> }
        };
        let body = match columns.is_empty() {
            true => hint(none),
            false => view! { <ul aria-label=title>{columns.into_iter().map(item).collect_view()}</ul> }.into_any(),
        };
        view! { {heading(title)}{body} }
    };
    let shown = move || {
        let (column, [from, to]) = found.get()?;
        let is_traceable = has_pages && !(from.is_empty() && to.is_empty());
        Some(view! {
            <div class="lineage">
                {list("Comes from", from, "No mapping fills it from a column.")}
                {list("Goes to", to, if has_pages { "No mapping takes it to a table." } else { "No column in this link." })}
                {is_traceable.then(|| view! { <p><a href=href(Page::Home, &column)>"Trace it on the overview"</a></p> })}
            </div>
        })
    };
    shown.into_any()
}
