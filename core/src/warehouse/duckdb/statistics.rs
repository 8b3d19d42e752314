//! Statistics, which help DuckDB to order its joins. The load state's `stale_rows` counts the rows that were updated or
//! deleted since they were gathered, and is NULL if they never were.

use crate::api::{Phase, Skip, Statement};
use crate::load::LoadContext;
use crate::load::change_set::{CHANGES, ChangeSet, DELETE, OP, Rows, UPDATE};
use crate::load::state::{self, LOAD_STATE};
use crate::load::work::WORK;
use crate::project::Strategy;
use crate::sql::names;

/// DuckDB samples rows as they are inserted, which serves as well as reading this many of them again.
const WELL_SAMPLED: u64 = 100_000;
/// They are gathered again once one row in this many is stale.
const STALE_SHARE: u64 = 10;

fn unless_off(step: &LoadContext, statement: Statement) -> Statement {
    if step.target.load.analyze { statement } else { statement.skipping(Skip::Always("`analyze` is off".to_owned())) }
}

/// Of the columns on which it is joined to the stored rows. `None` if it isn't.
pub fn of_work_table(step: &LoadContext) -> Option<Statement> {
    let is_joined = !step.key.is_empty() && !step.starts_empty() && step.strategy() != Strategy::Replace;
    let sql = format!("ANALYZE {WORK}({})", names(step.key));
    let statement = Phase::Check.statement("check.statistics", "Gather statistics on the work table", sql);
    (is_joined && step.slice.is_whole()).then(|| unless_off(step, statement))
}

fn keeps_sample(step: &LoadContext) -> bool {
    step.slice.is_last()
        && step.flow.takes_shortcuts
        && step.target.load.analyze
        && step.scope.before.fingerprint.is_none()
}

/// The assignment to `stale_rows`, if it changes.
pub fn stale_rows(step: &LoadContext, changes: &ChangeSet) -> Option<String> {
    let value = match changes.tables.first()?.rows {
        _ if keeps_sample(step) => {
            format!("CASE WHEN (SELECT count(*) FROM {}) >= {WELL_SAMPLED} THEN 0 END", step.table())
        }
        Rows::Located => format!("stale_rows + (SELECT count(*) FROM {CHANGES} WHERE {OP} IN ({UPDATE}, {DELETE}))"),
        Rows::Deleted { .. } => "NULL".to_owned(),
        Rows::Inserted { .. } | Rows::Keyed { .. } => return None,
    };
    Some(format!("stale_rows = {value}"))
}

pub fn of_target(step: &LoadContext) -> Statement {
    let (table, own) = (step.table(), state::of(&step.target.table));
    let reason = match keeps_sample(step) {
        true => "'DuckDB sampled the rows as they were inserted'",
        false => "'only ' || stale_rows || ' of its ' || stored || ' rows have changed since'",
    };
    let can_wait = format!(
        "SELECT CASE WHEN stored = 0 THEN 'it has no rows' ELSE {reason} END\n\
         FROM {LOAD_STATE}, (SELECT count(*) AS stored FROM {table})\nWHERE {own} AND (stored = 0 OR stale_rows * {STALE_SHARE} < stored)"
    );
    let sql = format!("ANALYZE {table};\nUPDATE {LOAD_STATE} SET stale_rows = 0 WHERE {own}");
    let name = format!("Gather statistics on {}", step.target.table);
    unless_off(step, Phase::Finish.statement("finish.statistics", name, sql).skipping(Skip::Because(can_wait)))
}
