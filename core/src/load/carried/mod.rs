//! Carried rows: those that a step couldn't finish. A reject, a row that waits and a stored row that misses a member are
//! all kept as their source values, and the next step [runs them through the flow](crate::compile::Replay) again.
//!
//! A row of [`CARRIED`] also has `cells`, the text of what the flow made of it. They are what users see, and they
//! stand in for any value that the source values can't give.

pub mod blank;
mod collect;
mod correction;
pub mod rejects;
mod repair;
mod retry;
mod save;
pub mod source_rows;

pub(crate) use collect::reasons;
pub(super) use collect::{check_rejects, collect, count_rejects};
pub(crate) use correction::corrections_of;
pub(super) use correction::list_corrections;
pub(super) use repair::{later_rows, paired_condition, repair, repaired_condition};
pub(super) use retry::{find_due, retry};
pub(super) use save::{changes, last_id_assignment, save_after_failure};

use super::stage::span;
use super::state::{self, CARRIED};
use super::work::{CARRIED_ID, CORRECTED, DISMISSED, IS_GIVEN, IS_RETRIED, KEPT_IDENTITY, KEPT_SOURCE, STATUS};
use super::{LoadContext, Reread};
use crate::compile::constraint::text_list;
use crate::compile::trace::{IDENTITY, KEY};
use crate::compile::{ERRORS, erasure, value_error};
use crate::flow::{Node, Target, is_internal};
use crate::project::{Column, Missing, Strategy, fold};
use crate::sql::{Name, Text, joined, subquery};

/// The columns of [`CARRIED`].
///
/// - `status` is a [`RejectStatus`](crate::api::RejectStatus), `waiting`, or `missing` for a stored row that misses a
///   member. Those have ids below zero, and the lowest is the latest.
/// - A row `is_kept` if later runs try it again, and `is_held` if its cells alone can't give it. `is_kept` is NULL
///   where the run that rejected it was undone: not even a correction loads it, until a source gives it again.
/// - `corrections` lists the corrected rows of its sources, and `correction` has corrected cells, for a row whose source
///   values can't give them.
/// - `missed` is set only by format 1, which kept the positions of the lookups that had missed.
pub const COLUMNS: [(&str, &str); 17] = [
    ("target", "VARCHAR"),
    ("id", "BIGINT"),
    ("status", "VARCHAR"),
    ("is_kept", "BOOLEAN"),
    ("is_held", "BOOLEAN"),
    ("rule", "VARCHAR"),
    ("reason", "VARCHAR"),
    ("origin", "VARCHAR"),
    ("run", "BIGINT"),
    ("bad_columns", "VARCHAR[]"),
    ("cells", "MAP(VARCHAR, VARCHAR)"),
    ("correction", "MAP(VARCHAR, VARCHAR)"),
    ("identity", "VARCHAR"),
    ("saved_in", "BIGINT"),
    ("source", "VARCHAR"),
    ("corrections", "VARCHAR"),
    ("missed", "INTEGER[]"),
];

/// The rule of a waiting row that was dated after the run which read it.
const POSTDATED: &str = "'postdated'";
/// The cell of a reject from format 1 that tells what went into its bad values.
pub(crate) const BAD_VALUES: &str = "'#sw bad values'";
/// The rule of a carried row for which a column can't be computed.
pub const NOT_KEPT: &str = "not kept";
const MATCH: Name = Name("#sw match");

/// Whether a reject is tried again once the source no longer has its row. It isn't where the source says which rows exist.
pub(super) fn keeps_rejects(Target { load, .. }: &Target) -> bool {
    load.missing == Missing::Keep && !matches!(load.strategy, Strategy::Replace | Strategy::Aggregate)
}

/// As a subquery: the target's carried rows that meet a condition.
fn own_rows(step: &LoadContext, condition: &str) -> String {
    format!("(SELECT * FROM {CARRIED} WHERE {} AND {condition})", state::of(&step.target.table))
}

/// The text for a column in a map of cells, under its present name or an earlier one.
fn cell(cells: &str, name: &str, column: &Column) -> String {
    let names: Vec<String> = column.also_named.iter().map(|name| format!("{cells}[{}]", Text(&fold(name)))).collect();
    let own = Text(&fold(name)).to_string();
    // An earlier name may be another column's by now, so it doesn't stand in for a cell that is NULL.
    match value_error::first(names) {
        Some(earlier) => format!("if(map_contains({cells}, {own}), {cells}[{own}], {earlier})"),
        None => format!("{cells}[{own}]"),
    }
}

/// On `new`: a row of its key has yet to load. `None` if there are no such rows.
pub(super) fn key_condition(step: &LoadContext) -> Option<String> {
    let same = |name: &String| {
        let column = &step.target.datastore.columns[name];
        format!("TRY_CAST({} AS {}) = new.{}", cell("old.cells", name, column), column.data_type.stored(), Name(name))
    };
    let (rows, same) =
        (own_rows(step, "status IN ('open', 'corrected', 'waiting')"), joined(step.key.iter().map(same), " AND "));
    step.scope.before.carried.unloaded.then(|| format!("EXISTS (SELECT 1 FROM {rows} AS old WHERE {same})"))
}

/// A map of cells, from each column's name and text. This cast takes a third as long as `MAP`, which checks its keys.
fn cells<'a>(texts: impl Iterator<Item = (&'a str, String)>) -> String {
    let entries = texts.map(|(column, text)| format!("{}: {text}", Text(&fold(column))));
    format!("CAST({{{}}} AS MAP(VARCHAR, VARCHAR))", joined(entries, ", "))
}

/// Of a row of a traced work table: the same for a row that the source gives again, and for no other.
pub(super) fn identity(step: &LoadContext) -> String {
    let given = step.compiled.trace.as_ref().map_or("NULL".to_owned(), |it| erasure::identity(step.flow, &it.identity));
    format!("CASE WHEN {IS_GIVEN} THEN {given} ELSE {KEPT_IDENTITY} END")
}

/// Its file and line, or those of its first bad value.
fn origin(step: &LoadContext) -> String {
    format!("coalesce({}[1].place, {})", Name(ERRORS), step.compiled.origin_text(&Node::Result))
}

/// Its source values. An aggregate keeps none, since its detail has them.
fn source(step: &LoadContext) -> String {
    match &step.compiled.trace {
        Some(trace) if step.strategy() != Strategy::Aggregate => {
            format!("CASE WHEN {IS_GIVEN} THEN {} ELSE {KEPT_SOURCE} END", trace.source)
        }
        _ => "CAST(NULL AS VARCHAR)".to_owned(),
    }
}

/// What is equal for a row of the work table and the carried row that it is: their identity. A reject from format 1 has
/// none until the source gives it again, so it is known by its cells and its errors.
fn match_keys(step: &LoadContext) -> [String; 2] {
    if !step.scope.before.carried.unidentified {
        return [identity(step), "identity".to_owned()];
    }
    let declared = step.mapped().iter().filter_map(|name| step.target.datastore.columns.get_key_value(name));
    let shown = declared.filter(|(name, _)| !is_internal(name));
    let given = joined(shown.clone().map(|(name, _)| value_error::shown(name)), ", ");
    let error = format!(
        "concat_ws(' ', list_position({}, f['name']), f['seen'], to_json(f['value']))",
        text_list(step.mapped())
    );
    let given = format!("concat(to_json([{given}]), to_json([{error} FOR f IN {}]))", Name(ERRORS));
    let kept = joined(shown.map(|(name, column)| cell("cells", name, column)), ", ");
    let kept = format!("concat(to_json([{kept}]), cells[{BAD_VALUES}])");
    let unidentified = own_rows(step, "identity IS NULL AND status <> 'missing'");
    [
        format!("CASE WHEN {given} IN (SELECT {kept} FROM {unidentified}) THEN {given} ELSE {} END", identity(step)),
        format!("coalesce(identity, {kept})"),
    ]
}

/// The flow's rows, each with the user's decision on it as its status. A decision holds for as long as the source gives
/// the very row. Where the source says which rows exist, an open reject is tried again from there, however old it is.
pub(super) fn with_decisions(step: &LoadContext, rows: &str) -> String {
    let carried = step.scope.before.carried;
    let is_earlier =
        span::condition(step).filter(|_| carried.open && span::needs_all_keys(step) && step.scope.is_partial());
    if !carried.decided && is_earlier.is_none() {
        let hidden =
            format!("CAST(NULL AS BIGINT) AS {CARRIED_ID}, false AS {IS_RETRIED}, CAST(NULL AS VARCHAR) AS {STATUS}");
        return format!("SELECT *, {hidden}\nFROM {}", subquery(rows));
    }
    let [given, kept] = match_keys(step);
    let decision =
        format!("CASE WHEN status = 'dismissed' THEN {DISMISSED} WHEN correction IS NOT NULL THEN {CORRECTED} END");
    let is_retried = is_earlier.map_or("false".to_owned(), |in_span| {
        format!("old.{MATCH} IS NOT NULL AND old.{CARRIED_ID} IS NULL AND NOT {in_span}")
    });
    let mut own = own_rows(step, "status NOT IN ('waiting', 'missing')");
    // Other logic may use other values, and so give the same row another identity.
    if let Some(replay) = step.compiled.retry.as_ref().filter(|_| step.scope.reread == Some(Reread::Logic)) {
        let again = subquery(&replay.query(&own_rows(step, "status = 'dismissed'")));
        own = subquery(&format!(
            "SELECT * FROM {own}\nUNION ALL\nSELECT kept.* REPLACE (again.{IDENTITY} AS identity)\n\
             FROM {own} AS kept JOIN {again} AS again ON again.{KEY} = CAST(kept.id AS VARCHAR)"
        ));
    }
    format!(
        "SELECT new.* EXCLUDE ({MATCH}), old.{CARRIED_ID}, {is_retried} AS {IS_RETRIED}, old.{STATUS}
FROM (SELECT *, {given} AS {MATCH} FROM {rows}) AS new
LEFT JOIN (
  SELECT {kept} AS {MATCH}, max({decision}) AS {STATUS}, min(id) FILTER (WHERE {decision} IS NOT NULL OR corrections IS NOT NULL) AS {CARRIED_ID}
  FROM {own} GROUP BY 1
) AS old ON old.{MATCH} = new.{MATCH}",
        rows = subquery(rows),
    )
}
