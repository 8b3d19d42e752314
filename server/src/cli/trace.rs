//! `trace`.

use clap::Args;
use starwright_core::api::{Hop, RowTrace, Traced, TracedRows};

use super::Outcome;
use super::args::{Format, ValueArgs, assignment};
use super::output::{self, harmless, plural, print, say};
use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::service;

#[derive(Args)]
pub struct TraceArgs {
    /// MODEL.DATASTORE for a row of a file or table, or an interface for a row that its flow gives
    name: String,
    /// What the row has; an empty value is NULL
    #[arg(value_name = "COLUMN=VALUE", value_parser = assignment, required_unless_present = "reject")]
    row: Vec<(String, String)>,
    /// Trace this reject of the interface
    #[arg(long, value_name = "ID", conflicts_with = "row")]
    reject: Option<i64>,
    #[command(flatten)]
    values: ValueArgs,
    /// Print the trace as one JSON object
    #[arg(long)]
    pub json: bool,
}

pub fn trace(engine: &Engine, TraceArgs { name, row, reject, values: variables, json }: TraceArgs) -> Outcome {
    let values = row.into_iter().map(|(column, value)| (column, Some(value).filter(|it| !it.is_empty()))).collect();
    let of = match (reject, name.parse()) {
        (Some(id), _) => Traced::Reject { interface: name.clone(), id },
        (None, Ok(datastore)) => Traced::Row { datastore, values },
        (None, Err(_)) => Traced::Result { interface: name.clone(), values },
    };
    let found = service::trace(engine, &of, &variables.resolve(engine)?)?;
    let is_found = found.rows.as_ref().is_none_or(|it| it.rows.total > 0);
    match json {
        true => print(&(serde_json::to_string(&found).at("the trace")? + "\n"))?,
        false if is_found => print(&harmless(&report(&name, &found)?))?,
        false => say(&format!("No row of {name} has those values.")),
    }
    Ok(is_found)
}

fn table(found: &TracedRows, indent: &str) -> Result<String> {
    let left_out = found.rows.total.saturating_sub(found.rows.rows.len() as u64);
    let more = if left_out > 0 { format!("and {}\n", plural(left_out, "more row")) } else { String::new() };
    let text = output::rows(&found.placed(), Format::Table)? + &more;
    Ok(text.lines().map(|line| format!("{indent}{line}\n")).collect())
}

fn report(name: &str, RowTrace { rows, paths }: &RowTrace) -> Result<String> {
    let mut parts = Vec::from_iter(rows.as_ref().map(|rows| table(rows, "")).transpose()?);
    if paths.is_empty() {
        parts.push(format!("No interface loads or reads {name}.\n"));
    }
    for path in paths {
        let mut text = format!("{}:\n", path.heading());
        for Hop { verdict, title, code, text: words, rows, .. } in &path.hops {
            let code = if code.is_empty() { String::new() } else { format!(" `{code}`") };
            text += &format!("  {} {title}{code} {words}\n", verdict.glyph());
            text += &rows.as_ref().map(|rows| table(rows, "    ")).transpose()?.unwrap_or_default();
        }
        parts.push(text);
    }
    Ok(parts.join("\n"))
}
