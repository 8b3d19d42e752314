//! The settings that concern time: when a row changed, what a run reads, and periods.

use leptos::prelude::*;
use starwright_core::design::edit::{Edit, InterfaceEdit, LoadEdit};
use starwright_core::diagnostic::Place;
use starwright_core::project::{Load, Object, Period, Setting, Spelt, Strategy};

use super::{Designer, change, takes};
use crate::ui::{Shared, choice, each, expression, heading, hint, keyed, text_field, when};

fn text<T: Spelt>(setting: Option<&Setting<T>>) -> String {
    setting.map(Setting::text).unwrap_or_default()
}

/// An expression with its name and what it means beside it.
fn formula(
    designer: Designer,
    (label, meaning): (&'static str, &'static str),
    path: &[&str],
    read: impl Fn(&Load) -> Option<String> + Shared,
    edit: impl Fn(String) -> LoadEdit + Shared,
) -> AnyView {
    let interface = designer.site.get().interface;
    let place = Place::new(Object::Interface(interface.clone()).file()).at("load");
    let editor = expression(
        designer.app,
        label,
        path.iter().fold(place, |place, key| place.at(key)),
        designer.analysis.problems,
        move || designer.interface(|it| read(&it.load)).unwrap_or_default(),
        move |text| Some(Edit::Interface(interface.clone(), InterfaceEdit::Load(edit(text)))),
    );
    view! { <div class="formula"><b>{label}</b>{editor}<span class="soft">{meaning}</span></div> }.into_any()
}

fn field(
    designer: Designer,
    (label, example): (&'static str, &'static str),
    read: fn(&Load) -> String,
    edit: fn(String) -> LoadEdit,
) -> AnyView {
    let value = move || designer.interface(|it| read(&it.load));
    let field = text_field(label, value, move |text| change(designer, edit(text)));
    field.attr("placeholder", example).attr("size", example.len().max(3)).into_any()
}

/// A variable that stands for the period is offered too. `none` names the choice of no period.
fn period(
    designer: Designer,
    (label, none): (&'static str, Option<&'static str>),
    read: fn(&Load) -> String,
    edit: fn(String) -> LoadEdit,
) -> AnyView {
    let value = move || designer.interface(|it| read(&it.load));
    keyed(
        move || Some(value()).filter(|text| text.starts_with('$')),
        move |variable| {
            let words = Period::ALL.iter().map(|period| period.word().to_owned()).chain(variable);
            let options = none.map(|none| (String::new(), none.to_owned())).into_iter();
            let options = options.chain(words.map(|word| (word.clone(), word))).collect();
            choice(label, options, value, move |text| change(designer, edit(text)))
        },
    )
}

/// Words with controls between them.
fn sentence(parts: Vec<AnyView>, meaning: &'static str) -> AnyView {
    view! { <p class="sentence">{parts}<span class="soft">{meaning}</span></p> }.into_any()
}

fn sequence(designer: Designer) -> AnyView {
    let one = move |position: usize| {
        let words = match position {
            0 => ("Sequence", "Orders changes that have the same time, such as a position in a log."),
            _ => ("Then by", "Orders those that still tie."),
        };
        let read = move |load: &Load| load.sequence.get(position).cloned();
        formula(designer, words, &["sequence", &position.to_string()], read, move |text| {
            LoadEdit::Sequence(position, text)
        })
    };
    each(move || (0..=designer.interface(|it| it.load.sequence.len())).collect(), one)
}

fn changes(designer: Designer) -> AnyView {
    let changed_on = ("Changed on", "When a row changed in the source. The default is the run's as-of time.");
    let delete_when = move || {
        let words = ("Delete when", "For a change feed (CDC): the rows that say their key was deleted.");
        formula(designer, words, &["delete_when"], |load| load.delete_when.clone(), LoadEdit::DeleteWhen)
    };
    view! {
        {heading("Changes")}
        {formula(designer, changed_on, &["changed_on"], |load| load.changed_on.clone(), LoadEdit::ChangedOn)}
        {sequence(designer)}
        {when(move || takes(designer, "delete_when"), delete_when)}
    }
    .into_any()
}

fn from(designer: Designer, start: &'static str, meaning: &'static str) -> AnyView {
    let field = field(designer, ("From", "yyyy-mm-dd"), |load| text(load.from.as_ref()), LoadEdit::From);
    sentence(vec![start.into_any(), field], meaning)
}

fn reading(designer: Designer) -> AnyView {
    let has = move |test: fn(&Load) -> bool| designer.interface(|it| test(&it.load));
    let watermark = move || {
        let words = ("Watermark", "Where no time says what is new: a value that only rises, such as a log's id.");
        formula(designer, words, &["watermark"], |load| load.watermark.clone(), LoadEdit::Watermark)
    };
    let lookback = move |has_watermark: bool| {
        let (start, example, meaning) = match has_watermark {
            true => (
                "Read on from the largest value loaded, less",
                "0",
                "This lookback catches rows that commit out of order.",
            ),
            false => (
                "Read only rows changed since the last one loaded, less",
                "such as 3 days",
                "Without this lookback, each run reads and compares every row.",
            ),
        };
        let field = field(designer, ("Lookback", example), |load| text(load.lookback.as_ref()), LoadEdit::Lookback);
        sentence(vec![start.into_any(), field], meaning)
    };
    let slices = move || {
        let slice = period(designer, ("Slice", Some("one piece")), |load| text(load.slice.as_ref()), LoadEdit::Slice);
        sentence(
            vec!["Load what is new by".into_any(), slice],
            "Each slice commits alone, so a backfill that fails continues from there.",
        )
    };
    let start = move || from(designer, "Leave out rows changed before", "Moving it back loads them.");
    let more = move || hint("With Changed on, a run can read only what is new, and load a long history in slices.");
    // A setting that lacks its `changed_on` stays in sight, so that it can be taken out.
    let is_timed = move || has(|load| load.changed_on.is_some());
    let looks_back = move || {
        takes(designer, "lookback") && (is_timed() || has(|it| it.lookback.is_some() || it.watermark.is_some()))
    };
    view! {
        {heading("What a run reads")}
        {when(move || takes(designer, "watermark"), watermark)}
        {when(looks_back, move || keyed(move || has(|load| load.watermark.is_some()), lookback))}
        {when(move || (is_timed() && takes(designer, "slice")) || has(|load| load.slice.is_some()), slices)}
        {when(move || !takes(designer, "grain") && (is_timed() || has(|load| load.from.is_some())), start)}
        {when(move || takes(designer, "lookback") && !is_timed(), more)}
    }
    .into_any()
}

fn periods(designer: Designer) -> AnyView {
    let grain = move || period(designer, ("Grain", None), |load| text(load.grain.as_ref()), LoadEdit::Grain);
    let snapshot = move || {
        view! {
            {sentence(vec!["Keep a row for each key and".into_any(), grain()], "It holds the key's latest version as of the period's end.")}
            {from(designer, "Start on", "Earlier changes carry into the first period.")}
        }
        .into_any()
    };
    let aggregate = move || {
        let words = ("Date", "The day that a row of the detail belongs to.");
        let refresh = |load: &Load| text(load.refresh.as_ref().map(|span| &span.count));
        let refresh = field(designer, ("Periods to refresh", "0"), refresh, LoadEdit::RefreshCount);
        let count = |load: &Load| text(load.keep.as_ref().map(|span| &span.count));
        let count = field(designer, ("Periods to keep", "all"), count, LoadEdit::KeepCount);
        let kept = move || {
            let read = |load: &Load| text(load.keep.as_ref().map(|span| &span.period));
            view! { "periods of a"{period(designer, ("Period to keep", None), read, LoadEdit::KeepPeriod)}"before this one" }.into_any()
        };
        let kept = when(move || designer.interface(|it| it.load.keep.is_some()), kept);
        view! {
            {formula(designer, words, &["date"], |load| load.date.clone(), LoadEdit::Date)}
            {sentence(vec!["Sum by".into_any(), grain(), "and by the mappings that aren't aggregates".into_any()], "")}
            {sentence(vec!["Always rebuild this period and the".into_any(), refresh, "before it".into_any()], "Any other is rebuilt when its detail has changed.")}
            {sentence(vec!["Of the detail, keep".into_any(), count, kept], "Older rows are deleted for good, and their periods frozen.")}
            {from(designer, "Leave out periods before", "")}
        }
        .into_any()
    };
    let is_aggregate = move || designer.interface(|it| it.load.strategy == Some(Strategy::Aggregate));
    view! { {heading("Periods")}{when(is_aggregate, aggregate)}{when(move || !is_aggregate(), snapshot)} }.into_any()
}

pub fn view(designer: Designer) -> AnyView {
    let has_time = move || designer.interface(|it| it.load.changed_on.is_some() || it.load.from.is_some());
    let can_choose = move || takes(designer, "lookback") || (takes(designer, "changed_on") && has_time());
    view! {
        {when(move || takes(designer, "grain"), move || periods(designer))}
        {when(move || takes(designer, "changed_on"), move || changes(designer))}
        {when(can_choose, move || reading(designer))}
    }
    .into_any()
}
