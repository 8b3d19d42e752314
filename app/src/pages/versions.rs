//! Publishing: what differs from a published version, and going back to one.

use futures::FutureExt;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskPublish, Failure, Version};
use starwright_core::design::edit::Edit;
use starwright_core::project::Files;
use starwright_core::words::counted;

use super::href_of_place;
use super::runs::{IDLE, followed, local_time, unanswered};
use crate::server;
use crate::shell::compared;
use crate::state::{App, Derived, Latest, latest};
use crate::ui::{each, edit_button, failure, heading, hint, problem_list, when};

#[derive(Clone, Copy)]
pub struct Published {
    list: Latest<Vec<Version>>,
    last: Derived<Option<u32>>,
    /// The project's files as they are here, saved or not.
    files: Derived<Files>,
    /// Once it is known: how many files differ from the last version, if there is one.
    pub behind: Derived<Option<Option<u64>>>,
}

pub fn published(app: App) -> Published {
    let list = followed(app, "published".to_owned(), |_: &Vec<Version>| IDLE);
    let last = Derived::new(move || list.answer.read().iter().flatten().flatten().next().map(|last| last.number));
    let files = Derived::new(move || app.store.workspace.read().files());
    let version = fetched(last);
    let behind = Derived::new(move || match last.get() {
        None => list.answer.read().as_ref()?.as_ref().ok().map(|_| None),
        Some(_) => Some(Some(version.fresh()?.ok()?.differences(&files.read()).len() as u64)),
    });
    Published { list, last, files, behind }
}

fn fetched(number: Derived<Option<u32>>) -> Latest<Version> {
    latest(move || {
        let route = format!("published/{}", number.get()?);
        Some(async move { Ok(server::get(&route).await?) }.boxed_local())
    })
}

pub fn view(app: App) -> AnyView {
    let Published { list, last, files, behind } = published(app);
    let (chosen, note, refusal) = (RwSignal::new(None), RwSignal::new(String::new()), RwSignal::new(None::<Failure>));
    let shown = Derived::new(move || chosen.get().or(last.get()));
    let version = fetched(shown);
    let publish = move |from: Option<u32>| {
        let ask = AskPublish { note: if from.is_some() { String::new() } else { note.get_untracked() }, from };
        spawn_local(async move {
            if from.is_none() && !app.store.save().await {
                return;
            }
            let reply = server::post::<Option<Version>>("published", ask).await;
            app.notices.clear();
            match &reply {
                Ok(Some(version)) => app
                    .notices
                    .tell(format!("Published version {}. The scheduler runs it from now on.", version.number)),
                Ok(None) => app.notices.tell("The published version is the same already."),
                Err(_) => {}
            }
            if reply.is_ok() {
                note.try_set(String::new());
                chosen.try_set(None);
            }
            refusal.try_set(reply.err().map(|error| error.failure));
            app.store.data.notify();
        });
    };
    let restore = move || {
        let Some(Ok(version)) = untrack(|| version.fresh()) else { return };
        if app.store.apply(Edit::Restore(version.files)) {
            app.notices.tell(format!(
                "The project is now as it was in version {}. Save keeps that, and Undo takes it back.",
                version.number
            ));
        }
    };
    let state = move || {
        Some(match (behind.get()?, last.get().unwrap_or_default()) {
            (None, _) => "Nothing is published yet, so no schedule runs.".to_owned(),
            (Some(0), last) => format!("Version {last} is published, and the project is the same."),
            (Some(count), last) => {
                format!("Version {last} is published. Since then, {} changed.", counted(count, "file"))
            }
        })
    };
    let row = move |(number, time, note): (u32, String, String)| {
        let is_last = move || last.get() == Some(number);
        let again = move || {
            edit_button("Publish again", move || publish(Some(number)))
                .attr("aria-label", format!("Publish again version {number}"))
                .into_any()
        };
        view! {
            <li>
                <button type="button" class="link" title="Compare with the project" aria-pressed=move || (shown.get() == Some(number)).to_string() on:click=move |_| chosen.set(Some(number))>
                    {format!("Version {number}")}
                </button>
                <span class="name">{when(is_last, || super::runs::tags(vec!["published".to_owned()]))}{note}</span>
                <small>{time}</small>
                {when(move || !is_last(), again)}
            </li>
        }
        .into_any()
    };
    let rows = move || {
        let row = |it: &Version| (it.number, local_time(it.published), it.note.clone());
        list.answer.read().iter().flatten().flatten().map(row).collect::<Vec<_>>()
    };
    let differences = move || {
        let (version, files) = match version.fresh()? {
            Ok(version) => (version, files.get()),
            Err(error) => return Some(failure(error)),
        };
        let (title, all) = (format!("Version {}", version.number), version.differences(&files));
        let tables = all.iter().map(|(path, sides)| compared(path, *sides, [&title, "The project"])).collect_view();
        Some(match all.is_empty() {
            true => hint(format!("Nothing differs from version {}.", version.number)),
            false => view! {
                <div class="title">{hint(format!("From version {} to the project as it is here.", version.number))}{edit_button("Restore that version's files", restore)}</div>
                <div class="versions">{tables}</div>
            }
            .into_any(),
        })
    };
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        publish(None);
    };
    view! {
        <main class="page publishing">
            <h2>"Publish"</h2>
            {hint("The scheduler runs only the last published version, so a half-made edit never reaches a night's load.")}
            {unanswered(list)}
            <p role="status">{state}</p>
            <form class="new" data-edits on:submit=submit>
                <input type="text" aria-label="Note" placeholder="A note on what has changed" bind:value=note />
                <button class="primary" title="Saves, checks, then publishes" disabled=move || behind.get() == Some(Some(0))>"Publish"</button>
            </form>
            {move || refusal.get().map(|it| (failure(it.message), problem_list(&it.diagnostics, |it| href_of_place(&it.place))))}
            <div hidden=move || last.get().is_none()>
                {heading("Versions")}
                <ul class="list">{each(rows, row)}</ul>
                {heading("Differences")}
                {differences}
            </div>
        </main>
    }
    .into_any()
}
