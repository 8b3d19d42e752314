//! An append leaves stored rows alone, but for what their lookups now find and what their mappings now give.

use super::Kind;
use super::defaults::MISSING;
use super::quote::{Name, joined};
use super::work::{WORK, Work};
use crate::flow::{Lookup, PENDING};

impl Work<'_> {
    fn columns_using(&self, test: impl Fn(&Lookup) -> bool) -> Vec<&String> {
        let uses = |column: &&String| self.flow.lookups_behind(column).into_iter().any(&test);
        self.values().into_iter().filter(uses).collect()
    }

    /// Those that take something from whichever version of a member is current.
    pub(super) fn columns_of_current_versions(&self) -> Vec<&String> {
        self.columns_using(|lookup| !lookup.is_ranged() && self.flow.reads[lookup.read].datastore.validity().is_some())
    }

    /// A column that also takes a member's current version stays, since that was another when the row was loaded.
    fn rekeyed(&self) -> Vec<&String> {
        let (ranged, current) = (self.columns_using(Lookup::is_ranged), self.columns_of_current_versions());
        let is_rekeyed = |column: &&String| {
            let is_remapped = self.is_new_column(&Name(column)) || self.is_corrected(&Name(column));
            (is_remapped || (ranged.contains(column) && !current.contains(column))) && !self.key.contains(column)
        };
        self.values().into_iter().filter(is_rekeyed).collect()
    }

    /// Each other column of a lookup that no [repair](super::repair) sees to, with the condition on a stored row and an
    /// incoming one that the member which was missing has arrived.
    fn unrepaired(&self) -> Vec<(&String, String)> {
        let repaired = self.flow.body.branches.iter().filter(|branch| branch.is_repairable);
        let is_unrepaired = |lookup: &&Lookup| {
            self.flow.reads[lookup.read].datastore.is_dimension()
                && !repaired.clone().flat_map(|branch| &branch.lookups).any(|it| std::ptr::eq(it, *lookup))
        };
        let is_integer = |column: &&String| {
            self.target
                .datastore
                .columns
                .get(*column)
                .is_some_and(|it| matches!(it.data_type.kind(), Kind::Integer { .. }))
        };
        let arrivals = |column| {
            let lookups = self.flow.lookups_behind(column).into_iter().filter(is_unrepaired);
            let keys = lookups.flat_map(|lookup| self.columns_using(|it| std::ptr::eq(it, lookup))).filter(is_integer);
            joined(keys.map(|key| format!("(old.{0} = {1} AND new.{0} <> {1})", Name(key), MISSING.0)), " OR ")
        };
        let rekeyed = self.rekeyed();
        let others = self.values().into_iter().filter(|column| !self.key.contains(column) && !rekeyed.contains(column));
        others.map(|column| (column, arrivals(column))).filter(|(_, arrivals)| !arrivals.is_empty()).collect()
    }

    /// It comes before [`Work::rekey`].
    pub fn keep_found_members(&self) -> Option<String> {
        let value =
            |(column, arrivals): &(&String, String)| format!("{0} = if({arrivals}, new.{0}, old.{0})", Name(column));
        let values = joined(self.unrepaired().iter().map(value), ",\n  ");
        (!values.is_empty() && !self.key.is_empty()).then(|| {
            format!("UPDATE {WORK} AS new\nSET {values}\nFROM {} AS old\nWHERE {}", self.table(), self.on_key())
        })
    }

    pub fn rekey(&self) -> Option<String> {
        let mut columns = self.rekeyed();
        columns.extend(self.unrepaired().into_iter().map(|(column, _)| column));
        if columns.is_empty() || self.key.is_empty() {
            return None;
        }
        columns.extend(self.mapped().iter().filter(|column| *column == PENDING));
        Some(self.update(&columns))
    }
}
