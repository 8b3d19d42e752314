//! The values that this tab gives to variables which have no default. Previews use them, and a run starts from them.

use std::collections::BTreeMap;

use leptos::prelude::*;
use starwright_core::api::AskRun;
use starwright_core::flow::{Flow, Values};
use starwright_core::order::Graph;
use starwright_core::project::{Project, find};

use super::Store;

thread_local! {
    static GIVEN: ArcRwSignal<BTreeMap<String, String>> = ArcRwSignal::default();
}

pub fn given(name: &str) -> Option<String> {
    GIVEN.with(|given| given.read().get(name).cloned())
}

/// `None` takes the value back.
pub fn give(store: Store, name: String, value: Option<String>) {
    if untrack(|| given(&name)) != value {
        GIVEN.with(|given| match value {
            Some(value) => given.write().insert(name, value),
            None => given.write().remove(&name),
        });
        store.data.notify();
    }
}

pub fn carried_by(address: String) -> String {
    let given = GIVEN.with(GetUntracked::get_untracked);
    let Some(text) = serde_json::to_string(&given).ok().filter(|_| !given.is_empty()) else { return address };
    format!("{address}{}set={}", if address.contains('?') { '&' } else { '?' }, js_sys::encode_uri_component(&text))
}

/// Whether neither its default nor the context, whose values these are, gives the variable a value.
pub fn is_open(project: &Project, values: &Values, name: &str) -> bool {
    let is_in_context = values.variables.keys().any(|own| starwright_core::project::same_name(own, name));
    !is_in_context && find(&project.settings.variables, name).is_some_and(|(_, it)| it.default.is_none())
}

/// The context's values, with those given here.
pub fn values(store: Store) -> Values {
    let (mut values, mut given) = (store.values(), GIVEN.with(Get::get));
    given.retain(|name, _| store.with(|project| is_open(project, &values, name)));
    values.variables.extend(given);
    values
}

/// The variables that a run uses, and that it has no value for.
pub fn lacking(store: Store, ask: &AskRun) -> Vec<String> {
    let mut values = untrack(|| store.values());
    values.variables.extend(ask.set.clone());
    store.peek(|project| {
        if ask.resume.is_some() || ask.published || project.settings.variables.values().all(|it| it.default.is_some()) {
            return Vec::new();
        }
        let plan = ask.plan.as_ref().and_then(|name| project.plans.get(name));
        let steps = Graph::new(project).select(plan.map_or(&ask.select, |plan| &plan.run)).unwrap_or_default();
        let used: Vec<_> = steps.into_iter().flat_map(|name| Flow::analyse(project, name, &values).variables).collect();
        let lacks = |name: &&String| used.iter().any(|it| it.name == **name && it.value.is_none());
        project.settings.variables.keys().filter(lacks).cloned().collect()
    })
}
