//! One reject: its bad cells marked, and the fields in which it is corrected.

use std::collections::BTreeMap;

use leptos::prelude::*;
use starwright_core::api::{Decision, Heading, Reject, RejectStatus, Selection};
use starwright_core::load::carried::rejects::UNKNOWN_GROUP;
use wasm_bindgen::JsCast;

use super::View;
use crate::ui::{button, edit_button, failure, keyed};

/// What the user has typed, by column, while the row is being corrected.
type Typed = RwSignal<Option<BTreeMap<String, Option<String>>>>;

pub fn view(tab: View, columns: Vec<Heading>, reject: Reject) -> AnyView {
    let (typed, refusal): (Typed, _) = (RwSignal::new(None), RwSignal::new(None::<String>));
    let (id, status, can_be_corrected) = (reject.id, reject.status, reject.constraint != UNKNOWN_GROUP);
    let only = move || Selection { ids: Some(vec![id]), ..Selection::default() };
    let apply = move || {
        let correction = Decision::Correct(typed.get_untracked().unwrap_or_default());
        tab.decide(only(), correction, move |why| drop(refusal.try_set(Some(why))));
    };
    let start = move || {
        typed.set(Some(BTreeMap::new()));
        request_animation_frame(move || {
            let find =
                |cell: &str| document().query_selector(&format!("[data-reject='{id}'] {cell} input")).ok().flatten();
            if let Some(field) =
                find(".bad").or_else(|| find("td")).and_then(|field| field.dyn_into::<web_sys::HtmlInputElement>().ok())
            {
                let _ = field.focus().map(|()| field.select());
            }
        });
    };
    let cancel = move || {
        typed.set(None);
        refusal.set(None);
    };
    let on_key = move |event: web_sys::KeyboardEvent| match event.key().as_str() {
        "Enter" if event.target().is_some_and(|target| target.has_type::<web_sys::HtmlInputElement>()) => apply(),
        "Escape" => cancel(),
        _ => {}
    };
    let actions = move |is_correcting| match status {
        _ if is_correcting => view! { {button("Apply", apply)}{button("Cancel", cancel)} }.into_any(),
        RejectStatus::Open => {
            let dismiss = edit_button("Dismiss", move || tab.decide_plainly(only(), Decision::Dismiss));
            view! { {can_be_corrected.then(|| edit_button("Correct", start))}{dismiss} }.into_any()
        }
        _ => edit_button("Reopen", move || tab.decide_plainly(only(), Decision::Reopen)),
    };
    let (class, glyph) = match status {
        RejectStatus::Open => ("state warning", "▲ "),
        RejectStatus::Corrected | RejectStatus::Loaded => ("state ok", "✓ "),
        RejectStatus::Dismissed => ("state soft", "– "),
    };
    let origin = reject.origin.as_ref().map(|origin| format!(" · {origin}")).unwrap_or_default();
    let cells = columns.into_iter().zip(reject.values.iter().zip(&reject.as_read));
    let cells = cells.map(|(column, values)| cell(typed, &reject, column.name, values)).collect_view();
    view! {
        <tr data-reject=id on:keydown=on_key>
            <td class="reason">
                {reject.reason.clone()}
                <small>
                    <span class=class><span aria-hidden="true">{glyph}</span>{status.word()}</span>
                    {format!(" · {} · since run {}{origin}", reject.constraint, reject.run)}
                </small>
                {move || refusal.get().map(failure)}
            </td>
            {cells}
            <td class="actions">{keyed(move || typed.read().is_some(), actions)}</td>
        </tr>
    }
    .into_any()
}

fn cell(
    typed: Typed,
    reject: &Reject,
    column: String,
    (value, as_read): (&Option<String>, &Option<String>),
) -> AnyView {
    let is_bad =
        reject.bad_columns.contains(&column) && matches!(reject.status, RejectStatus::Open | RejectStatus::Dismissed);
    let was = (value != as_read).then(|| format!("was {}", as_read.as_deref().unwrap_or("empty")));
    let (value, is_null) = (value.clone(), value.is_none());
    let content = move |is_correcting: bool| {
        let (value, column) = (value.clone(), column.clone());
        if !is_correcting {
            let text = value.unwrap_or_else(|| if is_bad { "no value" } else { "null" }.to_owned());
            return view! { {text}{was.clone().map(|was| view! { <small>{was}</small> })} }.into_any();
        }
        let label = column.clone();
        let on_input = move |event| {
            let text = Some(event_target_value(&event)).filter(|text| !text.is_empty());
            typed.write().get_or_insert_default().insert(column.clone(), text);
        };
        view! { <input type="text" aria-label=label placeholder="null" size="1" spellcheck="false" value=value on:input=on_input /> }.into_any()
    };
    view! { <td class:bad=is_bad class:null=is_null>{keyed(move || typed.read().is_some(), content)}</td> }.into_any()
}
