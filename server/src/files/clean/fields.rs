//! Takes a piece's fields, for as long as none of them bears on how others are read.

use std::borrow::Cow;

use starwright_core::compile::read::origin;
use starwright_core::flow::Read;
use starwright_core::project::{Csv, Filling};
use starwright_core::types::Kind;

use super::doubt::Doubt;
use crate::files::dates::Dates;
use crate::files::folder::DataFile;
use crate::files::numbers::{Numbers, holds_doubtful_point, outer_signed};
use crate::files::table::Cell;
use crate::files::text::cell_text;
use crate::files::typed::Rows;

pub struct Fields<'a> {
    pub read: &'a Read,
    pub rows: Rows<'a>,
    pub doubt: Doubt,
    /// With its position among those of the read.
    file: (usize, &'a DataFile),
    /// `None` in JSON.
    delimiter: Option<u8>,
    /// The kind of each used column, and the words that are NULL in it.
    declared: Vec<(Kind, &'a [String])>,
    /// The used column that holds the file's name.
    name_column: Option<usize>,
}

impl<'a> Fields<'a> {
    pub fn new(read: &'a Read, file: (usize, &'a DataFile), delimiter: Option<u8>, rows: usize) -> Self {
        let null_if = |name: &str| read.datastore.columns.get(name).map_or(&[][..], |column| &column.null_if);
        Self {
            read,
            rows: Rows::new(read, delimiter == Some(b';'), rows),
            doubt: Doubt::default(),
            file,
            delimiter,
            declared: read.typed_columns().map(|(name, data_type)| (data_type.kind(), null_if(name))).collect(),
            name_column: read.columns.iter().position(|name| read.datastore.filling(name) == Filling::FileName),
        }
    }

    pub fn push_malformed(&mut self, line: u64, why: String) {
        self.rows.push_malformed(origin(self.file.0, line), why);
    }

    /// `field` gives what the row has for each used column.
    #[inline]
    pub fn push<'f>(&mut self, line: u64, mut field: impl FnMut(usize) -> Option<(Cow<'f, str>, Cell)>) -> Option<()> {
        let (position, file) = self.file;
        self.rows.origins.push(origin(position, line));
        for at in 0..self.declared.len() {
            match field(at) {
                _ if self.name_column == Some(at) => self.push_field(at, &file.short_name, Cell::Text)?,
                Some((text, cell)) => self.push_field(at, &text, cell)?,
                None => self.rows.columns[at].push_null(),
            }
        }
        Some(())
    }

    #[inline]
    fn push_field(&mut self, at: usize, field: &str, cell: Cell) -> Option<()> {
        let (csv, column, (kind, null_if)) = (&self.read.datastore.csv, &mut self.rows.columns[at], self.declared[at]);
        // A plain field has nothing to trim, so most go no further.
        if null_if.is_empty() && column.push_if_plain(field) {
            if matches!(kind, Kind::Decimal { scale: 3.., .. } | Kind::Float) {
                self.doubt.see_point(field);
            }
            return Some(());
        }
        self.doubt.see_point(field);
        self.doubt.see_comma(field);
        match cell_text((field, cell), kind, null_if, csv) {
            None => column.push_null(),
            Some(text) if column.push_if_plain(&text) => {}
            Some(text) if tells_nothing((&text, cell), kind, csv, self.delimiter) => column.push_text(&text),
            Some(_) => return None,
        }
        Some(())
    }
}

/// Whether a value that isn't plain leaves its column's notation as it is declared, whatever the other values are.
#[inline]
fn tells_nothing((text, cell): (&str, Cell), kind: Kind, csv: &Csv, delimiter: Option<u8>) -> bool {
    match kind {
        Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float => {
            if csv.decimal.is_some() || cell == Cell::Number {
                return outer_signed(text).is_none();
            }
            let (mut numbers, is_integer) = (Numbers::default(), matches!(kind, Kind::Integer { .. }));
            numbers.see(text, 0);
            let is_plausible = delimiter == Some(b';') || (is_integer && delimiter != Some(b','));
            !numbers.has_outer_signs && numbers.decimal(is_plausible) == Ok(None)
        }
        Kind::Date | Kind::Timestamp | Kind::TimestampWithZone => {
            csv.date_format.is_some() || Dates::is_plain_iso(text) || Dates::default().see(text, 0).is_none()
        }
        Kind::Text { .. } if csv.decimal.is_none() && delimiter == Some(b';') => {
            !(text.contains('.') && holds_doubtful_point(text))
        }
        _ => true,
    }
}
