//! Works out a datastore from the whole of a file.

use std::collections::BTreeMap;

use starwright_core::check::MAX_COLUMNS;
use starwright_core::project::{Column, Csv, Datastore, FileFormat};

use super::dates::Dates;
use super::folder::DataFile;
use super::header::{DELIMITERS, column_names, locate, spaced};
use super::json::is_whole;
use super::numbers::shape;
use super::survey::{Survey, date_format, decimal};
use super::table::{Record, Table};
use crate::error::{Error, Result};

fn empty(file: &DataFile) -> Error {
    Error::Failed(format!("{}: the file is empty", file.name))
}

/// The settings that `known` has are kept. Its columns only tell which sheet or list is meant.
pub fn infer(file: &DataFile, known: &Datastore) -> Result<Datastore> {
    if file.format == FileFormat::Text {
        return shaped(&delimited(file, &known.csv)?, known);
    }
    let own = known.as_in_source();
    let mut parts = Table::parts(file, &own)?;
    if parts.len() > 1 && !own.columns.is_empty() {
        parts = vec![locate(file, &own)?.0];
    }
    shaped(parts.first().ok_or_else(|| empty(file))?, known)
}

/// One for each sheet of a workbook or list of a JSON file, which it then names. There is at least one.
pub fn infer_parts(file: &DataFile) -> Result<Vec<Datastore>> {
    let unknown = Datastore::default();
    if file.format == FileFormat::Text {
        return Ok(vec![infer(file, &unknown)?]);
    }
    let mut parts = Table::parts(file, &unknown)?;
    // A cover sheet comes after those with tables.
    parts.sort_by_key(|table| !table.is_json() && (table.head.len() < 2 || table.head[0].fields.len() < 2));
    let part = |table: &Table| {
        let mut datastore = shaped(table, &unknown)?;
        match file.format {
            // The only sheet is often named for its month.
            FileFormat::Excel => datastore.excel.sheet = table.part.clone().filter(|_| parts.len() > 1),
            _ => datastore.json.path = table.part.clone().filter(|path| !is_whole(path)),
        }
        Ok(datastore)
    };
    if parts.is_empty() { Err(empty(file)) } else { parts.iter().map(part).collect() }
}

fn shaped(table: &Table, known: &Datastore) -> Result<Datastore> {
    let (head, settings) = (&table.head, &known.csv);
    // A range starts where the user says it does.
    let first = if table.is_json() || known.excel.range.is_some() { head.first() } else { first_row(head) };
    let first = first.filter(|first| !first.fields.is_empty()).ok_or_else(|| empty(table.file))?;
    if first.fields.len() > MAX_COLUMNS {
        return Err(Error::Failed(format!(
            "{}: a file can't have over {MAX_COLUMNS} columns",
            table.place(first.line)
        )));
    }
    let has_header =
        table.is_json() || known.unpivot.is_some() || settings.header.unwrap_or_else(|| !looks_like_data(first));
    let mut surveys: Vec<Survey> = first.fields.iter().map(|_| Survey::default()).collect();
    table.each(|record| {
        let fits = !record.has_stray_quote && record.fields.iter().skip(surveys.len()).all(str::is_empty);
        if fits && record.fault.is_none() && record.line >= first.line + u64::from(has_header) {
            surveys.iter_mut().enumerate().for_each(|(position, survey)| survey.see(record.get(position), record.line));
        }
        Ok(())
    })?;
    let csv = Csv {
        decimal: settings
            .decimal
            .or_else(|| decimal(&surveys, table.delimiter().unwrap_or_default().trim_end_matches(' '))),
        date_format: settings.date_format.clone().or_else(|| date_format(&surveys)),
        header: if has_header { settings.header } else { Some(false) },
        skip: if has_header || first.line == head[0].line { settings.skip } else { first.line - 1 },
        delimiter: table.delimiter().filter(|delimiter| *delimiter != ",").map(str::to_owned),
        encoding: settings.encoding.clone(),
    };
    let names =
        if has_header { column_names(first) } else { (1..=surveys.len()).map(|n| format!("column_{n}")).collect() };
    let columns = names.into_iter().zip(&surveys).zip(&first.fields);
    let columns = columns.filter(|((_, survey), header)| !has_header || survey.count > 0 || !header.trim().is_empty());
    let columns = columns.map(|((name, survey), _)| (name, Column::new(survey.data_type(&csv)))).collect();
    Ok(Datastore { columns, csv, excel: known.excel.clone(), json: known.json.clone(), ..Datastore::default() })
}

/// The most common number of fields, and how many rows have it.
fn usual_width(head: &[Record]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    head.iter().for_each(|record| *counts.entry(record.fields.len()).or_insert(0) += 1);
    // Title lines may outnumber the rows of a short file.
    let is_table =
        |(width, rows): (usize, usize)| width > 1 && rows > 1 && head.last().is_some_and(|last| last.fields.len() > 1);
    counts.into_iter().max_by_key(|(width, rows)| (is_table((*width, *rows)), *rows, *width)).unwrap_or_default()
}

/// The one that cuts the most rows into the same number of fields.
fn delimited<'a>(file: &'a DataFile, known: &'a Csv) -> Result<Table<'a>> {
    let mut best: Option<(_, Table)> = None;
    for delimiter in known.delimiter.as_deref().map_or(DELIMITERS.to_vec(), |known| vec![known]) {
        let table = Table::text(file, known, delimiter)?;
        let spaced = first_row(&table.head).and_then(|first| spaced(&table, first));
        let table = spaced.map_or(Ok(table), |spaced| Table::text(file, known, spaced))?;
        let head = &table.head;
        let (width, rows) = usual_width(head);
        let has_header = first_row(head).is_some_and(|first| first.line == head[0].line || !looks_like_data(first));
        let score = (
            width > 1 && has_header,
            head.iter().all(|record| !record.has_stray_quote),
            rows * 100 / head.len().max(1),
            width,
        );
        if best.as_ref().is_none_or(|(best, ..)| score > *best) {
            best = Some((score, table));
        }
    }
    best.map(|(_, table)| table).ok_or_else(|| empty(file))
}

/// The first row that isn't a title. A title has fewer fields than the table, or is padded with empty ones.
fn first_row(head: &[Record]) -> Option<&Record> {
    let filled = |record: &Record| record.fields.iter().filter(|field| !field.trim().is_empty()).count();
    let reach = |record: &Record| {
        record.fields.iter().enumerate().filter(|(_, f)| !f.trim().is_empty()).last().map_or(0, |(i, _)| i + 1)
    };
    let (width, _) = usual_width(head);
    let widest = head.iter().filter(|record| record.fields.len() == width).map(reach).max()?;
    let is_table = |record: &&Record| {
        let is_full = reach(record) >= widest && filled(record) * 2 >= widest;
        is_full || (record.fields.len() == width && width > 3 && filled(record) > 2 && filled(record) * 2 > widest)
    };
    // A header that is only one name short is no title: its rows are at fault, and a load will say so.
    let is_short = |record: &&Record| {
        record.fields.len() > 2 && filled(record) == record.fields.len() && filled(record) + 1 == widest
    };
    head.iter().find(|record| is_table(record) || is_short(record)).or(head.first())
}

/// A header may have years or dates, as a budget's does, but not in its first field.
fn looks_like_data(record: &Record) -> bool {
    let is_number = |field: &str| shape(field, '.').or(shape(field, ',')).is_some();
    let is_year = |field: &str| field.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year));
    let mut fields = record.fields.iter().map(str::trim);
    fields.next().is_some_and(|first| is_number(first) || Dates::default().see(first, 0).is_some())
        || fields.any(|field| is_number(field) && !is_year(field))
}
