//! A table that changes with every keystroke. It writes only the cells that differ, and sets the widths of its columns
//! itself, so that the browser need not lay out the rows that are out of sight.

use leptos::html::Table;
use leptos::prelude::*;
use starwright_core::api::{Flaw, Rows};
use starwright_core::fix::reworded_text;
use wasm_bindgen::JsValue;
use web_sys::Element;

use crate::state::Derived;

/// A wide table shows fewer rows, so that typing stays quick.
const MAX_CELLS: usize = 3000;
/// Widths are in characters.
const MAX_WIDTH: usize = 46;
const PADDING: usize = 5;
const REASON: &str = "why";
const NO_VALUE: &str = "no value";

#[derive(Clone, Default, PartialEq)]
pub struct Sheet {
    headings: Vec<Cell>,
    lines: Vec<Vec<Cell>>,
    widths: Vec<usize>,
}

#[derive(Clone, Default, PartialEq)]
struct Cell {
    text: String,
    class: String,
    title: String,
}

/// From Hangul on, most characters are twice as wide.
fn width(text: &str) -> usize {
    text.chars().take(MAX_WIDTH).map(|c| if c < '\u{1100}' { 1 } else { 2 }).sum()
}

impl Sheet {
    /// `marked` is a column to pick out.
    pub fn of(rows: &Rows, marked: Option<&str>) -> Self {
        let mut sheet = Self::default();
        for column in &rows.columns {
            let number = if column.data_type.is_number() { "number" } else { "" };
            let class = format!("{number}{}", if marked == Some(&column.name) { " hot" } else { "" });
            sheet.headings.push(Cell { text: column.name.clone(), class, title: column.data_type.to_string() });
            // Headings are in a bold face, whose capitals are wider.
            sheet.widths.push(width(&column.name) + column.name.chars().filter(|c| c.is_uppercase()).count() / 4);
        }
        for row in rows.rows.iter().take((MAX_CELLS / rows.columns.len().max(1)).max(10)) {
            let mut line = Vec::new();
            for ((value, heading), widest) in row.iter().zip(&sheet.headings).zip(&mut sheet.widths) {
                let (text, null) = value.as_deref().map_or(("null", " null"), |text| (text, ""));
                *widest = width(text).max(*widest);
                line.push(Cell { text: text.to_owned(), class: heading.class.clone() + null, title: String::new() });
            }
            sheet.lines.push(line);
        }
        sheet.widths.iter_mut().for_each(|width| *width = MAX_WIDTH.min(*width) + PADDING);
        sheet
    }

    /// Marks the bad values, and says below each row, after `start`, what is wrong with it.
    pub fn with_flaws(mut self, flaws: &[Flaw], start: &str) -> Self {
        for Flaw { row, columns, reason } in flaws {
            let Some(line) = self.lines.get_mut(*row) else { continue };
            let cells = line.iter_mut().zip(&mut self.widths).enumerate();
            for (_, (cell, widest)) in cells.filter(|(column, _)| columns.contains(column)) {
                // It is unknown, which NULL is not.
                if cell.class.ends_with(" null") {
                    (cell.text, *widest) = (NO_VALUE.to_owned(), (NO_VALUE.len() + PADDING).max(*widest));
                }
                cell.class += " bad";
            }
            let text = format!("▲ {start}{}", reworded_text(reason, &[]));
            line.push(Cell { text, class: REASON.to_owned(), title: String::new() });
        }
        self
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    fn marked(&self) -> Option<&str> {
        self.headings.iter().find(|heading| heading.class.ends_with("hot")).map(|heading| heading.text.as_str())
    }

    fn draw(&self, table: &Element, before: &Self) -> Result<(), JsValue> {
        if self.widths != before.widths {
            let columns: Vec<_> = self.widths.iter().map(|width| format!("{width}fr")).collect();
            let total: usize = self.widths.iter().sum();
            table.set_attribute("style", &format!("--columns: {}; min-width: {total}ch", columns.join(" ")))?;
        }
        let head = table.first_element_child().and_then(|head| head.first_element_child());
        let Some((head, body)) = head.zip(table.last_element_child()) else { return Ok(()) };
        patch(&head, "th", &before.headings, &self.headings, |element, before, cell| {
            element.set_attribute("scope", "col")?;
            draw_cell(element, before, cell)
        })?;
        patch(&body, "tr", &before.lines, &self.lines, |element, before, line| {
            let is_rejected = |line: &[Cell]| line.last().is_some_and(|cell| cell.class == REASON);
            if is_rejected(before) != is_rejected(line) {
                element.class_list().toggle("rejected")?;
            }
            patch(element, "td", before, line, draw_cell)
        })
    }
}

fn draw_cell(element: &Element, before: &Cell, cell: &Cell) -> Result<(), JsValue> {
    if cell.text != before.text {
        element.set_text_content(Some(&cell.text));
    }
    if cell.class != before.class {
        element.set_class_name(&cell.class);
    }
    if cell.title != before.title {
        element.set_attribute("title", &cell.title)?;
    }
    Ok(())
}

/// Makes the children of `parent`, which show `before`, show `now`. A new element shows the default.
fn patch<T: Default + PartialEq>(
    parent: &Element,
    tag: &str,
    before: &[T],
    now: &[T],
    draw: fn(&Element, &T, &T) -> Result<(), JsValue>,
) -> Result<(), JsValue> {
    let (children, blank) = (parent.children(), T::default());
    for _ in now.len()..before.len() {
        parent.last_element_child().inspect(|surplus| surplus.remove());
    }
    for (index, item) in now.iter().enumerate().filter(|(index, item)| before.get(*index) != Some(item)) {
        match before.get(index).and_then(|old| Some((children.item(index as u32)?, old))) {
            Some((element, old)) => draw(&element, old, item)?,
            None => {
                let element = document().create_element(tag)?;
                draw(&element, &blank, item)?;
                parent.append_child(&element)?;
            }
        }
    }
    Ok(())
}

/// Sideways only, so that the rows stay where they are.
fn scroll_to_marked(table: &Element) -> Option<()> {
    let (frame, heading) = (table.parent_element()?, table.query_selector("th.hot").ok()??.get_bounding_client_rect());
    let left = frame.get_bounding_client_rect().left();
    let by = (heading.right() - left - f64::from(frame.client_width())).max(0.0).min(heading.left() - left);
    frame.scroll_by_with_x_and_y(by.ceil(), 0.0);
    Some(())
}

pub fn view(sheet: Derived<Sheet>) -> AnyView {
    let table = NodeRef::<Table>::new();
    Effect::new(move |drawn: Option<Sheet>| {
        let (drawn, sheet) = (drawn.unwrap_or_default(), sheet.get());
        let Some(table) = table.get() else { return drawn };
        if drawn == Sheet::default() {
            // A view that takes the place of one like it is given that one's elements, with the cells that it drew.
            table.set_inner_html("<thead><tr></tr></thead><tbody></tbody>");
        }
        sheet.draw(&table, &drawn).unwrap_or_else(|error| web_sys::console::error_1(&error));
        if sheet.marked() != drawn.marked() {
            scroll_to_marked(&table);
        }
        sheet
    });
    view! { <table node_ref=table></table> }.into_any()
}
