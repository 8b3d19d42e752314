//! Keeps the latest change of each key, and changes only rows that differ.

use super::{Diff, missing, tombstones};
use crate::api::{Outcome, Phase, Statement};
use crate::compile::ERRORS;
use crate::flow::{CHANGED_ON, DELETES, is_bookkeeping};
use crate::load::change_set::{INSERT, OP, ROW, Revision, UPDATE, change, counted_as, deletion, with_stored_row};
use crate::load::stage::{FIND_REPEATS, constraints, status};
use crate::load::work::{self, DELETING, IS_GOOD, STATUS, SUPERSEDED, WORK, good_or};
use crate::load::{LoadContext, compare};
use crate::project::{Missing, OnChange, Role, Strategy};
use crate::sql::{Name, aliased, joined, names, subquery};

/// Whether a later change deleted the row's key, where a deletion only marks a row.
const IS_CLOSED: Name = Name("#sw is closed");

pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let others = [deletions(step, stored), late_first_values(step, stored), missing::changes(step, stored, None)];
    let is_alone = others.iter().all(Option::is_none);
    let (bound, recent) = recent_rows(step, stored).unzip();
    let more = if is_alone { with_stored_row(step) } else { String::new() };
    let upserts = upserts(step, recent.as_deref().unwrap_or(stored), &more);
    let query = joined([upserts].into_iter().chain(others.into_iter().flatten()), "\nUNION ALL\n");
    let mut diff = Diff::of_query(step, &query).with_stored_rows(step, is_alone);
    diff.statements.splice(..0, bound);
    diff
}

/// An incremental load mostly meets stored rows that changed lately. One pass over two columns finds the earliest that
/// it can meet, so the other columns are read only for the rows from then on. Gives that pass, and those rows.
fn recent_rows(step: &LoadContext, stored: &str) -> Option<(Statement, String)> {
    if !(step.flow.takes_shortcuts && step.target.stores_order() && step.scope.since.is_some()) {
        return None;
    }
    let sql = format!(
        "SET VARIABLE earliest = (\n  SELECT if(count({CHANGED_ON}) = count(*), coalesce(min({CHANGED_ON}), 'infinity'), NULL)\n  \
         FROM {stored} WHERE {0} IN (SELECT {0} FROM {WORK})\n)",
        Name(step.key.first()?)
    );
    Some((
        Phase::Diff.statement("diff.earliest", "Find the earliest stored row that can be met", sql),
        format!("(FROM {stored} WHERE getvariable('earliest') IS NULL OR {CHANGED_ON} >= getvariable('earliest'))"),
    ))
}

/// `more` follows the select list.
fn upserts(step: &LoadContext, stored: &str, more: &str) -> String {
    let is_new = format!("old.{ROW} IS NULL");
    let order_columns = if step.target.stores_order() { compare::order_columns(step) } else { Vec::new() };
    let deleted = step.role(Role::Deleted).map(|(name, _)| name.0);
    let (mut items, mut differences, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for column in step.stored_columns() {
        let name = Name(column);
        let differs = format!("old.{0} IS DISTINCT FROM new.{0}", compare::exactly(step, column));
        if step.key.contains(column) {
            items.push(format!("new.{name}"));
        } else if order_columns.contains(column) {
            // A row without a time leaves the stored one.
            let value =
                format!("CASE WHEN {is_new} OR new.{CHANGED_ON} IS NOT NULL THEN new.{name} ELSE old.{name} END");
            items.push(aliased(&value, column));
            notes.push(format!("(new.{CHANGED_ON} IS NOT NULL AND {differs})"));
        } else if deleted == Some(column) && step.target.load.deletes {
            // The deletion itself is what counts.
            items.push(format!("new.{name}"));
            differences.push(format!("(NOT new.{IS_CLOSED} AND {differs})"));
            notes.push(differs);
        } else if kept_columns(step).contains(&column) {
            items.push(aliased(&format!("coalesce(old.{name}, new.{name})"), column));
            differences.push(format!("(old.{name} IS NULL AND new.{name} IS NOT NULL)"));
        } else if step.mapped().contains(column) || deleted == Some(column) {
            items.push(format!("new.{name}"));
            (if is_bookkeeping(column) { &mut notes } else { &mut differences }).push(differs);
        } else {
            items.push(format!("old.{name}"));
        }
    }
    let is_older =
        (status::keeps_the_newer(step) && step.target.stores_order()).then(|| compare::older_than_stored(step));
    let if_older = |then: &str| is_older.as_ref().map(|test| format!(" WHEN {test} THEN {then}")).unwrap_or_default();
    // A later change to the same values is no update, but an older one must not pass it afterwards.
    let is_written = compare::any(differences.iter().cloned().chain(notes.iter().cloned()));
    let op = format!("CASE WHEN {is_new} THEN {INSERT}{}\n  WHEN {is_written} THEN {UPDATE} END", if_older("NULL"));
    let if_updated =
        if notes.is_empty() { "ELSE".to_owned() } else { format!("WHEN {} THEN", compare::any(differences)) };
    let outcome = format!(
        "CASE WHEN {is_new} THEN {}{}\n  {if_updated} {} END",
        counted_as(Outcome::Inserted),
        if_older(&counted_as(Outcome::Superseded)),
        counted_as(Outcome::Updated)
    );
    let is_wanted = joined([format!("{OP} IS NOT NULL")].into_iter().chain(is_older), " OR ");
    format!(
        "{}{more}\nFROM {} AS new\nLEFT JOIN {stored} AS old ON {}\nWHERE {IS_GOOD} AND ({is_wanted})",
        change(items, &op, &format!("old.{ROW}"), &outcome),
        incoming(step),
        step.on_key()
    )
}

/// Those that keep the first value that isn't NULL.
fn kept_columns<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    let keeps = |column: &&String| step.target.datastore.columns[*column].on_change == OnChange::Keep;
    step.mapped().iter().filter(keeps).collect()
}

/// On `new`: a row that is good, or would be if no later one had replaced it.
fn sound_condition(step: &LoadContext) -> String {
    let own = step.flow.constraints.iter().filter(|it| !it.depends_on_other_rows());
    let faults = own.map(|it| format!("({})", constraints::violation(step, it).condition));
    let others = [
        step.is_traced().then(|| format!("{} IS NOT NULL", Name(ERRORS))),
        step.target.load.deletes.then(|| DELETES.to_owned()),
    ];
    format!(
        "({IS_GOOD} OR ({STATUS} = {SUPERSEDED} AND {} IS NOT TRUE))",
        compare::any(faults.chain(others.into_iter().flatten()))
    )
}

/// Gives each change of a key the first values among all of its changes in the work table.
pub fn first_values(step: &LoadContext) -> Option<Statement> {
    let (keys, order, is_sound) = (names(step.key), compare::order(step), "\"#sw is sound\"");
    let first = |column: &String| {
        let first = format!("arg_min({}, {order}) FILTER (WHERE {is_sound}) OVER (PARTITION BY {keys})", Name(column));
        aliased(&format!("CASE WHEN {is_sound} THEN {first} ELSE {} END", Name(column)), column)
    };
    let values = joined(kept_columns(step).into_iter().map(first), ", ");
    if values.is_empty() || step.strategy() != Strategy::Merge || !compare::is_ordered(step) {
        return None;
    }
    let rows = format!("(SELECT *, {} AS {is_sound} FROM {WORK} AS new)", sound_condition(step));
    let sql = work::create(WORK, &format!("SELECT * EXCLUDE ({is_sound}) REPLACE ({values})\nFROM {rows} AS new"));
    Some(Phase::Check.statement("check.first_values", "Find each key's first values", sql).only_if(FIND_REPEATS))
}

/// A change that arrives after a later one still fills the columns that keep their first value.
fn late_first_values(step: &LoadContext, stored: &str) -> Option<String> {
    let kept = kept_columns(step);
    if kept.is_empty() || !(status::keeps_the_newer(step) && step.target.stores_order()) {
        return None;
    }
    let value = |column: &String| match (kept.contains(&column), Name(column)) {
        (true, name) => aliased(&format!("coalesce(old.{name}, new.{name})"), column),
        (false, name) => format!("old.{name}"),
    };
    let fills = compare::any(kept.iter().map(|it| format!("(old.{0} IS NULL AND new.{0} IS NOT NULL)", Name(it))));
    let is_written =
        format!("{} AND {} AND NOT {}", good_or(&[DELETING]), step.on_key(), compare::older_than_stored(step));
    let goes = (step.removal() != Missing::Keep).then(|| format!(" AND NOT ({})", missing::missing_condition(step)));
    Some(format!(
        "{}\nFROM (SELECT DISTINCT ON ({}) * FROM {WORK} AS new WHERE {}) AS new JOIN {stored} AS old ON {}\n\
         WHERE {fills} AND NOT EXISTS (SELECT 1 FROM {WORK} AS new WHERE {is_written}){}",
        change(
            step.stored_columns().into_iter().map(value).collect(),
            UPDATE,
            &format!("old.{ROW}"),
            &counted_as(Outcome::Repaired)
        ),
        names(step.key),
        sound_condition(step),
        step.on_key(),
        goes.unwrap_or_default()
    ))
}

/// Once `changed_on` is new or another, no stored row's time may outrank one that the source gives later.
pub fn forget_order(step: &LoadContext, stored: &str) -> Option<(Statement, Revision)> {
    const UNORDERED: &str = "temp.unordered";
    let is_retimed = step.scope.new_columns.iter().chain(&step.scope.changed_columns).any(|it| it == CHANGED_ON);
    if !is_retimed || !step.target.stores_order() {
        return None;
    }
    let value = |column: &String| match column.as_str() {
        CHANGED_ON => aliased("CAST(NULL AS TIMESTAMP)", column),
        _ => format!("old.{}", Name(column)),
    };
    let items = change(
        step.stored_columns().into_iter().map(value).collect(),
        UPDATE,
        &format!("old.{ROW}"),
        "CAST(NULL AS VARCHAR)",
    );
    let query = Revision::numbered(&format!("{items}\nFROM {stored} AS old WHERE {CHANGED_ON} IS NOT NULL"));
    Some((
        Phase::Diff.statement("diff.unorder", "Forget the stored rows' times", work::create(UNORDERED, &query)),
        Revision(UNORDERED),
    ))
}

/// Where a deletion only marks a row, a change before it still gives the row its values.
fn incoming(step: &LoadContext) -> String {
    let stored = |name: Name| format!("(SELECT max(old.{name}) FROM {} AS old WHERE {})", step.table(), step.on_key());
    let Some((name, closed)) = tombstones::closed(step, &format!("gone.{CHANGED_ON}"), &stored) else {
        return WORK.to_owned();
    };
    let on_key = joined(step.key.iter().map(|column| format!("gone.{0} = new.{0}", Name(column))), " AND ");
    subquery(&format!(
        "SELECT new.* REPLACE (CASE WHEN gone.{CHANGED_ON} IS NULL THEN new.{name} ELSE {closed} END AS {name}),\n  \
         gone.{CHANGED_ON} IS NOT NULL AS {IS_CLOSED}\nFROM {WORK} AS new LEFT JOIN {} AS gone ON {on_key}",
        tombstones::TOMBSTONES
    ))
}

/// `None` without `delete_when`.
fn deletions(step: &LoadContext, stored: &str) -> Option<String> {
    if !step.target.load.deletes {
        return None;
    }
    let deleted = counted_as(Outcome::Deleted);
    let rows = format!("FROM {WORK} AS new JOIN {stored} AS old ON {}\nWHERE {STATUS} = {DELETING}", step.on_key());
    let Some((name, closed)) = tombstones::closed(step, &compare::change_time(step), &|name| format!("old.{name}"))
    else {
        return Some(format!("{}\n{rows}{}", deletion(step, &deleted), missing::unless_referred_to(step)));
    };
    let value = |column: &String| if column == name.0 { closed.clone() } else { format!("old.{}", Name(column)) };
    let has_values = format!("EXISTS (SELECT 1 FROM {WORK} AS new WHERE {IS_GOOD} AND {})", step.on_key());
    let op = format!("CASE WHEN NOT {has_values} THEN {UPDATE} END");
    let items = change(step.stored_columns().into_iter().map(value).collect(), &op, &format!("old.{ROW}"), &deleted);
    Some(format!("{items}\n{rows} AND old.{name} IS DISTINCT FROM {closed}"))
}
