//! Statistics, which help DuckDB to order its joins. The load state's `stale_rows` counts the rows that were updated or
//! deleted since they were gathered, and is NULL if they never were. A step decides as it commits whether to gather them.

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
/// In `stale_rows`: the step that wrote it gathers them.
const GATHERED: i64 = -1;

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

/// The assignment to `stale_rows`.
pub fn stale_rows(step: &LoadContext, changes: &ChangeSet) -> String {
    let stored = format!("(SELECT count(*) FROM {})", step.table());
    let before = format!("if(stale_rows = {GATHERED}, 0, stale_rows)");
    let stale = match changes.tables.first().map(|change| &change.rows) {
        _ if keeps_sample(step) => format!("CASE WHEN {stored} >= {WELL_SAMPLED} THEN 0 END"),
        Some(Rows::Located { .. }) => {
            format!("{before} + (SELECT count(*) FROM {CHANGES} WHERE {OP} IN ({UPDATE}, {DELETE}))")
        }
        Some(Rows::Deleted { .. }) => "NULL".to_owned(),
        _ => before,
    };
    match step.slice.is_last() && step.target.load.analyze {
        true => format!(
            "stale_rows = (SELECT if(stored = 0 OR stale * {STALE_SHARE} < stored, stale, {GATHERED})\n  \
             FROM (SELECT CAST({stale} AS BIGINT) AS stale, {stored} AS stored))"
        ),
        false => format!("stale_rows = {stale}"),
    }
}

pub fn of_target(step: &LoadContext) -> Statement {
    let (table, own) = (step.table(), state::of(&step.target.table));
    let reason = match keeps_sample(step) {
        true => "'DuckDB sampled the rows as they were inserted'",
        false => "'only ' || stale_rows || ' of its ' || stored || ' rows have changed since'",
    };
    let can_wait = format!(
        "SELECT CASE WHEN stored = 0 THEN 'it has no rows' ELSE {reason} END\n\
         FROM {LOAD_STATE}, (SELECT count(*) AS stored FROM {table})\nWHERE {own} AND stale_rows IS DISTINCT FROM {GATHERED}"
    );
    let sql = format!("ANALYZE {table}");
    let name = format!("Gather statistics on {}", step.target.table);
    unless_off(step, Phase::Finish.statement("finish.statistics", name, sql).skipping(Skip::Because(can_wait)))
}
