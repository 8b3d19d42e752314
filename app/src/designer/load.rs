//! The Load tab: how the rows get into the target, in plain words.

use leptos::prelude::*;
use starwright_core::edit::InterfaceEdit;
use starwright_core::project::{Missing, Strategy};

use super::Designer;
use crate::pages::datastore::{ColumnForm, changes};
use crate::ui::{checkbox, each, heading, hint, keyed, problem_list, text_field, when};

fn explained(strategy: Strategy) -> (&'static str, &'static str) {
    match strategy {
        Strategy::Replace => ("Replace", "Empty the table, then fill it with these rows."),
        Strategy::Append => ("Append", "Add these rows to those that are there."),
        Strategy::Merge => ("Merge", "Update the rows whose key is there, and add the others. Needs a key."),
        Strategy::Dimension => ("Dimension", "Give each member a lasting key, and keep its history."),
        Strategy::Hierarchy => ("Hierarchy", "A dimension whose members have parents."),
    }
}

fn missing_explained(missing: Missing) -> (&'static str, &'static str) {
    match missing {
        Missing::Keep => ("Keep", "They stay as they are."),
        Missing::Delete => ("Delete", "They are removed from the table."),
        Missing::Close => ("Close", "They stay, marked as deleted in a column of their own."),
    }
}

fn missing_rows(designer: Designer) -> AnyView {
    let one = move |&missing: &Missing| {
        let is_chosen = move || designer.interface(|it| it.load.missing == missing);
        let choose = move |_| designer.edit_interface(InterfaceEdit::SetMissing(missing));
        option(
            view! { <input type="radio" name="missing" prop:checked=is_chosen on:change=choose /> }.into_any(),
            missing_explained(missing),
        )
    };
    view! {
        {heading("Rows that the source no longer has")}
        <div role="radiogroup" aria-label="Rows that the source no longer has">{Missing::ALL.iter().map(one).collect_view()}</div>
    }
    .into_any()
}

fn option(control: AnyView, (title, meaning): (&'static str, &'static str)) -> AnyView {
    view! { <label class="option">{control}<b>{title}</b><span class="soft">{meaning}</span></label> }.into_any()
}

pub fn view(designer: Designer) -> AnyView {
    let words = ("Distinct", "Keep one of each set of identical rows.");
    let distinct = checkbox(
        words.0,
        move || designer.interface(|it| it.distinct),
        move |is| {
            designer.edit_interface(InterfaceEdit::Distinct(is));
        },
    );
    let settings = keyed(
        move || designer.interface(|it| it.target.is_some()),
        move |has_target| match has_target {
            true => with_target(designer),
            false => {
                hint("Without a target this is a reusable step: other interfaces read it, and it loads nothing itself.")
            }
        },
    );
    view! { <div class="page">{settings}{option(distinct, words)}</div> }.into_any()
}

fn with_target(designer: Designer) -> AnyView {
    let strategy = move |&strategy: &Strategy| {
        let is_chosen = move || designer.interface(|it| it.load.strategy == Some(strategy));
        let choose = move |_| designer.edit_interface(InterfaceEdit::SetStrategy(strategy));
        option(
            view! { <input type="radio" name="strategy" prop:checked=is_chosen on:change=choose /> }.into_any(),
            explained(strategy),
        )
    };
    let problems = move || {
        let mut found = designer.analysis.problems.get();
        found.retain(|found| found.place.path.first().is_some_and(|key| key == "load"));
        problem_list(&found, |_| None)
    };
    let columns = move || {
        let site = designer.site.get();
        designer
            .app
            .store
            .with(|project| site.result_columns(project).into_iter().map(str::to_owned).enumerate().collect())
    };
    let key = move |(index, name): (usize, String)| {
        let field = ColumnForm { form: designer.target_form(), index }.key_field();
        view! { <label class="check chip">{field.attr("aria-label", name.clone())}{name}</label> }.into_any()
    };
    let words = ("Allow an empty load", "Otherwise a load with no rows fails rather than empty the table.");
    let allow_empty = checkbox(
        words.0,
        move || designer.interface(|it| it.load.allow_empty),
        move |is| {
            designer.edit_interface(InterfaceEdit::AllowEmpty(is));
        },
    );
    let statistics =
        ("Gather statistics", "They help DuckDB to plan joins. A load gathers them only when they are due.");
    let analyze = checkbox(
        statistics.0,
        move || designer.interface(|it| it.load.analyze),
        move |is| designer.edit_interface(InterfaceEdit::Analyze(is)),
    );
    let limit = move || designer.interface(|it| it.load.max_rejects.to_string());
    let limit = text_field("Most rejects", limit, move |text| designer.edit_interface(InterfaceEdit::MaxRejects(text)));
    view! {
        {changes(designer.target_form().table_state())}
        {heading("Strategy")}
        <div role="radiogroup" aria-label="Strategy">{Strategy::ALL.iter().map(strategy).collect_view()}</div>
        {problems}
        {heading("Key")}
        {hint("The columns that tell one row from another. Two different rows with one key are both rejected.")}
        <div class="chips" role="group" aria-label="Key">{each(columns, key)}</div>
        {when(move || designer.interface(|it| it.load.strategy == Some(Strategy::Merge)), move || missing_rows(designer))}
        {heading("Rejects")}
        <label class="check">
            "Fail, and write nothing, if more rows than this are rejected:"{limit.attr("size", 9)}
            <span class="soft">"a count, a share such as 1%, or unlimited"</span>
        </label>
        {heading("Rows")}
        {option(allow_empty, words)}
        {option(analyze, statistics)}
    }
    .into_any()
}
