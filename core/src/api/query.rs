//! A user's own query of the warehouse.

use serde::{Deserialize, Serialize};

use super::Heading;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskQuery {
    /// One `SELECT`.
    pub sql: String,
    /// Gives only this many rows, 10,000 at most. Without it, a query that has more than 10,000 is refused.
    pub first: Option<u64>,
    /// A shorter time limit than the server's 30 seconds.
    pub seconds: Option<f64>,
    /// Reads a lake as the run with this number left it.
    pub at: Option<i64>,
}

impl AskQuery {
    pub const MAX_ROWS: u64 = 10_000;
    pub const MAX_MEGABYTES: u64 = 32;
    pub const MAX_SECONDS: f64 = 30.0;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Queried {
    pub columns: Vec<Heading>,
    /// Values as DuckDB casts them to text. `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
    /// Whether there are rows after these.
    pub has_more: bool,
    pub seconds: f64,
}

impl From<Queried> for super::Rows {
    fn from(Queried { columns, rows, .. }: Queried) -> Self {
        Self { columns, total: rows.len() as u64, rows }
    }
}
