//! What `--json` prints, for schedulers and CI.

use serde::Serialize;
use serde_json::{Value, json};
use starwright_core::api::{Difference, Status, Verified};
use starwright_core::diagnostic::Diagnostic;

use super::Outcome;
use super::output::print;
use crate::error::{Context, Result};

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&format!("{}\n", serde_json::to_string(value).at("the outcome")?))
}

/// A command that can't do its work prints an object too.
pub fn or_failure(is_json: bool, command: impl FnOnce() -> Outcome) -> Outcome {
    match command() {
        Err(error) if is_json => {
            print_json(&json!({"status": Status::Failed, "error": error.to_string()})).and(Err(error))
        }
        outcome => outcome,
    }
}

fn status(is_sound: bool) -> Status {
    if is_sound { Status::Succeeded } else { Status::Failed }
}

pub fn checked(found: &[Diagnostic]) -> Value {
    let errors = found.iter().filter(|it| it.is_error()).count();
    let one = |Diagnostic { severity, place, line, message, hint, .. }: &Diagnostic| json!({"severity": severity, "file": place.file, "line": line, "path": place.path, "message": message, "hint": hint});
    let status = if errors == 0 && !found.is_empty() { Status::Warned } else { status(errors == 0) };
    json!({"status": status, "errors": errors, "warnings": found.len() - errors, "diagnostics": Vec::from_iter(found.iter().map(one))})
}

/// Each datastore comes with whether it is sound.
pub fn verified(all: &[(Verified, bool)]) -> Value {
    let difference = |Difference { kind, rows }: &Difference| {
        let columns = Vec::from_iter(rows.columns.iter().map(|it| &it.name));
        json!({"kind": kind, "is_fault": kind.is_fault(), "rows": rows.total, "columns": columns, "examples": rows.rows})
    };
    let one = |(Verified { datastore, rows, findings, differences, .. }, is_sound): &(Verified, bool)| {
        let error = differences.as_ref().and_then(|it| it.as_ref().err());
        let differences = differences.as_ref().and_then(|it| it.as_ref().ok());
        json!({
            "datastore": datastore, "status": status(*is_sound), "rows": rows, "checks": findings, "error": error,
            "differences": differences.map(|all| Vec::from_iter(all.iter().map(difference))),
        })
    };
    json!({"status": status(all.iter().all(|(_, is_sound)| *is_sound)), "datastores": Vec::from_iter(all.iter().map(one))})
}
