//! The rows of the sources that a reject was made of, which are what a correction changes.

use std::collections::{BTreeMap, BTreeSet};

use leptos::prelude::*;
use starwright_core::api::{Reject, SourceRow, SourceValue};

use super::row::{Typed, field};
use crate::ui::hint;

fn name(row: &SourceRow, value: &SourceValue) -> String {
    format!("{}.{}", row.alias, value.column)
}

/// The values that are bad, or were until they were corrected, each with its column's name.
fn bad_values(reject: &Reject) -> impl Iterator<Item = (String, &SourceValue)> {
    let all = reject.sources.iter().flat_map(|row| row.values.iter().map(move |value| (name(row, value), value)));
    all.filter(|(_, value)| value.is_bad || value.value != value.as_read)
}

pub fn bad_columns(rejects: &[Reject]) -> Vec<String> {
    let names: BTreeSet<String> = rejects.iter().flat_map(bad_values).map(|(name, _)| name).collect();
    names.into_iter().collect()
}

/// For one of the [`bad_columns`].
pub fn cell(reject: &Reject, column: &str) -> AnyView {
    let value = bad_values(reject).find(|(name, _)| name == column).map(|(_, value)| value);
    let (is_bad, text) = (value.is_some_and(|it| it.is_bad), value.and_then(|it| it.value.clone()));
    view! { <td class:bad=is_bad>{text}</td> }.into_any()
}

/// What has been corrected, in a line each.
pub fn corrections(rows: &[SourceRow]) -> AnyView {
    let text = |value: &Option<String>| value.clone().unwrap_or_else(|| "empty".to_owned());
    let changed = rows.iter().flat_map(|row| &row.values).filter(|it| it.value != it.as_read);
    changed
        .map(|it| view! { <small>{format!("{}: {} → {}", it.column, text(&it.as_read), text(&it.value))}</small> })
        .collect_view()
        .into_any()
}

/// A line that is no row needs every value, so those that the user has left stand as they are shown.
pub fn complete(rows: &[SourceRow], typed: &mut BTreeMap<Option<String>, BTreeMap<String, Option<String>>>) {
    for row in rows.iter().filter(|row| row.values.iter().all(|it| it.is_bad)) {
        let Some(values) = typed.get_mut(&Some(row.line.clone())) else { continue };
        row.values.iter().for_each(|it| _ = values.entry(name(row, it)).or_insert_with(|| it.value.clone()));
    }
}

pub fn form(typed: Typed, rows: Vec<SourceRow>) -> AnyView {
    let has_bad_value = rows.iter().flat_map(|row| &row.values).any(|it| it.is_bad);
    let one = |row: &SourceRow| {
        let value = |value: &SourceValue| {
            let label =
                if rows.len() == 1 { value.column.clone() } else { format!("{} in {}", value.column, row.line) };
            let field = field(typed, (Some(row.line.clone()), name(row, value)), label, value.value.clone());
            let is_suspect = value.is_suspect && !has_bad_value;
            view! { <label class:bad=value.is_bad class:suspect=is_suspect><small>{value.column.clone()}</small>{field}</label> }
        };
        view! { <div class="line"><b>{row.line.clone()}</b>{row.values.iter().map(value).collect_view()}</div> }
    };
    view! {
        {hint("Write each value as the source would. The next load takes the row through the whole flow again.")}
        {rows.iter().map(one).collect_view()}
    }
    .into_any()
}
