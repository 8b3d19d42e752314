//! The corrections of source values. Each belongs to a reject, and applies for as long as a source gives its row.

use crate::api::{Phase, Statement};
use crate::compile::trace::{CORRECTED_BY, CORRECTIONS};
use crate::load::state::{self, CARRIED};
use crate::load::work::{DISMISSED, IS_REJECTED, WAITING, none_of};
use crate::load::{LoadContext, work};
use crate::project::Table;
use crate::sql::joined;

/// The `id` of each reject whose corrected row a source has given.
const APPLIED: &str = "temp.applied";

fn has_any(step: &LoadContext) -> bool {
    step.is_traced() && step.scope.before.carried.corrected
}

/// The statement that lists a target's corrected source rows, and a query that then gives a row if there are any.
pub fn corrections_of(table: &Table) -> [String; 2] {
    let listed = format!(
        "SELECT id, it ->> 'name' AS name, it ->> 'place' AS place, it -> 'entry' AS entry\n\
         FROM (SELECT id, unnest(CAST(CAST(corrections AS JSON) AS JSON[])) AS it \
         FROM (SELECT * FROM {CARRIED} WHERE {} AND corrections IS NOT NULL))",
        state::of(table)
    );
    [work::create(CORRECTIONS, &listed), format!("SELECT name FROM {CORRECTIONS} LIMIT 1")]
}

pub fn list_corrections(step: &LoadContext) -> Vec<Statement> {
    if !has_any(step) {
        return Vec::new();
    }
    let [listed, _] = corrections_of(&step.target.table);
    let (ctes, sources) = (&step.compiled.ctes, Vec::from_iter(&step.compiled.corrected));
    let ids = sources.iter().map(|rows| format!("\nUNION SELECT unnest({CORRECTED_BY}) FROM {}", ctes.name(rows)));
    let ids = format!("SELECT id FROM {CORRECTIONS} WHERE false{}", joined(ids, ""));
    let applied = if sources.is_empty() { ids } else { ctes.with(&sources, &ids) };
    vec![
        Phase::Stage.statement("stage.corrections", "List the corrected source rows", listed),
        Phase::Stage.statement(
            "stage.applied",
            "Find those that the sources still give",
            work::create(APPLIED, &applied),
        ),
    ]
}

/// On a carried row: a source has given the row that it corrects.
pub fn applied_condition(step: &LoadContext) -> String {
    if has_any(step) { format!("id IN (SELECT id FROM {APPLIED})") } else { "false".to_owned() }
}

/// These carried rows, whose corrections were applied but which the flow didn't give again, each with what has become
/// of it. It may now be part of another row, as when it has found its partner in a join.
pub(super) fn with_fates(step: &LoadContext, rows: &str) -> String {
    let parts = format!(
        "SELECT unnest(flatten(CAST(({}) ->> '$..{CORRECTED_BY}' AS BIGINT[][]))) AS id, \
         {IS_REJECTED} IS NOT TRUE AND {} AS is_taken\nFROM {} WHERE EXISTS {rows}",
        super::source(step),
        none_of(&[DISMISSED, WAITING]),
        step.all_rows()
    );
    // A step that reads only the latest changes can't tell of a row that an earlier one has settled.
    let unmet = if step.scope.is_partial() { "if(status = 'corrected', 'dropped', status)" } else { "'dropped'" };
    format!(
        "SELECT old.* EXCLUDE (target) REPLACE (\
         CASE WHEN is_taken THEN 'loaded' WHEN NOT is_taken THEN 'superseded' ELSE {unmet} END AS status, false AS is_kept)\n\
         FROM {rows} AS old\nLEFT JOIN (SELECT id, bool_or(is_taken) AS is_taken FROM ({parts}) GROUP BY id) AS new ON new.id = old.id"
    )
}
