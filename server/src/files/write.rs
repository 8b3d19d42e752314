//! Rows as CSV.

use std::io;

use starwright_core::api::Rows;

use crate::error::{Context, Result};

/// With a header, and NULL as an empty field.
pub fn csv(Rows { columns, rows, .. }: &Rows) -> Result<String> {
    let header = columns.iter().map(|column| Some(column.name.clone())).collect();
    let mut text = Vec::new();
    std::iter::once(&header).chain(rows).try_for_each(|row| line(&mut text, row)).at("the result")?;
    String::from_utf8(text).at("the result")
}

fn line(text: &mut Vec<u8>, row: &[Option<String>]) -> io::Result<()> {
    // The writer would quote a row's only field if it is empty, which would make text of a NULL.
    if row == [None] {
        text.push(b'\n');
        return Ok(());
    }
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(text);
    writer.write_record(row.iter().map(|cell| cell.as_deref().unwrap_or_default()))?;
    writer.flush()
}
