//! The fields of a column, which the inspector of a target column uses too.

use leptos::prelude::*;
use starwright_core::design::edit::{ColumnEdit, DatastoreEdit, Edit, NEW_COLUMN, Refactoring};
use starwright_core::project::{Column, same_name, unique_name};
use starwright_core::types::DataType;
use wasm_bindgen::JsCast;

use super::Form;
use crate::pages::manage;
use crate::state::typing;
use crate::ui::{
    Shared, checkbox, choice, each, edit_button, edit_last_name, keyed, labelled, names, remove_button, text_field,
    when,
};

/// A column by position, so that its fields keep the focus through a rename.
#[derive(Clone, Copy)]
pub struct ColumnForm {
    pub form: Form,
    pub index: usize,
}

impl ColumnForm {
    pub(super) fn with<T: Default>(self, read: impl FnOnce(&String, &Column) -> T) -> T {
        self.form.with(|datastore| {
            datastore.columns.get_index(self.index).map(|(name, it)| read(name, it)).unwrap_or_default()
        })
    }

    pub(super) fn name(self) -> String {
        self.with(|name, _| name.clone())
    }

    pub fn apply(self, edit: ColumnEdit) -> bool {
        self.form.apply(DatastoreEdit::Column(self.name(), edit))
    }

    pub(super) fn text(
        self,
        label: &'static str,
        read: fn(&Column) -> String,
        edit: fn(String) -> ColumnEdit,
    ) -> AnyView {
        text_field(
            label,
            move || self.with(|_, column| read(column)),
            move |text| {
                self.apply(edit(text));
            },
        )
    }

    pub fn name_field(self, renamed: impl Fn(String) + Shared) -> AnyView {
        text_field(
            "Name",
            move || self.name(),
            move |name| {
                if self.apply(ColumnEdit::Rename(name.clone())) {
                    renamed(name);
                }
            },
        )
    }

    pub fn type_field(self) -> AnyView {
        self.text("Type", |column| column.data_type.to_string(), ColumnEdit::Retype).attr("list", "types").into_any()
    }

    pub fn description_field(self) -> AnyView {
        self.text("Description", |column| column.description.clone(), ColumnEdit::Describe)
    }

    fn also_named_field(self) -> AnyView {
        self.text("Also named", |it| it.also_named.join(", "), |text| ColumnEdit::AlsoNamed(names(&text)))
    }

    pub fn key_field(self) -> AnyView {
        let is_key = move || {
            let name = self.name();
            self.form.with(|datastore| datastore.load_key().contains(&name.as_str()))
        };
        checkbox("Key", is_key, move |is_key| {
            self.apply(ColumnEdit::Key(is_key));
        })
    }

    pub fn required_field(self) -> AnyView {
        checkbox(
            "Required",
            move || self.with(|_, column| column.required),
            move |is_required| {
                self.apply(ColumnEdit::Require(is_required));
            },
        )
    }

    pub fn personal_field(self) -> AnyView {
        let is_personal = move || self.with(|_, column| column.personal);
        checkbox("Personal", is_personal, move |is| _ = self.apply(ColumnEdit::Personal(is)))
    }

    /// How a file has the column.
    fn file_cells(self) -> AnyView {
        let is_optional = move || self.with(|_, column| column.optional);
        let optional = checkbox("Optional", is_optional, move |is| _ = self.apply(ColumnEdit::Optional(is)));
        let words = self.text("No value", |it| it.null_if.join(", "), |text| ColumnEdit::NullIf(names(&text)));
        view! { <td title="A file may lack this column">{optional}</td><td title="What a file writes for no value, such as N/A">{words}</td> }.into_any()
    }

    /// The chosen row and the focus follow the column, so that the button can be pressed again.
    fn move_button(self, by: isize, chosen: RwSignal<usize>) -> AnyView {
        let (label, glyph) = if by < 0 { ("Move up", "↑") } else { ("Move down", "↓") };
        let to = move || self.index.checked_add_signed(by).filter(|to| *to < self.form.with(|it| it.columns.len()));
        let shift = move |_| {
            let Some((reference, to)) = (self.form.reference)(self.form.app).zip(to()) else { return };
            if self.form.app.store.apply(Edit::Refactor(Refactoring::MoveColumn(reference, self.name(), to))) {
                chosen.try_set(to);
                focus(&format!("tr:nth-child({}) [aria-label='{label}']", to + 1));
            }
        };
        view! {
            <button type="button" data-edits class="icon" title=label aria-label=label aria-disabled=move || to().is_none().to_string() on:click=shift>{glyph}</button>
        }
        .into_any()
    }

    fn row(self, chosen: RwSignal<usize>) -> AnyView {
        let last = move |has_members| match has_members {
            true => view! { <td>{self.change_cell()}</td> }.into_any(),
            false => view! { <td>{self.also_named_field()}</td><td>{self.description_field()}</td> }.into_any(),
        };
        let remove = move || {
            if let Some(reference) = (self.form.reference)(self.form.app) {
                manage::delete_column(self.form.app, reference, self.name());
            }
        };
        view! {
            <tr aria-label=move || self.name() class:chosen=move || chosen.get() == self.index on:focusin=move |_| { chosen.try_set(self.index); }>
                <td>{self.name_field(drop)}</td>
                <td>{self.type_field()}</td>
                <td>{self.key_field()}</td>
                <td>{self.required_field()}</td>
                <td title="Erasing a person blanks it">{self.personal_field()}</td>
                {when(move || is_file(self.form), move || self.file_cells())}
                {when(move || self.form.is_table(), move || view! { <td>{self.role_cell()}</td> }.into_any())}
                {keyed(move || self.form.has_members(), last)}
                <td class="actions">{self.move_button(-1, chosen)}{self.move_button(1, chosen)}{remove_button("Remove column".to_owned(), remove)}</td>
            </tr>
        }
        .into_any()
    }
}

fn is_file(form: Form) -> bool {
    (form.reference)(form.app).is_some_and(|reference| super::reading::is_file(form.app, &reference))
}

fn focus(selector: &str) -> Option<web_sys::HtmlElement> {
    let found = document().query_selector(&format!(".columns tbody {selector}")).ok()??;
    found.dyn_into::<web_sys::HtmlElement>().ok().filter(|found| found.focus().is_ok())
}

/// A dimension's table has no room for these fields, so they are below it, for one column at a time.
fn notes(form: Form, chosen: RwSignal<usize>) -> AnyView {
    let column = keyed(
        move || form.with(|it| it.columns.keys().cloned().enumerate().collect::<Vec<_>>()),
        move |names| labelled("Column", choice("Column", names, move || chosen.get(), move |index| chosen.set(index))),
    );
    let label = |name: &str| format!("Notes on {name}");
    let fields = move |index| {
        let column = ColumnForm { form, index };
        view! {
            <div class="contents" role="group" aria-label=move || label(&column.name())>
                {labelled("Also named", column.also_named_field())}
                {labelled("Description", column.description_field())}
            </div>
        }
        .into_any()
    };
    // The text that is being typed here stays with its column, through a reload and when others come before it.
    Effect::new(move || {
        let within = typing::waiting_within();
        let typed_in = form.with(|it| it.columns.keys().position(|name| Some(label(name)) == within));
        if let Some(index) = typed_in.filter(|index| *index != chosen.get_untracked()) {
            chosen.set(index);
        }
    });
    view! { <div class="fields notes">{column}{keyed(move || chosen.get(), fields)}</div> }.into_any()
}

/// `chosen` is the position of the column that last had the focus.
pub fn table(form: Form, chosen: RwSignal<usize>) -> AnyView {
    let add = move || {
        let name = form
            .with(|datastore| unique_name(NEW_COLUMN, |name| datastore.column_names().any(|it| same_name(it, name))));
        form.apply(DatastoreEdit::AddColumn(name, Column::new(DataType::text())));
        edit_last_name();
    };
    let headings = move || {
        let last: &[&str] = if form.has_members() { &["On change"] } else { &["Also named", "Description"] };
        let of_file: &[&str] = if is_file(form) { &["Optional", "No value"] } else { &[] };
        [&["Name", "Type", "Key", "Required", "Personal"], of_file, form.is_table().then_some("Role").as_slice(), last]
            .concat()
    };
    let heading = |text: &'static str| {
        let is_checkbox = ["Key", "Required", "Personal", "Optional"].contains(&text);
        view! { <th scope="col" class:of-checkbox=is_checkbox>{text}</th> }.into_any()
    };
    view! {
        <table class="columns">
            <thead><tr>{each(headings, heading)}<td></td></tr></thead>
            <tbody>{each(move || (0..form.with(|it| it.columns.len())).collect(), move |index| ColumnForm { form, index }.row(chosen))}</tbody>
        </table>
        {when(move || form.has_members(), move || notes(form, chosen))}
        {edit_button("Add column", add)}
    }
    .into_any()
}
