//! Which lookups a column of an interface comes from, also inside reusable steps.

use std::collections::BTreeSet;

use super::{Flow, Lookup, Origin, is_bookkeeping};
use crate::project::Strategy;

#[derive(Default)]
pub struct Ancestry<'a> {
    /// The columns of lookups that its value is made of.
    found: Vec<(&'a Lookup, &'a String)>,
    /// Their lookups, and those that gave them what they looked for.
    pub lookups: Vec<&'a Lookup>,
    /// The columns of datastores that go into it, or into what those lookups look for, each after its alias.
    pub source_columns: Vec<(&'a String, &'a String)>,
    has_source_values: bool,
    is_computed: bool,
}

impl Ancestry<'_> {
    /// Whether it is made of what this lookup found, and of nothing else that a row holds.
    pub fn is_only_of(&self, lookup: &Lookup) -> bool {
        let is_it = |(own, _): &(&Lookup, _)| std::ptr::eq(*own, lookup);
        !self.has_source_values && !self.found.is_empty() && self.found.iter().all(is_it)
    }

    /// Whether it is this column of the lookup, as it was found.
    pub fn is_copy_of(&self, lookup: &Lookup, column: &str) -> bool {
        !self.is_computed && self.found.iter().any(|(own, name)| std::ptr::eq(*own, lookup) && *name == column)
    }
}

impl Flow {
    pub fn ancestry<'a>(&'a self, column: &'a String) -> Ancestry<'a> {
        // Each is a column to follow, and whether it is part of the value or only of what a lookup looks for.
        let (mut open, mut seen, mut all) = (vec![(&self.body, column, true)], BTreeSet::new(), Ancestry::default());
        while let Some((body, column, is_value)) = open.pop() {
            for branch in &body.branches {
                let Some(mapping) = branch.mappings.iter().find(|it| it.column == *column) else { continue };
                let lookups: Vec<_> = branch.lookups_behind([&mapping.value]).into_iter().map(|(_, it)| it).collect();
                let sought = lookups.iter().flat_map(|it| it.inputs()).flat_map(|it| &it.columns).map(|it| (it, false));
                all.is_computed |= is_value && !mapping.value.expression.is_column();
                for (used, is_value) in mapping.value.columns.iter().map(|it| (it, is_value)).chain(sought) {
                    let is_named = |alias: &String| used.alias.as_ref() == Some(alias);
                    match branch.sources.iter().find(|it| is_named(&it.alias)).map(|it| it.origin) {
                        Some(origin) if self.query_of(origin).is_some() => all.has_source_values |= is_value,
                        Some(Origin::Step(step)) if seen.insert((step, &used.column, is_value)) => {
                            open.push((&self.steps[step], &used.column, is_value))
                        }
                        Some(Origin::Step(_)) => {}
                        Some(Origin::Read(_)) => {
                            all.has_source_values |= is_value;
                            all.source_columns.extend(used.alias.iter().map(|alias| (alias, &used.column)));
                        }
                        None => {
                            let lookup = branch.lookups.iter().find(|it| is_value && is_named(&it.alias));
                            all.found.extend(lookup.map(|lookup| (lookup, &used.column)));
                        }
                    }
                }
                all.lookups.extend(lookups);
            }
        }
        all
    }

    /// The mapped columns whose values a lookup has a part in.
    pub fn looked_up_columns(&self) -> impl Iterator<Item = &String> {
        self.body.columns.iter().filter(|column| !is_bookkeeping(column) && !self.ancestry(column).lookups.is_empty())
    }

    /// The lookups that can key a stored row to the member "Missing", so that it has to be repaired later. A load that
    /// rebuilds its rows needs no repair, and a strategy of the project's own decides every change itself.
    fn repairable_lookups(&self) -> impl Iterator<Item = &Lookup> {
        let keeps_rows = self
            .target
            .as_ref()
            .is_some_and(|it| !matches!(it.load.strategy, Strategy::Replace | Strategy::Aggregate | Strategy::Own));
        keeps_rows.then(|| self.defaulting_lookups()).into_iter().flatten()
    }

    /// The lookups that can key a row of the target to the member "Missing".
    fn defaulting_lookups(&self) -> impl Iterator<Item = &Lookup> {
        let columns = self.body.columns.iter().filter(|column| self.target.is_some() && !is_bookkeeping(column));
        columns
            .flat_map(|column| self.ancestry(column).lookups)
            .filter(|it| self.reads[it.read].datastore.is_dimension())
    }

    /// Whether a step counts the rows for which this lookup finds no member.
    pub fn has_default_member(&self, lookup: &Lookup) -> bool {
        self.defaulting_lookups().any(|own| std::ptr::eq(own, lookup))
    }

    pub fn has_default_members(&self) -> bool {
        self.defaulting_lookups().next().is_some()
    }

    pub fn can_miss(&self, lookup: &Lookup) -> bool {
        self.repairable_lookups().any(|own| std::ptr::eq(own, lookup))
    }

    pub fn can_miss_members(&self) -> bool {
        self.repairable_lookups().next().is_some()
    }

    /// Then one lookup stands for several, and an [`Ancestry`] doesn't tell them apart.
    pub fn uses_a_step_twice(&self) -> bool {
        let mut seen = BTreeSet::new();
        let mut sources = self.branches().flat_map(|branch| &branch.sources);
        sources.any(|source| matches!(source.origin, Origin::Step(step) if !seen.insert(step)))
    }
}
