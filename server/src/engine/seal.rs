//! Tells whether another program has written to the warehouse since Starwright last did.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::warehouse::Warehouse;
use crate::files::mark::digest;

/// DuckDB's three headers, which count its checkpoints. What has committed since the last is in its log.
const HEADERS: u64 = 3 * 4096;

/// It reads the warehouse's file, so it is made before that is opened, and dropped after it is closed.
pub struct Seal {
    warehouse: Warehouse,
    is_whole: AtomicBool,
}

impl Seal {
    pub fn inspect(warehouse: &Warehouse) -> Self {
        let seal = Self { warehouse: warehouse.clone(), is_whole: false.into() };
        let is_whole = seal.imprint().is_some_and(|now| fs::read_to_string(seal.path()).is_ok_and(|then| then == now));
        seal.is_whole.store(is_whole, Ordering::Relaxed);
        seal
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole.load(Ordering::Relaxed)
    }

    /// For when the load state no longer relies on what the tables held.
    pub fn renew(&self) {
        self.is_whole.store(true, Ordering::Relaxed);
    }

    fn path(&self) -> PathBuf {
        self.warehouse.state_folder().join("seal")
    }

    fn imprint(&self) -> Option<String> {
        let mut headers = Vec::new();
        File::open(self.warehouse.path()).ok()?.take(HEADERS).read_to_end(&mut headers).ok()?;
        (!self.warehouse.log().exists()).then(|| digest(headers))
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        // Without it, the next run only does more work.
        let _ = self.imprint().filter(|_| self.is_whole()).map(|imprint| fs::write(self.path(), imprint));
    }
}
