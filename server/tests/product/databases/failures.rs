//! What goes wrong with a source, what changes in it during a read, and where its password must not be.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Child;
use std::time::Duration;

use starwright_core::project::System;

use super::{Source, assert_has};
use crate::support::said;

const SERVERS: [System; 3] = [System::Postgres, System::Mysql, System::Odbc];

pub(super) fn loaded(system: System) -> Source {
    with_a_load(Source::new(system, ""))
}

fn with_a_load(source: Source) -> Source {
    source.sql("CREATE TABLE t (id int, name varchar(100)); INSERT INTO t VALUES (1, 'a');");
    source.loaded();
    source.sql("INSERT INTO t VALUES (2, 'b');");
    source
}

#[track_caller]
pub(super) fn assert_fails(source: &Source, cause: &str) {
    assert_has(&source.ends(1, &["run"]), &["model `db`", cause]);
    assert_eq!(source.project.query("FROM dw.t"), ["1|a"]);
}

pub(super) fn has_password(folder: &std::path::Path) -> bool {
    let has = |path: std::path::PathBuf| match path.is_dir() {
        true => has_password(&path),
        false => std::fs::read(path).unwrap().windows(6).any(|bytes| bytes == b"s3cret"),
    };
    std::fs::read_dir(folder).unwrap().any(|entry| has(entry.unwrap().path()))
}

#[test]
fn a_bad_connection_names_its_cause_and_not_its_password() {
    for system in SERVERS {
        let mut source = loaded(system);
        let good = source.secret.clone();
        source.ends(0, &["sql", "t"]);
        source.secret = good.replace("s3cret", "s3cret-wrong");
        assert_fails(&source, if system == System::Mysql { "Access denied" } else { "password authentication failed" });
        source.ends(1, &["tables", "db"]);
        let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        source.secret = good.replace(&source.server.port.to_string(), &closed.to_string());
        assert_fails(&source, if system == System::Mysql { "Can't connect" } else { "Connection refused" });
        source.secret = "s3cret".to_owned();
        assert_fails(&source, "DB_URL must look like");
        source.secret.clear();
        assert_fails(&source, "DB_URL is not set");
        assert_has(&source.ends(0, &["check"]), &["models/db.yaml:1", "DB_URL is not set"]);
        assert!(!has_password(source.project.root()));
    }
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let (mut source, silent) = (loaded(System::Mysql), TcpListener::bind("127.0.0.1:0").unwrap());
    source.secret =
        source.secret.replace(&source.server.port.to_string(), &silent.local_addr().unwrap().port().to_string());
    assert_fails(&source, "has not answered");
}

#[test]
fn a_connection_in_a_project_file_is_refused_unseen() {
    let source = Source::new(System::Duckdb, "");
    for model in
        ["postgres: {url_from: 'postgres://me:s3cret@db/x'}", "mysql: mysql://me:s3cret@db/x", "odbc: DSN=a;Pwd=s3cret"]
    {
        source.project.write("models/db.yaml", model);
        assert_has(&source.ends(1, &["check"]), &["models/db.yaml"]);
    }
}

#[test]
fn a_dropped_column_or_table_fails_the_step() {
    for &system in System::ALL {
        let source = loaded(system);
        source.sql("ALTER TABLE t DROP COLUMN name;");
        assert_fails(&source, "there is no column `name`");
        source.sql("DROP TABLE t;");
        assert_fails(&source, "there is no table or view `t`");
    }
}

#[test]
fn a_database_file_is_only_read() {
    for system in [System::Sqlite, System::Duckdb] {
        let source = loaded(system);
        let file = source.project.root().join("source.db");
        let before = std::fs::read(&file).unwrap();
        source.ends(0, &["export", "db.t", "out.csv"]);
        assert_eq!(std::fs::read(&file).unwrap(), before);
        source.project.write("source.db", "not a database, whatever its name says");
        assert_fails(&source, "database");
        std::fs::remove_file(&file).unwrap();
        assert_fails(&source, "there is no file source.db");
        assert!(!file.exists());
    }
    let source = loaded(System::Duckdb);
    source.sql(&format!(
        "DROP TABLE t; CREATE VIEW t AS SELECT 1 AS id, content AS name FROM read_text('{}/starwright.yaml');",
        source.project.root().display()
    ));
    assert_fails(&source, "disabled");
    source.project.write("models/db.yaml", "duckdb: ./warehouse.duckdb");
    assert_fails(&source, "is the warehouse");
}

#[test]
fn a_view_cannot_write_to_postgres() {
    let source = loaded(System::Postgres);
    source.sql("DROP TABLE t; CREATE SEQUENCE s; GRANT ALL ON s TO tester; CREATE VIEW t AS SELECT nextval('s')::int AS id, text 'a' AS name;");
    assert_fails(&source, "read-only transaction");
}

#[test]
fn an_extension_comes_from_the_folder_or_from_where_duckdb_installs_it() {
    let source = loaded(System::Postgres);
    let (home, file) = (source.project.root(), "postgres_scanner.duckdb_extension");
    assert_has(
        &said(&source.command(&["run"]).env("STARWRIGHT_EXTENSIONS", home).output().unwrap()),
        &["model `db`", file],
    );
    source.project.write(file, "unsigned");
    assert_has(
        &said(&source.command(&["run"]).env("STARWRIGHT_EXTENSIONS", home).output().unwrap()),
        &["could not be loaded"],
    );

    let ask = "SELECT version() || '/' || platform FROM pragma_platform()";
    let build: String = duckdb::Connection::open_in_memory().unwrap().query_row(ask, [], |row| row.get(0)).unwrap();
    let installed = std::fs::read(format!("{}/{file}", source.server.extensions)).unwrap();
    source.project.write(&format!(".duckdb/extensions/{build}/{file}"), installed);
    let output = source.command(&["run"]).env_remove("STARWRIGHT_EXTENSIONS").env("HOME", home).output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
}

/// The view `t` gives many rows and then waits, for as long as the client that this gives is there.
fn stall(source: &Source) -> Child {
    let script = match source.server.is_mysql() {
        true => format!(
            "DROP TABLE t; CREATE TABLE d (i int); INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
            CREATE VIEW t AS SELECT if(a.i + b.i + c.i + e.i = 36, get_lock('{0}', 600), 1) AS id, repeat('x', 100) AS name
            FROM d a, d b, d c, d e; SELECT get_lock('{0}', 600);\n",
            source.name
        ),
        false => "DROP TABLE t; CREATE VIEW t AS SELECT i AS id, CASE i WHEN 10000 THEN pg_advisory_xact_lock_shared(1)::text ELSE repeat('x', 100) END AS name
            FROM generate_series(1, 10000) i; SELECT pg_advisory_lock(1);\n"
            .to_owned(),
    };
    hold(source, &script)
}

/// Runs a script whose last statement prints a line, and keeps its connection.
fn hold(source: &Source, script: &str) -> Child {
    let mut client = source.client();
    client.stdin.as_ref().unwrap().write_all(script.as_bytes()).unwrap();
    BufReader::new(client.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    client
}

/// The number of the run's connection, once it waits for a lock.
fn waiting(source: &Source, run: &mut Child) -> String {
    let ask = match source.server.is_mysql() {
        true => "SELECT id FROM information_schema.processlist WHERE db = database() AND state = 'User lock'",
        false => "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
    };
    loop {
        assert!(run.try_wait().unwrap().is_none(), "the run has ended");
        match source.sql(ask) {
            none if none.is_empty() => std::thread::sleep(Duration::from_millis(100)),
            number => return number,
        }
    }
}

#[test]
fn a_connection_cut_in_mid_read_fails_the_step() {
    for system in SERVERS {
        let source = loaded(system);
        let (mut holder, mut run) = (stall(&source), source.command(&["run"]).spawn().unwrap());
        let number = waiting(&source, &mut run);
        source.sql(&if system == System::Mysql {
            format!("KILL {number}")
        } else {
            format!("SELECT pg_terminate_backend({number})")
        });
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", said(&output));
        assert_has(&said(&output), &["model `db`", "connection"]);
        assert_eq!(source.project.query("FROM dw.t"), ["1|a"]);
        holder.wait().unwrap();
    }
}

#[test]
fn a_step_sees_one_state_through_two_models() {
    for source in SERVERS.map(loaded).into_iter().chain([with_a_load(Source::mariadb_by_odbc(""))]) {
        source.sql("CREATE TABLE u (id int); INSERT INTO u VALUES (1);");
        source.project.write("models/other.yaml", source.project.read("models/db.yaml"));
        source.ends(0, &["reverse", "other", "u"]);
        let body = "sources: {t: db.t, u: other.u}\njoins: [{left: t, right: u, kind: cross}]\nfilters: [t.id + length(t.name) > 0]\nmappings: {id: u.id}\ndistinct: true";
        source.interface("v", "columns: {id: INTEGER}", body, "strategy: replace");
        let (mut holder, mut run) = (stall(&source), source.command(&["run", "v"]).spawn().unwrap());
        waiting(&source, &mut run);
        source.sql("UPDATE u SET id = 2;");
        holder.wait().unwrap();
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", said(&output));
        assert_eq!(source.project.query("FROM dw.v"), ["1"], "{:?}", source.system);
    }
}

#[test]
fn a_table_that_is_being_refilled_is_not_read_as_empty() {
    const REFILL: &str = "TRUNCATE t; INSERT INTO t VALUES (3, 'c');";
    const BEHIND: &str = "ALTER TABLE t RENAME TO u; CREATE FUNCTION rows() RETURNS SETOF u SECURITY DEFINER \
        LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM u; END'; CREATE VIEW t AS SELECT * FROM rows();";
    const SWAP: &str = "DROP TABLE t; CREATE TABLE t AS SELECT 3 AS id, text 'c' AS name;";
    const BY_COLUMN: &str = "CREATE USER by_column PASSWORD 'by_column'; GRANT SELECT (id, name) ON t TO by_column;";
    for (system, before, change) in [
        (System::Postgres, "", REFILL),
        (System::Postgres, BY_COLUMN, REFILL),
        (System::Postgres, BEHIND, "TRUNCATE u; INSERT INTO u VALUES (3, 'c');"),
        (System::Postgres, "", SWAP),
        (System::Odbc, "", REFILL),
    ] {
        let mut source = loaded(system);
        source.sql(before);
        if before == BY_COLUMN {
            source.secret += "?user=by_column&password=by_column";
        }
        let mut holder = hold(&source, &format!("BEGIN; {change} SELECT 1;\n"));
        let mut run = source.command(&["run"]).spawn().unwrap();
        waiting(&source, &mut run);
        holder.stdin.as_ref().unwrap().write_all(b"COMMIT;\n").unwrap();
        holder.wait().unwrap();
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{before} {change}: {}", said(&output));
        assert_eq!(source.project.query("FROM dw.t"), ["3|c"], "{system:?} {before} {change}");
    }
}
