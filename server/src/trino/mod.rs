//! A client of Trino's HTTP protocol. It knows nothing of projects.

mod address;
mod client;
mod value;

pub use address::Address;
pub use client::{Client, Query};
pub use value::Column;
