//! The datasets that an interface combines, in their order.

use leptos::prelude::*;
use starwright_core::design::edit::{CombineEdit, DatasetEdit, Site};
use starwright_core::project::SetOperator;

use crate::designer::Designer;
use crate::ui::{choice, each, edit_button, heading, hint, labelled, move_buttons, remove_button, text_field, when};

fn meaning(operator: SetOperator) -> &'static str {
    match operator {
        SetOperator::UnionAll => "union all: add its rows",
        SetOperator::Union => "union: add, without repeats",
        SetOperator::Intersect => "intersect: keep rows in both",
        SetOperator::Except => "except: take its rows away",
    }
}

pub fn view(designer: Designer) -> AnyView {
    let count = move || designer.interface(|it| it.datasets.len());
    let rows = move || if count() > 1 { (0..count()).collect() } else { Vec::new() };
    let description = move || {
        let text = move || designer.dataset(|it| it.description.clone());
        labelled(
            "About this one",
            text_field("About this one", text, move |text| designer.edit(DatasetEdit::Describe(text))),
        )
    };
    view! {
        {heading("Combine")}
        {when(move || count() == 1, || hint("Add, intersect or take away the rows of other sources."))}
        <ol class="datasets">{each(rows, move |index| row(designer, index, count))}</ol>
        {when(move || designer.site.read().dataset > 0, description)}
        {edit_button("Add a dataset", move || designer.combine(CombineEdit::Add))}
    }
    .into_any()
}

fn row(designer: Designer, index: usize, count: impl Fn() -> usize + crate::ui::Shared) -> AnyView {
    let sources = move || {
        let aliases =
            designer.interface(|it| it.datasets.get(index).map(|it| Vec::from_iter(it.sources.keys().cloned())));
        aliases.filter(|aliases| !aliases.is_empty()).map_or("no source yet".to_owned(), |aliases| aliases.join(", "))
    };
    let operator = (index > 0).then(|| {
        let options = SetOperator::ALL.iter().map(|it| (*it, meaning(*it).to_owned())).collect();
        let chosen = move || designer.interface(|it| it.datasets.get(index).map(|it| it.operator)).unwrap_or_default();
        choice("Operator", options, chosen, move |operator| {
            let site = Site { dataset: index, ..designer.site.get_untracked() };
            designer.app.store.apply(site.edit(DatasetEdit::SetOperator(operator)));
        })
    });
    let name = format!("dataset {}", index + 1);
    view! {
        <li>
            {operator}
            <button type="button" class="name" aria-pressed=move || (designer.site.read().dataset == index).to_string() on:click=move |_| designer.show_dataset(index)>
                <b>{index + 1}</b>" "{sources}
            </button>
            {move_buttons(&name, move || (index, count()), move |lower| designer.combine(CombineEdit::Raise(lower)))}
            {remove_button(format!("Remove {name}"), move || designer.combine(CombineEdit::Remove(index)))}
        </li>
    }
    .into_any()
}
