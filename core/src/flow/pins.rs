//! A stored fact keeps the version of a member that a lookup without `at` found for it, for as long as the matched
//! values stay. So the lookup must know which stored row a source row will become.

use super::{Body, Bound, Branch, CHANGED_ON, Flow, Level, Lookup, Origin, Target, is_bookkeeping};
use crate::project::{Role, Strategy};

#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub lookup: Lookup,
    /// The target's column that holds the version's key.
    pub column: String,
    /// What is equal for a stored row and a row that reaches the lookup. `None` if the key is only known after it.
    pub same: Option<Vec<(StoredValue, Option<Bound>)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StoredValue {
    Column(String),
    /// A column of the dimension, an index into the flow's reads, whose key the first column holds.
    OfMember(String, usize, String),
    /// A snapshot's period. It is that of a change's time, or else of the run.
    Period,
}

impl Flow {
    /// The columns that hold a dimension's surrogate key as a lookup found it.
    pub fn dimension_keys(&self) -> Vec<(&String, &Lookup)> {
        let of_column = |column| {
            let ancestry = self.ancestry(column);
            let is_key = |lookup: &Lookup| {
                let key = self.reads[lookup.read].datastore.with_role(Role::SurrogateKey);
                key.is_some_and(|(key, _)| ancestry.is_copy_of(lookup, key))
            };
            ancestry.lookups.iter().filter(|it| is_key(it)).map(|it| (column, *it)).collect::<Vec<_>>()
        };
        self.body.columns.iter().filter(|column| !is_bookkeeping(column)).flat_map(of_column).collect()
    }

    pub fn pin(&self, lookup: &Lookup) -> Option<&Pin> {
        self.target.as_ref()?.pins.iter().find(|pin| pin.lookup == *lookup)
    }
}

pub(super) fn of(flow: &Flow, target: &Target) -> Vec<Pin> {
    let is_fact = matches!(target.load.strategy, Strategy::Merge | Strategy::Append | Strategy::Snapshot);
    let has_versions = |lookup: &Lookup| {
        let read = &flow.reads[lookup.read];
        lookup.at.is_none()
            && !lookup.matches.is_empty()
            && read.datastore.validity().is_some()
            && read.table().is_some()
    };
    let keys = flow.dimension_keys();
    let pinned = keys.iter().filter(|(_, lookup)| is_fact && has_versions(lookup));
    let pin = |(column, lookup): &(&String, &Lookup)| Pin {
        lookup: (*lookup).clone(),
        column: (*column).clone(),
        same: same_row(flow, target, &keys, column, lookup),
    };
    pinned.map(pin).collect()
}

fn holds(flow: &Flow, branch: &Branch, lookup: &Lookup) -> bool {
    let in_step = |origin| matches!(origin, Origin::Step(step) if flow.steps[step].branches.iter().any(|it| holds(flow, it, lookup)));
    branch.lookups.contains(lookup) || branch.sources.iter().any(|source| in_step(source.origin))
}

/// A column's mapping as an expression of the dataset that has the lookup.
fn beside<'a>(flow: &'a Flow, body: &'a Body, column: &str, lookup: &Lookup) -> Option<&'a Bound> {
    let branch = body.branches.iter().find(|branch| holds(flow, branch, lookup))?;
    let value = &branch.mappings.iter().find(|it| it.column == column)?.value;
    if branch.lookups.contains(lookup) || value.columns.is_empty() {
        return Some(value);
    }
    let used = value.columns.first().filter(|used| value.expression.is_column() && used.fields.is_empty())?;
    match branch.sources.iter().find(|it| used.alias.as_ref() == Some(&it.alias))?.origin {
        Origin::Step(step) if flow.steps[step].query.is_some() => None,
        Origin::Step(step) => beside(flow, &flow.steps[step], &used.column, lookup),
        Origin::Read(_) => None,
    }
}

fn same_row(
    flow: &Flow,
    target: &Target,
    keys: &[(&String, &Lookup)],
    own: &String,
    lookup: &Lookup,
) -> Option<Vec<(StoredValue, Option<Bound>)>> {
    let branch =
        flow.branches().find(|branch| branch.lookups.contains(lookup)).filter(|_| !flow.uses_a_step_twice())?;
    let later: Vec<_> = branch.lookups.iter().skip_while(|other| *other != lookup).collect();
    let is_known = |value: &Bound| value.level() == Level::Row && !later.iter().any(|it| value.uses(&it.alias));
    let parts = |column: &String| match keys.iter().find(|(key, it)| *key == column && later.contains(it)) {
        Some((_, other)) if !other.matches.is_empty() && flow.reads[other.read].table().is_some() => {
            let part = |(matched, value): &(String, Bound)| {
                is_known(value)
                    .then(|| (StoredValue::OfMember(column.clone(), other.read, matched.clone()), Some(value.clone())))
            };
            other.matches.iter().map(part).collect::<Option<Vec<_>>>()
        }
        _ => {
            let value = beside(flow, &flow.body, column, lookup).filter(|value| is_known(value))?;
            Some(vec![(StoredValue::Column(column.clone()), Some(value.clone()))])
        }
    };
    let mut same = parts(own)?;
    for column in target.key_columns().iter().filter(|column| *column != own) {
        same.extend(parts(column)?);
    }
    // Without a key, all that can be told of a row stands for one.
    if target.key.is_none() {
        let others = flow.body.columns.iter().filter(|column| *column != own && !is_bookkeeping(column));
        same.extend(others.filter_map(parts).flatten());
    }
    if target.load.strategy == Strategy::Snapshot {
        let time = if target.load.is_timed {
            Some(beside(flow, &flow.body, CHANGED_ON, lookup).filter(|it| is_known(it))?)
        } else {
            None
        };
        same.push((StoredValue::Period, time.cloned()));
    }
    Some(same)
}
