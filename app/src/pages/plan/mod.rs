//! A load plan: what it loads and when, and what it does afterwards.

mod exports;
mod schedule;
mod webhook;

use leptos::prelude::*;
use starwright_core::api::{AskPlan, Outlook};
use starwright_core::design::edit::Edit;
use starwright_core::order::Graph;
use starwright_core::project::{Object, Plan};

use super::{manage, runs};
use crate::server;
use crate::state::{App, Derived, Page, latest};
use crate::ui::{Shared, heading, hint, labelled, names, problem_list, text_field};

#[derive(Clone, Copy)]
struct Form {
    app: App,
    name: StoredValue<String>,
    plan: Derived<Plan>,
}

impl Form {
    /// A refusal is shown, and changes nothing.
    fn try_change(self, change: impl FnOnce(&mut Plan) -> Result<(), String>) {
        let mut plan = self.plan.get_untracked();
        match change(&mut plan) {
            Ok(()) => drop(self.app.store.apply(Edit::SetPlan(self.name.get_value(), Box::new(plan)))),
            Err(refusal) => self.app.notices.refuse(refusal),
        }
    }

    fn change(self, change: impl FnOnce(&mut Plan)) {
        self.try_change(|plan| {
            change(plan);
            Ok(())
        });
    }

    fn field(
        self,
        label: &'static str,
        blank: &'static str,
        read: fn(&Plan) -> Option<String>,
        write: fn(&mut Plan, String) -> Result<(), String>,
    ) -> AnyView {
        let commit = move |text| self.try_change(|plan| write(plan, text));
        labelled(
            label,
            text_field(label, move || self.plan.with(read).unwrap_or_default(), commit).attr("placeholder", blank),
        )
    }

    fn part<T: Shared + PartialEq>(self, read: fn(&Plan) -> T) -> impl Fn() -> T + Shared + Copy {
        move || self.plan.with(read)
    }
}

pub fn view(app: App, name: String) -> AnyView {
    let history = runs::history(app, Some(&name));
    let name = StoredValue::new(name);
    let plan = Derived::new(move || {
        app.store.with(|project| project.plans.get(&name.get_value()).cloned().unwrap_or_default())
    });
    let form = Form { app, name, plan };
    // Its next times pass while the page is open.
    let later = Trigger::new();
    let timer = set_interval_with_handle(move || later.notify(), std::time::Duration::from_secs(5)).ok();
    on_cleanup(move || timer.iter().for_each(IntervalHandle::clear));
    let outlook = latest(move || {
        later.track();
        app.store.workspace.track();
        let ask = app.store.drafted(AskPlan { plan: name.get_value() });
        server::asking::<Outlook>("outlook", ask)
    });
    let outlook = Derived::new(move || outlook.answer.get().and_then(Result::ok).unwrap_or_default());
    let description = form.field(
        "Description",
        "",
        |plan| Some(plan.description.clone()),
        |plan, text| {
            plan.description = text;
            Ok(())
        },
    );
    let selectors = form.field(
        "Selectors",
        "everything",
        |plan| Some(plan.run.join(", ")),
        |plan, text| {
            plan.run = names(&text);
            Ok(())
        },
    );
    let steps = move || {
        let chip =
            |name: &str| view! { <a class="chip" href=Page::Interface(name.to_owned()).href()>{name.to_owned()}</a> };
        let selectors = plan.get().run;
        app.store.with(|project| Graph::new(project).select(&selectors).into_iter().flatten().map(chip).collect_view())
    };
    let retries = form.field(
        "Retries",
        "0",
        |plan| (plan.retries > 0).then(|| plan.retries.to_string()),
        |plan, text| {
            plan.retries =
                if text.is_empty() { 0 } else { text.parse().map_err(|_| format!("`{text}` is not a count"))? };
            Ok(())
        },
    );
    let wait = form.field(
        "Wait before a retry",
        "1 second, then doubling",
        |plan| Some(plan.retry_after?.to_string()),
        |plan, text| {
            plan.retry_after = (!text.is_empty()).then(|| text.parse()).transpose()?;
            Ok(())
        },
    );
    view! {
        <main class="page">
            <div class="title"><h2>{name.get_value()}</h2>{manage::buttons(app, Object::Plan(name.get_value()))}</div>
            {move || problem_list(&outlook.read().diagnostics, |_| None)}
            <div class="plan">
                <div>
                    {description}
                    {heading("Loads")}
                    {selectors}
                    {hint("NAME+ adds all after it, and +NAME all before it. Put commas between.")}
                    <div class="chips">{steps}</div>
                    <div class="fields">{retries}{wait}</div>
                    {heading("Schedule")}
                    {schedule::fields(form, outlook)}
                    {heading("Exports")}
                    {exports::view(form)}
                    {heading("Webhook")}
                    {webhook::view(form)}
                </div>
                <div>{heading("Scheduler")}{schedule::scheduler(form)}{heading("Runs of this plan")}{history}</div>
            </div>
        </main>
    }
    .into_any()
}
