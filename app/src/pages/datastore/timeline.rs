//! A dimension's members, and the versions of the chosen one from left to right.

use leptos::prelude::*;
use starwright_core::api::{AskMembers, AskVersions, Found, Member, Rows};
use starwright_core::design::browse::{Period, Timeline, VersionValue};
use starwright_core::project::DatastoreRef;
use starwright_core::words::{counted, grouped};
use web_sys::KeyboardEvent;

use super::search::{self, asked, reveal};
use crate::state::{App, Derived};
use crate::ui::{failure, hint};

pub fn view(app: App, reference: DatastoreRef) -> AnyView {
    let (shape, search, picked) = (search::shape(app, reference.clone()), RwSignal::default(), RwSignal::new(None));
    let datastore = reference.clone();
    let found = asked::<_, Found<Member>>(app, shape, "members", move || {
        Some(AskMembers { datastore: datastore.clone(), search: search.get() })
    });
    let members =
        Derived::new(move || found.answer.get().and_then(Result::ok).map(|it| it.1.items).unwrap_or_default());
    let position =
        Derived::new(move || members.read().iter().position(|it| picked.read().as_ref() == Some(&it.key)).unwrap_or(0));
    let chosen = Derived::new(move || members.read().get(position.get()).map(|it| it.key.clone()));
    let versions = asked::<_, Rows>(app, shape, "versions", move || {
        Some(AskVersions { datastore: reference.clone(), key: chosen.get()? })
    });
    let pick = move |index: usize| {
        if let Some(member) = members.get_untracked().into_iter().nth(index) {
            picked.set(Some(member.key));
            reveal(&format!("member-{index}"));
        }
    };
    let keys = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "ArrowDown" => pick(position.get_untracked() + 1),
            "ArrowUp" => pick(position.get_untracked().saturating_sub(1)),
            _ => return,
        }
        event.prevent_default();
    };
    let option = move |(index, Member { key, label, versions }): (usize, Member)| {
        view! {
            <li role="option" id=format!("member-{index}") aria-selected=move || (position.get() == index).to_string() on:click=move |_| pick(index)>
                <b class="name">{key.join(" · ")}</b>
                <span class="name soft">{label}</span>
                <small>{counted(versions, "version")}</small>
            </li>
        }
    };
    let list = move || {
        let members = members.get();
        (!members.is_empty()).then(|| {
            view! {
                <ul role="listbox" aria-label="Members" tabindex="0" aria-activedescendant=move || format!("member-{}", position.get())>
                    {members.into_iter().enumerate().map(option).collect_view()}
                </ul>
            }
        })
    };
    let extent = move || {
        let (_, Found { items, total }) = found.answer.get()?.ok()?;
        (total > items.len() as u64).then(|| format!("{} of {}", items.len(), counted(total, "member")))
    };
    let shown = move || match (found.answer.get(), versions.answer.get()) {
        (Some(Err(error)), _) | (_, Some(Err(error))) => failure(error),
        (Some(Ok((ask, found))), _) if found.total == 0 => {
            hint(if ask.search.is_empty() { "No members are loaded yet." } else { "No member matches." })
        }
        (_, Some(Ok((ask, rows)))) => shape.get().map(|it| table(&ask.key, &rows, Timeline::of(&it, &rows))).into_any(),
        _ => hint("Reading…"),
    };
    let is_busy = move || (found.is_busy.get() || versions.is_busy.get()).to_string();
    view! {
        <div class="answer history">
            <div class="members" on:keydown=keys>{search::field(search)}{list}<small role="status">{extent}</small></div>
            <div class="timeline" tabindex="0" role="group" aria-label="Versions" aria-busy=is_busy>{shown}</div>
        </div>
    }
    .into_any()
}

fn table(key: &[String], rows: &Rows, Timeline { attributes, periods }: Timeline) -> AnyView {
    let heading = |Period { from, to, surrogate_key, values }: &Period| {
        let until = to.as_ref().map_or("until now".to_owned(), |to| format!("until {to}"));
        let what = if values.is_none() {
            Some("absent".to_owned())
        } else {
            surrogate_key.as_ref().map(|it| format!("key {it}"))
        };
        view! {
            <th scope="col" class:absent=values.is_none() class:current=to.is_none()>
                {from.clone().unwrap_or_else(|| "From the start".to_owned())}
                <small>{what.into_iter().chain([until]).collect::<Vec<_>>().join(" · ")}</small>
            </th>
        }
    };
    let cell = |value: Option<&VersionValue>| {
        let Some(VersionValue { text, has_changed }) = value else {
            return view! { <td class="absent"></td> }.into_any();
        };
        let (is_null, text) = (text.is_none(), text.clone().unwrap_or_else(|| "null".to_owned()));
        let text = if *has_changed { view! { <ins title="Changed">{text}</ins> }.into_any() } else { text.into_any() };
        view! { <td class:null=is_null>{text}</td> }.into_any()
    };
    let row = |(index, name): (usize, String)| {
        let cells = periods.iter().map(|period| cell(period.values.as_ref().and_then(|values| values.get(index))));
        view! { <tr><th scope="row">{name}</th>{cells.collect_view()}</tr> }
    };
    let is_cut = rows.total > rows.rows.len() as u64;
    view! {
        {is_cut.then(|| hint(format!("The latest {} of {} versions.", rows.rows.len(), grouped(rows.total))))}
        <table>
            <thead><tr><th scope="col">{key.join(" · ")}</th>{periods.iter().map(heading).collect_view()}</tr></thead>
            <tbody>{attributes.into_iter().enumerate().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}
