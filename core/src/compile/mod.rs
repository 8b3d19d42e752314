//! A flow as SQL: one CTE for each node. The preview, `check` and a load all compile a flow here.

pub mod calendar;
mod combine;
mod compiler;
pub(crate) mod constraint;
pub(crate) mod conversion;
pub(crate) mod convert;
pub(crate) mod ctes;
pub(crate) mod dataset;
pub mod default_rows;
pub mod erasure;
pub(crate) mod expression;
pub(crate) mod field;
pub(crate) mod own;
pub(crate) mod query;
pub mod read;
mod replay;
pub(crate) mod trace;
mod type_cache;
pub mod typed;
pub(crate) mod value_error;

pub use compiler::{Compiled, OnError, Options, Search, compile, compile_in};
pub use convert::Notation;
pub(crate) use replay::Replay;
pub use type_cache::{TypeCache, TypeQuery};

/// The list of a finished row's errors, or NULL.
pub(crate) const ERRORS: &str = "#sw errors";
/// An error that leaves open whether the row should be there at all.
pub(crate) const ROW_ERROR: &str = "#sw row error";
/// An error whose effect on other rows can't be told, so that it fails the step.
pub(crate) const FATAL_ERROR: &str = "#sw fatal error";
/// The file and line that the row came from, as one number: see [`read::origin`].
pub(crate) const ORIGIN: &str = "#sw origin";
