//! A compiled dbt project as datastores, interfaces and reusable steps.
//!
//! Its nodes are taken in their order, and each is checked before the next. One that fails is left out, with all that reads it.

mod compiled;
mod constraints;
mod incremental;
mod manifest;
mod models;
mod snapshots;
mod sources;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use manifest::Manifest;
use manifest::Node;

use super::Binder;
use crate::api::{ImportReport, Imported};
use crate::project::{
    Database, Datastore, DatastoreRef, Location, Model, Object, Project, check_name, find, fold, object_name,
    unique_name,
};
use crate::words::{listed, plural};

/// What an import needs of the disk. Paths that it gives are from the project's folder, and those that it is given are
/// from dbt's.
pub trait Disk {
    /// The file of the database that dbt knows by this name, or why there is none.
    fn database(&self, name: &str) -> Result<String, String>;
    /// If there is such a file or folder.
    fn find(&self, path: &str) -> Option<String>;
    fn text(&self, path: &str) -> Option<String>;
    /// A file that dbt wrote, from the manifest's folder, unless one of the files that it is made from has changed since.
    fn output(&self, path: &str, made_from: &[String]) -> Option<String>;
    /// Whether a row of a table has NULL in one of these columns, or shares their values with another.
    fn breaks_key(&self, database: &Database, resource: &str, columns: &[String]) -> Result<bool, String>;
    /// The datastore of a file or table.
    fn reverse(&self, location: &Location, resource: &str) -> Result<Datastore, String>;
}

/// Settings that change what dbt builds, and that nothing here stands for.
const LOST_SETTINGS: &str = "pre-hook post-hook sql_header grants indexes incremental_predicates predicates \
    merge_update_columns merge_exclude_columns merge_clauses merge_on_using_columns update_condition insert_condition \
    merge_update_set_expressions partition_by partitioned_by";

struct Importer<'a> {
    manifest: &'a Manifest,
    disk: &'a dyn Disk,
    binder: &'a mut dyn Binder,
    /// Unless dbt's results say otherwise.
    is_full_refresh: bool,
    /// With all that has come over so far.
    project: Project,
    /// The files of that, in lower case.
    made: BTreeSet<String>,
    /// By the id of each node that has come over: the datastore or reusable step by which it is read.
    sources: BTreeMap<&'a str, String>,
    /// By the id of each node that has one.
    datastores: BTreeMap<&'a str, DatastoreRef>,
    /// The incremental models that have no key yet, each with its interface.
    keyless: Vec<(&'a Node, String)>,
    report: ImportReport,
}

pub fn import<'a>(
    project: &Project,
    manifest: &'a Manifest,
    disk: &'a dyn Disk,
    binder: &'a mut dyn Binder,
) -> Imported {
    let results = disk.output("run_results.json", &[]);
    let mut importer = Importer {
        manifest,
        disk,
        binder,
        is_full_refresh: results.and_then(|results| manifest.is_of_full_refresh(&results)).unwrap_or(true),
        project: project.clone(),
        made: BTreeSet::new(),
        sources: BTreeMap::new(),
        datastores: BTreeMap::new(),
        keyless: Vec::new(),
        report: ImportReport::default(),
    };
    importer
        .report
        .differs("", "Macros and variables are written out, with the values that they had when dbt compiled.");
    for (id, node) in in_order(manifest) {
        let outcome = match node.resource_type.as_str() {
            "seed" => importer.seed(id, node),
            "source" => importer.source(id, node),
            "model" | "snapshot" => importer.model(id, node),
            "test" => continue,
            "operation" => Err("A run has no hooks.".to_owned()),
            _ => Err("Only sources, seeds, models, snapshots and their tests are imported.".to_owned()),
        };
        match outcome {
            Ok(()) => importer.note_losses(node),
            Err(why) => importer.report.leaves_out(&node.label(), why),
        }
    }
    let constraints = importer.tests();
    importer.settle_keyless();
    for (kind, name) in manifest.others() {
        let subject = format!("{} {name}", kind.replace('_', " "));
        importer.report.leaves_out(&subject, "Only sources, seeds, models, snapshots and their tests are imported.");
    }
    importer.finish(constraints)
}

/// Seeds, then sources, which may be seeds' tables, and then each of the others after all that it reads.
fn in_order(manifest: &Manifest) -> Vec<(&str, &Node)> {
    let seeds = manifest.nodes.iter().filter(|(_, node)| node.resource_type == "seed");
    let all = seeds.chain(&manifest.sources).chain(&manifest.nodes);
    let mut open: Vec<(&str, bool)> = all.rev().map(|(id, _)| (id.as_str(), false)).collect();
    let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
    while let Some((id, is_ready)) = open.pop() {
        let Some(node) = manifest.node(id) else { continue };
        if is_ready {
            order.push((id, node));
        } else if seen.insert(id) {
            open.push((id, true));
            open.extend(node.depends_on.nodes.iter().map(|needed| (needed.as_str(), false)));
        }
    }
    order
}

fn usable(name: &str) -> String {
    if check_name(name).is_ok() { name.to_owned() } else { object_name(name) }
}

/// A column as dbt's YAML names it, which may be in quotes.
fn column_of(datastore: &Datastore, name: &str) -> Option<String> {
    find(&datastore.columns, name.trim().trim_matches('"')).map(|(own, _)| own.clone())
}

impl<'a> Importer<'a> {
    /// The project's model with this location, or else a new one.
    fn model_at(&mut self, name: &str, location: Location) -> String {
        if let Some((name, _)) = self.project.models.iter().find(|(_, model)| model.location == location) {
            return name.clone();
        }
        let name = unique_name(&usable(name), |name| self.project.is_taken(&Object::Model(name.to_owned()), None));
        self.project.models.insert(name.clone(), Model::new(location));
        self.made.insert(fold(&Object::Model(name.clone()).file()));
        name
    }

    /// One that the project has already is not avoided: the user is asked before that is replaced.
    fn free_name(&self, wanted: &str, object: impl Fn(String) -> Object) -> String {
        unique_name(&usable(wanted), |name| self.made.contains(&fold(&object(name.to_owned()).file())))
    }

    fn free_datastore(&self, model: &str, wanted: &str) -> DatastoreRef {
        DatastoreRef::new(model, self.free_name(wanted, |name| Object::Datastore(DatastoreRef::new(model, name))))
    }

    fn keep_datastore(&mut self, id: &'a str, node: &Node, reference: DatastoreRef) {
        self.made.insert(fold(&Object::Datastore(reference.clone()).file()));
        self.sources.insert(id, reference.to_string());
        let Some(datastore) = self.project.datastores.get_mut(&reference).map(Arc::make_mut) else { return };
        self.datastores.insert(id, reference);
        let mut unknown = Vec::new();
        let describe = |own: &mut String, text: &str| {
            if !text.trim().is_empty() {
                text.trim().clone_into(own);
            }
        };
        describe(&mut datastore.description, &node.description);
        for (name, column) in node.columns.iter().filter(|(_, column)| !column.description.is_empty()) {
            match column_of(datastore, name) {
                Some(own) => describe(&mut datastore.columns[&own].description, &column.description),
                None => unknown.push(name),
            }
        }
        if !unknown.is_empty() {
            let subject = format!("{}: {}", node.label(), listed(unknown));
            self.report.leaves_out(&subject, "These columns have a description, and their table doesn't have them.");
        }
    }

    fn note_losses(&mut self, node: &Node) {
        for key in LOST_SETTINGS.split_whitespace().filter(|key| node.has(key)) {
            self.report.leaves_out(&node.label(), format!("dbt's setting `{key}` has no counterpart."));
        }
        if !node.constraints.is_empty() || node.columns.values().any(|column| !column.constraints.is_empty()) {
            self.report
                .leaves_out(&node.label(), "The constraints of a contract are not imported, only those of tests.");
        }
        if ["/warn_after/count", "/error_after/count"]
            .iter()
            .any(|at| node.freshness.pointer(at).is_some_and(|it| !it.is_null()))
        {
            self.report.leaves_out(&node.label(), "Freshness is not imported. A datastore can be given its own.");
        }
    }

    fn finish(self, constraints: usize) -> Imported {
        let (project, is_made) = (&self.project, |object: Object| self.made.contains(&fold(&object.file())));
        let mut imported = Imported::default();
        for (reference, datastore) in project.datastores.iter().filter(|it| is_made(Object::Datastore(it.0.clone()))) {
            imported.datastores.insert(reference.clone(), Datastore::clone(datastore));
            let model = project.models.get_key_value(&reference.model);
            imported.models.extend(model.map(|(name, model)| (name.clone(), model.clone())));
        }
        for (name, interface) in project.interfaces.iter().filter(|it| is_made(Object::Interface(it.0.clone()))) {
            imported.interfaces.insert(name.clone(), interface.as_ref().clone());
        }
        let loads = imported.interfaces.values().filter(|interface| interface.target.is_some()).count();
        let summary = format!(
            "Imported {}: {} with their targets, {}, {} and {}.",
            self.manifest.metadata.project_name,
            plural(loads, "interface"),
            plural(imported.interfaces.len() - loads, "reusable step"),
            plural(imported.datastores.len().saturating_sub(loads), "source"),
            plural(constraints, "test"),
        );
        Imported { report: ImportReport { summary, ..self.report }, ..imported }
    }
}
