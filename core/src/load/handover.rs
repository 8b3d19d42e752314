//! A step hands its changes to the aggregates of its target, so that they needn't read all of it to see what changed.
//! They are in a table in memory, which lasts as long as the run has the warehouse open.

use super::change_set::{ChangeSet, Rows, written_rows};
use super::{Catalog, LoadContext};
use crate::api::{Phase, Statement};
use crate::project::Table;
use crate::sql::{Name, Text};

/// 1 for a row that came, and -1 for one that went.
pub const SIGN: Name = Name("#sw sign");

/// After the write that brought the table's load state to `writes`.
fn name(table: &Table, writes: i64) -> String {
    format!("changes {} {writes}", table.identity())
}

/// It follows the commit. `None` where no aggregate could use it.
pub fn hand_over(step: &LoadContext, changes: &ChangeSet) -> Option<Statement> {
    let (target, before) = (changes.tables.first()?, &step.scope.before);
    let Rows::Located { replaced: Some(replaced) } = &target.rows else { return None };
    let sql = format!(
        "CREATE OR REPLACE TABLE memory.main.{} AS\nSELECT *, 1 AS {SIGN} FROM {}\nUNION ALL SELECT *, -1 FROM {replaced}",
        Name(&name(&target.table, before.writes + 1)),
        written_rows(&target.columns)
    );
    let is_wanted = step.target.expiry.is_some() && before.cut.is_none();
    let is_one_write = step.slice.is_whole() && step.scope.reread.is_none() && !step.scope.is_target_empty;
    (is_wanted && is_one_write)
        .then(|| Phase::Finish.statement("finish.hand_over", "Hand the changes to the aggregates", sql))
}

/// The table with the changes of that write, if they were handed over.
pub fn changes_of(table: &Table, writes: i64, catalog: &dyn Catalog) -> Result<Option<String>, String> {
    let name = name(table, writes);
    let query =
        format!("SELECT 'yes' FROM duckdb_tables() WHERE database_name = 'memory' AND table_name = {}", Text(&name));
    Ok(catalog.value(&query)?.map(|_| format!("memory.main.{}", Name(&name))))
}
