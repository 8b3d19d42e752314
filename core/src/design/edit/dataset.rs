//! Edits to one dataset's sources, joins, lookups, filters and mappings.

use super::uses::uses_any;
use super::{Refusal, Site, check_member, gone, interface, lookup, places};
use crate::design::part::Part;
use crate::design::propose::fitted;
use crate::expr::column_text;
use crate::flow::Scope;
use crate::project::{
    Dataset, Join, JoinKind, Lookup, Project, QUERY_ALIAS, SetOperator, Source, find, object_name, same_name,
};
use crate::query::Query;

#[derive(Clone, Debug, PartialEq)]
pub enum DatasetEdit {
    AddSource {
        alias: String,
        source: String,
    },
    /// Or a lookup. Takes the joins, lookups, filters and mappings that use it along.
    RemoveSource(String),
    RenameAlias(String, String),
    AddLookup(String, Lookup),
    SetLookup(String, Lookup),
    /// Turns a source into a lookup, and its join into the match.
    MakeLookup(String),
    /// Exchanges this lookup with the one before it.
    RaiseLookup(usize),
    AddJoin(Join),
    /// Exchanges this join with the one before it.
    RaiseJoin(usize),
    DescribeJoin(usize, String),
    /// Joins two sources on a value of each, as alias and expression, or adds that condition to their join.
    Equate([(String, String); 2]),
    SetJoinKind(usize, JoinKind),
    SetJoinCondition(usize, String),
    SwapJoinSides(usize),
    RemoveJoin(usize),
    AddFilter(String),
    SetFilter(usize, String),
    RemoveFilter(usize),
    /// Empty text takes the mapping away.
    Map {
        column: String,
        expression: String,
    },
    /// Maps each empty target column to the column of its name: in one source, or in the only source that has it.
    MapByName(Option<String>),
    /// Moves a reusable step's column to this position.
    MoveMapping(String, usize),
    /// Only a dataset without sources can be given one.
    SetQuery(Option<String>),
    SetOperator(SetOperator),
    Describe(String),
}

pub(super) fn apply(project: &mut Project, site: &Site, edit: DatasetEdit) -> Result<(), Refusal> {
    let before = project.clone();
    let old = site.find(&before).ok_or_else(|| gone("the dataset"))?;
    let datasets = &mut interface::open(project, &site.interface)?.datasets;
    let dataset = datasets.get_mut(site.dataset).ok_or_else(|| gone("the dataset"))?;
    let mut removed = Vec::new();
    match edit {
        DatasetEdit::AddSource { .. } if dataset.sql.is_some() => {
            return Err(
                "a query names its own sources: write it in FROM, or drop it on a column to look it up".to_owned()
            );
        }
        DatasetEdit::RemoveSource(alias) | DatasetEdit::RenameAlias(alias, _)
            if dataset.sql.is_some() && alias == QUERY_ALIAS =>
        {
            return Err("this box stands for the query, which is changed in its editor".to_owned());
        }
        DatasetEdit::SetQuery(Some(_)) if dataset.sql.is_none() && !dataset.sources.is_empty() => {
            return Err("a query takes the place of sources, and this has some".to_owned());
        }
        DatasetEdit::SetQuery(text) => dataset.sql = text.map(Query::new),
        DatasetEdit::AddSource { alias, source } => {
            check_member(&alias, dataset.aliases())?;
            if source == site.interface {
                return Err("a step can't be its own source".to_owned());
            }
            dataset.sources.insert(alias, source);
        }
        DatasetEdit::RemoveSource(alias) => {
            let scope = Scope::of_dataset(&before, old);
            let mut lost = vec![&alias];
            for (own, lookup) in &old.lookups {
                if lookup.texts().any(|(_, text)| uses_any(&scope, text, |used| lost.contains(&used))) {
                    lost.push(own);
                }
            }
            let uses = |text: &str| uses_any(&scope, text, |used| lost.contains(&used));
            dataset.sources.shift_remove(&alias);
            dataset.lookups.retain(|own, _| !lost.contains(&own));
            dataset.joins.retain(|join| !same_name(&join.left, &alias) && !same_name(&join.right, &alias));
            dataset.mappings.retain(|_, text| !uses(text));
            dataset.filters.retain(|text| !uses(text));
            removed.extend(old.filters.iter().enumerate().filter(|(_, text)| uses(text)).map(|(i, _)| Part::Filter(i)));
            removed.extend(lost.into_iter().cloned().map(Part::Source));
        }
        DatasetEdit::AddLookup(alias, lookup) => {
            check_member(&alias, dataset.aliases())?;
            dataset.lookups.insert(alias, lookup);
        }
        DatasetEdit::SetLookup(alias, lookup) => {
            *dataset.lookups.get_mut(&alias).ok_or_else(|| gone("the lookup"))? = lookup;
        }
        DatasetEdit::MakeLookup(alias) => *dataset = lookup::from_source(&before, old, &alias)?,
        DatasetEdit::RaiseLookup(index) => {
            dataset.lookups.get_index(index).ok_or_else(|| gone("the lookup"))?;
            dataset.lookups.swap_indices(index.saturating_sub(1), index);
        }
        DatasetEdit::RenameAlias(old, new) => {
            crate::design::refactor::rename_alias(project, &site.interface, site.dataset, &old, &new)?;
            let [old, new] = [old, new].map(|alias| (site.dataset, Part::Source(alias)));
            places::rekey(project, &site.interface, |dataset, part| match (dataset, part) {
                placed if placed == old => Some(new.clone()),
                placed => Some(placed).filter(|placed| *placed != new),
            });
        }
        DatasetEdit::AddJoin(join) => dataset.joins.push(join),
        DatasetEdit::RaiseJoin(index) => {
            join(dataset, index)?;
            dataset.joins.swap(index.saturating_sub(1), index);
        }
        DatasetEdit::DescribeJoin(index, text) => join(dataset, index)?.description = text,
        DatasetEdit::MoveMapping(column, to) => {
            let from = dataset.mappings.get_index_of(&column).ok_or_else(|| gone("the column"))?;
            dataset.mappings.move_index(from, to.min(dataset.mappings.len() - 1));
        }
        DatasetEdit::Describe(text) => dataset.description = text,
        DatasetEdit::Equate(sides) => equate(dataset, sides),
        DatasetEdit::SetJoinKind(index, kind) => {
            let join = join(dataset, index)?;
            join.kind = kind;
            if kind == JoinKind::Cross {
                join.condition.clear();
            }
        }
        DatasetEdit::SetJoinCondition(index, text) => join(dataset, index)?.condition = text,
        DatasetEdit::SwapJoinSides(index) => {
            let Join { left, right, .. } = join(dataset, index)?;
            std::mem::swap(left, right);
        }
        DatasetEdit::RemoveJoin(index) => {
            join(dataset, index)?;
            dataset.joins.remove(index);
        }
        DatasetEdit::AddFilter(text) => dataset.filters.push(text),
        DatasetEdit::SetFilter(index, text) => {
            *dataset.filters.get_mut(index).ok_or_else(|| gone("the filter"))? = text
        }
        DatasetEdit::RemoveFilter(index) => {
            dataset.filters.get(index).ok_or_else(|| gone("the filter"))?;
            dataset.filters.remove(index);
            removed.push(Part::Filter(index));
        }
        DatasetEdit::Map { column, expression } => {
            let column = find(&old.mappings, &column).map_or(column, |(written, _)| written.clone());
            // A reusable step's mappings are its columns, and one must not vanish while its text is being retyped.
            let is_a_column = site.dataset == 0 && site.target(&before).is_none();
            if expression.is_empty() && !is_a_column {
                dataset.mappings.shift_remove(&column);
            } else {
                dataset.mappings.insert(column, expression);
            }
        }
        DatasetEdit::MapByName(only) => dataset.mappings.extend(by_name(&before, site, old, only.as_deref())?),
        DatasetEdit::SetOperator(operator) => dataset.operator = operator,
    }
    if !removed.is_empty() {
        forget_places(project, site, &removed);
    }
    Ok(())
}

fn join(dataset: &mut Dataset, index: usize) -> Result<&mut Join, Refusal> {
    dataset.joins.get_mut(index).ok_or_else(|| gone("the join"))
}

fn equate(dataset: &mut Dataset, [(left, a), (right, b)]: [(String, String); 2]) {
    let condition = format!("{a} = {b}");
    let Some(join) = dataset.join_between(&left, &right).and_then(|index| dataset.joins.get_mut(index)) else {
        return dataset.joins.push(Join { left, right, kind: JoinKind::Inner, condition, description: String::new() });
    };
    let old = join.condition.trim();
    if old.split(" AND ").any(|term| term == condition || term == format!("{b} = {a}")) {
        return;
    }
    let has_or = old.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word.eq_ignore_ascii_case("or"));
    // A comment at the end of the old condition would swallow the new one.
    let end = if old.contains("--") { "\n" } else { "" };
    join.condition = match old {
        "" => condition,
        _ if has_or => format!("({old}{end}) AND {condition}"),
        _ => format!("{old}{end} AND {condition}"),
    };
    if join.kind == JoinKind::Cross {
        join.kind = JoinKind::Inner;
    }
}

fn by_name(
    project: &Project,
    site: &Site,
    old: &Dataset,
    only: Option<&str>,
) -> Result<Vec<(String, String)>, Refusal> {
    let is_asked = |alias: &String| only.map_or(old.sources.contains_key(alias), |only| only == alias);
    let sources = old.inputs().filter(|(alias, _)| is_asked(alias));
    let offered: Vec<(&String, &str, String)> = sources
        .flat_map(|(alias, name)| project.source_columns(&name).into_iter().map(move |c| (alias, c, object_name(c))))
        .collect();
    let (mut found, mut ambiguous) = (Vec::new(), Vec::new());
    for column in site.result_columns(project).into_iter().filter(|column| find(&old.mappings, column).is_none()) {
        let mut matches: Vec<_> = offered.iter().filter(|(_, name, _)| same_name(name, column)).collect();
        if matches.is_empty() && column.contains(char::is_alphanumeric) {
            let loose = object_name(column);
            matches.extend(offered.iter().filter(|(_, _, name)| *name == loose));
        }
        match matches[..] {
            [] => {}
            [(alias, name, _)] => {
                let given = match old.input(alias).and_then(|input| project.source(&input)) {
                    Some(Source::Datastore(_, datastore)) => datastore.columns.get(*name),
                    _ => None,
                };
                let wanted = site.target(project).and_then(|(_, target)| target.columns.get(column));
                let [given, wanted] = [given, wanted].map(|column| column.map(|it| &it.data_type));
                found.push((column.to_owned(), fitted(column_text(alias, name), given, wanted)));
            }
            _ => ambiguous.push(column),
        }
    }
    match (found.is_empty(), ambiguous.is_empty()) {
        (false, _) => Ok(found),
        (true, true) => Err("no empty column of the target has the name of a source column".to_owned()),
        (true, false) => {
            Err(format!("several sources have {}: drag the one you mean", crate::words::listed(ambiguous)))
        }
    }
}

/// Filters are placed by their position, so those after a removed one move up.
fn forget_places(project: &mut Project, site: &Site, removed: &[Part]) {
    places::rekey(project, &site.interface, |dataset, part| match part {
        _ if dataset != site.dataset => Some((dataset, part)),
        _ if removed.contains(&part) => None,
        Part::Filter(index) => {
            let before = removed.iter().filter(|gone| matches!(gone, Part::Filter(other) if *other < index));
            Some((dataset, Part::Filter(index - before.count())))
        }
        _ => Some((dataset, part)),
    });
}

impl Site {
    /// The target's columns, or else those of the reusable step.
    pub fn result_columns<'a>(&self, project: &'a Project) -> Vec<&'a str> {
        match self.target(project) {
            Some((_, target)) => target.columns.keys().map(String::as_str).collect(),
            None => project.source_columns(&self.interface),
        }
    }
}
