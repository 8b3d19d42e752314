//! Undo data: what it takes to put every table back as it was before a run. It commits with the rows.
//!
//! An [`Entry`] of the table `undo_log` is what one step did to one table, the state schema's among them. Its rows are
//! in `undo TABLE SHAPE`, which has that table's columns as they then were: a copy of each row that was deleted or
//! updated, and only a hash of each that was written. Entries are taken back in the reverse of their order.

mod definition;
mod digest;
mod log;
pub mod preview;
mod record;
pub mod revert;
mod rewrite;

pub use definition::Definition;
pub use digest::{TALLY, Tally};
pub use log::{LEAST_RUNS, Log, RunMark, create, forget_all_inputs};
pub use rewrite::{Extent, Rewrite, rewrite};
use serde::{Deserialize, Serialize};

use super::TableInfo;
use crate::api::Heading;
use crate::flow;
use crate::load::state::state_table;
use crate::project::{STATE_SCHEMA, Table, WarehouseKind};
use crate::sql::{self, Name, hashable, joined, names};
use crate::types::DataType;
use crate::warehouse::row_id;

const ENTRY: Name = Name("#sw undo entry");
/// NULL in the copy of a row.
const HASH: Name = Name("#sw undo hash");

/// The tables that hold rows of all targets. Rows of the first two are also changed between runs, so only their keys
/// are hashed.
const SHARED: [(&str, &[&str]); 6] = [
    ("load_state", &["target"]),
    ("carried", &["target", "id"]),
    ("deliveries", &[]),
    ("unjoined", &[]),
    ("instants", &[]),
    ("shared_times", &[]),
];

/// The tables whose rows are read in the order of their `rowid`, which a copy of them must keep.
pub fn ordered_tables() -> Vec<Table> {
    SHARED.iter().map(|(name, _)| state_table(&format!("undo {name}"))).chain([Log::table()]).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// Some rows changed.
    #[default]
    Rows,
    /// The table was empty or absent, or may have changed throughout. All of its rows are copied, and none is hashed.
    Whole,
    /// Indexes came or went, or columns were renamed or added at the end.
    Definition,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub number: i64,
    pub run: i64,
    pub kind: Kind,
    pub schema: String,
    pub name: String,
    /// The names and types that it had before. There are none if there was no such table.
    pub columns: Vec<(String, String)>,
    /// What tells its rows apart, where that is known.
    pub key: Vec<String>,
    /// Unless it is of [`Kind::Rows`].
    pub definition: Definition,
    /// How many rows were copied, and how many hashed.
    pub copied: u64,
    pub written: u64,
    /// For [`Kind::Whole`]: the [digest](Entry::digest_of_table) of the table that the step left, if that is known.
    pub digest: Option<String>,
    /// It has only the rejects of a step that failed.
    pub is_of_failure: bool,
    /// For load state: the step changed where the next one reads from.
    pub moves_watermark: bool,
    /// In a step's first entry: the files that it read, each with what tells that it is unchanged.
    pub inputs: Vec<(String, String)>,
    /// Of the warehouse that has it now.
    #[serde(skip)]
    pub warehouse: WarehouseKind,
}

impl Entry {
    pub fn table(&self) -> Table {
        Table { schema: self.schema.clone(), name: self.name.clone() }
    }

    pub fn is_internal(&self) -> bool {
        self.schema == STATE_SCHEMA
    }

    fn shared_key(&self) -> Option<&'static [&'static str]> {
        SHARED.iter().find(|(name, _)| self.is_internal() && *name == self.name).map(|(_, key)| *key)
    }

    pub fn is_shared(&self) -> bool {
        self.shared_key().is_some()
    }

    /// Whether its run counts as one that changed anything. Every run notes its instant, and saves the same rejects again.
    pub fn is_change(&self) -> bool {
        match self.name.as_str() {
            _ if !self.is_shared() => self.kind != Kind::Rows || self.copied + self.written > 0,
            "load_state" | "instants" => self.moves_watermark,
            _ => !self.is_of_failure && self.copied != self.written,
        }
    }

    /// The table with its rows.
    fn copies(&self) -> Table {
        let mut name = format!("undo {}", self.name);
        if !self.is_shared() {
            let mut shape = flow::digest(&format!("{:?}", (self.table().identity(), &self.columns)));
            name = format!("undo {} {}", self.table().identity(), shape.split_off(shape.len() - 12));
        }
        state_table(&name)
    }

    fn has_copies(&self) -> bool {
        self.kind != Kind::Definition && !self.columns.is_empty()
    }

    fn column_names(&self) -> Vec<&String> {
        self.columns.iter().map(|(name, _)| name).collect()
    }

    /// Over a row of the table, or a copy of one.
    fn hash(&self) -> String {
        match self.shared_key() {
            Some(key) if !key.is_empty() => format!("hash({})", names(key)),
            _ => hash_of(&self.columns, |name| Name(name).to_string()),
        }
    }

    fn info(&self) -> TableInfo {
        let heading = |(name, data_type): &(String, String)| Heading {
            name: name.clone(),
            data_type: DataType::reported(data_type),
        };
        TableInfo { kind: self.warehouse, columns: self.columns.iter().map(heading).collect(), ..TableInfo::default() }
    }

    /// As a subquery: the table's rows, each with its [`ROW`](crate::load::change_set::ROW).
    fn stored_rows(&self) -> String {
        row_id::placed_rows(&self.table(), &self.column_names(), &self.info())
    }

    /// What follows `FROM` to give its copies and hashes.
    fn own_rows(&self) -> String {
        format!("{} WHERE {ENTRY} = {}", sql::table(&self.copies()), self.number)
    }
}

/// Over these columns, each with its value by its name.
fn hash_of(columns: &[(String, String)], value: impl Fn(&str) -> String) -> String {
    let values = columns.iter().map(|(name, data_type)| match DataType::reported(data_type) {
        // An enum in a table that was made by hand must hash as the text that it is written from.
        text if text.is_text() => hashable(&format!("CAST({} AS VARCHAR)", value(name)), &text),
        other => hashable(&value(name), &other),
    });
    format!("hash({})", joined(values, ", "))
}

pub fn described(columns: &[Heading]) -> Vec<(String, String)> {
    columns.iter().map(|column| (column.name.clone(), column.data_type.to_string())).collect()
}
