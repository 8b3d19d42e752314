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
//!   own list of units, or null where an outer join found no partner. For a lookup they hold what it looked for and
//!   what it found.
//! - Beside a datastore's values are [`WRITTEN`], [`LINE`], [`NOTATION`], [`MALFORMED`] and [`CORRECTED`].
//! - `windows` holds the values of window functions, since the other rows of the window are not kept.
//! - A unit `is_lost` if a replay couldn't give it: a bad value spoiled its join, its window or a comparison with
//!   another dataset. It serves only to make a correction.

use crate::compile::field::Field;
use crate::flow::erasure::source_name;
use crate::flow::{Flow, Read, Source};
use crate::sql::Name;
use crate::types::Kind;

/// The list of units, as `JSON[]`.
pub(crate) const SOURCE: Name = Name("#sw source");
/// A digest of the source values. It is stored, and decides whether a correction or dismissal still holds.
///
/// It is the SHA-256, in hexadecimal, of a JSON array without spaces: the dataset's position from 0, and then each
/// source value that the flow uses, as text or `null`. Sources are sorted by model and resource, or a step by its name,
/// and columns by their first name in lower case. So `id` 7, `n` -4 and `price` 1.50 give `["0","7","-4","1.5"]`.
///
/// - A value is DuckDB's text for it, without a fraction's trailing zeros, and a timestamp at midnight is its date. So
///   a wider type changes no identity.
/// - A value that didn't convert is as it came. A malformed line has its reason before its first value.
/// - A reusable step is one value: the identity of its own row.
/// - For a group, the first 15 digits of each row's identity are a number, and the digest is of their sum in decimal.
///   `distinct` and `union` sum the different numbers.
pub(crate) const IDENTITY: Name = Name("#sw identity");
/// Whether a lookup keyed the row to the member "Missing".
pub(crate) const MISSED: Name = Name("#sw missed");
/// Where a flow has lookups that can: a list with the `lookup`, its `datastore` and the `value` of each time that one did.
pub(crate) const MISSES: Name = Name("#sw misses");
/// In a replay: which carried row this one comes from.
pub(crate) const KEY: Name = Name("#sw key");

/// A datastore's values as they came, where that isn't their own text: those that didn't convert too.
pub(crate) const WRITTEN: &str = "#sw written";
/// The file and line, and the [`Notation`](super::Notation) of each column for which that file has its own.
pub(crate) const LINE: &str = "#sw line";
pub(crate) const NOTATION: &str = "#sw notation";
/// Why the line is no row.
pub(crate) const MALFORMED: &str = "#sw malformed";
/// The values that the user has put in place of the source's.
pub(crate) const CORRECTED: &str = "#sw corrected";

/// The corrected rows of sources. It has a reject's `id`, the datastore's `name` and `place`, and the row's `entry`.
pub(crate) const CORRECTIONS: &str = "temp.corrections";
/// On a corrected row of a source: the list of those ids. Among its [`CORRECTED`] values it is text.
pub(crate) const CORRECTED_BY: Name = Name("#sw corrected by");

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
    (source_name(flow, source.origin), flow.kept_read(source.origin).map(Read::place))
}

/// A value's text, which stays the same when its column's type is widened.
pub(super) fn canonical(text: String, field: &Field) -> String {
    match field.data_type.kind() {
        Kind::Decimal { scale: 1.., .. } => format!(r"regexp_replace({text}, '\.0*$|(\.\d*[1-9])0+$', '\1')"),
        Kind::Float => format!(r"regexp_replace({text}, '\.0$', '')"),
        Kind::Timestamp => format!("regexp_replace({text}, ' 00:00:00$', '')"),
        _ => text,
    }
}

/// A JSON object as a map of texts.
pub(super) fn texts(json: &str) -> String {
    format!("CAST(CAST({json} AS JSON) AS MAP(VARCHAR, VARCHAR))")
}
