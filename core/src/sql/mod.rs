//! All SQL is written here, in DuckDB's dialect. Nothing outside this module quotes a name or a value.

mod answers;
mod arithmetic;
mod branch;
pub mod browse;
pub mod browser;
pub mod calendar;
mod careful;
pub mod catalogue;
pub mod clean;
mod collect;
mod combine;
mod comparison;
mod compile;
mod conversion;
mod convert;
mod ctes;
mod data_type;
pub mod defaults;
pub mod export;
mod fault;
pub mod functions;
pub mod hierarchy;
pub mod holes;
pub mod index;
mod judge;
pub mod ledger;
mod lookup;
mod members;
mod moved;
pub mod multiset;
pub mod next_versions;
pub mod operate;
mod order;
pub mod outline;
pub mod preview;
mod print;
pub mod profile;
pub mod progress;
pub mod query;
mod quote;
pub mod read;
pub mod rejects;
mod rekey;
pub mod repair;
mod requirement;
mod retry;
pub mod rewrite;
mod risk;
pub mod sample;
pub mod session;
mod signature;
mod snapshot;
pub mod source;
mod span;
pub mod state;
pub mod straight;
pub mod table;
pub mod tally;
mod timing;
pub mod trim;
pub mod verify;
mod version_columns;
mod versions;
pub mod work;
mod write;

pub use answers::{Answers, Question, tidy_error};
pub use compile::{Compiled, Mode, compile, compile_in};
pub use convert::Notation;
pub use data_type::{DataType, Kind};
pub use quote::KEYWORDS;

/// Starts the name of each column that travels with the rows but is not the user's.
pub const HIDDEN: &str = "#sw";
/// The list of a finished row's faults, or NULL.
const PROBLEM: &str = "#sw problem";
/// A fault that leaves open whether the row should be there at all.
const DOUBT: &str = "#sw doubt";
/// A fault whose effect on other rows can't be told.
const UNTOLD: &str = "#sw untold";
/// The file and line that the row came from, as one number: see [`read::origin`].
const ORIGIN: &str = "#sw origin";

/// The schema of the warehouse that holds load state.
pub const STATE_SCHEMA: &str = "_starwright";

pub fn is_reserved_schema(name: &str) -> bool {
    [STATE_SCHEMA, quote::WAREHOUSE, "temp", "system", "memory", "information_schema", "pg_catalog"]
        .iter()
        .any(|reserved| reserved.eq_ignore_ascii_case(name))
}
