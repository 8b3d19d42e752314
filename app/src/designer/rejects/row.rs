//! One reject: its bad cells marked, and the fields in which it is corrected.

use std::collections::BTreeMap;

use leptos::prelude::*;
use starwright_core::api::{Decision, Heading, Reject, RejectStatus, Selection, Traced};
use starwright_core::load::carried::rejects::UNKNOWN_GROUP;
use wasm_bindgen::JsCast;

use super::{View, sources};
use crate::state::Dialog;
use crate::ui::{button, edit_button, failure, keyed, when};

/// What the user has typed while the row is being corrected: by a source's line, if it is for one, and then by column.
pub type Typed = RwSignal<Option<BTreeMap<Option<String>, BTreeMap<String, Option<String>>>>>;

pub fn field(typed: Typed, (line, column): (Option<String>, String), label: String, value: Option<String>) -> AnyView {
    let on_input = move |event| {
        let text = Some(event_target_value(&event)).filter(|text| !text.is_empty());
        typed.write().get_or_insert_default().entry(line.clone()).or_default().insert(column.clone(), text);
    };
    view! { <input type="text" aria-label=label placeholder="null" size="1" spellcheck="false" value=value on:input=on_input /> }.into_any()
}

/// `is_first` tells the columns that stand before the reason. Those `in_sources` stand before them.
pub fn view(tab: View, in_sources: &[String], columns: &[Heading], is_first: &[bool], reject: Reject) -> AnyView {
    let (typed, refusal): (Typed, _) = (RwSignal::new(None), RwSignal::new(None::<String>));
    let (id, status, width) = (reject.id, reject.status, in_sources.len() + columns.len() + 1);
    let can_be_corrected = reject.constraint != UNKNOWN_GROUP || !reject.sources.is_empty();
    let rows = StoredValue::new(reject.sources.clone());
    let only = move || Selection { ids: Some(vec![id]), ..Selection::default() };
    let apply = move || {
        let mut all = typed.get_untracked().unwrap_or_default();
        rows.with_value(|rows| sources::complete(rows, &mut all));
        if all.is_empty() {
            all.insert(None, BTreeMap::new());
        }
        let corrections = all.into_iter().map(|(line, values)| (line, Decision::Correct(values))).collect();
        tab.decide(only(), corrections, move |why| drop(refusal.try_set(Some(why))));
    };
    let start = move || {
        typed.set(Some(BTreeMap::new()));
        request_animation_frame(move || {
            let find = |part: &str| {
                let found = document().query_selector(&format!("[data-reject='{id}'] {part}")).ok()??;
                found.dyn_into::<web_sys::HtmlElement>().ok().filter(|it| it.focus().is_ok())
            };
            // Where no value is to blame, typing must not replace one.
            let found = find(".bad input").or_else(|| find(".suspect input")).or_else(|| find(".actions button"));
            found.and_then(|it| it.dyn_into::<web_sys::HtmlInputElement>().ok()).inspect(|field| field.select());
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
    let form = move || {
        let fields = sources::form(typed, rows.get_value());
        view! { <tr data-reject=id class="sources" on:keydown=on_key><td colspan=width>{fields}</td></tr> }.into_any()
    };
    let origin = reject.origin.as_ref().map(|origin| format!("{origin} · ")).unwrap_or_default();
    let status_word = (status != RejectStatus::Open).then(|| format!("{} · ", status.word()));
    let fate = match status {
        RejectStatus::Dropped => Some("▲ Not loaded: the flow leaves the corrected row out. Trace shows where."),
        RejectStatus::Superseded => {
            Some("▲ Not loaded: the corrected row is now part of another reject, or of a row that waits.")
        }
        _ => None,
    };
    let cells = |wanted: bool| {
        let cells = columns.iter().zip(reject.values.iter().zip(&reject.as_read)).zip(is_first);
        let cells = cells.filter(|(_, is_first)| **is_first == wanted);
        cells.map(|((column, values), _)| cell(typed, &reject, column.name.clone(), values, wanted)).collect_view()
    };
    let trace =
        move || tab.app.dialog.set(Some(Dialog::Trace(Traced::Reject { interface: tab.interface.get_value(), id })));
    view! {
        <tr data-reject=id on:keydown=on_key>
            {in_sources.iter().map(|column| sources::cell(&reject, column)).collect_view()}
            {cells(true)}
            <td class="reason">
                {crate::ui::worded(&reject.reason, &[], None)}
                <small>{status_word}{format!("{origin}since run {}", reject.run)}</small>
                {sources::corrections(&reject.sources)}
                {fate.map(|text| view! { <small class="warning">{text}</small> })}
                {move || refusal.get().map(failure)}
                <div class="actions">{keyed(move || typed.read().is_some(), actions)}{button("Trace", trace)}</div>
            </td>
            {cells(false)}
        </tr>
        {when(move || typed.read().is_some() && !rows.read_value().is_empty(), form)}
    }
    .into_any()
}

fn cell(
    typed: Typed,
    reject: &Reject,
    column: String,
    (value, as_read): (&Option<String>, &Option<String>),
    is_first: bool,
) -> AnyView {
    let is_bad =
        reject.bad_columns.contains(&column) && matches!(reject.status, RejectStatus::Open | RejectStatus::Dismissed);
    let was = (value != as_read).then(|| format!("was {}", as_read.as_deref().unwrap_or("empty")));
    let (value, is_null, is_own) = (value.clone(), value.is_none(), reject.sources.is_empty());
    // A column that a bad value of a source has left unknown isn't to blame.
    let is_marked = is_bad && (is_first || is_own || !is_null);
    let content = move |is_correcting: bool| {
        let (value, column) = (value.clone(), column.clone());
        if !(is_correcting && is_own) {
            let text = value.unwrap_or_else(|| if is_bad { "no value" } else { "null" }.to_owned());
            return view! { {text}{was.clone().map(|was| view! { <small>{was}</small> })} }.into_any();
        }
        field(typed, (None, column.clone()), column, value)
    };
    view! { <td class:bad=is_marked class:null=is_null>{keyed(move || typed.read().is_some(), content)}</td> }
        .into_any()
}
