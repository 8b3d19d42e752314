//! Finds where a file's rows start, and which field holds each declared column.

use starwright_core::check::MAX_COLUMNS;
use starwright_core::diagnostic::listed;
use starwright_core::project::{Datastore, fold, same_name, unique_name};

use super::folder::DataFile;
use super::records::{Record, Records};
use crate::error::{Error, Result};

pub const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];
/// The header is looked for in this many rows.
pub const HEAD_ROWS: usize = 100;

pub struct Layout {
    pub delimiter: String,
    /// The header's line, or 0 without one.
    pub header_line: u64,
    /// For each declared column, its field.
    pub positions: Vec<usize>,
    /// The fields of the header, and of a row.
    header_width: usize,
    row_width: usize,
}

impl Layout {
    /// Rows may have more or fewer empty fields at the end than the header, if most of them do. One row with an
    /// extra field is more likely a delimiter inside a value.
    fn new(delimiter: &str, header: Option<&Record>, positions: Vec<usize>, head: &[Record]) -> Self {
        let (header_line, header_width) =
            header.map_or((0, positions.len()), |header| (header.line, header.fields.len()));
        let named = header
            .into_iter()
            .flat_map(|header| header.fields.iter().enumerate())
            .filter(|(_, name)| !name.trim().is_empty());
        let needed =
            named.map(|(position, _)| position).chain(positions.iter().copied()).max().map_or(0, |last| last + 1);
        let mut layout =
            Self { delimiter: delimiter.to_owned(), header_line, positions, header_width, row_width: header_width };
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

    /// Why a record is no row, with its text.
    pub fn misfit(&self, row: &Record) -> Option<String> {
        let count = row.fields.len();
        (count != self.row_width || !self.is_padded(row)).then(|| {
            let expected = if count == self.row_width { self.header_width } else { self.row_width };
            format!(
                "this row has {count} fields where {expected} are expected: {}",
                row.fields.iter().collect::<Vec<_>>().join(&self.delimiter)
            )
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("there is no column {} among {}", listed(missing), listed(found.iter().take(30)))]
    Absent { missing: Vec<String>, found: Vec<String> },
    #[error("more than one column could be `{0}`")]
    Repeated(String),
}

/// A name for each field of a header: an empty one is numbered, and a repeated one gets `_2`.
pub fn column_names(header: &Record) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, field) in header.fields.iter().enumerate().take(MAX_COLUMNS + 1) {
        let words = field.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let name = Some(words.collect::<Vec<_>>().join(" ")).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("column_{}", index + 1));
        let is_repeat = names.iter().any(|earlier| same_name(earlier, &name));
        names.push(if is_repeat {
            unique_name(&name, |free| names.iter().any(|earlier| same_name(earlier, free)))
        } else {
            name
        });
    }
    names
}

/// The position among `found` of each declared column: by its name, else by another of its names, else by either in
/// any spacing.
pub fn match_columns(datastore: &Datastore, found: &[String]) -> Result<Vec<usize>, Mismatch> {
    let bare = |name: &str| fold(name).replace(|c: char| c.is_whitespace() || "_-".contains(c), "");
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

/// The header is the first row that has every declared column, and the delimiter is the one under which it does.
pub fn layout(file: &DataFile, datastore: &Datastore) -> Result<Layout> {
    let (csv, declared) = (&datastore.csv, datastore.columns.len());
    let delimiters = csv.delimiter.as_deref().into_iter().chain(DELIMITERS);
    let mut nearest: Option<(usize, String)> = None;
    for delimiter in delimiters.filter(|delimiter| csv.decimal != Some(',') || declared > 1 || *delimiter != ",") {
        let head = Records::open(file, csv, delimiter)?.head(HEAD_ROWS)?;
        if csv.header == Some(false) {
            if csv.delimiter.is_some() || head.is_empty() || head.iter().any(|row| row.fields.len() == declared) {
                return Ok(Layout::new(delimiter, None, (0..declared).collect(), &head));
            }
            nearest =
                Some((0, format!("{}: no usual delimiter gives {declared} fields: set csv.delimiter", file.name)));
            continue;
        }
        for record in &head {
            let names = column_names(record);
            match match_columns(datastore, &names).and_then(|positions| unrepeated(record, &names, positions)) {
                Ok(positions) => return Ok(Layout::new(delimiter, Some(record), positions, &head)),
                Err(mismatch) => {
                    let missing = if let Mismatch::Absent { missing, .. } = &mismatch { missing.len() } else { 0 };
                    if nearest.as_ref().is_none_or(|(fewest, _)| missing < *fewest) {
                        nearest = Some((missing, format!("{}:{}: {mismatch}", file.name, record.line)));
                    }
                }
            }
        }
    }
    Err(Error::Failed(
        nearest.map_or_else(|| format!("{}: the file is empty, and has no header", file.name), |(_, why)| why),
    ))
}

/// A header that has a declared name twice is ambiguous, unless the second is declared too.
fn unrepeated(header: &Record, names: &[String], positions: Vec<usize>) -> Result<Vec<usize>, Mismatch> {
    let mut others =
        header.fields.iter().enumerate().filter(|(index, name)| !name.trim().is_empty() && !positions.contains(index));
    let repeated = others.find_map(|(_, other)| positions.iter().find(|used| same_name(&names[**used], other.trim())));
    repeated.map(|used| names[*used].clone()).map_or(Ok(positions), |name| Err(Mismatch::Repeated(name)))
}
