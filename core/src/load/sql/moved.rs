//! Facts whose load key holds what a lookup found. When that finds something else, the fact moves to another key, and
//! its stored row must not stay behind.

use crate::compile::constraint::same_key;
use crate::compile::ctes::Relation;
use crate::compile::dataset::builder::Builder;
use crate::compile::default_rows::MISSING;
use crate::compile::field::field_name;
use crate::flow::{Branch, Mapping, SOUGHT};
use crate::load::sql::work::{MARK, WORK, Work};
use crate::project::Role;
use crate::sql::{self, Name, joined, names};

impl Builder<'_, '_> {
    /// The value of [`SOUGHT`]. `None` unless a lookup gives this dataset part of its key.
    pub(crate) fn sought(&self, key: &[String], rows: &Relation) -> Option<String> {
        let values = self.branch.looked_up().filter(|it| key.contains(&it.column)).map(|it| &it.value);
        let lookups = self.branch.lookups_behind(values);
        let used = lookups.iter().flat_map(|(_, lookup)| lookup.inputs()).flat_map(|input| &input.columns);
        let used: Vec<String> = used.filter(|used| !self.branch.is_lookup(used)).map(field_name).collect();
        let is_there = used.iter().all(|name| rows.fields.iter().any(|field| field.name == *name));
        (is_there && !used.is_empty() && !self.branch.is_grouped)
            .then(|| format!("CAST(row({}) AS VARCHAR)", names(used)))
    }
}

impl Work<'_> {
    fn found_keys(&self) -> impl Iterator<Item = (&Branch, &Mapping)> {
        let all = self.flow.body.branches.iter().flat_map(|branch| branch.looked_up().map(move |it| (branch, it)));
        all.filter(|(_, mapping)| self.key.contains(&mapping.column))
    }

    /// On a stored row and a good one: the parts of their keys that no lookup gave are equal.
    fn has_same_own_key(&self) -> String {
        let own: Vec<_> =
            self.key.iter().filter(|column| self.found_keys().all(|(_, it)| it.column != **column)).collect();
        let tests = [format!("new.{MARK} IS NULL")].into_iter().chain((!own.is_empty()).then(|| same_key(&own, &own)));
        joined(tests, " AND ")
    }

    /// Moves each stored row that looked for the same as an incoming one to that one's key. One that meets a row there goes.
    pub fn follow_moved_keys(&self) -> Option<[String; 2]> {
        self.target.datastore.columns.get(SOUGHT)?;
        let (table, same) = (self.table(), self.has_same_own_key());
        let is_moved = format!("{same} AND old.{SOUGHT} = new.{SOUGHT} AND NOT ({})", self.on_key());
        let place = self.key.iter().map(|column| format!("other.{0} = new.{0}", Name(column)));
        let place = place.chain(self.target.period_column().map(|period| format!("other.{0} = old.{0}", Name(period))));
        let mut moved: Vec<_> = self.found_keys().map(|(_, it)| format!("{0} = new.{0}", Name(&it.column))).collect();
        moved.sort();
        moved.dedup();
        Some([
            format!(
                "UPDATE {table} AS old\nSET {}\nFROM {WORK} AS new\nWHERE {is_moved}\n  AND NOT EXISTS (FROM {table} AS other WHERE {})",
                moved.join(", "),
                joined(place, " AND ")
            ),
            format!(
                "DELETE FROM {table} AS old\nWHERE EXISTS (FROM {WORK} AS new WHERE {is_moved}) AND {}",
                self.is_not_rewritten()
            ),
        ])
    }

    /// A group looked for many things. So once all rows have been read, it goes if the source no longer gives it, but gives
    /// the rest of its key with a member in place of -99, or with another version of its member.
    pub fn delete_moved_groups(&self) -> Option<String> {
        let may_have_moved = |(branch, mapping): (&Branch, &Mapping)| {
            let used =
                mapping.value.columns.first().filter(|_| branch.is_grouped && mapping.value.expression.is_column())?;
            let read = &self.flow.reads[branch.lookups.iter().find(|it| used.alias.as_ref() == Some(&it.alias))?.read];
            let key = read.datastore.with_role(Role::SurrogateKey).filter(|(name, _)| **name == used.column)?.0;
            let (column, members) = (Name(&mapping.column), sql::table(&read.table()?));
            let is_same_member =
                joined(read.datastore.load_key().into_iter().map(|it| format!("a.{0} = b.{0}", Name(it))), " AND ");
            Some(format!(
                "(old.{column} IN (new.{column}, {}) OR EXISTS (FROM {members} AS a JOIN {members} AS b ON {is_same_member} \
                 WHERE a.{key} = old.{column} AND b.{key} = new.{column}))",
                MISSING.0,
                key = Name(key)
            ))
        };
        let tests: Vec<String> = self.found_keys().map(may_have_moved).collect::<Option<_>>()?;
        let is_whole = self.course.since.is_none() && self.slice.end.is_none() && !tests.is_empty();
        is_whole.then(|| {
            format!(
                "DELETE FROM {} AS old\nWHERE NOT EXISTS (FROM {rows} AS new WHERE {})\n  AND EXISTS (FROM {rows} AS new WHERE {} AND {})",
                self.table(),
                self.on_key(),
                self.has_same_own_key(),
                tests.join(" AND "),
                rows = self.all_rows()
            )
        })
    }
}
