//! What is particular to a warehouse in a DuckLake. `./x cases ducklake` plays the cases there.

mod faults;
mod local;
mod moving;
mod turns;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use serde::Deserialize;

use crate::player::Player;
use crate::support::{Sandbox, assert_has, lend, said};

const LOCAL: &str = "warehouse: {ducklake: {catalog: lake.sqlite, files: lake}}\n";
const PROJECT: &str = "format: 1\nname: case\n";
/// For a script. Its rows are yet to be loaded.
const PEOPLE: &str = "--- data/c.csv
id,email
1,aaa-ann@example.org
2,bo@example.org
--- models/src/c.yaml
columns: {id: INTEGER, email: VARCHAR}
--- models/dw/c.yaml
columns:
  k: {type: BIGINT, role: surrogate_key}
  id: {type: INTEGER, role: natural_key}
  email: {type: VARCHAR, personal: true}
--- interfaces/c.yaml
target: dw.c
sources: {c: src.c}
mappings: {id: c.id, email: c.email}
load: {strategy: dimension}
";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    url: String,
    client: Vec<String>,
    bucket: String,
    env: BTreeMap<String, String>,
    extensions: String,
}

struct Server {
    address: Address,
    lender: Mutex<Child>,
}

impl Server {
    fn start(kind: &str) -> Self {
        let (address, lender) = lend(kind);
        Self { address, lender: Mutex::new(lender) }
    }

    /// To `kill` or to `start`.
    fn tell(&self, what: &str) {
        let mut lender = self.lender.lock().unwrap();
        writeln!(lender.stdin.as_mut().unwrap(), "{what}").unwrap();
        assert_eq!(BufReader::new(lender.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "done");
    }
}

struct Servers {
    postgres: Server,
    s3: Server,
}

static EXTENSIONS: LazyLock<String> = LazyLock::new(|| Server::start("extensions").address.extensions);
/// A test that stops one has them to itself.
static SERVERS: LazyLock<RwLock<Servers>> = LazyLock::new(|| {
    LazyLock::force(&EXTENSIONS);
    RwLock::new(Servers { postgres: Server::start("postgres"), s3: Server::start("s3") })
});

fn servers() -> RwLockReadGuard<'static, Servers> {
    SERVERS.read().unwrap_or_else(PoisonError::into_inner)
}

/// A project that loads a lake, in a folder of its own.
struct Machine {
    project: Sandbox,
    settings: String,
    env: Vec<(String, String)>,
}

impl Machine {
    fn new(settings: &str, mut env: Vec<(String, String)>) -> Self {
        env.push(("STARWRIGHT_EXTENSIONS".to_owned(), EXTENSIONS.clone()));
        let project = Sandbox::new();
        project.write("starwright.yaml", [PROJECT, settings].concat());
        Self { project, settings: settings.to_owned(), env }
    }

    fn local() -> Self {
        Self::new(LOCAL, Vec::new())
    }

    fn on(Servers { postgres, s3 }: &Servers) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let (name, Address { client, url, .. }) =
            (format!("lake_{}", MADE.fetch_add(1, Ordering::Relaxed)), &postgres.address);
        let create = format!("CREATE DATABASE {name} OWNER tester");
        assert!(
            Command::new(&client[0]).args(&client[1..]).args(["-c", &create, "postgres"]).status().unwrap().success()
        );
        let files = format!("s3://{}/{name}", s3.address.bucket);
        let env = s3.address.env.clone().into_iter().chain([("LAKE_URL".to_owned(), format!("{url}/{name}"))]);
        Self::new(&format!("warehouse: {{ducklake: {{catalog_from: LAKE_URL, files: '{files}'}}}}\n"), env.collect())
    }

    /// One with the same lake on servers, and its own history.
    fn another(&self) -> Self {
        Self::new(&self.settings, self.env.clone())
    }

    /// As any other program with DuckDB does.
    fn attach(&self, access: &str) -> duckdb::Connection {
        let (other, env) = (duckdb::Connection::open_in_memory().unwrap(), BTreeMap::from_iter(self.env.clone()));
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        let load = |name| other.execute_batch(&format!("LOAD '{}/{name}.duckdb_extension'", *EXTENSIONS)).unwrap();
        let catalog = if let Some(url) = env.get("LAKE_URL") {
            ["postgres_scanner", "httpfs"].into_iter().for_each(load);
            let [id, key, host] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"]
                .map(|name| quoted(env[name].trim_start_matches("http://")));
            let store = format!("KEY_ID {id}, SECRET {key}, ENDPOINT {host}, URL_STYLE 'path', USE_SSL false");
            other.execute_batch(&format!("SET http_proxy = ''; CREATE SECRET (TYPE s3, {store})")).unwrap();
            format!("ducklake:postgres:{url}")
        } else {
            load("sqlite_scanner");
            format!("ducklake:sqlite:{}/lake.sqlite", self.project.root().display())
        };
        load("ducklake");
        other.execute_batch(&format!("ATTACH {} AS lake ({access})", quoted(&catalog))).unwrap();
        other
    }

    fn erasures_folder(&self) -> std::path::PathBuf {
        let warehouse = self.project.store().project().unwrap().settings.warehouse().path();
        self.project.root().join(warehouse).with_extension("starwright").join("erasures")
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command_without_aws();
        command.envs(self.env.clone()).args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn ends(&self, status: i32, args: &[&str]) -> String {
        ends(status, self.command(args).spawn().unwrap())
    }

    #[track_caller]
    fn query(&self, sql: &str) -> Vec<String> {
        self.ends(0, &["query", sql, "--format", "csv"]).lines().skip(1).map(str::to_owned).collect()
    }

    #[track_caller]
    fn play(&self, script: &str) {
        let env = Vec::from_iter(self.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let player = Player { settings: &self.settings, env: &env, ..self.project.player() };
        player.play(script).unwrap_or_else(|why| panic!("{why}"));
    }

    /// `dw.a` is merged from a file, with a check, and `dw.b` is replaced from `dw.a`.
    fn with_two_steps(self) -> Self {
        let constraints = "constraints: {pk: {primary_key: [id]}, positive: {check: n > 0}}";
        self.project.write("models/src/s.yaml", "columns: {id: INTEGER, n: INTEGER}");
        self.project.write("models/dw/a.yaml", format!("columns: {{id: INTEGER, n: INTEGER}}\n{constraints}"));
        self.project.write("models/dw/b.yaml", "columns: {id: INTEGER, n: INTEGER}");
        for (name, source, load) in [("a", "src.s", "merge, max_rejects: 1"), ("b", "dw.a", "replace")] {
            let body = format!("target: dw.{name}\nsources: {{s: {source}}}\nmappings: {{id: s.id, n: s.n}}");
            self.project.write(&format!("interfaces/{name}.yaml"), format!("{body}\nload: {{strategy: {load}}}"));
        }
        self.deliver(1);
        self
    }

    /// Day N has N hundred rows, each with that number, and one reject.
    fn deliver(&self, day: usize) {
        let rows: String = (1..=day * 100).map(|id| format!("{id},{day}\n")).collect();
        self.project.write("data/s.csv", format!("id,n\n0,-{day}\n{rows}"));
    }

    /// The day that each of the two tables has. Neither may have part of one.
    #[track_caller]
    fn days(&self) -> [usize; 2] {
        let day = |table| {
            format!(
                "SELECT if(min(n) = max(n) AND count(*) = n_max * 100, n_max, -1) FROM dw.{table}, (SELECT max(n) AS n_max FROM dw.{table}) GROUP BY n_max"
            )
        };
        let row = self.query(&format!("SELECT ({}), ({})", day("a"), day("b"))).concat();
        let days: Result<Vec<usize>, _> = row.split(',').map(str::parse).collect();
        days.unwrap_or_else(|_| panic!("a table has part of a day: {row}")).try_into().unwrap()
    }

    /// Starts a run, and waits until it has stalled just before it commits that step.
    fn stall_in(&self, step: &str) -> Stalled {
        let mut run = self.command(&["run"]).env("STARWRIGHT_STALL", step).spawn().unwrap();
        let state = |id: u32| Command::new("ps").args(["-o", "stat=", "-p", &id.to_string()]).output().unwrap().stdout;
        while !state(run.id()).trim_ascii().starts_with(b"T") {
            if run.try_wait().unwrap().is_some() {
                panic!("it never stalled: {}", said(&run.wait_with_output().unwrap()));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Stalled(Some(run))
    }
}

/// It gets `kill -9` when it is dropped.
struct Stalled(Option<Child>);

impl Stalled {
    #[track_caller]
    fn wakes_and_ends(mut self, status: i32) -> String {
        let run = self.0.take().unwrap();
        assert!(Command::new("kill").args(["-CONT", &run.id().to_string()]).status().unwrap().success());
        ends(status, run)
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|run| drop(run.kill().and_then(|()| run.wait())));
    }
}

/// Gives what it said, in which there is no password or key.
#[track_caller]
fn ends(status: i32, command: Child) -> String {
    let output = command.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{}", said(&output));
    assert!(!said(&output).contains("s3cret"), "{}", said(&output));
    said(&output)
}
