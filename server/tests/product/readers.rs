//! A program that reads the warehouse stops no load. This process is that program.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};

use duckdb::{AccessMode, Config, Connection};
use starwright_core::api::Status;

use crate::support::{Sandbox, said};

const WAREHOUSE: &str = "warehouse.duckdb";

/// `a` appends `data/s.csv` to `dw.a`, and then `b` copies that to `dw.b`. Both have loaded the row 1.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER}");
    for (name, source, strategy) in [("a", "src.s", "append, max_rejects: 1"), ("b", "dw.a", "replace")] {
        sandbox.write(&format!("models/dw/{name}.yaml"), "columns: {id: INTEGER}");
        sandbox.write(
            &format!("interfaces/{name}.yaml"),
            format!(
                "target: dw.{name}\nsources: {{s: {source}}}\nmappings: {{id: s.id}}\nload: {{strategy: {strategy}}}"
            ),
        );
    }
    sandbox.write("data/s.csv", "id\n1\n");
    succeeds(&sandbox, &["run"]);
    sandbox.write("data/s.csv", "id\n2\n");
    sandbox
}

#[track_caller]
pub fn succeeds(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.cli(args);
    assert!(output.status.success(), "{}", said(&output));
    said(&output)
}

pub fn reader(sandbox: &Sandbox) -> Connection {
    let config = Config::default().access_mode(AccessMode::ReadOnly).unwrap();
    Connection::open_with_flags(sandbox.root().join(WAREHOUSE), config).unwrap()
}

pub fn seen(reader: &Connection) -> i64 {
    reader.query_row("SELECT count(*) FROM dw.a", [], |row| row.get(0)).unwrap()
}

/// By another process, since closing the file in this one would drop the reader's lock.
pub fn ids(sandbox: &Sandbox, table: &str) -> String {
    let sql = format!("SELECT string_agg(id, ' ' ORDER BY id) AS ids FROM dw.{table}");
    succeeds(sandbox, &["query", &sql, "--format", "csv"]).lines().nth(1).unwrap().to_owned()
}

fn assert_nothing_is_left(sandbox: &Sandbox) {
    for left in ["warehouse.duckdb.wal", "warehouse.starwright/replacement", "warehouse.starwright/replacement.ready"] {
        assert!(!sandbox.root().join(left).exists(), "{left}");
    }
}

#[test]
fn a_run_loads_a_copy_and_the_reader_keeps_the_old_state() {
    let sandbox = project();
    let old = reader(&sandbox);
    assert!(succeeds(&sandbox, &["run"]).contains("loaded a copy"));
    assert_eq!((seen(&old), ids(&sandbox, "b")), (1, "1 2".to_owned()));
    assert_nothing_is_left(&sandbox);
    let steps = sandbox.engine().history().unwrap().run(2).unwrap().steps;
    assert!(steps.iter().all(|step| step.status == Status::Succeeded && step.counts.inserted > 0));
    // The swap is not taken for another program's write.
    assert!(succeeds(&sandbox, &["run", "b"]).contains("is up to date"));
    drop(old);
    assert_eq!(seen(&reader(&sandbox)), 2);
}

#[test]
fn the_new_file_has_the_mode_owner_and_place_of_the_old() {
    let sandbox = project();
    let (link, real) = (sandbox.root().join(WAREHOUSE), sandbox.root().join("elsewhere/real.duckdb"));
    fs::create_dir(real.parent().unwrap()).unwrap();
    fs::rename(&link, &real).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    // Only root can.
    let _ = std::os::unix::fs::chown(&real, Some(65534), Some(65534));
    let (before, _reader) = (real.metadata().unwrap(), reader(&sandbox));
    succeeds(&sandbox, &["run"]);
    let after = real.metadata().unwrap();
    assert_ne!(before.ino(), after.ino());
    assert_eq!((after.mode(), after.uid(), after.gid()), (before.mode(), before.uid(), before.gid()));
    assert_eq!((link.read_link().unwrap(), ids(&sandbox, "a")), (real, "1 2".to_owned()));
}

#[test]
fn what_a_crash_left_in_the_log_is_kept_and_the_log_goes() {
    let sandbox = project();
    let writer = Connection::open(sandbox.root().join(WAREHOUSE)).unwrap();
    writer.execute_batch("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO dw.a VALUES (7)").unwrap();
    drop(writer);
    assert!(sandbox.root().join("warehouse.duckdb.wal").exists());
    let _reader = reader(&sandbox);
    succeeds(&sandbox, &["run"]);
    assert_nothing_is_left(&sandbox);
    assert_eq!(ids(&sandbox, "b"), "1 2 7");
}

#[test]
fn a_swap_that_was_cut_short_is_finished() {
    let (sandbox, later) = (project(), project());
    succeeds(&later, &["run"]);
    fs::copy(later.root().join(WAREHOUSE), sandbox.root().join("warehouse.starwright/replacement.ready")).unwrap();
    sandbox.write("warehouse.duckdb.wal", "the log of the old file");
    assert_eq!(ids(&sandbox, "a"), "1 2");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_failed_run_and_a_decision_are_swapped_in_too() {
    let sandbox = project();
    sandbox.write("data/s.csv", "id\n2\nx\n");
    sandbox.write("models/dw/b.yaml", "columns: {id: INTEGER}\nconstraints: {small: {check: id < 2}}");
    let old = reader(&sandbox);
    assert_eq!(sandbox.cli(&["run"]).status.code(), Some(1));
    assert_eq!([ids(&sandbox, "a"), ids(&sandbox, "b")], ["1 2", "1"]);
    drop(old);
    let _reader = reader(&sandbox);
    succeeds(&sandbox, &["rejects", "a", "--dismiss", "1"]);
    assert!(succeeds(&sandbox, &["rejects", "a"]).contains("0 open rejects"));
}

/// `b` reads a SQLite file that this process has locked, so the run stops there, after `a` has loaded.
#[test]
fn no_other_program_writes_meanwhile_and_a_cancelled_run_is_swapped_in() {
    let sandbox = project();
    let slow = rusqlite::Connection::open(sandbox.root().join("slow.db")).unwrap();
    slow.execute_batch("CREATE TABLE t (id INTEGER); BEGIN EXCLUSIVE").unwrap();
    sandbox.write("models/db.yaml", "sqlite: slow.db");
    sandbox.write("models/db/t.yaml", "columns: {id: INTEGER}");
    let interface = "target: dw.b\nsources: {s: dw.a, t: db.t}\njoins: [{left: s, right: t, condition: s.id = t.id}]\nmappings: {id: s.id}";
    sandbox.write("interfaces/b.yaml", format!("{interface}\nload: {{strategy: replace}}"));
    let old = reader(&sandbox);
    let mut run = sandbox.command().arg("run").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let history = sandbox.engine().history().unwrap();
    while !history.run(2).is_ok_and(|run| run.steps[1].status == Status::Running) {
        assert!(run.try_wait().unwrap().is_none(), "the run ended");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(history.run(2).unwrap().steps[0].status, Status::Running);
    drop(old);
    assert!(Connection::open(sandbox.root().join(WAREHOUSE)).is_err());
    history.cancel(2).unwrap();
    run.wait().unwrap();
    let steps = history.run(2).unwrap().steps;
    assert_eq!([steps[0].status, steps[1].status], [Status::Succeeded, Status::Cancelled]);
    assert_eq!(ids(&sandbox, "a"), "1 2");
}

#[test]
fn a_step_has_not_committed_until_it_is_swapped_in() {
    let sandbox = project();
    let _reader = reader(&sandbox);
    let history = sandbox.engine().history().unwrap();
    let mut failpoint = 1;
    while sandbox.dies_at(failpoint, &["run"]) {
        let run = history.latest(1, None).unwrap().remove(0);
        assert!(run.steps.iter().all(|step| step.status == Status::Interrupted), "at failpoint {failpoint}");
        assert_eq!(ids(&sandbox, "a"), "1", "at failpoint {failpoint}");
        failpoint += 3;
    }
    assert!(failpoint > 4);
    assert_eq!(ids(&sandbox, "b"), "1 2");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn with_no_room_for_the_copy_a_run_fails_untouched() {
    let sandbox = project();
    let _reader = reader(&sandbox);
    let limited = "trap '' XFSZ; ulimit -f 400; exec \"$0\" run";
    let mut command = Command::new("bash");
    let output =
        command.args(["-c", limited]).arg(sandbox.command().get_program()).current_dir(sandbox.root()).output();
    let output = output.unwrap();
    assert!(output.status.code() == Some(1) && said(&output).contains("no copy could be made"), "{}", said(&output));
    assert_nothing_is_left(&sandbox);
    assert_eq!(ids(&sandbox, "a"), "1");
}

#[test]
fn a_program_that_writes_is_named() {
    let sandbox = project();
    let _writer = Connection::open(sandbox.root().join(WAREHOUSE)).unwrap();
    let refusal = said(&sandbox.cli(&["run"]));
    assert!(refusal.contains(&format!("(PID {}): close it there", std::process::id())), "{refusal}");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_model_s_file_is_replaced_whole_under_its_reader() {
    let sandbox = project();
    succeeds(&sandbox, &["export", "dw", "out/bi.duckdb"]);
    let (path, config) = (sandbox.root().join("out/bi.duckdb"), || Config::default().access_mode(AccessMode::ReadOnly));
    let old = Connection::open_with_flags(&path, config().unwrap()).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    sandbox.write("plans/p.yaml", "exports: [{model: dw, file: out/bi.duckdb}]");
    assert!(succeeds(&sandbox, &["run", "--plan", "p"]).contains("out/bi.duckdb: 4 rows in 2 tables"));
    assert_eq!(seen(&old), 1);
    drop(old);
    assert_eq!(seen(&Connection::open_with_flags(&path, config().unwrap()).unwrap()), 2);
    assert_eq!(
        (fs::read_dir(path.parent().unwrap()).unwrap().count(), path.metadata().unwrap().mode() & 0o777),
        (1, 0o640)
    );
    let _writer = Connection::open(&path).unwrap();
    assert!(said(&sandbox.cli(&["export", "dw", "out/bi.duckdb"])).contains("is open for writing in another program"));
}

#[test]
fn an_undo_is_swapped_in_too() {
    let sandbox = project();
    succeeds(&sandbox, &["run"]);
    let old = reader(&sandbox);
    succeeds(&sandbox, &["undo", "--yes"]);
    assert_eq!((seen(&old), ids(&sandbox, "b")), (2, "1".to_owned()));
}
