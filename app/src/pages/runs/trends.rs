//! Each interface's rows and time over its past runs.

use leptos::prelude::*;
use starwright_core::api::{PastStep, Trends};
use starwright_core::words::counted;

use super::{IDLE, duration, followed, local_time, percent, unanswered};
use crate::state::{App, Derived, Page};
use crate::ui::{hint, status};

struct Measure {
    name: &'static str,
    of: fn(&PastStep) -> f64,
    text: fn(f64) -> String,
}

const MEASURES: [Measure; 2] = [
    Measure { name: "Rows read", of: |step| step.counts.read as f64, text: |rows| counted(rows as u64, "row") },
    Measure { name: "Time", of: |step| step.seconds, text: duration },
];

pub fn view(app: App) -> AnyView {
    let found = followed(app, "trends".to_owned(), |_: &Trends| IDLE);
    let trends = Derived::new(move || found.answer.get().and_then(Result::ok));
    let row = move |(name, steps): (String, Vec<PastStep>)| {
        view! {
            <tr>
                <th scope="row"><a href=Page::Interface(name.clone()).href()>{name.clone()}</a>{steps.last().map(|last| status(last.status))}</th>
                {MEASURES.map(|measure| chart(app, &steps, &measure))}
            </tr>
        }
    };
    let table = move || {
        Some(match trends.get()? {
            trends if trends.is_empty() => hint("Nothing has been loaded yet."),
            trends => view! {
                {hint("A bar is a run, with the newest on the right. Point at one for its figures, and click it to open the run.")}
                <table class="trends">
                    <thead><tr><th scope="col">"Interface"</th>{MEASURES.map(|it| view! { <th scope="col">{it.name}</th> })}</tr></thead>
                    <tbody>{trends.into_iter().map(row).collect_view()}</tbody>
                </table>
            }
            .into_any(),
        })
    };
    view! { <main class="page"><h2>"Trends"</h2>{unanswered(found)}{table}</main> }.into_any()
}

fn chart(app: App, steps: &[PastStep], Measure { name, of, text }: &Measure) -> AnyView {
    let most = steps.iter().map(of).fold(0.0, f64::max);
    let bar = |step: &PastStep| {
        let (run, word) = (step.run, step.status.word());
        let title =
            format!("Run {run}, {}: {word} in {}\n{}", local_time(step.started), duration(step.seconds), step.counts);
        view! { <span title=title on:click=move |_| app.nav.open(Page::Run(run))><span class=format!("span {word}") style:height=percent(of(step), most)></span></span> }
    };
    let values: Vec<String> = steps.iter().map(|step| text(of(step))).collect();
    view! {
        <td>
            <div class="chart">
                <div class="bars" role="img" aria-label=format!("{name}, oldest first: {}", values.join("; "))>{steps.iter().map(bar).collect_view()}</div>
                <div><b>{values.last().cloned()}</b><small>{format!("most {}", text(most))}</small></div>
            </div>
        </td>
    }
    .into_any()
}
