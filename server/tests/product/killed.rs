//! `kill -9` of the real process in the middle of a load with slices.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Sandbox, said};

const RUN: [&str; 3] = ["run", "--as-of", "2025-01-01"];

fn project(load: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let line = |n: u32| format!("{},{n},2024-{:02}-{:02}\n", n % 900, 1 + n / 250, 1 + n % 250 / 9);
    sandbox.write("data/s.csv", "id,n,changed\n".to_owned() + &(0..3000).map(line).collect::<String>());
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, n: INTEGER, changed: DATE}");
    let key = if load.contains("merge") { "\nconstraints: {pk: {primary_key: [id]}}" } else { "" };
    sandbox.write("models/dw/t.yaml", format!("columns: {{id: INTEGER, n: INTEGER}}{key}"));
    let load = format!("{{{load}, changed_on: s.changed, slice: month}}");
    sandbox.write(
        "interfaces/t.yaml",
        format!("target: dw.t\nsources: {{s: src.s}}\nmappings: {{id: s.id, n: s.n}}\nload: {load}"),
    );
    sandbox
}

#[test]
fn a_rerun_after_kill_9_equals_a_clean_run() {
    // An append without a key would show any slice that was loaded twice.
    for load in ["strategy: merge, lookback: 0 days", "strategy: append"] {
        let (clean, killed) = (project(load), project(load));
        assert!(clean.cli(&RUN).status.success());
        let mut child =
            killed.command().args(RUN).arg("-v").stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.by_ref().filter(|line| line.contains("Remember how far it got")).nth(2).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();

        let rows = |sandbox: &Sandbox| sandbox.query("FROM dw.t ORDER BY ALL");
        let left = rows(&killed);
        assert!(!left.is_empty());
        // On a busy machine the step may end before the signal arrives, and a second append is then meant to add its rows.
        if left != rows(&clean) {
            let rerun = killed.cli(&RUN);
            assert!(rerun.status.success(), "{}", said(&rerun));
        }
        assert_eq!(rows(&killed), rows(&clean), "{load}");
    }
}
