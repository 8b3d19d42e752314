//! The project's own strategies on the Load tab, and the options of the chosen one.

use leptos::prelude::*;
use starwright_core::design::edit::LoadEdit;
use starwright_core::project::{Object, OptionKind, OptionValue, find};

use super::change;
use crate::designer::Designer;
use crate::pages::href_of_place;
use crate::state::Page;
use crate::ui::{each, heading, keyed, problem_list, text_field};

/// They go on from the built-in ones.
pub fn choices(designer: Designer) -> AnyView {
    let all = move || {
        designer
            .app
            .store
            .with(|p| Vec::from_iter(p.strategies.iter().map(|(name, it)| (name.clone(), it.description.clone()))))
    };
    let one = move |(name, description): (String, String)| {
        let (own, chosen) = (name.clone(), name.clone());
        let is_chosen = move || designer.interface(|it| it.load.own_strategy() == Some(own.as_str()));
        let choose = move |_| change(designer, LoadEdit::OwnStrategy(chosen.clone()));
        view! {
            <label class="option">
                <input type="radio" name="strategy" prop:checked=is_chosen on:change=choose />
                <b>{name}</b><span class="soft">{description}</span>
            </label>
        }
        .into_any()
    };
    each(all, one)
}

fn option(designer: Designer, (name, kind, default, description): (String, String, String, String)) -> AnyView {
    let (own, key) = (name.clone(), name.clone());
    let shown = move || {
        designer.interface(|it| find(&it.load.options, &own).map(|(_, it)| it.items().join(", ")).unwrap_or_default())
    };
    let field =
        text_field(format!("Option {name}"), shown, move |text| change(designer, LoadEdit::Option(key.clone(), text)));
    let list = OptionKind::try_from(kind.clone()).is_ok_and(|kind| kind.names_columns()).then_some("target-columns");
    let meaning = if description.is_empty() { kind } else { format!("{kind} · {description}") };
    view! {
        <label class="check own-option">
            <code>{name}</code>{field.attr("placeholder", default).attr("list", list)}<span class="soft">{meaning}</span>
        </label>
    }
    .into_any()
}

pub fn settings(designer: Designer) -> AnyView {
    let store = designer.app.store;
    let chosen = move || {
        let name = designer.interface(|it| it.load.own_strategy().map(str::to_owned));
        name.filter(|name| store.with(|project| project.strategies.contains_key(name)))
    };
    keyed(chosen, move |name| {
        let Some(name) = name else { return ().into_any() };
        let (own, file) = (name.clone(), Object::Strategy(name.clone()).file());
        let options = move || {
            store.with(|project| {
                let options = project.strategies.get(&own).into_iter().flat_map(|it| &it.options);
                let default = |value: &Option<_>| value.iter().map(|it: &OptionValue| it.items().join(", ")).collect();
                Vec::from_iter(options.map(|(name, it)| {
                    (name.clone(), String::from(it.kind.clone()), default(&it.default), it.description.clone())
                }))
            })
        };
        let columns = move || {
            let names =
                store.with(|p| Vec::from_iter(designer.site.read().result_columns(p).into_iter().map(str::to_owned)));
            names.into_iter().map(|name| view! { <option value=name></option> }).collect_view()
        };
        let problems = move || {
            let own = designer.analysis.problems.get().into_iter().filter(|it| it.place.file == file);
            problem_list(&Vec::from_iter(own), |it| href_of_place(&it.place))
        };
        view! {
            {heading("Your strategy")}
            {each(options, move |it| option(designer, it))}
            <datalist id="target-columns">{columns}</datalist>
            <p class="hint"><a href=Page::Strategy(name.clone()).href()>"Edit the strategy "{name.clone()}</a></p>
            {problems}
        }
        .into_any()
    })
}
