//! `export`.

use std::path::PathBuf;

use clap::Args;
use starwright_core::project::Export;

use super::Outcome;
use super::output::say;
use crate::engine::Engine;
use crate::error::Error;
use crate::export;

#[derive(Args)]
pub struct ExportArgs {
    /// MODEL.DATASTORE, or a model of the warehouse for all of its tables
    name: String,
    /// For a datastore a .csv, .xlsx or .parquet file, and for a model a .duckdb file. It may be in S3: s3://BUCKET/KEY
    #[arg(required_unless_present = "to")]
    file: Option<PathBuf>,
    /// Deliver a model's tables to this `postgres` model
    #[arg(long, value_name = "MODEL", conflicts_with = "file")]
    to: Option<String>,
    /// Write a hierarchy as the metadata file that Oracle Planning imports
    #[arg(long)]
    outline: bool,
    /// Put no apostrophe before text that a spreadsheet could run, for a CSV file that goes to a program
    #[arg(long)]
    exact: bool,
}

pub fn export(engine: &Engine, ExportArgs { name, file, to, outline, exact }: ExportArgs) -> Outcome {
    let datastore = name.contains('.').then(|| name.parse()).transpose().map_err(Error::Usage)?;
    if datastore.is_some() && to.is_some() {
        return Err(Error::Usage("--to delivers a whole model, so give a model's name".to_owned()));
    }
    let (model, path) = (datastore.is_none().then_some(name), file.clone().unwrap_or_default());
    let export = Export { datastore, model, file: file.map(|it| it.display().to_string()), to, outline, exact };
    let outcome = export::write(engine, &export, |_| Ok(path))?;
    say(&match &export.file {
        Some(file) => format!("Wrote {outcome} to {file}."),
        None => format!("Delivered to {}: {outcome}.", export.destination()),
    });
    Ok(true)
}
