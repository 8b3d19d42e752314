//! Past and present runs, in SQLite beside the warehouse: it can be read during a load, and outlives a rollback.

mod backup;
mod erase;
mod recorder;
mod schedules;

pub use recorder::{NextRun, Recorder, without_statements};
pub use schedules::ScheduleState;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use starwright_core::api::{Freshness, LastSteps, PastStep, Question, Run, Status, StepRun, Trends};

use crate::error::{Context, Error, Result};
use crate::warehouse::FileLock;

const FILE: &str = "history.sqlite";
const FORMAT: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, plan TEXT, is_rehearsal INTEGER, run TEXT NOT NULL, baseline TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS runs_by_plan ON runs (plan, id);
    CREATE TABLE IF NOT EXISTS schedules (plan TEXT PRIMARY KEY, schedule TEXT, handled INTEGER, is_paused INTEGER);
    CREATE TABLE IF NOT EXISTS steps (
        run INTEGER, position INTEGER, interface TEXT NOT NULL, step TEXT NOT NULL, statements TEXT NOT NULL,
        PRIMARY KEY (run, position));
    CREATE INDEX IF NOT EXISTS steps_by_interface ON steps (interface, run);";

#[derive(Clone, PartialEq)]
pub struct History {
    pub(super) folder: PathBuf,
    /// Then what it gives shows nothing that no datastore declares.
    is_for_viewer: bool,
}

impl History {
    pub(crate) fn new(folder: PathBuf, is_for_viewer: bool) -> Self {
        Self { folder, is_for_viewer }
    }

    /// What is there only while a run is: its `lock`, a wish to `cancel` it, and the folder of its `rehearsal`.
    pub(crate) fn path_of(&self, id: i64, kind: &str) -> PathBuf {
        self.folder.join(format!("run-{id}.{kind}"))
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        fs::create_dir_all(&self.folder).at(self.folder.display())?;
        let connection = Connection::open(self.folder.join(FILE))?;
        connection.busy_timeout(Duration::from_secs(30))?;
        match connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? {
            0 => {
                // SQLite doesn't wait its turn to change the journal mode, so the first two runs queue here.
                let _lock = crate::files::lock_folder(&self.folder)?;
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

    pub(crate) fn file(state_folder: &std::path::Path) -> PathBuf {
        state_folder.join(FILE)
    }

    /// Looking at a project that has never run leaves nothing behind.
    pub(super) fn read<T: Default>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.folder.join(FILE).exists() { read(&self.connect()?) } else { Ok(T::default()) }
    }

    pub(crate) fn next_id(&self) -> Result<i64> {
        self.read(|db| Ok(db.query_row("SELECT coalesce(max(id), 0) FROM runs", [], |row| row.get::<_, i64>(0))?))
            .map(|last| last + 1)
    }

    /// No process keeps a lock past its end.
    pub(super) fn is_alive(&self, id: i64) -> bool {
        File::open(self.path_of(id, "lock")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// Asks a run to stop, in whichever process it is.
    pub fn cancel(&self, id: i64) -> Result<()> {
        if self.run(id)?.status.is_over() {
            return Err(Error::Failed(format!("run {id} is over already")));
        }
        fs::write(self.path_of(id, "cancel"), "").at(self.folder.display())
    }

    pub(crate) fn is_cancelled(&self, id: i64) -> bool {
        self.path_of(id, "cancel").exists()
    }

    /// No other run of the plan starts until this is dropped.
    pub(crate) fn lock_plan(&self, plan: &str) -> Result<FileLock> {
        let path = self.folder.join(format!("plan-{plan}.lock"));
        let file = fs::create_dir_all(&self.folder).and_then(|()| File::create(&path)).at(path.display())?;
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Err(Error::Busy(format!("another run of the plan `{plan}` is going"))),
            taken => taken.map(|()| FileLock(file)).at(path.display()),
        }
    }

    /// Newest first, without their statements. With a plan, only its runs.
    pub fn latest(&self, count: u32, plan: Option<&str>) -> Result<Vec<Run>> {
        self.read(|db| {
            let mut query =
                db.prepare("SELECT id FROM runs WHERE ?2 IS NULL OR plan = ?2 ORDER BY id DESC LIMIT ?1")?;
            let ids = query.query_map(params![count, plan], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()?;
            ids.into_iter().filter_map(|id| self.load(db, id, false).transpose()).collect()
        })
    }

    /// The newest run that didn't finish, unless the same has been asked for since.
    pub fn last_unfinished(&self, plan: Option<&str>) -> Result<Option<i64>> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT max(id) FROM runs WHERE NOT is_rehearsal AND run -> 'undo' IS NULL AND (?1 IS NULL OR plan = ?1)
             GROUP BY plan, run -> '$.ask.select', run -> '$.ask.set' ORDER BY 1 DESC",
            )?;
            for id in query.query_map([plan], |row| row.get(0))? {
                if let Some(run) = self.load(db, id?, false)?.filter(Run::can_resume) {
                    return Ok(Some(run.id));
                }
            }
            Ok(None)
        })
    }

    pub(crate) fn mark_undone(&self, runs: &[i64], undo: i64) -> Result<()> {
        let sql = "UPDATE runs SET run = json_set(run, '$.undone_by', ?) WHERE id IN (SELECT value FROM json_each(?))";
        self.connect()?.execute(sql, params![undo, serde_json::json!(runs).to_string()])?;
        Ok(())
    }

    pub(crate) fn has_published_run(&self) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM runs WHERE NOT is_rehearsal AND run ->> 'version' IS NOT NULL)";
        self.read(|db| Ok(db.query_row(query, [], |row| row.get(0))?))
    }

    pub fn run(&self, id: i64) -> Result<Run> {
        self.read(|db| self.load(db, id, true))?.ok_or_else(|| Error::NotFound(format!("there is no run {id}")))
    }

    fn load(&self, db: &Connection, id: i64, with_statements: bool) -> Result<Option<Run>> {
        // Asked first: a run that ends in between has saved its last status by then.
        let is_alive = self.is_alive(id);
        let run = db.query_row("SELECT run FROM runs WHERE id = ?", [id], |row| row.get::<_, String>(0));
        let Some(run) = run.optional()? else { return Ok(None) };
        let mut run: Run = parse(&run)?;
        let mut query =
            db.prepare("SELECT step, iif(?2, statements, '[]') FROM steps WHERE run = ?1 ORDER BY position")?;
        for row in query.query_map(params![id, with_statements], |row| <(String, String)>::try_from(row))? {
            let (step, statements) = row?;
            run.steps.push(StepRun { statements: parse(&statements)?, ..parse(&step)? });
        }
        if !run.status.is_over() {
            bring_up_to_date(&mut run, is_alive, Utc::now());
        }
        Ok(Some(if self.is_for_viewer { run.without_undeclared() } else { run }))
    }

    pub fn last_steps(&self) -> Result<LastSteps> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT interface, max(id), step FROM steps JOIN runs ON id = steps.run
                 WHERE NOT is_rehearsal AND runs.run -> 'undone_by' IS NULL AND coalesce(step ->> 'committed_in', id) = id
                 GROUP BY interface",
            )?;
            let mut last = LastSteps::new();
            for row in query.query_map([], |row| <(String, i64, String)>::try_from(row))? {
                let (interface, run, step) = row?;
                let mut step: StepRun = parse(&step)?;
                if !step.status.is_over() && !self.is_alive(run) {
                    let mut steps = self.load(db, run, false)?.into_iter().flat_map(|run| run.steps);
                    step = steps.find(|step| step.interface == interface).unwrap_or(step);
                }
                last.insert(interface, (run, if self.is_for_viewer { step.without_undeclared() } else { step }));
            }
            Ok(last)
        })
    }

    /// The questions that an interface last asked before this run, in a failure or a rehearsal. None if it has since
    /// loaded with consent, or failed for another reason.
    pub(crate) fn open_questions(&self, interface: &str, before: i64) -> Result<Vec<Question>> {
        self.read(|db| {
            let query = "SELECT step, is_rehearsal FROM steps JOIN runs ON id = steps.run
                 WHERE interface = ? AND id < ? AND (step -> 'questions' IS NOT NULL OR step ->> 'status' = 'failed')
                 ORDER BY id DESC LIMIT 1";
            let last =
                db.query_row(query, params![interface, before], |row| <(String, bool)>::try_from(row)).optional()?;
            let Some((step, is_rehearsal)) = last else { return Ok(Vec::new()) };
            let step: StepRun = parse(&step)?;
            Ok(if step.status.has_loaded() && !is_rehearsal { Vec::new() } else { step.questions })
        })
    }

    /// Those of the interface's last load.
    pub(crate) fn deleting_settings(&self, interface: &str) -> Result<Vec<String>> {
        self.read(|db| {
            let query = "SELECT step FROM steps JOIN runs ON id = steps.run
                 WHERE interface = ? AND NOT is_rehearsal AND step ->> 'committed_in' IS NULL
                   AND step ->> 'status' IN ('succeeded', 'warned')
                 ORDER BY id DESC LIMIT 1";
            let last: Option<String> = db.query_row(query, [interface], |row| row.get(0)).optional()?;
            last.map_or(Ok(Vec::new()), |step| parse(&step).map(|step: StepRun| step.deleting_settings))
        })
    }

    /// What an interface last found of a source that has `fresh`, in a run that no undo has gone back past.
    pub(crate) fn last_freshness(&self, interface: &str, source: &str) -> Result<Option<Freshness>> {
        self.read(|db| {
            let query = "SELECT found.value FROM steps JOIN runs ON runs.id = steps.run, json_each(step, '$.freshness') AS found
                 WHERE interface = ? AND found.value ->> 'source' = ? AND NOT is_rehearsal AND NOT EXISTS (
                   SELECT 1 FROM runs AS undone WHERE undone.id <= runs.id AND undone.run ->> 'undone_by' > runs.id)
                 ORDER BY steps.run DESC LIMIT 1";
            let last = db.query_row(query, [interface, source], |row| row.get::<_, String>(0)).optional()?;
            last.as_deref().map(parse).transpose()
        })
    }

    /// Each interface's latest steps that loaded or failed.
    pub fn trends(&self, count: u32) -> Result<Trends> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT interface, id, run ->> 'started', step FROM (
               SELECT interface, id, runs.run, step, row_number() OVER (PARTITION BY interface ORDER BY id DESC) AS age
               FROM steps JOIN runs ON id = steps.run
               WHERE NOT is_rehearsal AND coalesce(step ->> 'committed_in', id) = id
                 AND step ->> 'status' IN ('succeeded', 'warned', 'failed'))
             WHERE age <= ? ORDER BY id",
            )?;
            let mut trends = Trends::new();
            for row in query.query_map([count], |row| <(String, i64, String, String)>::try_from(row))? {
                let (interface, run, started, step) = row?;
                let (StepRun { status, seconds, counts, .. }, started) =
                    (parse(&step)?, started.parse().at("the run history")?);
                trends.entry(interface).or_default().push(PastStep { run, started, status, seconds, counts });
            }
            Ok(trends)
        })
    }
}

/// For a run that has saved no end: it is still going, or has died with its process.
fn bring_up_to_date(run: &mut Run, is_alive: bool, now: DateTime<Utc>) {
    if is_alive {
        run.seconds = (now - run.started).as_seconds_f64();
    } else {
        (run.status, run.waiting_for) = (Status::Interrupted, None);
    }
    for step in run.steps.iter_mut().filter(|step| !step.status.is_over()) {
        if step.status == Status::Running {
            step.seconds = (run.seconds - step.offset).max(0.0);
        }
        if !is_alive {
            (step.status, step.doing) = (Status::Interrupted, None);
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).at("the run history")
}

/// Each target's last commit before a run, or before the first of the runs that it continues.
pub type Baseline = BTreeMap<String, Option<String>>;
