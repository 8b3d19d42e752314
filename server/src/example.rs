//! The example project, whose data can be moved on a day at a time.

use std::fs;
use std::path::Path;

use chrono::NaiveDate;
use rust_embed::Embed;
use starwright_core::api::FileChange;
use starwright_core::project::Object;
use starwright_core::warehouse::duckdb::session;

use crate::error::{Context, Error, Result};
use crate::store::{self, DATA_FOLDER, Store};

#[derive(Embed)]
#[folder = "../examples/retail"]
struct Example;

const DATA_SCRIPT: &str = "make_data.sql";
/// Holds the last day of the data, and marks the folder as one that may be overwritten.
const LAST_DAY: &str = ".last-day";
const FIRST_LAST_DAY: &str = "2025-12-31";

fn text(path: &str) -> Option<String> {
    Example::get(path).map(|file| String::from_utf8_lossy(&file.data).into_owned())
}

pub fn init(folder: &Path) -> Result<Store> {
    let store = store::init_with(folder, |_| {
        let data = folder.join(DATA_FOLDER);
        if data.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::Exists(format!("{} has files that the example could overwrite", data.display())));
        }
        let paths = Example::iter().filter(|path| Object::of_file(path).is_ok());
        Ok(paths.map(|path| FileChange { text: text(&path), path: path.to_string(), base: None }).collect())
    })?;
    make_data(&store, FIRST_LAST_DAY).map(|()| store)
}

/// `None` unless the project's data is the example's.
pub fn last_day(store: &Store) -> Option<NaiveDate> {
    fs::read_to_string(store.root().join(DATA_FOLDER).join(LAST_DAY)).ok()?.trim().parse().ok()
}

/// Gives the new last day.
pub fn advance(store: &Store) -> Result<NaiveDate> {
    let refusal = || Error::Usage("only the data of `starwright init --example` can be advanced".to_owned());
    let next = last_day(store).and_then(|day| day.succ_opt()).ok_or_else(refusal)?;
    make_data(store, &next.to_string()).map(|()| next)
}

fn make_data(store: &Store, last_day: &str) -> Result<()> {
    let (folder, connection) = (store.root().join(DATA_FOLDER), duckdb::Connection::open_in_memory()?);
    connection.execute_batch(&session::set_example(&folder.to_string_lossy(), last_day))?;
    connection.execute_batch(&text(DATA_SCRIPT).unwrap_or_default())?;
    fs::write(folder.join(LAST_DAY), format!("{last_day}\n")).at(folder.display())
}
