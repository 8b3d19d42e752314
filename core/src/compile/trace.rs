//! A row's source values, which a load keeps so that it can [replay](super::Replay) the row later.
//!
//! They are JSON: a list with one unit for each row of a dataset that went into it. There are several only where
//! `distinct` or `union` made one row of them.
//!
//! ```json
//! [{"dataset": 0, "sources": {"shop.orders 1": "o"}, "windows": {}, "rows": [{"o": {"id": "7", "customer": "C9"}}]}]
//! ```
//!
//! - `sources` gives the alias of each use of a datastore or step, so that either may be renamed.
//! - `rows` are the joined rows: one, or all of a group. For each alias they hold a datastore's values as text, a step's
//!   own list of units, or null where an outer join found no partner. A value that didn't convert, or that the flow
//!   doesn't use, is under [`UNREAD`] as its file has it. For a lookup they hold what it looked for and what it found.
//! - `windows` holds the values of window functions, since the other rows of the window are not kept.
//!
//! A row that couldn't be split into fields or be joined has no source values.

use crate::flow::{Branch, Flow, Origin};
use crate::sql::Name;

/// The list of units, as `JSON[]`.
pub(crate) const SOURCE: Name = Name("#sw source");
/// A digest of the source values, which `docs/rejects.md` specifies.
pub(crate) const IDENTITY: Name = Name("#sw identity");
/// Whether a lookup keyed the row to the member "Missing".
pub(crate) const MISSED: Name = Name("#sw missed");
/// In a replay: which carried row this one comes from.
pub(crate) const KEY: Name = Name("#sw key");

pub(super) const UNREAD: &str = "'#sw unread'";

/// How the rows of a flow's result tell their source values.
#[derive(Clone, Debug)]
pub(crate) struct Trace {
    /// The hidden columns that it takes. [`MISSED`] is one.
    pub columns: Vec<String>,
    /// Over those: the JSON as text, and the identity.
    pub source: String,
    pub identity: String,
}

impl Trace {
    /// Where each row has [`SOURCE`] and [`IDENTITY`] as columns.
    pub(super) fn of_columns(columns: &[String]) -> Self {
        Self { columns: columns.to_vec(), source: as_text(&SOURCE.to_string()), identity: IDENTITY.to_string() }
    }
}

pub(crate) fn as_text(units: &str) -> String {
    format!("CAST(to_json({units}) AS VARCHAR)")
}

/// The identity of several rows, in any order.
pub(super) fn summed(identity: &str, is_distinct: bool) -> String {
    let distinct = if is_distinct { "DISTINCT " } else { "" };
    format!("sha256(CAST(sum({distinct}CAST('0x' || left({identity}, 15) AS BIGINT)) AS VARCHAR))")
}

/// One of these columns, once its source has an alias.
pub(super) fn of_source(column: Name, alias: &str) -> String {
    format!("{} {alias}", column.0)
}

/// What a unit's `sources` calls each of a dataset's sources.
pub(super) fn source_names(flow: &Flow, branch: &Branch) -> Vec<String> {
    let name = |(position, source): (usize, &crate::flow::Source)| {
        let uses = branch.sources[..=position].iter().filter(|other| other.origin == source.origin).count();
        match source.origin {
            Origin::Read(read) => format!("{} {uses}", flow.reads[read].reference),
            Origin::Step(step) => format!("{} {uses}", flow.steps[step].name),
        }
    };
    branch.sources.iter().enumerate().map(name).collect()
}
