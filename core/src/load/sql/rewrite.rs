//! A merge that meets the target's rows once, and then replaces those that differ.

use crate::load::sql::work::{MARK, WORK, Work};
use crate::project::find;
use crate::sql::{Name, aliased, joined, names, select};

pub(crate) const REWRITES: &str = "temp.rewrites";
const KIND: &str = "\"#sw kind\"";
const ROW: &str = "\"#sw row\"";

#[derive(Clone, Copy)]
pub enum Rewrite {
    New,
    Changed,
    /// Only the time at which it changed is later.
    Seen,
}

impl Work<'_> {
    /// A column called `rowid` hides the number by which a stored row is deleted.
    pub fn can_rewrite(&self) -> bool {
        self.flow.takes_shortcuts && find(&self.target.datastore.columns, "rowid").is_none()
    }

    /// Each as it will be stored.
    pub fn find_rewrites(&self) -> String {
        let (unmapped, order) = (self.unmapped(), self.new_order());
        let is_new = self.key.first().map_or("true".to_owned(), |column| format!("old.{} IS NULL", Name(column)));
        let value = |column: &String| {
            let name = Name(column).to_string();
            let value = match order.iter().find(|(ordering, _)| *ordering == name) {
                Some((_, value)) => format!("if({is_new}, new.{name}, {value})"),
                None if unmapped.contains(&column) => format!("if({is_new}, new.{name}, old.{name})"),
                None => format!("new.{name}"),
            };
            aliased(&value, column)
        };
        let is_later = order.iter().map(|(column, value)| format!("old.{column} IS DISTINCT FROM {value}"));
        let kind = format!(
            "CASE WHEN {is_new} THEN {}\n  WHEN {} THEN {}\n  WHEN {} THEN {}\nEND AS {KIND}",
            Rewrite::New as u8,
            self.any_differs(&self.updated().unwrap_or_default()),
            Rewrite::Changed as u8,
            joined(is_later.chain(["false".to_owned()]), " OR "),
            Rewrite::Seen as u8,
        );
        format!(
            "CREATE OR REPLACE TEMP TABLE rewrites AS\n{}\nFROM {WORK} AS new\nLEFT JOIN {} AS old ON {}\n\
             WHERE {MARK} IS NULL AND {KIND} IS NOT NULL",
            select(&self.stored_columns().map(value).chain([kind, format!("old.rowid AS {ROW}")]).collect::<Vec<_>>()),
            self.table(),
            self.on_key()
        )
    }

    pub fn count_rewrites(&self, kind: Rewrite) -> String {
        format!("SELECT count(*) FROM {REWRITES} WHERE {KIND} = {}", kind as u8)
    }

    /// On a stored row.
    pub fn is_rewritten(&self) -> String {
        format!("old.rowid IN (SELECT {ROW} FROM {REWRITES} WHERE {ROW} IS NOT NULL)")
    }

    pub fn insert_rewrites(&self) -> String {
        format!("INSERT INTO {} ({1})\nSELECT {1} FROM {REWRITES}", self.table(), names(self.stored_columns()))
    }
}
