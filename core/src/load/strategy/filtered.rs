//! Finds the stored keys whose source row has stopped passing a [state filter](StateFilter). They go as missing keys do.
//!
//! A [table beside the target](tables::filtered) has what that takes, as a key, a filter's mark and one of these findings.

use crate::api::{Attempt, Effect, Outcome, Phase, Statement};
use crate::compile::ERRORS;
use crate::compile::constraint::{all_given, text_list};
use crate::flow::{CHANGED_ON, NOTES, SEEN, StateFilter, WATERMARK, is_sequence};
use crate::load::change_set::{self, CHANGES, OUTCOME, TableChange, counted_as, replacement};
use crate::load::deliveries::order;
use crate::load::stage::watermark;
use crate::load::tables::{self, FILE, FILTER, FINDING};
use crate::load::work::{self, IS_GOOD, WORK, cte};
use crate::load::{LoadContext, carried, compare};
use crate::sql::{self, Name, Text, all, any, joined, names, subquery, time};

/// The key was stored before the filter was written, and hasn't been seen to pass it.
const UNPROVEN: &str = "'unproven'";
/// The source has shown the key with a row that passes the filter and another that fails it.
const SHARED: &str = "'shared'";
/// Without a key: the filter picks one of several rows, for any key.
const PICKS: &str = "'picks'";
/// The key's row has failed the filter since the time in `_changed_on`.
const LEFT: &str = "'left'";
/// Without a key or a filter: a row has left before, so the user has been asked.
const AGREED: &str = "'agreed'";

/// Every row of the source with its key, its place in the order, and the marks of the filters that it [`FAILS`].
const FAILING: &str = "failing";
const FAILS: Name = Name("#sw fails");
const ORDER: Name = Name("#sw order");
/// The table beside the target, as it will be.
const FILTERED: &str = "temp.filtered";
/// There, for a key that has just left: the flow gives an earlier row of it.
const IS_OVERTAKING: Name = Name("#sw is overtaking");

fn marks<'a>(filters: impl Iterator<Item = &'a StateFilter>) -> String {
    text_list(filters.map(|filter| &filter.mark))
}

/// The query of all rows, with whether they pass each filter. For the filter that is tested by key, a key that only
/// the widest flow gives fails it, and one of which that flow has more rows both passes and fails it.
fn tested_rows(step: &LoadContext) -> Option<String> {
    let (rows, filters) = (step.compiled.unfiltered.as_ref()?, &step.target.state_filters);
    let Some(position) = filters.iter().position(StateFilter::is_by_key) else { return Some(rows.clone()) };
    let (column, keys, on_key) = (StateFilter::column(position), names(step.key), step.on_key());
    let passes = Name(&column);
    let mut query = format!(
        "SELECT *, true AS {passes} FROM given\n\
         UNION ALL BY NAME SELECT *, false AS {passes} FROM widest AS new WHERE NOT EXISTS (SELECT 1 FROM given AS old WHERE {on_key})"
    );
    if !filters[position].has_one_row {
        query += &format!(
            "\nUNION ALL BY NAME SELECT *, false AS {passes} FROM given AS new WHERE EXISTS (\n  \
             SELECT 1 FROM (SELECT {keys} FROM widest EXCEPT ALL SELECT {keys} FROM given) AS old WHERE {on_key}\n)"
        );
    }
    let ctes = [
        cte("The rows that pass the filters which can't be tested row by row.", "given", rows),
        cte("The rows without those filters.", "widest", step.compiled.widest.as_ref()?),
    ];
    Some(work::with(&ctes, &query))
}

pub fn find(step: &LoadContext) -> Vec<Statement> {
    let (Some(rows), Some((table, _))) = (tested_rows(step), tables::filtered(step.target)) else {
        return Vec::new();
    };
    let sql = work::create(FILTERED, &findings(step, &rows, &sql::table(&table)));
    let mut plan =
        vec![Phase::Stage.statement("stage.unfiltered", "Find the keys whose rows have stopped passing a filter", sql)];
    if step.attempt == Attempt::Direct {
        let sql = format!("SELECT 1 FROM {FILTERED} WHERE {FINDING} = {LEFT} AND {IS_OVERTAKING} IS NOT FALSE LIMIT 1");
        plan.push(
            Phase::Stage.statement("stage.any_left", "Look for such a key", sql).with(Effect::Probe(Attempt::Staged)),
        );
    }
    plan
}

fn failing(step: &LoadContext, rows: &str) -> String {
    let mark = |(position, filter): (usize, &StateFilter)| {
        format!("CASE WHEN NOT {} THEN {} END", Name(&StateFilter::column(position)), Text(&filter.mark))
    };
    let is_timed = step.target.load.is_timed;
    let file = step.target.file_column.as_deref().map(|column| format!(" {} AS {FILE},", Name(column)));
    let mut is_due = if is_timed {
        format!(" AND coalesce({CHANGED_ON} <= {}, true)", time(step.scope.bound))
    } else {
        String::new()
    };
    is_due.extend(order::overtaken_condition(step).map(|is_overtaken| format!(" AND NOT {is_overtaken}")));
    format!(
        "SELECT {},{} {} AS {CHANGED_ON}, {} AS {ORDER},\n  list_distinct([{}]) AS {FAILS}\nFROM {} AS new\nWHERE {} IS NULL AND {}{is_due}",
        names(step.key),
        file.unwrap_or_default(),
        if is_timed { CHANGED_ON } else { "CAST(NULL AS TIMESTAMP)" },
        compare::order(step),
        joined(step.target.state_filters.iter().enumerate().map(mark), ", "),
        subquery(rows),
        Name(ERRORS),
        all_given(step.key)
    )
}

/// Whether the stored rows were loaded with this filter. For format 1 that is known only if no logic has changed.
fn is_established(step: &LoadContext, filter: &StateFilter) -> bool {
    match (&step.scope.before.fingerprint, step.scope.earlier_design()) {
        (_, Some(design)) => design.filters.contains(&filter.mark),
        (earlier, None) => earlier.as_ref().is_some_and(|it| it.logic == step.scope.fingerprint.logic),
    }
}

/// On a stored row and `new`: the source has dated the stored one later.
fn newer_condition(step: &LoadContext) -> String {
    match step.target.load.is_timed {
        true if step.target.stores_order() => format!("old.{CHANGED_ON} > new.{CHANGED_ON}"),
        true => format!(
            "list_max(list_filter(old.{SEEN}, lambda t: list_contains([n['t'] FOR n IN old.{}], t) IS NOT TRUE)) > new.{CHANGED_ON}",
            Name(NOTES)
        ),
        false => "false".to_owned(),
    }
}

fn findings(step: &LoadContext, rows: &str, stored: &str) -> String {
    let (filters, keys, on_key) = (&step.target.state_filters, names(step.key), step.on_key());
    let [established, new] =
        [true, false].map(|wanted| marks(filters.iter().filter(|it| is_established(step, it) == wanted)));
    let [doubtful, equalities] =
        [false, true].map(|only| marks(filters.iter().filter(|it| !it.has_one_row && (!only || it.is_equality()))));
    let has = |rows: &str, test: &str| format!("EXISTS (SELECT 1 FROM {rows} AS old WHERE {on_key} AND {test})");
    let is_failed = format!("list_contains(new.{FAILS}, old.{FILTER})");
    let passes = format!("len(old.{FAILS}) = 0");
    // A later file of an inbox has the same row again.
    let beside = all([passes.clone()]
        .into_iter()
        .chain(step.target.file_column.iter().map(|_| format!("old.{FILE} = new.{FILE}"))));
    let shared = format!(
        "SELECT {keys}, {FAILS}[1] AS {FILTER},\n  list_contains({equalities}, {FAILS}[1]) OR {} AS \"#sw picks\",\n  {} AS \"#sw is earlier\"\n\
         FROM {FAILING} AS new\nWHERE len({FAILS}) = 1 AND list_contains({doubtful}, {FAILS}[1]) AND {}",
        has(FAILING, &format!("{passes} AND old.{ORDER} = new.{ORDER}")),
        has(FAILING, &format!("{beside} AND old.{ORDER} > new.{ORDER}")),
        has(FAILING, &beside)
    );
    // In a log of changes, a row fails after it has passed. Among a key's several rows, the order is any.
    let several = format!(
        "SELECT * FROM earlier WHERE {FINDING} IN ({PICKS}, {SHARED})\n\
         UNION ALL BY NAME SELECT {FILTER}, {PICKS} AS {FINDING} FROM pairs WHERE \"#sw picks\"\n\
         UNION ALL BY NAME SELECT {keys}, {FILTER}, {SHARED} AS {FINDING} FROM pairs WHERE NOT \"#sw picks\" AND {FILTER} IN (\n  \
         SELECT {FILTER} FROM pairs WHERE \"#sw is earlier\" UNION ALL SELECT {FILTER} FROM earlier WHERE {FINDING} = {SHARED}\n)"
    );
    let latest = format!(
        "SELECT * FROM {FAILING} AS new\nWHERE (len({FAILS}) > 0 OR EXISTS (SELECT 1 FROM earlier AS old WHERE {on_key}) OR len({new}) > 0 OR {})\n  \
         AND list_has_any({FAILS}, (SELECT list(DISTINCT {FILTER}) FROM several WHERE {FINDING} = {PICKS})) IS NOT TRUE\n  AND NOT {}\n\
         QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY {ORDER} DESC, len({FAILS})) = 1",
        has(FAILING, &format!("len(old.{FAILS}) > 0")),
        has("several", &is_failed)
    );
    let unproven = format!(
        "SELECT * FROM (\n  SELECT {keys}, {FILTER} FROM earlier WHERE {FINDING} = {UNPROVEN}\n  \
         UNION SELECT {keys}, unnest({new}) FROM {} WHERE {}\n) AS old\n\
         WHERE NOT EXISTS (SELECT 1 FROM latest AS new WHERE {on_key} AND NOT {is_failed})",
        step.table(),
        all_given(step.key)
    );
    let target = change_set::stored_rows(step);
    let mut had_passed =
        vec![has(&step.table(), "true"), has(FAILING, &passes), has("earlier", &format!("{FINDING} = {LEFT}"))];
    had_passed.extend(carried::key_condition(step));
    if step.target.load.is_timed || step.target.file_column.is_some() {
        // The row that passes may yet arrive late.
        had_passed.push(format!("NOT list_contains({equalities}, {FILTER})"));
    }
    let leaving = format!(
        "SELECT DISTINCT ON ({keys}) {keys}, {FILTER}, {CHANGED_ON}, {} AS {IS_OVERTAKING}\nFROM (SELECT *, unnest({FAILS}) AS {FILTER} FROM latest) AS new\n\
         WHERE NOT {} AND {}\n  AND NOT {}\nORDER BY {keys}, {FILTER}",
        has(FAILING, &passes),
        has("unproven", &format!("old.{FILTER} = new.{FILTER}")),
        any(had_passed),
        has(&target, &newer_condition(step))
    );
    let ctes = [
        cte("Every row, with the filters that it fails.", FAILING, &failing(step, rows)),
        cte(
            "What is known from earlier steps, of the filters that are still there.",
            "earlier",
            &format!("SELECT * FROM {stored} WHERE coalesce(list_contains({established}, {FILTER}), true)"),
        ),
        cte("The rows that fail one filter, and whose key also has a row that passes.", "pairs", &shared),
        cte("Where a filter picks among several rows.", "several", &several),
        cte("Each key's latest row, among those that are its own.", "latest", &latest),
        cte("Editing a filter removes nothing: a key must first be seen to pass it.", "unproven", &unproven),
        cte("The keys whose latest row fails a filter that it used to pass.", "leaving", &leaving),
    ];
    let query = format!(
        "SELECT DISTINCT * FROM several
UNION ALL BY NAME SELECT *, {UNPROVEN} AS {FINDING} FROM unproven
UNION ALL BY NAME SELECT * FROM earlier WHERE {FINDING} = {AGREED}
UNION ALL BY NAME SELECT DISTINCT ON ({keys}) * FROM (
  SELECT *, {LEFT} AS {FINDING} FROM leaving
  UNION ALL BY NAME SELECT * FROM earlier AS old WHERE {FINDING} = {LEFT} AND NOT EXISTS (
    SELECT 1 FROM latest AS new WHERE {on_key} AND len({FAILS}) = 0 AND (new.{CHANGED_ON} < old.{CHANGED_ON}) IS NOT TRUE
  )
  ORDER BY {CHANGED_ON} DESC
)"
    );
    work::with(&ctes, &query)
}

fn is_found(step: &LoadContext) -> bool {
    let needs_widest = step.target.state_filters.iter().any(StateFilter::is_by_key);
    step.compiled.unfiltered.is_some() && (step.compiled.widest.is_some() || !needs_widest)
}

/// A group has also changed when one of its rows has come to fail a filter. Gives the flow's `rows`, with the times,
/// sequences and watermarks that those rows count towards.
pub fn with_times_of_groups(step: &LoadContext, rows: String) -> String {
    let Some(unfiltered) = step.compiled.widest.as_ref().or(step.compiled.unfiltered.as_ref()) else { return rows };
    let orders = |column: &&String| *column == CHANGED_ON || *column == WATERMARK || is_sequence(column);
    let later = |column: &String| {
        let name = Name(column);
        let value = match watermark::data_type(step.flow, step.compiled).filter(|_| column == WATERMARK) {
            Some(to) => {
                format!("if(TRY_CAST(old.{name} AS {to}) > TRY_CAST(new.{name} AS {to}), old.{name}, new.{name})")
            }
            None => format!("greatest(new.{name}, old.{name})"),
        };
        format!("{value} AS {name}")
    };
    let columns: Vec<&String> = step.mapped().iter().filter(orders).collect();
    if columns.is_empty() || !step.flow.branches().any(|branch| branch.is_grouped) {
        return rows;
    }
    let keys = names(step.key);
    subquery(&format!(
        "SELECT new.* REPLACE ({})\nFROM {rows} AS new LEFT JOIN (\n\
         SELECT {keys}, {} FROM {} GROUP BY {keys} HAVING count(*) = 1\n) AS old ON {}",
        joined(columns.iter().copied().map(later), ", "),
        joined(columns.iter().map(|column| format!("max({0}) AS {0}", Name(column))), ", "),
        subquery(unfiltered),
        step.on_key()
    ))
}

/// On a stored row: its key has left a filter.
pub fn left_condition(step: &LoadContext) -> String {
    match is_found(step) {
        true => format!("EXISTS (SELECT 1 FROM {FILTERED} AS new WHERE {FINDING} = {LEFT} AND {})", step.on_key()),
        false => "false".to_owned(),
    }
}

/// On `old`: the source has just given a row of its key that fails a filter. `None` if there are no such filters.
pub fn just_left_condition(step: &LoadContext) -> Option<String> {
    let is_new = format!("{IS_OVERTAKING} IS NOT NULL AND {}", step.on_key());
    is_found(step).then(|| format!("EXISTS (SELECT 1 FROM {FILTERED} AS new WHERE {is_new})"))
}

/// What follows `FROM` to give the source's rows of the keys that have left a filter.
pub fn rows_that_left(step: &LoadContext) -> Option<String> {
    let has_left = format!("SELECT 1 FROM {FILTERED} AS old WHERE {FINDING} = {LEFT} AND {}", step.on_key());
    let is_latest = order::overtaken_condition(step).map(|is_overtaken| format!(" AND NOT {is_overtaken}"));
    let rows = subquery(&tested_rows(step)?);
    Some(format!("{rows} AS new WHERE EXISTS ({has_left}){}", is_latest.unwrap_or_default()))
}

/// On `new`: a later row of its key has left a filter.
pub fn overtaken_condition(step: &LoadContext) -> Option<String> {
    let is_later = if step.target.load.is_timed {
        format!(" AND (old.{CHANGED_ON} < new.{CHANGED_ON}) IS NOT TRUE")
    } else {
        String::new()
    };
    is_found(step).then(|| {
        format!("EXISTS (SELECT 1 FROM {FILTERED} AS old WHERE {FINDING} = {LEFT} AND {}{is_later})", step.on_key())
    })
}

/// Whether no row has ever left the filters of a table that format 1 loaded. `None` for any other.
pub fn unasked_condition(step: &LoadContext) -> Option<String> {
    let is_upgraded = step.scope.fingerprint.design.as_ref()?.is_upgraded;
    (is_found(step) && is_upgraded).then(|| format!("NOT EXISTS (SELECT 1 FROM {FILTERED} WHERE {FINDING} = {AGREED})"))
}

/// The first slice saves what a later step could no longer work out, and the last which keys have left.
pub fn change(step: &LoadContext) -> Option<TableChange> {
    let (table, datastore) = tables::filtered(step.target).filter(|_| is_found(step))?;
    if !step.slice.is_first() && !step.slice.is_last() {
        return None;
    }
    let mut wanted = format!("SELECT * FROM {FILTERED} AS old");
    if step.attempt != Attempt::Direct {
        wanted += &format!(
            " WHERE NOT ({FINDING} = {LEFT} AND EXISTS (SELECT 1 FROM {WORK} AS new WHERE {IS_GOOD} AND {}))",
            step.on_key()
        );
    }
    if let Some(is_unasked) = unasked_condition(step).filter(|_| step.slice.is_last() && !step.starts_empty()) {
        wanted += &format!(
            "\nUNION ALL BY NAME SELECT DISTINCT {AGREED} AS {FINDING} FROM {CHANGES} WHERE {OUTCOME} = {} AND {is_unasked}",
            counted_as(Outcome::Missing)
        );
    }
    let columns = datastore.columns.into_keys().collect();
    Some(replacement(
        ("filtered", "what is known of the filters"),
        &table,
        columns,
        [&sql::table(&table), &subquery(&wanted)],
    ))
}
