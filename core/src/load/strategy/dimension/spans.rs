//! Keeps a dimension that is delivered whole, with a new time each day, from storing that time for each member.
//!
//! A time that many members share is stored once, in a series of [`SHARED_TIMES`]. A version that was seen at several
//! times in a row of one series keeps the first and the last of them in [`SEEN`], and a span in [`SPANS`] stands for
//! those between. A series gains times only at its ends, so a span never changes its meaning.

use super::Member;
use crate::api::{Phase, Statement};
use crate::compile::constraint::same_values;
use crate::flow::{NOTES, SEEN, SPANS};
use crate::load::LoadContext;
use crate::load::change_set::{CHANGES, DELETE, NOTE, OP, Rows, TableChange};
use crate::load::state::{self, SHARED_TIMES, SHARED_TIMES_COLUMNS};
use crate::load::tables::Bookkeeping;
use crate::load::work::{self, cte};
use crate::project::Table;
use crate::sql::{self, Name, joined, names};

/// A time is shared once this many versions were seen at it.
const LEAST_SHARERS: u32 = 8;
const COUNT_LONG: &str = "diff.count_long";
const NEW_TIMES: &str = "temp.new_times";

pub(super) fn has_spans(step: &LoadContext) -> bool {
    step.target.datastore.columns.contains_key(SPANS)
}

/// The query of the target's `series` and times `t`.
fn stored_times(step: &LoadContext) -> String {
    format!("SELECT series, t FROM {SHARED_TIMES} WHERE {}", state::of(&step.target.table))
}

/// On a stored row: the source showed it at this time, at which it is known to have shown its member.
pub fn seen_condition(step: &LoadContext, time: &str) -> String {
    let is_listed = format!("list_contains(old.{SEEN}, {time})");
    if !has_spans(step) {
        return is_listed;
    }
    format!(
        "({is_listed} OR len(list_filter(old.{}, lambda s: {time} BETWEEN s['earliest'] AND s['latest'])) > 0)",
        Name(SPANS)
    )
}

/// The spans that may stand for times of the version `this`, from those of its `member`.
pub(super) const OF_VERSION: &str =
    "nullif(list_filter(member.spans, lambda s: s['earliest'] < this.seen[-1] AND this.seen[1] < s['latest']), [])";

/// From `listed`, `given` and `deletions`: the versions of `listed`, with the times of their spans that lie next to an
/// event. No other time of a span can start or end a version.
pub(super) fn opened(member: &Member) -> String {
    let step = member.step;
    if !has_spans(step) {
        return "SELECT * FROM listed".to_owned();
    }
    let [earliest, event, latest] = ["earliest", "event.t", "latest"].map(|time| member.slot(time));
    format!(
        "SELECT listed.* REPLACE (if(near IS NULL, seen, list_sort(list_distinct(list_concat(seen, near)))) AS seen)
FROM listed LEFT JOIN (
  SELECT span.k, since, flatten(list(list_filter(around, lambda it: it BETWEEN earliest AND latest))) AS near
  FROM (SELECT k, since, unnest(whole.{spans}, recursive := true) FROM listed) AS span
  JOIN (
    SELECT k, t FROM given UNION SELECT k, stated FROM given UNION SELECT k, t FROM deletions
    UNION SELECT k, {now} FROM listed WHERE is_leaving
  ) AS event ON event.k = span.k AND {earliest} <= {event} AND {event} <= {latest}
  ASOF JOIN (
    SELECT series, t AS start, list(t) OVER (PARTITION BY series ORDER BY t ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING) AS around
    FROM ({times})
  ) AS shared ON shared.series = span.series AND greatest(event.t, earliest) >= shared.start
  GROUP BY span.k, since
) AS opened ON opened.k = listed.k AND opened.since = listed.since",
        spans = Name(SPANS),
        now = step.instant(),
        times = stored_times(step)
    )
}

/// The statements that put spans in the place of times in [`CHANGES`], and the shared times that those need.
pub fn fold(step: &LoadContext) -> Option<(Vec<Statement>, TableChange)> {
    let bookkeeping = Bookkeeping::of(step.target).filter(|_| has_spans(step))?;
    let field = |(index, column): (usize, &String)| format!("'k{index}': changed.{}", Name(column));
    let fields = bookkeeping.key.iter().enumerate().map(field);
    let key = format!("{{{}}}", joined(fields, ", "));
    let is_long = format!("{OP} <> {DELETE} AND (len({SEEN}) > 2 OR {} IS NOT NULL)", Name(SPANS));
    let count = format!(
        "{};\nSELECT count(*) FROM {CHANGES} WHERE {is_long}",
        work::create(NEW_TIMES, &format!("{} LIMIT 0", stored_times(step)))
    );
    let share = format!("INSERT INTO {NEW_TIMES}\n{}", new_times(step));
    let fold = work::create(CHANGES, &folded(step, &bookkeeping, &key, &is_long));
    let statements = vec![
        Phase::Diff.statement(COUNT_LONG, "Count the versions that were seen many times", count),
        Phase::Diff.statement("diff.share_times", "Find the times that many of them share", share).only_if(COUNT_LONG),
        Phase::Diff.statement("diff.spans", "Keep each run of shared times as a span", fold).only_if(COUNT_LONG),
    ];
    let query = format!("SELECT {}, series, t FROM {NEW_TIMES}", state::name(&step.target.table));
    let change = TableChange::new(
        ("shared_times", "the times that members share"),
        &state::state_table("shared_times"),
        SHARED_TIMES_COLUMNS.map(|(name, _)| name),
        Rows::Inserted { query, counted: None },
    );
    Some((statements, change))
}

/// A series is named after the least hash of the keys that have the time. So deliveries of much the same members join
/// one series, and those of other members another.
fn new_times(step: &LoadContext) -> String {
    format!(
        "WITH stored AS ({})
SELECT series, t FROM (
  SELECT t, CAST(min(member) % 65536 AS INTEGER) AS series
  FROM (SELECT hash({}) AS member, unnest({SEEN}) AS t FROM {CHANGES} WHERE {OP} <> {DELETE}) ANTI JOIN stored USING (t)
  GROUP BY t HAVING count(*) >= {LEAST_SHARERS}
)
LEFT JOIN (SELECT series, min(t) AS earliest, max(t) AS latest FROM stored GROUP BY series) USING (series)
WHERE (t BETWEEN earliest AND latest) IS NOT TRUE",
        stored_times(step),
        names(step.key)
    )
}

/// A time that has a note stays listed. A row whose bookkeeping turns out to be as it is stored is no change.
fn folded(
    step: &LoadContext,
    Bookkeeping { table, key: own, columns, .. }: &Bookkeeping,
    key: &str,
    is_long: &str,
) -> String {
    let (spans, notes) = (Name(SPANS), Name(NOTES));
    let times = format!(
        "SELECT *, row_number() OVER (PARTITION BY series ORDER BY t) AS place FROM ({} UNION ALL FROM {NEW_TIMES})",
        stored_times(step)
    );
    let long = format!("SELECT {key} AS k, {SEEN} AS seen, {spans} AS spans FROM {CHANGES} AS changed WHERE {is_long}");
    let ctes = [
        cte("Each shared time, with its place in its series.", "times", &times),
        cte("The versions that were seen many times.", "long", &long),
        cte("Their listed times, each with the one before it in its series.", "points", POINTS),
        cte("Each run of times with no gap in the series.", "runs", RUNS),
        cte("What each version keeps.", "folded", FOLDED),
    ];
    let noted = format!("[n['t'] FOR n IN {notes} IF list_contains({SEEN}, n['t'])]");
    // With a second condition in the join, on `changed` alone, DuckDB would try every pair of rows.
    let query = format!(
        "SELECT * REPLACE (
  CASE WHEN {OP} <> {NOTE} OR NOT EXISTS (SELECT 1 FROM {} AS old WHERE {}) THEN {OP} END AS {OP}
)
FROM (
  SELECT changed.* REPLACE (
    if(folded.k IS NULL, {SEEN}, list_sort(list_distinct(list_concat(folded.ends, {noted})))) AS {SEEN},
    if(folded.k IS NULL, {spans}, folded.spans) AS {spans}
  )
  FROM {CHANGES} AS changed LEFT JOIN folded ON folded.k = if({OP} <> {DELETE}, {key}, NULL)
) AS new
ORDER BY {}",
        sql::table(table),
        same_values(&[&own[..], columns].concat()),
        names(own)
    );
    work::with(&ctes, &query)
}

const POINTS: &str = "\
SELECT k, series, t, place, lag(t) OVER own AS previous, lag(place) OVER own AS previous_place
FROM (SELECT k, unnest(seen) AS t FROM long) LEFT JOIN times USING (t)
WINDOW own AS (PARTITION BY k, series ORDER BY t)";

const RUNS: &str = "\
SELECT k, series, min(t) AS earliest, max(t) AS latest, max(place) - min(place) > 1 AS is_span
FROM (
  SELECT points.*, count_if((place = previous_place + 1 OR t <= span.latest) IS NOT TRUE) OVER own AS run
  FROM points ASOF LEFT JOIN (SELECT k, unnest(spans, recursive := true) FROM long) AS span
    ON span.k = points.k AND span.series = points.series AND previous >= span.earliest
  WINDOW own AS (PARTITION BY points.k, points.series ORDER BY t)
)
GROUP BY k, series, run";

const FOLDED: &str = "\
SELECT k, list_concat(list(earliest), list(latest)) AS ends,
  list_sort(list({'series': series, 'earliest': earliest, 'latest': latest}) FILTER (WHERE is_span)) AS spans
FROM runs GROUP BY k";

/// The statement that ends each span by `now`, for when later times are taken back. Its new last time is listed.
pub fn cut_back(target: &Table, bookkeeping: &Table, now: &str) -> String {
    let (spans, own) = (Name(SPANS), state::of(target));
    format!(
        "UPDATE {} SET
  {SEEN} = list_concat({SEEN}, [ends[s['series']] FOR s IN {spans} IF s['earliest'] <= {now} AND {now} < s['latest']]),
  {spans} = nullif([struct_update(s, latest := least(s['latest'], ends[s['series']])) FOR s IN {spans} IF s['earliest'] <= {now}], [])
FROM (SELECT map(list(series), list(t)) AS ends FROM (SELECT series, max(t) AS t FROM {SHARED_TIMES} WHERE {own} AND t <= {now} GROUP BY series))
WHERE list_max({SEEN}) > {now} AND {spans} IS NOT NULL;
DELETE FROM {SHARED_TIMES} WHERE {own} AND t > {now}",
        sql::table(bookkeeping)
    )
}
