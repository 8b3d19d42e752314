//! The read-only token sees only declared columns, whatever route it takes.

use std::io::Cursor;

use serde_json::{Value, json};

use crate::access::{AS_FULL, AS_READER, operations, with_tokens};
use crate::served::Reply;
use crate::support::Sandbox;

/// Every undeclared value has it.
const SECRET: &str = "90210";

/// Each interface and its file. All but the last meet a line or a file that isn't as declared.
const SOURCES: [(&str, &str, &str); 6] = [
    ("ragged", "csv", "id,salary\n1,90210\n2,90210,x\nthree,90210\n"),
    ("strict", "csv", "id,salary\n1,90210\n2,90210,x\n"),
    ("grouped", "csv", "id,salary\n1,90210\n2,90210,x\n"),
    ("broken", "jsonl", "{\"id\": 1, \"salary\": 90210}\n{\"salary\": 90210, \n\"90210\"\n"),
    ("headless", "csv", "1,90210\n"),
    ("good", "csv", "id,salary\n1,90210\n"),
];

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, ending, text) in SOURCES {
        sandbox.write(&format!("data/{name}.{ending}"), text);
        sandbox.write(&format!("models/src/{name}.yaml"), "columns: {id: INTEGER}\n");
        sandbox.write(&format!("models/dw/{name}.yaml"), "columns: {id: INTEGER, n: BIGINT}\n");
        let (limit, n) = (if name == "strict" { 0 } else { 9 }, if name == "grouped" { "count(*)" } else { "'1'" });
        let load = format!("load: {{strategy: replace, max_rejects: {limit}}}");
        let body = format!("sources: {{s: src.{name}}}\nmappings: {{id: s.id, n: {n}}}");
        sandbox.write(&format!("interfaces/{name}.yaml"), format!("target: dw.{name}\n{body}\n{load}\n"));
    }
    sandbox.write("tests/good.yaml", "interface: good\ngiven: {src.good: [{id: 1}]}\nexpect: []\n");
    sandbox.write("plans/p.yaml", "retries: 1\n");
    sandbox.write("plans/out.yaml", "run: [good]\nexports: [{datastore: src.ragged, file: out/ragged.csv}]\n");
    for args in [&["run", "--plan", "p"][..], &["run", "--rehearse"], &["run", "--plan", "out"]] {
        assert_eq!(sandbox.cli(args).status.code(), Some(1), "{args:?}");
    }
    assert!(sandbox.cli(&["run", "ragged"]).status.success());
    let others = "ALTER TABLE dw.good ADD salary INTEGER DEFAULT 90210; CREATE TABLE dw.pay AS SELECT 90210 AS salary;
        CREATE MACRO pay() AS (SELECT salary FROM dw.pay); CREATE VIEW paid AS FROM warehouse.dw.pay;";
    duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap().execute_batch(others).unwrap();
    // It asks before it drops that column.
    assert_eq!(sandbox.cli(&["run", "good"]).status.code(), Some(1));
    sandbox
}

/// What a viewer may ask of a route. A new route must be added here.
fn questions(request: &str) -> Vec<(String, Value)> {
    let bodies = |bodies: Vec<Value>| bodies.into_iter().map(|body| (request.to_owned(), body)).collect();
    let interfaces = |body: &dyn Fn(&str) -> Value| SOURCES.iter().map(|(name, ..)| body(name)).collect::<Vec<_>>();
    let datastores = |body: &dyn Fn(String) -> Value| {
        ["src", "dw"].iter().flat_map(|model| interfaces(&|name| body(format!("{model}.{name}")))).collect::<Vec<_>>()
    };
    let result = serde_json::to_value(starwright_core::flow::Node::Result).unwrap();
    let source = serde_json::to_value(starwright_core::flow::Node::Source { dataset: 0, alias: "s".into() }).unwrap();
    match request.split_once(" /api/").unwrap().1 {
        "runs/1" => (1..=5).map(|id| (format!("GET /api/runs/{id}"), Value::Null)).collect(),
        "session" | "project" | "example" | "events" | "runs" | "trends" | "last-steps" | "published"
        | "published/1" | "schedules" => bodies(vec![Value::Null]),
        "resources" | "connection" => bodies(vec![json!({"model": "src"})]),
        "tests" => bodies(vec![json!({})]),
        "outlook" => bodies(vec![json!({"plan": "out"})]),
        "rows" | "verify" | "table" | "deliveries" => bodies(datastores(&|it| json!({"datastore": it, "limit": 9}))),
        "members" | "versions" | "branches" => {
            let among = starwright_core::api::Among::Matches("9".into());
            bodies(datastores(&|it| json!({"datastore": it, "search": "", "key": ["1"], "among": among})))
        }
        "samples" | "types" | "sql" | "forecast" | "reload" | "rejects" | "rejects.csv" | "rejects.xlsx" => {
            bodies(interfaces(&|it| json!({"interface": it})))
        }
        "counts" => bodies(interfaces(&|it| json!({"interface": it, "dataset": 0}))),
        "preview" | "check-expression" => {
            let at =
                |node: &Value| interfaces(&|it| json!({"interface": it, "node": node, "limit": 9, "column": "id"}));
            bodies([at(&result), at(&source)].concat())
        }
        "trace" => {
            let row = |it| json!({"of": {"row": {"datastore": it, "values": [["id", null]]}}});
            let first = |it| json!({"of": {"row": {"datastore": it, "values": [["id", "1"]]}}});
            let reject = |it: &str| json!({"of": {"reject": {"interface": it, "id": 1}}});
            bodies([datastores(&row), datastores(&first), interfaces(&reject)].concat())
        }
        "export" => {
            let of = |of: starwright_core::api::Exported| json!({"of": of, "format": starwright_core::api::ExportFormat::Csv});
            bodies(datastores(&|it| of(starwright_core::api::Exported::Datastore(it.parse().unwrap()))))
        }
        "query" => {
            let queries = [
                "FROM dw.good",
                "FROM dw.pay",
                "FROM paid",
                "FROM _starwright.carried",
                "FROM _warehouse.dw.good",
                "FROM warehouse.dw.good",
                "SUMMARIZE dw.good",
                "SUMMARIZE _warehouse.dw.good",
                "SELECT pay()",
                "SELECT _warehouse.pay()",
                "SELECT _warehouse.main.pay()",
            ];
            bodies(queries.map(|sql| json!({"sql": sql})).to_vec())
        }
        _ => panic!("say what a viewer may ask of {request}, or declare it with Route::changes"),
    }
}

fn shows_secret(reply: &Reply) -> bool {
    let Ok(mut book) = zip::ZipArchive::new(Cursor::new(&reply.bytes)) else {
        // A time in seconds may have any digits.
        return reply.body.split(|c: char| !c.is_ascii_digit() && c != '.').any(|word| word == SECRET);
    };
    (0..book.len()).any(|index| std::io::read_to_string(book.by_index(index).unwrap()).unwrap().contains(SECRET))
}

#[test]
fn no_route_shows_a_viewer_an_undeclared_value() {
    let sandbox = project();
    let (server, mut telling) = (with_tokens(&sandbox, &[]), Vec::new());
    let for_viewers = operations(&server).into_iter().filter(|(_, it)| it["security"].as_array().unwrap().len() == 2);
    for (request, body) in for_viewers.flat_map(|(request, _)| questions(&request)) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = server.send(&request, &[AS_READER], &body);
        assert!(!shows_secret(&reply), "{request} {body}: {}", reply.body);
        assert!(reply.status != 403 && !reply.body.contains("Failed to deserialize"), "{request}: {}", reply.body);
        if !telling.contains(&request) && shows_secret(&server.send(&request, &[AS_FULL], &body)) {
            telling.push(request);
        }
    }
    // The full token does see them.
    for route in [
        "rows",
        "samples",
        "export",
        "rejects",
        "rejects.csv",
        "rejects.xlsx",
        "trace",
        "verify",
        "query",
        "runs",
        "runs/2",
        "runs/3",
        "runs/5",
    ] {
        assert!(telling.iter().any(|request| request.ends_with(&format!("/api/{route}"))), "{route}: {telling:?}");
    }
    for route in ["sheet", "detected", "reverse"] {
        assert_eq!(server.send(&format!("POST /api/{route}"), &[AS_READER], "{}").status, 403);
    }

    let ask = |request: &str, body: Value| server.send(request, &[AS_READER], &body.to_string());
    assert_eq!(ask("POST /api/query", json!({"sql": "FROM dw.good"})).json()["rows"], json!([["1", "1"]]));
    assert!(ask("POST /api/rejects", json!({"interface": "ragged"})).body.contains("three"));
    assert!(ask("GET /api/runs/1", json!({})).body.contains("data/strict.csv:3 [fields]"));
}
