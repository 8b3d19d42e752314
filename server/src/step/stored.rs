//! What the warehouse holds for a table. Each of DuckDB's catalogue functions walks the whole catalogue, so as few are
//! called as will do.

use starwright_core::flow::Flow;
use starwright_core::load::Stored;
use starwright_core::load::sql::index::{self, Index};
use starwright_core::load::sql::{holes, state};
use starwright_core::project::Table;

use crate::error::Result;
use crate::warehouse::{Session, flags};

pub fn stored(session: &Session, table: &Table) -> Result<Stored> {
    let state = session.has_state.then(|| session.rows(&state::observe(table))).transpose()?.unwrap_or_default();
    let ([has_state, has_rejects, has_decisions], entry) = (flags(&state.concat()), session.entry(table)?);
    let [is_indexed, has_many_blocks] = entry.unwrap_or_default();
    let comments = is_indexed.then(|| session.list(&index::stored(table))).transpose()?.unwrap_or_default();
    Ok(Stored {
        columns: session.described(table, entry.is_some())?,
        indexes: comments.iter().filter_map(|comment| Index::from_comment(comment)).collect(),
        is_indexed,
        is_large: has_many_blocks && session.count(&holes::can_be_copied(table))? > 0,
        has_state,
        has_rejects,
        has_decisions,
    })
}

pub fn stored_for(session: &Session, flow: &Flow) -> Result<Stored> {
    flow.target.as_ref().map_or(Ok(Stored::default()), |target| stored(session, &target.table))
}
