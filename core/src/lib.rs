//! Starwright's project model, checks, plans and SQL. It does no I/O and reads no clock, so the server and the
//! browser run the same code: files → [`project::Project`] → [`flow::Flow`] → [`compile`] → [`load`].

pub mod api;
pub mod check;
pub mod compile;
pub mod design;
pub mod diagnostic;
pub mod export;
pub mod expr;
pub mod fix;
pub mod flow;
pub mod format;
pub mod inspect;
pub mod load;
pub mod order;
pub mod project;
pub mod query;
pub mod source;
pub mod sql;
pub mod types;
pub mod warehouse;
pub mod words;
