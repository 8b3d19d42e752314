//! A warehouse in a DuckLake: Parquet files, and a catalogue in SQLite or PostgreSQL. It has no indexes, and keeps its
//! own statistics.

pub mod attach;
pub mod copy;
pub mod lease;
pub mod run_numbers;
pub mod snapshots;
pub mod upkeep;

use super::duckdb::TableInfo;
use super::duckdb::apply::{self, Writer};
use super::row_id;
use crate::api::{Effect, Phase, RowKey, Statement};
use crate::flow::Target;
use crate::load::change_set::{ChangeSet, DELETE, OP, TableChange};
use crate::load::work::create;
use crate::load::{LoadContext, UniqueKey, Warehouse};
use crate::project::Table;
use crate::sql;

const KEYED: &str = "temp.keyed";

/// The lake, for the step that loads this target.
pub struct DuckLake<'a> {
    pub target: &'a Target,
    pub info: TableInfo,
}

impl Writer for DuckLake<'_> {
    fn stored(&self) -> (&Target, &TableInfo) {
        (self.target, &self.info)
    }

    /// DuckLake's `MERGE` can't both delete and update.
    fn save(&self, change: &TableChange, key: &RowKey, query: &str) -> String {
        let (table, same) = (sql::table(&change.table), apply::has_key(key));
        format!(
            "{};\nDELETE FROM {table} AS old USING {KEYED} AS new WHERE new.{OP} = {DELETE} AND {same};\n\
             MERGE INTO {table} AS old\nUSING (SELECT * FROM {KEYED} WHERE {OP} <> {DELETE}) AS new ON {same}{}",
            create(KEYED, query),
            apply::update_or_insert(change, key)
        )
    }
}

impl Warehouse for DuckLake<'_> {
    fn located_rows(&self, table: &Table, columns: &[&String]) -> String {
        row_id::located_rows(table, columns, &self.info)
    }

    fn new_keys(&self) -> Vec<UniqueKey> {
        Vec::new()
    }

    fn is_up_to_date(&self) -> bool {
        true
    }

    fn prepare(&self, _: &LoadContext) -> Vec<Statement> {
        Vec::new()
    }

    fn apply(
        &self,
        step: &LoadContext,
        diff: Vec<Statement>,
        changes: &ChangeSet,
        checks: Vec<Statement>,
    ) -> Vec<Statement> {
        let state = apply::state_change(&self.target.table, &changes.state, Some("stale_rows = NULL".to_owned()));
        Phase::Write.transaction(Effect::Begin, [diff, apply::writes(self, step, changes), checks, state].concat())
    }

    fn apply_state(&self, changes: &ChangeSet) -> Vec<Statement> {
        apply::state_alone(self, changes)
    }
}
