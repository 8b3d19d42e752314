//! A table's digest is the number of its rows and the sum of their hashes. It tells whether the table is as a step left it.

use std::fmt;
use std::ops::AddAssign;

use super::{Entry, hash_of};
use crate::project::same_name;
use crate::sql::{self, Name, joined, names, subquery};

/// The server's function that takes an entry's number and a row's hash, counts the row, and gives that number back.
pub const TALLY: &str = "#sw tally";

/// A digest that is added up as rows are inserted. It prints as [`Entry::digest_of_table`] gives it.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub rows: u64,
    pub sum: u128,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        (self.rows, self.sum) = (self.rows + more.rows, self.sum + more.sum);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows == 0 { write!(f, "0 ") } else { write!(f, "{} {}", self.rows, self.sum) }
    }
}

impl Entry {
    /// The table may have other columns by then.
    pub fn digest_of_table(&self, columns: &[(String, String)]) -> String {
        digest_of(columns, &sql::table(&self.table()))
    }

    pub fn digest_of_copies(&self) -> String {
        digest_of(&self.columns, &self.own_rows())
    }

    /// Whether a table with this digest may have the very rows that were copied.
    pub fn has_as_many_as(&self, digest: &str) -> bool {
        digest.split(' ').next() == Some(&self.copied.to_string())
    }

    /// Inserts a query's rows into the columns `given`, and passes each through [`TALLY`]. `None` unless those are all
    /// of the table's `columns`.
    pub fn insert_tallied(&self, columns: &[(String, String)], given: &[String], query: &str) -> Option<String> {
        let ((first, _), others) = columns.split_first()?;
        if !columns.iter().all(|(name, _)| given.iter().any(|it| same_name(it, name))) || given.len() != columns.len() {
            return None;
        }
        let typed = columns.iter().map(|(name, data_type)| format!("CAST({0} AS {data_type}) AS {0}", Name(name)));
        let hash = hash_of(columns, |name| Name(name).to_string());
        // In a `WHERE`, DuckDB could move it below a join.
        let counted =
            format!("CASE WHEN {}({}, {hash}) IS NOT NULL THEN {} END", Name(TALLY), self.number, Name(first));
        Some(format!(
            "INSERT INTO {}\nSELECT {} FROM (SELECT {} FROM {} AS new({}))",
            sql::table(&self.table()),
            joined([counted].into_iter().chain(others.iter().map(|(name, _)| Name(name).to_string())), ", "),
            joined(typed, ", "),
            subquery(query),
            names(given)
        ))
    }
}

fn digest_of(columns: &[(String, String)], rows: &str) -> String {
    format!("SELECT concat(count(*), ' ', sum({})) FROM {rows}", hash_of(columns, |name| Name(name).to_string()))
}
