//! `rejects`, `files` and `verify`.

use starwright_core::api::{AskDecision, Decision, Difference, RejectStatus, Selection, Status, Verified};

use super::args::{Format, RejectArgs, ValueArgs};
use super::output::{self, Listing, harmless, plural, print, say};
use super::{Outcome, json};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::service::{self, rejects_as_rows};

pub fn rejects(engine: &Engine, args: RejectArgs) -> Outcome {
    let RejectArgs { name: interface, format, json: is_json, all, constraint, correct, set, line, dismiss, reopen } =
        args;
    let format = if is_json { Format::Json } else { format };
    let values = set.into_iter().map(|(column, value)| (column, Some(value).filter(|value| !value.is_empty())));
    let (ids, decision, done) = match (correct, dismiss, reopen) {
        (Some(id), ..) => (vec![id], Decision::Correct(values.collect()), "corrected"),
        (_, Some(ids), _) => (ids, Decision::Dismiss, "dismissed"),
        (.., Some(ids)) => (ids, Decision::Reopen, "reopened"),
        (None, None, None) => {
            let selection =
                Selection { status: (!all).then_some(RejectStatus::Open), constraint, ..Selection::default() };
            let mut listing = Listing::new(format)?;
            service::each_page_of_rejects(engine, &interface, &selection, &mut |page| {
                listing.add(&rejects_as_rows(page, all))
            })?;
            say(&format!("{}.", plural(listing.rows, if all { "reject" } else { "open reject" })));
            return listing.print().map(|()| true);
        }
    };
    let selection = Selection { constraint, ids: Some(ids), ..Selection::default() };
    let changed = service::decide(engine, &AskDecision { interface, selection, decision, line })?;
    say(&format!("{} {done}.", plural(changed, "reject")));
    if is_json {
        json::print_json(&serde_json::json!({"status": Status::Succeeded, done: changed}))?;
    }
    Ok(true)
}

pub fn files(engine: &Engine, datastore: &str, format: Format) -> Outcome {
    let rows = service::deliveries(engine, &datastore.parse().map_err(Error::Usage)?)?;
    print(&output::rows(&rows, format)?).map(|()| true)
}

pub fn verify(engine: &Engine, names: &[String], values: &ValueArgs, is_json: bool) -> Outcome {
    let (values, mut all) = (values.resolve(engine)?, Vec::new());
    for datastore in service::datastores_named(engine, names)? {
        let verified = service::verify(engine, &datastore, &values)?;
        let Verified { rows, findings, differences, .. } = &verified;
        let broken: Vec<_> = findings.iter().filter(|finding| finding.broken > 0).collect();
        let agrees = differences
            .as_ref()
            .is_none_or(|all| all.as_ref().is_ok_and(|all| !all.iter().any(|it| it.kind.is_fault())));
        let verdict = match differences {
            None => "",
            Some(Err(_)) => ", and it can't be compared with its sources",
            Some(Ok(_)) if agrees => ", and it agrees with its sources",
            Some(Ok(_)) => ", and it differs from its sources",
        };
        let mut text = match rows.map(|rows| plural(rows, "row")) {
            None => format!("– {datastore} is not loaded yet\n"),
            Some(rows) if broken.is_empty() => {
                format!(
                    "{} {datastore}: {rows}, {} passed{verdict}\n",
                    if agrees { '✓' } else { '✗' },
                    plural(findings.len(), "check")
                )
            }
            Some(rows) => format!("✗ {datastore}: {rows}, {} failed{verdict}\n", plural(broken.len(), "check")),
        };
        for finding in &broken {
            text += &format!("  {} ({}): {}\n", finding.constraint, finding.requires, plural(finding.broken, "row"));
            text.extend(finding.examples.iter().map(|example| format!("    {example}\n")));
        }
        match differences {
            Some(Ok(all)) => text += &all.iter().map(difference_text).collect::<Result<String>>()?,
            Some(Err(error)) => text += &indented(error, "  "),
            None => {}
        }
        if !is_json {
            print(&harmless(&text))?;
        }
        let is_sound = broken.is_empty() && agrees;
        all.push((verified, is_sound));
    }
    if is_json {
        json::print_json(&json::verified(&all))?;
    }
    Ok(all.iter().all(|(_, is_sound)| *is_sound))
}

fn indented(text: &str, by: &str) -> String {
    text.lines().map(|line| format!("{by}{line}\n")).collect()
}

/// Rows that are meant to differ are only counted.
fn difference_text(Difference { kind, rows }: &Difference) -> Result<String> {
    let headline = format!("{} {}", plural(rows.total, "row"), kind.words());
    Ok(match kind.is_fault() {
        true => format!("  {headline}:\n{}", indented(&output::rows(rows, Format::Table)?, "    ")),
        false => format!("  as meant: {headline}\n"),
    })
}
