//! Works out, for each member that the work table touches, all the rows that a dimension must hold for it.
//!
//! A stored version knows the times at which the source showed it. Those observations, the ends of the gaps between
//! versions, and the incoming rows are put in order of time, and each run of equal values is a version. So the result
//! is the same in whatever order the rows came. A stored key stays with the first run that has one of its observations.

use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM};
use crate::flow::{CHANGED_ON, DELETES, ORDER, SEEN, is_bookkeeping};
use crate::load::Counter;
use crate::load::sql::ledger::CHANGES;
use crate::load::sql::state::{self, INSTANTS};
use crate::load::sql::work::{MARK, REMOVING, WORK, Work};
use crate::project::{Column, Missing, OnChange, Role};
use crate::sql::{Name, indented, joined, names, select};
use crate::types::{DataType, Kind};

pub(crate) const VERSIONS: &str = "temp.versions";
/// The incoming row that made a version, and the one that changed a stored one.
pub(crate) const INSERTED_BY: &str = "\"#sw inserted by\"";
pub(crate) const UPDATED_BY: &str = "\"#sw updated by\"";
/// Whether this step ends the version because the source lacks its member, and because a row deletes it.
pub(crate) const IS_CLOSED_NOW: &str = "\"#sw closed now\"";
pub(crate) const IS_REMOVED_NOW: &str = "\"#sw removed now\"";

impl Work<'_> {
    pub(crate) fn role(&self, role: Role) -> Option<(Name<'_>, &DataType)> {
        self.target.datastore.with_role(role).map(|(name, column)| (Name(name), &column.data_type))
    }

    /// The surrogate key, unless there is none or it is mapped.
    pub(crate) fn given_key(&self) -> Option<Name<'_>> {
        self.role(Role::SurrogateKey)
            .map(|(name, _)| name)
            .filter(|name| !self.mapped().iter().any(|column| column == name.0))
    }

    pub(crate) fn new_key(&self) -> String {
        joined(self.key.iter().map(|column| format!("new.{}", Name(column))), ", ")
    }

    /// The incoming values outside the key that a change affects in this way. A mapped surrogate key never changes.
    pub(crate) fn attributes(&self, wanted: OnChange) -> Vec<Name<'_>> {
        let is_incoming = |name: &String| (self.mapped().contains(name) && !is_bookkeeping(name)) || name == ORDER;
        let on_change =
            |column: &Column| if column.role == Some(Role::SurrogateKey) { OnChange::Keep } else { column.on_change };
        let columns =
            self.target.datastore.columns.iter().filter(|(name, _)| is_incoming(name) && !self.key.contains(name));
        columns.filter(|(_, column)| on_change(column) == wanted).map(|(name, _)| Name(name)).collect()
    }

    /// A change's time, as precisely as a version can start.
    pub(crate) fn slot(&self, time: &str) -> String {
        let is_daily = self.role(Role::ValidFrom).is_some_and(|(_, data_type)| data_type.kind() == Kind::Date);
        format!(
            "greatest({}, {MIN_VALID_FROM})",
            if is_daily { format!("CAST(date_trunc('day', {time}) AS TIMESTAMP)") } else { time.to_owned() }
        )
    }

    pub(crate) fn stored_time(&self, role: Role, otherwise: &str) -> String {
        self.role(role)
            .map_or(otherwise.to_owned(), |(name, _)| format!("coalesce(CAST(old.{name} AS TIMESTAMP), {otherwise})"))
    }

    /// Of a stored row.
    pub(crate) fn seen(&self) -> String {
        match self.target.datastore.columns.contains_key(SEEN) {
            true => {
                format!("coalesce(nullif(old.{SEEN}, []), [{}])", self.stored_time(Role::ValidFrom, MIN_VALID_FROM))
            }
            false => format!("[{MIN_VALID_FROM}]"),
        }
    }

    pub(crate) fn next_instant(&self) -> String {
        match self.target.keeps_instants() {
            true => format!(
                "(SELECT min(instant) FROM {INSTANTS} WHERE {} AND instant > {})",
                state::of(&self.target.table),
                self.instant()
            ),
            false => "NULL::TIMESTAMP".to_owned(),
        }
    }

    /// On a row of the work table and its member's stored one: it says nothing that isn't stored. This keeps a quiet run
    /// from rebuilding any member.
    fn is_known(&self) -> String {
        let (from, to, slot) = (
            self.stored_time(Role::ValidFrom, MIN_VALID_FROM),
            self.stored_time(Role::ValidTo, MAX_VALID_TO),
            self.slot(&self.time()),
        );
        let compared = [self.attributes(OnChange::AddRow), self.attributes(OnChange::Overwrite)].concat();
        let mut tests = vec![self.on_key(), format!("{from} <= {slot} AND {slot} < {to}"), self.is_open()];
        tests.extend(
            compared.iter().map(|column| format!("old.{0} IS NOT DISTINCT FROM new.{0}", self.exactly(column.0))),
        );
        if self.attributes(OnChange::Keep).iter().any(|column| self.is_new_column(column) || self.is_corrected(column))
        {
            tests.push("false".to_owned());
        }
        if self.target.load.is_timed {
            tests.push(format!("(new.{CHANGED_ON} IS NULL OR list_contains(old.{SEEN}, new.{CHANGED_ON}))"));
        }
        tests.join("\n  AND ")
    }

    /// The good rows that aren't known, as `new`, each with its member's open version as `old`.
    pub(crate) fn unknown_rows(&self) -> String {
        format!(
            "FROM {WORK} AS new\nLEFT JOIN (FROM {} AS old WHERE {} >= {MAX_VALID_TO}) AS old ON {}\nWHERE {MARK} IS NULL AND ({}) IS NOT TRUE",
            self.table(),
            self.stored_time(Role::ValidTo, MAX_VALID_TO),
            self.on_key(),
            self.is_known()
        )
    }

    pub fn build_versions(&self) -> String {
        let (keys, table, now) = (names(self.key), self.table(), self.instant());
        let is_versioned = self.target.datastore.validity().is_some();
        let closes = is_versioned && self.missing() == Missing::Close;
        let history = self.attributes(OnChange::AddRow);
        let values = |alias: &str| {
            format!(
                "{{'_': 0{}}}",
                joined(
                    history
                        .iter()
                        .enumerate()
                        .map(|(i, column)| format!(", 'c{i}': {alias}.{}", self.exactly(column.0))),
                    ""
                )
            )
        };
        // A row tells of a version if it was seen during it, or if nothing else would start another.
        let steady =
            history.iter().enumerate().filter(|(_, column)| !self.is_new_column(column) && !self.is_corrected(column));
        let is_steady =
            steady.map(|(i, _)| format!("first.v.c{i} IS NOT DISTINCT FROM held.v.c{i}")).chain(["true".to_owned()]);
        let tells = format!("first.t <= list_max(seen) OR (first.t IS NOT NULL AND {})", joined(is_steady, " AND "));
        let completed = history.iter().enumerate().map(|(i, column)| match column {
            _ if self.is_new_column(column) => format!(", 'c{i}': coalesce(held.v.c{i}, first.v.c{i})"),
            _ if self.is_corrected(column) => format!(", 'c{i}': if({tells}, first.v.c{i}, held.v.c{i})"),
            _ => format!(", 'c{i}': held.v.c{i}"),
        });
        let completed = joined(completed, "");
        let has_new_column = history.iter().any(|column| self.is_new_column(column) || self.is_corrected(column));
        let key_of = |alias: &str| {
            format!(
                "{{{}}}",
                joined(
                    self.key.iter().enumerate().map(|(i, column)| format!("'k{i}': {alias}.{}", Name(column))),
                    ", "
                )
            )
        };
        let whole = |alias: &str| {
            format!(
                "{{{}}}",
                joined(self.stored_columns().map(|column| format!("{}: {alias}.{0}", Name(column))), ", ")
            )
        };
        let (from, to) =
            (self.stored_time(Role::ValidFrom, MIN_VALID_FROM), self.stored_time(Role::ValidTo, MAX_VALID_TO));
        let owner = self.given_key().map_or("1".to_owned(), |key| format!("old.{key}"));
        let seen = self.seen();
        let is_leaving = match closes {
            true => format!(
                "{} AND NOT {} AND {from} < {slot} AND {slot} < {to}",
                self.is_missing(),
                state::has_counted(Counter::UnreadKeys),
                slot = self.slot(&now)
            ),
            false => "false".to_owned(),
        };
        let deletions = |rows: Option<String>| match rows.filter(|_| self.target.load.deletes) {
            Some(rows) => {
                format!("SELECT {} AS k, {CHANGED_ON} AS t FROM {rows} AS old WHERE {DELETES}", key_of("old"))
            }
            None => "SELECT k, t FROM incoming WHERE false".to_owned(),
        };
        let (deletions, earlier_deletions) = (deletions(Some(CHANGES.to_owned())), deletions(self.ledger()));
        let order = if is_versioned { "slot, turn" } else { "slot" };
        // Where a day's last change stands for the day, a deletion may not be that.
        let unless_revoked = match self.target.load.deletes {
            true => {
                "\n    QUALIFY (turn = 3 AND max(t) FILTER (WHERE NOT is_end) OVER (PARTITION BY k, slot) > t) IS NOT TRUE"
            }
            false => "",
        };
        let (slot, next) = (self.slot("t"), self.next_instant());
        let starts = if is_versioned {
            "is_end OR lag(is_end) OVER life IS NOT FALSE OR lag(v) OVER life IS DISTINCT FROM v"
        } else {
            "false"
        };
        format!(
            "CREATE OR REPLACE TEMP TABLE versions AS
WITH touched AS (
  SELECT {new_keys} {unknown_rows}
  UNION SELECT {keys} FROM {WORK} WHERE {MARK} = {REMOVING}
  UNION SELECT {keys} FROM {table} AS old WHERE {is_leaving}
  UNION SELECT {keys} FROM {table} AS old WHERE {is_unfilled}
),
incoming AS MATERIALIZED (
  SELECT {new_key} AS k, {new_values} AS v, {time} AS t, row_number() OVER () AS id, {new_whole} AS whole
  FROM {WORK} AS new SEMI JOIN touched AS old ON {on_key}
  WHERE {MARK} IS NULL
),
held AS MATERIALIZED (
  SELECT {old_key} AS k, {old_values} AS v, {owner} AS owner, {from} AS since, {to} AS until, {seen} AS seen,
    {is_leaving} AS is_leaving, {old_whole} AS whole
  FROM {table} AS old SEMI JOIN touched AS new ON {on_key}
),
-- A column that is new, or mapped otherwise, takes the first value that the source gives during a version, in place.
stored AS MATERIALIZED (
  SELECT held.* REPLACE ({{'_': 0{completed}}} AS v), held.v AS was, first.id AS completed_by
  FROM held LEFT JOIN (
    SELECT k, since, arg_min(new.v, t) AS v, arg_min(id, t) AS id, min(t) AS t
    FROM (FROM incoming WHERE {has_new_column}) AS new JOIN held USING (k)
    WHERE since <= {slot} AND {slot} < until GROUP BY k, since
  ) AS first USING (k, since)
),
later AS (SELECT {next} AS t),
deletions AS MATERIALIZED ({deletions}),
members AS MATERIALIZED (
  SELECT k, old.* EXCLUDE (k), new.* EXCLUDE (k), greatest(old.last_seen, (FROM later)) AS known_until,
    removed_at, coalesce(removed_at >= greatest(old.last_seen, new.last_t), false) AS is_removed
  FROM (
    SELECT k, arg_max(whole, since) AS stored, max(until) AS until, min(list_min(seen)) AS first_seen, max(list_max(seen)) AS last_seen
    FROM stored GROUP BY k
  ) AS old
  FULL JOIN (
    SELECT k, arg_min(whole, t) AS earliest, min(t) AS first_t, arg_max(whole, t) AS latest, max(t) AS last_t,
      arg_max(v, t) AS last_v, arg_max(id, t) AS last_id
    FROM incoming GROUP BY k
  ) AS new USING (k)
  LEFT JOIN (SELECT k, max(t) AS removed_at FROM deletions GROUP BY k) AS gone USING (k)
),
events AS (
  SELECT k, v, owner, unnest(seen) AS t, NULL::BIGINT AS id, false AS is_end, 0 AS turn FROM stored
  UNION ALL SELECT k, v, owner, t, NULL, false, 0 FROM stored, later WHERE since <= t AND t < until
  UNION ALL SELECT k, v, NULL, t, id, false, NULL FROM incoming
  -- A gap that a deletion made lasts only while the deletion stands.
  UNION ALL SELECT k, NULL, NULL, until, NULL, true, 1
    FROM (FROM stored QUALIFY until < {MAX_VALID_TO} AND lead(since) OVER (PARTITION BY k ORDER BY since) IS DISTINCT FROM until) AS gap
    ANTI JOIN ({earlier_deletions}) AS gone ON gone.k = gap.k AND {slot} = until
  UNION ALL SELECT k, NULL, NULL, t, NULL, true, 3 FROM deletions WHERE {is_versioned}
  UNION ALL SELECT k, NULL, NULL, {now}, NULL, true, 1 FROM stored WHERE is_leaving
  UNION ALL SELECT k, NULL, NULL, t, NULL, true, 1 FROM members, later
    WHERE {closes} AND t IS NOT NULL AND NOT EXISTS (FROM stored AS s WHERE s.k = members.k AND s.since <= t AND t < s.until)
  -- A member that returns as it was starts its new version now.
  UNION ALL SELECT k, last_v, NULL, {now}, last_id, false, 2 FROM members
    WHERE {closes} AND {last_slot} <= until AND until <= {now} AND (FROM later) IS NULL AND NOT is_removed
),
-- An incoming row takes the place of a stored observation at its time, and otherwise follows an end at that time.
placed AS (
  SELECT * REPLACE (coalesce(turn, if(max(owner) OVER (PARTITION BY k, slot) IS NULL, 2, 0)) AS turn),
    max(owner) OVER (PARTITION BY k, slot) AS displaced, max(owner) OVER (PARTITION BY k, slot, v) IS NOT NULL AS is_same
  FROM (
    SELECT *, {slot} AS slot FROM events{unless_revoked}
  )
),
winners AS (
  SELECT * REPLACE (if(turn = 0, displaced, NULL) AS displaced, is_same AND turn = 0 AS is_same) FROM placed
  QUALIFY row_number() OVER (PARTITION BY k, slot, turn ORDER BY t DESC, id NULLS LAST) = 1
),
-- A version whose every observation was displaced is corrected in place.
marked AS (
  SELECT * REPLACE (CASE WHEN is_same OR NOT bool_or(is_same) OVER (PARTITION BY k, displaced) THEN displaced END AS owner),
    {starts} AS starts
  FROM winners WINDOW life AS (PARTITION BY k ORDER BY {order})
),
spans AS (SELECT *, count_if(starts) OVER (PARTITION BY k ORDER BY slot, turn) AS span FROM marked),
-- Two stored versions never become one, since facts have the keys of both.
parted AS (
  SELECT *, starts OR coalesce(owner <> lag(owner IGNORE NULLS) OVER (PARTITION BY k, span ORDER BY slot, turn), false) AS parts
  FROM spans
),
runs AS (
  SELECT k, run, any_value(v) AS v, min(slot) AS slot, list_sort(list_distinct(list(t))) AS seen, max(owner) AS owner,
    bool_or(is_end) AS is_end, bool_or(turn = 3) AS is_deletion, arg_min_null(id, slot) AS first_id, min(id) FILTER (WHERE NOT is_same) AS news
  FROM (SELECT *, count_if(parts) OVER (PARTITION BY k ORDER BY slot, turn) AS run FROM parted)
  GROUP BY k, run
),
bounded AS (
  FROM (
    SELECT *, if(count_if(NOT is_end) OVER life = 1, {MIN_VALID_FROM}, slot) AS since, coalesce(lead(slot) OVER life, {MAX_VALID_TO}) AS until,
      lead(is_deletion) OVER life AS is_deleted
    FROM runs WINDOW life AS (PARTITION BY k ORDER BY run)
  )
  WHERE NOT is_end AND since < until
),
keyed AS (
  SELECT * REPLACE (CASE WHEN row_number() OVER (PARTITION BY k, owner ORDER BY run) = 1 THEN owner END AS owner),
    run = max(run) OVER (PARTITION BY k) AS is_last
  FROM bounded
)
{select}
FROM keyed AS this
JOIN members AS member ON member.k = this.k
LEFT JOIN stored AS old ON old.k = this.k AND old.owner = this.owner",
            unknown_rows = indented(&self.unknown_rows()).trim_start(),
            new_keys = self.new_key(),
            is_unfilled = self.is_unfilled(),
            on_key = self.on_key(),
            time = self.time(),
            last_slot = self.slot("last_t"),
            new_key = key_of("new"),
            old_key = key_of("old"),
            new_values = values("new"),
            old_values = values("old"),
            new_whole = whole("new"),
            old_whole = whole("old"),
            select = select(&self.version_items(&history)),
        )
    }
}
