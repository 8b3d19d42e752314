//! What the warehouse remembers of the designs that loaded it. A table keeps what an earlier mapping put there, so an
//! erasure follows those too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::reach::Earlier;
use super::subject::{first_name, of_first_name};
use super::wiring::Wiring;
use super::{Design, Reach, Subject};
use crate::flow::{Flow, Values, digest};
use crate::project::{Datastore, DatastoreRef, Project, Table};

/// How an interface and its steps pass on keys and values.
#[derive(Serialize, Deserialize)]
pub struct Lineage {
    target: String,
    /// Where the rows of each of its datastores are, which stays when that is renamed or leaves the project.
    stores: BTreeMap<String, Store>,
    /// The datasets of each step, and then the interface's own.
    pub(super) bodies: Vec<Vec<Wiring>>,
}

#[derive(Serialize, Deserialize)]
enum Store {
    Table(String, String),
    Source(String),
}

/// The lineages whose values a table may have: its own, and those of all that it was loaded from.
#[derive(Clone, Default)]
pub struct Provenance {
    pub stored: BTreeSet<String>,
    /// Those that only its undo data has, in entries before `undo_end`.
    pub in_undo: BTreeSet<String>,
    pub undo_end: i64,
}

#[derive(Default)]
pub struct Past {
    /// By their ids.
    pub lineages: BTreeMap<String, Lineage>,
    /// By their identities.
    pub tables: BTreeMap<Table, Provenance>,
}

/// The datastore of a table, or a name for it that none has.
fn reference_of(project: &Project, table: &Table) -> DatastoreRef {
    let declared = project.datastores.keys().find(|it| project.table(it).is_some_and(|it| it.identity() == *table));
    let own = DatastoreRef::new(&table.schema, &table.name);
    match declared {
        Some(declared) => declared.clone(),
        None if project.datastores.contains_key(&own) => {
            DatastoreRef { name: format!("{} (undeclared)", own.name), ..own }
        }
        None => own,
    }
}

impl Lineage {
    /// Its id and its text. `None` for a step.
    pub fn record(flow: &Flow) -> Option<[String; 2]> {
        let target = flow.target.as_ref()?;
        let of_table = |table: Table| Store::Table(table.schema, table.name);
        let mut stores = BTreeMap::from([(target.reference.to_string(), of_table(target.table.identity()))]);
        let mut datastores: BTreeMap<String, &Datastore> = [(target.reference.to_string(), &*target.datastore)].into();
        for read in &flow.reads {
            let store = read.table().map_or_else(|| Store::Source(read.place()), |it| of_table(it.identity()));
            stores.insert(read.reference.to_string(), store);
            datastores.insert(read.reference.to_string(), &read.datastore);
        }
        let column =
            |source: &str, name: &str| datastores.get(source).map_or(name.to_owned(), |it| first_name(it, name));
        let mut bodies = Vec::from_iter(flow.steps.iter().chain([&flow.body]).map(|body| Wiring::of_body(flow, body)));
        bodies.iter_mut().flatten().for_each(|wiring| wiring.rename(&str::to_owned, &column));
        let text = serde_json::to_string(&Self { target: target.reference.to_string(), stores, bodies }).ok()?;
        Some([digest(&text).split_off(16), text])
    }

    /// The table that it loaded.
    pub fn table(&self) -> Option<Table> {
        let Store::Table(schema, name) = self.stores.get(&self.target)? else { return None };
        Some(Table { schema: schema.clone(), name: name.clone() })
    }

    /// Gives its datastores and columns the names that they have now, and its steps names of their own.
    fn update_names(&mut self, id: &str, design: &Design) {
        let present = |(name, store): (&String, &Store)| {
            let reference = match store {
                Store::Table(schema, name) => {
                    reference_of(design.project, &Table { schema: schema.clone(), name: name.clone() })
                }
                Store::Source(place) => design.find(name, place)?.0.clone(),
            };
            Some((name.clone(), reference.to_string()))
        };
        let names: BTreeMap<String, String> = self.stores.iter().filter_map(present).collect();
        let source = |name: &str| match names.get(name) {
            Some(present) => present.clone(),
            None if self.stores.contains_key(name) => name.to_owned(),
            None => format!("{name} {id}"),
        };
        let column = |own: &str, name: &str| {
            let datastore = design.datastore(&source(own));
            datastore.and_then(|(_, it)| of_first_name(it, name)).map_or(name, String::as_str).to_owned()
        };
        self.bodies.iter_mut().flatten().for_each(|wiring| wiring.rename(&source, &column));
    }
}

impl Design<'_> {
    #[must_use]
    pub fn with_past(self, mut past: Past) -> Self {
        let flows = self.project.interfaces.keys().map(|name| Flow::analyse(self.project, name, &Values::default()));
        for [id, _] in flows.filter_map(|flow| Lineage::record(&flow)) {
            past.lineages.remove(&id);
        }
        past.lineages.iter_mut().for_each(|(id, lineage)| lineage.update_names(id, &self));
        Self { past, ..self }
    }

    /// Those of the datastores, and those that an earlier design loaded and none declares now.
    pub fn tables(&self) -> BTreeMap<DatastoreRef, Table> {
        let loaded = self.past.tables.keys().map(|table| (reference_of(self.project, table), table.clone()));
        let declared = self.project.datastores.keys().filter_map(|it| Some((it.clone(), self.project.table(it)?)));
        loaded.chain(declared).collect()
    }

    pub fn provenance(&self, table: &Table) -> Option<&Provenance> {
        self.past.tables.get(&table.identity())
    }

    /// The earlier lineages that a table's rows come from, or its undo data too.
    fn loaded_by(&self, table: &Table, with_undo: bool) -> BTreeSet<&String> {
        let ids = self.provenance(table).into_iter();
        let ids = ids.flat_map(|it| it.stored.iter().chain(it.in_undo.iter().filter(move |_| with_undo)));
        ids.filter(|id| self.past.lineages.contains_key(*id)).collect()
    }

    /// As [`Design::reach`], where each table also holds what earlier designs have left in it, or in its undo data too.
    pub fn stored_reach(&self, subject: &Subject, with_undo: bool) -> Reach {
        let tables = self.tables();
        let root = subject.seeds.first().and_then(|seed| tables.get(self.planted(seed)?.0));
        // These say what is personal, whichever table is looked at.
        let mut telling = root.map(|root| self.loaded_by(root, false)).unwrap_or_default();
        for table in tables.values() {
            let is_own = |id: &&String| self.past.lineages[*id].table() == Some(table.identity());
            telling.extend(self.loaded_by(table, false).into_iter().filter(is_own));
        }
        let through = |giving: &BTreeSet<&String>| {
            let mut earlier = Vec::new();
            for id in telling.union(giving) {
                let (bodies, gives_values) = (&self.past.lineages[*id].bodies, giving.contains(id));
                earlier.extend(bodies.iter().map(|wirings| Earlier { wirings, gives_values }));
            }
            self.reach_through(subject.clone(), &earlier)
        };
        let (mut whole, mut reaches) = (through(&BTreeSet::new()), BTreeMap::new());
        for (reference, table) in &tables {
            let giving = self.loaded_by(table, with_undo);
            if !giving.is_empty() {
                let own = reaches.entry(giving).or_insert_with_key(through).at(&reference.to_string()).to_vec();
                whole.holdings.insert(reference.to_string(), own);
            }
        }
        whole
    }

    /// Whether a datastore's table has rows whose key was mapped in another way than it is now.
    pub fn has_earlier_keys(&self, reference: &DatastoreRef) -> bool {
        let (name, Some(table)) = (reference.to_string(), self.project.table(reference)) else { return false };
        let key = |wiring: &Wiring| {
            let unaliased = |field: &str| field.split_once('.').map_or(field, |(_, it)| it).to_owned();
            let parts = self.project.datastores[reference].member_key().into_iter();
            Vec::from_iter(parts.map(|it| Some(wiring.mapped(it)?.formula.as_ref()?.renamed(&unaliased))))
        };
        let now = Vec::from_iter(self.wirings.get(&name).into_iter().flatten().map(key));
        let mut earlier =
            self.loaded_by(&table, false).into_iter().flat_map(|id| self.past.lineages[id].bodies.iter().flatten());
        !now.is_empty() && earlier.any(|it| it.result == name && !now.contains(&key(it)))
    }
}
