//! Opens a session, confined to the files that its work needs.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use duckdb::{Config, Connection};
use starwright_core::load::sql::{progress, state};
use starwright_core::project::{FileFormat, Location};
use starwright_core::warehouse::duckdb::session;

use super::Engine;
use super::instance::{Reach, Seat};
use super::seal::Seal;
use super::session::{Access, Session};
use super::warehouse::{Lock, Turn};
use crate::error::{Context, Error, Result};
use crate::files::clean;
use crate::files::folder::DataFile;

fn new_duckdb() -> Result<Connection> {
    Ok(Connection::open_in_memory_with_flags(Config::default().enable_autoload_extension(false)?)?)
}

impl Engine {
    /// A reader joins an instance that has the warehouse open in this process, if that reaches all that it needs.
    pub(super) fn open<'a>(&self, access: Access, files: impl IntoIterator<Item = &'a DataFile>) -> Result<Session> {
        let path = self.warehouse.path();
        let files: Vec<_> = files.into_iter().collect();
        let parquet = files.iter().copied().filter(|file| file.format == FileFormat::Parquet);
        let files = parquet.chain(clean::candidates(&files)).map(|file| file.path.clone());
        let mut reach = Reach { time_zone: self.zone()?.name().to_owned(), files: files.collect(), ..Reach::default() };
        if access == Access::Write {
            // For the readers that will join.
            let folders = self.model_folders().chain([self.warehouse.state_folder()]);
            reach.folders.extend(folders.map(|folder| folder.join("").to_string_lossy().into_owned()));
        }
        let seat = if access == Access::Write || (access == Access::Read && path.exists()) {
            let join = |is_next| (access == Access::Read).then(|| Seat::join(path, &reach, is_next)).flatten();
            match self.warehouse.turn(self.patience, self.cancel.as_deref(), join)? {
                Turn::Shared(seat) => seat,
                Turn::Own(lock) => self.start(access, reach, Some(lock))?,
            }
        } else {
            self.start(access, reach, None)?
        };
        let mut session = self.session_on(seat, access)?;
        match (access != Access::None).then(|| session.state_format()).transpose()?.flatten() {
            Some(format) if format > state::FORMAT => {
                // Closing it would otherwise write out what a crash left in its log.
                let _ = session.execute(session::CLOSE_UNTOUCHED);
                Err(Error::Failed(format!("{} was loaded by a newer Starwright: install that", path.display())))
            }
            format => {
                session.has_state = format.is_some();
                Ok(session)
            }
        }
    }

    /// For questions about types. They leave nothing behind, so one DuckDB, which reaches no file, serves the process.
    pub(super) fn open_for_types(&self) -> Result<Session> {
        static SEAT: Mutex<Option<Seat>> = Mutex::new(None);
        let time_zone = self.zone()?.name().to_owned();
        let mut kept = SEAT.lock().unwrap_or_else(PoisonError::into_inner);
        // After a fatal error DuckDB refuses every statement.
        let is_alive =
            |seat: &Seat| seat.connect().is_ok_and(|connection| connection.execute_batch(session::BEGIN).is_ok());
        let seat = match kept.take().filter(|seat| seat.instance.reach.time_zone == time_zone && is_alive(seat)) {
            Some(seat) => seat,
            None => {
                let (connection, reach) = (new_duckdb()?, Reach { time_zone, ..Reach::default() });
                self.confine(&connection, &reach, Path::new(""))?;
                Seat::first(connection, reach, None, None, None)
            }
        };
        self.session_on(kept.insert(seat).clone(), Access::None)
    }

    fn session_on(&self, seat: Seat, access: Access) -> Result<Session> {
        let mut session =
            Session::on(seat, self.zone()?, self.cancel.clone().unwrap_or_default(), self.sources(access)?)?;
        if let Some(watch) = self.watch.as_ref().filter(|_| access != Access::Write) {
            session.watch = Some((watch.clone(), watch.over(&session.connection)?));
        }
        Ok(session)
    }

    /// Attachments, then settings, then the lock on both: once confined, DuckDB refuses the first two.
    fn start(&self, access: Access, reach: Reach, lock: Option<Lock>) -> Result<Seat> {
        let (path, is_attached) = (self.warehouse.path(), lock.is_some());
        let seal = (access == Access::Write).then(|| Seal::inspect(&self.warehouse));
        let connection = new_duckdb()?;
        let own = (!is_attached).then(tempfile::tempdir).transpose().at("a temporary folder")?;
        let spill = own.as_ref().map_or(self.warehouse.state_folder().join("spill"), |own| own.path().to_owned());
        if let Some(lock) = &lock {
            lock.announce(if access == Access::Write { "a change" } else { "a query or preview" });
            // There is something only if a process was killed.
            let _ = std::fs::remove_dir_all(&spill);
            let attach = session::attach(&path.to_string_lossy(), access == Access::Read);
            connection.execute_batch(&attach).map_err(|error| self.warehouse.refusal(error.into()))?;
        }
        self.confine(&connection, &reach, &spill)?;
        let seat = Seat::first(connection, reach, own, lock, seal);
        if is_attached {
            seat.invite(path.to_owned());
        }
        Ok(seat)
    }

    /// With an empty `spill`, nothing spills.
    fn confine(&self, connection: &Connection, reach: &Reach, spill: &Path) -> Result<()> {
        connection.execute_batch(&session::settings(&reach.time_zone, &spill.to_string_lossy()))?;
        if let Some(bytes) = self.project.settings.memory_limit().ok().flatten() {
            connection.execute_batch(&session::limit_memory(bytes))?;
        }
        Ok(connection.execute_batch(&session::confine(&reach.files, &reach.folders))?)
    }

    /// With links followed.
    pub(super) fn model_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.project.models.values().filter_map(|model| match &model.location {
            Location::Files(folder) => self.root.join(folder).canonicalize().ok(),
            _ => None,
        })
    }

    pub(super) fn open_for_loading<'a>(&self, files: impl IntoIterator<Item = &'a DataFile>) -> Result<Session> {
        let mut session = self.open(Access::Write, files)?;
        if !std::mem::replace(&mut session.has_state, true) {
            session.atomically(|| state::create().iter().try_for_each(|sql| session.execute(sql).map(drop)))?;
        }
        if let Some(seal) = &session.seat.instance.seal {
            if !seal.was_whole {
                session.execute(&progress::distrust())?;
            }
            seal.renew();
        }
        Ok(session)
    }
}
