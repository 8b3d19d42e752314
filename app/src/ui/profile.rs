//! A column's profile, as a small chart and a few figures.

use leptos::prelude::*;
use starwright_core::inspect::profile::{Bar, Profile};
use starwright_core::words::{counted, grouped};

use super::hint;

pub fn view(profile: &Profile) -> AnyView {
    let Profile { rows, nulls, distinct, range, is_histogram, bars } = profile;
    if rows == nulls {
        return hint(if *rows == 0 { "No rows." } else { "Every value is null." });
    }
    let most = bars.iter().map(|bar| bar.rows).max().unwrap_or_default().max(1);
    let size = |bar: &Bar| format!("--size: {}%", (bar.rows * 100).div_ceil(most));
    let chart = if *is_histogram {
        let told = |bar: &Bar| (bar.rows > 0).then(|| format!("{}: {}", bar.label, counted(bar.rows, "row")));
        let label = format!("Histogram. {}", bars.iter().filter_map(told).collect::<Vec<_>>().join("; "));
        let bars =
            bars.iter().map(|bar| view! { <span class:empty=bar.rows == 0 style=size(bar) title=told(bar)></span> });
        view! { <div class="histogram" role="img" aria-label=label>{bars.collect_view()}</div> }.into_any()
    } else {
        let item = |bar: &Bar| {
            let label = if bar.label.is_empty() { "''".to_owned() } else { bar.label.clone() };
            view! { <li style=size(bar)><code class="name" title=label.clone()>{label.clone()}</code>" "<span>{grouped(bar.rows)}</span></li> }
        };
        view! { <ul class="commonest" aria-label="Commonest values">{bars.iter().map(item).collect_view()}</ul> }
            .into_any()
    };
    let range = range.as_ref().filter(|_| *is_histogram).map(|(low, high)| format!("{low} to {high}"));
    let nulls = if *nulls == 0 { "no nulls".to_owned() } else { counted(*nulls, "null") };
    view! {
        <div class="profile">
            {chart}
            {range.map(|range| view! { <p class="soft name" title=range.clone()>{range.clone()}</p> })}
            <p class="soft">{format!("{} distinct · {nulls}", grouped(*distinct))}</p>
        </div>
    }
    .into_any()
}
