//! The example project, whose data can be moved on a day at a time.

use std::fs;
use std::path::PathBuf;

use chrono::NaiveDate;
use rust_embed::Embed;
use starwright_core::api::FileChange;
use starwright_core::project::Object;

use super::Store;
use super::init::DATA_FOLDER;
use crate::engine;
use crate::error::{Context, Error, Result};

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

pub(super) fn files() -> Vec<FileChange> {
    let paths = Example::iter().filter(|path| Object::of_file(path).is_ok());
    paths.map(|path| FileChange { text: text(&path), path: path.to_string(), base: None }).collect()
}

impl Store {
    fn data_folder(&self) -> PathBuf {
        self.root.join(DATA_FOLDER)
    }

    /// `None` unless the project's data is the example's.
    pub fn last_example_day(&self) -> Option<NaiveDate> {
        fs::read_to_string(self.data_folder().join(LAST_DAY)).ok()?.trim().parse().ok()
    }

    pub(super) fn make_example_data(&self, through: Option<NaiveDate>) -> Result<()> {
        let (folder, day) = (self.data_folder(), through.map_or(FIRST_LAST_DAY.to_owned(), |day| day.to_string()));
        engine::make_example_data(&folder, &day, &text(DATA_SCRIPT).unwrap_or_default())?;
        fs::write(folder.join(LAST_DAY), day + "\n").at(folder.display())
    }

    /// Gives the new last day.
    pub fn advance_example(&self) -> Result<NaiveDate> {
        let refusal = || Error::Usage("only the data of `starwright init --example` can be advanced".to_owned());
        let next = self.last_example_day().and_then(|day| day.succ_opt()).ok_or_else(refusal)?;
        self.make_example_data(Some(next)).map(|()| next)
    }
}
