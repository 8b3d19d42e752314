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
    pub was_whole: bool,
    is_renewed: AtomicBool,
}

impl Seal {
    pub fn inspect(warehouse: &Warehouse) -> Self {
        let mut seal = Self { warehouse: warehouse.clone(), was_whole: false, is_renewed: false.into() };
        seal.was_whole =
            seal.imprint().is_some_and(|now| fs::read_to_string(seal.path()).is_ok_and(|then| then == now));
        seal
    }

    /// For when the load state is known to be true of the tables, so that what is written from here on gets sealed.
    pub fn renew(&self) {
        self.is_renewed.store(true, Ordering::Relaxed);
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
        if *self.is_renewed.get_mut() {
            // Without it, the next run only does more work.
            let _ = self.imprint().map(|imprint| fs::write(self.path(), imprint));
        }
    }
}
