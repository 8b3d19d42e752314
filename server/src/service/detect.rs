//! What the files of a model are found to hold.

use starwright_core::api::{AskDetected, Detected};
use starwright_core::flow::Flow;
use starwright_core::project::{Column, Datastore, FileFormat};
use starwright_core::warehouse::duckdb::session;

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::files::{detect, infer, infer_parts};
use crate::source;
use crate::warehouse::Access;

/// A datastore for the file under the known one's settings. With none known, one for each sheet or list.
pub(super) fn file_datastores(engine: &Engine, file: &DataFile, known: Option<&Datastore>) -> Result<Vec<Datastore>> {
    if file.format != FileFormat::Parquet {
        return known.map_or_else(|| infer_parts(file), |known| Ok(vec![infer(file, known)?]));
    }
    let found = engine.open(Access::None, [file])?.headings(&session::parquet_columns(&file.path)).at(&file.name)?;
    let columns = found.into_iter().map(|heading| (heading.name, Column::new(heading.data_type))).collect();
    Ok(vec![Datastore { columns, ..Datastore::default() }])
}

/// Of the files under a glob, the first stands for all.
pub fn detected(engine: &Engine, AskDetected { datastore, with_columns }: &AskDetected) -> Result<Detected> {
    let flow = Flow::of_datastore(&engine.project, datastore, &engine.current_values()?);
    let read = flow.reads.first().ok_or_else(|| Error::NotFound(format!("there is no datastore `{datastore}`")))?;
    let files = source::files_of(engine, read)?;
    let file = files.first().ok_or_else(|| Error::Usage(format!("{datastore} is no file")))?;
    let mut detected = detect(file, &read.datastore);
    if files.len() > 1 {
        detected.facts.insert(0, format!("{} files, of which the first is {}", files.len(), file.short_name));
    }
    if *with_columns {
        let settings = Datastore { columns: Default::default(), ..Datastore::clone(&read.datastore) };
        detected.datastore = file_datastores(engine, file, Some(&settings))?.pop();
    }
    Ok(detected)
}
