//! Past and present runs, in SQLite beside the warehouse: it can be read during a load, and outlives a rollback.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use chrono::Utc;
use rusqlite::{Connection, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use starwright_core::api::{LastSteps, Run, Status, StepRun};

use crate::error::{Context, Error, Result};

const FORMAT: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS steps (
        run INTEGER, position INTEGER, interface TEXT NOT NULL, step TEXT NOT NULL, statements TEXT NOT NULL,
        PRIMARY KEY (run, position));
    CREATE INDEX IF NOT EXISTS steps_by_interface ON steps (interface, run);";

#[derive(Clone)]
pub struct History {
    folder: PathBuf,
}

/// Writes one run as it goes. Its lock file shows that the run is alive, since no process keeps a lock past its end.
pub struct Recorder {
    pub run: Run,
    history: History,
    connection: Connection,
    _alive: File,
}

impl History {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn lock_path(&self, id: i64) -> PathBuf {
        self.folder.join(format!("run-{id}.lock"))
    }

    fn connect(&self) -> Result<Connection> {
        fs::create_dir_all(&self.folder).at(self.folder.display())?;
        let connection = Connection::open(self.folder.join("runs.sqlite"))?;
        connection.busy_timeout(Duration::from_secs(30))?;
        match connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? {
            0 => {
                // SQLite doesn't wait its turn to change the journal mode, so the first two runs queue here.
                let folder = File::open(&self.folder).at(self.folder.display())?;
                folder.lock().at(self.folder.display())?;
                connection
                    .execute_batch(&format!("PRAGMA journal_mode = WAL; {SCHEMA} PRAGMA user_version = {FORMAT}"))?;
            }
            FORMAT => {}
            _ => {
                return Err(Error::Failed(
                    "the run history was written by a newer Starwright: install that".to_owned(),
                ));
            }
        }
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(connection)
    }

    /// Looking at a project that has never run leaves nothing behind.
    fn read<T: Default>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.folder.join("runs.sqlite").exists() { read(&self.connect()?) } else { Ok(T::default()) }
    }

    pub(super) fn next_id(&self) -> Result<i64> {
        self.read(|db| Ok(db.query_row("SELECT coalesce(max(id), 0) FROM runs", [], |row| row.get::<_, i64>(0))?))
            .map(|last| last + 1)
    }

    pub(super) fn begin(&self, interfaces: impl Iterator<Item = String>) -> Result<Recorder> {
        let mut connection = self.connect()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute("INSERT INTO runs (run) VALUES ('')", [])?;
        let (id, steps) = (transaction.last_insert_rowid(), interfaces.map(StepRun::waiting).collect());
        let alive =
            File::create(self.lock_path(id)).and_then(|file| file.lock().map(|()| file)).at(self.folder.display())?;
        let run = Run { id, status: Status::Waiting, started: Utc::now(), seconds: 0.0, error: None, steps };
        save(&transaction, &run, 0..run.steps.len())?;
        transaction.commit()?;
        Ok(Recorder { run, history: self.clone(), connection, _alive: alive })
    }

    fn is_alive(&self, id: i64) -> bool {
        File::open(self.lock_path(id)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// Newest first, without their statements.
    pub fn latest(&self, count: u32) -> Result<Vec<Run>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT id FROM runs ORDER BY id DESC LIMIT ?")?;
            let ids = query.query_map([count], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()?;
            ids.into_iter().filter_map(|id| self.load(db, id, false).transpose()).collect()
        })
    }

    pub fn run(&self, id: i64) -> Result<Run> {
        self.read(|db| self.load(db, id, true))?.ok_or_else(|| Error::NotFound(format!("there is no run {id}")))
    }

    fn load(&self, db: &Connection, id: i64, with_statements: bool) -> Result<Option<Run>> {
        // Asked first: a run that ends in between has saved its last status by then.
        let is_alive = self.is_alive(id);
        let mut query = db.prepare("SELECT run FROM runs WHERE id = ?")?;
        let Some(run) = query.query_map([id], |row| row.get::<_, String>(0))?.next().transpose()? else {
            return Ok(None);
        };
        let mut run: Run = parse(&run)?;
        let mut query =
            db.prepare("SELECT step, iif(?2, statements, '[]') FROM steps WHERE run = ?1 ORDER BY position")?;
        for row in query.query_map(params![id, with_statements], |row| <(String, String)>::try_from(row))? {
            let (step, statements) = row?;
            run.steps.push(StepRun { statements: parse(&statements)?, ..parse(&step)? });
        }
        if !is_alive {
            std::iter::once(&mut run.status)
                .chain(run.steps.iter_mut().map(|step| &mut step.status))
                .for_each(interrupt);
        }
        Ok(Some(run))
    }

    pub fn last_steps(&self) -> Result<LastSteps> {
        self.read(|db| {
            let mut query = db.prepare("SELECT interface, max(run), step FROM steps GROUP BY interface")?;
            let mut last = LastSteps::new();
            for row in query.query_map([], |row| <(String, i64, String)>::try_from(row))? {
                let (interface, run, step) = row?;
                let mut step: StepRun = parse(&step)?;
                if !step.status.is_over() && !self.is_alive(run) {
                    let mut steps = self.load(db, run, false)?.into_iter().flat_map(|run| run.steps);
                    step = steps.find(|step| step.interface == interface).unwrap_or(step);
                }
                last.insert(interface, (run, step));
            }
            Ok(last)
        })
    }
}

fn interrupt(status: &mut Status) {
    if !status.is_over() {
        *status = Status::Interrupted;
    }
}

impl Recorder {
    pub fn save_step(&mut self, position: usize) -> Result<()> {
        self.save(position..position + 1)
    }

    pub fn finish(mut self) -> Result<Run> {
        self.save(0..self.run.steps.len())?;
        fs::remove_file(self.history.lock_path(self.run.id)).at(self.history.folder.display())?;
        Ok(self.run)
    }

    fn save(&mut self, steps: std::ops::Range<usize>) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        save(&transaction, &self.run, steps)?;
        Ok(transaction.commit()?)
    }
}

fn save(db: &Connection, run: &Run, steps: std::ops::Range<usize>) -> Result<()> {
    let head = Run { steps: Vec::new(), error: run.error.clone(), ..*run };
    db.execute("UPDATE runs SET run = ? WHERE id = ?", params![json(&head)?, run.id])?;
    let mut insert = db.prepare("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?)")?;
    for position in steps {
        let mut step = run.steps[position].clone();
        let statements = std::mem::take(&mut step.statements);
        insert.execute(params![run.id, position as i64, step.interface, json(&step)?, json(&statements)?])?;
    }
    Ok(())
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).at("the run history")
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).at("the run history")
}
