//! A strategy of the project's own. Its query proposes the changes, and they are held to all that a built-in strategy
//! promises before they become the change set.

use super::{Diff, missing};
use crate::api::{Effect, Outcome, Phase, Statement};
use crate::compile::constraint::{all_given, same_key};
use crate::compile::conversion::Conversion;
use crate::compile::convert::Manner;
use crate::compile::field::Field;
use crate::compile::own::{INCOMING, OwnQuery, STORED};
use crate::compile::{default_rows, value_error};
use crate::fix::Control;
use crate::flow::{OPERATION, OwnChanges, Parent, ResolvedConstraint, Test};
use crate::load::change_set::{CHANGES, DELETE, INSERT, OP, OUTCOME, ROW, UPDATE, change, counted_as};
use crate::load::work::{self, CORRECTED, DISMISSED, IS_GIVEN, IS_GOOD, WORK, cte, none_of};
use crate::load::{LoadContext, compare};
use crate::project::Role;
use crate::sql::{Name, Text, aliased, all, any, names, select, subquery};

/// The query's rows in the target's types, with [`OP`] and [`PROBLEM`].
const PROPOSED: &str = "temp.\"#sw proposed\"";
/// The same for the rows that the source gave in this run, without the carried ones.
const PROPOSED_FOR_GIVEN: &str = "temp.\"#sw proposed for given\"";
/// Says which of the row's values doesn't fit its column.
const PROBLEM: Name = Name("#sw problem");

pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let Some((own, query)) = step.target.own.as_deref().zip(step.compiled.own.as_ref()) else {
        let sql = format!("SELECT {}", Text("the strategy has errors"));
        return Diff::located(
            step,
            vec![Phase::Diff.statement("diff.own", "Run the strategy", sql).with(Effect::Guard)],
        );
    };
    let proposal = work::create(PROPOSED, &proposed(step, own, query, stored, IS_GOOD));
    let mut plan = vec![Phase::Diff.statement("diff.own", format!("Run the strategy {}", own.name), proposal)];
    plan.extend(check_proposal(step, own, stored));
    if step.compiled.retry.is_some() {
        let rows = proposed(step, own, query, stored, &format!("{IS_GOOD} AND {IS_GIVEN}"));
        let name = "Run it without the carried rows, which delete no other row";
        plan.push(Phase::Diff.statement("diff.own.given", name, work::create(PROPOSED_FOR_GIVEN, &rows)));
    }
    let name = "Complete its changes from the stored rows";
    plan.push(Phase::Diff.statement("diff.changes", name, work::create(CHANGES, &changes(step, query, stored))));
    plan.extend(own.constraints.iter().map(|constraint| check_constraint(step, own, constraint, stored)));
    plan.extend(check_for_rows(step, stored));
    plan.push(count_used_rows(step));
    Diff::located(step, plan)
}

/// `is_incoming` picks the rows of the work table.
fn proposed(step: &LoadContext, own: &OwnChanges, query: &OwnQuery, stored: &str, is_incoming: &str) -> String {
    let (mut given, mut items, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for Field { name, data_type, .. } in &query.columns {
        let to = &step.target.datastore.columns[name].data_type;
        let conversion = Conversion { column: name, from: data_type, to, manner: Manner::Rounded };
        // An enum is taken as its text.
        given.push(aliased(&format!("CAST({} AS {data_type})", Name(name)), name));
        items.push(aliased(&conversion.or_null(), name));
        let is_needed = if step.key.contains(name) { String::new() } else { format!("{OP} <> {DELETE} AND ") };
        let problem =
            format!("{} || {}", value_error::values([name.as_str()]), Text(&format!(", which doesn't fit {to}")));
        problems.extend(conversion.fails().map(|fails| format!("CASE WHEN {is_needed}{fails} THEN {problem} END")));
    }
    given.push(aliased(&format!("lower(CAST({} AS VARCHAR))", Name(OPERATION)), OP.0));
    items.extend([
        OP.to_string(),
        aliased(&value_error::first(problems).unwrap_or("NULL::VARCHAR".to_owned()), PROBLEM.0),
    ]);
    let tables = [
        cte(
            "Each key's good row.",
            &INCOMING.to_string(),
            &format!("SELECT {} FROM {WORK} WHERE {is_incoming}", names(&own.incoming)),
        ),
        cte("The target.", &STORED.to_string(), &format!("SELECT {} FROM {stored}", names(&own.stored))),
    ];
    let given = subquery(&format!("{}\nFROM {}", select(&given), subquery(&query.sql)));
    work::with(&tables, &format!("{}\nFROM {given}", select(&items)))
}

/// It fails the step with the first of the messages that these rows give, which follow `FROM`.
fn guard(own: &OwnChanges, (id, name): (&str, &str), message: &str, rows: &str) -> Statement {
    let sql = format!(
        "SELECT {} || {message}\nFROM {rows}\nORDER BY 1 LIMIT 1",
        Text(&format!("the strategy `{}` ", own.name))
    );
    Phase::Diff.statement(&format!("diff.own.{id}"), name, sql).with(Effect::Guard)
}

fn shown_key(step: &LoadContext) -> String {
    value_error::values(step.key.iter().map(String::as_str))
}

/// On a row called `new`: its key is that of one of these rows.
fn is_among(step: &LoadContext, rows: &str, condition: &str) -> String {
    format!("EXISTS (SELECT 1 FROM {rows} AS old WHERE {condition} AND {})", step.on_key())
}

fn check_proposal(step: &LoadContext, own: &OwnChanges, stored: &str) -> [Statement; 3] {
    let (key, has_key) = (shown_key(step), all_given(step.key));
    let is_known = format!("coalesce({OP} IN ({INSERT}, {UPDATE}, {DELETE}), false)");
    let malformed = format!(
        "CASE WHEN NOT {is_known} THEN {} || coalesce('''' || {OP} || '''', 'NULL') || ' for ' || {key} || ', and it must be insert, update or delete'
  WHEN {PROBLEM} IS NOT NULL THEN 'gives ' || {PROBLEM} || ', for ' || {key}
  ELSE 'gives a row without its key: ' || {key} END",
        Text(&format!("gives the {OPERATION} "))
    );
    let are_malformed = format!("{PROPOSED} WHERE NOT {is_known} OR {PROBLEM} IS NOT NULL OR NOT ({has_key})");
    let are_repeated = format!("{PROPOSED} GROUP BY {} HAVING count(*) > 1", names(step.key));
    let misplaced = format!(
        "{OP} || 's the row ' || {key} || if({OP} = {INSERT}, ', which is stored already', ', which is not stored')"
    );
    let are_misplaced = format!("{PROPOSED} AS new WHERE ({OP} = {INSERT}) = {}", is_among(step, stored, "true"));
    [
        guard(own, ("values", "Check its operations and values"), &malformed, &are_malformed),
        guard(
            own,
            ("repeats", "Check that no key changes twice"),
            &format!("'gives ' || count(*) || ' changes of ' || {key}"),
            &are_repeated,
        ),
        guard(own, ("keys", "Check its keys against the stored ones"), &misplaced, &are_misplaced),
    ]
}

/// A column that the query leaves out keeps its stored value, and an update that changes nothing is none.
fn changes(step: &LoadContext, query: &OwnQuery, stored: &str) -> String {
    let given: Vec<&String> = query.columns.iter().map(|field| &field.name).collect();
    let deleted = step.role(Role::Deleted);
    let value = |column: &String| {
        let name = Name(column);
        let value = match given.contains(&column) {
            true => format!("CASE WHEN new.{OP} = {DELETE} THEN old.{name} ELSE new.{name} END"),
            false => format!("old.{name}"),
        };
        match deleted.filter(|(own, _)| own.0 == column) {
            Some((_, data_type)) => aliased(&format!("coalesce({value}, {})", default_rows::live(data_type)), column),
            None => aliased(&value, column),
        }
    };
    let is_live = |row: &str| default_rows::is_live(&step.target.datastore, row).unwrap_or_default();
    let closes = deleted.filter(|(name, _)| given.iter().any(|own| *own == name.0));
    let closes = closes.map(|_| format!("(new.{OP} = {UPDATE} AND {} AND NOT ({}))", is_live("old."), is_live("new.")));
    let goes = any([format!("new.{OP} = {DELETE}")].into_iter().chain(closes));
    let [inserted, gone, updated] = [Outcome::Inserted, Outcome::Missing, Outcome::Updated].map(counted_as);
    let outcome = format!("CASE WHEN new.{OP} = {INSERT} THEN {inserted} WHEN {goes} THEN {gone} ELSE {updated} END");
    let mut conditions = vec![format!("(new.{OP} <> {UPDATE} OR {})", compare::any_differs(step, &given))];
    conditions.extend(spared_condition(step, &goes).map(|is_spared| format!("NOT {is_spared}")));
    if !step.scope.referrers.is_empty() {
        conditions.push(format!("(new.{OP} <> {DELETE} OR (true{}))", missing::unless_referred_to(step)));
    }
    format!(
        "{}\nFROM {PROPOSED} AS new LEFT JOIN {stored} AS old ON {}\nWHERE {}",
        change(
            step.stored_columns().into_iter().map(value).collect(),
            &format!("new.{OP}"),
            &format!("old.{ROW}"),
            &outcome
        ),
        step.on_key(),
        conditions.join("\n  AND ")
    )
}

/// On a change, `new`. The query takes a key for absent whose row was rejected or waits, so its stored row stays as it
/// is. If the key of a reject can't be read, no absent row goes. Nor does one go because of a carried row, which comes
/// without the rows that it was sent with. `None` where no row can be in that state.
fn spared_condition(step: &LoadContext, goes: &str) -> Option<String> {
    let unread = format!("{IS_GIVEN} AND {} AND NOT ({})", none_of(&[DISMISSED, CORRECTED]), all_given(step.key));
    let is_absent = format!("new.{OP} <> {INSERT} AND NOT {}", is_among(step, WORK, IS_GOOD));
    let is_held = is_among(step, WORK, &format!("{IS_GIVEN} AND {}", none_of(&[CORRECTED])));
    let mut doubts = vec![format!("EXISTS (SELECT 1 FROM {WORK} WHERE {unread})")];
    if step.compiled.retry.is_some() {
        doubts.push(format!("NOT {}", is_among(step, PROPOSED_FOR_GIVEN, &format!("old.{OP} = new.{OP}"))));
    }
    step.is_traced().then(|| format!("({is_absent} AND ({is_held} OR ({goes} AND ({}))))", doubts.join(" OR ")))
}

/// A row that the query has computed has no source row to reject, so it fails the step.
fn check_constraint(step: &LoadContext, own: &OwnChanges, constraint: &ResolvedConstraint, stored: &str) -> Statement {
    let is_written = format!("{OP} <> {DELETE}");
    let unchanged =
        format!("{stored} AS old WHERE NOT EXISTS (SELECT 1 FROM {CHANGES} AS new WHERE new.{ROW} = old.{ROW})");
    let afterwards = |columns: &[String]| {
        subquery(&format!(
            "SELECT {0} FROM {CHANGES} WHERE {is_written}\nUNION ALL\nSELECT {0} FROM {unchanged}",
            names(columns)
        ))
    };
    let violation = step.compiled.violation(constraint, &afterwards);
    let mut rows = format!("SELECT {} FROM {CHANGES} WHERE {is_written}", names(&own.stored));
    if let Test::Reference { parent: Parent::Itself, key, .. } = &constraint.test {
        let loses_parent =
            format!("SELECT 1 FROM {CHANGES} AS new WHERE {OP} = {DELETE} AND {}", same_key(key, &constraint.columns));
        rows += &format!("\nUNION ALL\nSELECT {} FROM {unchanged} AND EXISTS ({loses_parent})", names(&own.stored));
    }
    let start = Text(&format!("would break {} in the row ", constraint.name)).to_string();
    let message = format!("{start} || {} || ': ' || {}", shown_key(step), violation.reason);
    let name = format!("Check its rows for {}: {}", constraint.name, constraint.describe());
    guard(own, ("constraint", &name), &message, &format!("{} AS new WHERE {}", subquery(&rows), violation.condition))
}

/// The guard against emptying the target because a file or a table was empty.
fn check_for_rows(step: &LoadContext, stored: &str) -> Option<Statement> {
    let message = format!(
        "the flow gives no rows, which would empty {}: set allow_empty if that is meant",
        step.target.reference
    );
    let open = format!("(SELECT count(*) FROM {stored} AS old WHERE {})", step.undeleted_condition());
    // A carried row says nothing of the source, though it may keep its own stored row.
    let is_given = if step.is_traced() { format!(" AND {IS_GIVEN}") } else { String::new() };
    let kept = format!("(SELECT count(*) FROM {WORK} WHERE {IS_GOOD})");
    let conditions = [
        format!("NOT EXISTS (SELECT 1 FROM {WORK} WHERE {}{is_given})", none_of(&[DISMISSED, CORRECTED])),
        format!(
            "(SELECT count(*) FROM {CHANGES} WHERE {OUTCOME} = {}) >= greatest({open} - {kept}, 1)",
            counted_as(Outcome::Missing)
        ),
    ];
    let sql = format!("SELECT {}\nWHERE {}", Text(&message), all(conditions));
    let guard = Phase::Diff.statement("diff.own.rows", "Check that there are rows", sql).with(Effect::Guard);
    (!step.target.load.allow_empty && !step.scope.is_target_empty).then(|| guard.mended_by(Control::AllowEmpty))
}

/// The query may change keys that have no incoming row, so its changes don't tell how many of those were unchanged.
fn count_used_rows(step: &LoadContext) -> Statement {
    let sql = format!(
        "SELECT {}, NULL, CAST(count(*) AS VARCHAR) FROM {CHANGES} AS new WHERE {}",
        counted_as(Outcome::Effective),
        is_among(step, WORK, IS_GOOD)
    );
    Phase::Diff.statement("diff.own.count", "Count the incoming rows that changed something", sql).with(Effect::Counts)
}
