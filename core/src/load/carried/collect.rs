//! Turns the work table's rejected and waiting rows into carried rows, and holds them against the limit.

use super::{POSTDATED, cells, identity, keeps_rejects, match_keys, origin, source};
use crate::api::{Attempt, Effect, Outcome, Phase, Statement};
use crate::compile::constraint::text_list;
use crate::compile::{ERRORS, value_error};
use crate::fix::Control;
use crate::flow::{CHANGED_ON, Node};
use crate::load::LoadContext;
use crate::load::change_set::counted_as;
use crate::load::stage::{constraints, status};
use crate::load::state::{self, CARRIED, LOAD_STATE};
use crate::load::work::{
    self, BAD_VALUE, CARRIED_ID, CONFLICT, CORRECTED, CROSSING, DISMISSED, IS_GIVEN, IS_REJECTED, IS_RETRIED, SKIPPED,
    STATUS, WAITING, WORK, cte, none_of, violates,
};
use crate::project::RowLimit;
use crate::sql::{Name, Text, indented, joined, select, time};

pub(super) const COLLECT: &str = "check.collect";
/// The rows that are, or were, carried. It has the columns of a carried row, `is_retried`, `is_rejected` and `position`.
pub(super) const COLLECTED: &str = "temp.collected";
/// How many rejects a failure's message lists.
const SHOWN: usize = 10;

/// All that is wrong with a row, from its list of errors.
pub(crate) fn reasons() -> String {
    let reasons = format!("list_transform({}, lambda f: f['reason'])", Name(ERRORS));
    format!("array_to_string(list_filter({reasons}, lambda r, i: list_position({reasons}, r) = i), '; ')")
}

/// The constraint, the reason and the columns at fault, by a row's status.
fn explanations(step: &LoadContext) -> [String; 3] {
    let errors = Name(ERRORS);
    let at_fault = format!("list_filter(list_transform({errors}, lambda f: f['name']), lambda c: c IS NOT NULL)");
    let mut cases = vec![(BAD_VALUE.to_owned(), [format!("{errors}[1].kind"), reasons(), at_fault])];
    if let Some(key) = &step.target.key {
        let reason = format!(
            "'rows with the key ' || {} || ' differ'",
            value_error::values(key.columns.iter().map(String::as_str))
        );
        cases.push((CONFLICT.to_owned(), [Text(&key.name).to_string(), reason, text_list(&key.columns)]));
    }
    if let Some((cut, is_before)) = step.scope.before.cut.zip(status::before_cut(step)) {
        let [into, out_of] = ["into", "out of"]
            .map(|way| format!("it would move {way} the periods before {cut}, which are trimmed and frozen"));
        let reason = format!("CASE WHEN {is_before} THEN {} ELSE {} END", Text(&into), Text(&out_of));
        cases.push((CROSSING.to_owned(), ["'trimmed'".to_owned(), reason, text_list::<&str>([])]));
    }
    for (position, constraint) in step.flow.constraints.iter().enumerate() {
        let violation = constraints::violation(step, constraint);
        cases.push((violates(position), [Text(&constraint.name).to_string(), violation.reason, violation.columns]));
    }
    let whens =
        |part: usize| joined(cases.iter().map(|(status, parts)| format!("WHEN {status} THEN {}", parts[part])), "\n");
    [0, 1, 2].map(|part| format!("CASE {STATUS}\n{}\nEND", indented(&whens(part))))
}

fn found(step: &LoadContext) -> String {
    let (errors, [rule, reason, at_fault]) = (Name(ERRORS), explanations(step));
    let mut is_carried = IS_REJECTED.to_owned();
    if step.scope.before.carried.any() {
        is_carried += &format!(" OR ({CARRIED_ID} IS NOT NULL AND {})", none_of(&[SKIPPED, CORRECTED]));
    }
    let mut is_postdated = "false".to_owned();
    // A row that waits is kept as a reject is, unlisted, since the source may not give it again.
    if step.target.load.is_timed && keeps_rejects(step.target) && (!step.key.is_empty() || step.flow.records_files()) {
        is_carried += &format!(
            "\n  OR ({STATUS} = {WAITING} AND {errors} IS NULL AND {CHANGED_ON} > {})",
            time(step.scope.bound)
        );
        is_postdated = format!("{STATUS} = {WAITING} AND {CHANGED_ON} > {}", step.instant());
    }
    let origins = step.compiled.nodes[&Node::Result].origin_names();
    let mut items = vec![
        format!("{STATUS} AS status, coalesce({IS_REJECTED}, false) AS is_rejected, {is_postdated} AS is_postdated"),
        format!(
            "{CARRIED_ID} AS known, {IS_GIVEN} AS is_given, {IS_RETRIED} AS is_retried, {errors} IS NOT NULL AS is_held"
        ),
        format!("{rule} AS rule"),
        format!("{reason} AS reason"),
        format!("{at_fault} AS bad_columns"),
        format!("{} AS origin", origin(step)),
        format!("{} AS cells", cells(step.mapped().iter().map(|column| (column.as_str(), value_error::shown(column))))),
        format!("{} AS source", source(step)),
        format!("{} AS identity", identity(step)),
    ];
    // A reject from format 1 is known by more than an identity.
    items.extend(step.scope.before.carried.unidentified.then(|| format!("{} AS matching", match_keys(step)[0])));
    items.extend(value_error::named(&origins));
    let order = joined(
        ["known".to_owned()].into_iter().chain(value_error::named(&origins)).chain(["identity".to_owned()]),
        ", ",
    );
    let rows = format!("{}\nFROM {WORK} AS new\nWHERE {is_carried}", select(&items));
    format!("SELECT *, row_number() OVER (ORDER BY {order}) AS position FROM (\n{}\n)", indented(&rows))
}

/// A row that was carried before keeps its id, so that none is listed twice.
pub fn collect(step: &LoadContext) -> Option<Statement> {
    if !step.is_traced() {
        return None;
    }
    let mut ctes = vec![
        cte("Each row with what is wrong with it.", "found", &found(step)),
        cte(
            "The rows that earlier steps carried.",
            "earlier",
            &format!("SELECT * FROM {CARRIED} WHERE {} AND status <> 'missing'", state::of(&step.target.table)),
        ),
    ];
    let (mut matched, mut number) = ("(SELECT *, CAST(NULL AS BIGINT) AS earlier_id FROM found)", "position");
    if step.scope.before.carried.unloaded || !step.slice.is_first() {
        let query = format!(
            "SELECT new.*, CASE WHEN new.known IS NULL THEN old.id WHEN (new.is_given AND NOT new.is_rejected) OR new.twin = 1 THEN new.known END AS earlier_id
FROM (
  SELECT *, row_number() OVER (PARTITION BY {matching}, known ORDER BY is_rejected DESC, position) AS twin FROM found
) AS new
LEFT JOIN (
  SELECT id, {key} AS matching, row_number() OVER (PARTITION BY {key} ORDER BY id) AS twin
  FROM earlier WHERE NOT EXISTS (SELECT 1 FROM found WHERE known = earlier.id)
) AS old ON old.matching = new.{matching} AND old.twin = new.twin",
            key = match_keys(step)[1],
            matching = if step.scope.before.carried.unidentified { "matching" } else { "identity" }
        );
        ctes.push(cte(
            "Identical rows pair up in order. A carried group may have become several rows.",
            "matched",
            &query,
        ));
        (matched, number) = ("matched", "row_number() OVER (PARTITION BY old.id ORDER BY position)");
    }
    let query = format!(
        "SELECT
  coalesce(old.id, (SELECT last_reject FROM {LOAD_STATE} WHERE {own}) + {number}) AS id,
  CASE WHEN new.status = {DISMISSED} THEN 'dismissed'
    WHEN new.status = {WAITING} AND coalesce(old.status, 'waiting') = 'waiting' THEN 'waiting'
    WHEN new.status = {WAITING} OR is_rejected THEN 'open' ELSE 'loaded' END AS status,
  coalesce(old.is_kept, false) AS is_kept,
  CASE WHEN old.correction IS NULL THEN new.is_held ELSE old.is_held END AS is_held,
  coalesce(new.rule, old.rule, CASE WHEN is_postdated THEN {POSTDATED} END) AS rule,
  coalesce(new.reason, old.reason) AS reason,
  CASE WHEN is_given THEN new.origin ELSE old.origin END AS origin,
  coalesce(old.run, {run}) AS run,
  CASE WHEN {has_nothing_new} THEN old.bad_columns ELSE new.bad_columns END AS bad_columns,
  CASE WHEN old.correction IS NOT NULL OR (old.corrections IS NULL AND {has_nothing_new}) THEN coalesce(old.cells, new.cells) ELSE new.cells END AS cells,
  old.correction, old.corrections, new.identity, new.source, is_retried, is_rejected, position
FROM {matched} AS new
LEFT JOIN earlier AS old ON old.id = new.earlier_id",
        own = state::of(&step.target.table),
        run = step.run,
        has_nothing_new = "known IS NOT NULL AND (new.rule IS NULL OR (new.is_held AND new.bad_columns = []))",
    );
    let sql = work::create(COLLECTED, &work::with(&ctes, &query));
    Some(Phase::Check.statement(COLLECT, "Collect the rejects and the rows that wait", sql))
}

/// The parts of a statement that [counts](Effect::Counts) them.
pub fn count_rejects(step: &LoadContext) -> Option<String> {
    let (all, new) = (counted_as(Outcome::Rejected), counted_as(Outcome::NewReject));
    let counts = format!(
        "SELECT {all}, rule, CAST(count(*) AS VARCHAR) FROM {COLLECTED} WHERE is_rejected GROUP BY rule\n\
         UNION ALL SELECT {new}, NULL, CAST(count(*) AS VARCHAR) FROM {COLLECTED} WHERE is_rejected AND NOT is_retried"
    );
    step.is_traced().then_some(counts)
}

/// Guards against too many rejects, and against loading a sum short.
pub fn check_rejects(step: &LoadContext) -> Vec<Statement> {
    let guard = |id: &str, name: &str, headline: &str, rows: &str, is_too_many: &str| {
        let line = "concat_ws(': ', origin, reason) || ' [' || rule || ']'";
        let sql = format!(
            "SELECT concat_ws(chr(10),\n  {headline},\n  array_to_string(arg_min({line}, position, {SHOWN}), chr(10)),\n  \
             CASE WHEN count(*) > {SHOWN} THEN 'and ' || count(*) - {SHOWN} || ' more' END)\n\
             FROM {COLLECTED}\nWHERE is_rejected AND NOT is_retried{rows}\nHAVING {is_too_many}"
        );
        Phase::Check.statement(id, name, sql).with(Effect::Guard).only_if(COLLECT)
    };
    let mut plan = Vec::new();
    if step.attempt == Attempt::Capturing {
        let headline = "'a bad row could belong to any group or match any row, so nothing can be loaded:'";
        let is_fatal = format!(" AND rule = {}", Text(value_error::UNKNOWN_GROUP));
        plan.push(guard(
            "check.groups",
            "Check that each bad row's group is known",
            headline,
            &is_fatal,
            "count(*) > 0",
        ));
    }
    // Only rows that the source gave in this run count, those of earlier slices too.
    let all = if step.slice.is_first() {
        "count(*)".to_owned()
    } else {
        format!("({} + count(*))", step.slice.earlier_rejects)
    };
    let limit = step.target.load.max_rejects;
    let is_too_many = match limit {
        RowLimit::Count(count) => format!("{all} > {count}"),
        RowLimit::Percent(share) => {
            let read = format!(
                "SELECT count(*) FROM {} WHERE {IS_GIVEN} AND {}",
                step.all_rows(),
                none_of(&[SKIPPED, CORRECTED])
            );
            format!("{all} * 100 > ({read}) * {share}")
        }
        RowLimit::Unlimited => return plan,
    };
    let headline =
        format!("{all} || if({all} = 1, ' row is', ' rows are') || ' rejected, and max_rejects is {limit}:'");
    plan.extend(step.is_traced().then(|| {
        guard("check.limit", "Check the rejects against max_rejects", &headline, "", &is_too_many)
            .mended_by(Control::MaxRejects)
    }));
    plan
}
