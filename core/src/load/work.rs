//! The work table. It has every column of the target, and a status that says why a row isn't to be written.
//!
//! In SQL, a row of the work table is called `new` and a stored row `old`.

use crate::sql::{Name, indented, names, subquery};

pub const WORK: &str = "temp.work";
/// The rows of all slices, of which the work table holds one at a time.
pub const STAGED: &str = "temp.staged";

/// NULL for a good row.
pub const STATUS: Name = Name("#sw status");
pub const IS_GOOD: &str = "\"#sw status\" IS NULL";
/// A reject's status starts with this word, and goes on with the cause.
pub const IS_REJECTED: &str = "\"#sw status\" LIKE 'rejected%'";

/// It changed before what the step reads. Only its key counts, to show that the source still has it.
pub const SKIPPED: &str = "'skipped'";
/// Another row of the work table stands for it, with the user's correction.
pub const CORRECTED: &str = "'corrected'";
pub const DISMISSED: &str = "'dismissed'";
pub const WAITING: &str = "'waiting'";
pub const EXPIRED: &str = "'expired'";
pub const SUPERSEDED: &str = "'superseded'";
/// A good row that deletes its key.
pub const DELETING: &str = "'deleting'";
pub const BAD_VALUE: &str = "'rejected: value'";
/// Another row has its key and its time, and other values.
pub const CONFLICT: &str = "'rejected: key'";
/// It would move into or out of the periods that were trimmed.
pub const CROSSING: &str = "'rejected: cut'";

/// The status of a row that breaks the flow's constraint at this position.
pub fn violates(position: usize) -> String {
    format!("'rejected: constraint {}'", position + 1)
}

/// On a row: it has one of these statuses, or is good.
pub fn good_or(statuses: &[&str]) -> String {
    format!("coalesce({STATUS} IN ({}), true)", statuses.join(", "))
}

/// On a row: it has none of these statuses.
pub fn none_of(statuses: &[&str]) -> String {
    format!("coalesce({STATUS} NOT IN ({}), true)", statuses.join(", "))
}

// A traced work table has the following columns too.

/// The id of the carried row that this one is, where that was corrected, dismissed or tried again.
pub const CARRIED_ID: Name = Name("#sw carried id");
/// Whether the row is an earlier reject that is tried again, so that it doesn't count against `max_rejects`.
pub const IS_RETRIED: Name = Name("#sw is retried");
/// Whether the source gave the row in this run.
pub const IS_GIVEN: Name = Name("#sw is given");
/// The source values and the identity of a row that the source didn't give.
pub const KEPT_SOURCE: Name = Name("#sw kept source");
pub const KEPT_IDENTITY: Name = Name("#sw kept identity");

/// Makes a temporary table, or replaces it.
pub fn create(table: &str, query: &str) -> String {
    format!("CREATE OR REPLACE TEMP TABLE {} AS\n{query}", table.trim_start_matches("temp."))
}

/// DuckDB reads so many rows on one thread, and writes them as a unit.
pub const ROW_GROUP: u64 = 122_880;

/// As [`create`], for a query over less than a [`ROW_GROUP`]. DuckDB would copy its rows twice, and `RETURNING` has it
/// write them straight into the table.
pub fn create_small(table: &str, query: &str) -> String {
    let empty = create(table, &format!("FROM {} LIMIT 0", subquery(query)));
    format!("{empty};\nINSERT INTO {table}\n{} RETURNING NULL;\nSELECT count(*) FROM {table}", subquery(query))
}

/// One part of a long query.
pub fn cte(comment: &str, name: &str, query: &str) -> String {
    format!("-- {}\n{name} AS (\n{}\n)", comment.replace('\n', "\n-- "), indented(query))
}

pub fn with(ctes: &[String], query: &str) -> String {
    format!("WITH\n{}\n{query}", ctes.join(",\n"))
}

/// `new.a, new.b`.
pub fn qualified<S: AsRef<str>>(row: &str, columns: impl IntoIterator<Item = S>) -> Vec<String> {
    columns.into_iter().map(|column| format!("{row}.{}", names([column]))).collect()
}
