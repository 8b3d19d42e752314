//! A project, where its data is, and how a session on that data is opened.

mod erasures;
mod lake;
mod memory;
mod open;
mod published;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, SubsecRound, TimeDelta, TimeZone, Utc};
use starwright_core::api::{AskRun, Version};
use starwright_core::diagnostic::Place;
use starwright_core::flow::Values;
use starwright_core::format;
use starwright_core::project::{Location, Object, Project, find};
use starwright_core::words::{did_you_mean, listed};
use starwright_zones::Zone;

use crate::error::{Error, Result};
use crate::history::History;
use crate::s3::Copies;
use crate::store::Store;
use crate::warehouse::lake::AsOf;
use crate::warehouse::{Cancel, LockTimeout, Warehouse, Watchdog};
pub use erasures::{applied_erasures, introduce};

/// A project, and where its data is.
#[derive(Clone)]
pub struct Engine {
    /// With the overrides of its context in place.
    pub project: Project,
    /// As its files have it.
    pub(crate) without_context: Project,
    /// Over each session that only reads.
    pub watchdog: Option<Watchdog>,
    /// That of the run for which the engine works.
    pub(crate) cancel: Option<Arc<Cancel>>,
    pub(crate) context: Option<String>,
    /// The published version that the project is.
    pub(crate) version: Option<u32>,
    /// These three are its store's.
    pub(crate) is_for_viewer: bool,
    pub(crate) url: Option<String>,
    pub(crate) given: BTreeMap<String, String>,
    pub(crate) root: PathBuf,
    pub(crate) warehouse: Warehouse,
    pub(crate) lock_timeout: LockTimeout,
    /// A rehearsal has those of the warehouse that it has copied.
    pub(crate) copies: Copies,
    pub(crate) as_of: AsOf,
}

impl Engine {
    /// The project comes from `store`, which has refused a context that it lacks.
    pub fn new(store: &Store, project: Project, lock_timeout: LockTimeout) -> Self {
        let context = store.context().and_then(|name| Some(project.settings.context(name).ok()?.0.clone()));
        let settings = &project.settings;
        let warehouse = context.as_ref().map_or(settings.warehouse(), |name| settings.warehouse_of(name));
        let warehouse = Warehouse::of(store.root(), &warehouse);
        Self {
            project: context.as_ref().and_then(|name| project.in_context(name).ok()).unwrap_or_else(|| project.clone()),
            without_context: project,
            watchdog: None,
            cancel: None,
            context,
            version: None,
            is_for_viewer: store.is_for_viewer,
            url: store.url.clone(),
            given: store.values.clone(),
            root: store.root().to_owned(),
            copies: Copies::in_state_folder(&warehouse.state_folder()),
            warehouse,
            lock_timeout,
            as_of: AsOf::Now,
        }
    }

    pub fn of_version(store: &Store, version: &Version, lock_timeout: LockTimeout) -> Result<Self> {
        let project = store.with_its_context(format::read(version.files.clone()))?;
        Ok(Self { version: Some(version.number), ..Self::new(store, project, lock_timeout) })
    }

    /// Fails once its run is cancelled, or its read is stopped.
    pub(crate) fn check_stopped(&self) -> Result<()> {
        self.watchdog.iter().try_for_each(Watchdog::check)?;
        self.cancel.iter().try_for_each(|cancel| cancel.check())
    }

    pub fn history(&self) -> Result<History> {
        self.zone().map(|_| History::new(self.warehouse.state_folder(), self.is_for_viewer))
    }

    /// Also refuses settings that couldn't be read, since the warehouse's path is among them.
    pub(crate) fn zone(&self) -> Result<Zone> {
        if let Some(faults) = self.project.faults.get(&Object::Settings) {
            return Err(Error::Invalid(faults.clone()));
        }
        let name = self.project.settings.time_zone();
        Zone::named(name).ok_or_else(|| {
            let unknown =
                Place::new(Object::Settings.file()).at("time_zone").error(format!("there is no time zone `{name}`"));
            let unknown = unknown.hint("write it like Europe/London").suggest(name, Zone::names());
            Error::Invalid(format::locate(&self.project, vec![unknown]))
        })
    }

    /// `as_of` is a date or time, in the project's zone unless it has an offset. Without it, the instant is now.
    pub fn values(&self, set: &BTreeMap<String, String>, as_of: Option<&str>) -> Result<Values> {
        let values = self.values_at_any_time(set, as_of)?;
        match as_of.filter(|_| values.instant > clock() + TimeDelta::days(1)) {
            Some(text) => Err(Error::Usage(format!(
                "`{text}` is more than a day ahead, and only a rehearsal can be run as of then"
            ))),
            None => Ok(values),
        }
    }

    pub fn values_at_any_time(&self, set: &BTreeMap<String, String>, as_of: Option<&str>) -> Result<Values> {
        let (zone, declared) = (self.zone()?, &self.project.settings.variables);
        if let Some(name) = set.keys().find(|name| find(declared, name).is_none()) {
            let known = if declared.is_empty() { "none".to_owned() } else { listed(declared.keys()) };
            return Err(Error::Usage(format!("there is no variable `{name}`: the project has {known}")));
        }
        let instant = match as_of {
            Some(text) => instant(text, zone).ok_or_else(|| {
                Error::Usage(format!(
                    "`{text}` is not a time in {zone}, written like 2024-05-01 or 2024-05-01 09:30:00"
                ))
            })?,
            None => clock(),
        };
        Ok(Values {
            variables: set.clone(),
            instant: instant.with_timezone(&zone).fixed_offset(),
            erased: self.reaches()?,
        })
    }

    pub fn current_values(&self) -> Result<Values> {
        let mut given = self.given.clone();
        given
            .retain(|name, _| find(&self.project.settings.variables, name).is_some_and(|(_, it)| it.default.is_none()));
        self.values(&given, None)
    }

    /// The engine of the saved project, or of the last published version if the run, or the one that it continues, is of that.
    pub fn for_run(store: &Store, ask: &AskRun, lock_timeout: LockTimeout) -> Result<Self> {
        let published = || Self::of_version(store, &store.published()?, lock_timeout);
        if ask.published {
            return published();
        }
        let saved = Self::new(store, store.project()?, lock_timeout);
        match ask.resume {
            Some(id) if saved.history()?.run(id)?.version.is_some() => Some(published()?)
                .filter(|published| published.warehouse.path() == saved.warehouse.path())
                .ok_or_else(|| Error::Failed(format!("the published version has another warehouse than run {id} had"))),
            _ => Ok(saved),
        }
    }

    pub fn location(&self, model: &str) -> Result<&Location> {
        if let Some(faults) = self.project.faults.get(&Object::Model(model.to_owned())) {
            return Err(Error::Invalid(faults.clone()));
        }
        self.project.models.get(model).map(|model| &model.location).ok_or_else(|| {
            Error::Usage(format!("there is no model `{model}`{}", did_you_mean(model, self.project.models.keys())))
        })
    }
}

/// The time now. Tests move it.
pub(crate) fn clock() -> DateTime<Utc> {
    let moved = std::env::var("STARWRIGHT_CLOCK").ok().and_then(|time| time.parse().ok());
    moved.unwrap_or_else(|| Utc::now().trunc_subsecs(6))
}

fn instant(text: &str, zone: Zone) -> Option<DateTime<Utc>> {
    let text = text.replacen(' ', "T", 1);
    let local = text.parse().or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M"));
    match local.or_else(|_| text.parse::<NaiveDate>().map(Into::into)) {
        Ok(local) => zone.from_local_datetime(&local).earliest().map(|time| time.to_utc()),
        Err(_) => text.parse().ok(),
    }
}
