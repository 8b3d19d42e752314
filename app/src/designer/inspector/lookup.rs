//! What a lookup matches: columns, a time, and a band.

use leptos::prelude::*;
use starwright_core::design::canvas::Part;
use starwright_core::design::edit::{DatasetEdit, Edit};
use starwright_core::design::propose::band_ends;
use starwright_core::diagnostic::Place;
use starwright_core::project::{Datastore, Lookup, Range, find};

use super::{alias_field, remove};
use crate::designer::{Designer, measures, outcomes};
use crate::state::Page;
use crate::ui::{
    Shared, checkbox, choice, each, expression, heading, hint, keyed, labelled, problem_list, remove_button,
    text_field, when,
};

#[derive(Clone, Copy)]
struct Form {
    designer: Designer,
    alias: StoredValue<String>,
}

impl Form {
    fn get(self) -> Option<Lookup> {
        let alias = self.alias.try_get_value()?;
        self.designer.dataset(|it| it.lookups.get(&alias).cloned())
    }

    fn read<T: Default>(self, read: impl FnOnce(Lookup) -> T) -> T {
        self.get().map(read).unwrap_or_default()
    }

    fn datastore<T: Default>(self, read: impl FnOnce(&Datastore) -> T) -> T {
        let found =
            self.get().and_then(|it| self.designer.app.store.with(|all| all.datastores.get(&it.datastore).cloned()));
        found.map(|datastore| read(&datastore)).unwrap_or_default()
    }

    fn columns(self) -> Vec<String> {
        self.datastore(|it| it.columns.keys().cloned().collect())
    }

    fn edit(self, change: impl FnOnce(&mut Lookup)) -> Option<Edit> {
        let mut lookup = untrack(|| self.get())?;
        change(&mut lookup);
        Some(self.designer.site.get_untracked().edit(DatasetEdit::SetLookup(self.alias.get_value(), lookup)))
    }

    fn apply(self, change: impl FnOnce(&mut Lookup)) {
        if let Some(edit) = self.edit(change) {
            self.designer.app.store.apply(edit);
        }
    }

    fn place(self, keys: &[&str]) -> Place {
        let own = untrack(|| self.designer.place(&Part::Source(self.alias.get_value()).into()));
        keys.iter().fold(own, |place, key| place.at(key))
    }

    /// Of the expression that these keys lead to.
    fn editor(self, label: &'static str, keys: &[&str]) -> AnyView {
        let (place, keys) = (self.place(keys), keys.iter().map(ToString::to_string).collect::<Vec<_>>());
        let index = move |lookup: &Lookup| lookup.texts().position(|(own, _)| own == keys);
        let own = index.clone();
        let text = move || self.read(|it| Some(it.texts().nth(own(&it)?)?.1.clone())).unwrap_or_default();
        let edit = move |text| {
            self.edit(|it| {
                if let Some(slot) = index(it).and_then(|index| it.texts_mut().nth(index)) {
                    *slot = text;
                }
            })
        };
        expression(self.designer.app, label, place, self.designer.analysis.problems, text, edit)
    }
}

pub fn view(designer: Designer, alias: String) -> AnyView {
    let form = Form { designer, alias: StoredValue::new(alias.clone()) };
    let link = move || {
        form.get()
            .map(|it| view! { <a href=Page::Datastore(it.datastore.clone()).href()>{it.datastore.to_string()}</a> })
    };
    let place = form.place(&[]);
    // An expression's editor shows its own.
    let problems = move || {
        let edited: Vec<_> = form.read(|it| it.texts().map(|(keys, _)| form.place(&keys)).collect());
        let mut found = designer.analysis.problems.get();
        found.retain(|it| it.place.is_within(&place) && !edited.contains(&it.place));
        problem_list(&found, |_| None)
    };
    let describe = move |text| form.apply(|it| it.description = text);
    view! {
        <h2>{alias.clone()}</h2>
        <p class="hint">"Looks up one row of "{link}</p>
        {problems}
        {matches(form)}
        {time(form)}
        {band(form)}
        {outcomes::table(designer, alias.clone())}
        {measures::profile(designer)}
        {heading("Lookup")}
        {alias_field(designer, alias)}
        {labelled("Description", text_field("Description", move || form.read(|it| it.description), describe))}
        {order(form)}
        <div class="buttons">{remove(designer, "Remove lookup")}</div>
    }
    .into_any()
}

fn matches(form: Form) -> AnyView {
    let one = move |column: String| {
        let (own, label) = (column.clone(), format!("Match on {column}"));
        let unmatch = move || form.apply(|it| drop(it.matches.shift_remove(&own)));
        view! {
            <div class="term" role="group" aria-label=label>
                <p><code>{column.clone()}" ="</code>{remove_button(format!("Stop matching on {column}"), unmatch)}</p>
                {form.editor("Value", &["match", &column])}
            </div>
        }
        .into_any()
    };
    let free =
        move || form.read(|it| form.columns().into_iter().filter(|name| find(&it.matches, name).is_none()).collect());
    let adder = move |free: Vec<String>| {
        let options =
            [(None, "Add a column…".to_owned())].into_iter().chain(free.into_iter().map(|it| (Some(it.clone()), it)));
        let add = move |column: Option<String>| {
            let Some(column) = column else { return };
            form.designer.app.focus.set(Some(form.place(&["match", &column])));
            form.apply(|it| drop(it.matches.insert(column, String::new())));
        };
        choice("Add a column to match", options.collect(), || None, add)
    };
    view! { {heading("Match")}{each(move || form.read(|it| it.matches.into_keys().collect()), one)}{keyed(free, adder)} }
        .into_any()
}

fn switch(label: &'static str, is_on: impl Fn() -> bool + Shared, set: impl Fn(bool) + Shared) -> AnyView {
    view! { <div class="term-switch"><label class="check">{checkbox(label, is_on, set)}{label}</label></div> }
        .into_any()
}

fn time(form: Form) -> AnyView {
    let is_on = move || form.read(|it| it.at.is_some());
    let set = move |is_on: bool| {
        form.designer.app.focus.set(is_on.then(|| form.place(&["at"])));
        form.apply(|it| it.at = is_on.then(String::new));
    };
    let body =
        move |is_on| if is_on { form.editor("As of", &["at"]) } else { hint("Each row gets the current version.") };
    when(
        move || is_on() || form.datastore(|it| it.validity().is_some()),
        move || view! { {switch("Take the version as of a time", is_on, set)}{keyed(is_on, body)} }.into_any(),
    )
}

fn band(form: Form) -> AnyView {
    let is_on = move || form.read(|it| it.range.is_some());
    let set = move |is_on: bool| {
        let ends = untrack(|| form.datastore(|it| band_ends(it).map(|ends| ends.map(str::to_owned))));
        let [from, to] = ends.unwrap_or_default();
        form.designer.app.focus.set(is_on.then(|| form.place(&["range", "value"])));
        form.apply(|it| it.range = is_on.then(|| Range { value: String::new(), from, to }));
    };
    let end = move |label: &'static str, pick: fn(&mut Range) -> &mut String| {
        let written = move || form.read(|it| it.range.map(|mut range| pick(&mut range).clone())).unwrap_or_default();
        let options = move || {
            let (mut columns, written) = (form.columns(), written());
            columns.extend((!columns.contains(&written)).then_some(written));
            columns
        };
        let set = move |name: String| form.apply(|it| it.range.iter_mut().for_each(|it| pick(it).clone_from(&name)));
        let field = move |names: Vec<String>| {
            choice(label, names.into_iter().map(|it| (it.clone(), it)).collect(), written, set)
        };
        labelled(label, keyed(options, field))
    };
    let body = move || {
        view! {
            {form.editor("Value to place", &["range", "value"])}
            <div class="fields">{end("From", |it| &mut it.from)}{end("Up to, not including", |it| &mut it.to)}</div>
        }
        .into_any()
    };
    view! { {switch("Place a value in a band", is_on, set)}{when(is_on, body)} }.into_any()
}

fn order(form: Form) -> AnyView {
    let place = move || {
        let alias = form.alias.try_get_value().unwrap_or_default();
        form.designer.dataset(|it| (it.lookups.get_index_of(&alias).unwrap_or_default(), it.lookups.len()))
    };
    let swap = move |index| form.designer.edit(DatasetEdit::RaiseLookup(index));
    super::order::row("lookup", place, swap)
}
