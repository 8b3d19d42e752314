//! The load of an incremental model. Its SQL gives all rows in each run, so it takes a key to write only the new ones.

use std::sync::Arc;

use super::Importer;
use super::manifest::Node;
use super::models::{Notes, loading, replacing, unique_key};
use crate::project::{Datastore, Load, Rule, Strategy, object_name};

const APPENDS_BY_KEY: &str =
    "Each run computes all of its rows, and appends those whose key is new. dbt's filter for later runs is gone.";

fn only_adds(node: &Node) -> bool {
    match node.setting("incremental_strategy") {
        Some("append") => true,
        Some("microbatch") => false,
        _ => !node.has("unique_key"),
    }
}

impl Importer<'_> {
    pub(super) fn incremental(&self, node: &Node, datastore: &mut Datastore, notes: &mut Notes) -> Load {
        let filters_later_runs = self.manifest.filters_later_runs(node);
        if only_adds(node) && !filters_later_runs {
            notes.push("Each run adds all of its rows again, as in dbt.".to_owned());
            return loading(Strategy::Append);
        }
        let Some(key) = unique_key(node, datastore).filter(|key| !self.is_broken(node, key)) else {
            return replacing();
        };
        datastore.constraints.insert(format!("pk_{}", object_name(&node.alias)), Rule::PrimaryKey(key).into());
        if only_adds(node) {
            notes.push(APPENDS_BY_KEY.to_owned());
            return loading(Strategy::Append);
        }
        let filter = if filters_later_runs { " dbt's filter for later runs is gone." } else { "" };
        notes.push(format!(
            "Each run computes all of its rows, and merges them by key.{filter} A NULL key, or one that different rows \
            share, is a reject."
        ));
        loading(Strategy::Merge)
    }

    /// dbt doesn't check its key, which is often that of a group of rows, such as a day. Only its table can tell.
    fn is_broken(&self, node: &Node, key: &[String]) -> bool {
        let found =
            self.table_name(node).and_then(|(database, resource)| self.disk.breaks_key(&database, &resource, key));
        found.unwrap_or_default()
    }

    /// Tests may have given them a key by now.
    pub(super) fn settle_keyless(&mut self) {
        for (node, name) in std::mem::take(&mut self.keyless) {
            let Some(interface) = self.project.interfaces.get_mut(&name).map(Arc::make_mut) else { continue };
            if interface.load.strategy == Some(Strategy::Append) {
                continue;
            }
            let target = interface.target.as_ref().and_then(|target| self.project.datastores.get(target));
            let note = if !only_adds(node) {
                "dbt's later runs go by batches, or by a key that doesn't tell its rows apart. It is replaced in each run \
                instead, and loses the rows that its sources no longer give."
            } else if target.is_some_and(|target| !target.load_key().is_empty()) {
                interface.load = loading(Strategy::Append);
                APPENDS_BY_KEY
            } else {
                "It has no columns for a key, so an append would add all of its rows again in each run. It is replaced \
                instead, and loses the rows that its sources no longer give. Give it a primary key, and choose append or \
                merge."
            };
            self.report.differs(&node.label(), note);
        }
    }
}
