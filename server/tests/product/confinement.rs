//! What names, expressions and queries can reach, the limits, a full disk, and newer formats.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use starwright_core::expr::functions::is_private;

use crate::served::Served;
use crate::support::{Sandbox, said};

const SECRET: &str = "hunter2";

fn loaded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "n\n1\n2\n");
    sandbox.map("n: INTEGER", &[("INTEGER", "n")]);
    sandbox.run().unwrap();
    sandbox
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        if path.is_dir() { contents(&path) } else { [(path.clone(), std::fs::read(path).unwrap())].into() }
    };
    entries.flat_map(read).collect()
}

#[test]
fn no_query_expression_or_name_reaches_a_private_file_or_the_environment() {
    let sandbox = loaded();
    sandbox.write("private.csv", format!("n\n{SECRET}\n"));
    let proxy = format!("http://me:{SECRET}@127.0.0.1:1");
    let server = Served::new(&sandbox, &[], &[("PASSWORD", SECRET), ("HTTP_PROXY", &proxy), ("http_proxy", &proxy)]);
    let before = contents(sandbox.root());
    let values = [
        "getenv('PASSWORD')",
        "current_setting('http_proxy')",
        "system.main.\"Current_Setting\"('http_proxy')",
        "('http_proxy').current_setting()",
        "json_serialize_plan('FROM read_csv(''private.csv'')')",
        "(SELECT max(n) FROM 'private.csv')",
        "(SELECT max(content) FROM read_text('private.csv'))",
    ];
    let others = [
        "FROM private.csv",
        "FROM pg_settings",
        "WITH pg_settings AS (FROM pg_settings) FROM pg_settings",
        "FROM duckdb_settings()",
        "FROM duckdb_secrets()",
        "FROM duckdb_databases",
        "FROM query('FROM duckdb_settings()')",
        "FROM query_table('private.csv')",
        "FROM dw.t, LATERAL glob('*')",
        "SUMMARIZE 'private.csv'",
        "COPY dw.t TO 'data/out.csv'",
        "EXPORT DATABASE 'data/out'",
        "ATTACH 'data/other.duckdb'",
        "SELECT 1; DROP TABLE dw.t",
    ];
    for sql in values.map(|value| format!("SELECT {value}")).into_iter().chain(others.map(str::to_owned)) {
        let reply = server.post("/api/query", json!({"sql": sql}));
        assert!(
            reply.status == 422 && reply.body.contains("a query") && !reply.body.contains(SECRET),
            "{sql}: {}",
            reply.body
        );
    }
    for value in values {
        let draft = json!({"interfaces/x.yaml": format!("sources: {{s: src.s}}\nmappings: {{x: {}}}\n", json!(value))});
        let ask =
            json!({"draft": draft, "interface": "x", "node": {"mapping": {"dataset": 0}}, "column": "x", "limit": 9});
        assert_eq!(server.post("/api/check-expression", ask.clone()).status, 422, "{value}");
        assert!(!server.post("/api/preview", ask).body.contains(SECRET), "{value}");
    }
    let absolute = sandbox.root().join("private.csv").to_string_lossy().into_owned();
    for name in [
        "../private.csv",
        "../*.csv",
        "*/../../private.csv",
        "..\\private.csv",
        "[.][.]/private.csv",
        ".*/private.csv",
        &absolute,
    ] {
        let draft = json!({"models/src/x.yaml": format!("resource: {}\ncolumns: {{n: VARCHAR}}\n", json!(name))});
        let ask = json!({"draft": draft, "datastore": "src.x", "limit": 9, "model": "src", "resources": [name], "of": {"datastore": "src.x"}, "format": "csv", "with_columns": true});
        assert_eq!(server.post("/api/rows", ask.clone()).status, 422, "{name}");
        for route in ["/api/reverse", "/api/sheet", "/api/export", "/api/detected"] {
            assert!(!server.post(route, ask.clone()).body.contains(SECRET), "{route} {name}");
        }
    }
    for name in ["..%2Fx.csv", "..%5Cx.csv", "%2Fx.csv", ".env", "x.yaml", "x.csv%00", "x.duckdb_extension"] {
        assert_eq!(server.send(&format!("PUT /api/upload?model=src&name={name}"), &[], "n\n").status, 400, "{name}");
    }
    for path in ["/assets/../../../Cargo.toml", "/assets/..%2F..%2F..%2FCargo.toml"] {
        assert_eq!(server.send(&format!("GET {path}"), &[], "").status, 404, "{path}");
    }
    assert!(contents(sandbox.root()) == before);
}

/// Holds the list against the DuckDB in use: no built-in macro is a way round it.
#[test]
fn no_macro_calls_a_refused_function() {
    let macros = Sandbox::new()
        .query("SELECT function_name, macro_definition FROM duckdb_functions() WHERE function_type = 'macro'");
    assert!(macros.len() > 50);
    for (name, body) in macros.iter().filter_map(|row| row.split_once('|')) {
        let mut words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_way_round = words
            .any(|word| is_private(word) || ["duckdb_settings", "duckdb_secrets", "duckdb_databases"].contains(&word));
        assert!(is_private(name) || !is_way_round, "{name}: {body}");
    }
}

#[test]
fn a_query_past_a_limit_is_refused_and_one_within_gets_every_row() {
    let sandbox = loaded();
    let server = Served::new(&sandbox, &[], &[]);
    let endless = "SELECT sum(range % 7) FROM range(1000000000000000)";
    for (ask, status, message) in [
        (json!({"sql": "FROM range(1000000000000000)"}), 413, "over 10000 rows"),
        (json!({"sql": "SELECT repeat('x', 20000 + range) FROM range(9000)"}), 422, "over 32 MB"),
        (json!({"sql": format!("SELECT '{}'", "x".repeat(70_000))}), 413, "64 kB"),
        (json!({"sql": format!("SELECT {}1{}", "abs(".repeat(5_000), ")".repeat(5_000))}), 422, ""),
        (json!({"sql": endless, "seconds": 0.1}), 422, "time limit of 0.1 s"),
        (json!({"sql": "SELECT 1", "seconds": 31}), 400, "30 seconds"),
        (json!({"sql": "SELECT 1", "seconds": -1}), 400, "30 seconds"),
        (json!({"sql": "SELECT 1", "first": 10_001}), 400, "10000 rows"),
        (json!({"sql": "FROM dw.tt"}), 422, "did you mean dw.t?"),
    ] {
        let reply = server.post("/api/query", ask);
        assert!(reply.status == status && reply.body.contains(message), "{message}: {}", reply.body);
    }
    let all = server.post("/api/query", json!({"sql": "FROM range(10000) ORDER BY 1 DESC;"})).json();
    assert_eq!(
        (&all["rows"][0], &all["rows"][9_999], &all["has_more"]),
        (&json!(["9999"]), &json!(["0"]), &json!(false))
    );
    let first = server
        .post("/api/query", json!({"sql": "WITH t AS (FROM dw.t) SELECT c0, NULL AS c0 FROM t ORDER BY 1", "first": 1}))
        .json();
    assert_eq!((&first["rows"], &first["has_more"]), (&json!([["1", null]]), &json!(true)));
    for (args, message) in
        [(["FROM dw.t", "--max-rows", "1"], "over 1 rows"), ([endless, "--max-seconds", "0"], "time limit")]
    {
        let output = sandbox.command().arg("query").args(args).output().unwrap();
        assert!(output.status.code() == Some(1) && said(&output).contains(message), "{}", said(&output));
    }
    for (expression, message) in [
        (format!("{}n{}", "(".repeat(9_000), ")".repeat(9_000)), "40 brackets"),
        ("n + ".repeat(200) + "n", "128 deep"),
    ] {
        let draft = json!({"interfaces/t.yaml": sandbox.read("interfaces/t.yaml").replace("\"n\"", &expression)});
        let ask = json!({"draft": draft, "interface": "t", "node": {"mapping": {"dataset": 0}}, "column": "c0"});
        assert!(server.post("/api/check-expression", ask).body.contains(message), "{message}");
    }
}

/// A limit on the size of a file stands in for the disk: a write past it fails as one on a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_fails_the_step_and_loses_nothing() {
    let sandbox = loaded();
    sandbox.map("n: INTEGER", &[("INTEGER", "n"), ("VARCHAR", "md5(n::VARCHAR)")]);
    sandbox.run().unwrap();
    // The fewer go to the write-ahead log, and the more straight into the file.
    for (kept, rows) in [(2, 60_000), (60_000, 250_000)] {
        sandbox.write("data/s.csv", format!("n\n{}", (0..rows).map(|n| format!("{n}\n")).collect::<String>()));
        let script = format!("trap '' XFSZ; ulimit -f 2000; exec '{}' run", env!("CARGO_BIN_EXE_starwright"));
        let output =
            std::process::Command::new("sh").args(["-c", &script]).current_dir(sandbox.root()).output().unwrap();
        assert!(output.status.code() == Some(1) && said(&output).contains("File too large"), "{}", said(&output));
        assert_eq!(sandbox.query("SELECT count(*), count(c1) FROM dw.t"), [format!("{kept}|{kept}")]);
        assert_eq!(sandbox.run().unwrap().steps[0].counts.inserted, rows);
    }
}

#[test]
fn a_newer_project_is_refused_untouched() {
    let sandbox = loaded();
    sandbox.write("data/new.csv", "n\n1\n");
    let server = Served::new(&sandbox, &[], &[]);
    sandbox.write("starwright.yaml", "format: 99\nname: case\nlater: true\n");
    let before = contents(sandbox.root());
    for args in [
        &["run"][..],
        &["check"],
        &["reverse", "src"],
        &["setup", "--from", "2024-01-01"],
        &["query", "SELECT 1"],
        &["export", "dw.t", "t.csv"],
    ] {
        let output = sandbox.cli(args);
        assert!(output.status.code() == Some(1) && said(&output).contains("format 99"), "{args:?}: {}", said(&output));
    }
    let save = json!([{"path": "interfaces/a.yaml", "base": null, "text": "distinct: true\n"}]).to_string();
    for (request, body) in
        [("PUT /api/files", &*save), ("POST /api/runs", "{}"), ("PUT /api/upload?model=src&name=b.csv", "n\n")]
    {
        let reply = server.send(request, &[], body);
        assert!(reply.status == 422 && reply.body.contains("format 99"), "{request}: {}", reply.body);
    }
    assert!(contents(sandbox.root()) == before);
}

#[test]
fn a_newer_warehouse_is_refused_untouched() {
    let sandbox = loaded();
    let file = sandbox.root().join("warehouse.duckdb");
    // It is left as by a crash, with a log that opening it for writing would fold in.
    let later = "PRAGMA disable_checkpoint_on_shutdown; UPDATE _starwright.format SET version = 99";
    duckdb::Connection::open(&file).unwrap().execute_batch(later).unwrap();
    let bytes = || [std::fs::read(&file).unwrap(), std::fs::read(file.with_extension("duckdb.wal")).unwrap()];
    let before = bytes();
    for args in [&["run"][..], &["setup", "--from", "2024-01-01"], &["query", "SELECT 1"], &["verify"]] {
        let output = sandbox.cli(args);
        assert!(
            output.status.code() == Some(1) && said(&output).contains("newer Starwright"),
            "{args:?}: {}",
            said(&output)
        );
        assert!(bytes() == before, "{args:?}");
    }
}
