//! The place of a join, or of a reusable step's column, among the others.

use leptos::prelude::*;
use starwright_core::design::canvas::Part;
use starwright_core::design::edit::DatasetEdit;

use crate::designer::Designer;
use crate::ui::{Shared, labelled, move_buttons, text_field, when};

pub fn row(noun: &'static str, place: impl Fn() -> (usize, usize) + Shared, swap: impl Fn(usize) + Shared) -> AnyView {
    let counted = place.clone();
    let shown = move || {
        let own = place.clone();
        let words = move || format!("This is {noun} {} of {}", own().0 + 1, own().1);
        view! { <div class="order"><span class="soft">{words}</span>{move_buttons(noun, place.clone(), swap.clone())}</div> }.into_any()
    };
    when(move || counted().1 > 1, shown)
}

/// With the join's description.
pub fn of_join(designer: Designer, index: usize) -> AnyView {
    let swap = move |lower: usize| {
        designer.edit(DatasetEdit::RaiseJoin(lower));
        designer.go_to(Part::Join(if lower == index { index - 1 } else { lower }).into());
    };
    let text =
        move || designer.dataset(|it| it.joins.get(index).map(|join| join.description.clone())).unwrap_or_default();
    let description =
        text_field("Description", text, move |text| designer.edit(DatasetEdit::DescribeJoin(index, text)));
    let place = move || (index, designer.dataset(|it| it.joins.len()));
    view! { {labelled("Description", description)}{row("join", place, swap)} }.into_any()
}

pub fn of_step_column(designer: Designer, name: String) -> AnyView {
    let own = name.clone();
    let place = move || designer.dataset(|it| it.mappings.get_index_of(&own).map(|index| (index, it.mappings.len())));
    let place = move || place().filter(|_| designer.site.read().dataset == 0).unwrap_or_default();
    let now = place.clone();
    let swap = move |lower: usize| {
        let to = if lower == untrack(&now).0 { lower - 1 } else { lower };
        designer.edit(DatasetEdit::MoveMapping(name.clone(), to));
    };
    row("column", place, swap)
}
