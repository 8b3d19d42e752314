//! How the interface's last load went, with the other steps of its run, and the rows that it left.

use leptos::prelude::*;
use starwright_core::api::{AskRun, Exported, Failure, QuestionKind, Run, Status, StepRun};

use super::Designer;
use crate::pages::href_of_place;
use crate::state::{Derived, Page};
use crate::ui::{
    Wanted, downloads, failure_with, hint, keyed, questions, refusal, run_status, step_status, step_summary,
    stored_rows, when,
};

/// The run that was started on this page, or else one of just the last step. Until the server replies, its id is 0.
fn last_run(designer: Designer) -> Option<Result<Run, Failure>> {
    if let Some(attempt) = designer.attempt() {
        return Some(attempt.run.unwrap_or_else(|| Ok(Run { status: Status::Running, ..Run::default() })));
    }
    let name = designer.site.get().interface;
    let (id, step) = designer.app.runs.last.read().get(&name).cloned()?;
    let reload = step.questions.iter().any(|it| it.kind == QuestionKind::Reload);
    let ask = AskRun { select: vec![name], reload, ..AskRun::default() };
    Some(Ok(Run { id, status: step.status, steps: vec![step], ask, ..Run::default() }))
}

pub fn view(designer: Designer) -> AnyView {
    let (app, last) = (designer.app, Derived::new(move || last_run(designer)));
    let is_own = move |step: &&StepRun| step.interface == designer.site.read().interface;
    let own = move |run: &Run| run.steps.iter().find(is_own).map(|step| step_summary(app, step));
    let is_loaded = move || matches!(&*last.read(), Some(Ok(run)) if run.status.has_loaded());
    let summary = move || {
        Some(match last.get()? {
            Err(_) => view! { <span class="state error">"✕ not started"</span> }.into_any(),
            Ok(run) => view! {
                {run_status(&run)}
                <span class="gap"></span>
                {(run.id > 0).then(|| view! { <a href=Page::Run(run.id).href()>"Details"</a> })}
            }
            .into_any(),
        })
    };
    let outcome = move || Some(view! { <div class="own-step" role="status">{own(&last.get()?.ok()?)}</div> });
    let others = move || {
        let run = last.get()?.ok().filter(|run| run.steps.len() > 1)?;
        let one = |step: &StepRun| {
            let link = view! { <a href=Page::Interface(step.interface.clone()).href()>{step.interface.clone()}</a> };
            view! { <li>{link}{(!step.status.has_loaded()).then(|| step_status(step))}{step_summary(app, step)}</li> }
        };
        let steps = run.steps.iter().filter(|step| !is_own(step)).map(one).collect_view();
        Some(view! { <ul class="other-steps" tabindex="0" aria-label="Also in this run">{steps}</ul> })
    };
    let trouble = move || match last.get() {
        None => hint("This interface has not been loaded yet. Run, at the top right, saves it and loads it."),
        Some(Err(found)) => refusal(&found, |it| href_of_place(&it.place)),
        Some(Ok(run)) => {
            view! { {questions(app, &run)}{run.error.as_ref().map(|it| failure_with(it, &run.fixes, None))}{own(&run)} }
                .into_any()
        }
    };
    let body = move |is_loaded| {
        match is_loaded {
        true => view! { <div class="stacked">{outcome}{others}{stored_rows(app, move || designer.interface(|it| it.target.clone()))}</div> }.into_any(),
        false => view! { <div class="answer">{trouble}{others}</div> }.into_any(),
    }
    };
    let target = move || {
        designer.interface(|it| it.target.clone()).map(|it| (it.name.clone(), Wanted::Export(Exported::Datastore(it))))
    };
    let download = when(is_loaded, move || downloads(app, target, Vec::new()));
    view! { <div class="bar" role="status">{summary}{download}</div>{keyed(is_loaded, body)} }.into_any()
}
