//! A step takes the quickest way that copes with its data, and only bad data sends it to a slower one.

use starwright::run;
use starwright_core::api::{AskRun, Status, StepRun};

use crate::support::{Sandbox, said};

fn project(rows: &str) -> Sandbox {
    let sandbox = Sandbox::taking_shortcuts(true);
    sandbox.write("data/m.csv", "code\nA\n");
    sandbox.write("models/src/m.yaml", "columns: {code: VARCHAR}");
    sandbox.write(
        "models/dw/d.yaml",
        "columns: {sk: {type: BIGINT, role: surrogate_key}, code: {type: VARCHAR, role: natural_key}}",
    );
    sandbox.write(
        "interfaces/d.yaml",
        "target: dw.d\nsources: {m: src.m}\nmappings: {code: m.code}\nload: {strategy: dimension}",
    );
    sandbox.write("data/s.csv", format!("id,code,n\n{rows}"));
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, code: VARCHAR, n: INTEGER}");
    sandbox.write(
        "models/dw/t.yaml",
        "columns: {id: INTEGER, sk: BIGINT, n: INTEGER}\nconstraints: {pk: {primary_key: [id]}, ok: {check: n > 0}}",
    );
    sandbox.write(
        "interfaces/t.yaml",
        "target: dw.t\nsources: {s: src.s}\nlookups: {d: {datastore: dw.d, match: {code: s.code}}}\n\
         mappings: {id: s.id, sk: d.sk, n: 100 / s.n}\nload: {strategy: merge, max_rejects: unlimited}",
    );
    sandbox
}

/// The statements that ran the flow.
fn path(step: &StepRun) -> Vec<&str> {
    let ids = step.statements.iter().map(|it| it.id.as_str());
    ids.filter(|id| ["write.direct.insert", "stage.fill", "stage.carried"].contains(id)).collect()
}

#[test]
fn each_kind_of_data_takes_its_own_path() {
    let (direct, fill) = ("write.direct.insert", "stage.fill");
    let cases = [
        ("1,A,5\n", vec![direct], 0),
        ("1,A,5\n1,A,5\n", vec![direct, fill], 0),
        ("1,B,5\n", vec![direct, fill], 0),
        ("1,A,-5\n", vec![direct, fill], 1),
        ("1,A,x\n", vec![fill], 1),
        ("1,A,0\n", vec![direct, fill, fill], 1),
    ];
    for (rows, expected, rejected) in cases {
        let run = project(rows).run().unwrap();
        assert_eq!((path(&run.steps[1]), run.steps[1].counts.rejected), (expected, rejected), "{rows}");
    }
}

#[test]
fn a_reject_is_run_through_the_flow_only_once_the_source_lacks_it() {
    let sandbox = project("1,A,-5\n");
    sandbox.run().unwrap();
    assert_eq!(path(&sandbox.run().unwrap().steps[1]), ["stage.fill"]);
    sandbox.write("data/s.csv", "id,code,n\n2,A,5\n");
    assert_eq!(path(&sandbox.run().unwrap().steps[1]), ["stage.fill", "stage.carried"]);
}

#[test]
fn any_other_failure_of_a_direct_write_fails_the_step() {
    let mut has_failed_in_it = false;
    for statement in 0.. {
        let sandbox = project("1,A,5\n");
        assert!(sandbox.cli(&["run", "d"]).status.success());
        let (engine, ask) = (sandbox.engine(), AskRun { select: vec!["t".to_owned()], ..AskRun::default() });
        let prepared = run::prepare(&engine, &ask, None).unwrap();
        let has_failed = prepared.fail_after(statement);
        let step = run::execute(&engine, prepared, &mut |_| ()).unwrap().steps.remove(0);
        if !has_failed() {
            break;
        }
        assert_eq!(step.status, Status::Failed, "at statement {statement}");
        assert!(!path(&step).contains(&"stage.fill"), "at statement {statement}");
        has_failed_in_it |= step.committed_in.is_none() && !path(&step).is_empty();
    }
    assert!(has_failed_in_it);
}

#[test]
fn the_plan_of_the_examples_fact_is_short() {
    let sandbox = Sandbox::new();
    let example = sandbox.root().join("example");
    assert!(sandbox.cli(&["init", "--example", "example"]).status.success());
    let statements = || {
        let output = sandbox.command().current_dir(&example).args(["sql", "fact_sales"]).output().unwrap();
        assert!(output.status.success(), "{}", said(&output));
        said(&output).lines().filter(|line| line.ends_with(';') && !["BEGIN;", "COMMIT;"].contains(line)).count()
    };
    assert!((1..=22).contains(&statements()));
    assert!(sandbox.command().current_dir(&example).arg("run").output().unwrap().status.success());
    assert!((1..=22).contains(&statements()));
}
