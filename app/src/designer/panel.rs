//! Below the canvas: the selection's rows, what is wrong, and how the last load went.

use leptos::prelude::*;

use super::{Designer, last_load, rows};
use crate::pages::href_of_place;
use crate::state::Attempt;
use crate::ui::{hint, keyed, problem_list, when};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Panel {
    #[default]
    Preview,
    Problems,
    Result,
}

impl Designer {
    pub(super) fn attempt(self) -> Option<Attempt> {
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
        Panel::Result => last_load::view(designer),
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
