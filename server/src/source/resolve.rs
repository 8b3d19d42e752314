//! Looks at a flow's sources, and brings the rows of text files into DuckDB.

use std::sync::Arc;

use duckdb::Appender;
use duckdb::arrow::array::{ArrayBuilder, ArrayRef, Int64Builder, RecordBatch, StringBuilder};
use starwright_core::api::{Heading, Statement};
use starwright_core::compile::read::{ResolvedSource, origin, text_table};
use starwright_core::compile::typed::Typed;
use starwright_core::flow::{Flow, Read};
use starwright_core::format;
use starwright_core::load::stage;
use starwright_core::project::{CalendarUnit, FileFormat, Location, Object, S3Url};

use super::database::{Extent, FetchRequest};
use super::viewer::{self, discreetly};
use super::{database, objects, parquet, typed};
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::{DataFile, Folder, prefetch};
use crate::files::mark::Watch;
use crate::files::typed::{are_large, columns};
use crate::files::{Mismatch, Row, match_columns, read_text};
use crate::warehouse::{Access, Session};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 32 << 20;

/// None for a table. An error names the datastore's file and line.
pub fn files_of(engine: &Engine, read: &Read) -> Result<Vec<DataFile>> {
    let Location::Files(name) = &read.location else { return Ok(Vec::new()) };
    let resource = read.datastore.resource(&read.reference);
    let folder = match is_in_s3(read) {
        true => objects::folder(engine, &read.reference.model, resource)?,
        false => Folder::new(&engine.root, name),
    };
    (if read.is_inbox() { folder.any_files(resource) } else { folder.files(resource) }).map_err(|error| {
        let place = starwright_core::diagnostic::Place::new(Object::Datastore(read.reference.clone()).file());
        Error::Invalid(format::locate(&engine.project, vec![place.at("resource").error(error.to_string())]))
    })
}

pub fn is_in_s3(read: &Read) -> bool {
    matches!(&read.location, Location::Files(folder) if S3Url::is_one(folder))
}

/// For each of the flow's reads.
pub fn files_of_flow(engine: &Engine, flow: &Flow) -> Result<Vec<Vec<DataFile>>> {
    flow.reads.iter().map(|read| files_of(engine, read)).collect()
}

/// A flow of files alone leaves the warehouse free.
pub fn access_for(flow: &Flow) -> Access {
    if flow.reads.iter().any(|read| read.table().is_some()) { Access::Read } else { Access::None }
}

/// Whether their rows reach DuckDB as text.
pub fn is_text(files: &[DataFile]) -> bool {
    files.first().is_some_and(|file| file.format != FileFormat::Parquet)
}

type Runner<'a> =
    &'a mut dyn FnMut(&Statement, &dyn Fn() -> Result<(ResolvedSource, Option<u64>)>) -> Result<ResolvedSource>;

/// Resolves a read, with the rows of text files brought in. A table that doesn't exist is taken as declared.
pub fn load(session: &Session, index: usize, read: &Read, files: &[DataFile]) -> Result<ResolvedSource> {
    if let Some(fetched) = database::fetch_one(session, index, read, Extent::All)? {
        return Ok(fetched.resolved);
    }
    if !is_text(files) {
        return resolve(session, read, files);
    }
    read_files(session, index, read, files, &mut |_, work| work().map(|(resolved, _)| resolved))
}

/// `run` is handed the statement, with what executes it.
pub fn read_files(
    session: &Session,
    index: usize,
    read: &Read,
    files: &[DataFile],
    run: Runner,
) -> Result<ResolvedSource> {
    let (watch, stop) = (Watch::new(files), || session.check_stopped());
    let fetched = || prefetch(files, &stop);
    if are_large(files) {
        let statement = stage::read_typed(index, read, &columns(read));
        return run(&statement, &|| {
            fetched()?;
            let filled = discreetly(session, read, typed::fill(session, (index, &statement.sql), read, files));
            watch.check(&stop).and(filled).map(|typed @ Typed { rows, .. }| (ResolvedSource::Typed(typed), Some(rows)))
        });
    }
    let statement = stage::read_text(index, read);
    run(&statement, &|| {
        fetched()?;
        session.execute(&statement.sql)?;
        let filled = discreetly(session, read, fill(session, index, read, files));
        watch.check(&stop).and(filled).map(|(resolved, rows)| (resolved, Some(rows)))
    })
}

/// As [`load`], but a database gives only its first rows. Then it also says how many it has.
pub fn load_first_rows(
    session: &Session,
    index: usize,
    read: &Read,
    files: &[DataFile],
    rows: usize,
) -> Result<(ResolvedSource, Option<u64>)> {
    match database::fetch_one(session, index, read, Extent::First(rows))? {
        Some(fetched) => Ok((fetched.resolved, Some(fetched.rows))),
        None => Ok((load(session, index, read, files)?, None)),
    }
}

/// Looks, and keeps no row.
pub fn resolve(session: &Session, read: &Read, files: &[DataFile]) -> Result<ResolvedSource> {
    prefetch(files, &|| session.check_stopped())?;
    discreetly(session, read, look(session, read, files))
}

fn look(session: &Session, read: &Read, files: &[DataFile]) -> Result<ResolvedSource> {
    if let Location::Calendar(calendar) = read.location {
        let unit = CalendarUnit::ALL.iter().find(|unit| unit.word() == read.reference.name);
        return Ok(unit.map_or(ResolvedSource::Declared, |unit| ResolvedSource::Calendar(calendar, *unit)));
    }
    if let Some(table) = read.table() {
        let stored = session.columns(&table)?;
        if stored.is_empty() {
            return Ok(ResolvedSource::Declared);
        }
        let columns = used_columns(read, &stored).at(&table)?;
        return Ok(ResolvedSource::Table(table, columns));
    }
    if files.is_empty() && matches!(read.location, Location::Files(_)) {
        return Ok(ResolvedSource::Declared);
    }
    if is_text(files) && are_large(files) {
        return typed::look(session, read, files).map(ResolvedSource::Typed);
    }
    if is_text(files) {
        return files
            .iter()
            .map(|file| read_text(file, read, |_| session.check_stopped()))
            .collect::<Result<_>>()
            .map(ResolvedSource::Text);
    }
    files.iter().map(|file| parquet::resolve(session, read, file)).collect::<Result<_>>().map(ResolvedSource::Parquet)
}

/// Appends the files' rows to the read's text table, and counts them.
fn fill(session: &Session, index: usize, read: &Read, files: &[DataFile]) -> Result<(ResolvedSource, u64)> {
    let appender = session.connection.appender_to_catalog_and_db(&text_table(index), "temp", "main")?;
    let values = (0..=read.columns.len()).map(|_| StringBuilder::new()).collect();
    let is_for_viewer = session.context.is_for_viewer;
    let mut batch = Batch { appender, origins: Int64Builder::new(), values, bytes: 0, total: 0, is_for_viewer };
    let read_file = |(position, file)| {
        read_text(file, read, |row| session.check_stopped().and_then(|()| batch.push(position, &row)))
    };
    let resolved = files.iter().enumerate().map(read_file).collect::<Result<_>>()?;
    batch.send()?;
    batch.appender.flush()?;
    Ok((ResolvedSource::Text(resolved), batch.total))
}

/// All rows of each of the flow's reads, whatever holds them.
pub fn load_all(session: &Session, flow: &Flow, files: &[Vec<DataFile>]) -> Result<Vec<ResolvedSource>> {
    let whole = |(index, read)| FetchRequest::whole(index, read);
    let fetched = database::fetch(session, &flow.reads.iter().enumerate().map(whole).collect::<Vec<_>>(), Extent::All)?;
    let load =
        |(index, (read, files)): (usize, (&Read, &Vec<DataFile>))| match fetched.iter().find(|it| it.index == index) {
            Some(fetched) => Ok(fetched.resolved.clone()),
            None => load(session, index, read, files),
        };
    flow.reads.iter().zip(files).enumerate().map(load).collect()
}

/// What a table calls each used column, and its type there. Every declared column must be present.
fn used_columns(read: &Read, found: &[Heading]) -> Result<Vec<Heading>, Mismatch> {
    let names: Vec<String> = found.iter().map(|it| it.name.clone()).collect();
    let positions = match_columns(&read.datastore, &names)?;
    let used = read.columns.iter().filter_map(|name| read.datastore.columns.get_index_of(name));
    Ok(used.map(|index| found[positions[index]].clone()).collect())
}

struct Batch<'a> {
    appender: Appender<'a>,
    origins: Int64Builder,
    values: Vec<StringBuilder>,
    bytes: usize,
    total: u64,
    is_for_viewer: bool,
}

impl Batch<'_> {
    fn push(&mut self, file: usize, row: &Row) -> Result<()> {
        self.origins.append_value(origin(file, row.line));
        let mut values = row.values();
        let malformed = viewer::reason(self.is_for_viewer, values.next().flatten());
        for (column, value) in self.values.iter_mut().zip(std::iter::once(malformed).chain(values)) {
            column.append_option(value);
            self.bytes += value.map_or(0, str::len);
        }
        self.total += 1;
        if self.origins.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        let origins: ArrayRef = Arc::new(self.origins.finish());
        let columns = std::iter::once(origins).chain(self.values.iter_mut().map(ArrayBuilder::finish));
        let batch = RecordBatch::try_from_iter(columns.map(|column| ("", column))).at("a batch of rows")?;
        self.bytes = 0;
        Ok(self.appender.append_record_batch(batch)?)
    }
}

/// A session in which all of the flow's real rows can be read.
pub fn open_with_data(engine: &Engine, flow: &Flow) -> Result<(Session, Vec<ResolvedSource>)> {
    let files = files_of_flow(engine, flow)?;
    let session = engine.open(access_for(flow), files.iter().flatten())?;
    engine.introduce_erased(&session, flow)?;
    let resolved = load_all(&session, flow, &files)?;
    Ok((session, resolved))
}
