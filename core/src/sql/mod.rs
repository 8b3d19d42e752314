//! All SQL is written here, in DuckDB's dialect. Nothing outside this module quotes a name or a value.

mod answers;
mod arithmetic;
mod branch;
mod compile;
mod convert;
mod ctes;
mod data_type;
pub mod functions;
pub mod guard;
pub mod preview;
mod print;
mod quote;
pub mod read;
pub mod sample;
pub mod session;
pub mod table;
pub mod write;

pub use answers::{Answers, Question, tidy_error};
pub use compile::{Compiled, compile};
pub use convert::Notation;
pub use data_type::{DataType, Kind};
pub use quote::KEYWORDS;

/// Starts the name of each column that travels with the rows but is not the user's.
pub const HIDDEN: &str = "#sw";
/// What is wrong with the row, or NULL.
const PROBLEM: &str = "#sw problem";
/// The file and line that the row came from, as one number: see [`read::origin`].
const ORIGIN: &str = "#sw origin";

/// The schema of the warehouse that holds load state.
pub const STATE_SCHEMA: &str = "_starwright";

pub fn is_reserved_schema(name: &str) -> bool {
    [STATE_SCHEMA, quote::WAREHOUSE, "temp", "system", "memory", "information_schema", "pg_catalog"]
        .iter()
        .any(|reserved| reserved.eq_ignore_ascii_case(name))
}
