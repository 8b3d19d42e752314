//! `init`, `schemas`, `reverse`, `tables` and `check`.

use std::path::Path;
use std::sync::Arc;

use comfy_table::CellAlignment;
use starwright_core::api::Reversed;
use starwright_core::format;
use starwright_core::project::Location;
use starwright_core::project::Object;

use super::output::{harmless, plural, print, say, table};
use super::{Outcome, json};
use crate::engine::Engine;
use crate::error::Error;
use crate::store::{self, Store};
use crate::{check, service};

pub fn init(folder: &Path, is_example: bool) -> Outcome {
    let store = if is_example { crate::example::init(folder) } else { store::init(folder) }?;
    store.write_schemas()?.iter().for_each(|advice| say(advice));
    say(&format!("Made a project in {}. There, `starwright serve` opens the designer.", store.root().display()));
    Ok(true)
}

pub fn schemas(store: &Store) -> Outcome {
    store.write_schemas()?.iter().for_each(|advice| say(advice));
    say(&format!("Wrote the schemas to {}.", store.root().join(store::SCHEMA_FOLDER).display()));
    Ok(true)
}

/// A file that can't be read is reported, and the others are still written.
pub fn reverse(store: &Store, engine: &Engine, model: &str, names: Vec<String>) -> Outcome {
    let names = if names.is_empty() { service::resources(engine, model)? } else { names };
    if names.is_empty() {
        return Err(Error::NotFound(format!("the model `{model}` has no data files or tables")));
    }
    let (mut project, mut report, mut is_complete) = (engine.project.clone(), String::new(), true);
    for Reversed { resource, reference, datastore, changes, .. } in service::reverse(engine, model, &names)? {
        let Ok(datastore) = datastore.inspect_err(|error| say(&format!("error: {error}"))) else {
            is_complete = false;
            continue;
        };
        let (columns, file) = (plural(datastore.columns.len(), "column"), Object::Datastore(reference.clone()).file());
        let change = match project.datastores.insert(reference.clone(), Arc::new(datastore)) {
            None => "written to",
            Some(old) if project.datastores.get(&reference) == Some(&old) => "unchanged in",
            Some(_) => "updated in",
        };
        report += &format!("{reference}: {columns} from {resource}, {change} {file}\n");
        report.extend(changes.iter().map(|change| format!("  {change}\n")));
    }
    store.save(&format::changes(&project, &engine.project).map_err(Error::Failed)?)?;
    print(&harmless(&report))?;
    Ok(is_complete)
}

pub fn tables(engine: &Engine, model: &str, search: &str) -> Outcome {
    if let Location::Files(_) = engine.location(model)? {
        let is_wanted = |name: &String| search.to_lowercase().split(' ').all(|word| name.to_lowercase().contains(word));
        let rows = service::resources(engine, model)?.into_iter().filter(is_wanted).map(|name| vec![name]);
        return print(&table(&[("name", CellAlignment::Left)], rows)).map(|()| true);
    }
    let found = service::connection(engine, model)?;
    say(&found.to_string());
    let tables = found.tables.iter().filter(|table| table.matches(search));
    let rows = tables.map(|table| vec![table.resource.clone(), table.kind().to_owned(), table.comment.clone()]);
    print(&table(&["name", "kind", "comment"].map(|heading| (heading, CellAlignment::Left)), rows))?;
    Ok(true)
}

pub fn check(engine: &Engine, is_json: bool) -> Outcome {
    let found = check::all(engine)?;
    if is_json {
        json::print_json(&json::checked(&found))?;
    } else {
        print(&harmless(&found.iter().map(|diagnostic| format!("{diagnostic}\n")).collect::<String>()))?;
    }
    let errors = found.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let checked = plural(engine.project.interfaces.len(), "interface");
    say(&format!("Checked {checked}: {}, {}.", plural(errors, "error"), plural(found.len() - errors, "warning")));
    Ok(errors == 0)
}
