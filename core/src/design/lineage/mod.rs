//! Which columns a column comes from and goes to. A `source` here is `model.datastore`, or a reusable step's name.

pub(crate) mod sites;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use crate::flow::erasure::source_name;
use crate::flow::{Flow, Origin, Values};
use crate::project::{Interface, Object, Project, fold, same_name};

/// Spelt as it was declared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnRef {
    pub source: String,
    pub name: String,
}

impl ColumnRef {
    /// Otherwise it belongs to a reusable step.
    pub fn is_stored(&self) -> bool {
        self.source.contains('.')
    }
}

impl fmt::Display for ColumnRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.source, self.name)
    }
}

/// A mapping's use of a column. Those of an `except` dataset count too, as they decide which values arrive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hop {
    pub from: ColumnRef,
    pub to: ColumnRef,
    pub interface: String,
}

/// An index of a whole project. Build it once for each version of the project: questions to it are cheap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lineage {
    hops: Vec<Hop>,
    /// The hops that end at each column, and those that start there.
    ends: [BTreeMap<ColumnKey, Vec<usize>>; 2],
}

type ColumnKey = (String, String);

const UP: usize = 0;
const DOWN: usize = 1;

/// Two objects may differ only in case, so a source's name is kept as it is.
fn key(source: &str, column: &str) -> ColumnKey {
    (source.to_owned(), fold(column))
}

impl Lineage {
    pub fn new(project: &Project) -> Self {
        Self::of(project, |_| true)
    }

    /// Only as much as [`comes_from`](Self::comes_from) and [`goes_to`](Self::goes_to) need for one source's columns,
    /// which is quick enough to make at each keystroke in a large project.
    pub fn around(project: &Project, source: &str) -> Self {
        let is_step = |name: &&String| project.interfaces.get(*name).is_some_and(|it| it.target.is_none());
        let target = source.parse().ok();
        let fills =
            |(name, it): &(&String, &Arc<Interface>)| *name == source || (target.is_some() && it.target == target);
        let (mut before, mut after) = (BTreeSet::new(), BTreeSet::new());
        let mut frontier: Vec<_> = project.interfaces.iter().filter(fills).map(|(name, _)| name).collect();
        while let Some(name) = frontier.pop() {
            let interface = project.interfaces.get(name).filter(|_| before.insert(name));
            let sources = interface.iter().flat_map(|it| &it.datasets).flat_map(|it| project.sources_of(it));
            frontier.extend(sources.filter_map(|it| Some(project.interfaces.get_key_value(&it)?.0)).filter(is_step));
        }
        let mut frontier = vec![source];
        while let Some(read) = frontier.pop() {
            let readers = project.interfaces.iter().filter(|(name, it)| it.has_input(read) && after.insert(*name));
            frontier.extend(readers.map(|(name, _)| name).filter(is_step).map(String::as_str));
        }
        Self::of(project, |name| before.contains(name) || after.contains(name))
    }

    fn of(project: &Project, is_wanted: impl Fn(&String) -> bool) -> Self {
        let mut lineage = Self::default();
        for (name, interface) in project.interfaces.iter().filter(|(name, _)| is_wanted(name)) {
            let result = interface.target.as_ref().map_or(name.clone(), ToString::to_string);
            lineage.add(project, name, &result);
        }
        lineage
    }

    fn add(&mut self, project: &Project, interface: &str, result: &str) {
        let declared = project.source_columns(result);
        for site in sites::sites(project, &Object::Interface(interface.to_owned())) {
            let Some(filled) = site.column.and_then(|column| declared.iter().find(|known| same_name(known, column)))
            else {
                continue;
            };
            let named = site.uses.iter().flatten().filter_map(|used| Some((site.owner(used)?, &used.column)));
            let mut seen = BTreeSet::new();
            for ((_, source), column) in named.filter(|named| !named.0.1.is_empty() && seen.insert(*named)) {
                self.link([source, column], [result, filled], interface);
            }
        }
        if project.interfaces.get(interface).is_some_and(|it| it.datasets.iter().any(|it| it.sql.is_some())) {
            self.add_queries(&Flow::analyse(project, interface, &Values::default()), &declared, result);
        }
    }

    /// What the mappings take of a query's row comes from the columns that go into it.
    fn add_queries(&mut self, flow: &Flow, declared: &[&str], result: &str) {
        for branch in &flow.body.branches {
            let Some(Origin::Step(step)) = branch.sources.first().map(|it| it.origin) else { continue };
            let Some(inner) = flow.steps[step].branches.first().filter(|_| flow.steps[step].query.is_some()) else {
                continue;
            };
            for mapping in &branch.mappings {
                let Some(filled) = declared.iter().find(|known| same_name(known, &mapping.column)) else { continue };
                let taken = mapping.value.columns.iter().filter(|used| !branch.is_lookup(used));
                let own = taken.filter_map(|used| inner.mappings.iter().find(|it| same_name(&it.column, &used.column)));
                let inputs = own.flat_map(|it| &it.value.columns).filter_map(|used| {
                    let source = inner.sources.iter().find(|it| used.alias.as_ref() == Some(&it.alias))?;
                    Some((source_name(flow, source.origin), &used.column))
                });
                for (source, column) in BTreeSet::from_iter(inputs) {
                    self.link([&source, column], [result, filled], &flow.body.name);
                }
            }
        }
    }

    /// Each end is a source and a column.
    fn link(&mut self, from: [&str; 2], to: [&str; 2], interface: &str) {
        self.ends[UP].entry(key(to[0], to[1])).or_default().push(self.hops.len());
        self.ends[DOWN].entry(key(from[0], from[1])).or_default().push(self.hops.len());
        let [from, to] =
            [from, to].map(|[source, name]| ColumnRef { source: source.to_owned(), name: name.to_owned() });
        self.hops.push(Hop { from, to, interface: interface.to_owned() });
    }

    /// The column that `model.datastore.column` or `step.column` names, in any letter case.
    pub fn find(project: &Project, text: &str) -> Option<ColumnRef> {
        let sources = project.datastores.keys().map(ToString::to_string).chain(project.interfaces.keys().cloned());
        let column_of = |source: String| {
            let (dot, _) = text.match_indices('.').take(2).find(|(dot, _)| same_name(&text[..*dot], &source))?;
            let name = project.source_columns(&source).into_iter().find(|name| same_name(name, &text[dot + 1..]))?;
            Some(ColumnRef { name: name.to_owned(), source })
        };
        sources.filter_map(column_of).min_by_key(|column| !text.starts_with(&column.source))
    }

    /// Every column of the project, as [`find`](Self::find) takes it.
    pub fn names(project: &Project) -> Vec<String> {
        let sources = project.datastores.keys().map(ToString::to_string).chain(project.interfaces.keys().cloned());
        let named =
            |source: String| project.source_columns(&source).iter().map(|it| format!("{source}.{it}")).collect();
        sources.flat_map::<Vec<_>, _>(named).collect()
    }

    /// The datastores' columns that this one is made from directly, looking through reusable steps.
    pub fn comes_from(&self, source: &str, column: &str) -> Vec<&ColumnRef> {
        self.nearest(UP, source, column)
    }

    /// The datastores' columns that are made from this one directly, looking through reusable steps.
    pub fn goes_to(&self, source: &str, column: &str) -> Vec<&ColumnRef> {
        self.nearest(DOWN, source, column)
    }

    /// Every hop that leads here however indirectly, each once, nearest first.
    pub fn upstream(&self, source: &str, column: &str) -> Vec<&Hop> {
        self.walk(UP, key(source, column), |_| true)
    }

    /// Every hop that leads on from here however indirectly, each once, nearest first.
    pub fn downstream(&self, source: &str, column: &str) -> Vec<&Hop> {
        self.walk(DOWN, key(source, column), |_| true)
    }

    /// Every datastore's column that this one comes from however indirectly, and every one that it goes to.
    pub fn all_ends(&self, source: &str, column: &str) -> [Vec<&ColumnRef>; 2] {
        [UP, DOWN].map(|way| self.stored_ends(way, source, column, |_| true))
    }

    fn nearest(&self, way: usize, source: &str, column: &str) -> Vec<&ColumnRef> {
        self.stored_ends(way, source, column, |column| !column.is_stored())
    }

    fn stored_ends(&self, way: usize, source: &str, column: &str, goes_on: fn(&ColumnRef) -> bool) -> Vec<&ColumnRef> {
        let hops = self.walk(way, key(source, column), goes_on);
        let mut seen = BTreeSet::new();
        hops.into_iter().map(|hop| far_end(hop, way)).filter(|end| end.is_stored() && seen.insert(*end)).collect()
    }

    fn walk(&self, way: usize, start: ColumnKey, goes_on: fn(&ColumnRef) -> bool) -> Vec<&Hop> {
        let (mut found, mut seen, mut frontier) =
            (Vec::new(), BTreeSet::from([start.clone()]), VecDeque::from([start]));
        while let Some(column) = frontier.pop_front() {
            for hop in self.ends[way].get(&column).into_iter().flatten().map(|index| &self.hops[*index]) {
                found.push(hop);
                let next = Some(far_end(hop, way)).filter(|end| goes_on(end)).map(|end| key(&end.source, &end.name));
                frontier.extend(next.filter(|next| seen.insert(next.clone())));
            }
        }
        found
    }
}

fn far_end(hop: &Hop, way: usize) -> &ColumnRef {
    if way == UP { &hop.from } else { &hop.to }
}
