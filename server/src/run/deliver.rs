//! A plan's exports.

use starwright_core::api::Delivery;
use starwright_core::project::same_name;

use super::prepared::{OnEvent, PreparedRun, awaiting_warehouse};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::{check, export};

/// One that fails fails the run, and the others are still written.
pub(super) fn write_exports(engine: &Engine, prepared: &mut PreparedRun, on_event: OnEvent) -> Result<()> {
    let (mut engine, mut failures) = (engine.clone(), Vec::new());
    // A datastore's filters may use the values that the run was given.
    for (name, variable) in &mut engine.project.settings.variables {
        let given = prepared.run().ask.set.iter().find(|(given, _)| same_name(given, name));
        variable.default = given.map(|(_, value)| value.clone()).or(variable.default.take());
    }
    for export in prepared.plan.exports.clone() {
        let written = awaiting_warehouse(&engine, prepared, on_event, |engine| {
            export::write(engine, &export, |file| check::export_path(engine, &export, file).map_err(Error::Failed))
        });
        let name = export.destination().to_owned();
        failures.extend(written.is_err().then(|| name.clone()));
        prepared.recorder.run.deliveries.push(delivery(name, written.map_err(|error| error.to_string())));
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(Error::Failed(format!("{} could not be written", failures.join(", "))))
    }
}

pub(super) fn delivery(name: String, outcome: Result<String, String>) -> Delivery {
    Delivery { name, has_failed: outcome.is_err(), outcome: outcome.unwrap_or_else(|error| error) }
}
