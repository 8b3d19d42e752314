//! A dimension's members, a hierarchy's branches, and a small file's cells.

use serde::{Deserialize, Serialize};

use crate::project::DatastoreRef;

/// `POST /api/members` gives the first [`Member`]s that hold `search` in a key or a text of any version: an exact
/// match first, then those with the most versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskMembers {
    pub datastore: DatastoreRef,
    pub search: String,
}

/// The first few of `total`. A table that no load has made yet has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Found{T}"))]
pub struct Found<T> {
    pub items: Vec<T>,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Member {
    /// A value for each column of the natural key.
    pub key: Vec<String>,
    pub label: Option<String>,
    pub versions: u64,
}

/// `POST /api/versions` gives a member's latest versions as [`Rows`](super::Rows), the oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskVersions {
    pub datastore: DatastoreRef,
    pub key: Vec<String>,
}

/// `POST /api/branches` gives [`Branch`]es of a hierarchy, with siblings in their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskBranches {
    pub datastore: DatastoreRef,
    pub among: Among,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Among {
    /// A page of a member's children, or of the roots.
    Children { parent: Option<String>, offset: u64 },
    /// The first members that hold this text, with all that is above them. The total counts only the matches.
    Matches(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Branch {
    pub member: String,
    pub parent: Option<String>,
    pub label: Option<String>,
    pub operator: Option<String>,
    pub children: u64,
    /// It has its own place under another parent, and its children there.
    pub is_shared: bool,
    pub is_match: bool,
}

/// `POST /api/sheet` takes [`AskDatastore`](super::AskDatastore), and gives the cells of its one CSV file as they are
/// written there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sheet {
    pub file: String,
    /// Changes whenever the file does. `None` if there is no file yet.
    pub version: Option<String>,
    /// All of the file's, then any that only the datastore has.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Sheet {
    pub const MAX_BYTES: usize = 1 << 20;
    pub const MAX_CELLS: usize = 10_000;
    pub const MAX_COLUMNS: usize = 100;
    pub const LIMITS: &str = "the grid holds at most 1 MB, 100 columns and 10,000 cells";

    pub fn fits(columns: usize, rows: usize) -> bool {
        columns <= Self::MAX_COLUMNS && columns.saturating_mul(rows) <= Self::MAX_CELLS
    }
}

/// `PUT /api/sheet` writes the rows of a saved datastore, and gives the new [`Sheet`]. A stale version gives status 409.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SaveSheet {
    pub datastore: DatastoreRef,
    pub sheet: Sheet,
}
