//! A datastore's filters.

use leptos::prelude::*;
use starwright_core::design::edit::DatastoreEdit;
use starwright_core::diagnostic::{Diagnostic, Place};

use super::Form;
use crate::state::Derived;
use crate::ui::{each, edit_button, expression, hint, remove_button};

pub fn view(form: Form, file: String, problems: Derived<Vec<Diagnostic>>) -> AnyView {
    let place = Place::new(file).at("filters");
    let all = move || form.with(|datastore| datastore.filters.clone());
    let replaced = move |index: usize, with: Option<String>| {
        let kept =
            all().into_iter().enumerate().filter_map(|(i, text)| if i == index { with.clone() } else { Some(text) });
        DatastoreEdit::SetFilters(kept.collect())
    };
    let last = place.clone();
    let add = move || {
        form.app.focus.set(Some(last.at(all().len())));
        form.apply(DatastoreEdit::SetFilters([all(), vec![String::new()]].concat()));
    };
    let filter = move |index: usize| {
        let text = move || all().get(index).cloned().unwrap_or_default();
        let editor = expression(form.app, "Filter", place.at(index), problems, text, move |text| {
            form.edit(replaced(index, Some(text)))
        });
        let remove = move || {
            form.apply(replaced(index, None));
        };
        view! { <div class="rule">{editor}{remove_button("Remove filter".to_owned(), remove)}</div> }.into_any()
    };
    view! {
        {hint("Wherever this datastore is a source, only the rows that meet every filter are read.")}
        {each(move || (0..all().len()).collect(), filter)}
        {edit_button("Add filter", add)}
    }
    .into_any()
}
