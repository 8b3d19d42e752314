//! The rejects that have one cause.

use leptos::prelude::*;
use starwright_core::api::{AskRejects, Decision, Heading, RejectGroup, RejectStatus, Rejects, Selection};
use starwright_core::words::grouped;

use super::{View, row, sources};
use crate::server;
use crate::state::{Derived, latest};
use crate::ui::{button, failure, hint, when};

const PAGE: u64 = 20;

/// What the rejects of a group have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cause {
    status: RejectStatus,
    constraint: String,
    columns: Vec<String>,
    /// Those of them that show a value.
    shown: Vec<String>,
}

impl Cause {
    pub fn of(RejectGroup { status, constraint, columns, columns_with_values, .. }: &RejectGroup) -> Self {
        // Under any other constraint, a column without a value is at fault itself.
        let shown = if ["type", "length"].contains(&constraint.as_str()) { columns_with_values } else { columns };
        Self { status: *status, constraint: constraint.clone(), columns: columns.clone(), shown: shown.clone() }
    }

    fn selection(&self) -> Selection {
        let Self { status, constraint, columns, .. } = self.clone();
        Selection { status: Some(status), constraint: Some(constraint), columns: Some(columns), ..Selection::default() }
    }

    fn words(&self) -> String {
        let what = match self.constraint.as_str() {
            "type" => "A value of the wrong type".to_owned(),
            "length" => "A value that is too long".to_owned(),
            "required" => "No value".to_owned(),
            "expression" => "An expression that fails".to_owned(),
            "fields" => return "A line with the wrong number of fields".to_owned(),
            "lookup" => return "A lookup with several matches".to_owned(),
            other if self.columns.is_empty() => return format!("The constraint {other}"),
            other => return format!("The constraint {other}, on {}", self.columns.join(", ")),
        };
        let spoilt: Vec<&str> = self.columns.iter().filter(|it| !self.shown.contains(it)).map(String::as_str).collect();
        let what = if self.shown.is_empty() { what } else { format!("{what} in {}", self.shown.join(", ")) };
        if spoilt.is_empty() { what } else { format!("{what}, which affects {}", spoilt.join(", ")) }
    }
}

pub fn view(tab: View, cause: Cause, count: impl Fn() -> u64 + Copy + Send + Sync + 'static, is_open: bool) -> AnyView {
    let (is_open, selection, words) = (RwSignal::new(is_open), cause.selection(), cause.words());
    let (verb, decision) = match cause.status {
        RejectStatus::Open => ("Dismiss", Decision::Dismiss),
        _ => ("Reopen", Decision::Reopen),
    };
    let all = move || {
        let (selection, decision) = (selection.clone(), decision.clone());
        let decide = move |_| tab.decide_plainly(selection.clone(), decision.clone());
        view! { <button type="button" data-edits on:click=decide>{move || format!("{verb} all {}", grouped(count()))}</button> }.into_any()
    };
    let status = (cause.status != RejectStatus::Open).then(|| cause.status.word());
    view! {
        <section class="cause" aria-label=status.map_or(words.clone(), |status| format!("{words}, {status}"))>
            <header>
                <button type="button" class="link" aria-expanded=move || is_open.get().to_string() on:click=move |_| is_open.update(|it| *it = !*it)>
                    <span aria-hidden="true">{move || if is_open.get() { "▾ " } else { "▸ " }}</span>{words.clone()}
                </button>
                <span class="soft">{move || grouped(count())}" "{status.unwrap_or("open")}</span>
                <span class="gap"></span>
                {when(move || count() > 1, all)}
            </header>
            {when(move || is_open.get(), move || rows(tab, cause.clone(), count))}
        </section>
    }
    .into_any()
}

fn rows(tab: View, cause: Cause, count: impl Fn() -> u64 + Copy + Send + Sync + 'static) -> AnyView {
    let (wanted, selection) = (RwSignal::new(0), cause.selection());
    // A decision may empty the last page.
    let offset = move || wanted.get().min(count().saturating_sub(1) / PAGE * PAGE);
    let found = latest(move || {
        tab.changed.track();
        tab.app.store.data.track();
        let (interface, selection) = (tab.interface.get_value(), selection.clone());
        server::asking::<Rejects>("rejects", AskRejects { interface, selection, offset: offset(), limit: Some(PAGE) })
    });
    // Reading the same rejects again leaves alone a correction that is being typed.
    let answer = Derived::new(move || found.answer.get().map(|it| it.map(|it| Rejects { groups: Vec::new(), ..it })));
    let shown = move || match answer.get() {
        None => hint("Reading…"),
        Some(Err(error)) => failure(error),
        Some(Ok(rejects)) => table(tab, &cause, rejects),
    };
    let pager = move || {
        view! {
            <footer>
                <span class="soft">{move || format!("{} to {}", grouped(offset() + 1), grouped(count().min(offset() + PAGE)))}</span>
                {button("Previous", move || wanted.set(offset().saturating_sub(PAGE))).attr("disabled", move || offset() == 0)}
                {button("Next", move || wanted.set(offset() + PAGE)).attr("disabled", move || offset() + PAGE >= count())}
            </footer>
        }
        .into_any()
    };
    view! { <div aria-busy=move || found.is_busy.get().to_string()>{shown}</div>{when(move || count() > PAGE, pager)} }
        .into_any()
}

/// The bad values come first, then the reason with what can be done, and then the rest of the row.
fn table(tab: View, cause: &Cause, Rejects { columns, rows, .. }: Rejects) -> AnyView {
    // Where the whole line is bad, no one cell is to blame.
    let is_first = |column: &Heading| cause.shown.contains(&column.name) && cause.constraint != "fields";
    let in_sources =
        if cause.shown.is_empty() && cause.constraint != "fields" { sources::bad_columns(&rows) } else { Vec::new() };
    let heading =
        |column: &Heading| view! { <th scope="col" title=column.data_type.to_string()>{column.name.clone()}</th> };
    let first: Vec<bool> = columns.iter().map(is_first).collect();
    view! {
        <div class="rows" tabindex="0">
            <table>
                <thead><tr>
                    {in_sources.iter().map(|name| view! { <th scope="col">{name.clone()}</th> }).collect_view()}
                    {columns.iter().filter(|it| is_first(it)).map(heading).collect_view()}
                    <th scope="col">"Reason"</th>
                    {columns.iter().filter(|it| !is_first(it)).map(heading).collect_view()}
                </tr></thead>
                <tbody>{rows.into_iter().map(|reject| row::view(tab, &in_sources, &columns, &first, reject)).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
