//! The kinds of warehouse. Each applies a change set in its own way.

pub mod duckdb;
