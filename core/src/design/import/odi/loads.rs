//! Decides which interface loads each target, and puts the drawings into the project.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::datastores::Draft;
use super::definitions::Definitions;
use super::draw::{Drawer, PART, Step};
use super::graph::{Kind, Mapping};
use super::report::Entry;
use super::stamp::{Names, Stamped, safe_name};
use super::strategy::{self, Choice, Loading};
use super::text;
use crate::expr::column_text;
use crate::project::{Dataset, DatastoreRef, Interface, Object, Project, Role, Strategy, fold, same_name};
use crate::words::listed;

/// Each table and column that a mapping's expressions name.
pub fn used_columns(mapping: &Mapping) -> Vec<(usize, String)> {
    let mut tables = HashMap::<String, Vec<usize>>::new();
    for node in &mapping.nodes {
        if let Kind::Table(table) = node.kind {
            tables.entry(fold(&node.alias)).or_default().push(table);
        }
    }
    let named = mapping.expressions().flat_map(|it| text::columns(&it.text));
    let of = |(alias, column): (String, String)| {
        tables.get(&fold(&alias)).into_iter().flatten().map(move |table| (*table, column.clone()))
    };
    named.flat_map(of).collect()
}

/// For each mapping, one for each of its outputs.
pub fn loadings(mappings: &mut [Mapping], catalogue: &Catalogue, drafts: &[Draft]) -> Vec<Vec<Loading>> {
    let mut numbers: HashSet<(usize, String)> = HashSet::new();
    for mapping in mappings.iter() {
        numbers.extend(
            mapping.outputs.iter().filter_map(|it| Some((it.table?, fold(&strategy::numbered(mapping, it)?.name)))),
        );
    }
    numbers.extend(
        drafts
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, fold(it.datastore.with_role(Role::SurrogateKey)?.0)))),
    );
    let numbers_in = |mapping: &Mapping| -> BTreeSet<usize> {
        let used =
            used_columns(mapping).into_iter().filter(|(table, column)| numbers.contains(&(*table, fold(column))));
        used.map(|(table, _)| table).collect()
    };
    let referred: HashSet<usize> = mappings.iter().flat_map(numbers_in).collect();
    let of_mapping = |mapping: &mut Mapping| {
        let (mut entry, holds_numbers) = (mapping.entry.clone(), !numbers_in(mapping).is_empty());
        let loadings = mapping.outputs.iter().map(|output| {
            let Some(at) = output.table else { return Loading::default() };
            let (table, datastore) = (&catalogue.tables[at], &drafts[at].datastore);
            let is_fact = match table.row.map_or("", |it| it.get("OlapType")) {
                "" => holds_numbers && !referred.contains(&at) && !datastore.is_dimension(),
                kind => kind == "FA",
            };
            let driver = mapping.driver(output.input);
            let driver = driver
                .map(|(alias, at)| (alias, catalogue.tables[at].name.as_str(), drafts[at].datastore.primary_key()));
            Choice { mapping, output, table, datastore, driver, is_fact, entry: &mut entry }.loading()
        });
        let loadings: Vec<Loading> = loadings.collect();
        mapping.entry = entry;
        loadings
    };
    mappings.iter_mut().map(of_mapping).collect()
}

/// A mapping's position, and that of one of its outputs.
type Feed = (usize, usize);

pub fn feeds(mappings: &[Mapping]) -> BTreeMap<usize, Vec<Feed>> {
    let mut feeds = BTreeMap::<usize, Vec<Feed>>::new();
    for (at, mapping) in mappings.iter().enumerate() {
        for (output, table) in mapping.outputs.iter().enumerate().filter_map(|(at, it)| Some((at, it.table?))) {
            feeds.entry(table).or_default().push((at, output));
        }
    }
    feeds
}

/// Of mappings that load a target from the same tables, those that no package runs load nothing, if another is run.
pub fn idle_copies(mappings: &mut [Mapping], run: &HashSet<&String>) {
    for feeds in feeds(mappings).into_values().filter(|it| it.len() > 1) {
        let (used, idle): (Vec<Feed>, Vec<Feed>) = feeds.iter().partition(|it| run.contains(&mappings[it.0].origin));
        let sources = |(at, output): Feed| mappings[at].tables_before(mappings[at].outputs[output].input);
        let originals: HashMap<_, _> = used.into_iter().map(|it| (sources(it), mappings[it.0].name.clone())).collect();
        let copies: Vec<_> = idle.into_iter().filter_map(|it| Some((it, originals.get(&sources(it))?))).collect();
        for ((at, output), original) in copies {
            mappings[at].outputs[output].table = None;
            mappings[at].entry.assume(format!(
                "No package runs it, and `{original}` loads its target from the same sources. So it is a reusable step that loads nothing."
            ));
        }
    }
}

pub struct Loader<'a> {
    pub project: &'a mut Project,
    pub catalogue: &'a Catalogue<'a>,
    pub references: &'a [DatastoreRef],
    pub definitions: &'a mut Definitions,
    pub loadings: &'a [Vec<Loading>],
    /// For each package or load plan, the origins of the mappings that it runs.
    pub runs: Vec<&'a [String]>,
    pub replaces: bool,
    pub names: Names,
}

impl Loader<'_> {
    /// Gives, by a mapping's origin, the interfaces that load its targets.
    pub fn load(&mut self, mappings: &mut [Mapping]) -> HashMap<String, Vec<String>> {
        // A mapping has the first claim to its own name, before any step.
        for mapping in mappings.iter_mut().filter(|it| it.outputs.len() == 1) {
            let name = self.names.claim(&mapping.origin, &safe_name(&mapping.name));
            if !self.project.interfaces.contains_key(&name) || safe_name(&mapping.name) != mapping.name {
                mapping.entry.renamed(&mapping.name, &name);
            }
        }
        let (mut unions, mut loaders) = (BTreeMap::new(), HashMap::<String, Vec<String>>::new());
        let (feeds, rivals) = (feeds(mappings), self.rivals(mappings));
        for (table, feeds) in
            feeds.iter().filter(|(table, feeds)| feeds.len() > 1 && !rivals.contains_key(&self.references[**table]))
        {
            unions.extend(self.common_loading(mappings, feeds).map(|loading| (*table, loading)));
        }
        let mut steps = HashMap::new();
        for at in in_order(mappings) {
            let mut entry = mappings[at].entry.clone();
            let mapping = &mappings[at];
            let Self { project, catalogue, references, definitions, names, loadings, .. } = self;
            let mut drawer = Drawer {
                project,
                catalogue,
                references,
                steps: &steps,
                definitions,
                names,
                mapping,
                entry: &mut entry,
                made: Vec::new(),
            };
            let mut outputs: Vec<Step> = Vec::new();
            for ((mut interface, columns), (output, loading)) in
                drawer.draw(&loadings[at]).into_iter().zip(mapping.outputs.iter().zip(&loadings[at]))
            {
                interface.description.clone_from(&mapping.description);
                let target = output.table.filter(|table| !unions.contains_key(table)).map(|table| &references[table]);
                if let Some((target, rival)) = target.and_then(|it| rivals.get_key_value(it)) {
                    drawer.entry.assume(format!(
                        "`{rival}` loads `{target}` already, so this is a reusable step that loads nothing."
                    ));
                } else if target.is_some() {
                    (interface.target, interface.load) = (target.cloned(), loading.load.clone());
                }
                let is_loader = interface.target.is_some();
                let name = match &mapping.outputs[..] {
                    [_] => {
                        let name = drawer.names.claim(&mapping.origin, "");
                        drawer.made.push((mapping.origin.clone(), name.clone(), interface));
                        name
                    }
                    _ => drawer.add(&output.alias, interface),
                };
                loaders.entry(mapping.origin.clone()).or_default().extend(is_loader.then(|| name.clone()));
                outputs.push((name, columns));
            }
            let made = drawer.made;
            self.commit(&mapping.origin, made, &mut entry);
            steps.insert(mapping.origin.clone(), outputs);
            mappings[at].entry = entry;
        }
        for (table, loading) in unions {
            let name = self.unite(mappings, (table, &feeds[&table]), loading, &steps);
            feeds[&table]
                .iter()
                .for_each(|(at, _)| loaders.entry(mappings[*at].origin.clone()).or_default().push(name.clone()));
        }
        loaders
    }

    /// By their targets, the project's interfaces that this import doesn't make.
    fn rivals(&self, mappings: &[Mapping]) -> HashMap<DatastoreRef, String> {
        let unions = feeds(mappings)
            .into_iter()
            .filter(|(_, feeds)| feeds.len() > 1)
            .map(|(table, _)| self.catalogue.origin(table));
        let own: HashSet<String> = mappings.iter().map(|it| it.origin.clone()).chain(unions).collect();
        let claimed: HashSet<&String> = own.iter().filter_map(|origin| self.names.by_origin.get(origin)).collect();
        let is_own = |name: &String, it: &Interface| {
            claimed.contains(name)
                || it.origin().and_then(|origin| origin.rsplit_once(PART)).is_some_and(|(whole, _)| own.contains(whole))
        };
        let others = self.project.interfaces.iter().filter(|(name, it)| !is_own(name, it));
        others.filter_map(|(name, it)| Some((it.target.clone()?, name.clone()))).collect()
    }

    /// One for several feeds of a target, if together they are one load. Copies of a mapping are not.
    fn common_loading(&self, mappings: &[Mapping], feeds: &[Feed]) -> Option<Loading> {
        let output = |(mapping, output): &Feed| &mappings[*mapping].outputs[*output];
        let loading = |(mapping, output): &Feed| &self.loadings[*mapping][*output];
        let sources: BTreeSet<_> = feeds.iter().map(|it| mappings[it.0].tables_before(output(it).input)).collect();
        let runs_all = |run: &&[String]| feeds.iter().all(|(at, _)| run.contains(&mappings[*at].origin));
        let is_one_job =
            sources.len() == feeds.len() || feeds.iter().all(|it| it.0 == feeds[0].0) || self.runs.iter().any(runs_all);
        let (emptying, others): (Vec<&Feed>, Vec<&Feed>) =
            feeds.iter().partition(|it| loading(it).load.allow_empty == true);
        let columns = |feed: &Feed| output(feed).columns.iter().map(|it| fold(&it.name)).collect::<BTreeSet<_>>();
        let first = emptying.first().or(others.first())?;
        let agrees = |other: &&Feed| match (loading(first).load.strategy, loading(other).load.strategy) {
            (Some(Strategy::Replace | Strategy::Append), Some(Strategy::Append)) => true,
            (Some(_), _) => loading(first) == loading(other) && columns(first) == columns(other),
            (None, _) => false,
        };
        let is_counted = feeds.iter().any(|it| loading(it).is_counted);
        (is_one_job && emptying.len() <= 1 && !is_counted && others.iter().all(agrees)).then(|| loading(first).clone())
    }

    /// Adds the interface that loads a target from the steps that its feeds have become.
    fn unite(
        &mut self,
        mappings: &mut [Mapping],
        (table, feeds): (usize, &[Feed]),
        loading: Loading,
        steps: &HashMap<String, Vec<Step>>,
    ) -> String {
        let (origin, target) = (self.catalogue.origin(table), self.references[table].clone());
        let steps: Vec<&Step> =
            feeds.iter().filter_map(|(at, output)| steps.get(&mappings[*at].origin)?.get(*output)).collect();
        let dataset = |(name, columns): &&Step| Dataset {
            sources: [("feed".to_owned(), name.clone())].into(),
            mappings: columns.iter().map(|(column, _)| (column.clone(), column_text("feed", column))).collect(),
            ..Dataset::default()
        };
        let name = self.names.claim(&origin, &format!("load_{}", target.name));
        let note = format!(
            "A target has one interface, so `{name}` loads `{target}` from {} at once. Different rows for one key are rejects.",
            listed(steps.iter().map(|(step, _)| step))
        );
        let interface = Interface {
            target: Some(target),
            datasets: steps.iter().map(dataset).collect(),
            load: loading.load,
            ..Interface::default()
        };
        self.commit(&origin, vec![(origin.clone(), name.clone(), interface)], &mut Entry::new("", ""));
        for (at, _) in feeds {
            mappings[*at].entry.assume(note.clone());
            mappings[*at].entry.became(&Object::Interface(name.clone()));
        }
        name
    }

    /// A mapping's interfaces fit each other, so all stay as they are if one was edited.
    fn commit(&mut self, origin: &str, mut made: Vec<(String, String, Interface)>, entry: &mut Entry) {
        made.iter_mut().for_each(|(origin, _, interface)| interface.stamp(origin));
        let prefix = format!("{origin}{PART}");
        let parts = self.names.by_origin.range(prefix.clone()..).take_while(|(own, _)| own.starts_with(&prefix));
        let former = self.names.by_origin.get(origin).into_iter().chain(parts.map(|(_, name)| name));
        let former: Vec<String> = former.filter(|name| self.project.interfaces.contains_key(*name)).cloned().collect();
        if !self.replaces && former.iter().any(|name| !self.project.interfaces[name].is_untouched()) {
            former.into_iter().for_each(|name| entry.became(&Object::Interface(name)));
            return entry.keep();
        }
        let obsolete: Vec<&String> = former.iter().filter(|name| made.iter().all(|(_, own, _)| own != *name)).collect();
        for (_, name, interface) in made.into_iter().rev() {
            entry.became(&Object::Interface(name.clone()));
            if let Some(own) =
                interface.load.own_strategy().filter(|own| !self.project.strategies.keys().any(|it| same_name(it, own)))
            {
                self.project.strategies.insert(own.to_owned(), Arc::new(strategy::own(own)));
            }
            self.project.interfaces.insert(name, Arc::new(interface));
        }
        let is_read = |name: &str| {
            self.project.interfaces.iter().any(|(reader, it)| !obsolete.contains(&reader) && it.has_input(name))
        };
        let unread: Vec<&String> = obsolete.iter().copied().filter(|name| !is_read(name)).collect();
        for name in unread {
            self.project.interfaces.remove(name);
        }
    }
}

/// Each mapping after those that it reads as steps.
fn in_order(mappings: &[Mapping]) -> Vec<usize> {
    let by_origin: HashMap<&str, usize> =
        mappings.iter().enumerate().map(|(at, it)| (it.origin.as_str(), at)).collect();
    let mut open: Vec<(usize, bool)> = (0..mappings.len()).rev().map(|at| (at, false)).collect();
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some((at, is_ready)) = open.pop() {
        if is_ready {
            order.push(at);
        } else if seen.insert(at) {
            open.push((at, true));
            let read = mappings[at].nodes.iter().filter_map(|node| match &node.kind {
                Kind::Step(origin, _) => by_origin.get(origin.as_str()),
                _ => None,
            });
            open.extend(read.map(|at| (*at, false)));
        }
    }
    order
}
