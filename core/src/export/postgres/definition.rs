//! A delivered table's columns, keys and comments, and the statements that bring it from one such definition to another.

use serde::{Deserialize, Serialize};

use super::types::PostgresType;
use super::{name, names, text};
use crate::export::ExportedTable;
use crate::flow::digest;
use crate::project::{Role, Rule, same_name};
use crate::sql::joined;

/// PostgreSQL cuts a longer one short.
const MAX_NAME_BYTES: usize = 63;

/// It is kept in PostgreSQL beside the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    comment: String,
    pub(super) columns: Vec<Column>,
    keys: Vec<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Column {
    pub name: String,
    pub data_type: PostgresType,
    also_named: Vec<String>,
    comment: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Key {
    /// It differs when anything else does, or the type of a column.
    name: String,
    kind: KeyKind,
    columns: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KeyKind {
    Primary,
    Unique,
    Index,
}

/// The columns that tell a table's rows apart: its surrogate key, or else its key within a period or version.
pub(super) fn row_key(table: &ExportedTable) -> Vec<String> {
    let datastore = &table.datastore;
    if let Some((key, _)) = datastore.with_role(Role::SurrogateKey) {
        return vec![key.clone()];
    }
    let mut key: Vec<String> = datastore.load_key().into_iter().map(str::to_owned).collect();
    for (name, _) in [Role::Period, Role::ValidFrom].into_iter().filter_map(|role| datastore.with_role(role)) {
        if !key.is_empty() && !key.contains(name) {
            key.push(name.clone());
        }
    }
    key
}

impl Definition {
    /// A table whose key `has_nulls` gets no primary key.
    pub fn of(table: &ExportedTable, has_nulls: bool) -> Result<Self, String> {
        let datastore = &table.datastore;
        let mut all_names = datastore.columns.keys().chain([&table.table.name]);
        if let Some(long) = all_names.find(|name| name.len() > MAX_NAME_BYTES) {
            return Err(format!("`{long}` is longer than the {MAX_NAME_BYTES} bytes that PostgreSQL takes for a name"));
        }
        let columns = datastore.columns.iter().zip(&table.stored).map(|((name, declared), stored)| Column {
            name: name.clone(),
            data_type: PostgresType::of(&stored.data_type),
            also_named: declared.also_named.clone(),
            comment: declared.description.clone(),
        });
        let (name, comment) = (table.table.name.clone(), datastore.description.clone());
        let mut definition = Self { name, comment, columns: columns.collect(), keys: Vec::new() };
        definition.add_key(if has_nulls { KeyKind::Index } else { KeyKind::Primary }, row_key(table));
        // Each version or period repeats the values of a key.
        let repeats = datastore.validity().is_some() || datastore.with_role(Role::Period).is_some();
        // The two default rows have the same values in most columns.
        let can_be_unique = !repeats && !datastore.is_dimension();
        for (_, constraint) in datastore.active_constraints() {
            let kind = match &constraint.rule {
                rule if rule.is_key() && constraint.on_load && can_be_unique => KeyKind::Unique,
                Rule::PrimaryKey(_) | Rule::AlternateKey(_) | Rule::Index(_) => KeyKind::Index,
                _ => continue,
            };
            let columns = datastore.declared(constraint.rule.columns());
            definition.add_key(kind, columns.into_iter().map(str::to_owned).collect());
        }
        Ok(definition)
    }

    fn add_key(&mut self, kind: KeyKind, columns: Vec<String>) {
        let types: Vec<_> = columns.iter().filter_map(|name| Some(&self.column(name)?.data_type)).collect();
        let is_known = self.keys.iter().any(|key| key.columns == columns);
        if columns.is_empty() || is_known || !types.iter().all(|it| it.can_be_indexed()) {
            return;
        }
        let mark = digest(&serde_json::json!([self.name, kind, columns, types]).to_string());
        let word = match kind {
            KeyKind::Primary => "pkey",
            KeyKind::Unique => "key",
            KeyKind::Index => "idx",
        };
        let stem = &self.name[..self.name.floor_char_boundary(MAX_NAME_BYTES - 16)];
        self.keys.push(Key { name: format!("{stem}_{}_{word}", &mark[mark.len() - 10..]), kind, columns });
    }

    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    fn primary_key(&self) -> Option<&Key> {
        self.keys.iter().find(|key| key.kind == KeyKind::Primary)
    }

    /// The primary key, if the table had it before too.
    pub(super) fn kept_key(&self, before: Option<&Self>) -> Option<&[String]> {
        self.primary_key().filter(|key| before.and_then(Self::primary_key) == Some(key)).map(|key| &key.columns[..])
    }

    /// The columns of the primary key or else all, each with its position.
    pub(super) fn identity(&self) -> impl Iterator<Item = (usize, &Column)> {
        let key = self.primary_key();
        self.columns.iter().enumerate().filter(move |(_, it)| key.is_none_or(|key| key.columns.contains(&it.name)))
    }

    pub fn has_key(&self) -> bool {
        self.primary_key().is_some()
    }

    /// Whether the hashes of rows that were delivered under the other still hold.
    pub fn has_rows_like(&self, other: &Self) -> bool {
        let shape = |it: &Self| it.columns.iter().map(|it| (it.name.clone(), it.data_type.clone())).collect::<Vec<_>>();
        shape(self) == shape(other) && self.primary_key() == other.primary_key()
    }

    /// Whether rows can go into the table as they travel.
    pub fn needs_no_cast(&self) -> bool {
        self.columns.iter().all(|it| it.data_type.sent_as() == it.data_type.name)
    }

    /// What a column was before, under its name or an earlier one.
    fn earlier<'a>(&self, column: &Column, before: &'a Self) -> Option<&'a Column> {
        let is_free = |old: &&Column| self.column(&old.name).is_none();
        let answers = |old: &&Column| column.also_named.iter().chain([&column.name]).any(|it| same_name(it, &old.name));
        before.column(&column.name).or_else(|| before.columns.iter().filter(is_free).find(answers))
    }

    /// A column that changes its type loses its values, since all rows are then sent again.
    pub(super) fn before_rows(&self, before: Option<&Self>, table: &str, schema: &str) -> Vec<String> {
        let declared = |it: &Column| format!("{} {}", name(&it.name), it.data_type.name);
        let Some(before) = before else {
            return vec![format!("CREATE TABLE {table} ({})", joined(self.columns.iter().map(declared), ", "))];
        };
        let (alter, mut statements) = (|change: String| format!("ALTER TABLE {table} {change}"), Vec::new());
        for key in before.keys.iter().filter(|key| !self.keys.contains(key)) {
            statements.push(match key.kind {
                KeyKind::Index => format!("DROP INDEX IF EXISTS {schema}.{}", name(&key.name)),
                _ => alter(format!("DROP CONSTRAINT IF EXISTS {}", name(&key.name))),
            });
            let required = key.columns.iter().filter(|_| key.kind == KeyKind::Primary);
            statements.extend(required.map(|it| alter(format!("ALTER COLUMN {} DROP NOT NULL", name(it)))));
        }
        let mut unclaimed: Vec<&Column> = before.columns.iter().collect();
        for column in &self.columns {
            let (own, Some(old)) = (name(&column.name), self.earlier(column, before)) else {
                statements.push(alter(format!("ADD COLUMN {}", declared(column))));
                continue;
            };
            unclaimed.retain(|it| it.name != old.name);
            if old.name != column.name {
                statements.push(alter(format!("RENAME COLUMN {} TO {own}", name(&old.name))));
            }
            if old.data_type.name != column.data_type.name {
                statements.push(alter(format!("ALTER COLUMN {own} TYPE {} USING NULL", column.data_type.name)));
            }
        }
        statements.extend(unclaimed.iter().map(|old| alter(format!("DROP COLUMN IF EXISTS {}", name(&old.name)))));
        statements
    }

    /// A key is quicker to build over the rows than to keep up while they arrive.
    pub(super) fn after_rows(&self, before: Option<&Self>, table: &str) -> Vec<String> {
        let create = |key: &Key| {
            let (own, columns) = (name(&key.name), names(&key.columns));
            match key.kind {
                KeyKind::Primary => format!("ALTER TABLE {table} ADD CONSTRAINT {own} PRIMARY KEY ({columns})"),
                // It is checked at the end of a statement, so that two rows can swap their values.
                KeyKind::Unique => format!("ALTER TABLE {table} ADD CONSTRAINT {own} UNIQUE ({columns}) DEFERRABLE"),
                KeyKind::Index => format!("CREATE INDEX {own} ON {table} ({columns})"),
            }
        };
        let is_new = |key: &&Key| before.is_none_or(|before| !before.keys.contains(key));
        let comment = |subject: String, old: Option<&String>, new: &str| {
            (old.map_or("", String::as_str) != new).then(|| format!("COMMENT ON {subject} IS {}", text(new)))
        };
        let of_columns = self.columns.iter().filter_map(|column| {
            let old = before.and_then(|before| self.earlier(column, before));
            comment(format!("COLUMN {table}.{}", name(&column.name)), old.map(|it| &it.comment), &column.comment)
        });
        let of_table = comment(format!("TABLE {table}"), before.map(|it| &it.comment), &self.comment);
        self.keys.iter().filter(is_new).map(create).chain(of_table).chain(of_columns).collect()
    }
}
