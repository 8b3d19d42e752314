//! The work table of a step, and the statements from which strategies write it to the target.

use super::quote::{self, Name, Text, aliased, joined, names, select};
use super::{Compiled, PROBLEM, STATE_SCHEMA};
use crate::flow::{Flow, Node, Target};

pub(super) const WORK: &str = "temp.work";
pub(super) const REPEATED: &str = "temp.repeated";

pub struct Work<'a> {
    pub target: &'a Target,
    /// The load key, which may be empty.
    pub key: Vec<&'a str>,
    pub(super) compiled: &'a Compiled,
    /// The columns that are mapped.
    pub(super) columns: &'a [String],
    pub(super) origins: Vec<String>,
    /// Where a row came from, as text.
    pub(super) origin: String,
}

/// Compares `new` with `old`, column by column.
pub(super) fn same_key(new: &[&str], old: &[&str]) -> String {
    joined(new.iter().zip(old).map(|(new, old)| format!("old.{} = new.{}", Name(old), Name(new))), " AND ")
}

impl<'a> Work<'a> {
    pub fn new(flow: &'a Flow, compiled: &'a Compiled) -> Option<Self> {
        let (target, result) = (flow.target.as_ref()?, compiled.nodes.get(&Node::Result)?);
        let (key, origin) = (target.datastore.load_key(), compiled.origin_text(&Node::Result));
        Some(Self { target, key, compiled, columns: &flow.body.columns, origins: result.origin_names(), origin })
    }

    fn table(&self) -> String {
        quote::table(&self.target.table)
    }

    fn on_key(&self) -> String {
        same_key(&self.key, &self.key)
    }

    pub fn create(&self) -> String {
        let result = &self.compiled.nodes[&Node::Result];
        let columns = self.columns.iter().chain(&self.origins).map(String::as_str).chain([PROBLEM]);
        let items: Vec<_> = columns.map(|column| Name(column).to_string()).collect();
        let query = format!("{}\nFROM {}", select(&items), self.compiled.ctes.name(result));
        format!("CREATE OR REPLACE TEMP TABLE work AS\n{}", self.compiled.ctes.with(&[result], &query))
    }

    /// Sets aside every row whose key occurs more than once.
    pub fn find_repeats(&self) -> String {
        let repeats = format!("SELECT {0} FROM {WORK} GROUP BY {0} HAVING count(*) > 1", names(&self.key));
        format!(
            "CREATE OR REPLACE TEMP TABLE repeated AS\nFROM {WORK} AS new\nSEMI JOIN ({repeats}) AS old ON {}",
            self.on_key()
        )
    }

    pub fn remove_repeats(&self) -> String {
        format!("DELETE FROM {WORK} AS new USING {REPEATED} AS old WHERE {}", self.on_key())
    }

    pub fn restore_one_of_each(&self) -> String {
        format!("INSERT INTO {WORK} SELECT DISTINCT ON ({}) * FROM {REPEATED}", names(&self.key))
    }

    /// The work rows with every column of the target. One that isn't mapped is NULL, or with `keep_stored` is as
    /// the stored row with that key has it.
    pub fn rows(&self, keep_stored: bool) -> String {
        let is_joined = keep_stored && self.columns.len() < self.target.datastore.columns.len();
        let columns = self.target.datastore.columns.iter().map(|(name, column)| match self.columns.contains(name) {
            true => format!("new.{}", Name(name)),
            false if is_joined => format!("old.{}", Name(name)),
            false => aliased(&format!("NULL::{}", column.data_type), name),
        });
        let items: Vec<_> = columns.chain(self.origins.iter().map(|origin| format!("new.{}", Name(origin)))).collect();
        let stored =
            if is_joined { format!("\nLEFT JOIN {} AS old ON {}", self.table(), self.on_key()) } else { String::new() };
        format!("{}\nFROM {WORK} AS new{stored}", select(&items))
    }

    fn not_stored(&self) -> String {
        if self.key.is_empty() {
            String::new()
        } else {
            format!("\nANTI JOIN {} AS old ON {}", self.table(), self.on_key())
        }
    }

    /// As [`Work::rows`], without those whose key is stored.
    pub fn new_rows(&self) -> String {
        self.rows(false) + &self.not_stored()
    }

    pub fn stored_rows(&self) -> String {
        format!("FROM {}", self.table())
    }

    pub fn stored_rows_with_other_keys(&self) -> String {
        format!("FROM {} AS old ANTI JOIN {WORK} AS new ON {}", self.table(), self.on_key())
    }

    pub fn delete_all(&self) -> String {
        format!("DELETE FROM {}", self.table())
    }

    pub fn insert_all(&self) -> String {
        format!("INSERT INTO {0} ({1})\nSELECT {1}\nFROM {WORK} AS new", self.table(), names(self.columns))
    }

    pub fn insert_new(&self) -> String {
        self.insert_all() + &self.not_stored()
    }

    /// `None` if only the key is mapped.
    pub fn update_changed(&self) -> Option<String> {
        let others: Vec<_> =
            self.columns.iter().filter(|column| !self.key.contains(&column.as_str())).map(|c| Name(c)).collect();
        (!others.is_empty()).then(|| {
            format!(
                "UPDATE {} AS old\nSET {}\nFROM {WORK} AS new\nWHERE {}\n  AND ({})",
                self.table(),
                joined(others.iter().map(|column| format!("{column} = new.{column}")), ", "),
                self.on_key(),
                joined(others.iter().map(|column| format!("old.{column} IS DISTINCT FROM new.{column}")), "\n    OR "),
            )
        })
    }
}

/// Notes in the warehouse that the step committed, and in which run.
pub fn record_step(flow: &Flow, run: i64) -> String {
    format!(
        "MERGE INTO {STATE_SCHEMA}.steps AS old\nUSING (SELECT {} AS interface, {run} AS run, TIMESTAMPTZ {} AS instant) AS new USING (interface)\n\
         WHEN MATCHED THEN UPDATE\nWHEN NOT MATCHED THEN INSERT",
        Text(&flow.body.name),
        Text(&flow.instant.to_rfc3339()),
    )
}

pub fn drop_temporary(table: &str) -> String {
    format!("DROP TABLE IF EXISTS temp.{}", Name(table))
}

/// The temporary tables of [`Work`].
pub const WORK_TABLES: [&str; 2] = ["work", "repeated"];
