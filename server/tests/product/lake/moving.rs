//! `move`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;

use super::*;

const TO_LAKE: &[&str] = &["move", "--catalog", "lake.sqlite", "--files", "lake"];
const TO_FILE: &[&str] = &["move", "new.duckdb"];

fn on_file() -> Machine {
    Machine::new("", Vec::new())
}

fn loaded(machine: Machine) -> Machine {
    let machine = machine.with_two_steps();
    machine.ends(0, &["run"]);
    machine
}

fn by_hand(machine: &Machine, file: &str, sql: &str) {
    duckdb::Connection::open(machine.project.root().join(file)).unwrap().execute_batch(sql).unwrap();
}

/// A dimension with history, an index, a reject and an erased member, which an inbox has loaded in two runs.
const BEFORE: &str = r#"
--- models/src/c.yaml
resource: c*.csv
inbox: true
columns: {id: INTEGER, email: VARCHAR, tier: INTEGER}
--- models/dw/c.yaml
columns:
  k: {type: BIGINT, role: surrogate_key}
  id: {type: INTEGER, role: natural_key}
  email: {type: VARCHAR, personal: true}
  tier: INTEGER
constraints: {pk: {primary_key: [k], in_database: true}, known: {check: tier < 9}}
--- interfaces/c.yaml
target: dw.c
sources: {c: src.c}
mappings: {id: c.id, email: c.email, tier: c.tier}
load: {strategy: dimension, max_rejects: 1}
--- data/c1.csv
id,email,tier
1,ann@example.org,1
2,bo@example.org,1
3,cy@example.org,9
$ run
--- data/c2.csv
id,email,tier
2,bo@example.org,2
$ run
$ erase dw.c --key id=1 --yes
"#;

const AFTER: &str = r#"
$ query "select k, id, email, tier from dw.c where k > 0 order by k"
| k,id,email,tier
| 1,1,,1
| 2,2,bo@example.org,2
$ rejects c
? cy@example.org
$ runs 2
? 1 updated
--- data/c3.csv
id,email,tier
1,ann@example.org,3
4,di@example.org,1
$ run --json
= c read=3 retried=1 inserted=1 updated=1
$ query "select k, id, email, tier from dw.c where k > 0 order by k"
| k,id,email,tier
| 1,1,,3
| 2,2,bo@example.org,2
| 3,4,di@example.org,1
$ undo 2 --yes
$ query "select k, id, email, tier from dw.c where k > 0 order by k"
| k,id,email,tier
| 1,1,,1
| 2,2,bo@example.org,1
$ undo 1 --yes
$ run --json
= c inserted=3
"#;

#[test]
fn all_goes_on_from_where_it_was_in_each_direction() {
    let to_another: &[&str] = &["move", "--catalog", "other.sqlite", "--files", "it's other"];
    for (machine, command) in [(on_file(), TO_LAKE), (Machine::local(), TO_FILE), (Machine::local(), to_another)] {
        machine.play(BEFORE);
        let said = machine.ends(0, command);
        assert!(said.contains("Copied 4 rows in 1 table") && !said.contains("Not copied"), "{said}");
        let root = machine.project.root();
        let record = machine.erasures_folder().read_dir().unwrap().next().unwrap();
        assert_eq!(record.unwrap().metadata().unwrap().mode() & 0o777, 0o600);
        let old = if command == TO_LAKE { "warehouse.duckdb" } else { "lake.sqlite" };
        fs::remove_file(root.join(old)).unwrap();
        machine.play(AFTER);
    }
}

#[test]
fn it_goes_to_postgresql_and_s3_and_back() {
    let servers = servers();
    let remote = Machine::on(&servers);
    let files = remote.project.store().project().unwrap().settings.warehouse().lake().unwrap().files.clone();
    let machine = Machine::new("", remote.env.clone());
    machine.play(BEFORE);
    machine.ends(0, &["move", "--catalog-from", "LAKE_URL", "--files", &files]);
    assert_eq!(remote.query("SELECT count(*) FROM dw.c"), ["4"]);
    let elsewhere = format!("{files}-2");
    assert_has(&machine.ends(1, &["move", "--catalog-from", "LAKE_URL", "--files", &elsewhere]), &["one catalogue"]);
    for command in
        [&["move", "--catalog", "l.sqlite", "--files", &files][..], &["export", "dw.c", &format!("{files}/c.csv")]]
    {
        assert_has(&machine.ends(1, command), &["that prefix has the files of the lake"]);
    }
    machine.ends(0, &["move", "--catalog", "l.sqlite", "--files", &elsewhere]);
    machine.ends(0, TO_FILE);
    machine.play(AFTER);
}

#[test]
fn one_that_is_killed_changes_nothing_and_can_be_done_again() {
    for (machine, command) in [(on_file(), TO_LAKE), (Machine::local(), TO_FILE)] {
        let machine = loaded(machine);
        let settings = machine.project.read("starwright.yaml");
        // Before the commit, after it, and with the state folder copied.
        for failpoint in ["1", "2", "2"] {
            let status = machine.command(command).env("STARWRIGHT_FAILPOINT", failpoint).output().unwrap().status;
            assert_eq!((status.signal(), machine.project.read("starwright.yaml")), (Some(9), settings.clone()));
        }
        assert_eq!(machine.days(), [1, 1]);
        machine.ends(0, command);
        machine.play("$ run --json\n= b is_passed_over=true\n$ runs 1\n? 100 inserted");
        machine.deliver(2);
        machine.play("$ run --json\n= a inserted=100 updated=100");
        assert_eq!(machine.days(), [2, 2]);
    }
}

#[test]
fn a_place_that_is_in_use_is_left_alone() {
    let machine = on_file().with_two_steps();
    let refused = |status, command: &[&str], why| {
        let settings = machine.project.read("starwright.yaml");
        assert_has(&machine.ends(status, command), &[why]);
        assert_eq!(machine.project.read("starwright.yaml"), settings);
    };
    refused(1, TO_LAKE, "nothing to move");
    machine.ends(0, &["run"]);
    by_hand(&machine, "new.duckdb", "CREATE TABLE mine AS SELECT 1");
    machine.project.write("text.duckdb", "mine");
    machine.project.write("text.sqlite", "mine");
    let bytes =
        || ["new.duckdb", "text.duckdb", "text.sqlite"].map(|it| fs::read(machine.project.root().join(it)).unwrap());
    let before = bytes();
    refused(1, TO_FILE, "new.duckdb has other tables already");
    refused(1, &["move", "text.duckdb"], "text.duckdb");
    refused(1, &["move", "--catalog", "text.sqlite", "--files", "text"], "not a database");
    assert!(bytes() == before);
    refused(1, &["move", "./warehouse.duckdb"], "it is the warehouse");
    refused(1, &["move", "--catalog", "warehouse.sqlite", "--files", "lake"], "has the history of the warehouse");
    refused(2, &["move", "--catalog", "lake.sqlite", "--files", "."], "a folder of their own");
    refused(2, &["move", "--catalog-from", "postgres://me:s3cret@db/lake", "--files", "lake"], "variable");
    refused(2, &["move", "lake.sqlite"], "ends in .duckdb");

    // The lake goes on, and the file falls behind.
    machine.ends(0, TO_LAKE);
    machine.deliver(2);
    machine.ends(0, &["run"]);
    refused(1, &["move", "warehouse.duckdb"], "has other tables already");
    machine.project.write("starwright.yaml", PROJECT);
    refused(1, TO_LAKE, "lake.starwright has another warehouse's history");
    refused(1, &["move", "--catalog", "other.sqlite", "--files", "lake"], "has the files of a lake");
    machine.project.write("starwright.yaml", [PROJECT, LOCAL].concat());
    assert_eq!(machine.days(), [2, 2]);
}

#[test]
fn what_other_programs_have_made_goes_along_or_is_named() {
    let machine = loaded(on_file());
    let made = "CREATE TYPE mood AS ENUM ('ok'); CREATE SEQUENCE ids; CREATE MACRO twice(x) AS 2 * x; CREATE SCHEMA bi;
        CREATE TABLE bi.\"My \"\"notes\" (id INT PRIMARY KEY DEFAULT nextval('ids'), m mood, t TEXT NOT NULL DEFAULT 'it''s');
        INSERT INTO bi.\"My \"\"notes\" (m) VALUES ('ok'); CREATE INDEX by_n ON dw.b (n); CREATE TABLE huge AS SELECT 1::HUGEINT AS h;
        COMMENT ON COLUMN dw.b.n IS 'Day'; CREATE VIEW bi.z AS FROM dw.b; CREATE VIEW bi.a AS FROM bi.z; CREATE VIEW dw.v AS SELECT twice(id) AS id FROM dw.b";
    by_hand(&machine, "warehouse.duckdb", made);
    assert_has(&machine.ends(1, TO_LAKE), &["main.huge.h is HUGEINT", "DECIMAL(38,0)"]);
    by_hand(&machine, "warehouse.duckdb", "DROP TABLE huge");
    machine.project.write("models/dw/v.yaml", "columns: {id: INTEGER}");
    assert_has(&machine.ends(1, TO_LAKE), &["the project reads the view dw.v", "twice"]);
    fs::remove_file(machine.project.root().join("models/dw/v.yaml")).unwrap();

    let moved: serde_json::Value = serde_json::from_str(&machine.ends(0, &[TO_LAKE, &["--json"]].concat())).unwrap();
    let left_behind = [
        "the constraints of bi.My \"notes",
        "the default of bi.My \"notes.id",
        "the index dw.by_n",
        "the macro main.twice",
        "the sequence main.ids",
        "the type of bi.My \"notes.m",
        "the view dw.v",
    ];
    assert_eq!((&moved["left_behind"], &moved["rows"]), (&serde_json::json!(left_behind), &201.into()));
    let said = machine.ends(0, TO_FILE);
    assert!(!said.contains("Not copied"), "{said}");
    let add = "INSERT INTO bi.\"My \"\"notes\" (id, m) SELECT 2, comment FROM duckdb_columns() WHERE comment <> ''";
    by_hand(&machine, "new.duckdb", add);
    assert_eq!(machine.query("FROM bi.\"My \"\"notes\""), ["1,ok,it's", "2,Day,it's"]);
    assert_eq!(machine.query("SELECT count(*) FROM bi.a"), ["100"]);
}

#[test]
fn schedules_follow_and_other_contexts_stay() {
    let machine = Machine::new("warehouse: shop.duckdb # ours\ncontexts: {test: {}}\n", Vec::new()).with_two_steps();
    machine.project.write("plans/p.yaml", "schedule: {every: 1 hour}");
    for command in [&["run"][..], &["run", "--context", "test"], &["publish"], &["schedules", "--pause", "p"]] {
        machine.ends(0, command);
    }
    machine.project.write("plans/unpublished.yaml", "retries: 1");
    let waiting = machine.project.engine();
    assert_has(&machine.ends(0, TO_LAKE), &["Published version 2"]);
    assert!(!machine.project.store().published().unwrap().files.contains_key("plans/unpublished.yaml"));
    assert_has(&machine.ends(0, &["schedules"]), &["paused"]);
    machine.deliver(2);
    machine.ends(0, &["run", "--published"]);
    assert_eq!(machine.days(), [2, 2]);
    machine.play(
        "$ query --at 1 'FROM dw.a'\n! 1\n? moved to this lake after that\n\
         $ query --context test 'SELECT max(n) AS n FROM dw.a'\n| n\n| 1\n\
         $ move --context test test.duckdb\n? Delete shop-test.duckdb",
    );
    assert_eq!(machine.days(), [2, 2]);

    let prepared = starwright::run::prepare(&waiting, &Default::default(), None).unwrap();
    let late = starwright::run::execute(&waiting, prepared, &mut |_| ()).unwrap();
    assert_has(&serde_json::json!(late).to_string(), &["has moved to the lake at lake meanwhile"]);
}
