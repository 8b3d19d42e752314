//! Rows as a file: CSV, Excel or Parquet. A whole model goes to a DuckDB file or to PostgreSQL.

mod model;
mod postgres;

pub use postgres::DELIVERED;

use std::io::Write;
use std::path::{Path, PathBuf};

use starwright_core::api::{ExportFormat, Exported, Rows};
use starwright_core::compile::read::ResolvedSource;
use starwright_core::compile::{Compiled, OnError};
use starwright_core::flow::{Flow, Node, Read};
use starwright_core::inspect::export::{ExportQuery, Guard};
use starwright_core::inspect::outline::Outline;
use starwright_core::inspect::{export, marked, validate};
use starwright_core::project::{DatastoreRef, Export, ExportKind, FileFormat, Object, S3Url};
use starwright_core::words::plural;
use tempfile::NamedTempFile;

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::files::{Xlsx, csv, temporary_beside};
use crate::s3::Bucket;
use crate::source::access_for;
use crate::warehouse::Session;
use crate::{check, source};

/// A file that is being written.
struct ExportFile<'a> {
    file: &'a mut NamedTempFile,
    format: ExportFormat,
    guard: Guard,
}

/// Says what was written. `locate` gives the path of its file.
pub fn write(engine: &Engine, export: &Export, locate: impl FnOnce(&str) -> Result<PathBuf>) -> Result<String> {
    match export.kind().map_err(|fault| Error::Usage(fault.to_owned()))? {
        ExportKind::Datastore { datastore, file } => {
            let write =
                |path: &Path, name: &str| to_path(engine, datastore, (path, name), export.outline, export.exact);
            Ok(format!("{} of {datastore}", plural(in_place(engine, &locate(file)?, write)?, "row")))
        }
        ExportKind::Model { model, file } => {
            in_place(engine, &locate(file)?, |path, name| model::model_to_path(engine, model, path, name))
        }
        ExportKind::Delivery { model, to } => postgres::deliver(engine, model, to),
    }
}

/// `write` is given an absolute path that it may write, and its name for messages. For S3 that is a temporary file.
fn in_place<T>(engine: &Engine, path: &Path, write: impl FnOnce(&Path, &str) -> Result<T>) -> Result<T> {
    let name = path.display().to_string();
    if !name.contains("://") {
        let place = std::path::absolute(path).at(&name)?;
        return check::refuse_overwriting(engine, &name, &place).and_then(|()| write(&place, &name));
    }
    let object = S3Url::parse(&name).map_err(|fault| Error::Usage(fault.to_owned()))?;
    check::refuse_overwriting_object(engine, &object)?;
    let (bucket, scratch) =
        (Bucket::new(&object, &source::access_to(&engine.project, &object))?, engine.copies.scratch()?);
    let local = scratch.made()?.join("export").with_extension(Path::new(&object.key).extension().unwrap_or_default());
    let written = write(&local, &name)?;
    bucket.upload(&local, &object.key, &|| engine.check_stopped()).at(&name).map(|()| written)
}

/// Writes the format that the file's ending names. The file appears whole or not at all. Gives the number of rows.
fn to_path(
    engine: &Engine,
    datastore: &DatastoreRef,
    (place, name): (&Path, &str),
    is_outline: bool,
    is_exact: bool,
) -> Result<u64> {
    let ending = place.extension().unwrap_or_default();
    let format = ExportFormat::ALL.iter().find(|format| ending.eq_ignore_ascii_case(format.word()));
    let format =
        format.ok_or_else(|| Error::Usage(format!("{name}: the file's name must end in .csv, .xlsx or .parquet")))?;
    let of = if is_outline { Exported::Outline } else { Exported::Datastore }(datastore.clone());
    let mut file = temporary_beside(place).at(name)?;
    let guard = if is_exact { Guard::None } else { Guard::Commands };
    let count = write_rows(engine, of, ExportFile { file: &mut file, format: *format, guard })?;
    file.as_file().sync_all().at(name)?;
    file.persist(place).at(name).map(|_| count)
}

/// In a place that a load's DuckDB reaches too, so that a download needn't wait for it.
pub fn temporary_file(engine: &Engine) -> Result<NamedTempFile> {
    let folder = Some(engine.warehouse.state_folder()).filter(|folder| folder.is_dir());
    NamedTempFile::new_in(folder.unwrap_or_else(std::env::temp_dir)).at("a temporary file")
}

pub fn to_file(engine: &Engine, of: Exported, format: ExportFormat, file: &mut NamedTempFile) -> Result<u64> {
    let guard = if matches!(of, Exported::Datastore(_)) { Guard::Commands } else { Guard::Formulas };
    write_rows(engine, of, ExportFile { file, format, guard })
}

fn write_rows(engine: &Engine, of: Exported, mut output: ExportFile) -> Result<u64> {
    match of {
        Exported::Rows(rows) => output.rows("rows", rows, |rows| Ok(rows.spreadsheet_csv())),
        Exported::Outline(datastore) => {
            let (flow, session, _) = for_export(engine, &datastore, &output)?;
            output.rows(&datastore.name, outline(engine, &session, &flow.reads[0])?, |rows| csv(&rows))
        }
        Exported::Datastore(datastore) => {
            let (flow, mut session, sources) = for_export(engine, &datastore, &output)?;
            output.node(&datastore.name, &mut session, &flow, &sources, None)
        }
        Exported::Node { interface, node } => {
            let flow = check::flow_of(engine, &interface)?.with_all_columns();
            let (mut session, sources) = with_output(engine, &flow, &output)?;
            output.node(&interface, &mut session, &flow, &sources, Some(&node))
        }
    }
}

fn with_output(engine: &Engine, flow: &Flow, output: &ExportFile) -> Result<(Session, Vec<ResolvedSource>)> {
    let (name, path) = (String::new(), output.path());
    let written =
        DataFile { short_name: name.clone(), name, path, format: FileFormat::Parquet, is_packed: false, object: None };
    let files = source::files_of_flow(engine, flow)?;
    let session = engine.open(access_for(flow), files.iter().flatten().chain([&written]))?;
    let sources = source::load_all(&session, flow, &files)?;
    Ok((session, sources))
}

/// The flow has one read, all of whose values convert.
fn for_export(
    engine: &Engine,
    datastore: &DatastoreRef,
    output: &ExportFile,
) -> Result<(Flow, Session, Vec<ResolvedSource>)> {
    let mut flow = Flow::of_datastore(&engine.project, datastore, &engine.current_values()?);
    flow.uses.insert(Object::Datastore(datastore.clone()));
    check::refuse_errors(engine, std::slice::from_ref(&flow), false)?;
    let (mut session, sources) = with_output(engine, &flow, output)?;
    match sources.first() {
        None => return Err(Error::Usage(format!("there is no datastore `{datastore}`"))),
        Some(ResolvedSource::Declared) => return Err(Error::Failed(format!("{datastore} is not loaded yet"))),
        Some(_) => {}
    }
    let report = validate::bad_values(&session.compile(OnError::Capture, &flow, &sources), 0);
    match report.map(|report| session.report(&report)).transpose()?.flatten() {
        Some((_, examples)) => Err(Error::Failed(examples.join("\n"))),
        None => Ok((flow, session, sources)),
    }
}

impl ExportFile<'_> {
    fn path(&self) -> String {
        self.file.path().to_string_lossy().into_owned()
    }

    fn rows(&mut self, name: &str, rows: Rows, as_csv: fn(Rows) -> Result<String>) -> Result<u64> {
        let count = rows.rows.len() as u64;
        match self.format {
            ExportFormat::Csv => self.file.write_all(as_csv(rows)?.as_bytes()).at("the export")?,
            ExportFormat::Excel => {
                let mut book = Xlsx::new(name, &rows.columns, count)?;
                rows.rows.iter().try_for_each(|row| book.push(row))?;
                book.finish(&mut self.file)?;
            }
            ExportFormat::Parquet => return Err(Error::Usage("these rows can be a .csv or .xlsx file".to_owned())),
        }
        Ok(count)
    }

    fn node(
        &mut self,
        name: &str,
        session: &mut Session,
        flow: &Flow,
        sources: &[ResolvedSource],
        node: Option<&Node>,
    ) -> Result<u64> {
        let compiled = match node {
            Some(node) => with_bad_values(session, flow, sources, node)?,
            None => session.compile(OnError::Null, flow, sources),
        };
        let export = export::export(&compiled, node).ok_or_else(no_rows)?;
        match self.format {
            ExportFormat::Csv => session.execute(&export.csv(&self.path(), self.guard)),
            ExportFormat::Parquet => session.execute(&export.parquet(&self.path())),
            ExportFormat::Excel => self.workbook(name, session, &export),
        }
    }

    fn workbook(&mut self, name: &str, session: &Session, export: &ExportQuery) -> Result<u64> {
        let count = session.count(&export.count())?;
        let listing = export.listing(count as usize).ok_or_else(no_rows)?;
        let mut book = Xlsx::new(name, &listing.columns, count)?;
        let mut statement = session.connection.prepare(&listing.sql)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            book.push(&(0..listing.columns.len()).map(|index| row.get(index)).collect::<Result<Vec<_>, _>>()?)?;
        }
        book.finish(&mut self.file).map(|()| count)
    }
}

/// The node has its bad values as they came, as its preview does.
fn with_bad_values(session: &mut Session, flow: &Flow, sources: &[ResolvedSource], node: &Node) -> Result<Compiled> {
    let mut compiled = session.compile(OnError::Capture, flow, sources);
    let query = marked::bad_columns(&compiled, flow, node).ok_or_else(no_rows)?;
    let columns: Vec<String> = session.rows(&query)?.into_iter().flatten().flatten().collect();
    if columns.is_empty() {
        return Ok(session.compile(OnError::Null, flow, sources));
    }
    marked::keep_as_text(&mut compiled, flow, node, &columns);
    Ok(compiled)
}

fn no_rows() -> Error {
    Error::Failed("this part has no rows until its errors are fixed".to_owned())
}

fn outline(engine: &Engine, session: &Session, read: &Read) -> Result<Rows> {
    let no_hierarchy =
        || Error::Usage(format!("{} is no hierarchy: it needs a natural key and a parent", read.reference));
    let table = read.table().ok_or_else(no_hierarchy)?;
    let (is_ordered, shared) = (session.is_ordered(&table)?, session.shared_members(&engine.project, &read.reference)?);
    let outline = Outline::new(&table, &read.datastore, &read.reference.name, is_ordered, shared.as_ref());
    let outline = outline.ok_or_else(no_hierarchy)?;
    let rows = session.rows(&outline.query)?;
    outline.checked(rows).map_err(Error::Failed)
}
