//! A hierarchy's tree: which members have a root, and the columns and closure that follow from their parents.

use crate::compile::value_error::named;
use crate::flow::ORDER;
use crate::load::sql::work::{MARK, Outcome, WORK, Work};
use crate::project::{Datastore, Role, Table};
use crate::sql::{self, Name, Text, joined};
use crate::types::Kind;

pub const MAX_LEVELS: u32 = 100;
/// Each member that a root or an orphan is above, with its level, and the parent that the orphan lacks.
pub(crate) const REACHED: &str = "temp.reached";
const TREE: &str = "temp.tree";

/// The columns that make a tree.
pub(crate) struct Shape<'a> {
    pub member: Name<'a>,
    pub parent: Name<'a>,
}

impl<'a> Shape<'a> {
    pub fn of(datastore: &'a Datastore) -> Option<Self> {
        Some(Self { member: Name(datastore.load_key().first()?), parent: Name(datastore.with_role(Role::Parent)?.0) })
    }
}

/// Each stored member with its line of members from the root down, their places among their siblings, and the weight
/// with which it adds to each of them.
pub(crate) fn tree(table: &Table, datastore: &Datastore, is_ordered: bool) -> Option<String> {
    let Shape { member, parent } = Shape::of(datastore)?;
    let sign = datastore.with_role(Role::Operator).map_or("1".to_owned(), |(name, _)| {
        format!("CASE trim({}) WHEN '-' THEN -1 WHEN '~' THEN 0 ELSE 1 END", Name(name))
    });
    let order = if is_ordered { format!("{ORDER}, {member}") } else { member.to_string() };
    Some(format!(
        "WITH RECURSIVE members AS MATERIALIZED (
  SELECT {member} AS \"#sw member\", {parent} AS \"#sw parent\", {sign} AS \"#sw sign\", CAST(row_number() OVER (ORDER BY {order}) AS INTEGER) AS \"#sw place\"
  FROM {} WHERE {member} IS NOT NULL
),
tree(member, line, places, weights) AS (
  SELECT \"#sw member\", [\"#sw member\"], [\"#sw place\"], [1] FROM members WHERE \"#sw parent\" IS NULL
  UNION ALL
  SELECT \"#sw member\", list_append(line, \"#sw member\"), list_append(places, \"#sw place\"), list_append(list_transform(weights, lambda w: w * \"#sw sign\"), 1)
  FROM members JOIN tree ON \"#sw parent\" = member
)
SELECT member, line, weights, row_number() OVER (ORDER BY places) AS position,
  NOT EXISTS (FROM members WHERE \"#sw parent\" = member) AS is_leaf
FROM tree",
        sql::table(table)
    ))
}

impl Work<'_> {
    /// Rows that keep their parent keep their place. Those of the input follow its order, from the first place that one
    /// of them has, or else after their new siblings.
    pub fn number_siblings(&self) -> Option<String> {
        let Shape { member, parent } =
            Shape::of(&self.target.datastore).filter(|_| self.target.datastore.columns.contains_key(ORDER))?;
        let (table, order) = (self.table(), joined(named(&self.origins).chain(["\"#sw row\"".to_owned()]), ", "));
        Some(format!(
            "UPDATE {WORK} AS new SET {ORDER} = old.place
FROM (
  SELECT new.{member} AS member, row_number() OVER (PARTITION BY new.{parent} ORDER BY {order})
    + coalesce(min(own.{ORDER}) OVER (PARTITION BY new.{parent}) - 1, last.place, 0) AS place
  FROM (SELECT *, row_number() OVER () AS \"#sw row\" FROM {WORK} WHERE {MARK} IS NULL) AS new
  LEFT JOIN {table} AS own ON own.{member} = new.{member} AND own.{parent} IS NOT DISTINCT FROM new.{parent}
  LEFT JOIN (SELECT {parent} AS parent, max({ORDER}) AS place FROM {table} GROUP BY 1) AS last ON last.parent IS NOT DISTINCT FROM new.{parent}
  QUALIFY row_number() OVER (PARTITION BY new.{member} ORDER BY {order}) = 1
) AS old
WHERE old.member = new.{member}"
        ))
    }

    /// Walks down the tree as it will be after the write. What it doesn't reach is in a cycle, or hangs below one.
    pub fn reach(&self, outcome: &Outcome) -> Option<String> {
        let Shape { member, parent } = Shape::of(&self.target.datastore)?;
        let members = self.afterwards(&[member.0.to_owned(), parent.0.to_owned()], outcome);
        Some(format!(
            "CREATE OR REPLACE TEMP TABLE reached AS
WITH RECURSIVE members(member, parent) AS MATERIALIZED {members},
reached(member, level, lacks) AS (
  SELECT member, 1, parent FROM members AS own WHERE NOT EXISTS (FROM members AS other WHERE other.member = own.parent)
  UNION ALL
  SELECT members.member, level + 1, lacks FROM members JOIN reached ON parent = reached.member WHERE level <= {MAX_LEVELS}
)
FROM reached"
        ))
    }

    /// A guard.
    pub fn too_deep(&self) -> String {
        let start = Text(&format!(
            "{} can't have more than {MAX_LEVELS} levels, and this member is below that: ",
            self.target.reference
        ))
        .to_string();
        format!(
            "SELECT {start} || CAST(member AS VARCHAR) FROM {REACHED} WHERE level > {MAX_LEVELS} ORDER BY member LIMIT 1"
        )
    }

    /// On a stored row: a member that stays, because its own row was rejected, hangs below it.
    pub fn holds_a_rejected_member(&self) -> Option<String> {
        let (Shape { member, .. }, closure) =
            (Shape::of(&self.target.datastore)?, sql::table(&self.target.table.closure()));
        Some(format!(
            "EXISTS (FROM {closure} AS pair JOIN {WORK} AS new ON new.{member} = pair.descendant WHERE {MARK} IS NOT NULL AND pair.ancestor = old.{member})"
        ))
    }

    pub fn build_tree(&self) -> Option<String> {
        let datastore = &self.target.datastore;
        Some(format!(
            "CREATE OR REPLACE TEMP TABLE tree AS\n{}",
            tree(&self.target.table, datastore, datastore.columns.contains_key(ORDER))?
        ))
    }

    /// `None` if no column has a role that follows from the tree.
    pub fn fill_tree_columns(&self) -> Option<String> {
        let Shape { member, .. } = Shape::of(&self.target.datastore)?;
        let value = |(name, column): (&String, &crate::project::Column)| {
            let value = match column.role? {
                Role::Level => "len(new.line)".to_owned(),
                Role::Path => "array_to_string(new.line, '/')".to_owned(),
                Role::Leaf => "new.is_leaf".to_owned(),
                Role::Position => "new.position".to_owned(),
                Role::Ancestor => format!("coalesce(new.line[{}], new.member)", column.level?),
                _ => return None,
            };
            Some((Name(name).to_string(), format!("CAST({value} AS {})", column.data_type.stored())))
        };
        let values: Vec<_> = self.target.datastore.columns.iter().filter_map(value).collect();
        (!values.is_empty()).then(|| {
            format!(
                "UPDATE {} AS old\nSET {}\nFROM {TREE} AS new\nWHERE old.{member} = new.member\n  AND ({})",
                self.table(),
                joined(values.iter().map(|(column, value)| format!("{column} = {value}")), ",\n  "),
                joined(
                    values.iter().map(|(column, value)| format!("old.{column} IS DISTINCT FROM {value}")),
                    "\n    OR "
                ),
            )
        })
    }

    /// A guard on the filled columns. `None` if none of them has a length.
    pub fn too_long(&self) -> Option<String> {
        let Shape { member, .. } = Shape::of(&self.target.datastore)?;
        let longest = |(name, column): (&String, &crate::project::Column)| {
            let (Some(Role::Path | Role::Ancestor), Kind::Text { length: Some(length) }) =
                (column.role, column.data_type.kind())
            else {
                return None;
            };
            let start =
                format!("`{name}` of {} holds at most {length} characters, and needs more for ", self.target.reference);
            Some(format!(
                "(SELECT {} || CAST({member} AS VARCHAR) FROM {} WHERE length({}) > {length} ORDER BY {member} LIMIT 1)",
                Text(&start),
                self.table(),
                Name(name)
            ))
        };
        let queries: Vec<String> = self.target.datastore.columns.iter().filter_map(longest).collect();
        (!queries.is_empty()).then(|| queries.join("\nUNION ALL "))
    }

    pub fn write_closure(&self) -> String {
        let closure = sql::table(&self.target.table.closure());
        format!(
            "DELETE FROM {closure};\nINSERT INTO {closure} (ancestor, descendant, distance, weight)\n\
             SELECT unnest(line), member, unnest(range(len(line) - 1, -1, -1)), unnest(weights) FROM {TREE}"
        )
    }
}
