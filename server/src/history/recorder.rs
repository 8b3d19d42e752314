//! Writes one run into the history as it goes, and prunes the history at its end.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::time::{Duration, Instant};

use chrono::Utc;
use rusqlite::{Connection, TransactionBehavior, params};
use serde::Serialize;
use starwright_core::api::{Run, Status, StepRun};

use super::{Baseline, History, parse};
use crate::error::{Context, Error, Result};

/// A page that follows the run is at most this far behind.
const SAVE_EVERY: Duration = Duration::from_millis(150);

const AWAITS_SWAP: &str = "Waiting for the copy of the warehouse to be put in place";

/// Given the number of the history's last run, or 0, it gives that of a new one, unless that simply follows.
pub type NextRun<'a> = &'a dyn Fn(i64) -> Option<i64>;

/// Its lock file shows that the run is alive.
pub struct Recorder {
    pub run: Run,
    pub baseline: Baseline,
    /// The steps that load a copy of the warehouse. Until that is in place, the history has them as still running.
    pub provisional: BTreeSet<usize>,
    unsaved: BTreeSet<usize>,
    start: Instant,
    saved: Instant,
    pub history: History,
    connection: Connection,
    _alive: File,
}

impl History {
    pub(crate) fn begin(&self, run: Run, next_run: NextRun) -> Result<Recorder> {
        self.begin_if(run, next_run, |_| Ok(true))?.ok_or_else(|| Error::Failed("the run was not recorded".to_owned()))
    }

    /// What `is_wanted` reads and writes is in one transaction with the run's first record.
    pub(super) fn begin_if(
        &self,
        run: Run,
        next_run: NextRun,
        is_wanted: impl FnOnce(&Connection) -> Result<bool>,
    ) -> Result<Option<Recorder>> {
        let mut connection = self.connect()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if !is_wanted(&transaction)? {
            transaction.commit()?;
            return Ok(None);
        }
        let id = next_run(transaction.query_row("SELECT coalesce(max(id), 0) FROM runs", [], |row| row.get(0))?);
        let baseline: String = transaction.query_row(
            "INSERT INTO runs (id, plan, is_rehearsal, run, baseline)
             VALUES (?, ?, ?, '', coalesce((SELECT baseline FROM runs WHERE id = ?), '{}')) RETURNING baseline",
            params![id, run.ask.plan, run.ask.rehearse, run.ask.resume],
            |row| row.get(0),
        )?;
        let (mut run, start) =
            (Run { id: transaction.last_insert_rowid(), started: Utc::now(), ..run }, Instant::now());
        self.sweep();
        let alive = File::create(self.path_of(run.id, "lock"));
        let alive = alive.and_then(|file| file.lock().map(|()| file)).at(self.folder.display())?;
        let steps = 0..run.steps.len();
        save(&transaction, &mut run, steps, &BTreeSet::new())?;
        transaction.commit()?;
        let (baseline, history, unsaved) = (parse(&baseline)?, self.clone(), BTreeSet::new());
        Ok(Some(Recorder {
            run,
            baseline,
            provisional: BTreeSet::new(),
            unsaved,
            start,
            saved: start,
            history,
            connection,
            _alive: alive,
        }))
    }

    /// Removes what dead runs have left, which for a rehearsal is as large as the warehouse. It is called while the
    /// history is being written, so no other run is between making its lock file and locking it.
    pub(super) fn sweep(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let id = name.to_str().and_then(|name| name.strip_prefix("run-")?.split('.').next()?.parse().ok());
            if id.is_some_and(|id| !self.is_alive(id)) {
                // What can't be removed is in nobody's way.
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
    }
}

impl Recorder {
    pub fn elapsed(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    /// To be changed, and saved soon.
    pub fn step(&mut self, position: usize) -> &mut StepRun {
        self.unsaved.insert(position);
        &mut self.run.steps[position]
    }

    pub fn save_if_due(&mut self) {
        if self.saved.elapsed() > SAVE_EVERY * if self.unsaved.is_empty() { 10 } else { 1 } {
            self.save_now();
        }
    }

    /// A load doesn't stop because its progress can't be noted. If that lasts, `finish` reports it.
    pub fn save_now(&mut self) {
        (self.saved, self.run.seconds) = (Instant::now(), self.elapsed());
        let _ = self.save(None);
    }

    pub fn save_whole(&mut self) {
        self.unsaved.extend(0..self.run.steps.len());
        self.save_now();
    }

    /// Must succeed before any step commits, since resuming depends on it.
    pub fn save_baseline(&mut self) -> Result<()> {
        self.unsaved.extend(0..self.run.steps.len());
        self.connection
            .execute("UPDATE runs SET baseline = ? WHERE id = ?", params![json(&self.baseline)?, self.run.id])?;
        self.save(None)
    }

    /// Of the runs of its plan, or of those without one, the newest `kept` stay. Rehearsals count apart.
    pub fn finish(mut self, kept: u32) -> Result<Run> {
        self.unsaved.extend(0..self.run.steps.len());
        self.save(Some(kept))?;
        fs::remove_file(self.history.path_of(self.run.id, "lock")).at(self.history.folder.display())?;
        Ok(self.run)
    }

    fn save(&mut self, kept: Option<u32>) -> Result<()> {
        let db = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        save(&db, &mut self.run, self.unsaved.iter().copied(), &self.provisional)?;
        if let Some(kept) = kept {
            let mut old = db.prepare(
                "SELECT id FROM runs WHERE plan IS ? AND is_rehearsal = ? ORDER BY id DESC LIMIT -1 OFFSET ?",
            )?;
            let old = old.query_map(params![self.run.ask.plan, self.run.ask.rehearse, kept], |row| row.get(0))?;
            for id in old.collect::<Result<Vec<i64>, _>>()?.into_iter().filter(|id| !self.history.is_alive(*id)) {
                db.execute("DELETE FROM steps WHERE run = ?", [id])?;
                db.execute("DELETE FROM runs WHERE id = ?", [id])?;
            }
        }
        db.commit()?;
        self.unsaved.clear();
        Ok(())
    }
}

fn save(
    db: &Connection,
    run: &mut Run,
    positions: impl Iterator<Item = usize>,
    provisional: &BTreeSet<usize>,
) -> Result<()> {
    let steps = std::mem::take(&mut run.steps);
    let head = json(run);
    run.steps = steps;
    db.execute("UPDATE runs SET run = ? WHERE id = ?", params![head?, run.id])?;
    let mut insert = db.prepare("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?)")?;
    for position in positions {
        let step = &mut run.steps[position];
        let mut head = without_statements(step);
        if provisional.contains(&position) && head.committed_in.is_none_or(|by| by == run.id) {
            head = head.uncommitted();
            if head.status.has_loaded() {
                (head.status, head.doing) = (Status::Running, Some(AWAITS_SWAP.to_owned()));
            }
        }
        let head = json(&head)?;
        insert.execute(params![run.id, position as i64, step.interface, head, json(&step.statements)?])?;
    }
    Ok(())
}

/// A copy, made without copying the statements first.
pub fn without_statements(step: &mut StepRun) -> StepRun {
    let statements = std::mem::take(&mut step.statements);
    let copy = step.clone();
    step.statements = statements;
    copy
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).at("the run history")
}
