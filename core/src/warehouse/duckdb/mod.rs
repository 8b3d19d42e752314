//! A warehouse in one DuckDB file.

pub mod session;
