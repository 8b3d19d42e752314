//! `undo`.

use clap::Args;
use serde_json::json;
use starwright_core::api::{AskUndo, Run, Undo};

use super::Outcome;
use super::output::{harmless, print, say};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::run;

#[derive(Args)]
pub struct UndoArgs {
    /// Go back to before this run [default: the latest run that changed anything]
    id: Option<i64>,
    /// Do it. Without this, do a dry run that shows what would change
    #[arg(long)]
    yes: bool,
    /// Print the outcome as one JSON object
    #[arg(long)]
    json: bool,
}

/// What changes, and the undo's own run if it was done.
fn execute(engine: &Engine, args: &UndoArgs) -> Result<(Undo, Option<i64>)> {
    if !args.yes {
        return Ok((run::preview_undo(engine, args.id)?, None));
    }
    match run::undo(engine, &AskUndo { run: args.id, shown: None })? {
        Run { error: Some(error), .. } => Err(Error::Failed(format!("{error}. Nothing was changed"))),
        Run { id, undo, .. } => Ok((undo.unwrap_or_default(), Some(id))),
    }
}

pub fn undo(engine: &Engine, args: &UndoArgs) -> Outcome {
    let outcome = execute(engine, args);
    if args.json {
        let object = match &outcome {
            Ok((Undo { runs, tables, lost_inputs }, id)) => {
                let status = if id.is_some() { "succeeded" } else { "preview" };
                json!({"status": status, "id": id, "runs": runs, "tables": tables, "lost_inputs": lost_inputs})
            }
            Err(error) => json!({"status": "failed", "error": error.to_string()}),
        };
        return print(&format!("{object}\n")).and(outcome).map(|_| true);
    }
    let (undo, id) = outcome?;
    let heading = match id {
        Some(id) => format!("Run {id} undid {}.", undo.title()),
        None => format!("This would undo {}.", undo.title()),
    };
    print(&harmless(&format!("{heading}\n{}", changes(&undo))))?;
    if id.is_none() {
        say("Nothing was changed. Add --yes to go ahead.");
    }
    Ok(true)
}

pub fn changes(undo: &Undo) -> String {
    let mut text: String =
        undo.tables.iter().map(|table| format!("  {}: {}\n", table.table, table.describe())).collect();
    if undo.tables.is_empty() {
        text += &format!("  {}\n", Undo::NO_ROWS);
    }
    if !undo.lost_inputs.is_empty() {
        text += "The next run can't read these inputs as they were:\n";
        text.extend(undo.lost_inputs.iter().map(|input| format!("  {input}\n")));
    }
    text
}
