//! Runs as an operator meets them: at the same time, cancelled, killed, resumed, retried and rehearsed.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use axum::http::StatusCode;
use serde_json::{Value, json};
use starwright::run;
use starwright::run::Event;
use starwright_core::api::{AskRun, Run, Status};

use crate::http::call;
use crate::support::{Sandbox, said};

fn interface(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write(&format!("models/dw/{name}.yaml"), "columns: {n: HUGEINT}\n");
    sandbox
        .write(&format!("interfaces/{name}.yaml"), format!("target: dw.{name}\n{body}\nload: {{strategy: append}}\n"));
}

/// With the clock in it, each run is a new delivery.
const COPY: &str = "sources: {s: src.s}\nfilters: [now() IS NOT NULL]\nmappings: {n: s.n}";
const ENDLESS: &str = "sources: {a: src.s, b: src.s, c: src.s, d: src.s}
joins: [{left: a, right: b, kind: cross}, {left: b, right: c, kind: cross}, {left: c, right: d, kind: cross}]
mappings:\n  n: sum(hash(a.n, b.n, c.n, d.n))";

/// `quick` appends 1,000 rows.
pub fn appending() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", (1..=1000).fold("n\n".to_owned(), |text, n| format!("{text}{n}\n")));
    sandbox.write("models/src/s.yaml", "columns: {n: INTEGER}\n");
    interface(&sandbox, "quick", COPY);
    sandbox
}

/// `endless` comes first in the order, and `last` needs it.
pub fn stuck() -> Sandbox {
    let sandbox = appending();
    interface(&sandbox, "endless", ENDLESS);
    interface(&sandbox, "last", "sources: {s: dw.endless}\nmappings: {n: s.n}");
    sandbox
}

fn statuses(run: &Run) -> Vec<String> {
    run.steps.iter().map(|step| format!("{} {}", step.interface, step.status.word())).collect()
}

pub fn until(sandbox: &Sandbox, id: i64, holds: impl Fn(&Run) -> bool) -> Run {
    for _ in 0..3000 {
        match sandbox.engine().history().unwrap().run(id) {
            Ok(run) if holds(&run) => return run,
            _ => std::thread::sleep(Duration::from_millis(20)),
        }
    }
    panic!("run {id} is still {:?}", sandbox.engine().history().unwrap().run(id).map(|run| statuses(&run)));
}

/// Ends its process with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(sandbox: &Sandbox) -> Running {
    Running(sandbox.command().arg("run").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

/// It gets there only if `quick` runs beside `endless`.
fn start_stuck(sandbox: &Sandbox) -> Running {
    let child = start(sandbox);
    until(sandbox, 1, |run| {
        run.steps[2].status == Status::Succeeded
            && run.steps[0].doing.as_deref() == Some("Insert the rows, with no work table")
    });
    child
}

fn assert_resumes(sandbox: &Sandbox) {
    interface(sandbox, "endless", COPY);
    let output = sandbox.cli(&["run", "--resume"]);
    assert!(output.status.success() && said(&output).contains("quick was loaded by run 1"), "{}", said(&output));
    assert_eq!(sandbox.query("SELECT (SELECT count(*) FROM dw.quick), (SELECT count(*) FROM dw.last)"), ["1000|1000"]);
}

#[test]
fn ctrl_c_stops_a_statement_in_flight_and_the_run_resumes() {
    let sandbox = stuck();
    let mut child = start_stuck(&sandbox);
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.0.id())]).status().unwrap().success());
    assert_eq!(child.0.wait().unwrap().code(), Some(1));
    let run = until(&sandbox, 1, |run| run.status == Status::Cancelled);
    assert_eq!(statuses(&run), ["endless cancelled", "last cancelled", "quick succeeded"]);
    assert_eq!(sandbox.query("SELECT count(*) FROM dw.endless"), ["0"]);
    assert_resumes(&sandbox);
}

#[test]
fn a_killed_run_resumes_even_if_the_history_missed_a_commit() {
    let sandbox = stuck();
    drop(start_stuck(&sandbox));
    let history = rusqlite::Connection::open(sandbox.root().join("warehouse.starwright/history.sqlite")).unwrap();
    history
        .execute("UPDATE steps SET step = json_set(step, '$.status', 'running') WHERE interface = 'quick'", [])
        .unwrap();
    let run = until(&sandbox, 1, |run| run.status == Status::Interrupted);
    assert_eq!(statuses(&run), ["endless interrupted", "last interrupted", "quick interrupted"]);
    assert_resumes(&sandbox);
}

#[tokio::test]
async fn the_server_cancels_runs_of_other_processes_also_while_they_wait() {
    let sandbox = stuck();
    let (_first, _second) = (start_stuck(&sandbox), start(&sandbox));
    until(&sandbox, 2, |run| run.waiting_for.as_ref().is_some_and(|reason| reason.starts_with("run 1 ")));
    for id in [2, 1] {
        assert_eq!(
            call(&sandbox, "POST", &format!("/api/runs/{id}/cancel"), json!(null)).await.0,
            StatusCode::NO_CONTENT
        );
        until(&sandbox, id, |run| run.status == Status::Cancelled);
    }
    assert_eq!(call(&sandbox, "POST", "/api/runs/1/cancel", json!(null)).await.0, StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(sandbox.query("SELECT count(*) FROM dw.quick"), ["1000"]);
}

#[test]
fn a_step_that_is_cancelled_as_it_writes_is_whole_or_absent_and_says_which() {
    let sandbox = appending();
    let engine = sandbox.engine();
    // The statement that starts is reported from another thread, so any outcome must merely be whole.
    for id in ["write.direct.insert", "write.state"] {
        let prepared = run::prepare(&engine, &AskRun::default(), None).unwrap();
        let (flag, before) =
            (prepared.cancel_flag(), sandbox.engine().history().unwrap().trends(9).unwrap().values().flatten().count());
        let mut cancel = |event: Event| {
            if matches!(event, Event::Statement(_, statement) if statement.id == id) {
                flag.store(true, std::sync::atomic::Ordering::Relaxed);
            }
        };
        let run = run::execute(&engine, prepared, &mut cancel).unwrap();
        let has_committed =
            sandbox.query(&format!("SELECT count(*) FROM _starwright.load_state WHERE run = {}", run.id)) == ["1"];
        assert!(flag.load(std::sync::atomic::Ordering::Relaxed), "{id} never started");
        assert_eq!(run.steps[0].status.has_loaded(), has_committed);
        assert_eq!(
            sandbox.query("SELECT count(*) FROM dw.quick"),
            [(1000 * (before + usize::from(has_committed))).to_string()]
        );
    }
}

#[test]
fn a_failed_step_is_not_taken_for_one_of_a_lost_history_that_had_its_number() {
    let sandbox = appending();
    let first = sandbox.run().unwrap();
    std::fs::remove_dir_all(sandbox.root().join("warehouse.starwright")).unwrap();
    let (engine, [file, aside]) = (sandbox.engine(), ["warehouse.duckdb", "aside"].map(|it| sandbox.root().join(it)));
    std::fs::rename(&file, &aside).unwrap();
    let prepared = run::prepare(&engine, &AskRun::default(), None).unwrap();
    std::fs::rename(&aside, &file).unwrap();
    let has_failed = prepared.fail_after(0);
    let run = run::execute(&engine, prepared, &mut |_| ()).unwrap();
    assert_eq!((has_failed(), run.id, run.steps[0].committed_in), (true, first.id, None));
}

#[test]
fn runs_go_on_from_the_warehouses_last_number_once_the_history_is_lost() {
    let sandbox = appending();
    assert_eq!([sandbox.run().unwrap().id, sandbox.run().unwrap().id], [1, 2]);
    std::fs::remove_dir_all(sandbox.root().join("warehouse.starwright")).unwrap();
    assert_eq!([sandbox.run().unwrap().id, sandbox.run().unwrap().id], [3, 4]);
}

#[test]
fn many_steps_at_once_all_commit_with_their_rejects_and_indexes() {
    let sandbox = appending();
    for n in 0..12 {
        let constraints = "{pk: {primary_key: [n], in_database: true}, ix: {index: [m]}, small: {check: n < 991}}";
        sandbox.write(
            &format!("models/dw/t{n}.yaml"),
            format!("columns: {{n: INTEGER, m: INTEGER}}\nconstraints: {constraints}\n"),
        );
        let load = "{strategy: merge, max_rejects: 10}";
        sandbox.write(
            &format!("interfaces/t{n}.yaml"),
            format!("target: dw.t{n}\nsources: {{s: src.s}}\nmappings: {{n: s.n, m: $m}}\nload: {load}\n"),
        );
    }
    for m in 1..=2 {
        sandbox.write(
            "starwright.yaml",
            format!("format: 1\nname: case\nparallel_steps: 12\nvariables: {{m: {{type: INTEGER, default: {m}}}}}\n"),
        );
        let run = sandbox.run().unwrap();
        assert!(run.steps[1..].iter().all(|step| step.counts.inserted + step.counts.updated == 990));
    }
    assert_eq!(sandbox.query("SELECT count(*), count(DISTINCT target) FROM _starwright.carried"), ["120|12"]);
}

#[test]
fn a_retry_loads_only_what_failed_once_its_file_has_come() {
    let sandbox = appending();
    sandbox.write("models/src/late.yaml", "columns: {n: INTEGER}\n");
    interface(&sandbox, "early", "sources: {s: src.late}\nmappings: {n: s.n}");
    interface(&sandbox, "last", "sources: {s: dw.early}\nmappings: {n: s.n}");
    sandbox.write("plans/p.yaml", "retries: 3\n");
    let engine = sandbox.engine();
    let prepared = run::prepare(&engine, &AskRun { plan: Some("p".into()), ..AskRun::default() }, None).unwrap();
    let mut arrive = |event: Event| {
        if matches!(event, Event::Waiting(_)) {
            sandbox.write("data/late.csv", "n\n7\n");
        }
    };
    let run = run::execute(&engine, prepared, &mut arrive).unwrap();
    assert_eq!(statuses(&run), ["early succeeded", "last succeeded", "quick succeeded"]);
    assert_eq!(run.steps.iter().map(|step| step.retried_after.len()).collect::<Vec<_>>(), [1, 0, 0]);
    assert_eq!(sandbox.query("SELECT (SELECT count(*) FROM dw.quick), n FROM dw.last"), ["1000|7"]);
}

#[test]
fn a_rehearsal_shows_the_rows_that_change_and_leaves_every_byte() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "id,v\n1,a\n2,b\n3,c\n");
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, v: VARCHAR}\n");
    sandbox.write(
        "models/dw/t.yaml",
        "columns: {id: INTEGER, v: VARCHAR}\nconstraints: {pk: {primary_key: [id]}, good: {check: v <> 'bad'}}\n",
    );
    let load = "load: {strategy: merge, missing: delete, max_rejects: 1}";
    sandbox.write(
        "interfaces/t.yaml",
        format!("target: dw.t\nsources: {{s: src.s}}\nmappings: {{id: s.id, v: s.v}}\n{load}\n"),
    );
    sandbox.write("plans/p.yaml", "exports: [{datastore: dw.t, file: out/t.csv}]\n");
    let warehouse = sandbox.root().join("warehouse.duckdb");
    assert!(sandbox.cli(&["run", "--rehearse"]).status.success() && !warehouse.exists());
    sandbox.run().unwrap();
    let bytes = std::fs::read(&warehouse).unwrap();
    sandbox.write("data/s.csv", "id,v\n1,a\n2,B\n10,d\n11,bad\n");
    let output = sandbox.cli(&["run", "--plan", "p", "--rehearse", "--json"]);
    let step = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["steps"][0];
    assert_eq!(step["rejected"], 1, "{}", said(&output));
    assert_eq!(step["rehearsed"]["before"]["rows"], json!([["2", "b"], ["3", "c"]]));
    assert_eq!(step["rehearsed"]["after"]["rows"], json!([["2", "B"], ["10", "d"]]));
    assert!(step["rehearsed"]["rejects"][0].as_str().unwrap().contains("s.csv"), "{step}");
    assert!(std::fs::read(&warehouse).unwrap() == bytes && !sandbox.root().join("out").exists());
    assert!(!sandbox.root().join("warehouse.starwright/run-3.rehearsal").exists());
    assert_eq!(sandbox.engine().history().unwrap().last_steps().unwrap()["t"].0, 2);
}

#[test]
fn a_failed_step_points_to_the_node_at_fault() {
    let sandbox = Sandbox::new();
    sandbox.map("n: VARCHAR", &[("VARCHAR", "s.n"), ("INTEGER", "CAST(s.n AS INTEGER)")]);
    let at_fault = |text: &str| {
        sandbox.write("data/s.csv", text);
        sandbox.run().unwrap_err();
        sandbox.engine().history().unwrap().last_steps().unwrap()["t"].1.at_fault.clone().unwrap().path
    };
    assert_eq!(at_fault("n\nx\n"), ["mappings", "c1"]);
    assert_eq!(at_fault("other\n1\n"), ["sources", "s"]);
}

#[cfg(unix)]
#[test]
fn an_export_follows_no_link_out_of_the_project() {
    let (sandbox, outside) = (appending(), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(outside.path(), sandbox.root().join("out")).unwrap();
    sandbox.write("plans/p.yaml", "exports: [{datastore: dw.quick, file: out/new/t.csv}]\n");
    assert!(said(&sandbox.cli(&["run", "--plan", "p"])).contains("is outside the project"));
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn each_route_works_in_the_context_that_it_is_given() {
    let sandbox = appending();
    sandbox.write("starwright.yaml", "format: 1\nname: case\ncontexts: {prod: {}}\n");
    assert!(sandbox.cli(&["run", "--context", "prod"]).status.success());
    let get = async |path: &str| call(&sandbox, "GET", path, json!(null)).await;
    assert_eq!(get("/api/runs/1?context=prod").await.1["context"], "prod");
    assert_eq!(get("/api/runs/1").await.0, StatusCode::NOT_FOUND);
    assert_eq!(get("/api/runs?context=prd").await.0, StatusCode::BAD_REQUEST);
    let rows = async |path: &str| {
        call(&sandbox, "POST", path, json!({"datastore": "dw.quick", "limit": 1})).await.1["total"].clone()
    };
    assert_eq!([rows("/api/rows?context=prod").await, rows("/api/rows?context=").await], [1000, 0]);
}
