//! `run`, `runs` and `cancel`.

use chrono::{DateTime, Utc};
use comfy_table::CellAlignment::{Left, Right};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use starwright_core::api::{AskRun, Delivery, MissingMembers, Rehearsed, Run, Status, StepRun};
use starwright_core::words::argument;

use super::Outcome;
use super::args::{Format, RunArgs};
use super::json::print_json;
use super::output::{self, harmless, plural, print, say, table};
use super::progress::Display;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::run;
use crate::store::Store;
use crate::warehouse::LockTimeout;

const LISTED: u32 = 20;

fn execute(store: &Store, args: &RunArgs) -> Result<Run> {
    let mut ask = AskRun {
        select: args.selectors.clone(),
        discard: args.discard.clone(),
        accept: args.accept.clone(),
        allow_deletes: args.allow_deletes.clone(),
        plan: args.plan.clone(),
        resume: args.resume.flatten(),
        rehearse: args.rehearse,
        published: args.published,
        reload: args.reload.is_some(),
        drop_rows: args.reload == Some(true),
        ..AskRun::default()
    };
    let engine = |ask: &AskRun| Engine::for_run(store, ask, LockTimeout::Never(say));
    if args.resume == Some(None) {
        let last = engine(&ask)?.history()?.last_unfinished(ask.plan.as_deref())?;
        ask.resume =
            Some(last.ok_or_else(|| Error::Usage("no run is unfinished, so there is nothing to resume".to_owned()))?);
    }
    let engine = engine(&ask)?;
    ask.set = args.values.variables(&engine.project.settings)?;
    let prepared = run::prepare(&engine, &ask, args.values.as_of.as_deref())?;
    for signal in [SIGINT, SIGTERM] {
        // The first cancels the run, and a second ends the process at once.
        flag::register_conditional_default(signal, prepared.cancel_flag()).at("Ctrl+C")?;
        flag::register(signal, prepared.cancel_flag()).at("Ctrl+C")?;
    }
    let mut display = Display::new(prepared.run(), args.verbose);
    run::execute(&engine, prepared, &mut |event| display.show(event))
}

pub fn run(store: Result<Store>, args: &RunArgs) -> Outcome {
    let outcome = store.and_then(|store| execute(&store, args));
    let mut run = match outcome {
        Err(error) if args.json => {
            print(&format!("{}\n", json!({"status": Status::Failed, "error": error.to_string(), "steps": []})))?;
            return Err(error);
        }
        outcome => outcome?,
    };
    if run.loaded_a_copy {
        say(Run::LOADED_A_COPY);
    }
    run.deliveries.iter().for_each(|delivery| say(&delivery_text(delivery)));
    run.error.iter().for_each(|error| say(&format!("error: {error}")));
    run.steps.iter_mut().for_each(|step| step.statements.clear());
    if args.json {
        print_json(&run)?;
    } else {
        let rehearsed = run.steps.iter().filter_map(|step| step.rehearsed.as_ref()).map(rehearsed_text);
        print(&format!("{}{}\n", rehearsed.collect::<Result<String>>()?, run_text(&run)))?;
    }
    if run.can_resume() && run.steps.iter().any(|step| step.status.has_loaded()) {
        let context = run.context.as_ref().map(|name| format!(" --context {name}")).unwrap_or_default();
        say(&format!("`starwright run --resume{context}` continues without repeating the steps that committed."));
    }
    Ok(run.status.has_loaded())
}

pub fn cancel(engine: &Engine, id: i64) -> Outcome {
    let history = engine.history()?;
    history.cancel(id)?;
    loop {
        match history.run(id)? {
            run if run.status.is_over() => return print(&format!("{}\n", run_text(&run))).map(|()| true),
            _ => std::thread::sleep(std::time::Duration::from_millis(50)),
        }
    }
}

pub fn history(engine: &Engine, id: Option<i64>, is_json: bool) -> Outcome {
    let Some(id) = id else {
        let runs = engine.history()?.latest(LISTED, None)?;
        return if is_json { print_json(&runs).map(|()| true) } else { list(&runs) };
    };
    let run = engine.history()?.run(id)?;
    if is_json {
        return print_json(&run).map(|()| true);
    }
    let mut text = format!("{} It started at {}.\n", run_text(&run), local(run.started));
    text.extend(run.error.iter().map(|error| format!("{error}\n")));
    text.extend(run.deliveries.iter().map(|delivery| delivery_text(delivery) + "\n"));
    text.extend(run.undo.iter().filter(|_| run.error.is_none()).map(super::undo::changes));
    for step in &run.steps {
        text += &format!("\n{}\n", step_text(step));
        for missing in &step.missing {
            text += &format!("  The values that {} missed most often:\n", missing.lookup);
            text.extend(missing.values.iter().map(|(value, rows)| format!("    {value}: {}\n", plural(*rows, "row"))));
        }
        text.extend(step.retried_after.iter().map(|error| format!("  An earlier try failed: {error}\n")));
        text.extend(step.rehearsed.as_ref().map(rehearsed_text).transpose()?);
        let spent: Vec<_> = step.time_spent().iter().map(|(kind, seconds)| format!("{kind} {seconds:.3} s")).collect();
        text.extend((!spent.is_empty()).then(|| format!("  Its time went to {}.\n", spent.join(", "))));
        for statement in &step.statements {
            if let Some(reason) = &statement.left_out {
                text += &format!("\n-- {} was left out: {reason}\n", statement.name);
                continue;
            }
            let rows = statement.rows.map(|rows| format!("{}, ", plural(rows, "row"))).unwrap_or_default();
            text += &format!("\n-- {} ({rows}{:.3} s)\n", statement.name, statement.seconds);
            text.extend((!statement.sql.is_empty()).then(|| format!("{};\n", statement.sql)));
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
        vec![
            run.id.to_string(),
            local(run.started),
            run.status.word().to_owned(),
            [run.subject()].into_iter().chain(run.notes()).collect::<Vec<_>>().join(", "),
            read,
            written,
            run.deleted().to_string(),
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
        ("deleted", Right),
        ("seconds", Right),
    ];
    print(&table(&headings, runs.iter().map(row))).map(|()| true)
}

pub fn local(time: DateTime<Utc>) -> String {
    time.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

fn run_text(run: &Run) -> String {
    let notes = Some(run.notes()).filter(|notes| !notes.is_empty()).map(|notes| format!(" ({})", notes.join(", ")));
    let steps = if run.undo.is_some() { run.subject() } else { plural(run.steps.len(), "step") };
    let kept = if run.ask.rehearse { " Nothing was kept." } else { "" };
    format!("Run {}{} {}: {steps} in {:.2} s.{kept}", run.id, notes.unwrap_or_default(), run.status.word(), run.seconds)
}

fn delivery_text(Delivery { name, has_failed, outcome }: &Delivery) -> String {
    format!("{} {name}: {outcome}", if *has_failed { '✗' } else { '✓' })
}

fn rehearsed_text(Rehearsed { target, rows_before, rows_after, before, after, rejects }: &Rehearsed) -> Result<String> {
    let same = if before.total + after.total == 0 { ", and none would change" } else { "" };
    let mut text = format!("{target}: {} before, {rows_after} after{same}\n", plural(*rows_before, "row"));
    for (rows, heading) in [(before, "Before, changed or removed"), (after, "After, changed or added")] {
        if rows.total > 0 {
            text +=
                &format!("{heading} ({} of {}):\n{}", rows.rows.len(), rows.total, output::rows(rows, Format::Table)?);
        }
    }
    text.extend(rejects.iter().map(|reject| format!("Rejected: {}\n", harmless(reject))));
    Ok(text + "\n")
}

pub fn step_text(step: &StepRun) -> String {
    let StepRun { interface, status, counts, seconds, error, .. } = step;
    if let Some(run) = step.committed_in.filter(|_| status.has_loaded()) {
        return format!("✓ {interface} was loaded by run {run}");
    }
    let warnings: String = step.warnings.iter().map(|warning| format!("\n  warning: {warning}")).collect();
    let glyph = match status {
        Status::Succeeded => '✓',
        Status::Warned => '▲',
        Status::Failed | Status::Interrupted | Status::Cancelled => '✗',
        Status::Waiting | Status::Running | Status::Skipped => '–',
    };
    if step.is_passed_over {
        return format!("{glyph} {interface} is up to date: nothing has changed since it last loaded{warnings}");
    }
    let missing = step.missing.iter().map(|MissingMembers { lookup, datastore, rows, .. }| {
        format!("\n  {} went to -99: the lookup {lookup} found no member of {datastore}", plural(*rows, "row"))
    });
    let missing: String = missing.collect();
    let detail = match error {
        Some(error) => format!("\n  {}", error.replace('\n', "\n  ")),
        None if status.has_loaded() && counts.slices > 1 => {
            format!(" in {seconds:.2} s and {} slices: {counts}", counts.slices)
        }
        None if status.has_loaded() => format!(" in {seconds:.2} s: {counts}"),
        None => String::new(),
    };
    let rejects = if counts.rejected > 0 && step.rehearsed.is_none() {
        format!("\n  `starwright rejects {}` lists the rejects", argument(interface))
    } else {
        String::new()
    };
    let kept = step.slicing.as_ref().filter(|it| it.done > 0 && it.done < it.total);
    let kept = kept.map(|it| {
        format!("\n  {} of its {} slices are loaded, and the next run continues from there", it.done, it.total)
    });
    format!("{glyph} {interface} {}{detail}{}{rejects}{missing}{warnings}", status.word(), kept.unwrap_or_default())
}
