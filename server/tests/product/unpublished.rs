//! Work that is run by hand, and not published, can't break the published version.

use starwright::schedule::{self, Scheduler};
use starwright_core::api::AskPublish;

use crate::scheduler::time;
use crate::support::{Sandbox, said};

const KEYED: &str = "id: {type: INTEGER, role: natural_key}, name: VARCHAR";
const MEMBERS: &str = "sk: {type: INTEGER, role: surrogate_key}, id: {type: INTEGER, role: natural_key}, name: VARCHAR";

fn design(sandbox: &Sandbox, columns: &str, mappings: &str, strategy: &str) {
    sandbox.write("models/dw/t.yaml", format!("columns: {{{columns}}}\n"));
    let body = format!("sources: {{s: src.s}}\nmappings: {{{mappings}}}\nload: {{strategy: {strategy}}}");
    sandbox.write("interfaces/t.yaml", format!("target: dw.t\n{body}\n"));
}

fn publish(sandbox: &Sandbox) {
    schedule::publish(&sandbox.store(), &AskPublish::default(), time("2024-05-01 00:00")).unwrap().unwrap();
}

fn published(columns: &str, strategy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("starwright.yaml", "format: 1\nname: case\ncontexts: {test: {}}\n");
    sandbox.write("data/s.csv", "id,name,city\n1,Ann,Oslo\n2,Bo,Rome\n");
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, name: VARCHAR, city: VARCHAR}\n");
    sandbox.write("plans/p.yaml", "schedule: {every: 1 day}\n");
    design(&sandbox, columns, "id: s.id, name: s.name", strategy);
    publish(&sandbox);
    sandbox
}

/// Gives the step's error.
fn night(sandbox: &Sandbox, day: u32) -> Option<String> {
    let mut scheduler = Scheduler::new(sandbox.store(), |_| ());
    assert_eq!(scheduler.tick(time(&format!("2024-05-{day:02} 12:00"))), ["p"]);
    scheduler.join();
    sandbox.engine().history().unwrap().latest(1, None).unwrap().remove(0).steps.remove(0).error
}

#[test]
fn a_scheduled_run_loads_and_leaves_a_new_column_s_values_alone() {
    let by_key = ["1|Ann|Oslo", "2|Bob|Rome", "3|Cy|NULL"];
    for (columns, strategy, rows) in [
        (KEYED, "merge", by_key),
        (KEYED, "replace", by_key),
        (MEMBERS, "dimension", by_key),
        ("id: INTEGER, name: VARCHAR", "replace", ["1|Ann|Oslo", "2|Bob|NULL", "3|Cy|NULL"]),
    ] {
        let sandbox = published(columns, strategy);
        assert_eq!(night(&sandbox, 2), None);
        design(&sandbox, &format!("{columns}, city: VARCHAR"), "id: s.id, name: s.name, city: s.city", strategy);
        sandbox.run().unwrap();
        sandbox.write("data/s.csv", "id,name,city\n3,Cy,Bern\n2,Bob,Nice\n1,Ann,Graz\n");
        let stored =
            || sandbox.query("SELECT id, name, city FROM dw.t WHERE name IN ('Ann', 'Bo', 'Bob', 'Cy') ORDER BY id");
        assert_eq!(night(&sandbox, 3), None, "{strategy}");
        assert_eq!(stored(), rows, "{strategy}");

        // Also once the edit has been undone.
        design(&sandbox, columns, "id: s.id, name: s.name", strategy);
        sandbox.write("data/s.csv", "id,name,city\n1,Ann,\n2,Bob,\n3,Cy,\n");
        assert_eq!(night(&sandbox, 4), None, "{strategy}");
        assert_eq!(stored(), rows, "{strategy}");
    }
}

#[test]
fn versions_that_differ_only_in_a_new_column_stay() {
    let columns =
        format!("{MEMBERS}, since: {{type: TIMESTAMP, role: valid_from}}, until: {{type: TIMESTAMP, role: valid_to}}")
            .replace("name: VARCHAR", "name: {type: VARCHAR, on_change: add_row}");
    let sandbox = published(&columns, "dimension");
    let with_city = format!("{columns}, city: {{type: VARCHAR, on_change: add_row}}");
    design(&sandbox, &with_city, "id: s.id, name: s.name, city: s.city", "dimension");
    sandbox.run().unwrap();
    sandbox.write("data/s.csv", "id,name,city\n1,Ann,Graz\n");
    sandbox.run().unwrap();
    sandbox.write("data/s.csv", "id,name,city\n1,Anna,Graz\n");
    assert_eq!(night(&sandbox, 2), None);
    assert_eq!(
        sandbox.query("SELECT name, city FROM dw.t WHERE id = 1 ORDER BY since"),
        ["Ann|Oslo", "Ann|Graz", "Anna|NULL"]
    );
}

#[test]
fn a_column_that_is_published_away_still_takes_consent() {
    let sandbox = published(KEYED, "merge");
    assert_eq!(night(&sandbox, 2), None);
    design(&sandbox, "id: {type: INTEGER, role: natural_key}", "id: s.id", "merge");
    publish(&sandbox);
    assert!(night(&sandbox, 3).unwrap().contains("--discard dw.t.name"));
}

#[test]
fn a_run_by_hand_is_refused_a_change_that_the_published_version_could_not_follow() {
    let usual = "id: s.id, name: s.name";
    for (columns, mappings, strategy, change) in [
        (
            &*KEYED.replace("name: VARCHAR", "label: {type: VARCHAR, also_named: [name]}"),
            "id: s.id, label: s.name",
            "merge",
            "the name of name",
        ),
        (&KEYED.replace("INTEGER", "BIGINT"), usual, "merge", "the type of id"),
        ("id: INTEGER, name: {type: VARCHAR, role: natural_key}", usual, "merge", "its key"),
        (KEYED, usual, "replace", "its strategy"),
    ] {
        let sandbox = published(KEYED, "merge");
        design(&sandbox, columns, mappings, strategy);
        let refusal = sandbox.run().unwrap_err();
        assert!(refusal.contains("published version 1") && refusal.contains(change), "{refusal}");
        assert_eq!(night(&sandbox, 2), None);
        for args in [&["run", "--rehearse"][..], &["run", "--context", "test"], &["publish"], &["run"]] {
            let output = sandbox.cli(args);
            assert!(output.status.success(), "{change} {args:?}: {}", said(&output));
        }
    }
}

#[test]
fn a_run_by_hand_does_not_use_up_a_file_whose_rows_the_published_version_wants() {
    for (columns, strategy, source) in [("id: INTEGER, name: VARCHAR", "append", ""), (KEYED, "merge", "inbox: true\n")]
    {
        let sandbox = published(columns, strategy);
        sandbox.write("models/src/s.yaml", format!("{source}{}", sandbox.read("models/src/s.yaml")));
        sandbox.write("plans/p.yaml", "description: Nightly\nschedule: {every: 1 day}\n");
        publish(&sandbox);
        sandbox.write("interfaces/t.yaml", sandbox.read("interfaces/t.yaml") + "filters: [s.id > 1]\n");
        assert!(sandbox.run().unwrap_err().contains("files that are read once"), "{strategy}");
        assert_eq!(night(&sandbox, 2), None);
        assert_eq!(sandbox.query("SELECT id FROM dw.t ORDER BY id"), ["1", "2"]);
    }
}
