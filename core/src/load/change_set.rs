//! A change set: all that a step, or one slice of it, will do. Strategies make it, and a warehouse applies it.

use super::LoadContext;
use super::tables::Bookkeeping;
use super::work::qualified;
use crate::api::{Outcome, RowKey};
use crate::compile::constraint::same_values;
use crate::project::Table;
use crate::sql::{self, Name, aliased, joined, names, select, subquery};

/// The target's changed rows. It has the [stored columns](LoadContext::stored_columns) with their new values, or for a
/// deleted row its last ones, and then the following three.
pub const CHANGES: &str = "temp.changes";
/// One of the operations below. A row without one changes nothing, and is there to be counted.
pub(crate) const OP: Name = Name("#sw op");
/// Which stored row is updated or deleted, as the [warehouse](super::Warehouse::located_rows) tells them apart.
pub(crate) const ROW: Name = Name("#sw row");
/// The [`Outcome`] that the row is counted as, if any.
pub(crate) const OUTCOME: Name = Name("#sw outcome");
/// Some diffs add this: a struct of the stored row that is updated or deleted. It saves reading the target again.
const BEFORE: Name = Name("#sw before");

pub const INSERT: &str = "'insert'";
pub const UPDATE: &str = "'update'";
pub const DELETE: &str = "'delete'";
/// Only the row's bookkeeping changes, which is kept beside the target.
pub const NOTE: &str = "'note'";

/// The condition of [`Rows::Deleted`] that empties a table.
pub const EVERY_ROW: &str = "true";

/// The id and the subject of a change to the bookkeeping table.
pub const BOOKKEEPING: (&str, &str) = ("bookkeeping", "the rows' bookkeeping");

pub struct ChangeSet {
    /// The target comes first.
    pub tables: Vec<TableChange>,
    pub state: StateChange,
}

pub struct TableChange {
    /// For the statements that apply it: the last word of their ids, and what their names call the rows.
    pub id: &'static str,
    pub subject: String,
    pub table: Table,
    pub columns: Vec<String>,
    pub rows: Rows,
    /// A query that gives a reason to leave the table as it is, or nothing.
    pub unless: Option<String>,
}

pub enum Rows {
    /// Those of [`CHANGES`]. `replaced` is a subquery of the stored rows that they update or delete, if they have those.
    Located { replaced: Option<String> },
    /// The query gives the columns and [`OP`]. Each row deletes the stored one with its key, or else takes its place.
    Keyed { key: RowKey, query: String },
    /// All the rows of a query, which need no copy.
    Inserted { query: String, counted: Option<Outcome> },
    /// The stored rows, called `old`, that meet a condition.
    Deleted { condition: String, counted: Option<Outcome> },
}

/// The target's new load state.
#[derive(Default)]
pub struct StateChange {
    /// Each is `column = value`.
    pub assignments: Vec<String>,
    /// A query of one row, called `next`, from which they may take values.
    pub next: Option<String>,
    pub others: Option<Others>,
}

/// An update of other tables' load state.
pub struct Others {
    pub assignments: String,
    /// A condition on the rows of load state.
    pub rows: String,
    /// A query that gives a reason to leave it out, or nothing.
    pub unless: String,
}

impl TableChange {
    pub fn new<S: AsRef<str>>(
        (id, subject): (&'static str, &str),
        table: &Table,
        columns: impl IntoIterator<Item = S>,
        rows: Rows,
    ) -> Self {
        let columns = columns.into_iter().map(|column| column.as_ref().to_owned()).collect();
        Self { id, subject: subject.to_owned(), table: table.clone(), columns, rows, unless: None }
    }

    pub fn of_target(step: &LoadContext, rows: Rows) -> Self {
        let rows = match rows {
            Rows::Inserted { query, counted } => Rows::Inserted { query: super::audit::stamped(step, query), counted },
            rows => rows,
        };
        Self::new(("target", "the rows"), &step.target.table, step.target.stored().columns.keys(), rows)
    }
}

pub fn counted_as(outcome: Outcome) -> String {
    format!("'{}'", outcome.word())
}

/// The select list of a row of [`CHANGES`], from an item for each stored column.
pub fn change(mut items: Vec<String>, op: &str, row: &str, outcome: &str) -> String {
    items.extend([aliased(op, OP.0), aliased(row, ROW.0), aliased(outcome, OUTCOME.0)]);
    select(&items)
}

/// What follows such a select list, so that the change has the stored row `old`.
pub fn with_stored_row(step: &LoadContext) -> String {
    let fields = joined(step.target.stored().columns.keys().map(|it| format!("{0}: old.{0}", Name(it))), ", ");
    format!(",\n  {{{fields}}} AS {BEFORE}")
}

/// As a subquery: the stored rows that are updated or deleted, where each change comes [`with_stored_row`].
pub fn replaced_rows(step: &LoadContext) -> String {
    let own = step.target.stored();
    let columns = joined(own.columns.keys().map(|it| format!("{BEFORE}.{0} AS {0}", Name(it))), ", ");
    format!("(SELECT {columns} FROM {CHANGES} WHERE {OP} IN ({UPDATE}, {DELETE}))")
}

/// As a subquery: the rows that [`CHANGES`] writes to the target.
pub fn written_rows(columns: &[String]) -> String {
    format!("(SELECT {} FROM {CHANGES} WHERE {OP} IN ({INSERT}, {UPDATE}))", names(columns))
}

/// The select list that inserts `new`, which is joined to no row of `old`.
pub fn insertion(step: &LoadContext) -> String {
    change(qualified("new", step.stored_columns()), INSERT, &format!("old.{ROW}"), &counted_as(Outcome::Inserted))
}

/// The select list that deletes `old`.
pub fn deletion(step: &LoadContext, outcome: &str) -> String {
    change(qualified("old", step.stored_columns()), DELETE, &format!("old.{ROW}"), outcome)
}

/// The select list of a row that is only counted.
pub fn count_only(step: &LoadContext, outcome: Outcome) -> String {
    format!("SELECT {}NULL, NULL, {}", "NULL, ".repeat(step.stored_columns().len()), counted_as(outcome))
}

/// The same for one that says which row it is about: `whole` is a struct of the stored columns.
pub fn count_of(step: &LoadContext, whole: &str, outcome: Outcome) -> String {
    format!("SELECT {}, NULL, NULL, {}", qualified(whole, step.stored_columns()).join(", "), counted_as(outcome))
}

/// As a subquery: the target's rows, each with its bookkeeping and its [`ROW`].
pub fn stored_rows(step: &LoadContext) -> String {
    let own = step.target.stored();
    let rows = step.warehouse.located_rows(&step.target.table, &own.columns.keys().collect::<Vec<_>>());
    Bookkeeping::of(step.target).map_or(rows.clone(), |bookkeeping| bookkeeping.joined_to(&rows))
}

/// What [`CHANGES`] does to the bookkeeping table.
pub fn bookkeeping_change(step: &LoadContext) -> Option<TableChange> {
    let Bookkeeping { table, key, columns, .. } = Bookkeeping::of(step.target)?;
    let all = [&key[..], &columns].concat();
    // One row may take the key that another gives up.
    let query = format!(
        "SELECT {}, {OP} FROM {CHANGES} WHERE {OP} IS NOT NULL\nQUALIFY row_number() OVER (PARTITION BY {} ORDER BY {OP} = {DELETE}) = 1",
        names(&all),
        names(&key)
    );
    Some(TableChange::new(BOOKKEEPING, &table, all, Rows::Keyed { key: RowKey::nullable(key), query }))
}

/// The change that makes a table of rows without a key hold `wanted` in place of `stored`. Both are tables or subqueries.
pub fn replacement(
    subject: (&'static str, &str),
    table: &Table,
    key: Vec<String>,
    [stored, wanted]: [&str; 2],
) -> TableChange {
    let same = same_values(&key);
    let query = format!(
        "SELECT {columns}, {DELETE} AS {OP} FROM {stored} AS old WHERE NOT EXISTS (SELECT 1 FROM {wanted} AS new WHERE {same})\n\
         UNION ALL\n\
         SELECT {columns}, {INSERT} FROM {wanted} AS new WHERE NOT EXISTS (SELECT 1 FROM {} AS old WHERE {same})",
        sql::table(table),
        columns = names(&key)
    );
    TableChange::new(subject, table, key.clone(), Rows::Keyed { key: RowKey::nullable(key), query })
}

/// The number of a row of a [`Revision`].
pub(crate) const PART: Name = Name("#sw part");

/// Changes that come before a diff, such as repairs. The diff sees the stored rows as if these had been applied, and
/// both then become one set of changes. The table has the columns of [`CHANGES`], and [`PART`].
pub struct Revision(pub &'static str);

impl Revision {
    /// The revision's query, from one that has the columns of [`CHANGES`].
    pub fn numbered(query: &str) -> String {
        format!("SELECT *, row_number() OVER () AS {PART} FROM {}", subquery(query))
    }

    /// As a subquery: the stored rows once they are revised.
    pub fn applied_to(&self, step: &LoadContext, stored: &str) -> String {
        let (table, columns) = (self.0, names(step.stored_columns()));
        subquery(&format!(
            "SELECT {columns}, {{'row': {ROW}, 'part': CAST(NULL AS BIGINT)}} AS {ROW} FROM {stored} AS old\n\
             WHERE NOT EXISTS (SELECT 1 FROM {table} AS new WHERE new.{OP} IS NOT NULL AND new.{ROW} = old.{ROW})\n\
             UNION ALL\n\
             SELECT {columns}, {{'row': {ROW}, 'part': {PART}}} FROM {table} WHERE {OP} <> {DELETE}"
        ))
    }

    /// The query of all changes, where [`CHANGES`] holds those of the diff.
    pub fn followed_by_changes(&self, step: &LoadContext) -> String {
        let (table, columns) = (self.0, names(step.stored_columns()));
        format!(
            "SELECT {new_columns},
  CASE WHEN old.{OP} = {INSERT} THEN CASE WHEN new.{OP} <> {DELETE} THEN {INSERT} END
    WHEN old.{OP} = {UPDATE} AND new.{OP} = {NOTE} THEN {UPDATE} ELSE new.{OP} END AS {OP},
  new.{ROW}['row'] AS {ROW}, coalesce(new.{OUTCOME}, old.{OUTCOME}) AS {OUTCOME}
FROM {CHANGES} AS new LEFT JOIN {table} AS old ON old.{PART} = new.{ROW}['part']
UNION ALL
SELECT {columns}, {OP}, {ROW}, {OUTCOME} FROM {table} AS old
WHERE NOT EXISTS (SELECT 1 FROM {CHANGES} AS new WHERE new.{ROW}['part'] = old.{PART})",
            new_columns = qualified("new", step.stored_columns()).join(", "),
        )
    }
}
