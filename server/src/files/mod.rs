//! Data files: finding them, and reading those that are text.

mod dates;
pub mod folder;
mod header;
mod infer;
mod numbers;
mod records;
pub mod sheet;
mod text;
mod write;

pub use header::{Mismatch, match_columns};
pub use infer::infer;
pub use records::encoding;
pub use text::{Row, read_text};
pub use write::{csv, spreadsheet_csv};
