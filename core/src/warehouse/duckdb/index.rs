//! The warehouse's indexes. Each of Starwright's carries its definition as a comment, which also tells it from those
//! that someone made by hand.

use super::session::of_table;
use crate::api::{Phase, Statement, Written};
use crate::project::{Constraint, Datastore, Table};
use crate::sql::{self, Name, Text, names};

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
        let index = |(name, constraint): (&String, &Constraint)| Index {
            constraint: name.clone(),
            is_unique: constraint.rule.is_key(),
            columns: datastore.declared(constraint.rule.columns()).into_iter().map(str::to_owned).collect(),
        };
        wanted.map(index).collect()
    }

    /// From a row of [`stored`].
    pub(crate) fn from_comment(comment: &str) -> Option<Index> {
        let (constraint, is_unique, columns) = serde_json::from_str(comment.strip_prefix(MARK)?).ok()?;
        Some(Index { constraint, is_unique, columns })
    }

    fn name(&self, table: &Table) -> String {
        Name(&format!("{}__{}", table.name, self.constraint)).to_string()
    }

    pub(super) fn create(&self, table: &Table, phase: Phase) -> Statement {
        let (name, unique) = (self.name(table), if self.is_unique { "UNIQUE " } else { "" });
        let comment = format!("{MARK}{}", serde_json::json!([self.constraint, self.is_unique, self.columns]));
        let sql = format!(
            "CREATE {unique}INDEX {name} ON {} ({});\nCOMMENT ON INDEX {}.{name} IS {}",
            sql::table(table),
            names(&self.columns),
            Name(&table.schema),
            Text(&comment)
        );
        phase
            .statement("index.create", format!("Build the index for {}", self.constraint), sql)
            .writing(table, Written::Definition)
    }

    pub(super) fn drop(&self, table: &Table) -> Statement {
        let sql = format!("DROP INDEX {}.{}", Name(&table.schema), self.name(table));
        Phase::Migrate
            .statement("index.drop", format!("Drop the index for {}", self.constraint), sql)
            .writing(table, Written::Definition)
    }
}

/// Gives the comment of each of a table's indexes.
pub(super) fn stored(table: &Table) -> String {
    format!("SELECT comment FROM duckdb_indexes() WHERE {} ORDER BY index_name", of_table(table))
}
