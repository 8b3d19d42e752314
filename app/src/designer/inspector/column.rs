//! A target column: its mapping, and its place in the table.

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::edit::{ColumnEdit, DatasetEdit, Edit, InterfaceEdit, Refactoring};
use starwright_core::project::find;
use starwright_core::types::DataType;

use super::checked;
use crate::designer::Designer;
use crate::pages::datastore::ColumnForm;
use crate::ui::{button, heading, hint, labelled, text_field};

pub fn view(designer: Designer, name: String, index: Option<usize>) -> AnyView {
    let spot = Spot::column(Part::Target, &name);
    let (key, column) = (name.clone(), name.clone());
    let text =
        move || designer.dataset(|it| find(&it.mappings, &key).map(|(_, text)| text.clone())).unwrap_or_default();
    let edit = move |expression| DatasetEdit::Map { column: column.clone(), expression };
    let is_grouped = move || {
        designer.analysis.flow.read().body.branches.get(designer.site.read().dataset).is_some_and(|it| it.is_grouped)
    };
    let settings = match index {
        Some(index) => of_table(designer, &spot, ColumnForm { form: designer.target_form(), index }),
        None => of_step(designer, name.clone()),
    };
    view! {
        <h2>{name}</h2>
        {checked::editor(designer, "Expression", spot, text, edit)}
        {move || is_grouped().then(|| hint("Rows are grouped by the columns that have no aggregate."))}
        {crate::designer::measures::profile(designer)}
        {heading("Column")}
        {settings}
    }
    .into_any()
}

fn of_table(designer: Designer, spot: &Spot, column: ColumnForm) -> AnyView {
    let place = designer.place(spot);
    let retype = move || {
        let given = designer.analysis.typed()?.compiled.type_at(&place)?.clone();
        let declared = designer
            .analysis
            .flow
            .read()
            .target
            .as_ref()?
            .datastore
            .columns
            .get_index(column.index)?
            .1
            .data_type
            .stored();
        let label = format!("Change the type to {given}");
        // Sums and products are always as wide as can be, which is no reason to widen a column.
        let scale = |it: &DataType| it.exact().map(|(_, scale)| scale);
        let is_different = given != declared && scale(&given).zip(scale(&declared)).is_none_or(|(a, b)| a > b);
        let retype = move |_| {
            column.apply(ColumnEdit::Retype(given.to_string()));
        };
        is_different.then(|| view! { <button type="button" data-edits class="link" on:click=retype>{label}</button> })
    };
    let name = spot.column.clone().unwrap_or_default();
    let remove = move || {
        if let Some(target) = untrack(|| designer.interface(|it| it.target.clone())) {
            designer.remove_with_care(Edit::Refactor(Refactoring::DeleteColumn(target, name.clone())));
        }
    };
    view! {
        <div class="fields">
            {labelled("Name", column.name_field(move |name| designer.follow_rename(&name)))}
            {labelled("Type", column.type_field())}
        </div>
        {retype}
        <div><label class="check">{column.key_field()}"Key"</label><label class="check">{column.required_field()}"Required"</label><label class="check">{column.personal_field()}"Personal"</label></div>
        {column.role_fields()}
        {labelled("Description", column.description_field())}
        <div class="buttons">{button("Remove column", remove).attr("class", "danger")}</div>
    }
    .into_any()
}

fn of_step(designer: Designer, name: String) -> AnyView {
    let (shown, old) = (name.clone(), name.clone());
    let rename = move |new: String| {
        let edit = InterfaceEdit::RenameMapping(old.clone(), new.clone());
        if designer.app.store.apply(Edit::Interface(designer.site.get().interface, edit)) {
            designer.follow_rename(&new);
        }
    };
    let order = super::order::of_step_column(designer, name.clone());
    let remove = move || {
        designer.remove_with_care(Edit::Interface(
            designer.site.get_untracked().interface,
            InterfaceEdit::Unmap(name.clone()),
        ));
    };
    view! {
        {labelled("Name", text_field("Name", move || shown.clone(), rename))}
        {order}
        <div class="buttons">{button("Remove column", remove).attr("class", "danger")}</div>
    }
    .into_any()
}
