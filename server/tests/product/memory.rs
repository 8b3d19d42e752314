//! A table that is large for the memory limit.

use crate::support::Sandbox;

const ROWS: u64 = 2_000_000;

#[test]
fn scattered_changes_copy_the_table_and_a_few_do_not() {
    let sandbox = Sandbox::new();
    sandbox.write("starwright.yaml", "format: 1\nname: case\nmemory_limit: 120 MB\n");
    sandbox.write("models/src/s.yaml", "resource: s.parquet\ncolumns: {id: INTEGER, n: INTEGER}");
    sandbox.write("models/dw/t.yaml", "columns: {id: {type: INTEGER, role: natural_key}, n: INTEGER}");
    sandbox.write(
        "interfaces/t.yaml",
        "target: dw.t\nsources: {s: src.s}\nmappings: {id: s.id, n: s.n}\nload: {strategy: merge}",
    );
    sandbox.write("data/s.parquet", "");
    let load = |n: u8, step: u64| {
        let (file, other) = (sandbox.root().join("data/s.parquet"), duckdb::Connection::open_in_memory().unwrap());
        let rows = format!("SELECT range::INTEGER AS id, {n} AS n FROM range(0, {ROWS}, {step})");
        other.execute_batch(&format!("COPY ({rows}) TO '{}'", file.display())).unwrap();
        let step = sandbox.run().unwrap().steps.remove(0);
        (step.counts.updated, step.statements.iter().any(|it| it.id == "write.compact"))
    };
    assert_eq!([load(0, 1), load(1, 1000), load(2, 500_000)], [(0, false), (2000, true), (4, false)]);
    assert_eq!(
        sandbox.query("SELECT count(*), sum(id), sum(n) FROM dw.t"),
        [format!("{ROWS}|{}|2004", ROWS * (ROWS - 1) / 2)]
    );
    assert_eq!(sandbox.query("SELECT table_name FROM information_schema.tables WHERE table_schema = 'dw'"), ["t"]);
}
