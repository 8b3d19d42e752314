//! Reads large files of delimited text or JSON Lines in one pass and on all cores, and gives the rows that
//! [`read_any`] would. At anything that would fail a file, or that bears on how its other values are read, it gives up
//! and leaves the files to that function.
//!
//! [`read_any`]: super::typed::read_any

mod delimited;
mod doubt;
mod fields;
mod lines;

use std::collections::VecDeque;
use std::io::Read as _;
use std::ops::Range;
use std::thread::{self, ScopedJoinHandle};

use indexmap::IndexSet;
use memchr::{memchr_iter, memrchr};
use starwright_core::compile::Notation;
use starwright_core::compile::read::TextFile;
use starwright_core::compile::typed::Typed;
use starwright_core::flow::Read;
use starwright_core::project::FileFormat;
use starwright_core::types::DataType;

use self::delimited::Delimited;
use self::doubt::Doubt;
use self::fields::Fields;
use self::lines::Lines;
use super::decode::decoded;
use super::folder::DataFile;
use super::typed::{self, Piece, Taker};
use crate::error::{Error, Result};

/// No record can be longer than a piece. A wide file has larger ones, so that each has enough rows.
const PIECE_BYTES: [usize; 2] = [1 << 20, 8 << 20];
const PIECE_BYTES_PER_COLUMN: usize = 16 << 10;

/// With the keys of its JSON objects.
type ReadPiece = (Piece, Vec<String>, Doubt);
/// Why reading stops early: an error of the caller's, or `None` to give up.
type Stop = Option<Error>;

enum Format {
    Delimited(Box<Delimited>),
    Lines(Box<Lines>),
}

impl Format {
    fn of(read: &Read, file: &DataFile) -> Option<Self> {
        match file.format {
            FileFormat::Text => Delimited::of(read, file).map(|it| Self::Delimited(it.into())),
            FileFormat::JsonLines => Lines::of(read).map(|it| Self::Lines(it.into())),
            _ => None,
        }
    }

    fn cut(&self, bytes: &[u8]) -> Option<usize> {
        if let Self::Delimited(it) = self { it.cut(bytes) } else { after_last_line(bytes) }
    }

    fn read(&self, read: &Read, file: (usize, &DataFile), bytes: &[u8], lines: Range<u64>) -> Option<ReadPiece> {
        let delimiter = if let Self::Delimited(it) = self { Some(it.delimiter) } else { None };
        // Empty lines take no room.
        let (line, rows) = (lines.start, lines.count().min(bytes.len() / read.columns.len().max(1)));
        let (text, mut fields) = (str::from_utf8(bytes).ok()?, Fields::new(read, file, delimiter, rows));
        let keys = match self {
            Self::Delimited(it) => it.read(text, line, &mut fields).map(|()| Vec::new())?,
            Self::Lines(it) => it.read(text, line, &mut fields)?,
        };
        Some((fields.rows.finish(), keys, fields.doubt))
    }
}

fn after_last_line(bytes: &[u8]) -> Option<usize> {
    Some(memrchr(b'\n', bytes)? + 1)
}

/// Hands over the pieces in order. `None` if it has given up.
pub fn read_clean(read: &Read, files: &[DataFile], take: Taker) -> Result<Option<Typed>> {
    let csv = &read.datastore.csv;
    if !csv.units.is_empty() || !csv.footer.is_empty() || read.datastore.unpivot.is_some() {
        return Ok(None);
    }
    let formats = files.iter().map(|file| Some((file, Format::of(read, file)?))).collect::<Option<Vec<_>>>();
    let Some(formats) = formats else { return Ok(None) };
    let declared = |(_, data_type): (&str, &DataType)| Notation {
        decimal: csv.decimal.filter(|_| data_type.is_number()),
        dates: csv.date_format.iter().filter(|_| data_type.kind().is_time()).cloned().collect(),
        ..Notation::default()
    };
    let described = |file: &DataFile| {
        let notations = read.typed_columns().map(declared).collect();
        TextFile { label: format!("{}:", file.name), notations, has_malformed_rows: false }
    };
    let mut found = Typed { files: files.iter().map(described).collect(), columns: typed::columns(read), rows: 0 };
    // A file has keys, if only an empty set, once it has a row.
    let mut all_keys: Vec<Option<IndexSet<String>>> = vec![None; files.len()];
    let mut doubts = vec![Doubt::default(); files.len()];
    let outcome = each_piece(read, &formats, &mut |file, (piece, keys, doubt)| {
        doubts[file].add(doubt);
        if csv.decimal.is_none() && doubts[file].is_raised() {
            return Err(None);
        }
        if !piece.origins.is_empty() {
            all_keys[file].get_or_insert_default().extend(keys);
        }
        found.files[file].has_malformed_rows |= !piece.malformed.is_empty();
        piece.hand_over(&mut found, take).map_err(Some)
    });
    let agrees = |((_, format), keys): (&(_, Format), &Option<_>)| match (format, keys) {
        (Format::Lines(lines), Some(keys)) => lines.agrees_on(keys),
        _ => true,
    };
    match outcome {
        Ok(()) => Ok(formats.iter().zip(&all_keys).all(agrees).then_some(found)),
        Err(stop) => stop.map_or(Ok(None), Err),
    }
}

/// This thread cuts the files into pieces and takes their rows, while others read a few pieces ahead.
fn each_piece(
    read: &Read,
    files: &[(&DataFile, Format)],
    take: &mut dyn FnMut(usize, ReadPiece) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let ahead = thread::available_parallelism().map_or(1, usize::from) + 1;
    let size = (read.datastore.columns.len() * PIECE_BYTES_PER_COLUMN).clamp(PIECE_BYTES[0], PIECE_BYTES[1]);
    let mut finish = |(file, reading): (usize, ScopedJoinHandle<Option<ReadPiece>>)| {
        take(file, reading.join().ok().flatten().ok_or(None)?)
    };
    thread::scope(|scope| {
        let mut under_way = VecDeque::new();
        for (position, (file, format)) in files.iter().enumerate() {
            let (mut input, _) = decoded(file, &read.datastore.csv).map_err(|_| None)?;
            let (mut rest, mut line, mut is_at_end) = (Vec::new(), 1, false);
            while !is_at_end {
                let mut bytes = Vec::with_capacity(size);
                bytes.append(&mut rest);
                input.by_ref().take((size - bytes.len()) as u64).read_to_end(&mut bytes).map_err(|_| None)?;
                is_at_end = bytes.len() < size;
                match is_at_end {
                    true => bytes.push(b'\n'),
                    false => rest = bytes.split_off(format.cut(&bytes).ok_or(None)?),
                }
                let first_line = line;
                line += memchr_iter(b'\n', &bytes).count() as u64;
                let work = move || format.read(read, (position, file), &bytes, first_line..line);
                under_way.push_back((position, scope.spawn(work)));
                if under_way.len() > ahead {
                    under_way.pop_front().map(&mut finish).transpose()?;
                }
            }
        }
        under_way.into_iter().try_for_each(finish)
    })
}
