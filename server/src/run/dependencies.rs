//! What each step of a run must wait for.

use std::collections::BTreeMap;

use starwright_core::flow::Flow;
use starwright_core::load::tables;
use starwright_core::order::Graph;
use starwright_core::project::Table;

/// What a step must wait for, by position in the run.
pub(super) struct Dependencies {
    /// It is skipped if one of these fails.
    pub needs: Vec<usize>,
    /// Earlier steps that change a table which it uses, or use one that it changes.
    pub conflicts: Vec<usize>,
}

pub(super) fn of(graph: &Graph, flows: &[Flow]) -> Vec<Dependencies> {
    let positions: BTreeMap<&str, usize> = flows.iter().map(|flow| flow.body.name.as_str()).zip(0..).collect();
    let tables: Vec<_> = flows.iter().map(tables).collect();
    let clash = |a: usize, b: usize| tables[a].changed.iter().any(|table| tables[b].used.contains(table));
    let of_step = |(position, flow): (usize, &Flow)| Dependencies {
        needs: graph.upstream(&flow.body.name).iter().filter_map(|name| positions.get(name).copied()).collect(),
        conflicts: (0..position).filter(|&earlier| clash(earlier, position) || clash(position, earlier)).collect(),
    };
    flows.iter().enumerate().map(of_step).collect()
}

struct TableUse {
    used: Vec<Table>,
    changed: Vec<Table>,
}

/// An aggregate trims the detail that it reads.
fn tables(flow: &Flow) -> TableUse {
    let written = flow.target.iter().flat_map(tables::shapes).map(|shape| shape.table.identity());
    let (written, read): (Vec<_>, Vec<_>) =
        (written.collect(), flow.reads.iter().filter_map(|read| Some(read.table()?.identity())).collect());
    let used = [written.clone(), read].concat();
    let trims = flow.target.as_ref().is_some_and(|target| target.detail.is_some());
    TableUse { changed: if trims { used.clone() } else { written }, used }
}
