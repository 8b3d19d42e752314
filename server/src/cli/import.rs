//! `import`.

use std::fs::File;
use std::io::{Read, Write, read_to_string};
use std::path::{Path, PathBuf};

use starwright_core::api::{ImportReport, Imported};
use starwright_core::design::import;
use starwright_core::project::{DatastoreRef, Project};
use starwright_core::words::listed;
use starwright_core::{format, query};

use super::Outcome;
use super::output::{harmless, plural, print, say};
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::temporary_beside;
use crate::store::Store;
use crate::{check, service};

#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(subcommand)]
    kind: Kind,
    /// Write over the files that the project has already
    #[arg(long, global = true)]
    replace: bool,
    /// Do a dry run: print the report, and write nothing
    #[arg(long, global = true)]
    rehearse: bool,
}

#[derive(clap::Subcommand)]
enum Kind {
    /// Make a target and its interface from one SELECT: a drawing where that gives the same rows, or else a SQL step
    Sql {
        file: PathBuf,
        #[arg(long, value_name = "MODEL.DATASTORE")]
        target: DatastoreRef,
        /// The interface's name [default: the target's]
        #[arg(long)]
        name: Option<String>,
    },
    /// Bring in a dbt project, as `dbt compile --full-refresh` left it for dbt-duckdb
    Dbt {
        /// The project's folder, or the one with its manifest.json
        dir: PathBuf,
        /// A DuckDB file that holds its sources [default: the one that its profiles.yml names, or that is in its folder]
        #[arg(long, value_name = "FILE")]
        database: Vec<PathBuf>,
    },
    /// Bring in the models, mappings and packages of Oracle Data Integrator 11g or 12c
    Odi {
        /// Its XML exports, folders of them, or zips
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Where the report is written [default: odi-import.txt in the project, except in a rehearsal]
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
    },
}

pub fn import(store: &Store, engine: &Engine, args: &ImportArgs) -> Outcome {
    let imported = match &args.kind {
        Kind::Sql { file, target, name } => {
            let (shown, name) = (file.display().to_string(), name.as_ref().unwrap_or(&target.name));
            service::import_sql(engine, &shown, &query_in(file)?, name, target, args.replace)?
        }
        Kind::Dbt { dir, database } => service::import_dbt(engine, dir, database, "name it with --database")?,
        Kind::Odi { files, report } => return odi(store, engine, (files, report.as_deref()), args),
    };
    let overwritten = import::overwritten(&engine.without_context, &imported);
    if !overwritten.is_empty() && !args.replace {
        let files = listed(&overwritten);
        return Err(Error::Exists(format!(
            "nothing was imported, since that would write over {files}: --replace allows it"
        )));
    }
    write(store, &engine.without_context, imported, args)
}

/// What was edited is left out of it already, so there is nothing to stop for.
fn odi(store: &Store, engine: &Engine, (files, report): (&[PathBuf], Option<&Path>), args: &ImportArgs) -> Outcome {
    let imported = service::import_odi(engine, &service::odi_export_at(files)?, args.replace)?;
    let Some(place) = report.map(Path::to_owned).or((!args.rehearse).then(|| store.root().join(ImportReport::FILE)))
    else {
        return write(store, &engine.without_context, imported, args);
    };
    let absolute = std::path::absolute(&place).at(place.display())?;
    check::refuse_replacing(engine, &absolute, |used| {
        format!("the report can't be written to {}: {used}", place.display())
    })?;
    if files.iter().any(|it| it.canonicalize().is_ok_and(|it| place.canonicalize().is_ok_and(|place| it == place))) {
        return Err(Error::Usage(format!("the report can't be written to {}, which is imported", place.display())));
    }
    // It takes its place last, so a failed import leaves no report, and a report that can't be written no import.
    let mut file = temporary_beside(&place).at(place.display())?;
    file.write_all(harmless(&imported.report.to_string()).as_bytes()).at(place.display())?;
    let summary = imported.report.summary.clone();
    write(store, &engine.without_context, imported, args)?;
    file.persist(&place).at(place.display())?;
    say(&format!("{summary} The report is in {}.", report.unwrap_or(Path::new(ImportReport::FILE)).display()));
    Ok(true)
}

fn query_in(file: &Path) -> Result<String> {
    let opened = File::open(file).at(file.display())?;
    if opened.metadata().at(file.display())?.len() > query::MAX_BYTES as u64 {
        return Err(Error::TooLarge(format!(
            "{}: a query can't be over {} kB",
            file.display(),
            query::MAX_BYTES >> 10
        )));
    }
    // A pipe has no length, and the query's own check refuses one that is too long.
    read_to_string(opened.take(query::MAX_BYTES as u64 + 1)).at(file.display())
}

/// All of it, or nothing.
fn write(store: &Store, saved: &Project, imported: Imported, args: &ImportArgs) -> Outcome {
    let report = imported.report.to_string();
    let mut project = saved.clone();
    import::add(&mut project, imported).map_err(|why| Error::Failed(format!("nothing was imported: {why}")))?;
    let changes = format::changes(&project, saved).map_err(Error::Failed)?;
    if !args.rehearse {
        store.save(&changes)?;
    }
    print(&harmless(&report))?;
    say(&format!("{} {}.", if args.rehearse { "It would change" } else { "Changed" }, plural(changes.len(), "file")));
    Ok(true)
}
