//! A dimension whose members have parents: which of them have a root, and the columns and closure that follow.

use super::{Diff, dimension, shared};
use crate::api::{Effect, Phase, Statement};
use crate::compile::constraint::REACHED;
use crate::compile::value_error;
use crate::flow::{Node, ORDER};
use crate::load::change_set::{
    self, CHANGES, EVERY_ROW, ROW, Revision, Rows, TableChange, UPDATE, change, replacement,
};
use crate::load::stage::constraints::Afterwards;
use crate::load::work::{self, IS_GOOD, STATUS, WORK};
use crate::load::{LoadContext, compare};
use crate::project::{CLOSURE_PATH, Column, Datastore, Role, Strategy};
use crate::sql::{self, Name, Text, aliased, joined};
use crate::types::Kind;

pub const MAX_LEVELS: u32 = 100;
const MEMBERS: &str = "temp.members";
pub(super) const TREE: &str = "temp.tree";

/// The columns of a member and of its parent.
pub fn tree_columns(datastore: &Datastore) -> Option<[Name<'_>; 2]> {
    Some([Name(datastore.load_key().first()?), Name(datastore.with_role(Role::Parent)?.0)])
}

/// `None` for any other strategy.
fn columns<'a>(step: &LoadContext<'a>) -> Option<[Name<'a>; 2]> {
    if step.strategy() == Strategy::Hierarchy { tree_columns(&step.target.datastore) } else { None }
}

/// On a row: the factor with which it adds to its parent. NULL for an operator that doesn't add.
pub(super) fn sign(datastore: &Datastore) -> String {
    datastore.with_role(Role::Operator).map_or("1".to_owned(), |(name, _)| {
        let name = Name(name);
        format!(
            "CASE WHEN trim({name}) = '-' THEN -1 WHEN lower(trim({name})) IN ('~', '^', 'never') THEN 0 \
             WHEN trim({name}) IN ('*', '/', '%') THEN NULL ELSE 1 END"
        )
    })
}

/// A weight times `sign`. What is left out on the way up counts for nothing, whatever the other operators are.
pub(super) fn times_sign(weight: &str) -> String {
    format!("CASE WHEN {weight} = 0 OR sign = 0 THEN 0 ELSE {weight} * sign END")
}

/// Each member of `rows` with its line of members from the root down, its place in a depth-first walk, and the weight
/// with which it adds to each of its line.
pub fn tree(rows: &str, datastore: &Datastore, is_ordered: bool) -> Option<String> {
    let [member, parent] = tree_columns(datastore)?;
    let sign = sign(datastore);
    let weights = match datastore.with_role(Role::Operator) {
        Some(_) => format!("list_transform(weights, lambda w: {})", times_sign("w")),
        None => "weights".to_owned(),
    };
    let order = if is_ordered { format!("{ORDER}, {member}") } else { member.to_string() };
    Some(format!(
        "WITH RECURSIVE nodes(node, parent, sign, place) AS MATERIALIZED (
  SELECT {member}, {parent}, {sign}, CAST(row_number() OVER (ORDER BY {order}) AS INTEGER) FROM {rows} WHERE {member} IS NOT NULL
),
walk(member, line, places, weights) AS (
  SELECT node, [node], [place], [1] FROM nodes WHERE parent IS NULL
  UNION ALL
  SELECT node, list_append(line, node), list_append(places, place), list_append({weights}, 1)
  FROM nodes JOIN walk ON parent = member
)
SELECT member, line, weights, row_number() OVER (ORDER BY places) AS position,
  NOT EXISTS (SELECT 1 FROM nodes WHERE parent = member) AS is_leaf
FROM walk"
    ))
}

/// Walks down the tree as it will be after the write. What it doesn't reach is in a cycle, or hangs below one.
pub fn walk(step: &LoadContext, afterwards: &Afterwards) -> Vec<Statement> {
    let Some(columns) = columns(step) else { return Vec::new() };
    let query = format!(
        "WITH RECURSIVE nodes(member, parent) AS MATERIALIZED {},
walk(member, level, lacks) AS (
  SELECT member, 1, parent FROM nodes AS own WHERE NOT EXISTS (SELECT 1 FROM nodes AS other WHERE other.member = own.parent)
  UNION ALL
  SELECT nodes.member, level + 1, lacks FROM nodes JOIN walk ON parent = walk.member WHERE level <= {MAX_LEVELS}
)
SELECT * FROM walk",
        afterwards.rows(step, &columns.map(|name| name.0.to_owned()))
    );
    vec![
        Phase::Settle.statement("check.walk", "Walk down from the roots", work::create(REACHED, &query)),
        Phase::Settle.statement("check.depth", "Check the depth", too_deep(step, REACHED)).with(Effect::Guard),
    ]
}

/// A guard on rows that have a `member` and its `level`.
pub(super) fn too_deep(step: &LoadContext, rows: &str) -> String {
    let start =
        format!("{} can't have more than {MAX_LEVELS} levels, and this member is below that: ", step.target.reference);
    format!(
        "SELECT {} || CAST(member AS VARCHAR) FROM {rows} WHERE level > {MAX_LEVELS} ORDER BY member LIMIT 1",
        Text(&start)
    )
}

/// On a stored row: a member that stays, because its own row was rejected, hangs below it.
pub fn holds_a_rejected_member(step: &LoadContext) -> Option<String> {
    let [member, _] = columns(step)?;
    Some(format!(
        "EXISTS (SELECT 1 FROM {} AS pair JOIN {WORK} AS new ON new.{member} = pair.descendant\n  \
         WHERE {STATUS} IS NOT NULL AND pair.ancestor = old.{member})",
        sql::table(&step.target.table.closure())
    ))
}

/// Rows that keep their parent keep their place. Those of the input follow its order, from the first place that one of
/// them has, or else after their new siblings.
pub fn number_siblings(step: &LoadContext) -> Option<Statement> {
    let [member, parent] = columns(step)?;
    let origins = step.compiled.nodes[&Node::Result].origin_names();
    let order = joined(value_error::named(&origins).chain(["\"#sw line\"".to_owned()]), ", ");
    let query = format!(
        "SELECT new.* REPLACE (places.place AS {ORDER})
FROM {WORK} AS new
LEFT JOIN (
  SELECT new.{member} AS member, row_number() OVER (PARTITION BY new.{parent} ORDER BY {order})
    + coalesce(min(own.{ORDER}) OVER (PARTITION BY new.{parent}) - 1, last.place, 0) AS place
  FROM (SELECT *, row_number() OVER () AS \"#sw line\" FROM {WORK} WHERE {IS_GOOD}) AS new
  LEFT JOIN {stored} AS own ON own.{member} = new.{member} AND own.{parent} IS NOT DISTINCT FROM new.{parent}
  LEFT JOIN (SELECT {parent} AS parent, max({ORDER}) AS place FROM {stored} GROUP BY 1) AS last ON last.parent IS NOT DISTINCT FROM new.{parent}
  QUALIFY row_number() OVER (PARTITION BY new.{member} ORDER BY {order}) = 1
) AS places ON places.member = new.{member}",
        stored = change_set::stored_rows(step)
    );
    let statement = Phase::Check.statement("check.siblings", "Number the siblings", work::create(WORK, &query));
    step.target.keeps_input_order().then_some(statement)
}

/// The members change as a dimension's do. Then all whose place in the tree has changed follow.
pub fn diff(step: &LoadContext, stored: &str) -> Diff {
    let revision = Revision(MEMBERS);
    let rows = revision.applied_to(step, stored);
    let tree = tree(&rows, &step.target.datastore, step.target.keeps_input_order()).unwrap_or_default();
    let statement =
        |id: &str, name: &str, table: &str, query: &str| Phase::Diff.statement(id, name, work::create(table, query));
    let mut statements = vec![
        statement(
            "diff.versions",
            dimension::REBUILD_MEMBERS,
            MEMBERS,
            &Revision::numbered(&dimension::changes(step, stored)),
        ),
        statement("diff.tree", "Build the tree", TREE, &tree),
    ];
    statements.extend(shared::find_paths(step, &rows));
    statements.extend([
        statement("diff.tree_columns", "Work out the columns that follow from it", CHANGES, &placed(step, &rows)),
        statement("diff.changes", "Put both kinds of change together", CHANGES, &revision.followed_by_changes(step)),
    ]);
    statements.extend(check_lengths(step));
    let mut diff = Diff::located(step, statements);
    let closure = step.target.table.closure();
    let pairs = pairs(step);
    let path = step.target.shared.as_ref().map(|_| CLOSURE_PATH);
    let columns: Vec<_> =
        ["ancestor", "descendant", "distance", "weight"].into_iter().chain(path).map(str::to_owned).collect();
    let subject = ("closure", "the closure");
    if step.starts_empty() && step.flow.takes_shortcuts {
        let everything = Rows::Deleted { condition: EVERY_ROW.to_owned(), counted: None };
        let all_pairs = Rows::Inserted { query: format!("SELECT * FROM {pairs}"), counted: None };
        diff.tables.extend([everything, all_pairs].map(|rows| TableChange::new(subject, &closure, &columns, rows)));
    } else {
        diff.tables.push(replacement(subject, &closure, columns, [&sql::table(&closure), &pairs]));
    }
    diff
}

/// As a subquery: the closure. An ancestor that is no sum has no weights, so that a roll-up gives NULL and not a part.
fn pairs(step: &LoadContext) -> String {
    let of_tree = |filter: &str| {
        format!(
            "(SELECT unnest(line) AS ancestor, member AS descendant, unnest(range(len(line) - 1, -1, -1)) AS distance, \
             unnest(weights) AS weight FROM {TREE}{filter})"
        )
    };
    let (all, some) = match (&step.target.shared, step.role(Role::Operator)) {
        (Some(_), _) => (shared::each_path(), shared::PATHS.to_owned()),
        (None, Some(_)) => (of_tree(""), of_tree(" WHERE list_count(weights) < len(weights)")),
        (None, None) => return of_tree(""),
    };
    format!(
        "(SELECT * REPLACE (CASE WHEN distance = 0 OR ancestor NOT IN (\n  SELECT ancestor FROM {some} WHERE weight IS NULL\n\
         ) THEN weight END AS weight)\nFROM {all})"
    )
}

/// The changes of the columns whose role follows from the tree.
fn placed(step: &LoadContext, rows: &str) -> String {
    let member = columns(step).map_or(Name(""), |[member, _]| member);
    let from_tree = |column: &Column| {
        Some(match column.role? {
            Role::Level => "len(new.line)".to_owned(),
            Role::Path => "array_to_string(new.line, '/')".to_owned(),
            Role::Leaf if step.target.shared.is_some() => {
                format!("new.member NOT IN (SELECT parent FROM {})", shared::LINKS)
            }
            Role::Leaf => "new.is_leaf".to_owned(),
            Role::Position => "new.position".to_owned(),
            Role::Ancestor => format!("coalesce(new.line[{}], new.member)", column.level?),
            _ => return None,
        })
    };
    let (mut items, mut differences) = (Vec::new(), Vec::new());
    for column in step.stored_columns() {
        let value = from_tree(&step.target.datastore.columns[column])
            .map(|it| format!("CAST({it} AS {})", step.data_type(column)));
        differences.extend(value.iter().map(|value| format!("old.{} IS DISTINCT FROM {value}", Name(column))));
        items.push(value.map_or(format!("old.{}", Name(column)), |value| aliased(&value, column)));
    }
    format!(
        "{}\nFROM {rows} AS old JOIN {TREE} AS new ON old.{member} = new.member\nWHERE {}",
        change(items, UPDATE, &format!("old.{ROW}"), "CAST(NULL AS VARCHAR)"),
        compare::any(differences)
    )
}

/// A guard on the filled columns. `None` if none of them has a length.
fn check_lengths(step: &LoadContext) -> Option<Statement> {
    let [member, _] = columns(step)?;
    let too_long = |(name, column): (&String, &Column)| {
        let (Some(Role::Path | Role::Ancestor), Kind::Text { length: Some(length) }) =
            (column.role, column.data_type.kind())
        else {
            return None;
        };
        let start =
            format!("`{name}` of {} holds at most {length} characters, and needs more for ", step.target.reference);
        Some(format!(
            "(SELECT {} || CAST({member} AS VARCHAR) FROM {CHANGES} WHERE {} <> {} AND length({}) > {length} ORDER BY {member} LIMIT 1)",
            Text(&start),
            change_set::OP,
            change_set::DELETE,
            Name(name)
        ))
    };
    let sql = step.target.datastore.columns.iter().filter_map(too_long).reduce(|a, b| format!("{a}\nUNION ALL {b}"))?;
    Some(Phase::Diff.statement("diff.lengths", "Check their lengths", sql).with(Effect::Guard))
}
