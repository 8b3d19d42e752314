//! One list of a test's rows, as a grid to type in. Expected rows show what was found in their place.

use leptos::prelude::*;
use starwright_core::api::ComparedRows;
use starwright_core::design::edit::{RowList, TestRunEdit, cell_text};
use starwright_core::project::{REJECT_CONSTRAINT, TestRow, find, same_name};
use starwright_core::words::counted;

use super::Part;
use crate::state::Derived;
use crate::ui::{choice, each, edit_button, hint, keyed, remove_button, text_field, when};

/// Of a list's own rows, and of the others that were found.
const SHOWN: usize = 100;

#[derive(Clone, Copy)]
struct Grid {
    part: Part,
    list: StoredValue<RowList>,
    rows: Derived<Option<Vec<TestRow>>>,
    compared: Derived<ComparedRows>,
    /// Columns that stay in view though no row has them.
    pinned: RwSignal<Vec<String>>,
}

impl Grid {
    fn new(part: Part, list: RowList) -> Self {
        let list = StoredValue::new(list);
        let rows = Derived::new(move || part.with(|run| list.read_value().of(run).cloned()));
        let compared = Derived::new(move || {
            let outcome = part.form.outcome.read();
            let run = outcome.as_ref().and_then(|it| it.runs.get(part.position()));
            match (run, list.get_value()) {
                (Some(run), RowList::Expect) if run.fault.is_none() => run.rows.clone(),
                (Some(run), RowList::Rejects) => run.rejects.clone(),
                _ => ComparedRows::default(),
            }
        });
        Self { part, list, rows, compared, pinned: RwSignal::default() }
    }

    fn edit(self, edit: impl FnOnce(RowList) -> TestRunEdit) {
        self.part.edit(edit(self.list.get_value()));
    }

    fn is_given(self) -> bool {
        matches!(self.list.get_value(), RowList::Given(_))
    }

    fn title(self) -> String {
        match self.list.get_value() {
            RowList::Given(reference) => format!("Given {reference}"),
            RowList::Expect => "Expected rows".to_owned(),
            RowList::Rejects => "Expected rejects".to_owned(),
        }
    }

    fn possible_columns(self) -> Vec<String> {
        let (interface, list) = (self.part.form.test.get().interface.clone(), self.list.get_value());
        self.part.form.app.store.with(|project| {
            let target = project.interfaces.get(&interface).and_then(|it| it.target.as_ref());
            let source = if let RowList::Given(reference) = &list { Some(reference) } else { target };
            let columns = project.source_columns(&source.map_or(interface.clone(), ToString::to_string));
            (list == RowList::Rejects)
                .then_some(REJECT_CONSTRAINT)
                .into_iter()
                .chain(columns)
                .map(str::to_owned)
                .collect()
        })
    }

    /// Those that any row has, or else all. One that doesn't exist is shown too, so that it can be emptied.
    fn columns(self) -> Vec<String> {
        let (rows, mut all) = (self.rows.get().unwrap_or_default(), self.possible_columns());
        let used: Vec<String> = rows.iter().flat_map(|row| row.keys().cloned()).chain(self.pinned.get()).collect();
        all.retain(|name| used.is_empty() || used.iter().any(|own| same_name(own, name)));
        for name in used {
            all.extend((!all.iter().any(|own| same_name(own, &name))).then_some(name));
        }
        all
    }

    fn cell(self, row: usize, column: String, columns: StoredValue<Vec<String>>) -> AnyView {
        let (label, column) = (format!("{column} of row {}", row + 1), StoredValue::new(column));
        let text = move || {
            let rows = self.rows.read();
            let value = rows.as_ref().and_then(|rows| find(rows.get(row)?, &column.read_value()));
            value.map(|(_, value)| cell_text(value.0.as_deref())).unwrap_or_default()
        };
        let commit = move |text| {
            self.pinned.set(columns.get_value());
            self.edit(|list| TestRunEdit::Cell { list, row, column: column.get_value(), text });
        };
        let found = move || {
            let compared = self.compared.read();
            let own = compared.rows.get(row).filter(|it| it.differing.contains(&column.read_value()))?;
            let position = compared.columns.iter().position(|it| it.name == *column.read_value())?;
            Some(cell_text(own.found.as_ref()?.get(position)?.as_deref()))
        };
        let size = move || text().chars().count().clamp(4, 40);
        let field = text_field(label, text, commit).attr("placeholder", if self.is_given() { "NULL" } else { "any" });
        view! {
            <td class:differs=move || found().is_some()>
                {field.attr("size", size)}{move || found().map(|text| view! { <span class="found">"found "{text}</span> })}
            </td>
        }
        .into_any()
    }

    fn row(self, row: usize, columns: StoredValue<Vec<String>>) -> AnyView {
        let mark = move || {
            let compared = self.compared.read();
            let own = compared.rows.get(row).filter(|it| it.expected.is_some())?;
            let (class, text) = match &own.found {
                None => ("error", "✕ missing"),
                Some(_) if own.agrees() => ("ok", "✓"),
                Some(_) => ("error", "✕ differs"),
            };
            Some(view! { <span class=class>{text}</span> })
        };
        let cells = columns.get_value().into_iter().map(|column| self.cell(row, column, columns)).collect_view();
        let remove =
            remove_button(format!("Remove row {}", row + 1), move || self.edit(|it| TestRunEdit::RemoveRow(it, row)));
        view! { <tr>{cells}<td class="outcome">{mark}</td><td class="actions">{remove}</td></tr> }.into_any()
    }

    /// The rows that were found, and stand beside no expected one.
    fn others(self, columns: &[String]) -> AnyView {
        let compared = self.compared.read();
        let (class, mark) = if compared.is_checked { ("error", "✕ not expected") } else { ("soft", "not checked") };
        let row = |cells: &Vec<Option<String>>| {
            let value = |name: &str| cells.get(compared.columns.iter().position(|it| it.name == name)?);
            let cell = |name: &String| view! { <td>{value(name).map(|it| cell_text(it.as_deref()))}</td> };
            let reason = value("_reason").cloned().flatten();
            view! { <tr class="other" title=reason>{columns.iter().map(cell).collect_view()}<td class="outcome"><span class=class>{mark}</span></td><td class="actions"></td></tr> }
        };
        let others = compared.rows.iter().filter(|row| row.expected.is_none()).filter_map(|row| row.found.as_ref());
        others.take(SHOWN).map(row).collect_view().into_any()
    }

    fn table(self) -> AnyView {
        let count = move || self.rows.with(|rows| rows.as_ref().map_or(0, Vec::len));
        let table = move |columns: Vec<String>| {
            let headings = columns.iter().map(|name| view! { <th>{name.clone()}</th> }).collect_view();
            let columns = StoredValue::new(columns);
            view! {
                <table class="columns" aria-label=self.title()>
                    <thead><tr>{headings}<td colspan="2"></td></tr></thead>
                    <tbody>
                        {each(move || (0..count().min(SHOWN)).collect(), move |row| self.row(row, columns))}
                        {move || self.others(&columns.read_value())}
                    </tbody>
                </table>
            }
            .into_any()
        };
        let more = move || {
            count()
                .checked_sub(SHOWN + 1)
                .map(|more| hint(format!("and {} in its file", counted(more as u64 + 1, "more row"))))
        };
        view! { <div class="test-rows" tabindex="0">{keyed(move || self.columns(), table)}</div>{more} }.into_any()
    }

    fn column_adder(self) -> AnyView {
        let hidden = move || {
            let shown = self.columns();
            Vec::from_iter(self.possible_columns().into_iter().filter(|name| !shown.contains(name)))
        };
        keyed(hidden, move |hidden: Vec<String>| {
            let options = hidden.iter().map(|name| (Some(name.clone()), name.clone()));
            let options = [(None, "Add a column…".to_owned())].into_iter().chain(options).collect();
            let add = move |chosen: Option<String>| self.pinned.write().extend(chosen);
            (!hidden.is_empty())
                .then(|| choice("Add a column", options, || None, add).attr("data-edits", ""))
                .into_any()
        })
    }
}

pub fn view(part: Part, list: RowList) -> AnyView {
    let grid = Grid::new(part, list);
    let is_listed = move || grid.rows.read().is_some();
    let has_rows =
        move || grid.rows.with(|rows| rows.iter().flatten().next().is_some()) || !grid.compared.read().rows.is_empty();
    let can_accept = move || grid.compared.with(|it| !it.agree() || (!it.is_checked && !it.rows.is_empty()));
    let accept = move || {
        let accept = move || grid.edit(|list| TestRunEdit::SetRows(list, grid.compared.read_untracked().as_expected()));
        edit_button("Expect what was found", accept).attr("class", "link").into_any()
    };
    let remove =
        move || remove_button(format!("Take out: {}", grid.title()), move || grid.edit(TestRunEdit::RemoveRows));
    let note = move || {
        if !is_listed() {
            "not checked"
        } else if grid.rows.with(|it| it.iter().all(Vec::is_empty)) {
            "none"
        } else {
            ""
        }
    };
    view! {
        <div class="listed">
            <div class="settings">
                <h3>{grid.title()}</h3><span class="soft">{note}</span>
                {edit_button("Add a row", move || grid.edit(TestRunEdit::AddRow)).attr("class", "link")}
                {when(can_accept, accept)}
                {when(has_rows, move || grid.column_adder())}
                {when(is_listed, remove)}
            </div>
            {when(has_rows, move || grid.table())}
        </div>
    }
    .into_any()
}
