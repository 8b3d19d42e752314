//! The scheduler: it starts the plans of the last published version when their times come.

mod entry;
mod publish;

use std::collections::{BTreeMap, BTreeSet};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use chrono::{DateTime, Utc};
use starwright_core::api::{AskPause, Scheduled};

pub use publish::publish;

use crate::error::{Context, Error, Result};
use crate::run;
use crate::store::Store;
use entry::Entry;

const TICK: Duration = Duration::from_millis(250);

pub struct Scheduler {
    store: Store,
    /// Is told of each run's end, and once of each thing that is wrong.
    log: fn(&str),
    version: Option<u32>,
    /// Each with the time before which it needn't be looked at.
    entries: Vec<(Entry, DateTime<Utc>)>,
    running: BTreeMap<String, JoinHandle<()>>,
    complaints: BTreeSet<String>,
}

impl Scheduler {
    pub fn new(store: Store, log: fn(&str)) -> Self {
        Self { store, log, version: None, entries: Vec::new(), running: BTreeMap::new(), complaints: BTreeSet::new() }
    }

    /// Keeps the schedules by the system's clock, until the process ends.
    pub fn start(mut self) -> Result<()> {
        let keep = move || loop {
            self.tick(Utc::now());
            thread::sleep(TICK);
        };
        run::thread().spawn(keep).map(drop::<JoinHandle<()>>).at("the scheduler")
    }

    /// Starts the plans that are due, and gives their names. One whose last run is still going stays due.
    pub fn tick(&mut self, now: DateTime<Utc>) -> Vec<String> {
        let (mut started, mut complaints) = (Vec::new(), BTreeSet::new());
        complaints.extend(self.follow_publishing().err().map(|error| format!("The schedules can't be read: {error}")));
        self.running.retain(|_, run| !run.is_finished());
        for (entry, not_before) in &mut self.entries {
            if now < *not_before || self.running.contains_key(&entry.plan) {
                continue;
            }
            match start_if_due(entry, now, self.log) {
                Err(Error::Busy(_)) => {}
                Err(error) => drop(complaints.insert(format!("The plan `{}` can't start: {error}", entry.plan))),
                Ok(run) => {
                    *not_before = entry.times.after(now).unwrap_or(DateTime::<Utc>::MAX_UTC);
                    started.extend(run.is_some().then(|| entry.plan.clone()));
                    self.running.extend(run.map(|run| (entry.plan.clone(), run)));
                }
            }
        }
        complaints.difference(&self.complaints).for_each(|complaint| (self.log)(complaint));
        self.complaints = complaints;
        started
    }

    /// Waits for the runs that it has started.
    pub fn join(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(|run| drop(run.join()));
    }

    fn follow_publishing(&mut self) -> Result<()> {
        let last = self.store.version_numbers()?.first().copied();
        if last != self.version {
            self.entries.clear();
            let version = last.map(|number| self.store.version(number)).transpose()?;
            for (plan, entry) in version.iter().flat_map(|version| Entry::all(&self.store, version)) {
                match entry {
                    Ok(entry) => self.entries.push((entry, DateTime::<Utc>::MIN_UTC)),
                    Err(error) => (self.log)(&format!("The plan `{plan}` can't be scheduled: {error}")),
                }
            }
            self.version = last;
        }
        Ok(())
    }
}

fn start_if_due(entry: &Entry, now: DateTime<Utc>, log: fn(&str)) -> Result<Option<JoinHandle<()>>> {
    // Someone else may be running the plan, by hand or from another server.
    drop(entry.engine.history()?.lock_plan(&entry.plan)?);
    let (engine, plan) = (entry.engine.clone(), entry.plan.clone());
    let run = move || match run::run_on_schedule(&engine, &plan) {
        Ok(run) => log(&format!("Run {} of the plan `{plan}` {}.", run.id, run.status.word())),
        Err(error) => log(&format!("A run of the plan `{plan}` could not be recorded: {error}")),
    };
    entry.claim(now)?.then(|| run::thread().spawn(run).at("its thread")).transpose()
}

fn entries(store: &Store) -> Result<Vec<Entry>> {
    store.last_version()?.iter().flat_map(|version| Entry::all(store, version)).map(|(_, entry)| entry).collect()
}

pub fn list(store: &Store, now: DateTime<Utc>) -> Result<Vec<Scheduled>> {
    entries(store)?.iter().map(|entry| entry.shown(now)).collect()
}

pub fn pause(store: &Store, AskPause { plan, is_paused }: &AskPause, now: DateTime<Utc>) -> Result<Scheduled> {
    let entry = entries(store)?.into_iter().find(|entry| entry.plan == *plan);
    let entry = entry.ok_or_else(|| Error::NotFound(format!("no plan `{plan}` has a published schedule")))?;
    entry.pause(*is_paused, now).and_then(|()| entry.shown(now))
}
