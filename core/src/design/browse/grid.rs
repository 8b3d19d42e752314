//! The cells of a small file while they are edited.

use crate::api::Sheet;

/// A row and a column.
pub type Cell = (usize, usize);
type Cells = Vec<Vec<String>>;

const UNDO_STEPS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid {
    saved: Sheet,
    rows: Cells,
    undone: Vec<Cells>,
    done: Vec<Cells>,
    /// Keystrokes in one cell are one undo step.
    typed_in: Option<Cell>,
}

impl Grid {
    pub fn saved(&self) -> &Sheet {
        &self.saved
    }

    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    fn filled(&self) -> impl Iterator<Item = &Vec<String>> {
        self.rows.iter().filter(|row| row.iter().any(|cell| !cell.trim().is_empty()))
    }

    /// What to save: empty rows are left out.
    pub fn sheet(&self) -> Sheet {
        Sheet { rows: self.filled().cloned().collect(), ..self.saved.clone() }
    }

    pub fn is_edited(&self) -> bool {
        self.filled().ne(&self.saved.rows)
    }

    /// Takes what the server has now, unless that would lose edits. Edits follow a change of the columns alone.
    pub fn receive(&mut self, sheet: Sheet) {
        if sheet == self.saved {
            return;
        }
        if !self.is_edited() {
            *self = Self { rows: sheet.rows.clone(), saved: sheet, ..Self::default() };
            self.keep_a_row();
        } else if sheet.version == self.saved.version {
            self.mark_saved(sheet);
        }
    }

    /// `sheet` is what the file holds. The cells stay, since more may have been typed meanwhile.
    pub fn mark_saved(&mut self, sheet: Sheet) {
        let (old, new) = (&self.saved.columns, &sheet.columns);
        // A column with a new name in the place of one that has gone is that one, renamed.
        let renamed = |index: usize| (old.len() == new.len() && !new.contains(&old[index])).then_some(index);
        let sources: Vec<Option<usize>> = (0..new.len())
            .map(|index| old.iter().position(|it| *it == new[index]).or_else(|| renamed(index)))
            .collect();
        for row in self.done.iter_mut().chain(&mut self.undone).flatten().chain(&mut self.rows) {
            *row =
                sources.iter().map(|source| source.and_then(|it| row.get(it).cloned()).unwrap_or_default()).collect();
        }
        self.saved = sheet;
    }

    /// Shows the file's rows in place of the edits, as a step that can be undone.
    pub fn revert(&mut self, sheet: Sheet) {
        self.mark_saved(sheet);
        self.step();
        self.rows = self.saved.rows.clone();
        self.keep_a_row();
    }

    fn keep_a_row(&mut self) {
        if self.rows.is_empty() {
            self.rows.push(self.empty_row());
        }
    }

    fn empty_row(&self) -> Vec<String> {
        vec![String::new(); self.saved.columns.len()]
    }

    fn step(&mut self) {
        if self.done.len() == UNDO_STEPS {
            self.done.remove(0);
        }
        self.done.push(self.rows.clone());
        self.undone.clear();
        self.typed_in = None;
    }

    pub fn can_undo(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn undo(&mut self) {
        self.typed_in = None;
        self.undone.extend(self.done.pop().map(|rows| std::mem::replace(&mut self.rows, rows)));
    }

    pub fn redo(&mut self) {
        self.typed_in = None;
        self.done.extend(self.undone.pop().map(|rows| std::mem::replace(&mut self.rows, rows)));
    }

    pub fn type_in(&mut self, (row, column): Cell, text: String) {
        if self.typed_in != Some((row, column)) {
            self.step();
            self.typed_in = Some((row, column));
        }
        if let Some(cell) = self.rows.get_mut(row).and_then(|row| row.get_mut(column)) {
            *cell = text;
        }
    }

    fn room_for(&self, rows: usize) -> Result<(), String> {
        let fits = Sheet::fits(self.saved.columns.len(), rows);
        fits.then_some(()).ok_or_else(|| format!("There is no room for that: {}.", Sheet::LIMITS))
    }

    pub fn insert_row(&mut self, at: usize) -> Result<(), String> {
        self.room_for(self.rows.len() + 1)?;
        self.step();
        self.rows.insert(at.min(self.rows.len()), self.empty_row());
        Ok(())
    }

    pub fn remove_row(&mut self, at: usize) {
        if at < self.rows.len() {
            self.step();
            self.rows.remove(at);
            self.keep_a_row();
        }
    }

    /// Lays a spreadsheet's cells down from this one, all or none, adding rows as needed. A copied header is left out.
    pub fn paste(&mut self, (row, column): Cell, text: &str) -> Result<(), String> {
        let (mut block, names) = (copied_cells(text), self.saved.columns.get(column..).unwrap_or_default());
        let is_header = |first: &Vec<String>| {
            first.len() > 1 && first.iter().zip(names).all(|(cell, name)| crate::project::same_name(cell.trim(), name))
        };
        let width = block.iter().filter_map(|row| row.iter().rposition(|cell| !cell.is_empty())).max();
        if let Some(last) = width.filter(|last| *last >= names.len()) {
            return Err(format!(
                "Nothing was pasted: it has {} columns, and from here there are {}.",
                last + 1,
                names.len()
            ));
        }
        if block.len() > 1 && is_header(&block[0]) {
            block.remove(0);
        }
        let height = self.rows.len().max(row + block.len());
        self.room_for(height)?;
        self.step();
        self.rows.resize(height, self.empty_row());
        for (cells, pasted) in self.rows.iter_mut().skip(row).zip(block) {
            cells.iter_mut().skip(column).zip(pasted).for_each(|(cell, text)| *cell = text);
        }
        Ok(())
    }
}

/// Tabs part cells and line breaks rows. A spreadsheet quotes a cell that holds either.
fn copied_cells(text: &str) -> Cells {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut rows, mut row) = (text.strip_suffix('\n').unwrap_or(&text), Vec::new(), Vec::new());
    loop {
        let plain = || rest.split_at(rest.find(['\t', '\n']).unwrap_or(rest.len()));
        let (cell, after) = quoted(rest).unwrap_or_else(|| (plain().0.to_owned(), plain().1));
        row.push(cell);
        if !after.starts_with('\t') {
            rows.push(std::mem::take(&mut row));
        }
        match after.get(1..) {
            Some(after) => rest = after,
            None => return rows,
        }
    }
}

/// The cell that `text` starts with and what follows it, if that cell is in quotes that it needs.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut rest, mut cell) = (text.strip_prefix('"')?, String::new());
    loop {
        let (part, after) = rest.split_once('"')?;
        cell += part;
        let Some(after) = after.strip_prefix('"') else {
            let ends = after.is_empty() || after.starts_with(['\t', '\n']);
            return (ends && cell.contains(['\t', '\n', '"'])).then_some((cell, after));
        };
        cell.push('"');
        rest = after;
    }
}
