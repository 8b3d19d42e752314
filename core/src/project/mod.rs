//! The project as values: what the files under a project's folder say.

mod calendar;
mod constraint;
mod context;
mod database;
mod datastore;
mod interface;
mod load;
mod lookup;
mod model;
mod names;
mod period;
mod plan;
mod provided;
mod query;
mod reading;
mod role;
mod s3;
#[cfg(feature = "schema")]
pub mod schema;
mod setting;
mod settings;
mod shared;
mod strategy;
mod test;
mod warehouse;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use calendar::CalendarUnit;
pub use constraint::{Constraint, Rule};
pub use context::Context;
pub use database::{Database, System};
pub use datastore::{Column, Datastore, Fresh};
pub use interface::{Dataset, Interface, Join, JoinKind, Layout, MAX_SOURCES, SetOperator};
pub use load::{Filtered, Load, Missing, RowLimit, SiblingOrder, Span, Strategy};
pub use lookup::{Lookup, Range};
pub use model::{Calendar, Location, Model};
pub(crate) use names::check_identifiers;
pub use names::{
    DatastoreRef, HIDDEN, Object, STATE_SCHEMA, WAREHOUSE, check_identifier, check_name, find, fold,
    is_reserved_schema, object_name, same_name, unique_name,
};
pub use period::{Lookback, Moment, Period};
pub use plan::{Export, ExportKind, Interval, MAX_RETRIES, Plan, Schedule, Webhook, When};
pub use provided::{CLOSURE_PATH, closure};
pub use query::{MAX_STEP_DEPTH, QUERY_ALIAS};
pub use reading::{Area, Csv, Excel, FileFormat, Filling, Json, Quoting, Unpivot};
pub use role::{OnChange, Role};
pub use s3::{S3Access, S3Credentials, S3Url};
pub use setting::{Setting, Spelt};
pub use settings::{FORMAT, Function, Settings, Variable};
pub use shared::SharedMembers;
pub use strategy::{OptionKind, OptionValue, OwnStrategy, StrategyOption};
pub use test::{MAX_TEST_ROWS, MAX_TEST_RUNS, REJECT_CONSTRAINT, Test, TestRow, TestRun, TestValue};
pub use warehouse::{Lake, WarehouseKind, WarehouseSetting};

use crate::diagnostic::{Diagnostic, Place};

/// The text of each file, by its path within the project, with `/` between folders.
pub type Files = BTreeMap<String, Arc<str>>;

/// Cloning is cheap, because objects are shared until one is changed through `Arc::make_mut`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub settings: Settings,
    pub models: BTreeMap<String, Model>,
    pub datastores: BTreeMap<DatastoreRef, Arc<Datastore>>,
    pub interfaces: BTreeMap<String, Arc<Interface>>,
    pub layouts: BTreeMap<String, Arc<Layout>>,
    pub plans: BTreeMap<String, Plan>,
    pub strategies: BTreeMap<String, Arc<OwnStrategy>>,
    pub tests: BTreeMap<String, Arc<Test>>,
    /// Those of the datastores that have no file, and can't be edited: see [`Project::provide`].
    pub provided: BTreeSet<DatastoreRef>,
    /// The text that the objects were read from. Edits leave it alone: see [`changes`](crate::format::changes).
    pub files: Arc<Files>,
    /// What is wrong with each file that could not be read whole. As much of its object as could be read is in
    /// the maps above, so that checks find its other errors too, but it is never run or written back.
    pub faults: Arc<BTreeMap<Object, Vec<Diagnostic>>>,
    /// In lower case, the names of columns that earlier versions of the files had. An undo can bring such a column back
    /// unsaved, though a table may hold it.
    pub former_columns: Arc<BTreeSet<String>>,
}

/// What an interface can name under `sources`.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Datastore(&'a DatastoreRef, &'a Arc<Datastore>),
    /// An interface without a target.
    Step(&'a Arc<Interface>),
}

impl Project {
    pub(crate) fn no_datastore(&self, reference: &DatastoreRef, place: &Place) -> Diagnostic {
        let unknown = place.error(format!("there is no datastore `{reference}`"));
        unknown.suggest(&reference.to_string(), self.datastores.keys().map(ToString::to_string))
    }

    /// Resolves `model.datastore`, or the name of a reusable step.
    pub fn source(&self, name: &str) -> Option<Source<'_>> {
        match name.parse::<DatastoreRef>() {
            Ok(reference) => self.datastores.get_key_value(&reference).map(|(r, d)| Source::Datastore(r, d)),
            Err(_) => self.interfaces.get(name).filter(|step| step.target.is_none()).map(Source::Step),
        }
    }

    /// The names of a source's columns, in order. A reusable step has those that its first dataset gives.
    pub fn source_columns(&self, name: &str) -> Vec<&str> {
        match self.source(name) {
            Some(Source::Datastore(_, datastore)) => datastore.columns.keys().map(String::as_str).collect(),
            Some(Source::Step(step)) => self.step_columns(step),
            None => Vec::new(),
        }
    }

    pub fn datastores_of<'a>(&'a self, model: &'a str) -> impl Iterator<Item = (&'a DatastoreRef, &'a Arc<Datastore>)> {
        self.datastores.iter().filter(move |(reference, _)| reference.model == model)
    }

    /// The warehouse table of a datastore, unless its model is a folder of files.
    pub fn table(&self, reference: &DatastoreRef) -> Option<Table> {
        let Location::Schema(schema) = &self.models.get(&reference.model)?.location else { return None };
        let name = self.datastores.get(reference)?.resource(reference);
        Some(Table { schema: schema.clone(), name: name.to_owned() })
    }

    /// The names of an interface's tests.
    pub fn tests_of<'a>(&'a self, interface: &'a str) -> impl Iterator<Item = &'a String> {
        self.tests.iter().filter(move |(_, test)| test.interface == interface).map(|(name, _)| name)
    }

    pub fn contains(&self, object: &Object) -> bool {
        match object {
            Object::Settings => true,
            Object::Model(name) => self.models.contains_key(name),
            Object::Datastore(reference) => self.datastores.contains_key(reference),
            Object::Interface(name) => self.interfaces.contains_key(name),
            Object::Layout(name) => self.layouts.contains_key(name),
            Object::Plan(name) => self.plans.contains_key(name),
            Object::Strategy(name) => self.strategies.contains_key(name),
            Object::Test(name) => self.tests.contains_key(name),
        }
    }

    /// Takes an object as another project has it, or lacks it. [`Project::provide`] must follow.
    pub(crate) fn adopt(&mut self, from: &Project, object: &Object) {
        fn copy<K: Ord + Clone, V: Clone>(own: &mut BTreeMap<K, V>, key: &K, value: Option<&V>) {
            own.remove(key);
            own.extend(value.map(|value| (key.clone(), value.clone())));
        }
        match object {
            Object::Settings => self.settings = from.settings.clone(),
            Object::Model(name) => copy(&mut self.models, name, from.models.get(name)),
            Object::Datastore(name) => {
                self.provided.remove(name);
                copy(&mut self.datastores, name, from.datastores.get(name).filter(|_| !from.provided.contains(name)));
            }
            Object::Interface(name) => copy(&mut self.interfaces, name, from.interfaces.get(name)),
            Object::Layout(name) => copy(&mut self.layouts, name, from.layouts.get(name)),
            Object::Plan(name) => copy(&mut self.plans, name, from.plans.get(name)),
            Object::Strategy(name) => copy(&mut self.strategies, name, from.strategies.get(name)),
            Object::Test(name) => copy(&mut self.tests, name, from.tests.get(name)),
        }
    }

    /// All that has a file.
    pub fn objects(&self) -> impl Iterator<Item = Object> + '_ {
        std::iter::once(Object::Settings)
            .chain(self.models.keys().cloned().map(Object::Model))
            .chain(self.datastores.keys().filter(|name| !self.provided.contains(name)).cloned().map(Object::Datastore))
            .chain(self.interfaces.keys().cloned().map(Object::Interface))
            .chain(self.layouts.keys().cloned().map(Object::Layout))
            .chain(self.plans.keys().cloned().map(Object::Plan))
            .chain(self.strategies.keys().cloned().map(Object::Strategy))
            .chain(self.tests.keys().cloned().map(Object::Test))
    }

    /// Whether an object other than `except` has this one's file. Many file systems ignore letter case.
    pub fn is_taken(&self, object: &Object, except: Option<&Object>) -> bool {
        let file = object.file();
        let provided = self.provided.iter().cloned().map(Object::Datastore);
        let mut all = self.objects().chain(self.faults.keys().cloned()).chain(provided);
        all.any(|other| Some(&other) != except && same_name(&other.file(), &file))
    }

    /// Letter case doesn't tell files apart on every system.
    pub(crate) fn check_new(&self, name: &str, object: &Object) -> Result<(), String> {
        check_name(name)?;
        let is_taken = self.is_taken(object, None);
        if is_taken { Err(format!("the name `{name}` is taken")) } else { Ok(()) }
    }

    pub(crate) fn check_editable(&self, object: &Object) -> Result<(), String> {
        if let Object::Datastore(reference) = object
            && self.provided.contains(reference)
        {
            return Err(format!("`{reference}` comes with its calendar or hierarchy, so it can't be changed"));
        }
        if self.faults.contains_key(object) {
            return Err(format!("{} has errors, so it can't be changed here until they are fixed", object.file()));
        }
        Ok(())
    }
}

/// A table or view of the warehouse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table {
    pub schema: String,
    pub name: String,
}

impl Table {
    /// The same for every spelling that DuckDB takes as this table.
    pub fn identity(&self) -> Table {
        Table { schema: fold(&self.schema), name: fold(&self.name) }
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares an enum with the word that a file or message has for each value.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub enum $name {
            $($(#[$note])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }
    };
}
pub(crate) use words;
