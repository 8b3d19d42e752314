//! Editing a small file, through the real router.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::http::call;
use crate::support::Sandbox;

const COLUMNS: &str = "columns: {band: VARCHAR, low: INTEGER}\n";

fn with_file(settings: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/b.yaml", format!("{settings}\n{COLUMNS}"));
    sandbox.write("data/b.csv", content);
    sandbox
}

async fn read(sandbox: &Sandbox) -> (StatusCode, Value) {
    call(sandbox, "POST", "/api/sheet", json!({"datastore": "src.b"})).await
}

async fn save(sandbox: &Sandbox, sheet: &Value) -> (StatusCode, Value) {
    call(sandbox, "PUT", "/api/sheet", json!({"datastore": "src.b", "sheet": sheet})).await
}

async fn with_row(sandbox: &Sandbox, row: Value) -> Value {
    let (status, mut sheet) = read(sandbox).await;
    assert_eq!(status, StatusCode::OK, "{sheet}");
    sheet["rows"].as_array_mut().unwrap().push(row);
    sheet
}

#[tokio::test]
async fn a_save_keeps_the_way_that_the_file_is_written() {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let titled = "\u{feff}Bands\r\n\r\nLOW;note;Band\r\n\"1\";\"a\nb\"; x\r\n\r\n2;;y";
    let cases: [(&str, Vec<u8>, Value, Vec<u8>); 8] = [
        ("", titled.into(), json!(["3", "a;\"b\"", "1,5"]), b"\r\n3;\"a;\"\"b\"\"\";1,5\r\n".into()),
        ("csv: {encoding: windows-1252}", b"band,low\n\xe9,1\n".into(), json!(["€", ""]), b"\x80,\n".into()),
        ("", wide("\u{feff}band\tlow\r\né\t1\r\n"), json!(["😀", "2"]), wide("😀\t2\r\n")),
        ("csv: {delimiter: '||'}", b"band||low\n".into(), json!(["a|", "2"]), b"\"a|\"||2\n".into()),
        ("csv: {header: false, skip: 1}", b"title\na|1\n".into(), json!(["b", "2"]), b"b|2\n".into()),
        ("", b"band,low\ra,1\r".into(), json!(["b", "2"]), b"b,2\r".into()),
        ("", b"band,low".into(), json!(["b", "2"]), b"\nb,2\n".into()),
        ("csv: {decimal: ','}", Vec::new(), json!(["b", "2"]), b"band;low\nb;2\n".into()),
    ];
    for (settings, before, row, added) in cases {
        let sandbox = with_file(settings, &before);
        let (status, saved) = save(&sandbox, &with_row(&sandbox, row).await).await;
        assert_eq!((status, &saved), (StatusCode::OK, &read(&sandbox).await.1));
        assert_eq!(std::fs::read(sandbox.root().join("data/b.csv")).unwrap(), [before, added].concat(), "{saved}");
    }
}

#[tokio::test]
async fn a_file_is_made_and_gains_a_declared_column() {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/b.yaml", COLUMNS);
    let new = with_row(&sandbox, json!(["small", "0"])).await;
    assert_eq!(save(&sandbox, &new).await.0, StatusCode::OK);
    assert_eq!(save(&sandbox, &new).await.0, StatusCode::CONFLICT);
    sandbox.write("models/src/b.yaml", "columns: {band: VARCHAR, high: INTEGER}\n");
    save(&sandbox, &with_row(&sandbox, json!(["large", "", "9"])).await).await;
    assert_eq!(sandbox.read("data/b.csv"), "band,low,high\nsmall,0,\nlarge,,9\n");
}

#[tokio::test]
async fn a_refused_save_leaves_the_file_as_it_was() {
    let sandbox = with_file("csv: {encoding: windows-1252}", "band,low\na,1\n");
    let stale = with_row(&sandbox, json!(["mine", "2"])).await;
    sandbox.write("data/b.csv", "band,low\nb,1\n");
    assert_eq!(save(&sandbox, &stale).await.0, StatusCode::CONFLICT);
    for (row, expected) in [
        (json!(["Ω", "1"]), "windows-1252, has no `Ω`"),
        (json!(["a"]), "must have 2 cells"),
        (json!(["a\u{0}", "1"]), "would not read back"),
        (json!(["a".repeat(1 << 20), "1"]), "at most 1 MB"),
    ] {
        let (_, reply) = save(&sandbox, &with_row(&sandbox, row).await).await;
        assert!(reply["message"].as_str().unwrap().contains(expected), "{reply}");
    }
    assert_eq!(sandbox.read("data/b.csv"), "band,low\nb,1\n");
    assert_eq!(sandbox.root().join("data").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn what_the_grid_can_t_keep_whole_is_not_opened() {
    let long = format!("band,low\n{}", "a,1\n".repeat(5001));
    for (settings, content, expected) in [
        ("", &b"band,low\na,1,2\n"[..], "data/b.csv:2: this row has 3 fields"),
        ("", b"band,low\n\"a,1\nb,2\n", "data/b.csv:2: a quoted value"),
        ("", b"band,low\n\xe9,1\n", "csv.encoding"),
        ("", b"other,names\na,1\n", "there is no column"),
        ("", long.as_bytes(), "10,000 cells"),
        ("resource: '*.csv'", b"band,low\n", "a pattern"),
        ("resource: b.parquet", b"", "Parquet"),
        ("resource: ../b.csv", b"", "outside the model's folder"),
    ] {
        let sandbox = with_file(settings, content);
        let (_, reply) = read(&sandbox).await;
        assert!(reply["message"].as_str().unwrap().contains(expected), "{reply}");
        let blind = json!({"file": "data/b.csv", "version": null, "columns": ["band", "low"], "rows": []});
        assert!(save(&sandbox, &blind).await.0.is_client_error());
        assert_eq!(std::fs::read(sandbox.root().join("data/b.csv")).unwrap(), content);
    }
}
