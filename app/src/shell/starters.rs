//! Run and Rehearse, which load what the open page is about and say so.

use leptos::prelude::*;
use starwright_core::api::AskRun;
use starwright_core::order::Graph;
use starwright_core::words::counted;

use crate::state::{App, Derived, Page};
use crate::ui::edit_button;

/// `None` on a run's page until that run is known.
fn selection(app: App) -> Option<AskRun> {
    Some(match app.nav.page.get() {
        Page::Interface(name) => AskRun { select: vec![name], ..AskRun::default() },
        Page::Plan(name) => AskRun { plan: Some(name), ..AskRun::default() },
        Page::Run(_) => {
            let AskRun { select, plan, set, .. } = app.runs.on_page.get()?;
            AskRun { select, plan, set, ..AskRun::default() }
        }
        _ => AskRun::default(),
    })
}

fn label(ask: &AskRun) -> String {
    match (&ask.plan, &ask.select[..]) {
        (Some(plan), _) => format!("Run plan {plan}"),
        (None, []) => "Run all".to_owned(),
        (None, [only]) => format!("Run {only}"),
        (None, several) => format!("Run {}", counted(several.len() as u64, "selection")),
    }
}

/// Each step by name, also those that another refreshes.
fn steps(app: App, ask: &AskRun) -> String {
    let names = app.store.peek(|project| {
        let plan = ask.plan.as_ref().and_then(|name| project.plans.get(name));
        let selectors = plan.map_or(&ask.select, |plan| &plan.run);
        let steps = || Graph::new(project).select(selectors).map_or(selectors.join(", "), |names| names.join(", "));
        if selectors.is_empty() { "every interface".to_owned() } else { steps() }
    });
    ask.set.iter().fold(names, |text, (name, value)| format!("{text}, with ${name} = {value}"))
}

pub fn view(app: App) -> AnyView {
    let ask = Derived::new(move || selection(app));
    let interface = move || if let Page::Interface(name) = app.nav.page.get() { Some(name) } else { None };
    // The order of the loads isn't worked out at each keystroke, but when the buttons are pointed at.
    let pointed = Trigger::new();
    let steps = Derived::new(move || {
        pointed.track();
        ask.get().map(|ask| steps(app, &ask)).unwrap_or_default()
    });
    let start = move |rehearse: bool| {
        if let Some(ask) = ask.get_untracked() {
            app.runs.begin(untrack(interface).filter(|_| !rehearse), AskRun { rehearse, ..ask });
        }
    };
    let is_disabled = move || app.runs.is_running.get() || ask.read().is_none();
    let text = move || ask.read().as_ref().filter(|_| interface().is_none()).map_or("Run".to_owned(), label);
    let rehearse = edit_button("Rehearse", move || start(true))
        .attr("title", move || format!("A dry run: saves, then tries {} on a copy of the warehouse", steps.get()))
        .attr("disabled", is_disabled);
    view! {
        <span class="starters" on:pointerover=move |_| pointed.notify() on:focusin=move |_| pointed.notify()>
            {rehearse}
            <button type="button" data-edits class="primary" title=move || format!("Saves, then loads {}", steps.get()) disabled=is_disabled on:click=move |_| start(false)>
                {text}
            </button>
        </span>
    }
    .into_any()
}
