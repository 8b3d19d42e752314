//! One dataset as CTEs.

pub(crate) mod builder;
pub(crate) mod capture;
mod correction;
mod erasure;
mod inbox;
pub(crate) mod lookup;
pub(crate) mod mapping;
pub(crate) mod marks;
mod pin;
mod replay;
mod search;
pub(crate) mod settings;
mod trace;
