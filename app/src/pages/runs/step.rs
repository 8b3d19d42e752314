//! One step of a run: its counts or its error, its statements, and what a rehearsal of it changed.

use leptos::prelude::*;
use starwright_core::api::{Executed, Exported, Rehearsed, Rows, StepRun};
use starwright_core::diagnostic::Place;
use starwright_core::fix::reworded_text;
use starwright_core::words::{counted, grouped};

use super::{duration, percent};
use crate::pages::href_of_place;
use crate::state::{App, Derived, Page};
use crate::ui::{Sheet, Wanted, downloads, each, grid, hint, step_outcome, step_status, step_summary, when, worded};

pub fn id(position: usize) -> String {
    format!("step-{position}")
}

pub fn view(app: App, position: usize, step: Derived<StepRun>, is_rehearsal: bool) -> AnyView {
    // Without what changes as it runs, so that links and grids stay put meanwhile.
    let outcome = Derived::new(move || StepRun { seconds: 0.0, doing: None, statements: Vec::new(), ..step.get() });
    let summary = move || {
        let step = outcome.get();
        let detail = if is_rehearsal { step_outcome(&step) } else { step_summary(app, &step) };
        view! {
            <a href=Page::Interface(step.interface.clone()).href()>{step.interface.clone()}</a>
            {step_status(&step)}
            {detail}
            {step.at_fault.as_ref().filter(|_| !step.is_asking()).map(at_fault)}
        }
    };
    let earlier = move || {
        let tries = outcome.get().retried_after.into_iter().zip(1..);
        tries
            .map(|(error, number): (String, u32)| hint(reworded_text(&format!("Try {number} failed: {error}"), &[])))
            .collect_view()
    };
    view! {
        <section class="step" id=id(position)>
            <div class="summary">{summary}<span class="soft">{move || step.read().doing.as_ref().map(|name| format!("{}…", reworded_text(name, &[])))}</span></div>
            {earlier}
            {move || outcome.read().missing.iter().map(super::missing::view).collect_view()}
            {move || outcome.read().rehearsed.as_ref().map(|it| rehearsed(app, it))}
            {when(move || step.read().status.is_over() && step.read().seconds > 0.0, move || time_spent(&step.read()))}
            {when(move || !step.read().statements.is_empty(), move || statements(step))}
        </section>
    }
    .into_any()
}

fn at_fault(place: &Place) -> AnyView {
    let what = match place.in_dataset().1 {
        [key, name, ..] if key == "mappings" => format!("the mapping of {name}"),
        [key, name, ..] if key == "sources" => format!("the source {name}"),
        [key, name, ..] if key == "lookups" => format!("the lookup {name}"),
        [key, ..] if key == "target" => "the target".to_owned(),
        _ => place.file.clone(),
    };
    view! { <a href=href_of_place(place)>{format!("Open {what}")}</a> }.into_any()
}

fn time_spent(step: &StepRun) -> AnyView {
    let (spent, whole) = (step.time_spent(), step.seconds);
    let part = |&(kind, seconds): &(&'static str, f64)| view! { <span data-work=kind style:width=percent(seconds, whole)></span> };
    let entry = |&(kind, seconds): &(&'static str, f64)| view! { <li><span data-work=kind></span>{format!("{kind} {}", duration(seconds))}</li> };
    let (parts, entries) = (spent.iter().map(part).collect_view(), spent.iter().map(entry).collect_view());
    view! { <div class="spent"><div aria-hidden="true">{parts}</div><ul aria-label="Where its time went">{entries}</ul></div> }.into_any()
}

fn statements(step: Derived<StepRun>) -> AnyView {
    let total = Derived::new(move || step.read().statements.iter().map(|it| it.seconds).sum::<f64>());
    let is_open = RwSignal::new(false);
    let title =
        move || counted(step.read().statements.iter().filter(|it| it.left_out.is_none()).count() as u64, "statement");
    let slowest = move || {
        let step = step.read();
        let slowest = step.statements.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
        Some(format!(
            "Slowest: {} · {} of {}",
            reworded_text(&slowest.name, &[]),
            duration(slowest.seconds),
            duration(total.get())
        ))
    };
    let shown = move || (0..if is_open.get() { step.read().statements.len() } else { 0 }).collect();
    let row = move |index: usize| step.read().statements.get(index).cloned().map(|it| statement(it, total)).into_any();
    let toggled =
        move |event: web_sys::Event| is_open.set(event_target::<web_sys::Element>(&event).has_attribute("open"));
    view! { <details class="statements" on:toggle=toggled><summary>{title}<small>{slowest}</small></summary>{each(shown, row)}</details> }.into_any()
}

fn statement(Executed { name, sql, left_out, rows, seconds, .. }: Executed, total: Derived<f64>) -> AnyView {
    if let Some(reason) = left_out {
        return hint(reworded_text(&format!("{name} was left out: {reason}."), &[]));
    }
    let has_no_sql = sql.is_empty();
    view! {
        <details>
            <summary>
                <span class="name">{reworded_text(&name, &[])}</span>
                <small>{rows.map(|rows| counted(rows, "row"))}</small>
                <span class="track"><span class="span" style:width=move || percent(seconds, total.get())></span></span>
                <small>{duration(seconds)}</small>
            </summary>
            <pre tabindex="0" hidden=has_no_sql>{sql}</pre>
        </details>
    }
    .into_any()
}

fn rehearsed(app: App, Rehearsed { target, rows_before, rows_after, before, after, rejects }: &Rehearsed) -> AnyView {
    let side = |title: &'static str, fate: &str, rows: &Rows| {
        let note = format!(" · {} that would be {fate}", counted(rows.total, "row"));
        let (sheet, total) = (Sheet::of(rows, None), rows.total);
        let (name, all) = (format!("{target} {}", title.to_lowercase()), rows.clone());
        let download =
            downloads(app, move || Some((name.clone(), Wanted::Export(Exported::Rows(all.clone())))), Vec::new());
        let rows = move || grid(Derived::new(move || sheet.clone()), move || Some(total));
        (total > 0).then(|| view! { <figure><figcaption><b>{title}</b>{note}{download}</figcaption>{rows()}</figure> })
    };
    let same = if before.total + after.total == 0 { " No row would change." } else { "" };
    view! {
        <div class="rehearsed">
            <p>{format!("{target} has {} before, and {} after.{same}", counted(*rows_before, "row"), grouped(*rows_after))}</p>
            {side("Before", "changed or removed", before)}
            {side("After", "changed or added", after)}
            {rejects.iter().map(|reject| view! { <p class="problem warning">"▲ Rejected: "{worded(reject, &[], None)}</p> }).collect_view()}
        </div>
    }
    .into_any()
}
