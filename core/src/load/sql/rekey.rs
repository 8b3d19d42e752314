//! An append leaves stored rows alone, but for what their lookups now find and what their mappings now give.

use crate::compile::default_rows::MISSING;
use crate::flow::{Ancestry, Lookup, PENDING};
use crate::load::sql::work::{MARK, WORK, Work};
use crate::project::Role;
use crate::sql::{Name, joined};

/// The columns outside the key. Each condition is on a stored row and the incoming one that has its key.
struct Columns<'a> {
    work: &'a Work<'a>,
    all: Vec<(&'a String, Ancestry<'a>)>,
}

impl<'a> Columns<'a> {
    fn of(work: &'a Work) -> Self {
        let outside = work.values().into_iter().filter(|column| !work.key.contains(column));
        Self { work, all: outside.map(|column| (column, work.flow.ancestry(column))).collect() }
    }

    fn takes_current_version(&self, column: &Ancestry) -> bool {
        let is_versioned = |lookup: &Lookup| self.work.flow.reads[lookup.read].datastore.validity().is_some();
        column.lookups.iter().any(|lookup| !lookup.is_ranged() && is_versioned(lookup))
    }

    /// Whether a [repair](crate::load::sql::repair) sees to it.
    fn is_repaired(&self, lookup: &Lookup) -> bool {
        let branches = self.work.flow.body.branches.iter().filter(|branch| branch.is_repairable);
        branches.flat_map(|branch| &branch.lookups).any(|it| std::ptr::eq(it, lookup))
    }

    /// A lookup by time or band finds something else. A column that also takes a member's current version stays, since
    /// that was another when the row was loaded.
    fn has_moved(&self, name: &'a String, column: &Ancestry) -> Option<String> {
        let ranged = || column.lookups.iter().filter(|lookup| lookup.is_ranged());
        if ranged().next().is_none() || self.takes_current_version(column) {
            return None;
        }
        // Its own value may differ only because the source's does, so columns of the lookup alone are asked first.
        let witnesses = |lookup: &&Lookup| {
            let pure = self.all.iter().filter(|(_, it)| it.is_only_of(lookup)).map(|(name, _)| *name);
            Some(pure.collect::<Vec<_>>()).filter(|all| !all.is_empty() && !all.contains(&name)).unwrap_or(vec![name])
        };
        Some(self.work.any_differs(&ranged().flat_map(witnesses).collect::<Vec<_>>()))
    }

    /// A member that was missing has arrived, and no other that the column depends on has another version.
    fn has_arrived(&self, column: &Ancestry) -> Option<String> {
        let key = |lookup: &Lookup| {
            let (key, _) = self.work.flow.reads[lookup.read].datastore.with_role(Role::SurrogateKey)?;
            self.all.iter().find(|(_, it)| it.is_copy_of(lookup, key)).map(|(name, _)| Name(name))
        };
        let keys = |is_it: &dyn Fn(&Lookup) -> bool| -> Vec<_> {
            column.lookups.iter().filter(|lookup| is_it(lookup)).filter_map(|lookup| key(lookup)).collect()
        };
        let (missing, awaited) = (MISSING.0, keys(&|lookup| !self.is_repaired(lookup)));
        let arrived = awaited.iter().map(|key| format!("(old.{key} = {missing} AND new.{key} <> {missing})"));
        let steady =
            keys(&|it| !it.is_ranged()).into_iter().map(|key| format!(" AND old.{key} IN (new.{key}, {missing})"));
        (!awaited.is_empty() && !self.work.flow.uses_a_step_twice())
            .then(|| format!("({}){}", joined(arrived, " OR "), joined(steady, "")))
    }

    /// Each column that may take its incoming value, and when it does.
    fn changes(&self) -> Vec<(&'a str, String)> {
        let (mut changes, mut of_repaired) = (Vec::new(), Vec::new());
        for (name, column) in &self.all {
            let is_remapped = self.work.is_new_column(&Name(name)) || self.work.is_corrected(&Name(name));
            let tests =
                [is_remapped.then(|| "true".to_owned()), self.has_moved(name, column), self.has_arrived(column)];
            let test = joined(tests.into_iter().flatten(), " OR ");
            if !test.is_empty() {
                of_repaired.extend(column.lookups.iter().any(|it| self.is_repaired(it)).then(|| test.clone()));
                changes.push((name.as_str(), test));
            }
        }
        changes.extend((!of_repaired.is_empty()).then(|| (PENDING, of_repaired.join(" OR "))));
        changes
    }
}

impl Work<'_> {
    /// Those outside the key that take something from whichever version of a member is current.
    pub(crate) fn columns_of_current_versions(&self) -> Vec<&String> {
        let columns = Columns::of(self);
        columns.all.iter().filter(|(_, it)| columns.takes_current_version(it)).map(|(name, _)| *name).collect()
    }

    pub fn rekey(&self) -> Option<String> {
        let changes = Some(Columns::of(self).changes()).filter(|all| !all.is_empty() && !self.key.is_empty())?;
        let values = changes.iter().map(|(name, test)| format!("{0} = if({test}, new.{0}, old.{0})", Name(name)));
        let order = self.new_order().into_iter().map(|(column, value)| format!("{column} = {value}"));
        let differs = |(name, test): &(&str, String)| format!("(({test}) AND {})", self.column_differs(name));
        Some(format!(
            "UPDATE {} AS old\nSET {}\nFROM {WORK} AS new\nWHERE {MARK} IS NULL AND {}\n  AND ({})",
            self.table(),
            joined(values.chain(order), ",\n  "),
            self.on_key(),
            joined(changes.iter().map(differs), "\n    OR ")
        ))
    }
}
