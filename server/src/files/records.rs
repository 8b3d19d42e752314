//! The records of a text file, each with its line.
//!
//! DuckDB's own reader won't do for this: it gives no line for a row that it accepts, refuses mixed line ends, and reads no
//! rows at all under a header with a line break in a cell.

use std::io::{self, BufRead, BufReader, Read};

use csv::{ByteRecord, StringRecord};
use starwright_core::fix::Control;
use starwright_core::project::{Csv, Quoting};

use super::decode::{Declared, decoded};
use super::folder::DataFile;
use super::quoting::Unescaped;
use super::table::Record;
use crate::error::{Context, Error, Result};

pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// The `csv` crate splits at one byte, so a longer delimiter is swapped for this one, which no UTF-8 text holds.
const STAND_IN: u8 = 0xFF;

pub struct Records<'a> {
    file: &'a DataFile,
    reader: csv::Reader<Tape>,
    declared: Declared,
    is_quoted: bool,
    skip: u64,
    line: u64,
    after_return: bool,
}

impl<'a> Records<'a> {
    pub fn open(file: &'a DataFile, csv: &Csv, delimiter: &str) -> Result<Self> {
        // A tab is often typed as `\t` where YAML doesn't take that for one.
        let mut delimiter = delimiter.replace("\\t", "\t").into_bytes();
        let spacing = matches!(delimiter[..], [first, b' '] if first != b' ').then_some(Spacing::Start);
        delimiter.truncate(if spacing.is_some() { 1 } else { delimiter.len() });
        let byte = if let [byte] = delimiter[..] { byte } else { STAND_IN };
        let ((mut input, declared), is_quoted) = (decoded(file, csv)?, csv.quoting != Some(Quoting::None));
        if let Some(last) = delimiter.last().filter(|_| csv.quoting == Some(Quoting::Backslash)) {
            input = Box::new(Unescaped::new(input, *last));
        }
        let tape = Tape {
            input: BufReader::with_capacity(1 << 16, input),
            delimiter,
            spacing,
            kept: Vec::new(),
            start: 0,
            taken: 0,
            given: 0,
        };
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader.delimiter(byte).quoting(is_quoted).has_headers(false).flexible(true).from_reader(tape);
        Ok(Self { file, reader, declared, is_quoted, skip: csv.skip, line: 1, after_return: false })
    }

    /// Each line is a record of one field.
    pub fn lines(file: &'a DataFile, csv: &Csv) -> Result<Self> {
        Self::open(file, &Csv { quoting: Some(Quoting::None), ..csv.clone() }, "\0")
    }

    /// Reads the next record that holds anything. `false` at the end.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        loop {
            let mut bytes = std::mem::take(&mut record.fields).into_byte_record();
            if !self.reader.read_byte_record(&mut bytes).at(format_args!("{}:{}", self.file.name, self.line))? {
                return Ok(false);
            }
            let end = self.reader.position().byte();
            let raw = self.reader.get_mut().take_until(end);
            let start = raw.iter().position(|byte| !b"\r\n".contains(byte)).unwrap_or(raw.len());
            record.line = self.line + line_breaks(&raw[..start], &mut self.after_return);
            self.line = record.line + line_breaks(&raw[start..], &mut self.after_return);
            let has_nul = raw.contains(&0);
            record.has_stray_quote = self.is_quoted && raw.contains(&b'"') && !is_well_quoted(&raw[start..], &bytes);
            if record.line <= self.skip {
                continue;
            }
            if bytes.as_slice().contains(&STAND_IN) && self.reader.get_ref().delimiter.len() > 1 {
                let delimiter = &self.reader.get_ref().delimiter[..];
                bytes = bytes
                    .iter()
                    .map(|field| field.split(|byte| *byte == STAND_IN).collect::<Vec<_>>().join(delimiter))
                    .collect();
            }
            if has_nul {
                let cause = "there is a NUL byte here: if this is UTF-16, set the datastore's csv.encoding to utf-16le";
                let message = format!("{}:{}: {cause}", self.file.name, record.line);
                return Err(Error::mended_by(Control::Encoding, message));
            }
            (record.fields, record.fault) = match StringRecord::from_byte_record(bytes) {
                Ok(fields) => (fields, None),
                Err(error) => {
                    let bytes = error.into_byte_record();
                    let text = bytes.iter().collect::<Vec<_>>().join(&self.reader.get_ref().delimiter[..]);
                    (
                        StringRecord::from_byte_record_lossy(bytes),
                        Some(self.declared.fault(self.file, record.line, &text)?),
                    )
                }
            };
            if !record.is_empty() {
                return Ok(true);
            }
        }
    }

    /// The first records.
    pub fn head(mut self, count: usize) -> Result<Vec<Record>> {
        let (mut head, mut record) = (Vec::new(), Record::default());
        while head.len() < count && self.next(&mut record)? {
            head.push(record.clone());
        }
        Ok(head)
    }
}

/// Counts `\n`, `\r\n` and `\r` once each, also where a record ends between `\r` and `\n`.
fn line_breaks(bytes: &[u8], after_return: &mut bool) -> u64 {
    if !*after_return && !bytes.contains(&b'\r') {
        return memchr::memchr_iter(b'\n', bytes).count() as u64;
    }
    let is_break = |byte: &&u8| {
        let was_after_return = std::mem::replace(after_return, **byte == b'\r');
        **byte == b'\r' || (**byte == b'\n' && !was_after_return)
    };
    bytes.iter().filter(is_break).count() as u64
}

/// Whether each field that opens with a quote is closed by one, with nothing after it.
fn is_well_quoted(mut raw: &[u8], fields: &ByteRecord) -> bool {
    fields.iter().all(|field| {
        let is_quoted = raw.first() == Some(&b'"');
        let length = field.len() + if is_quoted { 2 + field.iter().filter(|byte| **byte == b'"').count() } else { 0 };
        let is_closed = !is_quoted || raw.get(length - 1) == Some(&b'"');
        raw = raw.get(length + 1..).unwrap_or_default();
        is_closed
    })
}

/// Where the text stands, if the delimiter is one like `, `. Its space is dropped where it is there.
#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    /// Of a field, or after a quote that may be the first of two.
    Start,
    AfterDelimiter,
    Bare,
    Quoted,
}

impl Spacing {
    fn keeps(&mut self, byte: u8, delimiter: u8) -> bool {
        let is_dropped = *self == Self::AfterDelimiter && byte == b' ';
        *self = match (*self, byte) {
            (Self::Quoted, b'"') => Self::Start,
            (Self::Quoted, _) | (Self::Start | Self::AfterDelimiter, b'"') => Self::Quoted,
            _ if byte == delimiter => Self::AfterDelimiter,
            _ if is_dropped || b"\r\n".contains(&byte) => Self::Start,
            _ => Self::Bare,
        };
        !is_dropped
    }
}

/// Keeps the bytes of the record being read, from which its lines are counted and its quotes checked.
struct Tape {
    input: BufReader<Box<dyn Read>>,
    delimiter: Vec<u8>,
    spacing: Option<Spacing>,
    kept: Vec<u8>,
    /// The offset in the text of `kept[0]`.
    start: u64,
    /// How much of `kept` belongs to records that are done, and how much the reader has been given.
    taken: usize,
    given: usize,
}

impl Tape {
    fn take_until(&mut self, end: u64) -> &[u8] {
        let from = std::mem::replace(&mut self.taken, (end - self.start) as usize);
        self.kept.get(from..self.taken).unwrap_or_default()
    }

    fn refill(&mut self) -> io::Result<()> {
        self.kept.drain(..self.taken);
        (self.start, self.given, self.taken) = (self.start + self.taken as u64, self.given - self.taken, 0);
        if self.kept.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!(
                "a row can't be over {} MB: is a quote left open?",
                MAX_RECORD_BYTES >> 20
            )));
        }
        if let Some(spacing) = &mut self.spacing {
            let mut piece = Vec::new();
            self.input.by_ref().take(1 << 16).read_to_end(&mut piece)?;
            self.kept.extend(piece.into_iter().filter(|byte| spacing.keeps(*byte, self.delimiter[0])));
            return Ok(());
        }
        if self.delimiter.len() == 1 {
            return self.input.by_ref().take(1 << 16).read_to_end(&mut self.kept).map(drop);
        }
        let mut line = Vec::new();
        self.input.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
        let mut rest = &line[..];
        while let Some((byte, after)) = rest.split_first() {
            let past_delimiter = rest.strip_prefix(&self.delimiter[..]);
            // 0xFE is no more UTF-8 than the stand-in, so a file that holds that byte is still refused.
            self.kept.push(if past_delimiter.is_some() { STAND_IN } else { (*byte).min(0xFE) });
            rest = past_delimiter.unwrap_or(after);
        }
        Ok(())
    }
}

impl Read for Tape {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given == self.kept.len() {
            self.refill()?;
        }
        let count = (&self.kept[self.given..]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
