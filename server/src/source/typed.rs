//! Brings the rows of large text files into DuckDB, with their plain values [converted](crate::files::typed).

use std::sync::Arc;

use duckdb::Appender;
use duckdb::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use starwright_core::compile::read::text_table;
use starwright_core::compile::typed::{Extra, Typed};
use starwright_core::flow::Read;

use super::viewer;
use crate::error::{Context, Result};
use crate::files::clean::read_clean;
use crate::files::folder::DataFile;
use crate::files::typed::{Piece, Taker, read_any};
use crate::warehouse::Session;

/// An appender would hold 200,000 rows, however wide.
const FLUSHED_VALUES: usize = 1 << 20;

/// Keeps no row.
pub(super) fn look(session: &Session, read: &Read, files: &[DataFile]) -> Result<Typed> {
    let take = &mut |_: Piece| session.check_stopped();
    read_clean(read, files, take)?.map_or_else(|| read_any(read, files, take), Ok)
}

/// `create` makes the read's table anew.
pub(super) fn fill(
    session: &Session,
    (index, create): (usize, &str),
    read: &Read,
    files: &[DataFile],
) -> Result<Typed> {
    session.execute(create)?;
    if let Some(typed) = append(session, index, |take| read_clean(read, files, take))? {
        return Ok(typed);
    }
    session.execute(create)?;
    append(session, index, |take| read_any(read, files, take))
}

/// In one transaction, DuckDB gathers the rows of all flushes and then takes them over with no copy.
fn append<T>(session: &Session, index: usize, reader: impl FnOnce(Taker) -> Result<T>) -> Result<T> {
    session.atomically(|| append_each(session, index, reader))
}

fn append_each<T>(session: &Session, index: usize, reader: impl FnOnce(Taker) -> Result<T>) -> Result<T> {
    let mut unflushed = 0;
    let open = || session.connection.appender_to_catalog_and_db(&text_table(index), "temp", "main");
    let (mut appender, mut extras): (Option<Appender>, Vec<Extra>) = (None, Vec::new());
    let outcome = reader(&mut |piece| {
        session.check_stopped()?;
        let spelt = piece.columns.iter().enumerate().filter(|(_, column)| column.spellings.is_some());
        let needed = spelt.map(|(at, _)| Extra::Spelling(at)).chain(piece.malformed.first().map(|_| Extra::Malformed));
        for extra in needed {
            if !extras.contains(&extra) {
                appender.take().map(|mut it| it.flush()).transpose()?;
                session.execute(&extra.add_column(index))?;
                extras.push(extra);
            }
        }
        let batch = batch(piece, &extras, session.context.is_for_viewer)?;
        let mut current = appender.take().map_or_else(open, Ok)?;
        unflushed += batch.num_rows() * batch.num_columns();
        current.append_record_batch(batch)?;
        if unflushed >= FLUSHED_VALUES {
            unflushed = 0;
            current.flush()?;
        }
        appender = Some(current);
        Ok(())
    })?;
    appender.map(|mut it| it.flush()).transpose()?;
    Ok(outcome)
}

fn batch(piece: Piece, extras: &[Extra], is_for_viewer: bool) -> Result<RecordBatch> {
    let Piece { origins, malformed, columns } = piece;
    let rows = origins.len();
    let extra = |extra: &Extra| -> ArrayRef {
        match *extra {
            Extra::Spelling(at) => {
                columns[at].spellings.clone().unwrap_or_else(|| Arc::new(StringArray::new_null(rows)))
            }
            Extra::Malformed => {
                let mut reasons = vec![None; rows];
                malformed.iter().for_each(|(row, why)| reasons[*row] = viewer::reason(is_for_viewer, Some(why)));
                Arc::new(StringArray::from(reasons))
            }
        }
    };
    let origins: ArrayRef = Arc::new(Int64Array::from(origins));
    let all = [origins].into_iter().chain(columns.iter().map(|it| it.values.clone())).chain(extras.iter().map(extra));
    RecordBatch::try_from_iter(all.map(|column| ("", column))).at("a batch of rows")
}
