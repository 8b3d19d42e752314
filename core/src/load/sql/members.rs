//! Writes a dimension's members, once their versions have been worked out.

use crate::compile::default_rows::MAX_VALID_TO;
use crate::load::sql::state::{self, TARGETS};
use crate::load::sql::versions::{INSERTED_BY, IS_CLOSED_NOW, IS_REMOVED_NOW, UPDATED_BY, VERSIONS};
use crate::load::sql::work::{MARK, Outcome, WORK, Work};
use crate::project::Role;
use crate::sql::{Name, joined, names};
use crate::types::Kind;

impl Work<'_> {
    /// Constraints see each member once, as it is now. `kept` is the condition on a stored row that stays.
    pub fn current_members(&self, kept: &str) -> Outcome {
        let is_current = self
            .role(Role::ValidTo)
            .filter(|_| self.target.load.strategy.has_members())
            .map(|(to, _)| format!("coalesce(old.{to} >= {MAX_VALID_TO}, true)"));
        let kept = [kept.to_owned()].into_iter().chain(self.is_member()).chain(is_current);
        Outcome { written: self.is_latest(), kept: Some(joined(kept, " AND ")) }
    }

    /// Without versions, an earlier change of a member leaves no trace. `None` where there can be no such row.
    pub fn count_outdated(&self) -> Option<String> {
        let is_latest = self.is_latest().filter(|_| self.target.datastore.validity().is_none())?;
        Some(format!("SELECT count(*) FROM {WORK} AS new WHERE {MARK} IS NULL AND NOT ({is_latest})"))
    }

    pub fn count_new_versions(&self) -> String {
        format!("SELECT count(DISTINCT {INSERTED_BY}) FROM {VERSIONS}")
    }

    /// Each incoming row counts once, so one that made a version isn't also an update.
    pub fn count_changed_versions(&self) -> String {
        format!(
            "SELECT count(id) FROM (SELECT unnest({UPDATED_BY}) AS id FROM {VERSIONS} EXCEPT SELECT {INSERTED_BY} FROM {VERSIONS})"
        )
    }

    pub fn count_closed_versions(&self) -> String {
        format!("SELECT count(*) FROM {VERSIONS} WHERE {IS_CLOSED_NOW}")
    }

    pub fn count_removed_versions(&self) -> String {
        format!("SELECT count(*) FROM {VERSIONS} WHERE {IS_REMOVED_NOW}")
    }

    fn is_identical(&self) -> String {
        let others = self.stored_columns().filter(|column| !self.key.contains(column));
        joined(
            [self.on_key()]
                .into_iter()
                .chain(others.map(|column| format!("old.{0} IS NOT DISTINCT FROM new.{0}", self.exactly(column)))),
            "\n    AND ",
        )
    }

    /// Changed rows are deleted and inserted anew, which a unique index allows in any order.
    pub fn write_versions(&self) -> String {
        let (table, columns, is_identical) = (self.table(), names(self.stored_columns()), self.is_identical());
        let order = self.role(Role::SurrogateKey).map_or_else(|| names(self.key), |(key, _)| key.to_string());
        format!(
            "DELETE FROM {table} AS old\nWHERE EXISTS (FROM {VERSIONS} AS new WHERE {})\n  AND NOT EXISTS (FROM {VERSIONS} AS new WHERE {is_identical});\n\
             INSERT INTO {table} ({columns})\nSELECT {columns} FROM {VERSIONS} AS new\nWHERE NOT EXISTS (FROM {table} AS old WHERE {is_identical})\nORDER BY {order}",
            self.on_key(),
        )
    }

    /// The largest surrogate key that was ever given.
    pub(crate) fn last_key(&self, key: &Name) -> String {
        let own = state::of(&self.target.table);
        format!("greatest((SELECT last_key FROM {TARGETS} WHERE {own}), (SELECT max({key}) FROM {}), 0)", self.table())
    }

    /// It comes before any member is deleted, so that no key is ever given twice. `None` if the load gives no keys.
    pub fn remember_last_key(&self) -> Option<String> {
        let (key, own) = (self.given_key()?, state::of(&self.target.table));
        Some(format!(
            "UPDATE {TARGETS} SET last_key = greatest(last_key, (SELECT max({key}) FROM {})) WHERE {own}",
            self.table()
        ))
    }

    /// On a stored row: it was loaded before the table had one of the columns that the load fills.
    pub(crate) fn is_unfilled(&self) -> String {
        let flag = self.role(Role::Deleted).filter(|(_, data_type)| data_type.kind() == Kind::Boolean);
        let others = [Role::ValidFrom, Role::ValidTo, Role::Current].into_iter().filter_map(|role| self.role(role));
        let columns = self.given_key().into_iter().chain(others.chain(flag).map(|(name, _)| name));
        joined(columns.map(|column| format!("old.{column} IS NULL")).chain(["false".to_owned()]), " OR ")
    }

    /// The last load didn't map it, so its first value is no change of the member.
    pub(crate) fn is_new_column(&self, column: &Name) -> bool {
        self.revisits() && self.course.new_columns.iter().any(|name| name == column.0)
    }

    /// The last load mapped it otherwise, so a difference in it is a correction.
    pub(crate) fn is_corrected(&self, column: &Name) -> bool {
        self.revisits() && self.course.changed_columns.iter().any(|name| name == column.0)
    }
}
