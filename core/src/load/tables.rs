//! The tables that a load writes: its target, and those that belong to it.

use crate::flow::{CHANGED_ON, ORDER, Target};
use crate::project::{CLOSURE_PATH, Column, Datastore, DatastoreRef, Role, STATE_SCHEMA, Strategy, Table, closure};
use crate::sql::{self, Name, joined, names, subquery};
use crate::types::DataType;

/// A table as it must be.
pub struct Shape {
    pub reference: DatastoreRef,
    pub datastore: Datastore,
    pub table: Table,
    pub has_default_rows: bool,
    /// It is in the state schema, so its values follow the target's without a word.
    pub is_internal: bool,
    /// A column that it has only under some designs, to number rows that are otherwise alike. Without it, the first stays.
    pub numbering: Option<&'static str>,
}

impl Shape {
    /// Whether it is [`beside`] this target.
    pub fn is_beside(&self, target: &Table) -> bool {
        self.table.name.split_once(' ').is_some_and(|(holds, _)| self.table == beside(target, holds))
    }
}

pub fn shapes(target: &Target) -> Vec<Shape> {
    let Target { reference, table, .. } = target;
    let shape = |reference: &DatastoreRef, (table, datastore): (Table, Datastore)| Shape {
        reference: reference.clone(),
        is_internal: table.schema == STATE_SCHEMA,
        has_default_rows: table == target.table && target.load.strategy.has_members(),
        numbering: None,
        datastore,
        table,
    };
    let mut all = vec![shape(reference, (table.clone(), target.stored()))];
    if target.load.strategy == Strategy::Hierarchy {
        let closure = closure(&target.stored(), table, target.shared.is_some());
        let closure = closure.map(|datastore| shape(&reference.closure(), (table.closure(), datastore)));
        all.extend(closure.map(|it| Shape { numbering: Some(CLOSURE_PATH), ..it }));
    }
    let internal = [
        Bookkeeping::of(target).map(|it| (it.table, columns_of(&target.datastore, [it.key, it.columns].concat()))),
        tombstones(target),
        filtered(target),
        files(target),
        target.expiry.as_ref().and_then(|_| trimmed_keys(table, &target.datastore)),
        target.detail.as_ref().and_then(|detail| trimmed_keys(&detail.table, &detail.datastore)),
    ];
    all.extend(internal.into_iter().flatten().map(|internal| shape(reference, internal)));
    all
}

/// What the tables that belong to a target are called, before its own name.
pub const BOOKKEEPING: &str = "bookkeeping";
pub const TOMBSTONES: &str = "tombstones";
const TRIMMED: &str = "trimmed";
const FILTERED: &str = "filtered";
const FILES: &str = "files";
pub const BESIDE: [&str; 5] = [BOOKKEEPING, TOMBSTONES, TRIMMED, FILTERED, FILES];

pub fn beside(target: &Table, holds: &str) -> Table {
    Table { schema: STATE_SCHEMA.to_owned(), name: format!("{holds} {}", target.identity()) }
}

/// These columns with their types and earlier names, so that a table of them follows the target's changes.
fn columns_of<S: AsRef<str>>(datastore: &Datastore, names: impl IntoIterator<Item = S>) -> Datastore {
    let column = |name: S| {
        let (name, declared) = datastore.columns.get_key_value(name.as_ref())?;
        Some((
            name.clone(),
            Column { also_named: declared.also_named.clone(), ..Column::new(declared.data_type.clone()) },
        ))
    };
    Datastore { columns: names.into_iter().filter_map(column).collect(), ..Datastore::default() }
}

/// The deletions of a change feed, so that a change which arrives late brings no key back. For a dimension it also holds
/// the last `sequence` at each time. `None` if the target needs none.
pub fn tombstones(target: &Target) -> Option<(Table, Datastore)> {
    let load = &target.load;
    if target.key.is_none() || !(load.deletes || (load.strategy.has_members() && load.sequence > 0)) {
        return None;
    }
    let mut datastore = columns_of(&target.datastore, target.key_columns());
    datastore.columns.extend(target.change_columns());
    Some((beside(&target.table, TOMBSTONES), datastore))
}

/// What is known of the target's keys and its state filters: see [`filtered`](super::strategy::filtered). `None` if it has none.
pub fn filtered(target: &Target) -> Option<(Table, Datastore)> {
    let mut datastore = columns_of(&target.datastore, target.key_columns());
    let own = [(FILTER.0, "VARCHAR"), (FINDING.0, "VARCHAR"), (CHANGED_ON, "TIMESTAMP")];
    datastore
        .columns
        .extend(own.map(|(name, data_type)| (name.to_owned(), Column::new(DataType::reported(data_type)))));
    (!target.state_filters.is_empty()).then(|| (beside(&target.table, FILTERED), datastore))
}

/// For a keyed load from an inbox: the file that last gave each key.
pub fn files(target: &Target) -> Option<(Table, Datastore)> {
    let mut datastore = columns_of(&target.datastore, target.key_columns());
    datastore.columns.insert(FILE.0.to_owned(), Column::new(DataType::text()));
    target.file_column.is_some().then(|| (beside(&target.table, FILES), datastore))
}

pub(crate) const FILE: Name = Name("#sw file");
pub(crate) const FILTER: Name = Name("#sw filter");
pub(crate) const FINDING: Name = Name("#sw finding");

/// The keys of a table's trimmed rows. `None` where it has no key, or the period is part of what tells rows apart.
pub fn trimmed_keys(table: &Table, datastore: &Datastore) -> Option<(Table, Datastore)> {
    let key = datastore.load_key();
    let is_needed = !key.is_empty() && datastore.with_role(Role::Period).is_none();
    is_needed.then(|| (beside(table, TRIMMED), columns_of(datastore, key)))
}

/// The table with what a load must remember of each of the target's rows, so that the target has only the user's columns.
pub struct Bookkeeping {
    pub table: Table,
    /// The target's columns that tell its rows apart.
    pub key: Vec<String>,
    pub columns: Vec<String>,
    has_unique_key: bool,
}

impl Bookkeeping {
    pub fn of(target: &Target) -> Option<Self> {
        let surrogate_key = target.datastore.with_role(Role::SurrogateKey).map(|(name, _)| name.clone());
        let (key, has_unique_key) = match surrogate_key {
            Some(key) if target.load.strategy == Strategy::Dimension => (vec![key], true),
            _ => (target.row_key(), false),
        };
        let table = beside(&target.table, BOOKKEEPING);
        (!target.kept_beside.is_empty()).then(|| Self {
            table,
            key,
            columns: target.kept_beside.clone(),
            has_unique_key,
        })
    }

    /// As a subquery: rows of the target, with these columns too.
    pub fn joined_to(&self, rows: &str) -> String {
        let mut own = sql::table(&self.table);
        if !self.has_unique_key {
            // A key that has lost a column must not multiply the target's rows.
            let values = joined(self.columns.iter().map(|column| format!("max({0}) AS {0}", Name(column))), ", ");
            own = format!("(SELECT {0}, {values} FROM {own} GROUP BY {0})", names(&self.key));
        }
        let same = joined(self.key.iter().map(|column| format!("kept.{0} = stored.{0}", Name(column))), " AND ");
        let columns = joined(self.columns.iter().map(|column| format!("kept.{}", Name(column))), ", ");
        subquery(&format!("SELECT stored.*, {columns}\nFROM {rows} AS stored\nLEFT JOIN {own} AS kept ON {same}"))
    }
}

/// A hierarchy's rows, with [`ORDER`] if its bookkeeping table has that.
pub fn members(table: &Table, datastore: &Datastore, is_ordered: bool) -> String {
    let key = datastore.load_key().into_iter().map(str::to_owned).collect();
    let own =
        Bookkeeping { table: beside(table, BOOKKEEPING), key, columns: vec![ORDER.to_owned()], has_unique_key: false };
    if is_ordered { own.joined_to(&sql::table(table)) } else { sql::table(table) }
}
