//! The grid's cells, and its keys. Each cell is a text area, because a field would drop a value's line breaks.

use leptos::prelude::*;
use starwright_core::design::browse::{Cell, Grid};
use starwright_core::project::find;
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, HtmlElement, HtmlTextAreaElement, KeyboardEvent};

use crate::pages::datastore::search::Shape;
use crate::state::{App, Derived};
use crate::ui::{each, remove_button};

/// The id of what takes the focus on Esc.
pub const WAY_OUT: &str = "add-row";

fn id((row, column): Cell) -> String {
    format!("cell-{row}-{column}")
}

/// Whether there is such an element.
fn focus(id: &str) -> bool {
    let Some(element) = document().get_element_by_id(id).map(JsCast::unchecked_into::<HtmlElement>) else {
        return false;
    };
    let _ = element.focus();
    element.dyn_ref::<HtmlTextAreaElement>().inspect(|field| field.select());
    true
}

/// Once the rows on the page are those of the grid, which is before the next key arrives.
fn focus_soon(grid: RwSignal<Grid>, (row, column): Cell) {
    let cell = (row.min(grid.read_untracked().rows().len().saturating_sub(1)), column);
    leptos::task::spawn_local(async move {
        leptos::task::tick().await;
        if !focus(&id(cell)) {
            request_animation_frame(move || _ = focus(&id(cell)));
        }
    });
}

pub fn insert_row(app: App, grid: RwSignal<Grid>, cell: Cell) {
    let outcome = grid.write().insert_row(cell.0);
    outcome.map_or_else(|why| app.notices.refuse(why), |()| focus_soon(grid, cell));
}

fn remove_row(grid: RwSignal<Grid>, cell: Cell) {
    grid.write().remove_row(cell.0);
    focus_soon(grid, cell);
}

fn key(app: App, grid: RwSignal<Grid>, (row, column): Cell, event: KeyboardEvent) {
    let field: HtmlTextAreaElement = event_target(&event);
    let (text, height) = (field.value(), grid.read_untracked().rows().len());
    let length = text.encode_utf16().count() as u32;
    let [start, end] = [field.selection_start(), field.selection_end()].map(|at| at.ok().flatten().unwrap_or(0));
    let (is_whole, has_control) = ((start, end) == (0, length), event.ctrl_key() || event.meta_key());
    let leaves_line = is_whole || !text.contains('\n');
    let go = |row: usize, column: usize| _ = focus(&id((row, column)));
    match event.key().to_lowercase().as_str() {
        _ if event.is_composing() => return,
        "z" | "y" if has_control => {
            let is_redo = event.shift_key() || event.key().eq_ignore_ascii_case("y");
            grid.update(if is_redo { Grid::redo } else { Grid::undo });
            focus_soon(grid, (row, column));
        }
        _ if event.shift_key() => return,
        "enter" if has_control => insert_row(app, grid, (row + 1, 0)),
        "enter" if row + 1 == height => insert_row(app, grid, (height, 0)),
        "delete" if event.alt_key() => remove_row(grid, (row, column)),
        _ if has_control || event.alt_key() => return,
        "enter" => go(row + 1, column),
        "arrowdown" if leaves_line || start == length => go(row + 1, column),
        "arrowup" if leaves_line || end == 0 => go(row.saturating_sub(1), column),
        "arrowright" if is_whole || start == length => go(row, column + 1),
        "arrowleft" if is_whole || end == 0 => go(row, column.saturating_sub(1)),
        "f2" => drop(field.set_selection_range(length, length)),
        "escape" => _ = focus(WAY_OUT),
        _ => return,
    }
    event.prevent_default();
    event.stop_propagation();
}

fn paste(app: App, grid: RwSignal<Grid>, cell: Cell, event: &web_sys::Event) {
    let copied = event.dyn_ref::<ClipboardEvent>().and_then(|it| it.clipboard_data()?.get_data("text/plain").ok());
    // Plain text goes in at the caret, as in any field.
    if let Some(text) = copied.filter(|text| text.contains(['\t', '\n', '\r']) && app.store.is_editable()) {
        event.prevent_default();
        let outcome = grid.write().paste(cell, &text);
        outcome.unwrap_or_else(|why| app.notices.refuse(why));
    }
}

pub fn view(app: App, grid: RwSignal<Grid>, shape: Shape, columns: Vec<String>) -> AnyView {
    let heading = |name: &String| {
        let own = name.clone();
        let data_type = move || shape.get().and_then(|it| Some(find(&it.columns, &own)?.1.data_type.to_string()));
        view! { <th scope="col">{name.clone()}<small>{data_type}</small></th> }
    };
    let headings = columns.iter().map(heading).collect_view();
    let line = move |row: usize| {
        // A keystroke then wakes each row, and only its own row's cells.
        let values = Derived::new(move || grid.read().rows().get(row).cloned().unwrap_or_default()).quiet();
        let cell = |(column, name): (usize, &String)| {
            let cell = (row, column);
            let select = |event: web_sys::FocusEvent| event_target::<HtmlTextAreaElement>(&event).select();
            view! {
                <td>
                    <textarea id=id(cell) rows="1" wrap="off" readonly=!app.store.is_editable() spellcheck="false" aria-label=format!("{name}, row {}", row + 1)
                        prop:value=move || values.read().get(column).cloned().unwrap_or_default()
                        on:input=move |event| grid.write().type_in(cell, event_target::<HtmlTextAreaElement>(&event).value())
                        on:keydown=move |event| if app.store.is_editable() || !(event.ctrl_key() || event.meta_key() || event.alt_key()) { key(app, grid, cell, event) }
                        on:focus=select
                        on:paste=move |event| paste(app, grid, cell, &event)></textarea>
                </td>
            }
        };
        let remove = remove_button(format!("Remove row {}", row + 1), move || remove_row(grid, (row, 0)));
        view! { <tr><th scope="row">{row + 1}</th>{columns.iter().enumerate().map(cell).collect_view()}<td>{remove.attr("tabindex", "-1")}</td></tr> }
            .into_any()
    };
    let height = Derived::new(move || grid.read().rows().len());
    view! {
        <div class="cells">
            <table aria-label="Cells">
                <thead><tr><td></td>{headings}<td></td></tr></thead>
                <tbody>{each(move || (0..height.get()).collect(), line)}</tbody>
            </table>
        </div>
        <small data-edits>"Arrows, Tab and Enter move · F2 edits · Ctrl+Enter adds a row · Alt+Delete removes one · paste from a spreadsheet"</small>
    }
    .into_any()
}
