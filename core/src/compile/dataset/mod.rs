//! One dataset as CTEs.

pub(crate) mod builder;
pub(crate) mod capture;
pub(crate) mod lookup;
pub(crate) mod settings;
