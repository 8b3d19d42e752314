//! Parquet files as sources.

use crate::support::Sandbox;

fn write(sandbox: &Sandbox, name: &str, query: &str) {
    let path = sandbox.root().join("data").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    duckdb::Connection::open_in_memory()
        .unwrap()
        .execute_batch(&format!("COPY ({query}) TO '{}'", path.display()))
        .unwrap();
}

fn project(resource: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.map("", &[("INTEGER", "id"), ("DECIMAL(9,2)", "price")]);
    sandbox.write(
        "models/src/s.yaml",
        format!(
            "resource: '{resource}'\ncolumns: {{id: INTEGER, price: {{type: 'DECIMAL(9,2)', also_named: [cost]}}}}\n"
        ),
    );
    sandbox
}

#[test]
fn files_under_a_glob_may_differ_in_order_name_and_type() {
    let sandbox = project("p*.parquet");
    write(&sandbox, "p1.parquet", "SELECT 1 AS id, 1.50 AS price");
    write(&sandbox, "p2.parquet", "SELECT 1.1::DOUBLE AS Cost, 2::BIGINT AS ID");
    write(&sandbox, "p3.parquet", "SELECT ' 3' AS id, 0.1::FLOAT AS price, 'more' AS other");
    sandbox.run().unwrap();
    assert_eq!(sandbox.query("FROM dw.t ORDER BY 1"), ["1|1.50", "2|1.10", "3|0.10"]);

    write(&sandbox, "p4.parquet", "FROM (VALUES (4, 1.000), (5, 1.005)) AS rows(id, price)");
    let error = sandbox.run().unwrap_err();
    assert!(error.contains("data/p4.parquet row 2: price: \"1.005\""), "{error}");
    assert_eq!(sandbox.query("SELECT count(*) FROM dw.t"), ["3"]);
}

#[test]
fn a_name_with_brackets_is_that_file_and_no_pattern() {
    let sandbox = project("p[1].parquet");
    write(&sandbox, "p[1].parquet", "SELECT 1 AS id, 1.00 AS price");
    write(&sandbox, "p1.parquet", "SELECT 2 AS id, 2.00 AS price");
    sandbox.run().unwrap();
    assert_eq!(sandbox.query("FROM dw.t"), ["1|1.00"]);
}

#[test]
fn a_damaged_file_is_named() {
    let sandbox = project("p.parquet");
    sandbox.write("data/p.parquet", "id,price\n1,2\n");
    assert!(sandbox.run().unwrap_err().starts_with("data/p.parquet: "));
}

#[test]
fn nested_types_are_reversed_and_loaded() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s.parquet", "SELECT [1, 2] AS tags, {'Town': 'Ayr'} AS address");
    sandbox.map("", &[("INTEGER[]", "s.tags"), ("VARCHAR", "s.address.town")]);
    assert!(sandbox.cli(&["reverse", "src"]).status.success());
    sandbox.run().unwrap();
    assert_eq!(sandbox.query("FROM dw.t"), ["[1, 2]|Ayr"]);
}
