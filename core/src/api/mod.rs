//! What the server and the designer say to each other. `server/src/http` declares the routes.

mod access;
mod browse;
mod erase;
mod files;
mod import;
mod looking;
mod moving;
mod observed;
mod operate;
mod plan;
mod quality;
mod query;
mod runs;
mod source;
mod statements;
mod testing;
mod time;
mod trace;
mod undo;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use access::*;
pub use browse::*;
pub use erase::*;
pub use files::*;
pub use import::*;
pub use looking::*;
pub use moving::*;
pub use observed::*;
pub use operate::*;
pub use plan::*;
pub use quality::*;
pub use query::*;
pub use runs::*;
pub use source::*;
pub use statements::Executed;
pub use testing::*;
pub use time::*;
pub use trace::*;
pub use undo::*;

use crate::diagnostic::Diagnostic;
use crate::fix::Fix;
use crate::flow::Node;
use crate::project::{Datastore, DatastoreRef, Files};

/// The body of every reply whose status is not a success.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Failure {
    pub message: String,
    /// What a check found, where that is the cause.
    pub diagnostics: Vec<Diagnostic>,
    /// The settings that the message names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
    /// After a refused save: what each file that someone else changed now holds, or `None` if it is gone.
    pub conflicts: Draft,
}

/// `GET /api/project`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Snapshot {
    /// Tells projects apart that are served at one address at different times.
    pub id: String,
    pub files: Files,
    /// Files that could not be read as text.
    pub unreadable: Vec<Diagnostic>,
    /// The context that the request was answered in.
    pub context: Option<String>,
    pub visitor: Visitor,
}

/// Unsaved files: the new text by path, or `None` for one that is deleted.
pub type Draft = BTreeMap<String, Option<String>>;

/// `PUT /api/files` takes a list of these, and saves all or none. A stale `base` gives status 409.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileChange {
    pub path: String,
    /// The text that the change was made to, or `None` for a new file.
    pub base: Option<String>,
    /// `None` deletes the file.
    pub text: Option<String>,
}

/// A question about the project as it would be with `draft` saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Drafted{T}"))]
pub struct Drafted<T> {
    #[serde(default)]
    pub draft: Draft,
    #[serde(flatten)]
    pub ask: T,
}

/// Values as DuckDB casts them to text, which reads back to the same value. `None` is NULL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rows {
    pub columns: Vec<Heading>,
    pub rows: Vec<Vec<Option<String>>>,
    /// How many rows there are in all, of which `rows` may be only some.
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Heading {
    pub name: String,
    pub data_type: crate::types::DataType,
}

/// `POST /api/resources` gives the names of a model's files, or tables and views.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskResources {
    pub model: String,
}

/// `POST /api/reverse` gives a [`Reversed`] for each resource, and writes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskReverse {
    pub model: String,
    pub resources: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reversed {
    pub resource: String,
    /// The datastore that already reads this resource, else a free name.
    pub reference: DatastoreRef,
    /// With what the user has set on the existing datastore kept.
    #[cfg_attr(feature = "schema", schemars(with = "Result<serde_json::Value, String>"))]
    pub datastore: Result<Datastore, String>,
    /// Where the file can't be read without a setting of its datastore: that one, such as `csv.encoding`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needed_setting: Option<String>,
    /// How a database's table differs from the datastore that it had.
    #[serde(default)]
    pub changes: Vec<String>,
}

/// The query of `PUT /api/upload`, whose body is a data file for a saved model. Without `replace`, a name that a
/// file with other content has gives status 409.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Upload {
    pub model: String,
    pub name: String,
    #[serde(default)]
    pub replace: bool,
}

/// `POST /api/rows` gives a datastore's first [`MarkedRows`]: none for a table that no load has made yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskRows {
    pub datastore: DatastoreRef,
    pub limit: usize,
}

/// `POST /api/samples` gives a [`Sample`] of each datastore that the interface reads, keeping join partners.
/// `POST /api/sql` gives the [`Statement`]s that a run would execute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskInterface {
    pub interface: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sample {
    pub datastore: DatastoreRef,
    /// Every column that could be read, before the datastore's filters.
    pub rows: Result<Rows, String>,
    /// Names a value that doesn't convert. `rows` has those as they came.
    pub warning: Option<String>,
    pub bad_cells: BadCells,
}

/// The row and column of each value that doesn't convert. Its text doesn't tell: `13.40` is no number in a file with
/// decimal commas. A line that is no row has no column.
pub type BadCells = std::collections::BTreeSet<(usize, Option<usize>)>;

/// `POST /api/types` takes [`AskInterface`], and binds its expressions without reading any data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Types {
    pub types: Vec<(crate::diagnostic::Place, crate::types::DataType)>,
    pub diagnostics: Vec<Diagnostic>,
}

/// `POST /api/preview` gives the first [`MarkedRows`] of a node, computed on all of the real data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskPreview {
    pub interface: String,
    pub node: Node,
    pub limit: usize,
}

/// `POST /api/check-expression` binds and runs one join, filter or mapping on the real data, and gives [`Checked`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AskExpression {
    pub interface: String,
    /// A join, a filter, or the mapping of a dataset.
    pub node: Node,
    /// The target column, for a mapping.
    pub column: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Checked {
    pub data_type: crate::types::DataType,
    /// The rows that the node gives.
    pub rows: u64,
}
