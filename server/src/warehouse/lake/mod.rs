//! A warehouse in a DuckLake. A reader takes no lock, and sees one snapshot. A writer holds the lake's lease.

mod lease;
mod sharing;
mod upkeep;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use duckdb::Connection;
use starwright_core::project::{self, Database, S3Url, WarehouseSetting};
use starwright_core::source::httpfs;
use starwright_core::warehouse::ducklake::attach::{self, Catalog};
use starwright_core::warehouse::ducklake::lease::application_name;
use starwright_core::warehouse::ducklake::run_numbers;
use starwright_core::warehouse::ducklake::snapshots::Snapshots;

pub use upkeep::{copy_to_file, keep_up, note_external_writes, purge};
pub use writer::LakeWriter;

use super::cancel::Cancel;
use super::file::{LockTimeout, Warehouse};
use super::session::{new_duckdb, text_rows};
use crate::error::{Context, Error, Result};
use crate::extension;
use crate::s3::Bucket;
use crate::secret::Secret;
use lease::WriterLease;
use sharing::CatalogShare;

/// A lake's setting, with its paths found.
#[derive(Clone)]
pub struct Lake {
    setting: project::Lake,
    /// `None` in PostgreSQL.
    catalog_file: Option<PathBuf>,
    /// A folder or a prefix. It ends in a separator.
    files: String,
}

/// Which snapshot a reader sees.
#[derive(Clone, Copy, Default)]
pub enum AsOf {
    #[default]
    Now,
    /// With its start in microseconds, if this machine's history has it.
    Run(i64, Option<i64>),
}

/// What goes with having a lake attached.
pub struct OpenLake {
    pub writer: Option<LakeWriter>,
    lake: Lake,
    catalog: Option<CatalogShare>,
}

impl Lake {
    /// `catalog` is the file that has its catalogue, unless PostgreSQL does.
    pub(super) fn new(root: &Path, setting: &project::Lake, catalog: &Path) -> Self {
        let folder = || Warehouse::new(root.join(&setting.files)).path().to_string_lossy().into_owned();
        let files = if S3Url::is_one(&setting.files) { setting.files.clone() } else { folder() };
        let catalog_file = setting.catalog.system.is_file().then(|| catalog.to_owned());
        Self { setting: setting.clone(), catalog_file, files: format!("{}/", files.trim_end_matches('/')) }
    }

    /// What a DuckDB must reach to read it.
    pub fn files(&self) -> &str {
        &self.files
    }

    pub fn is_in_s3(&self) -> bool {
        S3Url::is_one(&self.files)
    }

    /// Then other machines may load it, each with a history of its own.
    pub fn is_on_server(&self) -> bool {
        self.catalog_file.is_none()
    }

    pub fn name(&self) -> String {
        WarehouseSetting::Lake(self.setting.clone()).to_string()
    }

    /// The variable that must hold its catalogue's address, if it has one.
    pub fn server(&self) -> Option<&Database> {
        self.is_on_server().then_some(&self.setting.catalog)
    }

    fn with_catalog<T>(&self, work: impl FnOnce(Catalog) -> T) -> T {
        match &self.catalog_file {
            Some(path) => work(Catalog::Sqlite(&path.to_string_lossy())),
            None => work(Catalog::Postgres),
        }
    }

    /// The DuckDB in which to open it.
    pub fn new_duckdb(&self) -> Result<Connection> {
        let own = [attach::EXTENSION, self.catalog_extension()].into_iter();
        new_duckdb(extension::config_for(&Vec::from_iter(own.chain(self.is_in_s3().then_some(httpfs::EXTENSION))))?)
    }

    fn catalog_extension(&self) -> &'static str {
        self.with_catalog(|it| it.extension())
    }

    /// Gives a DuckDB the extensions and the secrets. A writer's connections are known by its `token`.
    fn prepare(&self, connection: &Connection, token: Option<&str>) -> Result<Option<(Bucket, S3Url)>> {
        self.prepare_catalog(connection, token)?;
        let url = self.is_in_s3().then(|| S3Url::parse(&self.files)).transpose().at("`files`")?;
        let bucket = url.map(|url| Bucket::new(&url, &self.setting.s3).map(|it| (it, url))).transpose()?;
        bucket.iter().try_for_each(|(bucket, url)| bucket.grant(connection, url))?;
        extension::load(connection, attach::EXTENSION).map(|()| bucket)
    }

    fn prepare_catalog(&self, connection: &Connection, token: Option<&str>) -> Result<()> {
        let secret = self.server().map(Secret::from_environment).transpose().map_err(Error::Failed)?;
        extension::load(connection, self.catalog_extension())?;
        if let Some(secret) = secret {
            let name = token.map(|it| format!(" application_name='{}'", application_name(it))).unwrap_or_default();
            // DuckDB's error may quote the statement.
            (connection.execute_batch(&attach::postgres_secret(&(secret.address + &name))))
                .map_err(|_| Error::Failed(format!("DuckDB refused ${}", self.setting.catalog.address)))?;
        }
        Ok(())
    }

    /// One above `last` that no other machine has been given. The catalogue is in PostgreSQL.
    pub fn take_run_number(&self, last: i64) -> Result<i64> {
        let connection = new_duckdb(extension::config_for(&[self.catalog_extension()])?)?;
        self.prepare_catalog(&connection, None)?;
        connection.execute_batch(&Catalog::Postgres.attach_for_lease())?;
        // Of two that make it at once, one fails.
        let _ = connection.execute_batch(&run_numbers::create(last));
        Ok(connection.query_row(&run_numbers::take(last), [], |row| row.get(0))?)
    }

    /// Looks at the catalogue by itself, if it is a lake's. `look` is told whether Starwright has loaded that.
    fn look_at_catalog<T>(&self, connection: &Connection, look: impl FnOnce(bool) -> Result<T>) -> Result<Option<T>> {
        if self.catalog_file.as_ref().is_some_and(|path| !path.exists()) {
            return Ok(None);
        }
        let place = format!("the catalogue of {}", self.name());
        let any = |query: String| text_rows(connection, &query).map(|rows| !rows.is_empty()).at(&place);
        connection.execute_batch(&self.with_catalog(|it| it.attach_for_looking())).at(&place)?;
        let found = any(attach::any_lake())?.then(|| look(any(attach::any_state())?)).transpose()?;
        connection.execute_batch(&attach::detach_catalog())?;
        Ok(found)
    }

    /// Attaches it, unless there is no lake yet.
    pub fn open_for_reading(&self, connection: &Connection, as_of: AsOf) -> Result<Option<OpenLake>> {
        if self.catalog_file.as_ref().is_some_and(|path| !path.exists()) {
            return Ok(None);
        }
        self.prepare(connection, None)?;
        let catalog = self.catalog_file.as_deref().map(CatalogShare::take);
        let found = self.look_at_catalog(connection, |has_state| {
            let snapshot = match as_of {
                AsOf::Now => text_rows(connection, &Snapshots::latest_in_catalog())?.concat().pop().flatten(),
                AsOf::Run(run, started) => {
                    let snapshots = Snapshots::from_rows(text_rows(connection, &Snapshots::query_of_catalog())?);
                    Some(snapshots.left_by(run, started).map_err(Error::NotFound)?.to_string())
                }
            };
            Ok((snapshot.and_then(|id| id.parse().ok()).unwrap_or_default(), has_state))
        })?;
        let Some((snapshot, has_state)) = found else { return Ok(None) };
        self.attach(connection, Some(snapshot), has_state)?;
        Ok(Some(OpenLake { writer: None, lake: self.clone(), catalog }))
    }

    /// Waits for the lease, and attaches the lake, which is made if there is none.
    pub fn open_for_writing(
        &self,
        connection: &Connection,
        state_folder: &Path,
        waiting: (LockTimeout, Option<&Cancel>),
    ) -> Result<OpenLake> {
        let token = lease::new_token()?;
        let bucket = self.prepare(connection, Some(&token))?;
        fs::create_dir_all(state_folder).at(state_folder.display())?;
        let lease = WriterLease::take(self, connection, (state_folder, token), waiting)?;
        let catalog = self.catalog_file.as_deref().map(CatalogShare::take);
        let has_state = self.look_at_catalog(connection, Ok)?;
        if has_state.is_none() && !text_rows(connection, &attach::any_file(&self.files))?.is_empty() {
            return Err(Error::Failed(format!(
                "{} has the files of a lake, and its catalogue has none: name that lake's catalogue, or a place without files",
                self.setting.files
            )));
        }
        if !self.is_in_s3() && has_state != Some(true) && !Path::new(&self.files).is_dir() {
            // It is usually in the project's repository, under a name that `init` couldn't know.
            let keep_out_of_git = |()| fs::write(Path::new(&self.files).join(".gitignore"), "*\n");
            fs::create_dir_all(&self.files).and_then(keep_out_of_git).at(&self.files)?;
        }
        connection.execute_batch(attach::NEVER_RETRY)?;
        self.attach(connection, None, has_state == Some(true))?;
        let mut writer = LakeWriter::new(lease, bucket);
        writer.fence(connection, has_state == Some(true))?;
        Ok(OpenLake { writer: Some(writer), lake: self.clone(), catalog })
    }

    /// A lake that Starwright has loaded may be moved or copied along with its project. If its files are not where the
    /// setting says, the first query of the state schema fails, before anything is written.
    fn attach(&self, connection: &Connection, snapshot: Option<i64>, has_state: bool) -> Result<()> {
        let sql = self.with_catalog(|it| it.attach_lake(&self.files, snapshot, has_state));
        connection.execute_batch(&sql).at(format_args!("{} can't be opened", self.name()))
    }
}
