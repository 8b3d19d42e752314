//! Rows of data.

use futures::FutureExt;
use leptos::prelude::*;
use starwright_core::api::{AskRows, Rows};
use starwright_core::project::DatastoreRef;

use super::{Shared, failure, hint};
use crate::preview::ROWS_SHOWN;
use crate::server;
use crate::state::{App, Derived, latest};

/// `1 row`, `2,536 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Values stay as DuckDB spells them. `marked` is a column to pick out.
pub fn grid(rows: &Rows, marked: Option<&str>) -> AnyView {
    judged_grid(rows, marked, &[])
}

/// `reasons` follows the rows, and says why a load would reject each.
pub fn judged_grid(rows: &Rows, marked: Option<&str>, reasons: &[Option<String>]) -> AnyView {
    // A wide table shows fewer rows, so that typing stays quick.
    const CELLS: usize = 3000;
    let class = |column: &starwright_core::api::Heading| {
        let marked = if marked == Some(&column.name) { "hot" } else { "" };
        format!("{} {marked}", if column.data_type.is_number() { "number" } else { "" })
    };
    let classes: Vec<String> = rows.columns.iter().map(class).collect();
    let headings = rows.columns.iter().zip(&classes).map(|(column, class)| {
        view! { <th scope="col" class=class.clone() title=column.data_type.to_string()>{column.name.clone()}</th> }
    });
    let cell = |(value, class): (&Option<String>, &String)| {
        let class = if value.is_some() { class.clone() } else { format!("{class} null") };
        view! { <td class=class>{value.clone().unwrap_or_else(|| "null".to_owned())}</td> }
    };
    let shown = rows.rows.iter().take((CELLS / classes.len().max(1)).max(10));
    let left_out = rows.total.saturating_sub(shown.len() as u64);
    let has_reasons = reasons.iter().any(Option::is_some);
    let body = shown.enumerate().map(|(index, row)| {
        let reason = reasons.get(index).cloned().flatten();
        let why = has_reasons.then(|| view! { <td class="why">{reason.clone()}</td> });
        view! { <tr class:rejected=reason.is_some() title=reason.clone()>{row.iter().zip(&classes).map(cell).collect_view()}{why}</tr> }
    });
    let why = has_reasons.then(|| view! { <th scope="col" class="why">"▲ A load would reject"</th> });
    view! {
        <div class="rows" data-preview tabindex="0" role="group" aria-label="Rows">
            <table><thead><tr>{headings.collect_view()}{why}</tr></thead><tbody>{body.collect_view()}</tbody></table>
            {(rows.total == 0).then(|| hint("No rows."))}
            {(left_out > 0).then(|| hint(format!("and {}", counted(left_out, "more row"))))}
        </div>
    }
    .into_any()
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
        Some(async move { Ok(server::post::<Rows>("rows", ask).await?) }.boxed_local())
    });
    let shown = move || match rows.answer.get() {
        Some(Ok(rows)) => grid(&rows, None),
        Some(Err(error)) => failure(error),
        None => hint(if rows.is_busy.get() { "Reading…" } else { "There are no columns to show yet." }),
    };
    view! { <div class="answer" aria-busy=move || rows.is_busy.get().to_string()>{shown}</div> }.into_any()
}
