//! What a plan adds to a run: its check, its exports and its webhook.

use std::path::{Component, PathBuf};
use std::time::Duration;

use serde_json::json;
use starwright_core::api::{AskRun, Delivery, ExportFormat, Outlook, Run, Status};
use starwright_core::check;
use starwright_core::diagnostic::{Diagnostic, Place};
use starwright_core::project::{Object, Plan, Webhook, When, same_name};
use starwright_core::words::{did_you_mean, plural};

use super::run::{Prepared, Progress};
use super::{Engine, Times};
use crate::error::{Error, Result};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

impl Engine {
    /// Refuses a plan with errors. A run without a plan gets the default.
    pub(super) fn plan_of(&self, ask: &AskRun) -> Result<Plan> {
        let Some(name) = &ask.plan else { return Ok(Plan::default()) };
        if !ask.select.is_empty() {
            return Err(Error::Usage("a plan has its own selectors, so a run of it takes none".to_owned()));
        }
        let errors = self.plan_errors(name);
        if !errors.is_empty() {
            return Err(Error::Invalid(errors));
        }
        self.project.plans.get(name).cloned().ok_or_else(|| {
            Error::Usage(format!("there is no plan `{name}`{}", did_you_mean(name, self.project.plans.keys())))
        })
    }

    fn plan_errors(&self, name: &str) -> Vec<Diagnostic> {
        self.project
            .locate([check::object(&self.project, &Object::Plan(name.to_owned())), self.plan_faults(name)].concat())
    }

    /// Those that `core` can't find alone.
    pub(super) fn plan_faults(&self, name: &str) -> Vec<Diagnostic> {
        let Some(plan) = self.project.plans.get(name) else { return Vec::new() };
        let place = Place::new(Object::Plan(name.to_owned()).file());
        let cron = plan.schedule.iter().filter(|schedule| schedule.cron.is_some());
        let cron = cron.filter_map(|schedule| Times::new(schedule, chrono_tz::UTC).err());
        let files = plan.exports.iter().enumerate().filter_map(|(index, export)| {
            self.export_path(&export.file).err().map(|why| place.at("exports").at(index).at("file").error(why))
        });
        cron.map(|why| place.at("schedule").at("cron").error(why)).chain(files).collect()
    }

    pub fn outlook(&self, name: &str) -> Result<Outlook> {
        let (zone, schedule) = (self.zone()?, self.project.plans.get(name).and_then(|plan| plan.schedule.as_ref()));
        let times = schedule.and_then(|schedule| Times::new(schedule, zone).ok());
        let next = times.map(|times| times.coming(chrono::Utc::now())).unwrap_or_default();
        Ok(Outlook { next, diagnostics: self.plan_errors(name) })
    }

    /// Links are followed, so that none leads out of the project and its models' folders.
    fn export_path(&self, file: &str) -> Result<PathBuf, String> {
        let path = self.root.join(file);
        if !path
            .extension()
            .is_some_and(|ending| ExportFormat::ALL.iter().any(|known| ending.eq_ignore_ascii_case(known.word())))
        {
            return Err("an export's name ends in .csv, .parquet or .xlsx".to_owned());
        }
        let folders: Vec<_> = self.model_folders().chain([self.root.clone()]).collect();
        let real =
            path.ancestors().find_map(|there| Some(there.canonicalize().ok()?.join(path.strip_prefix(there).ok()?)));
        real.map(|real| real.components().collect::<PathBuf>())
            .filter(|real| !real.components().any(|part| part == Component::ParentDir))
            .filter(|real| folders.iter().any(|folder| real.starts_with(folder)))
            .ok_or_else(|| format!("{file} is outside the project and its models' folders"))
    }

    /// One that fails fails the run, and the others are still written.
    pub(super) fn write_exports(&self, prepared: &mut Prepared, progress: Progress) -> Result<()> {
        let (mut engine, mut failures) = (self.clone(), Vec::new());
        // A datastore's filters may use the values that the run was given.
        for (name, variable) in &mut engine.project.settings.variables {
            let given = prepared.run().ask.set.iter().find(|(given, _)| same_name(given, name));
            variable.default = given.map(|(_, value)| value.clone()).or(variable.default.take());
        }
        for export in prepared.plan.exports.clone() {
            let written = engine.patiently(prepared, progress, |engine| {
                engine.export(
                    &export.datastore,
                    &engine.export_path(&export.file).map_err(Error::Failed)?,
                    export.outline,
                )
            });
            failures.extend(written.is_err().then(|| export.file.clone()));
            let written = written.map(|rows| format!("{} of {}", plural(rows, "row"), export.datastore));
            prepared.recorder.run.deliveries.push(delivery(export.file, written.map_err(|error| error.to_string())));
        }
        if failures.is_empty() {
            Ok(())
        } else {
            Err(Error::Failed(format!("{} could not be written", failures.join(", "))))
        }
    }

    /// A call that fails is noted, and changes nothing of what was loaded. `None` if none is due.
    pub(super) fn call(&self, webhook: &Webhook, run: &Run) -> Option<Delivery> {
        let unwanted = if run.status.has_loaded() { When::Failure } else { When::Success };
        (webhook.when != unwanted).then(|| delivery("webhook".to_owned(), post(webhook, &self.message(run))))
    }

    /// `text` is what chat services show.
    fn message(&self, run: &Run) -> String {
        let (project, plan) = (&self.project.settings.name, run.ask.plan.as_deref().unwrap_or_default());
        let failed: Vec<_> =
            run.steps.iter().filter(|step| step.status == Status::Failed).map(|step| &*step.interface).collect();
        let at = if failed.is_empty() { String::new() } else { format!(" at {}", failed.join(", ")) };
        let context = run.context.as_ref().map(|context| format!(" ({context})")).unwrap_or_default();
        let steps = run.steps.iter().map(|step| {
            let mut fields = json!(step.counts);
            (fields["interface"], fields["status"]) = (json!(step.interface), json!(step.status));
            (fields["seconds"], fields["error"]) = (json!(step.seconds), json!(step.error));
            fields
        });
        let text = format!("{project}{context}: run {} of {plan} {}{at}", run.id, run.status.word());
        json!({
            "text": text, "project": project, "context": run.context, "plan": plan, "version": run.version, "run": run.id,
            "status": run.status, "started": run.started, "seconds": run.seconds, "error": run.error,
            "steps": steps.collect::<Vec<_>>(),
        })
        .to_string()
    }
}

fn delivery(name: String, outcome: Result<String, String>) -> Delivery {
    Delivery { name, has_failed: outcome.is_err(), outcome: outcome.unwrap_or_else(|error| error) }
}

/// A webhook's URL is often its secret, so no message has it.
fn post(webhook: &Webhook, body: &str) -> Result<String, String> {
    let url = match &webhook.url_from {
        Some(name) => std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?,
        None => webhook.url.clone().unwrap_or_default(),
    };
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(WEBHOOK_TIMEOUT))
        .max_redirects(0)
        .http_status_as_error(false);
    match config.build().new_agent().post(&url).content_type("application/json").send(body).map(|reply| reply.status())
    {
        Ok(status) if status.is_success() => Ok(format!("it replied {status}")),
        Ok(status) => Err(format!("it replied {status}")),
        Err(ureq::Error::Io(error)) => Err(format!("it can't be reached: {error}")),
        Err(ureq::Error::Timeout(_)) => Err(format!("it gave no reply in {} s", WEBHOOK_TIMEOUT.as_secs())),
        Err(ureq::Error::BadUri(_) | ureq::Error::Http(_)) => Err("its address is not an http or https URL".to_owned()),
        Err(_) => Err("it can't be reached".to_owned()),
    }
}
