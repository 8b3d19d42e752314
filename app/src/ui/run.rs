//! How a run went.

use leptos::prelude::*;
use starwright_core::api::{AskRun, QuestionKind, Run, Status, StepRun};
use starwright_core::order::Graph;
use starwright_core::words::{counted, grouped};

use super::{edit_button, failure_with, when, worded};
use crate::state::{App, Page, Route, Tab};
use starwright_core::project::Object;

fn marked(status: Status, word: impl IntoView + 'static) -> AnyView {
    let (class, glyph) = match status {
        Status::Succeeded => ("state ok", "✓ "),
        Status::Failed => ("state error", "✕ "),
        Status::Warned | Status::Skipped | Status::Interrupted | Status::Cancelled => ("state warning", "▲ "),
        Status::Waiting | Status::Running => ("state soft", "◌ "),
    };
    view! { <span class=class><span aria-hidden="true">{glyph}</span><span>{word}</span></span> }.into_any()
}

pub fn status(status: Status) -> AnyView {
    marked(status, status.word())
}

const ASKING: &str = "asks first";

pub fn step_status(step: &StepRun) -> AnyView {
    if step.is_asking() { marked(Status::Warned, ASKING) } else { status(step.status) }
}

pub fn run_status(run: &Run) -> AnyView {
    if run.is_asking() { marked(Status::Warned, ASKING) } else { status(run.status) }
}

/// How an interface's last load ended, if it has had one.
pub fn last_status(app: App, interface: String) -> AnyView {
    let last = move || {
        app.runs.last.read().get(&interface).map(|(_, step)| {
            (step.status, step.is_asking(), step.counts.rejected, step.stale_sources().next().is_some())
        })
    };
    let shown = |(status, is_asking, rejected, is_stale): (Status, bool, u64, bool)| match rejected {
        _ if is_asking => marked(Status::Warned, ASKING),
        _ if !status.has_loaded() => marked(status, status.word()),
        0 if is_stale => marked(Status::Warned, "stale source"),
        0 => marked(Status::Succeeded, "loaded"),
        _ => marked(Status::Warned, counted(rejected, "reject")),
    };
    (move || last().map(shown)).into_any()
}

/// The counts, or the error. What the step asks is left to [`questions`].
pub fn step_outcome(step: &StepRun) -> AnyView {
    if let Some(run) = step.committed_in.filter(|_| step.status.has_loaded()) {
        let link = view! { <a href=Page::Run(run).href()>{format!("run {run}")}</a> };
        return view! { <span class="soft">"Not repeated: "{link}" loaded it"</span> }.into_any();
    }
    let file = Object::Interface(step.interface.clone()).file();
    let warnings =
        step.warnings.iter().map(|it| marked(Status::Warned, worded(it, &step.fixes, Some(&file)))).collect_view();
    if step.is_passed_over {
        return view! { <span class="counts">"Up to date: nothing has changed since it last loaded"</span>{warnings} }
            .into_any();
    }
    let (counts, outcomes) = (step.counts, step.counts.outcomes());
    let (usual, rare) = outcomes.split_at(3);
    let rare = rare
        .iter()
        .copied()
        .filter(|(count, _)| *count > 0)
        .chain((counts.slices > 1).then_some((counts.slices, "slices")));
    let shown = [(counts.read, "read")].into_iter().chain(usual.iter().copied()).chain(rare);
    let shown = shown.map(|(count, word)| view! { <span><b>{grouped(count)}</b>" "{word}</span>" " }).collect_view();
    let error = step.error.as_ref().filter(|_| !step.is_asking()).map(|it| failure_with(it, &step.fixes, Some(&file)));
    view! { {step.status.has_loaded().then(|| view! { <span class="counts">{shown}</span> })}{error}{warnings} }
        .into_any()
}

/// The outcome, and the way on from it.
pub fn step_summary(app: App, step: &StepRun) -> AnyView {
    let rejects = Route { page: Page::Interface(step.interface.clone()), tab: Tab::Rejects, ..Route::default() };
    view! {
        {step_outcome(step)}
        {(step.status == Status::Failed && !step.is_asking()).then(|| needs_first(app, step.interface.clone()))}
        {(step.counts.rejected > 0).then(|| view! { <a href=rejects.href()>"See the rejected rows"</a> })}
    }
    .into_any()
}

/// What the run's steps ask, with one button for all of it. The run that follows is shown where this one is.
pub fn questions(app: App, run: &Run) -> AnyView {
    let asking = run.steps.iter().filter(|step| step.is_asking());
    let open: Vec<_> = asking
        .flat_map(|step| step.questions.iter().map(move |it| (step, it)))
        .filter(|(_, it)| !it.is_accepted)
        .collect();
    if open.is_empty() || !run.status.is_over() {
        return ().into_any();
    }
    let words = match run.ask {
        ref ask if ask.rehearse => "Go ahead and rehearse",
        ref ask if ask.reload => "Go ahead and reload",
        _ if open.iter().all(|(_, it)| it.kind == QuestionKind::Column) => "Discard those values and load",
        _ if open.iter().all(|(_, it)| matches!(it.kind, QuestionKind::NewSetting | QuestionKind::Deletes)) => {
            "Delete those rows and load"
        }
        _ => "Go ahead and load",
    };
    let messages = open
        .iter()
        .map(|(step, it)| failure_with(&it.message, &[], Some(&Object::Interface(step.interface.clone()).file())));
    let ask = run.going_ahead();
    let go_ahead = edit_button(words, move || app.runs.begin(open_interface(app), ask.clone()));
    let go_ahead = go_ahead.attr("class", "danger").attr("disabled", move || app.runs.is_running.get());
    view! { <div class="questions" role="group" aria-label="Questions">{messages.collect_view()}{go_ahead}</div> }
        .into_any()
}

fn open_interface(app: App) -> Option<String> {
    if let Page::Interface(name) = app.nav.page.get_untracked() { Some(name) } else { None }
}

/// Offered while something that the interface reads is not known to be loaded.
fn needs_first(app: App, interface: String) -> AnyView {
    let name = StoredValue::new(interface);
    let is_loaded = move |need: &str| app.runs.last.read().get(need).is_some_and(|(_, step)| step.status.has_loaded());
    let lacks = move || app.store.with(|project| !Graph::new(project).before(&name.get_value()).all(is_loaded));
    let load = move || {
        app.runs
            .begin(open_interface(app), AskRun { select: vec![format!("+{}", name.get_value())], ..AskRun::default() })
    };
    when(lacks, move || edit_button("Load what it needs first", load))
}
