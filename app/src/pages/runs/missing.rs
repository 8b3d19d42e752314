//! The values for which a step's lookups found no member.

use leptos::prelude::*;
use starwright_core::api::MissingMembers;
use starwright_core::words::{counted, grouped};

pub fn view(missing: &MissingMembers) -> AnyView {
    let MissingMembers { lookup, datastore, rows, values } = missing;
    let others = Some(missing.unlisted())
        .filter(|rows| *rows > 0)
        .map(|rows| view! { <tr class="soft"><td>"All others"</td><td>{grouped(rows)}</td></tr> });
    let row = |(value, rows): &(String, u64)| view! { <tr><td><code>{value.clone()}</code></td><td>{grouped(*rows)}</td></tr> };
    let table = (!values.is_empty()).then(|| {
        view! {
            <table aria-label=format!("Missing values of {lookup}")>
                <thead><tr><th scope="col">"Missing value"</th><th scope="col">"Rows"</th></tr></thead>
                <tbody>{values.iter().map(row).collect_view()}{others}</tbody>
            </table>
        }
    });
    view! {
        <div class="missing-members">
            <p><b>{counted(*rows, "row")}</b>" went to -99: the lookup "<code>{lookup.clone()}</code>{format!(" found no member of {datastore}.")}</p>
            {table}
        </div>
    }
    .into_any()
}
