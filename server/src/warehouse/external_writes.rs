//! Tells whether another program has written to the warehouse since Starwright last did.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::file::Warehouse;
use crate::files::mark::digest;

/// DuckDB's three headers, which count its checkpoints. What has committed since the last is in its log.
pub(super) const HEADERS: u64 = 3 * 4096;

/// It reads the warehouse's file, so it is made before that is opened, and dropped after it is closed.
pub struct ExternalWrites {
    warehouse: Warehouse,
    pub were_found: bool,
    is_acknowledged: AtomicBool,
}

impl ExternalWrites {
    pub fn detect(warehouse: &Warehouse) -> Self {
        let mut writes = Self { warehouse: warehouse.clone(), were_found: true, is_acknowledged: false.into() };
        writes.were_found =
            !writes.header_digest().is_some_and(|now| fs::read_to_string(writes.path()).is_ok_and(|then| then == now));
        writes
    }

    /// For when the load state is known to be true of the tables, so that later writes count as Starwright's own.
    pub fn acknowledge(&self) {
        self.is_acknowledged.store(true, Ordering::Relaxed);
    }

    /// For when what was written has been thrown away.
    pub(super) fn disown(&self) {
        self.is_acknowledged.store(false, Ordering::Relaxed);
    }

    fn path(&self) -> PathBuf {
        self.warehouse.state_folder().join("seal")
    }

    fn header_digest(&self) -> Option<String> {
        let mut headers = Vec::new();
        File::open(self.warehouse.path()).ok()?.take(HEADERS).read_to_end(&mut headers).ok()?;
        (!self.warehouse.log().exists()).then(|| digest(headers))
    }
}

impl Drop for ExternalWrites {
    fn drop(&mut self) {
        if *self.is_acknowledged.get_mut() {
            // Without it, the next run only does more work.
            let _ = self.header_digest().map(|header_digest| fs::write(self.path(), header_digest));
        }
    }
}
