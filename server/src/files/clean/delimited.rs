//! The rows of a piece of delimited text.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memrchr_iter};
use starwright_core::flow::Read;
use starwright_core::project::{Filling, Quoting};

use super::after_last_line;
use super::fields::Fields;
use crate::files::folder::DataFile;
use crate::files::header::{Layout, locate};
use crate::files::quoting::joins_rows;
use crate::files::table::{Cell, Record};

pub struct Delimited {
    pub delimiter: u8,
    is_quoted: bool,
    layout: Layout,
    width: usize,
    /// The last line on which a record that is no row can start.
    skipped: u64,
    /// The field of each used column that the file has, and the other fields.
    positions: Vec<Option<usize>>,
    unused: Vec<usize>,
    /// Whether a byte ends a field that isn't in quotes.
    ends: [bool; 256],
}

impl Delimited {
    pub fn of(read: &Read, file: &DataFile) -> Option<Self> {
        let own = read.datastore.as_in_source();
        let is_quoted = match own.csv.quoting.unwrap_or_default() {
            Quoting::Doubled => true,
            Quoting::None => false,
            Quoting::Backslash => return None,
        };
        let (_, layout) = locate(file, &own).ok()?;
        let [delimiter] = *layout.delimiter.replace("\\t", "\t").as_bytes() else { return None };
        let width = layout.width().filter(|_| !b"\"\r\n".contains(&delimiter))?;
        let position = |name: &String| match read.datastore.filling(name) {
            Filling::Own => layout.positions[own.columns.get_index_of(name)?],
            _ => None,
        };
        let positions: Vec<_> = read.columns.iter().map(position).collect();
        let unused = (0..width).filter(|at| !positions.contains(&Some(*at))).collect();
        let ends = std::array::from_fn(|byte| [delimiter, b'\r', b'\n'].contains(&(byte as u8)));
        let skipped = layout.header_line.max(own.csv.skip);
        Some(Self { delimiter, is_quoted, layout, width, skipped, positions, unused, ends })
    }

    /// Where the last whole record most likely ends. If it doesn't, [`Self::read`] finds a quote left open.
    pub fn cut(&self, bytes: &[u8]) -> Option<usize> {
        let quotes = |bytes| memchr_iter(b'"', bytes).count();
        let (mut before, mut counted) =
            (if self.is_quoted { quotes(bytes) } else { return after_last_line(bytes) }, bytes.len());
        let mut line_ends = memrchr_iter(b'\n', bytes).map(|at| at + 1);
        let is_outside_quotes = |end: &usize| {
            before -= quotes(&bytes[*end..std::mem::replace(&mut counted, *end)]);
            before.is_multiple_of(2)
        };
        line_ends.find(is_outside_quotes).or_else(|| after_last_line(bytes))
    }

    /// `text` starts with a record on `line`, and ends with a line feed.
    pub fn read(&self, mut text: &str, mut line: u64, rows: &mut Fields) -> Option<()> {
        // The general reader would drop a second byte-order mark.
        if memchr(0, text.as_bytes()).is_some() || (line == 1 && text.starts_with('\u{feff}')) {
            return None;
        }
        let (csv, mut fields) = (&rows.read.datastore.csv, Vec::new());
        while !text.is_empty() {
            let start = line;
            fields.clear();
            text = self.record(text, &mut line, &mut fields)?;
            if start <= self.skipped || fields.iter().all(|field| field.trim_start().is_empty()) {
                continue;
            }
            let record = || Record { fields: fields.iter().collect(), ..Record::default() };
            let may_join_rows = line > start + 1 && self.delimiter == b'\t' && csv.quoting.is_none();
            if may_join_rows && joins_rows(&record(), &self.layout.delimiter) {
                return None;
            }
            if fields.len() != self.width {
                fields.iter().for_each(|field| rows.doubt.see_comma(field));
                rows.push_malformed(start, self.layout.misfit(&record())?);
                continue;
            }
            self.unused.iter().for_each(|at| rows.doubt.see_comma(&fields[*at]));
            rows.push(start, |column| Some((self.positions[column].map_or("", |at| &fields[at]).into(), Cell::Text)))?;
        }
        Some(())
    }

    /// Cuts one record from the start of `text`, and gives what follows it. `None` for a quoted value that isn't closed
    /// properly, and for a carriage return without a line feed.
    fn record<'a>(&self, mut text: &'a str, line: &mut u64, fields: &mut Vec<Cow<'a, str>>) -> Option<&'a str> {
        loop {
            let (field, rest) = match text.as_bytes() {
                [b'"', ..] if self.is_quoted => quoted(&text[1..], line)?,
                bytes => {
                    let (field, rest) = text.split_at(bytes.iter().position(|byte| self.ends[usize::from(*byte)])?);
                    (field.into(), rest)
                }
            };
            fields.push(field);
            if rest.as_bytes().first() != Some(&self.delimiter) {
                *line += 1;
                return rest.strip_prefix('\n').or_else(|| rest.strip_prefix("\r\n"));
            }
            text = &rest[1..];
        }
    }
}

/// The value that follows an opening quote, and what follows the closing one.
fn quoted<'a>(text: &'a str, line: &mut u64) -> Option<(Cow<'a, str>, &'a str)> {
    let (bytes, mut end, mut has_quotes) = (text.as_bytes(), 0, false);
    loop {
        end += memchr(b'"', &bytes[end..])?;
        if bytes.get(end + 1) != Some(&b'"') {
            break;
        }
        (end, has_quotes) = (end + 2, true);
    }
    let field = &text[..end];
    if memchr2(b'\n', b'\r', field.as_bytes()).is_some() {
        field.split('\r').skip(1).all(|rest| rest.starts_with('\n')).then_some(())?;
        *line += field.matches('\n').count() as u64;
    }
    Some((if has_quotes { field.replace("\"\"", "\"").into() } else { field.into() }, &text[end + 1..]))
}
