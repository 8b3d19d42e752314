//! An export from Oracle Data Integrator as models, interfaces and plans.
//!
//! `v11` and `v12` read each mapping into one kind of graph, which `draw` turns into interfaces. A part that can't come
//! over becomes a mark at which `check` fails, so the rest is imported and nothing loads wrong rows.

mod catalogue;
mod components;
mod datastores;
mod definitions;
mod draw;
mod export;
mod files;
mod graph;
mod jobs;
mod joins;
mod loads;
mod models;
mod modules;
mod plans;
mod report;
mod secrets;
mod stamp;
mod strategy;
mod text;
mod types;
mod untyped;
mod v11;
mod v12;
mod verify;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use catalogue::Catalogue;
use datastores::{Builder, Draft};
use definitions::Definitions;
pub use export::Export;
use graph::{Kind, Mapping};
use jobs::Jobs;
use loads::Loader;
use report::Entry;
use stamp::{Names, Stamped};
use strategy::Loading;
pub use untyped::settle_types;
pub use verify::are_unfinished;

use super::Binder;
use crate::api::{ImportOutcome, ImportReport, Imported};
use crate::project::{DatastoreRef, Project};
use crate::words::{counted, listed};

/// A target's types may be found only once its mapping is drawn, and what reads it is then translated again.
const MAX_PASSES: usize = 4;
const MAX_LISTED_FILES: usize = 10;

/// With `replaces`, it also writes over what was edited since an earlier import.
pub fn import(saved: &Project, export: &Export, replaces: bool, binder: &mut dyn Binder) -> Imported {
    let (mut project, mut entries) = (saved.clone(), Vec::new());
    for _ in 0..MAX_PASSES {
        entries = pass(&mut project, export, replaces);
        if settle_types(&mut project, binder).is_empty() {
            break;
        }
    }
    verify::verify(&project, &mut entries, binder);
    let mut imported = difference(saved, &project);
    imported.report = report(export, entries);
    imported
}

fn pass(project: &mut Project, export: &Export, replaces: bool) -> Vec<Entry> {
    let (mut catalogue, mut others) = (Catalogue::new(export), Vec::new());
    let mut mappings = mappings(export, &mut catalogue);
    let jobs = Jobs::new(export);
    let all = jobs.all();
    loads::idle_copies(&mut mappings, &all.iter().flat_map(|it| &it.mappings).collect());
    let mut definitions = Definitions::new(export, &mut project.settings, replaces, &mut others);
    let places = models::place(export, &catalogue, project, &mut others);
    let references: Vec<DatastoreRef> = places.iter().map(|it| it.reference.clone()).collect();
    let mut drafts = Builder {
        export,
        catalogue: &mut catalogue,
        places: &places,
        project,
        definitions: &mut definitions,
        replaces,
    }
    .drafts();
    let loadings = loads::loadings(&mut mappings, &catalogue, &drafts);
    equip(project, (&references, &mut drafts), &mappings, &loadings);
    for (at, Draft { mut datastore, is_users, mut entry }) in drafts.into_iter().enumerate() {
        let is_ours =
            !is_users && (replaces || project.datastores.get(&references[at]).is_none_or(|it| it.is_untouched()));
        if datastore.columns.is_empty() && !catalogue.tables[at].is_read && !catalogue.tables[at].is_loaded {
            let mut entry = Entry::new("datastore", &catalogue.origin(at));
            entry.leave_out("The export has no columns for it.", "");
            others.push(entry);
            continue;
        }
        if catalogue.tables[at].row.is_none() && !is_users {
            let rest = match catalogue.tables[at].is_loaded {
                true => "Import its model's export to get the rest.",
                false => "Reverse it to get the rest.",
            };
            entry.assume(format!(
                "The export lacks it, so it has just the columns that mappings name, and no keys. {rest}"
            ));
        }
        if is_ours {
            datastore.stamp(&catalogue.origin(at));
        }
        project.datastores.insert(references[at].clone(), Arc::new(datastore));
        others.push(entry);
    }

    let names = Names::new(project.interfaces.iter().map(|(name, it)| (name, it.as_ref())));
    let runs = all.iter().map(|it| &it.mappings[..]).collect();
    let mut loaders = earlier_loaders(project);
    let mut loader = Loader {
        project,
        catalogue: &catalogue,
        references: &references,
        definitions: &mut definitions,
        loadings: &loadings,
        runs,
        replaces,
        names,
    };
    loaders.extend(loader.load(&mut mappings));
    verify::break_cycles(project, &mut others);
    let mut entries: Vec<Entry> = mappings.into_iter().map(|it| it.entry).collect();
    entries.extend(plans::add(export, (&jobs, all), &loaders, project, replaces));
    project.settings.functions = definitions.finish(export, &mut others);
    modules::list(export, &mut others);
    entries.extend(others);
    entries
}

/// Tells the catalogue which tables they read and load, and which columns they name.
fn mappings<'a>(export: &'a Export, catalogue: &mut Catalogue<'a>) -> Vec<Mapping> {
    let mut all: Vec<Mapping> = export
        .latest("SnpPop", "PopName")
        .into_iter()
        .map(|(origin, row)| v11::read(export, catalogue, &origin, row))
        .collect();
    all.extend(
        export.latest("SnpMapping", "Name").into_iter().map(|(origin, row)| v12::read(export, catalogue, &origin, row)),
    );
    for mapping in &mut all {
        for table in mapping.outputs.iter().filter_map(|it| it.table) {
            catalogue.tables[table].is_loaded = true;
            let technology = catalogue.technology(table);
            if !catalogue.is_oracle(table)
                && mapping.expressions().any(|it| !it.is_empty() && text::column(&it.text).is_none())
            {
                mapping.entry.assume(format!(
                    "It is written for {technology}, and its expressions are read with Oracle's meaning."
                ));
            }
        }
        for node in &mapping.nodes {
            if let Kind::Table(table) = node.kind {
                catalogue.tables[table].is_read = true;
            }
        }
        for (table, column) in loads::used_columns(mapping) {
            catalogue.tables[table].mention(&column, types::Declared::default());
        }
    }
    let twins = catalogue.twins();
    for node in all.iter_mut().flat_map(|it| &mut it.nodes) {
        if let Kind::Table(table) = &mut node.kind {
            *table = twins.get(table).copied().unwrap_or(*table);
        }
    }
    all
}

/// Gives the targets their roles. One of the user's gets them only if it has none, and no interface of the user's loads it.
fn equip(
    project: &Project,
    (references, drafts): (&[DatastoreRef], &mut [Draft]),
    mappings: &[Mapping],
    loadings: &[Vec<Loading>],
) {
    let edited: HashSet<&DatastoreRef> =
        project.interfaces.values().filter(|it| !it.is_untouched()).filter_map(|it| it.target.as_ref()).collect();
    for (table, feeds) in loads::feeds(mappings) {
        let (Draft { datastore, is_users, .. }, (mapping, output)) = (&mut drafts[table], feeds[0]);
        match project.datastores.get(&references[table]).filter(|_| edited.contains(&references[table])) {
            // It must go on suiting that interface.
            Some(old)
                if old.untyped.is_empty() && old.is_untouched() && old.columns.keys().eq(datastore.columns.keys()) =>
            {
                *datastore = old.as_ref().clone()
            }
            Some(_) if *is_users => {}
            _ if *is_users && datastore.columns.values().any(|it| it.role.is_some()) => {}
            _ => loadings[mapping][output].equip(datastore),
        }
    }
}

/// By a mapping's origin, the interfaces that earlier imports have made for its targets.
fn earlier_loaders(project: &Project) -> std::collections::HashMap<String, Vec<String>> {
    let mut loaders = std::collections::HashMap::<String, Vec<String>>::new();
    for (name, origin) in project
        .interfaces
        .iter()
        .filter(|(_, it)| it.target.is_some())
        .filter_map(|(name, it)| Some((name, it.origin()?)))
    {
        loaders
            .entry(origin.rsplit_once(draw::PART).map_or(origin, |(whole, _)| whole).to_owned())
            .or_default()
            .push(name.clone());
    }
    loaders
}

fn difference(saved: &Project, project: &Project) -> Imported {
    fn changed<K: Ord + Clone, V: Clone + PartialEq>(
        old: &BTreeMap<K, V>,
        new: &BTreeMap<K, V>,
    ) -> impl Iterator<Item = (K, V)> {
        new.iter().filter(|(name, it)| old.get(name) != Some(it)).map(|(name, it)| (name.clone(), it.clone()))
    }
    fn set<V: Clone + PartialEq>(
        old: &indexmap::IndexMap<String, V>,
        new: &indexmap::IndexMap<String, V>,
    ) -> indexmap::IndexMap<String, V> {
        new.iter()
            .filter(|(name, it)| old.get(*name) != Some(it))
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect()
    }
    let (old, new) = (&saved.settings, &project.settings);
    Imported {
        models: changed(&saved.models, &project.models).collect(),
        datastores: changed(&saved.datastores, &project.datastores)
            .map(|(name, it)| (name, Arc::unwrap_or_clone(it)))
            .collect(),
        interfaces: changed(&saved.interfaces, &project.interfaces)
            .map(|(name, it)| (name, Arc::unwrap_or_clone(it)))
            .collect(),
        plans: changed(&saved.plans, &project.plans).collect(),
        strategies: changed(&saved.strategies, &project.strategies)
            .map(|(name, it)| (name, Arc::unwrap_or_clone(it)))
            .collect(),
        variables: set(&old.variables, &new.variables),
        functions: set(&old.functions, &new.functions),
        contexts: set(&old.contexts, &new.contexts),
        dropped_steps: saved
            .interfaces
            .keys()
            .filter(|name| !project.interfaces.contains_key(*name))
            .cloned()
            .collect(),
        is_unfinished: true,
        report: ImportReport::default(),
    }
}

fn report(export: &Export, entries: Vec<Entry>) -> ImportReport {
    let objects: Vec<_> = entries.into_iter().map(|it| it.0).collect();
    let mappings = || objects.iter().filter(|it| it.kind == "interface" || it.kind.ends_with("mapping"));
    let count = |outcomes: &[ImportOutcome], what: &str| {
        let count = mappings().filter(|it| outcomes.contains(&it.outcome)).count();
        (count > 0).then(|| format!("{} {what}", crate::words::grouped(count as u64)))
    };
    let counts = [
        count(&[ImportOutcome::Imported, ImportOutcome::Assumed], "ready to run"),
        count(&[ImportOutcome::Unfinished], "to be finished"),
        count(&[ImportOutcome::Kept], "kept as edited"),
        count(&[ImportOutcome::LeftOut], "not imported"),
    ];
    let counts: Vec<String> = counts.into_iter().flatten().collect();
    let read =
        format!("Read {} in {}", counted(objects.len() as u64, "object"), counted(export.files() as u64, "file"));
    let summary = match mappings().count() {
        0 => format!("{read}, and no mapping."),
        all => format!("{read}. Of {}: {}.", counted(all as u64, "mapping"), counts.join(", ")),
    };
    let mut report = ImportReport { summary, objects, ..ImportReport::default() };
    if !export.others.is_empty() {
        let (shown, rest) = export.others.split_at(export.others.len().min(MAX_LISTED_FILES));
        let more = if rest.is_empty() { String::new() } else { format!(", nor are {} more", rest.len()) };
        report.leaves_out("", format!("These files are no exports of ODI's: {}{more}.", listed(shown)));
    }
    report
}
