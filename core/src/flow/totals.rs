//! Which rows of a table its aggregates sum. Only those may be trimmed, since no total holds the others.

use super::aggregate::{aggregates_of, detail_of};
use super::analyse::analysed;
use super::{Bound, Branch, Flow, Input, Level, Origin, Values};
use crate::project::{JoinKind, Project, Table};

/// The rows of its detail that one aggregate sums.
#[derive(Clone, Debug, PartialEq)]
pub enum Total {
    All,
    /// Those for which this flow gives a row with a date. The number is its read of the detail.
    Some(Box<Flow>, usize),
    /// It can't be told of one row, for this reason.
    Unknown(&'static str),
}

/// In the order of the aggregates' names.
pub(super) fn of(project: &Project, table: &Table, values: &Values) -> Vec<Total> {
    let total = |(name, interface): (&String, _)| {
        let (flow, (alias, reference)) = (analysed(project, name, values, false), detail_of(project, interface)?);
        let read = flow.reads.iter().position(|read| read.reference == reference)?;
        total(flow, alias, read)
    };
    let broken = Total::Unknown("so this aggregate must be free of errors");
    aggregates_of(project, table).into_iter().map(|it| total(it).unwrap_or_else(|| broken.clone())).collect()
}

/// Whether a source only adds columns to the rows, and has no say in which there are.
fn only_adds(branch: &Branch, source: usize) -> bool {
    let is_own = |right: Option<Input>| right == Some(Input::Source(source));
    let others = branch.joins.iter().filter(|join| !is_own(join.right)).filter_map(|join| join.condition.as_ref());
    let mut conditions = others.chain(branch.filters.iter().map(|it| &it.condition));
    branch.joins.iter().any(|join| join.kind == JoinKind::Left && is_own(join.right))
        && !conditions.any(|it| it.uses(&branch.sources[source].alias))
}

fn total(mut flow: Flow, alias: &str, read: usize) -> Option<Total> {
    if flow.queries().next().is_some() {
        return Some(Total::Unknown("so no aggregate of that table can have a query, which may leave out any row"));
    }
    let period = flow.target.take()?.period_column()?.clone();
    let branch = flow.body.branches.first()?.clone();
    let others = (0..branch.sources.len()).filter(|it| branch.sources[*it].alias != alias && !only_adds(&branch, *it));
    let others: Vec<Origin> = others.map(|it| branch.sources[it].origin).collect();
    if others.is_empty() && branch.filters.is_empty() && flow.reads[read].filters.is_empty() {
        return Some(Total::All);
    }
    if branch.filters.iter().any(|it| it.condition.level() != Level::Row) {
        return Some(Total::Unknown(
            "so no filter can be on totals: the rows of a group that it left out would be lost",
        ));
    }
    let conditions: Vec<&Bound> = branch.filters.iter().map(|it| &it.condition).collect();
    let lookups: Vec<_> = branch.lookups_behind(conditions).into_iter().rev().map(|(_, it)| it.clone()).collect();
    let in_steps = flow
        .steps
        .iter()
        .flat_map(|step| &step.branches)
        .filter(|_| others.iter().any(|it| matches!(it, Origin::Step(_))));
    let in_steps = in_steps
        .flat_map(|it| it.sources.iter().map(|it| it.origin).chain(it.lookups.iter().map(|it| Origin::Read(it.read))));
    let mut needed = others.iter().copied().chain(lookups.iter().map(|it| Origin::Read(it.read))).chain(in_steps);
    if needed.any(|origin| matches!(origin, Origin::Read(it) if flow.reads[it].table().is_none())) {
        return Some(Total::Unknown(
            "so all that its joins and filters depend on must be loaded into the warehouse first",
        ));
    }
    let mappings = branch.mappings.iter().filter(|it| it.column == period).cloned().collect();
    flow.body.branches = vec![Branch { lookups, mappings, is_grouped: false, ..branch }];
    (flow.body.columns, flow.body.distinct, flow.constraints) = (vec![period], false, Vec::new());
    if !flow.varies {
        flow.instant = Default::default();
    }
    Some(Total::Some(Box::new(flow), read))
}
