//! JSON, gzip, several formats under one glob, the file's name, and `unpivot`.

use std::io::Write;

use crate::support::Sandbox;

const COLUMNS: &str = "columns: {id: BIGINT, full name: {type: VARCHAR, also_named: [who]}, sum: 'DECIMAL(38,3)'}";

fn loaded(name: &str, content: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("data/{name}"), content);
    sandbox.copy(COLUMNS)
}

fn packed(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_shape_of_json_gives_the_same_rows() {
    let a = r#"{"id": 9007199254740993, "full name": "Zo\u00eb", "sum": 12345678901234567890.123}"#;
    let (b, c) = (r#"{"Sum": 1.5e-1, "ID": "2", "who": "", "more": [1]}"#, r#"{"id": 3, "sum": null}"#);
    let (list, lines) = (format!("[{a},\n{b}, {c}]"), format!("{a}\r\n\n{b}\n{c}"));
    let utf16 = format!("\u{feff}{list}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, content) in [
        ("s.json", list.clone().into_bytes()),
        ("s.json", utf16),
        ("s.json", format!(r#"{{"errors": [], "links": [{{"id": 1}}], "result": {{"rows": {list}}}}}"#).into()),
        ("s.json", lines.clone().into()),
        ("s.jsonl", format!("\u{feff}{lines}").into()),
        ("s.ndjson.gz", [packed(&format!("{a}\n")), packed(&format!("{b}\n{c}\n"))].concat()),
        ("s.json.gz", packed(&list)),
    ] {
        let rows = ["9007199254740993|Zoë|12345678901234567890.123", "2||0.150", "3|NULL|NULL"];
        assert_eq!(loaded(name, content).unwrap(), rows, "{name}");
    }
}

#[test]
fn a_fault_in_json_is_named() {
    let good = r#"{"id": 1, "who": "a", "sum": 1}"#;
    for (name, content, message) in [
        ("s.jsonl", format!("{good}\n{{\"id\": 2.6}}"), "s.jsonl:2: id: \"2.6\""),
        ("s.jsonl", format!("{good}\n{{\"id\": "), "s.jsonl:2: a row must be a JSON object"),
        ("s.jsonl", format!("{good}\n{{\"id\": 1, \"id\": 2}}"), "s.jsonl:2: this row has `id` twice"),
        ("s.json", format!("[\n{good},\n{{\"sum\": 1.0005}}]"), "s.json:3: sum: \"1.0005\""),
        ("s.json", format!("[{good},{{\"sum\": \"1,234\"}}]"), "s.json row 2: sum: \"1,234\" could be"),
        ("s.json", format!("[{good},\n"), "s.json: this is not JSON: EOF while parsing a value at line 2"),
        ("s.json", r#"[{"id": 1, "who": "a"}]"#.to_owned(), "s.json: there is no column `sum`"),
        ("s.json", r#"{"errors": [], "rows": [{"id": 1}]}"#.to_owned(), "s.json: there is no column"),
        ("s.json", format!(r#"{{"a": [{good}], "b": [{good}]}}"#), "set json.path"),
        ("s.json", "[[1, 2]]".to_owned(), "s.json: a row must be a JSON object"),
        ("s.csv.gz", "id,who,sum".to_owned(), "s.csv.gz"),
    ] {
        let error = loaded(name, content).unwrap_err();
        assert!(error.contains(message), "{message} in {error}");
    }
    let whole = packed(&format!("id,who,sum\n{}", "1,a,1\n".repeat(5000)));
    let cut_short = loaded("s.csv.gz", &whole[..whole.len() - 9]).unwrap_err();
    assert!(cut_short.contains("s.csv.gz") && cut_short.contains("not a whole gzip file"), "{cut_short}");
}

#[test]
fn each_list_of_a_json_file_reverses_to_a_datastore() {
    let sandbox = Sandbox::new();
    let orders = r#"[{"id": 1, "zip": "01234", "day": "2024-03-25", "sum": 1.5, "to": {"town": "Ayr"}, "paid": true}]"#;
    sandbox.write("data/Shop.json.gz", packed(&format!(r#"{{"orders": {orders}, "staff": [{{"n": 1}}]}}"#)));
    assert!(sandbox.cli(&["reverse", "src"]).status.success());
    let datastores = sandbox.store().project().unwrap().datastores;
    let found = datastores.iter().map(|(name, it)| {
        let types: Vec<_> = it.columns.values().map(|column| column.data_type.to_string()).collect();
        format!("{name} {} {}", it.json.path.as_ref().unwrap(), types.join(" "))
    });
    let expected =
        ["src.shop_orders orders INTEGER VARCHAR DATE DECIMAL(18,2) JSON BOOLEAN", "src.shop_staff staff INTEGER"];
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

fn parquet(sandbox: &Sandbox, name: &str, query: &str) {
    sandbox.write(name, "");
    let copy = format!("COPY ({query}) TO '{}'", sandbox.root().join(name).display());
    duckdb::Connection::open_in_memory().unwrap().execute_batch(&copy).unwrap();
}

#[test]
fn files_under_a_glob_may_differ_in_format_and_give_their_names() {
    let sandbox = Sandbox::new();
    sandbox.write("data/in/a.csv.gz", packed("n;id\n1,5;1\n"));
    sandbox.write("data/in/b.tsv", "ID\tN\n2\t2.5\n");
    sandbox.write("data/in/c's.jsonl", r#"{"id": 3, "n": 3.5}"#);
    sandbox.write("data/in/~$open.xlsx", "");
    let rest = "file_name: file\ncolumns: {file: VARCHAR, id: INTEGER, n: 'DECIMAL(9,1)'}";
    let rows = sandbox.copy(&format!("resource: in/*\n{rest}")).unwrap();
    assert_eq!(rows, ["in/a.csv.gz|1|1.5", "in/b.tsv|2|2.5", "in/c's.jsonl|3|3.5"]);

    parquet(&sandbox, "data/p1.parquet", "SELECT 1 AS id, 1.5 AS n");
    parquet(&sandbox, "data/p2.parquet", "SELECT 2.5 AS n, 2 AS id");
    let rows = sandbox.copy(&format!("resource: p*.parquet\n{rest}")).unwrap();
    assert_eq!(rows, ["p1.parquet|1|1.5", "p2.parquet|2|2.5"]);
}

#[test]
fn unpivot_turns_the_other_columns_into_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("data/b.csv", "Account\n\nJan 2024;ACCOUNT;Feb 2024;\n1.000,5;Rent;;\n2;Pay;3;\n");
    sandbox.write(
        "data/b.json",
        r#"[{"account": "Rent", "Jan 2024": 1000.5}, {"account": "Pay", "Feb 2024": 3, "Jan 2024": 2}]"#,
    );
    let rows = "FROM (VALUES ('Rent', 1000.5, NULL), ('Pay', 2, 3)) AS it(account, \"Jan 2024\", \"Feb 2024\")";
    parquet(&sandbox, "data/b.parquet", rows);
    let datastore = |file: &str, month: &str| {
        format!(
            "resource: {file}\ncsv: {{date_format: '%b %Y'}}\nunpivot: {{keep: [account], name: month, value: amount}}\n\
             columns: {{account: VARCHAR, month: {month}, amount: 'DECIMAL(9,2)'}}"
        )
    };
    for file in ["b.csv", "b.json", "b.parquet"] {
        let expected = ["Rent|Jan 2024|1000.50", "Rent|Feb 2024|NULL", "Pay|Jan 2024|2.00", "Pay|Feb 2024|3.00"];
        assert_eq!(sandbox.copy(&datastore(file, "VARCHAR")).unwrap(), expected, "{file}");
        sandbox.write(
            "interfaces/t.yaml",
            "target: dw.t\nsources: {s: src.s}\nmappings: {account: s.account}\nload: {strategy: replace}",
        );
        assert_eq!(sandbox.run().unwrap().steps[0].counts.inserted, 4, "{file}");
    }
    assert_eq!(sandbox.copy(&datastore("b.csv", "DATE")).unwrap()[1], "Rent|2024-02-01|NULL");
    for (content, message) in [
        ("account,Jan\nRent,1\nPay,x\n", "b.csv:3: amount: \"x\""),
        ("account,Jan,\nRent,1,2\n", "b.csv:2: column 3 has a value and no header"),
        ("account\nRent\n", "b.csv:1: there is no column to unpivot"),
    ] {
        sandbox.write("data/b.csv", content);
        let error = sandbox.copy(&datastore("b.csv", "VARCHAR")).unwrap_err();
        assert!(error.contains(message), "{message} in {error}");
    }
    let error = sandbox.copy(&datastore("b.csv", "VARCHAR, note: VARCHAR")).unwrap_err();
    assert!(error.contains("`note` is not in the result of `unpivot`"), "{error}");
}
