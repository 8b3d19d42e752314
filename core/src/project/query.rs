//! What the names in a query stand for in a project.

use std::collections::HashMap;

use super::{Dataset, Interface, Project, Source, same_name};
use crate::query::{Outline, Query, TableName};

/// The alias of a query's row, for the lookups, filters, mappings and settings beside it.
pub const QUERY_ALIAS: &str = "sql";
/// How deep reusable steps may be nested.
pub const MAX_STEP_DEPTH: usize = 32;

/// The columns of the reusable steps that have been looked at. A step in a cycle has `None`.
type Known<'a> = HashMap<String, Option<Vec<&'a str>>>;

impl Project {
    /// The datastore or reusable step that a query names, as [`Project::source`] takes it. Letter case counts only
    /// where it tells two apart.
    pub fn source_named(&self, table: &TableName) -> Option<String> {
        let name = table.to_string();
        if table.parts.iter().any(|part| part.contains('.')) {
            return None;
        }
        if self.source(&name).is_some() {
            return Some(name);
        }
        let mut all = self.datastores.keys().map(ToString::to_string).chain(self.interfaces.keys().cloned());
        all.find(|own| same_name(own, &name) && self.source(own).is_some())
    }

    /// What a dataset has as its sources, or names in its query. A name may repeat, or stand for nothing.
    pub fn sources_of(&self, dataset: &Dataset) -> Vec<String> {
        let tables = dataset.sql.iter().flat_map(Query::tables);
        let tables = tables.map(|table| self.source_named(table).unwrap_or_else(|| table.to_string()));
        dataset.sources.values().cloned().chain(tables).collect()
    }

    pub fn outline<'a>(&'a self, query: &'a Query) -> Outline<'a> {
        self.outline_at(query, &mut Known::new(), 0)
    }

    fn outline_at<'a>(&'a self, query: &'a Query, known: &mut Known<'a>, depth: usize) -> Outline<'a> {
        let columns = |table| {
            let name = self.source_named(table)?;
            let Source::Step(step) = self.source(&name)? else { return Some(self.source_columns(&name)) };
            if depth < MAX_STEP_DEPTH && !known.contains_key(&name) {
                known.insert(name.clone(), None);
                let columns = self.step_columns_at(step, known, depth + 1);
                known.insert(name.clone(), Some(columns));
            }
            known.get(&name)?.clone()
        };
        query.outline(&query.tables().iter().map(columns).collect::<Vec<_>>())
    }

    /// Those of its first dataset's query, and those that it maps.
    pub(super) fn step_columns<'a>(&'a self, step: &'a Interface) -> Vec<&'a str> {
        self.step_columns_at(step, &mut Known::new(), 0)
    }

    fn step_columns_at<'a>(&'a self, step: &'a Interface, known: &mut Known<'a>, depth: usize) -> Vec<&'a str> {
        let Some(first) = step.datasets.first() else { return Vec::new() };
        let mapped = first.mappings.keys().map(String::as_str);
        let Some(query) = &first.sql else { return mapped.collect() };
        let mut columns: Vec<&str> = Vec::new();
        for name in self.outline_at(query, known, depth).rows.names().chain(mapped) {
            columns.extend((!columns.iter().any(|own| same_name(own, name))).then_some(name));
        }
        columns
    }
}
