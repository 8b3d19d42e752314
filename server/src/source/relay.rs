//! A database that Starwright's own code reads, as a table function of DuckDB's. It takes a link's alias and a query.

use std::error::Error;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use duckdb::core::{DataChunkHandle, Inserter, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};
use starwright_core::source::Link;

/// What a chunk of DuckDB's holds.
const CHUNK_ROWS: usize = 2048;

/// Gives all of a query's values to the sink, row by row.
pub type Reader = Box<dyn FnOnce(&mut Sink) -> Result<(), String> + Send>;

pub trait Relayed: Send + Sync {
    /// The one type of all columns.
    fn column_type(&self) -> LogicalTypeId;

    /// Gives the number of the query's columns.
    fn prepare(&self, sql: &str) -> Result<(usize, Reader), String>;

    /// Stops what is under way. The thread that reads may have been left behind, and still hold the database.
    fn close(&self) {}
}

/// The link's queries can be run in its DuckDB until this is dropped.
pub struct Relay(Arc<dyn Relayed>);

impl Relay {
    pub fn open(duckdb: &duckdb::Connection, link: &Link, database: impl Relayed + 'static) -> duckdb::Result<Self> {
        duckdb.register_table_function::<Query>(Link::RELAY)?;
        let (relay, mut open) = (Self(Arc::new(database)), locked(&OPEN));
        open.retain(|(_, database)| database.strong_count() > 0);
        open.push((link.alias().to_owned(), Arc::downgrade(&relay.0)));
        Ok(relay)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// A table function is given no state of its own in safe Rust, so it finds its database here, by its link's alias.
static OPEN: Mutex<Vec<(String, Weak<dyn Relayed>)>> = Mutex::new(Vec::new());

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Values, row by row.
#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    /// Where each ends in `bytes`, unless it is NULL.
    ends: Vec<Option<usize>>,
}

pub struct Sink {
    chunk: Chunk,
    width: usize,
    sender: SyncSender<Result<Chunk, String>>,
}

impl Sink {
    /// Fails once nobody reads any more.
    pub fn push(&mut self, value: Option<&[u8]>) -> Result<(), String> {
        self.chunk.bytes.extend(value.unwrap_or_default());
        self.chunk.ends.push(value.map(|_| self.chunk.bytes.len()));
        if self.chunk.ends.len() < CHUNK_ROWS * self.width {
            return Ok(());
        }
        self.sender.send(Ok(std::mem::take(&mut self.chunk))).map_err(|error| error.to_string())
    }
}

struct Query {
    width: usize,
    reader: Mutex<Option<Reader>>,
}

impl Query {
    /// A reader keeps its place from one call to the next on a thread of its own, and works while DuckDB does.
    fn start(&self) -> Result<Receiver<Result<Chunk, String>>, Box<dyn Error>> {
        let (reader, (sender, receiver)) = (locked(&self.reader).take().ok_or("it was read twice")?, sync_channel(2));
        let mut sink = Sink { chunk: Chunk::default(), width: self.width, sender };
        std::thread::Builder::new().spawn(move || {
            let last = reader(&mut sink).map(|()| sink.chunk);
            // An empty chunk is the end.
            let _ = sink.sender.send(last).and_then(|()| sink.sender.send(Ok(Chunk::default())));
        })?;
        Ok(receiver)
    }
}

impl VTab for Query {
    type BindData = Self;
    type InitData = Mutex<Option<Receiver<Result<Chunk, String>>>>;

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::Varchar.into(), LogicalTypeId::Varchar.into()])
    }

    fn bind(bind: &BindInfo) -> Result<Self, Box<dyn Error>> {
        let [alias, sql] = [0, 1].map(|index| bind.get_parameter(index).to_string());
        let database = locked(&OPEN).iter().find(|(own, _)| *own == alias).and_then(|(_, it)| it.upgrade());
        let database = database.ok_or("the database is closed")?;
        let (width, reader) = database.prepare(&sql)?;
        // A statement such as BEGIN has no column, and a table function must have one.
        let width = width.max(1);
        (0..width).for_each(|index| bind.add_result_column(&format!("c{index}"), database.column_type().into()));
        Ok(Self { width, reader: Mutex::new(Some(reader)) })
    }

    fn init(_: &InitInfo) -> Result<Self::InitData, Box<dyn Error>> {
        Ok(Mutex::default())
    }

    fn func(info: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> Result<(), Box<dyn Error>> {
        let (query, mut chunks) = (info.get_bind_data(), locked(info.get_init_data()));
        let receiver = chunks.take().map_or_else(|| query.start(), Ok)?;
        let Chunk { bytes, ends } = chunks.insert(receiver).recv().map_err(|_| "its rows were cut off")??;
        let (mut columns, mut start) = ((0..query.width).map(|at| output.flat_vector(at)).collect::<Vec<_>>(), 0);
        for (index, end) in ends.iter().enumerate() {
            let (row, column) = (index / query.width, &mut columns[index % query.width]);
            match *end {
                Some(end) => column.insert(row, &bytes[std::mem::replace(&mut start, end)..end]),
                None => column.set_null(row),
            }
        }
        output.set_len(ends.len() / query.width);
        Ok(())
    }
}
