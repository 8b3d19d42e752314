//! The sheets of an Excel workbook, as records.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, XlsxError};
use starwright_core::check::MAX_COLUMNS;
use starwright_core::project::{Area, Datastore, same_name};
use starwright_core::words::listed;

use super::folder::DataFile;
use super::header::HEAD_ROWS;
use super::table::{Cell, Record, Table, TableBody};
use crate::error::{Context, Error, Result};

const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// Counts the empty cells before a row's last value too.
const MAX_CELLS: usize = 100_000_000;
/// Up to here a cell holds every whole number exactly.
const MAX_WHOLE: f64 = (1u64 << 53) as f64;

type Book = calamine::Xlsx<BufReader<File>>;

fn open(file: &DataFile) -> Result<Book> {
    let (name, reader) = (&file.name, || File::open(&file.path).map(BufReader::new).at(&file.name));
    let damaged = |error: &dyn std::fmt::Display| {
        Error::Failed(format!("{name}: this is no .xlsx workbook, or it is damaged: {error}"))
    };
    // What is no archive at all is left for the next step to name, as it may be a workbook with a password.
    if let Ok(mut archive) = zip::ZipArchive::new(reader()?) {
        let sizes = (0..archive.len()).filter_map(|index| Some(archive.by_index_raw(index).ok()?.size()));
        if sizes.fold(0, u64::saturating_add) > MAX_UNPACKED_BYTES {
            let limit = MAX_UNPACKED_BYTES >> 30;
            return Err(Error::Failed(format!("{name}: a workbook can't be over {limit} GB unpacked: save it as CSV")));
        }
        for index in 0..archive.len() {
            let part = archive.by_index(index).map_err(|error| damaged(&error))?;
            let stated = part.size();
            if io::copy(&mut part.take(stated + 1), &mut io::sink()).map_err(|error| damaged(&error))? > stated {
                return Err(damaged(&"a part is larger than it says"));
            }
        }
    }
    Book::new(reader()?).map_err(|error| match error {
        XlsxError::Password => Error::Failed(format!("{name}: this workbook has a password: save a copy without one")),
        other => damaged(&other),
    })
}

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
    book.load_tables().at(&file.name)?;
    let mut tables = Vec::new();
    for name in names {
        let place = format!("{} sheet {name}", file.name);
        let mut records = records(&mut book, &name, area).at(&place)?;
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

struct CellValue {
    at: (u32, u32),
    text: Box<str>,
    cell: Cell,
    is_formula: bool,
}

fn records(book: &mut Book, sheet: &str, range: Option<Area>) -> Result<Vec<Record>, Box<dyn std::error::Error>> {
    let mut values = values(book, sheet)?;
    let area = match range {
        Some(area) => area,
        None => main_table(book, sheet, &values)?.unwrap_or(Area::ALL),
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
                    Error::needs("excel.range", format!("a sheet can't have over {MAX_COLUMNS} columns")).into()
                );
            }
            (record.cells.len()..position).for_each(|_| record.push("", Cell::Text));
            record.push(&value.text, value.cell);
        }
        cells += record.cells.len();
        if cells > MAX_CELLS {
            return Err(Error::needs("excel.range", format!("a sheet can't span over {MAX_CELLS} cells")).into());
        }
        records.extend((!record.is_empty()).then_some(record));
    }
    Ok(records)
}

/// In order. A cell that is merged down several rows has its value in each.
fn values(book: &mut Book, sheet: &str) -> Result<Vec<CellValue>, Box<dyn std::error::Error>> {
    let (widths, is_1904, mut values) = (padded_widths(book, sheet)?, book.has_1904_epoch(), Vec::new());
    let mut reader = book.worksheet_cells_reader(sheet)?;
    while let Some(found) = reader.next_cell_with_formula_metadata()? {
        let (at, is_formula) = (found.pos, found.formula.is_some());
        let (text, cell) = match (found.value, widths.get(&at)) {
            (DataRef::Empty, _) if is_formula => ("=…".to_owned(), Cell::Uncomputed),
            (DataRef::Empty, _) => continue,
            (DataRef::Float(n), Some(width)) if n.fract() == 0.0 && n >= 0.0 => (format!("{n:0width$}"), Cell::Text),
            (DataRef::Float(n), _) if n.abs() > MAX_WHOLE => (format!("{n:e}"), Cell::Float),
            (DataRef::Float(n), _) => ((n + 0.0).to_string(), Cell::Float),
            (DataRef::Int(n), _) => (n.to_string(), Cell::Number),
            (DataRef::Bool(truth), _) => (truth.to_string(), Cell::Text),
            (DataRef::DateTime(moment), _) => moment_text(moment, is_1904),
            (DataRef::SharedString(text), _) => (text.to_owned(), Cell::Text),
            (DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text), _) => (text, Cell::Text),
            (DataRef::Error(error), _) => (error.to_string(), Cell::Error),
        };
        values.extend((!text.is_empty()).then(|| CellValue { at, text: text.into(), cell, is_formula }));
    }
    drop(reader);
    values.sort_by_key(|value| value.at);
    let (own, last_row) = (values.len(), values.last().map_or(0, |value| value.at.0));
    for merged in book.merge_cells_by_sheet_name(sheet)? {
        let Ok(top) = values[..own].binary_search_by_key(&merged.start, |value| value.at) else { continue };
        for row in (merged.start.0..=merged.end.0.min(last_row)).skip(1) {
            // A row that has nothing of its own stays empty.
            if values[..own].binary_search_by_key(&row, |value| value.at.0).is_ok() {
                values.push(CellValue { at: (row, merged.start.1), text: values[top].text.clone(), ..values[top] });
            }
        }
        if values.len() > MAX_CELLS {
            return Err(format!("a sheet can't span over {MAX_CELLS} cells").into());
        }
    }
    values.sort_by_key(|value| value.at);
    values.dedup_by_key(|value| value.at);
    Ok(values)
}

/// A postcode is often a number with the format `00000`, and is then the text that it shows.
fn padded_widths(book: &mut Book, sheet: &str) -> Result<HashMap<(u32, u32), usize>, XlsxError> {
    let mut reader = book.worksheet_cells_reader(sheet)?;
    let formats = reader.styles().iter().map(|style| style.number_format.as_ref().map(|it| &it.format_code));
    let is_zeros = |code: &&String| (2..=40).contains(&code.len()) && code.bytes().all(|byte| byte == b'0');
    let by_style: BTreeMap<usize, usize> =
        formats.enumerate().filter_map(|(style, code)| Some((style, code.filter(is_zeros)?.len()))).collect();
    let mut widths = HashMap::new();
    while !by_style.is_empty()
        && let Some((row, column, style)) = reader.next_style_id()?
    {
        widths.extend(by_style.get(&style).map(|width| ((row, column), *width)));
    }
    Ok(widths)
}

/// In ISO's form. Excel's 29 February 1900 stays that, and so is no date.
fn moment_text(moment: ExcelDateTime, is_1904: bool) -> (String, Cell) {
    let (days, end) = (moment.as_f64(), if is_1904 { 2_957_004.0 } else { 2_958_466.0 });
    let clock = |ms: u64| {
        let fraction = if ms.is_multiple_of(1000) { String::new() } else { format!(".{:03}", ms % 1000) };
        format!("{:02}:{:02}:{:02}{fraction}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60)
    };
    let ms = (days.abs() * 86_400_000.0).round() as u64;
    let text = if moment.is_duration() || (0.0..1.0).contains(&days) {
        format!("{}{}", if days < 0.0 { "-" } else { "" }, clock(ms))
    } else if (1.0..end).contains(&days) {
        let ((year, month, day, ..), time) = (moment.to_ymd_hms_milli(), ms % 86_400_000);
        format!("{year}-{month:02}-{day:02}{}", if time == 0 { String::new() } else { format!(" {}", clock(time)) })
    } else {
        return (format!("day {days}, which is outside Excel's calendar"), Cell::Error);
    };
    (text, Cell::Text)
}

/// The header and rows of the Excel table that holds most of the sheet. It leaves out notes around it, and its totals.
fn main_table(book: &mut Book, sheet: &str, values: &[CellValue]) -> Result<Option<Area>, Box<dyn std::error::Error>> {
    for name in book.table_names_in_sheet(sheet).into_iter().cloned().collect::<Vec<_>>() {
        let table = book.table_by_name_ref(&name)?;
        let Some((start, end)) = table.data().start().zip(table.data().end()) else { continue };
        let area = Area { start: (start.0.saturating_sub(1), start.1), end };
        if values.iter().filter(|value| area.contains(value.at)).count() * 2 <= values.len() {
            continue;
        }
        let below = Area { start: (end.0 + 1, start.1), end: (u32::MAX, end.1) };
        let below: Vec<&CellValue> = values.iter().filter(|value| below.contains(value.at)).collect();
        let is_row = |row: &&[&CellValue]| {
            row.iter().filter(|value| !value.is_formula).count() * 2 > (end.1 - start.1 + 1) as usize
        };
        if let Some(row) = below.chunk_by(|a, b| a.at.0 == b.at.0).find(is_row) {
            let row = row[0].at.0 + 1;
            return Err(Error::needs(
                "excel.range",
                format!("row {row} looks like data, but is below the table {name}"),
            )
            .into());
        }
        return Ok(Some(area));
    }
    Ok(None)
}
