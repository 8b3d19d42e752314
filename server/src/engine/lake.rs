//! Opens a session on a lake.

use std::fs;
use std::path::Path;

use starwright_core::project::Object;
use starwright_core::{check, format};

use super::Engine;
use crate::error::{Context, Error, Result};
use crate::warehouse::lake::{self, AsOf, Lake};
use crate::warehouse::{Access, AccessScope, Lease};

impl Engine {
    /// One whose readers see the warehouse as that run left it.
    pub fn at_run(&self, run: Option<i64>) -> Result<Self> {
        let Some(run) = run else { return Ok(self.clone()) };
        if self.warehouse.lake().is_none() {
            let why = "only a lake can be read as an earlier run left it, and this warehouse is a DuckDB file";
            return Err(Error::Usage(why.to_owned()));
        }
        let started = match self.history()?.run(run) {
            Ok(own) if own.ask.rehearse => {
                return Err(Error::Usage(format!("run {run} was a rehearsal, which kept nothing")));
            }
            Ok(own) => Some(own.started.timestamp_micros()),
            Err(Error::NotFound(_)) => None,
            Err(error) => return Err(error),
        };
        Ok(Self { as_of: AsOf::Run(run, started), ..self.clone() })
    }

    /// Copies a lake, as it is now, into a new DuckDB file. There is none if the lake doesn't exist yet.
    pub(crate) fn copy_lake_to(&self, path: &Path) -> Result<()> {
        let scope = AccessScope::of_folder(&path.with_file_name(""));
        lake::copy_to_file(&self.open_unchecked(Access::Read, scope)?, path)
    }

    pub(super) fn start_on_lake(&self, lake: &Lake, access: Access, mut scope: AccessScope) -> Result<Lease> {
        self.refuse_lake_setting()?;
        let (connection, state_folder) = (lake.new_duckdb()?, self.warehouse.state_folder());
        let (open, spill) = if access == Access::Write {
            let open =
                lake.open_for_writing(&connection, &state_folder, (self.lock_timeout, self.cancel.as_deref()))?;
            // There is something only if a loader was killed or has stalled, and that one must not share its files.
            let spill = self.warehouse.spill_folder();
            let _ = fs::remove_dir_all(&spill);
            (Some(open), fs::create_dir_all(&spill).and_then(|()| tempfile::tempdir_in(spill)))
        } else {
            (lake.open_for_reading(&connection, self.as_of)?, tempfile::tempdir())
        };
        if let (None, AsOf::Run(run, _)) = (&open, self.as_of) {
            return Err(Error::NotFound(format!("nothing had been loaded by the end of run {run}")));
        }
        let spill = spill.at("a temporary folder")?;
        scope.folders.insert(lake.files().to_owned());
        scope.has_remote_files = lake.is_in_s3();
        self.confine(&connection, &scope, spill.path())?;
        Ok(Lease::on_lake(connection, scope, spill, open))
    }

    fn refuse_lake_setting(&self) -> Result<()> {
        let own = self.context.iter().flat_map(|name| ["contexts", name]).chain(["warehouse", "ducklake"]);
        let own: Vec<String> = own.map(str::to_owned).collect();
        let mut errors = check::object(&self.project, &Object::Settings);
        errors.retain(|it| it.is_error() && it.place.path.starts_with(&own));
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(format::locate(&self.project, errors))) }
    }
}
