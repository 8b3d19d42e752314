//! `run` and `runs`.

use comfy_table::CellAlignment::{Left, Right};
use serde_json::json;
use starwright_core::api::{AskRun, Run, Status, StepRun};

use super::Outcome;
use super::args::RunArgs;
use super::output::{harmless, plural, print, say, table};
use crate::engine::Engine;
use crate::error::{Context, Result};

const LISTED: u32 = 20;

pub fn run(engine: Result<Engine>, args: &RunArgs) -> Outcome {
    let ask = AskRun { select: args.selectors.clone(), set: args.values.variables(), discard: args.discard.clone() };
    let outcome = engine.and_then(|engine| {
        let prepared = engine.prepare(&ask, args.values.as_of.as_deref())?;
        engine.execute(prepared, &mut |step| say(&step_text(step)))
    });
    let mut run = match outcome {
        Err(error) if args.json => {
            print(&format!("{}\n", json!({"status": Status::Failed, "error": error.to_string(), "steps": []})))?;
            return Err(error);
        }
        outcome => outcome?,
    };
    run.error.iter().for_each(|error| say(&format!("error: {error}")));
    run.steps.iter_mut().for_each(|step| step.statements.clear());
    print(&format!("{}\n", if args.json { serde_json::to_string(&run).at("the outcome")? } else { run_text(&run) }))?;
    Ok(run.status.has_loaded())
}

pub fn history(engine: &Engine, id: Option<i64>) -> Outcome {
    let Some(id) = id else { return list(&engine.history()?.latest(LISTED)?) };
    let run = engine.history()?.run(id)?;
    let mut text = format!("{} It started at {}.\n", run_text(&run), started(&run));
    text.extend(run.error.iter().map(|error| format!("{error}\n")));
    for step in &run.steps {
        text += &format!("\n{}\n", step_text(step));
        for statement in &step.statements {
            if let Some(reason) = &statement.left_out {
                text += &format!("\n-- {} was left out: {reason}\n", statement.name);
                continue;
            }
            let rows = statement.rows.map(|rows| format!("{}, ", plural(rows as usize, "row"))).unwrap_or_default();
            text += &format!("\n-- {} ({rows}{:.3} s)\n{};\n", statement.name, statement.seconds, statement.sql);
        }
    }
    print(&harmless(&text)).map(|()| true)
}

fn list(runs: &[Run]) -> Outcome {
    if runs.is_empty() {
        say("There are no runs yet.");
        return Ok(true);
    }
    let row = |run: &Run| {
        let total = |count: fn(&StepRun) -> u64| run.steps.iter().map(count).sum::<u64>().to_string();
        let (read, written) =
            (total(|step| step.counts.read), total(|step| step.counts.inserted + step.counts.updated));
        let steps = if let [only] = &run.steps[..] { only.interface.clone() } else { plural(run.steps.len(), "step") };
        vec![
            run.id.to_string(),
            started(run),
            run.status.word().to_owned(),
            steps,
            read,
            written,
            format!("{:.2}", run.seconds),
        ]
    };
    let headings = [
        ("run", Right),
        ("started", Left),
        ("status", Left),
        ("loads", Left),
        ("read", Right),
        ("written", Right),
        ("seconds", Right),
    ];
    print(&table(&headings, runs.iter().map(row))).map(|()| true)
}

fn started(run: &Run) -> String {
    run.started.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

fn run_text(run: &Run) -> String {
    format!("Run {} {}: {} in {:.2} s.", run.id, run.status.word(), plural(run.steps.len(), "step"), run.seconds)
}

fn step_text(StepRun { interface, status, counts, seconds, error, .. }: &StepRun) -> String {
    let glyph = match status {
        Status::Succeeded => '✓',
        Status::Warned => '▲',
        Status::Failed | Status::Interrupted => '✗',
        Status::Waiting | Status::Running | Status::Skipped => '–',
    };
    let detail = match error {
        Some(error) => format!("\n  {}", error.replace('\n', "\n  ")),
        None if status.has_loaded() => format!(" in {seconds:.2} s: {counts}"),
        None => String::new(),
    };
    let rejects = if counts.rejected > 0 {
        format!("\n  `starwright rejects {interface}` lists the rejects")
    } else {
        String::new()
    };
    format!("{glyph} {interface} {}{detail}{rejects}", status.word())
}
