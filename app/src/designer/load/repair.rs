//! Verify and Reload. Both start by comparing the target with a fresh read, so Reload can show what it would drop.

use futures::FutureExt;
use leptos::prelude::*;
use starwright_core::api::{AskDatastore, AskInterface, Difference, Discrepancy, Question, Verified};
use starwright_core::project::Strategy;

use super::Designer;
use crate::server;
use crate::state::latest;
use crate::ui::{button, differences, edit_button, failure, hint, still_grid, verified};

#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Verify,
    Reload,
}

pub fn view(designer: Designer) -> AnyView {
    let (store, asked) = (designer.app.store, RwSignal::new(None));
    let found = latest(move || {
        asked.get()?;
        store.data.track();
        let datastore = untrack(|| designer.interface(|it| it.target.clone()))?;
        let interface = designer.site.get_untracked().interface;
        let (question, verified) =
            untrack(|| (store.drafted(AskInterface { interface }), store.drafted(AskDatastore { datastore })));
        let is_reload = asked.get() == Some(Asked::Reload);
        let answers = async move {
            let question = if is_reload {
                server::post::<Option<Question>>("reload", question).await.ok().flatten()
            } else {
                None
            };
            Ok((server::post::<Verified>("verify", verified).await?, question))
        };
        Some(answers.boxed_local())
    });
    // An edit or a run ends the question. Any other change of the data asks it again.
    Effect::new(move || {
        designer.app.runs.is_running.track();
        store.with(|_| ());
        asked.set(None);
    });
    let shown = move || {
        Some(match (asked.get()?, found.fresh()) {
            (_, None) => hint("Reading the sources…"),
            (_, Some(Err(error))) => failure(error),
            (Asked::Verify, Some(Ok((found, _)))) => verified(found),
            (Asked::Reload, Some(Ok((found, question)))) => {
                confirmation(designer, found.differences, question, move || asked.set(None))
            }
        })
    };
    let buttons = view! {
        <div class="buttons">
            {button("Verify", move || asked.set(Some(Asked::Verify)))}
            {edit_button("Reload…", move || asked.set(Some(Asked::Reload)))}
            <span class="soft">"Both read the sources from the start. Verify changes nothing."</span>
        </div>
        <div class="verdict" role="status">{shown}</div>
    };
    (!store.is_link()).then_some(buttons).into_any()
}

fn confirmation(
    designer: Designer,
    found: Option<Result<Vec<Difference>, String>>,
    question: Option<Question>,
    close: impl Fn() + crate::ui::Shared + Copy,
) -> AnyView {
    let has_members = designer.interface(|it| it.load.strategy.is_some_and(Strategy::has_members));
    let is_dropped = |it: &Difference| it.kind == Discrepancy::Extra || (it.kind == Discrepancy::Kept && !has_members);
    let body = match found.unwrap_or(Ok(Vec::new())) {
        Err(error) => {
            view! { {failure(error)}{hint("So what a reload would drop can't be shown yet. It will ask first.")} }
                .into_any()
        }
        Ok(found) => {
            let (dropped, others): (Vec<_>, Vec<_>) = found.into_iter().partition(is_dropped);
            let words = match &question {
                Some(question) => format!("{}.", question.message.replacen('a', "A", 1)),
                None if has_members => "A reload drops nothing. Every key and all history stay.".to_owned(),
                None => "A reload drops nothing.".to_owned(),
            };
            let rows = dropped.into_iter().filter(|_| question.is_some()).map(|it| still_grid(it.rows)).collect_view();
            let mended = differences(others.into_iter().filter(|it| it.kind.is_fault()).collect());
            view! { <p><b>{words}</b></p>{rows}{mended} }.into_any()
        }
    };
    let drops = question.is_some();
    let action = if drops { "Go ahead and reload" } else { "Reload" };
    let reload = move |_| {
        close();
        designer.app.runs.reload(designer.site.get_untracked().interface, question.as_ref());
    };
    view! {
        {body}
        <div class="buttons">
            <button type="button" class=if drops { "danger" } else { "primary" } on:click=reload>{action}</button>
            {button("Cancel", close)}
        </div>
    }
    .into_any()
}
