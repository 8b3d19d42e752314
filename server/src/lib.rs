//! The `starwright` binary. `store`, `files`, `engine`, `schedule` and `example` do the work, and know nothing of HTTP or
//! the terminal. `http` and `cli` are thin callers of them.

pub mod cli;
pub mod engine;
pub mod error;
pub mod example;
pub mod files;
pub mod http;
pub mod schedule;
pub mod store;
