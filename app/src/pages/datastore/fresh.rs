//! How new a source's rows must be.

use leptos::prelude::*;
use starwright_core::design::edit::DatastoreEdit;
use starwright_core::project::{Fresh, Interval};

use super::Form;
use crate::ui::{choice, heading, hint, keyed, labelled, text_field, when};

/// Nothing for a datastore that has no time to go by.
pub fn view(form: Form) -> AnyView {
    let fresh = move || form.with(|it| it.fresh.clone());
    let column = move || fresh().map(|it| it.column);
    let columns = move || {
        let mut all: Vec<String> = form.with(|datastore| {
            datastore
                .columns
                .iter()
                .filter(|(_, it)| it.data_type.kind().is_time())
                .map(|(name, _)| name.clone())
                .collect()
        });
        all.extend(column().filter(|own| !all.contains(own)));
        all
    };
    let chosen = move |column: Option<String>| {
        let within = untrack(fresh).map_or(Interval::DAY, |it| it.within);
        form.apply(DatastoreEdit::SetFresh(column.map(|column| Fresh { column, within })));
    };
    let set_within = move |text: String| match text.parse() {
        Ok(within) => drop(form.apply(DatastoreEdit::SetFresh(untrack(fresh).map(|it| Fresh { within, ..it })))),
        Err(refusal) => form.app.notices.refuse(refusal),
    };
    let within = move || {
        labelled(
            "Within",
            text_field("Within", move || fresh().map(|it| it.within.to_string()).unwrap_or_default(), set_within),
        )
    };
    let last_seen = move || {
        let (source, column) = ((form.reference)(form.app)?.to_string(), column()?);
        let last = form.app.runs.last.read();
        let seen =
            last.values().flat_map(|(_, step)| &step.freshness).filter(|it| it.source == source && it.column == column);
        let seen = seen.max_by_key(|it| it.checked)?;
        let newest =
            seen.newest_text().map_or("it had no value".to_owned(), |time| format!("its latest value was {time}"));
        Some(match seen.is_stale {
            true => {
                view! { <p class="problem warning">{format!("▲ Stale: at the last run, {newest}.")}</p> }.into_any()
            }
            false => hint(format!("Fresh: at the last run, {newest}.")),
        })
    };
    keyed(columns, move |all: Vec<String>| {
        if all.is_empty() {
            return ().into_any();
        }
        let options =
            [(None, "Not checked".to_owned())].into_iter().chain(all.into_iter().map(|it| (Some(it.clone()), it)));
        view! {
            {heading("Freshness")}
            {hint("A step that reads this datastore warns if the column's latest value is older than you allow.")}
            <div class="fields fresh">
                {labelled("Fresh by", choice("Fresh by", options.collect(), column, chosen))}
                {when(move || fresh().is_some(), within)}
            </div>
            {last_seen}
        }
        .into_any()
    })
}
