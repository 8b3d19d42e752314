//! Opens a session, confined to the files that its work needs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use duckdb::{Config, Connection};
use starwright_core::load::state;
use starwright_core::project::{FileFormat, Location};
use starwright_core::warehouse::duckdb::erase::lineage;
use starwright_core::warehouse::duckdb::upgrade::Upgrade;
use starwright_core::warehouse::duckdb::{schema, session, undo};

use super::Engine;
use crate::error::{Context, Error, Result};
use crate::files::folder::DataFile;
use crate::warehouse::{
    Access, AccessScope, Acquired, Attachment, ExternalWrites, Lease, LockTimeout, Replacement, Session,
    SessionContext, Warehouse, WarehouseLock, lake, new_duckdb, text_rows,
};

/// A reader leaves the file as it is, and sees it as it would be.
fn upgrade(session: &Session, access: Access) -> Result<()> {
    /// Readers that share a DuckDB would conflict in making the same views.
    static ONE_READER: Mutex<()> = Mutex::new(());
    let execute = |sql: &String| session.execute(sql).map(drop);
    if access == Access::Read {
        let _alone = ONE_READER.lock().unwrap_or_else(PoisonError::into_inner);
        return Upgrade::plan(session).map_err(Error::Failed)?.views().iter().try_for_each(execute);
    }
    let statements = Upgrade::plan(session).map_err(Error::Failed)?.statements();
    session.atomically(|| statements.iter().try_for_each(|sql| execute(sql).and_then(|()| session.failpoint())))
}

/// For the views that other programs have made in the warehouse.
fn answer_to_own_name(connection: &Connection, warehouse: &Path) -> Result<()> {
    let Some(name) = session::own_name(&warehouse.to_string_lossy()) else { return Ok(()) };
    let mut views: Vec<_> =
        text_rows(connection, &session::own_name_statements(&name))?.concat().into_iter().flatten().collect();
    if !views.is_empty() {
        connection.execute_batch(&session::attach_memory(&name))?;
    }
    // Each waits for those that it names. One that stays is of a broken view, which fails only where it is used.
    loop {
        let before = views.len();
        views.retain(|sql| connection.execute_batch(sql).is_err());
        if views.len() == before {
            return Ok(());
        }
    }
}

impl Engine {
    /// A reader joins an instance that has the warehouse open in this process, if that reaches all that it needs.
    pub(crate) fn open<'a>(&self, access: Access, files: impl IntoIterator<Item = &'a DataFile>) -> Result<Session> {
        let files = files.into_iter().filter(|file| file.format == FileFormat::Parquet).map(|file| file.path.clone());
        self.open_reaching(access, AccessScope { files: files.collect(), ..AccessScope::default() })
    }

    /// A reader that may write files in a folder.
    pub(crate) fn open_with_folder(&self, folder: &Path) -> Result<Session> {
        self.open_reaching(Access::Read, AccessScope::of_folder(folder))
    }

    /// A writer that reaches a folder too, and makes no state schema.
    pub(crate) fn open_for_writing_with(&self, folder: &Path) -> Result<Session> {
        self.open_reaching(Access::Write, AccessScope::of_folder(folder))
    }

    fn open_reaching(&self, access: Access, scope: AccessScope) -> Result<Session> {
        let session = self.open_unchecked(access, scope)?;
        if access == Access::Read && session.has_state {
            self.refuse_unerased(&session)?;
        }
        Ok(session)
    }

    /// It may lack an erasure.
    pub(super) fn open_unchecked(&self, access: Access, scope: AccessScope) -> Result<Session> {
        let (path, mut scope) =
            (self.warehouse.path(), AccessScope { time_zone: self.zone()?.name().to_owned(), ..scope });
        if access == Access::Write {
            // For the readers that will join.
            let folders = self.model_folders().chain([self.warehouse.state_folder(), self.copies.folder().to_owned()]);
            scope.folders.extend(folders.map(|folder| folder.join("").to_string_lossy().into_owned()));
        }
        let lease = if let Some(lake) = self.warehouse.lake().filter(|_| access != Access::None) {
            self.start_on_lake(lake, access, scope)?
        } else if access == Access::Write || (access == Access::Read && path.exists()) {
            let join = |is_next| (access == Access::Read).then(|| Lease::join(path, &scope, is_next)).flatten();
            match self.warehouse.acquire(self.lock_timeout, self.cancel.as_deref(), join)? {
                Acquired::Shared(lease) => lease,
                Acquired::Own(lock) => self.start(access, scope, Some(lock))?,
            }
        } else {
            self.start(access, scope, None)?
        };
        if access == Access::Write {
            self.warehouse.refuse_moved()?;
        }
        let mut session = Session::on(lease, self.session_context(access)?)?;
        match (access != Access::None).then(|| session.state_format()).transpose()?.flatten() {
            Some(format) if format > state::FORMAT => {
                // Closing it would otherwise write out what a crash left in its log.
                let _ = session.execute(session::CLOSE_UNTOUCHED);
                Err(Error::Failed(format!("{} was loaded by a newer Starwright: install that", self.warehouse.name())))
            }
            format => {
                session.has_state = format.is_some();
                if format.is_some_and(|format| format < state::FORMAT) {
                    upgrade(&session, access).at(format_args!("upgrading {}", path.display()))?;
                }
                Ok(session)
            }
        }
    }

    /// See [`NextRun`](crate::history::NextRun).
    pub(crate) fn next_run(&self, own_last: i64) -> Option<i64> {
        self.run_after(own_last, || self.last_run())
    }

    /// A history that is new goes on from the warehouse's last run. Machines that share a lake take their numbers from
    /// its catalogue. If that is out of reach, the run will fail and say so.
    pub(crate) fn run_after(&self, own_last: i64, in_warehouse: impl FnOnce() -> i64) -> Option<i64> {
        let last = if own_last == 0 { in_warehouse() } else { own_last };
        let shared = self.warehouse.shared_lake().and_then(|lake| lake.take_run_number(last).ok());
        shared.or((last > own_last).then_some(last + 1))
    }

    /// The highest number of a run that the warehouse knows of. One that can't be opened at once gives 0.
    fn last_run(&self) -> i64 {
        let engine = Self { lock_timeout: LockTimeout::After(Duration::ZERO), ..self.clone() };
        let session = self.warehouse.may_exist().then(|| engine.open(Access::Read, []).ok()).flatten();
        session.filter(|it| it.has_state).and_then(|it| undo::Log::last_run(&it).ok()).unwrap_or_default()
    }

    /// For questions about types. They leave nothing behind, so one DuckDB, which reaches no file, serves the process.
    pub(crate) fn open_for_types(&self) -> Result<Session> {
        static LEASE: Mutex<Option<Lease>> = Mutex::new(None);
        let time_zone = self.zone()?.name().to_owned();
        let mut kept = LEASE.lock().unwrap_or_else(PoisonError::into_inner);
        // After a fatal error DuckDB refuses every statement.
        let is_alive =
            |lease: &Lease| lease.connect().is_ok_and(|connection| connection.execute_batch(session::BEGIN).is_ok());
        let lease = match kept.take().filter(|lease| lease.instance.scope.time_zone == time_zone && is_alive(lease)) {
            Some(lease) => lease,
            None => {
                let (connection, scope) =
                    (new_duckdb(Config::default())?, AccessScope { time_zone, ..AccessScope::default() });
                self.confine(&connection, &scope, Path::new(""))?;
                Lease::first(connection, scope, None, None)
            }
        };
        Session::on(kept.insert(lease).clone(), self.session_context(Access::None)?)
    }

    pub(crate) fn session_context(&self, access: Access) -> Result<SessionContext> {
        Ok(SessionContext {
            root: self.root.clone(),
            warehouse: self.warehouse.path().to_owned(),
            zone: self.zone()?,
            is_for_viewer: self.is_for_viewer,
            cancel: self.cancel.clone().unwrap_or_default(),
            watchdog: if access == Access::Write { None } else { self.watchdog.clone() },
        })
    }

    /// Attachments, then settings, then the lock on both: once confined, DuckDB refuses the first two.
    fn start(&self, access: Access, scope: AccessScope, lock: Option<WarehouseLock>) -> Result<Lease> {
        let (path, is_attached) = (self.warehouse.path(), lock.is_some());
        // Declared first, so that after an error it outlasts the connection.
        let mut attachment = lock.map(|lock| Attachment {
            copy: None,
            external_writes: (access == Access::Write).then(|| ExternalWrites::detect(&self.warehouse)),
            lock: Arc::new(lock),
        });
        let connection = new_duckdb(Config::default())?;
        let own = (!is_attached).then(tempfile::tempdir).transpose().at("a temporary folder")?;
        let spill = own.as_ref().map_or(self.warehouse.spill_folder(), |own| own.path().to_owned());
        if let Some(attachment) = &mut attachment {
            attachment.lock.announce(if access == Access::Write { "a change" } else { "a query or preview" });
            // There is something only if a process was killed.
            let _ = std::fs::remove_dir_all(&spill);
            attachment.copy = self.attach(&connection, access, &attachment.lock)?;
            answer_to_own_name(&connection, path)?;
        }
        self.confine(&connection, &scope, &spill)?;
        let lease = Lease::first(connection, scope, own, attachment);
        if is_attached {
            lease.register(path.to_owned());
        }
        Ok(lease)
    }

    /// A writer that finds another program reading the warehouse attaches a copy, and gives that.
    fn attach(&self, connection: &Connection, access: Access, lock: &WarehouseLock) -> Result<Option<Replacement>> {
        let attach = |file: &Warehouse| {
            let sql = session::attach(&file.path().to_string_lossy(), access == Access::Read);
            connection.execute_batch(&sql).map_err(|error| file.refusal(&error))
        };
        let refusal = match attach(&self.warehouse) {
            Err(refusal @ Error::Busy(_)) if access == Access::Write => refusal,
            outcome => return outcome.map(|()| None),
        };
        let copy = match Replacement::begin(&self.warehouse, lock) {
            // DuckDB's own refusal names the program.
            Err(Error::Busy(_)) => return Err(refusal),
            outcome => outcome?,
        };
        let why = format!("another program is reading {}, and no copy could be made", self.warehouse.path().display());
        copy.copy_old(self.cancel.as_deref()).at(why)?;
        attach(copy.new_file()).map(|()| Some(copy))
    }

    /// For work on the warehouse's file, which stays closed.
    pub(crate) fn lock_warehouse(&self, holder: &str) -> Result<WarehouseLock> {
        self.warehouse.lock(holder, self.lock_timeout, self.cancel.as_deref())
    }

    /// With an empty `spill`, nothing spills.
    pub(super) fn confine(&self, connection: &Connection, scope: &AccessScope, spill: &Path) -> Result<()> {
        connection.execute_batch(&session::settings(&scope.time_zone, &spill.to_string_lossy()))?;
        if scope.has_remote_files {
            connection.execute_batch(session::CACHE_FILES)?;
        }
        if let Some(bytes) = self.project.settings.memory_limit().ok().flatten() {
            connection.execute_batch(&session::limit_memory(bytes))?;
        }
        Ok(connection.execute_batch(&session::confine(&scope.files, &scope.folders))?)
    }

    /// With links followed.
    pub(crate) fn model_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.project.models.values().filter_map(|model| match &model.location {
            Location::Files(folder) => self.root.join(folder).canonicalize().ok(),
            _ => None,
        })
    }

    pub(crate) fn open_for_loading<'a>(&self, files: impl IntoIterator<Item = &'a DataFile>) -> Result<Session> {
        let mut session = self.open(Access::Write, files)?;
        let mut lacking = if std::mem::replace(&mut session.has_state, true) { Vec::new() } else { schema::create() };
        if !session.has_table(&undo::Log::table())? {
            lacking.extend(undo::create());
        }
        if !session.has_table(&lineage::table())? {
            lacking.push(lineage::create());
        }
        if !lacking.is_empty() {
            session.execute_together(&lacking)?;
        }
        let forget = [state::forget_all_inputs(), undo::forget_all_inputs()];
        lake::note_external_writes(&session, &forget)?;
        if let Some(external_writes) = session.external_writes() {
            if external_writes.were_found {
                session.execute_together(&forget)?;
            }
            external_writes.acknowledge();
        }
        Ok(session)
    }
}
