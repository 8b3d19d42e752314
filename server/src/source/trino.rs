//! A Trino, which gives each value as text.

use duckdb::core::LogicalTypeId;

use super::relay::{Reader, Relayed, Sink};
use crate::trino::{Client, Query};

impl Relayed for Client {
    fn column_type(&self) -> LogicalTypeId {
        LogicalTypeId::Varchar
    }

    fn prepare(&self, sql: &str) -> Result<(usize, Reader), String> {
        let query = self.query(sql)?;
        Ok((query.columns.len(), Box::new(move |sink| read(query, sink))))
    }

    fn close(&self) {
        self.stop_all();
    }
}

fn read(mut query: Query, sink: &mut Sink) -> Result<(), String> {
    while let Some(rows) = query.rows()? {
        for (value, column) in rows.iter().flat_map(|row| row.iter().zip(&query.columns)) {
            let text = value.as_deref().map(|value| column.text(value)).transpose();
            sink.push(text.map_err(|_| "a value is not of its column's type")?.as_deref().map(str::as_bytes))?;
        }
    }
    Ok(())
}
