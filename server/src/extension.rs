//! DuckDB's extensions, from a folder or from DuckDB's own repository.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use duckdb::{Config, Connection};
use starwright_core::source;

use crate::error::{Context, Error, Result};

const EXTENSIONS: &str = "STARWRIGHT_EXTENSIONS";

/// Their signatures have been checked, and the system keeps them loaded until the process ends.
static LOADED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// For a DuckDB that will load just these. Checking a signature takes a seventh of a second, so a process does it once.
pub fn config_for(names: &[&str]) -> Result<Config> {
    let loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let are_checked = names.iter().all(|name| loaded.contains(*name));
    Ok(if are_checked { Config::default().allow_unsigned_extensions()? } else { Config::default() })
}

pub fn load(connection: &Connection, name: &str) -> Result<()> {
    let file = format!("{name}.duckdb_extension");
    let place = match std::env::var_os(EXTENSIONS).filter(|folder| !folder.is_empty()) {
        Some(folder) if !Path::new(&folder).join(&file).is_file() => {
            return Err(Error::Failed(format!("{EXTENSIONS} names {}, which has no {file}", folder.display())));
        }
        Some(folder) => {
            std::path::absolute(Path::new(&folder).join(&file)).at(EXTENSIONS)?.to_string_lossy().into_owned()
        }
        None => {
            connection.execute_batch(&source::install(name)).at(format_args!(
                "DuckDB's extension could not be fetched (without the internet, put {file} in a folder and set {EXTENSIONS} to it)"
            ))?;
            name.to_owned()
        }
    };
    let needs = if name.starts_with("odbc") { ", which needs unixODBC," } else { "" };
    connection.execute_batch(&source::load(&place)).at(format_args!("{file}{needs} could not be loaded"))?;
    LOADED.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned());
    Ok(())
}
