//! Datastores from the files or tables that a model has.

use starwright_core::api::{Heading, Reversed};
use starwright_core::project::{
    Column, Datastore, DatastoreRef, Location, Object, Rule, Table, find, object_name, same_name, unique_name,
};
use starwright_core::refactor;
use starwright_core::warehouse::duckdb::session;
use starwright_core::words::did_you_mean;

use super::Engine;
use super::session::Access;
use crate::error::{Error, Result};
use crate::files::folder::{self, Folder};

impl Engine {
    pub fn location(&self, model: &str) -> Result<&Location> {
        if let Some(faults) = self.project.faults.get(&Object::Model(model.to_owned())) {
            return Err(Error::Invalid(faults.clone()));
        }
        self.project.models.get(model).map(|model| &model.location).ok_or_else(|| {
            Error::Usage(format!("there is no model `{model}`{}", did_you_mean(model, self.project.models.keys())))
        })
    }

    /// The names of a model's files, or tables and views.
    pub fn resources(&self, model: &str) -> Result<Vec<String>> {
        match self.location(model)? {
            Location::Files(folder) => Folder::new(&self.root, folder).list(),
            Location::Schema(schema) => {
                let is_provided = |name: &String| {
                    self.project
                        .provided
                        .iter()
                        .filter_map(|it| self.project.table(it))
                        .any(|table| table.schema == *schema && table.name == *name)
                };
                Ok(self
                    .open(Access::Read, [])?
                    .list(&session::tables(schema))?
                    .into_iter()
                    .filter(|name| !is_provided(name))
                    .collect())
            }
            Location::Calendar(_) => Ok(Vec::new()),
            Location::Database(_) => Ok(self.connection(model)?.tables.into_iter().map(|it| it.resource).collect()),
        }
    }

    /// Each name is a resource, with or without its ending, or the name that its datastore has or would get.
    pub fn reverse(&self, model: &str, names: &[String]) -> Result<Vec<Reversed>> {
        if let Location::Database(database) = self.location(model)? {
            return self.reverse_database(model, database, names);
        }
        let (location, known) = (self.location(model)?, self.resources(model)?);
        let stem = |resource: &str| match location {
            Location::Files(_) => folder::stem(resource),
            _ => resource.to_owned(),
        };
        let mut all: Vec<Reversed> = Vec::new();
        for name in names {
            let declared =
                self.project.datastores.get(&DatastoreRef::new(model, name)).and_then(|d| d.resource.as_ref());
            let listed = known.iter().find(|resource| *resource == name).or(declared);
            let listed =
                listed.or_else(|| known.iter().find(|resource| object_name(&stem(resource)) == object_name(name)));
            let resource = listed.unwrap_or(name).clone();
            let is_reader = |reference: &DatastoreRef, datastore: &Datastore| match &datastore.resource {
                Some(declared) => *declared == resource || (*declared == stem(&resource) && !known.contains(declared)),
                None => same_name(&reference.name, &stem(&resource)),
            };
            let readers = self.project.datastores_of(model).filter(|(reference, it)| is_reader(reference, it));
            let mut readers: Vec<_> = readers.map(Some).collect();
            readers.extend(readers.is_empty().then_some(None));
            for existing in readers {
                let found = match location {
                    Location::Files(folder) => self.file(folder, &resource, existing.map(|(_, it)| &**it)),
                    Location::Schema(schema) => {
                        self.table(&Table { schema: schema.clone(), name: resource.clone() }).map(|it| vec![it])
                    }
                    _ => Err(Error::Usage("a calendar gives its datastores itself".to_owned())),
                };
                let found: Vec<_> =
                    found.map_or_else(|error| vec![Err(error.to_string())], |all| all.into_iter().map(Ok).collect());
                let has_several = found.len() > 1;
                for (index, found) in found.into_iter().enumerate() {
                    let is_taken = |name: &str| {
                        let reference = DatastoreRef::new(model, name);
                        all.iter().any(|it| it.reference == reference) || self.is_taken(reference)
                    };
                    // A workbook's first sheet stands for it, but none of a JSON file's lists does.
                    let part = found.as_ref().ok().filter(|_| has_several);
                    let part =
                        part.and_then(|it| it.excel.sheet.as_ref().filter(|_| index > 0).or(it.json.path.as_ref()));
                    let wanted = part.map_or(stem(&resource), |part| format!("{} {part}", stem(&resource)));
                    let free = || DatastoreRef::new(model, unique_name(&object_name(&wanted), is_taken));
                    let reference = existing.map_or_else(free, |(reference, _)| reference.clone());
                    let datastore = found.map(|found| match existing {
                        Some((_, existing)) => refreshed(existing, found),
                        None => Datastore {
                            resource: Some(resource.clone()).filter(|name| *name != reference.name),
                            ..found
                        },
                    });
                    all.push(Reversed { resource: resource.clone(), reference, datastore, changes: Vec::new() });
                }
            }
        }
        Ok(all)
    }

    pub(super) fn is_taken(&self, reference: DatastoreRef) -> bool {
        refactor::is_taken(&self.project, &Object::Datastore(reference), None)
    }

    /// Of the files under a glob, the first stands for all.
    fn file(&self, folder: &str, resource: &str, known: Option<&Datastore>) -> Result<Vec<Datastore>> {
        let files = Folder::new(&self.root, folder).files(resource)?;
        let file = files.first().ok_or_else(|| Error::NotFound(format!("there is no file {resource}")))?;
        self.file_datastores(file, known)
    }

    fn table(&self, table: &Table) -> Result<Datastore> {
        let session = self.open(Access::Read, [])?;
        let mut datastore = shaped(session.columns(table)?);
        datastore.columns.retain(|name, _| !starwright_core::flow::is_bookkeeping(name));
        if datastore.columns.is_empty() {
            return Err(Error::NotFound(format!("the warehouse has no table or view {table}")));
        }
        for name in session.list(&session::required_columns(table))? {
            datastore.columns.entry(name).and_modify(|column| column.required = true);
        }
        let key = session.list(&session::primary_key(table))?;
        if !key.is_empty() {
            datastore.constraints.insert(format!("pk_{}", object_name(&table.name)), Rule::PrimaryKey(key).into());
        }
        Ok(datastore)
    }
}

fn shaped(columns: Vec<Heading>) -> Datastore {
    let columns = columns.into_iter().map(|Heading { name, data_type }| (name, Column::new(data_type)));
    Datastore { columns: columns.collect(), ..Datastore::default() }
}

/// Adds new columns and settings, and keeps all that the user has declared: a column that has gone is for a load to report.
fn refreshed(existing: &Datastore, found: Datastore) -> Datastore {
    let mut datastore = Datastore { csv: found.csv, ..existing.clone() };
    let known = if datastore.csv.header == Some(false) { existing.as_in_source().columns.len() } else { 0 };
    for (name, column) in found.columns.into_iter().skip(known).filter(|_| existing.unpivot.is_none()) {
        let is_it = |own: &String| object_name(own) == object_name(&name);
        let is_declared =
            existing.columns.iter().any(|(own, column)| is_it(own) || column.also_named.iter().any(is_it));
        if !is_declared && find(&datastore.columns, &name).is_none() {
            datastore.columns.insert(name, column);
        }
    }
    datastore
}
