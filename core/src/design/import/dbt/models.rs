//! Models as interfaces and reusable steps, each written in SQL.

use std::sync::Arc;

use super::manifest::Node;
use super::text::{Tokens, own_sql, relation, renamed};
use super::{Importer, column_of, usable};
use crate::design::import::first_error;
use crate::design::import::query::{describe, in_sql};
use crate::project::{Datastore, Interface, Load, Location, Object, Project, Strategy, fold, is_reserved_schema};
use crate::query::Query;

/// What a report is to say if the model comes over.
pub(super) type Notes = Vec<String>;

impl<'a> Importer<'a> {
    pub(super) fn model(&mut self, id: &'a str, node: &'a Node) -> Result<(), String> {
        let mut notes = Notes::new();
        let query = Query::new(self.with_own_names(node, &self.sql_of_first_run(id, node, &mut notes)?)?);
        let described = describe(&self.project, &query, self.binder).map_err(|error| refused(&error.message))?;
        notes.extend_from_slice(&described.notes);
        let materialized = node.setting("materialized").unwrap_or("view");
        if matches!(materialized, "view" | "ephemeral") {
            self.step(id, node, &node.versioned_name(), described.as_step(&self.project, false))?;
            notes.into_iter().for_each(|note| self.report.differs(&node.label(), note));
            if node.columns.values().any(|column| !column.description.is_empty()) {
                self.report.leaves_out(&node.label(), "The columns of a reusable step have no descriptions.");
            }
            if materialized == "view" {
                self.report.differs("", "Views became reusable steps, which the warehouse doesn't have.");
            }
            return Ok(());
        }
        let mut datastore = described.table();
        let load = match materialized {
            "table" => replacing(),
            "incremental" => self.incremental(node, &mut datastore, &mut notes),
            "snapshot" => super::snapshots::dimension(node, &mut datastore, &mut notes)?,
            other => {
                notes.push(format!("The materialization `{other}` became a table, which each run replaces."));
                replacing()
            }
        };
        let schema =
            if is_reserved_schema(&node.schema) { format!("dbt_{}", node.schema) } else { node.schema.clone() };
        let model = self.model_at(&schema, Location::Schema(schema.clone()));
        let target = self.free_datastore(&model, &node.alias);
        if target.name != node.alias || schema != node.schema {
            notes.push(format!("Its table is {schema}.{} here.", target.name));
        }
        let name = self.free_name(&node.versioned_name(), Object::Interface);
        let is_keyless = materialized == "incremental" && datastore.load_key().is_empty();
        let mut project = self.project.clone();
        project.datastores.insert(target.clone(), Arc::new(datastore));
        self.keep_interface(
            project,
            &name,
            Interface { target: Some(target.clone()), load, ..described.as_step(&self.project, true) },
        )?;
        self.keep_datastore(id, node, target.clone());
        notes.into_iter().for_each(|note| self.report.differs(&node.label(), note));
        self.keyless.extend(is_keyless.then_some((node, name)));
        if materialized == "snapshot" && self.readers(id).next().is_some() {
            // Its readers would take the dimension's own dates and rows for dbt's, so they come over only with this step.
            self.sources.remove(id);
            let sql = super::snapshots::as_dbt_has_it(node, &target, &described.columns);
            self.step(id, node, &format!("{}_as_in_dbt", node.name), in_sql(Query::new(sql)))?;
        }
        Ok(())
    }

    /// Each with its id.
    pub(super) fn readers(&self, id: &'a str) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
        let all = self.manifest.nodes.iter().map(|(id, node)| (id.as_str(), node));
        all.filter(move |(_, node)| node.resource_type != "test" && node.depends_on.nodes.iter().any(|it| it == id))
    }

    fn with_own_names(&self, node: &Node, sql: &str) -> Result<String, String> {
        let mut inputs = Vec::new();
        for id in &node.depends_on.nodes {
            let Some(input) = self.manifest.node(id) else { continue };
            let source = self.sources.get(id.as_str());
            let source = source.ok_or_else(|| format!("It reads the {}, which didn't come over.", input.label()))?;
            inputs.push((input, source.as_str()));
        }
        renamed(sql, &inputs).map_err(|why| refused(&why))
    }

    fn step(&mut self, id: &'a str, node: &Node, wanted: &str, step: Interface) -> Result<(), String> {
        let relation = relation(node)?;
        let mut readers =
            self.readers(id).filter_map(|(_, reader)| Tokens::of(&own_sql(reader.compiled_code.as_ref()?).ok()?).ok());
        let is_hidden = readers.any(|reader| reader.hides(&usable(wanted), &relation));
        let name =
            self.free_name(&if is_hidden { format!("{wanted}_step") } else { wanted.to_owned() }, Object::Interface);
        let step = Interface { description: node.description.trim().to_owned(), ..step };
        self.keep_interface(self.project.clone(), &name, step)?;
        if name != wanted {
            self.report.differs(&node.label(), format!("It is `{name}` here, since its own name is taken."));
        }
        self.sources.insert(id, name);
        Ok(())
    }

    fn keep_interface(&mut self, mut project: Project, name: &str, interface: Interface) -> Result<(), String> {
        project.interfaces.insert(name.to_owned(), Arc::new(interface));
        if let Some(error) = first_error(&project, name, self.binder) {
            return Err(refused(&error.message));
        }
        self.project = project;
        self.made.insert(fold(&Object::Interface(name.to_owned()).file()));
        Ok(())
    }
}

pub(super) fn refused(message: &str) -> String {
    let end = if message.ends_with(['.', '?', '!']) { "" } else { "." };
    format!("Its SQL can't be a step: {message}{end}")
}

pub(super) fn loading(strategy: Strategy) -> Load {
    Load { strategy: Some(strategy), ..Load::default() }
}

/// dbt builds an empty table without a word.
pub(super) fn replacing() -> Load {
    Load { allow_empty: true.into(), ..loading(Strategy::Replace) }
}

/// `None` unless it has one, and that is made of columns.
pub(super) fn unique_key(node: &Node, datastore: &Datastore) -> Option<Vec<String>> {
    let columns: Option<Vec<String>> = node.names("unique_key").iter().map(|name| column_of(datastore, name)).collect();
    columns.filter(|columns| !columns.is_empty())
}
