//! The Load tab: how the rows get into the target, in plain words.

mod forecast;
mod own;
mod repair;
mod time;

use leptos::prelude::*;
use starwright_core::design::edit::{InterfaceEdit, LoadEdit};
use starwright_core::project::{Datastore, DatastoreRef, Filtered, Missing, SharedMembers, SiblingOrder, Strategy};

use super::Designer;
use crate::pages::datastore::{ColumnForm, changes};
use crate::ui::{checkbox, choice, each, edit_button, heading, hint, keyed, problem_list, text_field, when};

fn change(designer: Designer, edit: LoadEdit) {
    designer.edit_interface(InterfaceEdit::Load(edit));
}

/// Whether the strategy has a use for this setting.
fn takes(designer: Designer, key: &str) -> bool {
    designer.interface(|it| it.load.strategy.is_some_and(|strategy| strategy.takes(key)))
}

fn explained(strategy: Strategy) -> (&'static str, &'static str) {
    match strategy {
        Strategy::Replace => ("Replace", "A full refresh: empty the table, then fill it with these rows."),
        Strategy::Append => ("Append", "Insert the new rows, and leave the stored ones as they are."),
        Strategy::Merge => {
            ("Merge", "An upsert: update the rows whose key is stored, and insert the others. Needs a key.")
        }
        Strategy::Dimension => ("Dimension", "Give each member a surrogate key, and keep its history (SCD)."),
        Strategy::Hierarchy => ("Hierarchy", "A dimension whose members have parents."),
        Strategy::Own => ("Your own", "A query of the project's says what changes."),
        Strategy::Snapshot => {
            ("Snapshot", "Keep a row for each key and period, such as a balance at each month's end.")
        }
        Strategy::Aggregate => {
            ("Aggregate", "Sum a table of the warehouse by period, and trim its old rows if wanted.")
        }
    }
}

fn deletions(designer: Designer) -> AnyView {
    let shown = move || designer.interface(|it| it.load.max_deletes.as_ref().map(|it| it.text()).unwrap_or_default());
    let usual = move || {
        let is_limited =
            designer.interface(|it| it.load.allow_empty != true && !it.load.strategy.is_some_and(Strategy::is_rebuilt));
        if is_limited { "half" } else { "unlimited" }
    };
    let limit = text_field("Most deletions", shown, move |text| change(designer, LoadEdit::MaxDeletes(text)));
    view! {
        {heading("Deletions")}
        <label class="check">
            "Ask first if more rows than this would be deleted or closed:"{limit.attr("size", 9).attr("placeholder", usual)}
            <span class="soft">"a count, a share such as 5%, or unlimited"</span>
        </label>
    }
    .into_any()
}

fn missing_explained(missing: Missing) -> (&'static str, &'static str) {
    match missing {
        Missing::Keep => ("Keep", "They stay as they are."),
        Missing::Delete => {
            ("Delete", "They are removed, unless other rows refer to them. A snapshot keeps their past periods.")
        }
        Missing::Close => ("Close", "They stay, marked as deleted. Where there are versions, the last one ends."),
    }
}

fn missing_rows(designer: Designer) -> AnyView {
    let one = move |&missing: &Missing| {
        let is_chosen = move || designer.interface(|it| it.load.missing == missing);
        let choose = move |_| change(designer, LoadEdit::Missing(missing));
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

fn filtered_rows(designer: Designer) -> AnyView {
    let one = move |&filtered: &Filtered| {
        let is_chosen = move || designer.interface(|it| it.load.filtered == filtered);
        let choose = move |_| change(designer, LoadEdit::Filtered(filtered));
        let words = match filtered {
            Filtered::Remove => {
                ("Remove", "An order that turns void leaves the table, or is closed where it keeps history.")
            }
            Filtered::Keep => ("Leave in place", "For a flag such as exported = 'N', which only says what to read."),
        };
        option(
            view! { <input type="radio" name="filtered" prop:checked=is_chosen on:change=choose /> }.into_any(),
            words,
        )
    };
    view! {
        {heading("Rows that stop passing a filter")}
        <div role="radiogroup" aria-label="Rows that stop passing a filter">{Filtered::ALL.iter().map(one).collect_view()}</div>
    }
    .into_any()
}

/// Which columns of a merge keep their first value.
fn first_values(designer: Designer) -> AnyView {
    let form = designer.target_form();
    let columns = move || {
        let of =
            |it: &Datastore| it.columns.keys().cloned().enumerate().filter(|(_, name)| it.can_change(name)).collect();
        designer
            .app
            .store
            .with(|project| designer.site.read().target(project).map(|(_, it)| of(it)).unwrap_or_default())
    };
    let chip = move |(index, name): (usize, String)| {
        let field = ColumnForm { form, index }.keep_field(format!("Keep the first {name}"));
        view! { <label class="check chip">{field}{name}</label> }.into_any()
    };
    view! {
        {heading("Keep the first value")}
        {hint("In these columns the first value that isn't empty stays, as a milestone's date should.")}
        <div class="chips" role="group" aria-label="Keep the first value">{each(columns, chip)}</div>
    }
    .into_any()
}

/// The settings of a dimension or hierarchy.
fn members(designer: Designer) -> AnyView {
    let app = designer.app;
    let lacks_key =
        move || app.store.with(|p| designer.site.read().target(p).is_some_and(|(_, it)| !it.is_dimension()));
    let add_key =
        move || edit_button("Add a surrogate key", move || designer.edit_interface(InterfaceEdit::AddSurrogateKey));
    view! {
        {heading("Columns")}
        {designer.target_form().roles()}
        {when(lacks_key, add_key)}
        {when(move || designer.interface(|it| it.load.strategy == Some(Strategy::Hierarchy)), move || view! { {siblings(designer)}{shared(designer)} }.into_any())}
    }
    .into_any()
}

fn siblings(designer: Designer) -> AnyView {
    let one = move |&order: &SiblingOrder| {
        let is_chosen = move || designer.interface(|it| it.load.order == order);
        let choose = move |_| change(designer, LoadEdit::OrderSiblings(order));
        let words = match order {
            SiblingOrder::Name => ("By name", "The children of a member are sorted."),
            SiblingOrder::Input => ("As in the source", "They keep the order of their rows."),
        };
        option(view! { <input type="radio" name="order" prop:checked=is_chosen on:change=choose /> }.into_any(), words)
    };
    view! {
        {heading("Order of siblings")}
        <div role="radiogroup" aria-label="Order of siblings">{SiblingOrder::ALL.iter().map(one).collect_view()}</div>
    }
    .into_any()
}

fn shared(designer: Designer) -> AnyView {
    let chosen = move || designer.interface(|it| it.load.shared.clone());
    let tables = move || {
        let own = chosen();
        designer.app.store.with(|project| {
            let site = designer.site.read();
            let suits = |it: &DatastoreRef| {
                site.target(project).is_some_and(|(_, target)| SharedMembers::new(project, it, target).is_ok())
            };
            Vec::from_iter(project.datastores.keys().filter(|it| suits(it) || Some(*it) == own.as_ref()).cloned())
        })
    };
    let field = move |tables: Vec<DatastoreRef>| {
        let options = tables.into_iter().map(|it| (Some(it.clone()), it.to_string()));
        let options = std::iter::once((None, "none".to_owned())).chain(options).collect();
        choice("Shared members", options, chosen, move |table| change(designer, LoadEdit::Shared(table)))
    };
    view! {
        {heading("Shared members")}
        {hint("A table that puts members under further parents. Its key is the member and a column with the role parent.")}
        <div class="fields">{keyed(tables, field)}</div>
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
        let choose = move |_| change(designer, LoadEdit::Strategy(strategy));
        option(
            view! { <input type="radio" name="strategy" prop:checked=is_chosen on:change=choose /> }.into_any(),
            explained(strategy),
        )
    };
    let has_members = move || designer.interface(|it| it.load.strategy.is_some_and(Strategy::has_members));
    let can_filter = move || {
        takes(designer, "filtered")
            && designer.interface(|it| it.load.missing == Missing::Keep || it.load.filtered != Filtered::Remove)
    };
    let problems = move || {
        let mut found = designer.analysis.problems.get();
        // The editor of an expression shows its own.
        let has_editor =
            |key: &str| ["changed_on", "sequence", "delete_when", "date"].contains(&key) && takes(designer, key);
        found.retain(|found| match &found.place.path[..] {
            [load, key] if key == "sequence" => load == "load",
            [load, key, ..] => load == "load" && !has_editor(key),
            path => path == ["load"],
        });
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
        move || designer.interface(|it| it.load.allow_empty == true),
        move |is| {
            change(designer, LoadEdit::AllowEmpty(is));
        },
    );
    let statistics =
        ("Gather statistics", "They help DuckDB to plan joins. A load gathers them only when they are due.");
    let analyze = checkbox(
        statistics.0,
        move || designer.interface(|it| it.load.analyze != false),
        move |is| change(designer, LoadEdit::Analyze(is)),
    );
    let dependents = ("Refresh dependents", "A run of this interface also runs those that read its target.");
    let refresh = checkbox(
        dependents.0,
        move || designer.interface(|it| it.load.refresh_dependents),
        move |is| change(designer, LoadEdit::RefreshDependents(is)),
    );
    let limit = move || designer.interface(|it| it.load.max_rejects.text());
    let limit = text_field("Most rejects", limit, move |text| change(designer, LoadEdit::MaxRejects(text)));
    view! {
        {forecast::view(designer)}
        {repair::view(designer)}
        {changes(designer.target_form().table_state())}
        {heading("Strategy")}
        <div role="radiogroup" aria-label="Strategy">{Strategy::BUILT_IN.iter().map(strategy).collect_view()}{own::choices(designer)}</div>
        {own::settings(designer)}
        {problems}
        {heading("Key")}
        {hint("The columns that tell one row from another. Two different rows with one key are both rejected, unless Changed on or Sequence puts them in order.")}
        <div class="chips" role="group" aria-label="Key">{each(columns, key)}</div>
        {when(has_members, move || members(designer))}
        {when(move || designer.interface(|it| it.load.strategy == Some(Strategy::Merge)), move || first_values(designer))}
        {time::view(designer)}
        {when(move || takes(designer, "missing"), move || missing_rows(designer))}
        {when(can_filter, move || filtered_rows(designer))}
        {when(move || takes(designer, "max_deletes"), move || deletions(designer))}
        {heading("Rejects")}
        <label class="check">
            "Fail, and write nothing, if more rows than this are rejected:"{limit.attr("size", 9)}
            <span class="soft">"a count, a share such as 1%, or unlimited"</span>
        </label>
        {heading("Rows")}
        {option(allow_empty, words)}
        {option(analyze, statistics)}
        {option(refresh, dependents)}
    }
    .into_any()
}
