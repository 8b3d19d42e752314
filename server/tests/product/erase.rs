//! Erasing a person: the bytes that are left, a kill, a lost record, a reader, and the API.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::served::Served;
use crate::support::{Sandbox, said};

/// Each gets into the warehouse by another way, and is short and rare enough to be stored as it is.
const LOADED: &str = "ann.first@qzx";
const OVERWRITTEN: &str = "Annabel Qzx";
const REJECTED: &str = "Rejected Qzx";
const IN_A_FAILURE: &str = "born-qzx";
const REHEARSED: &str = "Rehearsed Qzx";
const ALL: [&str; 5] = [LOADED, OVERWRITTEN, REJECTED, IN_A_FAILURE, REHEARSED];
const ERASE: [&str; 5] = ["erase", "dw.c", "--key", "email=ann.first@qzx", "--yes"];

fn give(sandbox: &Sandbox, name: &str, born: &str, score: &str) {
    sandbox.write(
        "data/c.csv",
        format!("email,name,born,score\n{LOADED},{name},{born},{score}\nbo@kept,Bo,1990-01-01,1\n"),
    );
}

fn succeeds(sandbox: &Sandbox, args: &[&str]) {
    let output = sandbox.cli(args);
    assert!(output.status.success(), "{args:?}: {}", said(&output));
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/c.yaml", "columns: {email: VARCHAR, name: VARCHAR, born: DATE, score: INTEGER}");
    sandbox.write(
        "models/dw/c.yaml",
        "columns:
  k: {type: BIGINT, role: surrogate_key}
  email: {type: VARCHAR, role: natural_key, personal: true, description: Where we write}
  name: {type: VARCHAR, personal: true}
  born: {type: DATE, personal: true}
  score: INTEGER
constraints: {one: {alternate_key: [email], in_database: true}}",
    );
    sandbox.write(
        "interfaces/c.yaml",
        "target: dw.c\nsources: {c: src.c}\nmappings: {email: c.email, name: c.name, born: c.born, score: c.score}\n\
         load: {strategy: dimension}",
    );
    give(&sandbox, OVERWRITTEN, "1980-01-01", "1");
    succeeds(&sandbox, &["run"]);
    sandbox
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The files that hold a text, of all but the sources.
fn holding(sandbox: &Sandbox, text: &str) -> Vec<PathBuf> {
    let holds = |path: &PathBuf| fs::read(path).unwrap().windows(text.len()).any(|it| it == text.as_bytes());
    files(sandbox.root())
        .into_iter()
        .filter(|path| !path.starts_with(sandbox.root().join("data")))
        .filter(holds)
        .collect()
}

fn assert_gone(sandbox: &Sandbox) {
    // A column's statistics keep the first eight bytes of its least and its largest text.
    for text in ALL.iter().flat_map(|text| [text, &text[..8]]) {
        assert_eq!(holding(sandbox, text), Vec::<PathBuf>::new(), "{text}");
    }
    assert_ne!(holding(sandbox, "bo@kept"), Vec::<PathBuf>::new());
}

#[test]
fn no_file_keeps_a_byte_of_the_values() {
    let sandbox = project();
    give(&sandbox, "Ann", "1980-01-01", "2");
    succeeds(&sandbox, &["run"]);
    give(&sandbox, REHEARSED, "1980-01-01", "2");
    succeeds(&sandbox, &["run", "--rehearse"]);
    for (name, born, score) in [("Ann", IN_A_FAILURE, "2"), (REJECTED, "1980-01-01", "many")] {
        give(&sandbox, name, born, score);
        assert!(!sandbox.cli(&["run"]).status.success());
    }
    for text in ALL {
        assert_ne!(holding(&sandbox, text), Vec::<PathBuf>::new(), "{text}");
    }
    succeeds(&sandbox, &ERASE);
    assert_gone(&sandbox);

    // The source still has the person, in a reject and then in a good row.
    assert!(!sandbox.cli(&["run"]).status.success());
    assert_gone(&sandbox);
    give(&sandbox, REHEARSED, IN_A_FAILURE, "3");
    for args in [&["run", "--rehearse"][..], &["run"], &["reload", "c"], &["undo", "--yes"], &["run"], &["verify"]] {
        succeeds(&sandbox, args);
        assert_gone(&sandbox);
    }
    assert_eq!(
        sandbox.query("SELECT k, name, born, score FROM dw.c WHERE k > 0 ORDER BY k"),
        ["1|NULL|NULL|3", "2|Bo|1990-01-01|1"]
    );
}

#[test]
fn a_restore_keeps_no_byte_either() {
    let (sandbox, elsewhere) = (project(), tempfile::tempdir().unwrap());
    give(&sandbox, "Ann", IN_A_FAILURE, "2");
    assert!(!sandbox.cli(&["run"]).status.success());
    let backup = elsewhere.path().join("backup.zip");
    succeeds(&sandbox, &["backup", backup.to_str().unwrap()]);
    succeeds(&sandbox, &ERASE);
    succeeds(&sandbox, &["restore", backup.to_str().unwrap(), "--yes"]);
    assert_gone(&sandbox);
}

#[test]
fn the_record_has_a_keyed_hash_and_the_token_is_random() {
    let erased = || {
        let sandbox = project();
        succeeds(&sandbox, &ERASE);
        let [file] = &files(&sandbox.root().join("warehouse.starwright/erasures"))[..] else { panic!("one record") };
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        let record: serde_json::Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        succeeds(&sandbox, &["reload", "c"]);
        assert_eq!(holding(&sandbox, record["secret"].as_str().unwrap()), std::slice::from_ref(file));
        (
            sandbox.query("SELECT email FROM dw.c WHERE k = 1"),
            record["members"][0]["digests"].as_array().unwrap().clone(),
        )
    };
    let ((token, digests), (other_token, other_digests)) = (erased(), erased());
    assert_ne!(token, other_token);
    assert!(digests.len() == 2 && digests.iter().all(|digest| !other_digests.contains(digest)));
}

#[test]
fn the_new_file_has_what_the_old_one_had() {
    let sandbox = project();
    let file = sandbox.root().join("warehouse.duckdb");
    let own = "CREATE TABLE main.own (n INTEGER PRIMARY KEY); INSERT INTO main.own VALUES (7); \
               CREATE VIEW main.names AS SELECT name FROM warehouse.dw.c WHERE k > 0";
    duckdb::Connection::open(&file).unwrap().execute_batch(own).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    let catalogue = || {
        let query = "SELECT string_agg(it, ';' ORDER BY it) FROM (SELECT concat(index_name, comment) AS it FROM duckdb_indexes() \
                     UNION ALL SELECT comment FROM duckdb_columns() WHERE schema_name = 'dw')";
        duckdb::Connection::open(&file).unwrap().query_row(query, [], |row| row.get::<_, String>(0)).unwrap()
    };
    let before = catalogue();
    assert!(said(&sandbox.cli(&ERASE)).contains("Tables that no datastore declares: main.own."));
    assert_eq!(catalogue(), before);
    assert_eq!(sandbox.query("SELECT n, name FROM main.own, main.names ORDER BY name"), ["7|Bo", "7|NULL"]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn after_a_kill_it_is_undone_or_the_next_run_finishes_it() {
    let mut outcomes = Vec::new();
    for failpoint in 1.. {
        let sandbox = project();
        if !sandbox.dies_at(failpoint, &ERASE) {
            break;
        }
        succeeds(&sandbox, &["run"]);
        let is_erased = sandbox.query("SELECT name FROM dw.c WHERE k = 1") == ["NULL"];
        if is_erased {
            assert_gone(&sandbox);
        } else {
            assert_eq!(sandbox.query("SELECT email, name FROM dw.c WHERE k = 1"), [format!("{LOADED}|{OVERWRITTEN}")]);
        }
        outcomes.push(is_erased);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [false, true]);
}

#[test]
fn an_older_copy_of_the_file_is_erased_again_and_a_lost_record_stops_loads() {
    let sandbox = project();
    let file = sandbox.root().join("warehouse.duckdb");
    let older = fs::read(&file).unwrap();
    succeeds(&sandbox, &ERASE);
    fs::write(&file, older).unwrap();
    for args in [&["query", "FROM dw.c"][..], &["export", "dw.c", "out.csv"], &["export", "dw", "out.duckdb"]] {
        let output = sandbox.cli(args);
        assert!(!output.status.success() && said(&output).contains("lacks an erasure"), "{}", said(&output));
    }
    succeeds(&sandbox, &["run"]);
    assert_gone(&sandbox);

    fs::remove_dir_all(sandbox.root().join("warehouse.starwright")).unwrap();
    let output = sandbox.cli(&["reload", "c"]);
    assert!(!output.status.success() && said(&output).contains("their record is missing"), "{}", said(&output));
    assert_gone(&sandbox);
}

#[test]
fn a_backup_from_before_an_erasure_whose_record_is_lost_is_refused() {
    let (sandbox, elsewhere) = (project(), tempfile::tempdir().unwrap());
    let [before, after] = ["before", "after"].map(|name| elsewhere.path().join(name).to_str().unwrap().to_owned());
    succeeds(&sandbox, &["backup", &before]);
    succeeds(&sandbox, &ERASE);
    succeeds(&sandbox, &["backup", &after]);
    fs::remove_dir_all(sandbox.root().join("warehouse.starwright/erasures")).unwrap();
    let output = sandbox.cli(&["restore", &before, "--yes"]);
    assert!(!output.status.success() && said(&output).contains("their record is missing"), "{}", said(&output));
    assert_gone(&sandbox);
    succeeds(&sandbox, &["restore", &after, "--yes"]);
    succeeds(&sandbox, &["reload", "c"]);
    assert_gone(&sandbox);
}

#[test]
fn a_run_that_was_checked_before_the_erasure_keeps_the_values_out() {
    let sandbox = project();
    let engine = sandbox.engine();
    let prepared = starwright::run::prepare(&engine, &Default::default(), None).unwrap();
    succeeds(&sandbox, &ERASE);
    assert!(starwright::run::execute(&engine, prepared, &mut |_| ()).unwrap().status.has_loaded());
    assert_gone(&sandbox);
}

#[test]
fn a_reader_does_not_stop_it() {
    let sandbox = project();
    let read_only = duckdb::Config::default().access_mode(duckdb::AccessMode::ReadOnly).unwrap();
    let reader = duckdb::Connection::open_with_flags(sandbox.root().join("warehouse.duckdb"), read_only).unwrap();
    succeeds(&sandbox, &ERASE);
    drop(reader);
    assert_gone(&sandbox);
}

#[test]
fn the_api_lists_and_then_erases() {
    let sandbox = project();
    let served = Served::new(&sandbox, &[], &[]);
    let ask = |yes: bool| {
        served.post("/api/erase", json!({"datastore": "dw.c", "key": {"email": LOADED}, "yes": yes})).json()
    };
    let tables = json!([{"datastore": "dw.c", "rows": 1, "blanked": ["name", "born"], "replaced": ["email"]}]);
    let listed = ask(false);
    assert_eq!((&listed["is_done"], &listed["tables"]), (&json!(false), &tables));
    assert_eq!(sandbox.query("SELECT name FROM dw.c WHERE k = 1"), [OVERWRITTEN]);
    let done = ask(true);
    assert_eq!((&done["is_done"], &done["tables"]), (&json!(true), &tables));
    assert_gone(&sandbox);
}
