//! Finds where a file's rows start, and which field holds each declared column.

use std::collections::HashSet;

use starwright_core::check::MAX_COLUMNS;
use starwright_core::project::{Datastore, FileFormat, fold, same_name, unique_name};
use starwright_core::words::listed;

use super::folder::DataFile;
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
    /// For each declared column, its field.
    pub positions: Vec<usize>,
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
    fn new(table: &Table, header: Option<&Record>, positions: Vec<usize>) -> Self {
        let (delimiter, head) = (table.delimiter().unwrap_or_default().to_owned(), &table.head);
        let (header_line, header_width) =
            header.map_or((0, positions.len()), |header| (header.line, header.fields.len()));
        let named = header
            .into_iter()
            .flat_map(|header| header.fields.iter().enumerate())
            .filter(|(_, name)| !name.trim().is_empty());
        let needed = named
            .clone()
            .map(|(position, _)| position)
            .chain(positions.iter().copied())
            .max()
            .map_or(0, |last| last + 1);
        let others = named.filter(|(position, _)| !positions.contains(position));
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
        let count = row.fields.len();
        let text = || {
            row.fields.iter().collect::<Vec<_>>().join(if self.delimiter.is_empty() { ", " } else { &self.delimiter })
        };
        if !self.delimiter.is_empty() && (count != self.row_width || !self.is_padded(row)) {
            let expected = if count == self.row_width { self.header_width } else { self.row_width };
            return Some(format!("this row has {count} fields where {expected} are expected: {}", text()));
        }
        let stray = self.unnamed.iter().find(|position| !row.get(**position).0.trim().is_empty());
        let stray = stray.map(|position| format!("column {} has a value and no header: {}", position + 1, text()));
        stray.or_else(|| row.fault.clone())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("there is no column {} among {}", listed(missing), listed(found.iter().take(30)))]
    Absent { missing: Vec<String>, found: Vec<String> },
    #[error("more than one column could be `{0}`")]
    Repeated(String),
    #[error("there is no column to unpivot besides those that are kept")]
    NothingToUnpivot,
}

/// A name without regard to letter case and spacing.
pub fn bare(name: &str) -> String {
    fold(name).replace(|c: char| c.is_whitespace() || "_-\u{feff}\u{200b}".contains(c), "")
}

/// A name for each field of a header: an empty one is numbered, and a repeated one gets `_2`.
pub fn column_names(header: &Record) -> Vec<String> {
    let (mut names, mut taken) = (Vec::new(), HashSet::new());
    for (index, field) in header.fields.iter().enumerate().take(MAX_COLUMNS + 1) {
        let words = field.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let name = Some(words.collect::<Vec<_>>().join(" ")).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("column_{}", index + 1));
        let name = unique_name(&name, |free| taken.contains(&fold(free)));
        taken.insert(fold(&name));
        names.push(name);
    }
    names
}

/// The position among `found` of each declared column: by its name, else by another of its names, else by either in
/// any spacing.
pub fn match_columns(datastore: &Datastore, found: &[String]) -> Result<Vec<usize>, Mismatch> {
    let bare_found: Vec<String> = found.iter().map(|name| bare(name)).collect();
    let is_declared = |name: &str| datastore.columns.keys().any(|column| same_name(column, name));
    let (mut positions, mut missing) = (Vec::new(), Vec::new());
    for (name, column) in &datastore.columns {
        let all = |test: &dyn Fn(usize) -> bool| {
            Some((0..found.len()).filter(|i| test(*i)).collect::<Vec<_>>()).filter(|all| !all.is_empty())
        };
        let spellings: Vec<String> = column.also_named.iter().chain([name]).map(|name| bare(name)).collect();
        let candidates = all(&|i| same_name(&found[i], name))
            .or_else(|| all(&|i| column.also_named.iter().any(|other| same_name(&found[i], other))))
            .or_else(|| all(&|i| spellings.contains(&bare_found[i]) && !is_declared(&found[i])));
        match candidates.as_deref() {
            None => missing.push(name.clone()),
            Some([only]) if !positions.contains(only) => positions.push(*only),
            Some(_) => return Err(Mismatch::Repeated(name.clone())),
        }
    }
    if missing.is_empty() { Ok(positions) } else { Err(Mismatch::Absent { missing, found: found.to_vec() }) }
}

/// The delimiter with a space after it, if this row has one after each.
pub fn spaced(table: &Table, row: &Record) -> Option<&'static str> {
    let mut fields = row.fields.iter().skip(1).filter(|field| !field.is_empty()).peekable();
    let is_spaced = fields.peek().is_some() && fields.all(|field| field.starts_with(' '));
    SPACED.into_iter().find(|spaced| is_spaced && Some(spaced.trim_end()) == table.delimiter())
}

/// How far a table is from having the columns, and the message.
type Miss = (usize, Error);

/// The header is the first row that has every declared column.
fn find(table: &Table, datastore: &Datastore) -> Result<Layout, Option<Miss>> {
    let (csv, declared, head) = (&datastore.csv, datastore.columns.len(), &table.head);
    if csv.header == Some(false) && !table.is_json() {
        let is_given =
            if table.delimiter().is_some() { csv.delimiter.is_some() } else { datastore.excel.range.is_some() };
        if is_given || head.is_empty() || head.iter().any(|row| row.fields.len() == declared) {
            return Ok(Layout::new(table, None, (0..declared).collect()));
        }
        let name = &table.file.name;
        let why = match table.delimiter() {
            Some(_) => Error::needs("csv.delimiter", format!("{name}: no usual delimiter gives {declared} fields")),
            None => Error::needs("excel.range", format!("{name}: the sheet does not have {declared} columns")),
        };
        return Err(Some((0, why)));
    }
    let mut nearest: Option<Miss> = None;
    for record in head {
        if record.fields.iter().skip(MAX_COLUMNS).any(|field| !field.is_empty()) {
            let why = format!("{}: a file can't have over {MAX_COLUMNS} columns", table.place(record.line));
            return Err(nearest.filter(|(missing, _)| *missing < declared).or(Some((0, Error::Failed(why)))));
        }
        let names = column_names(record);
        let positions = match_columns(datastore, &names).and_then(|positions| unrepeated(record, &names, positions));
        let mismatch = match positions.map(|positions| Layout::new(table, Some(record), positions)) {
            Ok(layout) if datastore.unpivot.is_none() => return Ok(layout),
            // With nothing kept to go by, a title is told by having one field.
            Ok(layout) if layout.others.len() <= usize::from(declared == 0) => Mismatch::NothingToUnpivot,
            Ok(layout) => {
                let is_unnamed = |at: &usize| record.get(*at).0.trim().is_empty() && !layout.positions.contains(at);
                return Ok(Layout { unnamed: (0..record.fields.len()).filter(is_unnamed).collect(), ..layout });
            }
            Err(mismatch) => mismatch,
        };
        let missing = if let Mismatch::Absent { missing, .. } = &mismatch { missing.len() } else { 0 };
        if nearest.as_ref().is_none_or(|(fewest, _)| missing < *fewest) {
            nearest = Some((missing, Error::Failed(format!("{}: {mismatch}", table.place(record.line)))));
        }
    }
    Err(nearest)
}

/// Finds the delimiter, sheet or list under which there is a header. `datastore` has only the file's own columns.
pub fn locate<'a>(file: &'a DataFile, datastore: &'a Datastore) -> Result<(Table<'a>, Layout)> {
    let (csv, mut found, mut misses) = (&datastore.csv, Vec::new(), Vec::new());
    let mut consider = |table: Table<'a>| {
        find(&table, datastore).map(|layout| found.push((table, layout))).map_err(|miss| misses.extend(miss)).is_ok()
    };
    if file.format == FileFormat::Text {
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
    if found.len() > 1 && !datastore.columns.is_empty() {
        let setting = if file.format == FileFormat::Excel { "excel.sheet" } else { "json.path" };
        let parts = listed(found.iter().filter_map(|(table, _)| table.part.as_ref()));
        return Err(Error::needs(setting, format!("{}: the columns are in each of {parts}", file.name)));
    }
    let nearest = misses.into_iter().min_by_key(|(missing, _)| *missing).map(|(_, why)| why);
    let why =
        || nearest.unwrap_or_else(|| Error::Failed(format!("{}: the file is empty, and has no header", file.name)));
    found.into_iter().next().ok_or_else(why)
}

/// A header that has a declared name twice is ambiguous, unless the second is declared too.
fn unrepeated(header: &Record, names: &[String], positions: Vec<usize>) -> Result<Vec<usize>, Mismatch> {
    let mut others =
        header.fields.iter().enumerate().filter(|(index, name)| !name.trim().is_empty() && !positions.contains(index));
    let repeated = others.find_map(|(_, other)| positions.iter().find(|used| same_name(&names[**used], other.trim())));
    repeated.map(|used| names[*used].clone()).map_or(Ok(positions), |name| Err(Mismatch::Repeated(name)))
}
