//! The sheets of a workbook, as records.

mod archive;
mod binary;
mod cells;
mod mask;
mod ods;

use std::collections::HashSet;

use archive::{Book, Fault, open};
use calamine::{Reader, SheetType, SheetVisible, Sheets};
use cells::{CellValue, Formula, values};
use starwright_core::check::MAX_COLUMNS;
use starwright_core::fix::Control;
use starwright_core::project::{Area, Datastore, same_name};
use starwright_core::words::listed;

use super::folder::DataFile;
use super::header::HEAD_ROWS;
use super::margins::{is_prose, is_total, is_typed};
use super::table::{Cell, Record, Table, TableBody};
use crate::error::{Context, Error, Result};

/// Counts the empty cells before a row's last value too.
const MAX_CELLS: usize = 100_000_000;

fn worksheets(book: &Book, with_hidden: bool) -> Vec<String> {
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    sheets.filter(|sheet| with_hidden || sheet.visible == SheetVisible::Visible).map(|it| it.name.clone()).collect()
}

pub fn sheet_names(file: &DataFile) -> Result<Vec<String>> {
    Ok(worksheets(&open(file)?, true))
}

/// The sheet that the datastore names, or else each that is neither hidden nor empty.
pub fn sheets<'a>(file: &'a DataFile, datastore: &Datastore) -> Result<Vec<Table<'a>>> {
    let (mut book, area) = (open(file)?, datastore.excel.area().at(&file.name)?);
    let mut names = worksheets(&book, datastore.excel.sheet.is_some());
    if let Some(wanted) = &datastore.excel.sheet {
        let absent = || Error::Failed(format!("{}: there is no sheet `{wanted}` among {}", file.name, listed(&names)));
        let found = names.iter().find(|name| *name == wanted);
        let found = found.or_else(|| names.iter().find(|name| same_name(name.trim(), wanted.trim())));
        names = vec![found.ok_or_else(absent)?.clone()];
    }
    if let Sheets::Xlsx(book) = &mut book {
        book.load_tables().at(&file.name)?;
    }
    let mut tables = Vec::new();
    for name in names {
        let place = format!("{} sheet {name}", file.name);
        let mut records = records(file, &mut book, &name, area).at(&place)?;
        records.retain(|record| record.line > datastore.csv.skip);
        let mut head: Vec<Record> = records.iter().take(HEAD_ROWS).cloned().collect();
        let width = records.iter().map(|record| record.cells.len()).max().unwrap_or_default();
        head.iter_mut().for_each(|record| (record.cells.len()..width).for_each(|_| record.push("", Cell::Text)));
        let table =
            Table { file, part: Some(name), label: format!("{place} row "), head, body: TableBody::Sheet(records) };
        tables.extend((width > 0).then_some(table));
    }
    Ok(tables)
}

fn records(file: &DataFile, book: &mut Book, sheet: &str, range: Option<Area>) -> Result<Vec<Record>, Fault> {
    let mut values = values(file, book, sheet)?;
    let area = match range {
        Some(area) => area,
        None => main_table(book, sheet, &mut values)?.unwrap_or(Area::ALL),
    };
    values.retain(|value| area.contains(value.at));
    let first = values.iter().map(|value| value.at.1).min().filter(|_| area == Area::ALL).unwrap_or(area.start.1);
    let (mut records, mut cells) = (Vec::new(), 0);
    for row in values.chunk_by(|a, b| a.at.0 == b.at.0) {
        let mut record = Record { line: u64::from(row[0].at.0) + 1, ..Record::default() };
        for value in row {
            let position = (value.at.1 - first) as usize;
            if position >= MAX_COLUMNS {
                return Err(
                    Error::needs(Control::Range, format!("a sheet can't have over {MAX_COLUMNS} columns")).into()
                );
            }
            (record.cells.len()..position).for_each(|_| record.push("", Cell::Text));
            record.push(&value.text, value.cell);
            record.merged.extend(value.is_copy.then_some(position));
        }
        cells += record.cells.len();
        if cells > MAX_CELLS {
            return Err(Error::needs(Control::Range, format!("a sheet can't span over {MAX_CELLS} cells")).into());
        }
        records.extend((!record.is_empty()).then_some(record));
    }
    Ok(records)
}

/// The columns of the Excel table that holds most of the sheet, from its header down. Its totals and the notes below it
/// are taken out of `values`, and rows that were added below it stay.
fn main_table(book: &mut Book, sheet: &str, values: &mut Vec<CellValue>) -> Result<Option<Area>, Fault> {
    let Sheets::Xlsx(book) = book else { return Ok(None) };
    let mut tables = Vec::new();
    for name in book.table_names_in_sheet(sheet).into_iter().cloned().collect::<Vec<_>>() {
        let table = book.table_by_name_ref(&name)?;
        let corners = table.data().start().zip(table.data().end());
        tables.extend(corners.map(|(start, end)| (name, Area { start: (start.0.saturating_sub(1), start.1), end })));
    }
    let count = |area: Area| values.iter().filter(|value| area.contains(value.at)).count();
    let downwards = |area: Area| Area { end: (u32::MAX, area.end.1), ..area };
    let Some((name, table)) = tables.iter().find(|(_, area)| count(*area) * 2 > values.len()) else { return Ok(None) };
    // Another table has its own rows.
    values.retain(|value| tables.iter().all(|(other, area)| other == name || !area.contains(value.at)));
    values.retain(|value| downwards(*table).contains(value.at));
    let own: Vec<&CellValue> = values.iter().filter(|it| table.contains(it.at) && it.at.0 > table.start.0).collect();
    let is_value = |value: &CellValue| value.cell != Cell::Text || is_typed(&value.text);
    let calculated: HashSet<u32> = own.iter().filter(|it| it.formula != Formula::None).map(|it| it.at.1).collect();
    let with_text: HashSet<u32> = own.iter().filter(|it| !is_value(it)).map(|it| it.at.1).collect();
    let is_totals = |row: &[CellValue]| {
        let sums = |it: &CellValue| {
            it.formula == Formula::Subtotal || (it.formula == Formula::Other && !calculated.contains(&it.at.1))
        };
        (row.iter().any(sums) && row.iter().all(|it| it.formula != Formula::None || !is_value(it)))
            || matches!(row, [only] if is_total(&only.text) && !only.text.trim().contains(' '))
    };
    let width = (table.end.1 - table.start.1 + 1) as usize;
    let is_sparse_text = |row: &[CellValue]| !row.iter().any(is_value) && row.len() <= (width / 2).max(1);
    let is_note = |row: &[CellValue], is_apart: bool| {
        let is_misplaced = |it: &CellValue| !with_text.contains(&it.at.1) && (is_apart || it.text.contains(' '));
        let is_remark = is_prose(&row[0].text) || row.iter().any(is_misplaced);
        !row.iter().any(is_value) && ((row.len() == 1 && (is_apart || is_remark)) || (is_apart && is_remark))
    };
    let below: Vec<&[CellValue]> =
        values.chunk_by(|a, b| a.at.0 == b.at.0).filter(|it| it[0].at.0 > table.end.0).collect();
    // A word that runs on into a note starts that note.
    let starts_note = |row: &[CellValue], next: Option<&&[CellValue]>| {
        is_sparse_text(row)
            && next.is_some_and(|next| {
                next[0].at.0 == row[0].at.0 + 1 && next[0].at.1 > row[0].at.1 && is_note(next, false)
            })
    };
    let (mut last, mut left_out) = (table.end.0, HashSet::new());
    for (index, row) in below.iter().enumerate() {
        let (number, is_apart) = (row[0].at.0, row[0].at.0 > last + 1);
        let is_caption = is_apart && row[0].text.trim_end().ends_with(':');
        if is_totals(row) || is_note(row, is_apart) || starts_note(row, below.get(index + 1)) || is_caption {
            left_out.insert(number);
        } else if is_apart {
            let cause = format!("row {} looks like data, but is below the table {name} and apart from it", number + 1);
            return Err(Error::needs(Control::Range, cause).into());
        } else {
            last = number;
        }
    }
    values.retain(|value| !left_out.contains(&value.at.0));
    Ok(Some(downwards(*table)))
}
