//! What the warehouse holds for a table. Each of DuckDB's catalogue functions walks the whole catalogue, so as few are
//! called as will do.

use starwright_core::api::Heading;
use starwright_core::flow::Flow;
use starwright_core::load::Stored;
use starwright_core::load::sql::index::{self, Index};
use starwright_core::load::sql::{holes, state};
use starwright_core::project::Table;
use starwright_core::warehouse::duckdb::session;

use super::session::Session;
use crate::error::Result;

fn flags<const N: usize>(row: &[Option<String>]) -> [bool; N] {
    std::array::from_fn(|index| row.get(index).is_some_and(|flag| flag.as_deref() == Some("true")))
}

impl Session {
    /// Whether the table has indexes, and many blocks. `None` if it is a view, or isn't there.
    fn entry(&self, table: &Table) -> Result<Option<[bool; 2]>> {
        Ok(self.rows(&session::entry(table))?.pop().map(|row| flags(&row)))
    }

    fn described(&self, table: &Table, is_table: bool) -> Result<Vec<Heading>> {
        self.headings(&if is_table { session::describe(table) } else { session::columns(table) })
    }

    /// None if there is no such table or view.
    pub fn columns(&self, table: &Table) -> Result<Vec<Heading>> {
        self.described(table, self.entry(table)?.is_some())
    }

    /// `None` for a warehouse that no run has touched.
    pub(super) fn state_format(&self) -> Result<Option<u64>> {
        let (table, query) = state::format();
        self.entry(&table)?.map(|_| self.count(&query)).transpose()
    }

    pub fn stored(&self, table: &Table) -> Result<Stored> {
        let state = self.has_state.then(|| self.rows(&state::observe(table))).transpose()?.unwrap_or_default();
        let ([has_state, has_rejects, has_decisions], entry) = (flags(&state.concat()), self.entry(table)?);
        let [is_indexed, has_many_blocks] = entry.unwrap_or_default();
        let comments = is_indexed.then(|| self.list(&index::stored(table))).transpose()?.unwrap_or_default();
        Ok(Stored {
            columns: self.described(table, entry.is_some())?,
            indexes: comments.iter().filter_map(|comment| Index::from_comment(comment)).collect(),
            is_indexed,
            is_large: has_many_blocks && self.count(&holes::can_be_copied(table))? > 0,
            has_state,
            has_rejects,
            has_decisions,
        })
    }

    pub fn stored_for(&self, flow: &Flow) -> Result<Stored> {
        flow.target.as_ref().map_or(Ok(Stored::default()), |target| self.stored(&target.table))
    }
}
