//! Rows with their bad values marked, and what each part of a dataset does to the number of rows.

use serde::{Deserialize, Serialize};

use super::Rows;
use crate::flow::Node;

/// A value that doesn't convert is shown as it came, and its row has a flaw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MarkedRows {
    #[serde(flatten)]
    pub rows: Rows,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Flaw {
    /// The positions of the row, and of its bad values.
    pub row: usize,
    pub columns: Vec<usize>,
    pub reason: String,
}

/// `POST /api/counts` gives [`NodeCounts`] from all of the data, or null if there is too much of it to count unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskCounts {
    pub interface: String,
    pub dataset: usize,
}

/// For a filter: rows in, rows out, and the bad rows, which it can't judge. For a join: left rows, rows out, right rows,
/// the unmatched of each side, and the bad rows of each. For a lookup: the rows matched, not assigned, missing, with a bad
/// value and with several matches, and those that it looks among.
pub type NodeCounts = Vec<(Node, Vec<u64>)>;
