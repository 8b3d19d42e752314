//! The way that rows take through one interface. What analysis left out for its errors is drawn too, with them.

use super::{Block, BlockKind, Diagram, Sketch};
use crate::api::{Counts, StepRun};
use crate::diagnostic::Place;
use crate::flow::erasure::source_name;
use crate::flow::{
    Body, Branch, Flow, Input, Level, Node, Origin, QueryStep, ResolvedConstraint, Target, completed, query_place,
};
use crate::project::{Dataset, Location, Object, Project, QUERY_ALIAS};
use crate::source::Pushdown;
use crate::words::{counted, grouped};

pub fn flow(project: &Project, flow: &Flow, run: Option<&StepRun>) -> Diagram {
    let mut drawer = Drawer { project, flow, sketch: Sketch::default(), steps: Vec::new() };
    for step in &flow.steps {
        let end = drawer.body(step);
        drawer.steps.push(end);
    }
    let end = drawer.body(&flow.body);
    drawer.load(end, run);
    drawer.sketch.lay_out(format!("Flow of {}", flow.body.name), None)
}

struct Drawer<'a> {
    project: &'a Project,
    flow: &'a Flow,
    sketch: Sketch,
    /// The last box of each reusable step.
    steps: Vec<Option<usize>>,
}

impl Drawer<'_> {
    fn error(&self, place: &Place) -> Option<String> {
        let found = self.flow.diagnostics.iter().find(|found| found.is_error() && found.place.is_within(place));
        found.map(|found| found.message.clone())
    }

    /// The nodes of a reusable step belong to another interface, so their boxes carry none.
    fn add(&mut self, body: &Body, node: Node, block: Block, inputs: impl IntoIterator<Item = usize>) -> usize {
        let error = self.error(&node.place(&body.name));
        self.sketch.add(Block { error, node: (body.name == self.flow.body.name).then_some(node), ..block }, inputs)
    }

    fn body(&mut self, body: &Body) -> Option<usize> {
        if let Some(query) = &body.query {
            return Some(self.query(body, query));
        }
        let interface = completed(self.project, self.project.interfaces.get(&body.name)?);
        let datasets = &interface.datasets;
        let mut end = None;
        for (index, (branch, dataset)) in body.branches.iter().zip(datasets).enumerate() {
            let root = self.joined(body, index, branch, dataset);
            let root = self.looked_up(body, index, dataset, root);
            let mapped = self.mapped(body, index, branch, dataset, root);
            let combine = Block::new(BlockKind::Combine, branch.operator.word().replace('_', " "), None);
            end = Some(end.map_or(mapped, |before| self.sketch.add(combine, [before, mapped])));
        }
        if body.distinct { Some(self.sketch.add(Block::new(BlockKind::Combine, "distinct", None), end)) } else { end }
    }

    /// A box for each table that it reads, however often, and one for the query.
    fn query(&mut self, body: &Body, query: &QueryStep) -> usize {
        let (mut seen, mut inputs) = (Vec::new(), Vec::new());
        for origin in body.branches.iter().flat_map(|branch| &branch.sources).map(|source| source.origin) {
            if !seen.contains(&origin) {
                seen.push(origin);
                let name = source_name(self.flow, origin);
                let (kind, input) = self.kind(Some(origin));
                let source = self.sketch.add(Block::new(kind, &name, None), input);
                inputs.push(self.read(source, Some(origin), &name));
            }
        }
        let block = Block::new(BlockKind::Step, "query", [counted(query.row.columns.len() as u64, "column")]);
        let (dataset, _) = query.place.in_dataset();
        let is_own = query.place == query_place(&self.flow.body.name, dataset);
        let node = is_own.then(|| Node::Source { dataset, alias: QUERY_ALIAS.to_owned() });
        self.sketch.add(Block { error: self.error(&query.place), node, ..block }, inputs)
    }

    /// A source's kind of box, and the box that leads to it.
    fn kind(&self, origin: Option<Origin>) -> (BlockKind, Option<usize>) {
        match origin {
            Some(Origin::Step(step)) => (BlockKind::Step, self.steps.get(step).copied().flatten()),
            _ => (BlockKind::Source, None),
        }
    }

    /// What is done to a datastore's rows as they are read, after the box `end`.
    fn read(&mut self, mut end: usize, origin: Option<Origin>, name: &str) -> usize {
        if let Some(block) = origin.and_then(|origin| self.pushed(origin)) {
            end = self.sketch.add(block, [end]);
        }
        let filters = origin.and_then(|origin| self.flow.kept_read(origin)).map(|read| &read.datastore.filters);
        if let Some(filters) = filters.filter(|filters| !filters.is_empty()) {
            let file = name.parse().ok().map(|reference| Object::Datastore(reference).file());
            let error = file.and_then(|file| self.error(&Place::new(file).at("filters")));
            let block = Block::new(BlockKind::Filter, "datastore filter", filters.clone());
            end = self.sketch.add(Block { error, ..block }, [end]);
        }
        end
    }

    fn joined(&mut self, body: &Body, dataset: usize, branch: &Branch, written: &Dataset) -> Option<usize> {
        let (mut sources, mut joins) = (Vec::new(), Vec::new());
        for (alias, name) in &written.sources {
            let origin = branch.sources.iter().find(|source| source.alias == *alias).map(|source| source.origin);
            let (kind, input) = self.kind(origin);
            if written.sql.is_some() {
                return input;
            }
            let node = Node::Source { dataset, alias: alias.clone() };
            let end = self.add(body, node, Block::new(kind, alias, [name.clone()]), input);
            let end = self.read(end, origin, name);
            sources.extend(origin.map(|_| end));
        }
        let end_of = |input: Input, joins: &[usize]| match input {
            Input::Source(index) => sources.get(index).copied(),
            Input::Join(index) => joins.get(index).copied(),
        };
        for (index, join) in written.joins.iter().enumerate() {
            let wired = branch.joins.iter().find(|wired| wired.index == index);
            let inputs = wired.into_iter().flat_map(|wired| [Some(wired.left), wired.right]).flatten();
            let inputs: Vec<usize> = inputs.filter_map(|input| end_of(input, &joins)).collect();
            let condition = Some(join.condition.clone()).filter(|condition| !condition.trim().is_empty());
            let block = Block::new(BlockKind::Join, format!("{} join", join.kind.word()), condition);
            let end = self.add(body, Node::Join { dataset, index }, block, inputs);
            joins.extend(wired.map(|_| end));
        }
        end_of(branch.root?, &joins)
    }

    /// What a source database does before its rows leave it.
    fn pushed(&self, origin: Origin) -> Option<Block> {
        let Origin::Read(index) = origin else { return None };
        let read = self.flow.reads.get(index)?;
        let Location::Database(database) = &read.location else { return None };
        let columns = format!("{} of {}", read.columns.len(), counted(read.datastore.columns.len() as u64, "column"));
        let Pushdown { filters, watermark } = Pushdown::of(self.flow, index);
        let watermark = watermark
            .map(|it| format!("▽ new by {}{}", it.column, if it.partner.is_some() { ", or joined" } else { "" }));
        let filters =
            filters.into_iter().map(|it| format!("▽ {}{}", if it.is_whole { "" } else { "part of: " }, it.text));
        Some(Block::new(
            BlockKind::Pushed,
            format!("runs in {}", database.system.title()),
            [columns].into_iter().chain(watermark).chain(filters),
        ))
    }

    fn looked_up(&mut self, body: &Body, dataset: usize, written: &Dataset, mut end: Option<usize>) -> Option<usize> {
        for (alias, lookup) in &written.lookups {
            let lines = [lookup.datastore.to_string()].into_iter().chain(lookup.terms());
            let block = Block::new(BlockKind::Lookup, format!("look up {alias}"), lines);
            end = Some(self.add(body, Node::Lookup { dataset, alias: alias.clone() }, block, end));
        }
        end
    }

    fn mapped(
        &mut self,
        body: &Body,
        dataset: usize,
        branch: &Branch,
        written: &Dataset,
        root: Option<usize>,
    ) -> usize {
        let mut end = root;
        for level in [Level::Row, Level::Group, Level::Window] {
            if level == Level::Group && branch.is_grouped {
                let values = branch.mappings.iter().map(|mapping| &mapping.value);
                let keys: Vec<_> = values.filter(|v| v.level() == Level::Row).map(|v| v.text.clone()).collect();
                let title = if keys.is_empty() { "group all rows" } else { "group by" };
                end = Some(self.sketch.add(Block::new(BlockKind::Group, title, keys), end));
            }
            for (index, text) in written.filters.iter().enumerate() {
                let bound = branch.filters.iter().find(|filter| filter.index == index);
                if bound.map_or(Level::Row, |filter| filter.condition.level()) == level {
                    let block = Block::new(BlockKind::Filter, "filter", [text.clone()]);
                    end = Some(self.add(body, Node::Filter { dataset, index }, block, end));
                }
            }
        }
        let block = Block::new(BlockKind::Mapping, "mapping", [counted(written.mappings.len() as u64, "column")]);
        self.add(body, Node::Mapping { dataset }, block, end)
    }

    fn load(&mut self, end: Option<usize>, run: Option<&StepRun>) {
        let body = &self.flow.body;
        let Some(interface) = self.project.interfaces.get(&body.name) else { return };
        let Some(target) = &self.flow.target else {
            let block = match &interface.target {
                Some(unknown) => Block::new(BlockKind::Target, unknown.to_string(), None),
                None => Block::new(BlockKind::Step, &body.name, ["no target: a reusable step".to_owned()]),
            };
            self.add(body, Node::Result, block, end);
            return;
        };
        // A step that didn't succeed wrote nothing, whatever it had counted by then.
        let done = run.filter(|run| run.status.has_loaded()).map(|run| run.counts);
        let read = run.map(|run| run.counts.read).filter(|read| *read > 0 || done.is_some());
        let work = Block::new(BlockKind::Work, "work table", read.map(|read| counted(read, "row")));
        let work = self.sketch.add(work, end);
        let repeats = done.filter(|done| done.superseded > 0).map(|done| labelled(done.superseded, "superseded"));
        let checks = Block::new(BlockKind::Checks, "checks", repeats.into_iter().chain(checks(self.flow, target)));
        let constraints = Place::new(Object::Datastore(target.reference.clone()).file()).at("constraints");
        let checks = self.sketch.add(Block { error: self.error(&constraints), ..checks }, [work]);
        let by_constraint = run.iter().flat_map(|run| &run.rejected_by).map(|(name, count)| labelled(*count, name));
        let title = run
            .filter(|run| run.status.is_over())
            .map_or("rejects".to_owned(), |run| counted(run.counts.rejected, "reject"));
        let limit = format!("limit: {}", target.load.max_rejects);
        let rejects = Block::new(BlockKind::Rejects, title, by_constraint.chain([limit]));
        let strategy = interface.load.strategy_name().unwrap_or("write");
        let write = Block::new(BlockKind::Write, strategy, done.iter().flat_map(written));
        let error = self.error(&Place::new(Object::Interface(body.name.clone()).file()).at("load"));
        let write = self.sketch.add(Block { error, ..write }, [checks]);
        self.sketch.add(rejects, [checks]);
        let block = Block::new(BlockKind::Target, target.reference.to_string(), None);
        let (status, error) = (run.map(|run| run.status), run.and_then(|run| run.error.clone()));
        self.sketch.add(Block { status, error, node: Some(Node::Result), ..block }, [write]);
    }
}

fn checks(flow: &Flow, target: &Target) -> Vec<String> {
    let is_key_given =
        |requirement: &&ResolvedConstraint| target.key.as_ref().is_some_and(|key| key.name == requirement.name);
    let constraints = target.key.iter().chain(flow.constraints.iter().filter(|requirement| !is_key_given(requirement)));
    let described = constraints.map(|requirement| format!("{}: {}", requirement.name, requirement.describe()));
    ["values fit their columns".to_owned()].into_iter().chain(described).collect()
}

fn written(counts: &Counts) -> Vec<String> {
    let others = [(counts.updated, "updated"), (counts.deleted, "deleted"), (counts.unchanged, "unchanged")];
    let shown = [(counts.inserted, "inserted")].into_iter().chain(others.into_iter().filter(|(count, _)| *count > 0));
    shown.map(|(count, what)| labelled(count, what)).collect()
}

fn labelled(count: u64, what: &str) -> String {
    format!("{} {what}", grouped(count))
}
