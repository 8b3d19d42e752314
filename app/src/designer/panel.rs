//! Below the canvas: the selection's rows, what is wrong, and how the last load went.

use leptos::prelude::*;
use starwright_core::api::{Exported, Status};

use super::{Designer, rows};
use crate::pages::href_of_place;
use crate::state::{Attempt, Derived, Page};
use crate::ui::{Wanted, downloads, failure, hint, keyed, problem_list, status, step_summary, stored_rows, when};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Panel {
    #[default]
    Preview,
    Problems,
    Result,
}

impl Designer {
    fn attempt(self) -> Option<Attempt> {
        let name = self.site.get().interface;
        self.app.runs.attempt.get().filter(|attempt| attempt.interface.as_ref() == Some(&name))
    }
}

pub fn view(designer: Designer) -> AnyView {
    let panel = designer.panel;
    panel.set(Panel::Preview);
    Effect::new(move || {
        if designer.attempt().is_some_and(|attempt| attempt.run.is_none()) {
            panel.set(Panel::Result);
        }
    });
    let problems = move || problem_list(&designer.analysis.problems.get(), |found| href_of_place(&found.place));
    let body = move |shown| match shown {
        Panel::Preview => rows::view(designer),
        Panel::Result => result(designer),
        Panel::Problems => {
            let none = when(move || designer.analysis.problems.read().is_empty(), || hint("Nothing is wrong."));
            view! { <div class="bar"></div><div class="answer">{none}{problems}</div> }.into_any()
        }
    };
    let tab = move |text, own| {
        let count =
            move || Some(designer.analysis.problems.read().len()).filter(|count| own == Panel::Problems && *count > 0);
        view! {
            <button type="button" aria-pressed=move || (panel.get() == own).to_string() on:click=move |_| panel.set(own)>
                {text}{move || count().map(|count| view! { <mark>{count}</mark> })}
            </button>
        }
    };
    view! {
        <section class="panel switched" aria-label="Rows and results">
            <div class="bar">{tab("Preview", Panel::Preview)}{tab("Problems", Panel::Problems)}{(!designer.app.store.is_link()).then(|| tab("Last load", Panel::Result))}</div>
            {keyed(move || panel.get(), body)}
        </section>
    }
    .into_any()
}

fn result(designer: Designer) -> AnyView {
    let app = designer.app;
    let last = Derived::new(move || {
        let name = designer.site.get().interface;
        let known = app.runs.last.read().get(&name).cloned();
        match designer.attempt().map(|attempt| attempt.run) {
            Some(None) => Some(Ok((None, Status::Running, None, None))),
            Some(Some(Err(refusal))) => Some(Err(refusal)),
            Some(Some(Ok(run))) => {
                Some(Ok((Some(run.id), run.status, run.error, run.steps.into_iter().find(|it| it.interface == name))))
            }
            None => known.map(|(id, step)| Ok((Some(id), step.status, None, Some(step)))),
        }
    });
    let is_loaded = move || matches!(last.get(), Some(Ok((_, Status::Succeeded | Status::Warned, ..))));
    let summary = move || {
        Some(match last.get()? {
            Err(_) => view! { <span class="state error">"✕ not started"</span> }.into_any(),
            Ok((id, state, _, step)) => view! {
                {status(state)}
                <span class="name">{step.filter(|_| is_loaded()).map(|step| step_summary(app, &step))}</span>
                {id.map(|id| view! { <a href=Page::Run(id).href()>"Details"</a> })}
            }
            .into_any(),
        })
    };
    let trouble = move || match last.get() {
        None => hint("This interface has not been loaded yet. Run, at the top right, saves it and loads it."),
        Some(Err(refusal)) => {
            view! { {failure(refusal.message)}{problem_list(&refusal.diagnostics, |it| href_of_place(&it.place))} }
                .into_any()
        }
        Some(Ok((_, _, error, step))) => {
            view! { {error.map(failure)}{step.map(|step| step_summary(app, &step))} }.into_any()
        }
    };
    let body = move |is_loaded| match is_loaded {
        true => stored_rows(app, move || designer.interface(|it| it.target.clone())),
        false => view! { <div class="answer">{trouble}</div> }.into_any(),
    };
    let target = move || {
        designer.interface(|it| it.target.clone()).map(|it| (it.name.clone(), Wanted::Export(Exported::Datastore(it))))
    };
    let download = when(is_loaded, move || downloads(app, target, Vec::new()));
    view! { <div class="bar" role="status">{summary}{download}</div>{keyed(is_loaded, body)} }.into_any()
}
