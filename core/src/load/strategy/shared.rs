//! A hierarchy's shared members, which give a member further ways up to a root.

use super::hierarchy::{MAX_LEVELS, TREE, sign, times_sign, too_deep, tree_columns};
use crate::api::{Effect, Phase, Statement};
use crate::compile::constraint::{NO_OPERATOR, is_no_operator};
use crate::compile::default_rows;
use crate::load::LoadContext;
use crate::load::work::{self, WORK};
use crate::project::{Datastore, Role, SharedMembers, Table};
use crate::sql::{self, Name, Text};
use crate::words::grouped;

/// From a member up to one ancestor. Each level of shared members can double their number.
const MAX_PATHS: u64 = 1000;
/// Each member with each of its parents.
pub(super) const LINKS: &str = "temp.links";
/// The rows of the closure, with how many `paths` are alike.
pub(super) const PATHS: &str = "temp.paths";

/// As a subquery: the rows that aren't closed, as `member`, `parent`, `operator`, `sign` and `place`.
fn open_rows(SharedMembers { table, datastore, member, parent, .. }: &SharedMembers) -> String {
    let column = |role, data_type: &str| match datastore.with_role(role) {
        Some((name, _)) => format!("own.{}", Name(name)),
        None => format!("CAST(NULL AS {data_type})"),
    };
    format!(
        "(SELECT own.{} AS member, own.{} AS parent, {} AS operator, {} AS sign, {} AS place FROM {} AS own{})",
        Name(member),
        Name(parent),
        column(Role::Operator, "VARCHAR"),
        sign(datastore),
        column(Role::Position, "INTEGER"),
        sql::table(table),
        default_rows::is_live(datastore, "own.").map(|is_open| format!(" WHERE {is_open}")).unwrap_or_default()
    )
}

/// As a subquery: those that the hierarchy's last load took in, with the columns of [`open_rows`].
pub fn accepted(table: &Table, datastore: &Datastore, shared: &SharedMembers) -> Option<String> {
    let [member, parent] = tree_columns(datastore)?;
    Some(format!(
        "(SELECT share.* FROM {} AS share
SEMI JOIN {} AS pair ON pair.descendant = share.member AND pair.ancestor = share.parent AND pair.distance = 1
ANTI JOIN {} AS base ON base.{member} = share.member AND base.{parent} = share.parent)",
        open_rows(shared),
        sql::table(&table.closure()),
        sql::table(table)
    ))
}

/// Makes [`LINKS`] and [`PATHS`], where `rows` are the members as they will be. A shared member whose base or parent is
/// a reject is left out until that loads.
pub(super) fn find_paths(step: &LoadContext, rows: &str) -> Vec<Statement> {
    let datastore = &step.target.datastore;
    let (Some(shared), Some([member, parent])) = (&step.target.shared, tree_columns(datastore)) else {
        return Vec::new();
    };
    let (shares, hierarchy) = (open_rows(shared), &step.target.reference);
    let subject =
        format!("{} || share.member || ' under ' || share.parent", Text(&format!("{} shares ", shared.reference)));
    let is_unknown = |value: &str| {
        format!(
            "NOT EXISTS (SELECT 1 FROM {TREE} AS old WHERE old.member = {value}) \
             AND NOT EXISTS (SELECT 1 FROM {WORK} AS new WHERE new.{member} = {value})"
        )
    };
    let faults = format!(
        "SELECT {subject} || fault FROM (
  SELECT share.*, CASE
    WHEN {} THEN {lacks} || share.member
    WHEN {} THEN {lacks} || share.parent
    WHEN base.line[-2] = share.parent THEN ', which is its own parent already'
    WHEN {} THEN ', and its operator ' || share.operator || {NO_OPERATOR}
  END AS fault
  FROM {shares} AS share LEFT JOIN {TREE} AS base ON base.member = share.member
) AS share WHERE fault IS NOT NULL ORDER BY 1 LIMIT 1",
        is_unknown("share.member"),
        is_unknown("share.parent"),
        is_no_operator("share.operator"),
        lacks = Text(&format!(", but {hierarchy} would have no member ")),
    );
    let links = format!(
        "SELECT old.{member} AS member, old.{parent} AS parent, {} AS sign, false AS is_shared FROM {rows} AS old WHERE old.{parent} IS NOT NULL
UNION ALL
SELECT member, parent, sign, true FROM {shares} WHERE member IN (SELECT member FROM {TREE}) AND parent IN (SELECT member FROM {TREE})",
        sign(datastore)
    );
    let cycle = format!(
        "WITH RECURSIVE above(member, parent, ancestor) AS (
  SELECT member, parent, parent FROM {LINKS} WHERE is_shared
  UNION
  SELECT above.member, above.parent, link.parent FROM above JOIN {LINKS} AS link ON link.member = above.ancestor
)
SELECT {subject} || ', which makes a cycle: it would be below itself' FROM above AS share WHERE ancestor = member ORDER BY 1 LIMIT 1"
    );
    let paths = format!(
        "WITH RECURSIVE up(ancestor, descendant, distance, weight, paths) AS (
  SELECT member, member, 0, 1, CAST(1 AS DOUBLE) FROM {TREE}
  UNION ALL
  SELECT parent, descendant, distance + 1, {}, sum(paths)
  FROM up JOIN {LINKS} ON member = ancestor WHERE distance < {MAX_LEVELS} GROUP BY 1, 2, 3, 4
)
SELECT * FROM up",
        times_sign("weight")
    );
    let levels = format!("(SELECT descendant AS member, distance + 1 AS level FROM {PATHS})");
    let too_many = format!(
        "SELECT {} || descendant || ' up to ' || ancestor FROM {PATHS}\nGROUP BY ancestor, descendant HAVING sum(paths) > {MAX_PATHS} ORDER BY 1 LIMIT 1",
        Text(&format!("{hierarchy} can't have more than {} paths from ", grouped(MAX_PATHS)))
    );
    let guard = |id: &str, name: &str, sql: String| Phase::Diff.statement(id, name, sql).with(Effect::Guard);
    vec![
        guard("diff.shared", "Check the shared members", faults),
        Phase::Diff.statement("diff.links", "Link each member to its parents", work::create(LINKS, &links)),
        guard("diff.shared_cycle", "Check that they make no cycle", cycle),
        Phase::Diff.statement("diff.paths", "Count the paths up from each member", work::create(PATHS, &paths)),
        guard("diff.shared_depth", "Check their length", too_deep(step, &levels)),
        guard("diff.path_count", "Check their number", too_many),
    ]
}

/// As a subquery: the closure, with a row for each path.
pub(super) fn each_path() -> String {
    format!(
        "(SELECT ancestor, descendant, distance, weight,
  row_number() OVER (PARTITION BY ancestor, descendant ORDER BY distance, weight) AS path
FROM (SELECT *, unnest(range(CAST(paths AS BIGINT))) FROM {PATHS}))"
    )
}
