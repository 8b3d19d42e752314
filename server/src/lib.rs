//! The `starwright` binary. Its modules form layers, which `core/tests/layers.rs` lists. `http` and `cli` are thin callers
//! of the rest, which know nothing of HTTP or the terminal.

pub mod check;
pub mod cli;
pub mod engine;
pub mod erase;
pub mod error;
pub mod example;
pub mod export;
pub mod extension;
pub mod files;
pub mod history;
pub mod http;
pub mod net;
pub mod run;
pub mod s3;
pub mod schedule;
pub mod secret;
pub mod service;
pub mod source;
pub mod step;
pub mod store;
pub mod times;
pub mod trino;
pub mod warehouse;
