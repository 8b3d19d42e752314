//! Imports, with DuckDB to say what their columns are. None of them saves anything.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use starwright_core::api::{AskImport, ImportChange, Imported};
use starwright_core::compile::{Compiled, Options};
use starwright_core::design::import::dbt::{self, Disk, Manifest};
use starwright_core::design::import::odi::{self, Export};
use starwright_core::design::import::{Binder, Refused, sql};
use starwright_core::flow::Flow;
use starwright_core::project::{Database, Datastore, DatastoreRef, Location, Model, Project};

use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::source;
use crate::warehouse::{Access, Session};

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

pub(super) fn compiling<T>(engine: &Engine, work: impl FnOnce(&Project, &mut dyn Binder) -> T) -> Result<T> {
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

/// With `replaces`, it also writes over what was edited since an earlier import.
pub fn import_odi(engine: &Engine, export: &Export, replaces: bool) -> Result<Imported> {
    compiling(engine, |project, binder| odi::import(project, export, replaces, binder))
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
    let output = file.with_file_name("");
    let disk = DbtFolder { engine, folder, output, databases, has_one_database: manifest.has_one_database(), advice };
    compiling(engine, |project, binder| dbt::import(project, &manifest, &disk, binder))
}

struct DbtFolder<'a> {
    engine: &'a Engine,
    folder: PathBuf,
    /// The manifest's folder.
    output: PathBuf,
    databases: Vec<PathBuf>,
    has_one_database: bool,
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

    /// The one file of this database that the folder's profiles name. They are Jinja, so each of their words is tried,
    /// which also finds the default of an `env_var`.
    fn in_profiles(&self, name: &str) -> Option<String> {
        let profiles = self.text("profiles.yml")?;
        let lines = profiles.lines().filter_map(|line| line.split('#').next());
        let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"',{}()".contains(c)));
        let paths = words.filter(|word| is_named(Path::new(word), name) && self.folder.join(word).is_file());
        let mut files: BTreeSet<String> = paths.filter_map(|path| self.find(path)).collect();
        if files.len() == 1 { files.pop_first() } else { None }
    }
}

/// DuckDB names a database after its file.
fn is_named(file: &Path, database: &str) -> bool {
    file.file_stem().is_some_and(|stem| stem == database)
}

impl Disk for DbtFolder<'_> {
    fn database(&self, name: &str) -> Result<String, String> {
        let given = match &self.databases[..] {
            [only] if self.has_one_database => Some(only),
            all => all.iter().find(|file| is_named(file, name)),
        };
        if let Some(file) = given {
            return Ok(self.relative(file));
        }
        let mut beside = ["duckdb", "db", "ddb"].iter().map(|ending| format!("{name}.{ending}"));
        let found = self.in_profiles(name).or_else(|| beside.find_map(|file| self.find(&file)));
        found.ok_or_else(|| format!("{name}.duckdb is not in dbt's folder: {}", self.advice))
    }

    fn output(&self, path: &str, made_from: &[String]) -> Option<String> {
        let (file, changed) = (self.output.join(path), |file: &Path| fs::metadata(file).ok()?.modified().ok());
        let written = changed(&file);
        let is_current = made_from.iter().all(|source| changed(&self.folder.join(source)) <= written);
        if is_current { fs::read_to_string(file).ok() } else { None }
    }

    fn breaks_key(&self, database: &Database, resource: &str, columns: &[String]) -> Result<bool, String> {
        let ask = || {
            let source = source::connect(&self.engine.session_context(Access::None)?, database, false)?;
            source.rows(source.link.broken_key(source.catalogue(database)?.find(resource)?, columns))
        };
        ask().map(|rows| !rows.is_empty()).map_err(|error| error.to_string())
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
