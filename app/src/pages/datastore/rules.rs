//! A datastore's constraints and filters.

use leptos::prelude::*;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::edit::DatastoreEdit;
use starwright_core::project::{Rule, unique_name};

use super::Form;
use crate::state::Derived;
use crate::ui::{button, choice, each, expression, hint, names, remove_button, text_field};

pub fn filters(form: Form, file: String, problems: Derived<Vec<Diagnostic>>) -> AnyView {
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
        {button("Add filter", add)}
    }
    .into_any()
}

fn kind(rule: &Rule) -> &'static str {
    match rule {
        Rule::PrimaryKey(_) => "Primary key",
        Rule::AlternateKey(_) => "Alternate key",
        Rule::Reference { .. } => "Reference",
        Rule::Check(_) => "Check",
    }
}

pub fn constraints(form: Form, file: String, problems: Derived<Vec<Diagnostic>>) -> AnyView {
    let add = move |prefix: &str, rule: Rule| {
        let name = form.with(|datastore| unique_name(prefix, |name| datastore.constraints.contains_key(name)));
        form.apply(DatastoreEdit::SetRule(name, rule));
    };
    let add_reference = move || {
        if let Some(to) = (form.reference)(form.app) {
            add("reference", Rule::Reference { columns: Vec::new(), to });
        }
    };
    let listed =
        move || form.with(|it| it.constraints.iter().map(|(name, it)| (name.clone(), kind(&it.rule))).collect());
    let place = Place::new(file).at("constraints");
    view! {
        {hint("A load into this datastore fails, and writes nothing, if a row breaks one.")}
        {each(listed, move |(name, kind): (String, _)| constraint(form, place.at(&name), name, kind, problems))}
        <div class="buttons">
            {button("Add alternate key", move || add("alternate_key", Rule::AlternateKey(Vec::new())))}
            {button("Add reference", add_reference)}
            {button("Add check", move || add("check", Rule::Check(String::new())))}
        </div>
    }
    .into_any()
}

fn constraint(
    form: Form,
    place: Place,
    name: String,
    kind: &'static str,
    problems: Derived<Vec<Diagnostic>>,
) -> AnyView {
    let (key, changed, removed) = (name.clone(), name.clone(), name.clone());
    let rule = move || form.with(|datastore| datastore.constraints.get(&key).map(|it| it.rule.clone()));
    let set = move |rule| DatastoreEdit::SetRule(changed.clone(), rule);
    let fields = if let Some(Rule::Check(_)) = rule() {
        let text = move || if let Some(Rule::Check(text)) = rule() { text } else { String::new() };
        expression(form.app, "Check", place.at("check"), problems, text, move |text| form.edit(set(Rule::Check(text))))
    } else {
        let (shown, old, set_columns) = (rule.clone(), rule.clone(), set.clone());
        let commit = move |text: String| {
            form.apply(set_columns(match old() {
                Some(Rule::Reference { to, .. }) => Rule::Reference { columns: names(&text), to },
                Some(Rule::PrimaryKey(_)) => Rule::PrimaryKey(names(&text)),
                _ => Rule::AlternateKey(names(&text)),
            }));
        };
        let columns =
            text_field("Columns", move || shown().map(|rule| rule.columns().join(", ")).unwrap_or_default(), commit);
        let old = rule.clone();
        let to = move || if let Some(Rule::Reference { to, .. }) = rule() { Some(to) } else { None };
        let parent = to().map(|_| {
            let options =
                form.app.store.with(|p| p.datastores.keys().map(|it| (Some(it.clone()), format!("to {it}"))).collect());
            choice("Refers to", options, to, move |to| {
                if let Some((rule, to)) = old().zip(to) {
                    form.apply(set(Rule::Reference { columns: rule.columns().to_vec(), to }));
                }
            })
        });
        view! { {columns.attr("placeholder", "columns, with commas between")}{parent} }.into_any()
    };
    let remove = move || {
        form.apply(DatastoreEdit::RemoveRule(removed.clone()));
    };
    view! {
        <div class="rule">
            <span class="name">{kind}" "<small>{name.clone()}</small></span>
            {fields}
            {remove_button(format!("Remove {name}"), remove)}
        </div>
    }
    .into_any()
}
