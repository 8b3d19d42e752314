//! What `verify` found.

use leptos::prelude::*;
use starwright_core::api::{Difference, Finding, Verified};
use starwright_core::fix::reworded_text;
use starwright_core::words::counted;

use super::{failure_with, hint, still_grid};

pub fn verified(Verified { rows, findings, differences: found, fixes, .. }: Verified) -> AnyView {
    let Some(rows) = rows else { return hint("Nothing is stored yet.") };
    let compared = found.map(|found| match found {
        Err(error) => failure_with(&format!("It can't be compared with its sources: {error}"), &fixes, None),
        Ok(found) => {
            let agrees = !found.iter().any(|it| it.kind.is_fault());
            let agreement = agrees.then(|| view! { <p class="state ok">"✓ It agrees with its sources."</p> });
            view! { {agreement}{differences(found)} }.into_any()
        }
    });
    view! {
        {hint(format!("Checked {}.", counted(rows, "row")))}
        {compared}
        <ul class="findings">{findings.into_iter().map(finding).collect_view()}</ul>
    }
    .into_any()
}

/// Rows that are meant to differ are folded away.
pub fn differences(found: Vec<Difference>) -> AnyView {
    let one = |Difference { kind, rows }: Difference| {
        let (class, mark) = if kind.is_fault() { ("state error", "✕") } else { ("soft", "As meant:") };
        let words = format!("{mark} {} {}", counted(rows.total, "row"), reworded_text(kind.words(), &[]));
        match rows.rows.is_empty() {
            true => view! { <p class=class>{words}</p> }.into_any(),
            false => view! { <details open=kind.is_fault()><summary><span class=class>{words}</span></summary>{still_grid(rows)}</details> }.into_any(),
        }
    };
    view! { <div class="differences">{found.into_iter().map(one).collect_view()}</div> }.into_any()
}

fn finding(Finding { constraint, requires, broken, examples }: Finding) -> AnyView {
    let (class, outcome) = if broken == 0 {
        ("state ok", "✓ holds".to_owned())
    } else {
        ("state error", format!("✕ broken by {}", counted(broken, "row")))
    };
    view! {
        <li>
            <span class=class>{outcome}</span>" "<b>{constraint}</b>" "<span class="soft">{requires}</span>
            {examples.into_iter().map(|example| view! { <small>{example}</small> }).collect_view()}
        </li>
    }
    .into_any()
}
