//! A copy of the history, and the way back to one. Both go through SQLite, so other processes can have it open.

use std::fs;
use std::path::Path;

use rusqlite::TransactionBehavior;

use super::{FILE, History};
use crate::error::{Context, Result};

impl History {
    /// In the state folder, where SQLite keeps others that start with it.
    pub(crate) const FILE: &str = FILE;

    /// There must be no file at `path`.
    pub(crate) fn copy_to(&self, path: &Path) -> Result<()> {
        Ok(self.connect()?.execute("VACUUM INTO ?", [path.to_string_lossy()]).map(drop)?)
    }

    /// Takes the other's runs in place of its own. Those that are going stay, and so does the state of the schedules, and
    /// no number is given to a second run.
    pub(crate) fn restore(&self, other: &Self) -> Result<()> {
        drop(other.connect()?);
        if self.is_damaged() {
            self.delete()?;
        }
        let mut db = self.connect()?;
        db.execute("ATTACH ? AS other", [other.folder.join(FILE).to_string_lossy()])?;
        let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let ids: Vec<i64> =
            db.prepare("SELECT id FROM runs")?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for id in ids.into_iter().filter(|id| !self.is_alive(*id)) {
            db.execute("DELETE FROM main.steps WHERE run = ?", [id])?;
            db.execute("DELETE FROM main.runs WHERE id = ?", [id])?;
        }
        db.execute_batch(
            "INSERT INTO main.steps SELECT * FROM other.steps WHERE run NOT IN (SELECT id FROM main.runs);
             INSERT OR IGNORE INTO main.runs SELECT * FROM other.runs;
             INSERT OR IGNORE INTO main.schedules SELECT * FROM other.schedules;",
        )?;
        Ok(db.commit()?)
    }

    pub(crate) fn delete(&self) -> Result<()> {
        for ending in ["", "-wal", "-shm"] {
            let path = self.folder.join(format!("{FILE}{ending}"));
            path.exists().then(|| fs::remove_file(&path)).transpose().at(path.display())?;
        }
        Ok(())
    }

    fn is_damaged(&self) -> bool {
        let check = |db: rusqlite::Connection| db.query_row("PRAGMA quick_check", [], |row| row.get::<_, String>(0));
        match rusqlite::Connection::open(self.folder.join(FILE)).and_then(check) {
            Ok(verdict) => verdict != "ok",
            Err(error) => matches!(
                error.sqlite_error_code(),
                Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase)
            ),
        }
    }
}
