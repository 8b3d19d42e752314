//! Counts the rows that each lookup keyed to the member "Missing". Only a traced step has any.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::LoadContext;
use super::change_set::counted_as;
use super::work::{IS_GOOD, WORK};
use crate::api::{MissingMembers, Outcome};
use crate::compile::trace::MISSES;

/// How many values of a lookup each slice gives, and how many a step lists.
const COUNTED: usize = 1000;
const LISTED: usize = 20;

/// Part of a statement that [counts](crate::api::Effect::Counts). In place of a constraint it gives the lookup, its
/// dimension and a value as JSON, where no value stands for all.
pub(super) fn count(step: &LoadContext) -> Option<String> {
    (step.is_traced() && step.flow.has_default_members()).then(|| {
        format!(
            "SELECT * FROM (\n  SELECT {}, CAST(to_json([lookup, datastore, value]) AS VARCHAR), CAST(count(*) AS VARCHAR)\n  \
             FROM (SELECT unnest({MISSES}, recursive := true) FROM {WORK} WHERE {IS_GOOD})\n  \
             GROUP BY lookup, datastore, ROLLUP (value)\n  \
             QUALIFY row_number() OVER (PARTITION BY lookup, datastore ORDER BY count(*) DESC, value NULLS FIRST) <= {COUNTED}\n)",
            counted_as(Outcome::Unmatched)
        )
    })
}

/// By lookup and dimension, and then by value.
#[derive(Debug, Default)]
pub struct Misses(BTreeMap<(String, String), BTreeMap<Option<String>, u64>>);

impl Misses {
    pub(super) fn add(&mut self, subject: &str, rows: u64) {
        if let Ok((lookup, datastore, value)) = serde_json::from_str(subject) {
            *self.0.entry((lookup, datastore)).or_default().entry(value).or_default() += rows;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (lookup, values) in other.0 {
            let own = self.0.entry(lookup).or_default();
            values.into_iter().for_each(|(value, rows)| *own.entry(value).or_default() += rows);
        }
    }

    pub fn listed(&self) -> Vec<MissingMembers> {
        let of_lookup = |((lookup, datastore), counts): (&(String, String), &BTreeMap<Option<String>, u64>)| {
            let mut values: Vec<_> = counts.iter().filter_map(|(value, rows)| Some((value.as_ref()?, *rows))).collect();
            values.sort_by_key(|(_, rows)| Reverse(*rows));
            MissingMembers {
                lookup: lookup.clone(),
                datastore: datastore.clone(),
                rows: counts.get(&None).copied().unwrap_or_default(),
                values: values.into_iter().take(LISTED).map(|(value, rows)| (value.clone(), rows)).collect(),
            }
        };
        self.0.iter().map(of_lookup).collect()
    }
}
