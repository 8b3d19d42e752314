//! Text for the terminal, and rows in each format.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;
use starwright_core::api::{Heading, Rows};
use starwright_core::types::Kind;
pub use starwright_core::words::plural;

use super::args::Format;
use crate::error::{Context, Result};

const SPOOL: &str = "a temporary file";

pub fn print(text: &str) -> Result<()> {
    print_all(text.as_bytes())
}

/// A reader that has had enough, such as `head`, is no error.
fn print_all(mut text: impl Read) -> Result<()> {
    let mut out = io::stdout().lock();
    match io::copy(&mut text, &mut out).and_then(|_| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.at("standard output"),
    }
}

pub fn say(message: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{}", harmless(message));
}

/// Messages quote data, which must not be able to steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

pub fn table(headings: &[(&str, CellAlignment)], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_header(headings.iter().map(|(name, _)| harmless(name)));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| harmless(cell)).collect::<Vec<_>>()));
    table.column_iter_mut().zip(headings).for_each(|(column, (_, alignment))| column.set_cell_alignment(*alignment));
    format!("{table}\n")
}

pub fn rows(all: &Rows, format: Format) -> Result<String> {
    let Rows { columns, rows, .. } = all;
    match format {
        Format::Table => {
            let side = |column: &Heading| {
                if column.data_type.is_number() { CellAlignment::Right } else { CellAlignment::Left }
            };
            let headings: Vec<_> = columns.iter().map(|column| (column.name.as_str(), side(column))).collect();
            let cells =
                rows.iter().map(|row| row.iter().map(|cell| cell.as_deref().unwrap_or("NULL").to_owned()).collect());
            Ok(table(&headings, cells))
        }
        Format::Csv => crate::files::csv(all),
        Format::Json => Ok(format!("[{}\n]\n", objects(all))),
    }
}

fn objects(Rows { columns, rows, .. }: &Rows) -> String {
    let object = |row: &Vec<Option<String>>| {
        let pair = |(column, cell): (&Heading, &Option<String>)| {
            format!("{}: {}", Value::from(&*column.name), json(column, cell.as_deref()))
        };
        format!("\n  {{{}}}", columns.iter().zip(row).map(pair).collect::<Vec<_>>().join(", "))
    };
    rows.iter().map(object).collect::<Vec<_>>().join(",")
}

/// Rows that come a page at a time. They wait in a file, so that a slow reader of the output doesn't hold the warehouse.
pub struct Listing {
    format: Format,
    file: File,
    pub rows: usize,
}

impl Listing {
    pub fn new(format: Format) -> Result<Self> {
        Ok(Self { format, file: tempfile::tempfile().at(SPOOL)?, rows: 0 })
    }

    /// As a table, each page is one of its own. Only an only page may be empty.
    pub fn add(&mut self, page: &Rows) -> Result<()> {
        let text = match self.format {
            Format::Json => format!("{}{}", if self.rows == 0 { '[' } else { ',' }, objects(page)),
            Format::Csv if self.rows > 0 => {
                let header = crate::files::csv(&Rows { columns: page.columns.clone(), ..Rows::default() })?;
                crate::files::csv(page)?.split_off(header.len())
            }
            format => rows(page, format)?,
        };
        self.rows += page.rows.len();
        self.file.write_all(text.as_bytes()).at(SPOOL)
    }

    pub fn print(mut self) -> Result<()> {
        let end = if matches!(self.format, Format::Json) { "\n]\n" } else { "" };
        self.file.rewind().at(SPOOL)?;
        print_all(self.file.chain(end.as_bytes()))
    }
}

/// A number keeps DuckDB's digits, which a detour through floating point would change.
fn json(column: &Heading, cell: Option<&str>) -> String {
    match cell {
        Some(text) if column.data_type.kind() == Kind::Boolean => text.to_owned(),
        Some(text) if column.data_type.is_number() && text.parse::<serde_json::Number>().is_ok() => text.to_owned(),
        other => Value::from(other).to_string(),
    }
}
