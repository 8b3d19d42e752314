//! Works out, for each member that the work table touches, all the rows that a dimension must hold for it.
//!
//! A stored version knows the times at which the source showed it. Those observations, the ends of the gaps between
//! versions, and the incoming rows are put in order of time, and each run of equal values is a version. So the result
//! is the same in whatever order the rows came. A stored key stays with the first run that has one of its observations.
//!
//! In these queries `k` is the natural key, `v` the columns that start a version, `whole` all columns, `t` a time,
//! `slot` that time as precisely as a version can start, `owner` a stored version's surrogate key, and `id` the number
//! of an incoming row.

use super::{Member, amendments, columns, spans, times};
use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::flow::{CHANGED_ON, DELETES, SPANS};
use crate::load::strategy::{missing, tombstones};
use crate::load::work::{DELETING, IS_GOOD, STATUS, WORK, cte, qualified};
use crate::load::{carried, compare};
use crate::sql::{Name, joined, names, select, subquery};

/// The order of the events in one slot: what is stored, the end of a gap, an incoming row, a deletion.
const STORED: u8 = 0;
const END: u8 = 1;
const INCOMING: u8 = 2;
const DELETION: u8 = 3;

/// The last of them, `versions`, has the stored columns. `touched` is a query of natural keys.
pub fn ctes(member: &Member, stored: &str, touched: &str) -> Vec<String> {
    let versions = format!(
        "{}\nFROM keyed AS this\nJOIN members AS member ON member.k = this.k\nLEFT JOIN stored AS old ON old.k = this.k AND old.owner = this.owner",
        select(&columns::items(member))
    );
    let held = format!("SELECT *, {} AS notes FROM {}", times::stored_notes(member), subquery(&spans::opened(member)));
    let mut ctes = vec![
        cte("The members that may change.", "touched", touched),
        cte("Their stored versions.", "listed", &listed(member, stored)),
        cte("Their incoming rows.", "given", &given(member)),
        cte("Their deletions, old and new.", "deletions", &deletions(member, Some(tombstones::TOMBSTONES.to_owned()))),
        cte("The stored versions, with the times of their spans that lie next to an event.", "held", &held),
        cte("A version takes in place what only a new mapping has changed.", "amended", &amendments::amended(member)),
    ];
    ctes.extend(times::ctes(member));
    ctes.extend([
        cte(
            "The next run that is known, where this one is as of an earlier time.",
            "later",
            &format!("SELECT {} AS t", member.next_instant()),
        ),
        cte("What holds for a member in all of its versions.", "members", &members(member)),
        cte("All that is known to have happened to each.", "events", &events(member)),
        cte(
            "An incoming row takes the place of a stored observation at its time, and else follows an end at that time.",
            "placed",
            &placed(member),
        ),
        cte("The last event of its kind in each slot.", "winners", &winners()),
        cte(
            "Where values change. A version whose every observation was displaced is corrected in place.",
            "marked",
            &marked(member),
        ),
        cte("Two stored versions never become one, since facts have the keys of both.", "parted", PARTED),
        cte("Each run of equal values, and each gap.", "runs", &runs()),
        cte("A run lasts until the next, and a member's first has always been.", "bounded", &bounded()),
        cte("A stored key goes to the first of the runs that it was parted into.", "keyed", KEYED),
        cte("The rows that those members must have.", "versions", &versions),
    ]);
    ctes
}

pub(super) fn key_of(member: &Member, row: &str) -> String {
    let fields = member.step.key.iter().enumerate().map(|(i, column)| format!("'k{i}': {row}.{}", Name(column)));
    format!("{{{}}}", joined(fields, ", "))
}

fn values_of(member: &Member, row: &str) -> String {
    let field = |(i, column): (usize, &&String)| format!(", 'c{i}': {row}.{}", compare::exactly(member.step, column));
    format!("{{'_': 0{}}}", joined(member.history.iter().enumerate().map(field), ""))
}

fn whole_of(member: &Member, row: &str) -> String {
    let fields = member.step.stored_columns().into_iter().map(|column| format!("{}: {row}.{0}", Name(column)));
    format!("{{{}}}", joined(fields, ", "))
}

/// On a stored row: it is the open version of a member that the source lacks, and ends now.
pub(super) fn leaving_condition(member: &Member) -> String {
    let ([from, to], now) = (member.validity(), member.slot(&member.step.instant()));
    match member.closes_versions() {
        true => format!("{} AND {from} < {now} AND {now} < {to}", missing::missing_condition(member.step)),
        false => "false".to_owned(),
    }
}

/// The query of the natural keys of the members that may change.
pub fn touched(member: &Member, stored: &str) -> String {
    let step = member.step;
    format!(
        "SELECT {} {}
UNION SELECT {keys} FROM {WORK} WHERE {STATUS} = {DELETING}
UNION SELECT {keys} FROM {} AS old WHERE ({}) OR {}{}",
        qualified("new", step.key).join(", "),
        member.news(stored),
        step.table(),
        leaving_condition(member),
        member.unfilled_condition(),
        carried::later_rows(step)
            .map(|rows| format!("\nUNION SELECT {} FROM {rows}", names(step.key)))
            .unwrap_or_default(),
        keys = names(step.key),
    )
}

/// `stated` is the time that the source gave, if any.
fn given(member: &Member) -> String {
    let step = member.step;
    let row = |time: &str, stated: &str, more: &str| {
        let [k, v, whole] = [key_of, values_of, whole_of].map(|part| part(member, "new"));
        format!("SELECT {k} AS k, {v} AS v, {time} AS t, {stated} AS stated, {more},\n  {whole} AS whole")
    };
    let stated =
        if step.target.load.is_timed { format!("new.{CHANGED_ON}") } else { "CAST(NULL AS TIMESTAMP)".to_owned() };
    let mut rows = format!(
        "{}\nFROM {WORK} AS new WHERE {IS_GOOD} AND EXISTS (SELECT 1 FROM touched AS old WHERE {})",
        row(&compare::change_time(step), &stated, &format!("false AS is_repair, {}", times::standing(member))),
        step.on_key()
    );
    if let Some(later) = carried::later_rows(step) {
        rows += &format!(
            "\nUNION ALL BY NAME {}\nFROM {later} AS new WHERE NOT EXISTS (SELECT 1 FROM {WORK} AS old WHERE {IS_GOOD} AND {} AND {} = new.{CHANGED_ON})",
            row(&format!("new.{CHANGED_ON}"), &stated, "true AS is_repair"),
            step.on_key(),
            if step.target.load.is_timed { format!("old.{CHANGED_ON}") } else { step.instant() }
        );
    }
    times::as_observed(member, &format!("SELECT *, row_number() OVER () AS id FROM {}", subquery(&rows)))
}

fn listed(member: &Member, stored: &str) -> String {
    let [from, to] = member.validity();
    format!(
        "SELECT {} AS k, {} AS v, {} AS owner, {from} AS since, {to} AS until, {} AS seen,
  {} AS is_leaving, {} AS whole
FROM {stored} AS old WHERE EXISTS (SELECT 1 FROM touched AS new WHERE {})",
        key_of(member, "old"),
        values_of(member, "old"),
        member.given_key.map_or("1".to_owned(), |key| format!("old.{key}")),
        member.seen(),
        leaving_condition(member),
        whole_of(member, "old"),
        member.step.on_key()
    )
}

fn deletions(member: &Member, tombstones: Option<String>) -> String {
    match tombstones {
        Some(rows) if member.step.target.load.deletes => {
            format!("SELECT {} AS k, {CHANGED_ON} AS t FROM {rows} AS old WHERE {DELETES}", key_of(member, "old"))
        }
        _ => "SELECT k, t FROM given WHERE false".to_owned(),
    }
}

fn members(member: &Member) -> String {
    let spans = spans::has_spans(member.step).then(|| format!(", flatten(list(whole.{})) AS spans", Name(SPANS)));
    let amended = (0..member.kept.len()).map(|index| format!(", arg_min(amended_{index}, since) AS amended_{index}"));
    format!(
        "SELECT k, old.* EXCLUDE (k, notes), new.* EXCLUDE (k, notes), list_concat(old.notes, new.notes) AS notes,
  greatest(old.last_seen, (SELECT t FROM later)) AS known_until,
  removed_at, coalesce(removed_at >= greatest(old.last_seen, new.last_t), false) AS is_removed
FROM (
  SELECT k, arg_max(whole, since) AS stored, max(until) AS until, min(list_min(seen)) AS first_seen, max(list_max(seen)) AS last_seen,
    flatten(list(notes)) AS notes{}
  FROM stored GROUP BY k
) AS old
FULL JOIN (
  SELECT k, arg_min(whole, t) AS earliest, min(t) AS first_t, arg_max(whole, t) AS latest, max(t) AS last_t,
    arg_max(v, t) AS last_v, arg_max(id, t) AS last_id, list(note) FILTER (WHERE note IS NOT NULL) AS notes
  FROM incoming GROUP BY k
) AS new USING (k)
LEFT JOIN (SELECT k, max(t) AS removed_at FROM deletions GROUP BY k) AS gone USING (k)",
        joined(spans.into_iter().chain(amended), "")
    )
}

fn events(member: &Member) -> String {
    let (step, now) = (member.step, member.step.instant());
    let mut events = format!(
        "SELECT k, v, owner, unnest(seen) AS t, CAST(NULL AS BIGINT) AS id, false AS is_end, {STORED} AS turn FROM stored
UNION ALL SELECT k, v, owner, t, NULL, false, {STORED} FROM stored, later WHERE since <= t AND t < until
UNION ALL SELECT k, v, NULL, t, id, false, NULL FROM incoming
-- A gap that a deletion made lasts only while the deletion stands.
UNION ALL SELECT k, NULL, NULL, until, NULL, true, {END}
  FROM (SELECT * FROM stored QUALIFY until < {MAX_VALID_TO} AND lead(since) OVER (PARTITION BY k ORDER BY since) IS DISTINCT FROM until) AS gap
  ANTI JOIN ({}) AS gone ON gone.k = gap.k AND {} = until",
        deletions(member, tombstones::stored(step)),
        member.slot("t")
    );
    if member.is_versioned {
        events += &format!("\nUNION ALL SELECT k, NULL, NULL, t, NULL, true, {DELETION} FROM deletions");
    }
    if member.closes_versions() {
        events += &format!(
            "
UNION ALL SELECT k, NULL, NULL, {now}, NULL, true, {END} FROM stored WHERE is_leaving
UNION ALL SELECT k, NULL, NULL, t, NULL, true, {END} FROM members, later
  WHERE t IS NOT NULL AND NOT EXISTS (SELECT 1 FROM stored AS s WHERE s.k = members.k AND s.since <= t AND t < s.until)
-- A member that returns as it was starts its new version now.
UNION ALL SELECT k, last_v, NULL, {now}, last_id, false, {INCOMING} FROM members
  WHERE {} <= until AND until <= {now} AND (SELECT t FROM later) IS NULL AND NOT is_removed",
            member.slot("last_t")
        );
    }
    events
}

fn placed(member: &Member) -> String {
    let mut events = format!("SELECT *, {} AS slot FROM events", member.slot("t"));
    // Where a day's last change stands for the day, a deletion may not be that.
    if member.step.target.load.deletes {
        events += &format!(
            "\n  QUALIFY (turn = {DELETION} AND max(t) FILTER (WHERE NOT is_end) OVER (PARTITION BY k, slot) > t) IS NOT TRUE"
        );
    }
    format!(
        "SELECT * REPLACE (coalesce(turn, CASE WHEN max(owner) OVER (PARTITION BY k, slot) IS NULL THEN {INCOMING} ELSE {STORED} END) AS turn),
  max(owner) OVER (PARTITION BY k, slot) AS displaced, max(owner) OVER (PARTITION BY k, slot, v) IS NOT NULL AS is_same
FROM ({events})"
    )
}

fn winners() -> String {
    format!(
        "SELECT * REPLACE (CASE WHEN turn = {STORED} THEN displaced END AS displaced, is_same AND turn = {STORED} AS is_same) FROM placed
QUALIFY row_number() OVER (PARTITION BY k, slot, turn ORDER BY t DESC, id NULLS LAST) = 1"
    )
}

fn marked(member: &Member) -> String {
    let starts = match member.is_versioned {
        true => "is_end OR lag(is_end) OVER life IS NOT FALSE OR lag(v) OVER life IS DISTINCT FROM v",
        false => "false",
    };
    format!(
        "SELECT * REPLACE (CASE WHEN is_same OR NOT bool_or(is_same) OVER (PARTITION BY k, displaced) THEN displaced END AS owner),
  {starts} AS starts
FROM winners WINDOW life AS (PARTITION BY k ORDER BY slot, turn)"
    )
}

const PARTED: &str = "\
SELECT *, starts OR coalesce(owner <> lag(owner IGNORE NULLS) OVER (PARTITION BY k, span ORDER BY slot, turn), false) AS parts
FROM (SELECT *, count_if(starts) OVER (PARTITION BY k ORDER BY slot, turn) AS span FROM marked)";

fn runs() -> String {
    format!(
        "SELECT k, run, any_value(v) AS v, min(slot) AS slot, list_sort(list_distinct(list(t))) AS seen, max(owner) AS owner,
  bool_or(is_end) AS is_end, bool_or(turn = {DELETION}) AS is_deletion, arg_min_null(id, slot) AS first_id, min(id) FILTER (WHERE NOT is_same) AS news,
  count(id) > 0 AS is_given
FROM (SELECT *, count_if(parts) OVER (PARTITION BY k ORDER BY slot, turn) AS run FROM parted)
GROUP BY k, run"
    )
}

fn bounded() -> String {
    format!(
        "SELECT * FROM (
  SELECT *, CASE WHEN count_if(NOT is_end) OVER life = 1 THEN {MIN_VALID_FROM} ELSE slot END AS since,
    coalesce(lead(slot) OVER life, {MAX_VALID_TO}) AS until, lead(is_deletion) OVER life AS is_deleted
  FROM runs WINDOW life AS (PARTITION BY k ORDER BY run)
)
WHERE NOT is_end AND since < until"
    )
}

const KEYED: &str = "\
SELECT * REPLACE (CASE WHEN row_number() OVER (PARTITION BY k, owner ORDER BY run) = 1 THEN owner END AS owner),
  run = max(run) OVER (PARTITION BY k) AS is_last
FROM bounded";
