//! One dataset as CTEs.

pub(crate) mod builder;
pub(crate) mod capture;
pub(crate) mod lookup;
mod mapping;
mod replay;
pub(crate) mod settings;
mod trace;
