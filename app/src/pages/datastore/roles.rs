//! What a column of a warehouse table is for, and what a change of its value does.

use leptos::prelude::*;
use starwright_core::design::edit::ColumnEdit;
use starwright_core::project::{OnChange, Role};

use super::{ColumnForm, Form};
use crate::ui::{checkbox, choice, each, labelled, when};

pub fn change_label(on_change: OnChange) -> &'static str {
    match on_change {
        OnChange::Overwrite => "Overwrite",
        OnChange::AddRow => "Add a version",
        OnChange::Keep => "Keep the first",
    }
}

impl Form {
    pub(super) fn is_table(self) -> bool {
        (self.reference)(self.app).is_some_and(|it| self.app.store.with(|project| project.table(&it).is_some()))
    }

    /// Whether it is a dimension or hierarchy, or has a setting of one.
    pub(super) fn has_members(self) -> bool {
        let is_telling = |role: Role| !matches!(role, Role::NaturalKey | Role::Deleted) && !role.is_audit();
        self.with(|it| {
            it.columns.values().any(|it| it.role.is_some_and(is_telling) || it.on_change != OnChange::default())
        })
    }

    /// Each column with only its role and what a change does.
    pub fn roles(self) -> AnyView {
        let row = move |index| {
            let column = ColumnForm { form: self, index };
            view! {
                <tr aria-label=move || column.name()>
                    <th scope="row">{move || column.name()}</th>
                    <td>{column.role_cell()}</td>
                    <td>{column.change_cell()}</td>
                </tr>
            }
            .into_any()
        };
        view! {
            <table class="columns roles">
                <thead><tr>{["Column", "Role", "On change"].map(|text| view! { <th scope="col">{text}</th> })}</tr></thead>
                <tbody>{each(move || (0..self.with(|it| it.columns.len())).collect(), row)}</tbody>
            </table>
        }
        .into_any()
    }
}

impl ColumnForm {
    fn role_field(self) -> AnyView {
        let roles = Role::ALL.iter().map(|role| (Some(*role), role.word().replace('_', " ")));
        let roles = std::iter::once((None, "none".to_owned())).chain(roles).collect();
        choice("Role", roles, move || self.with(|_, it| it.role), move |role| _ = self.apply(ColumnEdit::Role(role)))
    }

    fn is_ancestor(self) -> bool {
        self.with(|_, it| it.role == Some(Role::Ancestor) || it.level.is_some())
    }

    fn level_field(self) -> AnyView {
        self.text("Level", |it| it.level.map(|level| level.to_string()).unwrap_or_default(), ColumnEdit::Level)
    }

    /// A setting that is wrong for the column shows too, so that it can be taken back.
    fn can_change(self) -> bool {
        let name = self.name();
        self.form.with(|it| it.can_change(&name)) || self.with(|_, it| it.on_change != OnChange::default())
    }

    fn change_field(self) -> AnyView {
        let options = OnChange::ALL.iter().map(|it| (*it, change_label(*it).to_owned())).collect();
        choice(
            "On change",
            options,
            move || self.with(|_, it| it.on_change),
            move |it| _ = self.apply(ColumnEdit::OnChange(it)),
        )
    }

    pub fn keep_field(self, label: String) -> AnyView {
        let set =
            move |keeps| _ = self.apply(ColumnEdit::OnChange(if keeps { OnChange::Keep } else { OnChange::Overwrite }));
        checkbox("Keep the first", move || self.with(|_, it| it.on_change == OnChange::Keep), set)
            .attr("aria-label", label)
            .into_any()
    }

    pub(super) fn role_cell(self) -> AnyView {
        let level =
            when(move || self.is_ancestor(), move || view! { <small>"level"</small>{self.level_field()} }.into_any());
        view! { <div class="role">{self.role_field()}{level}</div> }.into_any()
    }

    pub(super) fn change_cell(self) -> AnyView {
        when(move || self.can_change(), move || self.change_field())
    }

    /// For an inspector.
    pub fn role_fields(self) -> AnyView {
        view! {
            <div class="fields">
                {labelled("Role", self.role_field())}
                {when(move || self.is_ancestor(), move || labelled("Level", self.level_field()))}
                {when(move || self.form.has_members() && self.can_change(), move || labelled("On change", self.change_field()))}
            </div>
        }
        .into_any()
    }
}
