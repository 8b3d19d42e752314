//! Snapshots, upkeep, types and settings, on a lake with a SQLite catalogue.

use std::path::{Path, PathBuf};

use super::*;

fn files_under(path: &Path) -> Vec<PathBuf> {
    let inside = || path.read_dir().unwrap().flat_map(|entry| files_under(&entry.unwrap().path())).collect();
    if path.is_dir() { inside() } else { vec![path.to_owned()] }
}

impl Machine {
    fn as_another_program(&self, sql: &str) -> Vec<String> {
        let other = self.attach("READ_ONLY");
        let mut query = other.prepare(sql).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

#[test]
fn a_step_is_one_snapshot_that_names_its_run_and_interface() {
    let machine = Machine::local().with_two_steps();
    for day in [1, 2] {
        machine.deliver(day);
        machine.ends(0, &["run"]);
    }
    let messages = "SELECT commit_message FROM lake.snapshots() WHERE commit_message LIKE 'run 2%' AND commit_message NOT LIKE '%merge%' ORDER BY snapshot_id";
    assert_eq!(machine.as_another_program(messages), ["run 2: a", "run 2: b"]);
    machine.play(
        "$ query \"select max(n) as n from dw.b\" --at 1\n| n\n| 1\n\
         $ undo --yes\n$ query \"select max(n) as n from dw.b\" --at 2\n| n\n| 2\n\
         $ query \"select max(n) as n from dw.b\" --at 3\n| n\n| 1\n\
         $ query \"from dw.b\" --at 4\n! 1\n? there is no run 4",
    );
}

#[test]
fn a_step_that_fails_saves_its_rejects_in_a_snapshot_of_its_own() {
    let machine = Machine::local().with_two_steps();
    machine.play("--- data/s.csv\nid,n\n1,one\n2,two\n$ run\n! 1\n$ rejects a\n? one");
    let last =
        "SELECT coalesce(commit_message, 'none') FROM lake.snapshots() WHERE snapshot_id > 0 ORDER BY snapshot_id";
    let messages = machine.as_another_program(last);
    assert!(messages.contains(&"run 1: a".to_owned()) && !messages.contains(&"none".to_owned()), "{messages:?}");
}

#[test]
fn what_another_program_writes_is_noticed() {
    let machine = Machine::local().with_two_steps();
    machine.ends(0, &["run"]);
    machine
        .attach("READ_WRITE")
        .execute_batch("DELETE FROM lake.dw.b WHERE id < 5; INSERT INTO lake.dw.b VALUES (999, 7)")
        .unwrap();
    machine.ends(0, &["run"]);
    assert_eq!(machine.days(), [1, 1]);
}

#[test]
fn small_files_are_merged_and_old_snapshots_expire() {
    let machine = Machine::new(&format!("{LOCAL}keep_undo: 1 day\n"), Vec::new());
    machine.project.write("models/src/s.yaml", "columns: {id: INTEGER}");
    machine.project.write("models/dw/t.yaml", "columns: {id: INTEGER}\nconstraints: {pk: {primary_key: [id]}}");
    let interface = "target: dw.t\nsources: {s: src.s}\nmappings: {id: s.id}\nload: {strategy: merge}";
    machine.project.write("interfaces/t.yaml", interface);
    for day in 1..=24 {
        machine.project.write("data/s.csv", format!("id\n{day}\n"));
        machine.ends(0, &["run", "--as-of", &format!("2024-01-{day:02}")]);
    }
    let live = machine.as_another_program("SELECT data_file FROM ducklake_list_files('lake', 't', schema => 'dw')");
    assert!(live.len() < 10, "{live:?}");
    assert!(files_under(&machine.project.root().join("lake/dw/t")).len() < 24);
    for run in 15..=24 {
        machine.play(&format!(
            "$ query \"select count(*) as n, max(id) as last from dw.t\" --at {run}\n| n,last\n| {run},{run}"
        ));
    }
    machine.play("$ query \"from dw.t\" --at 14\n! 1\n? that snapshot has expired\n$ undo 15 --yes\n$ query \"select max(id) as n from dw.t\"\n| n\n| 14");
}

#[test]
fn an_erasure_leaves_the_value_in_no_file_and_no_snapshot() {
    let machine = Machine::local();
    machine.play(
&format!("{PEOPLE}$ run\n--- data/c.csv\nid,email\n1,aaa-ann@example.com\n2,bo@example.com\n$ run\n--- data/c.csv (removed)")
    );
    let has_value = |path: &PathBuf| memchr::memmem::find(&std::fs::read(path).unwrap(), b"aaa-ann").is_some();
    let holders = || Vec::from_iter(files_under(machine.project.root()).into_iter().filter(has_value));
    assert!(holders().len() > 2);
    machine.ends(0, &["erase", "dw.c", "--key", "id=1", "--yes"]);
    assert_eq!(holders(), [] as [PathBuf; 0]);
    machine.play(
        "$ query \"from dw.c\" --at 2\n! 1\n? an erasure has removed all earlier snapshots\n\
         $ undo --yes\n$ query \"select id, email from dw.c where k > 0 order by id\"\n| id,email\n| 1,\n| 2,bo@example.org",
    );
}

/// Each type that `check` allows, with its least and greatest values and its odd ones.
const VALUES: &[(&str, &[&str])] = &[
    ("BOOLEAN", &["true", "false"]),
    ("TINYINT", &["-128", "127"]),
    ("BIGINT", &["-9223372036854775808", "9223372036854775807"]),
    ("UINTEGER", &["0", "4294967295"]),
    ("UBIGINT", &["0", "18446744073709551615"]),
    ("DECIMAL(38,0)", &["-99999999999999999999999999999999999999", "99999999999999999999999999999999999999"]),
    ("DECIMAL(38,37)", &["-0.0000000000000000000000000000000000001", "9.9999999999999999999999999999999999999"]),
    ("FLOAT", &["nan", "-inf", "1e-45", "0.1", "3e-7"]),
    ("DOUBLE", &["nan", "inf", "5e-324", "0.1", "0.9259259259259259"]),
    ("VARCHAR", &["", " é😀 ", "NULL", "it's"]),
    ("BLOB", &["", "\\x00\\xFF"]),
    ("DATE", &["-infinity", "infinity", "0044-03-15 (BC)", "99999-12-31"]),
    ("TIME", &["00:00:00.000001", "24:00:00"]),
    ("TIMESTAMP", &["-infinity", "infinity", "0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"]),
    ("TIMESTAMP_MS", &["-infinity", "infinity", "1900-01-01 00:00:00.001"]),
    ("TIMESTAMP_NS", &["-infinity", "infinity", "1900-01-01 00:00:00.000000001"]),
    ("TIMESTAMPTZ", &["-infinity", "infinity", "2024-10-27 02:30:00.000001+02"]),
    ("UUID", &["00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"]),
    ("JSON", &["{\"b\": 1,  \"a\": 1.10}", "null"]),
    ("VARCHAR[]", &["[]", "[a, NULL]"]),
    ("STRUCT(a INTEGER, b DATE[])", &["{a: NULL, b: NULL}", "{a: 1, b: [infinity]}"]),
    ("MAP(VARCHAR, DECIMAL(38,2))", &["{}", "{a=1.25, b=NULL}"]),
];

#[test]
fn each_type_that_is_allowed_keeps_its_values_and_can_be_searched() {
    let machine = Machine::local();
    let value = |column: usize, row: usize| {
        let (data_type, values) = VALUES[column];
        let text = values.get(row).map_or("NULL".to_owned(), |it| format!("'{}'", it.replace('\'', "''")));
        format!("CAST({text} AS {data_type})")
    };
    let each = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..VALUES.len()).map(item));
    let columns = each(&|at| format!("c{at}: '{}'", VALUES[at].0)).join(", ");
    machine
        .project
        .write("models/dw/t.yaml", format!("columns: {{id: {{type: INTEGER, role: natural_key}}, {columns}}}"));
    // Each row has a file of its own, so its values are that file's bounds.
    for row in 0..6 {
        let sql = format!("SELECT {row} AS id, {}", each(&|at| format!("{} AS c{at}", value(at, row))).join(", "));
        let interface = serde_json::json!({"target": "dw.t", "sql": sql, "load": {"strategy": "merge"}});
        machine.project.write("interfaces/t.yaml", interface.to_string());
        machine.ends(0, &["run"]);
    }
    let lost = each(&|at| {
        let search = |row| {
            let (name, value) = (format!("{} in row {row}", VALUES[at].0), value(at, row));
            format!(
                "SELECT '{name}' WHERE NOT EXISTS (FROM dw.t WHERE c{at} = {value} AND c{at}::VARCHAR = {value}::VARCHAR)"
            )
        };
        Vec::from_iter((0..VALUES[at].1.len()).map(search)).join(" UNION ALL ")
    });
    assert_eq!(Vec::from_iter(lost.iter().flat_map(|sql| machine.query(sql))), [""; 0]);
    machine.ends(0, &["undo", "1", "--yes"]);
}

#[test]
fn check_refuses_the_other_types_and_speaks_of_indexes_once() {
    let machine = Machine::local().with_two_steps();
    let keys =
        "constraints: {pk: {primary_key: [id], in_database: true}, uk: {alternate_key: [id, n], in_database: true}}";
    machine.project.write("models/dw/b.yaml", format!("columns: {{id: INTEGER, n: INTEGER}}\n{keys}"));
    assert_eq!(machine.ends(0, &["check"]).matches("a lake has no indexes").count(), 1);
    machine.ends(0, &["run"]);
    for refused in
        ["HUGEINT", "UHUGEINT[]", "INTERVAL", "TIMETZ", "TIMESTAMP_S", "BIT", "INTEGER[2]", "STRUCT(a INTERVAL)"]
    {
        machine.project.write("models/dw/b.yaml", format!("columns: {{id: INTEGER, n: INTEGER, x: '{refused}'}}"));
        assert_has(&machine.ends(1, &["check"]), &["models/dw/b.yaml:1", "a lake can't hold every"]);
    }
    assert_has(&machine.ends(1, &["run"]), &["a lake can't hold every"]);
}

#[test]
fn a_context_chooses_a_lake() {
    let machine = Machine::new(&format!("contexts:\n  prod:\n    {LOCAL}"), Vec::new()).with_two_steps();
    machine.play(
        "$ run\n--- data/s.csv\nid,n\n1,5\n$ run --context prod\n\
         $ query \"select max(n) as n from dw.b\" --context prod --at 1\n| n\n| 5\n\
         $ query \"select max(n) as n from dw.b\"\n| n\n| 1\n\
         $ query \"from dw.b\" --at 1\n! 2\n? this warehouse is a DuckDB file\n\
         $ backup prod.zip --context prod\n$ restore prod.zip --context prod --yes\n! 1\n? restored as a DuckDB file\n\
         $ restore prod.zip --yes\n$ query \"select max(n) as n from dw.b\"\n| n\n| 5",
    );
}

#[test]
fn a_query_reaches_neither_the_catalogue_nor_the_files() {
    let machine = Machine::local().with_two_steps();
    machine.ends(0, &["run"]);
    let queries = [
        "FROM __ducklake_metadata_warehouse.ducklake_snapshot",
        "FROM ducklake_expire_snapshots('warehouse', versions => [1])",
        "FROM sqlite_scan('lake.sqlite', 'ducklake_snapshot')",
        "FROM 'lake/dw/a/*.parquet'",
        "FROM duckdb_secrets()",
    ];
    queries.iter().for_each(|sql| drop(machine.ends(1, &["query", sql])));
}
