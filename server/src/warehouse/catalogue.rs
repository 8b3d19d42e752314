//! The warehouse's tables and their columns.

use starwright_core::api::Heading;
use starwright_core::load::sql::state;
use starwright_core::project::Table;
use starwright_core::warehouse::duckdb::session;

use super::session::Session;
use crate::error::Result;

pub fn flags<const N: usize>(row: &[Option<String>]) -> [bool; N] {
    std::array::from_fn(|index| row.get(index).is_some_and(|flag| flag.as_deref() == Some("true")))
}

impl Session {
    /// Whether the table has indexes, and many blocks. `None` if it is a view, or isn't there.
    pub fn entry(&self, table: &Table) -> Result<Option<[bool; 2]>> {
        Ok(self.rows(&session::entry(table))?.pop().map(|row| flags(&row)))
    }

    pub fn described(&self, table: &Table, is_table: bool) -> Result<Vec<Heading>> {
        self.headings(&if is_table { session::describe(table) } else { session::columns(table) })
    }

    /// None if there is no such table or view.
    pub fn columns(&self, table: &Table) -> Result<Vec<Heading>> {
        self.described(table, self.entry(table)?.is_some())
    }

    /// `None` for a warehouse that no run has touched.
    pub(crate) fn state_format(&self) -> Result<Option<u64>> {
        let (table, query) = state::format();
        self.entry(&table)?.map(|_| self.count(&query)).transpose()
    }
}
