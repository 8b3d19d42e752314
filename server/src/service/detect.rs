//! What the files of a model are found to hold.

use starwright_core::api::{AskDetected, Detected, Heading};
use starwright_core::flow::Flow;
use starwright_core::project::{Column, Datastore, FileFormat};
use starwright_core::warehouse::duckdb::session;

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::{DataFile, prefetch};
use crate::files::parquet::Parquet;
use crate::files::{Found, detect, infer, infer_parts};
use crate::source;
use crate::warehouse::Access;

/// A datastore for the files under the known one's settings. With none known, one for each sheet or list.
pub(super) fn file_datastores(
    engine: &Engine,
    files: &[DataFile],
    known: Option<&Datastore>,
) -> Result<Vec<Datastore>> {
    prefetch(files, &|| engine.check_stopped())?;
    let (mut parts, mut first_error): (Vec<Vec<Found>>, _) = (Vec::new(), None);
    for file in files {
        let found = match known {
            _ if file.format == FileFormat::Parquet => parquet_file(engine, file).map(|it| vec![it]),
            Some(known) => infer(file, known).map(|it| vec![it]),
            None => infer_parts(file),
        };
        // A file that can't be read tells nothing, and a load will say why.
        let found = found.map_err(|error| first_error.get_or_insert(error)).unwrap_or_default();
        let (is_first, outer) =
            (parts.is_empty(), found.iter().filter(|it| it.datastore.json.unnest.is_none()).count());
        for found in found {
            let Datastore { excel, json, .. } = &found.datastore;
            let is_same = |own: &Datastore| {
                own.json.unnest == json.unnest && (outer == 1 || (&own.excel, &own.json) == (excel, json))
            };
            match parts.iter_mut().find(|part| !is_first && is_same(&part[0].datastore)) {
                Some(part) => part.push(found),
                None if is_first || json.unnest.is_some() => parts.push(vec![found]),
                None => {}
            }
        }
    }
    let unknown = Datastore::default();
    let all: Vec<Datastore> =
        parts.into_iter().filter_map(|part| Found::of_all(part, known.unwrap_or(&unknown))).collect();
    first_error.filter(|_| all.is_empty()).map_or(Ok(all), Err)
}

fn parquet_file(engine: &Engine, file: &DataFile) -> Result<Found> {
    let found =
        engine.open(Access::None, [file])?.headings(&session::parquet_columns(file.local_path()?)).at(&file.name)?;
    let (parquet, mut datastore) = (Parquet::open(file)?, Datastore::default());
    for (position, Heading { name, data_type }) in found.into_iter().enumerate() {
        // A list or struct that can't be read exactly is for a load to name.
        let rounded = parquet.rounded(position).ok().flatten();
        datastore.columns.insert(name, Column::new(rounded.map_or(Ok(data_type), |it| parquet.data_type(&it))?));
    }
    Ok(Found { datastore, ..Found::default() })
}

/// Of the files under a glob, the first is shown.
pub fn detected(engine: &Engine, AskDetected { datastore, with_columns }: &AskDetected) -> Result<Detected> {
    let flow = Flow::of_datastore(&engine.project, datastore, &engine.current_values()?);
    let read = flow.reads.first().ok_or_else(|| Error::NotFound(format!("there is no datastore `{datastore}`")))?;
    let files = source::files_of(engine, read)?;
    let file = files.first().ok_or_else(|| Error::Usage(format!("{datastore} is no file")))?;
    prefetch([file], &|| engine.check_stopped())?;
    let mut detected = detect(file, &read.datastore);
    if files.len() > 1 {
        detected.facts.insert(0, format!("{} files, of which the first is {}", files.len(), file.short_name));
    }
    if *with_columns {
        let mut settings = Datastore::clone(&read.datastore);
        settings.columns.retain(|_, column| column.width.is_some());
        detected.datastore = file_datastores(engine, &files, Some(&settings))?.pop();
    }
    Ok(detected)
}
