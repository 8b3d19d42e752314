//! A plan's schedule as it is being edited, and as the scheduler keeps it.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskPause, Outlook, Scheduled};
use starwright_core::project::{Plan, Schedule};
use starwright_core::words::counted;

use super::Form;
use crate::pages::runs::{IDLE, followed, unanswered};
use crate::pages::versions;
use crate::server;
use crate::state::{Derived, Page};
use crate::ui::{choice, hint, keyed, labelled, when};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Never,
    Every,
    Cron,
}

fn kind(plan: &Plan) -> Kind {
    plan.schedule
        .as_ref()
        .map_or(Kind::Never, |schedule| if schedule.cron.is_some() { Kind::Cron } else { Kind::Every })
}

pub fn fields(form: Form, outlook: Derived<Outlook>) -> AnyView {
    let kinds = [(Kind::Never, "By hand only"), (Kind::Every, "At an interval"), (Kind::Cron, "At set times (cron)")];
    let chosen = move |kind| {
        form.change(|plan| {
            let usual = Schedule { context: plan.schedule.take().and_then(|it| it.context), ..Schedule::default() };
            plan.schedule = match kind {
                Kind::Never => None,
                Kind::Every => Some(Schedule { every: "1 hour".parse().ok(), ..usual }),
                Kind::Cron => Some(Schedule { cron: Some("0 2 * * *".to_owned()), ..usual }),
            };
        });
    };
    let rule = move |kind| match kind {
        Kind::Never => ().into_any(),
        Kind::Every => form.field(
            "Every",
            "5 minutes",
            |plan| Some(plan.schedule.as_ref()?.every?.to_string()),
            |plan, text| {
                plan.schedule.get_or_insert_default().every = Some(text.parse()?);
                Ok(())
            },
        ),
        Kind::Cron => form.field(
            "Minute, hour, day, month, weekday",
            "0 2 * * *",
            |plan| plan.schedule.as_ref()?.cron.clone(),
            |plan, text| {
                plan.schedule.get_or_insert_default().cron = Some(text);
                Ok(())
            },
        ),
    };
    let named = form.part(|plan| plan.schedule.as_ref()?.context.clone());
    let contexts = move || {
        let mut names: Vec<String> = form.app.store.with(|project| project.settings.contexts.keys().cloned().collect());
        names.extend(named().filter(|name| !names.contains(name)));
        if form.plan.with(kind) == Kind::Never { Vec::new() } else { names }
    };
    let context = move |names: Vec<String>| {
        let options = [(None, "The server's own".to_owned())]
            .into_iter()
            .chain(names.iter().map(|it| (Some(it.clone()), it.clone())));
        let chosen = move |name| form.change(|plan| plan.schedule.get_or_insert_default().context = name);
        (!names.is_empty())
            .then(|| labelled("In the context", choice("In the context", options.collect(), named, chosen)))
            .into_any()
    };
    let next = move || {
        Some(outlook.get().next).filter(|next| !next.is_empty()).map(|next| times("Its next times would be", next))
    };
    view! {
        <div class="fields">
            {labelled("Starts", choice("Starts", kinds.map(|(kind, text)| (kind, text.to_owned())).to_vec(), form.part(kind), chosen))}
            {keyed(form.part(kind), rule)}
            {keyed(contexts, context)}
        </div>
        {next}
    }
    .into_any()
}

fn times(title: &'static str, times: Vec<String>) -> AnyView {
    view! { {hint(title)}<ul class="times" aria-label=title>{times.into_iter().map(|time| view! { <li>{time}</li> }).collect_view()}</ul> }.into_any()
}

pub fn scheduler(form: Form) -> AnyView {
    let (app, name) = (form.app, form.name);
    let found = followed(app, "schedules".to_owned(), |_: &Vec<Scheduled>| IDLE);
    let own =
        Derived::new(move || Some(found.answer.get()?.ok()?.into_iter().find(|it| it.plan == *name.read_value())));
    let is_paused = move || own.get().flatten().is_some_and(|own| own.is_paused);
    let toggle = move |_| {
        let ask = AskPause { plan: name.get_value(), is_paused: !untrack(is_paused) };
        spawn_local(async move {
            server::put::<Scheduled>("schedules", ask)
                .await
                .err()
                .into_iter()
                .for_each(|error| app.notices.refuse(error));
            app.store.data.notify();
        });
    };
    let state = move || {
        Some(match own.get()? {
            None if form.plan.with(kind) == Kind::Never => hint("This plan has no schedule."),
            None => hint("This schedule starts once the project is published."),
            Some(Scheduled { version, schedule, context, is_paused, next, .. }) => {
                let (class, word) = if is_paused { ("state warning", "▲ Paused") } else { ("state ok", "✓ On") };
                let context = context.map(|name| format!(", in the context {name}")).unwrap_or_default();
                view! {
                    <p><span class=class>{word}</span>{format!(" · version {version}, {schedule}{context}")}</p>
                    {next.first().map(|next| hint(format!("Next: {next}")))}
                }
                .into_any()
            }
        })
    };
    let published = versions::published(app);
    let behind = move || {
        let text = match published.behind.get()? {
            None => "Publish the project".to_owned(),
            Some(0) => return None,
            Some(count) => format!("Review and publish {}", counted(count, "changed file")),
        };
        Some(view! { <a href=Page::Versions.href()>{text}</a> })
    };
    let pause = move || {
        view! { <button type="button" data-edits on:click=toggle>{move || if is_paused() { "Unpause" } else { "Pause" }}</button> }
            .into_any()
    };
    view! {
        <div class="scheduler">
            {unanswered(found)}
            {state}
            <div class="facts">{when(move || own.get().flatten().is_some(), pause)}{behind}</div>
        </div>
    }
    .into_any()
}
