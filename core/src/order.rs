//! Which interfaces must load before which, and what a selector selects.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{Diagnostic, Place};
use crate::fix::Control;
use crate::project::{DatastoreRef, Interface, Object, Project, Rule, Source, Strategy, Table};
use crate::words::did_you_mean;

type Edges<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Over the interfaces that have a target.
#[derive(Debug)]
pub struct Graph<'a> {
    project: &'a Project,
    before: Edges<'a>,
    after: Edges<'a>,
    /// The interfaces that load each table. There should be one.
    loaders: BTreeMap<Table, Vec<&'a str>>,
}

impl<'a> Graph<'a> {
    pub fn new(project: &'a Project) -> Self {
        let table = |reference: &DatastoreRef| project.table(reference).map(|table| table.identity());
        let loads = || project.interfaces.iter().filter_map(|(name, i)| Some((name.as_str(), i, i.target.as_ref()?)));
        let mut graph = Self { project, before: Edges::new(), after: Edges::new(), loaders: BTreeMap::new() };
        for (name, table) in loads().filter_map(|(name, _, target)| Some((name, table(target)?))) {
            graph.loaders.entry(table).or_default().push(name);
        }
        let hierarchies = loads().filter(|(_, interface, _)| interface.load.strategy == Some(Strategy::Hierarchy));
        for (name, table) in hierarchies.filter_map(|(name, _, target)| Some((name, table(target)?.closure()))) {
            graph.loaders.entry(table).or_default().push(name);
        }
        for (name, interface, target) in loads() {
            let constraints = project.datastores.get(target).into_iter().flat_map(|d| d.active_constraints());
            let parents = constraints.filter_map(|(_, constraint)| match &constraint.rule {
                Rule::Reference { to, .. } if to != target => Some(to),
                _ => None,
            });
            let needed = reads(project, interface).into_iter().chain(parents).filter_map(table);
            let before: BTreeSet<_> = needed.filter_map(|table| graph.loaders.get(&table)).flatten().copied().collect();
            for earlier in &before {
                graph.after.entry(earlier).or_default().insert(name);
            }
            graph.before.insert(name, before);
        }
        graph
    }

    /// The interfaces that load what this one reads or refers to.
    pub fn before(&self, name: &str) -> impl Iterator<Item = &'a str> + '_ {
        self.before.get(name).into_iter().flatten().copied()
    }

    /// All that must load before this one, however indirectly.
    pub fn upstream(&self, name: &'a str) -> BTreeSet<&'a str> {
        reach(&self.before, name)
    }

    /// Each after all that it needs, and otherwise by name. Then the rest, which are in or behind a cycle.
    fn sorted(&self) -> (Vec<&'a str>, BTreeSet<&'a str>) {
        let mut waiting: BTreeMap<&str, usize> = self.before.iter().map(|(name, needs)| (*name, needs.len())).collect();
        let mut ready: BTreeSet<&str> =
            waiting.iter().filter(|(_, needs)| **needs == 0).map(|(name, _)| *name).collect();
        let mut order = Vec::new();
        while let Some(name) = ready.pop_first() {
            waiting.remove(name);
            order.push(name);
            for later in self.after.get(name).into_iter().flatten() {
                waiting.entry(later).and_modify(|needs| *needs -= 1);
                ready.extend((waiting.get(later) == Some(&0)).then_some(later));
            }
        }
        (order, waiting.into_keys().collect())
    }

    /// What the selectors name, in the order of loading: `NAME`, `NAME+` with all after it, `+NAME` with all before.
    /// One with `refresh_dependents` brings along those directly after it.
    pub fn select(&self, selectors: &[String]) -> Result<Vec<&'a str>, String> {
        let mut chosen = BTreeSet::new();
        for selector in selectors {
            let name = self.loader(selector.trim_matches('+'))?;
            chosen.insert(name);
            for (wanted, edges) in [(selector.starts_with('+'), &self.before), (selector.ends_with('+'), &self.after)] {
                chosen.extend(wanted.then(|| reach(edges, name)).into_iter().flatten());
            }
        }
        let mut frontier: Vec<&str> = chosen.iter().copied().collect();
        while let Some(name) = frontier.pop() {
            let refreshes =
                self.project.interfaces.get(name).is_some_and(|interface| interface.load.refresh_dependents);
            frontier.extend(
                self.after.get(name).filter(|_| refreshes).into_iter().flatten().filter(|next| chosen.insert(**next)),
            );
        }
        let (order, stuck) = self.sorted();
        Ok(order.into_iter().chain(stuck).filter(|name| selectors.is_empty() || chosen.contains(name)).collect())
    }

    fn loader(&self, name: &str) -> Result<&'a str, String> {
        if let Some((name, _)) = self.before.get_key_value(name) {
            return Ok(name);
        }
        Err(match self.project.interfaces.contains_key(name) {
            true => format!("`{name}` has no target, so it loads nothing"),
            false => format!("there is no interface `{name}`{}", did_you_mean(name, self.before.keys())),
        })
    }

    /// Cycles, and tables that two interfaces load.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let place = |name: &str, key: &str| Place::new(Object::Interface(name.to_owned()).file()).at(key);
        let mut found = Vec::new();
        for (table, loaders) in &self.loaders {
            for name in loaders {
                let Some(rival) = loaders.iter().find(|other| *other != name) else { continue };
                let error =
                    place(name, "target").error(format!("`{rival}` loads {table} too, and a target has one interface"));
                found.push(error.hint("bring the feeds together with joins or `combine`").naming(&[Control::Combine]));
            }
        }
        for name in self.sorted().1 {
            let cycle =
                self.cycle(name).map(|cycle| format!("a cycle: each of these needs the next to load first: {cycle}"));
            let has_query = self.project.interfaces[name].datasets.iter().take(1).any(|first| first.sql.is_some());
            let key = if has_query { "sql" } else { "sources" };
            found.extend(cycle.map(|cycle| place(name, key).error(cycle)));
        }
        found
    }

    /// A shortest way from `start` back to itself.
    fn cycle(&self, start: &'a str) -> Option<String> {
        let (mut reached_from, mut frontier) = (BTreeMap::new(), std::collections::VecDeque::from([start]));
        while !reached_from.contains_key(start) {
            let name = frontier.pop_front()?;
            for needed in self.before(name) {
                reached_from.entry(needed).or_insert_with(|| {
                    frontier.push_back(needed);
                    name
                });
            }
        }
        let back =
            std::iter::successors(reached_from.get(start), |name| reached_from.get(*name).filter(|_| **name != start));
        let mut path: Vec<&str> = std::iter::once(start).chain(back.copied()).collect();
        path.reverse();
        Some(path.join(" → "))
    }
}

fn reach<'a>(edges: &Edges<'a>, start: &'a str) -> BTreeSet<&'a str> {
    let (mut reached, mut frontier) = (BTreeSet::new(), vec![start]);
    while let Some(name) = frontier.pop() {
        frontier.extend(edges.get(name).into_iter().flatten().filter(|next| reached.insert(**next)));
    }
    reached
}

/// The datastores that an interface reads or looks up, itself or through reusable steps, and its shared members.
pub fn reads<'a>(project: &'a Project, interface: &'a Interface) -> BTreeSet<&'a DatastoreRef> {
    let (mut found, mut seen, mut frontier) =
        (BTreeSet::from_iter(&interface.load.shared), BTreeSet::new(), vec![interface]);
    while let Some(interface) = frontier.pop() {
        found.extend(
            interface.datasets.iter().flat_map(|dataset| dataset.lookups.values()).map(|lookup| &lookup.datastore),
        );
        for name in interface.datasets.iter().flat_map(|dataset| project.sources_of(dataset)) {
            match project.source(&name) {
                Some(Source::Datastore(reference, _)) => drop(found.insert(reference)),
                Some(Source::Step(step)) if seen.insert(name) => frontier.push(step),
                _ => {}
            }
        }
    }
    found
}
