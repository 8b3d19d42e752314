//! What the command line does with other processes, ports and links, which a case's script can't set up.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use crate::support::{Sandbox, said};

fn counting() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "n\n1\n2\n");
    sandbox.map("n: INTEGER", &[("INTEGER", "n")]);
    sandbox
}

#[test]
fn the_example_is_sound_and_loads() {
    let sandbox = Sandbox::new();
    assert!(sandbox.cli(&["init", "shop", "--example"]).status.success());
    let call =
        |args: &[&str]| sandbox.command().current_dir(sandbox.root().join("shop/models")).args(args).output().unwrap();
    assert!(said(&call(&["check"])).contains("0 errors, 0 warnings"));
    assert!(call(&["run"]).status.success());
    let totals = "SELECT sum(amount) > 0 AND sum(amount) = (SELECT sum(revenue) FROM dw.sales_by_month) AS agree FROM dw.fact_sales";
    assert_eq!(said(&call(&["query", totals, "--format", "csv"])), "agree\ntrue\n");
    assert_eq!(sandbox.cli(&["init", "shop"]).status.code(), Some(1));

    assert!(said(&call(&["advance"])).contains("2026-01-01"));
    assert_eq!(call(&["verify"]).status.code(), Some(1));
    let next = said(&call(&["run"]));
    let line = |step: &str| next.lines().find(|line| line.contains(step)).unwrap();
    assert!(line("dim_customer").contains(" 1 inserted") && line("fact_orders").contains(" 3 inserted"), "{next}");
    assert!(line("stock_by_month").contains(" updated") && line("sales_by_month").contains(" inserted"), "{next}");
    let verified = call(&["verify"]);
    assert!(verified.status.success(), "{}", said(&verified));
    assert_eq!(sandbox.cli(&["advance"]).status.code(), Some(2));
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = Sandbox::new().cli(&["serve", "--port", &port]);
    assert_eq!(output.status.code(), Some(1));
    assert!(said(&output).contains(&format!("port {port} is in use")));
}

#[test]
fn a_second_run_waits_its_turn_and_a_killed_one_shows_as_interrupted() {
    let sandbox = counting();
    sandbox.run().unwrap();
    let lock = File::open(sandbox.root().join("warehouse.starwright/lock")).unwrap();
    lock.lock().unwrap();
    let waiting = || {
        let mut child = sandbox.command().arg("run").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("Waiting: another run"), "{line}");
        child
    };
    let (mut killed, mut patient) = (waiting(), waiting());
    killed.kill().unwrap();
    killed.wait().unwrap();
    lock.unlock().unwrap();
    assert!(patient.wait().unwrap().success());
    let runs = sandbox.engine().history().unwrap().latest(9, None).unwrap();
    assert_eq!(runs.iter().map(|run| run.status.word()).collect::<Vec<_>>(), ["succeeded", "interrupted", "succeeded"]);
}

#[test]
fn a_table_of_the_warehouse_is_reversed_and_a_newer_warehouse_is_refused() {
    let sandbox = Sandbox::new();
    let execute = |sql: &str| {
        duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap().execute_batch(sql).unwrap()
    };
    execute("CREATE SCHEMA dw; CREATE TABLE dw.InvoiceLine (Id INT PRIMARY KEY, Price DECIMAL(9,2))");
    assert!(sandbox.cli(&["reverse", "dw"]).status.success());
    assert_eq!(
        sandbox.read("models/dw/invoice_line.yaml"),
        "resource: InvoiceLine\ncolumns:\n  Id: {type: INTEGER, required: true}\n  Price: DECIMAL(9,2)\nconstraints:\n  pk_invoice_line: {primary_key: [Id]}\n"
    );
    execute("CREATE SCHEMA _starwright; CREATE TABLE _starwright.format AS SELECT 99 AS version");
    assert!(said(&sandbox.cli(&["run"])).contains("newer Starwright"));
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_model_s_folder_is_not_followed() {
    let sandbox = counting();
    std::fs::rename(sandbox.root().join("data/s.csv"), sandbox.root().join("private.csv")).unwrap();
    std::os::unix::fs::symlink("../private.csv", sandbox.root().join("data/s.csv")).unwrap();
    assert!(sandbox.run().unwrap_err().contains("outside the model's folder"));
}

#[test]
fn a_project_file_is_read_with_a_byte_order_mark_and_refused_in_another_encoding() {
    let sandbox = counting();
    let text = format!("\u{feff}# Größe\r\n{}", sandbox.read("interfaces/t.yaml").replace('\n', "\r\n"));
    sandbox.write("interfaces/t.yaml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(sandbox.run().unwrap().steps[0].counts.inserted, 2);
    sandbox.write("interfaces/t.yaml", b"target: dw.t\n# Gr\xf6\xdfe\n");
    assert!(sandbox.run().unwrap_err().contains("interfaces/t.yaml:2: error: this is not UTF-8"));
}

#[test]
fn rejects_of_several_pages_are_listed_as_one() {
    let (sandbox, count) = (Sandbox::new(), 10_005);
    sandbox.write("data/s.csv", format!("n\n{}", (0..count).map(|n| format!("x{n}\n")).collect::<String>()));
    sandbox.map("n: INTEGER", &[("INTEGER", "s.n")]);
    assert!(sandbox.run().is_err());
    let listed = |format| String::from_utf8(sandbox.cli(&["rejects", "t", "--format", format]).stdout).unwrap();
    let objects: Vec<serde_json::Value> = serde_json::from_str(&listed("json")).unwrap();
    assert!(objects.iter().map(|it| it["reject"].as_u64().unwrap()).eq(1..=count));
    assert_eq!(listed("csv").lines().count(), objects.len() + 1);
}
