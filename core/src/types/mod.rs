//! The names of DuckDB's types.

mod data_type;
mod identifier;

pub(crate) use data_type::MAX_DIGITS;
pub use data_type::{DataType, Kind};
pub use identifier::KEYWORDS;
pub(crate) use identifier::Name;
