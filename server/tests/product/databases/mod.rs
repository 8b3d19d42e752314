//! Source databases, on real servers that `./x database` installs, starts, and stops when this process ends.

mod delivery;
mod failures;
mod files;
mod freshness;
mod mysql;
mod postgres;
mod pushdown;
mod reverse;
mod trino;
mod types;
mod watermark;

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Deserialize;
use starwright_core::project::System;

use crate::support::{Sandbox, assert_has, lend, said};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Server {
    port: u16,
    url: String,
    password: String,
    client: Vec<String>,
    log: String,
    data: String,
    extensions: String,
    secure_port: u16,
    certificate: String,
    token: String,
}

impl Server {
    fn is_mysql(&self) -> bool {
        self.url.starts_with("mysql")
    }
}

static POSTGRES: LazyLock<(Server, Child)> = LazyLock::new(|| start("postgres"));
static MYSQL: LazyLock<(Server, Child)> = LazyLock::new(|| start("mysql"));
/// It has TLS, with a certificate that it has made for itself.
static MYSQL_9: LazyLock<(Server, Child)> = LazyLock::new(|| start("mysql9"));
static TRINO: LazyLock<(Server, Child)> = LazyLock::new(|| start("trino"));
static NONE: LazyLock<(Server, Child)> = LazyLock::new(|| start("extensions"));

fn start(kind: &str) -> (Server, Child) {
    if kind != "extensions" {
        // So that only one installs what is missing.
        LazyLock::force(&NONE);
    }
    lend(kind)
}

/// A project whose model `db` is a new, empty database.
struct Source {
    project: Sandbox,
    system: System,
    server: &'static Server,
    name: String,
    /// What the model's variable holds.
    secret: String,
}

impl Source {
    fn new(system: System, script: &str) -> Self {
        let server = match system {
            System::Postgres | System::Odbc => &POSTGRES.0,
            System::Mysql => &MYSQL.0,
            System::Trino => return Self::in_trino("lake", script),
            System::Sqlite | System::Duckdb => &NONE.0,
        };
        Self::on(server, system, "", script)
    }

    fn in_trino(catalog: &str, script: &str) -> Self {
        Self::on(&TRINO.0, System::Trino, catalog, script)
    }

    /// `options` are for `CREATE DATABASE`, or name Trino's catalogue.
    fn on(server: &'static Server, system: System, options: &str, script: &str) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("case_{}", MADE.fetch_add(1, Ordering::Relaxed));
        let in_trino = format!("trino: {{url_from: DB_URL, catalog: {options}, schema: {name}}}");
        let model = match system {
            System::Trino => &in_trino,
            System::Postgres => "postgres: {url_from: DB_URL}",
            System::Odbc => "odbc: {connection_from: DB_URL}",
            System::Mysql => "mysql: {url_from: DB_URL}",
            System::Sqlite => "sqlite: source.db",
            System::Duckdb => "duckdb: source.db",
        };
        let Server { url, port, password, .. } = server;
        let (driver, first) = if server.is_mysql() { ("MariaDB", "mysql") } else { ("PostgreSQL", "postgres") };
        let secret = match system {
            System::Odbc => format!(
                "Driver={{{driver} Unicode}};Server=127.0.0.1;Port={port};Database={name};Uid=tester;Pwd={password}"
            ),
            System::Trino => url.clone(),
            _ => format!("{url}/{name}"),
        };
        let mut source = Self { project: Sandbox::new(), system, server, name: first.to_owned(), secret };
        let name = if system == System::Trino { format!("{options}.{name}") } else { name };
        if !system.is_file() {
            let create =
                if system == System::Trino { format!("SCHEMA {name}") } else { format!("DATABASE {name} {options}") };
            source.sql(&format!("CREATE {create}"));
        }
        source.name = name;
        source.project.write("models/db.yaml", model);
        source.sql(script);
        source
    }

    fn mariadb_by_odbc(script: &str) -> Self {
        Self::on(&MYSQL.0, System::Odbc, "", script)
    }

    /// A server's client, which runs its input.
    fn client(&self) -> Child {
        let mut command = Command::new(&self.server.client[0]);
        command
            .env("PGCLIENTENCODING", "UTF8")
            .args(&self.server.client[1..])
            .arg(&self.name)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn sql(&self, script: &str) -> String {
        let file = self.project.root().join("source.db");
        match self.system {
            System::Sqlite => rusqlite::Connection::open(file).unwrap().execute_batch(script).unwrap(),
            System::Duckdb => duckdb::Connection::open(file).unwrap().execute_batch(script).unwrap(),
            System::Trino => return trino::run(self, script),
            _ => {
                let mut client = self.client();
                client.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
                let output = client.wait_with_output().unwrap();
                assert!(output.status.success(), "{script}");
                return said(&output).trim().to_owned();
            }
        }
        String::new()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command();
        command.args(args).env("DB_URL", &self.secret).env("STARWRIGHT_EXTENSIONS", &self.server.extensions);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn ends(&self, status: i32, args: &[&str]) -> String {
        let output = self.command(args).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{:?} {args:?}: {}", self.system, said(&output));
        assert!(!said(&output).contains("s3cret"), "{}", said(&output));
        said(&output)
    }

    /// Declares `dw.NAME` and its interface. `body` has the interface's sources, joins, filters and mappings.
    fn interface(&self, name: &str, columns: &str, body: &str, load: &str) {
        self.project.write(&format!("models/dw/{name}.yaml"), columns);
        self.project
            .write(&format!("interfaces/{name}.yaml"), format!("target: dw.{name}\n{body}\nload: {{{load}}}\n"));
    }

    /// Loads every column of the reversed `db.t` into `dw.t`, in the same types.
    fn copy(&self) {
        let datastore = self.project.store().project().unwrap().datastores[&"db.t".parse().unwrap()].clone();
        let all = |line: &dyn Fn(&str, String) -> String| {
            datastore.columns.iter().map(|(name, it)| line(name, it.data_type.to_string())).collect::<String>()
        };
        let columns = format!("columns:\n{}", all(&|name, own| format!("  {name}: '{own}'\n")));
        let body = format!("sources: {{t: db.t}}\nmappings:\n{}", all(&|name, _| format!("  {name}: t.{name}\n")));
        self.interface("t", &columns, &body, "strategy: replace, max_rejects: unlimited");
    }

    /// Reverses `t`, and loads all of it. Gives the rows.
    fn loaded(&self) -> Vec<String> {
        self.ends(0, &["reverse", "db", "t"]);
        self.copy();
        self.ends(0, &["run"]);
        self.project.query("FROM dw.t ORDER BY ALL")
    }

    /// The ids of the rows of `db.t` that pass a filter, which must be sent to the source.
    fn passing(&self, filter: &str) -> Vec<String> {
        let body = format!("sources: {{t: db.t}}\nfilters: [{}]\nmappings: {{id: t.id}}", serde_json::json!(filter));
        self.interface("f", "columns: {id: INTEGER}", &body, "strategy: replace, max_rejects: unlimited");
        self.ends(0, &["run", "f"]);
        let run = self.project.engine().history().unwrap().latest(1, None).unwrap()[0].id;
        let step = self.project.engine().history().unwrap().run(run).unwrap().steps.remove(0);
        assert!(step.statements.iter().any(|it| it.id == "read.database" && it.sql.contains("\nWHERE ")), "{filter}");
        self.project.query("FROM dw.f ORDER BY id")
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.server.log).unwrap()).into_owned()
    }
}
