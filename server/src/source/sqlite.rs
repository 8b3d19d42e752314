//! A SQLite file, which gives each value as its bytes. DuckDB's own extension has a SQLite too old for today's schemas,
//! and takes any bytes for text.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use duckdb::core::LogicalTypeId;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::relay::{Reader, Relayed, Sink, locked};
use crate::error::{Context, Result};

/// How long a writer of the file is waited for.
const BUSY_TIMEOUT: Duration = Duration::from_secs(15);

pub struct SqliteFile(Arc<Mutex<Connection>>);

impl SqliteFile {
    pub fn open(path: &str) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let file = Connection::open_with_flags(path, flags).at("opening it")?;
        file.busy_timeout(BUSY_TIMEOUT).at("opening it")?;
        Ok(Self(Arc::new(Mutex::new(file))))
    }
}

impl Relayed for SqliteFile {
    fn column_type(&self) -> LogicalTypeId {
        LogicalTypeId::Blob
    }

    fn prepare(&self, sql: &str) -> Result<(usize, Reader), String> {
        let width = locked(&self.0).prepare(sql).map_err(cause)?.column_count();
        let (file, sql) = (self.0.clone(), sql.to_owned());
        Ok((width, Box::new(move |sink| read(&locked(&file), &sql, sink))))
    }
}

fn read(file: &Connection, sql: &str, sink: &mut Sink) -> Result<(), String> {
    let mut statement = file.prepare(sql).map_err(cause)?;
    let (width, mut rows) = (statement.column_count(), statement.query([]).map_err(cause)?);
    while let Some(row) = rows.next().map_err(cause)? {
        for index in 0..width {
            match row.get_ref(index).map_err(cause)? {
                ValueRef::Null => sink.push(None)?,
                ValueRef::Integer(number) => sink.push(Some(number.to_string().as_bytes()))?,
                ValueRef::Real(number) => sink.push(Some(format!("{number:?}").as_bytes()))?,
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => sink.push(Some(bytes))?,
            }
        }
    }
    Ok(())
}

/// Without the query, which would only repeat itself.
fn cause(error: rusqlite::Error) -> String {
    if let rusqlite::Error::SqlInputError { msg, .. } = error { msg } else { error.to_string() }
}
