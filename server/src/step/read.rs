//! Brings a step's sources into its session.

use starwright_core::api::{Attempt, Phase};
use starwright_core::compile::read::ResolvedSource;
use starwright_core::flow::Read;
use starwright_core::load::{RunMode, depends_on_rows_of, stage, step};

use super::{Executor, Step, error_location};
use crate::error::{Error, Result};
use crate::files::folder::DataFile;
use crate::files::mark::Watch;
use crate::source::{self, Extent, FetchRequest, ReadError, database, is_text};
use crate::warehouse::Session;

impl Step<'_> {
    /// It also completes the scope. That comes before the databases are read, so that they can leave out what was
    /// loaded, unless it depends on their rows. Gives the files that it has read, too.
    pub(super) fn read(
        &mut self,
        session: &mut Session,
        executor: &mut Executor,
        all_files: &[Vec<DataFile>],
    ) -> Result<(Vec<Vec<DataFile>>, Vec<ResolvedSource>)> {
        let before = Watch::new(all_files.iter().flatten());
        let mut files = self.choose_files(session, all_files, self.scope.mode != RunMode::Run)?;
        if step::is_traced_at_once(&self.flow, &self.scope) || self.signs_rows(&files) {
            self.widen(Attempt::Traced);
        }
        let mut sources = vec![ResolvedSource::Declared; files.len()];
        self.read_local(session, executor, &files, &mut sources, &|_, _| true)?;
        let exists = |table: &_| session.columns(table).is_ok_and(|columns| !columns.is_empty());
        let checked = stage::check_prerequisites(&self.flow, session, exists);
        checked.map_err(|(read, problem)| self.located(executor, read, Error::Failed(problem)))?;

        let mut reads = self.flow.reads.iter().enumerate();
        let is_late = reads.any(|(index, read)| database(read).is_some() && depends_on_rows_of(&self.flow, index));
        if is_late {
            self.fetch(session, executor, &mut sources)?;
        }
        let scoping = Phase::Migrate.statement("read.scope", "Work out what to read", String::new());
        executor.logged(&scoping, || self.set_scope(session, &sources).map(|()| ((), None)))?;
        if !is_late {
            self.fetch(session, executor, &mut sources)?;
        }
        // With a key, the files of an inbox that are still there can be read again.
        if self.target.file_column.is_some() && self.scope.mode == RunMode::Run && self.scope.reread.is_some() {
            files = self.choose_files(session, all_files, true)?;
            self.read_local(session, executor, &files, &mut sources, &|_, read| read.is_inbox())?;
        }
        self.survey_files(session, &files, &sources)?;
        // A file's record must be of the very rows that load.
        let is_watched = |(read, files): &(usize, &Vec<DataFile>)| !is_text(files) || self.flow.records_files_of(*read);
        executor.watch = before.among(files.iter().enumerate().filter(is_watched).flat_map(|(_, files)| files));
        Ok((files, sources))
    }

    /// If one table of a database is read again, all are, so that they show one state of it.
    pub(super) fn read_spare_columns(
        &self,
        session: &Session,
        executor: &mut Executor,
        files: &[Vec<DataFile>],
        sources: &mut [ResolvedSource],
    ) -> Result<()> {
        self.read_local(session, executor, files, sources, &|_, read| !read.spare.is_empty())?;
        let is_remote = self.flow.reads.iter().any(|read| !read.spare.is_empty() && database(read).is_some());
        if is_remote { self.fetch(session, executor, sources) } else { Ok(()) }
    }

    /// Files, and tables of the warehouse.
    fn read_local(
        &self,
        session: &Session,
        executor: &mut Executor,
        files: &[Vec<DataFile>],
        sources: &mut [ResolvedSource],
        is_wanted: &dyn Fn(usize, &Read) -> bool,
    ) -> Result<()> {
        let reads = self.flow.reads.iter().zip(files).enumerate();
        for (index, (read, files)) in
            reads.filter(|(index, (read, _))| is_wanted(*index, read) && database(read).is_none())
        {
            let source = match is_text(files) {
                true => source::read_files(session, index, read, files, &mut |it, work| executor.logged(it, work)),
                false => source::resolve(session, read, files),
            };
            let source = source.and_then(|source| match (source, read.table()) {
                (ResolvedSource::Declared, Some(table)) => {
                    Err(Error::Failed(format!("the warehouse has no table {table}: load that first")))
                }
                (source, _) => Ok(source),
            });
            sources[index] = source.map_err(|error| self.located(executor, Some(index), error))?;
        }
        Ok(())
    }

    fn fetch(&self, session: &Session, executor: &mut Executor, sources: &mut [ResolvedSource]) -> Result<()> {
        let fetched = source::fetch(session, &FetchRequest::by_load(&self.flow, &self.scope), Extent::All);
        for fetched in fetched.map_err(|ReadError { read, error }| self.located(executor, Some(read), error))? {
            executor.record.statements.push(fetched.executed());
            sources[fetched.index] = fetched.resolved;
        }
        Ok(())
    }

    fn located(&self, executor: &mut Executor, read: Option<usize>, error: Error) -> Error {
        executor.record.at_fault = read.and_then(|read| error_location::of_read(&self.flow, read));
        error
    }
}
