//! Delivery of a model's tables to PostgreSQL.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use duckdb::Connection;
use starwright_core::project::System;

use super::{Source, assert_has};

const KEYED: &str = "columns: {id: INTEGER, name: VARCHAR}\nconstraints: {pk: {primary_key: [id]}}";
const KEYLESS: &str = "columns: {id: INTEGER, name: VARCHAR}";
const PLAN: [&str; 3] = ["run", "--plan", "p"];
const DELIVER: [&str; 4] = ["export", "dw", "--to", "db"];

/// `dw.k` and `dw.n` both have the rows of `data/s.csv`, with a key and without, and go to the schema `app`.
fn project(rows: &str) -> Source {
    let source = Source::new(System::Postgres, "");
    source.sql(&format!("GRANT CREATE ON DATABASE {} TO tester", source.name));
    source.project.write("models/db.yaml", "postgres: {url_from: DB_URL, schema: app}");
    source.project.write("models/src/s.yaml", KEYLESS);
    source.project.write("plans/p.yaml", "exports: [{model: dw, to: db}]");
    for (name, columns) in [("k", KEYED), ("n", KEYLESS)] {
        source.interface(name, columns, "sources: {s: src.s}\nmappings: {id: s.id, name: s.name}", "strategy: replace");
    }
    set_rows(&source, rows);
    source
}

fn set_rows(source: &Source, rows: &str) {
    source.project.write("data/s.csv", format!("id,name\n{rows}"));
}

fn by_hand(source: &Source, sql: &str) {
    Connection::open(source.project.root().join("warehouse.duckdb")).unwrap().execute_batch(sql).unwrap();
}

fn delivered(source: &Source, table: &str) -> String {
    source.sql(&format!("SELECT string_agg(t::text, ' ' ORDER BY t::text) FROM app.{table} t"))
}

#[track_caller]
fn assert_both(source: &Source, rows: &str) {
    assert_eq!([delivered(source, "k"), delivered(source, "n")], [rows; 2]);
}

#[test]
fn only_what_changed_is_sent_whatever_changed_it() {
    let source = project("1,Ada\n2,Bo\n3,Cy\n");
    assert_has(&source.ends(0, &PLAN), &["db: 6 rows sent and 0 deleted, in 2 tables"]);
    assert_both(&source, "(1,Ada) (2,Bo) (3,Cy)");
    let untouched = || source.sql("SELECT xmin FROM app.k WHERE id = 1 UNION ALL SELECT xmin FROM app.n WHERE id = 1");
    let before = untouched();
    assert_has(&source.ends(0, &PLAN), &["0 rows sent and 0 deleted"]);
    // A row is updated in its place, so one that refers to it stays.
    source.sql("CREATE TABLE app.notes (id int REFERENCES app.k ON DELETE CASCADE); INSERT INTO app.notes VALUES (2)");
    set_rows(&source, "1,Ada\n2,Bob\n4,Di\n");
    assert_has(&source.ends(0, &PLAN), &["4 rows sent and 3 deleted"]);
    assert_both(&source, "(1,Ada) (2,Bob) (4,Di)");
    by_hand(&source, "UPDATE dw.k SET name = NULL WHERE id = 4; INSERT INTO dw.n VALUES (2, 'Bob'), (2, 'Bob')");
    assert_has(&source.ends(0, &DELIVER), &["3 rows sent and 0 deleted"]);
    by_hand(&source, "DELETE FROM dw.n WHERE rowid = (SELECT max(rowid) FROM dw.n)");
    assert_has(&source.ends(0, &DELIVER), &["0 rows sent and 1 deleted"]);
    assert_eq!(
        [delivered(&source, "k"), delivered(&source, "n")],
        ["(1,Ada) (2,Bob) (4,)", "(1,Ada) (2,Bob) (2,Bob) (4,Di)"]
    );
    assert_eq!((untouched(), delivered(&source, "notes")), (before, "(2)".to_owned()));

    let folder = fs::read_dir(source.project.root().join("warehouse.starwright/delivered"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let kept: Vec<_> = fs::read_dir(&folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    assert!(kept.len() == 2 && !String::from_utf8_lossy(&kept.concat()).contains("Ada"));
    // Without its hashes, or with other rows than were delivered, a table is sent whole.
    fs::remove_dir_all(folder).unwrap();
    by_hand(&source, "DELETE FROM dw.k WHERE id = 4");
    assert_has(&source.ends(0, &DELIVER), &["sent whole again: `k` and `n`"]);
    source.sql("TRUNCATE app.n");
    assert_has(&source.ends(0, &DELIVER), &["4 rows sent", "sent whole again: `n`"]);
    assert_eq!([delivered(&source, "k"), delivered(&source, "notes")], ["(1,Ada) (2,Bob)", "(2)"]);
}

#[test]
fn rows_that_are_only_stored_elsewhere_are_not_sent() {
    let source = project(&(0..1000).map(|id| format!("{id},n{id}\n")).collect::<String>());
    source.ends(0, &PLAN);
    let change = |sql: &str| ["k", "n"].map(|table| by_hand(&source, &sql.replace('@', &format!("dw.{table}"))));
    change("UPDATE @ SET name = 'n' || (1401 - id) WHERE id IN (700, 701); DELETE FROM @ WHERE id >= 896");
    assert_has(&source.ends(0, &DELIVER), &["4 rows sent and 210 deleted"]);
    change("CREATE OR REPLACE TABLE @ AS FROM @ ORDER BY id DESC; UPDATE @ SET name = 'new' WHERE id = 300");
    assert_has(&source.ends(0, &DELIVER), &["2 rows sent and 1 deleted"]);
    let odd = |table| {
        source.sql(&format!("SELECT string_agg(name, ' ' ORDER BY id) FROM app.{table} WHERE name <> 'n' || id"))
    };
    assert_eq!(["k", "n"].map(odd), ["new n701 n700"; 2]);
}

#[test]
fn an_undo_is_sent_as_the_rows_that_it_changed() {
    let source = project("1,Ada\n2,Bo\n");
    source.ends(0, &PLAN);
    set_rows(&source, "1,Ada\n2,Bob\n3,Cy\n");
    source.ends(0, &PLAN);
    source.ends(0, &["undo", "--yes"]);
    assert_has(&source.ends(0, &DELIVER), &["2 rows sent and 3 deleted"]);
    assert_both(&source, "(1,Ada) (2,Bo)");
}

#[test]
fn an_erasure_is_sent_and_no_undo_sends_the_values_again() {
    let source = project("1,Ada\n2,Bo\n");
    source.project.write("models/dw/k.yaml", KEYED.replace("VARCHAR", "{type: VARCHAR, personal: true}"));
    source.ends(0, &PLAN);
    set_rows(&source, "1,Adah\n2,Bob\n");
    source.ends(0, &PLAN);
    source.ends(0, &["erase", "dw.k", "--key", "id=1", "--yes"]);
    assert_has(&source.ends(0, &DELIVER), &["2 rows sent and 1 deleted"]);
    assert_both(&source, "(1,) (2,Bob)");
    source.ends(0, &["undo", "--yes"]);
    source.ends(0, &DELIVER);
    assert_both(&source, "(1,) (2,Bo)");
}

#[test]
fn changes_that_a_weak_hash_would_miss_are_sent() {
    let source = project("");
    let columns =
        "columns: {id: INTEGER, code: VARCHAR, wide: 'DECIMAL(38,2)'}\nconstraints: {pk: {primary_key: [id]}}";
    source.project.write("models/dw/w.yaml", columns);
    let fill = |code: &str, wide: &str| {
        let rows = format!(
            "SELECT i::INTEGER AS id, {code} AS code, ({wide})::DECIMAL(38,2) AS wide FROM range(5000) AS r(i)"
        );
        by_hand(&source, &format!("CREATE SCHEMA IF NOT EXISTS dw; CREATE OR REPLACE TABLE dw.w AS {rows}"));
        source.ends(0, &DELIVER)
    };
    fill("'aaaaaaa!aaaaaaa!'", "0");
    assert_has(&fill("'aaaaaaa!aaaaaaa!'", "-0.01"), &["5000 rows sent"]);
    assert_has(
        &fill("'aaaaaaa' || chr((34 + i % 90)::INTEGER) || 'aaaaaaa' || chr((34 + i // 90)::INTEGER)", "-0.01"),
        &["5000 rows sent"],
    );
}

#[test]
fn tables_are_altered_with_their_keys_and_comments() {
    let source = project("1,Ada\n2,Bo\n");
    source.ends(0, &PLAN);
    let keys = || {
        source.sql("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'app.k'::regclass AND contype <> 'n' ORDER BY 1")
    };
    assert_eq!(keys(), "PRIMARY KEY (id)");
    source.sql("ALTER TABLE app.k ADD mine int DEFAULT 7");
    let columns = "description: \"It's \\\\ mine\"\ncolumns: {id: BIGINT, \"Full Name\": {type: VARCHAR, also_named: [name], description: Whole}, twice: INTEGER}\n\
        constraints: {pk: {primary_key: [id]}, one: {alternate_key: [Full Name]}}";
    let body = "sources: {s: src.s}\nmappings: {id: s.id, Full Name: s.name, twice: s.id * 2}";
    source.interface("k", columns, body, "strategy: replace");
    source.ends(0, &PLAN);
    assert_eq!(
        (delivered(&source, "k"), keys()),
        ("(1,Ada,7,2) (2,Bo,7,4)".into(), "PRIMARY KEY (id)\nUNIQUE (\"Full Name\") DEFERRABLE".into())
    );
    assert_eq!(
        source.sql("SELECT obj_description('app.k'::regclass), col_description('app.k'::regclass, 2)"),
        r"It's \ mine|Whole"
    );
    set_rows(&source, "1,Bo\n2,Ada\n");
    source.ends(0, &PLAN);
    assert_eq!(delivered(&source, "k"), "(1,Bo,7,2) (2,Ada,7,4)");
    source.project.write("models/dw/k.yaml", "columns: {twice: INTEGER}");
    for file in ["models/dw/n.yaml", "interfaces/n.yaml"] {
        fs::remove_file(source.project.root().join(file)).unwrap();
    }
    assert_has(&source.ends(0, &DELIVER), &["still there: `n`"]);
    assert_eq!((delivered(&source, "k"), keys()), ("(7,2) (7,4)".into(), String::new()));
}

#[test]
fn no_table_is_touched_that_was_made_by_another() {
    let source = project("1,Ada\n");
    source.sql("CREATE SCHEMA app AUTHORIZATION tester; CREATE TABLE app.n (id int, name text); ALTER TABLE app.n OWNER TO tester");
    assert_has(&source.ends(1, &PLAN), &["app.n was not made by Starwright"]);
    assert_eq!(source.sql("SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'app'"), "n");
    source.sql("DROP TABLE app.n");
    source.ends(0, &["run", "--resume"]);
    assert_both(&source, "(1,Ada)");
    source.sql("DROP TABLE app.n; CREATE TABLE app.n AS SELECT 9 AS id; ALTER TABLE app.n OWNER TO tester");
    assert_has(&source.ends(1, &DELIVER), &["app.n was not made by Starwright"]);
    assert_eq!(delivered(&source, "n"), "(9)");
    source.project.write("models/mart.yaml", "schema: mart");
    source.project.write("models/mart/k.yaml", KEYLESS);
    by_hand(&source, "CREATE SCHEMA mart; CREATE VIEW mart.k AS FROM dw.k");
    assert_has(&source.ends(1, &["export", "mart", "--to", "db"]), &["app.k is where dw.k is delivered"]);
}

#[test]
fn all_tables_commit_at_once_and_the_next_delivery_catches_up() {
    let source = project("1,Ada\n2,Bo\n");
    source.ends(0, &PLAN);
    source.sql("ALTER TABLE app.n ADD CONSTRAINT short CHECK (length(name) < 4)");
    set_rows(&source, "1,Adam\n3,Cy\n");
    assert_has(&source.ends(1, &PLAN), &["dw.n", "short"]);
    assert_both(&source, "(1,Ada) (2,Bo)");
    source.sql("ALTER TABLE app.n DROP CONSTRAINT short");
    let (mut failpoint, mut has_committed) = (1, false);
    while source
        .command(&DELIVER)
        .env("STARWRIGHT_FAILPOINT", failpoint.to_string())
        .output()
        .unwrap()
        .status
        .signal()
        .is_some()
    {
        has_committed = delivered(&source, "k").contains("Adam");
        assert_both(&source, if has_committed { "(1,Adam) (3,Cy)" } else { "(1,Ada) (2,Bo)" });
        failpoint += 1;
    }
    assert!(has_committed && failpoint > 5);
    set_rows(&source, "1,Adam\n3,Cy\n4,Di\n");
    assert_has(&source.ends(0, &PLAN), &["2 rows sent and 0 deleted, in 2 tables\n"]);
    by_hand(&source, "INSERT INTO dw.k VALUES (4, 'Twin')");
    source.ends(1, &DELIVER);
    assert_both(&source, "(1,Adam) (3,Cy) (4,Di)");
}

#[test]
fn every_type_arrives_exactly() {
    let cases = [
        ("BOOLEAN", "true", "t"),
        ("UTINYINT", "255", "255"),
        ("UINTEGER", "4294967295", "4294967295"),
        ("BIGINT", "-9223372036854775807", "-9223372036854775807"),
        ("UBIGINT", "18446744073709551615", "18446744073709551615"),
        ("HUGEINT", "170141183460469231731687303715884105727", "170141183460469231731687303715884105727"),
        ("DECIMAL(4,1)", "-123.4", "-123.4"),
        ("DECIMAL(38,10)", "1234567890123456789012345678.0000000001", "1234567890123456789012345678.0000000001"),
        ("FLOAT", "0.1", "0.1"),
        ("DOUBLE", "nan", "NaN"),
        ("VARCHAR", "é\t\\N", "é\t\\N"),
        ("VARCHAR", "", ""),
        ("DATE", "infinity", "infinity"),
        ("DATE", "1900-01-01", "1900-01-01"),
        ("TIME", "10:00:00.5", "10:00:00.5"),
        ("TIMESTAMP", "9999-12-31 00:00:00.000001", "9999-12-31 00:00:00.000001"),
        ("TIMESTAMP_MS", "2024-01-01 00:00:00.001", "2024-01-01 00:00:00.001"),
        ("TIMESTAMP_NS", "2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000001"),
        ("TIMESTAMPTZ", "2024-01-01 02:00:00+02", "2024-01-01 00:00:00+00"),
        ("TIMETZ", "10:00:00+02", "10:00:00+02"),
        ("INTERVAL", "1 month -2 days 00:00:03", "1 mon -2 days +00:00:03"),
        ("UUID", "550e8400-e29b-41d4-a716-446655440000", "550e8400-e29b-41d4-a716-446655440000"),
        ("JSON", r#"{"a": 1.10}"#, r#"{"a": 1.10}"#),
        ("BLOB", r"\x00\xFF", r"\x00ff"),
        ("INTEGER[]", "[1, NULL]", "[1,null]"),
        ("MAP(VARCHAR, INTEGER)", "{a=1}", r#"{"a":1}"#),
    ];
    let source = project("");
    let each = |text: &dyn Fn(usize, &str, &str) -> String| {
        cases
            .iter()
            .enumerate()
            .map(|(at, (data_type, value, _))| text(at, data_type, value))
            .collect::<Vec<_>>()
            .join(", ")
    };
    source.project.write("models/dw/w.yaml", format!("columns: {{{}}}", each(&|at, own, _| format!("c{at}: '{own}'"))));
    let row = each(&|at, own, value| format!("CAST('{value}' AS {own}) AS c{at}"));
    by_hand(
        &source,
        &format!("CREATE SCHEMA dw; CREATE TABLE dw.w AS SELECT {row}; INSERT INTO dw.w (c0) VALUES (NULL)"),
    );
    source.ends(0, &DELIVER);
    let rows = source.sql("SET TimeZone = UTC; \\pset null ∅\nSELECT * FROM app.w ORDER BY c0");
    assert_eq!(rows, format!("{}\n{}", cases.map(|(.., text)| text).join("|"), cases.map(|_| "∅").join("|")));
    for test in ["c0", "c0 IS NULL"] {
        by_hand(&source, &format!("DELETE FROM dw.w WHERE {test}"));
        source.ends(0, &DELIVER);
        assert_eq!(source.sql(&format!("SELECT count(*) FROM app.w WHERE {test}")), "0");
    }
}

#[test]
fn the_example_arrives_whole_and_then_day_by_day() {
    let source = Source::new(System::Postgres, "GRANT CREATE ON SCHEMA public TO tester");
    let call = |args: &[&str]| source.ends(0, &[args, &["--project", "example"]].concat());
    call(&["init", "--example"]);
    source.project.write("example/models/db.yaml", "postgres: {url_from: DB_URL}");
    for _ in 0..2 {
        call(&["run"]);
        assert!(!call(&DELIVER).contains("whole again"));
        for query in ["count(*) || ' ' || sum(amount) FROM {}fact_sales", "count(*) FROM {}dim_customer"] {
            let own = call(&["query", &format!("SELECT {}", query.replace("{}", "dw.")), "--format", "csv"]);
            assert_eq!(Some(&*source.sql(&format!("SELECT {}", query.replace("{}", "")))), own.lines().nth(1));
        }
        call(&["advance"]);
    }
}
