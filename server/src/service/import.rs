//! Imports, with DuckDB to say what their columns are. None of them saves anything.

use std::fs;
use std::path::{Component, Path, PathBuf};

use starwright_core::api::{AskImport, ImportChange, Imported};
use starwright_core::compile::{Compiled, Options};
use starwright_core::design::import::dbt::{self, Disk, Manifest};
use starwright_core::design::import::{Binder, Refused, sql};
use starwright_core::flow::Flow;
use starwright_core::project::{Datastore, DatastoreRef, Location, Model, Project};

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::source;
use crate::warehouse::Session;

const MAX_MANIFEST_BYTES: u64 = 1 << 30;

struct Duckdb<'a>(&'a Engine, Session);

impl Binder for Duckdb<'_> {
    fn compile(&mut self, options: Options, flow: &Flow) -> Compiled {
        self.1.compile(options, flow, &[])
    }

    fn columns_on_data(&mut self, project: &Project, step: &str) -> Result<Vec<(String, String)>, String> {
        let columns = || {
            let engine = Engine { project: project.clone(), ..self.0.clone() };
            let flow = Flow::analyse(project, step, &engine.current_values()?);
            let (mut session, sources) = source::open_with_data(&engine, &flow)?;
            let query = session.compile(Options::default(), &flow, &sources).open_columns.unwrap_or_default();
            let pair = |row: Vec<Option<String>>| Some((row.first()?.clone()?, row.get(1)?.clone()?));
            Ok::<_, Error>(session.rows(&query)?.into_iter().filter_map(pair).collect())
        };
        columns().map_err(|error| format!("its PIVOT lists no values, and they can't be read: {error}"))
    }
}

fn compiling<T>(engine: &Engine, work: impl FnOnce(&Project, &mut dyn Binder) -> T) -> Result<T> {
    Ok(work(&engine.without_context, &mut Duckdb(engine, engine.open_for_types()?)))
}

/// `file` is what an error calls the query.
pub fn import_sql(
    engine: &Engine,
    file: &str,
    text: &str,
    name: &str,
    target: &DatastoreRef,
    replaces: bool,
) -> Result<Imported> {
    let imported = compiling(engine, |project, binder| sql::import(project, text, name, (target, replaces), binder))?;
    imported.map_err(|Refused { message, at }| match at {
        Some([line, column]) => Error::Failed(format!("{file}:{line}:{column}: {message}")),
        None => Error::Failed(format!("{file}: {message}")),
    })
}

pub fn import(engine: &Engine, AskImport { interface, change }: &AskImport) -> Result<Imported> {
    let imported = compiling(engine, |project, binder| match change {
        ImportChange::Paste(text) => sql::paste(project, interface, text, binder),
        ImportChange::Draw => sql::draw_it(project, interface, binder),
        ImportChange::ConvertToSql => sql::convert(project, interface, binder),
    })?;
    imported.map_err(|Refused { message, at }| match at {
        Some([line, column]) => Error::Usage(format!("line {line}, column {column}: {message}")),
        None => Error::Usage(message),
    })
}

/// `databases` are the files of dbt's, where those aren't in `folder`. `advice` says how to name them.
pub fn import_dbt(engine: &Engine, folder: &Path, databases: &[PathBuf], advice: &str) -> Result<Imported> {
    let folder = folder.canonicalize().at(folder.display())?;
    // It may be the folder that dbt writes to.
    let (file, folder) = match folder.parent().filter(|_| folder.join("manifest.json").is_file()) {
        Some(parent) if !folder.join("dbt_project.yml").exists() => (folder.join("manifest.json"), parent.to_owned()),
        Some(_) if !folder.join("target").exists() => (folder.join("manifest.json"), folder),
        _ => (folder.join("target/manifest.json"), folder),
    };
    let missing = |_| Error::NotFound(format!("there is no {}: compile the project with dbt first", file.display()));
    if fs::metadata(&file).map_err(missing)?.len() > MAX_MANIFEST_BYTES {
        return Err(Error::TooLarge(format!("{} is over {} GB", file.display(), MAX_MANIFEST_BYTES >> 30)));
    }
    let manifest = Manifest::parse(&fs::read_to_string(&file).at(file.display())?).at(file.display())?;
    let databases = databases.iter().map(|file| file.canonicalize().at(file.display())).collect::<Result<_>>()?;
    let disk = DbtFolder { engine, folder, databases, advice };
    compiling(engine, |project, binder| dbt::import(project, &manifest, &disk, binder))
}

struct DbtFolder<'a> {
    engine: &'a Engine,
    folder: PathBuf,
    databases: Vec<PathBuf>,
    advice: &'a str,
}

impl DbtFolder<'_> {
    /// From the project's folder. Both are canonical.
    fn relative(&self, path: &Path) -> String {
        let shared = self.engine.root.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let up = self.engine.root.components().skip(shared).map(|_| Component::ParentDir);
        let parts: Vec<_> =
            up.chain(path.components().skip(shared)).map(|it| it.as_os_str().to_string_lossy()).collect();
        if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
    }
}

impl Disk for DbtFolder<'_> {
    /// DuckDB names a database after its file.
    fn database(&self, name: &str) -> Result<String, String> {
        let is_named = |file: &&PathBuf| file.file_stem().is_some_and(|stem| stem == name);
        let beside = ["duckdb", "db", "ddb"].map(|ending| self.folder.join(format!("{name}.{ending}")));
        let file = self.databases.iter().find(is_named).or_else(|| beside.iter().find(|file| file.is_file()));
        file.map(|file| self.relative(file))
            .ok_or_else(|| format!("{name}.duckdb is not in dbt's folder: {}", self.advice))
    }

    fn find(&self, path: &str) -> Option<String> {
        Some(self.relative(&self.folder.join(path).canonicalize().ok()?))
    }

    fn text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.folder.join(path)).ok()?).into_owned())
    }

    fn reverse(&self, location: &Location, resource: &str) -> Result<Datastore, String> {
        let mut engine = self.engine.clone();
        let models = [("dbt".to_owned(), Model::new(location.clone()))].into();
        engine.project = Project { settings: engine.project.settings, models, ..Project::default() };
        let found = super::reverse(&engine, "dbt", &[resource.to_owned()]).map_err(|error| error.to_string())?;
        found.into_iter().next().map_or_else(|| Err(format!("there is no {resource}")), |it| it.datastore)
    }
}
