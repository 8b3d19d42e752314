//! Brings two branches together, by a join or a lookup.

use indexmap::IndexMap;

use super::super::definitions::{Field, field};
use super::super::graph::Sql;
use super::super::report::Failure;
use super::super::text;
use super::{Branch, Drawer, Rows, parsed};
use crate::design::import::oracle::Type;
use crate::project::{Join, JoinKind, Lookup, find, same_name, unique_name};

/// The aliases that a translated expression names.
fn aliases(text: &str) -> Vec<String> {
    let references = parsed(text).map(|it| it.references).unwrap_or_default();
    references.into_iter().filter_map(|it| Some(it.parts.first()?.name.clone())).collect()
}

/// Those of its fields that one of ODI's expressions names.
fn named<'a>(fields: &'a [Field], sql: &Sql) -> Vec<&'a Field> {
    text::columns(&sql.text).into_iter().filter_map(|(alias, name)| field(fields, &[alias, name]).ok()).collect()
}

fn shares_alias(left: &Branch, right: &Branch) -> bool {
    right.dataset.aliases().any(|alias| left.dataset.aliases().any(|other| same_name(alias, other)))
}

impl Drawer<'_> {
    pub(super) fn join(&mut self, [mut left, mut right]: [Branch; 2], kind: JoinKind, condition: &Sql) -> Branch {
        // A default row has no natural key, so it can't match by that.
        if let Some((_, datastore)) = right.table.as_ref().filter(|_| matches!(kind, JoinKind::Inner | JoinKind::Left))
        {
            let is_key = |side: &&str| {
                text::column(side).is_some_and(|(alias, name)| {
                    field(&right.fields, &[alias, name])
                        .is_ok_and(|it| datastore.load_key().contains(&it.name.as_str()))
                })
            };
            if text::conjuncts(&condition.text)
                .into_iter()
                .filter_map(text::equality)
                .any(|sides| sides.iter().any(is_key))
            {
                right.dataset.filters.clear();
            }
        }
        // Filters, lookups and expressions apply after all joins, which is too late for a side that may be filled with NULLs.
        let is_bare = |it: &Branch| it.dataset.filters.is_empty() && it.dataset.lookups.is_empty() && !it.is_computed;
        let needs_lookup = |it: &Branch| {
            let values = named(&it.fields, condition).into_iter().filter_map(|it| it.value.as_ref().ok());
            !it.dataset.lookups.is_empty()
                && values
                    .flat_map(|value| aliases(&value.text))
                    .any(|alias| find(&it.dataset.lookups, &alias).is_some())
        };
        if (matches!(kind, JoinKind::Right | JoinKind::Full) && !is_bare(&left)) || needs_lookup(&left) {
            left = self.step(Rows::open(left));
        }
        if (matches!(kind, JoinKind::Left | JoinKind::Full) && !is_bare(&right))
            || needs_lookup(&right)
            || shares_alias(&left, &right)
        {
            let rows = Rows::open(right);
            let alias = unique_name(&rows.alias, |name| left.dataset.aliases().any(|it| same_name(it, name)));
            right = self.step(Rows { alias, ..rows });
        }
        left.fields.extend(right.fields);
        let condition = if kind == JoinKind::Cross {
            String::new()
        } else {
            self.condition("A join's condition", condition, &left.fields)
        };
        let compared = aliases(&condition);
        let end = |sources: &IndexMap<String, String>| {
            compared.iter().find_map(|it| find(sources, it)).or(sources.first()).map(|it| it.0.clone())
        };
        let ends = end(&left.dataset.sources).zip(end(&right.dataset.sources));
        let dataset = &mut left.dataset;
        dataset.sources.extend(right.dataset.sources);
        dataset.joins.extend(right.dataset.joins);
        dataset.joins.extend(ends.map(|(left, right)| Join {
            left,
            right,
            kind,
            condition,
            description: String::new(),
        }));
        dataset.filters.extend(right.dataset.filters);
        dataset.lookups.extend(right.dataset.lookups);
        Branch { is_computed: left.is_computed || right.is_computed, table: None, ..left }
    }

    /// By column of the looked-up table, if the condition only compares those with what the other side has.
    fn matches(&mut self, left: &Branch, right: &Branch, condition: &Sql) -> Option<IndexMap<String, String>> {
        let mut matches = IndexMap::new();
        for part in text::conjuncts(&condition.text) {
            let own =
                |side: &str| text::column(side).and_then(|(alias, name)| field(&right.fields, &[alias, name]).ok());
            let [a, b] = text::equality(part)?;
            let (column, other) = own(a).map(|it| (it, b)).or(own(b).map(|it| (it, a)))?;
            let value = self.translate(&other.into(), (Type::Unknown, ""), &left.fields).ok()?;
            let is_text = |value_type: Type| value_type.data_type().map(|it| it.is_text());
            let is_alike = is_text(value.value_type) == is_text(column.value.as_ref().ok()?.value_type);
            if !is_alike || matches.insert(column.name.clone(), value.text).is_some() {
                return None;
            }
        }
        Some(matches)
    }

    /// It is a left join, unless a lookup finds the same rows or ODI's must find one at most.
    pub(super) fn lookup(&mut self, [mut left, right]: [Branch; 2], condition: &Sql, is_single: bool) -> Branch {
        let alias = right.dataset.sources.keys().next().cloned().unwrap_or_default();
        let table = right.table.as_ref().filter(|_| !shares_alias(&left, &right));
        if let Some(((reference, datastore), matches)) = table.zip(self.matches(&left, &right, condition)) {
            let is_matched = |key: Vec<&str>| !key.is_empty() && key.iter().all(|it| find(&matches, it).is_some());
            let mut keys = datastore
                .active_constraints()
                .filter(|(_, it)| it.rule.is_key())
                .map(|(_, it)| datastore.declared(it.rule.columns()));
            let is_unique = keys.any(is_matched) || is_matched(datastore.load_key());
            if (is_unique && !datastore.is_dimension()) || (is_single && datastore.validity().is_none()) {
                if !is_unique {
                    self.entry.assume(format!("A row that finds several in `{alias}` is a reject."));
                }
                if datastore.is_dimension() {
                    self.entry.assume(format!(
                        "A row that finds none in `{alias}` gets its default row, where ODI gives NULL."
                    ));
                }
                left.dataset.lookups.insert(alias, Lookup { matches, ..Lookup::new(reference.clone()) });
                left.fields.extend(right.fields);
                return left;
            }
        }
        let mut joined = self.join([left, right], JoinKind::Left, condition);
        if is_single {
            let failure = Failure::new(
                format!("`{alias}` must give one row at most, which a join doesn't ensure"),
                &condition.original,
            );
            joined.dataset.filters.push(self.entry.fail("A lookup", &failure));
        } else {
            self.entry.assume(format!(
                "The lookup of `{alias}` is a left join: no match gives NULL, and several give a row each."
            ));
        }
        joined
    }
}
