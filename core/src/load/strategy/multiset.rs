//! The diff where no key pairs rows up: an aggregate's, and that of a table without a key. Rows are compared whole.

use super::Diff;
use crate::api::{Outcome, Phase, Statement};
use crate::flow::{Level, is_bookkeeping};
use crate::load::change_set::{CHANGES, DELETE, INSERT, ROW, UPDATE, change, counted_as, with_stored_row};
use crate::load::stage::span;
use crate::load::work::{self, DISMISSED, IS_GOOD, IS_REJECTED, STATUS, WAITING, WORK, cte};
use crate::load::{LoadContext, compare};
use crate::sql::{Name, aliased, joined, names};

/// How many more times the work table has a row than the target.
const SURPLUS: Name = Name("#sw surplus");
const COUNT_TWINS: &str = "diff.count_twins";
const NUMBER: Name = Name("#sw number");

/// On a stored row: this step decides whether it stays.
pub fn scope_condition(step: &LoadContext) -> String {
    match span::condition(step) {
        Some(condition) if step.scope.rebuild.is_some() => condition,
        _ => "true".to_owned(),
    }
}

fn values<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    step.mapped().iter().filter(|column| !is_bookkeeping(column)).collect()
}

/// An aggregate's key, or else what it is grouped by. For any other target, the whole row.
fn groups<'a>(step: &LoadContext<'a>) -> Vec<&'a String> {
    let mappings = || step.flow.body.branches.iter().flat_map(|branch| &branch.mappings);
    let is_grouping = |column: &&String| {
        step.scope.rebuild.is_none() || mappings().all(|it| it.column != **column || it.value.level() == Level::Row)
    };
    if step.key.is_empty() { values(step).into_iter().filter(is_grouping).collect() } else { step.key.iter().collect() }
}

/// A row that comes and one that goes are an update if they are of one group.
pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let (columns, group, in_scope) = (names(values(step)), names(groups(step)), scope_condition(step));
    let exact = values(step).into_iter().filter(|column| !compare::exact_cast(step, column).is_empty());
    let exact = joined(exact.map(|column| format!(", {}", compare::exactly(step, column))), "");
    let same_group = compare::all_equal(step, groups(step));
    let mut differing = format!(
        "SELECT {columns}, CAST(sum({SURPLUS}) AS BIGINT) AS {SURPLUS}
FROM (
  SELECT {columns}, 1 AS {SURPLUS} FROM {WORK} WHERE {IS_GOOD}
  UNION ALL SELECT {columns}, -1 FROM {stored} WHERE {in_scope}
)
GROUP BY {columns}{exact} HAVING sum({SURPLUS}) <> 0"
    );
    if step.scope.deliveries.has_others {
        // A row that the flow doesn't give may be another file's.
        differing += &format!(" AND sum({SURPLUS}) > 0");
    }
    if step.is_traced() {
        differing = format!(
            "SELECT * FROM (\n{differing}\n) AS old\n\
             WHERE NOT EXISTS (SELECT 1 FROM {WORK} AS new WHERE ({IS_REJECTED} OR {STATUS} IN ({DISMISSED}, {WAITING})) AND {same_group})"
        );
    }
    let numbered =
        |rows: String| format!("SELECT *, row_number() OVER (PARTITION BY {group}) AS {NUMBER}\nFROM (\n{rows}\n)");
    let coming = format!("SELECT {columns}, unnest(range({SURPLUS})) FROM differing WHERE {SURPLUS} > 0");
    let going = format!(
        "SELECT old.* FROM (SELECT * FROM {stored} WHERE {in_scope}) AS old JOIN differing AS new ON new.{SURPLUS} < 0 AND {}\n\
         QUALIFY row_number() OVER (PARTITION BY {}) <= -new.{SURPLUS}",
        compare::all_equal(step, values(step)),
        joined(values(step).into_iter().map(|column| format!("old.{}", compare::exactly(step, column))), ", ")
    );
    let ctes = [
        cte(
            "The rows that one side has more often. A group whose row is rejected, or waits, stays as it is.",
            "differing",
            &differing,
        ),
        cte("Those that the target lacks.", "coming", &numbered(coming)),
        cte("Those that it has too many of.", "going", &numbered(going)),
    ];
    let by_side = |[inserted, deleted, updated]: [&str; 3]| {
        format!(
            "CASE WHEN old.{NUMBER} IS NULL THEN {inserted} WHEN new.{NUMBER} IS NULL THEN {deleted} ELSE {updated} END"
        )
    };
    let value = |column: &String| match values(step).contains(&column) {
        true => aliased(&format!("CASE WHEN new.{NUMBER} IS NULL THEN old.{0} ELSE new.{0} END", Name(column)), column),
        false => format!("old.{}", Name(column)),
    };
    let outcomes = [Outcome::Inserted, Outcome::Missing, Outcome::Updated].map(counted_as);
    let items = change(
        step.stored_columns().into_iter().map(value).collect(),
        &by_side([INSERT, DELETE, UPDATE]),
        &format!("old.{ROW}"),
        &by_side(outcomes.each_ref().map(String::as_str)),
    );
    let query = format!(
        "{items}{}\nFROM coming AS new FULL JOIN going AS old ON {same_group} AND old.{NUMBER} = new.{NUMBER}",
        with_stored_row(step)
    );
    let mut diff = Diff::of_query(step, &work::with(&ctes, &query)).with_stored_rows(step, true);
    if step.flow.takes_shortcuts && step.scope.rebuild.is_some() && !step.is_traced() {
        let general = diff.statements.into_iter().map(|statement| statement.only_if(COUNT_TWINS));
        diff.statements = by_group(step, stored, &query).into_iter().chain(general).collect();
    }
    diff
}

/// Where no group has two rows on either side, `pairs` needs no rows counted or numbered.
fn by_group(step: &LoadContext, stored: &str, pairs: &str) -> [Statement; 2] {
    let sides = [format!("{WORK} WHERE {IS_GOOD}"), format!("{stored} WHERE {}", scope_condition(step))];
    let twins = |rows| format!("(SELECT count(*) - count(DISTINCT hash(0, {})) FROM {rows})", names(groups(step)));
    let [coming, going] = sides.each_ref().map(|rows| format!("SELECT *, 1 AS {NUMBER} FROM {rows}"));
    let ctes = [cte("The groups as they must be.", "coming", &coming), cte("The stored ones.", "going", &going)];
    let differs =
        format!("old.{NUMBER} IS NULL OR new.{NUMBER} IS NULL OR {}", compare::any_differs(step, values(step)));
    let count = format!("SELECT {}", joined(sides.iter().map(twins), "\n  + "));
    let changes = work::create(CHANGES, &work::with(&ctes, &format!("{pairs}\nWHERE {differs}")));
    [
        Phase::Diff.statement(COUNT_TWINS, "Count the groups that have two rows", count),
        Phase::Diff.statement("diff.groups", "Compare the groups with the stored ones", changes).unless(COUNT_TWINS),
    ]
}
