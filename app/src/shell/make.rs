//! The dialog that proposes a dimension, a hierarchy, a junk dimension or a fact for a source.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::{spawn_local, tick};
use starwright_core::design::edit::Edit;
use starwright_core::design::make::{self, DimensionLink, Hierarchy, Recipe, TableKind, Top, Treatment};
use starwright_core::project::{Calendar, DatastoreRef, OnChange};

use crate::pages::datastore::change_label;
use crate::state::{App, Dialog, Page};
use crate::ui::{Shared, button, checkbox, choice, dialog, each, failure, heading, hint, labelled, text_field, when};

/// For a datastore's page.
pub fn buttons(app: App, source: DatastoreRef) -> AnyView {
    let own = source.clone();
    let opener = move |shape: TableKind| {
        let (source, text) = (source.clone(), format!("Make a {}", shape.noun()));
        let (label, open) = (format!("{text} from this source"), Dialog::Make(source, shape));
        view! { <button type="button" data-edits aria-label=label on:click=move |_| app.dialog.set(Some(open.clone()))>{text}</button> }
    };
    when(
        move || app.store.with(|project| make::is_source(project, &own)),
        move || TableKind::ALL.map(&opener).into_any(),
    )
}

#[derive(Clone, Copy)]
struct Maker {
    app: App,
    recipe: RwSignal<Recipe>,
    refusal: RwSignal<Option<String>>,
}

pub fn view(app: App, source: DatastoreRef, shape: TableKind) -> AnyView {
    let Some(recipe) = app.store.peek(|project| Recipe::propose(project, &source, shape)) else { return ().into_any() };
    let maker = Maker { app, recipe: RwSignal::new(recipe), refusal: RwSignal::new(None) };
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        maker.create();
    };
    let settings = match shape {
        TableKind::Dimension => maker.dimension(),
        TableKind::Hierarchy => maker.hierarchy(),
        TableKind::Fact => maker.fact(),
        TableKind::Junk => maker.junk(),
    };
    let body = view! {
        <form class="maker" on:submit=submit>
            <div class="settings">{maker.target()}{settings}</div>
            <div role="alert">{move || maker.refusal.get().map(failure)}</div>
            <div class="buttons">{button("Cancel", move || app.dialog.set(None))}<button class="primary">"Create"</button></div>
        </form>
    };
    dialog(app, move || format!("Make a {} from {source}", shape.noun()), body.into_any())
}

/// Some columns to choose from, after a word for none.
fn or_none(none: &str, columns: impl IntoIterator<Item = String>) -> Vec<(Option<String>, String)> {
    std::iter::once((None, none.to_owned())).chain(columns.into_iter().map(|name| (Some(name.clone()), name))).collect()
}

impl Maker {
    /// A field may commit as the dialog goes, when the recipe has gone already.
    fn with<T: Default>(self, read: impl FnOnce(&Recipe) -> T) -> T {
        self.recipe.try_with(read).unwrap_or_default()
    }

    fn change(self, change: impl FnOnce(&mut Recipe)) {
        self.refusal.try_set(None);
        self.recipe.try_update(change);
    }

    fn names(self) -> Vec<String> {
        self.with(|it| it.columns.keys().cloned().collect())
    }

    fn create(self) {
        let (app, recipe) = (self.app, self.recipe.get_untracked());
        let name = recipe.target.name.clone();
        let looked_up = recipe.links.iter().any(|link| link.is_used).then_some("the dimensions that it looks up");
        let earlier = looked_up.or(recipe.hierarchy.shared.as_ref().map(|_| "its shared members"));
        // A notice would be behind the dialog.
        let outcome = app.store.workspace.write().apply(Edit::Make(recipe.into()), None);
        if let Err(why) = outcome {
            return self.refusal.set(Some(why));
        }
        app.dialog.set(None);
        app.nav.open(Page::Interface(name.clone()));
        if let Some(earlier) = earlier {
            spawn_local(async move {
                // Opening a page clears the notices, and this one is meant for the new page.
                tick().await;
                let run = Arc::new(move || app.runs.run(None));
                app.notices.offer(format!("{name} loads after {earlier}."), ("Run everything", run));
            });
        }
    }

    fn target(self) -> AnyView {
        let name = text_field(
            "Name",
            move || self.with(|it| it.target.name.clone()),
            move |name| self.change(|it| it.target.name = name),
        );
        let mut models = self.app.store.peek(make::warehouses);
        models.extend(models.is_empty().then(|| self.with(|it| it.target.model.clone())));
        let model = choice(
            "Model",
            models.into_iter().map(|name| (name.clone(), name)).collect(),
            move || self.with(|it| it.target.model.clone()),
            move |model| self.change(|it| it.target.model = model),
        );
        view! { <div class="fields">{labelled("Name", name)}{labelled("Model", model)}</div> }.into_any()
    }

    fn use_of(self, name: String) -> (impl Fn() -> Treatment + Shared, impl Fn(Treatment) + Shared) {
        let own = name.clone();
        (
            move || self.with(|it| it.columns.get(&own).copied().unwrap_or_default()),
            move |chosen| self.change(|it| _ = it.columns.insert(name.clone(), chosen)),
        )
    }

    fn columns(self, values: &[(OnChange, &str)]) -> AnyView {
        let values = values.iter().map(|(on_change, text)| (Treatment::Value(*on_change), *text));
        let uses = [(Treatment::Key, "Key")].into_iter().chain(values).chain([(Treatment::LeftOut, "Leave out")]);
        let uses: Vec<_> = uses.map(|(own, text)| (own, text.to_owned())).collect();
        let row = |name: String| {
            let (shown, set) = self.use_of(name.clone());
            let (own, field) =
                (shown.clone(), choice("Use", uses.clone(), shown, set).attr("aria-label", name.clone()));
            view! { <label class:soft=move || own() == Treatment::LeftOut><span class="name" title=name.clone()>{name.clone()}</span>{field}</label> }
        };
        view! { {heading("Columns")}<div class="uses">{self.names().into_iter().map(row).collect_view()}</div> }
            .into_any()
    }

    fn dimension(self) -> AnyView {
        let history = checkbox(
            "Keep history",
            move || self.with(Recipe::keeps_history),
            move |is_kept| self.change(|it| it.keep_history(is_kept)),
        );
        let changed_on = choice(
            "A row changed at",
            or_none("the time of the run", self.with(|it| it.times.clone())),
            move || self.with(|it| it.changed_on.clone()),
            move |column| self.change(|it| it.set_changed_on(column)),
        );
        let values = [OnChange::AddRow, OnChange::Overwrite, OnChange::Keep].map(|it| (it, change_label(it)));
        view! {
            {labelled("A row changed at", changed_on)}
            <label class="option">{history}<b>"Keep history"</b><span class="soft">"A change starts a new version of the member."</span></label>
            {self.columns(&values)}
            {hint("The key tells one member from another. Each also gets a lasting number, which facts hold.")}
        }
        .into_any()
    }

    fn hierarchy(self) -> AnyView {
        let part = |label: &'static str, none: &str, own: fn(&mut Hierarchy) -> &mut Option<String>| {
            let shown = move || self.with(|it| own(&mut it.hierarchy.clone()).clone());
            let set = move |column| self.change(|it| *own(&mut it.hierarchy) = column);
            labelled(label, choice(label, or_none(none, self.names()), shown, set))
        };
        let (top, set_top) =
            (move || self.with(|it| it.hierarchy.top.clone()), move |top| self.change(|it| it.hierarchy.top = top));
        let some_value = || Top::Value(String::new());
        let kinds = [(Top::Empty, "empty"), (Top::Itself, "the member itself"), (some_value(), "a certain value")];
        let has_value = move || matches!(top(), Top::Value(_));
        let kind = move || if has_value() { some_value() } else { top() };
        let kind =
            choice("A top member's parent is", kinds.map(|(own, text)| (own, text.to_owned())).into(), kind, set_top);
        let value = move || {
            let shown = move || if let Top::Value(text) = top() { text } else { String::new() };
            labelled("That value", text_field("That value", shown, move |text| set_top(Top::Value(text))))
        };
        let others =
            move || self.names().into_iter().filter(|name| !self.with(|it| it.hierarchy.has(name))).collect::<Vec<_>>();
        let other = move |name: String| self.tick(name, Treatment::Value(OnChange::Overwrite));
        view! {
            <div class="fields">
                {part("Member", "choose…", |it| &mut it.member)}
                {part("Parent", "choose…", |it| &mut it.parent)}
                {part("Alias", "none", |it| &mut it.alias)}
                {part("Operator", "none: each adds to its parent", |it| &mut it.operator)}
                {part("Shared members are marked in", "none: each has one parent", |it| &mut it.shared)}
                {labelled("A top member's parent is", kind)}
                {when(has_value, value)}
            </div>
            {when(move || !others().is_empty(), || heading("Other columns to copy"))}
            <div class="chips" role="group" aria-label="Other columns">{each(others, other)}</div>
            {hint("Each member also gets a lasting number, its level, its path, its place in order, and whether it is a leaf.")}
        }
        .into_any()
    }

    /// A column that is treated so, or else left out.
    fn tick(self, name: String, treatment: Treatment) -> AnyView {
        let (shown, set) = self.use_of(name.clone());
        let field = checkbox(
            name.clone(),
            move || shown() == treatment,
            move |is| set(if is { treatment } else { Treatment::LeftOut }),
        );
        view! { <label class="check chip">{field}{name}</label> }.into_any()
    }

    fn junk(self) -> AnyView {
        let flag = |name: String| self.tick(name, Treatment::Key);
        view! {
            {heading("Flags")}
            <div class="chips" role="group" aria-label="Flags">{self.names().into_iter().map(flag).collect_view()}</div>
            {hint("Each combination in the source becomes a member, with “Not given” for an empty flag. A fact that you make afterwards looks it up.")}
        }
        .into_any()
    }

    fn fact(self) -> AnyView {
        let links = self.with(|it| it.links.clone());
        let lookups = match links.is_empty() {
            true => hint("There is no dimension to look up yet."),
            false => {
                let rows = links.into_iter().enumerate().map(|(index, link)| self.link(index, link));
                view! { <div class="links">{rows.collect_view()}</div> }.into_any()
            }
        };
        let calendar = move || self.app.store.with(|project| self.with(|it| it.needed_calendar(project)));
        let start = move |text: String| match Calendar::date(&text) {
            Ok(from) => self.change(|it| it.calendar.iter_mut().for_each(|calendar| calendar.from = from)),
            Err(why) => _ = self.refusal.try_set(Some(why)),
        };
        let added = move || {
            let from = text_field(
                "The calendar is added too, from",
                move || calendar().map(|it| it.from.to_string()).unwrap_or_default(),
                start,
            );
            view! { <label class="check">"The calendar is added too, from"{from}</label> }.into_any()
        };
        let strategy = move || match self.with(Recipe::has_key) {
            true => "Rows are merged by their key, and stay when the source drops them.",
            false => "Without a key, each run replaces all the rows.",
        };
        view! {
            {heading("Lookups")}
            {lookups}
            {when(move || calendar().is_some(), added)}
            {self.columns(&[(OnChange::Overwrite, "Copy")])}
            <p class="hint">{strategy}</p>
        }
        .into_any()
    }

    fn link(self, index: usize, link: DimensionLink) -> AnyView {
        let now = move || self.with(|it| it.links.get(index).cloned());
        let change = move |change: &dyn Fn(&mut DimensionLink)| {
            self.change(|it| it.change_links(|links| links.get_mut(index).into_iter().for_each(change)));
        };
        let name = link.dimension.name;
        let is_used = move || now().is_some_and(|it| it.is_used);
        let used = checkbox(format!("Look up {name}"), is_used, move |is| change(&|it| it.is_used = is));
        let part = |key: String| {
            let (own, set) = (key.clone(), key.clone());
            let choose = move |column: Option<String>| {
                change(&|it| {
                    it.is_used = column.is_some();
                    it.matches.insert(set.clone(), column.clone());
                });
            };
            let field =
                choice("Column", or_none("choose…", self.names()), move || now()?.matches.get(&own)?.clone(), choose);
            view! { <label><span class="name">{format!("{key} =")}</span>{field.attr("aria-label", format!("{key} of {name}"))}</label> }
        };
        let parts = link.matches.into_keys().map(part).collect_view();
        let at = link.has_history.then(|| {
            let times = or_none("now", self.with(|it| it.times.clone()));
            let field = choice("As of", times, move || now()?.at, move |at| change(&|it| it.at.clone_from(&at)));
            view! { <label><span>"as of"</span>{field.attr("aria-label", format!("{name} as of"))}</label> }
        });
        view! {
            <div class:soft=move || !is_used()>
                <label>{used}<b class="name" title=link.dimension.model>{name.clone()}</b></label>
                <div>{parts}</div>
                {at}
            </div>
        }
        .into_any()
    }
}
