//! The Tests tab. An interface's tests run after each edit, whichever tab is open.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskInterface, TestOutcome};
use starwright_core::design::edit::Edit;
use starwright_core::flow::Flow;
use starwright_core::project::{Object, Test, TestRun, unique_name};

use super::Designer;
use crate::pages::test;
use crate::server;
use crate::state::{App, Derived, Latest, Tab, latest};
use crate::ui::{each, edit_button, failure, hint};

pub fn start(app: App, flow: Derived<Arc<Flow>>) -> Latest<Vec<TestOutcome>> {
    let tests = Derived::new(move || {
        let interface = flow.read().body.name.clone();
        app.store.with(|p| Vec::from_iter(p.tests_of(&interface).map(|name| (name.clone(), p.tests[name].clone()))))
    });
    latest(move || {
        flow.track();
        app.store.is_offline.track();
        let names = Vec::from_iter(tests.get().into_iter().map(|(name, _)| name));
        (!names.is_empty()).then(|| test::run(app, names))
    })
}

pub fn badge(designer: Designer) -> AnyView {
    let failed = move || {
        let (outcomes, site) = (designer.tests.answer.read(), designer.site.read());
        let own = outcomes.as_ref()?.as_ref().ok()?.iter().filter(|it| it.interface == site.interface);
        Some(own.filter(|it| !it.has_passed()).count()).filter(|count| *count > 0)
    };
    (move || failed().map(|count| view! { " "<mark title="Tests that fail">{count}</mark> })).into_any()
}

fn add(app: App, test: Test) {
    let name = app
        .store
        .peek(|project| unique_name(&test.interface, |it| project.is_taken(&Object::Test(it.to_owned()), None)));
    if app.store.apply(Edit::AddTest(name, Arc::new(test))) {
        app.nav.change(|route| route.tab = Tab::Tests);
    }
}

pub fn make_button(designer: Designer) -> AnyView {
    let (app, is_busy) = (designer.app, RwSignal::new(false));
    let make = move || {
        let ask = app.store.drafted(AskInterface { interface: designer.site.get_untracked().interface });
        is_busy.set(true);
        spawn_local(async move {
            let made = server::post::<Test>("tests/make", ask).await;
            is_busy.try_set(false);
            match made {
                Ok(test) => add(app, test),
                Err(error) => app.notices.refuse(format!("no test could be made: {}", String::from(error))),
            }
        });
    };
    edit_button("Make a test", make).attr("disabled", move || is_busy.get()).into_any()
}

pub fn view(designer: Designer) -> AnyView {
    let Designer { app, tests, site, .. } = designer;
    let names = move || app.store.with(|project| Vec::from_iter(project.tests_of(&site.read().interface).cloned()));
    let add_empty = move || {
        let base = TestRun { expect: Some(Vec::new()), ..TestRun::default() };
        add(app, Test { interface: site.get_untracked().interface, base, ..Test::default() });
    };
    view! {
        <div class="page tests">
            <div class="title">
                {hint("A test loads its own rows in memory, and touches no source or table. Make one from the preview's first rows.")}
                {make_button(designer)}{edit_button("Add an empty test", add_empty)}
            </div>
            {move || tests.fresh().and_then(Result::err).map(failure)}
            {each(names, move |name| test::card(app, name, tests))}
        </div>
    }
    .into_any()
}
