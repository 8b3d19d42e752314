//! A `FROM` clause as sources and joins, and what its names stand for.

use std::ops::Range;

use sqlparser::ast::{JoinConstraint, JoinOperator, ObjectName, TableAlias, TableFactor, TableWithJoins};

use super::select::{parsed, resolved};
use super::{Drawer, Table, Why, lacking};
use crate::expr::{Reference, column_text, printed};
use crate::project::{Dataset, Join, JoinKind, check_identifier, find, same_name, unique_name};

/// A name in the query, and its expression in the drawing.
pub(super) type Named = (String, String);

/// What can be seen of some sources that are joined.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub sources: Vec<Source>,
    /// Those of `*`. A column of `USING` is there once.
    pub columns: Vec<Named>,
}

#[derive(Clone)]
pub(super) struct Source {
    /// In the query.
    pub name: String,
    /// In the drawing.
    pub alias: String,
    model: Option<String>,
    pub columns: Vec<Named>,
}

pub(super) fn named<'a>(columns: &'a [Named], name: &str) -> Option<&'a String> {
    columns.iter().find(|(own, _)| same_name(own, name)).map(|(_, text)| text)
}

impl Scope {
    /// The bytes of a reference that name a column, and that column. Fields of a struct may follow.
    pub fn column(&self, reference: &Reference) -> Result<Option<(Range<usize>, String)>, Why> {
        let parts = &reference.parts;
        let is = |index: usize, name: &str| parts.get(index).is_some_and(|part| same_name(&part.name, name));
        for last in [2, 1, 0] {
            let Some(word) = parts.get(last) else { continue };
            let is_named = |source: &&Source| {
                is(last - 1, &source.name) && (last == 1 || source.model.as_ref().is_some_and(|model| is(0, model)))
            };
            let offered: Vec<&Named> = match last {
                0 => self.columns.iter().collect(),
                _ => self.sources.iter().filter(is_named).flat_map(|source| &source.columns).collect(),
            };
            let mut found = offered.into_iter().filter(|(name, _)| same_name(name, &word.name));
            match (found.next(), found.next()) {
                (Some((_, text)), None) => return Ok(Some((reference.range().start..word.range.end, text.clone()))),
                (Some(_), Some(_)) => return Err(format!("`{}` is a column of several sources", word.name)),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    pub fn and(&self, other: &Self) -> Self {
        let sources = [&self.sources[..], &other.sources[..]].concat();
        Self { sources, columns: [&self.columns[..], &other.columns[..]].concat() }
    }

    /// The first of its sources that an expression of the drawing names.
    pub fn alias_in(&self, text: &str) -> Option<String> {
        let mut named = aliases_in(text).into_iter();
        named.find(|alias| self.sources.iter().any(|source| source.alias == *alias))
    }

    /// A join of these two, whose wire runs between sources that its condition names.
    pub fn join(&self, kind: JoinKind, right: &Self, condition: String) -> Join {
        let end = |side: &Self| {
            let first = side.sources.first().map(|source| source.alias.clone());
            side.alias_in(&condition).or(first).unwrap_or_default()
        };
        Join { left: end(self), right: end(right), kind, description: String::new(), condition }
    }
}

pub(super) fn aliases_in(text: &str) -> Vec<String> {
    let references = parsed(text).into_iter().flat_map(|expression| expression.references);
    references.filter_map(|reference| reference.parts.into_iter().next()).map(|word| word.name).collect()
}

pub(super) fn words(name: &ObjectName) -> Vec<&str> {
    name.0.iter().filter_map(|part| part.as_ident()).map(|word| word.value.as_str()).collect()
}

/// As in `AS t(a, b)`.
pub(super) fn with_column_aliases(mut table: Table, alias: &TableAlias) -> Table {
    table.columns.iter_mut().zip(&alias.columns).for_each(|((name, _), given)| name.clone_from(&given.name.value));
    table
}

impl Drawer<'_> {
    pub(super) fn joined(&mut self, from: &TableWithJoins, dataset: &mut Dataset) -> Result<Scope, Why> {
        let mut left = self.factor(&from.relation, dataset)?;
        for join in &from.joins {
            let (kind, constraint) = match &join.join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinKind::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::Right, on),
                JoinOperator::FullOuter(on) => (JoinKind::Full, on),
                JoinOperator::CrossJoin(on) => (JoinKind::Cross, on),
                JoinOperator::Semi(on) => (JoinKind::Semi, on),
                JoinOperator::Anti(on) => (JoinKind::Anti, on),
                JoinOperator::AsOf { .. } => return lacking("ASOF join"),
                _ => return lacking("join of this kind"),
            };
            let right = self.factor(&join.relation, dataset)?;
            let mut both = left.and(&right);
            let condition = match constraint {
                JoinConstraint::On(condition) => resolved(&printed(condition), &both, &[])?,
                JoinConstraint::Using(names) => {
                    using(&names.iter().flat_map(words).collect::<Vec<_>>(), kind, [&left, &right], &mut both)?
                }
                JoinConstraint::Natural => {
                    let names = left.columns.iter().map(|(name, _)| name.as_str());
                    let shared: Vec<&str> = names.filter(|name| named(&right.columns, name).is_some()).collect();
                    using(&shared, kind, [&left, &right], &mut both)?
                }
                JoinConstraint::None if kind == JoinKind::Cross => String::new(),
                _ => return lacking("join of this kind"),
            };
            dataset.joins.push(left.join(kind, &right, condition));
            if !matches!(kind, JoinKind::Semi | JoinKind::Anti) {
                left = both;
            }
        }
        Ok(left)
    }

    fn factor(&mut self, factor: &TableFactor, dataset: &mut Dataset) -> Result<Scope, Why> {
        let (table, name, alias) = match factor {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                return lacking("sample");
            }
            TableFactor::Table { name, alias, args: None, .. } => {
                let words = words(name);
                (self.table(&words)?, words.last().copied().unwrap_or_default(), alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, .. } => {
                let name = alias.as_ref().map_or("subquery", |alias| alias.name.value.as_str());
                let body = self.subquery(subquery)?;
                (self.table_of(body, name)?, name, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joined(table_with_joins, dataset),
            TableFactor::NestedJoin { .. } => return lacking("alias for a join"),
            TableFactor::Derived { .. } => return lacking("LATERAL join"),
            TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } => return lacking("PIVOT or UNPIVOT"),
            _ => return lacking("table function"),
        };
        let model = table.source.split_once('.').map(|(model, _)| model.to_owned()).filter(|_| alias.is_none());
        let (table, name) = match alias {
            // The parser takes these words before `JOIN` for an alias.
            Some(TableAlias { name, explicit: false, .. })
                if ["asof", "positional"].iter().any(|word| same_name(word, &name.value)) =>
            {
                return lacking(&format!("{} join", name.value.to_uppercase()));
            }
            Some(alias) => (with_column_aliases(table, alias), alias.name.value.as_str()),
            None => (table, name),
        };
        let usable = if name.contains('.') || check_identifier(name).is_some() { "source" } else { name };
        let alias = unique_name(usable, |alias| find(&dataset.sources, alias).is_some());
        dataset.sources.insert(alias.clone(), table.source);
        let columns: Vec<Named> =
            table.columns.into_iter().map(|(name, own)| (name, column_text(&alias, &own))).collect();
        Ok(Scope { sources: vec![Source { name: name.to_owned(), alias, model, columns: columns.clone() }], columns })
    }

    fn table(&self, words: &[&str]) -> Result<Table, Why> {
        let name = words.join(".");
        if let Some((_, table)) = self.ctes.iter().rfind(|(own, _)| words.len() == 1 && same_name(own, &name)) {
            return Ok(table.clone());
        }
        let datastores = self.project.datastores.keys().map(ToString::to_string);
        let mut sources = datastores.chain(self.project.interfaces.keys().cloned());
        let source = sources.find(|source| same_name(source, &name)).ok_or(format!("`{name}` is no datastore"))?;
        let columns = self.source_columns(&source).into_iter().map(|name| (name.clone(), name)).collect();
        Ok(Table { source, columns })
    }
}

/// Gives the condition, and leaves each of these columns in `both` once.
fn using(names: &[&str], kind: JoinKind, [left, right]: [&Scope; 2], both: &mut Scope) -> Result<String, Why> {
    let mut terms = Vec::new();
    for name in names {
        let only = |side: &Scope| match &side.columns.iter().filter(|it| same_name(&it.0, name)).collect::<Vec<_>>()[..]
        {
            [(_, text)] => Ok(text.clone()),
            _ => Err(format!("`{name}` is a column of several sources")),
        };
        let (own, other) = (only(left)?, only(right)?);
        terms.push(format!("{own} = {other}"));
        let merged = match kind {
            JoinKind::Right => other.clone(),
            JoinKind::Full => format!("coalesce({own}, {other})"),
            _ => own.clone(),
        };
        both.columns.retain(|(_, text)| *text != other);
        both.columns.iter_mut().filter(|(_, text)| *text == own).for_each(|(_, text)| text.clone_from(&merged));
    }
    Ok(terms.join(" AND "))
}
