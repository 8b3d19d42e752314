//! Work on a lake as a whole. For a session on a DuckDB file, there is none.

use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use starwright_core::project::{Lookback, Table, WAREHOUSE};
use starwright_core::warehouse::duckdb::erase;
use starwright_core::warehouse::ducklake::snapshots::{NOTED_WRITES, Snapshots, set_message};
use starwright_core::warehouse::ducklake::{copy, upkeep};

use super::{LakeWriter, OpenLake};
use crate::error::{Context, Error, Result};
use crate::warehouse::Session;

/// A reader may still have a file on its list for this long after no snapshot needs it.
const READING_TIME: TimeDelta = TimeDelta::hours(1);
/// A file that hasn't been committed after this long never will be.
const WRITING_TIME: TimeDelta = TimeDelta::days(1);
const WAIT_FOR_READERS: Duration = Duration::from_secs(30);

fn writing(session: &Session) -> Option<(&OpenLake, &LakeWriter)> {
    let open = session.lease.instance.lake.as_ref()?;
    Some((open, open.writer.as_ref()?))
}

fn snapshots(session: &Session) -> Result<Snapshots> {
    session.rows(&Snapshots::query()).map(Snapshots::from_rows)
}

/// Executes `forget` if another program has written since that was last done.
pub fn note_external_writes(session: &Session, forget: &[String]) -> Result<()> {
    if writing(session).is_none() || !snapshots(session)?.have_external_writes() {
        return Ok(());
    }
    session.execute_together(&[&[set_message(NOTED_WRITES, None)], forget].concat())
}

/// Follows a run, which has loaded `tables`. `times` are its instant and the clock's time.
pub fn keep_up(session: &Session, tables: &[Table], keep: Option<Lookback>, times: [DateTime<Utc>; 2]) -> Result<()> {
    let Some((open, _)) = writing(session) else { return Ok(()) };
    let session = session.fork()?.for_part("merge small files");
    let merges = upkeep::merges(&session, tables).map_err(Error::Failed)?;
    for merge in &merges {
        match merge {
            upkeep::Merge::Prepare(sql) => session.execute(sql).map(drop)?,
            upkeep::Merge::Write(sql) => session.execute_together(std::slice::from_ref(sql))?,
        }
    }
    let (snapshots, ago) = (snapshots(&session)?, |time: TimeDelta| (Utc::now() - time).timestamp_micros());
    // The next run must still find that.
    let (expired, first_kept) =
        if snapshots.have_external_writes() { (&[][..], None) } else { snapshots.expired(keep, times) };
    upkeep::expire(expired).map(|sql| session.execute_together(&[sql])).transpose()?;
    if merges.is_empty() && expired.is_empty() {
        return Ok(());
    }
    if snapshots.is_first_run_of_day() {
        schedule_orphans(&session, open, tables, Some(ago(WRITING_TIME)))?;
    }
    let unneeded_since = first_kept.filter(|_| keep.is_some()).map_or(0, |it| it.time).max(ago(READING_TIME));
    session.execute_together(&[upkeep::delete_files(Some(unneeded_since))])
}

fn schedule_orphans(session: &Session, open: &OpenLake, tables: &[Table], before: Option<i64>) -> Result<()> {
    let paths = session.list(&upkeep::orphans(&open.lake.files, tables, before))?;
    // Had another loader taken over, its files would be among them.
    open.writer.iter().try_for_each(LakeWriter::check_lease)?;
    upkeep::schedule_deletion(&paths).map_or(Ok(()), |sql| session.execute(&sql).map(drop))
}

/// Completes erasures whose values were in these tables: nothing that the lake has held before is left in its files or
/// its catalogue.
pub fn purge(session: &Session, tables: &[Table], ids: &[String]) -> Result<()> {
    let Some((open, writer)) = writing(session) else { return Ok(()) };
    // The folders of the tables as they are now.
    schedule_orphans(session, open, tables, None)?;
    session.execute_together(&copy::write_anew(session, tables).map_err(Error::Failed)?)?;
    session.failpoint()?;
    upkeep::expire(snapshots(session)?.all_but_last()).map(|sql| session.execute_together(&[sql])).transpose()?;
    session.execute_together(&[upkeep::delete_files(None)])?;
    session.failpoint()?;
    match &open.catalog {
        Some(catalog) => catalog.alone(vacuum).at("the lake's catalogue")?,
        None => writer.lease.execute_on_server(upkeep::VACUUM_POSTGRES)?,
    }
    session.execute_together(&[erase::note_applied(WAREHOUSE, ids)])
}

fn vacuum(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let catalog = rusqlite::Connection::open(path)?;
    catalog.busy_timeout(WAIT_FOR_READERS)?;
    catalog.execute_batch(upkeep::VACUUM_SQLITE)?;
    let is_busy: bool = catalog.query_row(upkeep::EMPTY_SQLITE_LOG, [], |row| row.get(0))?;
    if is_busy { Err("another program is reading it".into()) } else { Ok(()) }
}

/// Writes what the session sees of a lake to a new DuckDB file, which it must reach. Without a lake there is no file.
pub fn copy_to_file(session: &Session, path: &Path) -> Result<()> {
    if session.lease.instance.lake.is_none() {
        return Ok(());
    }
    let statements = copy::to_file(session, &path.to_string_lossy()).map_err(Error::Failed)?;
    statements.iter().try_for_each(|sql| session.execute(sql).map(drop)).at("a copy of the warehouse")
}
