//! A strategy of the project's own: its query, its options, and the interfaces that use it.

use std::sync::Arc;

use futures::FutureExt;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::{AskInterface, Types};
use starwright_core::check;
use starwright_core::design::edit::{Edit, OptionEdit, StrategyEdit};
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::flow::PLACEHOLDERS;
use starwright_core::project::{Object, OwnStrategy, StrategyOption};
use starwright_core::types::DataType;

use super::manage;
use crate::preview::PAUSE_MS;
use crate::server;
use crate::state::{App, Derived, Page, Route, Tab, latest};
use crate::ui::{
    each, edit_button, edit_last_name, expression, heading, hint, labelled, problem_list, remove_button, text_field,
    when,
};

#[derive(Clone, Copy)]
struct Form {
    app: App,
    name: StoredValue<String>,
    strategy: Derived<Arc<OwnStrategy>>,
}

impl Form {
    fn edit(self, edit: StrategyEdit) {
        self.app.store.apply(Edit::Strategy(self.name.get_value(), edit));
    }

    fn option(self, index: usize) -> AnyView {
        let change = move |edit| {
            let name = self.strategy.get_untracked().options.keys().nth(index).cloned();
            name.into_iter().zip([edit]).for_each(|(name, edit)| self.edit(StrategyEdit::Option(name, edit)));
        };
        let field = move |label: &str, read: fn(&String, &StrategyOption) -> String, edit: fn(String) -> OptionEdit| {
            let shown = move || {
                self.strategy.get().options.get_index(index).map(|(name, it)| read(name, it)).unwrap_or_default()
            };
            text_field(format!("{label} of option {}", index + 1), shown, move |text| change(edit(text)))
        };
        let default =
            field("Default", |_, it| it.default.iter().map(|it| it.items().join(", ")).collect(), OptionEdit::Default);
        view! {
            <tr>
                <td>{field("Name", |name, _| name.clone(), OptionEdit::Rename)}</td>
                <td>{field("Type", |_, it| it.kind.clone().into(), OptionEdit::Kind).attr("list", "option-types")}</td>
                <td>{default.attr("placeholder", "none")}</td>
                <td>{field("Description", |_, it| it.description.clone(), OptionEdit::Description)}</td>
                <td class="actions">{remove_button(format!("Remove option {}", index + 1), move || change(OptionEdit::Remove))}</td>
            </tr>
        }
        .into_any()
    }

    fn options(self) -> AnyView {
        let count = move || self.strategy.get().options.len();
        let table = move || {
            let headings = ["Name", "Type", "Default", "Description"].map(|text| view! { <th>{text}</th> });
            let rows = each(move || (0..count()).collect(), move |index| self.option(index));
            view! { <table class="columns"><thead><tr>{headings}<td></td></tr></thead><tbody>{rows}</tbody></table> }
                .into_any()
        };
        let kinds =
            ["column", "columns"].iter().chain(DataType::COMMON).map(|name| view! { <option value=*name></option> });
        let add = move || {
            self.edit(StrategyEdit::AddOption);
            edit_last_name();
        };
        view! {
            {hint("Each interface sets them on its Load tab. In the query, an option's name in double braces stands for its value.")}
            {when(move || count() > 0, table)}
            <datalist id="option-types">{kinds.collect_view()}</datalist>
            {edit_button("Add an option", add)}
        }
        .into_any()
    }

    /// Its own, and what DuckDB says of its query for each table that it loads.
    fn problems(self, users: Derived<Vec<String>>) -> Derived<Vec<Diagnostic>> {
        let (app, object) = (self.app, Object::Strategy(self.name.get_value()));
        let file = object.file();
        let bound = latest(move || {
            self.strategy.track();
            let (users, file) = (users.get(), file.clone());
            let bound = async move {
                TimeoutFuture::new(PAUSE_MS).await;
                let mut found = Vec::new();
                for interface in users {
                    let types: Types = server::post("types", app.store.drafted(AskInterface { interface })).await?;
                    found.extend(types.diagnostics.into_iter().filter(|it| it.place.file == file));
                }
                Ok(found)
            };
            Some(bound.boxed_local())
        });
        Derived::new(move || {
            let own = app.store.with(|project| check::object(project, &object));
            [own, bound.fresh().and_then(Result::ok).unwrap_or_default()].concat()
        })
    }
}

pub fn view(app: App, name: String) -> AnyView {
    let (object, name) = (Object::Strategy(name.clone()), StoredValue::new(name));
    let strategy =
        Derived::new(move || app.store.with(|it| it.strategies.get(&*name.read_value()).cloned().unwrap_or_default()));
    let form = Form { app, name, strategy };
    let users = Derived::new(move || {
        let name = name.get_value();
        app.store.with(|project| {
            let users = project.interfaces.iter().filter(|(_, it)| it.load.own_strategy() == Some(name.as_str()));
            Vec::from_iter(users.map(|(name, _)| name.clone()))
        })
    });
    let (problems, place) = (form.problems(users), Place::new(object.file()).at("changes"));
    let changes = expression(
        app,
        "Changes",
        place.clone(),
        problems,
        move || strategy.get().changes.clone(),
        move |text| Some(Edit::Strategy(name.get_value(), StrategyEdit::Changes(text))),
    );
    let others =
        move || problem_list(&Vec::from_iter(problems.get().into_iter().filter(|it| it.place != place)), |_| None);
    let description = text_field(
        "Description",
        move || strategy.get().description.clone(),
        move |it| form.edit(StrategyEdit::Description(it)),
    );
    let tables = [
        ("incoming", "the flow's good rows, one for each key, with the mapped columns"),
        ("stored", "the target's rows"),
        ("_op", "insert, update or delete. A column that the query leaves out keeps its stored value"),
    ];
    let placeholders = PLACEHOLDERS.map(|(name, meaning)| (format!("{{{{{name}}}}}"), meaning));
    let aliased = ("{{s.key}}".to_owned(), "any of those lists, with the alias s before each column");
    let terms =
        tables.map(|(name, meaning)| (name.to_owned(), meaning)).into_iter().chain(placeholders).chain([aliased]);
    let terms = terms.map(|(term, meaning)| view! { <dt><code>{term}</code></dt><dd>{meaning}</dd> }).collect_view();
    let user = |name: String| {
        let href = Route { page: Page::Interface(name.clone()), tab: Tab::Load, ..Route::default() }.href();
        view! { <a class="chip" href=href>{name}</a> }.into_any()
    };
    view! {
        <main class="page strategy">
            <div class="title"><h2>{name.get_value()}</h2>{manage::buttons(app, object)}</div>
            {others}
            {labelled("Description", description)}
            {heading("Changes")}
            {changes}
            <dl>{terms}</dl>
            {heading("Options")}
            {form.options()}
            {heading("Used by")}
            <div class="chips">{each(move || users.get(), user)}</div>
            {when(move || users.read().is_empty(), || hint("No interface yet. Choose it on an interface's Load tab."))}
        </main>
    }
    .into_any()
}
