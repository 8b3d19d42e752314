//! What a run says of missing members and stale sources, and `--json`.

use serde_json::{Value, json};
use starwright_core::api::{MissingMembers, Run, Status};

use crate::hook::Hook;
use crate::readers::succeeds;
use crate::support::{Sandbox, both_ways, said};

const LOOKUPS: &str =
    "lookups: {buyer: {datastore: dw.d, match: {code: s.buyer}}, seller: {datastore: dw.d, match: {code: s.seller}}}";
const MAPPINGS: &str = "mappings: {id: s.id, buyer: buyer.sk, seller: seller.sk}";

/// The dimension has only `A`. Of the facts, the fifth has no buyer and the sixth is rejected.
fn star(takes_shortcuts: bool) -> Sandbox {
    let sandbox = Sandbox::taking_shortcuts(takes_shortcuts);
    sandbox.write("data/m.csv", "code\nA\n");
    sandbox.write("models/src/m.yaml", "columns: {code: VARCHAR}");
    let columns = "columns: {sk: {type: BIGINT, role: surrogate_key}, code: {type: VARCHAR, role: natural_key}}";
    sandbox.write("models/dw/d.yaml", columns);
    sandbox.write(
        "interfaces/d.yaml",
        "target: dw.d\nsources: {m: src.m}\nmappings: {code: m.code}\nload: {strategy: dimension}",
    );
    let rows = "1,A,A,2024-01-01\n2,XB,A,2024-01-01\n3,XB,XS,2024-02-01\n4,XC,A,2024-03-01\n5,,A,2024-03-01\n-6,XR,XR,2024-03-01\n";
    sandbox.write("data/s.csv", format!("id,buyer,seller,day\n{rows}"));
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, buyer: VARCHAR, seller: VARCHAR, day: DATE}");
    sandbox.write(
        "models/dw/t.yaml",
        "columns: {id: INTEGER, buyer: BIGINT, seller: BIGINT}\nconstraints: {ok: {check: id > 0}}",
    );
    sandbox
}

fn missing(run: &Run) -> Vec<String> {
    let one = |it: &MissingMembers| format!("{} of {}: {} {:?}", it.lookup, it.datastore, it.rows, it.values);
    run.steps.iter().flat_map(|step| &step.missing).map(one).collect()
}

fn each_lookup_counts_its_missing_values(takes_shortcuts: bool) {
    let own = format!("sources: {{s: src.s}}\n{LOOKUPS}\n{MAPPINGS}");
    let positive = format!("{own}\nfilters: [s.id > 0]");
    let of_step = "sources: {k: keyed}\nmappings: {id: k.id, buyer: k.buyer, seller: k.seller}";
    for (body, load) in [
        (own.clone(), "append"),
        (own.clone(), "replace"),
        (positive.clone(), "replace"),
        (own.clone(), "append, changed_on: s.day, slice: month"),
        (of_step.to_owned(), "append"),
        (of_step.to_owned(), "replace"),
        (format!("{own}\ndistinct: true"), "replace"),
        (positive.replace("id: s.id", "id: max(s.id)"), "replace"),
        (
            positive.replace("id: s.id", "id: max(10 // (s.id - 1))").replace("s.id > 0", "s.id > 0 AND s.id < 5"),
            "replace",
        ),
    ] {
        let sandbox = star(takes_shortcuts);
        sandbox.write("interfaces/keyed.yaml", &own);
        sandbox.write("interfaces/t.yaml", format!("target: dw.t\n{body}\nload: {{strategy: {load}, max_rejects: 2}}"));
        let expected = [r#"buyer of dw.d: 3 [("XB", 2), ("XC", 1)]"#, r#"seller of dw.d: 1 [("XS", 1)]"#];
        assert_eq!(missing(&sandbox.run().unwrap()), expected, "{body} {load}");
    }
}

both_ways!(missing_values: each_lookup_counts_its_missing_values);

#[test]
fn only_the_commonest_missing_values_are_listed() {
    let sandbox = star(true);
    let rows: String = (1..=2000).map(|n| format!("{n},X{},A,\n", n.min(1500))).collect();
    sandbox.write("data/s.csv", format!("id,buyer,seller,day\n{rows}"));
    sandbox.write(
        "interfaces/t.yaml",
        format!("target: dw.t\nsources: {{s: src.s}}\n{LOOKUPS}\n{MAPPINGS}\nload: {{strategy: append}}"),
    );
    let found = sandbox.run().unwrap().steps.remove(1).missing.remove(0);
    assert_eq!(
        (found.rows, found.values.len(), &found.values[0], found.unlisted()),
        (2000, 20, &("X1500".to_owned(), 501), 1480)
    );
    let shown = succeeds(&sandbox, &["runs", "1"]);
    assert!(shown.contains("2000 rows went to -99") && shown.contains("X1500: 501 rows"), "{shown}");
}

#[test]
fn a_webhook_for_warnings_hears_of_failures_too_and_of_no_value() {
    let (sandbox, hook) = (star(true), Hook::new(&[]));
    let interface = format!(
        "target: dw.t\nsources: {{s: src.s}}\n{LOOKUPS}\n{MAPPINGS}\nfilters: [s.id > 0]\nload: {{strategy: replace}}"
    );
    sandbox.write("interfaces/t.yaml", interface);
    sandbox.write("models/src/s.yaml", sandbox.read("models/src/s.yaml") + "\nfresh: {column: day, within: 1 day}");
    sandbox.write("plans/p.yaml", format!("webhook: {{url: '{}', when: warning}}", hook.url));
    let run = |as_of: &str| {
        sandbox.command().env_clear().args(["run", "--plan", "p", "--as-of", as_of]).output().unwrap();
        hook.bodies().pop()
    };
    assert_eq!(run("2024-03-02"), None);
    let body = run("2024-03-09").unwrap();
    assert_eq!(
        (&body["text"], &body["steps"][1]["stale"]),
        (&json!("case: run 2 of p warned at t"), &json!(["src.s"]))
    );
    assert!(sandbox.engine().history().unwrap().run(2).unwrap().steps[1].is_passed_over);
    sandbox.write("data/s.csv", "id,buyer,seller,day\n1,XB,A,2024-03-01\n");
    let body = run("2024-03-09").unwrap();
    assert_eq!(body["steps"][1]["missing"], json!([{"lookup": "buyer", "datastore": "dw.d", "rows": 1}]));
    assert!(!body.to_string().contains("XB") && !body.to_string().contains("2024-03-01"), "{body}");
    let for_viewer = sandbox.engine().history().unwrap().run(3).unwrap().without_undeclared();
    assert_eq!(missing(&for_viewer), ["buyer of dw.d: 1 []"]);
    sandbox.write("data/s.csv", "id\n1\n");
    assert_eq!(run("2024-03-09").unwrap()["status"], json!(Status::Failed));
}

#[test]
fn commands_print_json_also_when_they_fail() {
    let sandbox = star(true);
    let call = |status: i32, args: &[&str]| -> Value {
        let output = sandbox.cli(&[args, &["--json"]].concat());
        assert_eq!(output.status.code(), Some(status), "{}", said(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    assert_eq!(call(0, &["runs"]), json!([]));
    let interface = format!(
        "target: dw.t\nsources: {{s: src.s}}\n{LOOKUPS}\n{MAPPINGS}\nload: {{strategy: replace, max_rejects: 1}}"
    );
    sandbox.write("interfaces/t.yaml", interface.replace("s.id", "s.idd"));
    let found = call(1, &["check"]);
    let first = &found["diagnostics"][0];
    assert_eq!(
        json!([found["status"], first["severity"], first["file"], first["line"]]),
        json!(["failed", "error", "interfaces/t.yaml", 4])
    );
    sandbox.write("interfaces/t.yaml", interface);
    assert_eq!(call(0, &["check"]), json!({"status": "succeeded", "errors": 0, "warnings": 0, "diagnostics": []}));
    sandbox.run().unwrap();
    assert_eq!(call(0, &["runs"])[0]["steps"][1]["rejected"], 1);
    assert!(call(0, &["runs", "1"])["steps"][1]["statements"][0]["id"].is_string());
    assert_eq!(call(1, &["runs", "9"]), json!({"status": "failed", "error": "there is no run 9"}));
    assert_eq!(call(0, &["rejects", "t"])[0]["constraint"], "ok");
    assert_eq!(call(0, &["rejects", "t", "--dismiss", "1"]), json!({"status": "succeeded", "dismissed": 1}));
    assert_eq!(call(2, &["rejects", "u"])["status"], "failed");
    assert_eq!(call(0, &["verify"])["datastores"][1]["rows"], 5);
    sandbox.write("data/s.csv", sandbox.read("data/s.csv") + "7,A,A,\n");
    let verified = call(1, &["verify", "t"]);
    let differences = verified["datastores"][0]["differences"].as_array().unwrap();
    assert!(
        verified["status"] == "failed" && differences.iter().any(|it| it["is_fault"] == true && it["rows"] == 1),
        "{verified}"
    );
}
