//! A row's source values, which a load keeps so that it can [replay](super::Replay) the row later.
//!
//! They are JSON: a list with one unit for each row of a dataset that went into it. There are several only where
//! `distinct` or `union` made one row of them.
//!
//! ```json
//! [{"dataset": 0, "datasets": 1, "mark": "5ee9a074",
//!   "sources": [{"alias": "o", "name": "shop.orders", "place": "shop/orders.csv"}],
//!   "rows": [{"o": {"id": "7", "customer": "C9"}}]}]
//! ```
//!
//! - The first four say what the values are of, so that a replay finds that again in a design that has changed.
//! - `rows` are the joined rows: one, or all of a group. For each alias they hold a datastore's values as text, a step's
//!   own list of units, or null where an outer join found no partner. A value that didn't convert, or that the flow
//!   doesn't use, is under [`UNREAD`] as its file has it. For a lookup they hold what it looked for and what it found.
//! - `windows` holds the values of window functions, since the other rows of the window are not kept.
//!
//! A row has no source values if a replay couldn't give it: its line had the wrong fields, or a bad value spoiled its
//! join, its window or a comparison with another dataset.

use crate::flow::{Flow, Origin, Read, Source};
use crate::sql::{Name, joined};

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

/// A source's name, and for a datastore where its rows are, which stays when it is renamed.
pub(super) fn describe(flow: &Flow, source: &Source) -> (String, Option<String>) {
    match source.origin {
        Origin::Step(step) => (flow.steps[step].name.clone(), None),
        Origin::Read(read) => {
            let Read { reference, datastore, .. } = &flow.reads[read];
            let parts = [&reference.model, datastore.resource(reference)].into_iter();
            let within = [&datastore.excel.sheet, &datastore.excel.range, &datastore.json.path];
            (reference.to_string(), Some(joined(parts.chain(within.into_iter().flatten().map(String::as_str)), "/")))
        }
    }
}
