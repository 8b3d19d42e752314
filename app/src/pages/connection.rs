//! A source database: its connection, and its tables and views to reverse.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskResources, AskReverse, Connected, Listed, Reversed};
use starwright_core::design::edit::Edit;
use starwright_core::project::{Database, Location, Model, System, same_name};

use crate::server;
use crate::state::{App, Derived, Latest, latest};
use crate::ui::{button, choice, each, edit_button, failure, heading, hint, keyed, labelled, text_field};

/// A schema can have thousands.
const MAX_LISTED: usize = 200;

/// Each datastore that was reversed, and what became of it.
type Report = RwSignal<Vec<(String, Vec<String>)>>;

#[derive(Clone, Copy)]
pub struct Connection {
    app: App,
    model: StoredValue<String>,
    database: Derived<Option<Database>>,
    found: Latest<Connected>,
    tests: RwSignal<u32>,
}

impl Connection {
    pub fn new(app: App, model: String) -> Self {
        let (model, tests) = (StoredValue::new(model), RwSignal::new(0));
        let database = Derived::new(move || app.store.with(|project| project.database(&model.get_value()).cloned()));
        let found = latest(move || {
            tests.track();
            database.get()?;
            let ask = app.store.drafted(AskResources { model: model.get_value() });
            server::asking::<Connected>("connection", ask)
        });
        Self { app, model, database, found, tests }
    }

    fn set(self, database: Database) {
        if let Some(model) = self.app.store.peek(|project| project.models.get(&self.model.get_value()).cloned()) {
            let model = Model { location: Location::Database(database), ..model };
            self.app.store.apply(Edit::SetModel(self.model.get_value(), model));
        }
    }

    fn system(self) -> System {
        self.database.get().map(|database| database.system).unwrap_or_default()
    }

    pub fn fields(self) -> AnyView {
        let field = move |label: &'static str, blank: &'static str, part: fn(&mut Database) -> &mut String| {
            let shown = move || self.database.get().map(|mut it| part(&mut it).clone()).unwrap_or_default();
            let commit = move |text| {
                if let Some(mut database) = untrack(|| self.database.get()) {
                    *part(&mut database) = text;
                    self.set(database);
                }
            };
            labelled(label, text_field(label, shown, commit).attr("placeholder", blank))
        };
        let own = move |system: System| match system {
            _ if system.is_file() => field("File", "", |it| &mut it.address),
            System::Trino => [
                field("Environment variable", "", |it| &mut it.address),
                field("Catalog", "", |it| &mut it.catalog),
                field("Schema", "", |it| &mut it.schema),
            ]
            .into_any(),
            _ => [
                field("Environment variable", "", |it| &mut it.address),
                field("Schema", "the connection's own", |it| &mut it.schema),
            ]
            .into_any(),
        };
        let systems = System::ALL.iter().map(|system| (*system, system.title().to_owned())).collect();
        let chosen = move |system| self.set(Database::usual(system, &self.model.get_value()));
        [
            labelled("Database", choice("Database", systems, move || self.system(), chosen)),
            keyed(move || self.system(), own),
        ]
        .into_any()
    }

    pub fn test(self) -> AnyView {
        let outcome = move || match self.found.fresh() {
            None => hint("Connecting…"),
            Some(Err(error)) => failure(error),
            Some(Ok(found)) => view! { <p class="connected">{format!("✓ {found}")}</p> }.into_any(),
        };
        let advice = move || {
            let Database { system, address, .. } = self.database.get().filter(|it| !it.system.is_file())?;
            Some(view! {
                <p class="hint">"The password stays out of the project. Start Starwright with "<code>{format!("{address}='{}'", system.example())}</code></p>
            })
        };
        view! {
            {advice}
            <div class="connection">{button("Test", move || self.tests.update(|tests| *tests += 1))}<div role="status">{outcome}</div></div>
        }
        .into_any()
    }

    pub fn tables(self) -> AnyView {
        let (app, search, report) = (self.app, RwSignal::new(String::new()), Report::default());
        let matching = Derived::new(move || {
            let tables = self.found.answer.get().and_then(Result::ok).map(|found| found.tables).unwrap_or_default();
            tables.into_iter().filter(|table| table.matches(&search.read())).collect::<Vec<_>>()
        });
        let start = move |resources| spawn_local(reverse(app, self.model.get_value(), resources, report));
        let row = move |table: Listed| {
            let (kind, resource) = (table.kind(), StoredValue::new(table.resource.clone()));
            let verb = move || {
                let is_known = app.store.with(|project| {
                    project
                        .datastores_of(&self.model.get_value())
                        .any(|(own, it)| same_name(it.resource(own), &resource.read_value()))
                });
                if is_known { "Reverse again" } else { "Reverse" }
            };
            view! {
                <li>
                    <b>{table.resource}</b><small class="kind">{kind}</small><span class="soft name">{table.comment}</span>
                    <button type="button" data-edits aria-label=move || format!("{} {}", verb(), resource.get_value()) on:click=move |_| start(vec![resource.get_value()])>{verb}</button>
                </li>
            }
            .into_any()
        };
        let all = move || start(matching.read().iter().map(|table| table.resource.clone()).collect());
        let rest = move || match matching.read().len() {
            0 if !matches!(*self.found.answer.read(), Some(Ok(_))) => {
                Some(hint("They are listed once the connection works."))
            }
            0 => Some(hint(if search.read().is_empty() { "None." } else { "None matches." })),
            count => {
                (count > MAX_LISTED).then(|| hint(format!("And {} more: search to find one.", count - MAX_LISTED)))
            }
        };
        view! {
            {heading("Tables and views")}
            <div class="title">
                <input type="search" aria-label="Search tables and views" placeholder="Search by name or comment" on:input=move |event| search.set(event_target_value(&event)) />
                {edit_button("Reverse all listed", all).attr("disabled", move || matching.read().is_empty())}
            </div>
            {reported(report)}
            <ul class="list tables">{each(move || matching.read().iter().take(MAX_LISTED).cloned().collect(), row)}</ul>
            {rest}
        }
        .into_any()
    }
}

/// For a datastore's own page.
pub fn reverse_again(app: App, model: String, resource: impl Fn() -> String + crate::ui::Shared) -> [AnyView; 2] {
    let report = Report::default();
    [
        edit_button("Reverse again", move || spawn_local(reverse(app, model.clone(), vec![resource()], report))),
        reported(report),
    ]
}

fn reported(report: Report) -> AnyView {
    let entry = |(title, changes): (String, Vec<String>)| {
        view! { <p>{title}</p><ul>{changes.into_iter().map(|change| view! { <li>{change}</li> }).collect_view()}</ul> }
    };
    view! { <div class="reversed" role="status">{move || report.get().into_iter().map(entry).collect_view()}</div> }
        .into_any()
}

/// One undo step. New datastores are saved at once if nothing else is waiting, and a change waits to be looked at.
async fn reverse(app: App, model: String, resources: Vec<String>, report: Report) {
    report.set(vec![("Reading…".to_owned(), Vec::new())]);
    let found = server::post::<Vec<Reversed>>("reverse", app.store.drafted(AskReverse { model, resources })).await;
    let (mut edits, mut lines, mut may_save) = (Vec::new(), Vec::new(), !app.store.is_unsaved.get_untracked());
    for Reversed { resource, reference, datastore, changes, .. } in
        found.map_err(|error| app.notices.refuse(error)).unwrap_or_default()
    {
        let old = app.store.peek(|project| project.datastores.get(&reference).cloned());
        let title = match (&datastore, old) {
            (Err(error), _) => format!("✕ {resource}: {error}"),
            (_, None) => format!("{reference} is added."),
            (Ok(new), Some(old)) if *new == *old => format!("{reference} is unchanged."),
            _ => {
                may_save = false;
                format!("{reference} has changed. Save to keep this, or undo it.")
            }
        };
        lines.push((title, changes));
        edits.extend(datastore.ok().map(|datastore| Edit::SetDatastore(reference, datastore)));
    }
    report.try_set(lines);
    if app.store.apply(Edit::Many(edits)) && may_save {
        app.store.save().await;
    }
    app.store.data.notify();
}
