//! The server, the command line and other programs at one warehouse.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::served::Served;
use crate::support::{Sandbox, said};

const ENDLESS: &str = "SELECT sum(range % 7) AS n FROM range(1000000000000000)";

/// `dw.t` is loaded, and the interface `endless` never ends.
fn loaded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "n\n1\n2\n");
    sandbox.map("n: INTEGER", &[("INTEGER", "n")]);
    sandbox.run().unwrap();
    let connection = duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap();
    let parquet = sandbox.root().join("data/p.parquet");
    connection
        .execute_batch(&format!("CREATE VIEW dw.v AS {ENDLESS}; COPY (SELECT 7 AS n) TO '{}'", parquet.display()))
        .unwrap();
    sandbox.write("models/src/p.yaml", "columns: {n: INTEGER}\n");
    sandbox.write("models/dw/v.yaml", "columns: {n: HUGEINT}\n");
    sandbox.write("models/dw/u.yaml", "columns: {n: HUGEINT}\n");
    sandbox.write(
        "interfaces/endless.yaml",
        "target: dw.u\nsources: {v: dw.v}\nmappings: {n: v.n}\nload: {strategy: replace}\n",
    );
    sandbox
}

fn until(mut is_so: impl FnMut() -> bool) {
    assert!(
        (0..6_000).any(|_| is_so() || {
            std::thread::sleep(Duration::from_millis(10));
            false
        }),
        "it never came about"
    );
}

fn start_endless_run(server: &Served) {
    let id = server.post("/api/runs", json!({"select": ["endless"]})).json()["id"].clone();
    until(|| server.send(&format!("GET /api/runs/{id}"), &[], "").json()["steps"][0]["status"] == "running");
}

fn start_endless_query(sandbox: &Sandbox, server: &Served) -> TcpStream {
    let (mut client, body) = (TcpStream::connect(&server.address).unwrap(), json!({"sql": ENDLESS}).to_string());
    let head = format!("host: {}\r\ncontent-type: application/json\r\ncontent-length: {}", server.address, body.len());
    write!(client, "POST /api/query HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    until(|| sandbox.root().join("warehouse.starwright/holder").exists());
    client
}

#[test]
fn pages_read_the_warehouse_during_the_server_s_load_and_a_query_gains_nothing_by_it() {
    let sandbox = loaded();
    sandbox.write(
        "interfaces/both.yaml",
        "sources: {p: src.p, t: dw.t}\njoins: [{left: p, right: t, kind: cross}]\nmappings: {n: p.n}\n",
    );
    let server = Served::new(&sandbox, &[], &[]);
    start_endless_run(&server);
    assert_eq!(server.post("/api/rows", json!({"datastore": "dw.t", "limit": 9})).json()["total"], 2);
    let samples = server.post("/api/samples", json!({"interface": "both"})).json();
    assert_eq!((&samples[0]["rows"]["Ok"]["rows"], &samples[1]["rows"]["Ok"]["total"]), (&json!([["7"]]), &json!(2)));
    assert_eq!(server.post("/api/query", json!({"sql": "SELECT sum(c0) FROM dw.t"})).json()["rows"], json!([["3"]]));
    assert!(
        server.post("/api/export", json!({"of": {"datastore": "dw.t"}, "format": "csv"})).body.ends_with("c0\n1\n2\n")
    );
    let file = sandbox.root().canonicalize().unwrap().join("data/s.csv");
    for sql in ["FROM 'FILE'", "DESCRIBE 'FILE'", "FROM read_text('FILE')", "COPY dw.t TO 'FILE'", "DELETE FROM dw.t"] {
        let reply = server.post("/api/query", json!({"sql": sql.replace("FILE", &file.to_string_lossy())}));
        assert!(reply.status == 422 && reply.body.contains("a query"), "{sql}: {}", reply.body);
    }
}

#[test]
fn a_later_run_says_which_run_it_waits_for_and_goes_on_when_that_is_gone() {
    let sandbox = loaded();
    let server = Served::new(&sandbox, &[], &[]);
    start_endless_run(&server);
    let mut later = sandbox.command().args(["run", "t"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(later.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.starts_with("Waiting: run 2 (process "), "{line}");
    drop(server);
    assert!(later.wait().unwrap().success());
}

#[test]
fn readers_don_t_queue_and_a_query_stops_when_its_client_has_gone() {
    let sandbox = loaded();
    let server = Served::new(&sandbox, &[], &[]);
    let client = start_endless_query(&sandbox, &server);
    assert_eq!(server.post("/api/query", json!({"sql": "SELECT count(*) FROM dw.t"})).json()["rows"], json!([["2"]]));
    let mut run = sandbox.command().args(["run", "t"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(run.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.starts_with("Waiting: a query or preview"), "{line}");
    drop(client);
    // This waits for less time than the query may take.
    assert_eq!(server.post("/api/rows", json!({"datastore": "dw.t", "limit": 9})).status, 200);
    assert!(run.wait().unwrap().success());
}

#[test]
fn an_idle_server_leaves_the_warehouse_to_the_command_line_and_to_others_who_are_then_named() {
    let sandbox = loaded();
    let server = Served::new(&sandbox, &[], &[]);
    let count = || server.post("/api/query", json!({"sql": "SELECT count(*) FROM dw.t"}));
    assert_eq!(count().json()["rows"], json!([["2"]]));
    sandbox.write("data/s.csv", "n\n1\n2\n3\n");
    assert!(sandbox.cli(&["run", "t"]).status.success());
    assert_eq!(count().json()["rows"], json!([["3"]]));

    let _other = duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap();
    let program = std::env::current_exe().unwrap().file_name().unwrap().to_string_lossy().into_owned();
    let named = format!("{program} (PID {}): close it there", std::process::id());
    let reply = count();
    assert!(reply.status == 423 && reply.body.contains(&named), "{}", reply.body);
    let output = sandbox.cli(&["run", "t"]);
    assert!(output.status.code() == Some(1) && said(&output).contains(&named), "{}", said(&output));
}

#[test]
fn an_index_is_built_beside_readers_that_still_see_the_old_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", format!("n\n{}", (0..20_000).map(|n| format!("{n}\n")).collect::<String>()));
    sandbox.map("n: INTEGER", &[("INTEGER", "n")]);
    sandbox.run().unwrap();
    let plain = sandbox.read("models/dw/t.yaml");
    let server = Served::new(&sandbox, &[], &[]);
    sandbox
        .write("models/dw/t.yaml", format!("{plain}constraints: {{pk: {{primary_key: [c0], in_database: true}}}}\n"));
    let id = server.post("/api/runs", json!({})).json()["id"].clone();
    until(|| sandbox.root().join("warehouse.starwright/holder").exists());
    server.post("/api/query", json!({"sql": "SELECT sum(range % c0) FROM dw.t, range(1000000000000)", "seconds": 2}));
    let run = || server.send(&format!("GET /api/runs/{id}"), &[], "").json();
    until(|| !["waiting", "running"].contains(&run()["status"].as_str().unwrap()));
    assert_eq!(run()["status"], "succeeded", "{}", run()["steps"][0]["error"]);
    assert_eq!(sandbox.query("SELECT count(*) FROM duckdb_indexes() WHERE table_name = 't'"), ["1"]);
}
