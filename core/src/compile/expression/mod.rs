//! A user's expression as SQL.

pub(crate) mod arithmetic;
pub(crate) mod comparison;
pub(crate) mod print;
pub(crate) mod risk;
