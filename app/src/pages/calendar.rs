//! A calendar model's days and fiscal year, and adding the calendar to a project.

use chrono::{Month, NaiveDate};
use leptos::prelude::*;
use starwright_core::design::edit::Edit;
use starwright_core::design::setup;
use starwright_core::project::{Calendar, Location, Model};

use crate::state::{App, Page};
use crate::ui::{choice, hint, labelled, text_field};

pub const ADD: &str = "Add the calendar";

/// Adds it with its date and time dimensions, and opens its page.
pub fn add(app: App) {
    if app.store.apply(Edit::AddCalendar(app.store.peek(setup::calendar_or_usual)))
        && let Some(name) = app.store.peek(|project| setup::calendar_of(project).map(|(name, _)| name.clone()))
    {
        app.nav.open(Page::Model(name));
    }
}

pub fn fields(app: App, name: StoredValue<String>) -> AnyView {
    let model = move || app.store.with(|project| project.models.get(&name.try_get_value()?).cloned());
    let calendar = move || if let Location::Calendar(calendar) = model()?.location { Some(calendar) } else { None };
    let change = move |change: &dyn Fn(&mut Calendar)| {
        let Some((model, mut calendar)) = untrack(|| model().zip(calendar())) else { return };
        change(&mut calendar);
        let model = Model { location: Location::Calendar(calendar), ..model };
        match calendar.check() {
            Ok(()) => _ = app.store.apply(Edit::SetModel(name.get_value(), model)),
            Err(why) => app.notices.refuse(why),
        }
    };
    let day = |label: &'static str, part: fn(&mut Calendar) -> &mut NaiveDate| {
        let commit = move |text: String| match Calendar::date(&text) {
            Ok(date) => change(&|it| *part(it) = date),
            Err(why) => app.notices.refuse(why),
        };
        labelled(
            label,
            text_field(label, move || calendar().map(|mut it| part(&mut it).to_string()).unwrap_or_default(), commit),
        )
    };
    let months = (1..=12).filter_map(|month| Some((u32::from(month), Month::try_from(month).ok()?.name().to_owned())));
    let fiscal = choice(
        "Fiscal year starts in",
        months.collect(),
        move || calendar().map_or(1, |it| it.fiscal_year_starts),
        move |month| change(&|it| it.fiscal_year_starts = month),
    );
    view! {
        {day("First day", |it| &mut it.from)}
        {day("Last day", |it| &mut it.to)}
        {labelled("Fiscal year starts in", fiscal)}
    }
    .into_any()
}

pub fn note() -> AnyView {
    hint(
        "A fiscal year is named for the year in which it ends. A change here reaches the date dimension when that is next run.",
    )
}
