//! From the rows of a source, through each join, lookup and filter, to the target or to where they are dropped.

use super::listing::{Listing, SHOWN};
use super::{Connection, Tracer, arrival, dataset_of, hop, it_or};
use crate::api::{Hop, RowValues, TracedRows, Verdict};
use crate::compile::ctes::Ctes;
use crate::compile::dataset::marks::{self, HASH, Stage};
use crate::compile::field::field_name;
use crate::compile::trace::CORRECTED_BY;
use crate::flow::{Bound, Flow, Node, Origin};
use crate::project::{DatastoreRef, JoinKind, SetOperator};
use crate::sql::{joined, names};
use crate::words::counted;

/// The hops of the datastore's rows that have these values, for each place at which the flow reads it.
pub fn of_source<C: Connection>(
    tracer: &Tracer<C>,
    datastore: &DatastoreRef,
    values: &RowValues,
) -> Result<Vec<Vec<Hop>>, C::Error> {
    let Tracer { flow, compiled, .. } = tracer;
    let Some(index) = flow.reads.iter().position(|read| read.reference == *datastore) else { return Ok(Vec::new()) };
    of_rows(tracer, index, &Listing::of(compiled, &compiled.reads[index].relation, "").has(values))
}

/// The hops of the source rows that a reject's correction applies to. Empty if the sources no longer give any.
pub fn of_correction<C: Connection>(tracer: &Tracer<C>, id: i64) -> Result<Vec<Hop>, C::Error> {
    let (Tracer { compiled, connection, .. }, mut hashes, mut hops) = (tracer, Vec::new(), Vec::new());
    for rows in &compiled.corrected {
        let from = compiled.ctes.name(rows);
        let query = format!("SELECT CAST({HASH} AS VARCHAR) FROM {from} WHERE list_contains({CORRECTED_BY}, {id})");
        let found = connection.rows(&compiled.ctes.with(&[rows], &query))?.concat();
        hashes.extend(found.iter().filter_map(|hash| hash.as_ref()?.parse::<u64>().ok()));
    }
    for index in (0..compiled.reads.len()).filter(|_| !hashes.is_empty()) {
        hops.extend(of_rows(tracer, index, &format!("{HASH} IN ({})", joined(&hashes, ", ")))?.concat());
    }
    Ok(hops)
}

/// As [`of_source`], for the rows of a read that meet a condition.
fn of_rows<C: Connection>(tracer: &Tracer<C>, index: usize, condition: &str) -> Result<Vec<Vec<Hop>>, C::Error> {
    let Tracer { flow, compiled, connection, .. } = tracer;
    let (rows, datastore) = (&compiled.reads[index].relation, &flow.reads[index].reference);
    let order = rows.origin_names().into_iter().map(|it| names([it]));
    let order =
        joined(order.chain(rows.fields.iter().map(|it| format!("CAST({} AS VARCHAR)", names([&it.name])))), ", ");
    let query = format!(
        "SELECT CAST({HASH} AS VARCHAR) FROM {} WHERE {condition} ORDER BY {order} LIMIT {SHOWN}",
        compiled.ctes.name(rows),
    );
    let hashes = connection.rows(&compiled.ctes.with(&[rows], &query))?.concat();
    let hashes: Vec<u64> = hashes.iter().filter_map(|hash| hash.as_ref()?.parse().ok()).collect();

    let mut paths = Vec::new();
    paths.extend(into_queries(flow, Origin::Read(index)).filter(|_| !hashes.is_empty()).map(|hop| vec![hop]));
    for (position, stage) in compiled.stages.iter().enumerate() {
        let Node::Source { alias, .. } = &stage.node else { continue };
        let is_source = tracer.source(stage).is_some_and(|(_, origin)| origin == Origin::Read(index));
        let mut lookups = tracer.branch(stage).into_iter().flat_map(|branch| &branch.lookups);
        if hashes.is_empty() || !(is_source || lookups.any(|it| it.alias == *alias && it.read == index)) {
            continue;
        }
        let marks = joined(hashes.iter().map(|hash| marks::mark(position, &hash.to_string())), ", ");
        let mut walk = Walk { tracer, ctes: compiled.ctes.clone(), marks, hops: Vec::new() };
        if is_source {
            walk.ctes = tracer.narrowed([(stage, walk.is_marked(stage))]);
        }
        let filters = joined(flow.reads[index].filters.iter().map(|filter| &filter.text), " AND ");
        let kept = walk.count(stage)?;
        if !filters.is_empty() {
            let dropped = (hashes.len() as u64).saturating_sub(kept);
            let (verdict, text) = kept_or_dropped(kept, dropped);
            walk.hops.push(hop(stage, verdict, format!("Filter of {datastore}"), filters, text));
        }
        if kept > 0 {
            walk.onwards(position)?;
        }
        paths.push(walk.hops);
    }
    Ok(paths)
}

/// Where a query reads this source, the way of its rows ends.
fn into_queries(flow: &Flow, origin: Origin) -> Option<Hop> {
    let mut queries = flow.steps.iter().filter(|step| step.query.is_some()).flat_map(|step| &step.branches);
    let text = "reads it, and a row can't be followed through SQL".to_owned();
    let hop = Hop { verdict: Verdict::Warned, title: "The query".to_owned(), text, ..Hop::default() };
    queries.any(|branch| branch.sources.iter().any(|source| source.origin == origin)).then_some(hop)
}

fn kept_or_dropped(kept: u64, dropped: u64) -> (Verdict, String) {
    match (kept, dropped) {
        (_, 0) => (Verdict::Passed, format!("keeps {}", it_or(kept))),
        (0, _) => (Verdict::Stopped, format!("drops {}", it_or(dropped))),
        _ => (Verdict::Warned, format!("drops {}, and keeps {}", counted(dropped, "row"), counted(kept, "row"))),
    }
}

struct Walk<'a, C> {
    tracer: &'a Tracer<'a, C>,
    ctes: Ctes,
    /// Of the rows that are followed.
    marks: String,
    hops: Vec<Hop>,
}

impl<C: Connection> Walk<'_, C> {
    fn is_marked(&self, stage: &Stage) -> String {
        format!("list_has_any({}, [{}])", stage.marks(), self.marks)
    }

    fn count(&self, stage: &Stage) -> Result<u64, C::Error> {
        let from = self.ctes.name(&stage.rows);
        let query = format!("SELECT CAST(count(*) AS VARCHAR) FROM {from} WHERE {}", self.is_marked(stage));
        let count = self.tracer.connection.rows(&self.ctes.with(&[&stage.rows], &query))?.concat();
        Ok(count.first().and_then(|count| count.as_ref()?.parse().ok()).unwrap_or_default())
    }

    /// The marked rows of `before` that `stage` has nothing of, in the columns that its condition uses.
    fn dropped(&self, before: &Stage, stage: &Stage, condition: Option<&Bound>) -> Result<TracedRows, C::Error> {
        let input = stage.inputs.iter().find(|it| it.cte == before.rows.cte).or(stage.inputs.first());
        let input = input.unwrap_or(&before.rows);
        let keyed = if stage.is_gathered() { stage } else { before };
        let used: Vec<String> = condition.iter().flat_map(|it| &it.columns).map(field_name).collect();
        let mut listing = Listing::of(self.tracer.compiled, input, "");
        // A group has no one value in the columns that it sums.
        listing.cells.retain(|cell| used.contains(&cell.heading.name) && !stage.is_gathered());
        listing.needs.push(&stage.rows);
        let (key, is_marked, kept) = (keyed.marks(), self.is_marked(keyed), self.ctes.name(&stage.rows));
        listing.from = Some(format!(
            "(FROM {} WHERE {is_marked}) ANTI JOIN (SELECT {key} AS \"#sw kept\" FROM {kept} WHERE {is_marked}) ON {key} = \"#sw kept\"",
            self.ctes.name(input)
        ));
        listing.rows(&self.ctes, self.tracer.connection)
    }

    /// Whether the rows of `before` go into `stage`, which is a later one of the same interface or step.
    fn leads_to(&self, before: &Stage, stage: &Stage) -> bool {
        if stage.node != Node::Result && dataset_of(&stage.node) != dataset_of(&before.node) {
            return false;
        }
        match (&before.node, &stage.node) {
            (_, Node::Source { .. }) => false,
            (Node::Source { alias, .. }, next) if self.tracer.source(before).is_none() => {
                matches!(next, Node::Lookup { alias: own, .. } if own == alias)
            }
            (_, Node::Join { .. }) => stage.inputs.iter().any(|input| input.cte == before.rows.cte),
            _ => true,
        }
    }

    /// Follows the rows of a source's stage to the end of its interface or step, and from a step into all that read it.
    fn onwards(&mut self, start: usize) -> Result<(), C::Error> {
        let Tracer { flow, compiled, .. } = self.tracer;
        let mut before = &compiled.stages[start];
        for stage in &compiled.stages[start + 1..] {
            if stage.body == before.body && self.leads_to(before, stage) {
                if !self.pass(before, stage)? {
                    return Ok(());
                }
                before = stage;
            }
        }
        let Some(step) = flow.steps.iter().position(|step| step.name == before.body) else {
            let arrivals = arrival::hops(self.tracer, &self.ctes, before, &self.is_marked(before))?;
            self.hops.extend(arrivals);
            return Ok(());
        };
        self.hops.extend(into_queries(flow, Origin::Step(step)));
        for (position, stage) in compiled.stages.iter().enumerate() {
            let Some((alias, _)) = self.tracer.source(stage).filter(|(_, it)| *it == Origin::Step(step)) else {
                continue;
            };
            let listing = Listing::of(compiled, &stage.rows, &format!("{alias}.")).only(self.is_marked(stage));
            let rows = listing.rows(&self.ctes, self.tracer.connection)?;
            let text = format!("gives {} as {alias}", counted(rows.rows.total, "row"));
            self.hops.push(Hop { rows: Some(rows), ..hop(stage, Verdict::Passed, "Step", &before.body, text) });
            self.onwards(position)?;
        }
        Ok(())
    }

    /// Whether any row comes out.
    fn pass(&mut self, before: &Stage, stage: &Stage) -> Result<bool, C::Error> {
        let (kept, branch) = (self.count(stage)?, self.tracer.branch(stage));
        let with_rows = |hop: Hop, rows: TracedRows| {
            let is_worth_showing = rows.rows.total > 0 && !rows.rows.columns.is_empty();
            Hop { rows: is_worth_showing.then_some(rows), ..hop }
        };
        match &stage.node {
            Node::Join { index, .. } => {
                let Some(join) = branch.and_then(|it| it.joins.iter().find(|join| join.index == *index)) else {
                    return Ok(kept > 0);
                };
                let title = format!("Join ({})", join.kind.word());
                let code = join.condition.as_ref().map_or("", |condition| &condition.text);
                let is_right = stage.inputs.get(1).is_some_and(|right| right.cte == before.rows.cte);
                if is_right && matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
                    let text = "only compares other rows with it, and takes nothing from it".to_owned();
                    self.hops.push(hop(stage, Verdict::Ended, title, code, text));
                    return Ok(false);
                }
                let dropped = self.dropped(before, stage, join.condition.as_ref())?;
                let why = if join.kind == JoinKind::Anti { "it has a partner" } else { "it has no partner" };
                let (verdict, text) = match (kept, dropped.rows.total) {
                    (_, 0) => (Verdict::Passed, format!("gives {}", counted(kept, "row"))),
                    (0, 1) => (Verdict::Stopped, format!("drops it, since {why}")),
                    (kept, dropped) => kept_or_dropped(kept, dropped),
                };
                self.hops.push(with_rows(hop(stage, verdict, title, code, text), dropped));
            }
            Node::Filter { index, .. } => {
                let condition =
                    branch.and_then(|it| it.filters.iter().find(|it| it.index == *index)).map(|it| &it.condition);
                let dropped = self.dropped(before, stage, condition)?;
                let (verdict, text) = kept_or_dropped(kept, dropped.rows.total);
                let title = if stage.is_gathered() { "Filter on its group" } else { "Filter" };
                self.hops
                    .push(with_rows(hop(stage, verdict, title, condition.map_or("", |it| &it.text), text), dropped));
            }
            Node::Lookup { alias, .. } if kept == 0 => {
                let text = "finds it for no row".to_owned();
                self.hops.push(hop(stage, Verdict::Ended, format!("Lookup {alias}"), "", text));
            }
            Node::Lookup { .. } => self.hops.extend(self.tracer.lookup(&self.ctes, stage, self.is_marked(stage))?),
            Node::Mapping { .. } if branch.is_some_and(|branch| branch.is_grouped) => {
                self.hops.push(hop(
                    stage,
                    Verdict::Passed,
                    "Grouping",
                    "",
                    format!("counts it in {}", counted(kept, "group")),
                ));
            }
            Node::Result if kept == 0 => {
                let operator = self.tracer.branch(before).map(|branch| branch.operator);
                let is_compared = dataset_of(&before.node) > Some(0)
                    && matches!(operator, Some(SetOperator::Except | SetOperator::Intersect));
                let (verdict, text) = match is_compared {
                    true => (Verdict::Ended, "only compares the rows of other datasets with it"),
                    false => (Verdict::Stopped, "drops it, by an except or an intersect"),
                };
                self.hops.push(hop(stage, verdict, "Combining the datasets", "", text.to_owned()));
            }
            Node::Mapping { .. } | Node::Result | Node::Source { .. } => {}
        }
        Ok(kept > 0)
    }
}
