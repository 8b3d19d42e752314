//! A datastore's columns and constraints.

use std::collections::{HashMap, HashSet};

use super::catalogue::{Catalogue, Table};
use super::definitions::{Definitions, Field, Value};
use super::export::{Export, Row, ordered};
use super::models::{Place, is_in_warehouse};
use super::report::Entry;
use super::stamp::Stamped;
use super::{files, secrets};
use crate::api::ImportOutcome;
use crate::design::import::oracle::Type;
use crate::design::reverse::{ReversedTable, refreshed};
use crate::expr::name_text;
use crate::project::{
    Column, Constraint, Datastore, DatastoreRef, Object, Project, Rule, find, fold, same_name, unique_name,
};
use crate::types::DataType;
use crate::words::listed;

/// A datastore as the import would have it.
pub struct Draft {
    pub datastore: Datastore,
    /// The user has edited the project's, which `datastore` then is.
    pub is_users: bool,
    pub entry: Entry,
}

fn key_columns(export: &Export, key: &Row) -> Vec<String> {
    let columns = ordered(export.parts(key, "SnpKeyCol", "IKey"), "Pos").into_iter();
    columns.filter_map(|it| export.name(it, "ICol", "SnpCol", "ColName")).map(str::to_owned).collect()
}

fn keys<'a>(export: &'a Export, table: &Table) -> Vec<&'a Row> {
    table.row.map(|row| export.parts(row, "SnpKey", "ITable")).unwrap_or_default()
}

pub fn key_named(export: &Export, table: &Table, name: &str) -> Vec<String> {
    keys(export, table)
        .into_iter()
        .find(|it| it.get("KeyName") == name)
        .map(|it| key_columns(export, it))
        .unwrap_or_default()
}

fn constrain<'a>(datastore: &'a mut Datastore, name: &str, row: &Row, rule: Rule) -> &'a mut Constraint {
    let in_database = rule.can_be_in_database() && (row.is("IndDb") || !rule.is_key());
    let flags = Constraint {
        active: row.is_on("IndActive"),
        on_load: row.is_on("CheckFlow"),
        on_verify: row.is_on("CheckStat"),
        in_database,
        ..rule.into()
    };
    let name = if name.trim().is_empty() { "constraint" } else { name };
    let name = unique_name(name, |name| find(&datastore.constraints, name).is_some());
    datastore.constraints.entry(name).or_insert(flags)
}

pub struct Builder<'a, 'b> {
    pub export: &'a Export,
    pub catalogue: &'b mut Catalogue<'a>,
    pub places: &'b [Place],
    pub project: &'b Project,
    pub definitions: &'b mut Definitions,
    pub replaces: bool,
}

impl Builder<'_, '_> {
    /// One for each table of the catalogue.
    pub fn drafts(&mut self) -> Vec<Draft> {
        let mut drafts: Vec<Draft> = (0..self.places.len()).map(|at| self.defined(at)).collect();
        let targets: HashSet<_> = self.project.interfaces.values().filter_map(|it| it.target.as_ref()).collect();
        self.references(&mut drafts, &targets);
        for (at, draft) in drafts.iter_mut().enumerate() {
            // It has roles for an interface that this import doesn't make.
            let has_other_loader = !self.catalogue.tables[at].is_loaded && targets.contains(&self.places[at].reference);
            self.reconcile(at, draft, has_other_loader);
        }
        drafts
    }

    /// From the export alone.
    fn defined(&mut self, at: usize) -> Draft {
        let (table, technology) = (&self.catalogue.tables[at], self.catalogue.technology(at));
        let (reference, mut entry) = (&self.places[at].reference, Entry::new("datastore", &self.catalogue.origin(at)));
        entry.became(&Object::Datastore(reference.clone()));
        entry.renamed(&table.name, &reference.name);
        let (mut datastore, mut assumed) = (Datastore::default(), indexmap::IndexMap::<&str, Vec<&str>>::new());
        for column in table.columns.values() {
            let (mut data_type, assumption) = column.declared.here(technology);
            if column.declared.name.is_empty() {
                data_type = DataType::text();
                datastore.untyped.push(column.name.clone());
            } else if let Some(assumption) = assumption {
                assumed.entry(assumption).or_default().push(&column.name);
            }
            let description =
                column.row.map(|row| secrets::description(self.export.text(row, "ITxtColDesc"))).unwrap_or_default();
            let required = column.row.is_some_and(|row| row.is("ColMandatory"));
            datastore.columns.insert(column.name.clone(), Column { required, description, ..Column::new(data_type) });
        }
        for (assumption, columns) in assumed {
            entry.assume(format!("{assumption} That goes for {}.", listed(columns)));
        }
        let is_export = technology == "FILE" && is_in_warehouse(self.project, &reference.model);
        if is_export {
            entry.assume("ODI writes it as a file. Here it is a table, which a plan can export.");
        } else if secrets::is_connection(table.resource()) || table.resource().contains("://") {
            entry.note(
                ImportOutcome::Assumed,
                "Its resource is an address, so it goes by its own name.",
                secrets::WITHHELD,
            );
        } else if ["#", "<%", "<?", "<@"].iter().any(|it| table.resource().starts_with(it))
            || table.resource().contains(['<', '#']) && technology == "FILE"
        {
            entry.note(
                ImportOutcome::Assumed,
                "ODI computes the name of its file or table, so it goes by its own name.",
                table.resource(),
            );
        } else if table.resource() != reference.name {
            datastore.resource = Some(table.resource().to_owned());
        }
        if let Some(row) = table.row {
            datastore.description = secrets::description(self.export.text(row, "ITxtDesc"));
            if technology == "FILE" && !is_export {
                files::describe(table, row, &mut datastore, &mut entry);
            }
            self.keys(at, &mut datastore);
            self.conditions(at, row, &mut datastore, &mut entry);
        }
        Draft { datastore, is_users: false, entry }
    }

    fn keys(&self, at: usize, datastore: &mut Datastore) {
        for key in keys(self.export, &self.catalogue.tables[at]) {
            let rule = match (key.get("ConsType"), key_columns(self.export, key)) {
                (_, columns) if columns.is_empty() => continue,
                ("PK", columns) => Rule::PrimaryKey(columns),
                ("AK", columns) => Rule::AlternateKey(columns),
                (_, columns) => Rule::Index(columns),
            };
            constrain(datastore, key.get("KeyName"), key, rule);
        }
    }

    fn conditions(&mut self, at: usize, row: &Row, datastore: &mut Datastore, entry: &mut Entry) {
        let table = &self.catalogue.tables[at];
        let field = |owner: &str, (name, column): (&String, &Column)| {
            let value_type =
                Type::of(&column.data_type, table.columns.get(&fold(name)).map_or("", |it| &it.declared.name));
            let value = Ok(Value { text: name_text(name), value_type, may_be_empty: false });
            Field { within: String::new(), owner: owner.to_owned(), name: name.clone(), value }
        };
        for condition in self.export.parts(row, "SnpCond", "ITable") {
            let (name, text) = (condition.get("CondName"), self.export.text(condition, "ITxtCondSql"));
            if condition.get("CondType") == "F" {
                let note =
                    format!("Its filter `{name}` is left out, since each mapping that uses it has its own copy.");
                entry.note(ImportOutcome::Assumed, note, text);
                continue;
            }
            // It may call the table by its alias or by its name.
            let owner = super::text::columns(text).into_iter().next().map(|(alias, _)| alias).unwrap_or_default();
            let fields: Vec<Field> = datastore.columns.iter().map(|column| field(&owner, column)).collect();
            let check = match self.definitions.translate(&text.into(), (Type::Condition, ""), &fields, entry) {
                Ok(value) => value.text,
                Err(failure) if condition.is_on("IndActive") => {
                    entry.fail(&format!("The condition `{name}`"), &failure)
                }
                Err(_) => {
                    entry.note(ImportOutcome::Assumed, format!("The inactive condition `{name}` is left out."), text);
                    continue;
                }
            };
            constrain(datastore, name, condition, Rule::Check(check));
        }
    }

    /// `targets` are those that the project loads already.
    fn references(&mut self, drafts: &mut [Draft], targets: &HashSet<&DatastoreRef>) {
        let export = self.export;
        let mut seen = HashSet::new();
        for row in export.all("SnpJoin") {
            let [child, parent] = ["ITableFk", "ITablePk"]
                .map(|field| self.catalogue.linked(export, row, field).filter(|at| *at < drafts.len()));
            let name = row.any(&["FkName", "JoinName"]);
            let Some(child) = child.filter(|child| seen.insert((*child, parent, name))) else { continue };
            match parent
                .ok_or("the export lacks the table that it refers to")
                .and_then(|it| self.reference(row, child, it, drafts))
            {
                Ok(rule) => {
                    let is_loaded =
                        |at: usize| self.catalogue.tables[at].is_loaded || targets.contains(&self.places[at].reference);
                    let constraint = constrain(&mut drafts[child].datastore, name, row, rule);
                    if constraint.active && is_loaded(child) && !parent.is_some_and(is_loaded) {
                        constraint.active = false;
                        drafts[child].entry.assume(format!(
                            "Its reference `{name}` is inactive, since no mapping loads the other table."
                        ));
                    }
                }
                Err(why) => drafts[child].entry.assume(format!("Its reference `{name}` is left out, since {why}.")),
            }
        }
    }

    fn reference(&self, row: &Row, child: usize, parent: usize, drafts: &[Draft]) -> Result<Rule, &'static str> {
        let name = |pair: &Row, field| {
            self.export
                .name(pair, field, "SnpCol", "ColName")
                .or_else(|| Some(self.export.linked(pair, field, "SnpCol", "ICol")?.get("ColName")))
        };
        let pairs = self.export.parts(row, "SnpJoinCol", "IJoin");
        let by_key: HashMap<String, &str> =
            pairs.iter().filter_map(|it| Some((fold(name(it, "IColPk")?), name(it, "IColFk")?))).collect();
        let (own, other, to) = (&drafts[child].datastore, &drafts[parent].datastore, &self.places[parent].reference);
        let key = other.primary_key();
        let columns: Vec<String> =
            key.iter().filter_map(|it| by_key.get(&fold(it))).map(|it| (*it).to_owned()).collect();
        let is_text =
            |datastore: &Datastore, name: &str| find(&datastore.columns, name).map(|(_, it)| it.data_type.is_text());
        if key.is_empty() || columns.len() != key.len() || pairs.len() != key.len() {
            Err("it doesn't name the other table's primary key")
        } else if is_in_warehouse(self.project, &self.places[child].reference.model)
            && !is_in_warehouse(self.project, &to.model)
        {
            Err("no mapping loads the other table into the warehouse")
        } else if columns.iter().zip(key).any(|(column, key)| is_text(own, column) != is_text(other, key)) {
            Err("it compares text with another type")
        } else {
            Ok(Rule::Reference { columns, to: to.clone() })
        }
    }

    /// With what the project has for it already.
    fn reconcile(&self, at: usize, draft: &mut Draft, has_other_loader: bool) {
        let (Place { reference, former }, is_defined) = (&self.places[at], self.catalogue.tables[at].row.is_some());
        let Some(old) = former.as_ref().and_then(|it| self.project.datastores.get(it)).map(|it| Datastore::clone(it))
        else {
            return;
        };
        let (new, is_same) = (std::mem::take(&mut draft.datastore), former.as_ref() == Some(reference));
        let is_ours = old.is_untouched() || !is_same || (self.replaces && is_defined);
        draft.is_users = !is_ours && old.untyped.is_empty();
        draft.datastore = match is_defined {
            true if draft.is_users => {
                let mut bare = new;
                bare.columns
                    .iter_mut()
                    .for_each(|(name, it)| it.role = find(&old.columns, name).and_then(|(_, old)| old.role));
                if bare.columns != old.columns || bare.constraints != old.constraints {
                    draft.entry.keep();
                }
                old
            }
            true if is_ours && !has_other_loader => new,
            true => refreshed(&old, ReversedTable { datastore: new, guessed: Vec::new() }).0,
            false if draft.is_users => old,
            false => {
                let mut both = if is_same { old } else { columns_of(old, self.project, reference, &mut draft.entry) };
                for (name, column) in new.columns {
                    if find(&both.columns, &name).is_none() {
                        both.untyped.extend(new.untyped.iter().find(|it| same_name(it, &name)).cloned());
                        both.columns.insert(name, column);
                    }
                }
                both
            }
        };
    }
}

/// What holds of a table in another model too.
fn columns_of(old: Datastore, project: &Project, reference: &DatastoreRef, entry: &mut Entry) -> Datastore {
    let plain = |(name, it): (String, Column)| {
        (name, Column { required: it.required, description: it.description, ..Column::new(it.data_type) })
    };
    let mut constraints = old.constraints;
    constraints.retain(|name, it| match &it.rule {
        Rule::Reference { to, .. }
            if is_in_warehouse(project, &reference.model) != is_in_warehouse(project, &to.model) =>
        {
            entry.assume(format!(
                "Its reference `{name}` is left out. Import the models again with the mappings to get it."
            ));
            false
        }
        _ => true,
    });
    Datastore {
        columns: old.columns.into_iter().map(plain).collect(),
        untyped: old.untyped,
        constraints,
        ..Datastore::default()
    }
}
