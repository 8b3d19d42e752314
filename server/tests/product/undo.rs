//! Undo, over every strategy: it gives the tables as they were, and later runs load as if the undone one had never been.

use crate::support::{Sandbox, both_ways, is_thorough, said, seeds};

const NIGHTS: u32 = 4;
const KEY: &str = "id: {type: INTEGER, role: natural_key}, n: INTEGER";
const AUDIT: &str = "came: {type: TIMESTAMP, role: inserted_at}, went: {type: TIMESTAMP, role: updated_at}";

/// Each target's name, its other columns and mappings, and its load. All but the last read the one source.
const LOADS: [[&str; 4]; 8] = [
    ["replaced", "", "", "replace"],
    ["appended", "", "", "append, changed_on: s.changed, lookback: 0 days"],
    ["merged", ", day: DATE", ", day: s.day", "merge, changed_on: s.changed, slice: week, missing: delete"],
    ["fed", "", "", "merge, changed_on: s.changed, delete_when: s.n = 0"],
    [
        "versions",
        ", sk: {type: BIGINT, role: surrogate_key}, day: {type: DATE, on_change: add_row}, \
         since: {type: DATE, role: valid_from}, until: {type: DATE, role: valid_to}",
        ", day: s.changed",
        "dimension, missing: close",
    ],
    [
        "tree",
        ", up: {type: INTEGER, role: parent}, path: {type: VARCHAR, role: path}",
        ", up: 'CASE WHEN s.id > 1 AND s.n > 2 THEN 1 END'",
        "hierarchy",
    ],
    ["stock", ", month: {type: DATE, role: period}", "", "snapshot, grain: month, changed_on: s.changed"],
    [
        "totals",
        ", month: {type: DATE, role: period}",
        "",
        "aggregate, date: s.day, grain: month, keep: {period: month, count: 1}",
    ],
];

fn project(shortcuts: bool) -> Sandbox {
    let sandbox = Sandbox::taking_shortcuts(shortcuts);
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, n: INTEGER, day: DATE, changed: DATE}");
    for [name, columns, mappings, load] in LOADS {
        let flow = match name {
            "totals" => "sources: {s: dw.merged}\nmappings: {id: s.id % 2, n: sum(s.n)}".to_owned(),
            _ => format!("sources: {{s: src.s}}\nfilters: [s.n <> 5]\nmappings: {{id: s.id, n: s.n{mappings}}}"),
        };
        // An index, and columns that no shortcut may change.
        let more = if name == "fed" { "\nconstraints: {pk: {primary_key: [id], in_database: true}}" } else { "" };
        let audit = if name == "replaced" { String::new() } else { format!(", {AUDIT}") };
        sandbox.write(&format!("models/dw/{name}.yaml"), format!("columns: {{{KEY}{columns}{audit}}}{more}"));
        let load = format!("load: {{strategy: {load}, max_rejects: unlimited}}");
        sandbox.write(&format!("interfaces/{name}.yaml"), format!("target: dw.{name}\n{flow}\n{load}"));
    }
    sandbox
}

fn source(random: &mut fastrand::Rng, night: u32) -> String {
    let mut text = "id,n,day,changed\n1,1,2024-12-01,2024-01-01\n".to_owned();
    for id in 2..12 {
        if random.u8(..5) == 0 {
            continue;
        }
        let n = random.choice(["0", "1", "2", "3", "4", "5", "x"]).unwrap();
        text += &format!("{id},{n},2024-{:02}-01,2024-{night:02}-{:02}\n", 1 + id % 4, random.u8(1..20));
    }
    text
}

fn succeeds(sandbox: &Sandbox, args: &[&str]) {
    let output = sandbox.cli(args);
    assert!(output.status.success(), "{args:?}: {}", said(&output));
}

fn load(sandbox: &Sandbox, night: u32, source: &str) {
    sandbox.write("data/s.csv", source);
    succeeds(sandbox, &["run", "--as-of", &format!("2024-{night:02}-25")]);
}

/// Each row of each table of these schemas, without these columns.
fn contents(sandbox: &Sandbox, schemas: &str, without: &str) -> Vec<String> {
    let tables = sandbox.query(&format!(
        "SELECT format('\"{{}}\".\"{{}}\"', schema_name, table_name) FROM duckdb_tables() \
         WHERE schema_name IN ({schemas}) AND table_name NOT LIKE 'undo%' AND table_name NOT IN ('format', 'lineage')"
    ));
    let rows = |table: &String| {
        format!("SELECT '{table}', it::VARCHAR FROM (SELECT COLUMNS(c -> c NOT IN ({without})) FROM {table}) AS it")
    };
    sandbox.query(&(tables.iter().map(rows).collect::<Vec<_>>().join(" UNION ALL ") + " ORDER BY ALL"))
}

fn everything(sandbox: &Sandbox) -> Vec<String> {
    contents(sandbox, "'dw', '_starwright'", "'last_key', 'last_reject'")
}

fn nights(shortcuts: bool) {
    for seed in seeds(shortcuts).take(if is_thorough() { 2 } else { 1 }) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (undoing, plain) = (project(shortcuts), project(shortcuts));
        for night in 1..=NIGHTS {
            if night > 1 {
                let before = everything(&undoing);
                load(&undoing, night + 2, &source(&mut random, night));
                assert_ne!(everything(&undoing), before);
                succeeds(&undoing, &["undo", "--yes"]);
                assert_eq!(everything(&undoing), before, "seed {seed}, night {night}");
            }
            let source = source(&mut random, night);
            [&undoing, &plain].into_iter().for_each(|sandbox| load(sandbox, night, &source));
            assert_eq!(
                contents(&undoing, "'dw'", "'sk'"),
                contents(&plain, "'dw'", "'sk'"),
                "seed {seed}, night {night}"
            );
        }
        let unstamped = LOADS[1..]
            .iter()
            .map(|[name, ..]| format!("SELECT id FROM dw.{name} WHERE id IS NOT NULL AND (came <= went) IS NOT TRUE"));
        assert_eq!(plain.query(&unstamped.collect::<Vec<_>>().join(" UNION ALL ")), [""; 0]);
        succeeds(&undoing, &["undo", "1", "--yes"]);
        assert_eq!(undoing.query("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'dw'"), [""; 0]);
    }
}

both_ways! { a_history_with_undone_runs_equals_one_without: nights }

fn merging(rows: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, n: INTEGER}");
    sandbox.write("models/dw/t.yaml", format!("columns: {{{KEY}}}"));
    let flow = "sources: {s: src.s}\nmappings: {id: s.id, n: s.n}\nload: {strategy: merge, missing: delete}";
    sandbox.write("interfaces/t.yaml", format!("target: dw.t\n{flow}"));
    rows.iter().for_each(|rows| load(&sandbox, 1, &format!("id,n\n{}\n", rows.replace(' ', "\n"))));
    sandbox
}

#[test]
fn an_undo_is_all_or_nothing_under_kill_9() {
    let sandbox = merging(&["1,1 2,2", "1,5 3,3", "1,6"]);
    let state = || contents(&sandbox, "'dw', '_starwright'", "''");
    let (before, mut failpoint) = (state(), 1);
    while sandbox.dies_at(failpoint, &["undo", "2", "--yes"]) {
        assert_eq!(state(), before, "at failpoint {failpoint}");
        failpoint += if is_thorough() { 1 } else { 4 };
    }
    assert!(failpoint > 10);
    assert_eq!(sandbox.query("FROM dw.t ORDER BY ALL"), ["1|1", "2|2"]);
}

#[test]
fn it_refuses_where_another_program_has_changed_those_rows() {
    let two_runs = ["1,1 2,2 4,4", "1,5 3,3 4,4"];
    for (runs, sql, after) in [
        (&two_runs[..], "UPDATE dw.t SET n = 9 WHERE id = 1", None),
        (&two_runs, "DELETE FROM dw.t WHERE id = 3", None),
        (&two_runs, "INSERT INTO dw.t VALUES (2, 9)", None),
        (&two_runs, "ALTER TABLE dw.t ADD COLUMN note VARCHAR", None),
        (&two_runs[..1], "UPDATE dw.t SET n = 9 WHERE id = 1", None),
        (&two_runs, "UPDATE dw.t SET n = 9 WHERE id = 4; CREATE TABLE mine AS SELECT 1", Some(["1|1", "2|2", "4|9"])),
    ] {
        let sandbox = merging(runs);
        duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap().execute_batch(sql).unwrap();
        let rows = || sandbox.query("FROM dw.t ORDER BY ALL");
        let (before, output) = (rows(), sandbox.cli(&["undo", "--yes"]));
        assert_eq!(output.status.success(), after.is_some(), "{sql}: {}", said(&output));
        match after {
            Some(after) => assert_eq!(rows(), after),
            None => assert!(rows() == before && said(&output).contains("another program has changed"), "{sql}"),
        }
    }
}

#[test]
fn what_was_added_to_a_table_by_hand_outlasts_the_undo_of_a_new_column() {
    let sandbox = merging(&["1,1"]);
    let sql = "ALTER TABLE dw.t ALTER n SET DEFAULT 7; COMMENT ON COLUMN dw.t.n IS 'it''s mine'; CREATE INDEX mine ON dw.t (n)";
    duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap().execute_batch(sql).unwrap();
    let definition = || {
        sandbox.query(
            "SELECT concat(column_name, column_default, comment) FROM duckdb_columns() WHERE table_name = 't' \
             UNION ALL SELECT sql FROM duckdb_indexes()",
        )
    };
    let before = definition();
    sandbox.write("models/dw/t.yaml", format!("columns: {{{KEY}, more: INTEGER}}"));
    succeeds(&sandbox, &["run"]);
    succeeds(&sandbox, &["undo", "--yes"]);
    assert_eq!(definition(), before);
}

#[test]
fn its_cost_follows_the_rows_that_changed() {
    let rows: Vec<String> = (0..1000).map(|id| format!("{id},0")).collect();
    let first = rows.join(" ");
    let copies = |sandbox: &Sandbox| {
        let table =
            sandbox.query("SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'undo dw.t %'").remove(0);
        sandbox.query(&format!("SELECT count(id), count(*) FROM _starwright.\"{table}\""))
    };
    assert_eq!(copies(&merging(&[&first])), ["0|0"]);
    assert_eq!(copies(&merging(&[&first, &first.replace(" 7,0", " 7,1")])), ["1|2"]);
}
