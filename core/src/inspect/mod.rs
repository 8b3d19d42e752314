//! Queries that look at rows and change nothing.

pub mod browse;
pub mod browser;
pub mod export;
pub mod freshness;
pub mod functions;
pub mod marked;
pub mod outline;
pub mod preview;
pub mod profile;
pub mod query;
pub mod rehearsal;
pub mod row_counts;
pub mod sample;
pub mod testing;
pub mod trace;
pub mod validate;
pub mod verify;
