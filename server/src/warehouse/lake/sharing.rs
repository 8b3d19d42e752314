//! Who in this process has a SQLite catalogue attached. DuckDB's extension has a SQLite of its own, which loses its
//! locks when another in the process closes that file. So Starwright's may open it only while no other session has it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::warehouse::POLL;

static ATTACHED: Mutex<Vec<Weak<PathBuf>>> = Mutex::new(Vec::new());

pub struct CatalogShare(Arc<PathBuf>);

impl CatalogShare {
    pub fn take(path: &Path) -> Self {
        let (own, mut all) = (Arc::new(path.to_owned()), ATTACHED.lock().unwrap_or_else(PoisonError::into_inner));
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&own));
        Self(own)
    }

    /// Waits until this is the only share. Its own DuckDB must be in no transaction.
    pub fn alone<T>(&self, work: impl FnOnce(&Path) -> T) -> T {
        loop {
            let all = ATTACHED.lock().unwrap_or_else(PoisonError::into_inner);
            if all.iter().filter_map(Weak::upgrade).filter(|path| *path == self.0).count() == 1 {
                return work(&self.0);
            }
            drop(all);
            std::thread::sleep(POLL);
        }
    }
}
