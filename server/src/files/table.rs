//! Delimited text, a worksheet or a list of JSON objects, as one thing: records under a header.

use csv::StringRecord;
use starwright_core::project::{Csv, Datastore, FileFormat};

use super::folder::DataFile;
use super::header::HEAD_ROWS;
use super::records::Records;
use super::{json, workbook};
use crate::error::Result;

/// What a workbook or JSON file says a value is. A text file says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cell {
    /// As a person might spell a number or a date. If it is empty it is NULL.
    #[default]
    Text,
    /// The same, but it may be empty.
    JsonString,
    /// With a decimal point and no groups, whatever the datastore says of text.
    Number,
    /// A workbook's number, which is only good to 15 digits.
    Float,
    /// A JSON object or list.
    Nested,
    /// Such as `#N/A`.
    Error,
    /// A formula that was saved without its result.
    Uncomputed,
}

#[derive(Clone, Default)]
pub struct Record {
    pub fields: StringRecord,
    /// Follows the fields, where the file says what they are.
    pub cells: Vec<Cell>,
    pub line: u64,
    /// The reader takes such a record as best it can, and may have run several lines into it.
    pub has_stray_quote: bool,
    /// Why this is no row.
    pub fault: Option<String>,
}

impl Record {
    pub fn push(&mut self, text: &str, cell: Cell) {
        self.fields.push_field(text);
        self.cells.push(cell);
    }

    pub fn get(&self, position: usize) -> (&str, Cell) {
        (self.fields.get(position).unwrap_or_default(), self.cells.get(position).copied().unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.fields.as_slice().trim().is_empty() && self.fault.is_none()
    }
}

pub enum TableBody<'a> {
    Text { csv: &'a Csv, delimiter: &'a str },
    Sheet(Vec<Record>),
    Json(json::Objects<'a>),
}

pub struct Table<'a> {
    pub file: &'a DataFile,
    /// The sheet, or the path to the list.
    pub part: Option<String>,
    /// What a message puts before a record's line, such as `data/orders.csv:`.
    pub label: String,
    /// The first records. JSON has only its keys here, as a header on line 0.
    pub head: Vec<Record>,
    pub body: TableBody<'a>,
}

impl<'a> Table<'a> {
    pub fn text(file: &'a DataFile, csv: &'a Csv, delimiter: &'a str) -> Result<Self> {
        let head = Records::open(file, csv, delimiter)?.head(HEAD_ROWS)?;
        Ok(Self { file, part: None, label: format!("{}:", file.name), head, body: TableBody::Text { csv, delimiter } })
    }

    /// Those sheets of a workbook, or lists of a JSON file, that the datastore's settings leave to choose from.
    pub fn parts(file: &'a DataFile, datastore: &'a Datastore) -> Result<Vec<Self>> {
        if file.format == FileFormat::Excel { workbook::sheets(file, datastore) } else { json::lists(file, datastore) }
    }

    pub fn delimiter(&self) -> Option<&'a str> {
        if let TableBody::Text { delimiter, .. } = self.body { Some(delimiter) } else { None }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.body, TableBody::Json(_))
    }

    pub fn place(&self, line: u64) -> String {
        if line == 0 { self.file.name.clone() } else { format!("{}{line}", self.label) }
    }

    /// Every record that holds anything, from the top.
    pub fn each(&self, mut take: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        match &self.body {
            TableBody::Text { csv, delimiter } => {
                let (mut records, mut record) = (Records::open(self.file, csv, delimiter)?, Record::default());
                while records.next(&mut record)? {
                    take(&record)?;
                }
                Ok(())
            }
            TableBody::Sheet(records) => records.iter().try_for_each(take),
            TableBody::Json(objects) => objects.each(&mut take),
        }
    }
}
