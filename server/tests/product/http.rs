//! The API, through the real router.

use axum::body::Body;
use axum::http::{Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::Sandbox;

const HOST: (&str, &str) = ("host", "127.0.0.1:4280");

async fn send(
    sandbox: &Sandbox,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: String,
) -> (StatusCode, Value) {
    let request = Request::builder().method(method).uri(path).header("content-type", "application/json");
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = starwright::http::app(sandbox.store(), Default::default())
        .oneshot(request.body(Body::from(body)).unwrap())
        .await
        .unwrap();
    let status = response.status();
    (status, serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap_or_default())
}

pub async fn call(sandbox: &Sandbox, method: &str, path: &str, body: Value) -> (StatusCode, Value) {
    send(sandbox, method, path, &[HOST], body.to_string()).await
}

#[tokio::test]
async fn only_the_server_s_own_pages_are_answered() {
    let sandbox = Sandbox::new();
    for (headers, is_allowed) in [
        (&[HOST][..], true),
        (&[("host", "localhost:9000"), ("origin", "http://localhost:9000")], true),
        (&[("host", "[::1]:4280")], true),
        (&[], false),
        (&[("host", "other.example:4280")], false),
        (&[("host", "localhost.other.example")], false),
        (&[HOST, ("origin", "http://other.example")], false),
        (&[HOST, ("origin", "http://127.0.0.1:3000")], false),
        (&[HOST, ("origin", "null")], false),
        (&[HOST, ("sec-fetch-site", "cross-site")], false),
    ] {
        let (status, _) = send(&sandbox, "GET", "/api/project", headers, String::new()).await;
        assert_eq!(status, if is_allowed { StatusCode::OK } else { StatusCode::FORBIDDEN }, "{headers:?}");
    }
}

#[tokio::test]
async fn a_save_is_all_or_nothing_and_never_over_another_change() {
    let sandbox = Sandbox::new();
    let new = json!({"path": "interfaces/a.yaml", "base": null, "text": "distinct: true\n"});
    let stale = json!({"path": "models/dw.yaml", "base": "schema: old\n", "text": "schema: mine\n"});
    let (status, failure) = call(&sandbox, "PUT", "/api/files", json!([new, stale])).await;
    assert_eq!((status, &failure["conflicts"]), (StatusCode::CONFLICT, &json!({"models/dw.yaml": "schema: dw\n"})));
    assert!(!sandbox.root().join("interfaces/a.yaml").exists());

    let removal = json!({"path": "models/dw.yaml", "base": "schema: dw\n", "text": null});
    let (_, snapshot) = call(&sandbox, "PUT", "/api/files", json!([new, removal])).await;
    let files: Vec<_> = snapshot["files"].as_object().unwrap().keys().collect();
    assert_eq!(files, ["interfaces/a.yaml", "models/src.yaml", "starwright.yaml"]);

    for path in ["../a.yaml", "models/../../a.yaml", "/a.yaml", ".env", "data/a.csv", "interfaces/.a.yaml"] {
        let (status, _) = call(&sandbox, "PUT", "/api/files", json!([{"path": path, "base": null, "text": ""}])).await;
        assert_eq!(status, StatusCode::BAD_REQUEST, "{path}");
    }
    let (status, _) = send(&sandbox, "PUT", "/api/files", &[HOST], " ".repeat(33 << 20)).await;
    assert_eq!(status, StatusCode::PAYLOAD_TOO_LARGE);
}

#[tokio::test]
async fn an_upload_stays_in_its_folder_and_replaces_only_when_told() {
    let sandbox = Sandbox::new();
    for (query, content, expected) in [
        ("name=a.csv", "n\n1\n", StatusCode::NO_CONTENT),
        ("name=a.csv", "n\n1\n", StatusCode::NO_CONTENT),
        ("name=a.csv", "n\n2\n", StatusCode::CONFLICT),
        ("name=a.csv&replace=true", "n\n3\n", StatusCode::NO_CONTENT),
        ("name=..%2Fa.csv", "", StatusCode::BAD_REQUEST),
        ("name=starwright.yaml", "", StatusCode::BAD_REQUEST),
    ] {
        let (status, _) =
            send(&sandbox, "PUT", &format!("/api/upload?model=src&{query}"), &[HOST], content.to_owned()).await;
        assert_eq!(status, expected, "{query}");
    }
    assert_eq!(sandbox.read("data/a.csv"), "n\n3\n");
    assert_eq!(sandbox.root().join("data").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_run_is_followed_to_its_end_and_leaves_the_warehouse_free() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "n\n1\n2\n");
    sandbox.map("n: INTEGER", &[("INTEGER", "n")]);
    let (_, mut run) = call(&sandbox, "POST", "/api/runs", json!({})).await;
    for _ in 0..3_000 {
        if run["status"] == "waiting" || run["status"] == "running" {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            run = call(&sandbox, "GET", "/api/runs/1", Value::Null).await.1;
        }
    }
    assert_eq!((&run["status"], &run["steps"][0]["inserted"]), (&json!("succeeded"), &json!(2)));
    assert!(duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).is_ok());
    let (_, rows) = call(&sandbox, "POST", "/api/rows", json!({"datastore": "dw.t", "limit": 1})).await;
    assert_eq!((&rows["rows"], &rows["total"]), (&json!([["1"]]), &json!(2)));
}

#[tokio::test]
async fn an_unsaved_expression_is_checked_on_the_real_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "n\n1\n200\n");
    sandbox.map("n: INTEGER", &[("TINYINT", "n")]);
    for (expression, expected) in [
        ("n // 2", "\"rows\":2"),
        ("n * 1", "data/s.csv:3: c0"),
        ("nope(n)", "\"line\":4"),
        ("1 / (n - 1)", "division by zero"),
    ] {
        let draft = json!({"interfaces/t.yaml": sandbox.read("interfaces/t.yaml").replace("\"n\"", expression)});
        let ask = json!({"draft": draft, "interface": "t", "node": {"mapping": {"dataset": 0}}, "column": "c0"});
        let reply = call(&sandbox, "POST", "/api/check-expression", ask).await.1.to_string();
        assert!(reply.contains(expected), "{expression}: {reply}");
    }
}

#[tokio::test]
async fn samples_of_large_sources_keep_their_join_partners() {
    let sandbox = Sandbox::new();
    let rows = |count: u32| (0..count).map(|id| format!("{id}\n")).collect::<String>();
    for (name, count) in [("a", 40_000), ("b", 50_000)] {
        sandbox.write(&format!("data/{name}.csv"), format!("id\n{}", rows(count)));
        sandbox.write(&format!("models/src/{name}.yaml"), "columns: {id: INTEGER}\n");
    }
    sandbox.write("models/src/gone.yaml", "columns: {id: INTEGER}\n");
    sandbox.write("interfaces/step.yaml", "sources: {a: src.a}\nmappings: {key: a.id}\n");
    sandbox.write(
        "interfaces/t.yaml",
        "sources: {s: step, b: src.b, g: src.gone}\njoins: [{left: s, right: b, condition: s.key = b.id}]\n",
    );
    let (_, samples) = call(&sandbox, "POST", "/api/samples", json!({"interface": "t"})).await;
    let ids = |index: usize| {
        let rows = samples[index]["rows"]["Ok"]["rows"].as_array().unwrap().iter();
        rows.map(|row| row[0].as_str().unwrap().parse().unwrap()).collect::<std::collections::BTreeSet<u32>>()
    };
    assert_eq!(ids(1).len(), 10_000);
    assert_eq!(ids(0), ids(1).into_iter().filter(|id| *id < 40_000).collect());
    assert!(samples[2]["rows"]["Err"].as_str().unwrap().contains("there is no file data/gone"));
}
