//! Gives each incoming row of a dimension the time at which it takes effect. That is the time which the source stated,
//! except for a member's latest row where that would lose history or be outranked:
//!
//! | the latest row | takes effect |
//! |---|---|
//! | has other values, and the time of the latest stored one | at the run's instant |
//! | is dated before the start of a version whose time Starwright supplied | at the run's instant, if it has other values |
//! | is one that the source gave before the current version's, in a reload | at the run's instant |
//!
//! A version's [`NOTES`] record each such row, so that it finds its place when the source gives it again.

use super::Member;
use crate::compile::default_rows::MAX_VALID_TO;
use crate::flow::{CHANGED_ON, DELETES, GENERATION, NOTES};
use crate::load::scope::recomputes_groups;
use crate::load::strategy::tombstones;
use crate::load::work::{SUPERSEDED, WORK, cte, good_or};
use crate::load::{LoadContext, RunMode, compare};
use crate::sql::{Name, joined, subquery};

const NOTE: &str = "STRUCT(t TIMESTAMP, stated TIMESTAMP)";

/// The time at which a stored row has a change that the source dated `stated`, if that is another.
pub fn observed_at(step: &LoadContext, row: &str, stated: &str) -> String {
    match step.target.load.is_timed {
        true => format!("list_max([n['t'] FOR n IN {row}.{} IF n['stated'] = {stated}])", Name(NOTES)),
        false => "NULL".to_owned(),
    }
}

/// Those of a stored version, from its `whole` and `seen`. No time that came from another `changed_on`, or from none, counts as stated.
pub fn stored_notes(member: &Member) -> String {
    let step = member.step;
    if !step.target.load.is_timed {
        return format!("CAST([] AS {NOTE}[])");
    }
    let own = format!("coalesce(whole.{}, [])", Name(NOTES));
    let others = joined(step.scope.remappings.iter().filter(|it| it.has_other_times).map(|it| it.generation), ", ");
    if others.is_empty() {
        return own;
    }
    format!(
        "CASE WHEN coalesce(whole.{}, 0) IN ({others}) THEN [CAST(row(t, NULL) AS {NOTE}) FOR t IN seen] ELSE {own} END",
        Name(GENERATION)
    )
}

/// Two more columns for the row `new` of the work table: whether its `sequence` puts it after a stored change of the
/// same time, and whether a row of its member was left out, as a reject or because it waits.
pub fn standing(member: &Member) -> String {
    let step = member.step;
    let follows =
        tombstones::stored(step).filter(|_| step.target.load.is_timed && step.target.load.sequence > 0).map(|stored| {
            let is_earlier = format!(
                "old.{CHANGED_ON} = new.{CHANGED_ON} AND {} < {}",
                compare::stored_order(step, "old"),
                compare::order(step)
            );
            format!(
                "EXISTS (SELECT 1 FROM {stored} AS old WHERE {} AND NOT old.{DELETES} AND {is_earlier})",
                step.on_key()
            )
        });
    let is_partial = may_go_back(step).then(|| {
        format!("EXISTS (SELECT 1 FROM {WORK} AS old WHERE {} AND NOT {})", step.on_key(), good_or(&[SUPERSEDED]))
    });
    format!("{} AS follows, {} AS is_partial", compare::any(follows), compare::any(is_partial))
}

/// Whether the step reads all that the source has, and takes that as the truth.
fn may_go_back(step: &LoadContext) -> bool {
    let reads_all = step.scope.mode != RunMode::Run || recomputes_groups(step.flow);
    step.target.load.is_timed && reads_all && !step.flow.has_inbox()
}

/// Each row at the time that it got when the source first gave it. `as_given` is the one that it came with.
pub fn as_observed(member: &Member, rows: &str) -> String {
    if !member.step.target.load.is_timed {
        return format!("SELECT *, t AS as_given FROM {}", subquery(rows));
    }
    format!(
        "SELECT new.* REPLACE (coalesce(old.t, new.t) AS t), new.t AS as_given FROM {} AS new
LEFT JOIN (SELECT k, stated, max(t) AS t FROM (SELECT k, unnest({}, recursive := true) FROM listed) GROUP BY k, stated) AS old
  ON old.k = new.k AND old.stated = new.stated",
        subquery(rows),
        stored_notes(member)
    )
}

/// From `given` and `amended`, they make `incoming` and `stored`.
pub fn ctes(member: &Member) -> Vec<String> {
    if !member.step.target.load.is_timed {
        let incoming = format!("SELECT *, CAST(NULL AS {NOTE}) AS note, false AS is_restored FROM given");
        return vec![format!("incoming AS ({incoming})"), "stored AS (SELECT * FROM amended)".to_owned()];
    }
    vec![
        cte(
            "Each time at which the source showed a version, with the time that it stated.",
            "observations",
            OBSERVATIONS,
        ),
        cte("Each member's last version, and the last time that the source stated for it.", "last", LAST),
        cte("The incoming rows, each at the time when it takes effect.", "incoming", &incoming(member)),
        cte(
            "A time that Starwright supplied gives way to one that the source states later.",
            "stored",
            &outranked(member),
        ),
    ]
}

const OBSERVATIONS: &str = "\
SELECT k, t, unnest(CASE WHEN len(own) = 0 THEN [t] ELSE own END) AS stated, list_contains(own, t) AS is_late
FROM (SELECT k, t, [n['stated'] FOR n IN notes IF n['t'] = t] AS own FROM (SELECT k, notes, unnest(seen) AS t FROM held))";

const LAST: &str = "\
SELECT * FROM (
  SELECT k, arg_max(v, since) AS v, arg_max(whole, since) AS whole, max(since) AS since, max(until) AS until FROM amended GROUP BY k
)
JOIN (SELECT k, max(t) AS t, arg_max(stated, row(t, stated)) AS stated, max(t) FILTER (WHERE stated = t) AS dated
  FROM observations GROUP BY k) USING (k)";

fn incoming(member: &Member) -> String {
    let (step, slot) = (member.step, member.slot("new.stated"));
    let overwritten = member.overwritten.iter().filter(|column| step.mapped().contains(column));
    let overwrites =
        overwritten.map(|it| format!("new.whole.{0} IS DISTINCT FROM last.whole.{0}", compare::exactly(step, it)));
    let was_current = match recomputes_groups(step.flow) {
        true => "true",
        false => "old.was_in_order",
    };
    let is_restored = match may_go_back(step) {
        true => format!(
            "is_latest AND NOT is_partial AND new.stated < last.stated AND last.until >= {MAX_VALID_TO} AND {was_current}\n    AND {}",
            compare::any(["new.v IS DISTINCT FROM last.v".to_owned()].into_iter().chain(overwrites))
        ),
        false => "false".to_owned(),
    };
    format!(
        "SELECT * EXCLUDE (effective) REPLACE (effective AS t),
  CASE WHEN NOT is_repair AND (stated IS DISTINCT FROM effective OR is_late) THEN CAST(row(effective, stated) AS {NOTE}) END AS note
FROM (
  SELECT new.*,
    coalesce({is_restored}, false) AS is_restored,
    is_latest AND new.stated > greatest(last.stated, last.dated, TIMESTAMP '-infinity') AND {slot} > last.since AS is_in_order,
    new.stated < last.stated AND NOT is_restored AND old.k IS NULL AS is_late,
    CASE WHEN is_restored THEN greatest({now}, last.t)
      WHEN last.k IS NULL OR NOT is_latest OR is_in_order OR new.t > last.t
        OR new.stated < last.stated OR (follows AND new.stated = last.stated) THEN new.t
      WHEN new.v IS NOT DISTINCT FROM last.v THEN greatest(new.t, last.t)
      ELSE greatest({now}, last.t) END AS effective
  FROM (
    SELECT *, NOT is_repair AND stated IS NOT NULL AND as_given = max(as_given) OVER (PARTITION BY k)
      AND NOT EXISTS (SELECT 1 FROM deletions AS gone WHERE gone.k = given.k AND gone.t >= given.stated) AS is_latest
    FROM given
  ) AS new
  LEFT JOIN last ON last.k = new.k
  LEFT JOIN (SELECT k, stated, bool_or(is_late IS NOT TRUE) AS was_in_order FROM observations GROUP BY k, stated) AS old
    ON old.k = new.k AND old.stated = new.stated
)",
        now = step.instant()
    )
}

/// The last version's supplied times from the latest row's on move back: to that row if it has the same values, and else
/// to the version's start.
fn outranked(member: &Member) -> String {
    let is_outranked =
        |time: &str| format!("{} >= {} AND list_contains(supplied, {time})", member.slot(time), member.slot("stated"));
    format!(
        "SELECT * EXCLUDE (stated, moved, supplied) REPLACE (
  list_distinct([CASE WHEN {} THEN moved ELSE t END FOR t IN seen]) AS seen,
  [CASE WHEN {} THEN struct_update(n, t := moved) ELSE n END FOR n IN notes IF (({}) AND moved = stated) IS NOT TRUE] AS notes
)
FROM (
  SELECT old.*, new.stated, CASE WHEN new.v IS NOT DISTINCT FROM old.v THEN new.stated ELSE old.since END AS moved,
    [n['t'] FOR n IN old.notes IF n['stated'] IS DISTINCT FROM n['t']] AS supplied
  FROM amended AS old LEFT JOIN incoming AS new ON new.k = old.k AND new.is_in_order
)",
        is_outranked("t"),
        is_outranked("n['t']"),
        is_outranked("n['t']")
    )
}
