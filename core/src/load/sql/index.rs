//! The warehouse's indexes. Each of Starwright's carries its definition as a comment, which also tells it from those
//! that someone made by hand.

use crate::compile::constraint::repeats;
use crate::load::sql::work::{Outcome, Work};
use crate::project::{Datastore, Table};
use crate::sql::{self, Name, Text, names};
use crate::warehouse::duckdb::session::of_table;

const MARK: &str = "starwright: ";

#[derive(Clone, Debug, PartialEq)]
pub struct Index {
    pub constraint: String,
    pub is_unique: bool,
    pub columns: Vec<String>,
}

impl Index {
    /// Those that a datastore declares.
    pub fn of(datastore: &Datastore) -> Vec<Index> {
        let wanted = datastore.active_constraints().filter(|(_, constraint)| constraint.in_database);
        let index = |(name, constraint): (&String, &crate::project::Constraint)| Index {
            constraint: name.clone(),
            is_unique: constraint.rule.is_key(),
            columns: datastore.declared(constraint.rule.columns()).into_iter().map(str::to_owned).collect(),
        };
        wanted.map(index).collect()
    }

    /// From a row of [`stored`].
    pub fn from_comment(comment: &str) -> Option<Index> {
        let (constraint, is_unique, columns) = serde_json::from_str(comment.strip_prefix(MARK)?).ok()?;
        Some(Index { constraint, is_unique, columns })
    }

    fn name(&self, table: &Table) -> String {
        Name(&format!("{}__{}", table.name, self.constraint)).to_string()
    }

    pub fn create(&self, table: &Table) -> String {
        let (name, unique) = (self.name(table), if self.is_unique { "UNIQUE " } else { "" });
        let comment = format!("{MARK}{}", serde_json::json!([self.constraint, self.is_unique, self.columns]));
        format!(
            "CREATE {unique}INDEX {name} ON {} ({});\nCOMMENT ON INDEX {}.{name} IS {}",
            sql::table(table),
            names(&self.columns),
            Name(&table.schema),
            Text(&comment)
        )
    }

    pub fn drop(&self, table: &Table) -> String {
        format!("DROP INDEX {}.{}", Name(&table.schema), self.name(table))
    }
}

/// Gives the comment of each of a table's indexes.
pub fn stored(table: &Table) -> String {
    format!("SELECT comment FROM duckdb_indexes() WHERE {} ORDER BY index_name", of_table(table))
}

/// DuckDB opens a table's indexes at the first insert. Until then a delete frees no unique value in its transaction.
pub fn open(table: &Table) -> String {
    format!("INSERT INTO {0} FROM {0} LIMIT 0", sql::table(table))
}

impl Work<'_> {
    /// A guard: a unique index is built after the rows have committed, so it must be known by then that it can be.
    pub fn unindexable(&self, index: &Index, outcome: &Outcome) -> String {
        let start = format!("the unique index for {} can't be built: several stored rows have ", index.constraint);
        let values = crate::compile::value_error::values(index.columns.iter().map(String::as_str));
        let repeats = sql::indented(&repeats(&index.columns, &self.afterwards(&index.columns, outcome)));
        format!("SELECT {} || {values}\nFROM (\n{repeats}\n)\nORDER BY 1\nLIMIT 1", Text(&start))
    }
}
