//! A project in a temporary folder, with the models `src` (files in `data`) and `dw`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use signal_hook::consts::SIGKILL;
use starwright::engine::Engine;
use starwright::store::Store;
use starwright::warehouse::LockTimeout;
use starwright::{run, service};
use starwright_core::api::{AskRun, Run, Status};
use tempfile::TempDir;

pub use crate::player::said;
use crate::player::{self, NEW_PROJECT, Player};

pub struct Sandbox {
    folder: TempDir,
    takes_shortcuts: bool,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::taking_shortcuts(true)
    }

    pub fn taking_shortcuts(takes_shortcuts: bool) -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), takes_shortcuts };
        for (path, text) in NEW_PROJECT {
            sandbox.write(path, text);
        }
        sandbox
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn player(&self) -> Player<'_> {
        Player { settings: if self.takes_shortcuts { "" } else { "shortcuts: false\n" }, ..Player::new(self.root()) }
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.player().write(path, content.as_ref()).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap()
    }

    pub fn command(&self) -> Command {
        player::starwright(self.root())
    }

    /// With nothing of this machine's AWS configuration, and no proxy.
    pub fn command_without_aws(&self) -> Command {
        let mut command = self.command();
        let is_foreign = |name: &String| name.starts_with("AWS_") || name.to_lowercase().ends_with("_proxy");
        for name in std::env::vars().map(|(name, _)| name).filter(is_foreign) {
            command.env_remove(name);
        }
        command.env("AWS_CONFIG_FILE", self.root().join("aws/config"));
        command
    }

    pub fn cli(&self, args: &[&str]) -> Output {
        self.command().args(args).output().unwrap()
    }

    /// Runs a command that gets `kill -9` at this failpoint, counted from 1. If it has fewer, it must succeed.
    pub fn dies_at(&self, failpoint: u64, args: &[&str]) -> bool {
        let output = self.command().env("STARWRIGHT_FAILPOINT", failpoint.to_string()).args(args).output().unwrap();
        let has_died = output.status.signal() == Some(SIGKILL);
        assert!(has_died || output.status.success(), "{}: {}", output.status, said(&output));
        has_died
    }

    pub fn store(&self) -> Store {
        Store::find(self.root()).unwrap()
    }

    pub fn engine(&self) -> Engine {
        Engine::new(&self.store(), self.store().project().unwrap(), LockTimeout::After(Duration::from_secs(60)))
    }

    /// Runs everything in this process. Gives the first error, from the check or from a step.
    pub fn run(&self) -> Result<Run, String> {
        let engine = self.engine();
        let prepared = run::prepare(&engine, &AskRun::default(), None).map_err(|error| error.to_string())?;
        let run = run::execute(&engine, prepared, &mut |_| ()).unwrap();
        match run.steps.iter().find(|step| step.status == Status::Failed).map_or(&run.error, |step| &step.error) {
            Some(error) => Err(error.clone()),
            None => Ok(run),
        }
    }

    /// Each row with `|` between its values.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let rows = service::whole_query(&self.engine(), sql, service::QueryLimits::USUAL).unwrap().rows;
        rows.into_iter()
            .map(|row| row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join("|"))
            .collect()
    }

    /// Declares `src.s`, and loads all of it into a new `dw.t`. Gives the rows.
    pub fn copy(&self, datastore: &str) -> Result<Vec<String>, String> {
        let _ = fs::remove_file(self.root().join("warehouse.duckdb"));
        self.write("models/src/s.yaml", datastore);
        let project = self.store().project().unwrap();
        let columns = &project.datastores[&"src.s".parse().unwrap()].columns;
        let each = |value: &dyn Fn(&String) -> String| {
            columns.keys().map(|name| (name.clone(), value(name).into())).collect::<serde_json::Map<_, _>>()
        };
        let (types, mappings) = (each(&|it| columns[it].data_type.to_string()), each(&|it| format!("s.\"{it}\"")));
        self.write("models/dw/t.yaml", serde_json::json!({"columns": types}).to_string());
        let interface = serde_json::json!({
            "target": "dw.t", "sources": {"s": "src.s"}, "mappings": mappings, "load": {"strategy": "replace"}
        });
        self.write("interfaces/t.yaml", interface.to_string());
        self.run().map(|_| self.query("FROM dw.t"))
    }

    /// Declares `src.s` on `data/s.csv`, and an interface onto `dw.t` with a column `c0`, `c1`… of each given type
    /// and expression.
    pub fn map(&self, source_columns: &str, mappings: &[(&str, &str)]) {
        let lines = |line: &dyn Fn(&(&str, &str)) -> String| {
            mappings
                .iter()
                .enumerate()
                .map(|(i, m)| format!("  c{i}: {}\n", serde_json::json!(line(m))))
                .collect::<String>()
        };
        self.write("models/src/s.yaml", format!("columns: {{{source_columns}}}\n"));
        self.write("models/dw/t.yaml", format!("columns:\n{}", lines(&|(data_type, _)| data_type.to_string())));
        let mappings = lines(&|(_, expression)| expression.to_string());
        self.write(
            "interfaces/t.yaml",
            format!("target: dw.t\nsources: {{s: src.s}}\nmappings:\n{mappings}load: {{strategy: replace}}\n"),
        );
    }
}

/// Starts a server with `./x database`, and gives its address. It stops when the child's input is closed.
pub fn lend<T: serde::de::DeserializeOwned>(kind: &str) -> (T, Child) {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../x"));
    let mut child = command.args(["database", kind]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
    (serde_json::from_str(&line.unwrap_or_else(|| panic!("`./x database {kind}` failed")).unwrap()).unwrap(), child)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

pub fn is_thorough() -> bool {
    std::env::var_os("THOROUGH").is_some()
}

/// The numbers of the statements at which a test injects a failure.
pub fn failing_statements() -> impl Iterator<Item = u64> {
    (0..).step_by(if is_thorough() { 1 } else { 7 })
}

pub fn seeds(shortcuts: bool) -> std::ops::Range<u64> {
    match std::env::var("SEEDS").ok().and_then(|seeds| seeds.parse().ok()) {
        Some(seeds) => 0..seeds,
        None if shortcuts || is_thorough() => 0..3,
        None => 1..2,
    }
}

/// Makes a test of each name with shortcuts and one without. The expression is a function of whether they are on.
macro_rules! both_ways {
    ($($name:ident: $test:expr),+ $(,)?) => {$(
        mod $name {
            use super::*;

            #[test]
            fn with_shortcuts() {
                $test(true);
            }

            #[test]
            fn without_shortcuts() {
                $test(false);
            }
        }
    )+};
}

pub(crate) use both_ways;
