//! `backup` and `restore`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use crate::readers::{ids, project, reader, seen, succeeds};
use crate::support::{Sandbox, said};

fn runs(sandbox: &Sandbox) -> Vec<i64> {
    sandbox.engine().history().unwrap().latest(9, None).unwrap().iter().map(|run| run.id).collect()
}

#[test]
fn a_restore_goes_back_while_a_server_and_a_reader_have_the_project() {
    let sandbox = project();
    let mut server =
        sandbox.command().args(["serve", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(server.stdout.take().unwrap()).lines().next();
    let outcome = std::panic::catch_unwind(|| {
        succeeds(&sandbox, &["publish"]);
        sandbox.write("warehouse.starwright/list", "then");
        let old = reader(&sandbox);
        succeeds(&sandbox, &["backup", "b.zip"]);
        assert_eq!(sandbox.root().join("b.zip").metadata().unwrap().mode() & 0o777, 0o600);
        drop(old);
        succeeds(&sandbox, &["run"]);
        sandbox.write("plans/p.yaml", "retries: 1");
        succeeds(&sandbox, &["publish"]);
        sandbox.write("warehouse.starwright/list", "now");

        let refused = sandbox.cli(&["restore", "b.zip"]);
        assert!(refused.status.code() == Some(1) && said(&refused).contains("--yes"), "{}", said(&refused));
        let old = reader(&sandbox);
        assert_eq!(seen(&old), 2);
        assert!(succeeds(&sandbox, &["restore", "b.zip", "--yes"]).contains("Version 2 was published since"));
        assert_eq!((ids(&sandbox, "b"), runs(&sandbox), seen(&old)), ("1".to_owned(), vec![1], 2));
        assert_eq!(sandbox.read("warehouse.starwright/list"), "now");
        // The load state has gone back too, and no run's number is given again.
        succeeds(&sandbox, &["run"]);
        assert_eq!((ids(&sandbox, "b"), runs(&sandbox)), ("1 2".to_owned(), vec![3, 1]));
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    outcome.unwrap();
}

#[test]
fn all_comes_back_after_a_loss() {
    let sandbox = project();
    succeeds(&sandbox, &["publish"]);
    sandbox.write("warehouse.starwright/kept/secret", "s");
    let writer = duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap();
    writer.execute_batch("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO dw.a VALUES (7)").unwrap();
    assert!(said(&sandbox.cli(&["backup", "b.zip"])).contains("is open for writing in another program"));
    drop(writer);
    succeeds(&sandbox, &["backup", "b.zip"]);
    let version = sandbox.store().version(1).unwrap();
    let assert_restored = || {
        assert_eq!((ids(&sandbox, "a"), runs(&sandbox)), ("1 7".to_owned(), vec![1]));
        assert_eq!(
            (&sandbox.store().version(1).unwrap(), &*sandbox.read("warehouse.starwright/kept/secret")),
            (&version, "s")
        );
    };
    ["warehouse.duckdb", "warehouse.duckdb.wal"]
        .iter()
        .for_each(|file| fs::remove_file(sandbox.root().join(file)).unwrap());
    ["warehouse.starwright", ".starwright"]
        .iter()
        .for_each(|folder| fs::remove_dir_all(sandbox.root().join(folder)).unwrap());
    succeeds(&sandbox, &["restore", "b.zip"]);
    assert_restored();
    for damaged in [
        "warehouse.duckdb",
        "warehouse.duckdb.wal",
        "warehouse.starwright/history.sqlite",
        ".starwright/versions/1.json",
    ] {
        sandbox.write(damaged, "x".repeat(9000));
    }
    assert!(succeeds(&sandbox, &["restore", "b.zip", "--yes"]).contains(".starwright/replaced"));
    assert_restored();
}

#[test]
fn a_backup_that_is_damaged_changes_nothing() {
    let sandbox = project();
    assert!(said(&sandbox.cli(&["backup", "warehouse.duckdb"])).contains("it is the warehouse"));
    assert!(said(&Sandbox::new().cli(&["backup", "b.zip"])).contains("nothing to back up"));
    succeeds(&sandbox, &["backup", "b.zip"]);
    succeeds(&sandbox, &["run"]);
    let whole = fs::read(sandbox.root().join("b.zip")).unwrap();
    let mut flipped = whole.clone();
    flipped[100_000] ^= 1;
    for bytes in [&whole[..whole.len() / 2], &flipped, b"id\n1\n"] {
        sandbox.write("b.zip", bytes);
        let output = sandbox.cli(&["restore", "b.zip", "--yes"]);
        assert!(output.status.code() == Some(1) && said(&output).contains("b.zip"), "{}", said(&output));
        assert_eq!((ids(&sandbox, "b"), runs(&sandbox)), ("1 2".to_owned(), vec![2, 1]));
    }
}
