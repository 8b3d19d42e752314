//! A real Trino, and a stand-in for what a gateway in front of one does.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use starwright::trino::{Address, Client};
use starwright_core::project::System;

use super::failures::{assert_fails, has_password, loaded};
use super::types::survive_in;
use super::{Source, assert_has};
use crate::s3::relay::Relay;
use crate::support::said;

/// Runs each statement in the source's schema, and gives the rows of the last.
pub(super) fn run(source: &Source, script: &str) -> String {
    let (catalog, schema) = source.name.split_once('.').unwrap_or(("memory", "default"));
    let mut rows = Vec::new();
    for sql in script.split(';').filter(|sql| !sql.trim().is_empty()) {
        let post = ureq::post(format!("http://127.0.0.1:{}/v1/statement", source.server.port));
        let post =
            post.header("X-Trino-User", "admin").header("X-Trino-Catalog", catalog).header("X-Trino-Schema", schema);
        let mut reply = post.config().proxy(None).build().send(sql);
        rows.clear();
        loop {
            let page: Value = serde_json::from_reader(reply.unwrap().into_body().into_reader()).unwrap();
            assert!(page["error"].is_null(), "{sql}: {}", page["error"]["message"]);
            rows.extend(page["data"].as_array().into_iter().flatten().map(Value::to_string));
            let Some(next) = page["nextUri"].as_str() else { break };
            reply = ureq::get(next).config().proxy(None).build().call();
        }
    }
    rows.join("\n")
}

#[test]
fn each_type_arrives_exactly() {
    let (zoned, uuid) = ("TIMESTAMP WITH TIME ZONE", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
    let wide = "-1234567890123456789012345678901234.5678";
    let columns = [
        ["tinyint", "-128", "TINYINT", "-128"],
        ["bigint", "9223372036854775807", "BIGINT", "9223372036854775807"],
        ["decimal(38,4)", wide, "DECIMAL(38,4)", wide],
        ["decimal(20,18)", "0.000000000000000001", "DECIMAL(20,18)", "0.000000000000000001"],
        ["double", "0.30000000000000004e0", "DOUBLE", "0.30000000000000004"],
        ["double", "1.5e300", "DOUBLE", "1.5e+300"],
        ["double", "-infinity()", "DOUBLE", "-inf"],
        ["real", "REAL '0.1'", "FLOAT", "0.1"],
        ["real", "REAL 'NaN'", "FLOAT", "nan"],
        ["boolean", "true", "BOOLEAN", "true"],
        ["varchar(6)", "' é😀\"\\ '", "VARCHAR(6)", " é😀\"\\ "],
        ["varchar", "''", "VARCHAR", ""],
        ["varchar", "'null'", "VARCHAR", "null"],
        ["char(4)", "' a'", "VARCHAR(4)", " a"],
        ["varbinary", "X'00ff'", "BLOB", "\\x00\\xFF"],
        ["uuid", &format!("UUID '{uuid}'"), "UUID", uuid],
        ["date", "DATE '1582-10-10'", "DATE", "1582-10-10"],
        ["date", "DATE '10000-01-01'", "DATE", "10000-01-01"],
        ["date", "DATE '-0001-01-01'", "DATE", "0002-01-01 (BC)"],
        ["time(6)", "TIME '23:59:59.000001'", "TIME", "23:59:59.000001"],
        ["time(9)", "TIME '23:59:59.000000001'", "VARCHAR", "23:59:59.000000001"],
        ["timestamp(6)", "TIMESTAMP '1969-12-31 23:59:59.999999'", "TIMESTAMP", "1969-12-31 23:59:59.999999"],
        ["timestamp(9)", "TIMESTAMP '2024-01-01 00:00:00.000000001'", "TIMESTAMP_NS", "2024-01-01 00:00:00.000000001"],
        ["timestamp(9)", "TIMESTAMP '2024-01-01 00:00:00.5'", "TIMESTAMP", "2024-01-01 00:00:00.5"],
        // The second of the two times that the clocks of Paris show 02:30.
        [
            "timestamp(6) with time zone",
            "TIMESTAMP '2024-10-27 01:30:00.123456 UTC' AT TIME ZONE 'Europe/Paris'",
            zoned,
            "2024-10-27 10:30:00.123456+09",
        ],
        ["json", "JSON '{\"a\": 1.25}'", "JSON", "{\"a\":1.25}"],
        [
            "array(decimal(30,2))",
            "ARRAY[1234567890123456789012345.67, NULL]",
            "DECIMAL(30,2)[]",
            "[1234567890123456789012345.67, NULL]",
        ],
        ["array(bigint)", "ARRAY[9223372036854775807]", "BIGINT[]", "[9223372036854775807]"],
        ["array(varchar)", "ARRAY['a,b', NULL, 'NULL']", "VARCHAR[]", "['a,b', NULL, 'NULL']"],
        ["array(array(integer))", "ARRAY[ARRAY[1], NULL]", "JSON", "[[1],null]"],
        ["map(varchar, decimal(3,2))", "MAP(ARRAY['k'], ARRAY[1.10])", "JSON", "{\"k\":1.10}"],
        [
            "row(a integer, b row(c date))",
            "ROW(1, ROW(DATE '2024-01-02'))",
            "JSON",
            "{\"a\":1,\"b\":{\"c\":\"2024-01-02\"}}",
        ],
        ["ipaddress", "IPADDRESS '10.0.0.1'", "VARCHAR", "10.0.0.1"],
    ];
    survive_in(&Source::in_trino("memory", ""), &columns);
}

#[test]
fn a_result_of_many_pages_is_whole() {
    let source =
        Source::in_trino("memory", "CREATE VIEW t AS SELECT orderkey, quantity, comment FROM tpch.tiny.lineitem");
    source.ends(0, &["reverse", "db", "t"]);
    source.copy();
    source.ends(0, &["run"]);
    let totals = "count(*), sum(orderkey), sum(length(comment))";
    let loaded = source.project.query(&format!("SELECT {totals} FROM dw.t"))[0].replace('|', ",");
    assert_eq!(format!("[{loaded}]"), source.sql(&format!("SELECT {totals} FROM t")));

    source.sql("CREATE OR REPLACE VIEW t AS SELECT orderkey + 0 / (orderkey - 60000) AS orderkey, quantity, comment FROM tpch.tiny.lineitem");
    assert_has(&source.ends(1, &["run"]), &["model `db` (Trino)", "Division by zero (query 2"]);
    assert_eq!(source.project.query("SELECT count(*) FROM dw.t"), ["60175"]);
}

#[test]
fn reverse_brings_required_columns_and_comments() {
    let source =
        Source::new(System::Trino, "CREATE TABLE sales (id int NOT NULL COMMENT 'It''s the key', \"c\"\"d\" date)");
    assert_has(&source.ends(0, &["tables", "db"]), &["Trino 434", "sales"]);
    source.ends(0, &["reverse", "db"]);
    let project = source.project.store().project().unwrap();
    let columns = &project.datastores_of("db").next().unwrap().1.columns;
    assert_eq!((columns["id"].required, columns["id"].description.as_str()), (true, "It's the key"));
    assert!(!columns["c\"d"].required);

    source.project.write("models/db.yaml", "trino: {url_from: DB_URL, catalog: pond, schema: a}");
    assert_has(&source.ends(1, &["tables", "db"]), &["model `db` (Trino)", "'pond'"]);
}

#[test]
fn an_incremental_load_takes_only_the_changed_rows() {
    let source = Source::new(
        System::Trino,
        "CREATE TABLE t (id int, seen timestamp(6) with time zone);
        INSERT INTO t VALUES (1, TIMESTAMP '2024-01-01 00:00:00 UTC'), (2, TIMESTAMP '2024-02-01 00:00:00 UTC')",
    );
    source.project.write("starwright.yaml", "format: 1\nname: case\ntime_zone: Asia/Tokyo\n");
    source.ends(0, &["reverse", "db"]);
    let (columns, body) =
        ("columns: {id: INTEGER}\nconstraints: {pk: {primary_key: [id]}}", "sources: {t: db.t}\nmappings: {id: t.id}");
    source.interface("t", columns, body, "strategy: merge, changed_on: t.seen, lookback: 1 hour");
    source.ends(0, &["run"]);
    source.sql("INSERT INTO t VALUES (3, TIMESTAMP '2024-01-31 20:00:00 -03:00')");
    source.ends(0, &["run"]);
    assert_eq!(super::watermark::fetched(&source, 2), [2]);
    assert_eq!(source.project.query("SELECT id FROM dw.t ORDER BY id"), ["1", "2", "3"]);
}

#[test]
fn a_password_or_token_goes_only_over_tls_to_a_trusted_server() {
    let mut source = loaded(System::Trino);
    let (server, password) = (source.server, utf8_percent_encode(&source.server.password, NON_ALPHANUMERIC));
    let [plain, secure] = [server.port, server.secure_port].map(|port| format!("127.0.0.1:{port}"));
    for (url, cause) in [
        (format!("http://tester:{password}@{plain}"), "must start with https://"),
        (format!("http://{plain}?access_token=s3cret"), "must start with https://"),
        (format!("http://{plain}"), "must name a user"),
        (format!("http://tester@{plain}/lake"), "must not have a `path`"),
        (format!("jdbc:trino://tester:{password}@{secure}"), "DB_URL must look like https://"),
        (format!("https://tester:{password}@{secure}"), "certificate"),
    ] {
        source.secret = url;
        assert_fails(&source, cause);
    }
    for (url, outcome) in [
        (format!("https://tester:s3cret-wrong@{secure}"), "401 Unauthorized: Access Denied: Invalid credentials"),
        (format!("https://{secure}?access_token=s3cret"), "401 Unauthorized"),
        (format!("https://tester:{password}@{secure}"), "succeeded"),
        (format!("https://{secure}/?access_token={}", server.token), "succeeded"),
    ] {
        source.secret = url;
        let text = said(&source.command(&["run"]).env("SSL_CERT_FILE", &server.certificate).output().unwrap());
        assert_has(&text, &[outcome]);
        assert!(!text.contains("s3cret") && !text.contains(&server.token), "{text}");
    }
    assert_eq!(source.project.query("SELECT id FROM dw.t ORDER BY id"), ["1", "2"]);
    assert!(!has_password(source.project.root()));
}

#[test]
fn cancelling_a_run_stops_its_query_in_the_cluster() {
    let source = Source::in_trino("memory", "CREATE VIEW t AS SELECT count(*) AS total FROM tpch.sf1000.lineitem");
    source.ends(0, &["reverse", "db", "t"]);
    source.copy();
    let run = source.command(&["run"]).spawn().unwrap();
    let name = source.name.replace('.', "\".\"");
    let state = || {
        source.sql(&format!(
            "SELECT state, error_code FROM system.runtime.queries \
             WHERE source = 'starwright' AND query LIKE '%{name}\".\"t\"'"
        ))
    };
    while !state().contains("RUNNING") {
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());
    assert_has(&said(&run.wait_with_output().unwrap()), &["cancelled"]);
    assert_eq!(state(), r#"["FAILED","USER_CANCELED"]"#);
}

/// A server that gives these answers in turn. `HERE` in one is its own address.
fn playing(answers: Vec<(&'static str, Value)>) -> (Relay, Client) {
    let (turn, own) = (Arc::new(AtomicUsize::new(0)), Arc::new(OnceLock::<String>::new()));
    let here = own.clone();
    let relay = Relay::answering(move |_| {
        let (status, body) = &answers[turn.fetch_add(1, Ordering::Relaxed)];
        (status.to_string(), body.to_string().replace("HERE", here.get().unwrap()))
    });
    let port = own.get_or_init(|| relay.url()).rsplit(':').next().unwrap();
    let parts =
        [("host", "127.0.0.1"), ("port", port), ("user", "me")].map(|(key, it)| (key.to_owned(), it.to_owned()));
    (relay, Client::new(Address::new(false, &parts).unwrap(), "UTC").unwrap())
}

fn page(rows: Value, next: Option<&str>) -> (&'static str, Value) {
    let columns = json!([{"name": "a", "typeSignature": {"rawType": "bigint", "arguments": []}}]);
    ("200 OK", json!({"id": "q1", "columns": columns, "data": rows, "nextUri": next}))
}

fn values(client: &Client) -> Result<Vec<String>, String> {
    let (mut query, mut all) = (client.query("SELECT a")?, Vec::new());
    while let Some(rows) = query.rows()? {
        all.extend(rows.into_iter().flatten().flatten().map(|value| value.to_string()));
    }
    Ok(all)
}

fn asked(relay: &Relay) -> Vec<String> {
    relay.requests().iter().map(|request| request.split(" HTTP/").next().unwrap().to_owned()).collect()
}

#[test]
fn a_busy_gateway_is_asked_again_for_the_same_page() {
    let (relay, client) = playing(vec![
        ("503 Service Unavailable", Value::Null),
        ("200 OK", json!({"id": "q1", "nextUri": "HERE/1"})),
        ("429 Too Many Requests\r\nRetry-After: 0", Value::Null),
        page(json!([[1], [2]]), Some("HERE/2")),
        ("502 Bad Gateway", Value::Null),
        ("504 Gateway Timeout", Value::Null),
        page(json!([]), Some("HERE/3")),
        page(json!([[3]]), None),
    ]);
    assert_eq!(values(&client).unwrap(), ["1", "2", "3"]);
    let post = "POST /v1/statement";
    assert_eq!(asked(&relay), [post, post, "GET /1", "GET /1", "GET /2", "GET /2", "GET /2", "GET /3"]);
}

#[test]
fn a_query_that_does_not_reach_its_end_fails_and_is_stopped() {
    for (answer, cause) in [
        (("500 Internal Server Error", Value::Null), "it answered 500 Internal Server Error (query q1)"),
        (("429 Too Many Requests\r\nRetry-After: 86400", Value::Null), "too busy"),
        (("200 OK", json!("<html>")), "not one of Trino's"),
        (page(json!([[2]]), Some("http://127.0.0.1:1/2")), "another address"),
    ] {
        let (relay, client) = playing(vec![page(json!([[1]]), Some("HERE/1")), answer, ("204 No Content", json!(""))]);
        assert_has(&values(&client).unwrap_err(), &[cause]);
        assert_eq!(asked(&relay), ["POST /v1/statement", "GET /1", "DELETE /1"]);
    }
}
