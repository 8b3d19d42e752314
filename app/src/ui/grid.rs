//! Rows of data.

use leptos::prelude::*;
use starwright_core::api::{AskRows, MarkedRows, Rows, Traced};
use starwright_core::project::DatastoreRef;
use starwright_core::words::counted;

use super::sheet::{self, Sheet};
use super::{Shared, failure, hint, traceable};
use crate::preview::ROWS_SHOWN;
use crate::server;
use crate::state::{App, Derived, latest};

/// Values stay as DuckDB spells them. `total` counts also the rows that aren't listed, once that is known.
pub fn grid(sheet: Derived<Sheet>, total: impl Fn() -> Option<u64> + Shared) -> AnyView {
    let below = move || match total()? {
        0 => Some("No rows.".to_owned()),
        total => {
            let left_out = total.saturating_sub(sheet.read().height() as u64);
            (left_out > 0).then(|| format!("and {}", counted(left_out, "more row")))
        }
    };
    let (below, is_scrolled) = (Derived::new(below), RwSignal::new(false));
    let scrolled =
        move |event: web_sys::Event| is_scrolled.set(event_target::<web_sys::Element>(&event).scroll_top() > 0);

    view! {
        <div class="rows patched" class:scrolled=is_scrolled on:scroll=scrolled data-preview tabindex="0" role="group" aria-label="Rows">
            {sheet::view(sheet)}{move || below.get().map(hint)}
        </div>
    }
    .into_any()
}

pub fn still_grid(rows: Rows) -> AnyView {
    let total = rows.total;
    grid(Derived::new(move || Sheet::of(&rows, None)), move || Some(total))
}

/// What a datastore's file or table holds now.
pub fn stored_rows(app: App, datastore: impl Fn() -> Option<DatastoreRef> + Shared) -> AnyView {
    let shape = Derived::new(move || {
        let reference = datastore()?;
        app.store
            .with(|p| Some((p.datastores.get(&reference)?.clone(), p.models.get(&reference.model).cloned(), reference)))
    });
    let rows = latest(move || {
        app.store.data.track();
        let (.., datastore) = shape.get().filter(|(shape, ..)| !shape.columns.is_empty())?;
        let ask = app.store.drafted(AskRows { datastore, limit: ROWS_SHOWN });
        server::asking::<MarkedRows>("rows", ask)
    });
    let shown = move || match rows.answer.get() {
        Some(Ok(MarkedRows { rows, flaws })) => {
            let (total, own) = (rows.total, rows.clone());
            let shown = grid(Derived::new(move || Sheet::of(&rows, None).with_flaws(&flaws, "")), move || Some(total));
            traceable(app, shown, move |row| Some(Traced::Row { datastore: shape.get()?.2, values: own.values(row) }))
        }
        Some(Err(error)) => failure(error),
        None => hint(if rows.is_busy.get() { "Reading…" } else { "There are no columns to show yet." }),
    };
    view! { <div class="answer" aria-busy=move || rows.is_busy.get().to_string()>{shown}</div> }.into_any()
}
