//! `interfaces/NAME.yaml`: sources onto one target. Expressions stay text here, so a half-typed one can be kept.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{DatastoreRef, Load, Lookup, is_default, same_name, words};
use crate::query::Query;

/// Of one dataset.
pub const MAX_SOURCES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(from = "InterfaceFile", into = "InterfaceFile")]
pub struct Interface {
    pub description: String,
    /// Without a target, the interface is a reusable step that others name as a source.
    pub target: Option<DatastoreRef>,
    /// The interface's own sources and mappings, then one for each entry of `combine`.
    pub datasets: Vec<Dataset>,
    /// Applies to the combined result.
    pub distinct: bool,
    pub load: Load,
}

impl Default for Interface {
    fn default() -> Self {
        InterfaceFile::default().into()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    /// How this dataset meets the result of those before it. The first one's is not used.
    pub operator: SetOperator,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// One `SELECT`, in place of sources and joins. Its columns go to the target by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sql: Option<Query>,
    /// By alias: `model.datastore`, or the name of a reusable step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub joins: Vec<Join>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub filters: Vec<String>,
    /// By alias. They apply in order, after the joins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lookups: IndexMap<String, Lookup>,
    /// By target column.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mappings: IndexMap<String, String>,
}

impl Dataset {
    /// Each alias, of a source or a lookup, with the name of what it reads.
    pub fn inputs(&self) -> impl Iterator<Item = (&String, String)> {
        let lookups = self.lookups.iter().map(|(alias, lookup)| (alias, lookup.datastore.to_string()));
        self.sources.iter().map(|(alias, source)| (alias, source.clone())).chain(lookups)
    }

    /// The name of what a source or lookup reads.
    pub fn input(&self, alias: &str) -> Option<String> {
        self.sources.get(alias).cloned().or_else(|| Some(self.lookups.get(alias)?.datastore.to_string()))
    }

    pub fn aliases(&self) -> impl Iterator<Item = &String> {
        self.sources.keys().chain(self.lookups.keys())
    }

    /// The position of the join between two aliases, whichever is on the left.
    pub fn join_between(&self, a: &str, b: &str) -> Option<usize> {
        let is = |join: &Join, left, right| same_name(&join.left, left) && same_name(&join.right, right);
        self.joins.iter().position(|join| is(join, a, b) || is(join, b, a))
    }
}

impl Interface {
    /// Whether one of its own datasets has this as a source, names it in its query, or looks it up.
    pub fn has_input(&self, name: &str) -> bool {
        let mut tables = self.datasets.iter().flat_map(|dataset| &dataset.sql).flat_map(Query::tables);
        self.datasets.iter().flat_map(Dataset::inputs).any(|(_, input)| input == name)
            || tables.any(|table| same_name(&table.to_string(), name))
    }
}

/// The order of sources, lookups and mappings counts, which `IndexMap`'s own comparison ignores.
impl PartialEq for Dataset {
    fn eq(&self, other: &Self) -> bool {
        let Self { operator, description, sql, sources, joins, filters, lookups, mappings } = self;
        (operator, description, joins, filters) == (&other.operator, &other.description, &other.joins, &other.filters)
            && *sql == other.sql
            && sources.as_slice() == other.sources.as_slice()
            && lookups.as_slice() == other.lookups.as_slice()
            && mappings.as_slice() == other.mappings.as_slice()
    }
}

/// Joins apply in order. Each side stands for its alias together with all that earlier joins attached to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub left: String,
    pub right: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: JoinKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}

words!(JoinKind {
    #[default]
    Inner = "inner",
    Left = "left",
    Right = "right",
    Full = "full",
    Cross = "cross",
    /// Keeps the left rows that have a partner, once each. The right side's columns are gone afterwards.
    Semi = "semi",
    /// Keeps the left rows that have no partner. The right side's columns are gone afterwards.
    Anti = "anti",
});

words!(SetOperator {
    #[default]
    UnionAll = "union_all",
    Union = "union",
    Intersect = "intersect",
    Except = "except",
});

/// `layout/NAME.yaml`: where the user put each box of an interface's canvas, as x and y. Never part of the logic.
pub type Layout = BTreeMap<String, [i32; 2]>;

#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct InterfaceFile {
    #[serde(skip_serializing_if = "is_default")]
    description: String,
    /// `model.datastore`. Without one, this is a reusable step that others name as a source.
    #[serde(skip_serializing_if = "is_default")]
    target: Option<DatastoreRef>,
    /// One `SELECT`, in place of sources and joins. Its columns go to the target by name.
    #[serde(skip_serializing_if = "is_default")]
    sql: Option<Query>,
    /// By alias: `model.datastore`, or the name of a reusable step.
    #[serde(skip_serializing_if = "is_default")]
    sources: IndexMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    joins: Vec<Join>,
    /// Conditions that every row must meet.
    #[serde(skip_serializing_if = "is_default")]
    filters: Vec<String>,
    /// By alias. They apply in order, after the joins.
    #[serde(skip_serializing_if = "is_default")]
    lookups: IndexMap<String, Lookup>,
    /// An expression for each column of the target.
    #[serde(skip_serializing_if = "is_default")]
    mappings: IndexMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    distinct: bool,
    /// Further datasets, each with its set operator.
    #[serde(skip_serializing_if = "is_default")]
    combine: Vec<Dataset>,
    #[serde(skip_serializing_if = "is_default")]
    load: Load,
}

impl From<InterfaceFile> for Interface {
    fn from(file: InterfaceFile) -> Self {
        let InterfaceFile {
            description,
            target,
            sql,
            sources,
            joins,
            filters,
            lookups,
            mappings,
            distinct,
            combine,
            load,
        } = file;
        let first = Dataset { sql, sources, joins, filters, lookups, mappings, ..Dataset::default() };
        Self { description, target, datasets: std::iter::once(first).chain(combine).collect(), distinct, load }
    }
}

impl From<Interface> for InterfaceFile {
    fn from(Interface { description, target, datasets, distinct, load }: Interface) -> Self {
        let mut datasets = datasets.into_iter();
        let Dataset { sql, sources, joins, filters, lookups, mappings, .. } = datasets.next().unwrap_or_default();
        Self {
            description,
            target,
            sql,
            sources,
            joins,
            filters,
            lookups,
            mappings,
            distinct,
            combine: datasets.collect(),
            load,
        }
    }
}
