//! Finds where a file's rows start, and which field holds each declared column.

use std::collections::HashSet;

use starwright_core::check::MAX_COLUMNS;
use starwright_core::fix::Control;
use starwright_core::project::{Datastore, FileFormat, same_name};
use starwright_core::words::listed;

use super::folder::DataFile;
use super::margins::is_typed;
use super::names::{Mismatch, bare, column_names, match_file_columns};
use super::numbers::is_number;
use super::table::{Record, Table};
use crate::error::{Error, Result};

pub const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];
const SPACED: [&str; 3] = [", ", "; ", "| "];
/// The header is looked for in this many rows.
pub const HEAD_ROWS: usize = 100;

pub struct Layout {
    /// Empty where the file is not delimited text.
    pub delimiter: String,
    /// The header's line, or 0 without one.
    pub header_line: u64,
    /// For each declared column, its field. Only an optional one may have none.
    pub positions: Vec<Option<usize>>,
    /// The other fields that the header names.
    pub others: Vec<(usize, String)>,
    /// Where all fields are read, those that it doesn't name must be empty.
    unnamed: Vec<usize>,
    /// The fields of the header, and of a row.
    header_width: usize,
    row_width: usize,
}

impl Layout {
    /// Rows may have more or fewer empty fields at the end than the header, if most of them do. One row with an
    /// extra field is more likely a delimiter inside a value.
    fn new(table: &Table, header: Option<&Record>, positions: Vec<Option<usize>>) -> Self {
        let (delimiter, head) = (table.delimiter().unwrap_or_default().to_owned(), &table.head);
        let (header_line, header_width) =
            header.map_or((0, positions.iter().flatten().count()), |header| (header.line, header.fields.len()));
        let named = header
            .into_iter()
            .flat_map(|header| header.fields.iter().enumerate())
            .filter(|(_, name)| !name.trim().is_empty());
        let needed = named
            .clone()
            .map(|(position, _)| position)
            .chain(positions.iter().flatten().copied())
            .max()
            .map_or(0, |last| last + 1);
        let others = named.filter(|(position, _)| !positions.contains(&Some(*position)));
        let others = others.map(|(position, name)| (position, name.trim().to_owned())).collect();
        let mut layout = Self {
            delimiter,
            header_line,
            positions,
            others,
            unnamed: Vec::new(),
            header_width,
            row_width: header_width,
        };
        let rows =
            head.iter().filter(|row| row.line > header_line && row.fields.len() >= needed && layout.is_padded(row));
        let widths: Vec<usize> = rows.map(|row| row.fields.len()).collect();
        let usual = widths
            .iter()
            .max_by_key(|width| (widths.iter().filter(|other| other == width).count(), **width == header_width));
        layout.row_width = usual.copied().unwrap_or(header_width);
        layout
    }

    fn is_padded(&self, row: &Record) -> bool {
        row.fields.iter().skip(self.header_width).all(|field| field.trim().is_empty())
    }

    /// The number of fields, if the header and the rows have the same.
    pub fn width(&self) -> Option<usize> {
        Some(self.row_width).filter(|width| *width == self.header_width)
    }

    /// Why a record is no row, with its text.
    pub fn misfit(&self, row: &Record) -> Option<String> {
        if row.fault.is_some() {
            return row.fault.clone();
        }
        let count = row.fields.len();
        let text = || {
            row.fields.iter().collect::<Vec<_>>().join(if self.delimiter.is_empty() { ", " } else { &self.delimiter })
        };
        if !self.delimiter.is_empty() && (count != self.row_width || !self.is_padded(row)) {
            let expected = if count == self.row_width { self.header_width } else { self.row_width };
            return Some(format!("this row has {count} fields where {expected} are expected: {}", text()));
        }
        let stray = self.unnamed.iter().find(|position| !row.get(**position).0.trim().is_empty());
        stray.map(|position| format!("column {} has a value and no header: {}", position + 1, text()))
    }
}

/// The delimiter with a space after it, if this row has one after each.
pub fn spaced(table: &Table, row: &Record) -> Option<&'static str> {
    let mut fields = row.fields.iter().skip(1).filter(|field| !field.is_empty()).peekable();
    let is_spaced = fields.peek().is_some() && fields.all(|field| field.starts_with(' '));
    SPACED.into_iter().find(|spaced| is_spaced && Some(spaced.trim_end()) == table.delimiter())
}

/// How far a table is from having the columns, and the message.
type Miss = (usize, Error);

/// Without a header, columns go by position, and the last may be absent if they are optional.
fn by_position(table: &Table, datastore: &Datastore) -> Result<Layout, Option<Miss>> {
    let (declared, head) = (datastore.columns.len(), &table.head);
    let fewest = datastore.columns.values().rposition(|column| !column.optional).map_or(1, |last| last + 1);
    let width = (fewest..=declared).rev().find(|width| head.iter().any(|row| row.fields.len() == *width));
    let is_given =
        if table.delimiter().is_some() { datastore.csv.delimiter.is_some() } else { datastore.excel.range.is_some() };
    if let Some(width) = width.or((is_given || head.is_empty()).then_some(declared)) {
        return Ok(Layout::new(table, None, (0..declared).map(|at| Some(at).filter(|at| *at < width)).collect()));
    }
    let name = &table.file.name;
    let why = match table.delimiter() {
        Some(_) => Error::needs(Control::Delimiter, format!("{name}: no usual delimiter gives {declared} fields")),
        None => Error::needs(Control::Range, format!("{name}: the sheet does not have {declared} columns")),
    };
    Err(Some((0, why)))
}

/// The header is the first row that has every declared column, or else the most of those that are optional.
fn find(table: &Table, datastore: &Datastore) -> Result<Layout, Option<Miss>> {
    let declared = datastore.columns.len();
    if datastore.csv.header == Some(false) && !table.is_json() {
        return by_position(table, datastore);
    }
    let (mut nearest, mut best): (Option<Miss>, Option<Layout>) = (None, None);
    let lacking = |layout: &Layout| layout.positions.iter().filter(|at| at.is_none()).count();
    for record in &table.head {
        if record.fields.iter().skip(MAX_COLUMNS).any(|field| !field.is_empty()) {
            let why = format!("{}: a file can't have over {MAX_COLUMNS} columns", table.place(record.line));
            return best.ok_or(nearest.filter(|(missing, _)| *missing < declared).or(Some((0, Error::Failed(why)))));
        }
        let positions = positions_under(record, datastore);
        let mismatch = match positions.map(|positions| Layout::new(table, Some(record), positions)) {
            // With nothing kept to go by, a title is told by having one field.
            Ok(layout) if datastore.unpivot.is_some() && layout.others.len() <= usize::from(declared == 0) => {
                Mismatch::NothingToUnpivot
            }
            Ok(mut layout) => {
                let is_unnamed =
                    |at: &usize| record.get(*at).0.trim().is_empty() && !layout.positions.contains(&Some(*at));
                layout.unnamed =
                    (0..record.fields.len()).filter(|at| datastore.unpivot.is_some() && is_unnamed(at)).collect();
                if lacking(&layout) == 0 {
                    return Ok(layout);
                }
                best = best.into_iter().chain([layout]).min_by_key(lacking);
                continue;
            }
            Err(mismatch) => mismatch,
        };
        if nearest.as_ref().is_none_or(|(fewest, _)| mismatch.missing() < *fewest) {
            nearest = Some((mismatch.missing(), Error::Failed(format!("{}: {mismatch}", table.place(record.line)))));
        }
    }
    best.ok_or(nearest)
}

/// The first record above the header that is no title: a row of an earlier table, as when two files are joined.
pub fn row_above(head: &[Record], header_line: u64) -> Option<&Record> {
    let at = head.iter().position(|record| record.line == header_line)?;
    let (above, header, below) = (&head[..at], &head[at], &head[at + 1..]);
    let names: HashSet<String> = header.filled().map(|(_, name)| bare(name)).collect();
    let is_header = |record: &Record| {
        let shared = record.filled().filter(|(_, name)| names.contains(&bare(name))).count();
        shared > 0 && record.filled().count() * 2 > names.len().max(2) && !record.filled().any(|(_, it)| is_typed(it))
    };
    let under_header = above.windows(2).find(|pair| {
        is_header(&pair[0]) && pair[1].fields.len() == pair[0].fields.len() && !pair[1].is_apart_from(&pair[0])
    });
    let is_like_rows = |record: &&Record| {
        let has_kind = |(at, value): (usize, &str)| {
            let mut given = below.iter().map(|row| row.get(at).0.trim()).filter(|it| !it.is_empty()).take(3).peekable();
            given.peek().is_none()
                || given.any(|other| (is_typed(other), is_number(other)) == (is_typed(value), is_number(value)))
        };
        record.fields.len() == header.fields.len()
            && record.filled().count() * 2 > names.len()
            && record.filled().any(|(_, value)| is_typed(value))
            && record.filled().next().is_some_and(|(_, first)| !first.ends_with(':'))
            && record.filled().all(has_kind)
    };
    // A caption and its value can look like a row of two fields, but a title is mostly set apart.
    let is_close = above.last().is_some_and(|last| !header.is_apart_from(last) && is_like_rows(&last));
    let starts_typed = |record: &&Record| is_typed(record.get(0).0.trim()) && names.len() > 1;
    let like_rows =
        above.iter().filter(is_like_rows).find(|record| is_close || names.len() > 2 || starts_typed(record));
    under_header.map(|pair| &pair[1]).or(like_rows)
}

/// Finds the delimiter, sheet or list under which there is a header. `datastore` has only the file's own columns.
pub fn locate<'a>(file: &'a DataFile, datastore: &'a Datastore) -> Result<(Table<'a>, Layout)> {
    let (csv, mut found, mut misses) = (&datastore.csv, Vec::new(), Vec::new());
    let mut consider = |table: Table<'a>| {
        find(&table, datastore).map(|layout| found.push((table, layout))).map_err(|miss| misses.extend(miss)).is_ok()
    };
    if let Some(widths) = datastore.widths().filter(|_| file.format == FileFormat::Text) {
        consider(Table::fixed(file, csv, widths)?);
    } else if file.format == FileFormat::Text {
        let is_one_number = csv.decimal == Some(',') && datastore.columns.len() < 2 && datastore.unpivot.is_none();
        for delimiter in
            csv.delimiter.as_deref().into_iter().chain(DELIMITERS).filter(|it| !is_one_number || *it != ",")
        {
            let table = Table::text(file, csv, delimiter)?;
            // The header tells whether a space belongs to the delimiter, and one in quotes is found only if it does.
            let spaced = match find(&table, datastore) {
                Ok(layout) => {
                    table.head.iter().find(|row| row.line >= layout.header_line).and_then(|row| spaced(&table, row))
                }
                Err(_) => table.head.iter().find_map(|row| spaced(&table, row)),
            };
            if spaced.map(|it| Table::text(file, csv, it)).transpose()?.is_some_and(&mut consider) || consider(table) {
                break;
            }
        }
    } else {
        Table::parts(file, datastore)?.into_iter().for_each(|table| _ = consider(table));
    }
    let lacking = |(_, layout): &(Table, Layout)| layout.positions.iter().filter(|at| at.is_none()).count();
    let fewest = found.iter().map(lacking).min();
    found.retain(|it| Some(lacking(it)) == fewest);
    if found.len() > 1 && !datastore.columns.is_empty() {
        let setting = if file.format == FileFormat::Excel { Control::Sheet } else { Control::List };
        let parts = listed(found.iter().filter_map(|(table, _)| table.part.as_ref()));
        return Err(Error::needs(setting, format!("{}: the columns are in each of {parts}", file.name)));
    }
    let nearest = misses.into_iter().min_by_key(|(missing, _)| *missing).map(|(_, why)| why);
    let why =
        || nearest.unwrap_or_else(|| Error::Failed(format!("{}: the file is empty, and has no header", file.name)));
    let (table, layout) = found.into_iter().next().ok_or_else(why)?;
    if let Some(row) = row_above(&table.head, layout.header_line).filter(|_| !datastore.columns.is_empty()) {
        let cause = format!("this looks like a row, but the header comes after it, on line {}", layout.header_line);
        let advice = "if all above that is a title, set csv.skip";
        return Err(Error::mended_by(Control::Skip, format!("{}: {cause}: {advice}", table.place(row.line))));
    }
    Ok((table, layout))
}

/// The field of each declared column, if this record is the header.
pub fn positions_under(header: &Record, datastore: &Datastore) -> Result<Vec<Option<usize>>, Mismatch> {
    let names = column_names(header);
    match_file_columns(datastore, &names).and_then(|positions| unrepeated(header, &names, positions))
}

/// A header that has a declared name twice is ambiguous, unless the second is declared too.
fn unrepeated(
    header: &Record,
    names: &[String],
    positions: Vec<Option<usize>>,
) -> Result<Vec<Option<usize>>, Mismatch> {
    let mut others = header
        .fields
        .iter()
        .enumerate()
        .filter(|(index, name)| !name.trim().is_empty() && !positions.contains(&Some(*index)));
    let repeated =
        others.find_map(|(_, other)| positions.iter().flatten().find(|used| same_name(&names[**used], other.trim())));
    repeated.map(|used| names[*used].clone()).map_or(Ok(positions), |name| Err(Mismatch::Repeated(name)))
}
