//! Datastores from the files or tables that a model has.

use std::sync::Arc;

use starwright_core::api::{Heading, Reversed};
use starwright_core::design::import::odi::settle_types;
use starwright_core::project::{
    Column, Datastore, DatastoreRef, Location, Rule, Table, find, object_name, same_name, unique_name,
};
use starwright_core::warehouse::duckdb::session;

use super::import::compiling;
use super::{detect, reverse_database};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::folder;
use crate::source;
use crate::warehouse::Access;

/// The names of a model's files, or tables and views.
pub fn resources(engine: &Engine, model: &str) -> Result<Vec<String>> {
    match engine.location(model)? {
        Location::Files(_) => source::folder(engine, model, "*")?.list(),
        Location::Schema(schema) => {
            let is_provided = |name: &String| {
                engine
                    .project
                    .provided
                    .iter()
                    .filter_map(|it| engine.project.table(it))
                    .any(|table| table.schema == *schema && table.name == *name)
            };
            Ok(engine
                .open(Access::Read, [])?
                .list(&session::tables(schema))?
                .into_iter()
                .filter(|name| !is_provided(name))
                .collect())
        }
        Location::Calendar(_) => Ok(Vec::new()),
        Location::Database(_) => {
            Ok(reverse_database::connection(engine, model)?.tables.into_iter().map(|it| it.resource).collect())
        }
    }
}

/// Each name is a resource, with or without its ending, or the name that its datastore has or would get.
/// After those come the imported targets whose types follow from them.
pub fn reverse(engine: &Engine, model: &str, names: &[String]) -> Result<Vec<Reversed>> {
    let mut all = reverse_named(engine, model, names)?;
    if engine.project.datastores.values().all(|it| it.untyped.is_empty()) {
        return Ok(all);
    }
    let mut project = engine.project.clone();
    let found = all.iter().filter_map(|it| Some((it.reference.clone(), Arc::new(it.datastore.clone().ok()?))));
    project.datastores.extend(found);
    for reference in compiling(engine, |_, binder| settle_types(&mut project, binder))? {
        let datastore = project.datastores.get(&reference).map(|it| Datastore::clone(it)).ok_or_else(String::new);
        let changes = vec!["its columns have the types of what is mapped onto them".to_owned()];
        all.push(Reversed {
            resource: "its interface".to_owned(),
            reference,
            datastore,
            needed_setting: None,
            changes,
        });
    }
    Ok(all)
}

fn reverse_named(engine: &Engine, model: &str, names: &[String]) -> Result<Vec<Reversed>> {
    if let Location::Database(database) = engine.location(model)? {
        return reverse_database::reverse_database(engine, model, database, names);
    }
    let (location, known) = (engine.location(model)?, resources(engine, model)?);
    let stem = |resource: &str| match location {
        Location::Files(_) => folder::stem(resource),
        _ => resource.to_owned(),
    };
    let mut all: Vec<Reversed> = Vec::new();
    for name in names {
        let declared = engine.project.datastores.get(&DatastoreRef::new(model, name)).and_then(|d| d.resource.as_ref());
        let listed = known.iter().find(|resource| *resource == name).or(declared);
        let listed = listed.or_else(|| known.iter().find(|resource| object_name(&stem(resource)) == object_name(name)));
        let resource = listed.unwrap_or(name).clone();
        let is_reader = |reference: &DatastoreRef, datastore: &Datastore| match &datastore.resource {
            Some(declared) => *declared == resource || (*declared == stem(&resource) && !known.contains(declared)),
            None => same_name(&reference.name, &stem(&resource)),
        };
        let readers = engine.project.datastores_of(model).filter(|(reference, it)| is_reader(reference, it));
        let mut readers: Vec<_> = readers.map(Some).collect();
        readers.extend(readers.is_empty().then_some(None));
        for existing in readers {
            let found = match location {
                Location::Files(_) => file_shapes(engine, model, &resource, existing.map(|(_, it)| &**it)),
                Location::Schema(schema) => {
                    table_shape(engine, &Table { schema: schema.clone(), name: resource.clone() }).map(|it| vec![it])
                }
                _ => Err(Error::Usage("a calendar gives its datastores itself".to_owned())),
            };
            let needed_setting = found.as_ref().err().and_then(Error::needed_setting);
            let found: Vec<_> =
                found.map_or_else(|error| vec![Err(error.to_string())], |all| all.into_iter().map(Ok).collect());
            let has_several = found.iter().flatten().filter(|it| it.json.unnest.is_none()).count() > 1;
            for (index, found) in found.into_iter().enumerate() {
                let is_taken = |name: &str| {
                    let reference = DatastoreRef::new(model, name);
                    all.iter().any(|it| it.reference == reference) || reverse_database::is_taken(engine, reference)
                };
                // A workbook's first sheet stands for it, but none of a JSON file's lists does.
                let part = found.as_ref().ok().filter(|_| has_several);
                let part = part.and_then(|it| it.excel.sheet.as_ref().filter(|_| index > 0).or(it.json.path.as_ref()));
                let inner = found.as_ref().ok().and_then(|it| it.json.unnest.as_ref());
                let wanted = part.into_iter().chain(inner).fold(stem(&resource), |name, part| format!("{name} {part}"));
                let free = || DatastoreRef::new(model, unique_name(&object_name(&wanted), is_taken));
                let reference = existing.map_or_else(free, |(reference, _)| reference.clone());
                let datastore = found.map(|found| match existing {
                    Some((_, existing)) if !existing.untyped.is_empty() => {
                        Datastore { resource: Some(resource.clone()), ..refreshed(existing, found) }
                    }
                    Some((_, existing)) => refreshed(existing, found),
                    None => {
                        Datastore { resource: Some(resource.clone()).filter(|name| *name != reference.name), ..found }
                    }
                });
                all.push(Reversed {
                    resource: resource.clone(),
                    reference,
                    datastore,
                    needed_setting: needed_setting.clone(),
                    changes: Vec::new(),
                });
            }
        }
    }
    Ok(all)
}

fn file_shapes(engine: &Engine, model: &str, resource: &str, known: Option<&Datastore>) -> Result<Vec<Datastore>> {
    let files = source::folder(engine, model, resource)?.files(resource)?;
    detect::file_datastores(engine, &files, known)
}

fn table_shape(engine: &Engine, table: &Table) -> Result<Datastore> {
    let session = engine.open(Access::Read, [])?;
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

fn shaped(columns: Vec<Heading>) -> Datastore {
    let columns = columns.into_iter().map(|Heading { name, data_type }| (name, Column::new(data_type)));
    Datastore { columns: columns.collect(), ..Datastore::default() }
}

/// Adds new columns and settings, and keeps all that the user has declared: a column that has gone is for a load to report.
fn refreshed(existing: &Datastore, found: Datastore) -> Datastore {
    let mut datastore = Datastore { csv: found.csv, ..existing.clone() };
    let by_position = datastore.csv.header == Some(false) || existing.widths().is_some();
    let own: Vec<String> = existing.as_in_source().columns.keys().cloned().collect();
    for (position, (name, column)) in found.columns.into_iter().enumerate() {
        let is_it = |own: &String| object_name(own) == object_name(&name);
        let named = existing.columns.iter().find(|(own, column)| is_it(own) || column.also_named.iter().any(is_it));
        match if by_position { own.get(position) } else { named.map(|(own, _)| own) } {
            Some(declared) => {
                if let Some(at) = datastore.untyped.iter().position(|it| same_name(it, declared)) {
                    datastore.untyped.remove(at);
                    datastore.columns[declared].data_type = column.data_type;
                }
                let declared = &mut datastore.columns[declared];
                declared.optional |= column.optional;
                // In a column that the user has as text, such a word may be meant.
                if declared.null_if.is_empty() && !declared.data_type.is_text() {
                    declared.null_if = column.null_if;
                }
            }
            None if existing.unpivot.is_none() && find(&datastore.columns, &name).is_none() => {
                datastore.columns.insert(name, column);
            }
            None => {}
        }
    }
    datastore
}
