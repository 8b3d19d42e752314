//! Where a row came from, and where it went.

use serde::{Deserialize, Serialize};

use super::{Heading, Rows};
use crate::flow::Node;
use crate::project::{DatastoreRef, words};
use crate::types::DataType;

/// Columns with their values as text. `None` is NULL.
pub type RowValues = Vec<(String, Option<String>)>;

/// `POST /api/trace` gives a [`RowTrace`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskTrace {
    pub of: Traced,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Traced {
    /// The rows of a file or table that have these values.
    Row {
        datastore: DatastoreRef,
        values: RowValues,
    },
    /// The rows with these values that an interface or a reusable step gives, whether or not they are stored.
    Result {
        interface: String,
        values: RowValues,
    },
    Reject {
        interface: String,
        id: i64,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RowTrace {
    /// The rows of the datastore that were asked about. Only those that are listed are followed.
    pub rows: Option<TracedRows>,
    pub paths: Vec<RowPath>,
}

words!(Direction {
    /// From the rows of the sources that made it.
    #[default]
    From = "from",
    /// To the targets that it goes into.
    To = "to",
});

/// The row's way through one interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RowPath {
    pub interface: String,
    pub direction: Direction,
    /// In the order in which rows pass them.
    pub hops: Vec<Hop>,
}

words!(Verdict {
    #[default]
    Passed = "passed",
    /// It goes on, or has arrived, but not as it should.
    Warned = "warned",
    /// It is dropped or rejected here.
    Stopped = "stopped",
    /// The way ends here, and nothing is wrong.
    Ended = "ended",
});

/// What one node did with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Hop {
    pub verdict: Verdict,
    /// Such as `Filter`.
    pub title: String,
    /// A condition, or a datastore's name.
    pub code: String,
    /// Such as `drops it`.
    pub text: String,
    /// With the interface or reusable step that it belongs to.
    pub node: Option<(String, Node)>,
    pub rows: Option<TracedRows>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TracedRows {
    pub rows: Rows,
    /// For each row, its file and line if it has one.
    pub places: Vec<Option<String>>,
    /// The table of the warehouse that holds these rows, so that they can be traced further.
    pub table: Option<DatastoreRef>,
}

impl Verdict {
    pub fn glyph(self) -> char {
        match self {
            Self::Passed => '✓',
            Self::Warned => '▲',
            Self::Stopped => '✕',
            Self::Ended => '–',
        }
    }
}

impl RowPath {
    pub fn heading(&self) -> String {
        match self.direction {
            Direction::From => format!("Where it came from, through {}", self.interface),
            Direction::To => format!("Where it goes, through {}", self.interface),
        }
    }
}

impl TracedRows {
    /// With the places as a first column, if there are any.
    pub fn placed(&self) -> Rows {
        let mut rows = self.rows.clone();
        if self.places.iter().any(Option::is_some) {
            rows.columns.insert(0, Heading { name: "file and line".to_owned(), data_type: DataType::text() });
            rows.rows.iter_mut().zip(&self.places).for_each(|(row, place)| row.insert(0, place.clone()));
        }
        rows
    }
}

impl Rows {
    /// Empty if there is no such row.
    pub fn values(&self, row: usize) -> RowValues {
        let names = self.columns.iter().map(|column| column.name.clone());
        names.zip(self.rows.get(row).into_iter().flatten().cloned()).collect()
    }
}
