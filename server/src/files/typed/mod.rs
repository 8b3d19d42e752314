//! Converts the values of large files that are plainly of their types, which is several times as quick as SQL that
//! checks their text. Any other value stays text, for that SQL to convert or to refuse.

mod column;
mod pattern;
mod plain;

use starwright_core::compile::read::{TextFile, origin};
use starwright_core::compile::typed::{Typed, TypedColumn};
use starwright_core::flow::Read;

pub(super) use self::column::Column;
pub use self::column::Values;
pub(super) use self::plain::{iso_date, iso_time};
use super::folder::DataFile;
use super::text::read_text;
use crate::error::Result;

/// Less than this is read soon enough as text.
const MIN_BYTES: u64 = 256 << 10;
/// What packed text is taken to have for each of its bytes.
const PACKING: u64 = 4;
const PIECE_ROWS: usize = 8192;
const PIECE_BYTES: usize = 32 << 20;

/// Tests lower the size, so that their small files count too.
pub fn are_large(files: &[DataFile]) -> bool {
    let least = std::env::var("STARWRIGHT_LARGE_BYTES").ok().and_then(|bytes| bytes.parse().ok());
    let size = |file: &DataFile| Some(file.size()? * if file.is_packed { PACKING } else { 1 });
    files.iter().filter_map(size).sum::<u64>() >= least.unwrap_or(MIN_BYTES)
}

/// As they are before any row is read.
pub fn columns(read: &Read) -> Vec<TypedColumn> {
    Column::all(read, false, 0).iter().map(Column::described).collect()
}

/// Some rows, in the order of their files.
pub struct Piece {
    pub origins: Vec<i64>,
    /// The position of each line that is no row, and why it isn't.
    pub malformed: Vec<(usize, String)>,
    pub columns: Vec<Values>,
}

pub type Taker<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

impl Piece {
    /// Adds its rows to the count, and what it shows of each column to what has been `found`.
    pub(super) fn hand_over(self, found: &mut Typed, take: Taker) -> Result<()> {
        found.rows += self.origins.len() as u64;
        for (column, values) in found.columns.iter_mut().zip(&self.columns) {
            column.has_spellings |= values.spellings.is_some();
            column.has_odd_values |= values.has_odd_values;
        }
        if self.origins.is_empty() { Ok(()) } else { take(self) }
    }
}

/// A piece in the making.
pub(super) struct Rows<'a> {
    pub origins: Vec<i64>,
    pub columns: Vec<Column<'a>>,
    malformed: Vec<(usize, String)>,
}

impl<'a> Rows<'a> {
    /// If `doubts_points`, a value like `1.234` isn't plain. It has room for `rows`, and grows past that.
    pub fn new(read: &'a Read, doubts_points: bool, rows: usize) -> Self {
        Self {
            origins: Vec::with_capacity(rows),
            columns: Column::all(read, doubts_points, rows),
            malformed: Vec::new(),
        }
    }

    pub fn push_malformed(&mut self, origin: i64, why: String) {
        self.malformed.push((self.origins.len(), why));
        self.origins.push(origin);
        self.columns.iter_mut().for_each(Column::push_null);
    }

    pub fn finish(self) -> Piece {
        let Self { origins, columns, malformed } = self;
        Piece { origins, malformed, columns: columns.into_iter().map(Column::finish).collect() }
    }
}

/// With the general reader, which takes any file.
pub fn read_any(read: &Read, files: &[DataFile], take: Taker) -> Result<Typed> {
    let mut found = Typed { files: Vec::new(), columns: columns(read), rows: 0 };
    let (mut rows, mut bytes) = (Rows::new(read, false, 0), 0);
    let read_file = |(position, file)| -> Result<TextFile> {
        read_text(file, read, |row| {
            let (origin, mut values) = (origin(position, row.line), row.values());
            bytes += row.values().flatten().map(str::len).sum::<usize>();
            if let Some(why) = values.next().flatten() {
                rows.push_malformed(origin, why.to_owned());
            } else {
                rows.origins.push(origin);
                for (column, value) in rows.columns.iter_mut().zip(values) {
                    match value {
                        Some(text) if column.push_if_plain(text) => {}
                        Some(text) => column.push_text(text),
                        None => column.push_null(),
                    }
                }
            }
            if rows.origins.len() < PIECE_ROWS && bytes < PIECE_BYTES {
                return Ok(());
            }
            bytes = 0;
            std::mem::replace(&mut rows, Rows::new(read, false, 0)).finish().hand_over(&mut found, take)
        })
    };
    let files = files.iter().enumerate().map(read_file).collect::<Result<_>>()?;
    rows.finish().hand_over(&mut found, take)?;
    Ok(Typed { files, ..found })
}
