//! What the next run will do, and the state of each slice or period.

use futures::FutureExt;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::{AskInterface, Forecast, PeriodState, Slicing, Standing};
use starwright_core::project::Object;
use starwright_core::words::counted;

use super::Designer;
use crate::server;
use crate::state::{Derived, Page, Route, Tab, latest};
use crate::ui::{failure, heading, hint, worded};

/// It can take a scan of the detail, so it waits for a pause in the typing.
const PAUSE_MS: u32 = 250;

pub fn view(designer: Designer) -> AnyView {
    let (store, runs) = (designer.app.store, designer.app.runs);
    let has_errors = Derived::new(move || designer.analysis.problems.read().iter().any(|found| found.is_error()));
    let forecast = latest(move || {
        store.data.track();
        store.with(|_| ());
        let ask = store.drafted(AskInterface { interface: designer.site.get().interface });
        let ask = async move {
            TimeoutFuture::new(PAUSE_MS).await;
            Ok(server::post::<Forecast>("forecast", ask).await?)
        };
        (!has_errors.get() && !store.is_link()).then(|| ask.boxed_local())
    });
    let going = Derived::new(move || {
        let run = runs.attempt.get().filter(|_| runs.is_running.get())?.run?.ok()?;
        run.steps.into_iter().find(|step| step.interface == designer.site.read().interface)?.slicing
    });
    let shown = move || {
        match forecast.answer.get() {
        None if has_errors.get() => hint("Nothing, until this interface's errors are fixed."),
        None => hint("…"),
        Some(Err(error)) => failure(error),
        Some(Ok(Forecast { sentences, periods, earlier, is_up_to_date, dependents })) => view! {
            {is_up_to_date.then(|| hint("Nothing has changed since it last loaded, so it is up to date. After a change:"))}
            <p class="forecast">{worded(&sentences.join(" "), &[], None)}</p>
            {strip(periods, earlier, going.get())}
            {dependents.into_iter().map(dependent).collect_view()}
        }
        .into_any(),
    }
    };
    (!store.is_link())
        .then(|| view! { <div class="next-run" aria-busy=move || forecast.is_busy.get().to_string()>{heading("The next run")}{shown}</div> })
        .into_any()
}

fn dependent((name, sentences): (String, Result<Vec<String>, String>)) -> AnyView {
    let (file, page) = (Object::Interface(name.clone()).file(), Page::Interface(name.clone()));
    let text = sentences.map_or_else(|error| format!("Can't load. {error}"), |sentences| sentences.join(" "));
    let href = Route { page, tab: Tab::Load, ..Route::default() }.href();
    view! {
        <p class="dependent">
            "Then "<a href=href>{name}</a><span class="soft">", by the rows that are stored now"</span>": "{worded(&text, &[], Some(&file))}
        </p>
    }
    .into_any()
}

fn strip(mut periods: Vec<PeriodState>, earlier: u64, going: Option<Slicing>) -> Option<AnyView> {
    if let Some((current, _)) = going.as_ref().and_then(|going| going.current.as_ref()) {
        periods.iter_mut().filter(|period| period.start < *current).for_each(|period| period.state = Standing::Loaded);
    }
    let (first, last) = (periods.first()?.label.clone(), periods.last()?.label.clone());
    let first = if earlier > 0 { format!("{first}, after {}", counted(earlier, "earlier period")) } else { first };
    let cell = |PeriodState { label, state, .. }: &PeriodState| {
        let words = format!("{label}: {}", state.word());
        view! { <li class=state.word() title=words.clone() aria-label=words></li> }
    };
    let legend = |state: Standing| {
        let count = periods.iter().filter(|period| period.state == state).count();
        (count > 0).then(|| view! { <span><i class=state.word()></i>{format!("{count} {}", state.word())}</span> })
    };
    let last = (periods.len() > 1).then_some(last);
    Some(
        view! {
            <div class="strip" style=format!("--periods: {}", periods.len())>
                <ol aria-label="Periods">{periods.iter().map(cell).collect_view()}</ol>
                <p class="ends"><span>{first}</span><span>{last}</span></p>
            </div>
            <p class="legend">{Standing::ALL.map(legend)}<span role="status">{going.map(|going| format!("Loading {going}"))}</span></p>
        }
        .into_any(),
    )
}
