//! The statements that fill an entry, around those that write its table.

use super::{ENTRY, Entry, HASH};
use crate::api::RowKey;
use crate::compile::constraint::same_values;
use crate::load::state::LOAD_STATE;
use crate::load::work;
use crate::sql::{self, Name, joined, names, subquery};
use crate::warehouse::row_id;

const KEYS: &str = "temp.undo_keys";

impl Entry {
    /// Makes the table for its rows. A [shared](Entry::is_shared) table's is there already, since steps that run at once
    /// would conflict in making it.
    pub fn prepare(&self) -> Option<String> {
        (self.has_copies() && !self.is_shared()).then(|| self.create_copies())
    }

    pub(super) fn create_copies(&self) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} AS SELECT CAST(NULL AS BIGINT) AS {ENTRY}, CAST(NULL AS UBIGINT) AS {HASH}, * FROM {} LIMIT 0",
            sql::table(&self.copies()),
            sql::table(&self.table())
        )
    }

    /// Gives a row if the table has one.
    pub fn any_row(&self) -> String {
        format!("SELECT 'yes' FROM {} LIMIT 1", sql::table(&self.table()))
    }

    /// Copies the rows, `old`, that meet a condition.
    pub fn copy(&self, condition: &str) -> String {
        self.copy_all(&format!("{} AS old WHERE {condition}", self.stored_rows()))
    }

    /// Notes their hashes.
    pub fn note(&self, condition: &str) -> String {
        self.note_all(&format!("{} AS old WHERE {condition}", self.stored_rows()))
    }

    /// As [`Self::copy`], for the rows of a subquery.
    pub fn copy_all(&self, rows: &str) -> String {
        let (copies, columns) = (sql::table(&self.copies()), names(self.column_names()));
        format!("INSERT INTO {copies} ({ENTRY}, {columns})\nSELECT {}, {columns} FROM {rows}", self.number)
    }

    /// As [`Self::note`], for the rows of a subquery, once they have the table's types.
    pub fn note_all(&self, rows: &str) -> String {
        let typed = self.columns.iter().map(|(name, data_type)| format!("CAST({0} AS {data_type}) AS {0}", Name(name)));
        format!(
            "INSERT INTO {} ({ENTRY}, {HASH})\nSELECT {}, {} FROM (SELECT {} FROM {rows})",
            sql::table(&self.copies()),
            self.number,
            self.hash(),
            joined(typed, ", ")
        )
    }

    /// Gives the condition that only rows which are inserted from now on will meet.
    pub fn later_rows(&self) -> String {
        row_id::later_rows(&self.stored_rows(), self.warehouse)
    }

    /// Sets the keys of a query's rows aside, and gives the condition that a row has one of them.
    pub fn with_keys(RowKey { columns, is_nullable }: &RowKey, query: &str) -> [String; 2] {
        let own = names(columns);
        let condition = match is_nullable {
            true => format!("EXISTS (SELECT 1 FROM {KEYS} AS new WHERE {})", same_values(columns)),
            // Unlike `EXISTS`, this has DuckDB pass over the rows that are out of the keys' range.
            false => format!("({own}) IN (SELECT {own} FROM {KEYS})"),
        };
        [work::create(KEYS, &format!("SELECT {own} FROM {}", subquery(query))), condition]
    }

    /// Gives a row if the entry is of load state, and a watermark is no longer as it was.
    pub fn any_watermark_moved(&self) -> Option<String> {
        let marks = "SELECT target, watermark, high_value FROM";
        let query =
            format!("SELECT 'yes' FROM ({marks} {} AND {HASH} IS NULL EXCEPT {marks} {LOAD_STATE})", self.own_rows());
        (sql::table(&self.table()) == LOAD_STATE).then_some(query)
    }

    /// For an entry that has turned out to change nothing.
    pub fn discard(&self) -> [String; 2] {
        [
            format!("DELETE FROM {}", self.own_rows()),
            format!("DELETE FROM {} WHERE entry = {}", super::log::LOG, self.number),
        ]
    }
}
