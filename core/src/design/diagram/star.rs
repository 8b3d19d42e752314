//! A fact in the middle, and what it looks up on either side.

use std::collections::{BTreeMap, BTreeSet};

use super::{Block, BlockKind, Diagram, Edge};
use crate::project::{DatastoreRef, Interface, Lookup, Object, Project, Source};

const MARGIN: i32 = 24;
const GAP: [i32; 2] = [110, 36];

/// The lookups of an interface, and of the reusable steps that it reads.
fn lookups<'a>(project: &'a Project, interface: &'a Interface) -> Vec<&'a Lookup> {
    let (mut found, mut due, mut seen) = (Vec::new(), vec![interface], BTreeSet::new());
    while let Some(interface) = due.pop() {
        for dataset in &interface.datasets {
            found.extend(dataset.lookups.values());
            for name in project.sources_of(dataset).into_iter().filter(|name| seen.insert(name.clone())) {
                if let Some(Source::Step(step)) = project.source(&name) {
                    due.push(step);
                }
            }
        }
    }
    found.retain(|lookup| project.datastores.contains_key(&lookup.datastore));
    found
}

/// The targets that look something up, and are no dimensions themselves.
pub fn facts(project: &Project) -> BTreeSet<DatastoreRef> {
    let is_fact = |interface: &Interface| {
        !interface.load.strategy.is_some_and(|it| it.has_members()) && !lookups(project, interface).is_empty()
    };
    let targets = project.interfaces.values().filter(|it| is_fact(it)).filter_map(|it| it.target.clone());
    targets.filter(|target| project.datastores.contains_key(target)).collect()
}

fn how(lookup: &Lookup) -> impl Iterator<Item = String> {
    let values = lookup.matches.values().chain(lookup.range.as_ref().map(|range| &range.value));
    let values = values.map(String::as_str).collect::<Vec<_>>().join(", ");
    let way = if lookup.range.is_some() { "band of" } else { "by" };
    let matched = (!values.is_empty()).then(|| format!("{way} {values}"));
    matched.into_iter().chain(lookup.at.as_ref().map(|at| format!("as of {at}")))
}

fn block(kind: BlockKind, reference: &DatastoreRef, lines: Vec<String>) -> Block {
    let block = Block::new(kind, reference.to_string(), lines);
    let [width, height] = block.size();
    Block { object: Some(Object::Datastore(reference.clone())), width, height, ..block }
}

pub fn star(project: &Project, fact: &DatastoreRef) -> Diagram {
    let mut around: BTreeMap<&DatastoreRef, Vec<String>> = BTreeMap::new();
    for interface in project.interfaces.values().filter(|it| it.target.as_ref() == Some(fact)) {
        for lookup in lookups(project, interface) {
            let lines = around.entry(&lookup.datastore).or_default();
            lines.extend(how(lookup).filter(|line| !lines.contains(line)).collect::<Vec<_>>());
        }
    }
    let columns = project.datastores.get(fact).into_iter().flat_map(|it| it.columns.keys().cloned());
    let mut middle = block(BlockKind::Target, fact, columns.collect());
    middle.width = middle.width.max(160);
    let mut points: Vec<Block> = around.into_iter().map(|(it, lines)| block(BlockKind::Lookup, it, lines)).collect();
    let width = points.iter().map(|it| it.width).max().unwrap_or(0);
    let tallest = points.iter().map(|it| it.height).max().unwrap_or(0);
    let (count, on_left) = (points.len() as i32, points.len().div_ceil(2) as i32);
    // A few stand further apart, so that they surround the fact.
    let pitch = (tallest + GAP[1]).max((middle.height + 2 * tallest) / (on_left - 1).max(1));
    let height = (pitch * (on_left - 1).max(0) + tallest).max(middle.height) + 2 * MARGIN;
    (middle.x, middle.y) = (MARGIN + width + GAP[0], (height - middle.height) / 2);
    let right = middle.x + middle.width + GAP[0];
    let mut edges = Vec::new();
    for (n, point) in (0..).zip(&mut points) {
        let (place, of, x, start, end) = match n < on_left {
            true => (n, on_left, MARGIN, MARGIN + width, middle.x),
            false => (n - on_left, count - on_left, right, right, middle.x + middle.width),
        };
        let level = height / 2 + (2 * place + 1 - of) * pitch / 2;
        (point.x, point.y, point.width) = (x, level - point.height / 2, width);
        let points = vec![[start, level], [end, middle.y + middle.height * (place + 1) / (of + 1)]];
        edges.push(Edge { from: n as usize + 1, to: 0, points, is_lookup: true });
    }
    let width = right + if count > 1 { width } else { -GAP[0] } + MARGIN;
    let boxes = std::iter::once(middle).chain(points).collect();
    Diagram { title: format!("Star of {fact}"), boxes, edges, width, height }
}
