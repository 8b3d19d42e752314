//! `test`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use comfy_table::CellAlignment;
use quick_xml::escape::escape;
use serde_json::{Value, json};
use starwright_core::api::{ComparedRow, ComparedRows, Status, TestOutcome};
use starwright_core::design::edit::cell_text;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::project::{Object, unique_name};
use starwright_core::{check, format};

use super::Outcome;
use super::json::print_json;
use super::output::{harmless, plural, print, say, table};
use crate::engine::Engine;
use crate::error::{Context, Error};
use crate::service;
use crate::store::Store;

/// Of the rows that differ in one comparison.
const SHOWN: usize = 20;

#[derive(Args)]
pub struct TestArgs {
    /// Tests, or interfaces for all of theirs [default: every test]
    names: Vec<String>,
    /// Write the outcome to this file too, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the outcome as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Write a new test of this interface, from the first rows that it gives now
    #[arg(long, value_name = "INTERFACE", conflicts_with_all = ["names", "junit", "json"])]
    make: Option<String>,
}

pub fn test(store: &Store, engine: &Engine, args: &TestArgs) -> Outcome {
    if let Some(interface) = &args.make {
        return make(store, engine, interface);
    }
    let mut all = Vec::new();
    let outcomes = service::tests_named(&engine.project, &args.names)?.into_iter();
    for outcome in outcomes.map(|name| service::run_test(engine, &name)).chain(misplaced(engine, args)) {
        if !args.json {
            let mark = if outcome.has_passed() { '✓' } else { '✗' };
            let details: String = details(&outcome).lines().map(|line| format!("  {line}\n")).collect();
            print(&harmless(&format!("{mark} {}\n{details}", outcome.name)))?;
        }
        all.push(outcome);
    }
    if let Some(file) = &args.junit {
        let folder = file.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder.and_then(|()| std::fs::write(file, junit(&engine.project.settings.name, &all))).at(file.display())?;
    }
    let failed = all.iter().filter(|outcome| !outcome.has_passed()).count();
    let passed = all.len() - failed;
    if args.json {
        let tests = Vec::from_iter(all.iter().map(as_json));
        print_json(&json!({"status": status(failed == 0), "passed": passed, "failed": failed, "tests": tests}))?;
    } else {
        print(&format!("{passed} passed, {failed} failed.\n"))?;
    }
    Ok(failed == 0)
}

/// A file under `tests/` that isn't read must not pass in silence.
fn misplaced(engine: &Engine, args: &TestArgs) -> Vec<TestOutcome> {
    let is_misplaced =
        |path: &String| args.names.is_empty() && path.starts_with("tests/") && Object::of_file(path).is_err();
    let outcome = |path: &String| {
        let errors = check::structure(&engine.project).into_iter().filter(|it| it.place.file == *path).collect();
        TestOutcome { name: path.clone(), errors, ..TestOutcome::default() }
    };
    engine.project.files.keys().filter(|path| is_misplaced(path)).map(outcome).collect()
}

fn make(store: &Store, engine: &Engine, interface: &str) -> Outcome {
    let (test, saved) = (service::make_test(engine, interface)?, store.project()?);
    let name = unique_name(interface, |name| saved.is_taken(&Object::Test(name.to_owned()), None));
    let mut project = saved.clone();
    project.tests.insert(name.clone(), Arc::new(test));
    store.save(&format::changes(&project, &saved).map_err(Error::Failed)?)?;
    say(&format!("Wrote {}. It expects what the interface gives now, so read it.", Object::Test(name).file()));
    Ok(true)
}

fn status(has_passed: bool) -> Status {
    if has_passed { Status::Succeeded } else { Status::Failed }
}

/// Empty for a test that has passed.
fn details(outcome: &TestOutcome) -> String {
    let mut text = String::new();
    for (position, run) in outcome.runs.iter().enumerate() {
        let start = if outcome.runs.len() > 1 { format!("run {}: ", position + 1) } else { String::new() };
        text.extend(run.fault.iter().map(|fault| format!("{start}{fault}\n")));
        // After a failure, the rows that are missing are no news.
        let compared = [(&run.rows, "row"), (&run.rejects, "reject")].into_iter().filter(|_| run.fault.is_none());
        text.extend(compared.filter(|(rows, _)| !rows.agree()).map(|(rows, noun)| start.clone() + &diff(rows, noun)));
    }
    text.extend(outcome.errors.iter().map(|error| format!("{error}\n")));
    text
}

/// A cell that isn't checked is blank, and one that differs is marked.
fn diff(ComparedRows { columns, rows, left_out, .. }: &ComparedRows, noun: &str) -> String {
    let shown = |value: &Option<String>| cell_text(value.as_deref());
    let wrong: Vec<(usize, &ComparedRow)> = rows.iter().enumerate().filter(|(_, row)| !row.agrees()).collect();
    let mut lines = Vec::new();
    for (position, ComparedRow { expected, found, differing }) in wrong.iter().take(SHOWN) {
        let marked =
            |name: &String, value| format!("{}{}", shown(value), if differing.contains(name) { " ≠" } else { "" });
        if let Some(expected) = expected {
            let label = format!("- {} {noun} {}", if found.is_some() { "expected" } else { "missing" }, position + 1);
            let cell = |name: &String| expected.iter().find(|(own, _)| own == name).map(|(_, it)| marked(name, it));
            lines
                .push([label].into_iter().chain(columns.iter().map(|it| cell(&it.name).unwrap_or_default())).collect());
        }
        if let Some(found) = found {
            let label = if expected.is_some() { "+ found" } else { "+ not expected" }.to_owned();
            lines.push(
                [label]
                    .into_iter()
                    .chain(columns.iter().zip(found).map(|(it, value)| marked(&it.name, value)))
                    .collect(),
            );
        }
    }
    let names = [""].into_iter().chain(columns.iter().map(|column| column.name.as_str()));
    let headings = Vec::from_iter(names.map(|name| (name, CellAlignment::Left)));
    let total = wrong.len() as u64 + left_out;
    let more = if total > SHOWN as u64 { format!("and {} more\n", total - SHOWN as u64) } else { String::new() };
    format!("{} not as expected:\n{}{more}", plural(total, noun), table(&headings, lines))
}

fn as_json(outcome: &TestOutcome) -> Value {
    let differences = |ComparedRows { columns, rows, is_checked, .. }: &ComparedRows| {
        let object = |cells: &mut dyn Iterator<Item = (&String, &Option<String>)>| {
            Value::Object(cells.map(|(name, value)| (name.clone(), json!(value))).collect())
        };
        let one = |ComparedRow { expected, found, differing }: &ComparedRow| {
            let expected = expected.as_ref().map(|cells| object(&mut cells.iter().map(|(name, value)| (name, value))));
            let found = found.as_ref().map(|cells| object(&mut columns.iter().map(|it| &it.name).zip(cells)));
            json!({"expected": expected, "found": found, "differing": differing})
        };
        Vec::from_iter(rows.iter().filter(|row| *is_checked && !row.agrees()).map(one))
    };
    let runs = outcome.runs.iter().map(|run| {
        let (rows, rejects) = (differences(&run.rows), differences(&run.rejects));
        json!({"status": status(run.has_passed()), "error": run.fault, "rows": rows, "rejects": rejects})
    });
    let error = |Diagnostic { place, line, message, hint, .. }: &Diagnostic| json!({"file": place.file, "line": line, "message": message, "hint": hint});
    json!({
        "name": outcome.name, "interface": outcome.interface, "status": status(outcome.has_passed()), "seconds": outcome.seconds,
        "errors": Vec::from_iter(outcome.errors.iter().map(error)), "runs": Vec::from_iter(runs),
    })
}

/// A test that couldn't run is an `error`, and one whose runs differ a `failure`.
fn junit(project: &str, all: &[TestOutcome]) -> String {
    // XML has no way to write these characters.
    let xml = |text: &str| escape(harmless(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned();
    let case = |outcome: &TestOutcome| {
        let (details, kind) = (details(outcome), if outcome.errors.is_empty() { "failure" } else { "error" });
        let message = xml(details.lines().next().unwrap_or_default().trim_end_matches(':'));
        let body = match outcome.has_passed() {
            true => String::new(),
            false => format!("\n      <{kind} message=\"{message}\">{}</{kind}>\n    ", xml(&details)),
        };
        // A misplaced file goes by its path.
        let file =
            if outcome.name.contains('/') { outcome.name.clone() } else { Object::Test(outcome.name.clone()).file() };
        let [name, class, file] = [&outcome.name, &outcome.interface, &file].map(|it| xml(it));
        format!(
            "    <testcase name=\"{name}\" classname=\"{class}\" file=\"{file}\" time=\"{:.3}\">{body}</testcase>\n",
            outcome.seconds
        )
    };
    let errors = all.iter().filter(|outcome| !outcome.errors.is_empty()).count();
    let failures = all.iter().filter(|outcome| !outcome.has_passed()).count() - errors;
    let seconds = all.iter().fold(0.0, |sum, outcome| sum + outcome.seconds);
    let totals = format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{seconds:.3}\"", all.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"{}\" {totals}>\n{}  </testsuite>\n</testsuites>\n",
        xml(project),
        all.iter().map(case).collect::<String>()
    )
}
