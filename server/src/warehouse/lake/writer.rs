//! What a lake's one writer does around each transaction.

use std::sync::{Mutex, MutexGuard, PoisonError};

use duckdb::Connection;
use starwright_core::project::S3Url;
use starwright_core::warehouse::duckdb::session::{BEGIN, COMMIT, ROLLBACK, use_warehouse};
use starwright_core::warehouse::ducklake::lease::fence;
use starwright_core::warehouse::ducklake::snapshots::{RunNote, set_message};
use starwright_core::warehouse::ducklake::upkeep::{drop_bounds_of_floats, drop_unknown_bounds};

use super::lease::WriterLease;
use crate::error::{Context, Error, Result};
use crate::s3::Bucket;
use crate::warehouse::failpoint::stall_if_asked;

pub struct LakeWriter {
    pub(super) lease: WriterLease,
    bucket: Option<(Bucket, S3Url)>,
    /// All steps write the load state, so DuckLake would take any two transactions for a conflict.
    turn: Mutex<()>,
    /// What its snapshots say of themselves.
    work: Mutex<(String, Option<RunNote>)>,
}

impl LakeWriter {
    pub(super) fn new(lease: WriterLease, bucket: Option<(Bucket, S3Url)>) -> Self {
        Self { lease, bucket, turn: Mutex::default(), work: Mutex::new(("a change".to_owned(), None)) }
    }

    /// Keeps out the loader from which the lease was taken. That one checks the lease before each commit, and can commit
    /// only on the snapshot that its transaction began on. So it fails either by the check, or by the snapshot made here.
    pub(super) fn fence(&mut self, connection: &Connection, has_state: bool) -> Result<()> {
        if self.lease.was_taken_over && has_state {
            let message = set_message("take over from a loader that has stopped", None);
            let sql = format!("{}; {BEGIN}; {message}; {}; {COMMIT}", use_warehouse(), fence());
            let commit = || connection.execute_batch(&sql).inspect_err(|_| drop(connection.execute_batch(ROLLBACK)));
            // The other's last commit may have come first.
            commit().or_else(|_| commit()).at("taking over the lake")?;
        }
        self.lease.was_taken_over = false;
        Ok(())
    }

    pub fn announce(&self, work: &str, run: Option<RunNote>) {
        self.lease.announce(work);
        *self.work.lock().unwrap_or_else(PoisonError::into_inner) = (work.to_owned(), run);
    }

    /// To be held for as long as a transaction lasts.
    pub fn take_turn(&self, connection: &Connection) -> Result<MutexGuard<'_, ()>> {
        let turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.bucket.iter().try_for_each(|(bucket, url)| bucket.renew(connection, url))?;
        connection.execute_batch(&drop_unknown_bounds())?;
        Ok(turn)
    }

    /// The statement that gives a transaction's snapshot its message.
    pub fn message(&self, part: Option<&str>) -> String {
        let (work, run) = &*self.work.lock().unwrap_or_else(PoisonError::into_inner);
        set_message(&part.map_or(work.clone(), |part| format!("{work}: {part}")), *run)
    }

    pub(super) fn check_lease(&self) -> Result<()> {
        self.lease.loss()?.map_or(Ok(()), Err)
    }

    pub fn commit(&self, connection: &Connection, part: Option<&str>) -> Result<()> {
        self.check_lease()?;
        part.into_iter().for_each(stall_if_asked);
        connection.execute_batch(COMMIT).map_err(|error| {
            let why = "the lake's catalogue took no commit, as when another program has written during the step";
            Error::Failed(format!("{why}: {}", Error::from(error)))
        })?;
        // If this fails, the next commit makes up for it.
        let _ = connection.execute_batch(&drop_bounds_of_floats());
        Ok(())
    }

    /// The truer cause of a failure, if the lease is lost.
    pub fn explain(&self, failure: Error) -> Error {
        self.lease.loss().ok().flatten().unwrap_or(failure)
    }
}
