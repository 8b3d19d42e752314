//! Takes what may quote a row out of past runs, and out of the bytes of the history's files.

use rusqlite::{TransactionBehavior, params};
use starwright_core::api::{Run, StepRun};

use super::{FILE, History, parse};
use crate::error::{Context, Error, Result};

impl History {
    /// A message doesn't say whose values it quotes, so all go from the steps of the interfaces that are concerned.
    pub(crate) fn remove_values(&self, is_concerned: &dyn Fn(&str) -> bool) -> Result<()> {
        if !self.folder.join(FILE).exists() {
            return Ok(());
        }
        let mut connection = self.connect()?;
        connection.pragma_update(None, "secure_delete", true)?;
        let db = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        self.sweep();
        let ids =
            db.prepare("SELECT id FROM runs")?.query_map([], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()?;
        for id in ids {
            let head: String = db.query_row("SELECT run FROM runs WHERE id = ?", [id], |row| row.get(0))?;
            let mut query = db.prepare("SELECT step FROM steps WHERE run = ? ORDER BY position")?;
            let steps = query.query_map([id], |row| row.get::<_, String>(0))?.map(|step| parse::<StepRun>(&step?));
            let before = Run { steps: steps.collect::<Result<_>>()?, ..parse(&head)? };
            let mut run = before.clone().without_values(is_concerned);
            if run == before {
                continue;
            }
            for (position, step) in (0_i64..).zip(std::mem::take(&mut run.steps)) {
                let step = serde_json::to_string(&step).at("the run history")?;
                db.execute("UPDATE steps SET step = ? WHERE run = ? AND position = ?", params![step, id, position])?;
            }
            let head = serde_json::to_string(&run).at("the run history")?;
            db.execute("UPDATE runs SET run = ? WHERE id = ?", params![head, id])?;
        }
        db.commit()?;
        connection.execute_batch("VACUUM")?;
        match connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            true => {
                Err(Error::Busy("another program is reading the run history: close it there, and try again".to_owned()))
            }
            false => Ok(()),
        }
    }
}
