//! Descriptions are the warehouse's comments.

use duckdb::Connection;

use crate::readers::succeeds;
use crate::support::Sandbox;

fn by_hand(sandbox: &Sandbox, sql: &str) {
    Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap().execute_batch(sql).unwrap();
}

/// The table's, and then its columns'.
fn comments(sandbox: &Sandbox) -> Vec<Option<String>> {
    let query = "SELECT comment FROM (SELECT 0 AS at, comment FROM duckdb_tables() WHERE table_name = 't'
        UNION ALL SELECT column_index, comment FROM duckdb_columns() WHERE table_name = 't') ORDER BY \"at\"";
    let connection = Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap();
    starwright::warehouse::text_rows(&connection, query).unwrap().concat()
}

fn some<const N: usize>(texts: [&str; N]) -> [Option<String>; N] {
    texts.map(|text| Some(text.to_owned()).filter(|text| !text.is_empty()))
}

fn project(load: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, n: INTEGER}");
    sandbox.write(
        "interfaces/t.yaml",
        format!("target: dw.t\nsources: {{s: src.s}}\nmappings: {{id: s.id, n: s.n}}\nload: {load}"),
    );
    sandbox
}

#[test]
fn comments_follow_descriptions_and_those_made_by_hand_stay() {
    let sandbox = project("{strategy: merge}");
    sandbox.write("data/s.csv", "id,n\n1,1\n");
    let run = |table: &str, id: &str| {
        let columns = format!("columns: {{id: {{type: INTEGER, description: \"{id}\"}}, n: INTEGER}}");
        let key = "constraints: {pk: {primary_key: [id], in_database: true}}";
        sandbox.write("models/dw/t.yaml", format!("description: \"{table}\"\n{columns}\n{key}"));
        succeeds(&sandbox, &["run"]);
        comments(&sandbox)
    };
    assert_eq!(run(r"It's\n  two lines", "A key"), some(["It's\n  two lines", "A key", ""]));
    by_hand(&sandbox, "COMMENT ON COLUMN dw.t.n IS 'Mine'");
    sandbox.write("data/s.csv", "id,n\n1,2\n2,2\n");
    assert_eq!(run("Things", ""), some(["Things", "", "Mine"]));
    by_hand(&sandbox, "CREATE TABLE dw.u AS FROM dw.t; DROP TABLE dw.t; ALTER TABLE dw.u RENAME TO t");
    assert_eq!(run("Things", ""), some(["Things", "", ""]));
    assert_eq!(sandbox.query("FROM dw.t ORDER BY id"), ["1|2", "2|2"]);
}

#[test]
fn a_large_table_with_comments_is_still_compacted_and_keeps_them() {
    let sandbox = project("{strategy: merge}");
    sandbox.write("starwright.yaml", sandbox.read("starwright.yaml") + "memory_limit: 100MB\n");
    sandbox.write(
        "models/dw/t.yaml",
        "description: Large\ncolumns: {id: INTEGER, n: INTEGER}\nconstraints: {pk: {primary_key: [id]}}",
    );
    sandbox.write("data/s.csv", "id,n\n0,0\n");
    succeeds(&sandbox, &["run"]);
    by_hand(&sandbox, "INSERT INTO dw.t SELECT range, 0 FROM range(1, 2000000); COMMENT ON COLUMN dw.t.n IS 'Mine'");
    sandbox
        .write("data/s.csv", "id,n\n".to_owned() + &(0..1000).map(|n| format!("{},1\n", n * 2000)).collect::<String>());
    let run = sandbox.run().unwrap();
    assert!(run.steps[0].statements.iter().any(|it| it.id == "write.compact"));
    assert_eq!(comments(&sandbox), some(["Large", "", "Mine"]));
}
