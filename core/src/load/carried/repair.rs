//! Stored rows that miss a member. Each is carried with its source values, and takes what its lookups find once they
//! find more. Nothing else in the stored row changes.

use super::{cell, cells, own_rows, source};
use crate::api::{Outcome, Phase, Statement};
use crate::compile::constraint::text_list;
use crate::compile::dataset::settings::period_of;
use crate::compile::trace::{KEY, MISSED, SOURCE};
use crate::compile::{ERRORS, Replay, value_error};
use crate::flow::{CHANGED_ON, ResolvedConstraint, SEEN, is_bookkeeping};
use crate::load::change_set::{DELETE, INSERT, OP, OUTCOME, ROW, Revision, UPDATE, counted_as};
use crate::load::strategy::dimension;
use crate::load::work::{self, IS_GOOD, WORK, cte, qualified};
use crate::load::{LoadContext, RunMode, compare};
use crate::project::{OnChange, Role, Strategy};
use crate::sql::{Name, aliased, joined, names, select, subquery};

/// Each stored row that has a carried one, as it is once repaired.
const REPAIRS: &str = "temp.repairs";
const ID: Name = Name("#sw id");
const TIME: Name = Name("#sw time");
/// The column `missed` of a carried row.
const ONLY: Name = Name("#sw only");
/// A group may fall into several rows. These are a row's number among them, and how many there are.
const NUMBER: Name = Name("#sw number");
const ROWS: Name = Name("#sw rows");
const DIFFERS: Name = Name("#sw differs");
const IS_SOUND: Name = Name("#sw is sound");
/// Its new key is stored and the source gave that key too, whose row therefore holds this one.
const IS_ABSORBED: Name = Name("#sw is absorbed");
/// The source showed a dimension's version again with this row, at a later time than its first.
const IS_LATER: Name = Name("#sw is later");
/// The carried row gives way to what the flow made of it now.
const IS_RENEWED: Name = Name("#sw is renewed");

fn is_due(step: &LoadContext) -> bool {
    step.compiled.repair.is_some()
        && step.scope.mode != RunMode::Verify
        && !step.starts_empty()
        && step.slice.is_first()
}

fn declared<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    step.stored_columns().into_iter().filter(|column| !is_bookkeeping(column)).collect()
}

/// The columns that a repair may change. A member's key and its parent say which member it is and where.
fn looked_up<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    let is_fixed = |column: &String| {
        step.strategy().has_members()
            && (step.key.contains(column) || step.role(Role::Parent).is_some_and(|(it, _)| it.0 == column))
    };
    step.flow.looked_up_columns().filter(|column| !is_fixed(column)).collect()
}

pub fn repair(step: &LoadContext, stored: &str) -> Option<(Statement, Revision)> {
    if !is_due(step) {
        return None;
    }
    let ctes = [
        cte("The carried rows, as they were loaded.", "waiting", &waiting(step)),
        cte("Each stored row that still is one of them.", "paired", &paired(step, stored)),
        cte(
            "With what the flow makes of its source values now.",
            "repaired",
            &repaired(step, step.compiled.repair.as_ref()?),
        ),
        cte("A row stays as it is while its repair would break a constraint.", "checked", &checked(step, stored)),
    ];
    let is_applied = format!("bool_and({IS_SOUND}) OVER (PARTITION BY {ID})");
    let op = format!(
        "CASE WHEN {IS_LATER} OR NOT {is_applied} THEN NULL\n  WHEN {NUMBER} > 1 THEN CASE WHEN NOT {IS_ABSORBED} THEN {INSERT} END\n  \
         WHEN {IS_ABSORBED} THEN {DELETE} WHEN {DIFFERS} THEN {UPDATE} END"
    );
    let is_renewed =
        format!("{is_applied} AND bool_or({DIFFERS} OR {ROWS} > 1 OR NOT {MISSED}) OVER (PARTITION BY {ID})");
    let decided = format!(
        "SELECT * REPLACE (CASE WHEN {NUMBER} = 1 THEN {ROW} END AS {ROW}),\n  {op} AS {OP},\n  {is_renewed} AS {IS_RENEWED}\nFROM checked"
    );
    // A member counts once, in however many of its versions it is repaired.
    let is_counted = match step.strategy().has_members() {
        true => format!("row_number() OVER (PARTITION BY {ID} ORDER BY {OP} NULLS LAST) = 1"),
        false => "true".to_owned(),
    };
    let query = format!(
        "SELECT *, CASE WHEN {OP} IS NULL OR NOT {is_counted} THEN NULL WHEN {OP} = {DELETE} THEN {}\n  WHEN {} THEN {} ELSE {} END AS {OUTCOME}\nFROM {} AS old",
        counted_as(Outcome::Missing),
        is_given(step),
        counted_as(Outcome::Updated),
        counted_as(Outcome::Repaired),
        subquery(&decided)
    );
    let sql = work::create(REPAIRS, &work::with(&ctes, &Revision::numbered(&query)));
    Some((Phase::Diff.statement("diff.repair", "Look up again the rows that miss a member", sql), Revision(REPAIRS)))
}

/// On `old`: a good row of the work table has its key.
fn is_given(step: &LoadContext) -> String {
    match step.key {
        [] => "false".to_owned(),
        _ => format!("EXISTS (SELECT 1 FROM {WORK} AS new WHERE {IS_GOOD} AND {})", step.on_key()),
    }
}

fn waiting(step: &LoadContext) -> String {
    let typed = |name: &String| {
        let text = cell("cells", name, &step.target.datastore.columns[name]);
        aliased(&format!("TRY_CAST({text} AS {})", step.data_type(name)), name)
    };
    let mut items = vec![format!(
        "kept.id AS {ID}, kept.missed AS {ONLY}, TRY_CAST(kept.cells['{CHANGED_ON}'] AS TIMESTAMP) AS {TIME}"
    )];
    items.extend(declared(step).into_iter().map(typed));
    format!("{}\nFROM {} AS kept", select(&items), own_rows(step, "status = 'missing'"))
}

/// A stored row takes the latest carried row that has its key and what its lookups found, and isn't later than it.
/// Without a key, equal rows pair up one by one.
fn paired(step: &LoadContext, stored: &str) -> String {
    let columns =
        format!("{}, old.{ROW}, new.{ID}, new.{ONLY}, new.{TIME}", qualified("old", step.stored_columns()).join(", "));
    if step.key.is_empty() {
        let (values, is_same) = (names(declared(step)), compare::all_equal(step, declared(step)));
        return format!(
            "SELECT {columns}, false AS {IS_LATER}
FROM (
  SELECT *, row_number() OVER (PARTITION BY {values} ORDER BY {ROW}) AS {NUMBER} FROM {stored} AS old
  WHERE EXISTS (SELECT 1 FROM waiting AS new WHERE {is_same})
) AS old
JOIN (SELECT *, row_number() OVER (PARTITION BY {values} ORDER BY {ID}) AS {NUMBER} FROM waiting) AS new
  ON {is_same} AND old.{NUMBER} = new.{NUMBER}"
        );
    }
    let mut tests = vec![step.on_key(), compare::all_equal(step, looked_up(step))];
    let has_history =
        looked_up(step).iter().any(|column| step.target.datastore.columns[*column].on_change == OnChange::AddRow);
    let (mut is_later, mut per_time) = ("false".to_owned(), String::new());
    match (step.strategy(), step.target.period_column()) {
        (Strategy::Snapshot, Some(period)) => {
            let own_period = period_of(&format!("new.{TIME}"), step.target.load.grain.unwrap_or_default());
            tests.push(format!("new.{TIME} >= old.{CHANGED_ON} AND {own_period} <= old.{}", Name(period)));
        }
        // Later rows of a version may have missed other members than the one that started it.
        (Strategy::Dimension, _) if has_history => {
            let start = format!("list_min(old.{SEEN})");
            let own = format!("coalesce({}, new.{TIME})", dimension::observed_at(step, "old", &format!("new.{TIME}")));
            tests.push(dimension::spans::seen_condition(step, &own));
            (is_later, per_time) = (format!("{own} > {start}"), format!(", {own}"));
        }
        _ => {}
    }
    let keeps_times = step.strategy() == Strategy::Snapshot || step.strategy().has_members();
    let latest = if keeps_times { format!("new.{TIME} DESC, new.{ID}") } else { format!("new.{ID}") };
    format!(
        "SELECT {columns}, {is_later} AS {IS_LATER}\nFROM {stored} AS old JOIN waiting AS new ON {}\nQUALIFY row_number() OVER (PARTITION BY old.{ROW}{per_time} ORDER BY {latest}) = 1",
        tests.join("\n  AND ")
    )
}

fn repaired(step: &LoadContext, replay: &Replay) -> String {
    let looked_up = looked_up(step);
    let (mut items, mut changes, mut is_sound) = (Vec::new(), Vec::new(), vec![format!("new.{KEY} IS NOT NULL")]);
    for column in step.stored_columns() {
        let (name, error) = (Name(column), value_error::of_column(column));
        let takes_new = match looked_up.contains(&column) {
            _ if !step.mapped().contains(column) || is_bookkeeping(column) => None,
            true => Some(format!("({ROWS} > 1 OR ({error}.is_absent IS NOT TRUE AND {}))", has_missed(step, column))),
            false => Some(format!("{ROWS} > 1")),
        };
        let Some(takes_new) = takes_new else {
            items.push(format!("old.{name}"));
            continue;
        };
        items.push(aliased(&format!("CASE WHEN {takes_new} THEN new.{name} ELSE old.{name} END"), column));
        changes.push(format!("({takes_new} AND {})", compare::any_differs(step, [column])));
        is_sound.push(format!("NOT ({takes_new} AND {error} IS NOT NULL)"));
    }
    items.extend([
        format!("old.{ROW}, old.{ID}, old.{ONLY}, old.{TIME}, old.{IS_LATER}, coalesce(new.{NUMBER}, 1) AS {NUMBER}, new.{ROWS}, new.{SOURCE}"),
        // What can't be looked up in this design may be in the next.
        format!(
            "new.{MISSED} OR list_bool_or([f['is_absent'] FOR f IN new.{} IF list_contains({}, f['name'])]) IS TRUE AS {MISSED}",
            Name(ERRORS),
            text_list(&looked_up)
        ),
        format!("{} AS {DIFFERS}", compare::any(changes)),
        format!("{} AS {IS_SOUND}", is_sound.join("\n  AND ")),
    ]);
    let rows = subquery(&replay.query(&own_rows(step, "status = 'missing'")));
    let order = names(declared(step).into_iter().filter(|column| step.mapped().contains(column)));
    format!(
        "{}\nFROM paired AS old\nLEFT JOIN (\n  SELECT {}, {}, {KEY}, {SOURCE}, {MISSED},\n    \
         row_number() OVER (PARTITION BY {KEY} ORDER BY {order}) AS {NUMBER}, count(*) OVER (PARTITION BY {KEY}) AS {ROWS}\n  \
         FROM {rows}\n) AS new ON new.{KEY} = CAST(old.{ID} AS VARCHAR)",
        select(&items),
        names(step.mapped()),
        Name(ERRORS),
    )
}

/// Format 1 didn't keep what the other lookups had found, so there a column changes only if one of its own had missed.
fn has_missed(step: &LoadContext, column: &String) -> String {
    let mappings = step.flow.body.branches.iter().flat_map(|branch| branch.mappings.iter().map(move |it| (branch, it)));
    let own = mappings.filter(|(_, mapping)| mapping.column == *column);
    let lookups: Vec<_> = own.flat_map(|(branch, mapping)| branch.lookups_behind([&mapping.value])).collect();
    if lookups.iter().all(|(_, lookup)| lookup.is_ranged()) {
        return "true".to_owned();
    }
    format!(
        "coalesce(list_has_any(old.{ONLY}, [{}]), true)",
        joined(lookups.iter().map(|(position, _)| position), ", ")
    )
}

fn checked(step: &LoadContext, stored: &str) -> String {
    let looked_up = looked_up(step);
    let is_at_stake = |columns: &[String]| columns.iter().any(|column| looked_up.contains(&column));
    // The rows among which a repaired one will stand. Versions and periods of one key are one row to a constraint.
    let peers = |columns: &[String]| {
        let own = step.key.iter().chain(columns.iter().filter(|column| !step.key.contains(column)));
        format!(
            "(SELECT {distinct}* FROM (\n  SELECT {own} FROM repaired\n  \
             UNION ALL SELECT {own} FROM {stored} AS old WHERE {} AND NOT EXISTS (SELECT 1 FROM paired AS new WHERE new.{ROW} = old.{ROW})\n  \
             UNION ALL SELECT {own} FROM {WORK} WHERE {IS_GOOD}))",
            step.current_condition(),
            own = names(own),
            distinct = if step.key.is_empty() { "" } else { "DISTINCT " },
        )
    };
    let broken = |constraint: &ResolvedConstraint| {
        let condition = step.compiled.violation(constraint, &peers).condition;
        if is_at_stake(&constraint.columns) {
            format!("({condition})")
        } else {
            format!("({ROWS} > 1 AND {condition})")
        }
    };
    let applies = |it: &&ResolvedConstraint| is_at_stake(&it.columns) || !it.depends_on_other_rows();
    let mut faults: Vec<String> = step.flow.constraints.iter().filter(applies).map(broken).collect();
    let mut is_absorbed = "false".to_owned();
    if is_at_stake(step.key) {
        let row_key = step.target.row_key();
        let is_taken = format!(
            "EXISTS (SELECT 1 FROM {stored} AS old WHERE {} AND old.{ROW} <> new.{ROW})",
            compare::all_equal(step, &row_key)
        );
        if step.strategy() == Strategy::Merge {
            let is_given = format!("EXISTS (SELECT 1 FROM {WORK} AS old WHERE {IS_GOOD} AND {})", step.on_key());
            is_absorbed = format!("({is_taken} AND {is_given})");
        }
        faults.push(format!(
            "(({is_taken} OR count(*) OVER (PARTITION BY {}) > 1) AND NOT {is_absorbed})",
            names(&row_key)
        ));
    }
    format!(
        "SELECT * REPLACE ({IS_SOUND} AND {} IS NOT TRUE AS {IS_SOUND}), {is_absorbed} AS {IS_ABSORBED}\nFROM repaired AS new",
        compare::any(faults)
    )
}

/// As a subquery: the later rows of the versions that are repaired, in the stored columns and with their own times in
/// [`CHANGED_ON`]. They are incoming rows to the dimension's diff, since each may start a version.
pub fn later_rows(step: &LoadContext) -> Option<String> {
    let query = format!(
        "SELECT {}, {TIME} AS {CHANGED_ON} FROM {REPAIRS}\nQUALIFY {IS_LATER} AND {IS_SOUND} AND bool_or({DIFFERS}) OVER (PARTITION BY {ROW})",
        names(step.stored_columns())
    );
    (is_due(step) && step.strategy() == Strategy::Dimension).then(|| subquery(&query))
}

/// Whether this slice repairs any row. `None` if it can't.
pub fn repaired_condition(step: &LoadContext) -> Option<String> {
    is_due(step).then(|| format!("EXISTS (SELECT 1 FROM {REPAIRS} WHERE {OP} IS NOT NULL)"))
}

/// On `new`: the stored row with its key is carried.
pub fn paired_condition(step: &LoadContext) -> String {
    match is_due(step) {
        true => format!("EXISTS (SELECT 1 FROM {REPAIRS} AS old WHERE {})", step.on_key()),
        false => "false".to_owned(),
    }
}

/// The parts of a query that forgets the carried rows which are repaired or no longer stored, and adds the new ones.
pub(super) fn changes(step: &LoadContext) -> Vec<String> {
    let earlier = own_rows(step, "status = 'missing'");
    // A reload writes every row of an append again.
    let goes_on = is_due(step) && !(step.strategy() == Strategy::Append && step.scope.is_reload());
    let mut parts = Vec::new();
    if step.scope.before.carried.missing && step.slice.is_first() {
        let unless_kept = format!(" WHERE id NOT IN (SELECT {ID} FROM {REPAIRS} WHERE {IS_RENEWED} IS NOT TRUE)");
        parts.push(format!("SELECT id, {DELETE} AS {OP} FROM {earlier}{}", if goes_on { &unless_kept } else { "" }));
    }
    if !step.flow.can_miss_members() {
        return parts;
    }
    let cells = |time: String| {
        let texts =
            declared(step).into_iter().map(|column| (column.as_str(), format!("CAST({} AS VARCHAR)", Name(column))));
        cells(texts.chain([(CHANGED_ON, format!("CAST({time} AS VARCHAR)"))]))
    };
    let mut is_new = format!("{IS_GOOD} AND {MISSED}");
    if step.strategy() == Strategy::Append && !step.key.is_empty() && !step.scope.is_reload() {
        // An append skips a row whose key is stored. That row counts only if it is what is stored, and isn't carried yet.
        let is_same = format!("{} AND {}", step.on_key(), compare::all_equal(step, looked_up(step)));
        is_new += &format!(" AND EXISTS (SELECT 1 FROM {} AS old WHERE {is_same})", step.table());
        is_new
            .extend(is_due(step).then(|| format!(" AND NOT EXISTS (SELECT 1 FROM {REPAIRS} AS old WHERE {is_same})")));
    }
    let mut rows = format!(
        "SELECT {} AS cells,\n  {} AS source, CAST(NULL AS INTEGER[]) AS missed, 0 AS age\nFROM {WORK} AS new WHERE {is_new}",
        cells(compare::change_time(step)),
        source(step)
    );
    if goes_on {
        rows += &format!(
            "\nUNION ALL\nSELECT DISTINCT ON ({ID}, {NUMBER}) {}, CAST(to_json({SOURCE}) AS VARCHAR), {ONLY}, {ID}\n\
             FROM {REPAIRS} WHERE {IS_RENEWED} AND {MISSED} AND NOT {IS_ABSORBED}",
            cells(TIME.to_string())
        );
    }
    parts.push(format!(
        "SELECT (SELECT coalesce(min(id), 0) FROM {earlier}) - row_number() OVER (ORDER BY age = 0, age DESC) AS id,\n  \
         'missing' AS status, {} AS run, cells, source, missed, {INSERT} AS {OP}\nFROM {}",
        step.run,
        subquery(&rows)
    ));
    parts
}
