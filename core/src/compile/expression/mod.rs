//! A user's expression as a tree of what DuckDB is to compute.

pub(crate) mod arithmetic;
pub(crate) mod comparison;
pub(crate) mod departure;
mod json;
pub(crate) mod notation;
pub(crate) mod risk;
pub(crate) mod term;
pub(crate) mod translate;
