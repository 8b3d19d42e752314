//! A join's kind and condition.

use leptos::prelude::*;
use starwright_core::design::canvas::Part;
use starwright_core::design::edit::DatasetEdit;
use starwright_core::project::{Join, JoinKind};

use super::{checked, remove};
use crate::designer::{Designer, measures};
use crate::ui::{choice, edit_button, hint, labelled, when};

fn meaning(Join { left, right, kind, .. }: &Join) -> String {
    match kind {
        JoinKind::Inner => "Keeps only the rows that have a partner.".to_owned(),
        JoinKind::Left => format!("Keeps every row of {left}, with or without a partner."),
        JoinKind::Right => format!("Keeps every row of {right}, with or without a partner."),
        JoinKind::Full => "Keeps every row of both, with or without a partner.".to_owned(),
        JoinKind::Cross => format!("Pairs every row of {left} with every row of {right}."),
        JoinKind::Semi => format!("Keeps the rows of {left} that have a partner, once each."),
        JoinKind::Anti => format!("Keeps the rows of {left} that have no partner."),
    }
}

pub fn view(designer: Designer, index: usize) -> AnyView {
    let read =
        move |read: fn(&Join) -> String| designer.dataset(|it| it.joins.get(index).map(read)).unwrap_or_default();
    let kind = move || designer.dataset(|it| it.joins.get(index).map(|join| join.kind)).unwrap_or_default();
    let kinds = JoinKind::ALL.iter().map(|kind| (*kind, kind.word().to_owned())).collect();
    let text = move || read(|join| join.condition.clone());
    let condition = move || {
        checked::editor(designer, "Condition", Part::Join(index).into(), text, move |text| {
            DatasetEdit::SetJoinCondition(index, text)
        })
    };
    view! {
        <h2>"Join"</h2>
        {move || hint(read(|join| format!("{} with {}", join.left, join.right)))}
        {labelled("Kind", choice("Kind", kinds, kind, move |kind| designer.edit(DatasetEdit::SetJoinKind(index, kind))))}
        {move || hint(read(meaning))}
        {when(move || kind() != JoinKind::Cross || !text().is_empty(), condition)}
        {measures::tally(designer, Part::Join(index))}
        {super::order::of_join(designer, index)}
        <div class="buttons">
            {edit_button("Swap sides", move || designer.edit(DatasetEdit::SwapJoinSides(index)))}
            {remove(designer, "Remove join")}
        </div>
    }
    .into_any()
}
