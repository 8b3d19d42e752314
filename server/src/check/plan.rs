//! A plan's errors, and the times that its schedule means.

use starwright_core::api::{AskRun, Outlook};
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::project::{Object, Plan};
use starwright_core::words::did_you_mean;
use starwright_core::{check, format};
use starwright_zones::Zone;

use super::export_path;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::times::Times;

/// Refuses a plan with errors. A run without a plan gets the default.
pub fn plan_of(engine: &Engine, ask: &AskRun) -> Result<Plan> {
    let Some(name) = &ask.plan else { return Ok(Plan::default()) };
    if !ask.select.is_empty() {
        return Err(Error::Usage("a plan has its own selectors, so a run of it takes none".to_owned()));
    }
    let errors = plan_errors(engine, name);
    if !errors.is_empty() {
        return Err(Error::Invalid(errors));
    }
    engine.project.plans.get(name).cloned().ok_or_else(|| {
        Error::Usage(format!("there is no plan `{name}`{}", did_you_mean(name, engine.project.plans.keys())))
    })
}

fn plan_errors(engine: &Engine, name: &str) -> Vec<Diagnostic> {
    format::locate(
        &engine.project,
        [check::object(&engine.project, &Object::Plan(name.to_owned())), plan_faults(engine, name)].concat(),
    )
}

/// Those that `core` can't find alone.
pub(super) fn plan_faults(engine: &Engine, name: &str) -> Vec<Diagnostic> {
    let Some(plan) = engine.project.plans.get(name) else { return Vec::new() };
    let place = Place::new(Object::Plan(name.to_owned()).file());
    let cron = plan.schedule.iter().filter(|schedule| schedule.cron.is_some());
    let cron = cron.filter_map(|schedule| Times::new(schedule, Zone::UTC).err());
    let files = plan.exports.iter().enumerate().filter_map(|(index, export)| {
        export_path(engine, export, export.file.as_ref()?)
            .err()
            .map(|why| place.at("exports").at(index).at("file").error(why))
    });
    cron.map(|why| place.at("schedule").at("cron").error(why)).chain(files).collect()
}

pub fn outlook(engine: &Engine, name: &str) -> Result<Outlook> {
    let (zone, schedule) = (engine.zone()?, engine.project.plans.get(name).and_then(|plan| plan.schedule.as_ref()));
    let times = schedule.and_then(|schedule| Times::new(schedule, zone).ok());
    let next = times.map(|times| times.coming(chrono::Utc::now())).unwrap_or_default();
    Ok(Outlook { next, diagnostics: plan_errors(engine, name) })
}
