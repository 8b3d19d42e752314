//! A test: the rows that it gives and expects, with how it fares. An interface's Tests tab shows the same.

mod rows;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::{AskTests, TestOutcome};
use starwright_core::check::test_inputs;
use starwright_core::design::edit::{Edit, RowList, TestEdit, TestRunEdit};
use starwright_core::flow::{Flow, Values};
use starwright_core::project::{DatastoreRef, Object, Test, TestRun, find};
use starwright_core::words::counted;

use super::{href_of_place, manage};
use crate::server;
use crate::state::{App, Derived, Latest, Page, Route, Tab, latest};
use crate::ui::{Shared, checkbox, choice, each, edit_button, failure, keyed, problem_list, remove_button, text_field};

/// After the last edit, before the tests run.
const PAUSE_MS: u32 = 400;

/// Each name is a test, or an interface for all of its tests.
pub fn run(app: App, names: Vec<String>) -> LocalBoxFuture<'static, Result<Vec<TestOutcome>, String>> {
    let outcomes = async move {
        TimeoutFuture::new(PAUSE_MS).await;
        Ok(server::post("tests", app.store.drafted(AskTests { names })).await?)
    };
    outcomes.boxed_local()
}

#[derive(Clone, Copy)]
struct Form {
    app: App,
    name: StoredValue<String>,
    test: Derived<Arc<Test>>,
    outcome: Derived<Option<TestOutcome>>,
    /// The variables that its interface uses.
    variables: Derived<Vec<String>>,
}

impl Form {
    fn edit(self, edit: TestEdit) {
        self.app.store.apply(Edit::Test(self.name.get_value(), edit));
    }
}

/// The test's base, or one of its runs.
#[derive(Clone, Copy)]
struct Part {
    form: Form,
    index: usize,
}

impl Part {
    fn edit(self, edit: TestRunEdit) {
        self.form.edit(TestEdit::Part(self.index, edit));
    }

    fn with<T: Default>(self, read: impl FnOnce(&TestRun) -> T) -> T {
        let test = self.form.test.get();
        [&test.base].into_iter().chain(&test.runs).nth(self.index).map(read).unwrap_or_default()
    }

    /// Its position among the runs that are played.
    fn position(self) -> usize {
        self.index.saturating_sub(1)
    }

    fn field(
        self,
        (label, blank): (String, &'static str),
        read: impl Fn(&TestRun) -> Option<String> + Shared,
        edit: impl Fn(String) -> TestRunEdit + Shared,
    ) -> AnyView {
        let field =
            text_field(label.clone(), move || self.with(&read).unwrap_or_default(), move |it| self.edit(edit(it)));
        view! { <label class="check"><span class="soft">{label}</span>{field.attr("placeholder", blank)}</label> }
            .into_any()
    }

    fn variables(self) -> AnyView {
        let field = move |name: String| {
            let (label, own) = (format!("${name}"), name.clone());
            let read = move |run: &TestRun| find(&run.variables, &own).map(|(_, value)| value.clone());
            self.field((label, "unchanged"), read, move |text| TestRunEdit::Variable(name.clone(), text))
        };
        each(move || self.form.variables.get(), field)
    }

    fn given(self) -> AnyView {
        let given = move || self.with(|run| Vec::from_iter(run.given.keys().cloned()));
        let others = move || {
            let (test, given) = (self.form.test.get(), given());
            self.form.app.store.with(|project| {
                let Some(interface) = project.interfaces.get(&test.interface) else { return Vec::new() };
                let is_open = |it: &DatastoreRef| self.index < 2 || interface.target.as_ref() != Some(it);
                test_inputs(project, interface)
                    .into_iter()
                    .filter(|it| is_open(it) && !given.contains(it))
                    .cloned()
                    .collect()
            })
        };
        let adder = keyed(others, move |others: Vec<DatastoreRef>| {
            let options = others.iter().map(|it| (Some(it.clone()), it.to_string()));
            let options = [(None, "Give rows to…".to_owned())].into_iter().chain(options).collect();
            let add = move |chosen: Option<DatastoreRef>| {
                chosen.into_iter().for_each(|it| self.edit(TestRunEdit::AddRow(RowList::Given(it))));
            };
            (!others.is_empty())
                .then(|| choice("Give rows to", options, || None, add).attr("data-edits", ""))
                .into_any()
        });
        view! { {each(given, move |reference| rows::view(self, RowList::Given(reference)))}{adder} }.into_any()
    }

    /// What all runs start from.
    fn shared(self) -> AnyView {
        view! { <div class="run"><div class="settings"><b>"Before the runs"</b>{self.variables()}</div>{self.given()}</div> }.into_any()
    }

    fn run(self) -> AnyView {
        let index = self.index;
        let blank = if index > 1 { "a day later" } else { "now" };
        let as_of = self.field(("As of".to_owned(), blank), |run| Some(run.as_of?.to_string()), TestRunEdit::AsOf);
        let fails = self.field(("Fails with".to_owned(), "it loads"), |run| run.fails.clone(), TestRunEdit::Fails);
        let label = "Allow deletions";
        let deletes = checkbox(
            label,
            move || self.with(|run| run.allow_deletes),
            move |is| self.edit(TestRunEdit::AllowDeletes(is)),
        );
        let title = (index > 0).then(|| view! { <b>{format!("Run {index}")}</b> });
        let remove = (index > 0)
            .then(|| remove_button(format!("Remove run {index}"), move || self.form.edit(TestEdit::RemoveRun(index))));
        let fault =
            move || self.form.outcome.with(|it| it.as_ref()?.runs.get(self.position())?.fault.clone()).map(failure);
        view! {
            <div class="run">
                <div class="settings">{title}{as_of}{self.variables()}{fails}<label class="check soft">{deletes}{label}</label><span class="gap"></span>{remove}</div>
                {fault}
                {self.given()}
                {rows::view(self, RowList::Expect)}
                {rows::view(self, RowList::Rejects)}
            </div>
        }
        .into_any()
    }
}

pub fn card(app: App, name: String, outcomes: Latest<Vec<TestOutcome>>) -> AnyView {
    let name = StoredValue::new(name);
    let test = Derived::new(move || {
        app.store.with(|project| project.tests.get(&*name.read_value()).cloned().unwrap_or_default())
    });
    let outcome = Derived::new(move || {
        outcomes
            .answer
            .with(|all| all.as_ref()?.as_ref().ok()?.iter().find(|it| it.name == *name.read_value()).cloned())
    });
    let variables = Derived::new(move || {
        let flow = app.store.with(|project| Flow::analyse(project, &test.get().interface, &Values::default()));
        flow.variables.into_iter().map(|variable| variable.name).collect()
    });
    let form = Form { app, name, test, outcome, variables };
    let state = move || {
        let (class, text) = match outcome.with(|it| it.as_ref().map(TestOutcome::has_passed)) {
            Some(true) => ("state ok", "✓ Passed"),
            Some(false) => ("state error", "✕ Failed"),
            None => ("state soft", if outcomes.is_busy.get() { "Running…" } else { "Not run" }),
        };
        view! { <span class=class role="status">{text}</span> }
    };
    // The rows themselves may be far below.
    let summary = move || {
        let runs = outcome.get()?.runs;
        let lists = runs.iter().filter(|run| run.fault.is_none()).flat_map(|run| [&run.rows, &run.rejects]);
        let wrong =
            lists.filter(|list| list.is_checked).flat_map(|list| &list.rows).filter(|row| !row.agrees()).count();
        (wrong > 0).then(|| view! { <span class="error">{counted(wrong as u64, "row")}" not as expected"</span> })
    };
    let description = text_field(
        "Description",
        move || test.get().description.clone(),
        move |it| form.edit(TestEdit::Description(it)),
    );
    let errors =
        move || problem_list(&outcome.get().map(|it| it.errors).unwrap_or_default(), |it| href_of_place(&it.place));
    let parts = move || {
        let test = test.get();
        let has_base = test.runs.is_empty() || test.base != TestRun::default();
        Vec::from_iter(
            (usize::from(!has_base)..=test.runs.len()).map(|index| (index, index == 0 && !test.runs.is_empty())),
        )
    };
    let part =
        move |(index, is_shared)| if is_shared { Part { form, index }.shared() } else { Part { form, index }.run() };
    view! {
        <section class="test" aria-label=format!("The test {}", name.get_value()) aria-busy=move || outcomes.is_busy.get().to_string()>
            <div class="title">
                <h2>{name.get_value()}</h2>{state}{summary}{description.attr("placeholder", "What it shows")}
                {edit_button("Add a run", move || form.edit(TestEdit::AddRun))}{manage::buttons(app, Object::Test(name.get_value()))}
            </div>
            {errors}
            {each(parts, part)}
        </section>
    }
    .into_any()
}

pub fn view(app: App, name: String) -> AnyView {
    let own = name.clone();
    let interface = Derived::new(move || {
        app.store.with(|project| project.tests.get(&own).map(|it| it.interface.clone()).unwrap_or_default())
    });
    let names = vec![name.clone()];
    let outcomes = latest(move || {
        app.store.workspace.track();
        Some(run(app, names.clone()))
    });
    let href = move || Route { page: Page::Interface(interface.get()), tab: Tab::Tests, ..Route::default() }.href();
    view! {
        <main class="page tests">
            <p class="hint">"A test of "<a href=href>{move || interface.get()}</a>"."</p>
            {move || outcomes.fresh().and_then(Result::err).map(failure)}
            {card(app, name, outcomes)}
        </main>
    }
    .into_any()
}
