//! Turns the work table's marked rows into rejects, holds them against the limit, and saves them.

use crate::compile::ERRORS;
use crate::compile::constraint::text_list;
use crate::compile::value_error::{self, values};
use crate::flow::{CHANGED_ON, Node};
use crate::load::sql::state::{self, REJECTS, TARGETS};
use crate::load::sql::work::{
    CARRIED, CONFLICTING, CROSSING, DISMISSED, FAULTY, FIRST_REQUIREMENT, MARK, Outcome, REJECT, REMOVING, WAITING,
    WORK, Work,
};
use crate::load::{Counter, Slice};
use crate::project::{MaxRejects, fold};
use crate::sql::{Name, Text, indented, joined, select, time};

const REJECTED: &str = "temp.rejected";
/// The rule of a waiting row that was dated after the run which read it.
pub(crate) const POSTDATED: &str = "postdated";
/// How many rejects a failure's message lists.
const SHOWN: usize = 10;

/// All that is wrong with a row, from its list of errors.
pub(crate) fn reasons() -> String {
    let reasons = format!("list_transform({}, lambda f: f['reason'])", Name(ERRORS));
    format!("array_to_string(list_filter({reasons}, lambda r, i: list_position({reasons}, r) = i), '; ')")
}

impl Work<'_> {
    /// The constraint, the reason and the columns to blame, by a row's mark.
    fn explanations(&self) -> [String; 3] {
        let problem = Name(ERRORS);
        let blamed = format!("list_filter(list_transform({problem}, lambda f: f['name']), lambda c: c IS NOT NULL)");
        let mut cases = vec![(FAULTY, [format!("{problem}[1].kind"), reasons(), blamed])];
        if let Some(key) = &self.target.key {
            let reason =
                format!("'rows with the key ' || {} || ' differ'", values(key.columns.iter().map(String::as_str)));
            cases.push((CONFLICTING, [Text(&key.name).to_string(), reason, text_list(&key.columns)]));
        }
        cases.extend(self.crossing().map(|reason| (CROSSING, ["'trimmed'".to_owned(), reason, text_list::<&str>([])])));
        for (mark, constraint) in (FIRST_REQUIREMENT..).zip(&self.flow.constraints) {
            let violation = self.violation(constraint, &Outcome::default());
            cases.push((mark, [Text(&constraint.name).to_string(), violation.reason, violation.columns]));
        }
        let whens =
            |part: usize| joined(cases.iter().map(|(mark, parts)| format!("WHEN {mark} THEN {}", parts[part])), "\n");
        [0, 1, 2].map(|part| format!("CASE {MARK}\n{}\nEND", indented(&whens(part))))
    }

    /// A row that was a reject before keeps its id, so that none is listed twice.
    pub fn collect(&self, run: i64, has_earlier: bool) -> String {
        let (problem, [rule, reason, blamed]) = (Name(ERRORS), self.explanations());
        let cell = |column: &String| format!("{}: {}", Text(&fold(column)), value_error::shown(column));
        let origins: Vec<String> = value_error::named(&self.origins).collect();
        let order =
            joined(["known".to_owned()].into_iter().chain(origins.clone()).chain(["identity".to_owned()]), ", ");
        let is_postdated = match self.target.load.is_timed {
            true => format!("{MARK} = {WAITING} AND {CHANGED_ON} > {}", self.instant()),
            false => "false".to_owned(),
        };
        let found = [
            format!("{MARK} AS mark, {REJECT} AS known, {CARRIED} AS is_carried, {is_postdated} AS is_postdated"),
            format!("{rule} AS rule"),
            format!("{reason} AS reason"),
            format!("{blamed} AS bad_columns"),
            format!("coalesce({problem}[1].place, {}) AS origin", self.compiled.origin_text(&Node::Result)),
            format!(
                "coalesce(list_bool_or(list_transform({problem}, lambda f: f['seen'] IS NOT NULL)), false) AS is_held"
            ),
            // This cast takes a third as long as `MAP`, which checks each row's keys.
            format!("CAST({{{}}} AS MAP(VARCHAR, VARCHAR)) AS cells", joined(self.mapped().iter().map(cell), ", ")),
            format!("{} AS identity", self.identity()),
        ];
        let found = select(&[&found[..], &origins].concat());
        let fresh = if has_earlier { "row_number() OVER (PARTITION BY old.id ORDER BY position)" } else { "position" };
        let matched = match has_earlier {
            true => {
                "SELECT new.*, coalesce(new.known, old.id) AS earlier_id
  FROM (SELECT *, row_number() OVER (PARTITION BY identity, known ORDER BY position) AS twin FROM found) AS new
  LEFT JOIN (
    SELECT id, identity, row_number() OVER (PARTITION BY identity ORDER BY id) AS twin
    FROM earlier ANTI JOIN found ON known = id
  ) AS old ON old.identity = new.identity AND old.twin = new.twin"
            }
            false => "SELECT *, NULL::BIGINT AS earlier_id FROM found",
        };
        // A row that waits is kept as a reject is, unlisted, since the source may not give it again.
        let is_held_back = match self.target.load.is_timed && self.carries_rejects() && !self.key.is_empty() {
            true => {
                format!(" OR ({MARK} = {WAITING} AND {problem} IS NULL AND {CHANGED_ON} > {})", time(self.course.bound))
            }
            false => String::new(),
        };
        let own = state::of(&self.target.table);
        format!(
            "CREATE OR REPLACE TEMP TABLE rejected AS
WITH marked AS (
{}
  FROM {WORK} AS new
  WHERE {MARK} >= {DISMISSED} OR {REJECT} IS NOT NULL{is_held_back}
),
found AS (SELECT *, row_number() OVER (ORDER BY {order}) AS position FROM marked),
earlier AS (FROM {REJECTS} WHERE {own}),
matched AS (
  {matched}
)
SELECT
  coalesce(old.id, (SELECT last_reject FROM {TARGETS} WHERE {own}) + {fresh}) AS id,
  CASE WHEN coalesce(mark <= {REMOVING}, true) THEN 'loaded' WHEN mark = {DISMISSED} THEN 'dismissed'
    WHEN mark = {WAITING} AND coalesce(old.status, 'waiting') = 'waiting' THEN 'waiting' ELSE 'open' END AS status,
  coalesce(old.is_kept, false) AS is_kept,
  if(known IS NULL, new.is_held, old.is_held) AS is_held,
  coalesce(new.rule, old.rule, CASE WHEN is_postdated THEN '{POSTDATED}' END) AS rule,
  coalesce(new.reason, old.reason) AS reason,
  if(known IS NULL, new.origin, old.origin) AS origin,
  coalesce(old.run, {run}) AS run,
  if(new.rule IS NULL OR (known IS NOT NULL AND new.is_held), old.bad_columns, new.bad_columns) AS bad_columns,
  if(known IS NULL, new.cells, old.cells) AS cells,
  old.correction,
  if(known IS NULL, new.identity, old.identity) AS identity,
  is_carried,
  coalesce(mark >= {FAULTY}, false) AS is_rejected,
  position
FROM matched AS new
LEFT JOIN earlier AS old ON old.id = new.earlier_id",
            indented(&found)
        )
    }

    /// Gives each constraint that has rejects, and their number.
    pub fn count_by_constraint(&self) -> String {
        format!("SELECT rule, CAST(count(*) AS VARCHAR) FROM {REJECTED} WHERE is_rejected GROUP BY rule")
    }

    fn listing(&self, headline: &str, rows: &str, is_too_many: &str) -> String {
        let line = "concat_ws(': ', origin, reason) || ' [' || rule || ']'";
        format!(
            "SELECT concat_ws(chr(10),\n  {headline},\n  array_to_string(arg_min({line}, position, {SHOWN}), chr(10)),\n  \
             CASE WHEN count(*) > {SHOWN} THEN 'and ' || count(*) - {SHOWN} || ' more' END)\n\
             FROM {REJECTED}\nWHERE is_rejected AND NOT is_carried{rows}\nHAVING {is_too_many}"
        )
    }

    /// Gives the number of rejects that count against the limit.
    pub fn count_fresh_rejects(&self) -> String {
        format!("SELECT count(*) FROM {REJECTED} WHERE is_rejected AND NOT is_carried")
    }

    /// A guard. Only rows that the source gave in this run count, those of earlier slices too.
    pub fn over_the_limit(&self) -> Option<String> {
        let (limit, all) = (self.target.load.max_rejects, state::count(Counter::Refused));
        let read = format!("({} - {})", state::count(Counter::Staged), state::count(Counter::Narrowed));
        let is_too_many = match limit {
            MaxRejects::Count(count) => format!("{all} > {count}"),
            MaxRejects::Percent(share) => format!("{all} * 100 > {read} * {share}"),
            MaxRejects::Unlimited => return None,
        };
        let headline =
            format!("{all} || if({all} = 1, ' row is', ' rows are') || ' rejected, and max_rejects is {limit}:'");
        Some(self.listing(&headline, "", &is_too_many))
    }

    /// A guard against loading a sum short.
    pub fn untold_groups(&self) -> String {
        let headline =
            Text("a bad row could belong to any group or match any row, so nothing can be loaded:").to_string();
        self.listing(&headline, &format!(" AND rule = {}", Text(value_error::UNKNOWN_GROUP)), "count(*) > 0")
    }

    fn save(&self, forgotten: &str, saved: &str, is_kept: &str, run: &str, has_earlier: bool) -> String {
        let once = if has_earlier { "\nQUALIFY row_number() OVER (PARTITION BY id ORDER BY position) = 1" } else { "" };
        let (own, name) = (state::of(&self.target.table), state::name(&self.target.table));
        format!(
            "DELETE FROM {REJECTS} WHERE {own}{forgotten};\n\
             INSERT INTO {REJECTS} BY NAME\n\
             SELECT {name} AS target, {run} AS saved_in, * EXCLUDE (is_carried, is_rejected, position) REPLACE ({is_kept} AS is_kept)\n\
             FROM {REJECTED}\nWHERE {saved}{once};\n\
             UPDATE {TARGETS} SET last_reject = greatest(last_reject, (SELECT max(id) FROM {REJECTED})) WHERE {own}"
        )
    }

    /// With the step's rows. The last slice forgets those that no slice met. A decision is remembered while the source
    /// still gives the bad row, which an incremental read can't tell.
    pub fn save_rejects(&self, run: i64, has_earlier: bool) -> String {
        let is_partial =
            self.course.since.is_some() || self.course.rebuild.as_ref().is_some_and(|it| it.periods.is_some());
        let is_gone = match self.slice {
            Slice { end: Some(_), .. } => "false".to_owned(),
            Slice { start: Some(_), .. } => format!("saved_in IS DISTINCT FROM {run}"),
            _ => "true".to_owned(),
        };
        let is_decided = format!("{is_partial} AND status IN ('dismissed', 'loaded')");
        self.save(
            &format!("\n  AND (id IN (SELECT id FROM {REJECTED}) OR ({is_gone} AND NOT ({is_decided})))"),
            &format!("status <> 'loaded' OR NOT is_carried OR ({is_partial} AND correction IS NOT NULL)"),
            &format!("{} AND status <> 'loaded'", self.carries_rejects()),
            &run.to_string(),
            has_earlier,
        )
    }

    /// After a failure. The source will be read again, so these are listed but not kept, and earlier ones stay.
    pub fn save_rejects_of_failure(&self, run: i64) -> String {
        let again = format!("id IN (SELECT id FROM {REJECTED} WHERE status = 'open')");
        let is_stale =
            format!("status = 'open' AND NOT is_kept AND correction IS NULL AND saved_in IS DISTINCT FROM {run}");
        self.save(&format!("\n  AND ({again} OR ({is_stale}))"), "status = 'open'", "is_kept", "NULL", true)
    }
}
